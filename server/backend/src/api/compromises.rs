//! Declaring a device compromised, and taking that back.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, post};
use sealtrail_api::ledger::Compromise;
use sealtrail_bundle::IndexRange;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Declaration;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Auditor, Reader};
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::compromises::{self, Start};
use crate::now;
use crate::reach::Reach;
use crate::state::State;
use crate::store::log::Affected;

/// How many milliseconds a caller's clock may be ahead.
const CLOCK_SLACK: i64 = 5000;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_compromises).service(declare_compromise).service(withdraw_compromise);
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct CompromiseQuery {
    #[param(value_type = Option<String>, pattern = "^[0-9a-fA-F]{32}$")]
    device: Option<DeviceId>,
}

/// The declarations in force. Role: reader.
#[utoipa::path(tag = "compromises", params(CompromiseQuery), responses((status = 200, description = "The declarations.", body = [Compromise])))]
#[get("/api/v1/compromises")]
async fn list_compromises(
    _: Reader,
    reach: Reach,
    state: Data<State>,
    wanted: Query<CompromiseQuery>,
) -> Result<Json<Vec<Compromise>>> {
    let mut db = state.store.acquire().await?;
    let mut declared = compromises::in_force(&mut db).await?;
    if reach.numbers().is_some() {
        let devices =
            state.devices.by_ids(&mut db, Vec::from_iter(declared.iter().map(|it| it.declaration.device))).await?;
        declared.retain(|it| devices.get(&it.declaration.device).is_some_and(|device| reach.has(device.number)));
    }
    declared.retain(|compromise| wanted.device.is_none_or(|id| id == compromise.declaration.device));
    Ok(Json(declared))
}

/// Give `from_index` or `from_time`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewCompromise {
    from_index: Option<u32>,
    /// It maps to the lowest verified index received from then on. The device's own clock plays no part.
    from_time: Option<i64>,
    #[serde(default)]
    #[schema(max_length = 1000)]
    reason: String,
    /// Only says what the declaration would be, and what it would affect.
    #[serde(default)]
    preview: bool,
}

#[derive(Serialize, ToSchema)]
struct Declared {
    /// Absent from a preview.
    id: Option<i64>,
    declaration: Declaration,
    /// The verified entries that it covers. It covers later ones too, as they come.
    affected: Affected,
    /// The `missing` findings that it opens, since a restart record that it covers no longer explains a gap.
    gaps: Vec<IndexRange>,
}

/// Declares a device compromised, or previews that. Role: auditor.
#[utoipa::path(tag = "compromises", params(DevicePath), request_body = NewCompromise, responses((status = 200, description = "The declaration.", body = Declared)))]
#[post("/api/v1/devices/{id}/compromises")]
async fn declare_compromise(
    caller: Auditor,
    state: Data<State>,
    path: Path<DevicePath>,
    new: Json<NewCompromise>,
) -> Result<Json<Declared>> {
    let device = input::device(&state, path.id).await?;
    let start = match (new.from_index, new.from_time) {
        (Some(index), None) => Start::Index(index),
        (None, Some(time)) if time > now() + CLOCK_SLACK => {
            return Err(Problem::bad_request("That time is in the future. Give one that has passed."));
        }
        (None, Some(time)) => Start::Time(time),
        _ => return Err(Problem::bad_request("Give either `from_index` or `from_time`.")),
    };
    let reason = input::text("reason", new.reason.trim(), 1000)?;
    let (declaration, affected) = compromises::draft(&state, &device, start, reason).await?;
    let gaps = compromises::gaps_opened(&state, &device, &declaration).await?;
    let gaps = gaps.iter().map(|gap| IndexRange { first: gap.first_index, last: gap.last_index }).collect();
    let id = if new.preview {
        None
    } else {
        Some(compromises::declare(&state, &caller, &device, &declaration, new.from_time).await?)
    };
    Ok(Json(Declared { id, declaration, affected, gaps }))
}

/// Withdraws a declaration. Both stay in the ledger. Role: auditor.
#[utoipa::path(tag = "compromises", responses((status = 204, description = "It is withdrawn.")))]
#[delete("/api/v1/compromises/{id}")]
async fn withdraw_compromise(caller: Auditor, state: Data<State>, id: Path<u64>) -> Result<HttpResponse> {
    if !compromises::withdraw(&state, &caller, *id).await? {
        return Err(absent(*id));
    }
    Ok(HttpResponse::NoContent().finish())
}

pub fn absent(id: u64) -> Problem {
    Problem::not_found(format!("No declaration {id} is in force."))
}
