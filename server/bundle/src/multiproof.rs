//! One inclusion proof for many leaves of an RFC 6962 tree.
//!
//! The proof lists, from left to right, the largest perfect subtrees that hold none of the leaves. Together with the
//! leaves they tile the tree, so one pass with a stack gives its root. A run of n neighbours costs O(log size) hashes.

use sealtrail_verifier::ledger::{Checkpoint, Hash, node_hash};

use crate::Node;

/// Leaves by rising number.
pub struct Leaves(Vec<(u64, Hash)>);

impl FromIterator<(u64, Hash)> for Leaves {
    fn from_iter<I: IntoIterator<Item = (u64, Hash)>>(leaves: I) -> Self {
        let mut leaves: Vec<_> = leaves.into_iter().collect();
        leaves.sort_unstable_by_key(|(number, hash)| (*number, hash.0));
        leaves.dedup();
        Self(leaves)
    }
}

impl Leaves {
    /// The nodes of the proof in a tree of `size` leaves.
    pub fn proof_nodes(&self, size: u64) -> Vec<Node> {
        let numbers = self.0.iter().map(|(number, _)| *number).filter(|number| *number < size);
        let starts = [0].into_iter().chain(numbers.clone().map(|number| number + 1));
        starts.zip(numbers.chain([size])).flat_map(|(start, end)| tile(start, end)).collect()
    }

    pub fn are_in(&self, checkpoint: &Checkpoint, proof: &[Hash]) -> bool {
        self.root(checkpoint.size(), proof) == Some(checkpoint.root())
    }

    fn root(&self, size: u64, proof: &[Hash]) -> Option<Hash> {
        let mut stack = Stack::default();
        let mut proof = proof.iter();
        let mut next = 0;
        for &(number, hash) in &self.0 {
            // Also refuses two hashes for one number.
            (next..size).contains(&number).then_some(())?;
            tile(next, number).try_for_each(|node| proof.next().map(|hash| stack.push(node.height, *hash)))?;
            stack.push(0, hash);
            next = number + 1;
        }
        tile(next, size).try_for_each(|node| proof.next().map(|hash| stack.push(node.height, *hash)))?;
        let peaks = stack.0.into_iter().map(|(_, hash)| hash);
        peaks.rev().reduce(|right, left| node_hash(left, right)).filter(|_| proof.next().is_none())
    }
}

/// The fewest perfect subtrees that cover the leaves from `start` up to, and without, `end`.
fn tile(mut start: u64, end: u64) -> impl Iterator<Item = Node> {
    std::iter::from_fn(move || {
        let height = end.saturating_sub(start).checked_ilog2()?.min(start.trailing_zeros());
        let node = Node { height, position: start >> height };
        start += 1 << height;
        Some(node)
    })
}

/// The heights and roots of the perfect subtrees so far, the largest first.
#[derive(Default)]
struct Stack(Vec<(u32, Hash)>);

impl Stack {
    fn push(&mut self, mut height: u32, mut hash: Hash) {
        while let Some((_, left)) = self.0.pop_if(|(top, _)| *top == height) {
            (height, hash) = (height + 1, node_hash(left, hash));
        }
        self.0.push((height, hash));
    }
}

#[cfg(test)]
mod tests {
    use sealtrail_verifier::ledger::leaf_hash;

    use super::*;

    /// RFC 6962's own recursion.
    fn tree(start: u64, end: u64) -> Hash {
        match end - start {
            1 => leaf_hash(&start.to_le_bytes()),
            size => {
                let middle = start + (1 << (size - 1).ilog2());
                node_hash(tree(start, middle), tree(middle, end))
            }
        }
    }

    fn proof(leaves: &Leaves, size: u64) -> Vec<Hash> {
        leaves.proof_nodes(size).iter().map(|n| tree(n.position << n.height, (n.position + 1) << n.height)).collect()
    }

    #[test]
    fn every_subset_of_every_small_tree_gives_the_root() {
        for size in 1..=9 {
            for subset in 0..1 << size {
                let leaves: Leaves = (0..size).filter(|n| subset >> n & 1 == 1).map(|n| (n, tree(n, n + 1))).collect();
                assert_eq!(leaves.root(size, &proof(&leaves, size)), Some(tree(0, size)));
            }
        }
    }

    #[test]
    fn a_leaf_that_is_moved_doubled_or_past_the_end_fails_as_does_a_proof_of_another_length() {
        let genuine: Leaves = [(2, tree(2, 3))].into_iter().collect();
        let hashes = proof(&genuine, 7);
        for (number, hash) in [(2, tree(3, 4)), (7, tree(2, 3)), (u64::MAX, tree(2, 3))] {
            assert_eq!([(2, tree(2, 3)), (number, hash)].into_iter().collect::<Leaves>().root(7, &hashes), None);
        }
        assert_ne!([(3, tree(2, 3))].into_iter().collect::<Leaves>().root(7, &hashes), Some(tree(0, 7)));
        assert_eq!(genuine.root(7, &hashes[1..]), None);
        assert_eq!(genuine.root(7, &[&hashes[..], &hashes[..1]].concat()), None);
    }
}
