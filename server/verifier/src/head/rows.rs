//! Filling a proof's subtrees with the rows of a log.

use std::collections::BTreeSet;

use sealtrail_protocol::Claim;

use super::{EntryTree, Scope, Subtree};
use crate::ledger::EntryLeaf;
use crate::order::Expiry;
use crate::segment::{Content, Row};

/// What one segment's rows say of their leaves. Making it is half of the work, and can run on many threads.
pub struct Rows {
    /// By rising number, each once.
    leaves: Vec<Subtree>,
    without_leaf: Vec<u32>,
    /// Leaves whose entries are gone.
    lost: Vec<Subtree>,
    pub(super) highest_index: Option<u32>,
}

impl Rows {
    /// `claims` has one for each row.
    pub fn new(rows: &[Row], claims: &[Claim]) -> Self {
        let mut leaves = Vec::with_capacity(rows.len());
        let mut without_leaf = Vec::new();
        let mut lost = Vec::new();
        for (row, claim) in rows.iter().zip(claims) {
            let leaf = row.leaf.map(|number| Subtree::leaf(number, &EntryLeaf::new(claim, row.received)));
            leaves.extend(leaf);
            match row.content {
                Content::Lost(_) => lost.extend(leaf),
                _ => without_leaf.extend(leaf.is_none().then_some(claim.index)),
            }
        }
        leaves.sort_unstable_by_key(|leaf| (leaf.first_leaf, leaf.hash));
        leaves.dedup();
        Self { leaves, without_leaf, lost, highest_index: claims.iter().map(|claim| claim.index).max() }
    }

    pub fn leaves(&self) -> &[Subtree] {
        &self.leaves
    }

    /// The leaves up to this index, and the indexes there whose first leaf is still to come.
    pub(super) fn count_up_to(&self, highest: u32) -> u64 {
        let with_leaf = || self.leaves.iter().map(|leaf| leaf.highest_index).filter(|index| *index <= highest);
        let mut waiting: BTreeSet<_> = self.without_leaf.iter().copied().filter(|index| *index <= highest).collect();
        for index in with_leaf() {
            waiting.remove(&index);
        }
        (with_leaf().count() + waiting.len()) as u64
    }
}

struct Part {
    subtree: Subtree,
    is_wanted: bool,
    /// An order lists it, so it needs no rows.
    is_expired: bool,
    /// How many rows named a number within its bounds.
    met: u64,
    /// Their leaves. They are let go once they fit, unless an earlier head ends among them.
    leaves: Vec<Subtree>,
    fits: bool,
}

pub(super) struct Filling {
    parts: Vec<Part>,
    size: u64,
    cuts: Vec<u64>,
    /// Rows in scope that the head does not cover.
    beyond: u64,
    /// Rows that name a leaf under the head where the device has none, or that have a leaf and no entry.
    strays: Vec<Subtree>,
}

impl Filling {
    /// The subtrees are known to tile a tree under a head of this `size`.
    pub fn new(subtrees: &[Subtree], scope: &Scope, size: u64, cuts: Vec<u64>) -> Self {
        let part = |subtree: &Subtree| Part {
            subtree: *subtree,
            is_wanted: scope.wants(subtree),
            is_expired: false,
            met: 0,
            leaves: Vec::new(),
            fits: false,
        };
        Self { parts: subtrees.iter().map(part).collect(), size, cuts, beyond: 0, strays: Vec::new() }
    }

    pub fn excuse(&mut self, expiry: &Expiry) {
        for part in self.parts.iter_mut().filter(|part| expiry.has(&part.subtree)) {
            part.is_wanted = false;
            part.is_expired = true;
        }
    }

    /// If the ledger at this size held only some leaves of an expired subtree: the tree up to that subtree's end, and it.
    pub fn expired_across(&self, size: u64) -> Option<(Subtree, Subtree)> {
        let at = self.parts.iter().position(|part| part.is_expired && part.subtree.straddles(size))?;
        let root = EntryTree::of(self.parts[..=at].iter().map(|part| &part.subtree))?.root()?;
        Some((root, self.parts[at].subtree))
    }

    pub fn see(&mut self, rows: &Rows, scope: &Scope) {
        self.beyond += rows.without_leaf.iter().filter(|index| scope.indexes.contains(index)).count() as u64;
        self.strays.extend(rows.lost.iter().filter(|leaf| scope.indexes.contains(&leaf.lowest_index)));
        for leaf in rows.leaves.iter().filter(|leaf| scope.indexes.contains(&leaf.lowest_index)) {
            if leaf.first_leaf >= self.size {
                self.beyond += 1;
            } else if !self.place(leaf) {
                self.strays.push(*leaf);
            }
        }
    }

    fn place(&mut self, leaf: &Subtree) -> bool {
        let at = self.parts.partition_point(|part| part.subtree.last_leaf < leaf.first_leaf);
        let has_room = |part: &&mut Part| {
            part.is_wanted && part.subtree.first_leaf <= leaf.first_leaf && part.met < part.subtree.count
        };
        let Some(part) = self.parts.get_mut(at).filter(has_room) else { return false };
        part.leaves.push(*leaf);
        part.met += 1;
        if part.met == part.subtree.count {
            part.leaves.sort_unstable_by_key(|leaf| leaf.first_leaf);
            part.fits = EntryTree::of(&part.leaves).and_then(|tree| tree.root()) == Some(part.subtree);
            if !part.fits || !self.cuts.iter().any(|size| part.subtree.straddles(*size)) {
                part.leaves = Vec::new();
            }
        }
        true
    }

    /// How many leaves the proof shows up to this index, in scope or not. An expired subtree cannot be opened, and
    /// counts whole.
    pub fn leaves_up_to(&self, highest: u32) -> u64 {
        let counts = |Part { subtree, is_expired, .. }: &&Part| {
            subtree.highest_index <= highest || *is_expired && subtree.lowest_index <= highest
        };
        self.parts.iter().filter(counts).map(|part| part.subtree.count).sum()
    }

    /// Where the rows are not what the head holds.
    pub fn misfits(&self) -> impl Iterator<Item = Subtree> {
        let unfilled = self.parts.iter().filter(|part| part.is_wanted && !part.fits);
        unfilled.map(|part| part.subtree).chain(self.strays.iter().copied())
    }

    /// The tiling, as fine as it is known, with whether each piece is in scope.
    fn pieces(&self) -> impl Iterator<Item = (&Subtree, bool)> {
        self.parts.iter().flat_map(|part| {
            let is_opened = part.fits && !part.leaves.is_empty();
            let pieces = if is_opened { &part.leaves[..] } else { std::slice::from_ref(&part.subtree) };
            pieces.iter().map(|piece| (piece, part.is_wanted))
        })
    }

    /// The entry tree at an earlier size of the ledger. `None` if the proof is not cut there.
    pub fn tree_at(&self, size: u64) -> Option<EntryTree> {
        let held = || self.pieces().map(|(piece, _)| piece).take_while(|piece| piece.first_leaf < size);
        EntryTree::of(held()).filter(|_| !held().any(|piece| piece.straddles(size)))
    }

    /// How many entries in scope a head of this size covers, and how many it does not.
    pub fn coverage(&self, size: u64) -> (u64, u64) {
        let count = |is_under: bool| -> u64 {
            let chosen = self.pieces().filter(|(piece, is_wanted)| *is_wanted && (piece.last_leaf < size) == is_under);
            chosen.map(|(piece, _)| piece.count).sum()
        };
        (count(true), count(false) + self.beyond)
    }
}
