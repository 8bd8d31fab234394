//! The record of who did what, and which requests go into it.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Json, Query};
use actix_web::{HttpMessage, HttpRequest, get};
use sealtrail_api::actions::{ActionCheck, ActionPage, Deed};
use sealtrail_api::tokens::Token;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Admin;
use super::problem::{Problem, Result};
use super::{Limits, input};
use crate::activity::{self, Subject};
use crate::feed;
use crate::state::State;
use crate::store::actions::{self, Search};

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_actions).service(check_actions);
}

/// Notes an answered request that read payloads, or was refused. Whatever changes something records that itself.
pub fn note(state: &State, request: &HttpRequest, status: StatusCode) {
    let extensions = request.extensions();
    let Some(caller) = extensions.get::<Token>() else { return };
    // To a token with a scope, another's device does not exist.
    let is_refused = status == StatusCode::FORBIDDEN || status == StatusCode::NOT_FOUND && !caller.scope.is_empty();
    let noted = match is_refused {
        true => Some((Deed::REFUSED, Subject::Other(format!("{} {}", request.method(), request.path())))),
        false => status.is_success().then(|| reading(request)).flatten(),
    };
    noted.into_iter().for_each(|(action, subject)| state.activity.note(Some(caller), action, subject));
}

fn reading(request: &HttpRequest) -> Option<(&'static str, Subject)> {
    let segments: Vec<_> = request.match_info().as_str().strip_prefix("/api/v1/")?.split('/').collect();
    match segments[..] {
        ["devices", id, "segment"] | ["devices", id, "entries", _] => {
            Some(("read entries", Subject::Device(id.parse().ok()?)))
        }
        ["entries"] => Some(search(request.query_string())),
        ["events"] => Some(("read feed", Subject::Other("the feed".into()))),
        _ => None,
    }
}

/// A search's text is left out: it may be the very name that somebody has asked to have erased.
fn search(query: &str) -> (&'static str, Subject) {
    let terms = Query::<Vec<(String, String)>>::from_query(query).map(Query::into_inner).unwrap_or_default();
    let term = |wanted: &str| terms.iter().find(|(name, _)| name == wanted).map(|(_, value)| value);
    let device = term("device").and_then(|id| id.parse().ok());
    let action = if device.is_some() && term("text").is_none() { "read entries" } else { "search" };
    let chosen = term("labels").map_or("all devices".into(), |labels| format!("devices labelled {labels}"));
    (action, device.map_or(Subject::Other(chosen), Subject::Device))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct ActionQuery {
    /// The name of a token or a person.
    #[param(max_length = 200)]
    actor: Option<String>,
    /// Such as `export`, `read entries` or `failed sign-in`.
    #[param(max_length = 200)]
    action: Option<String>,
    /// A part of the detail in either case, such as a device's name or id.
    #[param(max_length = 200)]
    text: Option<String>,
    /// Both ends are included.
    time_from: Option<i64>,
    time_to: Option<i64>,
    /// The `next` of the page before.
    before: Option<i64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

/// Every change and export, and sums of reads, searches, refusals and failed sign-ins, newest first. Role: admin.
#[utoipa::path(tag = "actions", params(ActionQuery), responses((status = 200, description = "A page.", body = ActionPage)))]
#[get("/api/v1/actions")]
async fn list_actions(_: Admin, state: Data<State>, wanted: Query<ActionQuery>) -> Result<Json<ActionPage>> {
    let [actor, action, text] = [("actor", &wanted.actor), ("action", &wanted.action), ("text", &wanted.text)]
        .map(|(name, text)| text.as_deref().map(|text| input::text(name, text, 200)).transpose());
    let search = Search {
        actor: actor?,
        action: action?,
        text: text?,
        times: wanted.time_from.unwrap_or(i64::MIN)..=wanted.time_to.unwrap_or(i64::MAX),
        before: wanted.before.unwrap_or(i64::MAX),
        most: input::page_size(wanted.limit, 100, 1000)?,
    };
    activity::record_all(&state).await?;
    let actions = actions::newest(&mut *state.store.acquire().await?, state.seal(), &search).await?;
    Ok(Json(ActionPage { next: input::next(&actions, search.most, |last| last.id), actions }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct CheckQuery {
    /// The `next` of the step before.
    #[param(minimum = 0, maximum = 9007199254740991_i64)]
    from: Option<i64>,
}

/// Takes one step of checking that no action was changed or removed. Role: admin.
#[utoipa::path(tag = "actions", params(CheckQuery), responses((status = 200, description = "What it found.", body = ActionCheck)))]
#[get("/api/v1/actions/check")]
async fn check_actions(
    caller: Admin,
    state: Data<State>,
    limits: Data<Limits>,
    wanted: Query<CheckQuery>,
) -> Result<Json<ActionCheck>> {
    let from = wanted.from.unwrap_or(0);
    if !(0..1 << 53).contains(&from) {
        return Err(Problem::bad_request("`from` is a position in the feed."));
    }
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    Ok(Json(feed::actions::check(&state, from).await?))
}
