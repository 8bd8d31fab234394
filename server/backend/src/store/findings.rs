//! Stored findings.

use std::collections::BTreeMap;

use sealtrail_api::findings::{Course, Explanation};
use sealtrail_verifier::finding::Accusation;
use sealtrail_verifier::{Detail, Finding};
use serde::Deserialize;
use serde_json::{Value, json};

use super::seal::{Seal, message};
use super::{Db, Result, Span, column, index};

#[derive(Debug, Clone)]
pub struct StoredFinding {
    pub id: i64,
    /// `None` for a finding about the ledger as a whole.
    pub device: Option<i32>,
    pub finding: Finding,
    pub opened: i64,
    pub resolved: Option<i64>,
    /// Set while a finding of absence waits out its grace period, and is not in the feed yet.
    pub announce_at: Option<i64>,
    pub acknowledged_by: Option<String>,
    pub explanation: Option<Explanation>,
    pub course: Course,
    /// Whether its seal held. Without that it is stored with none, so that no edit is ever sealed.
    pub is_sound: bool,
}

impl StoredFinding {
    /// It has no id yet.
    pub fn new(device: Option<i32>, finding: Finding, opened: i64) -> Self {
        Self {
            id: 0,
            device,
            finding,
            opened,
            resolved: None,
            announce_at: None,
            acknowledged_by: None,
            explanation: None,
            course: Course::default(),
            is_sound: true,
        }
    }

    /// Whether the feed has it as open.
    pub fn is_alarm(&self) -> bool {
        self.resolved.is_none() && self.announce_at.is_none() && self.explanation.is_none()
    }
}

struct Row {
    id: i64,
    device: Option<i32>,
    kind: String,
    detail: Value,
    first_index: i64,
    last_index: i64,
    opened: i64,
    resolved: Option<i64>,
    announce_at: Option<i64>,
    acknowledged_by: Option<String>,
    seal: Option<Vec<u8>>,
    course: Option<Value>,
    explanation: Option<Value>,
}

impl Row {
    fn of(stored: &StoredFinding, seal: &Seal) -> Self {
        let mut row = Self {
            id: stored.id,
            device: stored.device,
            kind: stored.finding.detail.kind().into(),
            detail: json!(stored.finding.detail),
            first_index: stored.finding.first_index.into(),
            last_index: stored.finding.last_index.into(),
            opened: stored.opened,
            resolved: stored.resolved,
            announce_at: stored.announce_at,
            acknowledged_by: stored.acknowledged_by.clone(),
            seal: None,
            course: (stored.course != Course::default()).then(|| json!(stored.course)),
            explanation: stored.explanation.as_ref().map(|explanation| json!(explanation)),
        };
        row.seal = stored.is_sound.then(|| seal.tag(&row.sealed()).into());
        row
    }

    fn sealed(&self) -> Vec<u8> {
        // PostgreSQL gives an object's keys in an order of its own.
        let mut detail = self.detail.clone();
        detail.sort_all_objects();
        let what = (self.device, &self.kind, detail, self.first_index, self.last_index);
        let fields = (what, self.opened, self.resolved, self.announce_at, &self.acknowledged_by);
        if self.course.is_none() && self.explanation.is_none() {
            return message("finding", fields);
        }
        let mut past = json!([self.course, self.explanation]);
        past.sort_all_objects();
        message("finding with a past", (fields, past))
    }

    fn open(self, seal: &Seal) -> StoredFinding {
        // No backend wrote a detail that cannot be read.
        let detail = Detail::deserialize(&self.detail).unwrap_or(Detail::LedgerMismatch { leaf: None });
        let first = index(self.first_index);
        StoredFinding {
            is_sound: seal.holds(&self.sealed(), self.seal.as_deref()),
            id: self.id,
            device: self.device,
            finding: Finding::new(detail, first, index(self.last_index).max(first)),
            opened: self.opened,
            resolved: self.resolved,
            announce_at: self.announce_at,
            acknowledged_by: self.acknowledged_by,
            explanation: self.explanation.and_then(|json| Explanation::deserialize(json).ok()),
            course: self.course.and_then(|json| Course::deserialize(json).ok()).unwrap_or_default(),
        }
    }
}

fn open_all(rows: Vec<Row>, seal: &Seal) -> Vec<StoredFinding> {
    rows.into_iter().map(|row| row.open(seal)).collect()
}

