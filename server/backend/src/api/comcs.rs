//! How the ComCs stand, and fetching commitments from them ahead of time.

use actix_web::web::{Data, Json, Path};
use actix_web::{HttpResponse, get, post};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::{IndexRun, NewParcel};
use sealtrail_comc_client::{Parcel, parcel};
use sealtrail_verifier::{Mode, TrustedComc};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::{Admin, Reader, Registrar};
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::health;
use crate::prefetch::prefetch;
use crate::state::State;
use crate::store::parcels;

const MAX_PREFETCH: u32 = 1024;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_comcs).service(leave_parcel).service(prefetch_commitments);
}

#[derive(Serialize, ToSchema)]
struct ComcView {
    name: String,
    identity: String,
    share: u8,
    /// From the trust file, and never from the ComC's own word.
    mode: Mode,
    /// Whether the trust file holds its quote.
    attested: bool,
    retired: bool,
    reachable: bool,
    /// Why it is not reachable.
    error: Option<String>,
    /// The round trip of the last probe.
    delay_ms: Option<f64>,
    period: Option<u32>,
    periods_left: Option<u32>,
    devices: Option<u32>,
    /// Open findings that accuse it, or that cannot tell it from its replica.
    false_commitments: i64,
}

#[derive(Serialize, ToSchema)]
struct ComcList {
    comcs: Vec<ComcView>,
    burnt_shares: Vec<u8>,
    /// What an operator should see to, in sentences.
    warnings: Vec<String>,
}

/// Each ComC of the trust file, as this backend last found it. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The ComCs.", body = ComcList)))]
#[get("/api/v1/comcs")]
async fn list_comcs(caller: Reader, state: Data<State>) -> Result<Json<ComcList>> {
    let accused = health::accused(&state).await?;
    let network = state.network();
    let view = |comc: &TrustedComc| {
        let health = network.health(comc.identity);
        let status = health.as_ref().and_then(|health| health.status.as_ref());
        let unlisted = || (!comc.retired).then(|| "The ComC directory gives no address for it.".into());
        ComcView {
            name: comc.name.clone(),
            identity: comc.identity.into(),
            share: comc.share,
            mode: comc.mode,
            attested: comc.attestation.is_some(),
            retired: comc.retired,
            reachable: health.as_ref().is_some_and(|health| health.error.is_none()),
            error: health.as_ref().map_or_else(unlisted, |health| health.error.clone()),
            delay_ms: health.as_ref().and_then(|health| health.delay).map(|delay| delay.as_secs_f64() * 1000.0),
            period: status.map(|status| status.period),
            periods_left: status.map(|status| status.periods_left),
            devices: status.map(|status| status.devices).filter(|_| caller.scope.is_empty()),
            false_commitments: accused.get(&comc.identity).copied().unwrap_or(0),
        }
    };
    Ok(Json(ComcList {
        comcs: network.trust.comcs.iter().map(view).collect(),
        burnt_shares: network.trust.burnt_shares.iter().copied().collect(),
        warnings: network.warnings(),
    }))
}

/// Keeps a device's share for a replica that was away at its enrolment, and delivers it later. Role: provisioner.
///
/// Only that replica can read it. Sending it again changes nothing.
#[utoipa::path(tag = "devices", request_body = NewParcel, responses((status = 204, description = "It is stored.")))]
#[post("/api/v1/parcels")]
async fn leave_parcel(_: Registrar, state: Data<State>, new: Json<NewParcel>) -> Result<HttpResponse> {
    let bytes = BASE64_STANDARD.decode(&new.parcel).ok().filter(|bytes| bytes.len() <= parcel::MAX_BYTES);
    let bytes = bytes.ok_or_else(|| Problem::bad_request("`parcel` is at most 2,048 bytes, in base64."))?;
    let parcel = Parcel::decode(&bytes).map_err(|error| Problem::bad_request(format!("{error}.")))?;
    let trust = &state.network().trust;
    let is_trusted = trust.provisioners.iter().any(|it| it.key == parcel.provisioner() && !it.retired);
    if !is_trusted || trust.replicas(parcel.share).all(|comc| comc.channel_key != parcel.target.0) {
        return Err(Problem::bad_request(
            "The backend's trust file does not list the parcel's provisioner or its ComC as in service.",
        ));
    }
    parcels::insert(&mut *state.store.acquire().await?, &parcel).await?;
    Ok(HttpResponse::NoContent().finish())
}

/// Fetches and stores commitments, so that entries at these indexes verify with every ComC away. Role: admin.
///
/// ESEM's commitments depend on the entry, and cannot be fetched ahead.
#[utoipa::path(tag = "devices", params(DevicePath), request_body = IndexRun, responses((status = 200, description = "What is stored now.", body = IndexRun)))]
#[post("/api/v1/devices/{id}/commitments")]
async fn prefetch_commitments(
    caller: Admin,
    state: Data<State>,
    limits: Data<Limits>,
    path: Path<DevicePath>,
    run: Json<IndexRun>,
) -> Result<Json<IndexRun>> {
    let device = input::device(&state, path.id).await?;
    let IndexRun { first_index, count } = run.into_inner();
    let parameters = device.parameters();
    if parameters.scheme.table().is_some() {
        return Err(Problem::conflict("ESEM's commitments depend on the entry, and cannot be fetched ahead."));
    }
    let end = first_index
        .checked_add(count)
        .filter(|end| (1..=MAX_PREFETCH).contains(&count) && *end <= parameters.index_limit);
    let end = end.ok_or_else(|| {
        Problem::bad_request(format!("Ask for 1 to {MAX_PREFETCH} indexes below {}.", parameters.index_limit))
    })?;
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    if let Some(share) = prefetch(&state, &caller, &device, first_index..end).await? {
        return Err(Problem::unavailable(format!("No ComC of share {share} gave a sound answer.")));
    }
    Ok(Json(IndexRun { first_index, count }))
}
