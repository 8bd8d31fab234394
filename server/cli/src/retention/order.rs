//! `sealtrail order`, and what the commands that destroy nothing share.

use anyhow::{Context, Result, ensure};
use sealtrail_bundle::lines::order_line;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Trust;

use sealtrail_verifier::order::{Audited, Order, OrderId, OrderView, Orders, Void};
use serde::Serialize;

use crate::check::orders;
use crate::devices::Listed;
use crate::officer::{self, OfficerArgs};
use crate::report::{print_json, print_lines};
use crate::resolve::Resolver;
use crate::settings::TrustArg;
use crate::terminal;
use crate::witness::Witnesses;

#[derive(clap::Subcommand)]
pub enum OrderCommand {
    /// List a device's orders as the backend gives them. `audit` proves that none is left out
    List {
        /// The device's name or id. The devices that it replaced are listed with it
        name: String,
        #[command(flatten)]
        desk: DeskArgs,
    },
    /// Take on, as a current officer, orders whose key was revoked or retired. Sign only those that you know were given
    SignAgain {
        /// The device's name or id
        name: String,
        /// The orders' ids
        #[arg(required = true)]
        orders: Vec<OrderId>,
        #[command(flatten)]
        officer: OfficerArgs,
        #[command(flatten)]
        desk: DeskArgs,
    },
}

pub fn order(command: &OrderCommand) -> Result<()> {
    match command {
        OrderCommand::List { name, desk } => {
            let desk = desk.open()?;
            let mut listed = Vec::new();
            for device in desk.history(name)? {
                listed.extend(desk.orders(&device)?.views().into_iter().map(|order| Listing::new(&device, order)));
            }
            desk.print(&listed, "No order.")
        }
        OrderCommand::SignAgain { name, orders, officer, desk } => sign_again(&desk.open()?, name, orders, officer),
    }
}

fn sign_again(desk: &Desk, name: &str, ids: &[OrderId], officer: &OfficerArgs) -> Result<()> {
    let officer = officer.open(&desk.trust)?;
    let history = desk.history(name)?;
    let known = history.iter().map(|device| Ok((device, desk.orders(device)?))).collect::<Result<Vec<_>>>()?;
    let mut signed = Vec::new();
    for id in ids {
        let found = known.iter().find_map(|(device, orders)| Some((*device, orders.find(*id)?)));
        let (device, filed) = found.with_context(|| format!("{name:?} has no order {id}"))?;
        if let Some(cause @ (Void::UnderHold | Void::LaterHead)) = filed.void {
            anyhow::bail!("no signature makes the order {id} count: {cause}");
        }
        let needs_it = filed.lacks_a_current_officer() && !filed.order.action.only_forbids();
        signed.push((device, if needs_it { officer.sign_again(&filed.order) } else { filed.order.clone() }));
    }
    desk.file(&signed)
}

#[derive(clap::Args)]
pub struct DeskArgs {
    /// Print the orders as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    witnesses: Witnesses,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub struct Desk<'a> {
    args: &'a DeskArgs,
    pub trust: Trust,
    pub client: Client,
}

impl DeskArgs {
    pub fn open(&self) -> Result<Desk<'_>> {
        Ok(Desk { args: self, trust: self.trust.load()?, client: self.client.connect()? })
    }
}

#[derive(Serialize)]
pub struct Listing {
    pub device: DeviceId,
    pub name: String,
    #[serde(flatten)]
    pub order: OrderView,
}

impl Listing {
    pub fn new(device: &Listed, order: OrderView) -> Self {
        Self { device: device.id(), name: device.name().into(), order }
    }
}

impl Desk<'_> {
    pub fn resolver(&self) -> Resolver<'_> {
        Resolver { client: &self.client, trust: Some(&self.trust) }
    }

    pub fn history(&self, typed: &str) -> Result<Vec<Listed>> {
        self.resolver().history(typed)
    }

    pub fn orders(&self, device: &Listed) -> Result<Orders> {
        orders::judged(&self.client, &self.trust, device)
    }

    /// A hold must not wait for an audit, so it names the latest checkpoint.
    pub fn latest(&self) -> Result<Audited> {
        officer::latest(&self.client, &self.trust)
    }

    /// Places the orders, and prints them once they are witnessed.
    pub fn file(&self, orders: &[(&Listed, Order)]) -> Result<()> {
        let orders: Vec<_> = orders.iter().map(|(device, order)| (*device, order)).collect();
        orders.iter().try_for_each(|(device, order)| officer::place(&self.client, device, order).map(drop))?;
        let witnessed = officer::await_witnesses(&self.client, &self.trust, &self.args.witnesses, &orders)?;
        ensure!(
            !witnessed.is_seen.contains(&false),
            "the backend has taken the order, and no quorum of witnesses is shown to have seen it. Until one has, the \
             operator could still drop it unnoticed: run the command again"
        );

        let mut listed = Vec::new();
        for (device, order) in orders {
            let mut device = device.clone();
            device.refresh(&self.client)?;
            let now = self.orders(&device)?;
            let filed = now.find(order.id()).context("the backend does not list the order that it has taken")?;
            listed.push(Listing::new(&device, now.view(filed)));
        }
        self.print(&listed, "")
    }

    pub fn print(&self, listed: &[Listing], if_none: &str) -> Result<()> {
        if self.args.json {
            return print_json(&listed);
        }
        if listed.is_empty() {
            terminal::say(if_none);
        }
        print_lines(listed.iter().map(|it| format!("{} ({:.8})  {}", it.name, it.device, order_line(&it.order))));
        Ok(())
    }
}
