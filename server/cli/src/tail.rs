//! `sealtrail tail`: follows the feed in a terminal.

use std::io::{self, Write};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, ensure};
use sealtrail_api::event::{Body, Event, EventType};
use sealtrail_client::backoff::{Backoff, pause};
use sealtrail_client::{Client, ClientArgs, Page, segment};
use sealtrail_siem::{json_line, terminal_line};
use serde::Deserialize;
use serde_json::Value;

use crate::search::Filter;
use crate::{devices, terminal};

const PAGE: usize = 500;
const POLL: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, clap::Args)]
pub struct TailArgs {
    /// Show only these devices, by name or id [default: every device, and checkpoints]
    #[arg(value_name = "DEVICE")]
    pub devices: Vec<String>,
    /// Where to begin: `start`, `end` or a position [default: end, or start with --no-follow or a time]
    #[arg(long, value_name = "WHERE", value_parser = cursor)]
    pub from: Option<String>,
    /// Show only these types of event: entry, finding, checkpoint, verdict_changed, order, expired, and for an admin action
    #[arg(long, value_name = "TYPE", value_delimiter = ',')]
    pub only: Vec<EventType>,
    /// Show only entries whose payload has this in it, in either case
    #[arg(long)]
    pub text: Option<String>,
    #[command(flatten)]
    pub filter: Filter,
    /// Stop at the present, and do not wait for more
    #[arg(long)]
    pub no_follow: bool,
    /// Print each event as a line of JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub client: ClientArgs,
}

fn cursor(text: &str) -> Result<String, &'static str> {
    match text {
        "start" => Ok("0".to_owned()),
        _ if text == "end" || text.parse::<u64>().is_ok() => Ok(text.to_owned()),
        _ => Err("expected `start`, `end` or a position"),
    }
}

pub fn run(args: &TailArgs) -> anyhow::Result<()> {
    terminal::unless_reader_left(follow(args, &mut io::BufWriter::new(io::stdout().lock()), &AtomicBool::new(false)))
}

/// Prints events until `stop` is set. Once it has had one page, it outlasts the backend's absence.
pub fn follow(args: &TailArgs, out: &mut impl Write, stop: &AtomicBool) -> anyhow::Result<()> {
    let client = args.client.connect()?;
    args.filter.check()?;
    args.filter.labels.check(&client)?;
    args.devices.iter().try_for_each(|typed| check_known(&client, typed))?;
    let looks_back = args.no_follow || args.filter.since.or(args.filter.until).is_some();
    let from = args.from.as_deref().unwrap_or(if looks_back { "0" } else { "end" });
    let mut path = format!("events?format=json&cursor={}&limit={PAGE}", segment(from));
    path.extend(args.filter.labels.parameter().map(|(name, labels)| format!("&{name}={}", segment(&labels))));
    path.extend(args.only.contains(&EventType::Action).then_some("&with_actions=true"));
    let mut page: Page<Vec<Value>> = client.get_page(&path, &[])?;
    loop {
        for event in page.body.iter().filter(|event| is_wanted(args, event)) {
            writeln!(out, "{}", if args.json { json_line(event) } else { terminal_line(event)? })?;
        }
        out.flush()?;
        let next = page.next.context("the backend's page has no next link. Check that it is of this release")?;
        // A page is also empty where rows were deleted, but then its link moves on.
        let caught_up = page.body.is_empty() && next == path;
        if (caught_up && args.no_follow) || !pause(if caught_up { POLL } else { Duration::ZERO }, stop) {
            return Ok(());
        }
        path = next;
        page = if args.no_follow { client.get_page(&path, &[])? } else { wait_for_page(&client, &path, stop)? };
    }
}

fn wait_for_page(client: &Client, path: &str, stop: &AtomicBool) -> anyhow::Result<Page<Vec<Value>>> {
    let mut backoff = Backoff::up_to(Duration::from_secs(5));
    let mut told = false;
    loop {
        match client.get_page(path, &[]) {
            Err(error) if error.is_transient() => {
                if !std::mem::replace(&mut told, true) {
                    eprintln!("Waiting, and no event will be missed: {error}");
                }
                if !pause(backoff.delay().max(error.retry_after().unwrap_or_default()), stop) {
                    return Ok(Page { body: Vec::new(), next: Some(path.to_owned()) });
                }
            }
            page => return Ok(page?),
        }
    }
}

/// A misspelt name must not pass for a device that is quiet.
fn check_known(client: &Client, typed: &str) -> anyhow::Result<()> {
    let by_id = typed.parse().ok().map(|id| devices::lookup(client, id)).transpose()?.flatten();
    ensure!(
        by_id.is_some() || !devices::all_named(client, typed)?.is_empty(),
        "unknown device: none is named {typed:?}"
    );
    Ok(())
}

fn is_wanted(args: &TailArgs, event: &Value) -> bool {
    let [id, name] = ["id", "name"].map(|field| event["device"][field].as_str().unwrap_or_default());
    let is_named = |typed: &String| devices::is_same_name(typed, name) || typed.eq_ignore_ascii_case(id);
    (args.only.is_empty() || args.only.iter().any(|wanted| event["type"] == wanted.into_str()))
        && (args.devices.is_empty() || args.devices.iter().any(is_named))
        && passes_as_entry(args, event)
}

/// A filter on entries leaves findings and other events in, so that it hides no alarm.
fn passes_as_entry(args: &TailArgs, event: &Value) -> bool {
    if args.text.is_none() && !args.filter.narrows_entries() {
        return true;
    }
    match Event::deserialize(event) {
        Ok(Event { body: Body::Entry(entry), .. }) => args.filter.takes(&entry, args.text.as_deref()),
        Ok(Event { body: Body::Checkpoint(_), .. }) => !args.only.is_empty(),
        Ok(Event { time, .. }) => args.filter.spans(time),
        Err(_) => true,
    }
}
