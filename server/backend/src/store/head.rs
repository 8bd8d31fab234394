//! The one row that ends the ledger and the feed, and that says which key has sealed the database.

use anyhow::ensure;

use super::seal::{Seal, message};
use super::{Db, Result};

pub struct Head {
    pub size: i64,
    pub peaks: Vec<u8>,
    pub checkpoint: Option<String>,
    /// Of the next event.
    pub position: i64,
    /// The size and the time of the last checkpoint that went into the feed.
    pub published_size: i64,
    pub published_at: i64,
    /// Names the key that seals the database.
    pub seal_check: Option<Vec<u8>>,
}

pub async fn read(db: &mut Db) -> Result<Head> {
    sqlx::query_as!(
        Head,
        "SELECT size, peaks, checkpoint, position, published_size, published_at, seal_check FROM head"
    )
    .fetch_one(db)
    .await
}

/// Waits for the row, and holds it until the transaction ends.
pub async fn lock(db: &mut Db) -> Result<Head> {
    sqlx::query_as!(
        Head,
        "SELECT size, peaks, checkpoint, position, published_size, published_at, seal_check FROM head FOR UPDATE"
    )
    .fetch_one(db)
    .await
}

pub async fn update(db: &mut Db, head: &Head) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE head SET size = $1, peaks = $2, checkpoint = $3, position = $4, published_size = $5, published_at = $6",
        head.size,
        head.peaks,
        head.checkpoint,
        head.position,
        head.published_size,
        head.published_at,
    );
    query.execute(db).await.map(drop)
}

/// How the database stands to a seal key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sealing {
    Adopted,
    /// Only its verdicts are sealed with this key, as under schema 1.
    VerdictsOnly,
    /// It is new, or its owner has asked for a new key.
    NoKey,
    OtherKey,
}

pub async fn sealing(db: &mut Db, seal: &Seal) -> Result<Sealing> {
    let row = sqlx::query!("SELECT seal_check, sealed_from, seal FROM head").fetch_one(db).await?;
    Ok(match row.seal_check {
        _ if seal.holds(&sealed(row.sealed_from), row.seal.as_deref()) => Sealing::Adopted,
        None => Sealing::NoKey,
        Some(check) if check == seal.check_value() => Sealing::VerdictsOnly,
        Some(_) => Sealing::OtherKey,
    })
}

/// Whether the next backend to start will seal the rows as they stand.
pub async fn awaits_adoption(db: &mut Db) -> Result<bool> {
    sqlx::query_scalar!(r#"SELECT seal IS NULL OR seal_check IS NULL AS "awaits!" FROM head"#).fetch_one(db).await
}

/// Says that every row is sealed now, and so are the events from position `sealed_from` on.
pub async fn mark_adopted(db: &mut Db, seal: &Seal, sealed_from: i64) -> Result<()> {
    let tag = seal.tag(&sealed(sealed_from));
    sqlx::query!("UPDATE head SET sealed_from = $1, seal = $2", sealed_from, &tag[..]).execute(db).await.map(drop)
}

pub async fn name_key(db: &mut Db, seal: &Seal) -> Result<()> {
    sqlx::query!("UPDATE head SET seal_check = $1", seal.check_value()).execute(db).await.map(drop)
}

/// The position from which events have seals.
pub async fn sealed_from(db: &mut Db, seal: &Seal) -> anyhow::Result<i64> {
    let row = sqlx::query!("SELECT sealed_from, seal FROM head").fetch_one(db).await?;
    ensure!(seal.holds(&sealed(row.sealed_from), row.seal.as_deref()), "the seal of the database's head does not hold");
    Ok(row.sealed_from)
}

fn sealed(sealed_from: i64) -> Vec<u8> {
    message("head", sealed_from)
}
