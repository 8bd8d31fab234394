//! `sealtrail hold`.

use anyhow::{Context, Result, ensure};
use sealtrail_api::orders::{DeviceOrders, OrderLeaf};
use sealtrail_verifier::order::{Action, Filed, OrderId, Orders};

use super::order::{Desk, DeskArgs, Listing};
use crate::devices::{LabelFilter, Listed};
use crate::officer::OfficerArgs;
use crate::settings::short_text;

#[derive(clap::Args)]
pub struct Whom {
    /// The device's name or id
    #[arg(required_unless_present = "labels", conflicts_with = "labels")]
    name: Option<String>,
    #[command(flatten)]
    labels: LabelFilter,
}

impl Whom {
    /// With the devices that they replaced. A label stands for those that have it now.
    fn devices(&self, desk: &Desk) -> Result<Vec<Listed>> {
        match &self.name {
            Some(name) => desk.history(name),
            None => Ok(desk.resolver().labelled(&self.labels)?.concat()),
        }
    }
}

impl std::fmt::Display for Whom {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:?}", self.name.clone().unwrap_or_else(|| self.labels.selector().to_string()))
    }
}

#[derive(clap::Subcommand)]
pub enum HoldCommand {
    /// Forbid erasure and expiry on a device or on all with a label, and on those that they replaced
    Place {
        #[command(flatten)]
        whom: Whom,
        /// The matter that it is held for. Every later audit shows it
        #[arg(long, value_name = "TEXT", value_parser = short_text)]
        reason: String,
        #[command(flatten)]
        officer: OfficerArgs,
        #[command(flatten)]
        desk: DeskArgs,
    },
    /// End a hold
    Release {
        #[command(flatten)]
        whom: Whom,
        /// If there are holds for several matters: the id of one. Every hold with its reason ends on these devices
        #[arg(long, value_name = "ID")]
        hold: Option<OrderId>,
        /// Why it ends. Every later audit shows it
        #[arg(long, value_name = "TEXT", value_parser = short_text, default_value = "The hold is no longer needed")]
        reason: String,
        #[command(flatten)]
        officer: OfficerArgs,
        #[command(flatten)]
        desk: DeskArgs,
    },
    /// List the holds that stand
    List {
        /// A device's name or id. By default, the whole fleet
        name: Option<String>,
        #[command(flatten)]
        desk: DeskArgs,
    },
}

pub fn hold(command: &HoldCommand) -> Result<()> {
    match command {
        HoldCommand::Place { whom, reason, officer, desk } => place(&desk.open()?, whom, reason, officer),
        HoldCommand::Release { whom, hold, reason, officer, desk } => {
            release(&desk.open()?, whom, *hold, reason, officer)
        }
        HoldCommand::List { name, desk } => list(&desk.open()?, name.as_deref()),
    }
}

/// A hold that stands for the same reason is the same hold.
fn place(desk: &Desk, whom: &Whom, reason: &str, officer: &OfficerArgs) -> Result<()> {
    let officer = officer.open(&desk.trust)?;
    let history = whom.devices(desk)?;
    let audited = desk.latest()?;
    let mut holds = Vec::new();
    for device in &history {
        let standing = desk.orders(device)?.holds().find(|hold| hold.order.reason == reason).map(|it| it.order.clone());
        holds.push((device, standing.unwrap_or_else(|| officer.sign(device, Action::Hold, audited, reason))));
    }
    desk.file(&holds)
}

fn release(desk: &Desk, whom: &Whom, id: Option<OrderId>, reason: &str, officer: &OfficerArgs) -> Result<()> {
    let officer = officer.open(&desk.trust)?;
    let history = whom.devices(desk)?;
    let standing = standing(desk, &history)?;
    let chosen = standing.iter().map(|(_, hold)| hold).find(|hold| id.is_none_or(|id| id == hold.id));
    let which = id.map(|id| format!(" {id}")).unwrap_or_default();
    let matter = &chosen.with_context(|| format!("no hold{which} stands on {whom}"))?.order.reason;
    ensure!(
        id.is_some() || standing.iter().all(|(_, hold)| hold.order.reason == *matter),
        "{whom} is held for several matters: choose one from `sealtrail hold list`, with --hold ID"
    );

    let audited = desk.latest()?;
    let ended = standing.iter().filter(|(_, hold)| hold.order.reason == *matter);
    let releases =
        ended.map(|(device, hold)| (*device, officer.sign(device, Action::Release(hold.id), audited, reason)));
    desk.file(&Vec::from_iter(releases))
}

fn standing<'d>(desk: &Desk, devices: &'d [Listed]) -> Result<Vec<(&'d Listed, Filed)>> {
    let mut standing = Vec::new();
    for device in devices {
        standing.extend(desk.orders(device)?.holds().map(|hold| (device, hold.clone())));
    }
    Ok(standing)
}

fn list(desk: &Desk, name: Option<&str>) -> Result<()> {
    let history = name.map(|name| desk.history(name)).transpose()?;
    let mut all: Vec<DeviceOrders> = desk.client.get("/holds", &[])?;
    all.retain(|it| history.as_ref().is_none_or(|history| history.iter().any(|device| device.id() == it.device)));

    let mut listed = Vec::new();
    for DeviceOrders { device, device_name, leaves, .. } in all {
        let signed: Vec<_> = leaves.iter().filter_map(OrderLeaf::decode).collect();
        let orders = Orders::new(&desk.trust, device, signed.iter().map(|(leaf, order)| (*leaf, order)));
        listed.extend(orders.holds().map(|hold| Listing {
            device,
            name: device_name.clone(),
            order: orders.view(hold),
        }));
    }
    desk.print(&listed, "No hold stands.")
}
