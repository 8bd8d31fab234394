//! Fetching commitments ahead of time, so that entries verify with every ComC away.

use std::ops::Range;
use std::sync::Arc;

use sealtrail_api::tokens::Token;
use sealtrail_protocol::{Answer, Record, Request};
use sealtrail_verifier::false_answer::points_in;
use sealtrail_verifier::{Comcs, Reply};

use crate::comcs::Network;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{actions, commitments};

/// A run is checked as a whole whenever one of its indexes is needed, so runs are kept short.
const RUN: u32 = 128;

/// Stores all of them, or else gives a share for which no ComC gave a sound answer.
pub async fn prefetch(
    state: &State,
    admin: &Token,
    device: &Arc<Device>,
    indexes: Range<u32>,
) -> anyhow::Result<Option<u8>> {
    let Range { start, end } = indexes;
    let network = state.network();
    let asked = device.clone();
    let fetch_all = move || -> Result<Vec<_>, u8> {
        indexes
            .step_by(RUN as usize)
            .map(|first| fetch(&network, asked.record(), first, RUN.min(end - first)))
            .collect()
    };
    let runs = match tokio::task::spawn_blocking(fetch_all).await? {
        Ok(runs) => runs,
        Err(share) => return Ok(Some(share)),
    };
    let answers: Vec<_> = runs.iter().flatten().map(|answer| (device.number, &answer[..])).collect();
    let mut db = state.store.begin().await?;
    commitments::insert(&mut db, &answers).await?;
    actions::record(
        &mut db,
        state.seal(),
        admin,
        "fetch commitments",
        &format!("{device}, indexes {start} to {}", end - 1),
    )
    .await?;
    db.commit().await?;
    Ok(None)
}

/// The sound answers of all replicas, so that they cross-check each other later; or a share that gave none.
fn fetch(mut network: &Network, record: &Record, first: u32, count: u32) -> Result<Vec<Vec<u8>>, u8> {
    let request = Request::Commitments { device: record.id(), first, count, x: None };
    let subject = request.subject();
    let points = points_in(&subject, record);
    let mut shares = 1..=record.parameters().shares;
    let comcs: Vec<_> = shares.clone().flat_map(|share| network.trust.replicas(share)).collect();
    let mut answered = Vec::new();
    let mut answers = Vec::new();
    for (comc, reply) in comcs.iter().zip(network.ask(&request, &comcs)) {
        if let Reply::Answer(bytes) = reply
            && Answer::decode(&bytes)
                .is_ok_and(|answer| answer.check(comc.identity, comc.share, &subject, points).is_ok())
        {
            answered.push(comc.share);
            answers.push(bytes);
        }
    }
    shares.find(|share| !answered.contains(share)).map_or(Ok(answers), Err)
}
