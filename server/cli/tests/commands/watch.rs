//! `sealtrail watch`, against a stand-in for the backend's two routes.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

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
    /// A checkpoint, and this status in place of any proof.
    Unproven(String, u16),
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
        self.run_with(script, if once { &["--once"] } else { &[] })
    }

    fn run_with(&self, script: &[Shows], options: &[&str]) -> anyhow::Result<u8> {
        let script = script.to_vec();
        let mut turn = 0;
        let server = Server::start(move |path, _| {
            turn += usize::from(path == "/api/v1/checkpoints/latest");
            match (&script[script.len().min(turn) - 1], path.strip_prefix("/api/v1/ledger/consistency?from=")) {
                (Shows::Reply(status, text), _) => (*status, text.clone().into()),
                (Shows::Unproven(note, _), None) => (200, note.clone().into()),
                (Shows::Unproven(_, status), Some(_)) => (*status, Vec::new()),
                (Shows::Ledger(ledger), None) => (200, ledger.note().into()),
                (Shows::Ledger(ledger), Some(sizes)) => {
                    let (from, to) = sizes.split_once("&to=").unwrap();
                    let proof = tlog_tiles::prove_tree(to.parse().unwrap(), from.parse().unwrap(), ledger).unwrap();
                    (200, json!({"hashes": proof.iter().map(Hash::to_string).collect::<Vec<_>>()}).to_string().into())
                }
            }
        });
        self.watch(&server.url, options)
    }

    fn watch(&self, url: &str, options: &[&str]) -> anyhow::Result<u8> {
        let mut watch = sealtrail();
        watch.current_dir(self.folder.path()).args(["watch", "--url", url, "--token", "test"]);
        watch.args(["--trust", "trust.json", "--state", "state", "--interval", "1ms"]);
        status_of(watch.args(options))
    }

    fn unproven(&self) -> Vec<String> {
        let files = fs::read_dir(self.state().with_extension("unproven")).into_iter().flatten();
        files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect()
    }

    /// The kept and the offered checkpoint of each saved proof.
    fn proofs(&self) -> Vec<[String; 2]> {
        let folders = fs::read_dir(self.folder.path()).unwrap().map(|entry| entry.unwrap().path());
        let read = |folder: PathBuf| {
            ["kept.checkpoint", "offered.checkpoint"].map(|name| fs::read_to_string(folder.join(name)).unwrap())
        };
        folders.filter(|path| path.to_string_lossy().contains("state.proof-")).map(read).collect()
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
    let watcher = Watcher::new();
    let away = Shows::Reply(503, String::new());
    fs::write(watcher.state(), note("ab")).unwrap();
    assert!(watcher.run(std::slice::from_ref(&away), true).is_err());
    // More refusals than one call's retries, then a proxy's page, then a revoked token to end the watch.
    let ending = [Shows::Reply(200, "<html>".into()), ledger("abcd"), Shows::Reply(401, String::new())];
    let script = [&[ledger("abc")], &vec![away; 8][..], &ending].concat();
    let said = watcher.run(&script, false).unwrap_err().to_string();
    assert!(said.contains("401") && said.matches("Still watching, for up to 15m").count() == 1, "{said}");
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

#[test]
fn a_withheld_proof_ends_the_watch_and_the_note_is_kept_until_it_is_proven() {
    for (status, options) in [(503, &["--give-up-after", "5s"][..]), (404, &[]), (200, &["--once"])] {
        let watcher = Watcher::new();
        fs::write(watcher.state(), note("ab")).unwrap();
        let error = watcher.run_with(&[Shows::Unproven(note("abcd"), status)], options).unwrap_err().to_string();
        assert!(error.contains("no proof that size 4 extends size 2") && error.contains("state.unproven"), "{error}");
        assert_eq!(watcher.unproven(), [note("abcd")]);
        assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note("ab"));

        assert_eq!(watcher.run(&[ledger("abcdef")], true).unwrap(), 0);
        assert!(watcher.unproven().is_empty());
        assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note("abcdef"));
    }
}

#[test]
fn a_backend_cannot_take_back_a_checkpoint_by_never_proving_it() {
    for later in ["ab", "abcdef"] {
        let watcher = Watcher::new();
        fs::write(watcher.state(), note("ab")).unwrap();
        for shown in ["aXcd", "abc"] {
            watcher.run(&[Shows::Unproven(note(shown), 404)], true).unwrap_err();
        }
        assert_eq!(watcher.run(&[ledger(later)], true).unwrap(), 1);
        assert_eq!(watcher.proofs()[0][1], note(later));
        assert!(watcher.unproven().contains(&note("aXcd")));
        assert_eq!(fs::read_to_string(watcher.state()).unwrap(), note("ab"));
    }
}

#[test]
fn a_backend_that_stays_away_hangs_or_trickles_ends_the_watch() {
    fn answer_for_ever(mut socket: TcpStream, head: &str, piece: &[u8]) {
        _ = socket.read(&mut [0; 4096]);
        _ = socket.write_all(head.as_bytes());
        while socket.write_all(piece).is_ok() {
            thread::sleep(Duration::from_millis(20));
        }
    }
    let stalls: [fn(TcpStream); 4] = [
        drop,
        |mut socket| _ = socket.read_to_end(&mut Vec::new()),
        |socket| answer_for_ever(socket, "HTTP/1.1 200 OK\r\nX-Slow: ", b"x"),
        |socket| answer_for_ever(socket, "HTTP/1.1 200 OK\r\nContent-Length: 99999\r\n\r\n", b"x"),
    ];
    thread::scope(|watches| {
        for stall in stalls {
            let listener = TcpListener::bind("127.0.0.1:0").unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            thread::spawn(move || listener.incoming().flatten().for_each(stall));
            watches.spawn(move || {
                let error = Watcher::new().watch(&url, &["--give-up-after", "1s"]).unwrap_err().to_string();
                assert!(error.contains("no check has succeeded for 1s"), "{error}");
            });
        }
    });
}
