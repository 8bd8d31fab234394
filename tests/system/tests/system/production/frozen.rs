//! The files that `init`, `trust sign` and `provision` wrote at version 1.

use std::fs;

use sealtrail_stack::{repository, wait_for};
use serde_json::json;

use super::run;
use crate::operations::start_from;

#[test]
fn public_files_updates_parcels_and_kept_registrations_of_version_1_are_still_taken() {
    let fixtures = repository().join("tests/fixtures");
    let folder = tempfile::tempdir().unwrap();
    let stack = start_from(&fixtures.join("stack-1"), folder.path());
    fs::create_dir_all(stack.path("officer/parties")).unwrap();
    for (name, place) in [
        ("officer-legal.public.json", "officer/parties"),
        ("trust.json", "officer"),
        ("installation.json", ""),
        ("update.json", ""),
        ("parcel.base64", ""),
        ("registrations.ndjson", "provisioner"),
    ] {
        fs::copy(fixtures.join("install-v1").join(name), stack.path(place).join(name)).unwrap();
    }

    run(&stack, "join installation.json --dir officer").expect(0);
    assert!(stack.read("officer/client.env").contains("SEALTRAIL_WITNESSES='http://leeds.example.org:8450'"));
    assert!(
        run(&stack, "trust follow update.json --trust officer/trust.json")
            .expect(0)
            .text()
            .contains("witness_quorum: 1")
    );

    let kept = stack.path("provisioner/registrations.ndjson");
    fs::write(&kept, [&b"\xef\xbb\xbf\r\n{\"labels\":[\"site=z\xc3\n"[..], &fs::read(&kept).unwrap()].concat())
        .unwrap();
    let said = run(&stack, "register").expect(2).stderr;
    assert!(said.contains("line 2: it is cut short") && said.contains("Registered 1 again"), "{said}");
    assert_eq!(stack.get("/devices?labels=site=leeds")["devices"][0]["name"], "meter");
    stack.post("/parcels", &json!({ "parcel": stack.read("parcel.base64") }));
    wait_for("the parcel to be taken", || {
        let comcs = stack.get("/comcs")["comcs"].take();
        (comcs[3]["devices"].as_u64()? > comcs[2]["devices"].as_u64()?).then_some(())
    });
}
