//! The pages on a case: a report that starts with what a lawyer asks, and a form for whoever exported it.

mod answers;
mod device;

use std::collections::BTreeMap;

use sealtrail_protocol::ComcId;
use sealtrail_verifier::{Report, Trust};

use super::markup::{count, fill, list, time};
use super::text::{entries, grouped, html};
use crate::Outcome;
use crate::examine::Examined;
use crate::head::Head;

/// One device of the case.
pub struct Exhibit<'a> {
    pub head: &'a Head,
    pub examined: &'a Examined,
    pub report: Report,
}

impl Exhibit<'_> {
    fn name(&self) -> String {
        format!("<bdi>{}</bdi>", html(&self.report.name))
    }

    fn status(&self) -> u8 {
        match self.report.exit_status(false) {
            0 if self.examined.has_open_end(self.head) => 3,
            status => status,
        }
    }
}

pub struct Case<'a> {
    evidence_id: &'a str,
    /// The first device, and then the others by name and by age.
    exhibits: Vec<Exhibit<'a>>,
    comc_names: BTreeMap<ComcId, String>,
}

type Facts = Vec<(&'static str, String)>;

fn rows(facts: Facts) -> String {
    facts.iter().map(|(label, value)| format!("<tr><th class=\"narrow\">{label}</th><td>{value}</td></tr>\n")).collect()
}

impl<'a> Case<'a> {
    pub fn new(
        evidence_id: &'a str,
        exhibits: impl Iterator<Item = Exhibit<'a>>,
        comc_names: BTreeMap<ComcId, String>,
    ) -> Self {
        let mut exhibits: Vec<_> = exhibits.collect();
        exhibits[1..].sort_by_key(|it| (it.report.name.clone(), it.head.registered_at, it.report.device));
        Self { evidence_id, exhibits, comc_names }
    }

    /// `checked` is given when a checker writes it, and not the exporter.
    pub fn report(&self, checked: Option<(&Trust, &Outcome)>) -> String {
        let mut names: Vec<_> = self.exhibits.iter().map(Exhibit::name).collect();
        names.sort();
        names.dedup();
        let sections = self.exhibits.iter().zip(2..).map(|(exhibit, number)| self.section(exhibit, number));
        let facts = [self.facts(), checked.map(|(trust, outcome)| check_facts(trust, outcome)).unwrap_or_default()];
        let parts = [
            ("{names}", names.join(", ")),
            ("{result}", self.result(checked.map(|(_, outcome)| outcome))),
            ("{answers}", rows(self.answers())),
            ("{facts}", rows(facts.concat())),
            ("{devices}", sections.collect()),
        ];
        self.frame("Log evidence", fill(include_str!("report.html"), parts))
    }

    pub fn certification(&self) -> String {
        let device = |it: &Exhibit| format!("{}, id <code>{}</code>. {}.", it.name(), it.report.device, it.asked_for());
        let parts = [("{devices}", list(self.exhibits.iter().map(device).collect())), ("{facts}", rows(self.facts()))];
        self.frame("Certification (template)", fill(include_str!("certification.html"), parts))
    }

    fn frame(&self, title: &str, body: String) -> String {
        let title = format!("{title}: {}", html(&self.exhibits[0].report.name));
        fill(include_str!("frame.html"), [("{title}", title), ("{id}", self.evidence_id.into()), ("{body}", body)])
    }

    fn result(&self, checked: Option<&Outcome>) -> String {
        let findings = self.exhibits.iter().flat_map(|exhibit| &exhibit.report.findings);
        let faults = findings.filter(|finding| !finding.detail.is_notice()).count() as u64;
        let explained = self.exhibits.iter().map(|exhibit| exhibit.report.explained.len() as u64).sum();
        let worst = self.exhibits.iter().map(Exhibit::status).filter(|status| *status != 0).min();
        let (class, title) = match worst {
            _ if checked.is_some_and(|outcome| !outcome.faults.is_empty()) => {
                ("findings", "The bundle says things that its evidence does not bear out.".into())
            }
            Some(1) if faults > 0 => ("findings", format!("{}.", count(faults, "finding"))),
            Some(1) => ("findings", "A device was declared compromised.".into()),
            Some(_) => ("pending", "Not everything could be decided.".into()),
            None if explained > 0 => (
                "clean",
                format!("No fault was found but {} that an officer has explained.", count(explained, "finding")),
            ),
            None => ("clean", "No fault was found.".into()),
        };
        let verified = grouped(self.exhibits.iter().map(|exhibit| exhibit.report.verdicts.verified).sum());
        let total = entries(self.exhibits.iter().map(|exhibit| exhibit.examined.tally.entries).sum());
        let erased: u64 = self.exhibits.iter().map(|exhibit| exhibit.report.erased).sum();
        let erased = if erased > 0 { format!(" Erased under order: {}.", grouped(erased)) } else { String::new() };
        let author = match checked {
            Some(_) => "A checker wrote this page, under the trust file in section 1.",
            None => "The exporter wrote this page: rely on it only after the check at its end.",
        };
        format!(
            "<p class=\"result {class}\"><strong>{title}</strong> Verified: {verified} of {total}.{erased} {author}</p>"
        )
    }

    fn facts(&self) -> Facts {
        let statement = &self.exhibits[0].head.statement;
        vec![
            ("Evidence id", format!("<code>{}</code>", self.evidence_id)),
            ("Exported by", format!("<bdi>{}</bdi>", html(&statement.exporter))),
            ("Exported on", format!("{}, by the exporter's clock", time(statement.exported_at))),
        ]
    }
}

fn check_facts(trust: &Trust, outcome: &Outcome) -> Facts {
    let mut facts = vec![("Trust file", format!("<code>{}</code>", trust.fingerprint()))];
    if let Some(contents) = &outcome.contents {
        facts.push(("Bundle's digest", format!("<code>{}</code>", contents.digest)));
        facts.extend(contents.timestamp.iter().map(|stamp| {
            let doubt =
                if stamp.trusted { "" } else { " <strong>The trust file does not list that authority.</strong>" };
            (
                "Timestamp",
                format!("It existed by {}, says <bdi>{}</bdi>.{doubt}", time(stamp.time), html(&stamp.authority)),
            )
        }));
    }
    facts.extend(outcome.faults.iter().map(|fault| ("Fault", html(&format!("{}: {}", fault.file, fault.problem)))));
    let unchecked = |page: &String| format!("<code>{}</code> is in another wording, and was not compared.", html(page));
    facts.extend(outcome.unchecked.iter().map(|page| ("Unchecked", unchecked(page))));
    facts
}
