//! What an order keeps of the entries that it lets expire. It speaks for all below its cut, earlier expiries included.

use sealtrail_protocol::Parameters;
use sealtrail_protocol::codec::{FormatError, Reader, put_bytes, put_count};
use serde::{Deserialize, Serialize};

use crate::continuity::Continuity;
use crate::finding::{Detail, Finding};
use crate::head::Subtree;
use crate::segment::INDEXES;

/// A subtree of the entry tree, and how many of that tree's leaves come before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placed {
    pub position: u64,
    pub subtree: Subtree,
}

impl Placed {
    /// The position after its last leaf.
    pub fn end(&self) -> u64 {
        self.position.saturating_add(self.subtree.count)
    }
}

/// The verified entry with the highest index below a cut.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LastEntry {
    pub index: u32,
    /// Unix milliseconds.
    pub received: u64,
    pub is_close: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Expiry {
    /// The cut: the lowest index that stays.
    pub below: u32,
    /// The largest that hold only expired leaves, from left to right.
    pub subtrees: Vec<Placed>,
    pub last: Option<LastEntry>,
    /// The device's own count of the entries that it dropped there.
    pub dropped: u64,
    /// Those that stood below the cut. A gap after `last` is left out, since what follows it may yet explain it.
    pub findings: Vec<Finding>,
    /// Those of them that were explained, with all their evidence, when the officer signed.
    pub explained: Vec<Finding>,
}

/// A finding in an order's JSON.
#[derive(Serialize, Deserialize)]
struct Carried {
    #[serde(flatten)]
    finding: Finding,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    explained: bool,
}

impl Expiry {
    /// A cut is a multiple of this, so that it parts no segment and no epoch.
    pub fn step(parameters: &Parameters) -> u32 {
        parameters.epoch_length.max(INDEXES)
    }

    /// How many leaves expire.
    pub fn count(&self) -> u64 {
        self.subtrees.iter().fold(0, |count, placed| count.saturating_add(placed.subtree.count))
    }

    pub fn has(&self, subtree: &Subtree) -> bool {
        let at = self.subtrees.binary_search_by_key(&subtree.first_leaf, |placed| placed.subtree.first_leaf);
        at.is_ok_and(|at| self.subtrees[at].subtree == *subtree)
    }

    /// Goes on as if it had seen the expired entries. It does not repeat their [findings](Self::findings).
    pub fn continuity(&self, parameters: Parameters) -> Continuity {
        let tampered = self.findings.iter().filter(|finding| matches!(finding.detail, Detail::Tampered { .. }));
        Continuity::after(parameters, self.last, tampered.copied())
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.below.to_le_bytes());
        put_count(out, self.subtrees.len());
        for Placed { position, subtree } in &self.subtrees {
            out.extend(position.to_le_bytes());
            out.extend(subtree.encode());
        }
        out.push(self.last.is_some().into());
        if let Some(LastEntry { index, received, is_close }) = self.last {
            out.extend(index.to_le_bytes());
            out.extend(received.to_le_bytes());
            out.push(is_close.into());
        }
        out.extend(self.dropped.to_le_bytes());
        let carried = self.findings.iter().map(|it| Carried { finding: *it, explained: self.explained.contains(it) });
        put_bytes(out, &serde_json::to_vec(&Vec::from_iter(carried)).expect("every key is text"));
    }

    pub fn read(reader: &mut Reader) -> Result<Self, FormatError> {
        let placed = |reader: &mut Reader| Ok(Placed { position: reader.u64()?, subtree: Subtree::read(reader)? });
        let last = |reader: &mut Reader| {
            Ok(LastEntry { index: reader.u32()?, received: reader.u64()?, is_close: reader.flag()? })
        };
        let mut expiry = Self {
            below: reader.u32()?,
            subtrees: (0..reader.u32()?).map(|_| placed(reader)).collect::<Result<_, _>>()?,
            last: reader.flag()?.then(|| last(reader)).transpose()?,
            dropped: reader.u64()?,
            ..Self::default()
        };
        let carried: Vec<Carried> =
            serde_json::from_slice(reader.bytes()?).map_err(|_| reader.malformed("its findings cannot be read"))?;
        expiry.findings = carried.iter().map(|it| it.finding).collect();
        expiry.explained = carried.iter().filter(|it| it.explained).map(|it| it.finding).collect();
        if expiry.is_consistent() { Ok(expiry) } else { Err(reader.malformed("its expiry contradicts itself")) }
    }

    fn is_consistent(&self) -> bool {
        let is_aligned =
            |it: &Placed| it.subtree.count.is_power_of_two() && it.position.is_multiple_of(it.subtree.count);
        let is_before = |a: &Placed, b: &Placed| a.end() <= b.position && a.subtree.last_leaf < b.subtree.first_leaf;
        let highest = self.subtrees.iter().map(|placed| placed.subtree.highest_index).max();

        self.below.is_multiple_of(INDEXES)
            && highest < Some(self.below)
            && highest == self.last.map(|last| last.index)
            && self.subtrees.iter().all(is_aligned)
            && self.subtrees.is_sorted_by(is_before)
            && self.findings.iter().all(|it| it.first_index <= it.last_index && it.last_index < self.below)
    }
}
