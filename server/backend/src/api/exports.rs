//! Making bundles, fetching them, and the record of those made.

use actix_web::http::header::ContentDisposition;
use actix_web::web::{self, Bytes, Data, Json, Path, Query};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, get, post};
use sealtrail_bundle::{Disclosure, Error, Request};
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Shared;
use super::auth::{self, Exporter, Reader};
use super::frames::Binary;
use super::input::{self, DevicePath, Newest};
use super::problem::{Problem, Result};
use crate::export::{self, Case, Export};
use crate::reach::Reach;
use crate::state::State;
use crate::store::exports::{self, ExportView};
use crate::store::{self, Failure, actions};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(create_export)
        .service(preview_export)
        .service(start_export)
        .service(list_exports)
        .service(get_export)
        .service(fetch_export);
}

/// Read as an object first: serde would take an empty array for a request with no field set.
type Fields = Json<serde_json::Map<String, serde_json::Value>>;

async fn case(shared: &Shared, reach: &Reach, path: &DevicePath, fields: Fields) -> Result<Case> {
    let request = serde_json::from_value::<Request>(fields.into_inner().into());
    let request = request.map_err(|error| Problem::bad_request(error.to_string()))?;
    request.validate().map_err(Problem::bad_request)?;
    let mut devices = Vec::new();
    for id in [&path.id].into_iter().chain(&request.other_devices) {
        devices.push(input::device_within(&shared.state, reach, *id).await?);
    }
    Ok(Case::new(shared.state.clone().into_inner(), devices, request, shared.runtime.clone()).await?)
}

fn zip(name: String, bytes: u64) -> HttpResponseBuilder {
    let mut response = HttpResponse::Ok();
    response.content_type("application/zip").insert_header(ContentDisposition::attachment(name)).no_chunking(bytes);
    response
}

/// Exports a device's log as a bundle, in version 2 together with other devices'. Role: exporter.
///
/// The answer comes once the bundle is built, and the backend keeps no copy. Meanwhile `GET /api/v1/exports` shows how
/// far it has got.
#[utoipa::path(tag = "exports", params(DevicePath), request_body = Request, responses(
    (status = 200, description = "The bundle.", body = Binary, content_type = "application/zip"),
    (status = 410, description = "Version 1 cannot hold erased or expired entries.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[post("/api/v1/devices/{id}/exports")]
async fn create_export(
    caller: Exporter,
    reach: Reach,
    shared: Data<Shared>,
    call: HttpRequest,
    path: Path<DevicePath>,
    fields: Fields,
) -> Result<HttpResponse> {
    let case = case(&shared, &reach, &path, fields).await?;
    let place = shared.limits.exports.take(&caller, 1).await?;
    let export = Export::start(case, &caller, false).await?;
    let name = format!("sealtrail-{}-{}.zip", path.id, export.id);
    let build = move || {
        let _place = place;
        export.build()
    };
    let file = web::block(build).await.map_err(anyhow::Error::from)?.map_err(problem)?;
    // The token may have been revoked during the build.
    auth::identify(&shared, &call).await?;
    let bytes = file.metadata().map_err(anyhow::Error::from)?.len();
    Ok(zip(name, bytes).streaming(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 18)))
}

/// Says which entries such a bundle would disclose and which it would withhold, were it built now. Role: exporter.
#[utoipa::path(tag = "exports", params(DevicePath), request_body = Request, responses(
    (status = 200, description = "One item for each device.", body = [Disclosure]),
    (status = 410, description = "Version 1 cannot hold erased or expired entries.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[post("/api/v1/devices/{id}/export-preview")]
async fn preview_export(
    caller: Exporter,
    reach: Reach,
    shared: Data<Shared>,
    path: Path<DevicePath>,
    fields: Fields,
) -> Result<Json<Vec<Disclosure>>> {
    let case = case(&shared, &reach, &path, fields).await?;
    let place = shared.limits.exports.take(&caller, 1).await?;
    let preview = move || {
        let _place = place;
        case.preview()
    };
    Ok(Json(web::block(preview).await.map_err(anyhow::Error::from)?.map_err(problem)?))
}

/// Starts such an export as a job, whose file is kept for the setting `export_life`. Role: exporter.
#[utoipa::path(tag = "exports", params(DevicePath), request_body = Request, responses(
    (status = 202, description = "It is being built.", body = ExportView),
))]
#[post("/api/v1/devices/{id}/export-jobs")]
async fn start_export(
    caller: Exporter,
    reach: Reach,
    shared: Data<Shared>,
    path: Path<DevicePath>,
    fields: Fields,
) -> Result<HttpResponse> {
    let case = case(&shared, &reach, &path, fields).await?;
    let place = shared.limits.exports.take(&caller, 1).await?;
    let export = Export::start(case, &caller, true).await?;
    let id = export.id;
    shared.runtime.spawn_blocking(move || {
        let _place = place;
        if let Err(Error::Failed(error)) = export.build() {
            tracing::warn!(export = id, "{error:#}");
        }
    });
    Ok(HttpResponse::Accepted().json(find(&shared.state, id).await?))
}

