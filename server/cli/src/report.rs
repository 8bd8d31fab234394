//! Results as a terminal shows them. Every line goes through `printable`, so no name can drive the terminal.

use std::io::{self, Write};

use sealtrail_bundle::text::{entries, grouped, time};
use sealtrail_bundle::timestamp::Stamp;
use sealtrail_bundle::{Contents, Outcome};
use sealtrail_client::text::{count, is_unsafe, printable};
use sealtrail_verifier::{Caveat, Mode, Report};
use serde::Serialize;

use crate::terminal;

/// A reader that has gone away is no error.
pub fn print_report(report: &Report) {
    print_lines(report_lines(report));
}

pub fn print_outcome(outcome: &Outcome, status: u8) {
    print_lines(outcome.contents.iter().flat_map(contents_lines).chain(outcome.report.iter().flat_map(report_lines)));
    print_lines(outcome.faults.iter().map(|fault| format!("FAULT in {}: {}", fault.file, fault.problem)));
    print_lines([last_line(outcome, status)]);
}

fn last_line(outcome: &Outcome, status: u8) -> String {
    match (&outcome.contents, status) {
        (None, _) => "FAILED: this is not a sound bundle as exported, so no entry was judged.".into(),
        _ if !outcome.faults.is_empty() => "FAILED: the bundle says things that its evidence does not bear out.".into(),
        (Some(contents), 0) => clean_line(contents, outcome.report.as_ref().map_or(&[], |report| &report.caveats)),
        (_, 1) => "FINDINGS: the bundle is as exported, and the log in it is not clean.".into(),
        _ => "PENDING: the bundle is as exported, and its evidence does not decide everything.".into(),
    }
}

fn clean_line(contents: &Contents, caveats: &[Caveat]) -> String {
    let has_retired_key = caveats.iter().any(|caveat| matches!(caveat, Caveat::RetiredKey { .. }));
    let limits = [
        (contents.withheld > 0).then(|| format!("withholds {}", count(contents.withheld, "payload"))),
        contents.is_partial().then(|| "holds only a part of the log".into()),
        contents.replaces.map(|_| "leaves out an earlier unit".into()),
        has_retired_key.then(|| "rests on a retired key".into()),
    ];
    let limits: Vec<String> = limits.into_iter().flatten().collect();
    if limits.is_empty() {
        return "OK: the bundle is as exported, and every entry in it is verified.".into();
    }
    format!("OK: the bundle is as exported, and what it shows is verified. It {}.", limits.join(", and "))
}

pub fn print_lines(lines: impl IntoIterator<Item = impl AsRef<str>>) {
    _ = io::stdout().write_all(as_text(lines).as_bytes());
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    terminal::print(as_json(value) + "\n")
}

fn as_text(lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    lines.into_iter().map(|line| printable(line.as_ref()) + "\n").collect()
}

/// JSON escapes the ASCII controls itself, and lets the other unsafe characters through.
fn as_json(value: &impl Serialize) -> String {
    let mut text = String::new();
    for character in serde_json::to_string_pretty(value).expect("every key is text").chars() {
        match character != '\n' && is_unsafe(character) {
            true => text += &format!("\\u{:04x}", u32::from(character)),
            false => text.push(character),
        }
    }
    text
}

fn report_lines(report: &Report) -> Vec<String> {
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
    lines.extend(report.closed.then(|| "Closed     the device ended its log and erased its keys".into()));
    if let Some(covered) = report.under_checkpoint {
        lines.push(format!(
            "Covered    your checkpoint covers {} of the {}",
            grouped(covered),
            entries(verdicts.total())
        ));
    }
    lines.push(format!("Findings   {}", if findings.is_empty() { "none".into() } else { findings.len().to_string() }));
    lines.extend(findings.iter().map(|finding| format!("  {}: {}", finding.detail.kind(), finding.summary())));
    if !report.caveats.is_empty() {
        lines.push(format!("Caveats    {}", report.caveats.len()));
    }
    lines.extend(report.caveats.iter().map(|caveat| format!("  {}: {}", caveat.kind(), caveat.summary())));
    lines
}

fn contents_lines(contents: &Contents) -> Vec<String> {
    let Contents { exporter, indexes, entries_before, entries_after, ledger_origin, ledger_size, .. } = contents;
    let mut lines = vec![
        format!("Bundle     {}", contents.digest),
        format!("Exported   by {exporter} at {}", time(contents.exported_at)),
        format!("Range      {indexes}; the exporter counts {entries_before} before it and {entries_after} after it"),
        format!(
            "Ledger     {ledger_origin} at size {ledger_size} holds {} of the {}",
            grouped(contents.entries_in_ledger),
            entries(contents.entries)
        ),
    ];
    let notes = [
        contents.since.map(|since| format!("Window     received at or after {}", time(since))),
        contents.until.map(|until| format!("Window     received before {}", time(until))),
        contents.replaces.map(|old| format!("Replaces   device {old}, whose log is not in this bundle")),
        contents.linked_size.map(|size| format!("Linked     the ledger extends your checkpoint of size {size}")),
        Some("Note       no bundle shows that it is complete, even with --checkpoint: its end could be cut off".into()),
        (contents.withheld > 0).then(|| format!("Withheld   {}", count(contents.withheld, "payload"))),
        contents.timestamp.as_ref().map(|stamp| stamp_line("the bundle", stamp)),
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
            "Note       your trust file differs from the exporter's: rely on what follows, not on report.html".into()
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
