//! Entries a second from HTTP to verified and in the ledger, beside a bare COPY into the same PostgreSQL.

use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sealtrail_protocol::registration::Profile;
use sealtrail_protocol::{Parameters, frame};
use sealtrail_stack::{Stack, signal};
use sealtrail_testkit::Device;

use crate::{Figures, median, payload, quantile, scaled};

const DEVICES: usize = 1000;
const MILLION: usize = 1_000_000;
/// A round whose rate stands for one size of the database.
const SAMPLE: usize = 300_000;
/// About 1 MiB, as `send` and the gateway upload.
const BODY: usize = 5000;
const UPLOADERS: usize = 2;
const PATIENCE: Duration = Duration::from_secs(600);

struct Rig {
    stack: Stack,
    devices: Vec<Device>,
    /// Signs single entries, whose wait is measured.
    probe: Option<(Device, u32)>,
    signed: usize,
    tampered: usize,
}

/// Entries, each with its device's position and its index.
type Entries = Vec<(usize, u32, Vec<u8>)>;

impl Rig {
    fn start() -> Self {
        let stack = Stack::start();
        let profiles = (0..=DEVICES).map(|n| Profile { name: format!("device-{n}"), ..Profile::default() });
        let mut devices = stack.models(profiles, Parameters::default());
        let probe = devices.pop().map(|device| (device, 0));
        Self { stack, devices, probe, signed: 0, tampered: 0 }
    }

    /// The devices take turns. One entry in `tamper_every` is altered.
    fn sign(&mut self, count: usize, tamper_every: Option<usize>) -> Entries {
        let numbers = self.signed..self.signed + count;
        self.signed = numbers.end;
        let sign = |n: usize| {
            let device = n % DEVICES;
            let index = (n / DEVICES) as u32;
            let mut entry = self.devices[device].next(index, &payload(index));
            // The offset moves with the index, so that the altered entries spread over all devices.
            if tamper_every.is_some_and(|every| (n + index as usize).is_multiple_of(every)) {
                entry[12] ^= 1;
                self.tampered += 1;
            }
            (device, index, entry)
        };
        numbers.map(sign).collect()
    }

    fn bodies(&self, entries: &Entries) -> Vec<Vec<u8>> {
        let body = |entries: &[(usize, u32, Vec<u8>)]| {
            let mut body = Vec::new();
            entries.iter().for_each(|(device, _, entry)| frame::encode(self.devices[*device].id(), entry, &mut body));
            body
        };
        entries.chunks(BODY).map(body).collect()
    }

    fn upload(&self, body: &[u8]) {
        self.stack.client.with_patience(Duration::from_secs(120)).post_frames(body).expect("the backend takes frames");
    }

    /// Entries a second, from the first upload until nothing is pending. It checks every verdict by its count.
    fn pipeline(&self, entries: &Entries) -> Result<f64> {
        let bodies = self.bodies(entries);
        let next = AtomicUsize::new(0);
        self.stack.sql("CHECKPOINT");
        let start = Instant::now();
        std::thread::scope(|scope| {
            for _ in 0..UPLOADERS {
                scope.spawn(|| {
                    std::iter::from_fn(|| bodies.get(next.fetch_add(1, Ordering::Relaxed)))
                        .for_each(|body| self.upload(body))
                });
            }
        });
        self.drain()?;
        let rate = entries.len() as f64 / start.elapsed().as_secs_f64();
        let overview = self.stack.get("/overview");
        let verified = self.signed - self.tampered + self.probe.as_ref().map_or(0, |probe| probe.1 as usize);
        ensure!(
            overview["verdicts"]["verified"] == verified && overview["verdicts"]["tampered"] == self.tampered,
            "wrong verdicts: {overview}"
        );
        ensure!(overview["checkpoint"]["size"] == verified + DEVICES + 1, "the ledger lacks entries: {overview}");
        Ok(rate)
    }

