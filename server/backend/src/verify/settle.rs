//! Storing a judgement: verdicts, leaves, evidence, each device's summary, and the findings that follow.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use sealtrail_api::event::{self, Body, Verdict};
use sealtrail_verifier::{Decision, Judgement};

use super::tally::Tally;
use super::{evidence, review, silence};
use crate::ledger::{Commit, proofs};
use crate::store::devices::Devices;
use crate::store::log::{Decided, Key, Log, Stored};
use crate::store::queue::Task;
use crate::store::summaries::{self, Summary};
use crate::store::{Result, Span};

pub struct Batch<'a> {
    pub devices: &'a Devices,
    /// What the judgement is about, in its order.
    pub tasks: &'a [Task],
    pub judgement: &'a Judgement,
    /// Look for an earlier verdict on every task, and not only where the summary says that there may be one.
    pub distrust_summaries: bool,
}

impl Batch<'_> {
    /// Each task that is not pending, with its place.
    fn decided(&self) -> impl Iterator<Item = (usize, &Task, Decision)> {
        let all = self.tasks.iter().enumerate().map(|(place, task)| (place, task, self.judgement.decisions[place]));
        all.filter(|(_, _, decision)| *decision != Decision::Pending)
    }
}

pub async fn settle(commit: &mut Commit<'_>, batch: &Batch<'_>) -> anyhow::Result<()> {
    let mut settling = Settling::begin(commit, batch).await?;
    settling.find_junk(commit).await?;
    settling.find_earlier_verdicts(commit).await?;
    let positions = settling.add_first_verdicts(commit).await?;
    settling.revise_earlier_verdicts(commit).await?;
    evidence::keep_answers(commit, batch.tasks, batch.judgement, &positions).await?;

    let disturbed = settling.store_summaries(commit).await?;
    review::review(commit, disturbed).await?;
    evidence::note_false_answers(commit, batch.judgement, |place| batch.tasks[place].key).await
}

struct Settling<'a> {
    batch: &'a Batch<'a>,
    tallies: HashMap<i32, Tally>,
    /// The batch's devices and indexes at which a tampered entry stands already.
    junk: HashSet<(i32, u32)>,
    earlier: HashMap<Key, Stored>,
    /// Where findings may have changed.
    disturbed: Vec<Span>,
}

impl<'a> Settling<'a> {
    async fn begin(commit: &mut Commit<'_>, batch: &'a Batch<'a>) -> Result<Self> {
        let numbers: Vec<_> = batch.devices.keys().copied().collect();
        let summaries = summaries::load(&mut commit.db, commit.state.seal(), &numbers).await?;
        let tallies = summaries.into_iter().map(|(device, summary)| (device, Tally::new(summary))).collect();
        Ok(Self { batch, tallies, junk: HashSet::new(), earlier: HashMap::new(), disturbed: Vec::new() })
    }

    fn summary(&self, key: Key) -> &Summary {
        &self.tallies[&key.device].summary
    }

    fn tally(&mut self, key: Key) -> &mut Tally {
        self.tallies.get_mut(&key.device).expect("each device has its summary")
    }

    fn has_junk(&self, key: Key) -> bool {
        self.junk.contains(&(key.device, key.index))
    }

    async fn find_junk(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        let is_among_decided = |key: &Key| Some(key.index.into()) <= self.summary(*key).highest_decided;
        let keys = self.batch.tasks.iter().map(|task| task.key);
        let spans = Span::join(keys.filter(is_among_decided).map(Key::span));
        self.junk = Log::on(&mut commit.db).tampered_in(&spans).await?;
        Ok(())
    }

    async fn find_earlier_verdicts(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        let may_repeat = |key: &Key| {
            let summary = self.summary(*key);
            let is_known_to_be_new = summary.is_sound && Some(key.index.into()) > summary.highest_verified;
            self.batch.distrust_summaries || self.has_junk(*key) || !is_known_to_be_new
        };
        let keys: Vec<_> = self.batch.decided().map(|(_, task, _)| task.key).filter(may_repeat).collect();
        let found = Log::on(&mut commit.db).verdicts_at(&keys).await?;
        self.earlier = found.into_iter().map(|stored| (stored.key, stored)).collect();
        Ok(())
    }

