//! Health, metrics, and the fleet at a glance.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get};
use sealtrail_api::diagnosis::Diagnosis;
use sealtrail_api::tokens::Role;
use sealtrail_protocol::record::MAX_SHARES;
use sealtrail_verifier::Mode;
use sealtrail_verifier::finding::Counts;
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::{Lister, Reader};
use super::problem::{Problem, Result};
use crate::diagnosis::{self, Readings};
use crate::ledger::proofs;
use crate::outages::{self, Outage};
use crate::reach::Reach;
use crate::state::State;
use crate::store::events::{self, Hour};
use crate::store::{findings, queue};
use crate::{fleet, health, jobs, now};

pub fn routes(config: &mut ServiceConfig) {
    config
        .service(get_health)
        .service(get_readiness)
        .service(get_metrics)
        .service(get_overview)
        .service(list_outages)
        .service(get_diagnosis);
}

#[derive(Serialize, ToSchema)]
struct Health {
    version: &'static str,
}

const HEALTH: Health = Health { version: env!("CARGO_PKG_VERSION") };

/// Whether the process runs. No token.
#[utoipa::path(tag = "status", responses((status = 200, description = "It runs.", body = Health)))]
#[get("/api/v1/health")]
async fn get_health() -> Json<Health> {
    Json(HEALTH)
}

/// Whether the database takes writes. No token.
///
/// A backend whose ComCs are away is still ready: it stores entries, which wait as pending.
#[utoipa::path(tag = "status", responses(
    (status = 200, description = "It can take requests.", body = Health),
    (status = 503, description = "The database is away, full or read-only.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/health/ready")]
async fn get_readiness(state: Data<State>) -> Result<Json<Health>> {
    state.readiness.check(&state.store).await.map_err(Problem::unavailable)?;
    Ok(Json(HEALTH))
}

/// Prometheus metrics. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "OpenMetrics text.", body = String, content_type = "application/openmetrics-text")))]
#[get("/api/v1/metrics")]
async fn get_metrics(_: Reader, reach: Reach, state: Data<State>) -> Result<HttpResponse> {
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(health::metrics(&state, &reach).await?))
}

#[derive(Serialize, ToSchema)]
struct Overview {
    /// The backend's clock.
    now: i64,
    devices: i64,
    /// How many devices are in each state.
    device_states: BTreeMap<String, i64>,
    /// From the stored summaries, which the scrub keeps true.
    verdicts: Counts,
    /// When the entry that has waited longest was received.
    oldest_pending: Option<i64>,
    /// How many findings of each kind are open, and not explained.
    open_findings: BTreeMap<String, i64>,
    /// How many of those nobody has acknowledged.
    unhandled_findings: i64,
    /// The last 24 hours, oldest first. They are counted for the whole fleet, so a token with a scope gets none.
    hours: Vec<Hour>,
    /// The weakest mode of any ComC in the trust file.
    comc_mode: Mode,
    checkpoint: super::ledger::CheckpointView,
}

/// The fleet at a glance. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The overview.", body = Overview)))]
#[get("/api/v1/overview")]
async fn get_overview(_: Reader, reach: Reach, state: Data<State>) -> Result<Json<Overview>> {
    let now = now();
    let mut db = state.store.begin_snapshot().await?;
    let backlog = queue::backlog(&mut db, reach.numbers()).await?;
    let (devices, verdicts) = fleet::totals(&state, &mut db, &reach, backlog.entries).await?;
    Ok(Json(Overview {
        now,
        devices,
        device_states: fleet::states(&state, &mut db, &reach).await?,
        verdicts,
        oldest_pending: backlog.oldest,
        open_findings: findings::open_by_kind(&mut db, reach.numbers()).await?,
        unhandled_findings: findings::count_unhandled(&mut db, reach.numbers()).await?,
        hours: if reach.numbers().is_none() { events::last_day(&mut db, now).await? } else { Vec::new() },
        comc_mode: state.network().trust.mode(MAX_SHARES),
        checkpoint: (&proofs::latest_checkpoint(&state, &mut db).await?).into(),
    }))
}

/// The ComCs, witnesses, sinks and bucket that are away just now, the gravest first. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The outages.", body = [Outage])))]
#[get("/api/v1/outages")]
async fn list_outages(caller: Reader, state: Data<State>) -> Json<Vec<Outage>> {
    Json(outages::current(&state, &caller))
}

/// What is wrong with the installation, and what to do, as `sealtrail doctor` shows it. Role: reader or provisioner.
#[utoipa::path(tag = "status", responses((status = 200, description = "The checks.", body = Diagnosis)))]
#[get("/api/v1/diagnosis")]
async fn get_diagnosis(caller: Lister, state: Data<State>, limits: Data<Limits>) -> Result<Json<Diagnosis>> {
    let _turn = limits.heavy_reads.take(&caller, 1).await?;
    jobs::look_again(&state).await?;
    let mut checks = diagnosis::checks(&state, &Readings::take(&state).await?);
    if caller.role != Role::Admin {
        checks.iter_mut().for_each(|check| check.cause = None);
    }
    Ok(Json(Diagnosis { now: now(), trust: state.network().trust.common_fingerprint(), checks }))
}
