//! Whether the keys behind a bundle still count under the checker's trust file.

use anyhow::anyhow;
use sealtrail_protocol::Registration;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::ledger::Checkpoint;
use sealtrail_verifier::{Caveat, KeyRole, Standing, Trust, TrustError};

use crate::bag::SIGNATURE;
use crate::fault::Stop;
use crate::head::Head;

/// A copy in which a pin also admits those among `all` that its device replaced, by their signed registrations.
pub fn admitting_predecessors(trust: &Trust, all: &[Registration]) -> Trust {
    let find = |id| all.iter().find(|registration| registration.record().id() == id);
    let mut admitting = trust.clone();
    for (name, pinned) in &trust.pins {
        let lineage = std::iter::successors(find(*pinned), |later| find(later.profile().replaces?));
        for earlier in lineage.take(all.len()).skip(1) {
            admitting.earlier_pins.entry(name.clone()).or_default().insert(earlier.record().id());
        }
    }
    admitting
}

/// `held` is the checker's own checkpoint, which the bundle's is proven to extend.
pub fn check(
    trust: &Trust,
    head: &Head,
    export_key: PublicKey,
    held: Option<&Checkpoint>,
) -> Result<Vec<Caveat>, Stop> {
    let caveats = [exporter(trust, head, export_key)?, ledger(trust, head)?, provisioner(trust, head, held)?];
    Ok(caveats.into_iter().flatten().collect())
}

/// A key that the trust file does not list at all is the caller's to report.
fn exporter(trust: &Trust, head: &Head, key: PublicKey) -> Result<Option<Caveat>, Stop> {
    let is_from_before = |standing| matches!(standing, Standing::RetiredAfter(last) if trust.is_earlier_ledger(head.checkpoint.origin(), last.origin()));
    match trust.export_keys.iter().find(|trusted| trusted.key == key).map(|trusted| trusted.standing()) {
        None | Some(Standing::InService) => Ok(None),
        Some(Standing::Revoked) => {
            Err(Stop::Unusable(anyhow!("the export key {key} signed it, and is revoked. Ask for a new export")))
        }
        Some(standing) if standing.reaches(&head.checkpoint) || is_from_before(standing) => {
            Ok(Some(Caveat::RetiredKey { role: KeyRole::Export, key: key.to_string() }))
        }
        Some(standing) => Err(Stop::fault(
            SIGNATURE,
            format_args!("the export key {key} was {standing}, and this bundle's checkpoint is not from before that"),
        )),
    }
}

fn ledger(trust: &Trust, head: &Head) -> Result<Option<Caveat>, Stop> {
    match Checkpoint::verify(head.checkpoint.note().as_bytes(), trust) {
        Ok(checkpoint) => Ok(checkpoint.caveat(trust)),
        Err(error) => Err(Stop::Unusable(anyhow!("{error}. Ask for a new export"))),
    }
}

fn provisioner(trust: &Trust, head: &Head, held: Option<&Checkpoint>) -> Result<Option<Caveat>, Stop> {
    let standing = trust.accept(&head.registration)?;
    let Standing::RetiredAfter(last) = standing else { return Ok(None) };
    if head.registered_at >= last.size() {
        let key = head.registration.provisioner();
        return Err(TrustError::ProvisionerOutOfService { key, standing: standing.to_string() }.into());
    }
    let is_linked = head.checkpoints().any(|linked| linked.is_same_tree(last));
    let is_held = held.is_some_and(|held| head.registered_at < held.size());
    Ok((!is_linked && !is_held).then_some(Caveat::UnprovenRegistration))
}
