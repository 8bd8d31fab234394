//! From evidence to verdicts and tables. The exporter and the checker both run this, so they cannot differ.

use sealtrail_protocol::{Answer, DeviceId, Subject};
use sealtrail_verifier::head::{Demands, HeadCheck, Rows};
use sealtrail_verifier::ledger::{Checkpoint, Hash};
use sealtrail_verifier::log_check::{Checked, Opened};
use sealtrail_verifier::{Caveat, Detail, Finding, LogCheck, Offline, Report, Trust, UnsignedExplanation, Verdict};

use crate::FalseCommitment;
use crate::bag::EVIDENCE;
use crate::evidence::Record;
use crate::fault::Stop;
use crate::head::Head;
use crate::multiproof::Leaves;
use crate::report::tables::Lines;
use crate::scrutiny::Scrutiny;

/// What the evidence shows beside verdicts and findings.
#[derive(Debug, Clone, Default)]
pub struct Tally {
    /// Distinct entries within the range, and some kinds of them.
    pub entries: u64,
    pub withheld: u64,
    pub in_ledger: u64,
    /// Entries whose signatures hold, and which the checkpoint does not cover.
    pub genuine_outside_ledger: u64,
    pub under_other_party: u64,
    pub under_stamp: u64,
    /// The lowest and the highest index, and the earliest and the latest arrival time.
    pub indexes: Option<(u32, u32)>,
    pub received: Option<(u64, u64)>,
    /// Entries outside the range whose leaves the bundle proves.
    pub proven_before: u64,
    pub proven_after: u64,
    pub has_row_after: bool,
    /// False commitments whose certificates do not name the device.
    pub operators_claims: Vec<Finding>,
}

/// The trust under which the exporter says that it wrote the tables: the checker's keys, with the exporter's doubts.
pub fn as_stated(trust: &Trust, head: &Head) -> Trust {
    let mut stated = trust.without_doubts();
    stated.burnt_shares = head.statement.basis.burnt_shares.iter().copied().filter(|share| *share > 0).collect();
    let particulars = head.statement.particulars.as_ref();
    stated.witnesses = particulars.map(|it| it.witnesses.clone()).unwrap_or_default();
    stated.witness_quorum = particulars.and_then(|it| it.witness_quorum);
    stated.max_head_age_seconds = particulars.and_then(|it| it.max_head_age_seconds);
    stated.officers = particulars.map(|it| it.officers.clone()).unwrap_or_default();
    if let Some(retired) = particulars.map(|it| &it.retired_keys) {
        stated.provisioners.iter_mut().for_each(|it| it.retired = retired.contains(&it.key.to_string()));
        stated.ledger_keys.iter_mut().for_each(|it| it.retired = retired.contains(&it.key));
    }
    stated
}

/// The checks of one log under one trust file.
struct View<'a> {
    log: LogCheck<'a>,
    heads: HeadCheck<'a>,
    unsigned: &'a [UnsignedExplanation],
}

impl<'a> View<'a> {
    fn new(head: &'a Head, trust: &'a Trust, demands: Demands<'a>) -> Result<Self, Stop> {
        let mut log = LogCheck::new(trust, &head.registration, &head.declarations())?;
        log.limit_to(head.statement.indexes.inclusive());
        let demands = Demands { now: head.statement.exported_at, ..demands };
        let mut heads = HeadCheck::new(trust, &head.registration, &head.heads, head.statement.scope(), demands);
        let orders = head.orders(trust);
        heads.obey(&orders);
        log.obey(orders);
        let unsigned = head.statement.particulars.as_ref().map_or(&[][..], |it| &it.explanations);
        Ok(Self { log, heads, unsigned })
    }

    fn finish(self, included: &[DeviceId]) -> Report {
        // Whether a device has fallen silent depends on the present, of which a bundle knows nothing.
        let mut report = self.log.finish(None);
        self.heads.finish(&mut report, included);
        report.note_unsigned(self.unsigned);
        report
    }
}

