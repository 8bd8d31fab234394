//! What the backend says against a log. It proves nothing, and is believed because it can only weaken the result.

use sealtrail_verifier::duty::{Duty, Service, heartbeat_in_words};
use std::collections::HashSet;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::checking::FalseAnswerView;
use sealtrail_api::findings::{Explanation, FindingView};
use sealtrail_client::Client;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Caveat, Declaration, Detail, FalseAnswer, Finding, Report, Trust, UnsignedExplanation};

use crate::devices::{self, Listed};
use crate::findings;

/// A caveat names no more devices than this.
const MOST_NAMED: usize = 20;
/// The worst kinds come first, and a backend must not be able to keep a check reading for ever.
const MOST_FINDINGS: usize = 100_000;

/// The declarations on a device: those in the ledger, and any that only the backend's own trust file has.
pub fn declarations(client: &Client, device: &Listed) -> Result<Vec<Declaration>> {
    let mut declarations = devices::declarations(client)?;
    declarations.retain(|declaration| declaration.device == device.id());
    if let Some(from_index) = device.view.compromised_from {
        let covered_leaves = device.view.compromised_from_leaf.unwrap_or(u64::MAX);
        declarations.push(Declaration { device: device.id(), from_index, covered_leaves, reason: String::new() });
    }
    Ok(declarations)
}

/// The false answers that the backend met, each accusing no more than its certificates prove.
pub fn false_commitments(client: &Client, trust: &Trust, device: &Listed) -> Result<Vec<Finding>> {
    let finding = |met: FalseAnswerView| {
        let answers = met.answers.iter().filter_map(|answer| BASE64_STANDARD.decode(answer).ok()).collect();
        let answer = FalseAnswer { accusation: met.accusation, answers };
        let accusation = answer.substantiated(trust, device.registration.record());
        Finding::new(Detail::FalseCommitment(accusation), met.first_index, met.last_index.max(met.first_index))
    };
    Ok(client.get::<Vec<FalseAnswerView>>(&device.path("false-answers"), &[])?.into_iter().map(finding).collect())
}

/// Whether its listing shows nothing that the other functions here would find.
pub fn is_spotless(device: &Listed) -> bool {
    let view = &device.view;
    view.open_findings == 0 && view.explained_findings == 0 && view.compromised_from.is_none() && !view.records_altered
}

/// Adds to a finished report what the backend lists, and its rows no longer show. `device` is as it was listed before
/// the log was read, and `last_seen` the highest index up to its `highest_index` at which a row was met. An
/// earlier audit has vouched for `not_read` more entries.
pub fn add_counts(report: &mut Report, device: &Listed, last_seen: Option<u32>, not_read: u64) {
    if let Some(highest) = device.view.highest_index.filter(|highest| Some(*highest) > last_seen)
        && !report.findings.iter().any(|finding| finding.clipped(highest, highest).is_some())
    {
        let tail = Finding::new(Detail::Missing, last_seen.map_or(0, |seen| seen + 1), highest);
        report.findings.push(tail);
        report.explanations.reopen(tail);
    }
    let altered = report.past_the_end(Detail::LedgerMismatch { leaf: None });
    if (device.view.records_altered || lacks_counted_entries(report, device, not_read)) && !is_known(report, &altered) {
        report.findings.push(altered);
    }
}

/// Adds the backend's open findings. It gives their explanations that no officer has signed.
pub fn add_findings(report: &mut Report, client: &Client, device: &Listed) -> Result<Vec<UnsignedExplanation>> {
    // Until the backend has decided all that was read here, it may hold absent what has since come.
    let is_behind = devices::with_id(client, device.id())?.view.verdicts.pending > 0;
    let open = open_findings(client, ("device", &device.id().to_string()))?;
    let mut believed = Vec::new();
    for view in &open {
        let finding = as_finding(view);
        let is_absence = matches!(finding.detail, Detail::Missing | Detail::PossiblyLost | Detail::Silent { .. });
        if is_absence && is_behind {
            continue;
        }
        believed.extend((!is_known(report, &finding)).then_some(finding));
        // A copy that has reopened it may lie where this check did not read.
        if view.explanation.is_none() {
            report.explanations.reopen(finding);
        }
    }
    report.findings = coalesce([std::mem::take(&mut report.findings), believed].concat());
    add_fleets_mismatch(report, client)?;
    let unsigned = |view: FindingView| {
        let finding = view.finding();
        let Explanation { person, reason, .. } = view.explanation.filter(|it| it.order.is_none())?;
        Some(UnsignedExplanation { finding, person, reason })
    };
    Ok(open.into_iter().filter_map(unsigned).collect())
}

