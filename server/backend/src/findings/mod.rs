//! Findings as they open, change and resolve, with their history and their events.

mod plan;
pub mod triage;

use std::collections::HashMap;

use sealtrail_api::event::{self, Change};
use sealtrail_verifier::{Detail, Finding};

pub use self::plan::Cause;
use self::plan::Plan;
use crate::facts::Facts;
use crate::ledger::Commit;
use crate::now;
use crate::state::State;
use crate::store::devices::{Device, Devices};
use crate::store::findings::{self, StoredFinding};
use crate::store::history::{self, HistoryItem};
use crate::store::{Db, Result, Span, head, index};

/// The open findings of a device, or of the ledger, and what they are to become.
pub struct Turn<'d> {
    pub device: Option<&'d Device>,
    pub old: Vec<StoredFinding>,
    pub new: Vec<Finding>,
}

/// Turns the `old` open findings of a device, or of the ledger, into the `new`.
pub async fn reconcile(commit: &mut Commit<'_>, turn: Turn<'_>, cause: Cause) -> Result<()> {
    reconcile_all(commit, vec![turn], cause).await
}

/// It takes four statements at most, however many findings there are.
pub async fn reconcile_all(commit: &mut Commit<'_>, turns: Vec<Turn<'_>>, cause: Cause) -> Result<()> {
    let mut opened = Vec::new();
    let mut updated = Vec::new();
    for Turn { device, old, new } in turns {
        let plan = Plan::new(old, new, cause, |finding| as_opened(commit, device, finding));
        opened.extend(plan.open.into_iter().map(|stored| (device, stored)));
        updated.extend(plan.change.into_iter().map(|(before, after)| (device, before, after)));
        updated
            .extend(plan.resolve.into_iter().map(|before| (device, before.clone(), as_resolved(before, commit.now))));
    }
    let mut items = open(commit, opened).await?;
    items.extend(updated.iter().map(|(device, before, after)| note_change(commit, *device, before, after)));
    let updated: Vec<_> = updated.into_iter().map(|(_, _, after)| after).collect();
    findings::update(&mut commit.db, commit.state.seal(), &updated).await?;
    history::add(&mut commit.db, &items).await
}

/// Stores and announces new findings, and gives the items for their histories.
async fn open(commit: &mut Commit<'_>, new: Vec<(Option<&Device>, StoredFinding)>) -> Result<Vec<(i64, HistoryItem)>> {
    let (devices, mut new): (Vec<_>, Vec<_>) = new.into_iter().unzip();
    new.iter_mut().filter(|stored| stored.explanation.is_some()).for_each(|stored| stored.announce_at = None);
    let ids = findings::insert(&mut commit.db, commit.state.seal(), &new).await?;
    new.iter_mut().zip(ids).for_each(|(stored, id)| stored.id = id);
    let splits: Vec<_> = new.iter().filter_map(|stored| Some((stored.course.split_from?, stored.id))).collect();
    history::copy_notes(&mut commit.db, &splits).await?;
    for (stored, device) in new.iter().zip(devices).filter(|(stored, _)| stored.is_alarm()) {
        announce(commit, device, stored, Change::Opened);
    }
    Ok(new.iter().map(|stored| item(commit, stored, Change::Opened)).collect())
}

fn as_opened(commit: &Commit<'_>, device: Option<&Device>, finding: Finding) -> StoredFinding {
    // Frames come late, so an absence must last before it wakes anybody up.
    let is_absence = matches!(finding.detail, Detail::Missing | Detail::PossiblyLost | Detail::Silent { .. });
    StoredFinding {
        announce_at: is_absence.then(|| commit.now + grace(commit.state)),
        ..StoredFinding::new(device.map(|device| device.number), finding, commit.now)
    }
}

fn as_resolved(stored: StoredFinding, now: i64) -> StoredFinding {
    StoredFinding {
        resolved: Some(now),
        announce_at: None,
        acknowledged_by: stored.acknowledged_by.filter(|_| stored.is_sound),
        explanation: stored.explanation.filter(|_| stored.is_sound),
        ..stored
    }
}

/// One more copy stands in each of these spans, so nobody has seen all of a finding of this kind there.
pub async fn note_new_copies(commit: &mut Commit<'_>, devices: &Devices, kind: &str, spans: Vec<Span>) -> Result<()> {
    if spans.is_empty() {
        return Ok(());
    }
    let spans = Span::join(spans);
    let has_new_copy = |stored: &StoredFinding| {
        let is_there =
            |span: &Span| Some(span.device) == stored.device && stored.finding.clipped(span.first, span.last).is_some();
        stored.is_sound && stored.finding.detail.kind() == kind && spans.iter().any(is_there)
    };
    let mut grown = Vec::new();
    let mut items = Vec::new();
    for before in
        findings::open_near(&mut commit.db, commit.state.seal(), &spans).await?.into_iter().filter(has_new_copy)
    {
        let mut after = as_unseen(&before);
        // A flood of junk must not flood the history and the feed too.
        if before.acknowledged_by.is_some() || before.explanation.is_some() {
            after.course.why = Some("Another copy has arrived since it was seen.".into());
            let device = before.device.and_then(|number| devices.get(&number));
            items.push(note_change(commit, device.map(|device| &**device), &before, &after));
        }
        grown.push(after);
    }
    findings::update(&mut commit.db, commit.state.seal(), &grown).await?;
    history::add(&mut commit.db, &items).await
}

