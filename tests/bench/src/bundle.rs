//! Times `sealtrail verify` and syslog-ng's `slogverify` on the same million lines.

#[path = "../../../server/bundle/tests/bundles/support/store.rs"]
mod store;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Output};
use std::time::Instant;

use anyhow::{Result, ensure};
use sealtrail_bundle::Request;
use sealtrail_protocol::Parameters;
use sealtrail_protocol::entry::Header;
use serde_json::Value;

use self::store::{START, Store};
use crate::{Figures, scaled, slog};

const LINE_BYTES: usize = 128;
const ROUNDS: usize = 3;

pub fn measure() -> Result<Figures> {
    let folder = tempfile::tempdir()?;
    let figures = within(folder.path(), measure_here)?;
    if let Some(out) = std::env::var_os("BENCH_OUT") {
        keep_bundle(folder.path(), &Path::new(&out).join("bundle"))?;
    }
    Ok(figures)
}

/// Entries a second of `verify`, on one bundle of this many lines.
pub fn rate(lines: u64) -> Result<f64> {
    within(tempfile::tempdir()?.path(), |sealtrail| {
        let entries = write_bundle(lines)?;
        let runs = (0..ROUNDS).map(|_| time_sealtrail(sealtrail, entries)).collect::<Result<Vec<_>>>()?;
        Ok(entries as f64 / median(&runs, |run| run.seconds))
    })
}

/// `work` gets the program's path.
fn within<T>(folder: &Path, work: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    let before = std::env::current_dir()?;
    let sealtrail = std::path::absolute(sealtrail_stack::binary())?;
    std::env::set_current_dir(folder)?;
    let outcome = work(&sealtrail);
    std::env::set_current_dir(before)?;
    outcome
}

/// For the benchmark of the checker's page.
fn keep_bundle(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to)?;
    for name in ["trust.json", "bundle.zip"] {
        fs::copy(from.join(name), to.join(name))?;
    }
    Ok(())
}

fn measure_here(sealtrail: &Path) -> Result<Figures> {
    let entries = write_bundle(line_count())?;
    slog::encrypt(Path::new("."))?;

    let mut ours = Vec::new();
    let mut theirs = Vec::new();
    for _ in 0..ROUNDS {
        ours.push(time_sealtrail(sealtrail, entries)?);
        theirs.push(time_slogverify()?);
        println!("sealtrail verify: {:?}\nslogverify:       {:?}", ours[ours.len() - 1], theirs[theirs.len() - 1]);
    }
    let seconds = |run: &Run| run.seconds;
    let cpu = |run: &Run| run.cpu_seconds;
    let peak = ours.iter().map(|run| run.peak_mb).fold(0.0, f64::max);
    let ratio = median(&theirs, seconds) / median(&ours, seconds);
    let measured = [
        ("verify_bundle_peak_mb", peak),
        ("verify_bundle_vs_slogverify", ratio),
        ("verify_bundle_vs_slogverify_cpu", median(&theirs, cpu) / median(&ours, cpu)),
        ("verify_bundle_entries_per_s", line_count() as f64 / median(&ours, seconds)),
        ("slogverify_entries_per_s", line_count() as f64 / median(&theirs, seconds)),
        ("bundle_zip_mb", fs::metadata("bundle.zip")?.len() as f64 / 1e6),
    ];
    Ok(measured.map(|(key, value)| (key.into(), value)).into())
}

pub fn line_count() -> u64 {
    scaled(1_000_000) as u64
}

/// A line whose numbers vary, so that it packs no better than a real one.
pub fn line(number: u64) -> String {
    let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let flow = noise % 9973;
    let pressure = noise % 811;
    let state = ["open", "closing", "shut"][(noise % 3) as usize];
    let text = format!("pump[{number}]: valve={state} flow={flow} pressure={pressure} trace={noise:016x} ");
    let mut text = text + "the controller took a reading and found it within the limits that were set for this shift";
    text.truncate(LINE_BYTES);
    text
}

/// Gives the number of entries, which includes the epoch records.
fn write_bundle(count: u64) -> Result<u64> {
    let parameters = Parameters::default();
    let mut store = Store::new("pump", parameters);
    let mut lines = BufWriter::new(File::create("lines.txt")?);
    let mut entries = Vec::new();
    let mut index = 0u32;
    for text in (0..count).map(line) {
        ensure!(text.len() == LINE_BYTES);
        if index.is_multiple_of(parameters.epoch_length) {
            entries.push(store.device.next(index, b""));
            index += 1;
        }
        let header = Header { flags: 8 | 6, index, time: START + 997 * u64::from(index) };
        entries.push(store.device.sign_with_key_of(index, header, text.as_bytes()));
        index += 1;
        writeln!(lines, "{text}")?;
    }
    lines.flush()?;
    store.commit(&entries, 64);
    store.archive();
    store.witness_now();
    fs::write("trust.json", store.world.trust.to_json())?;
    let request = Request { version: Some(2), ..Request::default() };
    Ok(store.export_to(&request, BufWriter::new(File::create("bundle.zip")?))?.entries)
}

#[derive(Debug)]
struct Run {
    seconds: f64,
    cpu_seconds: f64,
    peak_mb: f64,
}

fn time(program: &Path, arguments: &str) -> Result<(Run, Output)> {
    let mut command = Command::new("/usr/bin/time");
    let start = Instant::now();
    let output = command.args(["-o", "time.txt", "-f", "%U %S %M"]).arg(program).args(arguments.split(' ')).output()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(output.status.success(), "{} failed: {output:?}", program.display());
    let used: Vec<f64> =
        fs::read_to_string("time.txt")?.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    Ok((Run { seconds, cpu_seconds: used[0] + used[1], peak_mb: used[2] * 1024.0 / 1e6 }, output))
}

fn time_sealtrail(sealtrail: &Path, entries: u64) -> Result<Run> {
    let (run, output) = time(sealtrail, "verify bundle.zip --trust trust.json --json")?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(report["verdicts"]["verified"] == entries && report["completeness"]["covered"] == entries, "{output:?}");
    Ok(run)
}

fn time_slogverify() -> Result<Run> {
    _ = fs::remove_file("recovered.txt");
    let (run, output) = time(Path::new("slogverify"), "-k host.key -m later.mac lines.slog recovered.txt")?;
    let recovered = fs::read_to_string("recovered.txt")?.lines().count() as u64;
    ensure!(recovered == line_count() && String::from_utf8_lossy(&output.stderr).contains("MAC matches"), "{output:?}");
    Ok(run)
}

fn median(runs: &[Run], value: impl Fn(&Run) -> f64) -> f64 {
    crate::median(runs.iter().map(value))
}
