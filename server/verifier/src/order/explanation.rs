//! An officer's word that a finding has an innocent cause. It holds for the evidence that they saw, and for no more.

use std::collections::BTreeSet;

use sealtrail_protocol::Claim;
use sealtrail_protocol::codec::{FormatError, Reader, put_bytes, put_count};
use sealtrail_protocol::hash::short_hash;

use super::{Action, Indexes, OrderId, Orders};
use crate::finding::{Detail, Finding};

/// Tells one of the entries that stand at an index from the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct CopyId {
    pub index: u32,
    hash: [u8; 16],
}

impl CopyId {
    pub fn of(claim: &Claim) -> Self {
        Self { index: claim.index, hash: short_hash("copy", &[&claim.e, &claim.s]) }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation {
    pub finding: Finding,
    /// The forged entries of a `tampered` finding, or the sides of a fork.
    pub copies: Vec<CopyId>,
    /// The index after the last verified one that the officer saw.
    pub log_end: u32,
}

impl Explanation {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_bytes(out, &serde_json::to_vec(&self.finding).expect("every key is text"));
        out.extend(self.log_end.to_le_bytes());
        put_count(out, self.copies.len());
        for copy in &self.copies {
            out.extend(copy.index.to_le_bytes());
            out.extend(copy.hash);
        }
    }

    pub(super) fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        let finding = serde_json::from_slice::<Finding>(reader.bytes()?).ok();
        let finding = finding.filter(|finding| !finding.indexes().is_empty());
        let copy = |reader: &mut Reader| Ok(CopyId { index: reader.u32()?, hash: reader.array()? });
        Ok(Self {
            finding: finding.ok_or_else(|| reader.malformed("its finding is of no known kind, or runs backwards"))?,
            log_end: reader.u32()?,
            copies: (0..reader.u32()?).map(|_| copy(reader)).collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Signed {
    order: OrderId,
    finding: Finding,
    log_end: u32,
    /// The officer signed it after the last expiry, knowing that its evidence was gone.
    follows_expiry: bool,
}

/// A device's explanations that count, and what a check has met that they do not speak for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Explanations {
    signed: Vec<Signed>,
    copies: BTreeSet<CopyId>,
    tampered: Indexes,
    forked: Indexes,
    /// Where a finding of that kind has more to it than any officer saw.
    grown: Vec<Finding>,
    /// The indexes of leaves whose entries are gone.
    lost: BTreeSet<u32>,
    /// Findings whose evidence expired while they were not explained.
    expired: Vec<Finding>,
}

impl Explanations {
    pub(crate) fn of(orders: &Orders) -> Self {
        let mut all = Self::default();
        let expiry = orders.expiry();
        for filed in orders.all().iter().filter(|filed| filed.void.is_none() && !filed.is_released) {
            let Action::Explain(explanations) = &filed.order.action else { continue };
            let follows_expiry = expiry.is_none_or(|(expiry, _)| filed.order.audited.size > expiry.leaf);
            for Explanation { finding, copies, log_end } in explanations {
                if matches!(finding.detail, Detail::Silent { .. }) && orders.changes_duty_after(filed) {
                    continue;
                }
                all.signed.push(Signed { order: filed.id, finding: *finding, log_end: *log_end, follows_expiry });
                all.copies.extend(copies);
            }
        }
        let indexes_of = |kind| all.signed.iter().filter(move |it| it.finding.detail.kind() == kind);
        all.tampered = indexes_of("tampered").map(|it| it.finding.indexes()).collect();
        all.forked = indexes_of("fork").map(|it| it.finding.indexes()).collect();
        if let Some((_, expiry)) = expiry {
            all.expired = expiry.findings.iter().filter(|it| !expiry.explained.contains(it)).copied().collect();
        }
        all
    }

    /// Takes each entry that is decided.
    pub(crate) fn see(&mut self, claim: &Claim, is_genuine: bool) {
        let (explained, detail) = match is_genuine {
            true => (&self.forked, Detail::Fork { whole_device: false }),
            false => (&self.tampered, Detail::Tampered { genuine_present: false, cross_checked: false }),
        };
        if explained.contains(claim.index) && !self.copies.contains(&CopyId::of(claim)) {
            self.reopen(Finding::new(detail, claim.index, claim.index));
        }
    }

    pub(crate) fn see_loss(&mut self, index: u32) {
        self.lost.extend((!self.signed.is_empty()).then_some(index));
    }

    /// No finding of this kind that reaches these indexes is explained.
    pub fn reopen(&mut self, finding: Finding) {
        self.grown.extend((!self.signed.is_empty()).then_some(finding));
    }

    /// The latest of the orders that between them explain the whole of a finding, in a log that has verified up to `highest`.
    pub(crate) fn order_for(&self, finding: &Finding, highest: Option<u32>) -> Option<OrderId> {
        let meets = |other: &Finding| other.detail.kind() == finding.detail.kind() && other.overlaps(finding);
        let has_loss = self.lost.range(finding.indexes()).next().is_some();
        if !finding.can_be_explained() || has_loss || self.grown.iter().any(meets) {
            return None;
        }
        let has_expired = self.expired.iter().any(meets);
        let bears_on_it = |signed: &&Signed| {
            signed.finding.overlaps(finding)
                && signed.finding.detail.is_as_bad_as(&finding.detail)
                && (signed.follows_expiry || !has_expired)
                && !finding.hides_a_loss_from(signed.log_end, highest)
        };
        let explained: Indexes = self.signed.iter().filter(bears_on_it).map(|it| it.finding.indexes()).collect();
        let latest = self.signed.iter().rfind(bears_on_it)?;
        explained.covers(finding.indexes()).then_some(latest.order)
    }
}
