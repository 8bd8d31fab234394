//! The REST API under `/api/v1`, and the console at `/`.

mod actions;
mod auth;
mod comcs;
mod compromises;
mod console;
mod devices;
mod document;
mod entries;
mod events;
mod evidence;
mod exports;
mod findings;
mod frames;
mod heads;
mod input;
mod ledger;
mod limits;
mod log;
mod messages;
mod orders;
mod problem;
mod scope;
mod session;
mod status;
mod storage;
mod strip;
mod tokens;

use std::sync::Arc;

use actix_web::body::MessageBody;
use actix_web::dev::{ServiceFactory, ServiceRequest, ServiceResponse};
use actix_web::middleware::{DefaultHeaders, from_fn};
use actix_web::{App, web};
use tokio::runtime::Handle;
use utoipa_actix_web::AppExt;
use utoipa_actix_web::service_config::ServiceConfig;

use self::auth::TokenFinder;
pub use self::document::openapi;
use self::limits::Limits;
use crate::ingest::Intake;
use crate::state::State;
use crate::together::Together;

const CONTENT_SECURITY_POLICY: &str = "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; \
                                       form-action 'none'; frame-ancestors 'none'";

/// What the routes share beside the state.
pub struct Shared {
    state: web::Data<State>,
    limits: web::Data<Limits>,
    tokens: Together<TokenFinder>,
    intake: Together<Intake>,
    /// The one that the jobs run on. Each of the server's threads has another.
    runtime: Handle,
}

impl Shared {
    pub fn new(state: &Arc<State>) -> web::Data<Self> {
        web::Data::new(Self {
            state: state.clone().into(),
            limits: web::Data::new(Limits::new(state.config.requests_per_second)),
            tokens: Together::start(TokenFinder(state.clone())),
            intake: Together::start(Intake::new(state.clone())),
            runtime: Handle::current(),
        })
    }
}

fn routes(config: &mut ServiceConfig) {
    let parts = [
        status::routes,
        storage::routes,
        frames::routes,
        devices::routes,
        entries::routes,
        messages::routes,
        evidence::routes,
        strip::routes,
        log::routes,
        heads::routes,
        findings::routes,
        comcs::routes,
        ledger::routes,
        compromises::routes,
        orders::routes,
        exports::routes,
        events::routes,
        tokens::routes,
        actions::routes,
        session::routes,
    ];
    parts.iter().for_each(|routes| routes(config));
}

pub fn app(
    shared: &web::Data<Shared>,
) -> App<
    impl ServiceFactory<
        ServiceRequest,
        Config = (),
        Response = ServiceResponse<impl MessageBody + use<>>,
        Error = actix_web::Error,
        InitError = (),
    > + use<>,
> {
    let headers = DefaultHeaders::new()
        .add(("Content-Security-Policy", CONTENT_SECURITY_POLICY))
        .add(("X-Content-Type-Options", "nosniff"))
        .add(("Referrer-Policy", "no-referrer"))
        .add(("Cache-Control", "no-store"));
    App::new()
        .into_utoipa_app()
        .configure(routes)
        .into_app()
        .app_data(shared.clone())
        .app_data(shared.state.clone())
        .app_data(shared.limits.clone())
        .configure(input::configure)
        .service(document::document)
        .default_service(web::to(console::fallback))
        .wrap(from_fn(auth::authenticate))
        .wrap(headers)
}
