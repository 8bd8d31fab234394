//! Choosing the rows of a stored segment that a bundle needs, and the answers that decide them with no ComC.

use anyhow::{Context, Result};
use sealtrail_protocol::{Answer, Claim, Selector, Subject};
use sealtrail_verifier::judge::{Evidence, Policy, stored_receipt_signers};
use sealtrail_verifier::segment::{Content, Row};
use sealtrail_verifier::{Comcs, Decision, FalseAnswer, Judge, Judgement, Segment, Standing, Trust};

use super::range::onwards;
use super::{Error, prove, redact};
use crate::evidence::Record;
use crate::head::Head;
use crate::{FalseCommitment, IndexRange, Source};

/// A row on its way into a bundle.
pub struct Item {
    pub row: Row,
    pub claim: Claim,
    pub decision: Decision,
    /// Otherwise it is here only because the receipt cannot be checked without it.
    pub is_wanted: bool,
}

impl Item {
    /// No ComC can be asked about an x that is known only by its hash.
    fn can_be_asked_about(&self) -> bool {
        self.is_wanted
            && !matches!(self.row.content, Content::Lost(_))
            && !matches!(self.claim.selector, Selector::Hashed(_))
    }
}

pub struct Selection<'a> {
    trust: &'a Trust,
    head: &'a Head,
    withhold: &'a [IndexRange],
    /// Those of them in which no entry of the range has been met yet.
    unmatched: Vec<IndexRange>,
    /// The range out to its verified neighbours, and the single indexes beyond that bear on its findings.
    spans: Vec<IndexRange>,
    policy: Policy,
}

impl<'a> Selection<'a> {
    pub fn new(source: &mut dyn Source, trust: &'a Trust, head: &'a Head, withhold: &'a [IndexRange]) -> Result<Self> {
        let range = head.statement.indexes;
        let parameters = head.registration.record().parameters();
        let (before, after) = source.neighbours(range.inclusive())?;
        let mut spans = vec![IndexRange { first: before.unwrap_or(range.first), last: after.unwrap_or(range.last) }];
        // The record that ends the range's last epoch may deny that entries of the range were ever made.
        spans.extend((range.last | (parameters.epoch_length - 1)).checked_add(1).map(IndexRange::at));
        if !parameters.scheme.is_forward_secure() {
            spans.extend(source.first_fork()?.map(IndexRange::at));
        }
        let policy = Policy { believe_retired: true, ..Policy::default() };
        Ok(Self { trust, head, withhold, unmatched: withhold.to_vec(), spans, policy })
    }

