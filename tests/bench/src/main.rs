//! The benchmarks that are written in Rust. The manual's pages on performance give the methods.
//!
//! Usage: `sealtrail-bench FILE PART...`. The figures are merged into FILE, and a missed bar fails the run.
//! With `BENCH_TRIAL` set, the long parts are a twentieth of their size, and no bar counts.

mod agent;
mod bundle;
mod comc;
mod cortex_m;
mod pipeline;
mod schemes;
mod slog;
mod verify;

use std::fs;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sealtrail_cortex_m::Core;
use sealtrail_cortex_m::cost::{M0_SPEEDUP_BAR, M4_LOG_BAR};
use serde_json::{Map, Value};

type Figures = Vec<(String, f64)>;

const PAYLOAD_BYTES: usize = 128;
const BARS: &[(&str, RangeInclusive<f64>)] = &[
    ("verify_vs_ed25519", 8.0..=f64::MAX),
    ("verify_vs_ed25519_batch", 3.0..=f64::MAX),
    ("fleet_verify_vs_ed25519", 5.0..=f64::MAX),
    ("pipeline_vs_copy", 0.6..=f64::MAX),
    ("fleet_pipeline_vs_copy", 0.3..=f64::MAX),
    ("single_vs_insert", 0.5..=f64::MAX),
    ("pipeline_1pct_tampered_ratio", 0.4..=f64::MAX),
    ("disk_bytes_per_entry", 0.0..=150.0),
    ("fleet_disk_bytes_per_entry", 0.0..=220.0),
    ("expired_bytes_per_entry", 0.0..=40.0),
    ("search_vs_zstd_grep", 0.5..=f64::MAX),
    ("search_hour_10x_ratio", 0.0..=1.5),
    ("pipeline_10x_ratio", 0.8..=f64::MAX),
    ("backend_peak_mb", 0.0..=512.0),
    ("fleet_backend_peak_mb", 0.0..=512.0),
    ("audit_10x_ratio", 0.0..=1.5),
    ("fleet_audit_vs_bundle", 0.3..=f64::MAX),
    ("witness_vs_pipeline", 3.0..=f64::MAX),
    ("comc_cold_seek_ms", 0.0..=100.0),
    ("comc_restart_seek_ms", 0.0..=10.0),
    ("comc_beside_far_walks_ms", 0.0..=10.0),
    ("comc_bytes_per_device", 0.0..=1024.0),
    ("verify_bundle_peak_mb", 0.0..=256.0),
    ("verify_bundle_vs_slogverify", 5.0..=f64::MAX),
    ("agent_vs_slogencrypt", 1.5..=f64::MAX),
    ("agent_peak_mb", 0.0..=48.0),
    ("datagram_overhead_bytes", 0.0..=sealtrail_datagram_tests::OVERHEAD_BAR),
    ("m0_speedup_vs_ecdsa", M0_SPEEDUP_BAR..=f64::MAX),
    ("m4_flrsha_ascon_log_instructions", 0.0..=M4_LOG_BAR),
    ("m4_flrsha_aes_sha256_log_instructions", 0.0..=M4_LOG_BAR),
];

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let path = PathBuf::from(arguments.next().context("name the file for the figures")?);
    ensure!(arguments.len() > 0, "name the parts to measure");
    let mut missed = Vec::new();
    for part in arguments {
        let figures = measure(&part)?;
        merge(&path, &figures)?;
        for (key, value) in figures {
            println!("{key:<42} {value:>14.3}");
            if BARS.iter().any(|(name, bar)| *name == key && !bar.contains(&value)) {
                missed.push(key);
            }
        }
    }
    ensure!(missed.is_empty() || is_trial(), "missed the bar: {}", missed.join(", "));
    Ok(())
}

fn is_trial() -> bool {
    std::env::var_os("BENCH_TRIAL").is_some_and(|value| !value.is_empty())
}

fn scaled(size: usize) -> usize {
    if is_trial() { size / 20 } else { size }
}

fn measure(part: &str) -> Result<Figures> {
    match part {
        "agent" => agent::measure(),
        "bundle" => bundle::measure(),
        "comc" => comc::measure(),
        "datagram" => Ok(vec![("datagram_overhead_bytes".into(), sealtrail_datagram_tests::overhead_bytes())]),
        "m0" => Ok(cortex_m::measure(Core::M0)),
        "m4" => Ok(cortex_m::measure(Core::M4)),
        "pipeline" => pipeline::bulk::measure(),
        "fleet" => pipeline::fleet(),
        "daily" => pipeline::daily::measure(),
        "single" => pipeline::single(),
        "junk" => pipeline::junk(),
        "heads" => pipeline::heads::measure(),
        "schemes" => schemes::measure(),
        "verify" => verify::measure(),
        _ => bail!(
            "there is no part {part:?}: they are agent, bundle, comc, datagram, m0, m4, pipeline, fleet, daily, single, junk, heads, schemes and verify"
        ),
    }
}

/// Other benchmarks keep their keys in the same file.
fn merge(path: &Path, figures: &Figures) -> Result<()> {
    let mut all = Map::<String, Value>::new();
    if path.exists() {
        all = serde_json::from_slice(&fs::read(path)?).with_context(|| format!("cannot read {}", path.display()))?;
    }
    for (key, value) in figures {
        all.insert(key.clone(), ((value * 1000.0).round() / 1000.0).into());
    }
    fs::create_dir_all(path.parent().context("not a file")?)?;
    Ok(fs::write(path, serde_json::to_string_pretty(&all)? + "\n")?)
}

/// The value below which this fraction of the samples lies.
fn quantile(samples: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut samples = Vec::from_iter(samples);
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() - 1) as f64 * fraction).round() as usize]
}

fn median(samples: impl IntoIterator<Item = f64>) -> f64 {
    quantile(samples, 0.5)
}

/// A line of text that differs with each index.
fn payload(index: u32) -> Vec<u8> {
    let mut line = format!("reading {index} within limits; ").repeat(6).into_bytes();
    line.truncate(PAYLOAD_BYTES);
    line
}

/// The CPU time that a process has used, in microseconds, over all its threads.
fn cpu_microseconds(pid: u32) -> f64 {
    let clock =
        nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid as i32)).and_then(nix::time::ClockId::now);
    std::time::Duration::from(clock.expect("a running process has a clock")).as_secs_f64() * 1e6
}

/// Runs `work`, and gives the CPU time that these processes used meanwhile, in microseconds.
fn cpu_time<T>(pids: &[u32], work: impl FnOnce() -> T) -> (f64, T) {
    let used = || pids.iter().copied().map(cpu_microseconds).sum::<f64>();
    let before = used();
    let result = work();
    (used() - before, result)
}
