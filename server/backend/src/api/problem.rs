//! Errors, as RFC 9457 problem documents.

use actix_web::http::StatusCode;
use actix_web::http::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use actix_web::{HttpResponse, ResponseError};

use crate::store::{self, Failure};

pub const CONTENT_TYPE: &str = "application/problem+json";

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    status: u16,
    detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status: status.as_u16(), detail: detail.into() }
    }

    pub fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub fn not_found(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, detail)
    }

    /// For what was erased or has expired.
    pub fn gone(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::GONE, detail)
    }

    pub fn too_many(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, detail)
    }

    pub fn unavailable(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, detail)
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).expect("made from a status")
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        match self.status {
            401 => _ = response.insert_header((WWW_AUTHENTICATE, "Bearer")),
            429 | 503 => _ = response.insert_header((RETRY_AFTER, "1")),
            _ => {}
        }
        response.content_type(CONTENT_TYPE).json(sealtrail_api::Problem {
            kind: "about:blank".into(),
            title: self.status_code().canonical_reason().unwrap_or("Error").into(),
            status: self.status,
            detail: Some(self.detail.clone()),
        })
    }
}

impl From<anyhow::Error> for Problem {
    fn from(error: anyhow::Error) -> Self {
        let failure = Failure::of(&error);
        if failure != Failure::TimedOut {
            tracing::error!("{error:#}");
        }
        match failure {
            Failure::TimedOut => {
                Self::bad_request("The database took over 10 seconds to sort what the search may find. Narrow it.")
            }
            Failure::DiskFull => Self::unavailable("The database's disk is full. Nothing of this request was stored."),
            Failure::ReadOnly => Self::unavailable("The database is read-only. Nothing of this request was stored."),
            Failure::Bucket => {
                Self::unavailable(Failure::of_bucket(&error).map(ToString::to_string).unwrap_or_default())
            }
            Failure::Unavailable | Failure::Locked => Self::unavailable("The database is not available. Try again."),
            Failure::Other => {
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, "The backend failed. Its log has the cause.")
            }
        }
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        anyhow::Error::from(error).into()
    }
}
