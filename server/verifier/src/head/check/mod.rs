//! Holding the rows of a log against heads, to say on whose word it is complete.

mod expired;
mod restores;
mod vouching;

use sealtrail_protocol::{DeviceId, Registration};

use super::kept::Kept;
use super::quorum::{Agreement, Votes};
use super::rows::Filling;
use super::{
    Basis, Chain, Completeness, EntryTree, Evidence, Head, Holdings, KeptHead, KeptHeads, NameHash, NumberedLeaf,
    Proof, Rows, Scope, SignedHead,
};
use crate::caveat::Caveat;
use crate::finding::{Detail, Finding};
use crate::ledger::{Checkpoint, Leaf};
use crate::order::Order;
use crate::report::Report;
use crate::trust::Trust;

/// What the checker asks beyond the trust file. Times are Unix milliseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct Demands<'a> {
    /// An audit's own clock, or a bundle's date.
    pub now: u64,
    /// The head must be no older.
    pub not_before: Option<u64>,
    /// The log must extend its own among them, and its name must still have the registrations that any of them saw.
    pub kept: Option<&'a KeptHeads>,
    /// The lack of a fresh quorum is only a warning.
    pub allow_unwitnessed: bool,
}

/// Why a bundle cannot be held against the kept heads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    NoProof,
    /// The heads were kept after it was made.
    Older,
    /// Its proof is not cut where the kept head ends, and its rows do not make up for that.
    NotCut,
}

pub struct HeadCheck<'a> {
    trust: &'a Trust,
    registration: &'a Registration,
    evidence: &'a Evidence,
    scope: Scope,
    demands: Demands<'a>,
    kept: Kept<'a>,
    /// The operator's proof, if it holds in itself.
    proven: Option<(&'a Proof, Filling)>,
    highest_seen: Option<u32>,
    /// The highest index of each head from before a restore, and how many entries up to it are there now.
    recovered: Vec<(u32, u64)>,
}

impl<'a> HeadCheck<'a> {
    pub fn new(
        trust: &'a Trust,
        registration: &'a Registration,
        evidence: &'a Evidence,
        scope: Scope,
        demands: Demands<'a>,
    ) -> Self {
        let kept = demands.kept.map(|all| Kept::of(all, registration, trust)).unwrap_or_default();
        let heads = || evidence.witnessed.iter().chain(kept.own.map(|kept| &kept.head));
        let cuts = heads().flat_map(|head| head.cuts()).collect();
        let recovered = heads().flat_map(|head| head.former_ends()).map(|index| (index, 0)).collect();
        let proof = evidence.proof.as_ref().filter(|proof| holds_in_itself(proof, registration));
        let proven = proof.map(|proof| (proof, Filling::new(&proof.subtrees, &scope, proof.head.size(), cuts)));
        Self { trust, registration, evidence, scope, demands, kept, proven, highest_seen: None, recovered }
    }

    /// Takes each segment once.
    pub fn see(&mut self, rows: &Rows) {
        self.highest_seen = self.highest_seen.max(rows.highest_index);
        for (highest, count) in &mut self.recovered {
            *count += rows.count_up_to(*highest);
        }
        if let Some((_, filling)) = &mut self.proven {
            filling.see(rows, &self.scope);
        }
    }

    /// Whether a quorum vouches for the device's leaves under this checkpoint. If so, a row that names a leaf there
    /// has it, or [`Self::finish`] gives a finding.
    pub fn is_witnessed_under(&self, checkpoint: &Checkpoint) -> bool {
        let is_linked = self.proven.as_ref().is_some_and(|(proof, _)| proof.extends(checkpoint));
        let votes = self.votes();
        is_linked && !votes.convict() && votes.quorum().is_some_and(|quorum| quorum.size >= checkpoint.size())
    }

    /// Whether a quorum vouches for this order among the device's records.
    pub fn has_witnessed(&self, order: &Order) -> bool {
        let votes = self.votes();
        let size = votes.quorum().filter(|_| !votes.convict()).map_or(0, |quorum| quorum.size);
        self.proven.iter().flat_map(|(proof, _)| proof.orders()).any(|(leaf, known)| leaf < size && known == order)
    }