fn problem(error: Error) -> Problem {
    match error {
        Error::BadRequest(why) => Problem::bad_request(why),
        Error::NeedsOrders => Problem::gone(export::cause(&error)),
        Error::Failed(error) if error.is::<store::Error>() || Failure::of(&error) == Failure::Bucket => error.into(),
        error => Problem::conflict(export::cause(&error)),
    }
}

#[derive(Serialize, ToSchema)]
struct ExportPage {
    exports: Vec<ExportView>,
    next: Option<i64>,
}

/// Who exported what and when, newest first. Role: reader.
#[utoipa::path(tag = "exports", params(Newest), responses((status = 200, description = "A page.", body = ExportPage)))]
#[get("/api/v1/exports")]
async fn list_exports(_: Reader, reach: Reach, state: Data<State>, page: Query<Newest>) -> Result<Json<ExportPage>> {
    let (before, size) = page.bounds()?;
    let exports = exports::newest(&mut *state.store.acquire().await?, reach.numbers(), before, size).await?;
    Ok(Json(ExportPage { next: input::next(&exports, size, |last| last.id), exports }))
}

pub fn absent(id: i64) -> Problem {
    Problem::not_found(format!("There is no export {id}."))
}

async fn find(state: &State, id: i64) -> Result<ExportView> {
    exports::get(&mut *state.store.acquire().await?, None, id).await?.ok_or_else(|| absent(id))
}

/// One export. Role: reader.
#[utoipa::path(tag = "exports", responses((status = 200, description = "The export.", body = ExportView)))]
#[get("/api/v1/exports/{id}")]
async fn get_export(_: Reader, state: Data<State>, id: Path<i64>) -> Result<Json<ExportView>> {
    find(&state, *id).await.map(Json)
}

/// The bundle that a job has built. Role: exporter, with every device of it in the token's scope.
#[utoipa::path(tag = "exports", responses(
    (status = 200, description = "The bundle.", body = Binary, content_type = "application/zip"),
    (status = 410, description = "No file of it is kept.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/exports/{id}/file")]
async fn fetch_export(caller: Exporter, state: Data<State>, id: Path<i64>) -> Result<HttpResponse> {
    let made = find(&state, *id).await?;
    let Some((bytes, _)) = made.file_bytes.zip(made.file_until) else {
        return Err(Problem::gone(
            "No file of this export is kept: it is not built, its time is up, or an order destroyed it.",
        ));
    };
    let mut db = state.store.begin().await?;
    actions::record(&mut db, state.seal(), &caller, "fetch export", &format!("{}, export {id}", made.device_name))
        .await?;
    db.commit().await?;
    let id = made.id;
    let pieces = futures_util::stream::try_unfold((state, 0), move |(state, number)| async move {
        let piece = exports::piece(&mut *state.store.acquire().await?, id, number).await?;
        Ok::<_, store::Error>(piece.map(|piece| (Bytes::from(piece), (state, number + 1))))
    });
    Ok(zip(file_name(&made), bytes as u64).streaming(pieces))
}

/// As in `sealtrail-cold-room-1-indexes-10-to-99-some-withheld-export-7.zip`.
fn file_name(made: &ExportView) -> String {
    let request = Request::deserialize(&made.request).unwrap_or_default();
    let has_times = [&request.since, &request.until, &request.device_since, &request.device_until]
        .iter()
        .any(|time| time.is_some());
    let part = match (request.first_index, request.last_index) {
        (None, None) if has_times => "by time".to_owned(),
        (None, None) => "whole log".to_owned(),
        (Some(first), None) => format!("from index {first}"),
        (first, Some(last)) => format!("indexes {} to {last}", first.unwrap_or(0)),
    };
    let withheld = if request.withhold.is_empty() { "" } else { "some withheld" };
    let title = format!("sealtrail {:.40} {part} {withheld} export {}", made.device_name, made.id);
    let words: Vec<_> =
        title.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!("{}.zip", words.join("-"))
}
