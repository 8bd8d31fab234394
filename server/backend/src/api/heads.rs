//! What shows that a device's log is complete: the witnesses' heads, and the backend's proof.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, get};
use sealtrail_api::heads::{LONGEST_WAIT_MS, WitnessedHeads};
use sealtrail_verifier::head::{Scope, Window};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::Reader;
use super::frames::Binary;
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::heads::agreement::{Agreement, agreement};
use crate::heads::{self, OwnHead};
use crate::state::State;

const MOST_CUTS: usize = 256;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_witnessed_heads).service(get_head).service(get_agreement);
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct WitnessQuery {
    /// How long the witnesses may take to catch up with the ledger.
    #[param(maximum = 10000, default = 0)]
    wait_ms: Option<u32>,
}

/// Asks the witnesses of the backend's settings for their heads of a device. Role: reader.
#[utoipa::path(tag = "checking", params(DevicePath, WitnessQuery), responses(
    (status = 200, description = "The heads of those that answered.", body = WitnessedHeads),
))]
#[get("/api/v1/devices/{id}/witnessed-heads")]
async fn get_witnessed_heads(
    _: Reader,
    state: Data<State>,
    path: Path<DevicePath>,
    wanted: Query<WitnessQuery>,
) -> Result<Json<WitnessedHeads>> {
    let wait_ms = wanted.wait_ms.unwrap_or(0);
    if wait_ms > LONGEST_WAIT_MS {
        return Err(Problem::bad_request("`wait_ms` may be at most 10000."));
    }
    let device = input::device(&state, path.id).await?;
    Ok(Json(WitnessedHeads { heads: heads::witnessed(&state, &[device], wait_ms).await? }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct HeadQuery {
    /// The indexes whose rows the checker will read.
    first_index: Option<u32>,
    last_index: Option<u32>,
    /// With either time, the proof also shows that no other index holds an entry received from `since` up to `until`.
    since: Option<u64>,
    until: Option<u64>,
    /// The ledger's sizes at earlier heads and checkpoints that the proof must extend, with commas between.
    #[param(pattern = "^([0-9]{1,19}(,[0-9]{1,19}){0,255})?$")]
    cuts: Option<String>,
}

impl HeadQuery {
    fn scope(&self) -> Scope {
        let times = self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX);
        Scope {
            window: self.since.or(self.until).map(|_| Window { indexes: 0..=u32::MAX, times }),
            ..Scope::of(self.first_index.unwrap_or(0)..=self.last_index.unwrap_or(u32::MAX))
        }
    }

    fn cuts(&self) -> Result<Vec<u64>> {
        let listed = self.cuts.iter().filter(|text| !text.is_empty()).flat_map(|text| text.split(','));
        let cuts: Option<Vec<_>> = listed.map(|size| size.parse().ok()).collect();
        let cuts = cuts.filter(|cuts| cuts.len() <= MOST_CUTS);
        cuts.ok_or_else(|| Problem::bad_request("`cuts` is a list of up to 256 numbers, with commas between."))
    }
}

/// Signs the device's head, and proves a part of its log complete under it. Role: reader.
#[utoipa::path(tag = "checking", params(DevicePath, HeadQuery), responses(
    (status = 200, description = "The proof, in the binary form of `docs/completeness.md`.", body = Binary, content_type = "application/octet-stream"),
    (status = 409, description = "The database was changed, so the backend signs no head.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/devices/{id}/head")]
async fn get_head(
    caller: Reader,
    state: Data<State>,
    limits: Data<Limits>,
    path: Path<DevicePath>,
    wanted: Query<HeadQuery>,
) -> Result<HttpResponse> {
    let cuts = wanted.cuts()?;
    let device = input::device(&state, path.id).await?;
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    let Some(head) = OwnHead::sign(&state, &device).await? else {
        let why = "The ledger may have lost or changed what it held of this device, so the backend signs no head.";
        return Err(Problem::new(StatusCode::CONFLICT, why));
    };
    let proof = head.prove(&state, &device, &wanted.scope(), &cuts).await?;
    Ok(HttpResponse::Ok().content_type("application/octet-stream").body(proof.encode()))
}

/// Asks the witnesses whether they hold the same entries of a device as the backend. Role: reader.
#[utoipa::path(tag = "devices", params(DevicePath), responses((status = 200, description = "Who agrees.", body = Agreement)))]
#[get("/api/v1/devices/{id}/completeness")]
async fn get_agreement(
    caller: Reader,
    state: Data<State>,
    limits: Data<Limits>,
    path: Path<DevicePath>,
) -> Result<Json<Agreement>> {
    let device = input::device(&state, path.id).await?;
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    Ok(Json(agreement(&state, &device).await?))
}