    /// After the last segment: why an honest bundle may fail to extend the kept heads. [`Self::finish`] would call that
    /// a mismatch, so such a bundle is refused first.
    pub fn obstacle(&self) -> Option<Obstacle> {
        if self.extends_kept() {
            return None;
        }
        let Some((proof, filling)) = &self.proven else { return Some(Obstacle::NoProof) };
        let is_cut = |kept: &KeptHead| {
            filling.tree_at(kept.head.size()).is_some()
                || filling.misfits().next().is_some()
                || self.ends_among_expired(kept.head.size()) && proof.extends(&kept.head.checkpoint)
        };
        match self.kept.are_newer_than(&proof.head) {
            true => Some(Obstacle::Older),
            false => self.kept.own.filter(|kept| !is_cut(kept)).map(|_| Obstacle::NotCut),
        }
    }

    /// What only the checker's own list of ledger keys shows, so that no exporter's report can hold it.
    pub fn about_ledger_keys(&self) -> Vec<Caveat> {
        let Some((Proof { head, .. }, _)) = &self.proven else { return Vec::new() };
        let is_known = head.checkpoint.is_in_keeping_of(head.signer(), self.trust);
        let earlier = self.trust.origin_before(head.checkpoint.origin());
        let unexplained = earlier.filter(|_| self.votes().restores().next().is_none());
        let caveats = [
            (!is_known).then_some(Caveat::UnknownLedgerKey),
            unexplained.map(|origin| Caveat::EarlierLedger { origin }),
        ];
        caveats.into_iter().flatten().collect()
    }

    /// Adds completeness, findings and caveats to a finished report. `included` are all devices of the result.
    pub fn finish(&self, report: &mut Report, included: &[DeviceId]) {
        let votes = self.votes();
        self.report_cut_tail(report, &votes);
        let rows_fit = self.report_misfits(report);
        let has_false_proof = self.evidence.proof.is_some() && self.proven.is_none();
        let is_contradicted = has_false_proof || !self.extends_kept() || votes.convict();
        if is_contradicted {
            report_mismatch(report);
            self.lost_namesakes().for_each(|registered| report.caution(Caveat::OtherDevice { registered }));
        } else {
            for vote in votes.with(Agreement::Differs).chain(votes.with(Agreement::OtherLedger)) {
                report.caution(Caveat::WitnessDisagrees { witness: vote.witness.name.clone() });
            }
        }
        if self.kept.own.is_some_and(|kept| self.outlasts_expiry(&kept.head)) {
            report.caution(Caveat::KeptHeadExpired);
        }
        votes.restores().for_each(|former| self.report_restore(report, former));

        report.completeness = Completeness { not_covered: report.verdicts.total(), ..Completeness::default() };
        if rows_fit && !is_contradicted {
            self.vouch(report, &votes);
        }
        if report.completeness.basis != Basis::None {
            report.apply_explanations();
        }
        report.completeness.left_out = self.left_out(included);
        if !report.completeness.left_out.is_empty() {
            report.caution(Caveat::LeftOut { devices: report.completeness.left_out.clone() });
        }
    }

