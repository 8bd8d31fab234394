//! Checking one device's whole log, segment by segment, on nobody's word but the trust file's.

mod held;
mod open;
mod ordered;
mod retired;

use std::ops::RangeInclusive;

use sealtrail_protocol::{Claim, Entry, FormatError, Registration, Selector};

use self::held::Held;
use self::open::Open;
pub use self::open::Opened;
use crate::caveat::Caveat;
use crate::compromise::{Declaration, Taint};
use crate::continuity::{Continuity, Marker, Sighting};
use crate::finding::{Counts, Detail, Finding, Verdict, coalesce};
use crate::head::Completeness;
use crate::judge::{Comcs, Decision, Judge, Offline, Policy};
use crate::ledger::{Checkpoint, EntryLeaf};
use crate::order::{Explanations, Orders};
use crate::pulse::{Health, Present, Pulse};
use crate::report::{LostSource, Report};
use crate::segment::{Content, Row, Segment};
use crate::standing::{KeyRole, Standing};
use crate::trust::{Trust, TrustError};

const MOST_LOST_SOURCES: usize = 100;

/// A distinct entry of a segment, with its verdict.
#[derive(Debug)]
pub struct Checked<'s> {
    pub row: &'s Row,
    pub claim: Claim,
    /// `None` when it is withheld or erased.
    pub entry: Option<Entry<'s>>,
    pub verdict: Verdict,
}

impl Checked<'_> {
    /// An order covers it, or it would be no entry but a gap.
    pub fn is_erased(&self) -> bool {
        matches!(self.row.content, Content::Erased(_))
    }
}

pub struct LogCheck<'a> {
    trust: &'a Trust,
    registration: &'a Registration,
    taint: Taint,
    /// The checker's own trust file says that the device's one key is stolen, and that key signs for the past too.
    doubts_past: bool,
    is_offline: bool,
    scope: RangeInclusive<u32>,
    policy: Policy,
    held: Held,
    orders: Orders,
    continuity: Continuity,
    pulse: Pulse,
    last_index: Option<u32>,
    last_pending: Option<u32>,
    last_in_scope: Option<u32>,
    needing_checkpoint: u64,
    report: Report,
}

impl<'a> LogCheck<'a> {
    /// `declarations` count beside those of the trust file.
    pub fn new(
        trust: &'a Trust,
        registration: &'a Registration,
        declarations: &[Declaration],
    ) -> Result<Self, TrustError> {
        let provisioner = trust.accept(registration)?;
        let record = registration.record();
        let parameters = *record.parameters();
        let mut report = Report {
            device: record.id(),
            name: registration.profile().name.clone(),
            scheme: parameters.scheme.to_string(),
            forward_secure: parameters.scheme.is_forward_secure(),
            comc_mode: trust.mode(parameters.shares),
            shares: parameters.shares,
            unburnt_shares: trust.unburnt_shares(parameters.shares),
            verdicts: Counts::default(),
            erased: 0,
            expired: 0,
            orders: Vec::new(),
            findings: Vec::new(),
            explained: Vec::new(),
            caveats: Vec::new(),
            highest_index: None,
            dropped: 0,
            lost_sources: Vec::new(),
            closed: false,
            under_checkpoint: None,
            completeness: Completeness::default(),
            explanations: Explanations::default(),
        };
        if provisioner == Standing::Retired {
            let key = registration.provisioner().to_string();
            report.caution(Caveat::RetiredKey { role: KeyRole::Provisioner, key });
        }
        Ok(Self {
            trust,
            registration,
            taint: Taint::of(record, trust.declarations.iter().chain(declarations)),
            doubts_past: Taint::of(record, &trust.declarations).from_leaf.is_some(),
            is_offline: false,
            scope: 0..=u32::MAX,
            policy: Policy::default(),
            held: Held::default(),
            orders: Orders::default(),
            continuity: Continuity::new(parameters, 0),
            pulse: Pulse::default(),
            last_index: None,
            last_pending: None,
            last_in_scope: None,
            needing_checkpoint: 0,
            report,
        })
    }

