use std::fs;
use std::path::Path;

use curve25519_dalek::RistrettoPoint;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sealtrail_comc::identity::PERIOD_SECONDS;
use sealtrail_comc_client::{CallerKey, Client, Reply};
use sealtrail_host::folder::Folder;
use sealtrail_host::journal::Journal;
use sealtrail_host::replica::Replica;
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::schedule::Share;
use sealtrail_protocol::{Answer, Parameters, Request};

use crate::site::Site;

const HEADER: &[u8] = b"STJOURNL\x01";

fn load(path: &Path) -> anyhow::Result<(Journal, Vec<Vec<u8>>)> {
    let mut records = Vec::new();
    let journal = Journal::open(path, |batch| {
        records.extend(batch.into_iter().map(Vec::from));
        Ok(())
    });
    Ok((journal?, records))
}

/// Three records, and the bytes of a journal that holds them.
fn sample(path: &Path) -> (Vec<Vec<u8>>, Vec<u8>) {
    let mut rng = StdRng::seed_from_u64(3);
    let records: Vec<Vec<u8>> = [20, 1, 33].map(|length| (0..length).map(|_| rng.random()).collect()).into();
    fs::write(path, HEADER).unwrap();
    load(path).unwrap().0.append(&records).unwrap();
    (records, fs::read(path).unwrap())
}

#[test]
fn a_journal_cut_or_zeroed_from_any_byte_keeps_its_whole_records_and_takes_more() {
    let dir = tempfile::tempdir().unwrap();
    let path = &dir.path().join("journal");
    let (records, bytes) = sample(path);
    for (cut, zeros) in (HEADER.len()..=bytes.len()).flat_map(|cut| [(cut, 0), (cut, 200)]) {
        fs::write(path, [&bytes[..cut], &vec![0; zeros]].concat()).unwrap();
        let whole = [41, 54, 99].iter().filter(|end| **end <= cut).count();
        let (mut journal, found) = load(path).unwrap();
        assert_eq!(found, records[..whole]);
        journal.append(&[vec![9]]).unwrap();
        assert_eq!(load(path).unwrap().1, [&records[..whole], &[vec![9]]].concat());
    }
}

#[test]
fn a_changed_byte_anywhere_in_a_journal_is_reported_and_never_taken_for_a_torn_end() {
    let dir = tempfile::tempdir().unwrap();
    let path = &dir.path().join("journal");
    let (_, bytes) = sample(path);
    for (at, bit) in (0..bytes.len()).flat_map(|at| [(at, 0x01), (at, 0x80)]) {
        let mut changed = bytes.clone();
        changed[at] ^= bit;
        fs::write(path, changed).unwrap();
        let error = format!("{:#}", load(path).err().unwrap());
        assert!(error.contains(if at == 8 { "this release does not know" } else { "damaged" }), "{at}: {error}");
    }
}

