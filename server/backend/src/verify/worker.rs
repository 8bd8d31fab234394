//! Taking packs from the queue and having them decided.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::{Decision, Judgement};
use tokio::sync::Mutex;

use super::{Batch, Source, judge, settle};
use crate::ledger::Commit;
use crate::now;
use crate::state::State;
use crate::store::devices::Devices;
use crate::store::queue::{self, Lane, Task};
use crate::store::{Db, Result, Span, commitments};

/// One good batch in this many is put to every replica, so that a liar is caught before it is needed.
const CROSS_CHECK_EVERY: u64 = 16;
/// An index more than this many epochs past a device's last verified one costs a ComC a long walk.
const NEAR_EPOCHS: i64 = 4096;

/// The two stages of a lane. One batch is decided while the one before it is stored, and none overtakes another.
#[derive(Default)]
pub struct Stages {
    deciding: Mutex<()>,
    /// Whether the last commit failed.
    storing: Mutex<bool>,
}

/// Decides one batch. False if there was nothing that could be decided.
pub async fn step(state: &State, lane: Lane, stages: &Stages) -> anyhow::Result<bool> {
    let deciding = stages.deciding.lock().await;
    let mut db = state.store.begin().await?;
    let Some((taken, mut tasks)) = queue::take(&mut db, state.seal(), lane, now()).await? else { return Ok(false) };
    let devices = find_devices(state, &mut db, &mut tasks).await?;
    let far: Vec<_> = tasks.extract_if(.., |task| lane == Lane::Fast && is_far(&devices, task)).collect();

    let budget = if lane == Lane::Fast { 16 } else { 128 };
    let judgement = decide(state, &mut db, &devices, &mut tasks, budget).await?;
    let undecided: Vec<_> = pending_places(&judgement).into_iter().map(|place| tasks[place]).collect();
    let progressed = undecided.len() < tasks.len() || !far.is_empty();
    let share_is_away = |task: &Task| !state.network().has_replicas(devices[&task.key.device].parameters().shares, 1);
    let oldest = tasks.iter().map(|task| task.received).min().unwrap_or(0);

    if !progressed && undecided.first().is_some_and(share_is_away) {
        taken.postpone(&mut db, now() + 500).await?;
    } else {
        taken.remove(&mut db).await?;
        // What nobody can decide is tried again ever more rarely.
        let delay = if progressed { 0 } else { ((now() - oldest) / 10).clamp(500, queue::LONGEST_DELAY) };
        put_aside(state, &mut db, [far, undecided].concat(), now() + delay).await?;
    }
    if !progressed && judgement.false_answers.is_empty() {
        db.commit().await?;
        return Ok(false);
    }

    let mut last_failed = stages.storing.lock().await;
    drop(deciding);
    let mut commit = Commit::within(state, db).await?;
    // A wrong summary would fail the same way for ever, so a commit that follows a failed one does without it.
    let distrust_summaries = std::mem::replace(&mut *last_failed, true);
    settle(&mut commit, &Batch { devices: &devices, tasks: &tasks, judgement: &judgement, distrust_summaries }).await?;
    commit.finish().await?;
    *last_failed = false;
    state.metrics.verdict_delay.observe((now() - oldest) as f64 / 1000.0);
    Ok(progressed)
}

/// Fills in each claim's device, and drops the tasks of devices that have no sound registration.
async fn find_devices(state: &State, db: &mut Db, tasks: &mut Vec<Task>) -> Result<Devices> {
    let devices = state.devices.by_numbers(db, tasks.iter().map(|task| task.key.device)).await?;
    tasks.retain(|task| devices.contains_key(&task.key.device));
    for task in tasks {
        task.claim.device = devices[&task.key.device].id();
    }
    Ok(devices)
}

fn is_far(devices: &Devices, task: &Task) -> bool {
    let device = &devices[&task.key.device];
    let distance = i64::from(task.key.index).saturating_sub(device.verified_hint.load(Relaxed));
    distance > NEAR_EPOCHS * i64::from(device.parameters().epoch_length)
}

/// In the slow lane, each device waits for itself.
async fn put_aside(state: &State, db: &mut Db, mut tasks: Vec<Task>, until: i64) -> Result<()> {
    tasks.sort_unstable_by_key(|task| task.key);
    for of_device in tasks.chunk_by(|a, b| a.key.device == b.key.device) {
        queue::push(db, state.seal(), Lane::Slow, until, of_device).await?;
    }
    Ok(())
}

fn pending_places(judgement: &Judgement) -> Vec<usize> {
    (0..judgement.decisions.len()).filter(|place| judgement.decisions[*place] == Decision::Pending).collect()
}

/// Puts the tasks in the order of a request, each once, and decides them: with the ComCs, or else with commitments
/// that were fetched ahead.
pub async fn decide(
    state: &State,
    db: &mut Db,
    devices: &Devices,
    tasks: &mut Vec<Task>,
    budget: usize,
) -> anyhow::Result<Judgement> {
    static BATCHES: AtomicU64 = AtomicU64::new(0);
    tasks.sort_by_cached_key(|task| {
        (devices[&task.key.device].parameters().shares, u128::from_be_bytes(task.claim.device.0), task.key)
    });
    tasks.dedup_by_key(|task| task.key);
    let with_device = |task: &Task| (task.claim, devices[&task.key.device].clone());
    let cross_check = BATCHES.fetch_add(1, Relaxed).is_multiple_of(CROSS_CHECK_EVERY);
    let policy = Policy { cross_check, tampered_budget: Some(budget), ..Policy::default() };
    let mut judgement = judge(state, tasks.iter().map(with_device).collect(), Source::Comcs, policy).await?;

    let pending = pending_places(&judgement);
    let spans = Span::join(pending.iter().map(|place| tasks[*place].key.span()));
    let stored = commitments::covering(db, &spans).await?;
    if stored.is_empty() {
        return Ok(judgement);
    }
    let claims = pending.iter().map(|place| with_device(&tasks[*place])).collect();
    let offline = judge(state, claims, Source::Stored(stored), Policy::default()).await?;
    for (place, decision) in pending.iter().zip(offline.decisions) {
        judgement.decisions[*place] = decision;
    }
    for (answer, covered) in offline.false_answers {
        judgement.false_answers.push((answer, covered.into_iter().map(|place| pending[place]).collect()));
    }
    Ok(judgement)
}
