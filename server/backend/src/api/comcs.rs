//! How the ComCs stand, and fetching commitments from them ahead of time.

use std::collections::HashMap;

use actix_web::web::{self, Data, Json, Path};
use actix_web::{get, post};
use sealtrail_api::devices::IndexRun;
use sealtrail_protocol::{Answer, Record, Request};
use sealtrail_verifier::false_answer::points_in;
use sealtrail_verifier::{Comcs, Mode, Reply, TrustedComc};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_actix_web::service_config::ServiceConfig;

use super::Limits;
use super::auth::{Admin, Reader};
use super::input::{self, DevicePath};
use super::problem::{Problem, Result};
use crate::comcs::Network;
use crate::state::State;
use crate::store::commitments;

/// A run is checked as a whole whenever one of its indexes is needed, so runs are kept short.
const RUN: u32 = 128;
const MAX_PREFETCH: u32 = 1024;

pub fn routes(config: &mut ServiceConfig) {
    config.service(list_comcs).service(prefetch_commitments);
}

#[derive(Serialize, ToSchema)]
struct ComcView {
    name: String,
    identity: String,
    share: u8,
    /// From the trust file, and never from the ComC's own word.
    mode: Mode,
    /// Whether the trust file holds its quote.
    attested: bool,
    retired: bool,
    reachable: bool,
    /// Why it is not reachable.
    error: Option<String>,
    /// The round trip of the last probe.
    delay_ms: Option<f64>,
    period: Option<u32>,
    periods_left: Option<u32>,
    devices: Option<u32>,
    /// Open findings that accuse it, or that cannot tell it from its replica.
    false_commitments: i64,
}

#[derive(Serialize, ToSchema)]
struct ComcList {
    comcs: Vec<ComcView>,
    burnt_shares: Vec<u8>,
    /// What an operator should see to, in sentences.
    warnings: Vec<String>,
}

/// Each ComC of the trust file, as this backend last found it. Role: reader.
#[utoipa::path(tag = "status", responses((status = 200, description = "The ComCs.", body = ComcList)))]
#[get("/api/v1/comcs")]
async fn list_comcs(_: Reader, state: Data<State>) -> Result<Json<ComcList>> {
    let query = sqlx::query_as(
        "SELECT comc, count(*) FROM findings,
             unnest(ARRAY[detail ->> 'comc', CASE WHEN detail ->> 'singled_out' = 'false' THEN detail ->> 'other' END]) comc
         WHERE kind = 'false_commitment' AND resolved IS NULL AND comc IS NOT NULL GROUP BY comc",
    );
    let accused: HashMap<String, i64> = query.fetch_all(&state.db).await?.into_iter().collect();
    let network = state.network();
    let view = |comc: &TrustedComc| {
        let health = network.health(comc.identity);
        let status = health.as_ref().and_then(|health| health.status.as_ref());
        let unlisted = || (!comc.retired).then(|| "The ComC directory gives no address for it.".into());
        ComcView {
            name: comc.name.clone(),
            identity: comc.identity.into(),
            share: comc.share,
            mode: comc.mode,
            attested: comc.attestation.is_some(),
            retired: comc.retired,
            reachable: health.as_ref().is_some_and(|health| health.error.is_none()),
            error: health.as_ref().map_or_else(unlisted, |health| health.error.clone()),
            delay_ms: health.as_ref().and_then(|health| health.delay).map(|delay| delay.as_secs_f64() * 1000.0),
            period: status.map(|status| status.period),
            periods_left: status.map(|status| status.periods_left),
            devices: status.map(|status| status.devices),
            false_commitments: accused.get(&comc.identity.to_string()).copied().unwrap_or(0),
        }
    };
    let (comcs, burnt_shares) =
        (network.trust.comcs.iter().map(view).collect(), network.trust.burnt_shares.iter().copied().collect());
    Ok(Json(ComcList { comcs, burnt_shares, warnings: network.warnings() }))
}

/// Fetches and stores commitments, so that entries at these indexes verify with every ComC away. Role: admin.
///
/// ESEM's commitments depend on the entry, and cannot be fetched ahead.
#[utoipa::path(tag = "devices", params(DevicePath), request_body = IndexRun, responses((status = 200, description = "What is stored now.", body = IndexRun)))]
#[post("/api/v1/devices/{id}/commitments")]
async fn prefetch_commitments(
    caller: Admin,
    state: Data<State>,
    limits: Data<Limits>,
    path: Path<DevicePath>,
    run: Json<IndexRun>,
) -> Result<Json<IndexRun>> {
    let (device, IndexRun { first_index, count }) = (input::device(&state, path.id).await?, run.into_inner());
    let parameters = device.parameters();
    if parameters.scheme.table().is_some() {
        return Err(Problem::conflict("ESEM's commitments depend on the entry, and cannot be fetched ahead."));
    }
    let end = first_index
        .checked_add(count)
        .filter(|end| (1..=MAX_PREFETCH).contains(&count) && *end <= parameters.index_limit);
    let end = end.ok_or_else(|| {
        Problem::bad_request(format!("Ask for 1 to {MAX_PREFETCH} indexes below {}.", parameters.index_limit))
    })?;
    let _turn = input::turn(&limits.heavy_reads).await?;
    let (network, asked) = (state.network(), device.clone());
    let fetch = move || {
        (first_index..end)
            .step_by(RUN as usize)
            .map(|first| fetch(&network, asked.record(), first, RUN.min(end - first)))
            .collect()
    };
    let runs: Result<Vec<_>> = web::block(fetch).await.map_err(anyhow::Error::from)?;
    let answers = runs?.concat();

    let mut db = state.db.begin().await?;
    commitments::insert(&mut db, &answers.iter().map(|answer| (device.number, &answer[..])).collect::<Vec<_>>())
        .await?;
    caller.record(&mut db, "fetch commitments", &format!("{device}, indexes {first_index} to {}", end - 1)).await?;
    db.commit().await?;
    Ok(Json(IndexRun { first_index, count }))
}

/// The sound answers of all replicas, so that they cross-check each other later.
fn fetch(mut network: &Network, record: &Record, first: u32, count: u32) -> Result<Vec<Vec<u8>>> {
    let request = Request::Commitments { device: record.id(), first, count, x: None };
    let (subject, shares, trust) = (request.subject(), 1..=record.parameters().shares, &network.trust);
    let comcs: Vec<_> = shares.clone().flat_map(|share| trust.replicas(share)).collect();
    let sound = |(comc, reply): (&&TrustedComc, Reply)| {
        let Reply::Answer(bytes) = reply else { return None };
        Answer::decode(&bytes).ok()?.check(comc.identity, comc.share, &subject, points_in(&subject, record)).ok()?;
        Some((comc.share, bytes))
    };
    let (answered, answers): (Vec<_>, Vec<_>) =
        comcs.iter().zip(network.ask(&request, &comcs)).filter_map(sound).unzip();
    match shares.clone().find(|share| !answered.contains(share)) {
        Some(share) => Err(Problem::unavailable(format!("No ComC of share {share} gave a sound answer."))),
        None => Ok(answers),
    }
}
