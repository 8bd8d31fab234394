//! Storing a judgement: verdicts, leaves, evidence, each device's summary, and the findings that follow.

use crate::findings::{self, Cause};
use std::sync::atomic::Ordering::Relaxed;

use foldhash::HashMap;
use sealtrail_api::event::{self, Body, Verdict};
use sealtrail_verifier::ledger::{EntryLeaf, Hash};
use sealtrail_verifier::{Decision, Judgement};

use super::review::Disturbed;
use super::tally::Tally;
use super::{evidence, review, silence};
use crate::ledger::{Commit, proofs};
use crate::store::Result;
use crate::store::devices::Devices;
use crate::store::log::{Decided, Key, check_all};
use crate::store::queue::Task;
use crate::store::summaries::{self, Summary};

/// Once this many tampered entries stand at an index, one more changes no finding, and the pile is not read again.
const PILE: i64 = 32;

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
    pub fn decided(&self) -> impl Iterator<Item = (usize, &Task, Decision)> {
        let all = self.tasks.iter().enumerate().map(|(place, task)| (place, task, self.judgement.decisions[place]));
        all.filter(|(_, _, decision)| *decision != Decision::Pending)
    }

    /// One for each task. They take no lock.
    pub fn leaf_hashes(&self) -> Vec<Hash> {
        self.tasks.iter().map(|task| EntryLeaf::new(&task.claim, task.received as u64).hash()).collect()
    }
}

pub async fn settle(commit: &mut Commit<'_>, batch: &Batch<'_>, leaf_hashes: &[Hash]) -> anyhow::Result<()> {
    let mut settling = Settling::begin(commit, batch).await?;
    settling.find_junk(commit).await?;
    settling.find_earlier_verdicts(commit).await?;
    settling.note_new_copies(commit).await?;
    settling.add_first_verdicts(commit, leaf_hashes).await?;
    settling.revise_earlier_verdicts(commit).await?;
    evidence::keep_answers(commit, batch.tasks, batch.judgement).await?;

    let disturbed = settling.store_summaries(commit).await?;
    review::review(commit, disturbed).await?;
    evidence::note_false_answers(commit, batch.judgement, |place| batch.tasks[place].key).await
}

/// A verdict that a task has had before.
struct Earlier {
    claimed: Decided,
    is_sealed: bool,
    /// Its time of arrival is sealed, or the ledger proves it.
    is_timed: bool,
}

struct Settling<'a> {
    batch: &'a Batch<'a>,
    tallies: HashMap<i32, Tally>,
    /// How many tampered entries stand already at the batch's indexes, up to a pile.
    junk: HashMap<(i32, u32), i64>,
    earlier: HashMap<Key, Earlier>,
    disturbed: Disturbed,
}

impl<'a> Settling<'a> {
    async fn begin(commit: &mut Commit<'_>, batch: &'a Batch<'a>) -> Result<Self> {
        let numbers: Vec<_> = batch.devices.keys().copied().collect();
        let summaries = summaries::load(&mut commit.db, commit.state.seal(), &numbers).await?;
        let tallies = summaries.into_iter().map(|(device, summary)| (device, Tally::new(summary))).collect();
        Ok(Self {
            batch,
            tallies,
            junk: HashMap::default(),
            earlier: HashMap::default(),
            disturbed: Disturbed::default(),
        })
    }

    fn summary(&self, key: Key) -> &Summary {
        &self.tallies[&key.device].summary
    }

    fn tally(&mut self, key: Key) -> &mut Tally {
        self.tallies.get_mut(&key.device).expect("each device has its summary")
    }

    fn junk_at(&self, key: Key) -> i64 {
        self.junk.get(&key.slot()).copied().unwrap_or(0)
    }

    async fn find_junk(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        let is_among_decided = |key: &Key| Some(key.index.into()) <= self.summary(*key).highest_decided;
        let keys = self.batch.decided().map(|(_, task, _)| task.key);
        let mut slots: Vec<_> = keys.filter(is_among_decided).map(Key::slot).collect();
        slots.dedup();
        self.junk = commit.log().count_tampered(&slots, PILE).await?;
        Ok(())
    }

    async fn find_earlier_verdicts(&mut self, commit: &mut Commit<'_>) -> anyhow::Result<()> {
        let may_repeat = |key: &Key| {
            let summary = self.summary(*key);
            let is_known_to_be_new = summary.is_sound && Some(key.index.into()) > summary.highest_verified;
            self.batch.distrust_summaries || self.junk_at(*key) > 0 || !is_known_to_be_new
        };
        let keys: Vec<_> = self.batch.decided().map(|(_, task, _)| task.key).filter(may_repeat).collect();
        let found = commit.log().verdicts_at(&keys).await?;
        let mut damaged = HashMap::default();
        for row in check_all(found, |number| self.batch.devices.get(&number).map(|it| &**it), commit.state.seal()) {
            let Some(claimed) = row.claimed() else { continue };
            if row.is_damaged && claimed.is_verified() {
                damaged.insert(row.key.slot(), claimed);
            }
            let is_sealed = row.sealed.is_some();
            self.earlier.insert(row.key, Earlier { claimed, is_sealed, is_timed: is_sealed });
        }
        self.find_lost_leaves(commit, &damaged).await
    }

    /// An entry that is sent again takes back the leaf that a damaged block had for it.
    async fn find_lost_leaves(
        &mut self,
        commit: &mut Commit<'_>,
        damaged: &HashMap<(i32, u32), Decided>,
    ) -> anyhow::Result<()> {
        for (_, task, decision) in self.batch.decided().filter(|_| !damaged.is_empty()) {
            let Some(lost) = damaged.get(&task.key.slot()) else { continue };
            let claimed = Decided { claim: task.claim, ..*lost };
            if decision == Decision::Verified
                && !self.earlier.contains_key(&task.key)
                && has_its_leaf(commit, &claimed).await?
            {
                self.earlier.insert(task.key, Earlier { claimed, is_sealed: false, is_timed: true });
            }
        }
        Ok(())
    }

