//! Health, metrics, and the fleet at a glance.

use std::collections::BTreeMap;

use actix_web::web::{Data, Json};
use actix_web::{HttpResponse, get};
use sealtrail_protocol::record::MAX_SHARES;
use sealtrail_verifier::Mode;
use sealtrail_verifier::finding::Counts;
use serde::Serialize;
use sqlx::PgConnection;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::auth::Reader;
use super::problem::Result;
use crate::ledger::{compromises, tree};
use crate::now;
use crate::state::State;

const HOUR: i64 = 3_600_000;

pub fn routes(config: &mut ServiceConfig) {
    config.service(get_health).service(get_readiness).service(get_metrics).service(get_overview);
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

/// Whether the database answers. No token.
///
/// A backend whose ComCs are away is still ready: it stores entries, which wait as pending.
#[utoipa::path(tag = "status", responses(
    (status = 200, description = "It can take requests.", body = Health),
    (status = 503, description = "The database is away.", body = sealtrail_api::Problem, content_type = "application/problem+json"),
))]
#[get("/api/v1/health/ready")]
async fn get_readiness(state: Data<State>) -> Result<Json<Health>> {
    sqlx::query("SELECT FROM head").execute(&state.db).await?;
    Ok(Json(HEALTH))
}

/// Prometheus metrics. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "OpenMetrics text.", body = String, content_type = "application/openmetrics-text")))]
#[get("/api/v1/metrics")]
async fn get_metrics(_: Reader, state: Data<State>) -> Result<HttpResponse> {
    let (metrics, network, mut db) = (&state.metrics, state.network(), state.db.acquire().await?);
    metrics.pending.set(backlog(&mut db).await?.0);
    metrics.ledger_size.set(sqlx::query_scalar("SELECT size FROM head").fetch_one(&mut *db).await?);
    let open = open_findings(&mut db).await?;
    metrics.open_findings.clear();
    open.into_iter().for_each(|(kind, count)| _ = metrics.open_findings.get_or_create(&[("kind", kind)]).set(count));
    metrics.comc_up.clear();
    for comc in network.trust.comcs.iter().filter(|comc| !comc.retired) {
        let is_up = network.health(comc.identity).is_some_and(|health| health.error.is_none());
        metrics.comc_up.get_or_create(&[("comc", format!("{}-{:.8}", comc.share, comc.identity))]).set(is_up.into());
    }
    Ok(HttpResponse::Ok()
        .content_type("application/openmetrics-text; version=1.0.0; charset=utf-8")
        .body(metrics.render()))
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
    /// How many findings of each kind are open.
    open_findings: BTreeMap<String, i64>,
    /// The last 24 hours, oldest first.
    hours: Vec<Hour>,
    /// The weakest mode of any ComC in the trust file.
    comc_mode: Mode,
    checkpoint: super::ledger::CheckpointView,
}

/// The entries decided in one hour.
#[derive(Serialize, ToSchema, sqlx::FromRow)]
struct Hour {
    start: i64,
    verified: i64,
    tampered: i64,
}

/// The fleet at a glance. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The overview.", body = Overview)))]
#[get("/api/v1/overview")]
async fn get_overview(_: Reader, state: Data<State>) -> Result<Json<Overview>> {
    let (now, network, mut db) = (now(), state.network(), state.db.acquire().await?);
    let totals = sqlx::query_as(
        "SELECT count(*), coalesce(sum(verified), 0)::bigint, coalesce(sum(tampered), 0)::bigint FROM progress",
    );
    let (devices, verified, tampered): (i64, i64, i64) = totals.fetch_one(&mut *db).await?;
    let (pending, oldest_pending) = backlog(&mut db).await?;
    let tainted = compromises::affected_in_fleet(&state, &mut db).await?;
    let hours = sqlx::query_as(
        "SELECT start, coalesce(verified, 0) verified, coalesce(tampered, 0) tampered
         FROM generate_series($1, $1 + 23 * $2, $2) start LEFT JOIN (
             SELECT time / $2 * $2 AS start, sum(count - tampered) verified, sum(tampered) tampered
             FROM events WHERE time >= $1 AND body IS NULL GROUP BY 1) decided USING (start) ORDER BY start",
    );
    Ok(Json(Overview {
        now,
        devices,
        device_states: super::devices::states(&state, &mut db).await?,
        verdicts: super::devices::counts(verified, pending, tampered, tainted),
        oldest_pending,
        open_findings: open_findings(&mut db).await?,
        hours: hours.bind((now / HOUR - 23) * HOUR).bind(HOUR).fetch_all(&mut *db).await?,
        comc_mode: network.trust.mode(MAX_SHARES),
        checkpoint: (&tree::latest_checkpoint(&state, &mut db).await?).into(),
    }))
}

async fn backlog(db: &mut PgConnection) -> sqlx::Result<(i64, Option<i64>)> {
    sqlx::query_as("SELECT coalesce(sum(size), 0), min(oldest) FROM work").fetch_one(db).await
}

async fn open_findings(db: &mut PgConnection) -> sqlx::Result<BTreeMap<String, i64>> {
    let rows = sqlx::query_as("SELECT kind, count(*) FROM findings WHERE resolved IS NULL GROUP BY kind")
        .fetch_all(db)
        .await?;
    Ok(rows.into_iter().collect())
}
