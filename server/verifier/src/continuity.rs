//! The findings that follow from where entries stand: gaps, forks, false restarts and lost input.
//!
//! Each of them depends only on two neighbouring indexes that were really used, and on what lies between those. So a
//! log is checked in one pass, and a stretch between two verified entries can be checked again on its own.

use std::ops::{Range, RangeInclusive};

use sealtrail_protocol::content::LossCause;
use sealtrail_protocol::entry::{EpochCause, EpochRecord, Kind};
use sealtrail_protocol::{Entry, Parameters};

use crate::finding::{Detail, Finding, coalesce};
use crate::order::LastEntry;

/// What an entry says of the rest of the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Marker {
    #[default]
    None,
    Restart(EpochRecord),
    Close,
    LostInput(LossCause),
}

impl Marker {
    pub fn of(entry: &Entry) -> Self {
        match entry.epoch_record() {
            Some(record) if record.is_restart() => Self::Restart(record),
            _ if entry.header.kind() == Kind::Close => Self::Close,
            _ => entry.loss().map_or(Self::None, |loss| Self::LostInput(loss.cause)),
        }
    }
}

/// The indexes that the epoch record at `index` says were skipped. Only a restart skips any, and only if it knows its
/// last index. Whether the record is to be believed is for the caller to ask.
pub fn never_used(record: EpochRecord, index: u32, epoch_length: u32) -> Range<u32> {
    match record.last_index {
        Some(last) if record.is_restart() && index.is_multiple_of(epoch_length) => {
            last.saturating_add(1).max(first_explicable(index, epoch_length)).min(index)..index
        }
        _ => index..index,
    }
}

/// A restart record speaks only of the epoch before it, and that epoch's own record is always wanted.
fn first_explicable(index: u32, epoch_length: u32) -> u32 {
    index.saturating_sub(epoch_length) + 1
}

/// One thing that stands at an index.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    /// An entry whose equation holds. If a declaration covers it, it is `tainted`, and explains no gap.
    Verified {
        e: [u8; 32],
        marker: Marker,
        tainted: bool,
    },
    Tampered {
        cross_checked: bool,
    },
    Pending,
    /// A leaf of the ledger whose entry is gone. The index was used.
    Lost,
}

/// Everything at one index.
#[derive(Default)]
struct Slot {
    index: u32,
    e: Option<[u8; 32]>,
    forked: bool,
    markers: Vec<Marker>,
    tainted: bool,
    /// Whether every tampered entry here was cross-checked, if there is one.
    tampered: Option<bool>,
    pending: bool,
    lost: bool,
}

/// Takes a log's sightings in index order.
pub struct Continuity {
    parameters: Parameters,
    slot: Option<Slot>,
    /// The first index past the last one known to be used.
    next: u32,
    last_verified: Option<u32>,
    closed_at: Option<u32>,
    /// The runs from `next` on that hold only unverified entries.
    unverified: Vec<(u32, u32)>,
    /// The indexes from `next` on at which an epoch record may be waiting for its verdict.
    undecided_epochs: Vec<u32>,
    undecided_gaps: Vec<RangeInclusive<u32>>,
    findings: Vec<Finding>,
}

