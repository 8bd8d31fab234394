//! The work on one request, done in slices so that a long walk gives way to other callers.
//!
//! Work is counted in steps, each one call of the suite's `expand`.

use std::sync::{Arc, RwLock};

use curve25519_dalek::Scalar;
use sealtrail_protocol::hash::weights;
use sealtrail_protocol::receipt::Witness;
use sealtrail_protocol::schedule::{Cursor, Secrets};
use sealtrail_protocol::{DeviceId, Item, Refusal, RefusalCause, Request, Subject};
use zeroize::Zeroizing;

use crate::UNPOISONED;
use crate::devices::{Device, Devices};
use crate::places::{Mark, next_waypoint};

/// A few milliseconds, and enough for the longest request that needs no walk.
const SLICE: u32 = 1 << 15;
/// A second or two. A request that needs more is refused as busy; the ground covered is kept for its next try.
const LIMIT: u32 = 1 << 23;

/// How many devices are brought into the cache together, so that the waits for memory overlap.
const WARM: usize = 32;

/// Waypoints that the host should store.
pub(crate) type Found = Vec<(DeviceId, Cursor)>;

/// An item's turn. Sorted, the turns walk each device's schedule once, forward.
#[derive(Clone, Copy)]
struct Turn {
    /// The start of the device's id. Verifiers list their items in this order, which leaves nothing to sort.
    rank: u32,
    slot: u32,
    index: u32,
    position: u32,
}

enum Tally {
    Receipt { weights: Vec<u128>, witness: Box<Witness> },
    Commitments(Zeroizing<Vec<Scalar>>),
}

/// A request that is accepted and not yet answered.
pub struct Job {
    subject: Subject,
    items: Vec<Item>,
    turns: Vec<Turn>,
    turns_done: usize,
    /// Where the last slice stopped, if within a device.
    paused: Option<(Arc<Device>, Mark)>,
    steps: u32,
    tally: Tally,
}

impl Job {
    /// Refuses the whole request for its first bad item: if items could be skipped, s = 0 would verify.
    pub(crate) fn plan(request: Request, subject: Subject, devices: &Devices) -> Result<Self, Refusal> {
        let items = match request {
            Request::Receipt { items, .. } => items,
            Request::Commitments { device, first, count, x } => {
                (first..first + count).map(|index| Item { device, index, e: [0; 32], x }).collect()
            }
        };
        let turns = turns(&items, devices)?;
        let tally = match &subject {
            Subject::Receipt { request_hash } => {
                Tally::Receipt { weights: weights(request_hash).take(items.len()).collect(), witness: Box::default() }
            }
            Subject::Commitments { .. } => Tally::Commitments(Zeroizing::new(Vec::with_capacity(2 * items.len()))),
        };
        Ok(Self { subject, items, turns, turns_done: 0, paused: None, steps: 0, tally })
    }

    /// Does one slice, and says whether all is done. The lock is never held during a walk.
    pub(crate) fn work(&mut self, devices: &RwLock<Devices>, found: &mut Found) -> bool {
        let stop = self.steps + SLICE;
        while self.turns_done < self.turns.len() {
            let next = self.next_devices(&devices.read().expect(UNPOISONED));
            if !next.iter().all(|(device, end)| self.steps < stop && self.work_on(device, *end, stop, found)) {
                return false;
            }
        }
        true
    }

    /// The next few devices, each with the end of its turns.
    fn next_devices(&self, devices: &Devices) -> Vec<(Arc<Device>, usize)> {
        let mut end = self.turns_done;
        let runs = self.turns[end..].chunk_by(|a, b| a.slot == b.slot).take(WARM).map(|run| {
            end += run.len();
            (&devices.all()[run[0].slot as usize], end)
        });
        let next: Vec<_> = runs.collect();
        Device::warm(next.iter().map(|(device, _)| *device));
        next.into_iter().map(|(device, end)| (device.clone(), end)).collect()
    }

    pub(crate) fn is_over_limit(&self) -> bool {
        self.steps >= LIMIT
    }

    /// Gives up an unfinished job, and names the item that it had come to.
    pub(crate) fn abandon(self) -> Refusal {
        if let Some((device, mark)) = self.paused {
            device.places().remember(mark);
        }
        Refusal { cause: RefusalCause::Busy, item: self.turns[self.turns_done].position }
    }

    /// What the answer is about, and the logarithms of its points.
    pub(crate) fn finish(self) -> (Subject, Zeroizing<Vec<Scalar>>) {
        match self.tally {
            Tally::Receipt { witness, .. } => (self.subject, Zeroizing::new(vec![witness.finish()])),
            Tally::Commitments(witnesses) => (self.subject, witnesses),
        }
    }

