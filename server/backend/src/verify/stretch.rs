//! What the rows of one stretch of a log amount to, and where they say nothing yet.

use sealtrail_verifier::continuity::{Continuity, Sighting};
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::order::Indexes;
use sealtrail_verifier::{Detail, Finding};

use super::review::follows_from_rows;
use crate::facts::Facts;
use crate::store::Span;
use crate::store::devices::Device;

/// A stretch of a log whose findings are being worked out.
pub struct Stretch {
    continuity: Continuity,
    /// Those of the entries that have expired, if it starts among them.
    carried: Vec<Finding>,
    pending: Indexes,
    decided: Indexes,
}

pub struct Outcome {
    pub findings: Vec<Finding>,
    pending: Indexes,
    /// Where only pending entries stand, and the gaps that one of those may account for.
    undecided: Indexes,
}

impl Stretch {
    pub fn new(device: &Device, facts: &Facts, first: u32) -> Self {
        let (continuity, carried) = match facts.dossier.expiry().filter(|expiry| first < expiry.below) {
            None => (Continuity::new(*device.parameters(), first), Vec::new()),
            Some(expiry) => (
                expiry.continuity(*device.parameters()),
                expiry.findings.iter().filter(|finding| follows_from_rows(&finding.detail)).copied().collect(),
            ),
        };
        Self { continuity, carried, pending: Indexes::default(), decided: Indexes::default() }
    }

    /// `index` must be no lower than any before it.
    pub fn push(&mut self, index: u32, sighting: Sighting) {
        match sighting {
            Sighting::Pending => self.pending.push(index),
            Sighting::Verified { .. } | Sighting::Tampered { .. } => self.decided.push(index),
            Sighting::Lost => {}
        }
        self.continuity.push(index, sighting);
    }

    pub fn finish(self) -> Outcome {
        let (found, gaps) = self.continuity.finish_with_undecided();
        let waiting = self.pending.without(&self.decided);
        Outcome {
            findings: coalesce([self.carried, found].concat()),
            undecided: waiting.runs().iter().cloned().chain(gaps).collect(),
            pending: self.pending,
        }
    }
}

impl Outcome {
    /// The parts of its span at which no entry waits for a verdict.
    pub fn settled(&self, span: Span) -> Vec<Span> {
        let indexes = Indexes::from_iter([span.first..=span.last]).without(&self.pending);
        indexes.runs().iter().map(|run| Span { first: *run.start(), last: *run.end(), ..span }).collect()
    }

    /// The parts of these open findings that stand until more is decided. An entry that waits for its verdict may be
    /// junk, so it closes nothing.
    pub fn leaves_open(&self, findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
        if self.undecided.is_empty() {
            return Vec::new();
        }
        findings.into_iter().flat_map(|finding| self.undecided_parts(finding)).collect()
    }

    fn undecided_parts(&self, finding: Finding) -> Vec<Finding> {
        if matches!(finding.detail, Detail::FalseRestart { .. }) {
            return Vec::from_iter(self.undecided.contains(finding.last_index).then_some(finding));
        }
        let runs = self.undecided.runs();
        let from_first = runs[runs.partition_point(|run| *run.end() < finding.first_index)..].iter();
        from_first.map_while(|run| finding.clipped(*run.start(), *run.end())).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn undecided_at_5_to_9_and_16() -> Outcome {
        Outcome { findings: Vec::new(), pending: Indexes::default(), undecided: Indexes::from_iter([5..=9, 16..=16]) }
    }

    #[test]
    fn only_the_undecided_part_of_a_gap_is_left_open() {
        let missing = |first, last| Finding::new(Detail::Missing, first, last);
        assert_eq!(undecided_at_5_to_9_and_16().leaves_open([missing(7, 20)]), [missing(7, 9), missing(16, 16)]);
    }

    #[test]
    fn a_false_restart_is_left_open_whole_while_its_record_is_undecided() {
        let up_to = |record| Finding::new(Detail::FalseRestart { record }, 3, record);
        assert_eq!(undecided_at_5_to_9_and_16().leaves_open([up_to(16)]), [up_to(16)]);
        assert_eq!(undecided_at_5_to_9_and_16().leaves_open([up_to(32)]), []);
    }
}
