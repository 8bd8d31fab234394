//! Storing a judgement: verdicts, leaves, evidence, each device's summary, and the findings that follow.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;

use sealtrail_api::event::{self, Body, Verdict};
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Decision, Detail, Finding, Judgement};

use super::{review, silence};
use crate::feed::event_device;
use crate::ledger::{Commit, tree};
use crate::store::devices::{Device, Devices};
use crate::store::progress::{self, Progress};
use crate::store::queue::Task;
use crate::store::rows::Span;
use crate::store::verdicts::{self, Decided, Key, Stored};
use crate::store::{commitments, findings};

/// One device's summary while a batch is applied to it.
struct Tally {
    progress: Progress,
    newly_verified: Option<(i64, i64)>,
    was_heard: bool,
}

impl Tally {
    /// Counts a new verdict. True if it merely lengthens an unbroken log.
    fn add(&mut self, task: &Task, decision: Decision) -> bool {
        let (p, index) = (&mut self.progress, i64::from(task.key.index));
        let follows = index == p.highest_verified.map_or(0, |highest| highest + 1);
        let is_plain = follows && decision == Decision::Verified && !task.is_marker && !p.closed;
        p.highest_decided = p.highest_decided.max(Some(index));
        if decision != Decision::Verified {
            p.tampered += 1;
            return false;
        }
        p.verified += 1;
        self.newly_verified =
            Some(self.newly_verified.map_or((index, index), |(first, last)| (first.min(index), last.max(index))));
        if Some(index) > p.highest_verified {
            (p.highest_verified, p.closed, p.last_heard) = (Some(index), task.is_close, Some(task.received));
            self.was_heard = true;
        }
        is_plain
    }
}

/// `tasks` are those that the judgement is about. `distrust_summary` looks for an earlier verdict on each of them, and
/// not only on those that the summary says may have one.
pub async fn settle(
    commit: &mut Commit<'_>,
    devices: &Devices,
    tasks: &[Task],
    judgement: &Judgement,
    distrust_summary: bool,
) -> anyhow::Result<()> {
    let summaries = progress::load(&mut commit.db, &devices.keys().copied().collect::<Vec<_>>()).await?;
    let tally = |(device, progress)| (device, Tally { progress, newly_verified: None, was_heard: false });
    let mut tallies: HashMap<_, _> = summaries.into_iter().map(tally).collect();
    let decided =
        tasks.iter().zip(&judgement.decisions).enumerate().filter(|(_, (_, decision))| **decision != Decision::Pending);
    let is_below = |key: &Key, mark: fn(&Progress) -> Option<i64>| {
        Some(i64::from(key.index)) <= mark(&tallies[&key.device].progress)
    };
    let among_junk = tasks.iter().map(|task| task.key).filter(|key| is_below(key, |p| p.highest_decided));
    let junk = verdicts::tampered_in(&mut commit.db, &Span::join(among_junk.map(Span::at).collect())).await?;
    let has_junk = |key: &Key| junk.contains(&(key.device, key.index));
    let may_repeat = |key: &Key| distrust_summary || has_junk(key) || is_below(key, |p| p.highest_verified);
    let repeats: Vec<_> = decided.clone().map(|(_, (task, _))| task.key).filter(may_repeat).collect();
    let earlier: HashMap<_, _> = verdicts::find(&mut commit.db, repeats.into_iter()).await?.into_iter().collect();

    let (mut rows, mut positions, mut disturbed, mut again) =
        (Vec::new(), vec![None; tasks.len()], Vec::new(), Vec::new());
    for (at, (task, &decision)) in decided {
        let is_plain = if let Some(stored) = earlier.get(&task.key) {
            again.push((task, decision, stored));
            false
        } else {
            let position = commit.position() + rows.len() as i64;
            let mut row = Decided { claim: task.claim, decision, position, received: task.received, leaf: None };
            row.leaf = row.is_verified().then(|| commit.append(row.entry_leaf().hash()));
            rows.push((task.key, row));
            positions[at] = Some(position);
            tallies.get_mut(&task.key.device).expect("each device has its summary").add(task, decision)
        };
        if !is_plain || has_junk(&task.key) {
            disturbed.push(Span::at(task.key));
        }
    }
    insert(commit, &rows).await?;
    for (task, decision, stored) in again {
        let tally = tallies.get_mut(&task.key.device).expect("each device has its summary");
        revise(commit, &devices[&task.key.device], tally, task, decision, stored).await?;
    }
    store_evidence(commit, tasks, judgement, &positions).await?;
    store_tallies(commit, devices, tallies).await?;
    review::review(commit, disturbed).await?;
    note_false_answers(commit, judgement, |at| tasks[at].key).await
}

async fn insert(commit: &mut Commit<'_>, rows: &[(Key, Decided)]) -> sqlx::Result<()> {
    if !rows.is_empty() {
        verdicts::insert(&mut commit.db, &commit.state.keys.seal, rows).await?;
        let verified = rows.iter().filter(|(_, row)| row.is_verified()).count();
        commit.entry_events(rows.len(), rows.len() - verified);
        commit.state.metrics.count_verdicts("verified", verified as u64);
        commit.state.metrics.count_verdicts("tampered", (rows.len() - verified) as u64);
    }
    Ok(())
}

