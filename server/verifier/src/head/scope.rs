//! The part of a log that is to be proven complete, and how far an entry tree must be opened for it.

use std::ops::{Range, RangeInclusive};

use super::Subtree;

/// A subtree whose rows are wanted has at most this many leaves, so that a checker holds few of them at a time.
pub const TILE: u64 = 1024;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scope {
    /// Every leaf at these indexes needs its row.
    pub indexes: RangeInclusive<u32>,
    /// No leaf in it may lie outside `indexes`.
    pub window: Option<Window>,
    /// A prover keeps the leaves up to each of these indexes apart from those above it, so that they can be counted.
    pub counted_up_to: Vec<u32>,
}

/// The entries at some indexes that were received at some times.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Window {
    pub indexes: RangeInclusive<u32>,
    /// Unix milliseconds.
    pub times: Range<u64>,
}

fn touches(indexes: &RangeInclusive<u32>, subtree: &Subtree) -> bool {
    subtree.lowest_index <= *indexes.end() && *indexes.start() <= subtree.highest_index
}

impl Scope {
    pub const WHOLE: Self = Self::of(0..=u32::MAX);

    pub const fn of(indexes: RangeInclusive<u32>) -> Self {
        Self { indexes, window: None, counted_up_to: Vec::new() }
    }

    pub(super) fn is_whole(&self) -> bool {
        self.indexes == Self::WHOLE.indexes && self.window.is_none()
    }

    /// Whether all of this subtree's indexes are in the range.
    pub(super) fn spans(&self, subtree: &Subtree) -> bool {
        self.indexes.contains(&subtree.lowest_index) && self.indexes.contains(&subtree.highest_index)
    }

    /// Whether a proof that holds this subtree unopened needs a row for each of its leaves.
    pub(super) fn wants(&self, subtree: &Subtree) -> bool {
        let is_in = |Window { indexes, times }: &Window| {
            touches(indexes, subtree) && subtree.earliest < times.end && times.start <= subtree.latest
        };
        touches(&self.indexes, subtree) || self.window.as_ref().is_some_and(is_in)
    }

    /// Whether a proof must show the parts of this subtree. `cuts` are the ledger's sizes at earlier heads.
    pub fn must_open(&self, subtree: &Subtree, cuts: &[u64]) -> bool {
        let can_be_filled = self.spans(subtree) && subtree.count <= TILE;
        self.wants(subtree) && !can_be_filled
            || cuts.iter().any(|size| subtree.straddles(*size))
            || self.counted_up_to.iter().any(|index| (subtree.lowest_index..subtree.highest_index).contains(index))
    }

    /// The fewest subtrees that prove this scope. `parts` tile the whole tree, and only single leaves among them
    /// [must be opened](Self::must_open).
    pub fn prune(&self, parts: impl IntoIterator<Item = Subtree>, cuts: &[u64]) -> Vec<Subtree> {
        self.prune_from(0, parts, cuts)
    }

    /// The same for a log that has expired below the index `cut`. Its expired subtrees stay as their order lists them.
    pub fn prune_from(&self, cut: u32, parts: impl IntoIterator<Item = Subtree>, cuts: &[u64]) -> Vec<Subtree> {
        let may_join = |joined: &Subtree| joined.lowest_index >= cut && !self.must_open(joined, cuts);
        let mut pruned: Vec<Subtree> = Vec::new();
        let mut count = 0u64;
        for mut part in parts {
            count += part.count;
            while let Some(left) = pruned.last().filter(|left| left.count == part.count)
                && count.is_multiple_of(2 * part.count)
                && let Some(joined) = Some(left.join(&part)).filter(may_join)
            {
                pruned.pop();
                part = joined;
            }
            pruned.push(part);
        }
        pruned
    }
}
