//! A report's section on one device.

use sealtrail_protocol::ComcId;
use sealtrail_verifier::order::OrderView;
use sealtrail_verifier::{Detail, Explained, Finding, Mode, Report};

use super::{Case, Exhibit, Facts, rows};
use crate::IndexRange;
use crate::bag::{CSV, Part};
use crate::report::findings::explain;
use crate::report::markup::{declaration, list, time};
use crate::report::text::{entries, grouped, html};

/// The checker's lines and its JSON have all of them.
const MAX_FINDINGS: usize = 1000;
/// Over all devices, so that a checker can hold the page in memory.
const MAX_FINDINGS_IN_ALL: usize = 50_000;

impl Case<'_> {
    pub(super) fn section(&self, exhibit: &Exhibit, number: u32) -> String {
        let part = if number == 2 { Part::First } else { Part::Other(exhibit.report.device) };
        let mut facts = exhibit.facts();
        facts.push(("Each entry", format!("is listed in <code>{}</code>", part.path(CSV))));
        let mut text = format!("<h2>{number}. Device {}</h2>\n<table>\n{}</table>\n", exhibit.name(), rows(facts));
        text += &format!("<h3>Findings</h3>\n{}\n", self.findings(exhibit));
        if !exhibit.report.orders.is_empty() {
            let header = "<tr><th class=\"narrow\">Signed</th><th>Order</th><th>By, and why</th></tr>";
            let rows: String = exhibit.report.orders.iter().map(order).collect();
            text += &format!("<h3>Orders</h3>\n<table>\n{header}\n{rows}</table>\n");
        }
        let limits = exhibit.limits();
        if !limits.is_empty() {
            text += &format!("<h3>Limits</h3>\n<ul>\n{}</ul>\n", list(limits));
        }
        text
    }

    fn findings(&self, exhibit: &Exhibit) -> String {
        let Report { findings, explained, .. } = &exhibit.report;
        let all = findings.iter().map(|it| (it, None)).chain(explained.iter().map(|it| (&it.finding, Some(it))));
        let most = MAX_FINDINGS.min(MAX_FINDINGS_IN_ALL / self.exhibits.len());
        let rows: String =
            all.take(most).map(|(finding, explained)| self.finding(exhibit, finding, explained)).collect();
        if rows.is_empty() {
            return "<p>None.</p>".into();
        }
        let more = match (findings.len() + explained.len()).saturating_sub(most) {
            0 => String::new(),
            more => format!("\n<p>There are {} more. The checker lists them all.</p>", grouped(more as u64)),
        };
        let header = "<tr><th class=\"narrow\">Finding</th><th class=\"narrow\">Where</th><th>Meaning</th></tr>";
        format!("<table>\n{header}\n{rows}</table>{more}")
    }

    fn finding(&self, exhibit: &Exhibit, finding: &Finding, explained: Option<&Explained>) -> String {
        let claimed = exhibit.examined.tally.operators_claims.iter().any(|claim| claim.continues(finding));
        let name = |comc: ComcId| match self.comc_names.get(&comc) {
            Some(name) => format!("<bdi>{}</bdi>", html(name)),
            None => format!("{comc:.8}"),
        };
        let (title, mut meaning) = explain(finding, claimed, &name);
        let mut place = IndexRange { first: finding.first_index, last: finding.last_index }.to_string();
        if let Detail::LedgerMismatch { .. } = finding.detail {
            meaning =
                "The ledger is not what was signed for it earlier, or this log is not what the ledger holds.".into();
            place = "the ledger".into();
        }
        if let Some(Explained { person, reason, .. }) = explained {
            meaning += &format!(
                "<br><strong>Explained</strong> by <bdi>{}</bdi>: “<bdi>{}</bdi>”",
                html(person),
                html(reason)
            );
        }
        format!("<tr><td>{title}</td><td>{place}</td><td>{meaning}</td></tr>\n")
    }
}

fn order(order: &OrderView) -> String {
    let fate = order.fate().map(|fate| format!(" <strong>({})</strong>", html(&fate))).unwrap_or_default();
    let what = format!("{}{fate}<br><code>{}</code>", html(&order.subject()), order.id);
    let why = format!("<bdi>{}</bdi>: “<bdi>{}</bdi>”", html(&order.person), html(&order.reason));
    format!("<tr><td>{}</td><td>{what}</td><td>{why}</td></tr>\n", time(order.time))
}

