//! Stored verdicts. Their seal lets the backend believe one without asking the ComCs again.

use std::collections::HashSet;

use futures_util::{Stream, StreamExt, TryStreamExt};
use sealtrail_protocol::{Claim, DeviceId};
use sealtrail_verifier::Decision;
use sealtrail_verifier::ledger::EntryLeaf;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{Postgres, Row};

use super::copy::CopyRows;
use super::{Key, Log};
use crate::store::seal::{Seal, Tag};
use crate::store::{Error, Result, Span, column, fixed, index};

/// The columns that [`Stored::read`] wants beside the key, from `verdicts v`.
macro_rules! verdict_columns {
    () => {
        "v.position, v.received, v.leaf, v.verdict, v.cross_checked, v.e, v.s, v.selector, v.seal"
    };
}
pub(super) use verdict_columns;

macro_rules! select_verdicts {
    ($from:literal) => {
        sqlx::query(concat!("SELECT v.device, v.idx, v.fingerprint, ", verdict_columns!(), " FROM ", $from))
    };
}

/// What a verdict's row says.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Decided {
    pub claim: Claim,
    /// Never pending.
    pub decision: Decision,
    pub position: i64,
    pub received: i64,
    pub leaf: Option<i64>,
}

impl Decided {
    pub fn is_verified(&self) -> bool {
        self.decision == Decision::Verified
    }

    pub fn entry_leaf(&self) -> EntryLeaf {
        EntryLeaf::new(&self.claim, self.received as u64)
    }

    fn word(&self) -> &'static str {
        match self.decision {
            Decision::Verified => "verified",
            Decision::Tampered { .. } => "tampered",
            Decision::Pending => "pending",
        }
    }

    fn is_cross_checked(&self) -> bool {
        self.decision == Decision::Tampered { cross_checked: true }
    }

    fn sealed(&self) -> Vec<u8> {
        let mut message = Vec::with_capacity(128);
        message.extend(self.entry_leaf().encode());
        message.extend(self.position.to_le_bytes());
        message.extend(self.leaf.unwrap_or(-1).to_le_bytes());
        message.extend([self.word().as_bytes()[0], self.is_cross_checked().into()]);
        message.extend(self.claim.selector.x().iter().flatten());
        message
    }
}

/// A row as the database gave it.
pub struct Stored {
    pub key: Key,
    /// The claim's device is not filled in.
    unchecked: Decided,
    tag: Tag,
}

impl Stored {
    /// `None` where an outer join found no verdict.
    pub(super) fn read(row: &PgRow, key: Key) -> Result<Option<Self>> {
        let Some(position) = row.try_get("position")? else { return Ok(None) };
        let decision = match row.try_get("verdict")? {
            "verified" => Decision::Verified,
            "tampered" => Decision::Tampered { cross_checked: row.try_get("cross_checked")? },
            _ => Decision::Pending,
        };
        let claim = Claim {
            device: DeviceId([0; 16]),
            index: key.index,
            e: fixed(row.try_get("e")?),
            s: fixed(row.try_get("s")?),
            selector: row.try_get::<Option<&[u8]>, _>("selector")?.map(fixed).into(),
        };
        let unchecked =
            Decided { claim, decision, position, received: row.try_get("received")?, leaf: row.try_get("leaf")? };
        Ok(Some(Self { key, unchecked, tag: fixed(row.try_get("seal")?) }))
    }

    pub fn position(&self) -> i64 {
        self.unchecked.position
    }

    /// The row, whether or not a backend wrote it so.
    pub fn unchecked(&self, device: DeviceId) -> Decided {
        Decided { claim: Claim { device, ..self.unchecked.claim }, ..self.unchecked }
    }

    /// The row, if a backend wrote it so for this device.
    pub fn open(&self, device: DeviceId, seal: &Seal) -> Option<Decided> {
        Some(self.unchecked(device)).filter(|decided| seal.holds(&decided.sealed(), Some(&self.tag)))
    }
}

