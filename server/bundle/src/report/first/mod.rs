//! The report of a bundle of version 1. Every word of it is part of that format.

use sealtrail_protocol::Scheme;
use sealtrail_verifier::{Detail, Finding, Mode};

use super::findings::explain;
use super::markup::{count, declaration, fill, list, time};
use super::text::{entries, grouped, html};
use crate::IndexRange;
use crate::examine::Examined;
use crate::head::Head;

const PAGE: &str = include_str!("page.html");
/// The checker prints all of them.
const MAX_FINDINGS: usize = 1000;

pub fn render(head: &Head, examined: &Examined) -> String {
    // The first release wrote this page with no word of lost input. Later ones refuse to write such a bundle.
    let known = examined.stated.findings.iter().filter(|it| !matches!(it.detail, Detail::LostInput { .. }));
    let page = Page { head, examined, findings: known.copied().collect() };
    let name = html(&examined.stated.name);
    let parts = [
        ("{name}", name.clone()),
        ("{name}", name),
        ("{result}", page.result()),
        ("{facts}", page.facts()),
        ("{counts}", page.counts()),
        ("{remarks}", page.remarks()),
        ("{findings}", page.findings()),
        ("{proves}", list(page.proves())),
        ("{limits}", list(page.limits())),
    ];
    fill(PAGE, parts)
}

struct Page<'a> {
    head: &'a Head,
    examined: &'a Examined,
    findings: Vec<Finding>,
}