/// Opens again each explained forgery in these spans that the log has passed without its genuine entry. No entry in
/// them may be pending, since it could be that one.
pub async fn note_passed_forgeries(
    commit: &mut Commit<'_>,
    devices: &Devices,
    facts: &HashMap<i32, Facts>,
    spans: &[Span],
) -> Result<()> {
    let mut reopened = Vec::new();
    let mut items = Vec::new();
    for before in findings::open_near(&mut commit.db, commit.state.seal(), spans).await? {
        let Some((number, log_end)) = before.device.zip(before.explanation.as_ref().and_then(|it| it.log_end)) else {
            continue;
        };
        let highest = facts.get(&number).and_then(|facts| facts.summary.highest_verified).map(index);
        let of_device = spans.iter().filter(|span| span.device == number);
        let mut parts = of_device.filter_map(|span| before.finding.clipped(span.first, span.last));
        if parts.any(|part| part.hides_a_loss_from(log_end, highest)) {
            let mut after = as_unseen(&before);
            after.course.why = Some("The log has since gone on past it, and the genuine entries have not come.".into());
            items.push(note_change(commit, devices.get(&number).map(|device| &**device), &before, &after));
            reopened.push(after);
        }
    }
    findings::update(&mut commit.db, commit.state.seal(), &reopened).await?;
    history::add(&mut commit.db, &items).await
}

fn as_unseen(before: &StoredFinding) -> StoredFinding {
    let mut after = StoredFinding { acknowledged_by: None, explanation: None, ..before.clone() };
    after.course.revision = after.course.revision.saturating_add(1);
    after
}

fn grace(state: &State) -> i64 {
    state.config.grace.as_millis() as i64
}

/// Tells the feed, and gives the item for the finding's history.
fn note_change(
    commit: &mut Commit<'_>,
    device: Option<&Device>,
    before: &StoredFinding,
    after: &StoredFinding,
) -> (i64, HistoryItem) {
    announce_change(commit, device, before, after);
    item(commit, after, if after.resolved.is_some() { Change::Resolved } else { Change::Changed })
}

/// To the feed, a finding is open while it is an alarm.
fn announce_change(commit: &mut Commit<'_>, device: Option<&Device>, before: &StoredFinding, after: &StoredFinding) {
    match (before.is_alarm(), after.is_alarm()) {
        (false, true) => announce(commit, device, after, Change::Opened),
        (true, true) => announce(commit, device, after, Change::Changed),
        (true, false) => announce(commit, device, after, Change::Resolved),
        (false, false) => {}
    }
}

fn item(commit: &Commit<'_>, stored: &StoredFinding, change: Change) -> (i64, HistoryItem) {
    let sentences = [stored.is_sound.then(|| stored.finding.summary()), stored.course.why.clone()];
    let text = Vec::from_iter(sentences.into_iter().flatten()).join(" ");
    (stored.id, HistoryItem { time: commit.now, action: change.to_string(), actor: None, text })
}

/// The database's owner must not be able to put words into the feed, so it takes only what is sealed.
fn announce(commit: &mut Commit<'_>, device: Option<&Device>, stored: &StoredFinding, change: Change) {
    if !stored.is_sound {
        return;
    }
    let finding = stored.finding;
    let mut details = serde_json::json!(finding.detail);
    let mut summary = finding.summary();
    if let Some(explanation) = &stored.explanation {
        details["explanation"] = serde_json::json!({ "person": explanation.person, "reason": explanation.reason });
        summary += &format!(" Explained by {}: {}", explanation.person, explanation.reason);
    }
    commit.event(&event::Body::Finding(event::Finding {
        change,
        finding_id: stored.id as u64,
        kind: finding.detail.kind().into(),
        device: device.map(Device::in_events),
        first_index: device.map(|_| finding.first_index),
        last_index: device.map(|_| finding.last_index),
        summary,
        details,
    }));
}

/// Puts into the feed the findings whose grace is over, and a checkpoint that came too soon after the last.
pub async fn announce_due(state: &State) -> anyhow::Result<()> {
    let mut db = state.store.acquire().await?;
    let head = head::read(&mut db).await?;
    if head.size <= head.published_size && due(state, &mut db).await?.is_empty() {
        return Ok(());
    }
    drop(db);

    let mut commit = Commit::begin(state).await?;
    let mut due = due(state, &mut commit.db).await?;
    let numbers: Vec<_> = due.iter().filter_map(|stored| stored.device).collect();
    let devices = state.devices.by_numbers(&mut commit.db, numbers).await?;
    for stored in &mut due {
        stored.announce_at = None;
        let device = stored.device.and_then(|number| devices.get(&number));
        announce(&mut commit, device.map(|device| &**device), stored, Change::Opened);
    }
    findings::update(&mut commit.db, state.seal(), &due).await?;
    commit.finish().await
}

async fn due(state: &State, db: &mut Db) -> Result<Vec<StoredFinding>> {
    let now = now();
    // Late frames could not come while the backend was away, so their grace starts again.
    if now < state.listening.since() + grace(state) {
        return Ok(Vec::new());
    }
    findings::due(db, state.seal(), now, now + 2 * grace(state) + 1000).await
}