    /// Takes this device's turns up to `end`, and says whether it got there.
    fn work_on(&mut self, device: &Arc<Device>, end: usize, stop: u32, found: &mut Found) -> bool {
        let scheme = device.share.parameters().scheme;
        let first = self.turns[self.turns_done].index;
        let mut mark =
            self.paused.take().map_or_else(|| device.places().nearest(&device.share, first), |(_, mark)| mark);
        while self.turns_done < end {
            let Turn { index, position, .. } = self.turns[self.turns_done];
            if self.steps >= stop || scheme.is_forward_secure() && !self.approach(device, &mut mark, stop, found) {
                self.paused = Some((device.clone(), mark));
                return false;
            }
            let item = &self.items[position as usize];
            let secrets = device.share.secrets(&mut mark.cursor, index, item.x.as_ref()).expect("the plan checked it");
            mark.next = index + 1;
            self.steps += scheme.table().map_or(1, |(_, summed)| summed as u32);
            self.count(index, &secrets, end);
        }
        if scheme.is_forward_secure() {
            device.places().remember(mark);
        }
        true
    }

    /// Brings the mark into the epoch of the next turn's index, unless the slice ends first.
    fn approach(&mut self, device: &Device, mark: &mut Mark, stop: u32, found: &mut Found) -> bool {
        let share = &device.share;
        let index = self.turns[self.turns_done].index;
        let length = share.parameters().epoch_length;
        let epoch = index >> length.ilog2();
        if mark.next == index && mark.cursor.epoch() == epoch {
            return true;
        }
        if epoch > mark.cursor.epoch() + 1 {
            let known = device.places().nearest(share, index);
            if known.distance(index, length) < mark.distance(index, length) {
                *mark = known;
            }
        }
        while mark.cursor.epoch() < epoch {
            if self.steps >= stop {
                return false;
            }
            let from = mark.cursor.epoch();
            let waypoint = next_waypoint(mark.cursor.epoch());
            let to = epoch.min(waypoint).min(from + (stop - self.steps));
            share.seek(&mut mark.cursor, to);
            mark.next = to * length;
            self.steps += to - from;
            if to == waypoint && device.places().offer_waypoint(&mark.cursor) {
                found.push((device.id, mark.cursor.clone()));
            }
        }
        self.steps += mark.distance(index, length).unwrap_or(0);
        self.mark_first_turn(device, mark);
        true
    }

    /// A failed batch is asked for again from where it began, so each device's first index is worth a mark.
    fn mark_first_turn(&self, device: &Device, mark: &mut Mark) {
        let Turn { slot, index, .. } = self.turns[self.turns_done];
        if self.turns[..self.turns_done].last().is_some_and(|earlier| earlier.slot == slot) {
            return;
        }
        if mark.next != index && !index.is_multiple_of(device.share.parameters().epoch_length) {
            device.share.secrets(&mut mark.cursor, index - 1, None);
            mark.next = index;
        }
        device.places().remember(mark.clone());
    }

    /// Counts every turn at this index: a forged copy stands at the same index as the genuine entry.
    fn count(&mut self, index: u32, secrets: &Secrets, end: usize) {
        let x = self.items[self.turns[self.turns_done].position as usize].x;
        for turn in self.turns[self.turns_done..end].iter().take_while(|turn| turn.index == index) {
            let item = &self.items[turn.position as usize];
            if item.x != x {
                break;
            }
            match &mut self.tally {
                Tally::Receipt { weights, witness } => witness.add(weights[turn.position as usize], &item.e, secrets),
                Tally::Commitments(witnesses) => witnesses.extend(secrets.witnesses()),
            }
            self.turns_done += 1;
        }
    }
}

fn turns(items: &[Item], devices: &Devices) -> Result<Vec<Turn>, Refusal> {
    let mut turns = Vec::with_capacity(items.len());
    for (item, position) in items.iter().zip(0..) {
        let refuse = |cause| Refusal { cause, item: position };
        let listing = devices.find(&item.device).ok_or(refuse(RefusalCause::UnknownDevice))?;
        if item.index >= listing.index_limit {
            return Err(refuse(RefusalCause::PastIndexLimit));
        }
        if listing.takes_x != item.x.is_some() {
            return Err(refuse(RefusalCause::WrongSelector));
        }
        let rank = u32::from_be_bytes(item.device.0.as_chunks().0[0]);
        turns.push(Turn { rank, slot: listing.slot, index: item.index, position });
    }
    turns.sort_by_key(|turn| (turn.rank, turn.slot, turn.index));
    Ok(turns)
}
