//! What has happened to each finding, and what auditors noted on it.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Db, Result};

#[derive(Serialize, ToSchema)]
pub struct HistoryItem {
    pub time: i64,
    /// `opened`, `changed`, `resolved`, `acknowledged` or `noted`.
    pub action: String,
    /// The token's name, where a person acted.
    pub actor: Option<String>,
    pub text: String,
}

pub async fn add(db: &mut Db, finding: i64, item: &HistoryItem) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO finding_history (finding, time, action, actor, text) VALUES ($1, $2, $3, $4, $5)",
        finding,
        item.time,
        item.action,
        item.actor,
        item.text,
    );
    query.execute(db).await.map(drop)
}

/// The last 1,000 items, oldest first.
pub async fn of_finding(db: &mut Db, finding: i64) -> Result<Vec<HistoryItem>> {
    let query = sqlx::query_as!(
        HistoryItem,
        "SELECT time, action, actor, text FROM finding_history WHERE finding = $1 ORDER BY id DESC LIMIT 1000",
        finding,
    );
    Ok(query.fetch_all(db).await?.into_iter().rev().collect())
}
