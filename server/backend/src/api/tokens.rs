//! Tokens.

use actix_web::web::{Data, Json, Path, Query};
use actix_web::{HttpResponse, delete, get, post};
use sealtrail_api::labels::MOST_LABELS;
use sealtrail_api::tokens::{CreatedToken, NewToken, Role, Token, TokenPage};

use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::{Admin, Anyone};
use super::input::{self, Newest};
use super::problem::{Problem, Result};
use crate::now;
use crate::state::State;
use crate::store::actions;
use crate::store::tokens::{self, StoredToken};

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_own_token).service(list_tokens).service(create_token).service(revoke_token);
}

/// The caller's own token. Any role.
#[utoipa::path(tag = "tokens", responses((status = 200, description = "The token.", body = Token)))]
#[get("/api/v1/whoami")]
async fn get_own_token(caller: Anyone) -> Json<Token> {
    Json(caller.0)
}

/// Lists tokens, and the sessions that have not ended, newest first. Their secrets are not stored. Role: admin.
#[utoipa::path(tag = "tokens", params(Newest), responses((status = 200, description = "A page.", body = TokenPage)))]
#[get("/api/v1/tokens")]
async fn list_tokens(_: Admin, state: Data<State>, page: Query<Newest>) -> Result<Json<TokenPage>> {
    let (before, size) = page.bounds()?;
    let stored = tokens::newest(&mut *state.store.acquire().await?, state.seal(), before, size).await?;
    // One whose seal does not hold never counted.
    let view = |StoredToken { token, is_sound }| Token {
        revoked: token.revoked.or((!is_sound).then_some(token.created)),
        ..token
    };
    let next = input::next(&stored, size, |last| last.token.id);
    let shown = stored.into_iter().filter(|stored| !stored.token.session || stored.refusal(now()).is_none());
    Ok(Json(TokenPage { next, tokens: shown.map(view).collect() }))
}

/// Makes a token. Role: admin.
#[utoipa::path(tag = "tokens", request_body = NewToken, responses((status = 201, description = "The token.", body = CreatedToken)))]
#[post("/api/v1/tokens")]
async fn create_token(caller: Admin, state: Data<State>, new: Json<NewToken>) -> Result<HttpResponse> {
    if sealtrail_protocol::registration::check_name(&new.name).is_err() {
        return Err(Problem::bad_request(
            "`name` is 1 to 128 bytes, with no control character and no space at either end.",
        ));
    }
    if new.expires_in_seconds == Some(0) {
        return Err(Problem::bad_request("`expires_in_seconds` is at least 1."));
    }
    if new.scope.labels().len() > MOST_LABELS {
        return Err(Problem::bad_request(format!("`scope` may have {MOST_LABELS} labels.")));
    }
    if new.role == Role::Witness && !new.scope.is_empty() {
        return Err(Problem::bad_request("A witness reads the whole ledger, so its token can have no `scope`."));
    }
    let mut db = state.store.begin().await?;
    let created = tokens::create(&mut db, Some(state.seal()), &new).await?;
    actions::record(&mut db, state.seal(), &caller, "create token", &created.token.to_string()).await?;
    db.commit().await?;
    Ok(HttpResponse::Created().json(created))
}

/// Revokes a token. Role: admin.
#[utoipa::path(tag = "tokens", responses((status = 204, description = "It is revoked.")))]
#[delete("/api/v1/tokens/{id}")]
async fn revoke_token(caller: Admin, state: Data<State>, id: Path<i64>) -> Result<HttpResponse> {
    let mut db = state.store.begin().await?;
    let token = tokens::revoke(&mut db, state.seal(), *id).await?;
    let name = token.ok_or_else(|| Problem::not_found(format!("There is no token {id}.")))?.name;
    actions::record(&mut db, state.seal(), &caller, "revoke token", &format!("{name} (token {id})")).await?;
    db.commit().await?;
    Ok(HttpResponse::NoContent().finish())
}
