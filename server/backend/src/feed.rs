//! Reading the feed. Positions are handed out under the head's lock, so whatever is below the head is there for good.

use std::sync::Arc;

use futures_util::TryStreamExt;
use sealtrail_api::Payload;
use sealtrail_api::event::{self, Body, Clock, ComcMode, Event};
use sealtrail_siem::Feed;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::{Mode, Trust, Verdict};
use sqlx::PgConnection;

use crate::ledger::compromises;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::rows::{Unchecked, row_columns};

/// A page ends early once its payloads come to this.
const PAGE_BYTES: usize = 4 << 20;

pub fn event_device(device: &Device) -> event::Device {
    event::Device { id: device.id().to_string(), name: device.name().into() }
}

pub async fn end(db: &mut PgConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT position FROM head").fetch_one(db).await
}

/// Up to `limit` events from position `from` on, and the position to go on from.
pub async fn read(state: &State, from: i64, limit: i64) -> anyhow::Result<(Vec<Event>, i64)> {
    let mut db = state.db.acquire().await?;
    let until = end(&mut db).await?.min(from.saturating_add(limit));
    if until <= from {
        return Ok((Vec::new(), from));
    }
    let (rows, until) = entry_rows(&mut db, from, until).await?;
    let query = sqlx::query_as(
        "SELECT position, time, body FROM events WHERE position < $2
             AND position >= coalesce((SELECT max(position) FROM events WHERE position <= $1), 0) ORDER BY position",
    );
    let stored: Vec<(i64, i64, Option<String>)> = query.bind(from).bind(until).fetch_all(&mut *db).await?;
    let devices = state.devices.by_numbers(&mut db, rows.iter().map(|(_, row)| row.key.device)).await?;
    let (taints, network) = (compromises::taints(state, &mut db, &devices).await?, state.network());

    let mut events = Vec::with_capacity(rows.len());
    for (position, time, body) in &stored {
        if let Some(body) = body.as_ref().filter(|_| *position >= from) {
            events.push(event_at(*position, *time, serde_json::from_str(body)?));
        }
    }
    for (position, row) in rows {
        let Some(device) = devices.get(&row.key.device) else { continue };
        let batch = stored.partition_point(|(first, ..)| *first <= position).checked_sub(1);
        let body = entry_body(state, &network.trust, device, &taints[&device.number], row);
        events.push(event_at(position, batch.map_or(0, |batch| stored[batch].1), Body::Entry(body)));
    }
    events.sort_by_key(|event| event.position);
    Ok((events, until))
}

/// The time keeps ids distinct even after a database is restored and its positions are used again.
fn event_at(position: i64, time: i64, body: Body) -> Event {
    Event { id: format!("{position}-{time:x}"), position: position as u64, time: time as u64, body }
}

async fn entry_rows(db: &mut PgConnection, from: i64, until: i64) -> sqlx::Result<(Vec<(i64, Unchecked)>, i64)> {
    let query = sqlx::query(concat!(
        "SELECT v.device, v.idx, v.fingerprint, ",
        row_columns!(),
        " FROM (SELECT * FROM verdicts WHERE position >= $1 AND position < $2 ORDER BY position) v LEFT JOIN LATERAL
             (SELECT * FROM entries WHERE (device, idx, fingerprint) = (v.device, v.idx, v.fingerprint) LIMIT 1) n ON true
         ORDER BY v.position"
    ));
    let (mut stream, mut rows, mut bytes) = (query.bind(from).bind(until).fetch(db), Vec::new(), 0);
    while let Some(row) = stream.try_next().await? {
        let position = sqlx::Row::try_get(&row, "position")?;
        if bytes > PAGE_BYTES {
            return Ok((rows, position));
        }
        let row = Unchecked::read(&row)?;
        bytes += row.payload_bytes();
        rows.push((position, row));
    }
    Ok((rows, until))
}

fn entry_body(state: &State, trust: &Trust, device: &Device, taint: &Taint, row: Unchecked) -> event::Entry {
    let (index, stored) = (row.key.index, row.verdict.as_ref().map(|verdict| verdict.unchecked(device.id())));
    let mut body = event::Entry {
        device: event_device(device),
        index,
        kind: "unknown".into(),
        severity: 3,
        device_time: 0,
        device_clock: Clock::Uptime,
        received: stored.map_or(0, |stored| stored.received as u64),
        verdict: event::Verdict::Tampered,
        comc_mode: match trust.mode(device.parameters().shares) {
            Mode::Native => ComcMode::Native,
            Mode::Simulated => ComcMode::Simulated,
            Mode::Hardware => ComcMode::Hardware,
        },
        leaf: None,
        payload: Payload::Absent("the stored row was changed or removed after it was decided".into()),
    };
    let Some(checked) = row.check(device, &state.keys.seal).entry else { return body };
    body.verdict = match checked.verdict(taint) {
        Verdict::Pending => return body,
        Verdict::Verified => event::Verdict::Verified,
        Verdict::Tampered => event::Verdict::Tampered,
        Verdict::AfterCompromise => event::Verdict::AfterCompromise,
    };
    let entry = checked.entry.view();
    event::Entry {
        kind: entry.header.kind().to_string(),
        severity: entry.header.severity(),
        device_time: entry.header.time,
        device_clock: if entry.header.time_is_unix() { Clock::Unix } else { Clock::Uptime },
        leaf: checked.leaf.map(|leaf| leaf as u64),
        payload: Payload::Bytes(entry.payload.into()),
        ..body
    }
}

/// The feed for one sink's thread.
pub struct SinkFeed {
    pub state: Arc<State>,
    pub runtime: tokio::runtime::Handle,
}

impl Feed for SinkFeed {
    fn read(&mut self, from: u64, limit: usize) -> anyhow::Result<Vec<Event>> {
        let mut from = from as i64;
        // Positions whose rows were deleted give no event, and must not hold the sink up.
        loop {
            match self.runtime.block_on(read(&self.state, from, limit as i64))? {
                (events, next) if events.is_empty() && next > from => from = next,
                (events, _) => return Ok(events),
            }
        }
    }

    fn load_cursor(&mut self, sink: &str) -> anyhow::Result<Option<u64>> {
        let query = sqlx::query_scalar("SELECT next FROM sink_cursors WHERE sink = $1").bind(sink);
        Ok(self.runtime.block_on(query.fetch_optional(&self.state.db))?.map(|next: i64| next as u64))
    }

    fn store_cursor(&mut self, sink: &str, next: u64) -> anyhow::Result<()> {
        let query = sqlx::query("INSERT INTO sink_cursors VALUES ($1, $2) ON CONFLICT (sink) DO UPDATE SET next = $2");
        self.runtime.block_on(query.bind(sink).bind(next as i64).execute(&self.state.db))?;
        Ok(())
    }
}
