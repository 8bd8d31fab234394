//! `sealtrail watch`, against a stand-in for the backend's two routes.

use std::fs;
use std::path::PathBuf;

use sealtrail_verifier::ledger::{CheckpointSigner, Hash, Leaf};
use serde_json::json;
use tempfile::TempDir;

use crate::program::{sealtrail, status_of};
use crate::support::Store;
use crate::support::server::Server;
use crate::support::store::Ledger;

#[derive(Clone)]
enum Shows {
    Ledger(Ledger),
    Reply(u16, String),
}

/// A ledger with one leaf for each byte.
fn ledger(leaves: &str) -> Shows {
    let mut ledger = Ledger::default();
    leaves.bytes().for_each(|byte| _ = ledger.append(&Leaf::Registration(vec![byte])));
    Shows::Ledger(ledger)
}

fn note(leaves: &str) -> String {
    let Shows::Ledger(ledger) = ledger(leaves) else { unreachable!() };
    ledger.note()
}

impl tlog_tiles::HashReader for Ledger {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let places = indexes.iter().map(|index| tlog_tiles::split_stored_hash_index(*index));
        Ok(places.map(|(height, position)| self.nodes[usize::from(height)][position as usize]).collect())
    }
}

struct Watcher {
    folder: TempDir,
}

impl Watcher {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("trust.json"), Store::empty().world.trust.to_json()).unwrap();
        Self { folder }
    }

    fn state(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    /// The backend shows the next of `script` at each request for its checkpoint, and then stays at the last.
    fn run(&self, script: &[Shows], once: bool) -> anyhow::Result<u8> {
        let (script, mut turn) = (script.to_vec(), 0);
        let server = Server::start(move |path, _| {
            turn += usize::from(path == "/api/v1/checkpoints/latest");
            match (&script[script.len().min(turn) - 1], path.strip_prefix("/api/v1/ledger/consistency?from=")) {
                (Shows::Reply(status, text), _) => (*status, text.clone().into()),
                (Shows::Ledger(ledger), None) => (200, ledger.note().into()),
                (Shows::Ledger(ledger), Some(sizes)) => {
                    let (from, to) = sizes.split_once("&to=").unwrap();
                    let proof = tlog_tiles::prove_tree(to.parse().unwrap(), from.parse().unwrap(), ledger).unwrap();
                    (200, json!({"hashes": proof.iter().map(Hash::to_string).collect::<Vec<_>>()}).to_string().into())
                }
            }
        });
        let mut watch = sealtrail();
        watch.current_dir(self.folder.path()).args(["watch", "--url", &server.url, "--token", "test"]);
        watch.args(["--trust", "trust.json", "--state", "state", "--interval", "1ms"]);
        status_of(watch.args(once.then_some("--once")))
    }

    /// The kept and the offered checkpoint of each saved proof.
    fn proofs(&self) -> Vec<[String; 2]> {
        let folders = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let read = |folder: PathBuf| {
            ["kept.checkpoint", "offered.checkpoint"].map(|name| fs::read_to_string(folder.join(name)).unwrap())
        };
        folders.filter(|path| path.is_dir()).map(read).collect()
    }
}

#[test]
fn a_growing_ledger_is_followed_from_its_empty_start() {
    let watcher = Watcher::new();
    for leaves in ["", "abc", "abc", "abcdefghijk"] {
        assert_eq!(watcher.run(&[ledger(leaves)], true).unwrap(), 0);
        assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note(leaves));
    }
    assert!(watcher.proofs().is_empty());
}

#[test]
fn a_rollback_or_a_fork_gives_status_1_every_time_and_saves_both_checkpoints() {
    for leaves in ["", "abc", "abXde", "abXdefgh"] {
        let watcher = Watcher::new();
        assert_eq!(watcher.run(&[ledger("ab"), ledger("abcde"), ledger(leaves)], false).unwrap(), 1);
        assert_eq!(watcher.run(&[ledger(leaves)], true).unwrap(), 1);
        assert_eq!(watcher.proofs(), [[note("abcde"), note(leaves)]]);
        assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note("abcde"));
    }
}

#[test]
fn a_backend_that_is_away_is_no_fork() {
    let (watcher, away) = (Watcher::new(), Shows::Reply(503, String::new()));
    fs::write(watcher.state(), note("ab")).unwrap();
    assert!(watcher.run(std::slice::from_ref(&away), true).is_err());
    // More refusals than one call's retries, then a proxy's page, then a revoked token to end the watch.
    let ending = [Shows::Reply(200, "<html>".into()), ledger("abcd"), Shows::Reply(401, String::new())];
    let script = [&[ledger("abc")], &vec![away; 8][..], &ending].concat();
    assert!(watcher.run(&script, false).unwrap_err().to_string().contains("401"));
    assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note("abcd"));
    assert!(watcher.proofs().is_empty());
}

#[test]
fn an_untrusted_checkpoint_is_never_kept_and_a_damaged_state_is_never_replaced() {
    let watcher = Watcher::new();
    let forged = CheckpointSigner::new("example.com/ledger", &[1; 32]).unwrap().sign(9, Hash([0; 32]));
    assert!(watcher.run(&[Shows::Reply(200, forged)], false).is_err() && !watcher.state().exists());
    fs::write(watcher.state(), "").unwrap();
    assert!(watcher.run(&[ledger("abc")], true).is_err());
    assert_eq!(fs::read(watcher.state()).unwrap(), b"");
}
