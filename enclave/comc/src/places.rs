//! Remembered places in one device's FLRSHA schedule, which can only be walked forward. All of them are secret.
//!
//! Marks are where the last few requests began and ended, so asking for the next indexes, or for the same ones again,
//! costs no walk. Waypoints are evenly spaced epoch seeds that outlive a restart and bound every other walk.

use sealtrail_protocol::schedule::{Cursor, Share};
use zeroize::Zeroizing;

const MARKS: usize = 4;
const WAYPOINTS: u32 = 16;
const MIN_SPACING: u32 = 1024;

/// A cursor, and the index that it gives without a walk.
#[derive(Clone)]
pub(crate) struct Mark {
    pub next: u32,
    pub cursor: Cursor,
}

impl Mark {
    pub fn at_epoch(cursor: Cursor, epoch_length: u32) -> Self {
        Self { next: cursor.epoch() * epoch_length, cursor }
    }

    /// The steps to `index`: one an epoch, then one an index. `None` if the mark lies in a later epoch.
    pub fn distance(&self, index: u32, epoch_length: u32) -> Option<u32> {
        let epochs = (index >> epoch_length.ilog2()).checked_sub(self.cursor.epoch())?;
        let ahead = index.checked_sub(self.next).filter(|_| epochs == 0);
        Some(ahead.unwrap_or(epochs + (index & (epoch_length - 1))))
    }
}

#[derive(Default)]
pub(crate) struct Places {
    /// A ring: the oldest is overwritten first.
    marks: [Option<Mark>; MARKS],
    oldest: u8,
    /// b and E_b, in rising order.
    waypoints: Vec<(u32, Zeroizing<[u8; 16]>)>,
}

impl Places {
    /// The known place from which `index` is nearest.
    pub fn nearest(&self, share: &Share, index: u32) -> Mark {
        if let Some(exact) = self.marks.iter().flatten().find(|mark| mark.next == index) {
            return exact.clone();
        }
        let length = share.parameters().epoch_length;
        let waypoint = self.waypoints.iter().rfind(|(epoch, _)| *epoch <= index / length);
        let cursor = waypoint.map_or_else(|| share.start(), |(epoch, seed)| Cursor::at_epoch(*epoch, **seed));
        let waypoint = Mark::at_epoch(cursor, length);
        let places = self.marks.iter().flatten().chain([&waypoint]);
        places.min_by_key(|mark| mark.distance(index, length).unwrap_or(u32::MAX)).unwrap_or(&waypoint).clone()
    }

    pub fn furthest_mark(&self) -> Option<u32> {
        self.marks.iter().flatten().map(|mark| mark.next).max()
    }

    pub fn remember(&mut self, mark: Mark) {
        if self.marks.iter().flatten().all(|known| known.next != mark.next) {
            self.marks[usize::from(self.oldest)] = Some(mark);
            self.oldest = (self.oldest + 1) % MARKS as u8;
        }
    }

    /// Keeps the cursor's epoch seed if it is a waypoint that is still missing, and says whether it was.
    pub fn offer_waypoint(&mut self, at: &Cursor) -> bool {
        let spacing = spacing(self.waypoints.last().map_or(0, |(epoch, _)| *epoch).max(at.epoch()));
        if !at.epoch().is_multiple_of(spacing) || self.waypoints.iter().any(|(epoch, _)| *epoch == at.epoch()) {
            return false;
        }
        self.waypoints.retain(|(epoch, _)| epoch.is_multiple_of(spacing));
        let position = self.waypoints.partition_point(|(epoch, _)| *epoch < at.epoch());
        self.waypoints.insert(position, (at.epoch(), Zeroizing::new(*at.epoch_seed())));
        true
    }
}

/// The first epoch after `epoch` that could be a waypoint.
pub(crate) fn next_waypoint(epoch: u32) -> u32 {
    (epoch + 1).next_multiple_of(spacing(epoch + 1))
}

/// The spacing doubles as the furthest epoch does, which keeps the waypoints to 16.
fn spacing(furthest: u32) -> u32 {
    (furthest.next_power_of_two() / WAYPOINTS).max(MIN_SPACING)
}