    fn drain(&self) -> Result<()> {
        wait_until("nothing is pending", Duration::from_millis(50), || {
            let metrics = String::from_utf8(self.stack.client.get_bytes("/metrics", &[])?)?;
            Ok(metrics.contains("sealtrail_pending_entries 0\n"))
        })
    }

    fn round(&mut self, count: usize) -> Result<f64> {
        let entries = self.sign(count, None);
        self.pipeline(&entries)
    }

    fn pause_backend(&self) {
        signal(self.stack.pid("backend.pid"), "SIGSTOP");
    }

    fn resume_backend(&self) {
        signal(self.stack.pid("backend.pid"), "SIGCONT");
    }

    /// One short round on a paused backend, which is paused again afterwards.
    fn take_turn(&mut self) -> Result<f64> {
        self.resume_backend();
        let rate = self.round(scaled(SAMPLE));
        self.pause_backend();
        rate
    }

    /// Entries a second for the first million, until the archive, which yields to new entries, has their receipts too.
    fn with_archive(&mut self) -> Result<f64> {
        let count = scaled(MILLION);
        let seconds_to_ledger = count as f64 / self.round(count)?;
        let start = Instant::now();
        // A device loses its mark before its receipt is stored, so both are looked at.
        let is_archived = format!(
            "SELECT count(DISTINCT device) = {DEVICES}
                 AND NOT EXISTS (SELECT FROM progress WHERE unarchived_first IS NOT NULL) FROM archives"
        );
        wait_until("every device is archived", Duration::from_millis(500), || Ok(self.stack.sql(&is_archived) == "t"))?;
        Ok(count as f64 / (seconds_to_ledger + start.elapsed().as_secs_f64()))
    }

    /// Entries a second for one binary COPY into a new table with two indexes. The backend is paused meanwhile.
    fn copy(&self, entries: &Entries) -> Result<f64> {
        let path = self.stack.path("baseline.copy");
        let mut file = std::io::BufWriter::new(std::fs::File::create(&path)?);
        file.write_all(b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0")?;
        for (order, (device, index, entry)) in (0i64..).zip(entries) {
            file.write_all(&4i16.to_be_bytes())?;
            for field in
                [&(*device as i32).to_be_bytes()[..], &i64::from(*index).to_be_bytes(), &order.to_be_bytes(), entry]
            {
                file.write_all(&(field.len() as i32).to_be_bytes())?;
                file.write_all(field)?;
            }
        }
        file.write_all(&(-1i16).to_be_bytes())?;
        file.into_inner()?.sync_all()?;

        self.pause_backend();
        self.stack.sql("CREATE TABLE baseline (device integer, idx bigint, arrival bigint UNIQUE, entry bytea, PRIMARY KEY (device, idx)); CHECKPOINT");
        let start = Instant::now();
        self.stack.sql(&format!("\\copy baseline FROM '{}' (FORMAT binary)", path.display()));
        let rate = entries.len() as f64 / start.elapsed().as_secs_f64();
        let copied = self.stack.sql("SELECT count(*) FROM baseline; DROP TABLE baseline");
        self.resume_backend();
        ensure!(copied == entries.len().to_string(), "COPY stored {copied} entries");
        Ok(rate)
    }

    /// The pipeline's rate and COPY's, on the same million entries.
    fn side_by_side(&mut self) -> Result<(f64, f64)> {
        let entries = self.sign(scaled(MILLION), None);
        let rates = (self.pipeline(&entries)?, self.copy(&entries)?);
        eprintln!("pipeline {:.0}/s, COPY {:.0}/s", rates.0, rates.1);
        Ok(rates)
    }

    /// Milliseconds from uploading one frame until the API shows it verified, beside `load` entries a second.
    fn delays(&mut self, load: f64) -> Result<Vec<f64>> {
        let entries = self.sign((load * 10.0) as usize / DEVICES * DEVICES, None);
        let bodies = self.bodies(&entries);
        let is_over = AtomicBool::new(false);
        let (mut device, mut index) = self.probe.take().context("the probe is in use")?;
        let mut delays = Vec::new();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let start = Instant::now();
                for (number, body) in bodies.iter().enumerate() {
                    std::thread::sleep(
                        Duration::from_secs_f64((number * BODY) as f64 / load).saturating_sub(start.elapsed()),
                    );
                    self.upload(body);
                }
                is_over.store(true, Ordering::Relaxed);
            });
            while !is_over.load(Ordering::Relaxed) || bodies.is_empty() && delays.len() < 200 {
                let entry = device.next(index, &payload(index));
                let start = Instant::now();
                self.upload(&device.frames(&[entry]));
                let path = format!("/entries?device={}&from_index={index}", device.id());
                let is_verified = || Ok(self.stack.get(&path)["entries"][0]["verdict"] == "verified");
                wait_until("the probe's entry is verified", Duration::from_millis(2), is_verified)?;
                delays.push(start.elapsed().as_secs_f64() * 1000.0);
                index += 1;
            }
            anyhow::Ok(())
        })?;
        self.probe = Some((device, index));
        self.drain().map(|()| delays)
    }

    fn backend_peak_mb(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.stack.pid("backend.pid")))?;
        let kilobytes = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<f64>().ok());
        Ok(kilobytes.context("no peak in the process's status")? / 1024.0)
    }
}

