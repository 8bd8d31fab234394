//! A gateway, or anybody on the path: it has the frames that are still on their way, and an ingest token.

use rand::seq::{IteratorRandom, SliceRandom};

use super::{Move, cover, forgery, harm, is_stolen};
use crate::history::World;
use crate::trial::Trial;

pub const MOVES: &[Move] = &[
    harm("gateway: drop frames", 3, drop_frames).when(has_frames),
    harm("gateway: alter a frame", 2, alter).when(has_frames),
    harm("gateway: pass off another device's frame", 1, pass_off),
    harm("gateway: send a thief's new entries", 2, send_continuation).when(is_stolen),
    harm("gateway: send a thief's old entry", 2, send_rewritten).when(is_stolen),
    harm("gateway: send a thief's restart record", 1, send_restart).when(is_stolen),
    cover("gateway: add junk", 0.2, add_junk),
    cover("gateway: hold back all after the spot", 0.2, hold_back),
    cover("gateway: repeat and reorder", 0.3, reorder),
];

fn has_frames(world: &World, unit: usize) -> bool {
    !world.truth.units[unit].undelivered().is_empty()
}

fn drop_frames(trial: &mut Trial) -> Option<String> {
    let dropped = trial.frames.extract_if(.., |(index, _)| trial.spot.contains(index)).count();
    (dropped > 0).then(|| format!("{dropped}"))
}

fn hold_back(trial: &mut Trial) -> Option<String> {
    let held = trial.frames.extract_if(.., |(index, _)| *index > *trial.spot.end()).count();
    (held > 0).then(|| format!("{held}"))
}

fn alter(trial: &mut Trial) -> Option<String> {
    let (index, entry) = trial.frames.iter_mut().find(|(index, _)| trial.spot.contains(index))?;
    *entry = forgery::altered(trial.unit, entry);
    Some(format!("at {index}"))
}

fn pass_off(trial: &mut Trial) -> Option<String> {
    let other = (0..trial.world.devices.len()).filter(|other| *other != trial.unit).choose(&mut trial.rng)?;
    let (index, entry) = trial.world.devices[other].entries.range(..=trial.spot.start()).next_back()?;
    trial.frames.retain(|(ours, _)| ours != index);
    trial.frames.push((*index, entry.clone()));
    Some(format!("unit {other}'s at {index}"))
}

fn send(trial: &mut Trial, entries: Vec<(u32, Vec<u8>)>) -> Option<String> {
    let indexes: Vec<_> = entries.iter().map(|(index, _)| *index).collect();
    trial.frames.extend(entries);
    Some(format!("at {indexes:?}"))
}

fn send_continuation(trial: &mut Trial) -> Option<String> {
    let entries = forgery::continued_by_thief(trial);
    send(trial, entries)
}

fn send_rewritten(trial: &mut Trial) -> Option<String> {
    let entry = forgery::rewritten_by_thief(trial);
    send(trial, vec![entry])
}

fn send_restart(trial: &mut Trial) -> Option<String> {
    let entry = forgery::restart_by_thief(trial);
    send(trial, vec![entry])
}

fn add_junk(trial: &mut Trial) -> Option<String> {
    let entry = forgery::junk(trial);
    send(trial, vec![entry])
}

fn reorder(trial: &mut Trial) -> Option<String> {
    trial.frames.extend_from_within(..);
    trial.frames.shuffle(&mut trial.rng);
    (!trial.frames.is_empty()).then(|| format!("{} frames", trial.frames.len()))
}
