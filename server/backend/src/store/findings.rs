//! Findings as they open, change and resolve, with their history and their events.

use std::collections::BTreeMap;

use sealtrail_api::event::{self, Change};
use sealtrail_verifier::{Detail, Finding};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::devices::Device;
use super::index;
use super::rows::Span;
use crate::feed::event_device;
use crate::ledger::Commit;

#[derive(Debug, Clone, sqlx::FromRow)]
pub struct StoredFinding {
    pub id: i64,
    pub device: Option<i32>,
    detail: Json<Detail>,
    first_index: i64,
    last_index: i64,
    pub opened: i64,
    pub resolved: Option<i64>,
    announce_at: Option<i64>,
    pub acknowledged_by: Option<String>,
}

impl StoredFinding {
    pub fn finding(&self) -> Finding {
        let first = index(self.first_index);
        Finding::new(self.detail.0, first, index(self.last_index).max(first))
    }
}

/// The open findings that reach into or adjoin any of these spans.
pub async fn open_near(db: &mut PgConnection, spans: &[Span]) -> sqlx::Result<Vec<StoredFinding>> {
    let (devices, firsts, lasts) = Span::columns(spans);
    let query = sqlx::query_as(
        "SELECT DISTINCT ON (f.id) f.* FROM unnest($1, $2, $3) span (device, first, last) JOIN findings f
         ON f.device = span.device AND last_index >= span.first - 1 AND first_index <= span.last + 1 AND resolved IS NULL",
    );
    query.bind(devices).bind(firsts).bind(lasts).fetch_all(db).await
}

pub async fn open_on(db: &mut PgConnection, device: i32) -> sqlx::Result<Vec<StoredFinding>> {
    open_near(db, &[Span { device, first: 0, last: u32::MAX }]).await
}

/// Turns the `old` open findings of a device, or of the ledger, into the `new`. One that has only grown or shrunk keeps
/// its identity and its history.
pub async fn reconcile(
    commit: &mut Commit<'_>,
    device: Option<&Device>,
    old: Vec<StoredFinding>,
    new: Vec<Finding>,
) -> sqlx::Result<()> {
    let key = |finding: &Finding| (finding.first_index, finding.last_index, finding.detail);
    let mut new: BTreeMap<_, _> = new.into_iter().map(|finding| (key(&finding), finding)).collect();
    let mut old: Vec<_> = old.into_iter().filter(|stored| new.remove(&key(&stored.finding())).is_none()).collect();
    for finding in new.into_values() {
        let was = |stored: &StoredFinding| {
            let before = stored.finding();
            let is_alike = before.detail == finding.detail
                || matches!((before.detail, finding.detail), (Detail::Tampered { .. }, Detail::Tampered { .. }));
            is_alike && before.clipped(finding.first_index, finding.last_index).is_some()
        };
        match old.iter().position(was) {
            Some(position) => change(commit, device, old.swap_remove(position).id, &finding).await?,
            None => open(commit, device, &finding).await?,
        }
    }
    for stored in old {
        let query = sqlx::query("UPDATE findings SET resolved = $2, announce_at = NULL WHERE id = $1");
        query.bind(stored.id).bind(commit.now).execute(&mut *commit.db).await?;
        note(commit, device, &stored, Change::Resolved).await?;
    }
    Ok(())
}

async fn open(commit: &mut Commit<'_>, device: Option<&Device>, finding: &Finding) -> sqlx::Result<()> {
    // Frames come late, so an absence must last before it wakes anybody up.
    let is_absence = matches!(finding.detail, Detail::Missing | Detail::PossiblyLost | Detail::Silent { .. });
    let announce_at = is_absence.then(|| commit.now + commit.state.config.grace.as_millis() as i64);
    let query = sqlx::query_as(
        "INSERT INTO findings (detail, first_index, last_index, device, kind, opened, announce_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7) RETURNING *",
    );
    let query =
        query.bind(Json(finding.detail)).bind(i64::from(finding.first_index)).bind(i64::from(finding.last_index));
    let query =
        query.bind(device.map(|device| device.number)).bind(finding.detail.kind()).bind(commit.now).bind(announce_at);
    let stored = query.fetch_one(&mut *commit.db).await?;
    note(commit, device, &stored, Change::Opened).await
}

async fn change(commit: &mut Commit<'_>, device: Option<&Device>, id: i64, finding: &Finding) -> sqlx::Result<()> {
    // Nobody has acknowledged the part by which a finding grows.
    let query = sqlx::query_as(
        "UPDATE findings SET detail = $1, first_index = $2, last_index = $3,
             acknowledged_by = CASE WHEN $2 >= first_index AND $3 <= last_index THEN acknowledged_by END
         WHERE id = $4 RETURNING *",
    );
    let query =
        query.bind(Json(finding.detail)).bind(i64::from(finding.first_index)).bind(i64::from(finding.last_index));
    let stored = query.bind(id).fetch_one(&mut *commit.db).await?;
    note(commit, device, &stored, Change::Changed).await
}

async fn note(
    commit: &mut Commit<'_>,
    device: Option<&Device>,
    stored: &StoredFinding,
    change: Change,
) -> sqlx::Result<()> {
    add_history(&mut commit.db, stored.id, commit.now, change.into_str(), None, &stored.finding().summary()).await?;
    if stored.announce_at.is_none() {
        announce(commit, device, stored, change);
    }
    Ok(())
}

pub async fn add_history(
    db: &mut PgConnection,
    finding: i64,
    time: i64,
    action: &str,
    actor: Option<&str>,
    text: &str,
) -> sqlx::Result<()> {
    let query =
        sqlx::query("INSERT INTO finding_history (finding, time, action, actor, text) VALUES ($1, $2, $3, $4, $5)");
    query.bind(finding).bind(time).bind(action).bind(actor).bind(text).execute(db).await.map(drop)
}

pub fn announce(commit: &mut Commit<'_>, device: Option<&Device>, stored: &StoredFinding, change: Change) {
    let finding = stored.finding();
    commit.event(&event::Body::Finding(event::Finding {
        change,
        finding_id: stored.id as u64,
        kind: finding.detail.kind().into(),
        device: device.map(event_device),
        first_index: device.map(|_| finding.first_index),
        last_index: device.map(|_| finding.last_index),
        summary: finding.summary(),
        details: serde_json::json!(finding.detail),
    }));
}
