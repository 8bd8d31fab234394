//! `provision --list`.

use std::fs;

use sealtrail_stack::Stack;
use serde_json::json;

use super::{json_of, run};

#[test]
fn columns_set_options_and_labels_and_nothing_is_made_before_the_whole_list_is_read() {
    let stack = Stack::start();
    let provision = |list: &str, options: &str| {
        fs::write(stack.path("run.csv"), list).unwrap();
        run(&stack, &format!("provision --list run.csv --key-out keys --heartbeat 1h --label site=leeds{options}"))
    };
    for (list, cause) in [
        ("Serial number\nSN-1\nSN-2\n", "change it to `name`"),
        ("name,heartbeat\nSN-1,10m\nSN-2,600\n", "line 3, under \"heartbeat\""),
        ("name,Epoch length\nSN-1,256\nSN-2,100\n", "\"SN-2\""),
        ("name,site,Site\nSN-1,a,b\n", "two columns"),
    ] {
        provision(list, "").expect_error(cause);
    }
    let rest = String::from_iter((3..=40).map(|number| format!("SN-{number};;;;{number}\r\n")));
    let list = format!("Name;Heartbeat;Scheme;Site;Serial No.\r\nSN-1;10m;LRSHA;york;1\r\nSN-2;;;;\r\n{rest}");
    let plan = provision(&list, " --dry-run").expect(0).stderr;
    assert!(plan.contains("40 new devices") && plan.contains("The label site: \"leeds\", \"york\""), "{plan}");
    assert_eq!(stack.get("/devices")["total"], 0);

    provision(&list, "").expect(0);
    assert!(provision(&list, "").expect(0).stderr.contains("Provisioned 0; 40 were registered already"));
    assert_eq!(fs::read_dir(stack.path("keys")).unwrap().count(), 40);
    let describe = |name: &str| {
        let device = stack.get(&format!("/devices/{}", stack.id(name)));
        json!([device["heartbeat_seconds"], device["scheme"], device["labels"]])
    };
    assert_eq!(describe("SN-1"), json!([600, "lrsha", { "site": "york", "serial-no": "1" }]));
    assert_eq!(describe("SN-2"), json!([3600, "flrsha", { "site": "leeds" }]));
    stack.send(&stack.sign("keys/SN-40", "one\n"));
    assert_eq!(stack.audit("SN-40").counts(), [2, 0, 0]);

    provision("name,replaces\nSN-2,SN-2\n", " --dry-run").expect_error("give that device's id");
    provision("name,replaces\nnew-1,SN-2\nnew-2,SN-2\n", " --dry-run").expect_error("two devices are to replace");
    provision("name,replaces\nSN-3,SN-2\n", "").expect_error("has not replaced it");
    let warning = "or other settings, and stay so: \"SN-3\".";
    assert!(provision("name,heartbeat\nSN-3,1s\nSN-4,\n", "").expect(0).stderr.contains(warning));
    let swap = format!("name,replaces\nSN-2,{}\nnew-3,SN-3\n", stack.id("SN-2"));
    for _ in 0..2 {
        fs::write(stack.path("swap.csv"), &swap).unwrap();
        run(&stack, "provision --list swap.csv --key-out spares").expect(0);
    }
    assert_eq!(json_of(run(&stack, "devices --json"), 0).as_array().unwrap().len(), 42);
}
