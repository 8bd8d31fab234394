//! Knows what was really logged, and judges what the commands said. Nothing in this folder uses a crate of the product.

mod accusations;
mod clean;
mod limits;
mod truth;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

pub use self::accusations::{Alarm, judge_alarm, judge_honest};
pub use self::clean::judge;
pub use self::truth::{Kept, KeyKind, Kind, Logged, Retirement, Theft, Truth, Unit, line, origin_of};

pub const WHOLE_LOG: RangeInclusive<u32> = 0..=u32::MAX;

/// What an auditor asks, and what they bring of their own.
#[derive(Debug, Clone)]
pub struct Question {
    /// `audit` and `cat` ask for this unit's name, and a bundle is of this unit.
    pub unit: usize,
    /// One of the kept checkpoints.
    pub held: Option<usize>,
    /// The trust file pins the name to its present holder.
    pub is_pinned: bool,
    /// The trust file declares every theft.
    pub declares_thefts: bool,
    pub is_strict: bool,
    /// Without one, the question goes to `audit` and `cat`.
    pub bundle: Option<BundleRequest>,
}

#[derive(Debug, Clone)]
pub struct BundleRequest {
    pub indexes: RangeInclusive<u32>,
    pub withhold: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Audit,
    Cat,
    Verify,
    /// The entries that the backend itself shows as verified. It has no status.
    Api,
}

/// What one command said.
pub struct Answer {
    pub command: Command,
    pub status: Option<i32>,
    /// The logs that came with status 0, oldest first. `cat` and the API show lines whatever the status.
    pub logs: Vec<ShownLog>,
    /// The size of a bundle's checkpoint.
    pub ledger_size: u64,
    pub transcript: String,
}

pub struct ShownLog {
    pub device: String,
    /// The indexes that the answer speaks for.
    pub indexes: RangeInclusive<u32>,
    pub entries: Vec<(u32, Shown)>,
    /// By the answer's own word, the log reaches at least this far.
    pub reaches: Option<u32>,
}

#[derive(Debug)]
pub enum Shown {
    Open {
        kind: Kind,
        payload: Vec<u8>,
    },
    /// Only its challenge, in hexadecimal.
    Withheld {
        e: String,
    },
}

/// What some limits ask about the attack.
#[derive(Default)]
pub struct Attack {
    /// A backend or an exporter, and so the holder of the ledger key, took part.
    pub operator_lies: bool,
    pub retired_keys_used: BTreeSet<KeyKind>,
}