    /// Hands `take` what the bundle holds of each stored segment, in order.
    pub fn walk(
        mut self,
        source: &mut dyn Source,
        mut take: impl FnMut(&[Record]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut next = self.first_wanted(0);
        while let Some(index) = next {
            let Some(segment) = source.segment(index)? else { break };
            next = onwards(index, &segment).and_then(|index| self.first_wanted(index));
            take(&self.records(source, segment)?)?;
        }
        // A slip of the finger in a range to withhold would disclose what was to be kept back.
        let Some(range) = self.unmatched.first() else { return Ok(()) };
        let exported = self.head.statement.indexes;
        Err(Error::BadRequest(format!("nothing can be withheld at {range}: {exported} has no entry there")))
    }

    /// The lowest index from `index` on that the bundle may need.
    fn first_wanted(&self, index: u32) -> Option<u32> {
        self.spans.iter().filter(|span| span.last >= index).map(|span| span.first.max(index)).min()
    }

    /// The stored false commitments that touch the range.
    pub fn false_commitments(&mut self, source: &mut dyn Source) -> Result<Vec<Record>> {
        Ok(source.false_commitments()?.into_iter().filter_map(|found| self.accuse(found)).collect())
    }

    /// What a bundle holds of a stored segment.
    fn records(&mut self, source: &mut dyn Source, segment: Segment) -> Result<Vec<Record>, Error> {
        let mut items = segment.rows.into_iter().map(|row| self.item(row)).collect::<Result<Vec<_>>>()?;
        if self.head.statement.version == 1
            && items.iter().any(|it| it.is_wanted && matches!(it.row.content, Content::Erased(_)))
        {
            return Err(Error::NeedsOrders);
        }
        if !items.iter().any(|item| item.is_wanted) {
            return Ok(Vec::new());
        }
        let exported = items.iter().filter(|item| self.is_in_range(item));
        let exported: Vec<_> = exported.map(|item| item.claim.index).collect();
        self.unmatched.retain(|range| !exported.iter().any(|index| range.contains(*index)));

        let mut records = Vec::new();
        let (receipt, commitments) = self.decide(source.comcs(), &mut items, segment.answers, &mut records);
        let mut items = arrange(items, &receipt.claims, self.head.checkpoint.size());
        let (proof, changed) = prove::rows(source, &self.head.checkpoint, &mut items)?;
        for (item, leaf) in changed.into_iter().map(|(at, leaf)| (&items[at], leaf)) {
            // A tampered row has its finding already.
            if self.is_in_range(item) && !matches!(item.decision, Decision::Tampered { .. }) {
                records.push(Record::ChangedLeaf { index: item.claim.index, leaf });
            }
        }
        let omitted = if items.iter().any(|item| self.is_in_range(item)) { segment.omitted } else { 0 };
        let rows = redact::rows(items, self.head, self.withhold);
        let answers = [receipt.answers, commitments].concat();
        records.push(Record::Segment { segment: Segment { rows, answers, omitted, next: None }, proof });
        Ok(records)
    }

    fn is_in_range(&self, item: &Item) -> bool {
        self.head.statement.indexes.contains(item.claim.index)
    }

    fn item(&self, row: Row) -> Result<Item> {
        let record = self.head.registration.record();
        let (claim, _) = row.open(record).context("a stored row is not an entry")?;
        let bears_on_gaps = row.leaf.is_some() || claim.index.is_multiple_of(record.parameters().epoch_length);
        let is_wanted = self.head.statement.indexes.contains(claim.index)
            || bears_on_gaps && self.spans.iter().any(|span| span.contains(claim.index));
        Ok(Item { row, claim, decision: Decision::Pending, is_wanted })
    }

    /// Decides the wanted rows. Gives the one receipt that a segment has room for, and the commitments.
    fn decide(
        &mut self,
        comcs: &mut dyn Comcs,
        items: &mut [Item],
        stored: Vec<Vec<u8>>,
        records: &mut Vec<Record>,
    ) -> (Evidence, Vec<Vec<u8>>) {
        let (stored_receipt, mut commitments) = self.sort_answers(stored, items);
        let (current, retired) = match self.stored_receipt(items, stored_receipt) {
            Some((receipt, true)) => (Some(receipt), None),
            Some((receipt, false)) => (None, Some(receipt)),
            None => (None, None),
        };
        current.iter().for_each(|receipt| apply(receipt, items));
        let mut receipts = Vec::from_iter(current);

        let undecided = positions(items, |item| item.decision == Decision::Pending && item.can_be_asked_about());
        let judgement = self.ask(comcs, items, &undecided, &commitments, records);
        undecided.iter().zip(judgement.decisions).for_each(|(at, decision)| items[*at].decision = decision);
        receipts.extend(judgement.receipts);
        commitments.extend(judgement.commitments.into_iter().flat_map(|evidence| evidence.answers));

        let wanted_in = |receipt: &Evidence| receipt.claims.iter().filter(|at| items[**at].is_wanted).count();
        if receipts.len() > 1 || receipts.iter().any(|receipt| wanted_in(receipt) < receipt.claims.len()) {
            let verified = positions(items, |item| item.decision == Decision::Verified && item.can_be_asked_about());
            receipts.extend(self.ask(comcs, items, &verified, &[], records).receipts);
        }
        let is_disproved = |at: &usize| matches!(items[*at].decision, Decision::Tampered { .. });
        let retired = retired.filter(|receipt| !receipt.claims.iter().any(is_disproved));
        // The last of equals wins, so a new receipt displaces one by retired ComCs, or one that needs rows from outside
        // the range.
        let best = retired.into_iter().chain(receipts).max_by_key(wanted_in);
        let best = best.unwrap_or(Evidence { claims: Vec::new(), answers: Vec::new() });
        apply(&best, items);
        (best, commitments)
    }

    /// Parts receipts from the commitments for wanted rows, and drops everything else.
    fn sort_answers(&self, stored: Vec<Vec<u8>>, items: &[Item]) -> (Vec<Vec<u8>>, Vec<Vec<u8>>) {
        let mut receipts = Vec::new();
        let mut commitments = Vec::new();
        for bytes in stored {
            let Ok(Answer { statement, .. }) = Answer::decode(&bytes) else { continue };
            if self.trust.comc(statement.comc).is_some_and(|comc| comc.standing() == Standing::Revoked) {
                continue;
            }
            match statement.subject {
                Subject::Receipt { .. } => receipts.push(bytes),
                Subject::Commitments { device, first, count, .. } if device == self.head.statement.device => {
                    let covers = |item: &Item| item.is_wanted && (first..first + count).contains(&item.claim.index);
                    commitments.extend(items.iter().any(covers).then_some(bytes));
                }
                _ => {}
            }
        }
        (receipts, commitments)
    }

    /// The stored receipt, if it holds and covers a wanted row, and whether its ComCs are in service.
    fn stored_receipt(&self, items: &[Item], answers: Vec<Vec<u8>>) -> Option<(Evidence, bool)> {
        let covered = positions(items, |item| item.row.in_receipt);
        let claims: Vec<_> = covered.iter().map(|at| items[*at].claim).collect();
        let signers = stored_receipt_signers(self.trust, self.head.registration.record(), &claims, &answers)?;
        let is_of_use = covered.iter().any(|at| items[*at].is_wanted);
        is_of_use.then(|| (Evidence { claims: covered, answers }, self.trust.are_in_service(&signers)))
    }

    /// Judges the rows at `chosen`. The receipts come back with positions among `items`.
    fn ask(
        &mut self,
        comcs: &mut dyn Comcs,
        items: &[Item],
        chosen: &[usize],
        stored: &[Vec<u8>],
        records: &mut Vec<Record>,
    ) -> Judgement {
        let (claims, record): (Vec<_>, _) =
            (chosen.iter().map(|at| items[*at].claim).collect(), self.head.registration.record());
        let mut judgement = Judge::new(self.trust, comcs, &claims, |_| record, self.policy.clone()).decide(stored);
        judgement.receipts.iter_mut().flat_map(|receipt| &mut receipt.claims).for_each(|at| *at = chosen[*at]);
        for (answer, covered) in judgement.false_answers.drain(..) {
            let first_index = claims[covered[0]].index;
            let last_index = claims[covered[covered.len() - 1]].index;
            records.extend(self.accuse(FalseCommitment { first_index, last_index, answer }));
        }
        judgement
    }

    fn accuse(&mut self, mut found: FalseCommitment) -> Option<Record> {
        let range = self.head.statement.indexes;
        let FalseAnswer { accusation, answers } = &mut found.answer;
        if found.last_index < range.first || found.first_index > range.last {
            return None;
        }
        self.policy.disputed.extend(accusation.other.into_iter().chain([accusation.comc]));
        // Bytes that are no answer certify nothing, and like an answer about another device they could name one.
        answers.retain(|bytes| match Answer::decode(bytes).map(|answer| answer.statement.subject) {
            Ok(Subject::Commitments { device, .. }) => device == self.head.statement.device,
            Ok(Subject::Receipt { .. }) => true,
            Err(_) => false,
        });
        Some(Record::FalseCommitment(found))
    }
}

fn apply(receipt: &Evidence, items: &mut [Item]) {
    receipt.claims.iter().for_each(|at| items[*at].decision = Decision::Verified);
}

fn positions(items: &[Item], is_chosen: impl Fn(&Item) -> bool) -> Vec<usize> {
    (0..items.len()).filter(|at| is_chosen(&items[*at])).collect()
}

/// The receipt's rows in its order, then the other wanted ones. A row that came after the checkpoint has no leaf yet.
fn arrange(items: Vec<Item>, receipt: &[usize], ledger_size: u64) -> Vec<Item> {
    let mut items: Vec<_> = items.into_iter().map(Some).collect();
    let mut arranged: Vec<_> = receipt.iter().filter_map(|at| items[*at].take()).collect();
    arranged.extend(items.into_iter().flatten().filter(|item| item.is_wanted));
    for (position, Item { row, is_wanted, .. }) in arranged.iter_mut().enumerate() {
        row.in_receipt = position < receipt.len();
        row.leaf = row.leaf.filter(|leaf| *is_wanted && *leaf < ledger_size);
        row.received = if *is_wanted { row.received } else { 0 };
    }
    arranged
}
