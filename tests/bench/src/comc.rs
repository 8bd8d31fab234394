//! Measures a ComC as its callers see it: a `comc serve` process, over loopback.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, bail, ensure};
use curve25519_dalek::RistrettoPoint;
use ed25519_dalek::SigningKey;
use sealtrail_comc::Comc;
use sealtrail_comc::identity::Charter;
use sealtrail_comc::message::Ask;
use sealtrail_comc_client::{CallerKey, Client, Reply, files};
use sealtrail_host::folder::{Folder, Plan};
use sealtrail_host::journal::Journal;
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, PublicKey};
use sealtrail_protocol::schedule::Share;
use sealtrail_protocol::suite::clamp;
use sealtrail_protocol::{Answer, CertificateKey, DeviceId, Item, Parameters, Registration, Request};
use sealtrail_testkit::{Behaviour, ModelComc};
use sealtrail_verifier::Mode;
use tempfile::TempDir;

use crate::{Figures, quantile};

const BATCH: usize = 4096;
const ROUNDS: usize = 101;
const COLD_ROUNDS: usize = 21;
/// The entries behind a device whose keys are sought.
const HISTORY: u32 = 1 << 24;
const WALKERS: usize = 4;
const WALKS: usize = 4;

pub fn measure() -> Result<Figures> {
    let mut figures = seeks()?;
    figures.push(("comc_bytes_per_device".into(), bytes_per_device()?));
    figures.push(("comc_us_per_item".into(), microseconds_per_item(1)?));
    figures.push(("comc_fleet_us_per_item".into(), microseconds_per_item(10_000)?));
    figures.extend(beside_far_walks()?);
    Ok(figures)
}

/// One native replica of share 1, and a plain model that says what it should answer.
struct Bench {
    dir: TempDir,
    caller: CallerKey,
    provisioner: SigningKey,
    model: ModelComc,
}

struct Served {
    process: Child,
    client: Client,
}

impl Bench {
    fn new() -> Result<Self> {
        let dir = TempDir::new()?;
        let caller = CallerKey::generate();
        let [provisioner, custodian] = [(); 2].map(|()| SigningKey::from_bytes(&rand::random()));
        let charter =
            Charter { share: 1, provisioner: PublicKey::of(&provisioner), custodian: PublicKey::of(&custodian) };
        let folder = Folder::new(dir.path());
        folder.create(&Plan {
            name: "1a".into(),
            mode: Mode::Native,
            charter,
            listen: "127.0.0.1:0".into(),
            image: None,
        })?;
        folder.admit(&custodian, &[caller.public()], &[])?;
        let key = CertificateKey::generate(&[0; 32], 0);
        let devices = Default::default();
        let model = ModelComc { key, share: 1, behaviour: Behaviour::Honest, devices, asked: 0 };
        Ok(Self { dir, caller, provisioner, model })
    }

    /// Through the ComC's own enrolment while it is not serving, with one write for all of them.
    fn enrol(&mut self, count: usize) -> Result<Vec<DeviceId>> {
        let folder = Folder::new(self.dir.path());
        let comc = Comc::open(&folder.native_platform()?, &files::read(&folder.identity())?, false)?;
        let mut ids = Vec::new();
        let mut records = Vec::new();
        for _ in 0..count {
            let Provisioned { record, shares, .. } = Provisioned::generate(Parameters::default(), rand::fill)?;
            let share = Share::new(record.id(), Parameters::default(), 1, shares[0].seed);
            self.model.devices.insert(record.id(), (share.clone(), share.start()));
            ids.push(record.id());
            let profile = Profile { name: "sensor".into(), ..Profile::default() };
            let registration = &Registration::sign(record, profile, &self.provisioner)?.encode();
            records.extend(
                comc.handle(&Ask::Enrol { share: 1, secret: shares[0].clone(), registration }.encode()).records,
            );
        }
        Journal::open(&folder.journal(), |_| Ok(()))?.append(&records)?;
        Ok(ids)
    }

    fn serve(&self) -> Result<Served> {
        let mut command = Command::new(sealtrail_stack::binary());
        command
            .args(["comc", "serve", "--until-input-closes", "--listen", "127.0.0.1:0", "--dir"])
            .arg(self.dir.path());
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        BufReader::new(process.stdout.take().context("no pipe")?)
            .lines()
            .next()
            .context("the ComC did not start")??;
        let settings = Folder::new(self.dir.path()).settings()?;
        Ok(Served { process, client: Client::new(settings.listen, &settings.comc, &self.caller) })
    }

    /// Gives the answer's time in milliseconds, and then checks it against the model.
    fn time(&mut self, client: &Client, request: &Request) -> Result<f64> {
        let start = Instant::now();
        let Reply::Answer(answer) = client.ask(request)? else { bail!("the ComC refused") };
        let milliseconds = start.elapsed().as_secs_f64() * 1e3;
        let expected: Vec<_> = self.model.witnesses(request)?.iter().map(RistrettoPoint::mul_base).collect();
        let certified =
            Answer::decode(&answer)?.check(client.comc().identity, 1, &request.subject(), expected.len())?;
        ensure!(certified.points() == expected, "the ComC's answer is wrong");
        Ok(milliseconds)
    }
}

