//! Searches over all devices. They go by columns that no seal covers, so whoever acts on a result checks it first.

use sealtrail_api::labels::Selector;
use serde_json::Value;

use super::{Db, Result};

#[derive(Clone, Copy, Default)]
pub enum Order {
    /// Only the order in which all the others settle their ties.
    #[default]
    None,
    Name,
    Scheme,
    LastHeard,
    Entries,
}

#[derive(Default)]
pub struct Search<'a> {
    /// By number. Without it, the whole fleet.
    pub among: Option<&'a [i32]>,
    /// Any of these, byte for byte.
    pub names: Option<&'a [String]>,
    /// A part of the name in either case, or the start of the id.
    pub part: Option<&'a str>,
    pub order: Order,
    pub descending: bool,
}

pub struct Listed {
    pub number: i32,
    pub id: Vec<u8>,
    pub is_retired: bool,
    pub duty: Option<Value>,
    pub is_closed: bool,
    pub has_verified: bool,
}

/// Among equals, by name, with a name's present holder first.
pub async fn search(db: &mut Db, search: &Search<'_>) -> Result<Vec<Listed>> {
    let order = match search.order {
        Order::None => "",
        Order::Name => "name",
        Order::Scheme => "scheme",
        Order::LastHeard => "last_heard",
        Order::Entries => "entries",
    };
    let query = sqlx::query_as!(
        Listed,
        r#"SELECT number, id, duty, retired IS NOT NULL AS "is_retired!", closed IS TRUE AS "is_closed!",
               highest_verified IS NOT NULL AS "has_verified!"
           FROM devices LEFT JOIN progress ON device = number, LATERAL (SELECT
               CASE $3 WHEN 'name' THEN lower(name) WHEN 'scheme' THEN scheme END AS word,
               CASE $3 WHEN 'last_heard' THEN coalesce(last_heard, 0) WHEN 'entries' THEN verified END AS figure) sort
           WHERE ($1::text[] IS NULL OR name = ANY($1)) AND ($5::integer[] IS NULL OR number = ANY($5))
               AND ($2::text IS NULL OR strpos(lower(name), lower($2)) > 0
               OR length($2) >= 4 AND starts_with(encode(id, 'hex'), lower($2)))
           ORDER BY CASE WHEN $4 THEN word END DESC, CASE WHEN $4 THEN figure END DESC, word, figure,
               name, replaced, number DESC"#,
        search.names,
        search.part,
        order,
        search.descending,
        search.among,
    );
    query.fetch_all(db).await
}

/// The devices that a selector with some labels chooses, in order: out of all, or out of these.
pub async fn labelled(db: &mut Db, selector: &Selector, among: Option<&[i32]>) -> Result<Vec<i32>> {
    let labels: Vec<_> = selector.labels().map(ToString::to_string).collect();
    let keys = selector.keys().len() as i64;
    match among {
        None => {
            let query = sqlx::query_scalar!(
                "SELECT number FROM devices WHERE labels <> '{}' AND labels && $1
                     AND (SELECT count(*) FROM unnest(labels) label WHERE label = ANY($1)) = $2 ORDER BY number",
                &labels,
                keys,
            );
            query.fetch_all(db).await
        }
        Some(among) => {
            let query = sqlx::query_scalar!(
                "SELECT number FROM devices WHERE number = ANY($3)
                     AND (SELECT count(*) FROM unnest(labels) label WHERE label = ANY($1)) = $2 ORDER BY number",
                &labels,
                keys,
                among,
            );
            query.fetch_all(db).await
        }
    }
}

pub async fn named(db: &mut Db, names: &[String]) -> Result<Vec<Named>> {
    let query = sqlx::query_as!(Named, "SELECT number, replaced FROM devices WHERE name = ANY($1)", names);
    query.fetch_all(db).await
}

pub struct Named {
    pub number: i32,
    pub replaced: bool,
}

pub async fn with_id(db: &mut Db, id: &[u8]) -> Result<Option<i32>> {
    sqlx::query_scalar!("SELECT number FROM devices WHERE id = $1", id).fetch_optional(db).await
}

/// Up to `most` devices with a number above `after`, in order.
pub async fn numbers(db: &mut Db, after: i32, most: i64) -> Result<Vec<i32>> {
    let query =
        sqlx::query_scalar!("SELECT number FROM devices WHERE number > $1 ORDER BY number LIMIT $2", after, most);
    query.fetch_all(db).await
}

pub struct Succession {
    pub replaced: i32,
    pub replaced_id: Vec<u8>,
    pub successor: i32,
}

/// In the order in which the successors were registered.
pub async fn successions(db: &mut Db) -> Result<Vec<Succession>> {
    let query = sqlx::query_as!(
        Succession,
        "SELECT old.number replaced, old.id replaced_id, new.number successor
         FROM devices old JOIN devices new ON new.id = old.replaced_by WHERE old.replaced ORDER BY new.number"
    );
    query.fetch_all(db).await
}

pub async fn forked(db: &mut Db) -> Result<Vec<i32>> {
    sqlx::query_scalar!("SELECT device FROM progress WHERE forked").fetch_all(db).await
}

pub struct Totals {
    pub devices: i64,
    pub verified: i64,
    pub tampered: i64,
}

pub async fn totals(db: &mut Db, among: Option<&[i32]>) -> Result<Totals> {
    let query = sqlx::query_as!(
        Totals,
        r#"SELECT count(*) AS "devices!", coalesce(sum(verified), 0)::bigint AS "verified!",
               coalesce(sum(tampered), 0)::bigint AS "tampered!"
           FROM progress WHERE $1::integer[] IS NULL OR device = ANY($1)"#,
        among,
    );
    query.fetch_one(db).await
}

pub struct Quiet {
    pub number: i32,
    pub heartbeat_seconds: i64,
    /// When it was last heard, or since when it is awaited.
    pub since: i64,
}

/// The devices that owe a heartbeat or a first entry, were not heard within one beat, and have no finding for it. One
/// with entries in the fast lane is left alone: one of them may be its heartbeat.
pub async fn quiet(db: &mut Db, now: i64) -> Result<Vec<Quiet>> {
    let query = sqlx::query_as!(
        Quiet,
        r#"SELECT number, heartbeat_seconds, since AS "since!"
           FROM devices JOIN progress ON device = number, greatest(last_heard, awaited_from) since
           WHERE retired IS NULL AND NOT closed AND awaited_from <= $1
               AND CASE WHEN last_heard IS NULL THEN duty ? 'service' ELSE heartbeat_seconds > 0 END
               AND (since > $1 OR since < $1 - 1000 * least(heartbeat_seconds, 4294967295))
               AND NOT EXISTS (SELECT FROM findings WHERE kind = 'silent' AND device = number AND resolved IS NULL)
               AND number NOT IN (SELECT unnest(devices) FROM work WHERE NOT slow)"#,
        now,
    );
    query.fetch_all(db).await
}