    /// Gives each task's position in the feed, if it got one now.
    async fn add_first_verdicts(&mut self, commit: &mut Commit<'_>) -> Result<Vec<Option<i64>>> {
        let mut rows = Vec::new();
        let mut positions = vec![None; self.batch.tasks.len()];
        for (place, task, decision) in self.batch.decided() {
            if self.earlier.contains_key(&task.key) {
                continue;
            }
            if self.has_junk(task.key) || !self.tally(task.key).is_plain(task, decision) {
                self.disturbed.push(task.key.span());
            }
            let position = commit.position() + rows.len() as i64;
            let mut row = Decided { claim: task.claim, decision, position, received: task.received, leaf: None };
            if row.is_verified() {
                self.append_leaf(commit, task.key, &mut row);
            }
            self.tally(task.key).add(task, decision);
            rows.push((task.key, row));
            positions[place] = Some(position);
        }
        if !rows.is_empty() {
            Log::on(&mut commit.db).add_verdicts(commit.state.seal(), &rows).await?;
            let verified = rows.iter().filter(|(_, row)| row.is_verified()).count();
            let tampered = rows.len() - verified;
            commit.entry_events(rows.len(), tampered);
            commit.state.metrics.count_verdicts("verified", verified as u64);
            commit.state.metrics.count_verdicts("tampered", tampered as u64);
        }
        Ok(positions)
    }

    fn append_leaf(&mut self, commit: &mut Commit<'_>, key: Key, row: &mut Decided) {
        row.leaf = Some(commit.append(row.entry_leaf().hash()));
        self.tally(key).add_leaf();
    }

    /// Applies second decisions: on entries that replicas have now cross-checked, and on rows that were edited.
    async fn revise_earlier_verdicts(&mut self, commit: &mut Commit<'_>) -> anyhow::Result<()> {
        let mut rows = Vec::new();
        for (_, task, decision) in self.batch.decided() {
            let Some(stored) = self.earlier.remove(&task.key) else { continue };
            self.disturbed.push(task.key.span());
            let sealed = stored.open(task.claim.device, commit.state.seal());
            if sealed.is_some_and(|old| !improves_on(&old, task, decision)) {
                continue;
            }
            let claimed = stored.unchecked(task.claim.device);
            let received = sealed.map_or(task.received, |old| old.received);
            let mut row = Decided { claim: task.claim, decision, received, ..claimed };
            if !row.is_verified() {
                row.leaf = None;
            } else if !has_its_leaf(commit, &row).await? {
                self.append_leaf(commit, task.key, &mut row);
            }
            if sealed.is_some() && row.is_verified() {
                self.clear(commit, task);
            }
            rows.push((task.key, row));
        }
        if !rows.is_empty() {
            Log::on(&mut commit.db).replace_verdicts(commit.state.seal(), &rows).await?;
        }
        Ok(())
    }

    /// An entry that was called tampered has verified.
    fn clear(&mut self, commit: &mut Commit<'_>, task: &Task) {
        let tally = self.tally(task.key);
        tally.summary.tampered = tally.summary.tampered.saturating_sub(1);
        tally.add(task, Decision::Verified);
        commit.event(&Body::VerdictChanged(event::VerdictChanged {
            device: self.batch.devices[&task.key.device].in_events(),
            first_index: task.key.index,
            last_index: task.key.index,
            from: Verdict::Tampered,
            to: Verdict::Verified,
            reason: "a second replica showed the first answer to be false".into(),
        }));
    }

    /// Also ends the silence of those that were heard. Gives where findings may have changed.
    async fn store_summaries(self, commit: &mut Commit<'_>) -> anyhow::Result<Vec<Span>> {
        let mut heard = Vec::new();
        let mut updates = Vec::new();
        for (number, tally) in self.tallies {
            let device = &*self.batch.devices[&number];
            let highest = tally.summary.highest_verified;
            let before = device.verified_hint.swap(highest.unwrap_or(-1), Relaxed);
            if device.is_near_limit(highest) && !device.is_near_limit(Some(before)) {
                tracing::warn!(%device, "the device has used four fifths of its indexes; replace it before it stops");
            }
            if tally.was_heard && device.heartbeat_seconds() > 0 {
                heard.push(device);
            }
            updates.push(tally.into_update());
        }
        summaries::update(&mut commit.db, commit.state.seal(), &updates).await?;
        silence::end(commit, &heard).await?;
        Ok(self.disturbed)
    }
}

/// A verified entry stays so, and one ComC's word overturns nothing.
fn improves_on(old: &Decided, task: &Task, decision: Decision) -> bool {
    let is_firmer = decision != Decision::Tampered { cross_checked: false } && decision != old.decision;
    !old.is_verified() && (old.claim != task.claim || is_firmer)
}

/// An edited row may still know its leaf.
async fn has_its_leaf(commit: &mut Commit<'_>, row: &Decided) -> anyhow::Result<bool> {
    let checkpoint = proofs::latest_checkpoint(commit.state, &mut commit.db).await?;
    Ok(proofs::is_included(&mut commit.db, &checkpoint, row).await?)
}
