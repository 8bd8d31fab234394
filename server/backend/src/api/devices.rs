//! Registering, finding and retiring devices.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::{DevicePage, DeviceState, DeviceView, NewDevice};
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::finding::Counts;
use serde::Deserialize;
use sqlx::{PgConnection, Postgres, QueryBuilder};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Admin, Reader};
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::ledger::registry::{self, Outcome};
use crate::ledger::{Commit, compromises};
use crate::now;
use crate::state::State;
use crate::store::progress::Progress;
use crate::store::queue;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_devices).service(register_device).service(get_device).service(retire_device);
}

#[derive(sqlx::FromRow)]
struct DeviceRow {
    #[sqlx(flatten)]
    progress: Progress,
    registered: i64,
    retired: Option<i64>,
    open_findings: i64,
    state: String,
    total: i64,
}

const ROW_COLUMNS: &str = "*, count(*) OVER () total";

pub fn counts(verified: i64, pending: i64, tampered: i64, tainted: i64) -> Counts {
    let [verified, pending, tampered, after_compromise] =
        [verified - tainted, pending, tampered, tainted].map(|count| count.max(0) as u64);
    Counts { verified, pending, tampered, after_compromise }
}

/// Selects `columns` from devices as `d`, each with its state. The caller goes on with conditions.
fn select(state: &State, columns: &'static str) -> QueryBuilder<Postgres> {
    let declared: Vec<_> = state.network().trust.declarations.iter().map(|declaration| declaration.device.0).collect();
    let mut query = QueryBuilder::new("SELECT ");
    query.push(columns).push(
        " FROM (SELECT devices.number, id, name, scheme, registered, retired, replaced, progress.*,
             coalesce(f.count, 0) open_findings, CASE WHEN id = ANY(",
    );
    // A withdrawal is of leaf type 5, and undoes one declaration.
    query.push_bind(declared).push(
        ") OR number IN (SELECT device FROM leaves WHERE is_compromise GROUP BY device
                     HAVING sum(CASE get_byte(content, 1) WHEN 5 THEN -1 ELSE 1 END) > 0) THEN 'compromised'
                 WHEN f.is_grave THEN 'findings' WHEN f.is_silent THEN 'silent'
                 WHEN number IN (SELECT unnest(devices) FROM work) THEN 'pending'
                 WHEN retired IS NOT NULL THEN 'retired' WHEN closed THEN 'closed'
                 WHEN highest_verified IS NULL THEN 'new' ELSE 'ok' END state
             FROM devices JOIN progress ON progress.device = number LEFT JOIN (
                 SELECT device, count(*), bool_or(kind NOT IN ('silent', 'possibly_lost')) is_grave, bool_or(kind = 'silent') is_silent
                 FROM findings WHERE resolved IS NULL GROUP BY device) f ON f.device = number) d WHERE true",
    );
    query
}

/// How many devices are in each state.
pub async fn states(state: &State, db: &mut PgConnection) -> sqlx::Result<BTreeMap<String, i64>> {
    let mut query = select(state, "state, count(*)");
    Ok(query.push(" GROUP BY state").build_query_as().fetch_all(db).await?.into_iter().collect())
}

