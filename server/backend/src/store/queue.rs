//! The entries that wait for a verdict. Backends share them by locking packs, and a crash unlocks a pack.

use std::collections::{BTreeMap, HashSet};

use sealtrail_protocol::codec::{FormatError, Reader};
use sealtrail_protocol::{Claim, DeviceId, Entry, Selector};
use sealtrail_verifier::continuity::Marker;

use super::devices::Device;
use super::log::Key;
use super::seal::Seal;
use super::{Db, Result, Span, column};

const VERSION: u8 = 1;
/// The most tasks in one pack.
const PACK: usize = 8192;
/// A worker takes packs until it has this many tasks.
const BATCH: i32 = 12_000;
/// No pack is put off for more milliseconds than this.
pub const LONGEST_DELAY: i64 = 10_000;

/// All that a worker needs of an entry, so that it never reads one back.
#[derive(Debug, Clone, Copy)]
pub struct Task {
    pub key: Key,
    pub claim: Claim,
    pub received: i64,
    /// The entry is a restart record or a close, and so speaks of other indexes.
    pub is_marker: bool,
    pub is_close: bool,
}

impl Task {
    pub fn new(device: &Device, entry: &Entry, claim: Claim, fingerprint: [u8; 16], received: i64) -> Self {
        let marker = Marker::of(entry);
        Self {
            key: Key { device: device.number, index: entry.header.index, fingerprint },
            claim,
            received,
            is_marker: marker != Marker::None,
            is_close: marker == Marker::Close,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key.device.to_le_bytes());
        out.extend_from_slice(&self.key.index.to_le_bytes());
        out.extend_from_slice(&self.key.fingerprint);
        out.extend_from_slice(&self.claim.e);
        out.extend_from_slice(&self.claim.s);
        self.claim.selector.write(out);
        out.extend_from_slice(&self.received.to_le_bytes());
        out.extend_from_slice(&[self.is_marker.into(), self.is_close.into()]);
    }

    /// The claim's device is left for the caller to fill in.
    fn read(r: &mut Reader) -> Result<Self, FormatError> {
        let key = Key { device: r.u32()? as i32, index: r.u32()?, fingerprint: r.array()? };
        let claim = Claim {
            device: DeviceId([0; 16]),
            index: key.index,
            e: r.array()?,
            s: r.array()?,
            selector: Selector::read(r)?,
        };
        Ok(Self { key, claim, received: r.u64()? as i64, is_marker: r.flag()?, is_close: r.flag()? })
    }
}

/// The slow lane takes what the fast lane put aside: junk past its budget, indexes far ahead, and refusals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    Fast,
    Slow,
}

fn pack(tasks: &[Task]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(1 + 99 * tasks.len());
    bytes.push(VERSION);
    tasks.iter().for_each(|task| task.write(&mut bytes));
    bytes
}

fn unpack(pack: &[u8]) -> Result<Vec<Task>, FormatError> {
    let mut reader = Reader::versioned("a pack of work", VERSION, pack)?;
    let mut tasks = Vec::new();
    while !reader.rest().is_empty() {
        tasks.push(Task::read(&mut reader)?);
    }
    Ok(tasks)
}

/// A pack holds its entries' arrival times until their verdicts do.
fn sealed(pack: &[u8]) -> Vec<u8> {
    [b"pack", pack].concat()
}

/// Each device's indexes in a pack, and how many tasks lie there.
fn parts(tasks: &[Task]) -> (Vec<Span>, Vec<i32>) {
    let mut parts = BTreeMap::new();
    for Task { key, .. } in tasks {
        let (span, count) = parts.entry(key.device).or_insert((key.span(), 0));
        span.include(key.index);
        *count += 1;
    }
    parts.into_values().collect()
}

pub async fn push(db: &mut Db, seal: &Seal, lane: Lane, not_before: i64, tasks: &[Task]) -> Result<()> {
    for tasks in tasks.chunks(PACK) {
        let bytes = pack(tasks);
        let (spans, counts) = parts(tasks);
        let spans = Span::columns(&spans);
        let query = sqlx::query!(
            "INSERT INTO work (slow, not_before, oldest, size, devices, counts, firsts, lasts, tasks, seal)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
            lane == Lane::Slow,
            not_before,
            tasks.iter().map(|task| task.received).min(),
            tasks.len() as i32,
            &spans.devices,
            &counts,
            &spans.firsts,
            &spans.lasts,
            &bytes,
            &seal.tag(&sealed(&bytes))[..],
        );
        query.execute(&mut *db).await?;
    }
    Ok(())
}

/// Packs that the current transaction has locked.
pub struct Taken {
    ids: Vec<i64>,
}

impl Taken {
    pub async fn remove(self, db: &mut Db) -> Result<()> {
        sqlx::query!("DELETE FROM work WHERE id = ANY($1)", &self.ids).execute(db).await.map(drop)
    }

