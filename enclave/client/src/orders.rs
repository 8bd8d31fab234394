//! Carrying signed orders to the ComCs. The carrier needs no trust: it sees only what is encrypted to the target.

use sealtrail_comc::message::{Ask, Reply};
use sealtrail_comc::order::Order;

use crate::{Cause, Client, Error};

/// Copies the source's share to the target, and gives the number of devices. It is safe to run again.
/// `progress` hears how many devices are done, of how many.
pub fn hand_over(
    order: &Order,
    source: &Client,
    target: &Client,
    mut progress: impl FnMut(u32, u32),
) -> Result<u32, Error> {
    let order = &order.encode();
    let mut from = 0;
    loop {
        let (end, total, parcel) = match source.exchange(&Ask::Export { order, from })? {
            Reply::Parcel { end, total, parcel } if end > from || end == total => (end, total, parcel),
            _ => return Err(source.error(Cause::Garbled)),
        };
        target.instruct(&Ask::Import { order, parcel: &parcel })?;
        progress(end, total);
        if end >= total {
            return Ok(total);
        }
        from = end;
    }
}

impl Client {
    /// Delivers an order that changes the ComC's provisioner. It is safe to deliver again.
    pub fn change_provisioner(&self, order: &Order) -> Result<(), Error> {
        self.instruct(&Ask::Succeed { order: &order.encode() })
    }
}
