//! From auditors' explanations to an officer's orders. The officer audits each log, and signs only for what that shows.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use sealtrail_api::findings::{FindingView, Skipped};
use sealtrail_api::heads::LONGEST_WAIT_MS;
use sealtrail_client::text::count;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::head::Basis;
use sealtrail_verifier::log_check::Checked;
use sealtrail_verifier::order::{Action, Audited, CopyId, Explanation, Indexes};
use sealtrail_verifier::{Detail, Finding, Report, Verdict};

use super::explain::fetch;
use crate::check::log::{Checker, Depth};
use crate::check::{Evidence, Inputs};
use crate::devices::Listed;
use crate::officer::{self, Officer, OfficerArgs};
use crate::resolve::Resolver;
use crate::settings::load_kept;
use crate::terminal;

/// An order may take 1 MiB. A copy takes 20 bytes, and a finding as much as 20 copies.
const COPIES_IN_AN_ORDER: usize = 40_000;
const COPIES_LIKE_A_FINDING: usize = 20;

const STILL_PENDING: &str =
    "entries of the device are still pending: run `sealtrail findings sign` once they are decided";

pub struct Signing<'a> {
    inputs: Inputs<'a>,
    officer: Officer,
}

/// One device's log as the officer's audit found it.
struct Audit {
    device: Listed,
    report: Report,
    audited: Audited,
    /// By finding: those that had arrived when it was explained.
    copies: BTreeMap<i64, Vec<CopyId>>,
}

impl<'a> Signing<'a> {
    pub fn new(evidence: &'a Evidence, officer: &OfficerArgs) -> Result<Self> {
        let inputs = evidence.open(load_kept, false)?;
        Ok(Self { officer: officer.open(&inputs.trust)?, inputs })
    }

    /// Gives those that it could not sign. One device's failure does not keep the others from their turn.
    pub fn sign(&self, findings: &[FindingView]) -> Vec<Skipped> {
        let mut by_device = BTreeMap::<_, Vec<_>>::new();
        findings.iter().for_each(|view| by_device.entry(view.device).or_default().push(view));
        let bar = terminal::progress("Auditing and signing", by_device.len() as u64);
        let mut skipped = Vec::new();
        for (device, findings) in by_device {
            let signed = device.context("it is about the ledger").and_then(|id| self.sign_on(id, &findings));
            skipped.extend(signed.unwrap_or_else(|error| findings.iter().map(|view| unsigned(view, &error)).collect()));
            bar.inc(1);
        }
        drop(bar);
        terminal::say(format_args!("Signed {}.", count((findings.len() - skipped.len()) as u64, "explanation")));
        skipped
    }

    fn sign_on(&self, id: DeviceId, findings: &[&FindingView]) -> Result<Vec<Skipped>> {
        let audit = self.audit(id, findings)?;
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        let mut skipped = Vec::new();
        for view in findings {
            match self.vouch(&audit, view) {
                Ok((reason, explanations)) => by_reason.entry(reason).or_default().extend(explanations),
                Err(error) => skipped.push(unsigned(view, &error)),
            }
        }
        for (reason, explanations) in by_reason {
            for part in in_orders(explanations) {
                let order = self.officer.sign(&audit.device, Action::Explain(part), audit.audited, reason);
                officer::place(&self.inputs.client, &audit.device, &order)?;
            }
        }
        Ok(skipped)
    }

    fn audit(&self, id: DeviceId, findings: &[&FindingView]) -> Result<Audit> {
        let Inputs { client, trust, .. } = &self.inputs;
        let typed = id.to_string();
        let history = [Resolver { client, trust: Some(trust) }.find(&typed)?];
        let mut checker = Checker::new(&self.inputs, &typed, &history, Depth::WholeLog, LONGEST_WAIT_MS)?;
        checker.shows_progress = false;
        let with_copies: Vec<_> =
            findings.iter().filter(|it| matches!(it.detail, Detail::Tampered { .. } | Detail::Fork { .. })).collect();
        let mut copies = BTreeMap::<_, Vec<_>>::new();
        let (report, _) = checker.check(&history[0], |checked| {
            for view in with_copies.iter().filter(|view| was_seen(view, checked)) {
                copies.entry(view.id).or_default().push(CopyId::of(&checked.claim));
            }
            Ok(())
        })?;
        let proof = checker.evidence(&history[0]).proof.as_ref().filter(|_| report.completeness.basis != Basis::None);
        let proof = proof.context("no head shows that the device's log is complete: see `sealtrail audit`")?;
        let mut device = history[0].clone();
        device.refresh(client)?;
        Ok(Audit { device, report, audited: (&proof.head.checkpoint).into(), copies })
    }

