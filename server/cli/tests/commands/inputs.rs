//! Trust files and checkpoints as they reach a command: reshaped, oversized or endless.

use std::fs::{self, File};
use std::process::Command;

use sealtrail_comc_client::files::MAX_BYTES;
use tempfile::TempDir;

use crate::program::{sealtrail, status_of};
use crate::support::Store;
use crate::support::server::Server;

/// Holds `trust.json`, and `kept`, a checkpoint that verifies under it.
fn folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::with_log(2);
    fs::write(folder.path().join("trust.json"), store.world.trust.to_json()).unwrap();
    fs::write(folder.path().join("kept"), store.ledger.note()).unwrap();
    folder
}

fn command(folder: &TempDir, line: &str) -> Command {
    let mut command = sealtrail();
    command.current_dir(folder.path()).args(line.split(' ')).env("SEALTRAIL_TRUST", "trust.json");
    command
}

fn assert_refused(command: &mut Command, cause: &str) {
    let error = status_of(command).unwrap_err().to_string();
    assert!(error.contains(cause), "{command:?}: {error}");
}

#[test]
fn a_reshaped_checkpoint_is_refused_with_its_likely_causes() {
    let folder = folder();
    let note = fs::read_to_string(folder.path().join("kept")).unwrap();
    let (start, signature) = note.rsplit_once(' ').unwrap();
    let forms: [(Vec<u8>, _); 4] = [
        (format!("\u{feff}{note}").encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-8"),
        (format!("{start}\n{signature}").into(), "wrap"),
        (note.lines().map(|line| format!("> {line}\n")).collect::<String>().into(), "quote"),
        (note.replace('\u{2014}', "-").into(), "dash"),
    ];
    for (bytes, cause) in forms {
        fs::write(folder.path().join("mailed"), bytes).unwrap();
        assert_refused(&mut command(&folder, "verify case.zip --checkpoint mailed"), cause);
    }
}

#[test]
fn a_trust_file_with_a_slip_is_refused_with_its_line_said_once() {
    let folder = folder();
    fs::write(folder.path().join("trust.json"), "{\n  \"version\": 1,\n}").unwrap();
    let error = status_of(&mut command(&folder, "trust show")).unwrap_err().to_string();
    assert_eq!(error.matches("trailing comma at line 3").count(), 1, "{error}");
}

#[test]
fn an_endless_file_is_refused_at_its_stated_limit_by_every_command() {
    let folder = folder();
    let backend = Server::start(|_, _| (500, Vec::new()));
    for (line, limit) in [
        ("verify case.zip --trust /dev/zero", "16 MiB"),
        ("audit pump --trust /dev/zero", "16 MiB"),
        ("watch --trust /dev/zero", "16 MiB"),
        ("trust show --trust /dev/zero", "16 MiB"),
        ("comc status --trust /dev/zero --comcs none --caller-key none", "16 MiB"),
        ("trust import-declarations /dev/zero", "16 MiB"),
        ("trust import-declarations -", "16 MiB"),
        ("trust add-timestamp-root /dev/zero", "16 MiB"),
        ("verify case.zip --checkpoint /dev/zero", "64 KiB"),
        ("audit pump --checkpoint /dev/zero", "64 KiB"),
        ("export pump -o case.zip --checkpoint /dev/zero", "64 KiB"),
        ("watch --state /dev/zero", "64 KiB"),
    ] {
        let mut command = command(&folder, line);
        command.env("SEALTRAIL_URL", &backend.url).env("SEALTRAIL_TOKEN", "test");
        assert_refused(command.stdin(File::open("/dev/zero").unwrap()), &format!("over the limit of {limit}"));
    }
}

#[test]
fn a_trust_file_can_come_through_a_pipe_but_not_through_an_endless_one() {
    let folder = folder();
    let through_pipe = |source: &str| {
        let script = format!(r#""$0" trust fingerprint --trust <({source})"#);
        let mut shell = Command::new("bash");
        shell.current_dir(folder.path()).args(["-c", &script, env!("CARGO_BIN_EXE_sealtrail")]);
        shell
    };
    assert_eq!(status_of(&mut through_pipe("cat trust.json")).unwrap(), 0);
    assert_refused(&mut through_pipe("yes ' '"), "over the limit of 16 MiB");
}

#[test]
fn a_change_never_grows_a_trust_file_past_what_can_be_read() {
    let folder = folder();
    let before = fs::read(folder.path().join("trust.json")).unwrap();
    let reason = "x".repeat(MAX_BYTES as usize - 200);
    let declarations = serde_json::json!([{"device": "00".repeat(16), "from_index": 1, "reason": reason}]);
    fs::write(folder.path().join("declarations"), declarations.to_string()).unwrap();
    assert_refused(&mut command(&folder, "trust import-declarations declarations"), "would grow too large");
    assert_eq!(fs::read(folder.path().join("trust.json")).unwrap(), before);
}
