//! A fleet keeps logging while the stack is broken in seeded ways. `SOAK_ROUNDS` and `SOAK_SEED` vary the run.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use sealtrail_client::ClientArgs;
use sealtrail_protocol::registration::Profile;
use sealtrail_stack::{Running, Stack, run, signal, wait_for};
use sealtrail_testkit::Device;
use sealtrail_verifier::ledger::{Checkpoint, Hash};

use crate::short_epochs;

const STEP: u32 = 25;

#[derive(Debug, Clone, Copy)]
enum Fault {
    KillBackend,
    KillPostgres,
    KillReplica,
    KillShare,
    DropConnections,
    FillDisk,
}

/// A small file system under the database, which can be filled. Mounting it takes root.
struct SmallDisk(PathBuf);

impl SmallDisk {
    fn put_under(stack: &mut Stack) -> Option<Self> {
        stack.stop();
        let script =
            "mv postgres postgres.disk && mkdir postgres && if mount -t tmpfs -o size=2g,mode=700 tmpfs postgres
            then cp -a postgres.disk/. postgres; else rmdir postgres; mv postgres.disk postgres; exit 1; fi";
        let is_mounted = run(Command::new("sh").args(["-c", script]).current_dir(stack.path("")), b"").status == 0;
        stack.restart();
        is_mounted.then(|| Self(stack.path("postgres")))
    }

    fn resize(&self, size: &str) {
        run(Command::new("mount").args(["-o", &format!("remount,size={size}")]).arg(&self.0), b"");
    }

    /// Shrinks it to little more than it holds, and takes the rest.
    fn fill(&self) {
        let used = run(Command::new("df").args(["-k", "--output=used"]).arg(&self.0), b"").text();
        self.resize(&format!("{}k", used.lines().last().unwrap().trim().parse::<u64>().unwrap() + 20_000));
        assert!(fs::write(self.0.join("ballast"), vec![0; 64 << 20]).is_err(), "the disk did not fill");
    }

    fn free(&self) {
        fs::remove_file(self.0.join("ballast")).unwrap();
        self.resize("2g");
    }
}

impl Drop for SmallDisk {
    fn drop(&mut self) {
        run(Command::new("umount").arg("--lazy").arg(&self.0), b"");
    }
}

fn inject(
    stack: &Stack,
    fault: Fault,
    rng: &mut StdRng,
    disk: Option<&SmallDisk>,
    comcs: &mut HashMap<String, Running>,
) {
    let share = rng.random_range(1..=3);
    let outage = Duration::from_millis(rng.random_range(500..1500));
    match fault {
        Fault::KillBackend => signal(stack.pid("backend.pid"), "SIGKILL"),
        Fault::KillPostgres => signal(stack.pid("postgres.pid"), "SIGKILL"),
        Fault::KillReplica | Fault::KillShare => {
            let names =
                &[format!("{share}a"), format!("{share}b")][..if matches!(fault, Fault::KillShare) { 2 } else { 1 }];
            stack.kill_comcs(&names.iter().map(String::as_str).collect::<Vec<_>>());
            std::thread::sleep(outage);
            comcs.extend(names.iter().map(|name| (name.clone(), stack.start_comc(name))));
        }
        Fault::DropConnections => {
            stack.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'sealtrail_backend'");
            let mut torn = TcpStream::connect(stack.env["SEALTRAIL_URL"].trim_start_matches("http://")).unwrap();
            let token = &stack.env["SEALTRAIL_TOKEN"];
            write!(torn, "POST /api/v1/frames HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\nContent-Length: 999\r\n\r\nhalf").unwrap();
        }
        Fault::FillDisk => match disk {
            Some(disk) => {
                let complaints = || stack.read("postgres.log").matches("No space left").count();
                let before = complaints();
                disk.fill();
                wait_for("the database to run out of space", || (complaints() > before).then_some(()));
                let ready = format!("{}/api/v1/health/ready", stack.env["SEALTRAIL_URL"]);
                wait_for("readiness to fail", || {
                    (crate::http::call("GET", &ready, None, b"").status == 503).then_some(())
                });
                disk.free();
            }
            None => sealtrail_testkit::skip("a full disk under the database, which takes the right to mount a tmpfs"),
        },
    }
    std::thread::sleep(outage);
    // A killed server's sessions can outlive it, and keep the backend ready while nobody else can connect.
    wait_for("the database", || (Stack::psql(&stack.env["DATABASE_URL"], "SELECT").status == 0).then_some(()));
    wait_for("the backend", || stack.client.get_bytes("/health/ready", &[]).ok());
}

