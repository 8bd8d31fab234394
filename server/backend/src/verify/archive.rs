//! Receipts for one device alone, which let its history be checked and exported with every ComC gone.

use std::sync::Arc;

use sealtrail_verifier::judge::{Policy, stored_receipt_signers};
use sealtrail_verifier::segment::INDEXES;

use super::{Source, evidence, judge};
use crate::ledger::Commit;
use crate::now;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::log::{Archive, Decided, Key, Log};
use crate::store::{Result, Span, queue, summaries};

/// The indexes of the segment that this one lies in.
pub fn segment_around(device: i32, index: u32) -> Span {
    let first = index / INDEXES * INDEXES;
    Span { device, first, last: first + (INDEXES - 1) }
}

/// The segment's receipt, fetched again first if it does not cover all of `verified`, which is in the order of keys.
/// That of a retired ComC is kept until one in service has replaced it.
pub async fn current(
    state: &State,
    device: &Arc<Device>,
    segment: Span,
    verified: &[(Key, Decided)],
) -> anyhow::Result<Archive> {
    if verified.is_empty() {
        return Ok(Archive::default());
    }
    let number = segment.first / INDEXES;
    let stored = Log::on(&mut *state.store.acquire().await?).archive(device.number, number).await?;
    let covered: Vec<_> =
        verified.iter().filter(|(_, row)| stored.covers(row.leaf)).map(|(_, row)| row.claim).collect();
    let network = state.network();
    let signers = stored_receipt_signers(&network.trust, device.record(), &covered, &stored.answers);
    let is_in_service = signers.as_ref().is_some_and(|signers| network.trust.are_in_service(signers));
    if is_in_service && covered.len() == verified.len() {
        return Ok(stored);
    }
    let Some(fetched) = fetch(state, device, verified).await? else {
        return Ok(if signers.is_some() { stored } else { Archive::default() });
    };
    Log::on(&mut *state.store.acquire().await?).put_archive(device.number, number, &fetched, !is_in_service).await?;
    Ok(fetched)
}

async fn fetch(state: &State, device: &Arc<Device>, verified: &[(Key, Decided)]) -> anyhow::Result<Option<Archive>> {
    let claims = verified.iter().map(|(_, row)| (row.claim, device.clone())).collect();
    let policy = Policy { tampered_budget: Some(0), ..Policy::default() };
    let mut judgement = judge(state, claims, Source::Comcs, policy).await?;
    if !judgement.false_answers.is_empty() {
        let mut commit = Commit::begin(state).await?;
        evidence::note_false_answers(&mut commit, &judgement, |place| verified[place].0).await?;
        commit.finish().await?;
    }
    let leaf_bound = verified.iter().filter_map(|(_, row)| row.leaf).max().unwrap_or(0) + 1;
    let receipt = judgement.receipts.pop().filter(|receipt| receipt.claims.len() == verified.len());
    Ok(receipt.map(|receipt| Archive { leaf_bound, answers: receipt.answers }))
}

/// Archives one segment of each of some devices that need it, unless new entries wait. False if it archived none.
pub async fn step(state: &State) -> anyhow::Result<bool> {
    let numbers = summaries::with_unarchived(&mut *state.store.acquire().await?).await?;
    let mut archived = false;
    for number in numbers {
        let mut db = state.store.acquire().await?;
        if queue::is_busy(&mut db, now()).await? {
            break;
        }
        let device = state.devices.by_numbers(&mut db, [number]).await?.remove(&number);
        drop(db);
        if let Some(device) = device.filter(|device| state.network().has_replicas(device.parameters().shares, 1)) {
            archived |= archive_next(state, &device).await?;
        }
    }
    Ok(archived)
}

async fn archive_next(state: &State, device: &Arc<Device>) -> anyhow::Result<bool> {
    let Some(segment) = take_unarchived(state, device.number).await? else { return Ok(false) };
    let rows = Log::on(&mut *state.store.acquire().await?).verified_in(segment).await?;
    let verified: Vec<_> =
        rows.iter().filter_map(|row| Some((row.key, row.open(device.id(), state.seal())?))).collect();
    let archive = current(state, device, segment, &verified).await?;
    let is_whole = verified.iter().all(|(_, row)| archive.covers(row.leaf));
    if !is_whole {
        summaries::add_unarchived(&mut *state.store.acquire().await?, device.number, segment.first).await?;
    }
    Ok(is_whole)
}

/// The mark moves on before the segment is archived, so that an entry verified meanwhile sets it again. After a crash
/// between the two, the scrub archives the segment.
async fn take_unarchived(state: &State, device: i32) -> Result<Option<Span>> {
    let mut db = state.store.begin().await?;
    let Some(unarchived) = summaries::lock_unarchived(&mut db, device).await? else { return Ok(None) };
    let segment = segment_around(device, unarchived.first);
    let next = Log::on(&mut db).next_index(device, i64::from(segment.last) + 1).await?;
    let rest = next.filter(|next| *next <= unarchived.last).map(|first| Span { first, ..unarchived });
    summaries::set_unarchived(&mut db, device, rest).await?;
    db.commit().await?;
    Ok(Some(segment))
}