    pub async fn postpone(self, db: &mut Db, until: i64) -> Result<()> {
        sqlx::query!("UPDATE work SET not_before = $2 WHERE id = ANY($1)", &self.ids, until).execute(db).await.map(drop)
    }
}

/// Locks the next packs that are due.
pub async fn take(db: &mut Db, seal: &Seal, lane: Lane, now: i64) -> Result<Option<(Taken, Vec<Task>)>> {
    let mut due = lock(db, lane, now, if lane == Lane::Fast { 3 } else { 1 }).await?;
    // Small packs come from a trickle of small uploads. Only then are many locked, which other backends must pass over.
    if due.len() == 3 && due.iter().map(Due::size).sum::<i32>() < BATCH / 4 {
        due = lock(db, lane, now, 500).await?;
    }
    let mut ids = Vec::new();
    let mut total = 0;
    for pack in due {
        if total < BATCH {
            ids.push(pack.id);
            total += pack.size();
        }
    }
    if ids.is_empty() {
        return Ok(None);
    }
    let mut tasks = Vec::new();
    for row in sqlx::query!("SELECT tasks, seal FROM work WHERE id = ANY($1) ORDER BY id", &ids).fetch_all(db).await? {
        match unpack(&row.tasks) {
            Ok(unpacked) if seal.holds(&sealed(&row.tasks), Some(&row.seal)) => tasks.extend(unpacked),
            _ => tracing::error!("a pack of work was changed in the database; the scrub will decide its entries"),
        }
    }
    Ok(Some((Taken { ids }, tasks)))
}

struct Due {
    id: i64,
    size: i32,
}

impl Due {
    fn size(&self) -> i32 {
        self.size.clamp(0, BATCH)
    }
}

async fn lock(db: &mut Db, lane: Lane, now: i64, most: i64) -> Result<Vec<Due>> {
    // New packs are due from time 0, so they come before any that were postponed. Uploads overtake each other on
    // their way into the table, and the order of their arrival keeps a device's entries in order best. Only a wrong
    // clock puts a pack off for longer than the longest delay.
    let query = sqlx::query_as!(
        Due,
        "SELECT id, size FROM work WHERE slow = $1 AND (not_before <= $2 OR not_before > $3)
         ORDER BY not_before, oldest, id LIMIT $4 FOR UPDATE SKIP LOCKED",
        lane == Lane::Slow,
        now,
        now + 2 * LONGEST_DELAY,
        most,
    );
    query.fetch_all(db).await
}

/// Seals the packs as they stand.
pub async fn adopt(db: &mut Db, seal: &Seal) -> Result<()> {
    for ids in sqlx::query_scalar!("SELECT id FROM work").fetch_all(&mut *db).await?.chunks(64) {
        let packs = sqlx::query!("SELECT id, tasks FROM work WHERE id = ANY($1)", ids).fetch_all(&mut *db).await?;
        let query = sqlx::query!(
            "UPDATE work SET seal = n.seal FROM unnest($1::bigint[], $2::bytea[]) n (id, seal) WHERE work.id = n.id",
            &column(&packs, |pack| pack.id),
            column(&packs, |pack| seal.tag(&sealed(&pack.tasks))) as _,
        );
        query.execute(&mut *db).await?;
    }
    Ok(())
}

/// One device's part of one pack.
pub struct Waiting {
    pub device: i32,
    pub count: i32,
    pub first: i64,
    pub last: i64,
    /// When the pack's oldest entry was received.
    pub oldest: i64,
}

pub async fn waiting(db: &mut Db, devices: &[i32]) -> Result<Vec<Waiting>> {
    let query = sqlx::query_as!(
        Waiting,
        r#"SELECT w.device AS "device!", w.count AS "count!", w.first AS "first!", w.last AS "last!", oldest
           FROM work, unnest(devices, counts, firsts, lasts) w (device, count, first, last)
           WHERE devices && $1 AND w.device = ANY($1)"#,
        devices,
    );
    query.fetch_all(db).await
}

pub async fn waiting_devices(db: &mut Db) -> Result<HashSet<i32>> {
    let devices = sqlx::query_scalar!("SELECT DISTINCT unnest(devices) FROM work").fetch_all(db).await?;
    Ok(devices.into_iter().flatten().collect())
}

pub struct Backlog {
    pub entries: i64,
    pub oldest: Option<i64>,
}

pub async fn backlog(db: &mut Db) -> Result<Backlog> {
    sqlx::query_as!(Backlog, r#"SELECT coalesce(sum(size), 0) AS "entries!", min(oldest) oldest FROM work"#)
        .fetch_one(db)
        .await
}

/// Whether new entries wait in the fast lane, so that housekeeping should stand back.
pub async fn is_busy(db: &mut Db, now: i64) -> Result<bool> {
    let query =
        sqlx::query_scalar!(r#"SELECT EXISTS (SELECT FROM work WHERE NOT slow AND not_before <= $1) AS "busy!""#, now);
    query.fetch_one(db).await
}