/// Says why a device is silent here, though the backend does not await it.
pub fn add_state(report: &mut Report, device: &Listed, ordered: Duty) {
    if !report.findings.iter().any(|finding| matches!(finding.detail, Detail::Silent { .. })) {
        return;
    }
    let view = &device.view;
    let service = view.service.filter(|it| it.since.is_some() && !it.is_ordered && it.state != Service::InService);
    let expected = ordered.heartbeat_seconds(device.registration.profile().heartbeat_seconds);
    let is_laxer = view.heartbeat_seconds > expected || view.heartbeat_seconds == 0 && expected > 0;
    let states = [
        service.map(|service| format!("is {}", service.state)),
        is_laxer.then(|| format!("owes {}", heartbeat_in_words(view.heartbeat_seconds))),
    ];
    states.into_iter().flatten().for_each(|state| report.caution(Caveat::UnsignedState { state }));
}

/// Whether the backend counts more genuine entries than it showed, with no gap to tell where: one side of a fork is gone.
fn lacks_counted_entries(report: &Report, device: &Listed, not_read: u64) -> bool {
    let view = &device.view;
    let counted = view.verdicts.verified.saturating_add(view.verdicts.after_compromise).saturating_add(view.erased);
    let has_gap = report.findings.iter().any(|finding| finding.detail == Detail::Missing);
    counted > report.verdicts.total() + report.erased + not_read && !has_gap
}

/// Whether the check has its own finding there, which is the better account.
fn is_known(report: &Report, theirs: &Finding) -> bool {
    let is_about_rows = |detail: Detail| matches!(detail, Detail::Tampered { .. } | Detail::Missing);
    report.findings.iter().any(|ours| {
        let overlap = ours.clipped(theirs.first_index, theirs.last_index).is_some();
        match theirs.detail {
            Detail::LedgerMismatch { .. } | Detail::Silent { .. } => ours.detail.kind() == theirs.detail.kind(),
            _ if ours.detail.kind() == theirs.detail.kind() => overlap,
            detail => overlap && is_about_rows(detail) && is_about_rows(ours.detail),
        }
    })
}

/// Damage that the backend can ascribe to no device may be any device's.
fn add_fleets_mismatch(report: &mut Report, client: &Client) -> Result<()> {
    let mismatches = open_findings(client, ("kind", "ledger_mismatch"))?;
    if let Some(unascribed) = mismatches.iter().find(|open| open.device.is_none())
        && !is_known(report, &as_finding(unascribed))
    {
        report.findings.push(report.past_the_end(unascribed.detail));
    }
    let mut devices: Vec<_> = mismatches.into_iter().filter_map(|open| open.device_name).collect();
    devices.sort_unstable();
    devices.dedup();
    let count = devices.len() as u64;
    devices.truncate(MOST_NAMED);
    if count > 0 {
        report.caution(Caveat::DevicesWithLosses { count, devices });
    }
    Ok(())
}

/// Whether the backend knows of a fork that gives away the device's only key.
pub fn is_key_given_away(client: &Client, device: &Listed) -> Result<bool> {
    let open = open_findings(client, ("device", &device.id().to_string()))?;
    Ok(open.iter().map(as_finding).any(|finding| finding.gives_key_away()))
}

fn as_finding(open: &FindingView) -> Finding {
    let detail = match open.detail {
        // With no certificates beside it, it accuses no enclave.
        Detail::FalseCommitment(accusation) => Detail::FalseCommitment(accusation.unproven()),
        detail => detail,
    };
    Finding::new(detail, open.first_index, open.last_index.max(open.first_index))
}

/// The devices of which the backend has an open finding or a declaration. `None` if a mismatch may concern any.
pub fn accused(client: &Client) -> Result<Option<HashSet<DeviceId>>> {
    let open = open_findings(client, ("state", "open"))?;
    if open.len() >= MOST_FINDINGS || open.iter().any(|it| matches!(it.detail, Detail::LedgerMismatch { .. })) {
        return Ok(None);
    }
    let declared = devices::declarations(client)?.into_iter().map(|declaration| declaration.device);
    Ok(Some(open.iter().filter_map(|it| it.device).chain(declared).collect()))
}

fn open_findings(client: &Client, filter: (&str, &str)) -> Result<Vec<FindingView>> {
    findings::list(client, &[filter], MOST_FINDINGS)
}