fn wait_until(what: &str, pause: Duration, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !holds()? {
        ensure!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(pause);
    }
    Ok(())
}

/// The rate of `large` over that with one million stored. They take turns, so that a busy machine slows both alike.
fn against_one_million(large: &mut Rig) -> Result<f64> {
    large.pause_backend();
    let mut small = Rig::start();
    small.round(scaled(MILLION))?;
    small.pause_backend();
    let ratios: Result<Vec<_>> = (0..3).map(|_| Ok(large.take_turn()? / small.take_turn()?)).collect();
    small.resume_backend();
    large.resume_backend();
    ratios.map(median)
}

pub fn measure() -> Result<Figures> {
    // On a stack of its own, so that the other figures start from an empty database too.
    let with_archive = Rig::start().with_archive()?;
    eprintln!("pipeline and archive {with_archive:.0}/s");

    let mut rig = Rig::start();
    let pairs = [rig.side_by_side()?, rig.side_by_side()?, rig.side_by_side()?];
    let rate = median(pairs.iter().map(|pair| pair.0));
    let loaded = rig.delays(rate / 2.0)?;
    let full = scaled(10 * MILLION);
    while rig.signed < full {
        let rate = rig.round(scaled(MILLION).min(full - rig.signed))?;
        eprintln!("pipeline {rate:.0}/s, {} stored", rig.signed);
    }
    let ten_times_ratio = against_one_million(&mut rig)?;
    let bytes = rig.stack.sql("SELECT pg_database_size(current_database())").parse::<f64>()? / rig.signed as f64;
    let idle = rig.delays(0.0)?;
    let with_tampering = rig.sign(scaled(100_000), Some(100));

    let figures = [
        ("pipeline_entries_per_second", rate),
        ("pipeline_and_archive_entries_per_second", with_archive),
        ("copy_entries_per_second", median(pairs.iter().map(|pair| pair.1))),
        ("pipeline_vs_copy", median(pairs.iter().map(|pair| pair.0 / pair.1))),
        ("pipeline_10x_ratio", ten_times_ratio),
        ("pipeline_1pct_tampered_entries_per_second", rig.pipeline(&with_tampering)?),
        ("verdict_delay_idle_p50_ms", quantile(idle.clone(), 0.5)),
        ("verdict_delay_idle_p99_ms", quantile(idle, 0.99)),
        ("verdict_delay_loaded_p50_ms", quantile(loaded.clone(), 0.5)),
        ("verdict_delay_loaded_p99_ms", quantile(loaded, 0.99)),
        ("disk_bytes_per_entry", bytes),
        ("backend_peak_mb", rig.backend_peak_mb()?),
    ];
    Ok(figures.map(|(key, value)| (key.into(), value)).into())
}
