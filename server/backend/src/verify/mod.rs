//! From queued entries to stored verdicts and findings. The decisions themselves are the verifier crate's.

pub mod archive;
mod evidence;
pub mod review;
pub mod segments;
mod settle;
pub mod silence;
pub mod stretch;
pub mod tally;
mod triage;
pub mod worker;

use std::sync::Arc;

use sealtrail_protocol::Claim;
use sealtrail_verifier::judge::Policy;
use sealtrail_verifier::{Judge, Judgement, Offline};

pub use self::settle::{Batch, settle};
use crate::state::State;
use crate::store::devices::Device;

/// Where a judge turns for answers.
pub enum Source {
    Comcs,
    Stored(Vec<Vec<u8>>),
}

/// Decides claims, each with its device, on a thread that may block.
pub async fn judge(
    state: &State,
    claims: Vec<(Claim, Arc<Device>)>,
    source: Source,
    policy: Policy,
) -> anyhow::Result<Judgement> {
    let network = state.network();
    let decide = move || {
        let (claims, devices): (Vec<_>, Vec<_>) = claims.into_iter().unzip();
        let record = |at: usize| devices[at].record();
        let policy = Policy { disputed: network.disputed(), ..policy };
        let judgement = match source {
            Source::Comcs => Judge::new(&network.trust, &mut &*network, &claims, record, policy).decide(&[]),
            Source::Stored(stored) => Judge::new(&network.trust, &mut Offline, &claims, record, policy).decide(&stored),
        };
        let accusations = judgement.false_answers.iter().map(|(answer, _)| answer.accusation);
        network.dispute(accusations.flat_map(|accusation| accusation.other.into_iter().chain([accusation.comc])));
        judgement
    };
    Ok(tokio::task::spawn_blocking(decide).await?)
}
