//! A device's entry tree, from its sealed tiles, the subtrees that have expired, and the verdicts that came after them.

use std::ops::Range;

use sealtrail_verifier::head::{EntryTree, Scope, Subtree, TILE};
use sealtrail_verifier::order::Expiry;

use crate::facts::Facts;
use crate::state::State;
use crate::store::Span;
use crate::store::devices::Device;

#[derive(Clone)]
pub struct StoredTree {
    /// Each is a tile, or a larger subtree that has expired.
    tiles: Vec<Subtree>,
    /// What comes after them, which is less than a tile.
    tail: Vec<Subtree>,
    count: u64,
    /// The tiles that were worked out and are not stored yet, with their positions.
    new_tiles: Vec<(u64, Subtree)>,
    expiry: Expiry,
}

impl StoredTree {
    /// The tree when the ledger had this `size`. `None` unless it comes to the sealed count of leaves.
    pub async fn read(state: &State, device: &Device, facts: &Facts, size: u64) -> anyhow::Result<Option<Self>> {
        let stored = Self::of_tiles(state, device, facts.dossier.expiry().cloned().unwrap_or_default(), size).await?;
        let numbers = stored.tiles.last().map_or(0, |last| last.last_leaf + 1)..size;

        // New entries nearly always follow the old ones, so the rest of the log is searched only for late frames.
        let mut starts = vec![stored.tiles.last().map_or(0, |last| last.lowest_index), 0];
        starts.dedup();
        for first in starts {
            let mut tree = stored.clone();
            let span = Span { first, ..Span::whole(device.number) };
            stored.for_each_piece(state, device, span, numbers.clone(), |piece| tree.push(piece)).await?;
            if tree.count == facts.summary.leaves as u64 {
                state.log(&mut *state.store.acquire().await?).put_entry_tiles(device, &tree.new_tiles).await?;
                return Ok(Some(tree));
            }
        }
        Ok(None)
    }

    /// As far as no tile is absent.
    async fn of_tiles(state: &State, device: &Device, expiry: Expiry, size: u64) -> anyhow::Result<Self> {
        let mut known = state.log(&mut *state.store.acquire().await?).entry_tiles(device).await?;
        let large = expiry.subtrees.iter().filter(|placed| placed.subtree.count >= TILE);
        known.extend(large.map(|placed| (placed.position / TILE, placed.subtree)));

        let mut tree = Self { tiles: Vec::new(), tail: Vec::new(), count: 0, new_tiles: Vec::new(), expiry };
        while let Some(tile) = known.remove(&(tree.count / TILE)).filter(|tile| tile.last_leaf < size) {
            tree.tiles.push(tile);
            tree.count += tile.count;
        }
        Ok(tree)
    }

    fn push(&mut self, piece: Subtree) {
        self.count += piece.count;
        self.tail.push(piece);
        if self.count.is_multiple_of(TILE)
            && let Some(tile) = root_of(&std::mem::take(&mut self.tail))
        {
            self.tiles.push(tile);
            self.new_tiles.extend((piece.count < TILE).then_some((self.count / TILE - 1, tile)));
        }
    }

    pub fn root(&self) -> Option<Subtree> {
        EntryTree::of(self.tiles.iter().chain(&self.tail))?.root()
    }

    /// The subtrees of a proof. A tile that has lost a leaf stays whole, and the checker finds that it does not fit.
    pub async fn open(
        &self,
        state: &State,
        device: &Device,
        scope: &Scope,
        cuts: &[u64],
    ) -> anyhow::Result<Vec<Subtree>> {
        let cut = self.expiry.below;
        let mut parts = Vec::new();
        for tile in &self.tiles {
            let mut pieces = Vec::new();
            if !self.expiry.has(tile) && (tile.lowest_index < cut || scope.must_open(tile, cuts)) {
                let span = Span { device: device.number, first: tile.lowest_index, last: tile.highest_index };
                let numbers = tile.first_leaf..tile.last_leaf + 1;
                self.for_each_piece(state, device, span, numbers, |piece| pieces.push(piece)).await?;
            }
            parts.extend(if root_of(&pieces) == Some(*tile) {
                scope.prune_from(cut, pieces, cuts)
            } else {
                vec![*tile]
            });
        }
        Ok(scope.prune_from(cut, parts.into_iter().chain(self.tail.iter().copied()), cuts))
    }

    /// The stored leaves and the expired subtrees with these numbers, in the ledger's order.
    async fn for_each_piece(
        &self,
        state: &State,
        device: &Device,
        span: Span,
        mut numbers: Range<u64>,
        mut each: impl FnMut(Subtree),
    ) -> anyhow::Result<()> {
        let mut db = state.store.begin_by_key().await?;
        while !numbers.is_empty() {
            let (mut pieces, next) = state.log(&mut db).entry_leaves(device, span, numbers.clone()).await?;
            let expired = self.expiry.subtrees.iter().map(|placed| placed.subtree);
            pieces.extend(expired.filter(|subtree| (numbers.start..next).contains(&subtree.first_leaf)));
            pieces.sort_by_key(|piece| piece.first_leaf);
            pieces.into_iter().for_each(&mut each);
            numbers.start = next;
        }
        Ok(())
    }
}

fn root_of(pieces: &[Subtree]) -> Option<Subtree> {
    EntryTree::of(pieces)?.root()
}
