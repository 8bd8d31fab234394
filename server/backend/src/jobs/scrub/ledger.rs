//! Hashing the stored tree again, and reporting where the rows are not its leaves.

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use anyhow::Context;
use sealtrail_verifier::ledger::{Frontier, Hash, leaf_hash};
use sealtrail_verifier::{Detail, Finding};

use super::census::Mismatches;
use super::{Pass, stand_back};
use crate::expired;
use crate::findings::{Cause, Turn, reconcile};
use crate::ledger::{Commit, leaves};
use crate::state::State;
use crate::store::findings::{self, StoredFinding};
use crate::store::log::Order;
use crate::store::tree::{self, Node};
use crate::store::{self, Db, Result};

const STEP: u64 = 8192;
/// So many leaves are read by their numbers, to name the first that is damaged.
const MOST_SOUGHT: u64 = 4 * STEP;

fn frontier(pass: &Pass) -> anyhow::Result<Frontier> {
    Frontier::from_peaks(pass.leaves_read, pass.peaks.iter().copied().map(Hash).collect()).context("the scrub's place")
}

/// Takes the next stored hashes into the census and the frontier. If that ends at the signed root, they were right.
pub async fn step(state: &State, pass: &mut Pass) -> anyhow::Result<()> {
    let start = Instant::now();
    let mut db = state.store.acquire().await?;
    let numbers = pass.leaves_read..pass.size.min(pass.leaves_read + STEP);
    let signed = numbers.start as i64..numbers.end as i64;
    let cover = tree::cover(&mut db, numbers).await?;
    let records = store::leaves::between(&mut db, signed.start, signed.end).await?;
    let records: HashMap<_, _> = records.iter().map(|row| (row.leaf as u64, leaf_hash(&row.content))).collect();
    let listed = state.log(&mut db).listed_leaves(signed.clone()).await?;
    let expired = expired::among(state, &mut db, Order::Ledger, signed).await?;
    for (leaf, _) in expired.iter().filter(|(_, moment)| moment.may_follow(pass.moment)) {
        pass.census.unsettle(*leaf as u64);
    }

    let mut frontier = frontier(pass)?;
    let mut above = Vec::new();
    for (node, stored) in cover {
        let leaf = node.first_leaf();
        let has_expired = node.leaves().all(|leaf| expired.contains_key(&(leaf as i64)));
        if stored.is_none() || node.height > 0 && !has_expired {
            pass.census.damaged_tree(Some(leaf));
        }
        let hash = stored.unwrap_or_default();
        if !has_expired {
            pass.census.expect(leaf, hash);
            match records.get(&leaf) {
                Some(record) if *record == hash => pass.census.meet(leaf, hash),
                None if listed.contains(&(leaf as i64)) => {}
                _ => pass.census.unlisted(leaf),
            }
        }
        frontier.push_node(node.height, hash, |height, hash| {
            above.extend(Some((Node::above(leaf, height), hash)).filter(|(node, _)| height > 0 && node.is_stored()));
        });
    }
    let nodes: Vec<_> = above.iter().map(|(node, _)| *node).collect();
    for ((node, computed), stored) in above.into_iter().zip(tree::hashes(&mut db, &nodes).await?) {
        if stored != Some(computed) {
            pass.census.damaged_tree(Some(node.first_leaf()));
        }
    }
    pass.leaves_read = frontier.size();
    pass.peaks = frontier.peaks().iter().map(|peak| peak.0).collect();
    if pass.leaves_read == pass.size && frontier.root() != Hash(pass.root) {
        pass.census.damaged_tree(None);
    }
    drop(db);
    stand_back(state, start).await
}

/// What a pass that has read everything comes to.
pub async fn conclude(state: &State, pass: &mut Pass) -> anyhow::Result<Mismatches> {
    let is_unsettled = pass.census.drop_unsettled();
    let mut mismatches = pass.census.mismatches(first_damaged(state, pass).await?);
    if is_unsettled {
        // What was known of the fleet may lie in those stretches.
        let open = open(state, &mut *state.store.acquire().await?).await?;
        for stored in open.iter().filter(|stored| stored.is_sound && stored.device.is_none()) {
            let leaf = if let Detail::LedgerMismatch { leaf } = stored.finding.detail { leaf } else { None };
            mismatches.entry(None).or_insert(leaf);
        }
    }
    Ok(mismatches)
}

async fn first_damaged(state: &State, pass: &Pass) -> anyhow::Result<Option<u64>> {
    let Some(stretch) = pass.census.first_unbalanced() else { return Ok(None) };
    let numbers = stretch.start..stretch.end.min(stretch.start + MOST_SOUGHT);
    let mut db = state.store.acquire().await?;
    let contents = leaves::read(state, &mut db, numbers.start as i64, numbers.end as i64).await?;
    let stored = tree::hashes(&mut db, &Vec::from_iter(numbers.clone().map(Node::leaf))).await?;
    let expired = expired::among(state, &mut db, Order::Ledger, numbers.start as i64..numbers.end as i64).await?;
    let mut leaves = numbers.zip(contents).zip(stored).filter(|((leaf, _), _)| !expired.contains_key(&(*leaf as i64)));
    let first = leaves.find(|((_, content), stored)| content.is_none() || content.as_deref().map(leaf_hash) != *stored);
    Ok(first.map(|((leaf, _), _)| leaf))
}

async fn open(state: &State, db: &mut Db) -> Result<Vec<StoredFinding>> {
    findings::open_of_kind(db, state.seal(), "ledger_mismatch", None).await
}

/// Only what a `whole` pass found changes or resolves a finding that is open.
pub async fn report(state: &State, found: &Mismatches, whole: bool) -> anyhow::Result<()> {
    let as_finding = |leaf: &Option<u64>| Finding::new(Detail::LedgerMismatch { leaf: *leaf }, 0, 0);
    let is_found =
        |stored: &StoredFinding| stored.is_sound && found.get(&stored.device).map(as_finding) == Some(stored.finding);
    let before = open(state, &mut *state.store.acquire().await?).await?;
    let is_known = match whole {
        true => before.len() == found.len() && before.iter().all(is_found),
        false => found.keys().all(|subject| before.iter().any(|stored| stored.device == *subject)),
    };
    if is_known {
        return Ok(());
    }
    let mut commit = Commit::begin(state).await?;
    let mut open = open(state, &mut commit.db).await?;
    let subjects: BTreeSet<_> = found.keys().copied().chain(open.iter().map(|stored| stored.device)).collect();
    let devices =
        state.devices.even_untrusted(&mut commit.db, Vec::from_iter(subjects.iter().flatten().copied())).await?;
    for subject in subjects {
        let old: Vec<_> = open.extract_if(.., |stored| stored.device == subject).collect();
        if whole || old.is_empty() {
            let new = found.get(&subject).map(as_finding).into_iter().collect();
            let device = subject.and_then(|number| devices.get(&number));
            reconcile(&mut commit, Turn { device: device.map(|device| &**device), old, new }, Cause::Scrub).await?;
        }
    }
    commit.finish().await
}