impl<'c> Log<'c> {
    fn stream(
        self,
        query: Query<'static, Postgres, PgArguments>,
    ) -> impl Stream<Item = Result<Stored>> + Unpin + use<'c> {
        let read = |row: PgRow| Stored::read(&row, Key::read(&row)?)?.ok_or(Error::RowNotFound);
        query.fetch(self.db).map(move |row| read(row?))
    }

    pub async fn verdicts_at(self, keys: &[Key]) -> Result<Vec<Stored>> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let keys = Key::columns(keys);
        let query = select_verdicts!(
            "unnest($1, $2, $3) k (device, idx, fingerprint), LATERAL (SELECT * FROM verdicts
                 WHERE (device, idx, fingerprint) = (k.device, k.idx, k.fingerprint) LIMIT 1) v"
        );
        self.stream(query.bind(keys.devices).bind(keys.indexes).bind(keys.fingerprints)).try_collect().await
    }

    /// In no order.
    pub fn verdicts_of(self, device: i32) -> impl Stream<Item = Result<Stored>> + Unpin + use<'c> {
        self.stream(select_verdicts!("verdicts v WHERE device = $1").bind(device))
    }

    /// The rows that call themselves verified, in the order of their keys.
    pub async fn verified_in(self, span: Span) -> Result<Vec<Stored>> {
        let query = select_verdicts!(
            "verdicts v WHERE device = $1 AND idx BETWEEN $2 AND $3 AND verdict = 'verified' ORDER BY idx, fingerprint"
        );
        self.stream(query.bind(span.device).bind(i64::from(span.first)).bind(i64::from(span.last))).try_collect().await
    }

    /// The rows that claim a leaf from `first` up to, and without, `end`.
    pub async fn verdicts_with_leaves(self, first: i64, end: i64) -> Result<Vec<Stored>> {
        let query = select_verdicts!("verdicts v WHERE leaf >= $1 AND leaf < $2");
        self.stream(query.bind(first).bind(end)).try_collect().await
    }

    /// The next rows that call themselves tampered and claim no leaf, in the order of their keys.
    pub async fn tampered_after(self, after: Option<Key>, most: i64) -> Result<Vec<Stored>> {
        let after = after.unwrap_or(Key { device: i32::MIN, index: 0, fingerprint: [0; 16] });
        let query = select_verdicts!(
            "verdicts v WHERE verdict = 'tampered' AND leaf IS NULL AND (device, idx, fingerprint) > ($1, $2, $3)
                 AND idx BETWEEN 0 AND 4294967295 AND length(fingerprint) = 16
             ORDER BY device, idx, fingerprint LIMIT $4"
        );
        let query = query.bind(after.device).bind(i64::from(after.index)).bind(after.fingerprint).bind(most);
        self.stream(query).try_collect().await
    }

    /// The indexes in these spans at which a tampered entry stands, each with its device.
    pub async fn tampered_in(self, spans: &[Span]) -> Result<HashSet<(i32, u32)>> {
        if spans.is_empty() {
            return Ok(HashSet::new());
        }
        let spans = Span::columns(spans);
        let query = sqlx::query_as(
            "SELECT span.device, v.idx FROM unnest($1, $2, $3) span (device, first, last), LATERAL (
                 SELECT DISTINCT idx FROM verdicts
                 WHERE device = span.device AND idx BETWEEN span.first AND span.last AND verdict = 'tampered') v",
        );
        let query = query.bind(spans.devices).bind(spans.firsts).bind(spans.lasts);
        let rows: Vec<(i32, i64)> = query.fetch_all(self.db).await?;
        Ok(rows.into_iter().map(|(device, at)| (device, index(at))).collect())
    }

    pub async fn add_verdicts(self, seal: &Seal, rows: &[(Key, Decided)]) -> Result<()> {
        let mut copy = CopyRows::with_capacity(rows.len() * 210);
        for (key, decided) in rows {
            copy.push(&[
                Some(&key.device.to_be_bytes()),
                Some(&i64::from(key.index).to_be_bytes()),
                Some(&key.fingerprint),
                Some(&decided.position.to_be_bytes()),
                Some(&decided.received.to_be_bytes()),
                decided.leaf.map(i64::to_be_bytes).as_ref().map(|leaf| &leaf[..]),
                Some(decided.word().as_bytes()),
                Some(&[decided.is_cross_checked().into()]),
                Some(&decided.claim.e),
                Some(&decided.claim.s),
                decided.claim.selector.x().as_ref().map(|x| &x[..]),
                Some(&seal.tag(&decided.sealed())),
            ]);
        }
        let statement =
            "COPY verdicts (device, idx, fingerprint, position, received, leaf, verdict, cross_checked, e, s,
                         selector, seal) FROM STDIN (FORMAT binary)";
        copy.send(self.db, statement).await.map(drop)
    }

    /// A row keeps its position in the feed.
    pub async fn replace_verdicts(self, seal: &Seal, rows: &[(Key, Decided)]) -> Result<()> {
        let keys = Key::columns(&column(rows, |(key, _)| *key));
        let rows = column(rows, |(_, decided)| decided);
        // A conflict finds each row through its key, where the join of an UPDATE may read the whole table for each batch.
        let query = sqlx::query(
            "INSERT INTO verdicts
                 (device, idx, fingerprint, position, received, leaf, verdict, cross_checked, e, s, selector, seal)
             SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
             ON CONFLICT (device, idx, fingerprint) DO UPDATE SET received = excluded.received, leaf = excluded.leaf,
                 verdict = excluded.verdict, cross_checked = excluded.cross_checked, e = excluded.e, s = excluded.s,
                 selector = excluded.selector, seal = excluded.seal",
        )
        .bind(keys.devices)
        .bind(keys.indexes)
        .bind(keys.fingerprints)
        .bind(column(&rows, |row| row.position))
        .bind(column(&rows, |row| row.received))
        .bind(column(&rows, |row| row.leaf))
        .bind(column(&rows, |row| row.word()))
        .bind(column(&rows, |row| row.is_cross_checked()))
        .bind(column(&rows, |row| row.claim.e))
        .bind(column(&rows, |row| row.claim.s))
        .bind(column(&rows, |row| row.claim.selector.x()))
        .bind(column(&rows, |row| seal.tag(&row.sealed())));
        query.execute(self.db).await.map(drop)
    }
}
