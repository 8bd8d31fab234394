//! Signing in to the console with OpenID Connect, and out again.

use actix_web::cookie::time::Duration;
use actix_web::cookie::{Cookie, SameSite};
use actix_web::http::header::LOCATION;
use actix_web::web::{self, Data, Json, Query};
use actix_web::{HttpRequest, HttpResponse, HttpResponseBuilder, delete, get};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sealtrail_api::actions::Deed;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::{self, Anyone};
use super::problem::{Problem, Result};
use crate::activity::Subject;
use crate::sign_in::{self, Attempt, OidcConfig, Person, Provider};
use crate::state::State;

pub const START: &str = "/api/v1/sign-in/start";
pub const CALLBACK: &str = "/api/v1/sign-in/callback";

/// A session counts only beside this header. No other site's page can send it, since the backend allows no CORS.
const CONSOLE_HEADER: &str = "x-sealtrail-console";
const SESSION_COOKIE: &str = "sealtrail-session";
const ATTEMPT_LIFE: Duration = Duration::minutes(15);
const LONGEST_PAGE: usize = 1000;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_sign_in).service(start_sign_in).service(finish_sign_in).service(sign_out);
}

/// The secret of the session that a request of the console's own comes with.
pub fn secret(state: &State, request: &HttpRequest) -> Option<String> {
    let config = state.config.oidc.as_ref().filter(|_| request.headers().contains_key(CONSOLE_HEADER))?;
    Some(request.cookie(&cookie_name(config, SESSION_COOKIE))?.value().into())
}

/// With the prefix, no other host of the domain can set it.
fn cookie_name(config: &OidcConfig, name: &str) -> String {
    format!("{}{name}", if config.is_https() { "__Host-" } else { "" })
}

/// A life of zero removes it.
fn cookie(config: &OidcConfig, name: &str, value: String, same_site: SameSite, life: Duration) -> Cookie<'static> {
    let cookie = Cookie::build(cookie_name(config, name), value).path("/").http_only(true).secure(config.is_https());
    cookie.same_site(same_site).max_age(life).finish()
}

/// Each attempt has its own, so that two tabs can sign in at once.
fn attempt_cookie(state: &str) -> String {
    format!("sealtrail-attempt-{state}")
}

fn config(state: &State) -> Result<&OidcConfig> {
    state.config.oidc.as_ref().ok_or_else(|| Problem::not_found("This backend has no single sign-on."))
}

fn redirect(url: &str) -> HttpResponseBuilder {
    let mut response = HttpResponse::SeeOther();
    response.insert_header((LOCATION, url));
    response
}

/// The console words each of these itself, so that no link can put text on its page.
#[derive(Clone, Copy)]
enum Failure {
    Provider,
    Expired,
    Denied,
    NoGroup,
}

impl Failure {
    fn show(self, state: &State, request: &HttpRequest, config: &OidcConfig, cause: &str) -> HttpResponse {
        state.activity.note(
            None,
            Deed::FAILED_SIGN_IN,
            Subject::Other(format!("{cause}, from {}", auth::address(request))),
        );
        let word = match self {
            Self::Provider => "provider",
            Self::Expired => "expired",
            Self::Denied => "denied",
            Self::NoGroup => "no_group",
        };
        redirect(&format!("{}/?sign_in_failed={word}", config.console_url)).finish()
    }
}

/// `None` if the provider failed. Callers need no token for this, so only a few may wait for it at once.
async fn ask_provider<T: Send + 'static>(
    state: &Data<State>,
    limits: &Limits,
    ask: impl FnOnce(&Provider) -> anyhow::Result<T> + Send + 'static,
) -> Result<Option<T>> {
    let turn = limits.sign_ins.take_without_token().await?;
    let state = state.clone();
    let answer = web::block(move || {
        let _turn = turn;
        ask(&Provider::discover(state.config.oidc.as_ref().expect("the route has checked"), CALLBACK)?)
    });
    let answer = answer.await.map_err(anyhow::Error::from)?;
    Ok(answer.inspect_err(|error| tracing::warn!("a sign-in failed at the provider: {error:#}")).ok())
}

#[derive(Serialize, ToSchema)]
struct SignIn {
    single_sign_on: bool,
}

/// How people can sign in. No token.
#[utoipa::path(tag = "sessions", responses((status = 200, description = "Tokens always work.", body = SignIn)))]
#[get("/api/v1/sign-in")]
async fn get_sign_in(state: Data<State>) -> Json<SignIn> {
    Json(SignIn { single_sign_on: state.config.oidc.is_some() })
}

