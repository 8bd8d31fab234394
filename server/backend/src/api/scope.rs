//! What a token with a scope may ask. Every request of one passes [`admit`], which refuses any route that it does not know.

use actix_web::dev::Payload;
use actix_web::http::{Method, StatusCode};
use actix_web::web::Data;
use actix_web::{FromRequest, HttpMessage, HttpRequest};
use futures_util::future::LocalBoxFuture;
use sealtrail_api::labels::Selector;
use sealtrail_api::tokens::Token;
use sealtrail_protocol::DeviceId;

use super::input;
use super::problem::{Problem, Result};
use crate::compromises;
use crate::reach::Reach;
use crate::state::State;
use crate::store::{Db, exports, findings, fleet};

/// Each of these routes narrows its own answer, by the caller's [`Reach`] or scope.
const NARROWED: [&str; 14] = [
    "comcs",
    "compromises",
    "devices",
    "entries",
    "events",
    "exports",
    "finding-groups",
    "findings",
    "frames",
    "holds",
    "metrics",
    "outages",
    "overview",
    "triage",
];

/// What lies outside the scope gets the same answer as what does not exist.
pub async fn admit(state: &State, scope: &Selector, method: &Method, path: &str) -> Result<()> {
    let segments: Vec<_> = path.strip_prefix("/api/v1/").unwrap_or(path).split('/').collect();
    let db = || state.store.acquire();
    let (is_within, absent) = match segments[..] {
        ["whoami" | "session" | "parcels"]
        | ["checkpoints"]
        | ["checkpoints", "latest"]
        | ["ledger", "inclusion" | "consistency"] => {
            return Ok(());
        }
        [list] if NARROWED.contains(&list) => return Ok(()),
        ["devices", id, ..] => {
            let id = parse(id)?;
            (has_device(&mut *db().await?, scope, id).await?, input::unknown_device(id))
        }
        ["findings", id, ..] => {
            let id = parse(id)?;
            let mut db = db().await?;
            let is_within = match findings::get(&mut db, state.seal(), id).await?.map(|found| found.device) {
                Some(Some(number)) => has_number(&mut db, scope, number).await?,
                Some(None) if method == Method::GET => true,
                Some(None) => return Err(of_the_fleet()),
                None => false,
            };
            (is_within, super::findings::absent(id))
        }
        ["exports", id, ..] => {
            let id = parse(id)?;
            let mut db = db().await?;
            let reach = Reach::of(&mut db, scope).await?;
            (exports::get(&mut db, reach.numbers(), id).await?.is_some(), super::exports::absent(id))
        }
        ["compromises", id] => {
            let id = parse(id)?;
            let mut db = db().await?;
            let is_within = match compromises::in_force(&mut db).await?.iter().find(|declared| declared.id == id) {
                Some(declared) => has_device(&mut db, scope, declared.declaration.device).await?,
                None => false,
            };
            (is_within, super::compromises::absent(id))
        }
        _ => return Err(of_the_fleet()),
    };
    if is_within { Ok(()) } else { Err(absent) }
}

fn of_the_fleet() -> Problem {
    Problem::new(StatusCode::FORBIDDEN, "This concerns the whole fleet, and needs a token with no scope.")
}

fn parse<T: std::str::FromStr>(id: &str) -> Result<T> {
    id.parse().map_err(|_| input::bad_path())
}

async fn has_device(db: &mut Db, scope: &Selector, id: DeviceId) -> Result<bool> {
    match fleet::with_id(db, &id.0).await? {
        Some(number) => has_number(db, scope, number).await,
        None => Ok(false),
    }
}

async fn has_number(db: &mut Db, scope: &Selector, device: i32) -> Result<bool> {
    Ok(Reach::only([device]).narrowed(db, scope).await?.has(device))
}

/// The devices of the caller's scope.
impl FromRequest for Reach {
    type Error = Problem;
    type Future = LocalBoxFuture<'static, Result<Self>>;

    fn from_request(request: &HttpRequest, _: &mut Payload) -> Self::Future {
        let state = request.app_data::<Data<State>>().expect("the app has its state").clone();
        let scope = request.extensions().get::<Token>().map(|token| token.scope.clone());
        Box::pin(async move {
            match scope.ok_or_else(|| Problem::new(StatusCode::UNAUTHORIZED, "Send a token."))? {
                scope if scope.is_empty() => Ok(Self::default()),
                scope => Ok(Self::of(&mut *state.store.acquire().await?, &scope).await?),
            }
        })
    }
}

/// Narrows a reach by a query's `labels`.
pub async fn filtered(state: &State, reach: Reach, labels: Option<&str>) -> Result<Reach> {
    let Some(labels) = labels else { return Ok(reach) };
    let selector = labels.parse().map_err(|why| Problem::bad_request(format!("`labels`: {why}.")))?;
    Ok(reach.narrowed(&mut *state.store.acquire().await?, &selector).await?)
}
