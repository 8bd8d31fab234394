//! Small steps that ask somebody else: the files of keys, the ComCs, the witnesses, and the timestamp authority.

use sealtrail_api::heads::{HeadRequest, Subject};
use sealtrail_client::witnesses;
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::head::NameHash;
use sha2::{Digest, Sha256};

use crate::ledger::Commit;
use crate::outages::Part;
use crate::state::State;
use crate::store::{checkpoints, findings};

/// Takes up a changed trust file, directory of ComCs, ledger key or export key.
pub async fn reload(state: &State) -> anyhow::Result<()> {
    state.refresh_network()?;
    if state.refresh_signers()? {
        // Signs the present checkpoint with the new key, which is how `sealtrail rotate` learns of it.
        Commit::begin(state).await?.finish().await?;
    }
    Ok(())
}

/// Asks each ComC how it stands, and learns which ComCs other backends have found in a false answer.
pub async fn probe(state: &State) -> anyhow::Result<()> {
    let network = state.network();
    let prober = network.clone();
    tokio::task::spawn_blocking(move || prober.probe()).await?;
    for (accusation, _) in findings::open_accusations(&mut *state.store.acquire().await?).await? {
        network.dispute(accusation.other.into_iter().chain([accusation.comc]));
    }
    Ok(())
}

/// Asks each witness whether it still follows the ledger. It may take `wait_ms` to look once more.
pub async fn probe_witnesses(state: &State, wait_ms: u32) -> anyhow::Result<()> {
    let urls = state.config.witnesses.clone();
    // The head of a device that cannot exist shows the witness's key and its clock.
    let nobody = Subject { device: DeviceId([0; 16]), name: NameHash::of("") };
    let request = HeadRequest { subjects: vec![nobody], wait_ms, checkpoint: None };
    let replies = tokio::task::spawn_blocking(move || witnesses::ask_all(&urls, &request)).await?;
    for (url, reply) in state.config.witnesses.iter().zip(replies) {
        if let Ok(reply) = &reply {
            state.witness_replies.write().expect("no holder panics").insert(url.to_string(), reply.clone());
        }
        let failure = match reply {
            Ok(reply) => reply.stalled.map(|why| format!("the witness at {url}: {why}")),
            Err(error) => Some(format!("{error:#}")),
        };
        state.failures.note(Part::Witness, &url.to_string(), failure);
    }
    Ok(())
}

/// Has the latest published checkpoint stamped by the configured authority.
pub async fn stamp(state: &State) -> anyhow::Result<()> {
    let latest = checkpoints::newest(&mut *state.store.acquire().await?, i64::MAX, 1).await?.pop();
    let unstamped = latest.filter(|latest| latest.timestamp_token.is_none());
    let Some((checkpoint, url)) = unstamped.zip(state.config.tsa_url.clone()) else { return Ok(()) };
    let hash = Sha256::digest(&checkpoint.note).into();
    let ask =
        move || sealtrail_bundle::timestamp::request(&hash, |query| sealtrail_client::authority::ask(&url, query));
    let token = tokio::task::spawn_blocking(ask).await??;
    Ok(checkpoints::add_timestamp(&mut *state.store.acquire().await?, checkpoint.size, &token).await?)
}
