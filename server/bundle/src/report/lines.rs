//! Results as a terminal shows them. [`as_text`] and [`as_json`] let no name drive the terminal.

use sealtrail_verifier::order::OrderView;
use sealtrail_verifier::text::{count, is_unsafe, printable};
use sealtrail_verifier::{Caveat, Detail, Finding, Mode, Report};
use serde::Serialize;

use super::text::{entries, grouped, time};
use crate::timestamp::Stamp;
use crate::{Contents, IndexRange, Outcome};

pub fn outcome_lines(outcome: &Outcome, status: u8) -> Vec<String> {
    let mut lines: Vec<_> = outcome.contents.iter().flat_map(bundle_lines).collect();
    for (report, contents) in outcome.devices() {
        lines.extend((!outcome.other_devices.is_empty()).then(String::new));
        lines.extend(contents_lines(contents));
        lines.extend(report_lines(report));
    }
    let unchecked = |page| {
        format!("UNCHECKED: {page} is in a wording that this release does not know. Write your own with --report")
    };
    lines.extend(outcome.unchecked.iter().map(unchecked));
    lines.extend(outcome.faults.iter().map(|fault| format!("FAULT in {}: {}", fault.file, fault.problem)));
    lines.push(last_line(outcome, status));
    lines
}

/// The verdict on the whole bundle.
pub fn last_line(outcome: &Outcome, status: u8) -> String {
    match (&outcome.contents, status) {
        (None, _) => "FAILED: this is not a sound bundle as exported, so no entry was judged.".into(),
        _ if !outcome.faults.is_empty() => "FAILED: the bundle says things that its evidence does not bear out.".into(),
        (_, 0) => clean_line(outcome),
        (_, 1) => "FINDINGS: the bundle is as exported, and the log in it is not clean.".into(),
        _ => "PENDING: the bundle is as exported, and its evidence does not decide everything.".into(),
    }
}

fn clean_line(outcome: &Outcome) -> String {
    let has = |holds: &dyn Fn(&Report, &Contents) -> bool| {
        outcome.devices().any(|(report, contents)| holds(report, contents))
    };
    let is_retired_key = |caveat: &Caveat| matches!(caveat, Caveat::RetiredKey { .. });
    let is_left_out = |old| outcome.devices().all(|(report, _)| report.device != old);
    let withheld: u64 = outcome.devices().map(|(_, contents)| contents.withheld).sum();
    let erased: u64 = outcome.devices().map(|(report, _)| report.erased).sum();
    let expired: u64 = outcome.devices().map(|(report, _)| report.expired).sum();
    let explained: u64 = outcome.devices().map(|(report, _)| report.explained.len() as u64).sum();
    let limits = [
        (explained > 0).then(|| format!("has {} that an officer has explained", count(explained, "finding"))),
        (erased > 0).then(|| format!("lacks {} erased under order", count(erased, "payload"))),
        (expired > 0).then(|| format!("lacks {} that expired under order", entries(expired))),
        (withheld > 0).then(|| format!("withholds {}", count(withheld, "payload"))),
        has(&|_, contents| contents.is_partial()).then(|| "holds only a part of the log".into()),
        has(&|_, contents| contents.replaces.is_some_and(is_left_out)).then(|| "leaves out an earlier unit".into()),
        has(&|report, contents| report.completeness.left_out.iter().any(|id| Some(*id) != contents.replaces))
            .then(|| "leaves out another unit of the name".into()),
        has(&|report, _| report.caveats.iter().any(is_retired_key)).then(|| "rests on a retired key".into()),
        (!outcome.unchecked.is_empty()).then(|| "has a report that was not checked".into()),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() {
        return "OK: the bundle is as exported, and every entry in it is verified.".into();
    }
    format!("OK: the bundle is as exported, and what it shows is verified. It {}.", limits.join(", and "))
}

pub fn as_text(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| printable(line.as_ref()) + "\n").collect()
}

