//! `sealtrail search`. Verdicts are the backend's.

mod filter;

use std::collections::HashSet;
use std::io::{self, Write};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::reading::{Reading, WholeMessage};
use sealtrail_bundle::text::time;
use sealtrail_client::text::printable;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::DeviceId;
use sealtrail_siem::{SEVERITY_NAMES, json_line, origin};
use sealtrail_verifier::Verdict;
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
    device: DeviceId,
    device_name: String,
    index: u32,
    kind: String,
    severity: u8,
    device_time: u64,
    device_time_is_unix: bool,
    received: u64,
    verdict: String,
    payload_base64: String,
    #[serde(flatten)]
    reading: Reading,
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

    let left = args.limit.unwrap_or(u64::MAX);
    let mut search = Search { args, client: &client, left, unreadable: 0, joined: HashSet::new() };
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
    /// The parts that have been printed as one message.
    joined: HashSet<(DeviceId, u32)>,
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
                let line = if self.args.json { Some(json_line(entry)) } else { self.line(entry)? };
                line.into_iter().try_for_each(|line| writeln!(out, "{line}"))?;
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
            filter.source.clone().map(|source| ("source", source)),
            filter.conditions().map(|conditions| ("fields", conditions.to_string())),
            filter.severity.map(|severity| ("severity", severity.to_string())),
            filter.since.map(|since| (from, since.to_string())),
            filter.until.map(|until| (to, (until as i64 - 1).to_string())),
        ];
        all.into_iter().flatten().collect()
    }

    /// Puts the whole message in the place of its part, if all of it is verified. Returns false if it was printed before.
    fn join(&mut self, hit: &mut Hit) -> Result<bool> {
        let Some(part) = hit.reading.part.filter(|_| hit.verdict == "verified") else { return Ok(true) };
        if self.joined.contains(&(hit.device, hit.index)) {
            return Ok(false);
        }
        let path = format!("/devices/{}/message", hit.device);
        let whole: WholeMessage = match self.client.get(&path, &[("first_index", &part.first_index.to_string())]) {
            Err(error) if error.status() == Some(404) => return Ok(true),
            whole => whole?,
        };
        if whole.is_whole && whole.verdict == Verdict::Verified && whole.indexes.contains(&hit.index) {
            self.joined.extend(whole.indexes.iter().map(|index| (hit.device, *index)));
            (hit.index, hit.payload_base64, hit.reading) = (part.first_index, whole.payload_base64, whole.reading);
        }
        Ok(true)
    }

    /// As `tail` has it: the verdict stands before any text that a device chose.
    fn line(&mut self, entry: &Value) -> Result<Option<String>> {
        let mut hit = Hit::deserialize(entry).context("the backend's entry")?;
        if !self.join(&mut hit)? {
            return Ok(None);
        }
        let when = match self.args.filter.clock {
            Clock::Received => time(hit.received),
            Clock::Device if hit.device_time_is_unix => time(hit.device_time),
            Clock::Device => format!("uptime {} ms", hit.device_time),
        };
        let verdict = if hit.verdict == "verified" { hit.verdict } else { hit.verdict.to_uppercase() };
        let heading = format!("{when} {verdict} {} #{}", hit.device_name, hit.index);
        if hit.kind != "log" {
            let sentence = hit.reading.sentence().map(|sentence| format!(": {sentence}")).unwrap_or_default();
            return Ok(Some(printable(format!("{heading} {}{sentence}", hit.kind))));
        }
        let bytes = BASE64_STANDARD.decode(hit.payload_base64)?;
        // CBOR is no text, so its fields stand in for it.
        let as_fields = hit.reading.fields.as_ref().filter(|_| str::from_utf8(&bytes).is_err()).map(json_line);
        let heading = format!("{heading} {}{}", SEVERITY_NAMES[usize::from(hit.severity & 7)], origin(&hit.reading));
        Ok(Some(format!("{}: {}", printable(heading), as_fields.unwrap_or_else(|| printable(bytes)))))
    }
}
