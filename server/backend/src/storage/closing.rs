//! Closing segments when they are full or old, each with its receipt.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, stream};

use crate::now;
use crate::state::State;
use crate::store::lead::Duty;
use crate::store::log::{Decided, Due};
use crate::store::tree::{self, Node};
use crate::store::{Db, Failure, Span};
use crate::verify::archive;

/// Closing waits for the database and the ComCs in turn, so a few at once keep the machine busy.
const AT_ONCE: usize = 5;
pub const LISTED_AT_ONCE: i64 = 256;

#[derive(Default)]
pub struct Closed {
    /// The entries that went into blocks.
    pub entries: usize,
    /// No pack or run of it is left.
    pub is_freed: bool,
    pub lacks_receipt: bool,
    /// It was left as it is, because more verdicts are about to come.
    pub awaits_verdicts: bool,
    /// It was closed for its age, but for entries that are pending.
    pub left_pending: bool,
}

/// A crash before the one commit leaves the segment as it was, at most with a new receipt.
pub async fn close(state: &State, Due { segment, is_old }: Due) -> anyhow::Result<Closed> {
    let mut db = state.store.begin_by_key().await?;
    let Some(device) = state.devices.by_numbers(&mut db, [segment.device]).await?.remove(&segment.device) else {
        return Ok(Closed::default());
    };
    let open = state.log(&mut db).open_segment(&device, segment).await?;
    let awaits_verdicts = !is_old && open.has_pending();
    if open.is_damaged || awaits_verdicts {
        return Ok(Closed { awaits_verdicts, ..Closed::default() });
    }
    let verified = open.verified();
    let archive = archive::current(state, &device, segment, &verified).await?;
    let movable = movable(state, &mut db, &open.loose_verified()).await?;
    let (entries, is_freed) = state.log(&mut db).close(segment, &open, &movable).await?;
    db.commit().await?;
    let lacks_receipt = !verified.iter().all(|(_, row)| archive.covers(row.leaf) || !row.can_be_asked_about());
    Ok(Closed { entries, is_freed, lacks_receipt, awaits_verdicts, left_pending: open.has_pending() })
}

/// The leaves of those loose verdicts that the tree holds as they are, and that can be found without their rows.
async fn movable(state: &State, db: &mut Db, verdicts: &[Decided]) -> anyhow::Result<HashSet<i64>> {
    let mut leaves = state.log(db).listed_among(verdicts).await?;
    let listed: Vec<_> =
        verdicts.iter().filter_map(|row| Some((row.leaf.filter(|leaf| leaves.contains(leaf))?, row))).collect();
    let nodes: Vec<_> = listed.iter().map(|(leaf, _)| Node::leaf(*leaf as u64)).collect();
    for ((leaf, row), stored) in listed.into_iter().zip(tree::hashes(db, &nodes).await?) {
        if stored != Some(row.entry_leaf().hash()) {
            leaves.remove(&leaf);
        }
    }
    Ok(leaves)
}

/// Closes these segments, and gives how it went for each, in their order.
pub async fn close_all(state: &Arc<State>, due: &[Due]) -> anyhow::Result<Vec<anyhow::Result<Closed>>> {
    let at_once = if state.is_busy().await? { 1 } else { AT_ONCE };
    let start = |due: Due| {
        let state = state.clone();
        async move { tokio::spawn(async move { close(&state, due).await }).await? }
    };
    Ok(stream::iter(due.to_vec()).map(start).buffered(at_once).collect().await)
}

/// Goes round the fleet, a stretch at a time.
#[derive(Default)]
pub struct Sweep {
    after: Option<Span>,
    /// Segments that could not be freed, and when to try them again.
    resting: HashMap<Span, Instant>,
}

impl Sweep {
    /// False once it has been all round.
    pub async fn step(&mut self, state: &Arc<State>) -> anyhow::Result<bool> {
        let Some(mut lead) = state.store.try_lead(Duty::Close).await? else { return Ok(false) };
        let old = now() - state.config.segment_age.as_millis() as i64;
        let mut due = state.log(lead.db()).due(self.after.take(), old, LISTED_AT_ONCE).await?;
        self.after = due.last().map(|last| last.segment);

        self.resting.retain(|_, until| *until > Instant::now());
        let devices =
            state.devices.by_numbers(lead.db(), Vec::from_iter(due.iter().map(|due| due.segment.device))).await?;
        let has_comcs =
            |number| devices.get(&number).is_some_and(|it| state.network().has_replicas(it.parameters().shares, 1));
        due.retain(|due| !self.resting.contains_key(&due.segment) && has_comcs(due.segment.device));
        let outcomes = close_all(state, &due).await?;
        lead.resign().await?;

        let mut failure = None;
        for (due, outcome) in due.iter().zip(outcomes) {
            let rest = match outcome {
                Ok(closed) if closed.is_freed => continue,
                Ok(closed) if closed.awaits_verdicts => 2,
                Ok(closed) if closed.left_pending => 20,
                Ok(_) => 300,
                Err(error) => {
                    let passes = Failure::of(&error) == Failure::Unavailable;
                    failure = Some(error);
                    if passes { 2 } else { 60 }
                }
            };
            self.resting.insert(due.segment, Instant::now() + Duration::from_secs(rest));
        }
        failure.map_or(Ok(self.after.is_some()), Err)
    }
}
