//! Where the entries lie, and compacting them.

use actix_web::web::{Data, Json};
use actix_web::{get, post};
use sealtrail_api::storage::{Compacted, Compaction, Storage};
use utoipa_actix_web::service_config::ServiceConfig;

use super::Shared;
use super::auth::{Admin, Reader};
use super::problem::{Problem, Result};
use crate::state::State;
use crate::storage::compaction::{self, Progress};
use crate::storage::upgrade;
use crate::store::actions;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_storage).service(compact);
}

/// The disk that the log takes, and how far a migration has got. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The sizes.", body = Storage)))]
#[get("/api/v1/storage")]
async fn get_storage(_: Reader, state: Data<State>) -> Result<Json<Storage>> {
    let mut db = state.store.acquire().await?;
    let space = state.log(&mut db).space().await?;
    Ok(Json(Storage {
        database_bytes: space.database as u64,
        hot_bytes: space.hot as u64,
        closed_bytes: space.closed as u64,
        loose_bytes: space.loose as u64,
        bucket_up: state.bucket.is_up(),
        migration: upgrade::progress(&mut db).await?,
    }))
}

/// Takes one step of compacting. Role: admin.
///
/// `sealtrail compact` calls it until `next` is null. The steps finish a migration, close every segment, move the
/// blocks that are old enough to the bucket, purge what was erased or has expired, and give the freed disk back. Any
/// step can be taken again.
#[utoipa::path(tag = "status", request_body = Compaction, responses((status = 200, description = "What it did.", body = Compacted)))]
#[post("/api/v1/storage/compaction")]
async fn compact(caller: Admin, shared: Data<Shared>, wanted: Json<Compaction>) -> Result<Json<Compacted>> {
    let state = shared.state.clone().into_inner();
    let progress = match &wanted.cursor {
        Some(cursor) => {
            Progress::of_cursor(cursor).ok_or_else(|| Problem::bad_request("`cursor` is not a step's `next`."))?
        }
        None => {
            actions::record(&mut *state.store.acquire().await?, state.seal(), &caller, "compact", "").await?;
            Progress::default()
        }
    };
    let _turn = shared.limits.compactions.take(&caller, 1).await?;
    // On the jobs' threads, so that it holds up no other request.
    let step = shared.runtime.spawn(async move { compaction::step(&state, progress).await });
    Ok(Json(step.await.map_err(anyhow::Error::from)??))
}
