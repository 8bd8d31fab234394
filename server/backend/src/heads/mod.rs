//! Devices' heads: the backend's own with its proofs, and those that witnesses signed.
//!
//! A head is worked out when it is asked for, so the pipeline pays nothing for it. It is signed only if the sealed
//! verdicts are exactly as many as the sealed count of the device's leaves, and so never from whichever rows survive.

pub mod agreement;
mod entry_tree;
mod records;

use std::sync::Arc;

use sealtrail_api::heads::{HeadRequest, MOST_SUBJECTS, Subject};
use sealtrail_client::witnesses;
use sealtrail_verifier::head::{Head, Holdings, NameHash, NumberedLeaf, Proof, Scope, SignedHead};

use self::entry_tree::StoredTree;
use self::records::Records;
use crate::facts::Facts;
use crate::ledger::proofs;
use crate::now;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{findings, head};

/// A head of the backend's own, with what it takes to open it.
pub struct OwnHead {
    pub head: SignedHead,
    records: Records,
    tree: StoredTree,
}

impl OwnHead {
    /// `None` if the database's owner has changed what it would rest on.
    pub async fn sign(state: &State, device: &Device) -> anyhow::Result<Option<Self>> {
        let time = now() as u64;
        let mut db = state.store.begin_snapshot().await?;
        let checkpoint = proofs::latest_checkpoint(state, &mut db).await;
        let facts = Facts::of(state, &mut db, device).await?;
        let mismatches = findings::open_of_kind(&mut db, state.seal(), "ledger_mismatch", None).await?;
        let records = Records::read(state, &mut db, device, &facts.dossier).await?;
        db.rollback().await?;

        // After a loss the scrub counts again, so the count alone no longer shows it.
        let is_in_doubt = !facts.are_sound()
            || state.damage.may_touch(device.number)
            || mismatches.iter().any(|open| open.device.is_none_or(|number| number == device.number));
        let Some((checkpoint, records)) = checkpoint.ok().zip(records).filter(|_| !is_in_doubt) else {
            return Ok(None);
        };
        let size = checkpoint.size();
        let Some(tree) = StoredTree::read(state, device, &facts, size).await? else {
            return Ok(None);
        };
        let holdings = Holdings {
            entries: tree.root(),
            records: NumberedLeaf::chain(&records.own, size),
            namesakes: NumberedLeaf::chain(&records.namesakes, size),
        };
        let name = NameHash::of(device.name());
        let head = Head { checkpoint, device: device.id(), name, holdings, restores: Vec::new(), time };
        Ok(Some(Self { head: state.signers().ledger.sign_head(head), records, tree }))
    }

    /// `cuts` are the sizes of the ledger at earlier heads and checkpoints.
    pub async fn prove(&self, state: &State, device: &Device, scope: &Scope, cuts: &[u64]) -> anyhow::Result<Proof> {
        let size = self.head.size();
        let mut cuts: Vec<_> = cuts.iter().copied().filter(|cut| (1..size).contains(cut)).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let subtrees = self.tree.open(state, device, scope, &cuts).await?;
        let mut db = state.store.acquire().await?;
        let mut links = Vec::new();
        for cut in cuts {
            let hashes = proofs::if_provable(proofs::consistency_proof(&mut db, cut, size).await)?;
            links.extend(hashes.map(|hashes| (cut, hashes)));
        }
        let Records { own, namesakes } = self.records.clone();
        Ok(Proof { head: self.head.clone(), records: own, namesakes, subtrees, links })
    }
}

/// What the witnesses of the settings say of these devices, once they have caught up or `wait_ms` is over.
pub async fn witnessed(state: &State, devices: &[Arc<Device>], wait_ms: u32) -> anyhow::Result<Vec<SignedHead>> {
    let urls = state.config.witnesses.clone();
    if urls.is_empty() {
        return Ok(Vec::new());
    }
    let checkpoint = head::read(&mut *state.store.acquire().await?).await?.checkpoint;
    let mut heads = Vec::new();
    for devices in devices.chunks(MOST_SUBJECTS) {
        let subjects = devices.iter().map(|device| Subject { device: device.id(), name: NameHash::of(device.name()) });
        let request = HeadRequest { checkpoint: checkpoint.clone(), subjects: subjects.collect(), wait_ms };
        let urls = urls.clone();
        for reply in tokio::task::spawn_blocking(move || witnesses::ask_all(&urls, &request)).await? {
            match reply {
                Ok(reply) => heads.extend(reply.heads.into_iter().take(devices.len())),
                Err(error) => tracing::warn!("{error:#}"),
            }
        }
    }
    Ok(heads)
}
