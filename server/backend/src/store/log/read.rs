//! Reading stretches of a log, and asking where its rows lie. Only rows can be checked: an index or a count cannot.

use std::ops::{Range, RangeInclusive};

use futures_util::{Stream, StreamExt, TryStreamExt};
use sealtrail_verifier::compromise::Taint;
use serde::Serialize;
use sqlx::Row;
use sqlx::postgres::PgRow;
use utoipa::ToSchema;

use super::rows::row_columns;
use super::{Log, PAGE_BYTES, Unchecked};
use crate::store::{Result, Span, column, index};

/// The verified entries that a taint covers.
#[derive(Default, Serialize, ToSchema, sqlx::FromRow)]
pub struct Affected {
    pub entries: i64,
    pub first_index: Option<i64>,
    pub last_index: Option<i64>,
}

#[derive(sqlx::FromRow)]
struct Ends {
    first: Option<i64>,
    last: Option<i64>,
}

impl<'c> Log<'c> {
    /// Every row of each span in turn, in the order of their keys, with the span's place in `spans`.
    pub fn rows_in(self, spans: &[Span]) -> impl Stream<Item = Result<(usize, Unchecked)>> + Unpin + use<'c> {
        let spans = Span::columns(spans);
        let query = sqlx::query(concat!(
            "SELECT r.*, span.place FROM unnest($1, $2, $3) WITH ORDINALITY span (device, first, last, place), LATERAL (
                 SELECT span.device, idx, fingerprint, ",
            row_columns!(),
            "    FROM (SELECT * FROM entries WHERE device = span.device AND idx BETWEEN span.first AND span.last) n
                 FULL JOIN (SELECT * FROM verdicts WHERE device = span.device AND idx BETWEEN span.first AND span.last) v
                 USING (idx, fingerprint)) r
             ORDER BY span.place, r.idx, r.fingerprint"
        ));
        let read = |row: PgRow| Ok((row.try_get::<i64, _>("place")? as usize - 1, Unchecked::read(&row)?));
        query.bind(spans.devices).bind(spans.firsts).bind(spans.lasts).fetch(self.db).map(move |row| read(row?))
    }

    /// The rows at these positions of the feed, of one device or of all, in order. Large payloads end the page early,
    /// so it also gives the position to go on from.
    pub async fn rows_decided(self, positions: Range<i64>, device: Option<i32>) -> Result<(Vec<Unchecked>, i64)> {
        let query = sqlx::query(concat!(
            "SELECT v.device, v.idx, v.fingerprint, ",
            row_columns!(),
            " FROM (SELECT * FROM verdicts WHERE position >= $1 AND position < $2 AND ($3 IS NULL OR device = $3)
                    ORDER BY position) v
             LEFT JOIN LATERAL (SELECT * FROM entries
                 WHERE (device, idx, fingerprint) = (v.device, v.idx, v.fingerprint) LIMIT 1) n ON true
             ORDER BY v.position"
        ));
        let mut stream = query.bind(positions.start).bind(positions.end).bind(device).fetch(self.db);
        let mut rows = Vec::new();
        let mut bytes = 0;
        while let Some(row) = stream.try_next().await? {
            let position = row.try_get("position")?;
            if bytes > PAGE_BYTES && position > positions.start {
                return Ok((rows, position));
            }
            let row = Unchecked::read(&row)?;
            bytes += row.payload_bytes();
            rows.push(row);
        }
        Ok((rows, positions.end))
    }

    /// The lowest index from `from` on at which the device has an entry or a verdict.
    pub async fn next_index(self, device: i32, from: i64) -> Result<Option<u32>> {
        let query = sqlx::query_scalar(
            "SELECT least((SELECT min(idx) FROM entries WHERE device = $1 AND idx >= $2),
                          (SELECT min(idx) FROM verdicts WHERE device = $1 AND idx >= $2))",
        );
        let next: Option<i64> = query.bind(device).bind(from).fetch_one(self.db).await?;
        Ok(next.and_then(|next| next.try_into().ok()))
    }

    /// For each span, the highest verified index below it and the lowest above it. They are sought no higher than the
    /// index given with the span, so that junk past a log's end costs no walk through the junk before it.
    pub async fn neighbours(self, spans: &[(Span, Option<i64>)]) -> Result<Vec<(Option<u32>, Option<u32>)>> {
        let columns = Span::columns(&column(spans, |(span, _)| *span));
        let query = sqlx::query_as(
            "SELECT CASE WHEN span.first <= span.highest THEN (SELECT idx FROM verdicts WHERE device = span.device
                        AND idx < span.first AND verdict = 'verified' ORDER BY idx DESC LIMIT 1) END AS first,
                    CASE WHEN span.last < span.highest THEN (SELECT idx FROM verdicts WHERE device = span.device
                        AND idx > span.last AND verdict = 'verified' ORDER BY idx LIMIT 1) END AS last
             FROM unnest($1, $2, $3, $4) WITH ORDINALITY span (device, first, last, highest, place) ORDER BY place",
        )
        .bind(columns.devices)
        .bind(columns.firsts)
        .bind(columns.lasts)
        .bind(column(spans, |(_, highest)| *highest));
        let rows: Vec<Ends> = query.fetch_all(self.db).await?;
        Ok(rows.into_iter().map(|ends| (ends.first.map(index), ends.last.map(index))).collect())
    }

    /// The indexes in a span at which a restart record may stand. Its row says whether it is one.
    pub async fn possible_restarts(self, span: Span) -> Result<Vec<Span>> {
        // The condition is that of the index `entries_restarts`.
        let query = sqlx::query_scalar(
            r"SELECT idx FROM entries
              WHERE device = $1 AND idx BETWEEN $2 AND $3 AND flags / 16 = 1 AND payload >= '\x02'",
        );
        let query = query.bind(span.device).bind(i64::from(span.first)).bind(i64::from(span.last));
        let indexes: Vec<i64> = query.fetch_all(self.db).await?;
        Ok(Span::join(indexes.into_iter().map(|at| Span::at(span.device, index(at)))))
    }

    /// From the lowest to the highest index of the entries that have no verdict and claim to have arrived in `times`.
    pub async fn undecided_between(self, device: i32, times: &Range<i64>) -> Result<Option<Span>> {
        // The sums keep the planner from walking the log in the order of its key.
        let query = sqlx::query_as(
            "SELECT min(idx + 0) AS first, max(idx + 0) AS last FROM entries n
             WHERE device = $1 AND received >= $2 AND received < $3 AND NOT EXISTS (
                 SELECT FROM verdicts v WHERE (v.device, v.idx, v.fingerprint) = ($1, n.idx, n.fingerprint))",
        );
        let ends: Ends = query.bind(device).bind(times.start).bind(times.end).fetch_one(self.db).await?;
        Ok(ends.first.zip(ends.last).map(|(first, last)| Span { device, first: index(first), last: index(last) }))
    }

    /// The lowest index at which two different entries verified.
    pub async fn first_fork(self, device: i32) -> Result<Option<u32>> {
        let query = sqlx::query_scalar(
            "SELECT idx FROM verdicts WHERE device = $1 AND verdict = 'verified'
             GROUP BY idx HAVING count(DISTINCT e) > 1 ORDER BY idx LIMIT 1",
        );
        Ok(query.bind(device).fetch_optional(self.db).await?.map(index))
    }

    /// How many of the device's leaves with a number below `size` have one of these indexes.
    pub async fn count_leaves(self, device: i32, indexes: RangeInclusive<i64>, size: i64) -> Result<i64> {
        let query = sqlx::query_scalar(
            "SELECT count(*) FROM verdicts WHERE device = $1 AND idx BETWEEN $2 AND $3 AND leaf < $4",
        );
        query.bind(device).bind(indexes.start()).bind(indexes.end()).bind(size).fetch_one(self.db).await
    }

    /// The verified entries that `taint` covers and `except` does not.
    pub async fn affected(self, device: i32, taint: Taint, except: Taint) -> Result<Affected> {
        if taint == Taint::default() || taint == except {
            return Ok(Affected::default());
        }
        let from_index = |taint: Taint| taint.lowest_index().map_or(i64::MAX, i64::from);
        let from_leaf = |taint: Taint| taint.from_leaf.and_then(|leaf| leaf.try_into().ok()).unwrap_or(i64::MAX);
        let query = sqlx::query_as(
            "SELECT count(*) entries, min(idx) first_index, max(idx) last_index FROM verdicts
             WHERE device = $1 AND verdict = 'verified' AND (idx >= $2 OR leaf >= $3) AND idx < $4 AND leaf < $5",
        )
        .bind(device)
        .bind(from_index(taint))
        .bind(from_leaf(taint))
        .bind(from_index(except))
        .bind(from_leaf(except));
        query.fetch_one(self.db).await
    }
}
