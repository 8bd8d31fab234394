//! Narrowing a search down. It goes by what the rows claim, so whoever shows them matches them again once checked.

use futures_util::TryStreamExt;
use sqlx::{Postgres, QueryBuilder};

use super::rows::row_columns;
use super::{Key, Log, PAGE_BYTES, Unchecked};
use crate::store::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StoredAs {
    Verified,
    Tampered,
    Undecided,
}

/// Every range includes both ends.
#[derive(Debug, Clone, Default)]
pub struct Search {
    pub device: Option<i32>,
    pub from_index: Option<u32>,
    pub to_index: Option<u32>,
    pub received_from: Option<i64>,
    pub received_to: Option<i64>,
    pub device_time_from: Option<i64>,
    pub device_time_to: Option<i64>,
    /// This severity and worse.
    pub severity: Option<u8>,
    pub stored_as: Option<StoredAs>,
    pub text: Option<String>,
    pub descending: bool,
    /// The last key of the page before.
    pub after: Option<Key>,
    pub limit: i64,
}

impl Search {
    /// `k` is the table that is walked in the order of its key.
    fn push_tables(&self, sql: &mut QueryBuilder<Postgres>) {
        const SAME_KEY: &str = "WHERE (device, idx, fingerprint) = (k.device, k.idx, k.fingerprint) LIMIT 1";
        if self.stored_as == Some(StoredAs::Tampered) {
            sql.push(format_args!(
                " FROM verdicts k, LATERAL (SELECT k.*) v, LATERAL (SELECT * FROM entries {SAME_KEY}) n"
            ));
        } else {
            sql.push(" FROM entries k CROSS JOIN LATERAL (SELECT k.*) n");
            sql.push(format_args!(" LEFT JOIN LATERAL (SELECT * FROM verdicts {SAME_KEY}) v ON true"));
        }
    }

    fn push_conditions(&self, sql: &mut QueryBuilder<Postgres>) {
        sql.push(match self.stored_as {
            None => " WHERE true",
            Some(StoredAs::Verified) => " WHERE v.verdict = 'verified'",
            Some(StoredAs::Tampered) => " WHERE k.verdict = 'tampered'",
            Some(StoredAs::Undecided) => " WHERE v.verdict IS NULL",
        });
        if let Some(device) = self.device {
            sql.push(" AND k.device = ").push_bind(device);
        }
        let bounds = [
            ("k.idx >=", self.from_index.map(i64::from)),
            ("k.idx <=", self.to_index.map(i64::from)),
            ("n.received >=", self.received_from),
            ("n.received <=", self.received_to),
            ("n.device_time >=", self.device_time_from),
            ("n.device_time <=", self.device_time_to),
            ("n.flags & 7 <=", self.severity.map(i64::from)),
        ];
        for (condition, bound) in bounds {
            if let Some(bound) = bound {
                sql.push(format_args!(" AND {condition} ")).push_bind(bound);
            }
        }
        if let Some(text) = &self.text {
            sql.push(r#" AND strpos(lower(encode(n.payload, 'escape') COLLATE "C"), lower(encode("#);
            sql.push_bind(text.as_bytes()).push(r#", 'escape') COLLATE "C")) > 0"#);
        }
    }

    fn push_page(&self, sql: &mut QueryBuilder<Postgres>) {
        let (beyond, direction) = if self.descending { ("<", "DESC") } else { (">", "ASC") };
        if let Some(key) = self.after {
            if self.device.is_some() {
                sql.push(format_args!(" AND (k.idx, k.fingerprint) {beyond} ("));
            } else {
                sql.push(format_args!(" AND (k.device, k.idx, k.fingerprint) {beyond} ("));
                sql.push_bind(key.device).push(", ");
            }
            sql.push_bind(i64::from(key.index)).push(", ").push_bind(key.fingerprint).push(")");
        }
        sql.push(format_args!(" ORDER BY k.device {direction}, k.idx {direction}, k.fingerprint {direction}"));
        sql.push(" LIMIT ").push_bind(self.limit);
    }
}

impl Log<'_> {
    /// A page of rows by device and index, and its last key if there may be more.
    pub async fn search(self, search: &Search) -> Result<(Vec<Unchecked>, Option<Key>)> {
        let mut sql = QueryBuilder::new(concat!("SELECT k.device, k.idx, k.fingerprint, ", row_columns!()));
        search.push_tables(&mut sql);
        search.push_conditions(&mut sql);
        search.push_page(&mut sql);

        let mut stream = sql.build().persistent(false).fetch(self.db);
        let mut rows = Vec::new();
        let mut bytes = 0;
        while bytes <= PAGE_BYTES
            && let Some(row) = stream.try_next().await?
        {
            let row = Unchecked::read(&row)?;
            bytes += row.payload_bytes();
            rows.push(row);
        }
        let is_full = bytes > PAGE_BYTES || rows.len() as i64 == search.limit;
        let next = rows.last().filter(|_| is_full).map(|row| row.key);
        Ok((rows, next))
    }
}