pub struct Examiner<'a> {
    head: &'a Head,
    trust: &'a Trust,
    stated: View<'a>,
    /// The checker's own view, where its trust file doubts more, or less, than the exporter's did.
    own: Option<View<'a>>,
    scrutiny: Scrutiny<'a>,
    tally: Tally,
}

pub struct Examined {
    pub stated: Report,
    pub own: Option<Report>,
    /// What only a bundle can give rise to.
    pub caveats: Vec<Caveat>,
    pub tally: Tally,
}

impl Examined {
    pub fn own_report(&self) -> &Report {
        self.own.as_ref().unwrap_or(&self.stated)
    }

    /// Whether the log is said to go on past the range, and yet no verified entry shows how the range ends.
    pub fn has_open_end(&self, head: &Head) -> bool {
        head.statement.entries_after > 0 && self.stated.highest_index < Some(head.statement.indexes.last)
    }
}

impl<'a> Examiner<'a> {
    /// `stated` comes from [`as_stated`].
    pub fn new(head: &'a Head, stated: &'a Trust) -> Result<Self, Stop> {
        let mut check = View::new(head, stated, Demands::default())?;
        check.log.believe_retired();
        if head.statement.forked {
            check.log.expect_fork();
        }
        Ok(Self {
            head,
            trust: stated,
            stated: check,
            own: None,
            scrutiny: Scrutiny::new(head),
            tally: Tally::default(),
        })
    }

    /// Judges under `trust` too. `held` is the checker's own checkpoint, which the bundle's is proven to extend.
    pub fn also_under(
        &mut self,
        trust: &'a Trust,
        held: Option<&Checkpoint>,
        demands: Demands<'a>,
    ) -> Result<(), Stop> {
        let has_own_doubts = trust != self.trust || trust.comcs.iter().any(|comc| comc.retired);
        let has_demands = demands.kept.is_some() || demands.not_before.is_some() || demands.allow_unwitnessed;
        if !has_own_doubts && !has_demands && held.is_none() {
            return Ok(());
        }
        let own = &mut self.own.insert(View::new(self.head, trust, demands)?).log;
        own.work_offline();
        self.head.checkpoints().for_each(|checkpoint| own.link(checkpoint));
        if let Some(held) = held {
            own.hold_leaves_below(held.size());
        }
        Ok(())
    }

    /// Checks the next records, on all cores, and gives the lines of the tables for them.
    pub fn examine(&mut self, records: &[Record]) -> Result<Vec<Lines>, Stop> {
        let opened = on_all_cores(records, |record| self.open(record));
        let mut segments = Vec::new();
        for (record, opened) in records.iter().zip(opened) {
            match *record {
                Record::FalseCommitment(ref found) => self.accuse(found),
                Record::ChangedLeaf { index, leaf } => {
                    self.note(Finding::new(Detail::LedgerMismatch { leaf: Some(leaf) }, index, index));
                }
                Record::Segment { .. } => {}
            }
            if let Some((opened, rows)) = opened? {
                self.see_leaves(&rows);
                segments.push(self.judge(opened)?);
            }
        }
        Ok(on_all_cores(&segments, |checked| Lines::of(checked)))
    }

    pub fn entries(&self) -> u64 {
        self.tally.entries
    }

