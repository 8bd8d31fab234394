//! `sealtrail search`. Verdicts are the backend's.

mod filter;

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_bundle::text::time;
use sealtrail_client::text::printable;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::DeviceId;
use sealtrail_siem::{SEVERITY_NAMES, json_line};
use serde::Deserialize;
use serde_json::Value;

use self::filter::Clock;
pub use self::filter::{Filter, moment};
use crate::devices::query;
use crate::resolve::Resolver;
use crate::settings::TrustArg;
use crate::terminal;

const PAGE: u64 = 1000;

#[derive(clap::Args)]
pub struct SearchArgs {
    /// A part of the payload, in either case
    text: Option<String>,
    /// Only this device, by name or id, with the devices that it replaced
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    filter: Filter,
    #[arg(long, value_parser = ["verified", "pending", "tampered", "after_compromise"])]
    verdict: Option<String>,
    #[arg(long)]
    newest_first: bool,
    /// Stop after this many
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,
    /// Print each entry as a line of JSON, which `erase --found` takes
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(Deserialize)]
struct Page {
    entries: Vec<Value>,
    next: Option<String>,
    #[serde(default)]
    unreadable: u64,
}

/// What a line shows of an entry.
#[derive(Deserialize)]
struct Hit {
    device_name: String,
    index: u32,
    kind: String,
    severity: u8,
    device_time: u64,
    device_time_is_unix: bool,
    received: u64,
    verdict: String,
    payload_base64: String,
}

pub fn run(args: &SearchArgs) -> Result<()> {
    let client = args.client.connect()?;
    let trust = args.trust.load_if_named()?;
    args.filter.check()?;
    args.filter.labels.check(&client)?;
    let mut units = Resolver { client: &client, trust: trust.as_ref() }.units(args.device.as_deref())?;
    if args.newest_first {
        units.reverse();
    }

    let mut search = Search { args, client: &client, left: args.limit.unwrap_or(u64::MAX), unreadable: 0 };
    terminal::unless_reader_left(units.into_iter().try_for_each(|unit| search.print_all(unit)))?;
    ensure!(search.unreadable == 0, "some stored entries are damaged, and were not searched: see `sealtrail findings`");
    if search.left == args.limit.unwrap_or(u64::MAX) {
        terminal::say("No entry matches.");
    }
    Ok(())
}

struct Search<'a> {
    args: &'a SearchArgs,
    client: &'a Client,
    /// How many more are wanted.
    left: u64,
    unreadable: u64,
}

impl Search<'_> {
    fn print_all(&mut self, device: Option<DeviceId>) -> Result<()> {
        let mut out = io::BufWriter::new(io::stdout().lock());
        let mut cursor = None;
        while self.left > 0 {
            let page: Page = self.client.get("/entries", &query(&self.parameters(device, cursor)))?;
            self.unreadable += page.unreadable;
            self.left = self.left.saturating_sub(page.entries.len() as u64);
            for entry in &page.entries {
                writeln!(out, "{}", if self.args.json { json_line(entry) } else { self.line(entry)? })?;
            }
            out.flush()?;
            let Some(next) = page.next else { break };
            cursor = Some(next);
        }
        Ok(())
    }

    fn parameters(&self, device: Option<DeviceId>, cursor: Option<String>) -> Vec<(&'static str, String)> {
        let SearchArgs { text, filter, verdict, newest_first, .. } = self.args;
        let [sort, from, to] = match filter.clock {
            Clock::Received => ["received", "received_from", "received_to"],
            Clock::Device => ["device_time", "device_time_from", "device_time_to"],
        };
        let all = [
            Some(("sort", sort.into())),
            Some(("limit", self.left.min(PAGE).to_string())),
            newest_first.then(|| ("order", "desc".into())),
            cursor.map(|cursor| ("cursor", cursor)),
            device.map(|id| ("device", id.to_string())),
            text.clone().map(|text| ("text", text)),
            verdict.clone().map(|verdict| ("verdict", verdict)),
            filter.labels.parameter(),
            filter.severity.map(|severity| ("severity", severity.to_string())),
            filter.since.map(|since| (from, since.to_string())),
            filter.until.map(|until| (to, (until as i64 - 1).to_string())),
        ];
        all.into_iter().flatten().collect()
    }

    /// As `tail` has it: the verdict stands before any text that a device chose.
    fn line(&self, entry: &Value) -> Result<String> {
        let hit = Hit::deserialize(entry).context("the backend's entry")?;
        let when = match self.args.filter.clock {
            Clock::Received => time(hit.received),
            Clock::Device if hit.device_time_is_unix => time(hit.device_time),
            Clock::Device => format!("uptime {} ms", hit.device_time),
        };
        let verdict = if hit.verdict == "verified" { hit.verdict } else { hit.verdict.to_uppercase() };
        let heading = format!("{when} {verdict} {} #{}", hit.device_name, hit.index);
        if hit.kind != "log" {
            return Ok(printable(format!("{heading} {}", hit.kind)));
        }
        let payload = printable(BASE64_STANDARD.decode(hit.payload_base64)?);
        Ok(format!("{} {}: {payload}", printable(heading), SEVERITY_NAMES[usize::from(hit.severity & 7)]))
    }
}
