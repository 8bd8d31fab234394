//! The feed's rows.

use serde::Serialize;
use utoipa::ToSchema;

use super::seal::{Seal, message};
use super::{Db, Result, column};

/// The body of a row that stands for a run of actions.
pub const ACTIONS: &str = "actions";

/// One event with its body, or else `count` verdicts or actions, which have the positions from this one on.
pub struct EventRow {
    pub position: i64,
    pub time: i64,
    pub count: i32,
    pub tampered: i32,
    pub body: Option<String>,
}

impl EventRow {
    fn sealed(&self) -> Vec<u8> {
        message("event", (self.position, self.time, self.count, self.tampered, &self.body))
    }

    pub fn is_of_actions(&self) -> bool {
        self.body.as_deref() == Some(ACTIONS)
    }

    pub fn covers(&self, position: i64) -> bool {
        (self.position..self.position.saturating_add(self.count.into())).contains(&position)
    }
}

pub async fn insert(db: &mut Db, seal: &Seal, rows: &[EventRow]) -> Result<()> {
    if rows.is_empty() {
        return Ok(());
    }
    let query = sqlx::query!(
        "INSERT INTO events (position, time, count, tampered, body, seal)
         SELECT * FROM unnest($1::bigint[], $2::bigint[], $3::integer[], $4::integer[], $5::text[], $6::bytea[])",
        &column(rows, |row| row.position),
        &column(rows, |row| row.time),
        &column(rows, |row| row.count),
        &column(rows, |row| row.tampered),
        column(rows, |row| row.body.as_deref()) as _,
        column(rows, |row| seal.tag(&row.sealed())) as _,
    );
    query.execute(db).await.map(drop)
}

/// The rows for the positions from `from` up to, and without, `until`. From `sealed_from` on, only sealed ones count.
pub async fn covering(db: &mut Db, seal: &Seal, sealed_from: i64, from: i64, until: i64) -> Result<Vec<EventRow>> {
    let query = sqlx::query!(
        "SELECT position, time, count, tampered, body, seal FROM events
         WHERE position >= coalesce((SELECT max(position) FROM events WHERE position <= $1), 0) AND position < $2
         ORDER BY position",
        from,
        until,
    );
    let mut sound = Vec::new();
    for row in query.fetch_all(db).await? {
        let event = EventRow {
            position: row.position,
            time: row.time,
            count: row.count,
            tampered: row.tampered,
            body: row.body,
        };
        if event.position < sealed_from || seal.holds(&event.sealed(), row.seal.as_deref()) {
            sound.push(event);
        }
    }
    Ok(sound)
}

/// The position of the row that comes this many rows after `from`.
pub async fn rows_ahead(db: &mut Db, from: i64, rows: i64) -> Result<Option<i64>> {
    let query = sqlx::query_scalar!(
        "SELECT position FROM events WHERE position > $1 ORDER BY position OFFSET $2 LIMIT 1",
        from,
        rows
    );
    query.fetch_optional(db).await
}

pub async fn time_at(db: &mut Db, position: i64) -> Result<Option<i64>> {
    let query =
        sqlx::query_scalar!("SELECT time FROM events WHERE position <= $1 ORDER BY position DESC LIMIT 1", position);
    query.fetch_optional(db).await
}

pub async fn first_after(db: &mut Db, time: i64) -> Result<Option<i64>> {
    // The sum keeps the planner from walking the whole feed in the order of its key.
    sqlx::query_scalar!("SELECT min(position + 0) FROM events WHERE time > $1", time).fetch_one(db).await
}

/// The entries decided in one hour.
#[derive(Serialize, ToSchema)]
pub struct Hour {
    start: i64,
    verified: i64,
    tampered: i64,
}

/// The 24 hours up to the one that `now` lies in.
pub async fn last_day(db: &mut Db, now: i64) -> Result<Vec<Hour>> {
    const HOUR: i64 = 3_600_000;
    let query = sqlx::query_as!(
        Hour,
        r#"SELECT start AS "start!", coalesce(verified, 0) AS "verified!", coalesce(tampered, 0) AS "tampered!"
           FROM generate_series($1::bigint, $1 + 23 * $2::bigint, $2) start LEFT JOIN (
               SELECT time / $2 * $2 AS start, sum(count - tampered) verified, sum(tampered) tampered
               FROM events WHERE time >= $1 AND body IS NULL GROUP BY 1) decided USING (start) ORDER BY start"#,
        (now / HOUR - 23) * HOUR,
        HOUR,
    );
    query.fetch_all(db).await
}
