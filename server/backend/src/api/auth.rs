//! Who is calling, and whether they may.

use std::future::{Ready, ready};
use std::sync::Arc;

use actix_web::body::{BoxBody, MessageBody};
use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::http::header::AUTHORIZATION;
use actix_web::middleware::Next;
use actix_web::{FromRequest, HttpMessage, HttpRequest, web};
use sealtrail_api::actions::Deed;
use sealtrail_api::tokens::{Role, Token};

use super::problem::{Problem, Result};
use super::{Shared, actions, scope, session};
use crate::activity::Subject;
use crate::now;
use crate::state::State;
use crate::store::tokens::{self, StoredToken};
use crate::together::Server;

const MAX_QUERY_BYTES: usize = 8192;

/// Looks secrets up. Nothing is remembered, so a token that is revoked fails on every backend at once.
pub struct TokenFinder(pub Arc<State>);

impl Server for TokenFinder {
    type Request = String;
    type Answer = Option<StoredToken>;

    async fn serve(&mut self, secrets: Vec<String>) -> anyhow::Result<Vec<Self::Answer>> {
        Ok(tokens::find_all(&mut *self.0.store.acquire().await?, self.0.seal(), &secrets).await?)
    }
}

/// The routes that need no token.
pub fn is_public(path: &str) -> bool {
    !path.starts_with("/api/")
        || ["/api/v1/health", "/api/v1/health/ready", "/api/v1/openapi.json", "/api/v1/docs"].contains(&path)
        || ["/api/v1/checkpoints/cosigned", "/api/v1/sign-in", session::START, session::CALLBACK].contains(&path)
}

/// Runs before any route, so that no body is read for a caller without a token.
pub async fn authenticate(
    request: ServiceRequest,
    next: Next<impl MessageBody + 'static>,
) -> actix_web::Result<ServiceResponse<BoxBody>> {
    let shared = request.app_data::<web::Data<Shared>>().expect("the app has its state").clone();
    let response = match admit(&shared, &request).await {
        Ok(()) => next.call(request).await?.map_into_boxed_body(),
        Err(problem) => request.error_response(problem),
    };
    shared.state.metrics.count_response(response.status().as_u16());
    actions::note(&shared.state, response.request(), response.status());
    Ok(response)
}

async fn admit(shared: &Shared, request: &ServiceRequest) -> Result<()> {
    // The path as the router sees it, with its escapes undone.
    if is_public(request.match_info().as_str()) {
        return Ok(());
    }
    let token = identify(shared, request.request()).await?;
    if shared.limits.rate.check_key(&token.id).is_err() {
        return Err(Problem::too_many(format!(
            "A token may make {} requests a second.",
            shared.state.config.requests_per_second
        )));
    }
    if request.query_string().len() > MAX_QUERY_BYTES {
        return Err(Problem::bad_request("A query may be 8,192 bytes long."));
    }
    request.extensions_mut().insert(token.clone());
    if !token.scope.is_empty() {
        scope::admit(&shared.state, &token.scope, request.method(), request.match_info().as_str()).await?;
    }
    Ok(())
}

/// The caller's token, or else their session.
pub async fn identify(shared: &Shared, request: &HttpRequest) -> Result<Token> {
    let refuse = |action, what: &str, why: &str| {
        shared.state.activity.note(None, action, Subject::Other(format!("{what}, from {}", address(request))));
        Problem::new(StatusCode::UNAUTHORIZED, why)
    };
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim().into());
    let Some(secret) = bearer.or_else(|| session::secret(&shared.state, request)) else {
        const SEND: &str = "Send a token: `Authorization: Bearer <token>`.";
        // That is how the console asks whether somebody is signed in.
        if request.path() == "/api/v1/whoami" {
            return Err(Problem::new(StatusCode::UNAUTHORIZED, SEND));
        }
        return Err(refuse(Deed::REFUSED, "no token", SEND));
    };
    let Some(stored) = shared.tokens.ask(secret).await? else {
        return Err(refuse(Deed::FAILED_SIGN_IN, "an unknown token", "This backend does not know this token."));
    };
    match stored.refusal(now()) {
        None => Ok(stored.token),
        Some(_) if stored.token.session && stored.is_sound => {
            Err(refuse(Deed::REFUSED, &format!("the ended session of {}", stored.token), "Your session has ended."))
        }
        Some(why) => Err(refuse(Deed::FAILED_SIGN_IN, &format!("{}, which no longer counts", stored.token), why)),
    }
}

/// The peer's, which may be a proxy. A header that names another could be anybody's lie.
pub fn address(request: &HttpRequest) -> String {
    request.peer_addr().map_or("an unknown address".into(), |peer| peer.ip().to_string())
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

caller!(Anyone, &[]);
caller!(Uploader, &[Role::Ingest]);
caller!(Registrar, &[Role::Provisioner]);
caller!(Lister, &[Role::Reader, Role::Provisioner]);
caller!(LedgerReader, &[Role::Reader, Role::Witness]);
caller!(Reader, &[Role::Reader]);
caller!(Exporter, &[Role::Exporter]);
caller!(Auditor, &[Role::Auditor]);
caller!(Admin, &[Role::Admin]);

/// Any one of the roles will do. With none given, every token does.
fn with_role(request: &HttpRequest, accepted: &[Role]) -> Result<Token> {
    let token = request.extensions().get::<Token>().cloned();
    let token = token.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "Send a token."))?;
    if accepted.is_empty() || accepted.iter().any(|role| token.role.includes(*role)) {
        return Ok(token);
    }
    let needed = Vec::from_iter(accepted.iter().map(|role| format!("`{role}`"))).join(" or ");
    let detail = format!("This needs the role {needed}, and this token has the role `{}`.", token.role);
    Err(Problem::new(StatusCode::FORBIDDEN, detail))
}
