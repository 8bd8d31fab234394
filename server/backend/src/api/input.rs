//! What callers send, and its limits.

use std::sync::Arc;
use std::time::Duration;

use actix_web::error::JsonPayloadError;
use actix_web::http::StatusCode;
use actix_web::http::header::CONTENT_LENGTH;
use actix_web::{HttpRequest, web};
use futures_util::StreamExt;
use sealtrail_api::tokens::Token;
use sealtrail_protocol::DeviceId;
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::IntoParams;

use super::limits::{Held, Places};
use super::problem::{Problem, Result};
use crate::reach::Reach;
use crate::state::State;
use crate::store::devices::Device;

const MAX_JSON_BYTES: usize = 256 << 10;
const BODY_PATIENCE: Duration = Duration::from_secs(60);

pub fn configure(config: &mut web::ServiceConfig) {
    let json = web::JsonConfig::default().limit(MAX_JSON_BYTES).error_handler(|error, _| {
        match error {
            JsonPayloadError::Overflow { .. } | JsonPayloadError::OverflowKnownLength { .. } => {
                too_large(MAX_JSON_BYTES)
            }
            JsonPayloadError::ContentType => {
                Problem::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Send `application/json`.")
            }
            error => Problem::bad_request(error.to_string()),
        }
        .into()
    });
    let query = web::QueryConfig::default().error_handler(|error, _| Problem::bad_request(error.to_string()).into());
    let path = web::PathConfig::default().error_handler(|_, _| bad_path().into());
    config.app_data(json).app_data(query).app_data(path);
}

pub fn bad_path() -> Problem {
    Problem::bad_request(
        "The address holds something that is no id. A device's or an order's has 32 hex digits, and all else is a whole number.",
    )
}

fn too_large(limit: usize) -> Problem {
    Problem::new(
        StatusCode::PAYLOAD_TOO_LARGE,
        format!("The body may be {limit} bytes long. Nothing of it was stored."),
    )
}

/// Reads a body, which holds its places in `bodies` for as long as the caller keeps them. A sender who stalls holds
/// what it announced against its own token, and only what it has sent against the others.
pub async fn body(
    bodies: &Places,
    token: &Token,
    (request, mut payload): (HttpRequest, web::Payload),
    limit: usize,
) -> Result<(Vec<u8>, Held)> {
    let announced = request.headers().get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok());
    if announced > Some(limit) {
        return Err(too_large(limit));
    }
    let mut held = bodies.reserve(token, announced.unwrap_or(limit)).await?;
    let mut body = Vec::with_capacity(announced.unwrap_or(0));
    let read = async {
        while let Some(piece) = payload.next().await {
            let piece = piece.map_err(|error| Problem::bad_request(format!("The body broke off: {error}")))?;
            if body.len() + piece.len() > limit {
                return Err(too_large(limit));
            }
            bodies.fill(&mut held, piece.len()).await?;
            body.extend_from_slice(&piece);
        }
        Ok((body, held))
    };
    timeout(BODY_PATIENCE, read)
        .await
        .map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "A body may take 60 seconds."))?
}

pub fn page_size(limit: Option<u32>, default: u32, most: u32) -> Result<i64> {
    match limit.unwrap_or(default) {
        limit if (1..=most).contains(&limit) => Ok(limit.into()),
        _ => Err(Problem::bad_request(format!("`limit` runs from 1 to {most}."))),
    }
}

/// Checks text that is stored or searched for. PostgreSQL's text cannot hold NUL.
pub fn text<'t>(name: &str, text: &'t str, most_characters: usize) -> Result<&'t str> {
    if text.contains('\0') || text.chars().count() > most_characters {
        return Err(Problem::bad_request(format!(
            "`{name}` may be {most_characters} characters long, none of them NUL."
        )));
    }
    Ok(text)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct DevicePath {
    /// The device's id.
    #[param(value_type = String, pattern = "^[0-9a-fA-F]{32}$")]
    pub id: DeviceId,
}

pub async fn device(state: &State, id: DeviceId) -> Result<Arc<Device>> {
    let found = state.devices.by_id(&mut *state.store.acquire().await?, id).await?;
    found.ok_or_else(|| unknown_device(id))
}

pub fn unknown_device(id: DeviceId) -> Problem {
    Problem::not_found(format!("Device {id} is not registered here."))
}

/// For an id in a query or a body. One in the path has been held against the caller's scope already.
pub async fn device_within(state: &State, reach: &Reach, id: DeviceId) -> Result<Arc<Device>> {
    Some(device(state, id).await?).filter(|device| reach.has(device.number)).ok_or_else(|| unknown_device(id))
}

pub async fn device_if_named(state: &State, reach: &Reach, id: Option<DeviceId>) -> Result<Option<Arc<Device>>> {
    match id {
        Some(id) => device_within(state, reach, id).await.map(Some),
        None => Ok(None),
    }
}

/// Paging through a list that starts with its newest item.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(deny_unknown_fields)]
pub struct Newest {
    /// The `next` of the page before.
    pub before: Option<i64>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<u32>,
}

impl Newest {
    /// The bound on ids, and the page's size.
    pub fn bounds(&self) -> Result<(i64, i64)> {
        Ok((self.before.unwrap_or(i64::MAX), page_size(self.limit, 100, 1000)?))
    }
}

/// The cursor after a page, if the page is full.
pub fn next<T, C>(page: &[T], size: i64, cursor: impl FnOnce(&T) -> C) -> Option<C> {
    page.last().filter(|_| page.len() as i64 == size).map(cursor)
}
