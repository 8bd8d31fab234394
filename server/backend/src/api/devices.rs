//! Registering and finding devices, and changing their labels and states.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::{DevicePage, DeviceState, DeviceView, NewDevice, ServiceChange};
use sealtrail_api::labels::LabelChange;
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::duty::Service;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Admin, Lister, Reader, Registrar};
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use super::scope;
use crate::reach::Reach;
use crate::registry::{self, Refusal};
use crate::state::State;
use crate::store::devices::Device;
use crate::store::fleet::{Order, Search, with_id};
use crate::{fleet, labels, now, service};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(list_devices)
        .service(register_device)
        .service(get_device)
        .service(label_device)
        .service(change_service)
        .service(retire_device);
}

async fn view(state: &State, device: &Device) -> Result<Json<DeviceView>> {
    let view = fleet::views(state, &mut *state.store.begin_snapshot().await?, &[device.number]).await?.pop();
    view.map(Json).ok_or_else(|| Problem::not_found(format!("Device {} is not registered here.", device.id())))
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
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    id: Option<DeviceId>,
    /// The exact name, composed or not. Its present holder comes first.
    #[param(max_length = 200)]
    name: Option<String>,
    /// A part of the name in either case, or the start of the id.
    #[param(max_length = 200)]
    search: Option<String>,
    /// Only devices with these labels, as in `site=leeds,kind=pump`. Of several values for one key any will do, and a
    /// comma in a value is doubled.
    labels: Option<String>,
    state: Option<DeviceState>,
    sort: Option<Sort>,
    descending: Option<bool>,
    offset: Option<u32>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u32>,
}

/// Lists devices. Role: reader or provisioner.
#[utoipa::path(tag = "devices", params(DeviceQuery), responses((status = 200, description = "A page.", body = DevicePage)))]
#[get("/api/v1/devices")]
async fn list_devices(
    _: Lister,
    reach: Reach,
    state: Data<State>,
    wanted: Query<DeviceQuery>,
) -> Result<Json<DevicePage>> {
    let order = match wanted.sort.unwrap_or_default() {
        Sort::Name => Order::Name,
        Sort::State => Order::None,
        Sort::Scheme => Order::Scheme,
        Sort::LastHeard => Order::LastHeard,
        Sort::Entries => Order::Entries,
    };
    let names = wanted.name.as_deref().map(|name| input::text("name", name, 200)).transpose()?.map(registry::spellings);
    let mut reach = scope::filtered(&state, reach, wanted.labels.as_deref()).await?;
    if let Some(id) = wanted.id {
        let number = with_id(&mut *state.store.acquire().await?, &id.0).await?;
        reach = Reach::only(number.filter(|number| reach.has(*number)));
    }
    let wanted = fleet::Wanted {
        search: Search {
            among: reach.numbers(),
            names: names.as_ref().map(|names| &names[..]),
            part: wanted.search.as_deref().map(|part| input::text("search", part, 200)).transpose()?,
            order,
            descending: wanted.descending == Some(true),
        },
        state: wanted.state,
        worst_first: matches!(wanted.sort, Some(Sort::State)),
        offset: wanted.offset.unwrap_or(0) as usize,
        limit: input::page_size(wanted.limit, 100, 1000)? as usize,
    };
    let now = now();
    let (devices, total) = fleet::list(&state, &mut *state.store.begin_snapshot().await?, &wanted).await?;
    Ok(Json(DevicePage { devices, total, now, listening_since: state.listening.since() }))
}

/// One device. Role: reader.
#[utoipa::path(tag = "devices", params(DevicePath), responses((status = 200, description = "The device.", body = DeviceView)))]
#[get("/api/v1/devices/{id}")]
async fn get_device(_: Reader, state: Data<State>, path: Path<DevicePath>) -> Result<Json<DeviceView>> {
    view(&state, &*input::device(&state, path.id).await?).await
}

/// Registers a device. Role: provisioner.
///
/// `sealtrail provision` calls it. Registering the same bytes again changes nothing.
#[utoipa::path(tag = "devices", request_body = NewDevice, responses((status = 204, description = "It is registered.")))]
#[post("/api/v1/devices")]
async fn register_device(caller: Registrar, state: Data<State>, new: Json<NewDevice>) -> Result<HttpResponse> {
    let bytes =
        BASE64_STANDARD.decode(&new.registration).map_err(|_| Problem::bad_request("`registration` is not base64."))?;
    let registration = Registration::decode(&bytes).map_err(|error| Problem::bad_request(error.to_string()))?;
    unless_refused(registry::register(&state, &caller, &registration, &new.labels).await?)?;
    Ok(HttpResponse::NoContent().finish())
}

fn unless_refused(refusal: Option<Refusal>) -> Result<()> {
    match refusal {
        None => Ok(()),
        Some(Refusal::Invalid(why)) => Err(Problem::bad_request(why)),
        Some(Refusal::Conflict(why)) => Err(Problem::conflict(why)),
    }
}

/// Changes the labels of a device, its predecessors and its successors. Role: admin.
#[utoipa::path(tag = "devices", params(DevicePath), request_body = LabelChange, responses((status = 200, description = "The device.", body = DeviceView)))]
#[post("/api/v1/devices/{id}/labels")]
async fn label_device(
    caller: Admin,
    state: Data<State>,
    path: Path<DevicePath>,
    change: Json<LabelChange>,
) -> Result<Json<DeviceView>> {
    let device = input::device(&state, path.id).await?;
    unless_refused(labels::change(&state, &caller, &device, &change).await?)?;
    view(&state, &device).await
}

/// Retires a lost or scrapped device. Role: admin.
///
/// Its heartbeat is no longer awaited. Its log stays, and its late frames are still taken.
#[utoipa::path(tag = "devices", params(DevicePath), responses((status = 200, description = "The device.", body = DeviceView)))]
#[post("/api/v1/devices/{id}/retirement")]
async fn retire_device(caller: Admin, state: Data<State>, path: Path<DevicePath>) -> Result<Json<DeviceView>> {
    let device = input::device(&state, path.id).await?;
    let change = ServiceChange { service: Some(Service::Retired), ..ServiceChange::default() };
    unless_refused(service::change(&state, &caller, &device, &change).await?.map(Refusal::Conflict))?;
    view(&state, &device).await
}

/// Changes a device's state, or the heartbeat that is expected of it. Role: admin.
///
/// That quiets the backend. `audit` is quieted only by an officer's order, which `sealtrail service` signs.
#[utoipa::path(tag = "devices", params(DevicePath), request_body = ServiceChange, responses((status = 200, description = "The device.", body = DeviceView)))]
#[post("/api/v1/devices/{id}/service")]
async fn change_service(
    caller: Admin,
    state: Data<State>,
    path: Path<DevicePath>,
    change: Json<ServiceChange>,
) -> Result<Json<DeviceView>> {
    let device = input::device(&state, path.id).await?;
    input::text("reason", &change.reason, 1000)?;
    if change.service.is_none() && change.heartbeat_seconds.is_none() {
        return Err(Problem::bad_request("Give `service`, `heartbeat_seconds`, or both."));
    }
    unless_refused(service::change(&state, &caller, &device, &change).await?.map(Refusal::Conflict))?;
    view(&state, &device).await
}