    /// Counts and reports only these indexes. Rows outside them serve to check the rest and to explain gaps.
    pub fn limit_to(&mut self, scope: RangeInclusive<u32>) {
        self.scope = scope;
    }

    /// Says that no ComC can be asked by design, so that the answers of merely retired ones count.
    pub fn work_offline(&mut self) {
        self.is_offline = true;
    }

    /// Counts retired ComCs like any other, as the tables and the report of a bundle of version 1 do.
    pub fn believe_retired(&mut self) {
        self.policy.believe_retired = true;
    }

    /// Wants an entry for each of these leaves, which are the device's under a kept checkpoint of this size. Call it
    /// before the first segment.
    pub fn expect_leaves(&mut self, leaves: Vec<(u64, EntryLeaf)>, size: u64) {
        self.held.await_leaves(leaves, size);
        self.report.under_checkpoint = Some(0);
    }

    /// Counts a row as covered by a kept checkpoint when its leaf's number is below `size`. The caller must have
    /// checked the inclusion of every row that has a number, in a tree that extends that checkpoint.
    pub fn hold_leaves_below(&mut self, size: u64) {
        self.held.hold_below(size);
        self.report.under_checkpoint = Some(0);
    }

    /// Says that this tree extends `checkpoint` too, which counts if a ComC was retired after it.
    pub fn link(&mut self, checkpoint: &Checkpoint) {
        self.held.link(checkpoint);
    }

    /// Says ahead that the report will be [forked](Report::is_forked), so that each entry's verdict shows it. The
    /// report's counts show it in any case. The caller must check that the fork is then found.
    pub fn expect_fork(&mut self) {
        self.taint.is_forked = true;
    }

    /// Adds a finding that was made elsewhere, such as a false answer that the backend met.
    pub fn note(&mut self, finding: Finding) {
        if let Detail::FalseCommitment(accusation) = finding.detail {
            self.policy.disputed.extend(accusation.other.into_iter().chain([accusation.comc]));
        }
        self.report.findings.push(finding);
    }

