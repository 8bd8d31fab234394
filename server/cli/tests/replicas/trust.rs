use std::fs;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use sealtrail_comc_client::Directory;
use sealtrail_verifier::Trust;

use crate::site::Site;

const DEVICE: &str = "000102030405060708090a0b0c0d0e0f";
/// The example key of the signed-note specification.
const LEDGER_KEY: &str = "example.com/foo+530d903a+AekyeRrm56hApGFkyQR4ZCbV54Id2LKaANYcrnKv3U2k";

fn furnished() -> Site {
    let site = Site::empty();
    drop(site.add_replica("1a", 1, "native"));
    let declarations =
        format!("\u{feff}[{{\"device\": \"{DEVICE}\", \"from_index\": 7, \"reason\": \"lost\\u001b[2J\"}}]\r\n");
    fs::write(site.path("declarations.json"), declarations).unwrap();
    fs::write(site.path("root.pem"), "note\r\n-----BEGIN CERTIFICATE-----\r\nAAAA\r\n-----END CERTIFICATE-----\r\n")
        .unwrap();
    let key = "ab".repeat(32);
    for change in [
        format!("add-key ledger {LEDGER_KEY}"),
        format!("retire-key ledger {LEDGER_KEY}"),
        format!("add-key export {key}"),
        format!("enclave allow {key}"),
        format!("pin pump {DEVICE}"),
        "tcb allow SWHardeningNeeded".into(),
        "import-declarations declarations.json".into(),
        "add-timestamp-root root.pem".into(),
        "burn 1".into(),
        "retire-comc 1a".into(),
    ] {
        let before = format!("Fingerprint {}", site.trust().fingerprint());
        let once = site.run(&format!("trust {change}"));
        let twice = site.run(&format!("trust {change}"));
        assert!(once != before && once == twice, "{change}");
    }
    site
}

#[test]
fn every_change_moves_the_fingerprint_once_and_is_shown() {
    let site = furnished();
    let shown = site.run("trust");
    let fingerprint = site.run("trust fingerprint");
    for line in [
        &fingerprint,
        "1a  share 1  native, no quote",
        &format!("{LEDGER_KEY}  retired"),
        r"7: lost\u{1b}[2J",
        "every share is burnt",
    ] {
        assert!(shown.contains(line), "{line} is not in {shown}");
    }
    let compact = serde_json::to_string(&site.trust()).unwrap();
    fs::write(site.path("other.json"), compact).unwrap();
    assert_eq!(site.run("trust fingerprint --trust other.json"), fingerprint);
}

#[test]
fn a_refused_change_leaves_the_file_as_it_was() {
    let site = furnished();
    let entry = fs::read_to_string(site.path("entry.json")).unwrap();
    let stranger = entry.replace(&site.comc("1a").identity.to_string(), &"11".repeat(32)).replace("\"1a\"", "\"2a\"");
    fs::write(site.path("twin.json"), stranger.replace("\"share\": 1", "\"share\": 2")).unwrap();
    fs::write(site.path("boast.json"), stranger.replace("native", "hardware")).unwrap();
    let before = site.trust();
    for (change, cause) in [
        ("add-comc twin.json", "one ComC key twice"),
        ("add-comc boast.json", "claims hardware and has no quote"),
        ("add-comc entry.json", "it is retired"),
        ("add-comc caller.key", "it is not the output of"),
        ("retire-comc 9z", "no ComC named 9z"),
        ("burn 5", "no share 5"),
        ("add-key ledger nonsense", "not a signed-note verifier key"),
        ("add-key export 1234", "64 hexadecimal digits"),
        (&format!("add-key ledger {LEDGER_KEY}"), "that key is retired"),
        (&format!("retire-key export {}", "cd".repeat(32)), "no such key"),
        (&format!("pin pump {}", "ff".repeat(16)), "unpin it first"),
        ("import-declarations entry.json", "not a JSON array of declarations"),
        ("add-timestamp-root caller.key", "one certificate in PEM"),
        ("init", "already exists"),
    ] {
        site.assert_fails(&format!("trust {change}"), cause);
    }
    assert_eq!(site.trust(), before);
}

#[test]
fn changes_made_at_once_are_all_kept() {
    let site = &Site::empty();
    std::thread::scope(|threads| {
        for number in 0..8 {
            threads.spawn(move || site.run(&format!("trust pin pump-{number} {DEVICE}")));
        }
    });
    assert_eq!(site.trust().pins.len(), 8);
}

#[test]
fn a_damaged_trust_file_or_directory_is_refused_or_reads_back_as_it_was_read() {
    let site = furnished();
    let mut rng = StdRng::seed_from_u64(8);
    let mut damaged = |name| {
        let mut bytes = fs::read(site.path(name)).unwrap();
        let at = rng.random_range(0..bytes.len());
        match rng.random_range(0..3) {
            0 => _ = bytes.remove(at),
            1 => bytes[at] = rng.random(),
            _ => bytes[at] = b"0123456789\"[]{},:-"[rng.random_range(0..18)],
        }
        bytes
    };
    let original = site.trust();
    for _ in 0..1000 {
        if let Ok(trust) = Trust::parse(&damaged("trust.json")) {
            assert_eq!(Trust::parse(trust.to_json().as_bytes()).unwrap(), trust);
            assert_eq!(trust.fingerprint() == original.fingerprint(), trust == original);
        }
        fs::write(site.path("damaged.json"), damaged("comcs.json")).unwrap();
        if let Err(error) = Directory::load(&site.path("damaged.json")) {
            assert!(error.to_string().contains("damaged.json"));
        }
    }
}
