//! The record of actions as a part of the feed, which is what shows that none was removed.

use std::collections::HashSet;

use sealtrail_api::actions::{ActionCheck, Positions};

use crate::ledger::Commit;
use crate::state::State;
use crate::store::{actions, events, head};

/// Each row may stand for 2,000 actions, and nearly all stand for none.
const ROWS_AT_ONCE: i64 = 2000;

/// Gives some of the new actions their positions.
pub async fn publish(state: &State) -> anyhow::Result<()> {
    if actions::unpublished(&mut *state.store.acquire().await?).await?.is_empty() {
        return Ok(());
    }
    let mut commit = Commit::begin(state).await?;
    let rows = actions::unpublished(&mut commit.db).await?;
    if !rows.is_empty() {
        let first = commit.position();
        commit.action_events(rows.len());
        actions::publish(&mut commit.db, state.seal(), rows, first).await?;
    }
    commit.finish().await
}

/// Checks a stretch of the feed from a position on: sealed rows must fill it, and each run of actions must be whole.
pub async fn check(state: &State, from: i64) -> anyhow::Result<ActionCheck> {
    let mut db = state.store.begin_snapshot().await?;
    let end = head::read(&mut db).await?.position;
    let next = events::rows_ahead(&mut db, from, ROWS_AT_ONCE).await?.filter(|next| *next < end);
    let until = next.unwrap_or(end);
    let sealed_from = head::sealed_from(&mut db, state.seal()).await?;

    let mut check = ActionCheck { next, ..ActionCheck::default() };
    let mut expected = from;
    for row in events::covering(&mut db, state.seal(), sealed_from, from, until).await? {
        add_damage(&mut check.damaged, expected, row.position - 1);
        let run = row.position.max(from)..row.position.saturating_add(row.count.into()).min(until);
        expected = expected.max(run.end);
        if row.is_of_actions() {
            let found = actions::at(&mut db, state.seal(), run.clone()).await?;
            let found: HashSet<_> = found.into_iter().map(|(position, _)| position).collect();
            check.intact += found.len() as u64;
            run.filter(|at| !found.contains(at)).for_each(|at| add_damage(&mut check.damaged, at, at));
        }
    }
    add_damage(&mut check.damaged, expected, until - 1);
    Ok(check)
}

fn add_damage(damaged: &mut Vec<Positions>, first: i64, last: i64) {
    match damaged.last_mut() {
        _ if first > last => {}
        Some(before) if before.last + 1 == first => before.last = last,
        _ => damaged.push(Positions { first, last }),
    }
}
