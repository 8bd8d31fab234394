use ed25519_dalek::SigningKey;
use sealtrail_comc_client::files;
use sealtrail_host::local::Mode;
use sealtrail_protocol::Parameters;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::Decision;
use sealtrail_verifier::judge::Policy;

use crate::site::Site;

/// 1a's machine dies, and 1b gives the share to 1c. Then 1b goes too.
pub fn recover_from_a_dead_machine(site: &Site, mode: &str) {
    let mut device = site.provision(Parameters::default());
    site.kill("1a");
    std::fs::copy(site.path("1b/processor.key"), site.path("1a/processor.key")).unwrap();
    site.assert_fails("comc serve --dir 1a", "sealed on another processor");

    let _served = site.add_replica("1c", 1, mode);
    assert!(site.run("comc status").contains("ComC 1c: it has 0 of its share's"));
    site.run("comc order-handover order.json --source 1b --target 1c --key provisioner.key");
    site.assert_fails("comc handover order.json", "lacks the signature of this ComC's custodian");
    site.run("comc order-handover order.json --source 1b --target 1c --key custodian-1.key");
    assert!(site.run("comc handover order.json").contains("ComC 1c now has share 1"));

    site.kill("1b");
    site.run("trust retire-comc 1a");
    site.run("trust retire-comc 1b");
    site.assert_verifies(&mut device);
    site.assert_verifies(&mut site.provision(Parameters::default()));
}

#[test]
fn a_handover_recovers_a_share_whose_state_no_longer_opens_and_old_answers_still_verify() {
    let mut site = Site::up(Mode::Native);
    let mut device = site.provision(Parameters::default());
    let stored = site.fetch(&device, 2, ["1a", "2a", "3a"]);
    recover_from_a_dead_machine(&site, "native");
    site.running = None;
    let entries = device.log(2);
    assert_eq!(site.judge(&device, &entries, &stored).decisions, [Decision::Pending; 2], "1a is retired");
    let believing = Policy { believe_retired: true, ..Policy::default() };
    assert_eq!(site.judge_by(believing, &device, &entries, &stored).decisions, [Decision::Verified; 2]);
}

#[test]
fn nobody_signs_an_order_for_a_target_that_fails_its_checks() {
    let site = Site::empty();
    let _served =
        [site.add_replica("1a", 1, "native"), site.add_replica("1b", 1, "native"), site.add_replica("2a", 2, "native")];
    std::fs::remove_file(site.path("custodian-1.key")).unwrap();
    let _swapped = site.add_replica("1c", 1, "native");
    let order =
        |target: &str| format!("comc order-handover order.json --key provisioner.key --source 1a --target {target}");
    site.assert_fails(&order("2a"), "it holds share 2");
    site.assert_fails(&order("1c"), "--new-custodian");
    site.run(&order(&format!("1c --new-custodian {}", site.comc("1c").custodian.unwrap())));
    site.assert_fails(&order("1b"), "holds a different order");
    site.run("trust unattested forbid");
    site.assert_fails(&order("1b"), "has no quote");
}

#[test]
fn after_the_provisioner_is_rotated_new_devices_enrol_and_old_ones_verify() {
    let mut site = Site::up(Mode::Native);
    let mut earlier = site.provision(Parameters::default());
    let old = PublicKey::of(&site.provisioner);
    let new = site.run("comc keygen provisioner new.key");
    site.run(&format!("trust add-key provisioner {new}"));
    for share in 1..=3 {
        let keys = format!("--key provisioner.key --key custodian-{share}.key");
        site.run(&format!("comc order-provisioner {share}.json --share {share} --from {old} --to {new} {keys}"));
        site.run(&format!("comc change-provisioner {share}.json"));
    }
    site.run(&format!("trust retire-key provisioner {old}"));
    assert!(site.enrol(&site.device(Parameters::default())).unwrap_err().to_string().contains("has retired it"));

    site.start(Mode::Native).unwrap();
    site.provisioner = SigningKey::from_bytes(&files::read_key(&site.path("new.key"), "provisioner").unwrap());
    site.assert_verifies(&mut site.provision(Parameters::default()));
    site.trust().accept(&earlier.registration).unwrap();
    site.assert_verifies(&mut earlier);
}
