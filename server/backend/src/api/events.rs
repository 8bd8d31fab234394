//! The feed for SIEMs.

use actix_web::http::StatusCode;
use actix_web::http::header::LINK;
use actix_web::web::{Data, Query};
use actix_web::{HttpResponse, get};
use sealtrail_api::event::JsonEvent;
use sealtrail_api::tokens::Role;
use sealtrail_client::segment;
use sealtrail_siem::Format;
use serde::Deserialize;
use utoipa::openapi::schema::AnyOfBuilder;
use utoipa::openapi::{Object, Ref, RefOr, Schema};
use utoipa::{IntoParams, PartialSchema, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Reader;
use super::problem::{Problem, Result};
use super::{Limits, input, scope};
use crate::feed::{self, cursor::Cursor};
use crate::reach::Reach;
use crate::state::State;
use crate::store::head;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_events);
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct EventQuery {
    /// By default `json`.
    format: Option<Format>,
    /// A position, or `end` for what happens from now on. By default the start.
    #[param(pattern = "^([0-9]{1,18}|end)$")]
    cursor: Option<String>,
    /// From the `Link` header: the time of the event before `cursor`. With it, a restored database skips nothing.
    after: Option<i64>,
    /// Only devices with these labels, as in `site=leeds,kind=pump`. Of several values for one key any will do, and a
    /// comma in a value is doubled.
    labels: Option<String>,
    /// Adds the record of actions, as events of the type `action`. It needs an admin's token with no scope.
    #[serde(default)]
    with_actions: bool,
    #[param(minimum = 1, maximum = 10000, default = 1000, example = 10)]
    limit: Option<u32>,
}

/// An event of the `json` format, or else of `ocsf` or `ecs`, which their own schemas describe.
struct FeedItem;

impl PartialSchema for FeedItem {
    fn schema() -> RefOr<Schema> {
        Schema::AnyOf(AnyOfBuilder::new().item(Ref::from_schema_name(JsonEvent::name())).item(Object::new()).build())
            .into()
    }
}

impl ToSchema for FeedItem {}

/// Entries as they are decided, findings, checkpoints and orders, in commit order. Role: reader.
///
/// Follow the `Link` header for ever: an empty page has one too. Nothing is lost, and nothing comes twice.
#[utoipa::path(tag = "events", params(EventQuery), responses((
    status = 200,
    description = "A page. `docs/siem.md` describes each format.",
    headers(("Link" = String, description = "The next page, as `<...>; rel=\"next\"`.")),
    content(([FeedItem] = "application/json"), (String = "application/x-ndjson"), (String = "text/plain")),
), (
    status = 409,
    description = "The cursor comes from before a restore, and does not tell where to go on.",
    body = sealtrail_api::Problem,
    content_type = "application/problem+json",
)))]
#[get("/api/v1/events")]
async fn list_events(
    caller: Reader,
    reach: Reach,
    state: Data<State>,
    limits: Data<Limits>,
    wanted: Query<EventQuery>,
) -> Result<HttpResponse> {
    let format = wanted.format.unwrap_or(Format::Json);
    let limit = input::page_size(wanted.limit, 1000, 10_000)?;
    if wanted.with_actions && (caller.role != Role::Admin || !caller.scope.is_empty()) {
        return Err(Problem::new(StatusCode::FORBIDDEN, "`with_actions` needs an admin's token with no scope."));
    }
    let from = start(&state, &wanted).await?;
    let reach = scope::filtered(&state, reach, wanted.labels.as_deref()).await?;
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    let (events, next) = feed::collect(&state, &reach, wanted.with_actions, from, limit).await?;
    let next = Cursor::at(&mut *state.store.acquire().await?, next).await?;
    let after = next.after.map(|time| format!("&after={time}")).unwrap_or_default();
    let labels = wanted.labels.as_ref().map(|labels| format!("&labels={}", segment(labels))).unwrap_or_default();
    let actions = if wanted.with_actions { "&with_actions=true" } else { "" };
    let query = format!("format={format}&cursor={}&limit={limit}{after}{labels}{actions}", next.position);
    let link = format!("<{}/api/v1/events?{query}>; rel=\"next\"", state.config.feed_link.0);
    Ok(HttpResponse::Ok()
        .content_type(format.content_type())
        .insert_header((LINK, link))
        .body(format.render_page(&events)))
}

async fn start(state: &State, wanted: &EventQuery) -> Result<i64> {
    let mut db = state.store.acquire().await?;
    let position = match wanted.cursor.as_deref() {
        None => return Ok(0),
        Some("end") => return Ok(head::read(&mut db).await?.position),
        Some(cursor) => cursor.parse().ok().filter(|position| *position >= 0),
    };
    let position = position.ok_or_else(|| Problem::bad_request("`cursor` is a position, or `end`."))?;
    Cursor { position, after: wanted.after }.resume(&mut db).await?.ok_or_else(|| {
        Problem::conflict(
            "This feed never gave that cursor: the database may have been restored. Read again from an earlier \
             position, and drop the events whose ids you have.",
        )
    })
}
