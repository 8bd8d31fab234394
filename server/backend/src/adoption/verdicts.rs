//! Sealing every verdict with a new key. The signed ledger says which entries verified, so no ComC is asked.

use sealtrail_verifier::Decision;
use sealtrail_verifier::ledger::{Checkpoint, Frontier, Hash};

use crate::ledger::proofs;
use crate::state::State;
use crate::store::log::{Decided, Key, Log, Stored};
use crate::store::tree::{self, Node};
use crate::store::{Db, head};

const STEP: u64 = 8192;

/// What it cannot prove stays pending, for the scrub to decide again.
pub async fn reseal(state: &State, db: &mut Db) -> anyhow::Result<()> {
    if head::read(db).await?.size == 0 {
        return Ok(());
    }
    let checkpoint = proofs::latest_checkpoint(state, db).await?;
    tracing::warn!(leaves = checkpoint.size(), "sealing every verdict with the new key before taking requests");
    let mut frontier = Frontier::default();
    while frontier.size() < checkpoint.size() {
        let first = frontier.size();
        let Some(hashes) = next_proven_hashes(db, &checkpoint, &mut frontier).await? else {
            tracing::error!(leaf = first, "the stored tree is not the one that was signed");
            break;
        };
        let rows = Log::on(db).verdicts_with_leaves(first as i64, frontier.size() as i64).await?;
        let mut rows = unsealed(state, db, &rows).await?;
        rows.retain(|(_, row)| {
            row.leaf.is_some_and(|leaf| hashes[leaf as usize - first as usize] == row.entry_leaf().hash())
        });
        rows.iter_mut().for_each(|(_, row)| row.decision = Decision::Verified);
        Log::on(db).replace_verdicts(state.seal(), &rows).await?;
    }
    reseal_tampered(state, db).await
}

/// The hashes of the leaves after those in `frontier`, which takes them in. `None` unless the checkpoint holds them.
async fn next_proven_hashes(
    db: &mut Db,
    checkpoint: &Checkpoint,
    frontier: &mut Frontier,
) -> anyhow::Result<Option<Vec<Hash>>> {
    let end = checkpoint.size().min(frontier.size() + STEP);
    let nodes: Vec<_> = (frontier.size()..end).map(Node::leaf).collect();
    let Some(hashes) = tree::hashes(db, &nodes).await?.into_iter().collect::<Option<Vec<_>>>() else { return Ok(None) };
    hashes.iter().for_each(|hash| frontier.push(*hash, |_, _| {}));
    Ok(proofs::is_prefix(db, checkpoint, frontier).await?.then_some(hashes))
}

/// These can only accuse, so they are sealed as they stand.
async fn reseal_tampered(state: &State, db: &mut Db) -> anyhow::Result<()> {
    let mut after = None;
    loop {
        let rows = Log::on(db).tampered_after(after, STEP as i64).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = Some(last.key);
        let rows = unsealed(state, db, &rows).await?;
        Log::on(db).replace_verdicts(state.seal(), &rows).await?;
    }
}

/// What those rows claim that an earlier attempt has not sealed already.
async fn unsealed(state: &State, db: &mut Db, rows: &[Stored]) -> anyhow::Result<Vec<(Key, Decided)>> {
    let ids = state.devices.ids(db, rows.iter().map(|row| row.key.device)).await?;
    let claim = |row: &Stored| {
        let id = *ids.get(&row.key.device)?;
        row.open(id, state.seal()).is_none().then(|| (row.key, row.unchecked(id)))
    };
    Ok(rows.iter().filter_map(claim).collect())
}
