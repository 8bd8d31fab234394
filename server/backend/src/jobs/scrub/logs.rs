//! Reading one device's log again, and putting its summary and its findings right.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use sealtrail_verifier::finding::coalesce;
use sealtrail_verifier::{Detail, Finding};

use super::census::Census;
use super::redecide::redecide;
use super::{complain, stand_back};
use crate::facts::Facts;
use crate::findings::{Cause, Turn, reconcile};
use crate::ledger::Commit;
use crate::orders;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::findings::{self, StoredFinding};
use crate::store::summaries::{self, Summary};
use crate::store::{Db, Result, Span, commitments, dossiers, head};
use crate::verify::review::{self, Disturbed};
use crate::verify::segments::{self, Loaded};
use crate::verify::stretch::Stretch;
use crate::verify::tally;

/// Only an error in reading is an error: the census must not take what was not read for lost.
pub async fn scrub(state: &State, number: i32, census: &mut Census) -> anyhow::Result<()> {
    let start = Instant::now();
    let mut snapshot = state.store.begin_snapshot().await?;
    let is_trusted = !state.devices.by_numbers(&mut snapshot, [number]).await?.is_empty();
    let Some(device) = state.devices.even_untrusted(&mut snapshot, [number]).await?.remove(&number) else {
        return Ok(());
    };
    let facts = Facts::of(state, &mut snapshot, &device).await?;
    let position = head::read(&mut snapshot).await?.position;
    let open = findings::open_on(&mut snapshot, state.seal(), number).await?;
    let has_its_orders = orders::leaves(&mut snapshot, &device, &facts.dossier).await?.is_some();
    snapshot.commit().await?;
    stand_back(state, start).await?;

    let log = DeviceLog { state, device, facts, position, is_trusted };
    let reading = log.read(census).await?;
    // What an order has destroyed meanwhile is no loss. The next pass counts again.
    if log.was_overtaken(&mut *state.store.acquire().await?).await? {
        return Ok(());
    }
    let lost = if log.facts.summary.is_sound { (log.facts.summary.leaves - reading.counted.leaves).max(0) } else { 0 };
    if lost > 0 || reading.is_damaged || !has_its_orders || !log.facts.are_sound() || !log.facts.dossier.is_indexed {
        census.suspect(number, lost);
    }
    if is_trusted && let Err(error) = log.restore(reading, &open).await {
        complain(state, &format!("put the records of {} right", log.device), &error);
    }
    Ok(())
}

struct DeviceLog<'s> {
    state: &'s State,
    device: Arc<Device>,
    facts: Facts,
    /// The feed's end when the facts were read.
    position: i64,
    /// Otherwise its leaves are counted, and nothing is decided.
    is_trusted: bool,
}

struct Reading {
    /// The findings that the rows amount to.
    found: Vec<Finding>,
    /// The summary of the rows that were decided before the position.
    counted: Summary,
    /// One of its blocks was changed.
    is_damaged: bool,
}

