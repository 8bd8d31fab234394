//! The tables, as types. All SQL is here, and what comes from the database is checked before it is believed.
//!
//! Entries and verdicts lie behind [`log::Log`]. The other modules' queries are checked when they are compiled, against
//! the descriptions in `.sqlx` that `make queries` writes.

pub mod actions;
pub mod bucket;
pub mod checkpoints;
pub mod commitments;
mod connect;
pub mod cursors;
pub mod devices;
pub mod dossiers;
pub mod events;
pub mod exports;
mod failure;
pub mod finding_search;
pub mod findings;
pub mod fleet;
pub mod head;
pub mod history;
pub mod lead;
pub mod leaves;
pub mod log;
pub mod orders;
pub mod parcels;
pub mod purges;
pub mod queue;
pub mod schema;
pub mod scrub;
pub mod seal;
mod span;
pub mod summaries;
mod task;
pub mod tokens;
pub mod tree;
pub mod upgrade;
pub mod vitals;

use sqlx::Postgres;
use sqlx::pool::PoolConnection;

pub use self::failure::Failure;
pub use self::span::Span;
pub use sqlx::{Error, Result};

/// A connection, within a transaction or not.
pub type Db = sqlx::PgConnection;
pub type Transaction = sqlx::Transaction<'static, Postgres>;

pub struct Store(connect::Pool);

impl Store {
    pub async fn acquire(&self) -> Result<PoolConnection<Postgres>> {
        self.0.explained(self.0.connections.acquire().await).await
    }

    pub async fn begin(&self) -> Result<Transaction> {
        self.0.explained(self.0.connections.begin().await).await
    }

    async fn begin_with(&self, statement: &'static str) -> Result<Transaction> {
        self.0.explained(self.0.connections.begin_with(statement).await).await
    }

    /// Every read in it sees the same commits.
    pub async fn begin_snapshot(&self) -> Result<Transaction> {
        self.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY").await
    }

    /// A backend that stops in the middle of it holds up the others' uploads for only 10 seconds.
    pub async fn begin_intake(&self) -> Result<Transaction> {
        self.begin_with("BEGIN; SET LOCAL idle_in_transaction_session_timeout = '10s'").await
    }

    /// Registering devices, and closing and reading logs, run the same few statements very often. Each goes through an
    /// index, so their plans are kept.
    pub async fn begin_by_key(&self) -> Result<Transaction> {
        self.begin_with("BEGIN; SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off").await
    }

    /// No block moves and nothing else is destroyed until it ends.
    pub async fn begin_destroying(&self) -> Result<Transaction> {
        let mut db = self.begin().await?;
        sqlx::query("SELECT pg_advisory_xact_lock($1)").bind(lead::Duty::Move as i64).execute(&mut *db).await?;
        Ok(db)
    }

    /// A snapshot. A read in it that takes more than 10 seconds ends as [`Failure::TimedOut`].
    pub async fn begin_search(&self) -> Result<Transaction> {
        self.begin_with("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s'").await
    }
}

/// A column that should hold N bytes. The database's owner can put anything there; it then fails its check.
pub fn fixed<const N: usize>(bytes: &[u8]) -> [u8; N] {
    bytes.try_into().unwrap_or([0xff; N])
}

/// A column that should hold an index.
pub fn index(column: i64) -> u32 {
    column.clamp(0, u32::MAX.into()) as u32
}

/// One field of each row, as an array for `unnest`.
fn column<'r, R, T>(rows: &'r [R], field: impl Fn(&'r R) -> T) -> Vec<T> {
    rows.iter().map(field).collect()
}
