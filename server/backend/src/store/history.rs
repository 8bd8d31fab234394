//! What has happened to each finding, and what auditors noted on it.

use serde::Serialize;
use utoipa::ToSchema;

use super::{Db, Result, column};

#[derive(Serialize, ToSchema)]
pub struct HistoryItem {
    pub time: i64,
    /// `opened`, `changed`, `resolved`, `noted`, `acknowledged`, `explained`, `reopened`, `signed` or `unsigned`.
    pub action: String,
    /// The token's name, where a person acted.
    pub actor: Option<String>,
    pub text: String,
}

/// Each item comes with its finding's id.
pub async fn add(db: &mut Db, items: &[(i64, HistoryItem)]) -> Result<()> {
    if items.is_empty() {
        return Ok(());
    }
    let query = sqlx::query!(
        "INSERT INTO finding_history (finding, time, action, actor, text)
         SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::text[], $4::text[], $5::text[])",
        &column(items, |(finding, _)| *finding),
        &column(items, |(_, item)| item.time),
        column(items, |(_, item)| item.action.as_str()) as _,
        column(items, |(_, item)| item.actor.as_deref()) as _,
        column(items, |(_, item)| item.text.as_str()) as _,
    );
    query.execute(db).await.map(drop)
}

/// Gives the second finding of each pair what people have said of the first.
pub async fn copy_notes(db: &mut Db, pairs: &[(i64, i64)]) -> Result<()> {
    if pairs.is_empty() {
        return Ok(());
    }
    let query = sqlx::query!(
        "INSERT INTO finding_history (finding, time, action, actor, text)
         SELECT part, time, action, actor, text
         FROM unnest($1::bigint[], $2::bigint[]) pair (whole, part) JOIN finding_history ON finding = whole
         WHERE actor IS NOT NULL ORDER BY part, id",
        &column(pairs, |(whole, _)| *whole),
        &column(pairs, |(_, part)| *part),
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
