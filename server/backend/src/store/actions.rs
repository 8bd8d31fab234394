//! The record of who did what. Each row is sealed, and soon gets a position in the feed, which shows if it is removed.

use std::ops::{Range, RangeInclusive};

use sealtrail_api::actions::{Action, Deed};
use sealtrail_api::tokens::Token;

use super::seal::{Seal, message};
use super::{Db, Result, column};
use crate::now;

const AT_ONCE: i64 = 2000;

pub struct Row {
    id: i64,
    time: i64,
    token: i64,
    actor: String,
    action: String,
    detail: String,
    count: i64,
    last: Option<i64>,
    position: Option<i64>,
    seal: Option<Vec<u8>>,
}

impl Row {
    fn deed(&self) -> Deed {
        let Self { time, token, count, last, .. } = *self;
        Deed {
            time,
            token,
            actor: self.actor.clone(),
            action: self.action.clone(),
            detail: self.detail.clone(),
            count,
            last,
        }
    }

    fn holds(&self, seal: &Seal) -> bool {
        seal.holds(&sealed(&self.deed(), self.position), self.seal.as_deref())
    }
}

fn sealed(deed: &Deed, position: Option<i64>) -> Vec<u8> {
    let Deed { time, token, actor, action, detail, count, last } = deed;
    message("action", (time, token, actor, action, detail, count, last, position))
}

/// It belongs in the transaction that carries the action out.
pub async fn record(db: &mut Db, seal: &Seal, token: &Token, action: &str, detail: &str) -> Result<()> {
    insert(db, seal, &once(token.id, &token.name, action, detail)).await
}

/// What a backend did unasked stands under the token 0.
pub async fn record_own(db: &mut Db, seal: &Seal, action: &str, detail: &str) -> Result<()> {
    insert(db, seal, &once(0, "backend", action, detail)).await
}

fn once(token: i64, actor: &str, action: &str, detail: &str) -> Deed {
    Deed { time: now(), token, actor: actor.into(), action: action.into(), detail: detail.into(), count: 1, last: None }
}

pub async fn insert(db: &mut Db, seal: &Seal, deed: &Deed) -> Result<()> {
    let query = sqlx::query!(
        "INSERT INTO actions (time, token, actor, action, detail, count, last, seal) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        deed.time,
        deed.token,
        deed.actor,
        deed.action,
        deed.detail,
        deed.count,
        deed.last,
        &seal.tag(&sealed(deed, None))[..],
    );
    query.execute(db).await.map(drop)
}

/// The oldest of those that are not in the feed yet.
pub async fn unpublished(db: &mut Db) -> Result<Vec<Row>> {
    sqlx::query_as!(Row, "SELECT * FROM actions WHERE position IS NULL ORDER BY id + 0 LIMIT $1", AT_ONCE)
        .fetch_all(db)
        .await
}

/// Gives them the positions from `first` on. Only the holder of the head calls it.
pub async fn publish(db: &mut Db, seal: &Seal, rows: Vec<Row>, first: i64) -> Result<()> {
    let placed = (first..).zip(rows).map(|(position, row)| (row.holds(seal), Row { position: Some(position), ..row }));
    update(db, seal, &Vec::from_iter(placed)).await
}

/// Only those that come with `true` get a seal.
async fn update(db: &mut Db, seal: &Seal, rows: &[(bool, Row)]) -> Result<()> {
    let query = sqlx::query!(
        "UPDATE actions a SET position = n.position, seal = n.seal
         FROM unnest($1::bigint[], $2::bigint[], $3::bytea[]) n (id, position, seal) WHERE a.id = n.id",
        &column(rows, |(_, row)| row.id),
        column(rows, |(_, row)| row.position) as _,
        column(rows, |(is_sound, row)| is_sound.then(|| seal.tag(&sealed(&row.deed(), row.position)))) as _,
    );
    query.execute(db).await.map(drop)
}

/// Whether the record is an earlier release's, which had no seals and was not in the feed.
pub async fn predates_seals(db: &mut Db) -> Result<bool> {
    let query = sqlx::query_scalar!(
        r#"SELECT CASE WHEN EXISTS (SELECT FROM actions WHERE position IS NULL AND seal IS NULL)
               THEN NOT EXISTS (SELECT FROM events WHERE body = $1) ELSE false END AS "predates!""#,
        super::events::ACTIONS,
    );
    query.fetch_one(db).await
}

/// Seals every row as it stands.
pub async fn adopt(db: &mut Db, seal: &Seal) -> Result<()> {
    let mut after = i64::MIN;
    loop {
        let query = sqlx::query_as!(Row, "SELECT * FROM actions WHERE id > $1 ORDER BY id LIMIT $2", after, AT_ONCE);
        let rows = query.fetch_all(&mut *db).await?;
        let Some(last) = rows.last() else { return Ok(()) };
        after = last.id;
        update(db, seal, &Vec::from_iter(rows.into_iter().map(|row| (true, row)))).await?;
    }
}

/// Those whose seals hold, each with its position.
pub async fn at(db: &mut Db, seal: &Seal, positions: Range<i64>) -> Result<Vec<(i64, Deed)>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT * FROM actions WHERE position >= $1 AND position < $2",
        positions.start,
        positions.end
    );
    let rows = query.fetch_all(db).await?;
    Ok(rows.iter().filter(|row| row.holds(seal)).filter_map(|row| Some((row.position?, row.deed()))).collect())
}

pub struct Search<'a> {
    pub actor: Option<&'a str>,
    pub action: Option<&'a str>,
    /// A part of the detail, in either case.
    pub text: Option<&'a str>,
    pub times: RangeInclusive<i64>,
    pub before: i64,
    pub most: i64,
}

pub async fn newest(db: &mut Db, seal: &Seal, search: &Search<'_>) -> Result<Vec<Action>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT * FROM actions
         WHERE id < $1 AND coalesce(last, time) >= $2 AND time <= $3 AND ($4::text IS NULL OR actor = $4)
             AND ($5::text IS NULL OR action = $5) AND ($6::text IS NULL OR strpos(lower(detail), lower($6)) > 0)
         ORDER BY id DESC LIMIT $7",
        search.before,
        search.times.start(),
        search.times.end(),
        search.actor,
        search.action,
        search.text,
        search.most,
    );
    let rows = query.fetch_all(db).await?;
    Ok(rows.iter().map(|row| Action { id: row.id, deed: row.deed(), altered: !row.holds(seal) }).collect())
}
