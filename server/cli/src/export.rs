//! `sealtrail export`: has the backend build a bundle, and saves it.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, anyhow, ensure};
use sealtrail_bundle::{IndexRange, Request, Statement, append_token, identify, timestamp};
use sealtrail_client::text::printable;
use sealtrail_client::{Client, ClientArgs, Problem, authority, net};
use sealtrail_comc_client::files::folder_of;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::head::Basis;

use crate::check::is_key_given_away;
use crate::devices::{LabelFilter, Listed};
use crate::draft::draft_of;
use crate::report::print_lines;
use crate::resolve::Resolver;
use crate::settings::{TrustArg, load_kept, load_note};
use crate::terminal;

/// The backend says nothing until the whole bundle is built.
const SILENCE: Duration = Duration::from_secs(4 * 3600);

#[derive(Debug, Clone, clap::Args)]
pub struct ExportArgs {
    /// The name or the id of each device. Unless indexes are given, the units that they replaced come with them
    #[arg(value_name = "DEVICE", required_unless_present = "labels", conflicts_with = "labels")]
    pub devices: Vec<String>,
    #[command(flatten)]
    pub labels: LabelFilter,
    /// The zip file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The first index to export
    #[arg(long, value_name = "INDEX")]
    pub from: Option<u32>,
    /// The last index to export
    #[arg(long, value_name = "INDEX")]
    pub to: Option<u32>,
    /// Export what was received at or after this time, such as 2026-03-01T14:30:00Z or 2026-03-01. Other
    /// payloads between those entries are withheld
    #[arg(long, value_name = "TIME")]
    pub since: Option<String>,
    /// Export what was received before this time
    #[arg(long, value_name = "TIME")]
    pub until: Option<String>,
    /// Export from the first entry that the device's own clock puts at or after this time. That choice is not proven
    #[arg(long, value_name = "TIME")]
    pub device_since: Option<String>,
    /// Export up to the last entry that the device's own clock puts before this time
    #[arg(long, value_name = "TIME")]
    pub device_until: Option<String>,
    /// Leave out the units that these devices replaced
    #[arg(long)]
    pub without_predecessors: bool,
    /// Keep back the payloads at these indexes, such as 7,10-20
    #[arg(long, value_name = "INDEXES", value_delimiter = ',')]
    pub withhold: Vec<IndexRange>,
    /// Why they are kept back, for the report
    #[arg(long, value_name = "TEXT", requires = "withhold")]
    pub withhold_reason: Option<String>,
    /// The heads that the other party kept: `verify --state` can then hold a part of a log against them
    #[arg(long, value_name = "FILE")]
    pub state: Option<PathBuf>,
    /// The bundle's format. Version 1 holds one device and no heads, for checkers and backends of the first release
    #[arg(long, value_name = "VERSION", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..=2))]
    pub format: u8,
    /// The other party's checkpoint: the bundle then proves that the ledger extends it
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Add a timestamp from this RFC 3161 authority, which sees only a hash
    #[arg(long, value_name = "URL")]
    pub tsa: Option<String>,
    /// Export although the ledger has lost entries that may be this device's. The bundle then holds that finding
    #[arg(long)]
    pub despite_mismatch: bool,
    /// Replace the file if it exists
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub trust: TrustArg,
    #[command(flatten)]
    pub client: ClientArgs,
}

/// 0 once the file is whole, whatever the log in it shows.
pub fn run(args: &ExportArgs) -> Result<u8> {
    let mut request = request(args)?;
    let kept = args.state.as_deref().map(load_kept).transpose()?.unwrap_or_default();
    let output = &args.output;
    ensure!(!output.is_dir(), "{} is a folder: name the zip file to write", output.display());
    ensure!(args.force || output.symlink_metadata().is_err(), "{} exists; --force replaces it", output.display());
    if let Some(url) = &args.tsa {
        net::http_url(url).map_err(|why| anyhow!("--tsa is not usable: {why}"))?;
    }
    // The download has no name, so an interruption leaves nothing behind.
    let mut download =
        tempfile::tempfile_in(folder_of(output)).with_context(|| format!("cannot write {}", output.display()))?;
    let client = args.client.connect()?;
    let trust = args.trust.load_if_named()?;
    let resolver = Resolver { client: &client, trust: trust.as_ref() };
    let histories = match args.labels.is_empty() {
        true => args.devices.iter().map(|typed| resolver.history(typed)).collect::<Result<Vec<_>>>()?,
        false => resolver.labelled(&args.labels)?,
    };
    let named: Vec<_> =
        histories.iter().map(|history| history.last().expect("a history holds its device").id()).collect();
    let is_wanted = |unit: &&Listed| request.wants_predecessors() || named.contains(&unit.id());
    let units: Vec<_> = histories.iter().flatten().filter(is_wanted).collect();
    request.other_devices = named[1..].into();
    request.kept_sizes = units.iter().filter_map(|unit| Some(kept.devices.get(&unit.id())?.head.size())).collect();
    request.kept_sizes.sort_unstable();
    request.kept_sizes.dedup();
    request.validate().map_err(anyhow::Error::msg)?;
    post(&args.client, &client, named[0], &request, &mut download)?;

    let mut draft = draft_of(output)?;
    download.rewind().and_then(|()| io::copy(&mut download, draft.as_file_mut())).context("cannot save the bundle")?;
    let (statements, digest) = identify(draft.path()).context("what the backend sent is not a bundle")?;
    let sent: BTreeSet<_> = statements.iter().map(|statement| statement.device).collect();
    let is_as_asked = statements[0].device == named[0] && sent == units.iter().map(|unit| unit.id()).collect();
    ensure!(is_as_asked, "the backend sent a bundle of another device");
    let unit_of =
        |statement: &Statement| *units.iter().find(|unit| unit.id() == statement.device).expect("as was asked");
    for statement in &statements {
        warn_of_fork(&client, unit_of(statement), statement)?;
    }
    if let Some(url) = &args.tsa {
        let token = timestamp::request(&digest, |query| authority::ask(url, query)).context("no bundle was saved")?;
        append_token(draft.as_file(), &token, SystemTime::UNIX_EPOCH.elapsed()?.as_millis().try_into()?)?;
    }
    draft.as_file().sync_all()?;
    let saved = if args.force { draft.persist(output) } else { draft.persist_noclobber(output) };
    saved.with_context(|| format!("cannot write {}", output.display()))?;
    histories.iter().for_each(|history| name_other_units(history, &sent));
    for statement in &statements {
        let Statement { indexes, device, .. } = statement;
        let indexes = if *indexes == IndexRange::NONE { "no entry".into() } else { indexes.to_string() };
        print_lines([format!(
            "Wrote {}: {indexes} of device {device} ({})",
            output.display(),
            unit_of(statement).name()
        )]);
        warn_if_unwitnessed(statement);
    }
    print_lines([
        format!("Bundle {}", hex::encode(digest)),
        format!("Check it with: sealtrail verify {} --trust FILE", output.display()),
    ]);
    Ok(0)
}