impl Page<'_> {
    fn result(&self) -> String {
        let report = &self.examined.stated;
        let total = self.examined.tally.entries;
        let faults = self.findings.iter().filter(|finding| !finding.detail.is_notice()).count() as u64;
        let (class, title) = if faults > 0 {
            let notices = self.findings.len() as u64 - faults;
            let notices = if notices > 0 { format!(" and {}", count(notices, "notice")) } else { String::new() };
            ("findings", format!("{}{notices}.", count(faults, "finding")))
        } else if report.verdicts.after_compromise > 0 {
            ("findings", "The device was declared compromised.".into())
        } else if report.verdicts.pending > 0 || self.examined.has_open_end(self.head) {
            ("pending", "Not everything could be decided.".into())
        } else {
            ("clean", "No fault was found.".into())
        };
        let verified = grouped(report.verdicts.verified);
        let more = if self.findings.is_empty() { "" } else { " See section 3." };
        format!(
            "<p class=\"result {class}\"><strong>{title}</strong> Verified: {verified} of {}.{more}</p>",
            entries(total)
        )
    }

    fn facts(&self) -> String {
        let Head { statement, checkpoint, registration, .. } = self.head;
        let mut facts = vec![
            ("Exported by", format!("<bdi>{}</bdi>", html(&statement.exporter))),
            ("Exported on", format!("{}, by the exporter's clock", time(statement.exported_at))),
            (
                "Device",
                format!("<bdi>{}</bdi>, id <code>{}</code>", html(&registration.profile().name), statement.device),
            ),
            ("Signatures", self.scheme()),
            ("Asked for", self.range()),
            ("Held here", self.holdings()),
            (
                "Left out",
                format!(
                    "The exporter states that the ledger holds {} of this device before the range, and {} after it.",
                    entries(statement.entries_before),
                    grouped(statement.entries_after)
                ),
            ),
            (
                "Checkpoint",
                format!(
                    "Ledger <bdi>{}</bdi> at size {}, with the root hash<br><code>{}</code>",
                    html(checkpoint.origin()),
                    grouped(checkpoint.size()),
                    checkpoint.root()
                ),
            ),
        ];
        facts.extend(self.head.declared.iter().map(|declared| ("Compromise", declaration(declared))));
        facts.extend(self.head.retired.map(|at| ("Retired", format!("The device was retired on {}.", time(at)))));
        let row =
            |(label, value): &(&str, String)| format!("<tr><th class=\"narrow\">{label}</th><td>{value}</td></tr>\n");
        facts.iter().map(row).collect()
    }

    fn scheme(&self) -> String {
        let parameters = self.head.registration.record().parameters();
        let scheme = match parameters.scheme {
            Scheme::Flrsha => "FLRSHA, with a new key for each entry",
            Scheme::Lrsha => "LRSHA, with one key for all entries",
            Scheme::Esem => "ESEM, with one key for all entries",
            Scheme::Esem2 => "ESEM2, with one key for all entries",
        };
        format!("{scheme}, in {} shares", parameters.shares)
    }

    fn range(&self) -> String {
        let statement = &self.head.statement;
        let mut range = statement.indexes.to_string();
        range[..1].make_ascii_uppercase();
        let since = statement.since.map(|since| format!("from {}", time(since)));
        let until = statement.until.map(|until| format!("before {}", time(until)));
        let times: Vec<_> = since.into_iter().chain(until).collect();
        if times.is_empty() {
            range
        } else {
            format!("{range}, chosen to cover what was received {}", times.join(" and "))
        }
    }

    fn holdings(&self) -> String {
        let tally = &self.examined.tally;
        let mut text = entries(tally.entries);
        text.extend(tally.indexes.map(|(first, last)| format!(", from index {first} to index {last}")));
        text.extend(tally.received.map(|(from, to)| format!("<br>Received from {} to {}", time(from), time(to))));
        text
    }

    fn counts(&self) -> String {
        let counts = self.examined.stated.verdicts;
        let rows = [
            ("Verified", counts.verified, "Signed with the device's key for that index, and unchanged since."),
            ("Tampered", counts.tampered, "Not what the device signed. This judges the bytes, not the device."),
            ("After compromise", counts.after_compromise, "The signature holds, but an intruder may have made it."),
            ("Pending", counts.pending, "The evidence does not decide it. It is neither good nor bad."),
        ];
        let row = |(verdict, count, meaning): (&str, u64, &str)| {
            format!("<tr><td>{verdict}</td><td class=\"number\">{}</td><td>{meaning}</td></tr>\n", grouped(count))
        };
        rows.map(row).concat()
    }

    fn remarks(&self) -> String {
        let withheld = self.examined.tally.withheld;
        let dropped = self.examined.stated.dropped;
        let withheld = (withheld > 0).then(|| {
            format!("The exporter <strong>withheld the contents of {}</strong>, counted above. ", entries(withheld))
        });
        let dropped =
            (dropped > 0).then(|| format!("The device itself reports that it dropped {}. ", entries(dropped)));
        withheld.into_iter().chain(dropped).collect()
    }

    fn findings(&self) -> String {
        let findings = &self.findings;
        if findings.is_empty() {
            return "<p>None.</p>".into();
        }
        let rows: String = findings.iter().take(MAX_FINDINGS).map(|finding| self.finding(finding)).collect();
        let more = match findings.len().saturating_sub(MAX_FINDINGS) {
            0 => String::new(),
            more => format!("\n<p>There are {} more. The check in section 6 lists them all.</p>", grouped(more as u64)),
        };
        let header = "<tr><th class=\"narrow\">Finding</th><th class=\"narrow\">Where</th><th>Meaning</th></tr>";
        format!("<table>\n{header}\n{rows}</table>{more}")
    }

    fn finding(&self, finding: &Finding) -> String {
        let claimed = self.examined.tally.operators_claims.iter().any(|claim| claim.continues(finding));
        let (title, meaning) = explain(finding, claimed, &|comc| hex::encode(&comc.0[..4]));
        let place = IndexRange { first: finding.first_index, last: finding.last_index };
        format!("<tr><td>{title}</td><td>{place}</td><td>{meaning}</td></tr>\n")
    }

    fn proves(&self) -> Vec<String> {
        let tally = &self.examined.tally;
        let mut items = vec![
            "Each verified entry was signed with this device's key for its index. The operator's database cannot \
             alter, add or reorder one, and removing one from the middle of the log shows as a finding."
                .into(),
            format!("The ledger that the checkpoint fixes holds {} of the entries here.", grouped(tally.in_ledger)),
        ];
        if self.examined.stated.forward_secure {
            items.push("An intruder who takes over the device cannot rewrite the entries made before.".into());
        }
        items.extend(self.head.other_party.iter().map(|other| {
            format!(
                "The ledger extends an earlier checkpoint given to the exporter, of size {}. That one already fixed \
                 {} of the entries here.",
                grouped(other.size()),
                grouped(tally.under_other_party)
            )
        }));
        items.extend(self.head.stamped.iter().map(|(_, stamp)| {
            format!(
                "If your trust file lists the timestamp authority: {} of the entries here existed by {}.",
                grouped(tally.under_stamp),
                time(stamp.time)
            )
        }));
        if tally.withheld > 0 {
            items.push(
                "A genuine entry stands wherever a withheld one is verified. Nobody can test a guess at it.".into(),
            );
        }
        items.push("The holder of the export key signed the files of this bundle, this page among them.".into());
        items
    }

    fn limits(&self) -> Vec<String> {
        let mut items = self.particular_limits();
        let general = [
            "That an entry is true, or that the device logged all that happened. A signature shows only what the \
             device wrote.",
            "That the log has no later entries, or that no declaration of compromise was left out. The counts in \
             section 1 are the exporter's signed word, which anyone who reads the ledger can disprove if it is false.",
            "That a time is right. The device's times come from its own clock, and times of receipt from the operator's.",
            "That the last entries before a restart are all here. An intruder who fakes a restart can hide those that \
             no checkpoint held elsewhere had fixed yet.",
            "Anything against somebody who kept the device's keys when they were made, or who broke into a commitment \
             server for every share, beyond what an earlier checkpoint fixes. The checks of whole batches rest on an \
             argument, not on a published proof.",
        ];
        items.extend(general.map(String::from));
        items
    }

    fn particular_limits(&self) -> Vec<String> {
        let report = &self.examined.stated;
        let basis = &self.head.statement.basis;
        let mut items = Vec::new();
        let mode = match basis.comc_mode {
            Mode::Native => Some("as an ordinary program"),
            Mode::Simulated => Some("in a simulated enclave"),
            Mode::Hardware => None,
        };
        items.extend(mode.map(|mode| {
            format!(
                "That the commitment servers kept their shares secret. <strong>At least one ran {mode}</strong>, with \
                 no hardware protection from whoever ran its machine."
            )
        }));
        if report.unburnt_shares < report.shares {
            let left = report.unburnt_shares;
            let shares = report.shares;
            items.push(format!(
                "That every share stayed secret. <strong>Only {left} of {shares}</strong> were not breached."
            ));
        }
        if !report.forward_secure {
            items.push(
                "That an old entry is old. The scheme is not forward-secure: whoever learns this device's one key can \
                 sign for the past too."
                    .into(),
            );
        }
        if let outside @ 1.. = self.examined.tally.genuine_outside_ledger {
            items.push(format!(
                "That the ledger holds every genuine entry here. The checkpoint does not cover {}, as happens to those \
                 that arrive during an export.",
                entries(outside)
            ));
        }
        if self.examined.has_open_end(self.head) {
            items.push("That the end of the range is complete: no verified entry at or after it is here.".into());
        }
        items
    }
}