#[derive(Deserialize, IntoParams)]
struct StartQuery {
    /// The console's page to come back to, such as `/findings`.
    page: Option<String>,
}

/// Sends a browser to the identity provider. No token.
#[utoipa::path(tag = "sessions", params(StartQuery), responses(
    (status = 303, description = "To the provider, or back to the console if that is away."),
    (status = "4XX", description = "There is no single sign-on, or too many are signing in.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/sign-in/start")]
async fn start_sign_in(
    state: Data<State>,
    limits: Data<Limits>,
    request: HttpRequest,
    wanted: Query<StartQuery>,
) -> Result<HttpResponse> {
    let config = config(&state)?;
    let page = wanted.into_inner().page.filter(|page| is_a_page(page)).unwrap_or_else(|| "/".into());
    let Some((url, attempt)) = ask_provider(&state, &limits, |provider| Ok(provider.begin(page))).await? else {
        return Ok(Failure::Provider.show(&state, &request, config, "the provider is away"));
    };
    let kept = BASE64_URL_SAFE_NO_PAD.encode(serde_json::json!(attempt).to_string());
    Ok(redirect(&url)
        .cookie(cookie(config, &attempt_cookie(&attempt.state), kept, SameSite::Lax, ATTEMPT_LIFE))
        .finish())
}

fn is_a_page(page: &str) -> bool {
    page.starts_with('/') && page.len() <= LONGEST_PAGE && page.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Providers add parameters of their own.
#[derive(Deserialize, IntoParams)]
struct CallbackQuery {
    state: Option<String>,
    code: Option<String>,
}

/// Where the identity provider sends the browser back to. No token.
#[utoipa::path(tag = "sessions", params(CallbackQuery), responses(
    (status = 303, description = "To the console, with a session or with the reason for none."),
    (status = "4XX", description = "There is no single sign-on, or too many are signing in.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/sign-in/callback")]
async fn finish_sign_in(
    state: Data<State>,
    limits: Data<Limits>,
    request: HttpRequest,
    answer: Query<CallbackQuery>,
) -> Result<HttpResponse> {
    let config = config(&state)?;
    let fail = |failure: Failure, cause: &str| Ok(failure.show(&state, &request, config, cause));
    let Some(attempt) = answer.state.as_deref().and_then(|sent| own_attempt(config, &request, sent)) else {
        return fail(Failure::Expired, "a sign-in that this browser did not start, or too long ago");
    };
    let Some(code) = answer.into_inner().code else { return fail(Failure::Denied, "the provider said no") };
    let used = cookie(config, &attempt_cookie(&attempt.state), String::new(), SameSite::Lax, Duration::ZERO);
    let page = format!("{}{}", config.console_url, attempt.page);
    let Some(claims) = ask_provider(&state, &limits, move |provider| provider.finish(&attempt, code)).await? else {
        return fail(Failure::Provider, "the provider's answer did not hold");
    };
    let person = Person::new(&claims, config);
    let Some(session) = sign_in::open_session(&state, config, &person).await? else {
        return fail(Failure::NoGroup, &format!("{} is in no listed group", person.name));
    };
    let life = Duration::seconds(config.session_seconds()?.into());
    Ok(redirect(&page)
        .cookie(used)
        .cookie(cookie(config, SESSION_COOKIE, session.secret, SameSite::Strict, life))
        .finish())
}

fn own_attempt(config: &OidcConfig, request: &HttpRequest, state: &str) -> Option<Attempt> {
    let kept = request.cookie(&cookie_name(config, &attempt_cookie(state)))?;
    let attempt: Attempt = serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(kept.value()).ok()?).ok()?;
    (attempt.state == state && is_a_page(&attempt.page)).then_some(attempt)
}

/// Ends the caller's session, in every tab. It does nothing to a token. Any role.
#[utoipa::path(tag = "sessions", responses((status = 204, description = "There is no session now.")))]
#[delete("/api/v1/session")]
async fn sign_out(caller: Anyone, state: Data<State>) -> Result<HttpResponse> {
    let mut response = HttpResponse::NoContent();
    if let Some(config) = state.config.oidc.as_ref().filter(|_| caller.session) {
        sign_in::end_session(&state, &caller).await?;
        response.cookie(cookie(config, SESSION_COOKIE, String::new(), SameSite::Strict, Duration::ZERO));
    }
    Ok(response.finish())
}
