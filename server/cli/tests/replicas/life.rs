use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use sealtrail_comc_client::{CallerKey, Cause, Client, Enroller, Rejection, Reply};
use sealtrail_host::local::Mode;
use sealtrail_protocol::{Parameters, Request, Scheme};
use sealtrail_verifier::Decision;

use crate::site::{Site, eventually};

#[test]
fn every_scheme_verifies_and_a_second_start_finds_it_all() {
    let mut site = Site::up(Mode::Native);
    let provision = |&scheme| site.provision(Parameters { scheme, ..Parameters::default() });
    let mut devices: Vec<_> = Scheme::ALL.iter().map(provision).collect();
    let error = site.start(Mode::Enclave).unwrap_err().to_string();
    assert!(error.contains("was made in native mode"), "{error}");
    site.start(Mode::Native).unwrap();
    assert_eq!(site.running.as_ref().unwrap().comcs, site.trust().comcs);
    devices.iter_mut().for_each(|device| site.assert_verifies(device));
}

#[test]
fn a_replica_comes_back_by_hand_on_its_port_and_a_failed_enrolment_can_be_run_again() {
    let mut site = Site::up(Mode::Native);
    let client = site.client("2a");
    let mut device = site.device(Parameters::default());
    assert_eq!(client.status().unwrap().devices, 0);
    site.assert_fails("comc serve --dir 2a", "is in use by process");
    site.kill("2a");
    let error = site.enrol(&device).unwrap_err().to_string();
    assert!(error.starts_with("ComC 2a (share 2) at 127.0.0.1:") && error.contains("unreachable"), "{error}");
    assert!(site.run("comc status").contains("warning: share 2 is down to one replica"));
    site.kill("2b");
    site.assert_fails("comc status --json", "no ComC answers for share 2");

    let _served = [site.serve("2a"), site.serve("2b")];
    site.enrol(&device).unwrap();
    assert_eq!((client.status().unwrap().devices, site.client("1a").status().unwrap().devices), (1, 1));
    assert!(!site.run("comc status").contains("warning"));
    site.assert_verifies(&mut device);
    let error = site.start(Mode::Native).unwrap_err().to_string();
    assert!(error.contains("2a did not start") && error.contains("is in use by process"), "{error}");
}

#[test]
fn a_kill_during_enrolment_loses_no_acknowledged_device() {
    let site = Site::empty();
    let mut first = site.add_replica("1a", 1, "native");
    let _second = site.add_replica("2a", 2, "native");
    let enroller = Enroller::new(&site.trust(), &site.directory(), &site.caller, 2).unwrap();
    let mut acknowledged = Vec::new();
    let count = AtomicUsize::new(0);
    for round in 1..=4 {
        let enrol_one = || {
            let device = site.device(Parameters { shares: 2, ..Parameters::default() });
            enroller.enrol(&device.registration, &device.secrets.shares).ok()?;
            count.fetch_add(1, Ordering::SeqCst);
            Some(device)
        };
        let target = count.load(Ordering::SeqCst) + 3 * round;
        std::thread::scope(|threads| {
            let workers = [(); 3].map(|()| threads.spawn(|| std::iter::from_fn(enrol_one).collect::<Vec<_>>()));
            eventually("some are enrolled", || count.load(Ordering::SeqCst) >= target);
            first.0.kill().unwrap();
            acknowledged.extend(workers.into_iter().flat_map(|worker| worker.join().unwrap()));
        });
        drop(first);
        first = site.serve("1a");
    }
    let client = site.client("1a");
    for device in acknowledged {
        let request = Request::Commitments { device: device.id(), first: 0, count: 1, x: None };
        assert!(matches!(client.ask(&request).unwrap(), Reply::Answer(_)));
    }
}

#[test]
fn commitments_fetched_ahead_verify_new_entries_with_every_comc_stopped() {
    let mut site = Site::up(Mode::Native);
    let mut device = site.provision(Parameters::default());
    let stored = site.fetch(&device, 8, ["1a", "2b", "3a"]);
    site.running.take().unwrap().stop();
    assert!(site.client("1a").status().is_err() && !site.path("1a/pid").exists());
    let entries = device.run(6..9);
    assert_eq!(
        site.judge(&device, &entries, &stored).decisions,
        [Decision::Verified, Decision::Verified, Decision::Pending]
    );
}

#[test]
fn the_custodian_admits_and_removes_an_outside_verifier_while_the_replica_runs() {
    let site = Site::empty();
    let served = site.add_replica("1a", 1, "native");
    let key = site.run("comc keygen caller outsider.key");
    let outsider = Client::new(&served.1, &site.comc("1a"), &CallerKey::load(&site.path("outsider.key")).unwrap());
    let is_refused =
        || outsider.status().is_err_and(|error| matches!(error.cause, Cause::Rejected(Rejection::NotAdmitted)));
    assert!(is_refused());
    site.assert_fails(&format!("comc admit --dir 1a --custodian-key provisioner.key {key}"), "not the custodian's");
    assert!(site.run(&format!("comc admit --dir 1a --custodian-key custodian-1.key {key}")).contains(&key));
    assert!(outsider.status().is_ok());
    site.run(&format!("comc admit --dir 1a --custodian-key custodian-1.key --remove {key}"));
    eventually("the open session ends", is_refused);
    site.assert_fails("comc keygen caller outsider.key", "cannot create outsider.key");
}

#[test]
fn junk_and_silence_on_the_port_hold_nobody_up_and_the_replica_ends_with_its_input() {
    let site = Site::empty();
    let mut served = site.add_replica("1a", 1, "native");
    let _silent = TcpStream::connect(&served.1).unwrap();
    let mut junk = TcpStream::connect(&served.1).unwrap();
    junk.write_all(b"GET ").unwrap();
    assert_eq!(junk.read(&mut [0]).unwrap(), 0);
    assert_eq!(site.client("1a").status().unwrap().periods_left, 8191);
    drop(served.0.stdin.take());
    assert!(served.0.wait().unwrap().success());
}

#[test]
fn a_client_gives_up_on_silence_and_knows_an_impostor() {
    let site = Site::empty();
    let _first = site.add_replica("1a", 1, "native");
    let second = site.add_replica("1b", 1, "native");
    let impostor = Client::new(&second.1, &site.comc("1a"), &site.caller);
    assert!(matches!(impostor.status().unwrap_err().cause, Cause::Rejected(Rejection::WrongKey)));
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let client = Client::new(mute.local_addr().unwrap(), &site.comc("1a"), &site.caller);
    assert!(matches!(client.with_timeout(Duration::from_millis(50)).status().unwrap_err().cause, Cause::TimedOut));
}
