//! A device's orders, and checks that an order overtakes.

use anyhow::Result;
use sealtrail_api::orders::{DeviceOrders, OrderLeaf};
use sealtrail_client::Client;
use sealtrail_verifier::Trust;
use sealtrail_verifier::order::{Order, Orders};

use crate::devices::{self, Listed};

const TRIES: usize = 3;

/// The orders as the backend lists them. They are signed, and only a head shows that none is left out.
pub fn listed(client: &Client, device: &Listed) -> Result<Vec<(u64, Order)>, sealtrail_client::Error> {
    if device.view.orders == 0 {
        return Ok(Vec::new());
    }
    let listed: DeviceOrders = client.get(&device.path("orders"), &[])?;
    Ok(listed.leaves.iter().filter_map(OrderLeaf::decode).collect())
}

/// The same, as they stand under a trust file.
pub fn judged(client: &Client, trust: &Trust, device: &Listed) -> Result<Orders> {
    let signed = listed(client, device)?;
    let orders = Orders::new(trust, device.id(), signed.iter().map(|(leaf, order)| (*leaf, order)));
    Ok(orders.expired_by(device.view.expired_by))
}

/// Entries went while they were being read, under an order that the check may not have known.
#[derive(Debug, thiserror::Error)]
#[error("an order was placed or carried out while the log was being read: run the command again")]
pub struct Overtaken;

/// Fails if that has happened since `device` was listed.
pub fn check_undisturbed(client: &Client, device: &Listed) -> Result<()> {
    let now = devices::with_id(client, device.id())?;
    let state = |listed: &Listed| (listed.view.orders, listed.view.erased, listed.view.expired_by);
    if state(&now) == state(device) { Ok(()) } else { Err(Overtaken.into()) }
}

/// Starts a check again, a few times, if it is overtaken.
pub fn until_undisturbed<T>(
    client: &Client,
    devices: &mut [Listed],
    mut check: impl FnMut(&[Listed]) -> Result<T>,
) -> Result<T> {
    for _ in 1..TRIES {
        match check(devices) {
            Err(error) if error.is::<Overtaken>() => {
                devices.iter_mut().try_for_each(|device| device.refresh(client))?
            }
            done => return done,
        }
    }
    check(devices)
}
