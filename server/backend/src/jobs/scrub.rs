//! Reading every device's log again, to find and to report what was changed behind the backend's back.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use sealtrail_verifier::continuity::Continuity;
use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Detail, Finding};

use super::redecide::redecide;
use super::stand_back;
use crate::facts::Facts;
use crate::findings::reconcile;
use crate::ledger::Commit;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::findings::{self, StoredFinding};
use crate::store::log::Log;
use crate::store::summaries::{self, Summary};
use crate::store::{Db, Result, Span, commitments, dossiers, fleet, head};
use crate::verify::{review, segments, tally};

pub async fn pass(state: &State) -> anyhow::Result<()> {
    let mut after = 0;
    loop {
        let Some(number) = fleet::numbers(&mut *state.store.acquire().await?, after, 1).await?.pop() else {
            return Ok(());
        };
        after = number;
        if let Err(error) = scrub(state, number).await {
            tracing::error!(device = number, "cannot scrub: {error:#}");
            state.metrics.count_job_failure("scrub");
            tokio::time::sleep(super::SECOND).await;
        }
    }
}

async fn scrub(state: &State, number: i32) -> anyhow::Result<()> {
    let mut snapshot = state.store.begin_snapshot().await?;
    let device = state.devices.by_number(&mut snapshot, number).await?;
    let facts = Facts::of(state, &mut snapshot, &device).await?;
    let position = head::read(&mut snapshot).await?.position;
    let open = findings::open_on(&mut snapshot, state.seal(), number).await?;
    snapshot.commit().await?;

    let (found, mut counted) = read_log(state, &device, &facts, position).await?;
    let sound: Vec<_> = open.iter().filter(|stored| stored.is_sound).map(|stored| stored.finding).collect();
    counted.forked = found.iter().chain(&sound).any(Finding::gives_key_away);
    // An edit is undone only once a finding has put it on record.
    let is_on_record = sound.iter().any(|finding| matches!(finding.detail, Detail::LedgerMismatch { .. }));
    if (facts.summary.is_sound || is_on_record) && tally::corrected(&facts.summary, &counted) != facts.summary {
        restore_summary(state, &device, counted, position).await?;
    }
    restore_findings(state, &device, &found).await?;
    if is_on_record && facts.dossier.is_sound && !facts.dossier.is_indexed {
        restore_columns(state, &device).await?;
    }
    Ok(())
}

/// The findings that the rows amount to, and the summary of those that were decided before `position` of the feed.
async fn read_log(
    state: &State,
    device: &Arc<Device>,
    facts: &Facts,
    position: i64,
) -> anyhow::Result<(Vec<Finding>, Summary)> {
    let mut continuity = Continuity::new(*device.parameters(), 0);
    let mut counted = Summary::new(device.number);
    let mut from = Some(0);
    while let Some(index) = from {
        let start = Instant::now();
        let Some(mut loaded) = segments::load(state, device, index).await? else { break };
        if redecide(state, device, &loaded.rows).await? {
            loaded = segments::load(state, device, index).await?.unwrap_or_default();
        }
        for row in &loaded.rows {
            row.sightings(&facts.taint).for_each(|sighting| continuity.push(row.key.index, sighting));
            if row.sealed.is_none_or(|decided| decided.position < position) {
                tally::recount(&mut counted, row);
            }
        }
        from = loaded.next;
        stand_back(state, start).await?;
    }
    Ok((continuity.finish(), counted))
}

/// Adds what was decided from `position` on, and stores the sum.
async fn restore_summary(
    state: &State,
    device: &Device,
    mut counted: Summary,
    mut position: i64,
) -> anyhow::Result<()> {
    let mut commit = Commit::begin(state).await?;
    let end = commit.position();
    while position < end {
        let (rows, next) = Log::on(&mut commit.db).rows_decided(position..end, Some(device.number)).await?;
        rows.into_iter().for_each(|row| tally::recount(&mut counted, &row.check(device, state.seal())));
        position = next;
    }
    summaries::create(&mut commit.db, device.number).await?;
    let stored = summaries::load_one(&mut commit.db, state.seal(), device.number).await?;
    summaries::update(&mut commit.db, state.seal(), &[tally::corrected(&stored, &counted).into()]).await?;
    commit.finish().await
}

/// The pass held no lock, so where it differs from what is stored, that stretch is worked out again under one.
async fn restore_findings(state: &State, device: &Device, found: &[Finding]) -> anyhow::Result<()> {
    let mut db = state.store.acquire().await?;
    let open = findings::open_on(&mut db, state.seal(), device.number).await?;
    let accused = coalesce(accusations(&mut db, device).await?);
    drop(db);
    let differing = differing(device.number, found, &open);
    let is_open = |finding: &Finding| {
        open.iter().any(|stored| stored.finding.clipped(finding.first_index, finding.last_index) == Some(*finding))
    };
    if differing.is_empty() && open.iter().all(|stored| stored.is_sound) && accused.iter().all(is_open) {
        return Ok(());
    }

    let mut commit = Commit::begin(state).await?;
    review::review(&mut commit, differing).await?;
    let mut old = findings::open_on(&mut commit.db, state.seal(), device.number).await?;
    old.retain(|stored| !stored.is_sound || matches!(stored.finding.detail, Detail::FalseCommitment(_)));
    let mut new = accusations(&mut commit.db, device).await?;
    new.extend(old.iter().filter(|stored| stored.is_sound).map(|stored| stored.finding));
    reconcile(&mut commit, Some(device), old, coalesce(new)).await?;
    commit.finish().await
}

async fn accusations(db: &mut Db, device: &Device) -> Result<Vec<Finding>> {
    Ok(commitments::false_answers(db, device.number).await?.into_iter().map(|(finding, _)| finding).collect())
}

/// Where the rows show a finding that is not open, or no longer show one that is.
fn differing(device: i32, found: &[Finding], open: &[StoredFinding]) -> Vec<Span> {
    let key = |finding: &Finding| (finding.first_index, finding.last_index, finding.detail);
    let found: BTreeSet<_> = found.iter().map(key).collect();
    let open: BTreeSet<_> = open.iter().filter(|stored| stored.is_sound).map(|stored| key(&stored.finding)).collect();
    let needs_rows = |detail| review::follows_from_rows(detail) && !review::outlasts_rows(detail);
    let outdated = open.difference(&found).filter(|(_, _, detail)| needs_rows(detail));
    found.difference(&open).chain(outdated).map(|&(first, last, _)| Span { device, first, last }).collect()
}

async fn restore_columns(state: &State, device: &Device) -> anyhow::Result<()> {
    let mut commit = Commit::begin(state).await?;
    let dossier = dossiers::load_one(&mut commit.db, state.seal(), device).await?;
    dossiers::update(&mut commit.db, state.seal(), device, &dossier).await?;
    commit.finish().await
}
