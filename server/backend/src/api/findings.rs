//! Findings, their history, and what auditors note on them.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{get, post};
use sealtrail_api::findings::{FindingKind, FindingPage, FindingView, MOST_TRIAGED, Triage, TriageAction, Triaged};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::order::MAX_TEXT_BYTES;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Auditor, Reader};
use super::problem::{Problem, Result};
use super::{input, scope};
use crate::findings::triage;
use crate::reach::Reach;
use crate::state::State;
use crate::store::Db;
use crate::store::finding_search::{self, FindingGroup, Search};
use crate::store::findings::{self, StoredFinding};
use crate::store::history::{self, HistoryItem};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_findings)
        .service(list_finding_groups)
        .service(get_finding)
        .service(annotate_finding)
        .service(triage_findings);
}

async fn views(state: &State, db: &mut Db, stored: Vec<StoredFinding>) -> Result<Vec<FindingView>> {
    let devices =
        state.devices.by_numbers(db, stored.iter().filter_map(|stored| stored.device).collect::<Vec<_>>()).await?;
    let view = |stored: StoredFinding| {
        let finding = stored.finding;
        let device = stored.device.and_then(|number| devices.get(&number));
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
            acknowledged_by: stored.acknowledged_by.filter(|_| stored.is_sound || stored.resolved.is_some()),
            explanation: stored.explanation.filter(|_| stored.is_sound),
            course: stored.course,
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

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct FindingQuery {
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    device: Option<DeviceId>,
    /// Only devices with these labels, as in `site=leeds,kind=pump`. Of several values for one key any will do, and a
    /// comma in a value is doubled.
    labels: Option<String>,
    /// By default `open`, which is all that are not resolved, explained or not.
    state: Option<FindingState>,
    kind: Option<FindingKind>,
    acknowledged: Option<bool>,
    explained: Option<bool>,
    /// Only findings that opened in this time, both ends included.
    opened_from: Option<i64>,
    opened_to: Option<i64>,
    /// Only findings that reach into this range of indexes.
    from_index: Option<u32>,
    to_index: Option<u32>,
    offset: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

impl FindingQuery {
    async fn to_search(&self, state: &State, reach: Reach) -> Result<Search> {
        let device = input::device_if_named(state, &reach, self.device).await?;
        Ok(Search {
            among: scope::filtered(state, reach, self.labels.as_deref()).await?.numbers().map(Vec::from),
            device: device.map(|device| device.number),
            is_open: match self.state.unwrap_or(FindingState::Open) {
                FindingState::Open => Some(true),
                FindingState::Resolved => Some(false),
                FindingState::All => None,
            },
            kind: self.kind.map(|kind| kind.into_str()),
            is_acknowledged: self.acknowledged,
            is_explained: self.explained,
            opened: self.opened_from.unwrap_or(i64::MIN)..=self.opened_to.unwrap_or(i64::MAX),
            first_index: self.from_index.unwrap_or(0),
            last_index: self.to_index.unwrap_or(u32::MAX),
            offset: self.offset.unwrap_or(0).into(),
            limit: input::page_size(self.limit, 100, 1000)?,
        })
    }
}

/// Lists findings: open ones first, then the worst kind, then the newest. Role: reader.
#[utoipa::path(tag = "findings", params(FindingQuery), responses((status = 200, description = "A page.", body = FindingPage)))]
#[get("/api/v1/findings")]
async fn list_findings(
    _: Reader,
    reach: Reach,
    state: Data<State>,
    wanted: Query<FindingQuery>,
) -> Result<Json<FindingPage>> {
    let search = wanted.to_search(&state, reach).await?;
    let mut db = state.store.begin_snapshot().await?;
    let (stored, total) = finding_search::page(&mut db, state.seal(), &search).await?;
    Ok(Json(FindingPage { findings: views(&state, &mut db, stored).await?, total }))
}

/// The same findings, in groups that are likely to share a cause, the largest first. Role: reader.
///
/// A group has five or more findings of one kind, each of which opened within 10 minutes of the one before.
#[utoipa::path(tag = "findings", params(FindingQuery), responses(
    (status = 200, description = "The groups.", body = [FindingGroup]),
    (status = 404, description = "There is no such device.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/finding-groups")]
async fn list_finding_groups(
    _: Reader,
    reach: Reach,
    state: Data<State>,
    wanted: Query<FindingQuery>,
) -> Result<Json<Vec<FindingGroup>>> {
    let search = wanted.to_search(&state, reach).await?;
    Ok(Json(finding_search::groups(&mut *state.store.acquire().await?, &search).await?))
}

#[derive(Serialize, ToSchema)]
struct FindingHistory {
    finding: FindingView,
    /// The last 1,000 items, oldest first.
    history: Vec<HistoryItem>,
}

pub fn absent(id: i64) -> Problem {
    Problem::not_found(format!("There is no finding {id}."))
}

async fn with_history(state: &State, id: i64) -> Result<Json<FindingHistory>> {
    let mut db = state.store.begin_snapshot().await?;
    let stored = findings::get(&mut db, state.seal(), id).await?;
    let finding = views(state, &mut db, Vec::from_iter(stored)).await?.pop().ok_or_else(|| absent(id))?;
    Ok(Json(FindingHistory { finding, history: history::of_finding(&mut db, id).await? }))
}

/// One finding, with its history. Role: reader.
#[utoipa::path(tag = "findings", responses((status = 200, description = "The finding.", body = FindingHistory)))]
#[get("/api/v1/findings/{id}")]
async fn get_finding(_: Reader, state: Data<State>, id: Path<i64>) -> Result<Json<FindingHistory>> {
    with_history(&state, *id).await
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

/// Adds a note to a finding, or acknowledges it as it stands now. Role: auditor.
///
/// To acknowledge only what a person saw, use `POST /api/v1/triage`.
#[utoipa::path(tag = "findings", request_body = NewNote, responses((status = 200, description = "The finding.", body = FindingHistory)))]
#[post("/api/v1/findings/{id}/notes")]
async fn annotate_finding(
    caller: Auditor,
    state: Data<State>,
    id: Path<i64>,
    note: Json<NewNote>,
) -> Result<Json<FindingHistory>> {
    let text = input::text("text", note.text.trim(), 4000)?;
    if text.is_empty() && !note.acknowledge {
        return Err(Problem::bad_request("Give a `text`, or set `acknowledge`."));
    }
    let seen = with_history(&state, *id).await?.finding.seen();
    let action = if note.acknowledge { TriageAction::Acknowledge } else { TriageAction::Note };
    let triage = Triage { action, text: text.into(), findings: vec![seen] };
    if let Some(skipped) = triage::apply(&state, &caller, &Reach::default(), &triage).await?.skipped.pop() {
        return Err(Problem::conflict(skipped.why));
    }
    with_history(&state, *id).await
}

/// Notes, acknowledges, explains or reopens findings, each as a person saw it. Role: auditor.
///
/// An explanation clears the overview, the metrics and the feed's alarm. `audit` and `verify` go on failing until an
/// officer has signed it, with `sealtrail findings sign`.
#[utoipa::path(tag = "findings", request_body = Triage, responses((status = 200, description = "What was done, and what was not.", body = Triaged)))]
#[post("/api/v1/triage")]
async fn triage_findings(
    caller: Auditor,
    reach: Reach,
    state: Data<State>,
    wanted: Json<Triage>,
) -> Result<Json<Triaged>> {
    let wanted = Triage { text: input::text("text", wanted.text.trim(), 4000)?.into(), ..wanted.into_inner() };
    if wanted.text.is_empty() && wanted.action != TriageAction::Acknowledge {
        return Err(Problem::bad_request("Give a `text`."));
    }
    if wanted.text.len() > MAX_TEXT_BYTES && wanted.action == TriageAction::Explain {
        return Err(Problem::bad_request("An explanation may be 1,000 bytes long, so that an officer can sign it."));
    }
    if wanted.findings.len() > MOST_TRIAGED {
        return Err(Problem::bad_request("One request may name 1,000 findings."));
    }
    Ok(Json(triage::apply(&state, &caller, &reach, &wanted).await?))
}
