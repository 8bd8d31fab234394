//! The real image, in the software loader.

use sealtrail_comc_client::{Reply, attestation};
use sealtrail_host::folder::Folder;
use sealtrail_host::replica::Replica;
use sealtrail_host::{local, runner};
use sealtrail_protocol::{Parameters, Request, Scheme, Suite};
use sealtrail_verifier::{Decision, Mode};

use crate::orders::recover_from_a_dead_machine;
use crate::site::{Site, eventually};

#[test]
#[ignore = "needs `make enclave`"]
fn enclaves_verify_every_scheme_survive_a_restart_and_hand_over() {
    if runner::has_sgx() {
        return sealtrail_testkit::skip("swapping a simulated processor, since this machine has SGX");
    }
    let mut site = Site::up(local::Mode::Enclave);
    let kinds = Scheme::ALL.iter().zip(Suite::ALL.iter().cycle());
    let mut devices: Vec<_> =
        kinds.map(|(&scheme, &suite)| site.provision(Parameters { scheme, suite, ..Default::default() })).collect();
    assert!(site.start(local::Mode::Native).unwrap_err().to_string().contains("was made in enclave mode"));
    site.start(local::Mode::Enclave).unwrap();
    assert_eq!((site.trust().mode(3), site.client("3b").status().unwrap().mode), (Mode::Simulated, Mode::Simulated));
    devices.iter_mut().for_each(|device| site.assert_verifies(device));

    let mut entries = devices[0].log(3000);
    entries[1234][14] ^= 1;
    let decisions = site.judge(&devices[0], &entries, &[]).decisions;
    let not_verified: Vec<_> = decisions.iter().enumerate().filter(|(_, it)| **it != Decision::Verified).collect();
    assert_eq!(not_verified, [(1234, &Decision::Tampered { cross_checked: true })]);

    let client = site.client("2a");
    let far = Request::Commitments { device: devices[0].id(), first: 1 << 24, count: 1, x: None };
    std::thread::scope(|threads| {
        for _ in 0..12 {
            threads.spawn(|| assert!(matches!(client.ask(&far).unwrap(), Reply::Answer(_))));
        }
    });
    recover_from_a_dead_machine(&site, "simulated");
}

#[test]
#[ignore = "needs `make enclave`"]
fn the_report_binds_the_trust_entry_and_state_opens_under_no_other_code() {
    let site = Site::empty();
    site.init("1a", 1, "simulated");
    let folder = Folder::new(site.path("1a"));
    let report = Replica::open(&folder).unwrap().report(&[0; 512]).unwrap();
    let mrenclave = &report[64..96];
    let signature = std::fs::read(site.path("1a/comc.sig")).unwrap();
    assert_eq!(mrenclave, &signature[960..992]);
    assert_eq!(report[48] & 0x02, 0, "the image is signed for debugging");
    assert_eq!(report[320..384], attestation::description(&folder.settings().unwrap().comc).unwrap().report_data());

    site.init("1b", 1, "native");
    std::fs::rename(site.path("1a/identity.sealed"), site.path("swap")).unwrap();
    std::fs::rename(site.path("1b/identity.sealed"), site.path("1a/identity.sealed")).unwrap();
    std::fs::rename(site.path("swap"), site.path("1b/identity.sealed")).unwrap();
    let mrenclave = hex::encode(mrenclave);
    site.assert_fails("comc serve --dir 1a", &format!("sealed by a native ComC, and this is enclave {mrenclave}"));
    site.assert_fails("comc serve --dir 1b", &format!("sealed by enclave {mrenclave}, and this is a native ComC"));
}

#[test]
#[ignore = "needs `make enclave`"]
fn the_enclave_ends_when_its_host_is_killed() {
    let site = Site::empty();
    let served = site.add_replica("1a", 1, "simulated");
    let children = std::fs::read_to_string(format!("/proc/{0}/task/{0}/children", served.0.id())).unwrap();
    let is_running = || std::fs::read(format!("/proc/{}/cmdline", children.trim())).is_ok_and(|line| !line.is_empty());
    assert!(is_running());
    drop(served);
    eventually("the runner ends", || !is_running());
}

#[test]
fn the_loader_is_never_chosen_unasked() {
    let key = "ab".repeat(32);
    let line = format!("comc init --dir 1a --share 1 --provisioner {key} --custodian {key}");
    if !runner::has_sgx() {
        Site::empty().assert_fails(&line, "this machine has no SGX");
    }
}