fn period(since: Option<u64>, until: Option<u64>) -> Option<String> {
    let ends =
        [since.map(|since| format!("from {}", time(since))), until.map(|until| format!("before {}", time(until)))];
    Some(ends.into_iter().flatten().collect::<Vec<_>>().join(" and ")).filter(|text| !text.is_empty())
}

impl Exhibit<'_> {
    pub(super) fn asked_for(&self) -> String {
        let statement = &self.head.statement;
        let particulars = statement.particulars.as_ref();
        let by_clock = particulars.and_then(|it| period(it.device_since, it.device_until));
        let mut text = match by_clock {
            Some(times) => format!("the entries that the device's clock dates {times}"),
            None => particulars.map_or(statement.indexes, |it| it.asked).to_string(),
        };
        text[..1].make_ascii_uppercase();
        text.extend(period(statement.since, statement.until).map(|times| format!(", as far as received {times}")));
        text
    }

    fn facts(&self) -> Facts {
        let (head, report, tally) = (self.head, &self.report, &self.examined.tally);
        let counts = report.verdicts;
        let mut held = entries(tally.entries);
        held.extend(tally.indexes.map(|(first, last)| format!(", from index {first} to index {last}")));
        held.extend(tally.received.map(|(from, to)| format!("<br>Received from {} to {}", time(from), time(to))));
        let [verified, tampered, after_compromise, pending] =
            [counts.verified, counts.tampered, counts.after_compromise, counts.pending].map(grouped);
        let keys = if report.forward_secure { "a new key for each entry" } else { "one key for all entries" };
        let checkpoint = &head.checkpoint;
        let origin = html(checkpoint.origin());
        let mut facts = vec![
            ("Id", format!("<code>{}</code>", report.device)),
            ("Signatures", format!("{}, with {keys}, in {} shares", report.scheme.to_uppercase(), report.shares)),
            ("Asked for", self.asked_for()),
            ("Held here", held),
            (
                "Verdicts",
                format!(
                    "{verified} verified, {tampered} tampered, {after_compromise} after compromise, {pending} pending"
                ),
            ),
            (
                "Ledger",
                format!(
                    "<bdi>{origin}</bdi> at size {}<br><code>{}</code>",
                    grouped(checkpoint.size()),
                    checkpoint.root()
                ),
            ),
        ];
        facts
            .extend(head.registration.profile().replaces.map(|old| ("Replaces", format!("Device <code>{old}</code>"))));
        facts.extend(head.declared.iter().map(|declared| ("Compromise", declaration(declared))));
        facts.extend((report.erased > 0).then(|| ("Erased", entries(report.erased))));
        facts.extend((report.expired > 0).then(|| ("Expired", entries(report.expired))));
        facts.extend(head.retired.map(|at| ("Retired", time(at))));
        facts.extend(head.other_party.iter().map(|other| {
            let covered = entries(tally.under_other_party);
            (
                "Earlier checkpoint",
                format!("The ledger extends one of size {}, which fixed {covered} here.", grouped(other.size())),
            )
        }));
        facts.extend(head.stamped.iter().map(|(_, stamp)| {
            let existed = format!("{} here existed by {}", entries(tally.under_stamp), time(stamp.time));
            ("Timestamp", format!("If your trust file lists its authority: {existed}."))
        }));
        facts
    }

    fn limits(&self) -> Vec<String> {
        let report = &self.report;
        let mode = match report.comc_mode {
            Mode::Native => Some("as an ordinary program"),
            Mode::Simulated => Some("in a simulated enclave"),
            Mode::Hardware => None,
        };
        let limits = [
            mode.map(|mode| {
                format!("<strong>A commitment server ran {mode}</strong>, with no hardware protection from its machine's owner.")
            }),
            (report.unburnt_shares < report.shares).then(|| {
                format!("<strong>Only {} of {} shares</strong> were not breached.", report.unburnt_shares, report.shares)
            }),
            (!report.forward_secure).then(|| "Whoever learns this device's one key can sign for the past too.".into()),
            self.examined.has_open_end(self.head).then(|| "No verified entry shows how the range ends.".into()),
        ];
        limits.into_iter().flatten().chain(report.caveats.iter().map(|caveat| html(&caveat.summary()))).collect()
    }
}
