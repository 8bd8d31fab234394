//! Declarations that a device was compromised, and their withdrawals. Both are leaves of the ledger.

use sealtrail_api::ledger::Compromise;
use sealtrail_api::tokens::Token;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::head::Subtree;
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::{Declaration, Declarations, Detail, Finding};

use crate::facts::{self, Facts};
use crate::findings::Cause;
use crate::ledger::{Commit, proofs};
use crate::state::State;
use crate::store::devices::Device;
use crate::store::leaves::{self, LeafRow};
use crate::store::log::{Affected, Mark};
use crate::store::{Db, Result, Span, actions, checkpoints, dossiers, index, summaries};
use crate::verify::review::{self, Disturbed};

/// The fleet's declarations in force. One that the database's owner removed shows in its device's [`Facts`].
pub async fn in_force(db: &mut Db) -> Result<Vec<Compromise>> {
    let mut declarations = Declarations::default();
    for (number, leaf) in leaves::about_compromises(db).await?.iter().filter_map(LeafRow::decode) {
        declarations.read(number, &leaf);
    }
    let times = leaves::compromise_times(db).await?;
    let listed = declarations.in_force().map(|declared| Compromise {
        id: declared.leaf,
        from_time: times.get(&(declared.leaf as i64)).copied(),
        declared: declared.time,
        declaration: declared.declaration.clone(),
    });
    Ok(listed.collect())
}

/// From when a device is held to be compromised.
#[derive(Clone, Copy)]
pub enum Start {
    Index(u32),
    /// Unix milliseconds. It is mapped by arrival time, since the intruder sets the device's clock.
    Time(i64),
}

/// The declaration that would be made, and the verified entries that it would cover.
pub async fn draft(
    state: &State,
    device: &Device,
    start: Start,
    reason: &str,
) -> anyhow::Result<(Declaration, Affected)> {
    let mut db = state.store.acquire().await?;
    let size = proofs::latest_checkpoint(state, &mut db).await?.size() as i64;
    let expired = expired_subtrees(state, &mut db, device).await?;
    let (from_index, time) = match start {
        Start::Index(from_index) => (from_index, i64::MAX),
        Start::Time(time) => (first_index_since(state, &mut db, device, &expired, time).await?, time),
    };
    let first_leaf = first_leaf_from(state, &mut db, device, from_index).await?;
    let tainted = expired.iter().filter(|it| it.highest_index >= from_index);
    let first_leaf = tainted.map(|it| it.first_leaf as i64).fold(first_leaf, i64::min);
    let covered = checkpoints::largest_within(&mut db, time, first_leaf.min(size)).await?;
    let declaration =
        Declaration { device: device.id(), from_index, covered_leaves: covered as u64, reason: reason.into() };
    let taint = Taint::of(device.record(), [&declaration]);
    let affected = state.log(&mut db).affected(device, taint, Taint::default()).await?;
    Ok((declaration, affected))
}

/// The `missing` findings that a declaration would open or widen: a restart record that it covers explains no gap.
pub async fn gaps_opened(state: &State, device: &Device, declaration: &Declaration) -> anyhow::Result<Vec<Finding>> {
    let mut db = state.store.begin_snapshot().await?;
    let present = Facts::of(state, &mut db, device).await?;
    let mut coming = Facts::of(state, &mut db, device).await?;
    coming.taint.from_index = coming.taint.from_index.into_iter().chain([declaration.from_index]).min();
    let from_leaf = Taint::of(device.record(), [declaration]).from_leaf;
    coming.taint.from_leaf = coming.taint.from_leaf.into_iter().chain(from_leaf).min();
    let known = review::foresee(state, &mut db, device, present).await?;
    let mut gaps = review::foresee(state, &mut db, device, coming).await?;
    gaps.retain(|gap| gap.detail == Detail::Missing && !known.contains(gap));
    Ok(gaps)
}

