//! Who is calling, and whether they may.

use std::future::{Ready, ready};

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::AUTHORIZATION;
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, web};
use sealtrail_api::tokens::{Role, Token};

use super::Limits;
use super::problem::{Problem, Result};
use crate::now;
use crate::state::State;
use crate::store::tokens;

const MAX_QUERY_BYTES: usize = 8192;

/// The routes that need no token.
pub fn is_public(path: &str) -> bool {
    !path.starts_with("/api/")
        || ["/api/v1/health", "/api/v1/health/ready", "/api/v1/openapi.json", "/api/v1/docs"].contains(&path)
}

/// Runs before any route, so that no body is read for a caller without a token.
pub async fn authenticate(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let state = request.app_data::<web::Data<State>>().expect("the app has its state").clone();
    let response = match admit(&state, &request).await {
        Ok(()) => next.call(request).await?.map_into_boxed_body(),
        Err(problem) => request.error_response(problem),
    };
    state.metrics.count_response(response.status().as_u16());
    Ok(response)
}

async fn admit(state: &State, request: &ServiceRequest) -> Result<()> {
    // The path as the router sees it, with its escapes undone.
    if is_public(request.match_info().as_str()) {
        return Ok(());
    }
    let unauthorized = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let (_, secret) = bearer.ok_or_else(|| unauthorized("Send a token: `Authorization: Bearer <token>`."))?;
    let stored = tokens::find(&mut *state.store.acquire().await?, state.seal(), secret.trim()).await?;
    let stored = stored.ok_or_else(|| unauthorized("This backend does not know this token."))?;
    if let Some(refusal) = stored.refusal(now()) {
        return Err(unauthorized(refusal));
    }
    let token = stored.token;
    if request.app_data::<web::Data<Limits>>().is_some_and(|limits| limits.rate.check_key(&token.id).is_err()) {
        return Err(Problem::too_many(format!(
            "A token may make {} requests a second.",
            state.config.requests_per_second
        )));
    }
    if request.query_string().len() > MAX_QUERY_BYTES {
        return Err(Problem::bad_request("A query may be 8,192 bytes long."));
    }
    request.extensions_mut().insert(token);
    Ok(())
}

/// Defines the first argument of a route, which admits only the roles that it accepts.
macro_rules! caller {
    ($name:ident, $role:expr) => {
        pub struct $name(pub Token);

        impl FromRequest for $name {
            type Error = Problem;
            type Future = Ready<Result<Self>>;

            fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
                ready(with_role(request, $role).map(Self))
            }
        }

        impl std::ops::Deref for $name {
            type Target = Token;

            fn deref(&self) -> &Token {
                &self.0
            }
        }
    };
}

caller!(Anyone, None);
caller!(Uploader, Some(Role::Ingest));
caller!(Reader, Some(Role::Reader));
caller!(Auditor, Some(Role::Auditor));
caller!(Admin, Some(Role::Admin));

fn with_role(request: &HttpRequest, needed: Option<Role>) -> Result<Token> {
    let token = request.extensions().get::<Token>().cloned();
    let token = token.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "Send a token."))?;
    match needed.filter(|needed| !token.role.includes(*needed)) {
        None => Ok(token),
        Some(needed) => {
            let detail = format!("This needs the role `{}`, and this token has the role `{}`.", needed, token.role);
            Err(Problem::new(StatusCode::FORBIDDEN, detail))
        }
    }
}
