//! Giving replicas their parcels, and finding the devices that they lack.

use std::sync::Arc;

use sealtrail_comc_client::{Client, Error, Parcel};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::TrustedComc;
use tokio::task::spawn_blocking;

use crate::comcs::Link;
use crate::state::State;
use crate::store::{fleet, parcels};

const DEVICES_AT_ONCE: i64 = 1000;
/// Each costs a round trip, and the cure is the same for any number.
const MOST_SOUGHT: usize = 100;

pub async fn step(state: &State) -> anyhow::Result<()> {
    let network = state.network();
    let targets = parcels::targets(&mut *state.store.acquire().await?).await?;
    for comc in &network.trust.comcs {
        let Some((link, held)) = network.answering(comc.identity) else { continue };
        let _turn = link.inventory_turn.lock().await;
        let is_due = link.inventory().is_due(held);
        let has_parcels = targets.iter().any(|target| *target == comc.channel_key);
        let has_refused = link.inventory().refusal.is_some();
        if has_parcels && (is_due || !has_refused) {
            deliver_parcels(state, comc, &link).await?;
        }
        if is_due || has_parcels && !has_refused {
            take_inventory(state, comc, &link, held).await?;
        }
    }
    Ok(())
}

async fn deliver_parcels(state: &State, comc: &TrustedComc, link: &Arc<Link>) -> anyhow::Result<()> {
    let (mut after, mut delivered, mut refusal) = (Vec::new(), 0, None);
    loop {
        let waiting = parcels::waiting(&mut *state.store.acquire().await?, &comc.channel_key, &after).await?;
        let Some(last) = waiting.last() else { break };
        after.clone_from(&last.device);
        let mut taken = Vec::new();
        for parcels::Waiting { device, parcel } in waiting {
            let link = link.clone();
            match spawn_blocking(move || deliver(&link.client, &parcel)).await? {
                Ok(()) => taken.push(device),
                // The probe tells of that, and the parcels wait.
                Err(error) if error.is_away() => return Ok(()),
                Err(error) => refusal = Some(error.to_string()),
            }
        }
        delivered += taken.len();
        parcels::remove(&mut *state.store.acquire().await?, &comc.channel_key, &taken).await?;
    }
    if delivered > 0 {
        tracing::info!(comc = comc.name, parcels = delivered, "the ComC has the devices that were enrolled without it");
    }
    if let Some(why) = refusal.as_ref().filter(|_| link.inventory().refusal != refusal) {
        tracing::warn!(comc = comc.name, "it does not take its parcels, so it needs a handover: {why}");
    }
    link.inventory().refusal = refusal;
    Ok(())
}

/// A parcel that it refuses is done with once a handover has brought the device.
fn deliver(client: &Client, parcel: &[u8]) -> Result<(), Error> {
    client.deliver(parcel).or_else(|refusal| {
        let Ok(Parcel { registration, .. }) = Parcel::decode(parcel) else { return Ok(()) };
        let record = registration.record();
        let unknown = client.first_unknown(&[(record.id(), record.parameters().scheme.table().is_some())])?;
        unknown.map_or(Ok(()), |_| Err(refusal))
    })
}

async fn take_inventory(state: &State, comc: &TrustedComc, link: &Arc<Link>, held: u32) -> anyhow::Result<()> {
    let (mut after, mut lacking) = (0, Vec::new());
    while lacking.len() < MOST_SOUGHT {
        let mut db = state.store.acquire().await?;
        let numbers = fleet::numbers(&mut db, after, DEVICES_AT_ONCE).await?;
        let Some(last) = numbers.last() else { break };
        after = *last;
        let devices = state.devices.by_numbers(&mut db, numbers).await?;
        drop(db);
        let its_own = devices.values().filter(|device| device.parameters().shares >= comc.share);
        let asked = Vec::from_iter(its_own.map(|device| (device.id(), device.parameters().scheme.table().is_some())));
        let asker = link.clone();
        match spawn_blocking(move || unknown_among(&asker.client, &asked)).await? {
            Ok(unknown) => lacking.extend(unknown),
            Err(error) if error.is_away() => return Ok(()),
            Err(error) => {
                tracing::warn!(comc = comc.name, "cannot learn which devices it holds: {error}");
                link.inventory().record(held, lacking, false);
                return Ok(());
            }
        }
    }
    let is_complete = lacking.len() < MOST_SOUGHT;
    link.inventory().record(held, lacking, is_complete);
    Ok(())
}

fn unknown_among(client: &Client, mut devices: &[(DeviceId, bool)]) -> Result<Vec<DeviceId>, Error> {
    let mut unknown = Vec::new();
    while unknown.len() < MOST_SOUGHT
        && let Some(position) = client.first_unknown(devices)?
    {
        unknown.push(devices[position].0);
        devices = &devices[position + 1..];
    }
    Ok(unknown)
}
