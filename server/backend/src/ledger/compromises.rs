//! Declarations that a device was compromised, which are leaves of the ledger. Like a fork of a device with one key,
//! they change verdicts only as those are read.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use sealtrail_api::event::{self, Body, Verdict};
pub use sealtrail_api::ledger::Compromise;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::ledger::Leaf;
use sealtrail_verifier::{Declaration, Trust};
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;

use super::Commit;
use crate::feed::event_device;
use crate::state::State;
use crate::store::devices::{Device, Devices};
use crate::store::rows::Span;
use crate::store::{index, progress};
use crate::verify::review;

/// The declarations in force on these devices, or on all.
pub async fn in_force(db: &mut PgConnection, devices: Option<&[i32]>) -> sqlx::Result<Vec<Compromise>> {
    let query = sqlx::query_as(
        "SELECT leaf, content FROM leaves WHERE is_compromise AND ($1 IS NULL OR device = ANY($1)) ORDER BY leaf",
    );
    let mut standing = BTreeMap::new();
    for (id, content) in query.bind(devices).fetch_all(db).await? as Vec<(i64, Vec<u8>)> {
        match Leaf::decode(&content) {
            Ok(Leaf::Declaration { declaration, time }) => {
                _ = standing.insert(id as u64, Compromise { id: id as u64, declared: time, declaration })
            }
            Ok(Leaf::Withdrawal { declaration, .. }) => _ = standing.remove(&declaration),
            _ => {}
        }
    }
    Ok(standing.into_values().collect())
}

/// What the ledger and the trust file declare of each of these devices, and whether a fork gave its only key away.
pub async fn taints(state: &State, db: &mut PgConnection, devices: &Devices) -> sqlx::Result<HashMap<i32, Taint>> {
    let numbers: Vec<_> = devices.keys().copied().collect();
    let declared = in_force(db, Some(&numbers)).await?;
    let can_taint = devices.values().any(|device| has_one_key(device));
    let forked = if can_taint { forked(db, Some(&numbers)).await? } else { Vec::new() };
    let network = state.network();
    let all = declarations(&declared, &network.trust);
    Ok(devices.iter().map(|(number, device)| (*number, taint_of(device, &all, &forked))).collect())
}

pub async fn taint(state: &State, db: &mut PgConnection, device: &Arc<Device>) -> sqlx::Result<Taint> {
    Ok(taints(state, db, &Devices::from([(device.number, device.clone())])).await?[&device.number])
}

/// What the ledger and the trust file declare.
fn declarations<'a>(declared: &'a [Compromise], trust: &'a Trust) -> Vec<&'a Declaration> {
    declared.iter().map(|compromise| &compromise.declaration).chain(&trust.declarations).collect()
}

/// Which of these devices, or of all, have an open fork, in ascending order.
async fn forked(db: &mut PgConnection, devices: Option<&[i32]>) -> sqlx::Result<Vec<i32>> {
    let query = sqlx::query_scalar(
        "SELECT DISTINCT device FROM findings
         WHERE kind = 'fork' AND resolved IS NULL AND device > 0 AND ($1 IS NULL OR device = ANY($1)) ORDER BY 1",
    );
    query.bind(devices).fetch_all(db).await
}

fn has_one_key(device: &Device) -> bool {
    !device.parameters().scheme.is_forward_secure()
}

fn taint_of(device: &Device, declarations: &[&Declaration], forked: &[i32]) -> Taint {
    let is_forked = has_one_key(device) && forked.binary_search(&device.number).is_ok();
    Taint { is_forked, ..Taint::of(device.record(), declarations.iter().copied()) }
}

/// How many verified entries of the whole fleet are tainted.
pub async fn affected_in_fleet(state: &State, db: &mut PgConnection) -> sqlx::Result<i64> {
    let (declared, forked, network) = (in_force(db, None).await?, forked(db, None).await?, state.network());
    let all = declarations(&declared, &network.trust);
    let ids: Vec<_> = all.iter().map(|declaration| declaration.device).collect();
    let mut devices = state.devices.by_numbers(db, forked.clone()).await?;
    devices.extend(state.devices.by_ids(db, ids).await?.into_values().map(|device| (device.number, device)));
    let mut entries = 0;
    for device in devices.values() {
        entries += affected(db, device.number, taint_of(device, &all, &forked), Taint::default()).await?.entries;
    }
    Ok(entries)
}

/// The verified entries that a taint covers.
#[derive(Default, Serialize, ToSchema, sqlx::FromRow)]
pub struct Affected {
    pub entries: i64,
    pub first_index: Option<i64>,
    pub last_index: Option<i64>,
}

