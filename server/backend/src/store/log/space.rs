//! The disk that the log's tables take.

use super::Log;
use crate::store::{Failure, Result};

/// In bytes, with indexes and with the room that rows have left behind.
#[derive(sqlx::FromRow)]
pub struct Space {
    pub hot: i64,
    pub loose: i64,
    pub closed: i64,
    pub database: i64,
}

impl Log<'_> {
    pub async fn space(self) -> Result<Space> {
        let query = sqlx::query_as(
            "SELECT pg_total_relation_size('packs') + pg_total_relation_size('runs')
                     + pg_total_relation_size('work') hot,
                 (SELECT sum(pg_total_relation_size(inhrelid))::bigint FROM pg_inherits
                  WHERE inhparent IN ('loose_entries'::regclass, 'loose_verdicts'::regclass)) loose,
                 pg_total_relation_size('blocks') closed, pg_database_size(current_database()) AS database",
        );
        query.fetch_one(self.db).await
    }

    /// The tables that rows pass through, where they are large enough to be worth rewriting.
    pub async fn tables_to_shrink(self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND pg_total_relation_size(oid) > 262144
                 AND coalesce(pg_partition_root(oid), oid)
                     = ANY('{packs, runs, work, progress, loose_entries, loose_verdicts}'::regclass[])",
        );
        query.fetch_all(self.db).await
    }

    /// Every table that an order takes rows from, however small.
    pub async fn tables_to_purge(self) -> Result<Vec<String>> {
        let query = sqlx::query_scalar(
            "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND coalesce(pg_partition_root(oid), oid)
                = ANY('{packs, runs, work, progress, loose_entries, loose_verdicts,
                    blocks, archives, commitments, entry_tiles, tree, devices, export_files}'::regclass[])",
        );
        query.fetch_all(self.db).await
    }

    /// Gives a table's free room back to the file system. False if others held the table for too long.
    pub async fn shrink(self, table: &str) -> Result<bool> {
        match sqlx::query("SELECT shrink($1::regclass)").bind(table).execute(self.db).await {
            Err(error) if Failure::of_database(&error) == Failure::Locked => Ok(false),
            done => done.map(|_| true),
        }
    }
}
