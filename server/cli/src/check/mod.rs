//! `audit`, `cat` and `checkpoint`. The backend supplies the evidence, and this process decides.

mod ledger;
mod log;
mod relay;

use std::io::{BufWriter, ErrorKind, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::entry::Kind;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::{Report, Verdict};
use serde::Serialize;

use self::log::Checker;
use crate::devices::{self, Listed};
use crate::report::print_report;
use crate::settings::{TrustArg, load_checkpoint};
use crate::terminal;

#[derive(clap::Args)]
pub struct AuditArgs {
    /// The device's name or id. The devices that it replaced are audited with it
    name: String,
    /// First wait until the backend has decided every entry that it has acknowledged
    #[arg(long)]
    wait: bool,
    /// The longest wait
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Fail on `possibly_lost` too
    #[arg(long)]
    strict: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// A checkpoint that you kept. The whole ledger up to it is read, and every leaf of the device must have its entry
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn audit(args: &AuditArgs) -> Result<u8> {
    #[derive(Serialize)]
    struct WithPredecessors<'r> {
        #[serde(flatten)]
        report: &'r Report,
        /// Oldest first.
        predecessors: &'r [Report],
    }
    let (trust, client) = (args.trust.load()?, args.client.connect()?);
    let held = args.checkpoint.as_deref().map(|path| load_checkpoint(path, &trust)).transpose()?;
    let mut history = history(&client, &args.name)?;
    history.iter().try_for_each(|device| trust.accept(&device.registration))?;
    let mut is_decided = true;
    if args.wait {
        let start = Instant::now();
        for device in &mut history {
            is_decided &= wait(&client, device, start, args.timeout)?;
        }
    }
    let ledger = held.map(|held| ledger::read(&client, &held, &history)).transpose()?;
    let checker = Checker { client: &client, trust: &trust, ledger: ledger.as_ref(), shows_progress: true };
    let reports = history.iter().map(|device| checker.check(device, |_| Ok(()))).collect::<Result<Vec<_>>>()?;

    let (report, predecessors) = reports.split_last().expect("a history holds its device");
    if args.json {
        terminal::print(serde_json::to_string_pretty(&WithPredecessors { report, predecessors })? + "\n")?;
    } else {
        reports.iter().for_each(|report| print_report(report, false));
    }
    if history.last().is_some_and(|device| device.near_index_limit) {
        terminal::say(
            "The device has used four fifths of its indexes. Replace it with `provision --replaces` before it stops.",
        );
    }
    if !is_decided {
        terminal::say("The backend had not decided every entry when the wait ended.");
    }
    Ok(worst(reports.iter().map(|report| report.exit_status(args.strict)).chain((!is_decided).then_some(3))))
}

/// Findings outrank pending entries.
fn worst(statuses: impl Iterator<Item = u8>) -> u8 {
    statuses.filter(|status| *status != 0).min().unwrap_or(0)
}

/// A device and, by their signed registrations, those that it replaced: oldest first.
fn history(client: &Client, name: &str) -> Result<Vec<Listed>> {
    let mut history = vec![devices::find(client, name)?];
    while let Some(old) =
        history[0].registration.profile().replaces.filter(|old| history.iter().all(|known| known.id() != *old))
    {
        history.insert(0, devices::with_id(client, old)?);
    }
    Ok(history)
}

/// Waits for what was acknowledged by now, and not for what comes meanwhile. False if the time ran out.
fn wait(client: &Client, device: &mut Listed, start: Instant, timeout: Duration) -> Result<bool> {
    let (asked, bar) = (device.now, terminal::progress("Waiting for verdicts", device.verdicts.pending));
    while device.oldest_pending.is_some_and(|oldest| oldest <= asked) {
        if start.elapsed() >= timeout {
            return Ok(false);
        }
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250)));
        *device = devices::with_id(client, device.id())?;
        bar.set_position(bar.length().unwrap_or(0).saturating_sub(device.verdicts.pending));
    }
    Ok(true)
}

#[derive(clap::Args)]
pub struct CatArgs {
    /// The device's name or id. The lines of the devices that it replaced come first
    name: String,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn cat(args: &CatArgs) -> Result<u8> {
    let (trust, client) = (args.trust.load()?, args.client.connect()?);
    let shows_progress = !std::io::IsTerminal::is_terminal(&std::io::stdout());
    let checker = Checker { client: &client, trust: &trust, ledger: None, shows_progress };
    let (mut out, mut statuses) = (BufWriter::with_capacity(1 << 16, std::io::stdout().lock()), Vec::new());
    for device in history(&client, &args.name)? {
        let mut last = None;
        let print = |checked: &sealtrail_verifier::log_check::Checked| match checked.entry {
            // One entry under two values of s is still one line.
            Some(entry)
                if checked.verdict == Verdict::Verified
                    && entry.header.kind() == Kind::Log
                    && last.replace(checked.claim.e) != Some(checked.claim.e) =>
            {
                out.write_all(entry.payload).and_then(|()| out.write_all(b"\n"))
            }
            _ => Ok(()),
        };
        let checked = match forked(&checker, &device)? {
            Some(report) => Ok(report),
            None => checker.check(&device, print).inspect(|report| {
                if report.is_forked() {
                    terminal::say("Rely on none of the lines printed: a fork came to light only as they were read.");
                }
            }),
        };
        let report = match checked.and_then(|report| Ok(out.flush().map(|()| report)?)) {
            Err(error)
                if error.downcast_ref().is_some_and(|error: &std::io::Error| error.kind() == ErrorKind::BrokenPipe) =>
            {
                return Ok(0);
            }
            report => report?,
        };
        report
            .findings
            .iter()
            .for_each(|finding| terminal::say(format_args!("{}: {}", finding.detail.kind(), finding.summary())));
        for (count, verdict) in
            [(report.verdicts.pending, "pending"), (report.verdicts.after_compromise, "after_compromise")]
        {
            if count > 0 {
                terminal::say(format_args!("{verdict}: {count} left out."));
            }
        }
        statuses.push(report.exit_status(false));
    }
    Ok(worst(statuses.into_iter()))
}

/// The report, if a fork leaves no line to print. The backend's counts only say whether it is worth looking first.
fn forked(checker: &Checker, device: &Listed) -> Result<Option<Report>> {
    let has_one_key = !device.registration.record().parameters().scheme.is_forward_secure();
    let report = (has_one_key && device.verdicts.after_compromise > 0).then(|| checker.check(device, |_| Ok(())));
    Ok(report.transpose()?.filter(Report::is_forked))
}

#[derive(clap::Args)]
pub struct CheckpointArgs {
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn print_checkpoint(args: &CheckpointArgs) -> Result<()> {
    let (trust, note) = (args.trust.load()?, args.client.connect()?.get_bytes("/checkpoints/latest", &[])?);
    terminal::print(Checkpoint::verify(&note, &trust).context("the backend's checkpoint")?.note())
}
