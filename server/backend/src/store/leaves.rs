//! The ledger's leaves that are no entries: registrations, retirements, declarations, withdrawals and orders.

use sealtrail_verifier::ledger::Leaf;
use std::collections::HashMap;

use super::{Db, Result};

#[derive(Clone)]
pub struct LeafRow {
    pub leaf: i64,
    pub content: Vec<u8>,
}

impl LeafRow {
    pub fn decode(&self) -> Option<(u64, Leaf)> {
        Some((self.leaf as u64, Leaf::decode(&self.content).ok()?))
    }
}

pub async fn insert(db: &mut Db, device: i32, number: i64, leaf: &Leaf) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO leaves (leaf, device, is_compromise, content) VALUES ($1, $2, $3, $4)",
        number,
        device,
        matches!(leaf, Leaf::Declaration { .. } | Leaf::Withdrawal { .. }),
        leaf.encode(),
    );
    query.execute(db).await.map(drop)
}

/// From `first` up to, and without, `end`.
pub async fn between(db: &mut Db, first: i64, end: i64) -> Result<Vec<LeafRow>> {
    let query = sqlx::query_as!(LeafRow, "SELECT leaf, content FROM leaves WHERE leaf >= $1 AND leaf < $2", first, end);
    query.fetch_all(db).await
}

/// The fleet's declarations and withdrawals, which are leaves of the types 4 and 5, in order. Nothing is checked.
pub async fn about_compromises(db: &mut Db) -> Result<Vec<LeafRow>> {
    let query = sqlx::query_as!(
        LeafRow,
        r"SELECT leaf, content FROM leaves WHERE substr(content, 2, 1) IN ('\x04', '\x05') ORDER BY leaf"
    );
    query.fetch_all(db).await
}

/// The time that somebody gave for the declaration in this leaf. It is for display, and decides nothing.
pub async fn add_compromise_time(db: &mut Db, leaf: i64, time: i64) -> Result<()> {
    let query = sqlx::query!("INSERT INTO compromise_times (leaf, time) VALUES ($1, $2)", leaf, time);
    query.execute(db).await.map(drop)
}

/// By leaf.
pub async fn compromise_times(db: &mut Db) -> Result<HashMap<i64, i64>> {
    let rows = sqlx::query!("SELECT leaf, time FROM compromise_times").fetch_all(db).await?;
    Ok(rows.into_iter().map(|row| (row.leaf, row.time)).collect())
}
