//! False entries, with no key or with a stolen one. Each comes with its index.

use rand::RngExt;
use sealtrail_protocol::Entry;
use sealtrail_protocol::entry::{EpochRecord, Header};

use crate::oracle::{self, Kind};
use crate::trial::Trial;

/// Another line under the entry's old signature.
pub fn altered(unit: usize, genuine: &[u8]) -> Vec<u8> {
    let entry = Entry::decode(genuine).unwrap();
    let header = Header { flags: entry.header.flags & 0x0f, ..entry.header };
    Entry { header, payload: &oracle::line(unit, header.index, "altered"), ..entry }.encode()
}

/// Made with no key, just past the spot: a line, or a restart record that disowns the spot.
pub fn junk(trial: &mut Trial) -> (u32, Vec<u8>) {
    let index = trial.spot.end() + 1;
    let (kind, payload) = match trial.rng.random_bool(0.5) {
        true => (Kind::Log, oracle::line(trial.unit, index, "junk")),
        false => (Kind::Epoch, disowning_record(trial).into()),
    };
    let header = Header { flags: (kind as u8) << 4, index, time: 0 };
    let mut s = [0; 32];
    trial.rng.fill(&mut s[..31]);
    (index, Entry { header, payload: &payload, x: trial.rng.random(), s }.encode())
}

fn disowning_record(trial: &Trial) -> [u8; 5] {
    EpochRecord { cause: 2, last_index: trial.spot.start().checked_sub(1) }.encode()
}

/// Whether the thief's keys sign for this index. The model could sign for any.
pub fn thief_can_sign(trial: &Trial, index: u32) -> bool {
    let unit = &trial.world.truth.units[trial.unit];
    unit.theft.is_some_and(|theft| unit.has_one_key || index >= theft.from_index)
}

/// A line at the spot's first index, under the best key that the thief has for it.
pub fn rewritten_by_thief(trial: &mut Trial) -> (u32, Vec<u8>) {
    let index = *trial.spot.start();
    let can_sign = thief_can_sign(trial, index);
    let model = &mut trial.world.devices[trial.unit];
    let key_index = if can_sign { index } else { model.next_index };
    let line = oracle::line(trial.unit, index, "forged");
    (index, model.signer.sign_with_key_of(key_index, Header { flags: 0, index, time: 0 }, &line))
}

/// The log goes on from where the device was stolen.
pub fn continued_by_thief(trial: &mut Trial) -> Vec<(u32, Vec<u8>)> {
    let model = &mut trial.world.devices[trial.unit];
    let indexes = model.next_index..model.next_index + trial.rng.random_range(1..4);
    indexes.map(|index| (index, model.signer.next(index, &oracle::line(trial.unit, index, "forged")))).collect()
}

/// A restart record that disowns all from the spot on, at the first epoch after it that the thief can sign for.
pub fn restart_by_thief(trial: &mut Trial) -> (u32, Vec<u8>) {
    let unit = &trial.world.truth.units[trial.unit];
    let lowest = if unit.has_one_key { trial.spot.end() + 1 } else { trial.world.devices[trial.unit].next_index };
    let index = lowest.next_multiple_of(unit.epoch_length);
    let record = disowning_record(trial);
    (index, trial.world.devices[trial.unit].signer.sign(index, Kind::Epoch as u8, &record))
}
