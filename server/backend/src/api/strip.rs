//! A whole log, or a stretch of it, in a bounded number of cells.

use actix_web::get;
use actix_web::web::{Data, Json, Path, Query};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Reader;
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::state::State;
use crate::strip::{self, Strip};

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_strip);
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
struct StripQuery {
    from_index: Option<u32>,
    /// By default the highest index that has verified, is pending, or has a finding near those.
    to_index: Option<u32>,
    #[param(minimum = 1, maximum = 2000, default = 400)]
    cells: Option<u32>,
}

/// Where a device's findings, pending entries and restarts lie. Role: reader.
///
/// It is drawn from the stored findings, which the scrub keeps true.
#[utoipa::path(tag = "devices", params(DevicePath, StripQuery), responses((status = 200, description = "The strip.", body = Strip)))]
#[get("/api/v1/devices/{id}/strip")]
async fn get_strip(
    _: Reader,
    state: Data<State>,
    path: Path<DevicePath>,
    wanted: Query<StripQuery>,
) -> Result<Json<Strip>> {
    let device = input::device(&state, path.id).await?;
    let count = Some(wanted.cells.unwrap_or(400)).filter(|count| (1..=2000).contains(count));
    let count = count.ok_or_else(|| Problem::bad_request("`cells` runs from 1 to 2000."))?;
    Ok(Json(strip::draw(&state, &device, wanted.from_index.unwrap_or(0), wanted.to_index, count).await?))
}
