//! Hashing every leaf again, to find rows of the ledger that were changed or removed, and whose they were.

mod census;

use std::collections::{BTreeSet, HashMap};
use std::time::Instant;

use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::ledger::{Checkpoint, Frontier, Leaf, leaf_hash};
use sealtrail_verifier::{Detail, Finding};

use self::census::{Census, Mismatches};
use super::stand_back;
use crate::findings::reconcile;
use crate::ledger::{Commit, leaves, proofs};
use crate::state::State;
use crate::store::findings::{self, StoredFinding};
use crate::store::tree::{self, Node};
use crate::store::{Db, Result, devices, dossiers, fleet, summaries};

const STEP: u64 = 2048;
const DEVICES_AT_ONCE: i64 = 1000;

pub async fn pass(state: &State) -> anyhow::Result<()> {
    let start = Instant::now();
    let mut snapshot = state.store.begin_snapshot().await?;
    let checkpoint = proofs::latest_checkpoint(state, &mut snapshot).await?;
    let open_before = open(state, &mut snapshot).await?;
    let mut census = expected(state, &mut snapshot).await?;
    snapshot.commit().await?;
    stand_back(state, start).await?;

    count_leaves(state, &checkpoint, &mut census).await?;
    let mismatches = census.mismatches();
    state.damage.replace(mismatches.keys().copied());
    report(state, &open_before, &mismatches).await
}

async fn open(state: &State, db: &mut Db) -> Result<Vec<StoredFinding>> {
    findings::open_of_kind(db, state.seal(), "ledger_mismatch", None).await
}

/// How many leaves each device's sealed records say that it has.
async fn expected(state: &State, db: &mut Db) -> Result<Census> {
    let mut census = Census::default();
    let mut after = 0;
    loop {
        let numbers = fleet::numbers(db, after, DEVICES_AT_ONCE).await?;
        let Some(&last) = numbers.last() else { return Ok(census) };
        after = last;
        let devices = devices::read(db, &[], &numbers).await?;
        let dossiers = dossiers::load(db, state.seal(), &Vec::from_iter(&devices)).await?;
        let summaries = summaries::load(db, state.seal(), &numbers).await?;
        for device in &devices {
            census.expect(device.id(), &dossiers[&device.number], &summaries[&device.number]);
        }
    }
}

async fn count_leaves(state: &State, checkpoint: &Checkpoint, census: &mut Census) -> anyhow::Result<()> {
    let mut frontier = Frontier::default();
    while frontier.size() < checkpoint.size() {
        let start = Instant::now();
        let end = checkpoint.size().min(frontier.size() + STEP);
        step(state, &mut *state.store.acquire().await?, &mut frontier, end, census).await?;
        stand_back(state, start).await?;
    }
    if frontier.root() != checkpoint.root() {
        census.damaged_tree(None);
    }
    Ok(())
}

/// Holds the leaves up to `end` against their stored hashes, and takes those into `frontier`. If it ends at the signed
/// root, the stored hashes were right.
async fn step(state: &State, db: &mut Db, frontier: &mut Frontier, end: u64, census: &mut Census) -> Result<()> {
    let numbers = frontier.size()..end;
    let contents = leaves::read(state, db, numbers.start as i64, end as i64).await?;
    let stored = tree::hashes(db, &Vec::from_iter(numbers.clone().map(Node::leaf))).await?;
    let mut nodes = Vec::new();
    let mut computed = Vec::new();
    for ((leaf, content), stored) in numbers.zip(contents).zip(stored) {
        let hash = content.as_deref().map(leaf_hash);
        let intact = content.filter(|_| stored.is_none() || stored == hash);
        match intact.as_deref().and_then(subject) {
            Some(device) => census.intact(device, leaf),
            None => census.damaged(leaf),
        }
        if stored.is_none() {
            census.damaged_tree(Some(leaf));
        }
        frontier.push(stored.or(hash).unwrap_or_default(), |height, hash| {
            let node = Node::above(leaf, height);
            if height > 0 && node.is_stored() {
                nodes.push(node);
                computed.push(hash);
            }
        });
    }
    for ((node, computed), stored) in nodes.iter().zip(computed).zip(tree::hashes(db, &nodes).await?) {
        if stored != Some(computed) {
            census.damaged_tree(Some(node.first_leaf()));
        }
    }
    Ok(())
}

/// The device that a leaf is about.
fn subject(content: &[u8]) -> Option<DeviceId> {
    Some(match Leaf::decode(content).ok()? {
        Leaf::Entry(entry) => entry.device,
        Leaf::Registration(bytes) => Registration::decode(&bytes).ok()?.record().id(),
        Leaf::Declaration { declaration, .. } => declaration.device,
        Leaf::Retirement { device, .. } | Leaf::Withdrawal { device, .. } => device,
    })
}

async fn report(state: &State, open_before: &[StoredFinding], found: &Mismatches) -> anyhow::Result<()> {
    let as_finding = |leaf: &Option<u64>| Finding::new(Detail::LedgerMismatch { leaf: *leaf }, 0, 0);
    let is_found =
        |stored: &StoredFinding| stored.is_sound && found.get(&stored.device).map(as_finding) == Some(stored.finding);
    if open_before.len() == found.len() && open_before.iter().all(is_found) {
        return Ok(());
    }
    let mut commit = Commit::begin(state).await?;
    let mut open = open(state, &mut commit.db).await?;
    // One that opened during the pass may know of damage behind it.
    open.retain(|stored| found.contains_key(&stored.device) || open_before.iter().any(|before| before.id == stored.id));
    let subjects: BTreeSet<_> = found.keys().copied().chain(open.iter().map(|stored| stored.device)).collect();
    let numbers: Vec<_> = subjects.iter().flatten().copied().collect();
    let devices = devices::read(&mut commit.db, &[], &numbers).await?;
    let devices: HashMap<_, _> = devices.iter().map(|device| (Some(device.number), device)).collect();
    for subject in subjects {
        let old = open.extract_if(.., |stored| stored.device == subject).collect();
        let new = found.get(&subject).map(as_finding).into_iter().collect();
        reconcile(&mut commit, devices.get(&subject).copied(), old, new).await?;
    }
    commit.finish().await
}
