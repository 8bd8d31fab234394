//! Small steps that depend on the clock.

use sealtrail_api::event::Change;
use sha2::{Digest, Sha256};

use crate::ledger::Commit;
use crate::now;
use crate::state::State;
use crate::store::findings::{self, StoredFinding};

/// Puts into the feed the findings whose grace is over, and a checkpoint that came too soon after the last.
pub async fn announce(state: &State) -> anyhow::Result<()> {
    let is_due = sqlx::query_scalar(
        "SELECT size > published_size OR EXISTS (SELECT FROM findings WHERE announce_at <= $1) FROM head",
    );
    if !is_due.bind(now()).fetch_one(&state.db).await? {
        return Ok(());
    }
    let mut commit = Commit::begin(state).await?;
    let query = sqlx::query_as(
        "UPDATE findings SET announce_at = NULL
         WHERE id IN (SELECT id FROM findings WHERE announce_at <= $1 ORDER BY announce_at LIMIT 5000) RETURNING *",
    );
    let due: Vec<StoredFinding> = query.bind(commit.now).fetch_all(&mut *commit.db).await?;
    let devices = state.devices.by_numbers(&mut commit.db, due.iter().filter_map(|stored| stored.device)).await?;
    for stored in &due {
        let device = stored.device.and_then(|number| devices.get(&number));
        findings::announce(&mut commit, device.map(|device| &**device), stored, Change::Opened);
    }
    commit.finish().await
}

/// Asks each ComC how it stands, and learns which ComCs other backends have found in a false answer.
pub async fn probe(state: &State) -> anyhow::Result<()> {
    let network = state.network();
    let prober = network.clone();
    tokio::task::spawn_blocking(move || prober.probe()).await?;
    let query = sqlx::query_scalar(
        "SELECT DISTINCT comc FROM findings, unnest(ARRAY[detail ->> 'comc', detail ->> 'other']) comc
         WHERE kind = 'false_commitment' AND resolved IS NULL AND comc IS NOT NULL",
    );
    let disputed: Vec<String> = query.fetch_all(&state.db).await?;
    network.dispute(disputed.iter().filter_map(|comc| comc.parse().ok()));
    Ok(())
}

/// Has the latest published checkpoint stamped by the configured authority.
pub async fn stamp(state: &State) -> anyhow::Result<()> {
    let query = sqlx::query_as(
        "SELECT size, note FROM checkpoints WHERE size = (SELECT max(size) FROM checkpoints) AND timestamp_token IS NULL",
    );
    let unstamped: Option<(i64, String)> = query.fetch_optional(&state.db).await?;
    if let (Some((size, note)), Some(url)) = (unstamped, state.config.tsa_url.clone()) {
        let token = tokio::task::spawn_blocking(move || {
            sealtrail_bundle::timestamp::request(&Sha256::digest(note).into(), |query| {
                sealtrail_client::authority::ask(&url, query)
            })
        })
        .await??;
        sqlx::query("UPDATE checkpoints SET timestamp_token = $2 WHERE size = $1")
            .bind(size)
            .bind(token)
            .execute(&state.db)
            .await?;
    }
    Ok(())
}