impl Continuity {
    /// Gaps are sought from index `start` on.
    pub fn new(parameters: Parameters, start: u32) -> Self {
        Self {
            parameters,
            slot: None,
            next: start,
            last_verified: None,
            closed_at: None,
            unverified: Vec::new(),
            undecided_epochs: Vec::new(),
            undecided_gaps: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Goes on after entries that have expired. `tampered` are their findings of that kind, in index order.
    pub(crate) fn after(
        parameters: Parameters,
        last: Option<LastEntry>,
        tampered: impl Iterator<Item = Finding>,
    ) -> Self {
        let next = last.map_or(0, |last| last.index + 1);
        let unverified = tampered.filter_map(|finding| finding.clipped(next, u32::MAX));
        Self {
            last_verified: last.map(|last| last.index),
            closed_at: last.filter(|last| last.is_close).map(|last| last.index),
            unverified: unverified.map(|finding| (finding.first_index, finding.last_index)).collect(),
            ..Self::new(parameters, next)
        }
    }

    /// `index` must be no lower than any before it.
    pub fn push(&mut self, index: u32, sighting: Sighting) {
        if let Some(done) = self.slot.take_if(|slot| slot.index != index) {
            assert!(done.index < index, "sightings come in index order");
            self.leave(&done);
        }
        let slot = self.slot.get_or_insert_with(|| Slot { index, ..Slot::default() });
        match sighting {
            Sighting::Verified { e, marker, tainted } => {
                slot.forked |= slot.e.replace(e).is_some_and(|other| other != e);
                slot.tainted |= tainted;
                slot.markers.extend(Some(marker).filter(|marker| *marker != Marker::None));
            }
            Sighting::Tampered { cross_checked } => slot.tampered = Some(cross_checked && slot.tampered != Some(false)),
            Sighting::Pending => slot.pending = true,
            Sighting::Lost => slot.lost = true,
        }
    }

    pub fn finish(self) -> Vec<Finding> {
        self.finish_with_undecided().0
    }

    /// Also gives the empty runs that are no findings only because the epoch record after them is pending.
    pub fn finish_with_undecided(mut self) -> (Vec<Finding>, Vec<RangeInclusive<u32>>) {
        if let Some(slot) = self.slot.take() {
            self.leave(&slot);
        }
        (coalesce(self.findings), self.undecided_gaps)
    }

    fn leave(&mut self, slot: &Slot) {
        let index = slot.index;
        let verified = slot.e.is_some();
        if let Some(cross_checked) = slot.tampered {
            self.report(Detail::Tampered { genuine_present: verified, cross_checked }, index, index);
        }
        if slot.forked {
            self.report(Detail::Fork { whole_device: !self.parameters.scheme.is_forward_secure() }, index, index);
        }
        if !verified && (slot.pending || slot.tampered.is_some()) {
            self.note_unverified(slot);
        }
        if verified {
            self.cross_gap(slot);
            for marker in &slot.markers {
                if let Marker::LostInput(cause) = *marker {
                    self.report(Detail::LostInput { cause }, index, index);
                }
            }
            if slot.lost {
                self.report(Detail::Missing, index, index);
            }
            self.last_verified = Some(index);
            self.closed_at = slot.markers.contains(&Marker::Close).then_some(index);
        } else if slot.lost && index < self.parameters.index_limit {
            self.report_absent(Detail::Missing, self.next, index + 1);
        } else {
            return;
        }
        self.next = index + 1;
        self.unverified.clear();
        self.undecided_epochs.clear();
    }

    fn note_unverified(&mut self, slot: &Slot) {
        match self.unverified.last_mut() {
            Some((_, last)) if *last + 1 == slot.index => *last = slot.index,
            _ => self.unverified.push((slot.index, slot.index)),
        }
        if slot.pending && slot.index.is_multiple_of(self.parameters.epoch_length) {
            self.undecided_epochs.push(slot.index);
        }
    }

    /// Accounts for the indexes from `self.next` up to the verified entry in `slot`.
    fn cross_gap(&mut self, slot: &Slot) {
        let index = slot.index;
        let mut explained = self.restart(slot);
        if let Some(record) = self.closed_at {
            self.report(Detail::FalseRestart { record }, record, index);
            explained = None;
        }
        let Some(record) = explained else { return self.report_absent(Detail::Missing, self.next, index) };
        let epoch_length = self.parameters.epoch_length;
        let earliest = first_explicable(index, epoch_length).max(self.next).min(index);
        let unused = never_used(record, index, epoch_length).start.max(earliest);
        let uncertain = match record.last_index {
            None => earliest,
            Some(last) if record.meaning() == EpochCause::UncertainRestart => last.clamp(earliest, index),
            Some(_) => unused,
        };
        self.report_absent(Detail::Missing, self.next, uncertain);
        self.report_absent(Detail::PossiblyLost, uncertain, unused);
    }

    /// The restart record in `slot`, if it may explain a gap. Of two in a fork, the one that explains less counts.
    fn restart(&mut self, slot: &Slot) -> Option<EpochRecord> {
        if !slot.index.is_multiple_of(self.parameters.epoch_length) {
            return None;
        }
        let records = slot.markers.iter().filter_map(|marker| match marker {
            Marker::Restart(record) => Some(*record),
            _ => None,
        });
        let lowest_claim = records.clone().filter_map(|record| record.last_index).min();
        if let Some(last) = lowest_claim.filter(|last| self.last_verified > Some(*last)) {
            self.report(Detail::FalseRestart { record: slot.index }, last + 1, slot.index);
            return None;
        }
        records
            .max_by_key(|record| (record.last_index, record.meaning() == EpochCause::Restart))
            .filter(|_| !slot.tainted)
    }

    /// Reports the indexes from `start` up to, and without, `end` at which nothing stands.
    fn report_absent(&mut self, detail: Detail, start: u32, end: u32) {
        let mut from = start;
        for position in 0..=self.unverified.len() {
            let (first, last) = self.unverified.get(position).copied().unwrap_or((end, end));
            // While the next epoch's record is pending, nobody can say whether the tail before it was ever used.
            let undecided = self.undecided_epochs.binary_search(&first).is_ok();
            let until = if undecided { (first + 1).saturating_sub(self.parameters.epoch_length) } else { first };
            if from < until.min(end) {
                self.report(detail, from, until.min(end) - 1);
            }
            if from.max(until) < first.min(end) {
                self.undecided_gaps.push(from.max(until)..=first.min(end) - 1);
            }
            from = from.max(last.saturating_add(1));
        }
    }

    fn report(&mut self, detail: Detail, first: u32, last: u32) {
        let finding = Finding::new(detail, first, last);
        match self.findings.last_mut() {
            Some(previous) if previous.continues(&finding) => previous.last_index = last.max(previous.last_index),
            _ => self.findings.push(finding),
        }
    }
}
