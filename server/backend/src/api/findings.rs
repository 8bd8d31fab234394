//! Findings, their history, and what auditors note on them.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{get, post};
use sealtrail_api::findings::{FindingKind, FindingPage, FindingView};
use sealtrail_protocol::DeviceId;
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Auditor, Reader};
use super::input;
use super::problem::{Problem, Result};
use crate::now;
use crate::state::State;
use crate::store::findings::{self, StoredFinding};

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_findings).service(get_finding).service(annotate_finding);
}

async fn views(state: &State, db: &mut PgConnection, stored: Vec<StoredFinding>) -> Result<Vec<FindingView>> {
    let devices =
        state.devices.by_numbers(db, stored.iter().filter_map(|stored| stored.device).collect::<Vec<_>>()).await?;
    let view = |stored: StoredFinding| {
        let (finding, device) = (stored.finding(), stored.device.and_then(|number| devices.get(&number)));
        FindingView {
            id: stored.id,
            device: device.map(|device| device.id()),
            device_name: device.map(|device| device.name().into()),
            kind: finding.detail.kind().into(),
            first_index: finding.first_index,
            last_index: finding.last_index,
            detail: finding.detail,
            summary: finding.summary(),
            opened: stored.opened,
            resolved: stored.resolved,
            acknowledged_by: stored.acknowledged_by,
        }
    };
    Ok(stored.into_iter().map(view).collect())
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FindingState {
    Open,
    Resolved,
    All,
}

const WORST_FIRST: &str = "array_position(ARRAY['ledger_mismatch', 'fork', 'false_restart', 'tampered', 'missing', \
                           'false_commitment', 'silent', 'possibly_lost'], kind)";

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct FindingQuery {
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    device: Option<DeviceId>,
    /// By default `open`.
    state: Option<FindingState>,
    kind: Option<FindingKind>,
    acknowledged: Option<bool>,
    /// Only findings that reach into this range of indexes.
    from_index: Option<u32>,
    to_index: Option<u32>,
    offset: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

#[derive(sqlx::FromRow)]
struct Counted {
    #[sqlx(flatten)]
    stored: StoredFinding,
    total: i64,
}

/// Lists findings: open ones first, then the worst kind, then the newest. Role: reader.
#[utoipa::path(tag = "findings", params(FindingQuery), responses((status = 200, description = "A page.", body = FindingPage)))]
#[get("/api/v1/findings")]
async fn list_findings(_: Reader, state: Data<State>, wanted: Query<FindingQuery>) -> Result<Json<FindingPage>> {
    let mut query = QueryBuilder::new("SELECT *, count(*) OVER () total FROM findings WHERE last_index >= ");
    query
        .push_bind(i64::from(wanted.from_index.unwrap_or(0)))
        .push(" AND first_index <= ")
        .push_bind(i64::from(wanted.to_index.unwrap_or(u32::MAX)));
    query.push(match wanted.state.unwrap_or(FindingState::Open) {
        FindingState::Open => " AND resolved IS NULL",
        FindingState::Resolved => " AND resolved IS NOT NULL",
        FindingState::All => "",
    });
    if let Some(id) = wanted.device {
        query.push(" AND device = ").push_bind(input::device(&state, id).await?.number);
    }
    if let Some(kind) = wanted.kind {
        query.push(" AND kind = ").push_bind(kind.into_str());
    }
    if let Some(acknowledged) = wanted.acknowledged {
        query.push(" AND (acknowledged_by IS NOT NULL) = ").push_bind(acknowledged);
    }
    query
        .push(format_args!(" ORDER BY resolved IS NOT NULL, {WORST_FIRST}, id DESC LIMIT "))
        .push_bind(input::page_size(wanted.limit, 100, 1000)?);
    query.push(" OFFSET ").push_bind(i64::from(wanted.offset.unwrap_or(0)));
    let mut db = state.db.acquire().await?;
    let rows: Vec<Counted> = query.build_query_as().fetch_all(&mut *db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    Ok(Json(FindingPage {
        findings: views(&state, &mut db, rows.into_iter().map(|row| row.stored).collect()).await?,
        total,
    }))
}

#[derive(Serialize, ToSchema, sqlx::FromRow)]
struct HistoryItem {
    time: i64,
    /// `opened`, `changed`, `resolved`, `acknowledged` or `noted`.
    action: String,
    /// The token's name, where a person acted.
    actor: Option<String>,
    text: String,
}

#[derive(Serialize, ToSchema)]
struct FindingHistory {
    finding: FindingView,
    /// The last 1,000 items, oldest first.
    history: Vec<HistoryItem>,
}

async fn with_history(state: &State, db: &mut PgConnection, id: i64) -> Result<Json<FindingHistory>> {
    let stored = sqlx::query_as("SELECT * FROM findings WHERE id = $1").bind(id).fetch_all(&mut *db).await?;
    let finding = views(state, db, stored)
        .await?
        .pop()
        .ok_or_else(|| Problem::not_found(format!("There is no finding {id}.")))?;
    let history = sqlx::query_as(
        "SELECT * FROM (SELECT * FROM finding_history WHERE finding = $1 ORDER BY id DESC LIMIT 1000) h ORDER BY id",
    );
    Ok(Json(FindingHistory { finding, history: history.bind(id).fetch_all(db).await? }))
}

/// One finding, with its history. Role: reader.
#[utoipa::path(tag = "findings", responses((status = 200, description = "The finding.", body = FindingHistory)))]
#[get("/api/v1/findings/{id}")]
async fn get_finding(_: Reader, state: Data<State>, id: Path<i64>) -> Result<Json<FindingHistory>> {
    with_history(&state, &mut *state.db.acquire().await?, *id).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewNote {
    #[serde(default)]
    #[schema(max_length = 4000)]
    text: String,
    /// Marks the finding as seen. It changes no verdict, and the finding stays open.
    #[serde(default)]
    acknowledge: bool,
}

/// Adds a note to a finding, or acknowledges it. Role: auditor.
#[utoipa::path(tag = "findings", request_body = NewNote, responses((status = 200, description = "The finding.", body = FindingHistory)))]
#[post("/api/v1/findings/{id}/notes")]
async fn annotate_finding(
    caller: Auditor,
    state: Data<State>,
    id: Path<i64>,
    note: Json<NewNote>,
) -> Result<Json<FindingHistory>> {
    let (id, text) = (*id, input::text("text", note.text.trim(), 4000)?);
    if text.is_empty() && !note.acknowledge {
        return Err(Problem::bad_request("Give a `text`, or set `acknowledge`."));
    }
    let mut db = state.db.begin().await?;
    if note.acknowledge {
        sqlx::query("UPDATE findings SET acknowledged_by = $2 WHERE id = $1")
            .bind(id)
            .bind(&caller.name)
            .execute(&mut *db)
            .await?;
    }
    let (done, action) = if note.acknowledge { ("acknowledged", "acknowledge finding") } else { ("noted", "add note") };
    findings::add_history(&mut db, id, now(), done, Some(&caller.name), text).await?;
    caller.record(&mut db, action, &format!("finding {id}")).await?;
    let finding = with_history(&state, &mut db, id).await?;
    db.commit().await?;
    Ok(finding)
}