    /// Checks the next segment, and gives its distinct entries within the scope, in index order.
    pub fn segment<'s>(
        &mut self,
        segment: &'s Segment,
        comcs: &mut dyn Comcs,
    ) -> Result<Vec<Checked<'s>>, FormatError> {
        self.judge(self.open(segment)?, comcs)
    }

    /// The first half of [`LogCheck::segment`], which can run on many threads.
    pub fn open<'s>(&self, segment: &'s Segment) -> Result<Opened<'s>, FormatError> {
        Opened::new(self.trust, self.registration.record(), segment)
    }

    /// The second half, for a segment of this device that was opened under a trust file with the same ComCs.
    pub fn judge<'s>(&mut self, opened: Opened<'s>, comcs: &mut dyn Comcs) -> Result<Vec<Checked<'s>>, FormatError> {
        let Opened { segment, mut rows, signers, .. } = opened;
        if rows.first().is_some_and(|first| Some(first.claim.index) <= self.last_index) {
            return Err(FormatError::Malformed { what: "the log", why: "its segments are out of order" });
        }
        if rows.first().is_some_and(|first| first.claim.index < self.orders.cut()) {
            return Err(FormatError::Malformed {
                what: "the log",
                why: "it holds an entry that is said to have expired",
            });
        }
        self.pass_expired_leaves();
        let mut lost = self.place(&mut rows).into_iter().peekable();
        if signers.as_ref().is_some_and(|signers| self.policy.believe_retired || self.trust.are_in_service(signers)) {
            rows.iter_mut().filter(|open| open.in_receipt).for_each(|open| open.decision = Decision::Verified);
        }
        // No ComC can be asked about an x that is known only by its hash.
        let undecided = rows.iter_mut().filter(|open| open.is_undecided());
        let (hashed, others) = undecided.partition(|open| matches!(open.claim.selector, Selector::Hashed(_)));
        self.decide(others, &segment.answers, comcs);
        self.decide(hashed, &segment.answers, &mut Offline);
        self.decide_by_retired(&mut rows, signers.as_deref(), &segment.answers);
        self.cover(&mut rows);
        self.note_unfinished_erasures(&rows);
        self.report.verdicts.pending += u64::from(segment.omitted);

        let mut checked = Vec::with_capacity(rows.len());
        for open in &rows {
            while let Some(index) = lost.next_if(|index| *index <= open.claim.index) {
                self.lose(index);
            }
            checked.extend(self.sight(open));
            self.last_index = Some(open.claim.index);
        }
        Ok(checked)
    }

    /// `present` is given for a device that should still be heard from.
    pub fn finish(mut self, present: Option<Present>) -> Report {
        self.pass_expired_leaves();
        self.count_expired();
        for (_, leaf) in self.held.take_through(u32::MAX) {
            self.lose(leaf.index);
        }
        self.take_pulse(present);
        let mut report = self.report;
        let (first, last) = self.scope.into_inner();
        let (mut findings, mut undecided) = self.continuity.finish_with_undecided();
        // If that entry verifies, the log went on past the scope's end.
        let last_filled = report.highest_index.max(self.last_in_scope);
        if self.last_pending > Some(last) && last_filled < Some(last) {
            undecided.push(last_filled.map_or(0, |filled| filled + 1)..=last);
        }
        for gap in undecided.iter().filter(|gap| *gap.start() <= last && first <= *gap.end()) {
            let first_index = first.max(*gap.start());
            let last_index = last.min(*gap.end());
            report.caution(Caveat::UndecidedGap { first_index, last_index });
        }
        if self.needing_checkpoint > 0 {
            report.caution(Caveat::NeedsCheckpoint { entries: self.needing_checkpoint });
        }

        findings.append(&mut report.findings);
        let in_scope = |finding: Finding| match finding.detail {
            Detail::Fork { whole_device: true } | Detail::LedgerMismatch { .. } => Some(finding),
            _ => finding.clipped(first, last),
        };
        report.findings = coalesce(findings.into_iter().filter_map(in_scope).collect());
        if report.is_forked() {
            report.verdicts.after_compromise += std::mem::take(&mut report.verdicts.verified);
        }
        report
    }

    /// Finds each row's place in the ledger, and gives the indexes of the held leaves that meet no row, in order.
    fn place(&mut self, rows: &mut [Open]) -> Vec<u32> {
        let mut lost = Vec::new();
        for copies in rows.chunk_by_mut(|a, b| a.claim.index == b.claim.index) {
            let mut leaves = self.held.take_through(copies[0].claim.index);
            for open in copies {
                let ours = leaves.extract_if(.., |(_, leaf)| leaf.holds(&open.claim));
                open.place = self.held.place(ours.map(|(number, _)| number).min(), open.row.leaf);
            }
            lost.extend(leaves.iter().map(|(_, leaf)| leaf.index));
        }
        lost
    }

    /// Turns to the ComCs in service: their live answers, and then their stored commitments.
    fn decide(&mut self, undecided: Vec<&mut Open>, stored: &[Vec<u8>], comcs: &mut dyn Comcs) {
        let claims: Vec<_> = undecided.iter().map(|open| open.claim).collect();
        let record = self.registration.record();
        let judgement = Judge::new(self.trust, comcs, &claims, |_| record, self.policy.clone()).decide(stored);
        undecided.into_iter().zip(judgement.decisions).for_each(|(open, decision)| open.decision = decision);
        for (false_answer, covered) in judgement.false_answers {
            let first = claims[covered[0]].index;
            let last = claims[covered[covered.len() - 1]].index;
            self.note(Finding::new(Detail::FalseCommitment(false_answer.accusation), first, last));
        }
    }

    /// Gives a row its verdict, and counts it if it is in scope.
    fn sight<'s>(&mut self, open: &Open<'s>) -> Option<Checked<'s>> {
        let Open { row, claim, entry, decision, place, .. } = *open;
        if open.is_lost() || open.is_erased() && open.order.is_none() {
            self.lose(claim.index);
            return None;
        }
        let is_held = place.held.is_some();
        let is_tainted = self.taint.covers(claim.index, place.claimed);
        let anybody_can_sign = self.report.unburnt_shares == 0 && !is_held;
        // A backend can lend a thief's entry any number, in a tree of its own if need be.
        let thief_can_sign = self.doubts_past && !is_held && !is_tainted;
        let verdict = Verdict::of(decision, is_tainted, anybody_can_sign || thief_can_sign);

        let sighting = match decision {
            Decision::Verified if !anybody_can_sign => {
                let marker = entry.as_ref().map_or(Marker::None, Marker::of);
                self.hear(open, marker);
                Sighting::Verified { e: claim.e, marker, tainted: self.taint.declares(claim.index, place.claimed) }
            }
            Decision::Tampered { cross_checked } => Sighting::Tampered { cross_checked },
            _ => {
                self.last_pending = Some(claim.index);
                Sighting::Pending
            }
        };
        self.continuity.push(claim.index, sighting);
        if sighting != Sighting::Pending {
            self.report.explanations.see(&claim, decision == Decision::Verified);
        }
        if !self.scope.contains(&claim.index) {
            return None;
        }
        self.last_in_scope = Some(claim.index);
        if let Some(order) = open.order {
            *self.report.orders[order].entries.get_or_insert(0) += 1;
        }
        if open.is_erased() && verdict == Verdict::Verified {
            self.report.erased += 1;
        } else {
            self.report.verdicts.add(verdict, 1);
            self.report.under_checkpoint.iter_mut().for_each(|count| *count += u64::from(is_held));
        }
        let is_held_back = decision == Decision::Verified && verdict == Verdict::Pending;
        self.needing_checkpoint += u64::from(is_held_back || open.needs_checkpoint);
        Some(Checked { row, claim, entry, verdict })
    }

    /// A leaf at this index has no entry.
    fn lose(&mut self, index: u32) {
        self.continuity.push(index, Sighting::Lost);
        self.report.explanations.see_loss(index);
    }

    fn hear(&mut self, open: &Open, marker: Marker) {
        self.report.highest_index = Some(open.claim.index);
        self.report.closed = marker == Marker::Close;
        let header = open.entry.map(|entry| entry.header);
        self.pulse.hear(header, open.row.received, matches!(marker, Marker::Restart(_)));
        let index = open.claim.index;
        let Some(entry) = open.entry.filter(|_| self.scope.contains(&index)) else { return };
        self.report.dropped += entry.dropped().map_or(0, u64::from);
        let source = entry.loss().and_then(|loss| loss.source);
        let sources = &mut self.report.lost_sources;
        sources.extend(source.filter(|_| sources.len() < MOST_LOST_SOURCES).map(|source| LostSource { index, source }));
    }

    fn take_pulse(&mut self, present: Option<Present>) {
        let promised = self.registration.profile().heartbeat_seconds;
        let duty = self.orders.duty();
        // An entry that is still pending may be the heartbeat.
        if self.report.closed || self.report.verdicts.pending > 0 {
            return;
        }
        let Some(index) = self.report.highest_index else {
            if present.is_some_and(|present| duty.finds_silent(promised, None, present)) {
                self.note(Finding::new(Detail::Silent { last_heard: 0 }, 0, 0));
            } else if duty.heartbeat_seconds(promised) > 0 && duty.awaited_from().is_some() {
                self.report.caution(Caveat::NeverHeard);
            }
            return;
        };
        match present.map_or(Health::Alive, |present| self.pulse.health(duty, promised, present)) {
            Health::Alive => {}
            Health::Silent { last_heard } => self.note(Finding::new(Detail::Silent { last_heard }, index, index)),
            Health::BackendWasAway => self.report.caution(Caveat::BackendWasAway),
            Health::Stale { signed_at } => self.report.caution(Caveat::Stale { signed_at }),
        }
    }
}
