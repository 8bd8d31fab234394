//! The record of what auditors and admins did.

use sealtrail_api::tokens::Token;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Db, Result};
use crate::now;

#[derive(Serialize, ToSchema)]
pub struct Action {
    pub id: i64,
    time: i64,
    /// The id of the token used, and its name.
    token: i64,
    actor: String,
    action: String,
    detail: String,
}

/// It belongs in the transaction that carries the action out.
pub async fn record(db: &mut Db, token: &Token, action: &str, detail: &str) -> Result<()> {
    insert(db, token.id, &token.name, action, detail).await
}

/// What a backend did unasked stands under the token 0.
pub async fn record_own(db: &mut Db, action: &str, detail: &str) -> Result<()> {
    insert(db, 0, "backend", action, detail).await
}

async fn insert(db: &mut Db, token: i64, actor: &str, action: &str, detail: &str) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO actions (time, token, actor, action, detail) VALUES ($1, $2, $3, $4, $5)",
        now(),
        token,
        actor,
        action,
        detail,
    );
    query.execute(db).await.map(drop)
}

pub async fn newest(db: &mut Db, before: i64, most: i64) -> Result<Vec<Action>> {
    let query = sqlx::query_as!(
        Action,
        "SELECT id, time, token, actor, action, detail FROM actions WHERE id < $1 ORDER BY id DESC LIMIT $2",
        before,
        most,
    );
    query.fetch_all(db).await
}