/// Applies a second decision on an entry: one that replicas have now cross-checked, or one whose row was edited.
async fn revise(
    commit: &mut Commit<'_>,
    device: &Device,
    tally: &mut Tally,
    task: &Task,
    decision: Decision,
    stored: &Stored,
) -> anyhow::Result<()> {
    let sealed = stored.open(device.id(), &commit.state.keys.seal);
    let improves = |old: &Decided| {
        old.claim != task.claim
            || !matches!(decision, Decision::Tampered { cross_checked: false }) && old.decision != decision
    };
    if sealed.is_some_and(|old| old.is_verified() || !improves(&old)) {
        return Ok(());
    }
    let old = stored.unchecked(device.id());
    let mut row = Decided { claim: task.claim, decision, position: old.position, received: task.received, leaf: None };
    if row.is_verified() {
        // An edited row may still know its leaf.
        let claimed = old.leaf.filter(|leaf| (0..commit.size()).contains(leaf));
        let found = tree::hashes(&mut commit.db, claimed.map(|leaf| (0, leaf as u64)).as_slice()).await?;
        let hash = row.entry_leaf().hash();
        row.leaf = Some(claimed.filter(|_| found == [Some(hash)]).unwrap_or_else(|| commit.append(hash)));
    }
    verdicts::replace(&mut commit.db, &commit.state.keys.seal, task.key, &row).await?;
    if sealed.is_some() && row.is_verified() {
        tally.progress.tampered -= 1;
        tally.add(task, decision);
        let (index, reason) = (task.key.index, "a second replica showed the first answer to be false".into());
        let (device, from, to) = (event_device(device), Verdict::Tampered, Verdict::Verified);
        commit.event(&Body::VerdictChanged(event::VerdictChanged {
            device,
            first_index: index,
            last_index: index,
            from,
            to,
            reason,
        }));
    }
    Ok(())
}

async fn store_evidence(
    commit: &mut Commit<'_>,
    tasks: &[Task],
    judgement: &Judgement,
    positions: &[Option<i64>],
) -> sqlx::Result<()> {
    for receipt in &judgement.receipts {
        // A receipt can be checked only with all of its items.
        let covered: Option<Vec<_>> = receipt.claims.iter().map(|at| positions[*at]).collect();
        if let Some(covered) = covered {
            let query =
                sqlx::query("INSERT INTO receipts VALUES ($1, $2, $3)").bind(covered.first()).bind(covered.last());
            query.bind(&receipt.answers).execute(&mut *commit.db).await?;
        }
    }
    let answers = judgement
        .commitments
        .iter()
        .flat_map(|run| run.answers.iter().map(|answer| (tasks[run.claims[0]].key.device, &answer[..])));
    commitments::insert(&mut commit.db, &answers.collect::<Vec<_>>()).await
}

async fn store_tallies(commit: &mut Commit<'_>, devices: &Devices, tallies: HashMap<i32, Tally>) -> anyhow::Result<()> {
    let mut heard = Vec::new();
    for (number, tally) in &tallies {
        let (device, highest) = (&devices[number], tally.progress.highest_verified);
        let before = device.verified_hint.swap(highest.unwrap_or(-1), Relaxed);
        if device.is_near_limit(highest) && !device.is_near_limit(Some(before)) {
            tracing::warn!(%device, "the device has used four fifths of its indexes; replace it before it stops");
        }
        heard.extend((tally.was_heard && device.registration.profile().heartbeat_seconds > 0).then_some(*number));
    }
    let rows: Vec<_> = tallies.into_values().map(|tally| (tally.progress, tally.newly_verified)).collect();
    progress::store(&mut commit.db, &rows).await?;
    silence::end(commit, &heard).await
}

/// Opens or widens a `false_commitment` on each device that a false answer covered, and keeps the answer.
pub async fn note_false_answers(
    commit: &mut Commit<'_>,
    judgement: &Judgement,
    key: impl Fn(usize) -> Key,
) -> anyhow::Result<()> {
    for (answer, covered) in &judgement.false_answers {
        let mut spans = BTreeMap::new();
        for Key { device, index, .. } in covered.iter().map(|at| key(*at)) {
            let span = spans.entry(device).or_insert(Span { device, first: index, last: index });
            (span.first, span.last) = (span.first.min(index), span.last.max(index));
        }
        for span in spans.into_values() {
            let finding = Finding::new(Detail::FalseCommitment(answer.accusation), span.first, span.last);
            let mut old = findings::open_near(&mut commit.db, &[span]).await?;
            old.retain(|stored| stored.finding().continues(&finding));
            if old.iter().any(|stored| stored.finding().clipped(span.first, span.last) == Some(finding)) {
                continue;
            }
            commitments::insert_false_answer(&mut commit.db, span, answer).await?;
            let new = coalesce(old.iter().map(|stored| stored.finding()).chain([finding]).collect());
            let device = commit.state.devices.by_number(&mut commit.db, span.device).await?;
            findings::reconcile(commit, Some(&device), old, new).await?;
        }
    }
    Ok(())
}