/// Gives the new findings' ids, in their order.
pub async fn insert(db: &mut Db, seal: &Seal, findings: &[StoredFinding]) -> Result<Vec<i64>> {
    if findings.is_empty() {
        return Ok(Vec::new());
    }
    let rows = column(findings, |stored| Row::of(stored, seal));
    let query = sqlx::query_scalar!(
        "INSERT INTO findings (device, kind, detail, first_index, last_index, opened, announce_at, seal,
            acknowledged_by, course, explanation)
         SELECT * FROM unnest($1::integer[], $2::text[], $3::jsonb[], $4::bigint[], $5::bigint[], $6::bigint[],
                              $7::bigint[], $8::bytea[], $9::text[], $10::jsonb[], $11::jsonb[])
         RETURNING id",
        column(&rows, |row| row.device) as _,
        column(&rows, |row| row.kind.as_str()) as _,
        column(&rows, |row| &row.detail) as _,
        &column(&rows, |row| row.first_index),
        &column(&rows, |row| row.last_index),
        &column(&rows, |row| row.opened),
        column(&rows, |row| row.announce_at) as _,
        column(&rows, |row| row.seal.as_deref()) as _,
        column(&rows, |row| row.acknowledged_by.as_deref()) as _,
        column(&rows, |row| row.course.as_ref()) as _,
        column(&rows, |row| row.explanation.as_ref()) as _,
    );
    query.fetch_all(db).await
}

/// Only the holder of the head calls it.
pub async fn update(db: &mut Db, seal: &Seal, findings: &[StoredFinding]) -> Result<()> {
    if findings.is_empty() {
        return Ok(());
    }
    let rows = column(findings, |stored| Row::of(stored, seal));
    let query = sqlx::query!(
        "UPDATE findings f SET kind = n.kind, detail = n.detail, first_index = n.first_index, last_index = n.last_index,
             resolved = n.resolved, announce_at = n.announce_at, acknowledged_by = n.acknowledged_by, seal = n.seal,
            course = n.course, explanation = n.explanation
         FROM unnest($1::bigint[], $2::text[], $3::jsonb[], $4::bigint[], $5::bigint[], $6::bigint[], $7::bigint[],
                     $8::text[], $9::bytea[], $10::jsonb[], $11::jsonb[])
             n (id, kind, detail, first_index, last_index, resolved, announce_at, acknowledged_by, seal, course,
               explanation)
         WHERE f.id = n.id",
        &column(&rows, |row| row.id),
        &column(&rows, |row| row.kind.clone()),
        &column(&rows, |row| row.detail.clone()),
        &column(&rows, |row| row.first_index),
        &column(&rows, |row| row.last_index),
        column(&rows, |row| row.resolved) as _,
        column(&rows, |row| row.announce_at) as _,
        column(&rows, |row| row.acknowledged_by.as_deref()) as _,
        column(&rows, |row| row.seal.as_deref()) as _,
        column(&rows, |row| row.course.as_ref()) as _,
        column(&rows, |row| row.explanation.as_ref()) as _,
    );
    query.execute(db).await.map(drop)
}

/// Seals the open findings as they stand. Those that are resolved are history, and decide nothing.
pub async fn adopt(db: &mut Db, seal: &Seal) -> Result<()> {
    let rows = sqlx::query_as!(Row, "SELECT * FROM findings WHERE resolved IS NULL").fetch_all(&mut *db).await?;
    let adopted: Vec<_> = rows.into_iter().map(|row| StoredFinding { is_sound: true, ..row.open(seal) }).collect();
    update(db, seal, &adopted).await
}

pub async fn get(db: &mut Db, seal: &Seal, id: i64) -> Result<Option<StoredFinding>> {
    Ok(with_ids(db, seal, &[id]).await?.pop())
}

/// Those that exist, in the same order.
pub async fn with_ids(db: &mut Db, seal: &Seal, ids: &[i64]) -> Result<Vec<StoredFinding>> {
    let query = sqlx::query_as!(Row, "SELECT * FROM findings WHERE id = ANY($1) ORDER BY array_position($1, id)", ids);
    Ok(open_all(query.fetch_all(db).await?, seal))
}

