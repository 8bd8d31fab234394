//! The record that an officer files: what went, when, under which order, and where copies may remain.

use anyhow::{Result, bail};
use sealtrail_bundle::lines::order_line;
use sealtrail_bundle::text::{entries, time};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Trust;
use sealtrail_verifier::order::{Action, Order, OrderView, Orders};
use sealtrail_verifier::text::count;
use serde::Serialize;

use super::plan::Plan;
use crate::devices::Listed;
use crate::settings::now;

const COPIES: [&str; 5] = [
    "the database's files and the bucket, until `sealtrail compact` has ended without an error",
    "PostgreSQL's WAL, its standbys and archives, and backups and old versions of the database and the bucket",
    "SIEMs and whoever else has read the feed, which now carries the order",
    "bundles that were exported before, and the output of `cat`, `tail` and searches",
    "the device, gateways' spools, and files of frames",
];

#[derive(Debug, thiserror::Error)]
#[error("it is under a legal hold. {}", order_line(.0))]
pub struct Held(pub OrderView);

#[derive(Serialize)]
pub struct Record {
    /// The entries were named one by one, so a hold leaves work undone. To a policy it is no failure.
    #[serde(skip)]
    pub is_a_request: bool,
    dry_run: bool,
    /// When the command ended, in Unix milliseconds.
    finished: u64,
    /// Over all devices. In a dry run, what would go.
    erased: u64,
    expired: u64,
    devices: Vec<DeviceRecord>,
    held: Vec<PassedOver>,
    failed: Vec<PassedOver>,
    copies_may_remain: [&'static str; 5],
}

#[derive(Serialize)]
struct DeviceRecord {
    device: DeviceId,
    name: String,
    /// Tampered copies count too.
    erased: u64,
    erased_indexes: Option<String>,
    expired: u64,
    expired_below: Option<u32>,
    /// Those of this run, and earlier ones that had done a part of its work.
    orders: Vec<OrderView>,
    notes: Vec<String>,
}

#[derive(Serialize)]
struct PassedOver {
    device: DeviceId,
    name: String,
    why: String,
}

impl Record {
    pub fn new(dry_run: bool) -> Self {
        Self {
            is_a_request: false,
            dry_run,
            finished: 0,
            erased: 0,
            expired: 0,
            devices: Vec::new(),
            held: Vec::new(),
            failed: Vec::new(),
            copies_may_remain: COPIES,
        }
    }

    pub fn add_device(&mut self, plan: &Plan) {
        self.devices.push(DeviceRecord {
            device: plan.device.id(),
            name: plan.device.name().into(),
            erased: 0,
            erased_indexes: None,
            expired: 0,
            expired_below: None,
            orders: plan.earlier.clone(),
            notes: plan.notes.clone(),
        });
    }

    pub fn add_planned(&mut self, plan: &Plan) {
        self.add_device(plan);
        plan.steps.iter().for_each(|step| _ = self.count(plan.device.id(), &step.action, step.count));
    }

    pub fn add_done(&mut self, trust: &Trust, leaf: u64, order: &Order, destroyed: u64) {
        let views = Orders::new(trust, order.device, [(leaf, order)]).expired_by(Some(leaf)).views();
        self.count(order.device, &order.action, destroyed).orders.extend(views);
    }

    fn count(&mut self, device: DeviceId, action: &Action, count: u64) -> &mut DeviceRecord {
        let record = self.devices.iter_mut().rfind(|record| record.device == device).expect("it was added");
        match action {
            Action::Erase(indexes) => {
                (record.erased, record.erased_indexes) = (count, Some(indexes.to_string()));
                self.erased += count;
            }
            Action::Expire(expiry) => {
                (record.expired, record.expired_below) = (count, Some(expiry.below));
                self.expired += count;
            }
            _ => {}
        }
        record
    }

    pub fn pass_over(&mut self, device: &Listed, error: &anyhow::Error) {
        let list = if error.is::<Held>() && !self.is_a_request { &mut self.held } else { &mut self.failed };
        list.push(PassedOver { device: device.id(), name: device.name().into(), why: format!("{error:#}") });
    }

    pub fn close(&mut self) {
        self.finished = now();
    }

    pub fn result(&self) -> Result<()> {
        match &self.failed[..] {
            [] => Ok(()),
            [only] => bail!("{:?}: {}. Run the command again once that is mended", only.name, only.why),
            all => bail!("it failed {} times, as the record says. Run it again once that is mended", all.len()),
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let when = time(self.finished);
        let mut lines = vec![match self.dry_run {
            true => format!("Dry run    at {when}: nothing was signed or destroyed"),
            false => format!("Record     of erasure and expiry, at {when}"),
        }];
        lines.extend(self.device_lines());
        for (label, list) in [("Held", &self.held), ("FAILED", &self.failed)] {
            lines.extend(list.iter().map(|it| format!("{label:<11}{} ({}): {}", it.name, it.device, it.why)));
        }
        let (erased, expired) = if self.dry_run { ("to erase", "to expire") } else { ("erased", "expired") };
        lines.push(format!(
            "In all     {} {erased}, {} {expired}",
            count(self.erased, "payload"),
            entries(self.expired)
        ));
        if !self.devices.is_empty() {
            lines.push("Copies may remain in".into());
            lines.extend(self.copies_may_remain.map(|place| format!("  {place}")));
        }
        lines
    }

    pub fn device_lines(&self) -> Vec<String> {
        let (erased, expired) = if self.dry_run { ("To erase", "To expire") } else { ("Erased", "Expired") };
        let mut lines = Vec::new();
        for it in &self.devices {
            lines.push(format!("Device     {} ({})", it.name, it.device));
            lines.extend(
                it.expired_below.map(|below| format!("{expired:<11}{} below index {below}", entries(it.expired))),
            );
            let payloads = count(it.erased, "payload");
            lines.extend(
                it.erased_indexes.as_ref().map(|indexes| format!("{erased:<11}{payloads} at indexes {indexes}")),
            );
            lines.extend(it.notes.iter().map(|note| format!("Note       {note}")));
            for order in &it.orders {
                lines.push(format!("Order      {}", order_line(order)));
                lines.push(format!(
                    "           leaf {} of the ledger, under the officer's key {}",
                    order.leaf, order.officer
                ));
            }
        }
        lines
    }
}
