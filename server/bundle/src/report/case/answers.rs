//! Is it genuine, is it complete, on whose word, as of when, and what was withheld.

use sealtrail_verifier::head::Basis;
use sealtrail_verifier::{Caveat, Detail};

use super::{Case, Exhibit, Facts};
use crate::report::markup::time;
use crate::report::text::{entries, html};

impl Case<'_> {
    pub(super) fn answers(&self) -> Facts {
        vec![
            ("Is it genuine?", self.answer(Exhibit::genuineness)),
            ("Is it complete?", self.answer(Exhibit::completeness)),
            ("On whose word?", self.answer(Exhibit::vouchers)),
            ("As of when?", self.answer(Exhibit::date)),
            ("What was withheld?", self.answer(Exhibit::withholding)),
        ]
    }

    /// One answer if it is the same for every device, or else one for each.
    fn answer<'e>(&'e self, of: impl Fn(&Exhibit<'e>) -> String) -> String {
        let answers: Vec<_> = self.exhibits.iter().map(of).collect();
        if answers.iter().all(|answer| *answer == answers[0]) {
            return answers[0].clone();
        }
        let line = |((exhibit, answer), section): ((&Exhibit, _), u32)| {
            let is_namesake = |other: &&Exhibit| other.report.name == exhibit.report.name;
            let unit = (self.exhibits.iter().filter(is_namesake).count() > 1).then_some(exhibit.report.device);
            let unit = unit.map(|id| format!("unit {id:.8}, ")).unwrap_or_default();
            format!("{} ({unit}section {section}): {answer}", exhibit.name())
        };
        self.exhibits.iter().zip(answers).zip(2..).map(line).collect::<Vec<_>>().join("<br>\n")
    }
}

