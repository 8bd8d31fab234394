//! Uploading frames.

use actix_web::web::{Data, Json, Payload};
use actix_web::{HttpRequest, post};
use sealtrail_api::frames::Ingested;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Uploader;
use super::problem::Result;
use super::{Limits, input};
use crate::ingest::ingest;
use crate::state::State;

const MAX_BODY_BYTES: usize = 8 << 20;

pub fn routes(config: &mut ServiceConfig) {
    config.service(upload_frames);
}

/// Raw bytes.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
pub struct Binary(#[expect(dead_code, reason = "it only describes a body")] Vec<u8>);

/// Stores frames. Role: ingest.
///
/// The body is up to 8 MiB of frames as they are on the wire, from any devices and in any order. The answer comes once
/// they are committed, and sending them again changes nothing.
#[utoipa::path(
    tag = "entries",
    request_body(content = Option<Binary>, content_type = "application/octet-stream"),
    responses((status = 200, description = "What became of the frames.", body = Ingested)),
)]
#[post("/api/v1/frames")]
async fn upload_frames(
    caller: Uploader,
    state: Data<State>,
    limits: Data<Limits>,
    request: HttpRequest,
    payload: Payload,
) -> Result<Json<Ingested>> {
    input::announced_length(&request, MAX_BODY_BYTES)?;
    // A slow line holds only the first place, of which there are more.
    let _reading = input::turn(&limits.bodies).await?;
    let mut body = input::body(&request, payload, MAX_BODY_BYTES).await?;
    let _storing = input::turn(&limits.uploads).await?;
    Ok(Json(ingest(&state, &caller, &mut body).await?))
}