    /// The reason, and what the officer can say of this finding from their own audit.
    fn vouch<'v>(&self, audit: &Audit, shown: &'v FindingView) -> Result<(&'v str, Vec<Explanation>)> {
        let explanation = shown.explanation.as_ref().context("it is not explained, or has grown since")?;
        if explanation.order.is_some() {
            return Ok((&explanation.reason, Vec::new()));
        }
        let now = fetch(&self.inputs.client, shown.id)?;
        ensure!(now.explanation == shown.explanation, "it has changed since it was shown");
        let copies = audit.copies.get(&shown.id).map_or(&[][..], Vec::as_slice);
        // A copy that still waits for the backend's verdict was in no finding that anybody saw.
        let may_be_unseen = audit.device.view.oldest_pending.is_some_and(|oldest| oldest <= explanation.time);
        ensure!(copies.is_empty() || !may_be_unseen, STILL_PENDING);

        let alike = audit.report.all_findings().filter(|own| own.detail.kind() == shown.detail.kind());
        let explain = |finding: Finding| {
            let copies = copies.iter().filter(|copy| finding.indexes().contains(&copy.index)).copied().collect();
            Explanation { finding, copies, log_end: audit.report.highest_index.map_or(0, |highest| highest + 1) }
        };
        let mut own: Vec<_> = alike.filter_map(|own| own.clipped(shown.first_index, shown.last_index)).collect();
        // Nobody can know yet why entries that are still to come will be missing.
        own.retain(|it| it.detail != Detail::Missing || Some(it.last_index) < audit.report.highest_index);
        // What pending entries leave undecided would stay unsigned, and fail every audit once it is decided.
        let is_whole = own.iter().map(Finding::indexes).collect::<Indexes>().covers(shown.finding().indexes());
        ensure!(is_whole || audit.report.verdicts.pending == 0, STILL_PENDING);
        if own.is_empty() {
            bail!("your own audit of the device does not find it");
        }
        Ok((&explanation.reason, own.into_iter().map(explain).collect()))
    }
}

fn was_seen(view: &FindingView, checked: &Checked) -> bool {
    let is_of_its_kind = (checked.verdict == Verdict::Tampered) == matches!(view.detail, Detail::Tampered { .. });
    let had_arrived = view.explanation.as_ref().is_some_and(|it| checked.row.received <= it.time as u64);
    view.finding().indexes().contains(&checked.claim.index) && is_of_its_kind && had_arrived
}

fn unsigned(view: &FindingView, error: &anyhow::Error) -> Skipped {
    Skipped { id: view.id, why: format!("It is not signed: {error:#}.") }
}

/// As few lists as fit an order each. A finding with a flood of copies stands in several.
fn in_orders(explanations: Vec<Explanation>) -> Vec<Vec<Explanation>> {
    let mut orders: Vec<Vec<Explanation>> = Vec::new();
    let mut room = 0;
    for Explanation { finding, mut copies, log_end } in explanations {
        loop {
            if room <= COPIES_LIKE_A_FINDING {
                orders.push(Vec::new());
                room = COPIES_IN_AN_ORDER;
            }
            room -= COPIES_LIKE_A_FINDING;
            let rest = copies.split_off(copies.len().min(room));
            room -= copies.len();
            orders.last_mut().expect("one was just added").push(Explanation { finding, copies, log_end });
            copies = rest;
            if copies.is_empty() {
                break;
            }
        }
    }
    orders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_findings_are_shared_out_among_orders() {
        let gap = |index| Explanation {
            finding: Finding::new(Detail::Missing, index, index),
            copies: Vec::new(),
            log_end: 5000,
        };
        let all: Vec<_> = (0..5000).map(gap).collect();
        let orders = in_orders(all.clone());
        assert_eq!((orders.len(), orders.concat()), (3, all));
    }
}