/// The open findings that reach into or adjoin any of these spans.
pub async fn open_near(db: &mut Db, seal: &Seal, spans: &[Span]) -> Result<Vec<StoredFinding>> {
    let spans = Span::columns(spans);
    let query = sqlx::query_as!(
        Row,
        "SELECT DISTINCT ON (f.id) f.* FROM unnest($1::integer[], $2::bigint[], $3::bigint[]) span (device, first, last),
             LATERAL (SELECT * FROM findings WHERE resolved IS NULL AND device IS NOT NULL
                 AND on_line(device, first_index, last_index) && on_line(span.device, span.first - 1, span.last + 1)
                 OFFSET 0) f",
        &spans.devices,
        &spans.firsts,
        &spans.lasts,
    );
    Ok(open_all(query.fetch_all(db).await?, seal))
}

pub async fn open_on(db: &mut Db, seal: &Seal, device: i32) -> Result<Vec<StoredFinding>> {
    let query = sqlx::query_as!(Row, "SELECT * FROM findings WHERE device = $1 AND resolved IS NULL", device);
    Ok(open_all(query.fetch_all(db).await?, seal))
}

/// The open findings of one kind on these devices, or else on all and on the ledger.
pub async fn open_of_kind(db: &mut Db, seal: &Seal, kind: &str, devices: Option<&[i32]>) -> Result<Vec<StoredFinding>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT * FROM findings WHERE kind = $1 AND resolved IS NULL AND ($2::integer[] IS NULL OR device = ANY($2))
         ORDER BY id",
        kind,
        devices,
    );
    Ok(open_all(query.fetch_all(db).await?, seal))
}

/// Some findings whose time to enter the feed has come, or lies past `horizon`, where only a wrong clock can put it.
pub async fn due(db: &mut Db, seal: &Seal, now: i64, horizon: i64) -> Result<Vec<StoredFinding>> {
    let query = sqlx::query_as!(
        Row,
        "SELECT * FROM findings WHERE announce_at <= $1 OR announce_at > $2 ORDER BY announce_at LIMIT 2000",
        now,
        horizon,
    );
    Ok(open_all(query.fetch_all(db).await?, seal))
}

/// How many findings of one kind are open on one device.
pub struct OpenCount {
    pub device: Option<i32>,
    pub kind: String,
    pub is_explained: bool,
    pub count: i64,
}

/// On these devices, or else on all and on the ledger.
pub async fn open_counts(db: &mut Db, devices: Option<&[i32]>) -> Result<Vec<OpenCount>> {
    let query = sqlx::query_as!(
        OpenCount,
        r#"SELECT device, kind, explanation IS NOT NULL AS "is_explained!", count(*) AS "count!" FROM findings
           WHERE resolved IS NULL AND ($1::integer[] IS NULL OR device = ANY($1)) GROUP BY 1, 2, 3"#,
        devices,
    );
    query.fetch_all(db).await
}

/// The open findings that nobody has acknowledged or explained.
pub async fn count_unhandled(db: &mut Db, among: Option<&[i32]>) -> Result<i64> {
    let query = sqlx::query_scalar!(
        r#"SELECT count(*) AS "count!" FROM findings
           WHERE resolved IS NULL AND explanation IS NULL AND acknowledged_by IS NULL
               AND ($1::integer[] IS NULL OR device IS NULL OR device = ANY($1))"#,
        among,
    );
    query.fetch_one(db).await
}

/// Less those that are explained.
pub async fn open_by_kind(db: &mut Db, among: Option<&[i32]>) -> Result<BTreeMap<String, i64>> {
    let query = sqlx::query!(
        r#"SELECT kind, count(*) AS "count!" FROM findings
           WHERE resolved IS NULL AND explanation IS NULL AND ($1::integer[] IS NULL OR device IS NULL OR device = ANY($1))
           GROUP BY kind"#,
        among,
    );
    Ok(query.fetch_all(db).await?.into_iter().map(|row| (row.kind, row.count)).collect())
}

/// Each accusation that an open finding makes, with the number of those findings.
pub async fn open_accusations(db: &mut Db) -> Result<Vec<(Accusation, i64)>> {
    let query = sqlx::query!(
        r#"SELECT detail, count(*) AS "count!" FROM findings WHERE kind = 'false_commitment' AND resolved IS NULL
           GROUP BY detail"#
    );
    let rows = query.fetch_all(db).await?;
    Ok(rows.into_iter().filter_map(|row| Some((Accusation::deserialize(row.detail).ok()?, row.count))).collect())
}
