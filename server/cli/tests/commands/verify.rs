//! `sealtrail verify`, with no backend and no variable set.

use std::fs;

use sealtrail_bundle::Request;
use sealtrail_verifier::Trust;
use serde_json::Value;

use crate::program::sealtrail;
use crate::support::{Files, Store};

/// The status, and what was printed.
fn verify(files: &Files, trust: &Trust, options: &[&str]) -> (i32, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("case.zip"), files.zip()).unwrap();
    fs::write(folder.path().join("trust.json"), trust.to_json()).unwrap();
    let mut command = sealtrail();
    command.current_dir(folder.path()).args(["verify", "case.zip", "--trust", "trust.json"]).args(options);
    let output = command.output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn each_status_comes_with_words_that_fit_it() {
    let mut store = Store::with_log(5);
    let files = store.files(&Request::default());
    let trust = store.world.trust.clone();
    let edited = files.replace("data/entries.csv", "line 3", "line 8");
    store.grow(7..9);
    let with_gap = store.files(&Request::default());
    let [mut older, mut doubting, mut rotated] = [0; 3].map(|_| trust.clone());
    rotated.export_keys[0].retired = true;
    older.export_keys.clear();
    doubting.burnt_shares.extend([1, 2, 3]);

    for (files, trust, expected, words) in [
        (&files, &trust, 0, "every entry in it is verified"),
        (&files, &rotated, 0, "what it shows is verified. It rests on a retired key."),
        (&edited, &trust, 1, "FAULT in data/entries.csv"),
        (&with_gap, &trust, 1, "FINDINGS: the bundle is as exported"),
        (&files, &older, 2, "older than a change of keys"),
        (&files, &doubting, 3, "rely on what follows, not on report.html"),
    ] {
        let (status, said) = verify(files, trust, &[]);
        assert!(status == expected && said.contains(words), "{status}: {said}");
    }
}

#[test]
fn the_json_of_a_changed_bundle_holds_its_faults_and_no_verdict() {
    let mut store = Store::with_log(5);
    let files = store.files(&Request::default());
    let json =
        |files: &Files| -> Value { serde_json::from_str(&verify(files, &store.world.trust, &["--json"]).1).unwrap() };
    let sound = json(&files);
    assert!(sound["verdicts"]["verified"] == 5 && sound["bundle"]["entries"] == 5, "{sound}");

    let changed = json(&files.replace("data/entries.csv", "line 3", "line 8"));
    assert_eq!(Vec::from_iter(changed.as_object().unwrap().keys()), ["faults"]);
    assert!(changed["faults"][0]["file"] == "data/entries.csv" && changed["faults"][0]["problem"].is_string());
}
