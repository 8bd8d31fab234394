//! What an export reads: one device's part of the backend's storage.

use std::ops::{Range, RangeInclusive};

use anyhow::Result;
use sealtrail_protocol::Registration;
use sealtrail_verifier::head::{Proof, Scope, SignedHead};
use sealtrail_verifier::ledger::{Hash, Leaf};
use sealtrail_verifier::{Comcs, FalseAnswer, Segment, UnsignedExplanation};

/// The root of the perfect subtree over the leaves from `position << height` up to `(position + 1) << height`.
/// Height 0 is a leaf's hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    pub height: u32,
    pub position: u64,
}

/// A checkpoint with an RFC 3161 token over the SHA-256 of its note.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StampedCheckpoint {
    pub note: String,
    pub token: Vec<u8>,
}

/// A false answer, and the run of this device's indexes that it covered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FalseCommitment {
    pub first_index: u32,
    pub last_index: u32,
    pub answer: FalseAnswer,
}

/// Where the ledger has lost or changed leaves that may be this device's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mismatch {
    /// The first index and the first leaf that are known to be affected, or 0.
    pub index: u32,
    pub leaf: u64,
}

/// One device's log. Calls block, and need no common snapshot: entries may arrive between them.
pub trait Source {
    /// The device's registration, and the number of its leaf.
    fn registration(&mut self) -> Result<(Registration, u64)>;

    /// The note of the ledger's latest checkpoint.
    fn checkpoint(&mut self) -> Result<String>;

    /// The witnesses' heads of the device, after a short wait for them to catch up.
    fn witnessed_heads(&mut self) -> Result<Vec<SignedHead>>;

    /// Signs the device's head now, and gives the note of its checkpoint. `None` if damage keeps it from signing.
    fn sign_head(&mut self) -> Result<Option<String>>;

    /// Opens the head that was signed last. `cuts` are the sizes of the ledger at earlier heads.
    fn prove(&mut self, scope: &Scope, cuts: &[u64]) -> Result<Option<Proof>>;

    /// The latest checkpoint that has a timestamp. It is asked for before [`Source::checkpoint`].
    fn stamped_checkpoint(&mut self) -> Result<Option<StampedCheckpoint>>;

    /// The whole of the first segment that holds anything, from the one that `index` lies in onwards. `None`, or a
    /// segment with no rows and no `next`, ends the log. Its rows must be read no earlier than its `next`, or entries
    /// that arrive in between would look like a gap.
    fn segment(&mut self, index: u32) -> Result<Option<Segment>>;

    /// Asked about what the stored answers leave undecided.
    fn comcs(&mut self) -> &mut dyn Comcs;

    /// The hashes of these nodes, in the same order. All of them lie under the checkpoint.
    fn nodes(&mut self, nodes: &[Node]) -> Result<Vec<Hash>>;

    /// The device's declarations, withdrawals, orders and retirement, with the numbers of their leaves.
    fn device_leaves(&mut self) -> Result<Vec<(u64, Leaf)>>;

    /// The first leaf of the order under which the start of the log has expired.
    fn expired_by(&mut self) -> Result<Option<u64>> {
        Ok(None)
    }

    /// What auditors have said of the findings that reach into these indexes, and no officer has signed.
    fn unsigned_explanations(&mut self, _indexes: RangeInclusive<u32>) -> Result<Vec<UnsignedExplanation>> {
        Ok(Vec::new())
    }

    fn false_commitments(&mut self) -> Result<Vec<FalseCommitment>>;

    /// `None` if no damage to the ledger is known, or all of it belongs to other devices.
    fn ledger_mismatch(&mut self) -> Result<Option<Mismatch>>;

    /// The lowest index at which two different entries verified. Asked only of a device that is not forward-secure,
    /// where a fork anywhere bears on every range.
    fn first_fork(&mut self) -> Result<Option<u32>>;

    /// From the lowest to the highest index of the entries received in these Unix milliseconds. The ends of the
    /// range of times are below 2^63.
    fn indexes_received(&mut self, times: Range<u64>) -> Result<Option<RangeInclusive<u32>>>;

    /// The highest verified index below `indexes`, and the lowest above.
    fn neighbours(&mut self, indexes: RangeInclusive<u32>) -> Result<(Option<u32>, Option<u32>)>;

    /// How many of the device's entry leaves with a number below `size` have an index below `indexes`, and above.
    fn count_outside(&mut self, indexes: RangeInclusive<u32>, size: u64) -> Result<(u64, u64)>;
}
