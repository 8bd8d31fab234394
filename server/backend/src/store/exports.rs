//! The record of exports, and the files that are kept of them.

use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use super::{Db, Result};
use crate::now;

/// An export that has given no sign of life for this many milliseconds died with its backend.
const ABANDONED_AFTER: i64 = 12_000;

#[derive(Serialize, ToSchema)]
pub struct ExportView {
    pub id: i64,
    device: String,
    pub device_name: String,
    /// The name of the token that asked for it.
    actor: String,
    started: i64,
    #[schema(value_type = sealtrail_bundle::Request)]
    pub request: Value,
    /// The entries written so far.
    entries: i64,
    /// The finished bundle's SHA-256, in hex. While this and `error` are both absent, it is being built.
    sha256: Option<String>,
    error: Option<String>,
    /// What the finished bundle holds of its first 20 devices. Exports by earlier releases have none.
    #[schema(value_type = Option<Vec<sealtrail_bundle::Disclosure>>)]
    disclosures: Option<Value>,
    /// How many devices it holds.
    devices: Option<i32>,
    pub file_bytes: Option<i64>,
    /// Set while the file can be fetched. Only a job's file is kept, and an erasure or an expiry destroys it early.
    pub file_until: Option<i64>,
}

pub struct Finished {
    pub entries: u64,
    pub sha256: [u8; 32],
    pub disclosures: Value,
    pub file_bytes: u64,
    pub file_until: Option<i64>,
}

/// It stands under the first of its devices. Gives its id.
pub async fn insert(db: &mut Db, devices: &[i32], actor: &str, request: &str) -> Result<i64> {
    let query = sqlx::query_scalar!(
        "INSERT INTO exports (device, devices, actor, started, updated, request) VALUES ($1, $2, $3, $4, $4, $5)
         RETURNING id",
        devices[0],
        devices,
        actor,
        now(),
        request,
    );
    query.fetch_one(db).await
}

pub async fn report_progress(db: &mut Db, id: i64, entries: u64) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE exports SET updated = $2, entries = $3 WHERE id = $1 AND sha256 IS NULL AND error IS NULL",
        id,
        now(),
        entries as i64,
    );
    query.execute(db).await.map(drop)
}

pub async fn finish(db: &mut Db, id: i64, finished: &Finished) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE exports SET updated = $2, entries = $3, sha256 = $4, disclosures = $5, file_bytes = $6, file_until = $7
         WHERE id = $1",
        id,
        now(),
        finished.entries as i64,
        &finished.sha256[..],
        finished.disclosures,
        finished.file_bytes as i64,
        finished.file_until,
    );
    query.execute(db).await.map(drop)
}

pub async fn fail(db: &mut Db, id: i64, cause: &str) -> Result<()> {
    let query =
        sqlx::query!("UPDATE exports SET updated = $2, error = $3 WHERE id = $1", id, now(), cause.replace('\0', ""));
    query.execute(db).await.map(drop)
}

/// With `among`, only those that hold no other device.
pub async fn newest(db: &mut Db, among: Option<&[i32]>, before: i64, most: i64) -> Result<Vec<ExportView>> {
    let query = sqlx::query_as!(
        ExportView,
        r#"SELECT e.id, encode(d.id, 'hex') AS "device!", d.name device_name, actor, started,
               request::json AS "request!", entries, encode(sha256, 'hex') sha256,
               coalesce(error, CASE WHEN sha256 IS NULL AND updated < $3 THEN 'Its backend stopped.' END) error,
               disclosures, cardinality(devices) devices, file_bytes,
               CASE WHEN file_until > $5 THEN file_until END file_until
           FROM exports e JOIN devices d ON d.number = e.device
           WHERE e.id < $1 AND ($4::integer[] IS NULL OR coalesce(devices, ARRAY[e.device]) <@ $4 AND NOT EXISTS (
               SELECT FROM json_array_elements_text(request::json -> 'other_devices') other
               WHERE NOT EXISTS (SELECT FROM devices WHERE id = decode(other, 'hex') AND number = ANY($4))))
           ORDER BY e.id DESC LIMIT $2"#,
        before,
        most,
        now() - ABANDONED_AFTER,
        among,
        now(),
    );
    query.fetch_all(db).await
}

pub async fn get(db: &mut Db, among: Option<&[i32]>, id: i64) -> Result<Option<ExportView>> {
    Ok(newest(db, among, id.saturating_add(1), 1).await?.pop().filter(|found| found.id == id))
}

pub async fn add_piece(db: &mut Db, id: i64, number: i32, bytes: &[u8]) -> Result<()> {
    let query = sqlx::query!("INSERT INTO export_files (export, number, bytes) VALUES ($1, $2, $3)", id, number, bytes);
    query.execute(db).await.map(drop)
}

pub async fn piece(db: &mut Db, id: i64, number: i32) -> Result<Option<Vec<u8>>> {
    let query = sqlx::query_scalar!("SELECT bytes FROM export_files WHERE export = $1 AND number = $2", id, number);
    query.fetch_optional(db).await
}

/// Destroys the kept files that hold this device.
pub async fn drop_files_of(db: &mut Db, device: i32) -> Result<()> {
    let query = sqlx::query!(
        "WITH dropped AS (
             UPDATE exports SET file_until = NULL WHERE file_until IS NOT NULL AND $1 = ANY(devices) RETURNING id)
         DELETE FROM export_files WHERE export IN (SELECT id FROM dropped)",
        device,
    );
    query.execute(db).await.map(drop)
}

pub async fn drop_old_files(db: &mut Db) -> Result<()> {
    let query = sqlx::query!(
        "WITH dropped AS (UPDATE exports SET file_until = NULL WHERE file_until < $1 RETURNING id)
         DELETE FROM export_files WHERE export IN (SELECT id FROM dropped)",
        now(),
    );
    query.execute(db).await.map(drop)
}