/// JSON escapes the ASCII controls itself, and lets the other unsafe characters through.
pub fn as_json(value: &impl Serialize) -> String {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value).expect("every key is text").chars() {
        match character != '\n' && is_unsafe(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text
}

pub fn report_lines(report: &Report) -> Vec<String> {
    let Report { name, device, scheme, shares, unburnt_shares, verdicts, findings, .. } = report;
    let secure = if report.forward_secure { "forward-secure" } else { "not forward-secure" };
    let mode = match report.comc_mode {
        Mode::Native => "native: ordinary processes, with no hardware protection",
        Mode::Simulated => "simulated: a software loader, with no hardware protection",
        Mode::Hardware => "hardware: attested enclaves",
    };
    let mut lines = vec![
        format!("Device     {name} ({device})"),
        format!("Scheme     {scheme}, {secure}; verdicts stand on {unburnt_shares} of {shares} shares"),
        format!("ComCs      {mode}"),
        format!(
            "Entries    {} verified, {} tampered, {} pending, {} after_compromise",
            verdicts.verified, verdicts.tampered, verdicts.pending, verdicts.after_compromise
        ),
    ];
    lines.extend(
        (report.dropped > 0).then(|| format!("Dropped    {}, by the device's own count", entries(report.dropped))),
    );
    lines.extend(
        (report.erased > 0).then(|| format!("Erased     the payloads of {}, under order", entries(report.erased))),
    );
    lines.extend(
        (report.expired > 0).then(|| format!("Expired    {} at the log's start, under order", entries(report.expired))),
    );
    lines.extend(report.closed.then(|| "Closed     the device ended its log and erased its keys".into()));
    if let Some(covered) = report.under_checkpoint {
        lines.push(format!(
            "Covered    your checkpoint covers {} of the {}",
            grouped(covered),
            entries(verdicts.total())
        ));
    }
    let completeness = &report.completeness;
    lines.push(format!("Complete   {}", completeness.summary(has_gap(report), time)));
    if completeness.not_read > 0 {
        let count = entries(completeness.not_read);
        lines.push(format!("Not read   {count} that an earlier audit read; --full reads them again"));
    }
    lines.extend((!report.orders.is_empty()).then(|| format!("Orders     {}", report.orders.len())));
    lines.extend(report.orders.iter().map(|order| format!("  {}", order_line(order))));
    lines.push(format!("Findings   {}", if findings.is_empty() { "none".into() } else { findings.len().to_string() }));
    for finding in findings {
        lines.push(format!("  {}: {}", finding.detail.kind(), finding.summary()));
        let is_its = |index| matches!(finding.detail, Detail::LostInput { .. }) && finding.indexes().contains(index);
        let sources = report.lost_sources.iter().filter(|lost| is_its(&lost.index));
        lines.extend(sources.map(|lost| format!("    index {}: from {:?}", lost.index, lost.source)));
    }
    lines.extend((!report.explained.is_empty()).then(|| format!("Explained  {}", report.explained.len())));
    lines.extend(report.explained.iter().map(|it| format!("  {}: {}", it.finding.detail.kind(), it.summary())));
    if !report.caveats.is_empty() {
        lines.push(format!("Caveats    {}", report.caveats.len()));
    }
    lines.extend(report.caveats.iter().map(|caveat| format!("  {}: {}", caveat.kind(), caveat.summary())));
    lines
}

/// Whether a genuine entry is lacking, even one that an officer has explained.
pub fn has_gap(report: &Report) -> bool {
    let is_gap = |it: &Finding| matches!(it.detail, Detail::Missing | Detail::Tampered { genuine_present: false, .. });
    report.all_findings().any(is_gap)
}

pub fn order_line(order: &OrderView) -> String {
    let OrderView { id, person, reason, .. } = order;
    let fate = order.fate().map(|fate| format!(" ({fate})")).unwrap_or_default();
    format!("{id}: {}{fate}; by {person:?} at {}: {reason:?}", order.subject(), time(order.time))
}

fn bundle_lines(contents: &Contents) -> Vec<String> {
    let mut lines = vec![
        format!("Bundle     {}", contents.digest),
        format!("Evidence   id {}", contents.evidence_id),
        format!("Exported   by {} at {}", contents.exporter, time(contents.exported_at)),
    ];
    lines.extend(contents.timestamp.as_ref().map(|stamp| stamp_line("the bundle", stamp)));
    lines
}

fn contents_lines(contents: &Contents) -> Vec<String> {
    let Contents { indexes, entries_before, entries_after, ledger_origin, ledger_size, .. } = contents;
    let range = match *indexes {
        IndexRange::NONE => format!("no entry at those times; the exporter counts {entries_before} at others"),
        _ => format!("{indexes}; the exporter counts {entries_before} before it and {entries_after} after it"),
    };
    let mut lines = vec![
        format!("Range      {range}"),
        format!(
            "Ledger     {ledger_origin} at size {ledger_size} holds {} of the {}",
            grouped(contents.entries_in_ledger),
            entries(contents.entries)
        ),
    ];
    let notes = [
        contents.since.map(|since| format!("Window     received at or after {}", time(since))),
        contents.until.map(|until| format!("Window     received before {}", time(until))),
        contents
            .device_since
            .map(|since| format!("Clock      from {} by the device's; this choice is not proven", time(since))),
        contents
            .device_until
            .map(|until| format!("Clock      before {} by the device's; this choice is not proven", time(until))),
        contents.replaces.map(|old| format!("Replaces   device {old}")),
        contents.linked_size.map(|size| format!("Linked     the ledger extends your checkpoint of size {size}")),
        (contents.version == 1)
            .then(|| "Note       no bundle of version 1 shows that it is complete, even with --checkpoint".into()),
        (contents.withheld > 0).then(|| format!("Withheld   {}", count(contents.withheld, "payload"))),
        contents.checkpoint_timestamp.as_ref().map(|stamp| stamp_line("a checkpoint", stamp)),
        (contents.genuine_outside_ledger > 0).then(|| {
            format!(
                "Note       the ledger is not shown to hold {} that verified",
                entries(contents.genuine_outside_ledger)
            )
        }),
        (!contents.operators_claims.is_empty())
            .then(|| "Note       which entries a false answer on a batch covered is the operator's claim".into()),
        contents.open_end.then(|| "Note       no verified entry shows how the range ends".into()),
        contents.differs_from_report.then(|| {
            "Note       your trust file or options give other results than the exporter's: rely on what follows, not on report.html".into()
        }),
    ];
    lines.extend(notes.into_iter().flatten());
    lines
}

fn stamp_line(what: &str, stamp: &Stamp) -> String {
    let caveat = if stamp.trusted { "" } else { " (NOT TRUSTED: no root in your trust file vouches for it)" };
    format!("Timestamp  {what} existed by {}, says {}{caveat}", time(stamp.time), stamp.authority)
}

#[cfg(test)]
mod tests {
    use super::{as_json, as_text};

    #[test]
    fn no_control_character_reaches_the_terminal_and_json_keeps_its_meaning() {
        let name = "a\x1b[2J\nOK\u{9b}\u{202e}";
        assert_eq!(as_text([name]), "a\\x1b[2J\\nOK\\u{9b}\\u{202e}\n");
        assert!(as_json(&name).bytes().all(|byte| byte.is_ascii_graphic()));
        assert_eq!(serde_json::from_str::<String>(&as_json(&name)).unwrap(), name);
    }
}
