//! Orders as the API lists them.

use sealtrail_api::heads::MOST_SUBJECTS;
use sealtrail_api::orders::{DeviceOrders, ExpiryPage, OrderLeaf, WitnessedExpiry};
use sealtrail_verifier::order::{Action, OrderKind};

use super::{Error, File, Result};
use crate::heads;
use crate::reach::Reach;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::{Db, orders};

pub async fn list(state: &State, device: &Device) -> Result<DeviceOrders> {
    let file = File::load(state, &mut *state.store.acquire().await?, device).await?;
    Ok(DeviceOrders {
        device: device.id(),
        device_name: device.name().into(),
        orders: file.judge(state, device).views(),
        leaves: file.signed.iter().map(|(number, order)| OrderLeaf::new(*number, &order.encode())).collect(),
    })
}

/// The holds and the releases of each device that has had any.
pub async fn holds(state: &State, reach: &Reach) -> Result<Vec<DeviceOrders>> {
    let mut db = state.store.acquire().await?;
    let mut numbers = orders::ever_held(&mut db).await?;
    numbers.retain(|number| reach.has(*number));
    let devices = state.devices.by_numbers(&mut db, numbers.iter().copied()).await?;
    drop(db);

    let mut all = Vec::new();
    for device in numbers.iter().filter_map(|number| devices.get(number)) {
        let mut listed = list(state, device).await?;
        listed.orders.retain(|view| matches!(view.kind, OrderKind::Hold | OrderKind::Release));
        listed.leaves.retain(|leaf| {
            leaf.decode().is_some_and(|(_, order)| matches!(order.action, Action::Hold | Action::Release(_)))
        });
        all.push(listed);
    }
    Ok(all)
}

/// Of the devices with a number above `after`.
pub async fn expiries(state: &State, after: i32) -> anyhow::Result<ExpiryPage> {
    let mut db = state.store.acquire().await?;
    let numbers = orders::with_cuts(&mut db, after, MOST_SUBJECTS as i64).await?;
    let devices = Vec::from_iter(state.devices.even_untrusted(&mut db, numbers.iter().copied()).await?.into_values());
    let mut found = Vec::new();
    for device in &devices {
        found.extend(last_expiry(state, &mut db, device).await?.map(|order| (device.id(), order)));
    }
    drop(db);

    let heads = heads::witnessed(state, &devices, 0).await?;
    let expiries = found.into_iter().map(|(device, order)| WitnessedExpiry {
        order,
        heads: heads.iter().filter(|head| head.device == device).cloned().collect(),
    });
    Ok(ExpiryPage {
        expiries: expiries.collect(),
        next: numbers.last().copied().filter(|_| numbers.len() == MOST_SUBJECTS),
    })
}

/// With the signature that counts, if one does. Damaged records give none, and the witness then says what it lacks.
async fn last_expiry(state: &State, db: &mut Db, device: &Device) -> anyhow::Result<Option<OrderLeaf>> {
    let file = match File::load(state, db, device).await {
        Ok(file) => file,
        Err(Error::Failed(error)) => return Err(error),
        Err(Error::Refused(_) | Error::NotYet(_)) => return Ok(None),
    };
    let first_leaf = file.dossier.expired.as_ref().map(|expired| expired.order);
    let orders = file.judge(state, device);
    let filed = orders.all().iter().find(|filed| Some(filed.leaf) == first_leaf);
    Ok(filed.map(|filed| OrderLeaf::new(filed.signed_in, &filed.order.encode())))
}
