//! Which rows lie under checkpoints that the checker has from elsewhere. Any other leaf number is the backend's word.

use std::collections::VecDeque;

use crate::ledger::{Checkpoint, EntryLeaf};

#[derive(Default)]
pub(super) struct Held {
    /// The size of the checkpoint that the checker kept.
    size: Option<u64>,
    /// The device's leaves under it that no row has met yet, by index. `None` where the caller proves each row's own.
    awaited: Option<VecDeque<(u64, EntryLeaf)>>,
    /// Other checkpoints that are proven to be part of the tree in which the caller proves the rows.
    linked: Vec<Checkpoint>,
}

/// Where a row stands in the ledger.
#[derive(Clone, Copy, Default)]
pub(super) struct Place {
    /// Its number, if the kept checkpoint proves it.
    pub held: Option<u64>,
    /// Its number, proven or not, unless the kept checkpoint disproves it.
    pub claimed: Option<u64>,
}

impl Held {
    pub fn await_leaves(&mut self, mut leaves: Vec<(u64, EntryLeaf)>, size: u64) {
        leaves.sort_by_key(|(_, leaf)| leaf.index);
        self.awaited = Some(leaves.into());
        self.size = Some(size);
    }

    pub fn hold_below(&mut self, size: u64) {
        self.size = Some(size);
    }

    pub fn link(&mut self, checkpoint: &Checkpoint) {
        self.linked.push(checkpoint.clone());
    }

    /// Takes the awaited leaves up to and including `index`.
    pub fn take_through(&mut self, index: u32) -> Vec<(u64, EntryLeaf)> {
        let Some(awaited) = &mut self.awaited else { return Vec::new() };
        let count = awaited.partition_point(|(_, leaf)| leaf.index <= index);
        awaited.drain(..count).collect()
    }

    /// `matched` is the awaited leaf that holds the row's claim, and `stated` the number that the row itself gives.
    pub fn place(&self, matched: Option<u64>, stated: Option<u64>) -> Place {
        let is_below = |leaf: &u64| Some(*leaf) < self.size;
        match self.awaited {
            Some(_) => Place { held: matched, claimed: matched.or(stated.filter(|leaf| !is_below(leaf))) },
            None => Place { held: stated.filter(is_below), claimed: stated },
        }
    }

    /// Whether a row is proven to have been in the ledger by the time of `checkpoint`.
    pub fn is_under(&self, place: Place, checkpoint: &Checkpoint) -> bool {
        let is_linked = self.linked.iter().any(|linked| linked.is_same_tree(checkpoint));
        let proven = if is_linked { place.claimed } else { place.held };
        proven.is_some_and(|leaf| leaf < checkpoint.size())
    }
}