/// The verified entries that `taint` covers and `except` does not.
pub async fn affected(db: &mut PgConnection, device: i32, taint: Taint, except: Taint) -> sqlx::Result<Affected> {
    if taint == Taint::default() || taint == except {
        return Ok(Affected::default());
    }
    let bounds = |taint: Taint| {
        let from_index = if taint.is_forked { Some(0) } else { taint.from_index };
        (from_index.map_or(i64::MAX, i64::from), taint.from_leaf.map_or(i64::MAX, |leaf| leaf as i64))
    };
    let query = sqlx::query_as(
        "SELECT count(*) entries, min(idx) first_index, max(idx) last_index FROM verdicts
         WHERE device = $1 AND verdict = 'verified' AND (idx >= $2 OR leaf >= $3) AND idx < $4 AND leaf < $5",
    );
    let (taint, except) = (bounds(taint), bounds(except));
    query.bind(device).bind(taint.0).bind(taint.1).bind(except.0).bind(except.1).fetch_one(db).await
}

/// From when a device is held to be compromised.
#[derive(Clone, Copy)]
pub enum Start {
    Index(u32),
    /// Unix milliseconds. It is mapped by time of receipt, since the intruder sets the device's clock.
    Time(i64),
}

pub async fn draft(db: &mut PgConnection, device: &Device, start: Start, reason: String) -> sqlx::Result<Declaration> {
    let (from_index, time) = match start {
        Start::Index(from_index) => (from_index, i64::MAX),
        Start::Time(time) => {
            let query = sqlx::query_scalar(
                "SELECT min(idx) FROM verdicts WHERE device = $1 AND verdict = 'verified' AND received >= $2",
            );
            let first: Option<i64> = query.bind(device.number).bind(time).fetch_one(&mut *db).await?;
            let next = progress::load_one(db, device.number).await?.highest_verified.map_or(0, |highest| highest + 1);
            (index(first.unwrap_or(next)), time)
        }
    };
    let query = sqlx::query_scalar(
        "SELECT coalesce(max(size), 0) FROM checkpoints WHERE time <= $3 AND size <= (SELECT coalesce(min(leaf), $4)
             FROM (SELECT leaf FROM verdicts WHERE device = $1 AND idx >= $2 OFFSET 0) ours)",
    );
    let covered: i64 =
        query.bind(device.number).bind(i64::from(from_index)).bind(time).bind(i64::MAX).fetch_one(db).await?;
    Ok(Declaration { device: device.id(), from_index, covered_leaves: covered as u64, reason })
}

/// Appends a declaration or a withdrawal, tells the feed which verdicts that changes, and gives the leaf's number.
pub async fn append(commit: &mut Commit<'_>, device: &Arc<Device>, leaf: &Leaf) -> anyhow::Result<i64> {
    let before = taint(commit.state, &mut commit.db, device).await?;
    let number = commit.append_leaf(device.number, leaf).await?;
    let reasons = ["the device was declared compromised", "a declaration of compromise was withdrawn"];
    announce(commit, device, before, reasons).await?;

    // A restart record explains a gap only while no declaration covers it.
    let query =
        sqlx::query_scalar("SELECT idx FROM entries WHERE device = $1 AND flags / 16 = 1 AND payload >= '\\x02'");
    let restarts: Vec<i64> = query.bind(device.number).fetch_all(&mut *commit.db).await?;
    let spans = restarts.into_iter().map(index).map(|at| Span { device: device.number, first: at, last: at });
    review::review(commit, spans.collect()).await?;
    Ok(number)
}

/// Tells the feed which verdicts have changed since the device's taint was `before`. `reasons` are for those that are
/// now tainted, and now cleared.
pub async fn announce(
    commit: &mut Commit<'_>,
    device: &Arc<Device>,
    before: Taint,
    reasons: [&str; 2],
) -> sqlx::Result<()> {
    let after = taint(commit.state, &mut commit.db, device).await?;
    let changes = [
        (after, before, Verdict::Verified, Verdict::AfterCompromise),
        (before, after, Verdict::AfterCompromise, Verdict::Verified),
    ];
    for ((wider, narrower, from, to), reason) in changes.into_iter().zip(reasons) {
        let changed = affected(&mut commit.db, device.number, wider, narrower).await?;
        if let Some((first_index, last_index)) = changed.first_index.map(index).zip(changed.last_index.map(index)) {
            let (device, reason) = (event_device(device), reason.into());
            let event = event::VerdictChanged { device, first_index, last_index, from, to, reason };
            commit.event(&Body::VerdictChanged(event));
        }
    }
    Ok(())
}
