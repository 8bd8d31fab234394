//! Each device's summary: its counts, and how far its log has been decided and archived.

use std::collections::HashMap;

use super::seal::{Seal, message};
use super::{Db, Result, Span, column, index};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Summary {
    pub device: i32,
    pub verified: i64,
    pub tampered: i64,
    /// The entry leaves ever appended for the device. Like the next two, it never falls.
    pub leaves: i64,
    pub highest_verified: Option<i64>,
    pub highest_decided: Option<i64>,
    pub closed: bool,
    /// When the entry at `highest_verified` arrived.
    pub last_heard: Option<i64>,
    /// A fork has given the device's only key away.
    pub forked: bool,
    /// Whether its seal held. Without that it is stored with none, so that no edit is ever sealed.
    pub is_sound: bool,
}

impl Summary {
    /// Of a device with no entries.
    pub fn new(device: i32) -> Self {
        Self { device, is_sound: true, ..Self::default() }
    }

    fn sealed(&self) -> Vec<u8> {
        let counts = (self.verified, self.tampered, self.leaves);
        let end = (self.highest_verified, self.highest_decided, self.closed, self.last_heard);
        message("summary", (self.device, counts, end, self.forked))
    }
}

/// One for each of these devices. A row that is gone gives one that is not sound.
pub async fn load(db: &mut Db, seal: &Seal, devices: &[i32]) -> Result<HashMap<i32, Summary>> {
    let query = sqlx::query!(
        "SELECT device, verified, tampered, leaves, highest_verified, highest_decided, closed, last_heard, forked, seal
         FROM progress WHERE device = ANY($1)",
        devices,
    );
    let absent = |&device: &i32| (device, Summary { device, ..Summary::default() });
    let mut summaries: HashMap<_, _> = devices.iter().map(absent).collect();
    for row in query.fetch_all(db).await? {
        let mut summary = Summary {
            device: row.device,
            verified: row.verified,
            tampered: row.tampered,
            leaves: row.leaves,
            highest_verified: row.highest_verified,
            highest_decided: row.highest_decided,
            closed: row.closed,
            last_heard: row.last_heard,
            forked: row.forked,
            is_sound: false,
        };
        summary.is_sound = seal.holds(&summary.sealed(), row.seal.as_deref());
        summaries.insert(row.device, summary);
    }
    Ok(summaries)
}

pub async fn load_one(db: &mut Db, seal: &Seal, device: i32) -> Result<Summary> {
    Ok(load(db, seal, &[device]).await?.remove(&device).unwrap_or_default())
}

/// Gives a device an empty row with no seal, unless it has one.
pub async fn create(db: &mut Db, device: i32) -> Result<()> {
    sqlx::query!("INSERT INTO progress (device) VALUES ($1) ON CONFLICT DO NOTHING", device).execute(db).await.map(drop)
}

pub struct Update {
    pub summary: Summary,
    /// These indexes have to be archived.
    pub newly_verified: Option<Span>,
}

impl From<Summary> for Update {
    fn from(summary: Summary) -> Self {
        Self { summary, newly_verified: None }
    }
}

/// Only the holder of the head calls it.
pub async fn update(db: &mut Db, seal: &Seal, rows: &[Update]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE progress p SET verified = n.verified, tampered = n.tampered, leaves = n.leaves,
             highest_verified = n.highest_verified, highest_decided = n.highest_decided, closed = n.closed,
             last_heard = n.last_heard, forked = n.forked, seal = n.seal,
             unarchived_first = least(unarchived_first, n.first), unarchived_last = greatest(unarchived_last, n.last)
         FROM unnest($1::integer[], $2::bigint[], $3::bigint[], $4::bigint[], $5::bigint[], $6::bigint[], $7::boolean[],
                     $8::bigint[], $9::boolean[], $10::bytea[], $11::bigint[], $12::bigint[])
             n (device, verified, tampered, leaves, highest_verified, highest_decided, closed, last_heard, forked, seal,
                first, last)
         WHERE p.device = n.device",
        &column(rows, |row| row.summary.device),
        &column(rows, |row| row.summary.verified),
        &column(rows, |row| row.summary.tampered),
        &column(rows, |row| row.summary.leaves),
        column(rows, |row| row.summary.highest_verified) as _,
        column(rows, |row| row.summary.highest_decided) as _,
        &column(rows, |row| row.summary.closed),
        column(rows, |row| row.summary.last_heard) as _,
        &column(rows, |row| row.summary.forked),
        column(rows, |row| row.summary.is_sound.then(|| seal.tag(&row.summary.sealed()))) as _,
        column(rows, |row| row.newly_verified.map(|span| i64::from(span.first))) as _,
        column(rows, |row| row.newly_verified.map(|span| i64::from(span.last))) as _,
    );
    query.execute(db).await.map(drop)
}

/// Some of the devices that have verified entries with no archived receipt.
pub async fn with_unarchived(db: &mut Db) -> Result<Vec<i32>> {
    sqlx::query_scalar!("SELECT device FROM progress WHERE unarchived_first IS NOT NULL ORDER BY random() LIMIT 64")
        .fetch_all(db)
        .await
}

/// The indexes that no archived receipt may cover yet. The row stays locked until the transaction ends.
pub async fn lock_unarchived(db: &mut Db, device: i32) -> Result<Option<Span>> {
    let query =
        sqlx::query!("SELECT unarchived_first, unarchived_last FROM progress WHERE device = $1 FOR UPDATE", device);
    let bounds = query.fetch_optional(db).await?.and_then(|row| row.unarchived_first.zip(row.unarchived_last));
    Ok(bounds.map(|(first, last)| Span { device, first: index(first), last: index(last) }))
}

pub async fn set_unarchived(db: &mut Db, device: i32, span: Option<Span>) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE progress SET unarchived_first = $2, unarchived_last = $3 WHERE device = $1",
        device,
        span.map(|span| i64::from(span.first)),
        span.map(|span| i64::from(span.last)),
    );
    query.execute(db).await.map(drop)
}

pub async fn add_unarchived(db: &mut Db, device: i32, index: u32) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE progress
         SET unarchived_first = least(unarchived_first, $2), unarchived_last = greatest(unarchived_last, $2)
         WHERE device = $1",
        device,
        i64::from(index),
    );
    query.execute(db).await.map(drop)
}