/// The lowest verified index that arrived from `time` on, or else the next one. A row with no sound seal may have.
async fn first_index_since(
    state: &State,
    db: &mut Db,
    device: &Device,
    expired: &[Subtree],
    time: i64,
) -> anyhow::Result<u32> {
    let highest = summaries::load_one(db, state.seal(), device.number).await?.highest_verified;
    let mut first = highest.map_or(0, |highest| index(highest.saturating_add(1)));
    first =
        expired.iter().filter(|subtree| subtree.latest as i64 >= time).map(|it| it.lowest_index).fold(first, u32::min);
    let lower = |mark: Mark| {
        if !mark.is_sound || mark.is_verified && mark.received >= time {
            first = first.min(mark.index);
        }
    };
    state.log(db).marks(device, Span::whole(device.number), lower).await?;
    Ok(first)
}

/// Only their bounds are left, so any entry of one may have any index and time within them.
async fn expired_subtrees(state: &State, db: &mut Db, device: &Device) -> Result<Vec<Subtree>> {
    let dossier = dossiers::load_one(db, state.seal(), device).await?;
    Ok(dossier.expiry().iter().flat_map(|expiry| &expiry.subtrees).map(|placed| placed.subtree).collect())
}

/// The lowest leaf of an entry from this index on. A row with no sound seal may have had any.
async fn first_leaf_from(state: &State, db: &mut Db, device: &Device, from_index: u32) -> anyhow::Result<i64> {
    let mut first = i64::MAX;
    let lower = |mark: Mark| first = first.min(if mark.is_sound { mark.leaf.unwrap_or(i64::MAX) } else { 0 });
    state.log(db).marks(device, Span { first: from_index, ..Span::whole(device.number) }, lower).await?;
    Ok(first)
}

/// Gives the number of the declaration's leaf.
pub async fn declare(
    state: &State,
    auditor: &Token,
    device: &Device,
    declaration: &Declaration,
    from_time: Option<i64>,
) -> anyhow::Result<i64> {
    let mut commit = Commit::begin(state).await?;
    let leaf = Leaf::Declaration { declaration: declaration.clone(), time: commit.now as u64 };
    let number = append(&mut commit, device, &leaf, "the device was declared compromised").await?;
    if let Some(time) = from_time {
        leaves::add_compromise_time(&mut commit.db, number, time).await?;
    }
    let detail = format!("{device}, from index {}", declaration.from_index);
    actions::record(&mut commit.db, commit.state.seal(), auditor, "declare compromise", &detail).await?;
    commit.finish().await?;
    Ok(number)
}

/// False if no declaration with this leaf is in force.
pub async fn withdraw(state: &State, auditor: &Token, id: u64) -> anyhow::Result<bool> {
    let mut commit = Commit::begin(state).await?;
    let declared = in_force(&mut commit.db).await?.into_iter().find(|compromise| compromise.id == id);
    let Some(declared) = declared else { return Ok(false) };
    let Some(device) = state.devices.by_id(&mut commit.db, declared.declaration.device).await? else {
        return Ok(false);
    };
    let leaf = Leaf::Withdrawal { device: device.id(), declaration: id, time: commit.now as u64 };
    append(&mut commit, &device, &leaf, "a declaration of compromise was withdrawn").await?;
    actions::record(
        &mut commit.db,
        commit.state.seal(),
        auditor,
        "withdraw compromise",
        &format!("{device}, declaration {id}"),
    )
    .await?;
    commit.finish().await?;
    Ok(true)
}

/// Appends the leaf, tells the feed which verdicts that changes, and gives the leaf's number.
async fn append(commit: &mut Commit<'_>, device: &Device, leaf: &Leaf, reason: &str) -> anyhow::Result<i64> {
    let before = Facts::of(commit.state, &mut commit.db, device).await?.taint;
    let number = commit.append_to_dossier(device, leaf).await?;
    facts::announce_taint(commit, device, before, reason).await?;

    // A restart record explains a gap only while no declaration covers it.
    let restarts = commit.log().possible_restarts(Span::whole(device.number)).await?;
    let cause = if matches!(leaf, Leaf::Declaration { .. }) { Cause::Declaration } else { Cause::Withdrawal };
    review::review(commit, Disturbed::around(restarts, cause)).await?;
    Ok(number)
}
