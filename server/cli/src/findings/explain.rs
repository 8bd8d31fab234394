//! `findings explain`, `sign` and `reopen`. Each shows the findings that it chose, and acts on them as they were shown.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use sealtrail_api::findings::{FindingView, MOST_TRIAGED, Skipped, Triage, TriageAction, Triaged};
use sealtrail_client::Client;
use sealtrail_client::text::{count, printable};
use sealtrail_comc_client::files;
use sealtrail_verifier::order::Action;
use serde::Deserialize;

use super::sign::Signing;
use super::{Filter, State, as_table};
use crate::check::Evidence;
use crate::officer::{self, OfficerArgs};
use crate::settings::short_text;
use crate::{devices, terminal};

#[derive(clap::Args)]
struct Choice {
    /// As `sealtrail findings` shows them
    #[arg(value_name = "ID")]
    ids: Vec<i64>,
    /// In place of ids: what `findings --json` printed. One that has grown since then is left open
    #[arg(long, value_name = "FILE", conflicts_with = "ids")]
    seen: Option<PathBuf>,
    #[command(flatten)]
    filter: Filter,
    /// Do not ask. Without a terminal, as under cron, it never does
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    officer: OfficerArgs,
    #[command(flatten)]
    evidence: Evidence,
}

impl Choice {
    fn names_findings(&self) -> bool {
        !self.ids.is_empty() || self.seen.is_some()
    }

    /// A filter chooses among those in this state that are `wanted`.
    fn findings(&self, client: &Client, state: State, wanted: fn(&FindingView) -> bool) -> Result<Vec<FindingView>> {
        ensure!(
            !self.names_findings() || self.filter.is_empty(),
            "choose findings by their ids or by a filter, not both"
        );
        if let Some(path) = &self.seen {
            let text = String::from_utf8(files::read(path)?).ok();
            let listed = text.and_then(|text| serde_json::from_str(text.trim_start_matches('\u{feff}')).ok());
            return listed
                .with_context(|| format!("{} is not the output of `findings --json`, in UTF-8", path.display()));
        }
        if !self.ids.is_empty() {
            return BTreeSet::from_iter(&self.ids).into_iter().map(|id| fetch(client, *id)).collect();
        }
        Ok(self.filter.find(client, &self.evidence.trust, state)?.into_iter().filter(wanted).collect())
    }

    fn confirm(&self, findings: &[FindingView], verb: &str) -> Result<()> {
        ensure!(!findings.is_empty(), "no finding matches");
        terminal::say(as_table(findings)?.trim_end());
        let question = format!("{verb} {}?", count(findings.len() as u64, "finding"));
        ensure!(self.yes || terminal::agrees(&question)?, "nothing was changed");
        Ok(())
    }
}

pub fn fetch(client: &Client, id: i64) -> Result<FindingView> {
    #[derive(Deserialize)]
    struct WithHistory {
        finding: FindingView,
    }
    Ok(client.get::<WithHistory>(&format!("/findings/{id}"), &[])?.finding)
}

#[derive(clap::Args)]
pub struct ExplainArgs {
    #[command(flatten)]
    choice: Choice,
    /// The innocent cause. Once it is signed every audit shows it, and it can never be erased
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: String,
    /// In place of ids or a filter: every open finding that your token reaches
    #[arg(long, conflicts_with_all = ["ids", "seen"])]
    all: bool,
    /// Leave it for an officer to sign, though you have their key
    #[arg(long)]
    unsigned: bool,
}

pub fn explain(ExplainArgs { choice, reason, all, unsigned }: &ExplainArgs) -> Result<()> {
    ensure!(*all || choice.names_findings() || !choice.filter.is_empty(), "give the findings' ids, a filter, or --all");
    let signs = choice.officer.has_key() && !unsigned;
    let signing = signs.then(|| Signing::new(&choice.evidence, &choice.officer)).transpose()?;
    let client = choice.evidence.client.connect()?.idempotent();
    let findings = choice.findings(&client, State::Open, |_| true)?;
    choice.confirm(&findings, "Explain")?;

    let Triaged { done, mut skipped } = triage(&client, TriageAction::Explain, reason, &findings)?;
    terminal::say(format_args!("Explained {}.", count(done.len() as u64, "finding")));
    match signing {
        Some(signing) => {
            let explained = done.iter().map(|id| fetch(&client, *id)).collect::<Result<Vec<_>>>()?;
            skipped.extend(signing.sign(&explained));
        }
        None if done.is_empty() => {}
        None => terminal::say("`audit` and `verify` go on failing until an officer runs `sealtrail findings sign`."),
    }
    conclude(&skipped)
}

#[derive(clap::Args)]
pub struct SignArgs {
    #[command(flatten)]
    choice: Choice,
}

pub fn sign(SignArgs { choice }: &SignArgs) -> Result<()> {
    let signing = Signing::new(&choice.evidence, &choice.officer)?;
    let is_unsigned = |view: &FindingView| view.explanation.as_ref().is_some_and(|it| it.order.is_none());
    let findings = choice.findings(&choice.evidence.client.connect()?, State::Explained, is_unsigned)?;
    if findings.is_empty() {
        terminal::say("No explanation waits for a signature.");
        return Ok(());
    }
    choice.confirm(&findings, "Sign the explanations of")?;
    conclude(&signing.sign(&findings))
}

#[derive(clap::Args)]
pub struct ReopenArgs {
    #[command(flatten)]
    choice: Choice,
    /// Why the explanation does not hold
    #[arg(long, value_name = "TEXT", value_parser = short_text)]
    reason: String,
}

pub fn reopen(ReopenArgs { choice, reason }: &ReopenArgs) -> Result<()> {
    ensure!(choice.names_findings() || !choice.filter.is_empty(), "give the findings' ids, or a filter");
    let client = choice.evidence.client.connect()?;
    let findings = choice.findings(&client, State::Explained, |_| true)?;
    choice.confirm(&findings, "Reopen")?;

    let orders: BTreeSet<_> = findings.iter().filter_map(|it| it.device.zip(it.explanation.as_ref()?.order)).collect();
    if !orders.is_empty() && choice.officer.has_key() {
        let trust = choice.evidence.trust.load()?;
        let officer = choice.officer.open(&trust)?;
        let audited = officer::latest(&client, &trust)?;
        for (device, order) in orders {
            let device = devices::with_id(&client, device)?;
            officer::place(&client, &device, &officer.sign(&device, Action::Withdraw(order), audited, reason))?;
            terminal::say(format_args!(
                "Withdrew the order {order}. Any other finding in it waits for `findings sign` again."
            ));
        }
    }
    let Triaged { done, skipped } = triage(&client, TriageAction::Reopen, reason, &findings)?;
    terminal::say(format_args!("Reopened {}.", count(done.len() as u64, "finding")));
    conclude(&skipped)
}

fn triage(client: &Client, action: TriageAction, text: &str, findings: &[FindingView]) -> Result<Triaged> {
    let mut all = Triaged::default();
    for findings in findings.chunks(MOST_TRIAGED) {
        let findings = findings.iter().map(FindingView::seen).collect();
        let triaged: Triaged = client.post("/triage", &Triage { action, text: text.into(), findings })?;
        all.done.extend(triaged.done);
        all.skipped.extend(triaged.skipped);
    }
    Ok(all)
}

fn conclude(skipped: &[Skipped]) -> Result<()> {
    skipped.iter().for_each(|it| terminal::say(printable(format!("Finding {}: {}", it.id, it.why))));
    if !skipped.is_empty() {
        bail!("that did not work for {}", count(skipped.len() as u64, "finding"));
    }
    Ok(())
}