async fn views(state: &State, db: &mut PgConnection, rows: Vec<DeviceRow>) -> Result<Vec<DeviceView>> {
    let numbers: Vec<_> = rows.iter().map(|row| row.progress.device).collect();
    let devices = state.devices.by_numbers(db, numbers.iter().copied()).await?;
    let (taints, waiting) = (compromises::taints(state, db, &devices).await?, queue::waiting(db, &numbers).await?);
    let cache = &state.devices;
    let (network, mut views) = (state.network(), Vec::new());
    for DeviceRow { progress, registered, retired, open_findings, state, .. } in rows {
        let Some(device) = devices.get(&progress.device) else { continue };
        let (parameters, profile, taint) = (device.parameters(), device.registration.profile(), taints[&device.number]);
        let waiting = waiting.iter().filter(|pack| pack.device == device.number);
        let pending = waiting.clone().map(|pack| i64::from(pack.count)).sum();
        let tainted = compromises::affected(db, device.number, taint, Taint::default()).await?.entries;
        let leaves = crate::ledger::leaves::of_device(db, device.number).await?;
        let namesakes = sqlx::query_scalar("SELECT number FROM devices WHERE name = $1").bind(device.name());
        let namesakes: Vec<i32> = namesakes.fetch_all(&mut *db).await?;
        let namesakes = cache.by_numbers(db, namesakes).await?;
        let successor = namesakes.values().find(|other| other.registration.profile().replaces == Some(device.id()));
        views.push(DeviceView {
            replaced_by: successor.map(|successor| successor.id()),
            registration_leaf: Some(leaves.first().map_or(0, |(leaf, _)| *leaf)),
            id: device.id().to_string(),
            name: profile.name.clone(),
            state,
            scheme: parameters.scheme.name().into(),
            forward_secure: parameters.scheme.is_forward_secure(),
            suite: parameters.suite.name().into(),
            shares: parameters.shares,
            unburnt_shares: network.trust.unburnt_shares(parameters.shares),
            comc_mode: network.trust.mode(parameters.shares),
            epoch_length: parameters.epoch_length,
            index_limit: parameters.index_limit,
            near_index_limit: retired.is_none() && !progress.closed && device.is_near_limit(progress.highest_verified),
            heartbeat_seconds: profile.heartbeat_seconds,
            registered,
            retired,
            replaces: profile.replaces.map(String::from),
            verdicts: counts(progress.verified, pending, progress.tampered, tainted),
            open_findings,
            highest_index: progress.highest_verified.map(crate::store::index),
            last_heard: progress.last_heard,
            compromised_from: taint.from_index,
            oldest_pending: waiting.map(|pack| pack.oldest).min(),
            registration: BASE64_STANDARD.encode(device.registration.encode()),
        });
    }
    Ok(views)
}

async fn view(state: &State, id: DeviceId) -> Result<DeviceView> {
    let number = input::device(state, id).await?.number;
    let (mut db, mut query) = (state.db.acquire().await?, select(state, ROW_COLUMNS));
    let rows = query.push(" AND number = ").push_bind(number).build_query_as().fetch_all(&mut *db).await?;
    views(state, &mut db, rows)
        .await?
        .pop()
        .ok_or_else(|| Problem::not_found(format!("Device {id} is not registered here.")))
}