impl Served {
    /// Of all its threads, the kernel's work for them included.
    fn cpu_microseconds(&self) -> Result<f64> {
        let mut nanoseconds = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.process.id()))? {
            let statistics = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanoseconds / 1e3)
    }

    fn resident_bytes(&self) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(1024.0 * line.trim_end_matches("kB").trim().parse::<f64>()?)
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn receipt(items: impl IntoIterator<Item = (DeviceId, u32)>) -> Request {
    let item = |(device, index)| Item { device, index, e: clamp(rand::random()), x: None };
    Request::Receipt { items: items.into_iter().map(item).collect(), s_hash: rand::random() }
}

fn median(samples: impl IntoIterator<Item = Result<f64>>) -> Result<f64> {
    Ok(crate::median(samples.into_iter().collect::<Result<Vec<_>>>()?))
}

/// The first question to each new process, with the connection and its handshake. A cold seek walks a new device to the
/// end of its history. After a restart, a seek within that history starts from what the ComC kept of the walk.
fn seeks() -> Result<Figures> {
    let mut bench = Bench::new()?;
    let devices = bench.enrol(COLD_ROUNDS)?;
    let mut first_answer = |device, first| {
        let served = bench.serve()?;
        bench.time(&served.client, &Request::Commitments { device, first, count: 1, x: None })
    };
    let cold = median(devices.iter().map(|device| first_answer(*device, HISTORY - 1)))?;
    let restarted = median((0..ROUNDS).map(|_| first_answer(devices[0], rand::random_range(0..HISTORY))))?;
    Ok(vec![("comc_cold_seek_ms".into(), cold), ("comc_restart_seek_ms".into(), restarted)])
}

fn bytes_per_device() -> Result<f64> {
    let mut bench = Bench::new()?;
    let empty = bench.serve()?.resident_bytes()?;
    let fleet = bench.enrol(100_000)?;
    let served = bench.serve()?;
    for (index, batch) in (0..4).flat_map(|index| fleet.chunks(BATCH).map(move |batch| (index, batch))) {
        bench.time(&served.client, &receipt(batch.iter().map(|device| (*device, index))))?;
    }
    Ok((served.resident_bytes()? - empty) / fleet.len() as f64)
}

/// CPU time, with `devices` taking turns, each at its next index.
fn microseconds_per_item(devices: usize) -> Result<f64> {
    let mut bench = Bench::new()?;
    let mut fleet = bench.enrol(devices)?;
    let served = bench.serve()?;
    // Ids are hashes, so this order has nothing to do with the order of enrolment.
    fleet.sort();
    let mut items = (0..).flat_map(|index| fleet.iter().map(move |device| (*device, index)));
    median((0..3 * ROUNDS).map(|_| {
        let request = receipt(items.by_ref().take(BATCH));
        let before = served.cpu_microseconds()?;
        bench.time(&served.client, &request)?;
        Ok((served.cpu_microseconds()? - before) / BATCH as f64)
    }))
}

/// The time of a short request while other callers each walk one new device after another to its last index. It is
/// sampled from when every walker has finished one walk until each has finished `WALKS`.
fn beside_far_walks() -> Result<Figures> {
    let mut bench = Bench::new()?;
    let near = bench.enrol(1)?[0];
    let far = bench.enrol(WALKERS * 100)?;
    let served = bench.serve()?;
    let finished: [AtomicUsize; WALKERS] = Default::default();
    let is_over = AtomicBool::new(false);

    let times = thread::scope(|threads| {
        let walkers: Vec<_> = std::iter::zip(far.chunks(100), &finished)
            .map(|(devices, finished)| threads.spawn(|| walk(&served.client, devices, finished, &is_over)))
            .collect();
        let fewest_walks = || finished.iter().map(|count| count.load(Ordering::SeqCst)).min().unwrap_or_default();
        let mut times = Vec::new();
        while fewest_walks() < WALKS && !walkers.iter().any(|walker| walker.is_finished()) {
            if fewest_walks() > 0 {
                times.push(bench.time(&served.client, &receipt([(near, times.len() as u32)])));
            }
            // Without a pause, most samples would fall into the moments when the ComC is quick.
            thread::sleep(Duration::from_millis(5));
        }
        is_over.store(true, Ordering::SeqCst);
        for walker in walkers {
            walker.join().expect("a walker does not panic")?;
        }
        times.into_iter().collect::<Result<Vec<_>>>()
    })?;
    ensure!(!times.is_empty(), "no request was timed during the walks");
    Ok(vec![
        ("comc_beside_far_walks_ms".into(), quantile(times.clone(), 0.5)),
        ("comc_beside_far_walks_p99_ms".into(), quantile(times, 0.99)),
    ])
}

fn walk(client: &Client, devices: &[DeviceId], finished: &AtomicUsize, is_over: &AtomicBool) -> Result<()> {
    for device in devices {
        if is_over.load(Ordering::SeqCst) {
            return Ok(());
        }
        let reply = client.ask(&receipt([(*device, (1 << 28) - 1)]))?;
        ensure!(matches!(reply, Reply::Answer(_)), "the ComC refused a far walk: {reply:?}");
        finished.fetch_add(1, Ordering::SeqCst);
    }
    bail!("a walker ran out of devices while another was still at its first walks")
}