    fn votes(&self) -> Votes<'a> {
        let ours: Vec<_> = self.evidence.witnessed.iter().filter(|head| is_about(head, self.registration)).collect();
        Votes::new(self.trust, &ours, |head| match &self.proven {
            None => Agreement::Untested,
            Some((proof, _)) if !proof.extends(&head.checkpoint) => Agreement::OtherLedger,
            Some(_) if self.bears_out(head) => Agreement::BorneOut,
            Some(_) if self.outlasts_expiry(head) => Agreement::Untested,
            Some(_) => Agreement::Differs,
        })
    }

    fn extends_kept(&self) -> bool {
        self.kept.own.is_none_or(|kept| self.bears_out(&kept.head) || self.outlasts_expiry(&kept.head))
            && self.lost_namesakes().next().is_none()
    }

    /// Other devices that the checker audited under this name, unless the ledger still has what it had of the name.
    fn lost_namesakes(&self) -> impl Iterator<Item = DeviceId> {
        let is_there = |head: &Head| {
            self.proven.as_ref().is_some_and(|(proof, _)| starts_with(&proof.namesakes, head.holdings.namesakes))
        };
        self.kept.namesakes.iter().filter(move |kept| !is_there(&kept.head)).map(|kept| kept.head.device)
    }

    /// Whether the proof gives the device these very holdings at that head's size.
    fn bears_out(&self, head: &Head) -> bool {
        let Some((proof, filling)) = &self.proven else { return false };
        filling.tree_at(head.size()).is_some_and(|tree| holdings(proof, &tree, head.size()) == head.holdings)
    }

    fn report_cut_tail(&self, report: &mut Report, votes: &Votes) {
        let own = self.proven.iter().map(|(proof, _)| &proof.head).chain(self.kept.own.map(|kept| &kept.head));
        let held = own.map(|head| head.holdings).chain(votes.restores().map(|former| former.holdings));
        let highest = held.filter_map(|holdings| holdings.highest_index()).chain(votes.highest_index()).max();
        let Some(highest) = highest.filter(|highest| Some(*highest) > self.highest_seen) else { return };
        let tail = Finding::new(Detail::Missing, self.highest_seen.map_or(0, |seen| seen + 1), highest);
        let Some(tail) = tail.clipped(*self.scope.indexes.start(), *self.scope.indexes.end()) else { return };
        // A part of a log may end in a gap that a restart explains, so only the head's own last entry proves a cut.
        if tail.last_index == highest && !has_fault_at(report, highest, highest) {
            report.findings.push(tail);
        }
    }

    /// Whether there was none.
    fn report_misfits(&self, report: &mut Report) -> bool {
        let mut misfits = self.proven.iter().flat_map(|(_, filling)| filling.misfits()).peekable();
        let rows_fit = misfits.peek().is_none();
        if misfits.any(|misfit| !has_fault_at(report, misfit.lowest_index, misfit.highest_index)) {
            report_mismatch(report);
        }
        rows_fit
    }

    fn left_out(&self, included: &[DeviceId]) -> Vec<DeviceId> {
        let related = self.proven.iter().flat_map(|(proof, _)| proof.registrations());
        let trusted = related.filter(|(leaf, registration)| self.trust.counted_at(*leaf, registration));
        let mut devices: Vec<_> = trusted.map(|(_, registration)| registration.record().id()).collect();
        devices.extend(self.registration.profile().replaces.filter(|_| self.proven.is_some()));
        devices.retain(|device| !included.contains(device) && *device != self.registration.record().id());
        devices.sort_unstable();
        devices.dedup();
        devices
    }
}

fn is_about(head: &SignedHead, registration: &Registration) -> bool {
    head.device == registration.record().id() && head.name == NameHash::of(&registration.profile().name)
}

fn holdings(proof: &Proof, tree: &EntryTree, size: u64) -> Holdings {
    Holdings {
        entries: tree.root(),
        records: NumberedLeaf::chain(&proof.records, size),
        namesakes: NumberedLeaf::chain(&proof.namesakes, size),
    }
}

/// Whether its head is about this very registration, and its parts add up to that head. Who signed the head matters
/// only where nobody else vouches for the log.
fn holds_in_itself(proof: &Proof, registration: &Registration) -> bool {
    let head = &proof.head;
    let own = Leaf::Registration(registration.encode());
    let numbers = proof.records.iter().chain(&proof.namesakes).map(|numbered| numbered.number);
    is_about(head, registration)
        && proof.records.iter().any(|record| record.leaf == own)
        && numbers.chain(head.holdings.entries.map(|root| root.last_leaf)).all(|number| number < head.size())
        && EntryTree::of(&proof.subtrees).is_some_and(|tree| holdings(proof, &tree, head.size()) == head.holdings)
}

fn starts_with(leaves: &[NumberedLeaf], former: Chain) -> bool {
    (0..=leaves.len()).any(|count| NumberedLeaf::chain(&leaves[..count], u64::MAX) == former)
}

/// Whether the report has a better account already of what is wrong at these indexes.
fn has_fault_at(report: &Report, first: u32, last: u32) -> bool {
    let is_about_rows = |finding: &&Finding| matches!(finding.detail, Detail::Missing | Detail::Tampered { .. });
    report.findings.iter().filter(is_about_rows).any(|finding| finding.clipped(first, last).is_some())
}

fn report_mismatch(report: &mut Report) {
    if !report.findings.iter().any(|finding| matches!(finding.detail, Detail::LedgerMismatch { .. })) {
        report.findings.push(report.past_the_end(Detail::LedgerMismatch { leaf: None }));
    }
}
