//! Sealing a database that is new, that comes from schema 1, or whose seal key was lost.
//!
//! It takes rows as they stand, so it happens only at a start, and it names the tokens that it admits.

mod verdicts;

use std::collections::HashMap;

use anyhow::{bail, ensure};
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::ledger::Leaf;

use crate::now;
use crate::state::State;
use crate::store::head::{self, Sealing};
use crate::store::leaves::LeafRow;
use crate::store::seal::Seal;
use crate::store::summaries::{self, Summary};
use crate::store::{Db, actions, cursors, devices, dossiers, findings, fleet, leaves, queue, schema, tokens};

const DEVICES_AT_ONCE: i64 = 1000;

pub async fn adopt(state: &State) -> anyhow::Result<()> {
    let _alone = state.store.exclusive().await?;
    let seal = state.seal();
    let mut db = state.store.acquire().await?;
    let sealing = head::sealing(&mut db, seal).await?;
    match sealing {
        Sealing::OtherKey => bail!("the setting `seal_key`: {}", schema::OTHER_KEY),
        Sealing::Adopted => {
            if actions::predates_seals(&mut db).await? {
                actions::adopt(&mut db, seal).await?;
            }
            return Ok(head::name_key(&mut db, seal).await?);
        }
        Sealing::VerdictsOnly | Sealing::NoKey => {}
    }
    ensure!(
        !tokens::newest(&mut db, seal, i64::MAX, i64::MAX).await?.iter().any(|token| token.is_sound),
        "this key has sealed the database, and somebody has changed the seal of its head. Restore a backup, or \
         follow the steps for a lost seal key"
    );
    if sealing == Sealing::NoKey {
        verdicts::reseal(state, &mut db).await?;
    }

    // A crash before this commits leaves the database unadopted, and the verdicts keep their new seals.
    let mut db = state.store.begin().await?;
    let head = head::lock(&mut db).await?;
    adopt_devices(&mut db, seal, head.size).await?;
    findings::adopt(&mut db, seal).await?;
    queue::adopt(&mut db, seal).await?;
    cursors::adopt(&mut db, seal).await?;
    actions::adopt(&mut db, seal).await?;
    admit_tokens(&mut db, seal, head.size == 0).await?;
    head::mark_adopted(&mut db, seal, head.position).await?;
    head::name_key(&mut db, seal).await?;
    Ok(db.commit().await?)
}

async fn admit_tokens(db: &mut Db, seal: &Seal, is_new: bool) -> anyhow::Result<()> {
    for stored in tokens::adopt(db, seal).await? {
        if stored.refusal(now()).is_some() {
            continue;
        }
        let detail = stored.token.to_string();
        if is_new {
            tracing::info!("admitted {detail}");
        } else {
            tracing::warn!("admitted {detail} as it stood in the database; revoke it if you do not know it");
            actions::record_own(db, seal, "admit token", &detail).await?;
        }
    }
    Ok(())
}

/// What the registrations in the ledger say.
#[derive(Default)]
struct Registered {
    leaves: HashMap<Vec<u8>, i64>,
    successors: HashMap<DeviceId, DeviceId>,
}

impl Registered {
    async fn read(db: &mut Db, size: i64) -> anyhow::Result<Self> {
        let mut registered = Self::default();
        for (number, leaf) in leaves::between(db, 0, size).await?.iter().filter_map(LeafRow::decode) {
            let Leaf::Registration(bytes) = leaf else { continue };
            let Ok(registration) = Registration::decode(&bytes) else { continue };
            if let Some(old) = registration.profile().replaces {
                registered.successors.insert(old, registration.record().id());
            }
            registered.leaves.insert(bytes, number as i64);
        }
        Ok(registered)
    }
}

/// Whether the leaves are the ledger's own is left to its scrub. One past the ledger's end would escape that.
async fn adopt_devices(db: &mut Db, seal: &Seal, size: i64) -> anyhow::Result<()> {
    let registered = Registered::read(db, size).await?;
    let mut after = 0;
    loop {
        let numbers = fleet::numbers(db, after, DEVICES_AT_ONCE).await?;
        let Some(&last) = numbers.last() else { return Ok(()) };
        after = last;

        let devices = devices::read(db, &[], &numbers).await?;
        let mut dossiers = dossiers::load(db, seal, &Vec::from_iter(&devices)).await?;
        for device in &devices {
            let mut dossier = dossiers.remove(&device.number).unwrap_or_default();
            dossier.registration_leaf = registered.leaves.get(&device.registration.encode()).copied();
            dossier.replaced_by = registered.successors.get(&device.id()).copied();
            dossier.is_sound =
                dossier.registration_leaf.is_some() && dossier.leaves.iter().all(|row| (0..size).contains(&row.leaf));
            if dossier.is_sound {
                dossiers::update(db, seal, device, &dossier).await?;
            }
        }
        let summaries = summaries::load(db, seal, &numbers).await?.into_values();
        let adopted: Vec<_> = summaries.map(|summary| Summary { is_sound: true, ..summary }).collect();
        summaries::update(db, seal, &adopted).await?;
    }
}