/// With the ComCs away a bundle cannot prove the fork, and still holds both of its signatures.
fn warn_of_fork(client: &Client, unit: &Listed, statement: &Statement) -> Result<()> {
    if statement.forked || is_key_given_away(client, unit)? {
        terminal::say(format_args!(
            "warning: {} has one key, and has signed an index twice. Whoever receives this bundle can work out that \
             key, even if the payloads are withheld, and sign as the device.",
            unit.name()
        ));
    }
    Ok(())
}

fn warn_if_unwitnessed(statement: &Statement) {
    let Some(particulars) = &statement.particulars else { return };
    let lack = match particulars.completeness {
        Basis::None => "the bundle does not show that this log is complete",
        Basis::Operator if !particulars.witnesses.is_empty() => "no quorum of witnesses bears this log out",
        _ => return,
    };
    terminal::say(format_args!("warning: {lack}. `sealtrail verify` says why."));
}

fn request(args: &ExportArgs) -> Result<Request> {
    let request = Request {
        first_index: args.from,
        last_index: args.to,
        since: args.since.clone(),
        until: args.until.clone(),
        withhold: args.withhold.clone(),
        checkpoint: args.checkpoint.as_deref().map(load_note).transpose()?,
        despite_mismatch: args.despite_mismatch,
        version: Some(args.format).filter(|version| *version > 1),
        without_predecessors: args.without_predecessors && args.format > 1,
        device_since: args.device_since.clone(),
        device_until: args.device_until.clone(),
        withhold_reason: args.withhold_reason.clone(),
        ..Request::default()
    };
    request.validate().map_err(anyhow::Error::msg)?;
    Ok(request)
}

/// A bundle's reader may take what it holds for the name's whole history.
fn name_other_units(history: &[Listed], sent: &BTreeSet<DeviceId>) {
    let Some((exported, predecessors)) = history.split_last() else { return };
    for earlier in predecessors.iter().filter(|earlier| !sent.contains(&earlier.id())) {
        let name = earlier.name();
        let id = earlier.id();
        terminal::say(format_args!(
            "The bundle leaves out the earlier unit {name} ({id}). For its log: sealtrail export {id} -o FILE"
        ));
    }
    if let Some(id) = exported.view.replaced_by.filter(|later| !sent.contains(later)) {
        terminal::say(format_args!(
            "The bundle leaves out the later unit {id}. For its log: sealtrail export {id} -o FILE"
        ));
    }
}

/// Streams the reply to a POST into a file. It is never repeated, because the backend records each export.
fn post(settings: &ClientArgs, client: &Client, device: DeviceId, request: &Request, out: &mut File) -> Result<()> {
    let url =
        net::http_url(&format!("{}/api/v1/devices/{device}/exports", client.url())).map_err(anyhow::Error::msg)?;
    let agent = net::agent(&url, settings.ca.as_deref(), SILENCE).map_err(anyhow::Error::msg)?;
    let token = settings.token.as_ref().context("SEALTRAIL_TOKEN is not set")?;
    let post = agent.post(url).header("authorization", format!("Bearer {}", token.expose()));
    let response = post.content_type("application/json").send(serde_json::to_vec(request)?);
    let (head, mut body) =
        response.with_context(|| format!("cannot reach the backend at {}", client.url()))?.into_parts();
    if !head.status.is_success() {
        let document: sealtrail_api::Problem = serde_json::from_slice(&body.read_to_vec()?).unwrap_or_default();
        let detail = document.detail.map(|detail| printable(token.redact(&detail)));
        let title = head.status.canonical_reason().unwrap_or_default().into();
        let problem = Problem { status: head.status.as_u16(), title, detail, retry_after: None };
        return Err(sealtrail_client::Error::Problem(problem).into());
    }
    io::copy(&mut body.into_reader(), out).context("the download broke off, and no bundle was saved")?;
    Ok(())
}