impl Exhibit<'_> {
    fn has_finding(&self, is_it: impl Fn(Detail) -> bool) -> bool {
        self.report.all_findings().any(|finding| is_it(finding.detail))
    }

    fn genuineness(&self) -> String {
        let counts = self.report.verdicts;
        let doubts = [
            (counts.tampered, "not what the device signed"),
            (counts.after_compromise, "perhaps an intruder's"),
            (counts.pending, "undecided"),
        ];
        let mut doubts: Vec<_> = doubts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{} {what}", entries(*count)))
            .collect();
        if self.report.caveats.contains(&Caveat::ExpiredAfterCompromise) {
            doubts.push("entries that have expired were perhaps an intruder's".into());
        }
        if self.report.expired > 0
            && counts.tampered == 0
            && self.has_finding(|detail| matches!(detail, Detail::Tampered { .. }))
        {
            doubts.push("entries that have expired were not what the device signed".into());
        }
        if self.has_finding(|detail| matches!(detail, Detail::Fork { .. } | Detail::FalseRestart { .. })) {
            doubts.push("the device's key has signed entries that contradict one another".into());
        }
        match doubts.is_empty() {
            true if counts.total() + self.report.erased == 0 => "It holds no entry.".into(),
            true => "<strong>Yes.</strong> Every entry was signed with the device's key, and is unchanged.".into(),
            false => format!("<strong>Not all of it:</strong> {}.", doubts.join("; ")),
        }
    }

    fn completeness(&self) -> String {
        let proven = &self.report.completeness;
        if self.has_finding(|detail| matches!(detail, Detail::Missing | Detail::LedgerMismatch { .. })) {
            return "<strong>No.</strong> Entries are missing, or the ledger is not what it was. See the findings."
                .into();
        }
        if self.has_finding(|detail| matches!(detail, Detail::Tampered { genuine_present: false, .. })) {
            return "<strong>No.</strong> Altered entries stand in place of genuine ones. See the findings.".into();
        }
        if self.has_finding(|detail| matches!(detail, Detail::LostInput { .. })) {
            return "<strong>No.</strong> The device says that input was lost, or may have been. See the findings."
                .into();
        }
        let mut text = match proven.basis {
            Basis::None => return "<strong>Not proven.</strong> Its end could have been cut off.".into(),
            Basis::Operator => "<strong>The operator says so.</strong>".to_owned(),
            _ if self.status() == 3 => "<strong>Only as far as stated here.</strong>".into(),
            _ => "<strong>Yes, as of the date below.</strong>".into(),
        };
        text += match self.report.expired {
            0 => " It holds every entry of the range that the ledger then held.",
            _ => {
                " It holds every entry of the range that the ledger then held, <strong>but for those that have expired</strong>."
            }
        };
        let is_old = self.report.caveats.iter().any(|caveat| matches!(caveat, Caveat::OldHead { .. }));
        let particulars = self.head.statement.particulars.as_ref();
        let restores = self.report.caveats.iter().filter_map(|caveat| match *caveat {
            Caveat::Restored { time: at, has_lost_entries: true, .. } => Some(at),
            _ => None,
        });
        text.extend(restores.map(|at| {
            format!(
                " <strong>A restore, recorded on {}, lost entries.</strong> Those sent again have new times.",
                time(at)
            )
        }));
        let limits = [
            is_old.then(|| "That date is earlier than it should be.".into()),
            (proven.not_covered > 0).then(|| format!("That does not cover {} here.", entries(proven.not_covered))),
            particulars
                .and_then(|it| it.device_since.or(it.device_until))
                .map(|_| "The range was chosen by the device's clock, and that choice is not proven.".into()),
            self.has_finding(|detail| detail.is_notice()).then(|| "A restart may have lost entries.".into()),
            (self.report.dropped > 0)
                .then(|| format!("The device says that it dropped {}.", entries(self.report.dropped))),
            (!proven.left_out.is_empty()).then(|| "Earlier or later units are left out.".into()),
        ];
        text.extend(limits.into_iter().flatten().map(|limit: String| format!(" {limit}")));
        text
    }

    fn vouchers(&self) -> String {
        let proven = &self.report.completeness;
        let names: Vec<_> = proven.witnesses.iter().map(|name| format!("<bdi>{}</bdi>", html(name))).collect();
        match proven.basis {
            Basis::None => "Nobody vouches that it is complete.".into(),
            Basis::Operator => "The operator's alone. No witness confirms it.".into(),
            Basis::Kept => "That of your own earlier audit.".into(),
            Basis::Witnessed if proven.operators_own => {
                format!("That of the witnesses {}, <strong>which the operator runs itself</strong>.", names.join(", "))
            }
            Basis::Witnessed => format!("That of the witnesses {}.", names.join(", ")),
        }
    }

    fn date(&self) -> String {
        self.report.completeness.as_of.map_or("No date is proven.".into(), time)
    }

    fn withholding(&self) -> String {
        let statement = &self.head.statement;
        let withheld = self.examined.tally.withheld;
        let chosen = self.report.caveats.iter().find_map(|caveat| match caveat {
            Caveat::Withheld { entries } => Some(*entries),
            _ => None,
        });
        let outside = withheld.saturating_sub(chosen.unwrap_or(0));
        let reason = match statement.particulars.as_ref().and_then(|it| it.withhold_reason.as_deref()) {
            Some(reason) => format!("who gives this reason: “<bdi>{}</bdi>”", html(reason)),
            None => "who gives no reason".into(),
        };
        let sentences = [
            chosen.map(|count| format!("The contents of {}, by choice of the exporter, {reason}.", entries(count))),
            (outside > 0)
                .then(|| format!("The contents of {} received outside the times asked for.", entries(outside))),
            (self.report.erased > 0).then(|| {
                format!("The contents of {} were erased under an officer's order.", entries(self.report.erased))
            }),
            (self.report.expired > 0)
                .then(|| format!("The log's first {} expired under an officer's order.", entries(self.report.expired))),
        ];
        let sentences: Vec<_> = sentences.into_iter().flatten().collect();
        let mut text = if sentences.is_empty() { "Nothing that was asked for.".into() } else { sentences.join(" ") };
        let others = statement.entries_before.saturating_add(statement.entries_after);
        text.extend((others > 0).then(|| format!(" The exporter counts {} outside the range.", entries(others))));
        text
    }
}