/// Uploads each step until it is acknowledged, and never again. It gives the number of entries a device.
fn log_until(stop: &AtomicBool, stack: &Stack, url: &str, devices: &mut [Device]) -> u32 {
    let client = ClientArgs::new(url, &stack.env["SEALTRAIL_TOKEN"]).connect().unwrap();
    let mut count = 0;
    while !stop.load(Ordering::Relaxed) {
        let body: Vec<_> = devices
            .iter_mut()
            .flat_map(|device| {
                let step = device.run(count..count + STEP);
                device.frames(&step)
            })
            .collect();
        wait_for("an acknowledgement", || client.post_frames(&body).ok());
        count += STEP;
        std::thread::sleep(Duration::from_millis(60));
    }
    count
}

pub struct SetOnDrop<'a>(pub &'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn every_acknowledged_entry_is_verified_once_whatever_breaks() {
    let setting = |name, default| std::env::var(name).map_or(default, |value: String| value.parse().unwrap());
    let mut rng = StdRng::seed_from_u64(setting("SOAK_SEED", 1));
    let mut stack = Stack::start_with(&[], &[("SEALTRAIL_SCRUB_PAUSE", "1s")]);
    let disk = SmallDisk::put_under(&mut stack);
    let mut devices =
        stack.models((0..8).map(|n| Profile { name: format!("d{n}"), ..Profile::default() }), short_epochs());
    // A second backend shares the work, and carries on each time that the first is killed.
    let (_second, second_url) = stack.serve(&[]);
    let stop = AtomicBool::new(false);
    let mut served = BTreeSet::new();
    let mut comcs = HashMap::new();

    let counts = std::thread::scope(|scope| {
        let ending = SetOnDrop(&stop);
        let halves = devices.chunks_mut(4).zip([&stack.env["SEALTRAIL_URL"], &second_url]);
        let writers: Vec<_> =
            halves.map(|(devices, url)| scope.spawn(|| log_until(&stop, &stack, url, devices))).collect();
        let watcher = scope.spawn(|| {
            while !stop.load(Ordering::Relaxed) {
                served.extend(stack.client.get_bytes("/checkpoints/latest", &[]));
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        for _ in 0..setting("SOAK_ROUNDS", 1) {
            let mut faults = [
                Fault::KillBackend,
                Fault::KillPostgres,
                Fault::KillReplica,
                Fault::KillShare,
                Fault::DropConnections,
                Fault::FillDisk,
            ];
            faults.shuffle(&mut rng);
            faults.into_iter().for_each(|fault| inject(&stack, fault, &mut rng, disk.as_ref(), &mut comcs));
        }
        drop(ending);
        watcher.join().unwrap();
        writers.into_iter().map(|writer| u64::from(writer.join().unwrap())).collect::<Vec<_>>()
    });

    for n in 0..8 {
        let audit = stack.audit(&format!("d{n}"));
        assert_eq!((audit.status, audit.counts(), audit.findings()), (0, [counts[n / 4], 0, 0], vec![]));
    }
    assert_eq!(stack.get("/findings?state=all")["total"], 0, "no finding was ever opened");
    check_ledger_and_feed(&stack, &served, 4 * (counts[0] + counts[1]));
    println!("{} entries, {} checkpoints", 4 * (counts[0] + counts[1]), served.len());
}

fn check_ledger_and_feed(stack: &Stack, served: &BTreeSet<Vec<u8>>, entries: u64) {
    let open = |note: &[u8]| Checkpoint::verify(note, &stack.trust()).unwrap();
    let last = open(&stack.client.get_bytes("/checkpoints/latest", &[]).unwrap());
    assert!(served.len() > 5 && last.size() == entries + 8);
    for earlier in served.iter().map(|note| open(note)) {
        let proof = stack.get(&format!("/ledger/consistency?from={}&to={}", earlier.size(), last.size()));
        let proof: Vec<Hash> = serde_json::from_value(proof["hashes"].clone()).unwrap();
        assert!(earlier.is_extended_by(&last, &proof));
    }
    let events = stack.feed("/events?limit=5000&with_actions=true");
    assert!(events.iter().zip(0..).all(|(event, position)| event["position"] == position), "the feed has a hole");
    assert_eq!(events.iter().filter(|event| event["verdict"] == "verified").count() as u64, entries);
}
