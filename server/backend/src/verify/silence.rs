//! Devices whose heartbeat is overdue.

use std::collections::HashMap;
use std::sync::Arc;

use sealtrail_verifier::{Detail, Finding, Present};

use crate::facts::Facts;
use crate::findings::{Cause, Turn, reconcile_all};
use crate::ledger::Commit;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{Db, Result, findings, fleet, index, queue};

const MOST_AT_ONCE: usize = 1000;

/// Opens a finding on each device that has newly fallen silent.
pub async fn find(state: &State) -> anyhow::Result<()> {
    if newly_silent(state, &mut *state.store.acquire().await?).await?.is_empty() {
        return Ok(());
    }
    let mut commit = Commit::begin(state).await?;
    let silent = newly_silent(state, &mut commit.db).await?;
    let turns =
        silent.iter().map(|(device, finding)| Turn { device: Some(device), old: Vec::new(), new: vec![*finding] });
    reconcile_all(&mut commit, turns.collect(), Cause::Entries).await?;
    commit.finish().await
}

async fn newly_silent(state: &State, db: &mut Db) -> Result<Vec<(Arc<Device>, Finding)>> {
    let present = present(state);
    let mut quiet = fleet::quiet(db, present.backend_clock as i64).await?;
    quiet.retain(|row| {
        row.heartbeat_seconds == 0 || present.finds_silent(row.since as u64, index(row.heartbeat_seconds))
    });

    let mut silent = Vec::new();
    for quiet in quiet.chunks(MOST_AT_ONCE) {
        let devices = state.devices.by_numbers(db, quiet.iter().map(|row| row.number)).await?;
        for (number, facts) in Facts::of_all(state, db, &devices).await? {
            let device = &devices[&number];
            if let Some(finding) = silence(device, &facts, present)
                && !may_be_held_up(state, db, device).await?
            {
                silent.push((device.clone(), finding));
            }
        }
        if silent.len() >= MOST_AT_ONCE {
            break;
        }
    }
    Ok(silent)
}

fn present(state: &State) -> Present {
    Present { listening_since: state.listening.since() as u64, ..Present::at(crate::now() as u64) }
}

/// By the sealed facts, whatever the columns of the search said.
fn silence(device: &Device, facts: &Facts, present: Present) -> Option<Finding> {
    let last_heard = facts.summary.last_heard.map(|time| time as u64);
    let highest = facts.summary.highest_verified.map_or(0, index);
    let is_awaited = facts.are_sound() && facts.dossier.retired().is_none() && !facts.summary.closed;
    let is_silent = is_awaited && facts.dossier.duty.finds_silent(device.heartbeat_seconds(), last_heard, present);
    is_silent.then(|| Finding::new(Detail::Silent { last_heard: last_heard.unwrap_or(0) }, highest, highest))
}

/// After a change of its state or its heartbeat.
pub async fn review(commit: &mut Commit<'_>, device: &Device) -> Result<()> {
    let facts = Facts::of(commit.state, &mut commit.db, device).await?;
    match silence(device, &facts, present(commit.state)) {
        Some(_) => Ok(()),
        None => end(commit, &[device], Cause::Service).await,
    }
}

/// With a share away, or one that has forgotten it, its heartbeat could not verify, in whichever lane it waits.
async fn may_be_held_up(state: &State, db: &mut Db, device: &Device) -> Result<bool> {
    Ok(!state.network().can_verify(device.id(), device.parameters().shares)
        && !queue::waiting(db, &[device.number]).await?.is_empty())
}

/// Resolves the silence of devices that have been heard from, or are no longer awaited.
pub async fn end(commit: &mut Commit<'_>, devices: &[&Device], cause: Cause) -> Result<()> {
    if devices.is_empty() {
        return Ok(());
    }
    let by_number: HashMap<_, _> = devices.iter().map(|device| (device.number, *device)).collect();
    let numbers: Vec<_> = by_number.keys().copied().collect();
    let mut turns = Vec::new();
    for stored in findings::open_of_kind(&mut commit.db, commit.state.seal(), "silent", Some(&numbers)).await? {
        let device = stored.device.and_then(|number| by_number.get(&number).copied());
        turns.push(Turn { device, old: vec![stored], new: Vec::new() });
    }
    reconcile_all(commit, turns, cause).await
}
