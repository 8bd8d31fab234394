//! `sealtrail findings`: the backend's list, and closing those that have an innocent cause.

mod explain;
mod sign;

use anyhow::Result;
use sealtrail_api::findings::{FindingKind, FindingPage, FindingView};
use sealtrail_bundle::text::time;
use sealtrail_client::{Client, ClientArgs};

use crate::devices::{LabelFilter, query};
use crate::report::{print_json, table};
use crate::resolve::Resolver;
use crate::search::moment;
use crate::settings::{TrustArg, now};
use crate::terminal;

const PAGE: usize = 1000;

/// Those under these filters. No further page is read once there are `most`.
pub fn list(client: &Client, filters: &[(&str, &str)], most: usize) -> Result<Vec<FindingView>> {
    let mut findings = Vec::new();
    loop {
        let paging = [("limit", &PAGE.to_string()[..]), ("offset", &findings.len().to_string()[..])];
        let page: FindingPage = client.get("/findings", &[filters, &paging].concat())?;
        let is_last = page.findings.len() < PAGE;
        findings.extend(page.findings);
        if is_last || findings.len() >= most {
            return Ok(findings);
        }
    }
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Filter {
    /// Only this device's, by name or id, with those of the devices that it replaced
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    labels: LabelFilter,
    /// Such as tampered, missing or silent
    #[arg(long)]
    kind: Option<FindingKind>,
    /// Only those that opened from this time on, such as 2h, yesterday or "2026-03-01 14:30" in UTC
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    since: Option<u64>,
    /// Only those that opened before this time
    #[arg(long, value_name = "TIME", value_parser = |text: &str| moment(text, now()))]
    until: Option<u64>,
    /// Only those that nobody has acknowledged
    #[arg(long)]
    unacknowledged: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum State {
    Open,
    Explained,
    Resolved,
    All,
}

impl Filter {
    fn is_empty(&self) -> bool {
        self.device.is_none() && self.parameters().iter().all(Option::is_none)
    }

    fn parameters(&self) -> [Option<(&'static str, String)>; 5] {
        [
            self.labels.parameter(),
            self.kind.map(|kind| ("kind", kind.to_string())),
            self.since.map(|since| ("opened_from", since.to_string())),
            self.until.map(|until| ("opened_to", (until as i64 - 1).to_string())),
            self.unacknowledged.then(|| ("acknowledged", "false".into())),
        ]
    }

    fn find(&self, client: &Client, trust: &TrustArg, state: State) -> Result<Vec<FindingView>> {
        self.labels.check(client)?;
        let trust = trust.load_if_named()?;
        let (word, is_explained) = match state {
            State::Open => ("open", Some(false)),
            State::Explained => ("open", Some(true)),
            State::Resolved => ("resolved", None),
            State::All => ("all", None),
        };
        let mut found = Vec::new();
        for unit in (Resolver { client, trust: trust.as_ref() }).units(self.device.as_deref())? {
            let own = [unit.map(|id| ("device", id.to_string())), Some(("state", word.into()))];
            found.extend(list(client, &query(own.iter().chain(&self.parameters()).flatten()), usize::MAX)?);
        }
        found.retain(|view| is_explained.is_none_or(|wanted| wanted == view.explanation.is_some()));
        Ok(found)
    }
}

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct FindingsArgs {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    filter: Filter,
    #[arg(long, value_enum, default_value_t = State::Open)]
    state: State,
    /// Print them as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Close findings that have an innocent cause. With an officer's key, sign that too, so that audits pass
    Explain(explain::ExplainArgs),
    /// Sign, as an officer, the explanations that auditors have given
    Sign(explain::SignArgs),
    /// Take explanations back. One that is signed takes an officer's key
    Reopen(explain::ReopenArgs),
}

pub fn run(args: &FindingsArgs) -> Result<()> {
    match &args.command {
        Some(Command::Explain(args)) => explain::explain(args),
        Some(Command::Sign(args)) => explain::sign(args),
        Some(Command::Reopen(args)) => explain::reopen(args),
        None => {
            let found = args.filter.find(&args.client.connect()?, &args.trust, args.state)?;
            if args.json { print_json(&found) } else { terminal::print(as_table(&found)?) }
        }
    }
}

fn as_table(findings: &[FindingView]) -> Result<String> {
    table(["ID", "STATE", "OPENED", "KIND", "DEVICE", "SUMMARY"], findings.iter().map(row))
}

fn row(view: &FindingView) -> [String; 6] {
    let state = match (view.resolved, &view.explanation, &view.acknowledged_by) {
        (Some(_), _, _) => "resolved",
        (None, Some(explanation), _) if explanation.order.is_some() => "signed",
        (None, Some(_), _) => "explained",
        (None, None, Some(_)) => "acknowledged",
        (None, None, None) => "open",
    };
    let explained = view.explanation.as_ref().map(|it| format!("Explained by {:?}: {:?}", it.person, it.reason));
    let sentences = [Some(view.summary.clone()), view.course.why.clone(), explained];
    [
        view.id.to_string(),
        state.into(),
        time(view.opened.max(0) as u64),
        view.kind.clone(),
        view.device_name.clone().unwrap_or_else(|| "(the ledger)".into()),
        Vec::from_iter(sentences.into_iter().flatten()).join(" "),
    ]
}