    /// A copy that joins others at an index changes no finding's range, and is still more than anybody has seen.
    async fn note_new_copies(&self, commit: &mut Commit<'_>) -> Result<()> {
        let mut junk = Vec::new();
        let mut twins = Vec::new();
        for (_, task, decision) in self.batch.decided().filter(|(_, task, _)| !self.earlier.contains_key(&task.key)) {
            if decision != Decision::Verified {
                junk.extend((self.junk_at(task.key) > 0).then(|| task.key.span()));
            } else if Some(task.key.index.into()) <= self.summary(task.key).highest_verified {
                twins.push(task.key.span());
            }
        }
        findings::note_new_copies(commit, self.batch.devices, "tampered", junk).await?;
        findings::note_new_copies(commit, self.batch.devices, "fork", twins).await
    }

    /// Those that verified come first in the feed, so that their leaves and positions run in step.
    async fn add_first_verdicts(&mut self, commit: &mut Commit<'_>, leaf_hashes: &[Hash]) -> Result<()> {
        let mut first: Vec<_> =
            self.batch.decided().filter(|(_, task, _)| !self.earlier.contains_key(&task.key)).collect();
        if first.is_empty() {
            return Ok(());
        }
        first.sort_by_key(|(_, _, decision)| *decision != Decision::Verified);
        let mut rows = Vec::with_capacity(first.len());
        for (position, (place, task, decision)) in (commit.position()..).zip(first) {
            self.note_disturbance(task, decision);
            let tally = self.tally(task.key);
            tally.add(task, decision);
            let mut row = Decided {
                claim: task.claim,
                decision,
                position,
                received: task.received,
                leaf: None,
                token: None,
                is_erased: false,
            };
            if row.is_verified() {
                row.leaf = Some(commit.append(&row.entry_leaf().encode(), leaf_hashes[place]));
                tally.add_leaf();
            } else {
                row.token = task.token;
            }
            rows.push((task.key, row));
        }
        let (verified, tampered) = rows.split_at(rows.partition_point(|(_, row)| row.is_verified()));
        commit.log().add_verified(verified).await?;
        commit.log().put_loose_verdicts(tampered).await?;
        commit.entry_events(rows.len(), tampered.len());
        commit.state.metrics.count_verdicts("verified", verified.len() as u64);
        commit.state.metrics.count_verdicts("tampered", tampered.len() as u64);
        Ok(())
    }

    /// Notes where a first verdict may change the findings. Call it before the verdict is tallied.
    fn note_disturbance(&mut self, task: &Task, decision: Decision) {
        let junk = self.junk_at(task.key);
        if decision == Decision::Verified {
            if junk > 0 || !self.tally(task.key).is_plain(task, decision) {
                self.disturbed.around.push(task.key.span());
            }
        } else if junk < PILE {
            // While an epoch's record was pending, the gap before it was no finding.
            let epoch_length = self.batch.devices[&task.key.device].parameters().epoch_length;
            let spans = if task.key.index.is_multiple_of(epoch_length) {
                &mut self.disturbed.around
            } else {
                &mut self.disturbed.at
            };
            spans.push(task.key.span());
        }
    }

    /// Applies second decisions: on entries that replicas have now cross-checked, and on rows that were edited.
    async fn revise_earlier_verdicts(&mut self, commit: &mut Commit<'_>) -> anyhow::Result<()> {
        let mut rows = Vec::new();
        for (_, task, decision) in self.batch.decided() {
            let Some(Earlier { claimed, is_sealed, is_timed }) = self.earlier.remove(&task.key) else { continue };
            self.disturbed.around.push(task.key.span());
            if is_sealed && !improves_on(&claimed, task, decision) {
                continue;
            }
            let received = if is_timed { claimed.received } else { task.received };
            let mut row = Decided { claim: task.claim, decision, received, token: None, is_erased: false, ..claimed };
            if !row.is_verified() {
                row.leaf = None;
                row.token = claimed.token.filter(|_| is_sealed).or(task.token);
            } else if !has_its_leaf(commit, &row).await? {
                row.leaf = Some(commit.append(&row.entry_leaf().encode(), row.entry_leaf().hash()));
                self.tally(task.key).add_leaf();
            }
            if is_sealed && row.is_verified() {
                self.clear(commit, task);
            }
            rows.push((task.key, row));
        }
        Ok(commit.log().put_loose_verdicts(&rows).await?)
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
    async fn store_summaries(self, commit: &mut Commit<'_>) -> anyhow::Result<Disturbed> {
        let mut heard = Vec::new();
        let mut updates = Vec::new();
        for (number, tally) in self.tallies {
            let device = &*self.batch.devices[&number];
            let highest = tally.summary.highest_verified;
            let before = device.verified_hint.swap(highest.unwrap_or(-1), Relaxed);
            device.junk_hint.store(tally.summary.tampered > 0, Relaxed);
            if device.is_near_limit(highest) && !device.is_near_limit(Some(before)) {
                tracing::warn!(%device, "the device has used four fifths of its indexes; replace it before it stops");
            }
            if tally.was_heard {
                heard.push(device);
            }
            updates.push(tally.summary);
        }
        summaries::update(&mut commit.db, commit.state.seal(), &updates).await?;
        silence::end(commit, &heard, Cause::Heard).await?;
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
