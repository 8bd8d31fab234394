//! Storing frames. Nothing is acknowledged before it is committed, and the primary key makes a repeat harmless.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::Ordering::Relaxed;

use sealtrail_api::frames::{Ingested, RefusalCause, RefusedFrames};
use sealtrail_protocol::frame::{self, FrameError};
use sealtrail_protocol::{DeviceId, Entry, FormatError};
use sealtrail_verifier::claims;
use sha2::{Digest, Sha256};
use sqlx::{Connection, PgConnection};

use crate::now;
use crate::state::State;
use crate::store::copy::CopyRows;
use crate::store::fixed;
use crate::store::queue::{self, Lane, Task};
use crate::store::tokens::{Role, Token};
use crate::store::verdicts::Key;

#[derive(Default)]
struct Refusals(BTreeMap<(RefusalCause, DeviceId), RefusedFrames>);

impl Refusals {
    fn add(&mut self, cause: RefusalCause, device: DeviceId, detail: impl FnOnce() -> String) {
        let first = || RefusedFrames {
            cause: cause.to_string(),
            device: Some(device.to_string()),
            frames: 0,
            detail: detail(),
        };
        self.0.entry((cause, device)).or_insert_with(first).frames += 1;
    }
}

pub async fn ingest(state: &State, token: &Token, body: &mut [u8]) -> anyhow::Result<Ingested> {
    let (mut outcome, mut refusals, received) = (Ingested::default(), Refusals::default(), now());
    let entries = decode(body, &mut outcome, &mut refusals);
    let mut db = state.db.acquire().await?;
    let devices = state.devices.by_ids(&mut db, entries.iter().map(|(id, _)| *id)).await?;

    let (mut registered, mut all_look_new) = (Vec::with_capacity(entries.len()), true);
    for (id, entry) in &entries {
        match devices.get(id) {
            Some(device) => {
                all_look_new &= i64::from(entry.header.index) > device.stored_hint.load(Relaxed);
                registered.push((device, entry));
            }
            None => refusals.add(RefusalCause::UnknownDevice, *id, || format!("Device {id} is not registered here.")),
        }
    }
    let claims = claims(&registered.iter().map(|(device, entry)| (**entry, device.record())).collect::<Vec<_>>());
    let mut rows: Vec<_> = std::iter::zip(registered, claims)
        .map(|((device, entry), claim)| (Task::new(device, entry, claim, fingerprint(entry), received), entry))
        .collect();
    let known = rows.len() as u64;
    // Two uploads that share entries take them in the same order, and so cannot deadlock.
    rows.sort_unstable_by_key(|(task, _)| task.key);
    rows.dedup_by_key(|(task, _)| task.key);

    outcome.accepted = match all_look_new {
        true => match store(&mut db, token, &rows, true).await {
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                store(&mut db, token, &rows, false).await?
            }
            stored => stored?,
        },
        false => store(&mut db, token, &rows, false).await?,
    };
    state.queued.notify_one();
    for (last, _) in rows.chunk_by(|a, b| a.0.key.device == b.0.key.device).filter_map(<[_]>::last) {
        devices[&last.claim.device].stored_hint.fetch_max(last.key.index.into(), Relaxed);
    }

    outcome.duplicates = known - outcome.accepted;
    outcome.refused = refusals.0.into_values().collect();
    let refused = outcome.refused.iter().map(|refused| refused.frames).sum();
    let counts = [
        ("accepted", outcome.accepted),
        ("duplicate", outcome.duplicates),
        ("damaged", outcome.damaged),
        ("refused", refused),
    ];
    counts.into_iter().for_each(|(name, count)| state.metrics.count_frames(name, count));
    Ok(outcome)
}

fn decode<'b>(body: &'b mut [u8], outcome: &mut Ingested, refusals: &mut Refusals) -> Vec<(DeviceId, Entry<'b>)> {
    let mut entries = Vec::new();
    for frame in body.split_mut(|byte| *byte == 0).filter(|frame| !frame.is_empty()) {
        match frame::unwrap(frame).map(|(id, bytes)| (id, Entry::decode(bytes))) {
            Ok((id, Ok(entry))) => entries.push((id, entry)),
            Ok((id, Err(error @ FormatError::UnknownVersion { .. }))) => {
                refusals.add(RefusalCause::UnknownVersion, id, || error.to_string())
            }
            Ok((id, Err(error))) => refusals.add(RefusalCause::Malformed, id, || error.to_string()),
            Err(FrameError::Damaged | FrameError::Unreadable(_)) => outcome.damaged += 1,
        }
    }
    entries
}

/// The same as the generated column of `entries`.
fn fingerprint(entry: &Entry) -> [u8; 16] {
    let hasher = Sha256::new()
        .chain_update(i16::from(entry.header.flags).to_be_bytes())
        .chain_update(entry.header.time.to_be_bytes());
    fixed(&hasher.chain_update(entry.x).chain_update(entry.s).chain_update(entry.payload).finalize()[..16])
}

/// Stores and queues the new entries in one transaction, and gives their number. COPY is twice as fast as INSERT, and
/// fails as a whole on one repeat.
async fn store(db: &mut PgConnection, token: &Token, rows: &[(Task, &Entry<'_>)], by_copy: bool) -> sqlx::Result<u64> {
    if rows.is_empty() {
        return Ok(0);
    }
    let mut tx = db.begin().await?;
    let mut tasks: Vec<_> = rows.iter().map(|(task, _)| *task).collect();
    if by_copy {
        copy(&mut tx, rows).await?;
    } else {
        let new = insert(&mut tx, rows).await?;
        tasks.retain(|task| new.contains(&task.key));
    }
    queue::push(&mut tx, Lane::Fast, 0, &tasks).await?;
    if token.role == Role::Admin && !tasks.is_empty() {
        token.record(&mut tx, "upload", &format!("{} new entries", tasks.len())).await?;
    }
    tx.commit().await?;
    Ok(tasks.len() as u64)
}

async fn copy(db: &mut PgConnection, rows: &[(Task, &Entry<'_>)]) -> sqlx::Result<u64> {
    let mut copy = CopyRows::with_capacity(rows.iter().map(|(_, entry)| 112 + entry.payload.len()).sum());
    for (task, entry) in rows {
        copy.push(&[
            Some(&task.key.device.to_be_bytes()),
            Some(&i64::from(task.key.index).to_be_bytes()),
            Some(&i16::from(entry.header.flags).to_be_bytes()),
            Some(&entry.header.time.to_be_bytes()),
            Some(&task.received.to_be_bytes()),
            Some(&entry.x),
            Some(&entry.s),
            Some(entry.payload),
        ]);
    }
    copy.send(db, "COPY entries (device, idx, flags, device_time, received, x, s, payload) FROM STDIN (FORMAT binary)")
        .await
}

async fn insert(db: &mut PgConnection, rows: &[(Task, &Entry<'_>)]) -> sqlx::Result<HashSet<Key>> {
    let (devices, indexes, _) = Key::columns(rows.iter().map(|(task, _)| task.key));
    let (flags, times, xs, ss, payloads): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        rows.iter().map(|(_, e)| (i16::from(e.header.flags), e.header.time as i64, e.x, e.s, e.payload)).collect();
    let query = sqlx::query(
        "INSERT INTO entries (device, idx, flags, device_time, x, s, payload, received)
         SELECT *, $8 FROM unnest($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING RETURNING device, idx, fingerprint",
    );
    let query = query.bind(devices).bind(indexes).bind(flags).bind(times).bind(xs).bind(ss).bind(payloads);
    query.bind(rows[0].0.received).fetch_all(db).await?.iter().map(Key::read).collect()
}
