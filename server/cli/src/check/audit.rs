//! `sealtrail audit`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use sealtrail_api::heads::LONGEST_WAIT_MS;
use sealtrail_client::Client;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Report;
use serde::Serialize;

use super::log::{Checker, Depth};
use super::{BRIEF_WAIT_MS, Evidence, Inputs, Leniency, fleet, orders, state, worst};
use crate::devices::{LabelFilter, Listed};
use crate::report::{print_json, print_report};
use crate::resolve::Resolver;
use crate::terminal;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("what").required(true).args(["name", "all", "labels"])))]
#[command(group(clap::ArgGroup::new("fleet").args(["all", "labels"]).conflicts_with("checkpoint")))]
pub struct AuditArgs {
    /// The device's name or id. The devices that it replaced are audited with it
    name: Option<String>,
    /// Audit every device that your token reaches
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pub(super) labels: LabelFilter,
    /// With --all or --label: write the result as a page to print and file
    #[arg(long, value_name = "FILE", requires = "fleet")]
    pub(super) report: Option<PathBuf>,
    /// With --all or --label: drop a device from --state, once you know why it has gone
    #[arg(long, value_name = "ID", requires = "fleet", requires = "state")]
    pub(super) forget: Vec<DeviceId>,
    /// With --all: accept that a restore has lost so many whole devices
    #[arg(long, value_name = "N", requires = "fleet", default_value_t = 0)]
    pub(super) lost_devices: u64,
    /// First wait until the backend has decided every entry that it has acknowledged, and briefly for the witnesses
    #[arg(long)]
    wait: bool,
    /// The longest wait
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = humantime::parse_duration)]
    timeout: Duration,
    /// Fail on entries that were dropped or possibly lost too, and on a heartbeat that is late or was never heard
    #[arg(long)]
    pub(super) strict: bool,
    /// Read the whole log whatever --state has, and with --checkpoint the whole ledger whatever the witnesses say
    #[arg(long)]
    full: bool,
    /// Print the report as JSON
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    leniency: Leniency,
    #[command(flatten)]
    pub(super) evidence: Evidence,
}

#[derive(Serialize)]
struct WithPredecessors<'r> {
    #[serde(flatten)]
    report: &'r Report,
    /// Oldest first.
    predecessors: &'r [Report],
}

impl AuditArgs {
    pub(super) fn open(&self) -> Result<Inputs<'_>> {
        self.evidence.open(state::load_or_start, self.leniency.allow_unwitnessed)
    }

    pub(super) fn depth(&self) -> Depth {
        if self.full { Depth::WholeLedger } else { Depth::WhatIsNew }
    }

    /// For the witnesses.
    pub(super) fn wait_ms(&self) -> u32 {
        if self.wait { LONGEST_WAIT_MS } else { BRIEF_WAIT_MS }
    }

    /// If it is to wait for verdicts: false if the time ran out.
    pub(super) fn await_verdicts<'d>(
        &self,
        client: &Client,
        devices: impl IntoIterator<Item = &'d mut Listed>,
    ) -> Result<bool> {
        let start = Instant::now();
        let mut is_decided = true;
        for device in devices.into_iter().filter(|device| self.wait && device.view.oldest_pending.is_some()) {
            is_decided &= wait(client, device, start, self.timeout)?;
        }
        Ok(is_decided)
    }
}

pub fn audit(args: &AuditArgs) -> Result<u8> {
    let Some(name) = &args.name else { return fleet::audit(args) };
    let inputs = args.open()?;
    let Inputs { client, trust, .. } = &inputs;
    let mut history = Resolver { client, trust: Some(trust) }.history(name)?;
    let is_decided = args.await_verdicts(client, &mut history)?;
    let (reports, heads): (Vec<_>, Vec<_>) = orders::until_undisturbed(client, &mut history, |history| {
        let checker = Checker::new(&inputs, name, history, args.depth(), args.wait_ms())?;
        history.iter().map(|device| checker.check(device, |_| Ok(()))).collect()
    })?;

    let (report, predecessors) = reports.split_last().expect("a history holds its device");
    if args.json {
        print_json(&WithPredecessors { report, predecessors })?;
    } else {
        reports.iter().for_each(print_report);
    }
    let device = history.last().expect("a history holds its device");
    if let Some(successor) = device.view.replaced_by {
        terminal::say(format_args!("This device was replaced by {successor}, whose log is not part of this audit."));
    }
    if device.view.near_index_limit {
        terminal::say(
            "The device has used four fifths of its indexes. Replace it with `provision --replaces` before it stops.",
        );
    }
    if let Some(path) = &args.evidence.state {
        state::save(path, heads.into_iter().flatten())?;
    }
    if !is_decided {
        terminal::say("The backend had not decided every entry when the wait ended.");
    }
    Ok(worst(reports.iter().map(|report| report.exit_status(args.strict)).chain((!is_decided).then_some(3))))
}

/// Waits for what was acknowledged by now, and not for what comes meanwhile. False if the time ran out.
fn wait(client: &Client, device: &mut Listed, start: Instant, timeout: Duration) -> Result<bool> {
    let asked = device.now;
    let bar = terminal::progress("Waiting for verdicts", device.view.verdicts.pending);
    while device.view.oldest_pending.is_some_and(|oldest| oldest <= asked) {
        if start.elapsed() >= timeout {
            return Ok(false);
        }
        std::thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(10), Duration::from_millis(250)));
        device.refresh(client)?;
        bar.set_position(bar.length().unwrap_or(0).saturating_sub(device.view.verdicts.pending));
    }
    Ok(true)
}
