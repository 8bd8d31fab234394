//! Whether the witnesses hold what the backend holds of one device. It is the backend's word: only an audit proves it.

use std::sync::Arc;

use sealtrail_verifier::head::{Head, SignedHead};
use serde::Serialize;
use utoipa::ToSchema;

use super::{OwnHead, witnessed};
use crate::state::State;
use crate::store::devices::Device;

/// How long the witnesses may take to catch up.
const WAIT_MS: u32 = 3000;

#[derive(Serialize, ToSchema)]
pub struct Agreement {
    /// The device's entries in the ledger. Absent if the ledger may have lost some, so that the backend signs no head.
    entries: Option<u64>,
    /// How many witnesses must agree.
    quorum: usize,
    /// Those of the backend's trust file that are in service.
    witnesses: Vec<Testimony>,
}

#[derive(Serialize, ToSchema)]
struct Testimony {
    name: String,
    operators_own: bool,
    stance: Stance,
    /// The entries under its head, and when it last saw the ledger.
    entries: Option<u64>,
    as_of: Option<u64>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum Stance {
    Agrees,
    /// It has not seen the newest entries yet.
    Behind,
    /// It holds entries that the backend does not.
    Differs,
    Away,
}

pub async fn agreement(state: &State, device: &Arc<Device>) -> anyhow::Result<Agreement> {
    // The witnesses first, so that none can hold more than the backend's own head.
    let heads = witnessed(state, std::slice::from_ref(device), WAIT_MS).await?;
    let own = OwnHead::sign(state, device).await?.map(|own| own.head);
    let trust = &state.network().trust;
    let in_service = trust.witnesses.iter().filter(|witness| !witness.retired && !witness.revoked);
    let witnesses = in_service.map(|witness| {
        let head = heads.iter().find(|head| head.signer() == witness.key && head.device == device.id());
        Testimony {
            name: witness.name.clone(),
            operators_own: witness.operators_own,
            stance: stance(head, own.as_ref()),
            entries: head.map(|head| entries(head)),
            as_of: head.map(|head| head.time),
        }
    });
    Ok(Agreement { witnesses: witnesses.collect(), entries: own.map(|own| entries(&own)), quorum: trust.quorum() })
}

fn entries(head: &Head) -> u64 {
    head.holdings.entries.map_or(0, |root| root.count)
}

fn stance(witness: Option<&SignedHead>, own: Option<&SignedHead>) -> Stance {
    match (witness, own) {
        (None, _) => Stance::Away,
        (Some(witness), Some(own)) if witness.holdings.entries == own.holdings.entries => Stance::Agrees,
        (Some(witness), Some(own)) if witness.size() < own.size() && entries(witness) < entries(own) => Stance::Behind,
        _ => Stance::Differs,
    }
}
