//! How PostgreSQL itself stands.

use super::{Db, Result, Store};

#[derive(sqlx::FromRow)]
pub struct Vitals {
    pub bytes: i64,
    /// Unix milliseconds.
    pub clock: i64,
    pub skips_fsync: bool,
    /// It has a synchronous standby, and commits do not wait for it.
    pub ignores_standby: bool,
    pub fails_to_archive: bool,
    pub lets_us_rewrite: bool,
}

pub async fn read(db: &mut Db) -> Result<Vitals> {
    let query = sqlx::query_as(
        "SELECT pg_database_size(current_database()) AS bytes,
            (extract(epoch FROM clock_timestamp()) * 1000)::bigint AS clock,
            current_setting('fsync') = 'off' AS skips_fsync,
            current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> ''
                AS ignores_standby,
            coalesce(last_failed_time > coalesce(last_archived_time, '-infinity'), false)
                AND current_setting('archive_mode') <> 'off' AS fails_to_archive,
            has_table_privilege('packs', 'UPDATE, DELETE') AS lets_us_rewrite
        FROM pg_stat_archiver",
    );
    query.fetch_one(db).await
}

impl Store {
    /// Fails on a standby, and on a full disk: the series spills to a temporary file of about 200 KB, which takes no
    /// privilege and writes no WAL. A managed service makes a full database read-only.
    pub async fn try_to_write(&self) -> Result<()> {
        let mut db = self.begin().await?;
        let sql = "SET LOCAL work_mem = '64kB'; DELETE FROM parcels WHERE false; SELECT count(*) FROM generate_series(1, 15000)";
        sqlx::raw_sql(sql).execute(&mut *db).await?;
        db.rollback().await
    }
}