#[derive(Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = DeviceSort)]
pub enum Sort {
    #[default]
    Name,
    /// The worst first.
    State,
    Scheme,
    LastHeard,
    Entries,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct DeviceQuery {
    /// The exact name. Its present holder comes first.
    #[param(max_length = 200)]
    name: Option<String>,
    /// A part of the name in either case, or the start of the id.
    #[param(max_length = 200)]
    search: Option<String>,
    state: Option<DeviceState>,
    sort: Option<Sort>,
    descending: Option<bool>,
    offset: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

/// Lists devices. Role: reader.
#[utoipa::path(tag = "devices", params(DeviceQuery), responses((status = 200, description = "A page.", body = DevicePage)))]
#[get("/api/v1/devices")]
async fn list_devices(_: Reader, state: Data<State>, wanted: Query<DeviceQuery>) -> Result<Json<DevicePage>> {
    let (now, mut query) = (now(), select(&state, ROW_COLUMNS));
    if let Some(name) = &wanted.name {
        query.push(" AND name = ").push_bind(input::text("name", name, 200)?);
    }
    if let Some(search) = &wanted.search {
        let search = input::text("search", search, 200)?;
        query.push(" AND (strpos(lower(name), lower(").push_bind(search);
        query
            .push(")) > 0 OR length(")
            .push_bind(search)
            .push(") >= 4 AND starts_with(encode(id, 'hex'), lower(")
            .push_bind(search)
            .push(")))");
    }
    if let Some(state) = wanted.state {
        query.push(" AND state = ").push_bind(state.into_str());
    }
    query.push(" ORDER BY ").push(match wanted.sort.unwrap_or_default() {
        Sort::Name => "lower(name)",
        Sort::State => "array_position(ARRAY['compromised', 'findings', 'silent', 'pending', 'new', 'ok', 'closed', 'retired'], state)",
        Sort::Scheme => "scheme",
        Sort::LastHeard => "coalesce(last_heard, 0)",
        Sort::Entries => "verified",
    });
    query.push(if wanted.descending == Some(true) { " DESC" } else { "" }).push(", name, replaced, number DESC LIMIT ");
    query
        .push_bind(input::page_size(wanted.limit, 100, 1000)?)
        .push(" OFFSET ")
        .push_bind(i64::from(wanted.offset.unwrap_or(0)));
    let mut db = state.db.acquire().await?;
    let rows: Vec<DeviceRow> = query.build_query_as().fetch_all(&mut *db).await?;
    let total = rows.first().map_or(0, |row| row.total);
    Ok(Json(DevicePage { devices: views(&state, &mut db, rows).await?, total, now, listening_since: state.started }))
}

/// One device. Role: reader.
#[utoipa::path(tag = "devices", params(DevicePath), responses((status = 200, description = "The device.", body = DeviceView)))]
#[get("/api/v1/devices/{id}")]
async fn get_device(_: Reader, state: Data<State>, path: Path<DevicePath>) -> Result<Json<DeviceView>> {
    view(&state, path.id).await.map(Json)
}

/// Registers a device. Role: admin.
///
/// `sealtrail provision` calls it. Registering the same bytes again changes nothing.
#[utoipa::path(tag = "devices", request_body = NewDevice, responses((status = 204, description = "It is registered.")))]
#[post("/api/v1/devices")]
async fn register_device(caller: Admin, state: Data<State>, new: Json<NewDevice>) -> Result<HttpResponse> {
    let bytes =
        BASE64_STANDARD.decode(&new.registration).map_err(|_| Problem::bad_request("`registration` is not base64."))?;
    let registration = Registration::decode(&bytes).map_err(|error| Problem::bad_request(error.to_string()))?;
    let network = state.network();
    let is_current = |trusted: &sealtrail_verifier::trust::TrustedKey<_>| {
        trusted.key == registration.provisioner() && !trusted.retired
    };
    network
        .trust
        .accept(&registration)
        .map_err(|error| Problem::bad_request(format!("The backend's trust file refuses it: {error}")))?;
    if !network.trust.provisioners.iter().any(is_current) {
        return Err(Problem::bad_request("The backend's trust file has retired the provisioner who signed it."));
    }
    let mut commit = Commit::begin(&state).await?;
    match registry::register(&mut commit, &registration).await? {
        Outcome::Conflict(detail) => return Err(Problem::conflict(detail)),
        Outcome::Unchanged => {}
        Outcome::Registered => {
            let detail = format!("{} ({})", registration.profile().name, registration.record().id());
            caller.record(&mut commit.db, "register device", &detail).await?;
        }
    }
    commit.finish().await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Retires a lost or scrapped device. Role: admin.
///
/// Its heartbeat is no longer awaited. Its log stays, and its late frames are still taken.
#[utoipa::path(tag = "devices", params(DevicePath), responses((status = 200, description = "The device.", body = DeviceView)))]
#[post("/api/v1/devices/{id}/retirement")]
async fn retire_device(caller: Admin, state: Data<State>, path: Path<DevicePath>) -> Result<Json<DeviceView>> {
    let device = input::device(&state, path.id).await?;
    let mut commit = Commit::begin(&state).await?;
    if registry::retire(&mut commit, device.number).await? {
        caller.record(&mut commit.db, "retire device", &device.to_string()).await?;
    }
    commit.finish().await?;
    view(&state, path.id).await.map(Json)
}