#[test]
fn a_replica_does_not_start_on_damaged_or_foreign_files_and_says_why() {
    let site = Site::empty();
    let served = [site.add_replica("1a", 1, "native"), site.add_replica("2a", 2, "native")];
    site.provision(Parameters { shares: 2, ..Parameters::default() });
    drop(served);
    let foreign = |name: &str| fs::read(site.path("2a").join(name)).unwrap();
    for (name, contents, cause) in [
        ("identity.sealed", b"STSEALED".into(), "1a/identity.sealed: the sealed state is damaged"),
        ("identity.sealed", foreign("identity.sealed"), "sealed on another processor"),
        ("journal.sealed", foreign("journal.sealed"), "a sealed record is another ComC's"),
        ("journal.sealed", Vec::new(), "1a/journal.sealed: it is damaged"),
        ("callers.signed", foreign("callers.signed"), "the list of callers is another ComC's"),
        ("comc.json", br#"{"version": 2}"#.into(), "it has version 2"),
    ] {
        let path = site.path("1a").join(name);
        let good = fs::read(&path).unwrap();
        fs::write(&path, contents).unwrap();
        site.assert_fails("comc serve --dir 1a", cause);
        fs::write(&path, good).unwrap();
    }
    let keys = format!("--provisioner {} --custodian {}", "11".repeat(32), "22".repeat(32));
    site.assert_fails(&format!("comc init --dir 1a --share 1 --mode native {keys}"), "already holds a ComC");
    site.assert_fails("comc serve --dir nowhere", "holds no ComC");
    let _served = site.serve("1a");
    assert_eq!(site.client("1a").status().unwrap().devices, 1);
}

#[test]
fn a_full_disk_acknowledges_nothing_more_and_still_answers() {
    let site = Site::empty();
    let _second = site.add_replica("2a", 2, "native");
    drop(site.add_replica("1a", 1, "native"));
    let full = site.serve_after("1a", "trap '' XFSZ; ulimit -f 2");
    let mut devices = (0..20).map(|_| site.device(Parameters { shares: 2, ..Parameters::default() }));
    let mut stored = Vec::new();
    let refused = devices.find(|device| site.enrol(device).map(|()| stored.push(device.id())).is_err()).unwrap();
    assert!(site.enrol(&refused).is_err());
    // Far enough to find waypoints, which cannot be stored either.
    let far = Request::Commitments { device: stored[0], first: 1 << 22, count: 1, x: None };
    assert!(matches!(site.client("1a").ask(&far).unwrap(), Reply::Answer(_)));

    drop(full);
    let _first = site.serve("1a");
    assert_eq!(site.client("1a").status().unwrap().devices as usize, stored.len());
    site.enrol(&refused).unwrap();
}

#[test]
fn a_new_period_overwrites_the_old_key_on_disk_and_a_wild_clock_is_not_believed() {
    let site = Site::empty();
    site.init("1a", 1, "native");
    let folder = Folder::new(site.path("1a"));
    let replica = Replica::open(&folder).unwrap();
    let old_file = fs::File::open(folder.identity()).unwrap();
    let born = replica.status().unwrap().born;
    let day = |number: u64| born + number * PERIOD_SECONDS;
    let stored_period = || Replica::open(&folder).unwrap().status().unwrap().period;

    assert!(!replica.keep_time(day(1) - 1, false).unwrap());
    assert!(replica.keep_time(day(3), false).unwrap());
    assert!(std::io::read_to_string(old_file).unwrap().bytes().all(|byte| byte == 0));
    assert!(replica.keep_time(day(4000), false).unwrap_err().to_string().contains("--trust-clock"));
    assert_eq!(stored_period(), 3);
    assert!(replica.keep_time(day(4000), true).unwrap());
    assert_eq!(stored_period(), 4000);
}

/// Share 1 of a device whose secrets are all sevens, with a waypoint at epoch 1,024 and a second provisioner.
#[test]
fn the_folder_of_the_first_release_still_opens_and_answers() {
    let site = Site::empty();
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../enclave/host/tests/fixtures/native-1");
    fs::create_dir(site.path("1a")).unwrap();
    for file in fs::read_dir(&fixture).unwrap().flatten() {
        fs::copy(file.path(), site.path("1a").join(file.file_name())).unwrap();
    }
    let served = site.serve("1a");
    let comc = Folder::new(&fixture).settings().unwrap().comc;
    let client = Client::new(&served.1, &comc, &CallerKey::load(&fixture.join("caller.key")).unwrap());
    assert_ne!(Some(client.status().unwrap().provisioner), comc.provisioner);

    let device = Provisioned::generate(Parameters::default(), |bytes| bytes.fill(7)).unwrap();
    let request = Request::Commitments { device: device.record.id(), first: 300_000, count: 1, x: None };
    let Reply::Answer(answer) = client.ask(&request).unwrap() else { panic!("the device is lost") };
    let certified = Answer::decode(&answer).unwrap().check(comc.identity, 1, &request.subject(), 2).unwrap();
    let share = Share::new(device.record.id(), Parameters::default(), 1, [7; 16]);
    let witnesses = share.secrets(&mut share.start(), 300_000, None).unwrap().witnesses();
    assert_eq!(certified.points(), witnesses.map(|it| RistrettoPoint::mul_base(&it)).collect::<Vec<_>>());
}
