//! Noting, while a log is audited, what an erasure or an expiry would take of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use sealtrail_client::text::printable;
use sealtrail_protocol::Parameters;
use sealtrail_protocol::entry::Kind;
use sealtrail_verifier::Verdict;
use sealtrail_verifier::log_check::Checked;
use sealtrail_verifier::order::{Indexes, LastEntry, is_protected};
use sealtrail_verifier::segment::INDEXES;

const MOST_SAMPLES: usize = 10;

/// Times are of receipt, in Unix milliseconds.
#[derive(Clone)]
pub struct Goal {
    pub erase: Option<Erase>,
    pub expire: Option<Expire>,
    pub reason: String,
}

#[derive(Clone)]
pub enum Erase {
    /// `messages` are those in parts that go whole, by their first indexes.
    At {
        indexes: Indexes,
        messages: BTreeSet<u32>,
    },
    Before(u64),
}

#[derive(Clone, Copy)]
pub enum Expire {
    Below(u32),
    Before(u64),
}

/// What an expiry needs to know of one segment.
#[derive(Default)]
pub struct SegmentNotes {
    pub last: Option<LastEntry>,
    pub dropped: u64,
    pub pending: Option<u32>,
    /// The latest time of receipt among its genuine entries.
    pub latest: u64,
    pub tampered: u64,
    /// Payloads that the erasure would take here, and the highest leaf among them.
    pub targets: u64,
    pub last_target_leaf: Option<u64>,
}

#[derive(Default)]
pub struct Survey {
    /// By their first indexes.
    pub segments: BTreeMap<u32, SegmentNotes>,
    /// Of the indexes that the erasure chooses: where anything stands, and where a payload is still to go.
    pub met: Indexes,
    pub targets: Indexes,
    /// Indexes that the erasure's order must not list.
    pub spared: Indexes,
    pub protected: u64,
    pub erased_before: u64,
    pub pending: Option<u32>,
    /// The first few payloads that would go, fit for a terminal.
    pub samples: Vec<String>,
    /// The x of each entry that was named, and those of tampered entries elsewhere.
    secrets: HashSet<[u8; 16]>,
    strays: Vec<(u32, [u8; 16])>,
    /// The messages of which a part was named, and the index and the message of each part that was not.
    messages: HashSet<u32>,
    other_parts: Vec<(u32, u32)>,
}

impl Survey {
    /// Takes each distinct entry, in index order.
    pub fn see(&mut self, goal: &Goal, parameters: &Parameters, checked: &Checked) {
        let index = checked.claim.index;
        let received = checked.row.received;
        let notes = self.segments.entry(index / INDEXES * INDEXES).or_default();
        match checked.verdict {
            Verdict::Pending => notes.pending = notes.pending.or(Some(index)),
            Verdict::Tampered => notes.tampered += 1,
            Verdict::Verified | Verdict::AfterCompromise => {
                let is_close = checked.entry.is_some_and(|entry| entry.header.kind() == Kind::Close);
                notes.last = Some(LastEntry { index, received, is_close });
                notes.dropped += u64::from(checked.entry.and_then(|entry| entry.dropped()).unwrap_or(0));
                notes.latest = notes.latest.max(received);
            }
        }

        match &goal.erase {
            None => {}
            Some(Erase::At { indexes, messages }) => {
                let genuine = checked.entry.filter(|_| checked.verdict != Verdict::Tampered);
                let message = genuine.and_then(|entry| entry.message()?.part).map(|part| part.first_index);
                if indexes.contains(index) || message.is_some_and(|first| messages.contains(&first)) {
                    self.messages.extend(message);
                    self.secrets.extend(checked.entry.map(|entry| entry.x));
                    self.choose(parameters, checked);
                } else {
                    self.other_parts.extend(message.map(|first| (index, first)));
                    let tampered = checked.entry.filter(|_| checked.verdict == Verdict::Tampered);
                    self.strays.extend(tampered.map(|entry| (index, entry.x)));
                }
            }
            Some(Erase::Before(time)) if received < *time && checked.verdict != Verdict::Pending => {
                self.choose(parameters, checked);
            }
            // Young junk must not keep an old entry alive, and goes with it.
            Some(Erase::Before(_)) if checked.verdict == Verdict::Tampered => {}
            Some(Erase::Before(_)) => self.spared.push(index),
        }
    }

    fn choose(&mut self, parameters: &Parameters, checked: &Checked) {
        let index = checked.claim.index;
        self.met.push(index);
        let Some(entry) = checked.entry else { return self.erased_before += 1 };
        let is_genuine = checked.verdict != Verdict::Tampered;

        if checked.verdict == Verdict::Pending {
            self.pending = self.pending.or(Some(index));
        } else if is_genuine && is_protected(&entry, parameters) {
            self.protected += 1;
            // A checker knows an epoch record by its index, and the others only by their not being listed.
            if !index.is_multiple_of(parameters.epoch_length) {
                self.spared.push(index);
            }
        } else {
            self.targets.push(index);
            let notes = self.segments.entry(index / INDEXES * INDEXES).or_default();
            notes.targets += 1;
            notes.last_target_leaf =
                notes.last_target_leaf.max(is_genuine.then(|| checked.row.leaf.unwrap_or(u64::MAX)));
            if self.samples.len() < MOST_SAMPLES {
                self.samples.push(format!("#{index} {:.100}", printable(entry.payload)));
            }
        }
    }

    /// Where the rest of a message stands, of which only some parts were named.
    pub fn remaining_parts(&self) -> Indexes {
        let remaining = self.other_parts.iter().filter(|(_, first)| self.messages.contains(first));
        remaining.map(|(index, _)| *index..=*index).collect()
    }

    /// Where a damaged copy of a named entry stands at an index that was not named.
    pub fn stray_copies(&self) -> Indexes {
        self.strays.iter().filter(|(_, x)| self.secrets.contains(x)).map(|(index, _)| *index..=*index).collect()
    }
}