    /// Under the checker's own trust file and kept heads.
    pub fn heads(&self) -> &HeadCheck<'a> {
        &self.own.as_ref().unwrap_or(&self.stated).heads
    }

    /// `included` are all devices of the bundle.
    pub fn finish(self, included: &[DeviceId]) -> Examined {
        Examined {
            stated: self.stated.finish(included),
            own: self.own.map(|own| own.finish(included)),
            caveats: self.scrutiny.caveats(),
            tally: self.tally,
        }
    }

    /// Opens a segment and checks its inclusion proof.
    fn open<'s>(&self, record: &'s Record) -> Result<Option<(Opened<'s>, Rows)>, Stop> {
        let Record::Segment { segment, proof } = record else { return Ok(None) };
        let opened = self.stated.log.open(segment).map_err(|error| Stop::format(EVIDENCE, error))?;
        let rows = Rows::new(&segment.rows, opened.claims());
        let leaves: Leaves = rows.leaves().iter().map(|leaf| (leaf.first_leaf, Hash(leaf.hash))).collect();
        if !leaves.are_in(&self.head.checkpoint, proof) {
            let first = opened.claims().first().map_or(0, |claim| claim.index);
            return Err(Stop::fault(EVIDENCE, format_args!("the inclusion proof of the entries near {first} fails")));
        }
        Ok(Some((opened, rows)))
    }

    fn see_leaves(&mut self, rows: &Rows) {
        let range = self.head.statement.indexes;
        for leaf in rows.leaves() {
            self.tally.proven_before += u64::from(leaf.lowest_index < range.first);
            self.tally.proven_after += u64::from(leaf.lowest_index > range.last);
        }
        self.own.iter_mut().chain([&mut self.stated]).for_each(|view| view.heads.see(rows));
    }

    fn judge<'s>(&mut self, opened: Opened<'s>) -> Result<Vec<Checked<'s>>, Stop> {
        let malformed = |error| Stop::format(EVIDENCE, error);
        self.tally.has_row_after |= opened.claims().iter().any(|claim| claim.index > self.head.statement.indexes.last);
        let own =
            self.own.as_mut().map(|own| own.log.judge(opened.clone(), &mut Offline)).transpose().map_err(malformed)?;
        let checked = self.stated.log.judge(opened, &mut Offline).map_err(malformed)?;
        // The exporter chooses the doubts behind the stated verdicts, so those must not excuse anything.
        own.as_ref().unwrap_or(&checked).iter().try_for_each(|checked| self.scrutiny.see(checked))?;
        checked.iter().for_each(|checked| self.count(checked));
        Ok(checked)
    }

    fn count(&mut self, checked: &Checked) {
        let head = self.head;
        let tally = &mut self.tally;
        let index = checked.claim.index;
        let received = checked.row.received;
        let is_genuine = matches!(checked.verdict, Verdict::Verified | Verdict::AfterCompromise);
        tally.withheld += u64::from(checked.entry.is_none() && !checked.is_erased());
        tally.entries += 1;
        tally.genuine_outside_ledger += u64::from(is_genuine && checked.row.leaf.is_none());
        tally.indexes = Some((tally.indexes.map_or(index, |(first, _)| first), index));
        if let Some(leaf) = checked.row.leaf {
            tally.in_ledger += 1;
            tally.under_other_party += u64::from(head.other_party.as_ref().is_some_and(|other| leaf < other.size()));
            tally.under_stamp += u64::from(head.stamped.as_ref().is_some_and(|(stamped, _)| leaf < stamped.size()));
            let (earliest, latest) = tally.received.unwrap_or((received, received));
            tally.received = Some((earliest.min(received), latest.max(received)));
        }
    }

    fn accuse(&mut self, found: &FalseCommitment) {
        let record = self.head.registration.record();
        let detail = Detail::FalseCommitment(found.answer.substantiated(self.trust, record));
        let finding = Finding::new(detail, found.first_index, found.last_index);
        if !names_its_entries(found, record.id()) {
            self.tally.operators_claims.push(finding);
        }
        self.note(finding);
    }

    fn note(&mut self, finding: Finding) {
        self.own.iter_mut().chain([&mut self.stated]).for_each(|view| view.log.note(finding));
    }
}

fn on_all_cores<'a, T: Sync, U: Send>(items: &'a [T], work: impl Fn(&'a T) -> U + Send + Sync) -> Vec<U> {
    #[cfg(feature = "os")]
    use rayon::prelude::*;
    #[cfg(feature = "os")]
    let items = items.par_iter();
    #[cfg(not(feature = "os"))]
    let items = items.iter();
    items.map(work).collect()
}

/// Whether the answer itself is about these indexes of this device. A receipt names nobody.
fn names_its_entries(found: &FalseCommitment, id: DeviceId) -> bool {
    let answer = found.answer.answers.first().and_then(|bytes| Answer::decode(bytes).ok());
    matches!(answer.map(|answer| answer.statement.subject), Some(Subject::Commitments { device, first, count, .. })
        if device == id && first <= found.first_index && found.last_index - first < count)
}