impl DeviceLog<'_> {
    async fn was_overtaken(&self, db: &mut Db) -> Result<bool> {
        let now = summaries::load_one(db, self.state.seal(), self.device.number).await?;
        let then = &self.facts.summary;
        Ok(now.is_sound && then.is_sound && (now.erased, now.expired) != (then.erased, then.expired))
    }

    async fn read(&self, census: &mut Census) -> anyhow::Result<Reading> {
        let mut stretch = Stretch::new(&self.device, &self.facts, 0);
        let mut counted = tally::after_expiry(self.device.number, self.facts.dossier.expiry());
        let mut is_damaged = false;
        let mut from = Some(self.facts.dossier.cut());
        while let Some(index) = from {
            let start = Instant::now();
            let Some(loaded) = self.load(index).await? else { break };
            for row in &loaded.rows {
                row.sightings(&self.facts.taint).for_each(|sighting| stretch.push(row.key.index, sighting));
                if row.sealed.is_none_or(|decided| decided.position < self.position) {
                    tally::recount(&mut counted, row);
                }
                if let Some((decided, leaf)) = row.sealed.and_then(|decided| Some((decided, decided.leaf?))) {
                    census.meet(leaf as u64, decided.entry_leaf().hash());
                }
                is_damaged |= row.is_damaged;
            }
            from = loaded.next;
            stand_back(self.state, start).await?;
        }
        Ok(Reading { found: stretch.finish().findings, counted, is_damaged })
    }

    /// A segment, once all that can be decided in it has been, and its receipt is up to date.
    async fn load(&self, index: u32) -> anyhow::Result<Option<Loaded>> {
        let loaded = segments::load(self.state, &self.device, index).await?;
        let Some(stale) = loaded.as_ref().filter(|_| self.is_trusted) else { return Ok(loaded) };
        let mend = async {
            let has_decided = redecide(self.state, &self.device, &stale.rows).await?;
            // The receipt of a damaged segment is kept for the day that it is put right.
            if !has_decided && !stale.rows.iter().any(|row| row.is_damaged) {
                stale.archive(self.state, &self.device).await?;
            }
            anyhow::Ok(has_decided)
        };
        match mend.await {
            Ok(true) => return segments::load(self.state, &self.device, index).await,
            Ok(false) => {}
            Err(error) => complain(self.state, &format!("decide the entries of {}", self.device), &error),
        }
        Ok(loaded)
    }

    async fn restore(&self, reading: Reading, open: &[StoredFinding]) -> anyhow::Result<()> {
        let Self { state, device, facts, .. } = self;
        let Reading { found, mut counted, .. } = reading;
        let sound: Vec<_> = open.iter().filter(|stored| stored.is_sound).map(|stored| stored.finding).collect();
        counted.forked = found.iter().chain(&sound).any(Finding::gives_key_away);
        // An edit is undone only once a finding has put it on record.
        let is_on_record = sound.iter().any(|finding| matches!(finding.detail, Detail::LedgerMismatch { .. }));
        if (facts.summary.is_sound || is_on_record) && tally::corrected(&facts.summary, &counted) != facts.summary {
            self.restore_summary(counted).await?;
        }
        restore_findings(state, device, &found).await?;
        if is_on_record && facts.dossier.is_sound && !facts.dossier.is_indexed {
            restore_columns(state, device).await?;
        }
        Ok(())
    }

    /// Adds what was decided since the facts were read, and stores the sum.
    async fn restore_summary(&self, mut counted: Summary) -> anyhow::Result<()> {
        let Self { state, ref device, mut position, .. } = *self;
        let mut commit = Commit::begin(state).await?;
        if self.was_overtaken(&mut commit.db).await? {
            return Ok(());
        }
        let end = commit.position();
        while position < end {
            let (rows, next) = commit.log().rows_decided(position..end, Some(device.number)).await?;
            rows.into_iter().for_each(|row| tally::recount(&mut counted, &row.check(device, state.seal())));
            position = next;
        }
        summaries::create(&mut commit.db, device.number).await?;
        let stored = summaries::load_one(&mut commit.db, state.seal(), device.number).await?;
        summaries::update(&mut commit.db, state.seal(), &[tally::corrected(&stored, &counted)]).await?;
        commit.finish().await
    }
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
    review::review(&mut commit, Disturbed::around(differing, Cause::Scrub)).await?;
    let mut old = findings::open_on(&mut commit.db, state.seal(), device.number).await?;
    old.retain(|stored| !stored.is_sound || matches!(stored.finding.detail, Detail::FalseCommitment(_)));
    let mut new = accusations(&mut commit.db, device).await?;
    new.extend(old.iter().filter(|stored| stored.is_sound).map(|stored| stored.finding));
    reconcile(&mut commit, Turn { device: Some(device), old, new: coalesce(new) }, Cause::Scrub).await?;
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
