//! Times `sealtrail agent` and syslog-ng's `slogencrypt` on the same million lines.
//!
//! SEALTRAIL_AGENT_BIN may name the agent's own binary, which is quicker to build.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sealtrail_protocol::{Parameters, frame};
use sealtrail_signer::Factory;
use sealtrail_stack::Running;
use sealtrail_testkit::{Device, World};
use serde_json::Value;

use crate::bundle::{line, line_count};
use crate::{Figures, median, slog};

const ROUNDS: usize = 3;
/// Its whole path is signed with each line.
const LOG: &str = "lines.txt";
const POLL: Duration = Duration::from_millis(100);

#[derive(Debug)]
struct Run {
    seconds: f64,
    peak_mb: f64,
}

pub fn measure() -> Result<Figures> {
    // Beside the program and not in /tmp, which may be in memory, where a sync costs nothing.
    let folder = tempfile::tempdir_in(std::env::current_exe()?.parent().context("a program has a folder")?)?;
    let folder = folder.path();
    let mut lines = BufWriter::new(File::create(folder.join(LOG))?);
    (0..line_count()).try_for_each(|number| writeln!(lines, "{}", line(number)))?;
    lines.into_inner()?.sync_all()?;

    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(time_agent(folder)?);
        theirs.push(slog::encrypt(folder)?.as_secs_f64());
        let written = BufReader::new(File::open(folder.join("lines.slog"))?).split(b'\n').count();
        ensure!(written as u64 == line_count(), "slogencrypt wrote {written} lines");
        println!("sealtrail agent: {:?}\nslogencrypt:     {:.2} s", ours[ours.len() - 1], theirs[theirs.len() - 1]);
    }
    let (our_seconds, their_seconds) = (median(ours.iter().map(|run| run.seconds)), median(theirs));
    let measured = [
        ("agent_vs_slogencrypt", their_seconds / our_seconds),
        ("agent_peak_mb", ours.iter().map(|run| run.peak_mb).fold(0.0, f64::max)),
        ("agent_lines_per_s", line_count() as f64 / our_seconds),
        ("slogencrypt_lines_per_s", line_count() as f64 / their_seconds),
    ];
    Ok(measured.map(|(key, value)| (key.into(), value)).into())
}

fn agent(folder: &Path, arguments: &str) -> Result<Command> {
    let mut command = match std::env::var_os("SEALTRAIL_AGENT_BIN") {
        Some(own) => Command::new(std::path::absolute(own)?),
        None => {
            let mut whole = Command::new(std::path::absolute(sealtrail_stack::binary())?);
            whole.arg("agent");
            whole
        }
    };
    command.args(arguments.split(' ')).current_dir(folder).stderr(Stdio::null());
    Ok(command)
}

/// From its start until it says that every line is committed. The backend is away, so all of them stay in the spool.
fn time_agent(folder: &Path) -> Result<Run> {
    _ = fs::remove_dir_all(folder.join("spool"));
    let mut world = World::new(1);
    let device =
        world.provision("host", Parameters { epoch_length: 4096, index_limit: 0xffff_0000, ..Default::default() });
    fs::write(folder.join("key"), &*key_of(&device).key_file()?)?;
    let mute = TcpListener::bind("127.0.0.1:0")?;
    let mut command = agent(folder, &format!("--key key --spool spool --file {LOG}"))?;
    command.env("SEALTRAIL_URL", format!("http://{}", mute.local_addr()?)).env("SEALTRAIL_TOKEN", "st_unused");

    let start = Instant::now();
    let mut running = Running(command.spawn()?);
    while committed(folder)? < line_count() {
        ensure!(running.0.try_wait()?.is_none(), "the agent ended");
        std::thread::sleep(POLL);
    }
    let seconds = start.elapsed().as_secs_f64();
    let status = fs::read_to_string(format!("/proc/{}/status", running.0.id()))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    let peak_kib: f64 = peak.context("no peak in the process's status")?;
    // A kill, so that only what was durable by then is checked.
    running.0.kill()?;
    check_spool(folder, &mut world, &device)?;
    Ok(Run { seconds, peak_mb: peak_kib * 1024.0 / 1e6 })
}

fn committed(folder: &Path) -> Result<u64> {
    let said = agent(folder, "status --spool spool --json")?.output()?.stdout;
    Ok(serde_json::from_slice::<Value>(&said).ok().and_then(|status| status["messages"].as_u64()).unwrap_or(0))
}

fn key_of(device: &Device) -> Factory {
    let parameters = device.record().parameters();
    Factory {
        device_id: device.id().0,
        scheme: parameters.scheme as u8,
        suite: parameters.suite as u8,
        epoch_length: parameters.epoch_length,
        index_limit: parameters.index_limit,
        seeds: device.seeds(),
        fixed_key: None,
    }
}

/// Every line is there in order, and the first file's signatures hold.
fn check_spool(folder: &Path, world: &mut World, device: &Device) -> Result<()> {
    let mut files: Vec<_> =
        fs::read_dir(folder.join("spool/waiting"))?.map(|file| Ok(file?.path())).collect::<Result<_>>()?;
    files.sort();
    let mut count = 0;
    let mut first = Vec::new();
    for file in files {
        let mut frames = fs::read(file)?;
        first.extend(frames.iter().filter(|_| count == 0));
        for decoded in frame::decode_all(&mut frames) {
            let Some(message) = decoded?.1.message() else { continue };
            ensure!(message.text == line(count).as_bytes(), "line {count} is not in its place");
            count += 1;
        }
    }
    let report = world.audit(device, &first).report;
    ensure!(
        count == line_count() && report.verdicts.verified > 1 && report.exit_status(true) == 0,
        "{count}: {report:?}"
    );
    Ok(())
}
