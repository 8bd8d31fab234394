//! Devices as the backend lists them, and the small commands about one.

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::Declaration;
use sealtrail_verifier::finding::Counts;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::resolve::Resolver;
use crate::settings::TrustArg;
use crate::terminal;

const PREFETCH_STEP: u32 = 1024;

/// A device as the backend describes it. Only the registration carries a signature.
#[derive(Deserialize)]
pub struct Listed {
    #[serde(deserialize_with = "registration")]
    pub registration: Registration,
    pub retired: Option<u64>,
    pub highest_index: Option<u32>,
    pub oldest_pending: Option<u64>,
    pub verdicts: Counts,
    pub near_index_limit: bool,
    pub unburnt_shares: u8,
    pub compromised_from: Option<u32>,
    pub registration_leaf: Option<u64>,
    pub replaced_by: Option<DeviceId>,
    /// The backend's clock when it answered.
    #[serde(skip)]
    pub now: u64,
    /// Since when it had been taking uploads.
    #[serde(skip)]
    pub listening_since: u64,
}

fn registration<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Registration, D::Error> {
    let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?).map_err(serde::de::Error::custom)?;
    Registration::decode(&bytes).map_err(serde::de::Error::custom)
}

impl Listed {
    pub fn id(&self) -> DeviceId {
        self.registration.record().id()
    }

    pub fn name(&self) -> &str {
        &self.registration.profile().name
    }

    pub fn replaces(&self) -> Option<DeviceId> {
        self.registration.profile().replaces
    }

    /// Fetches the backend's account again. The registration stays the one that was checked.
    pub fn refresh(&mut self, client: &Client) -> Result<()> {
        *self = Self { registration: self.registration.clone(), ..with_id(client, self.id())? };
        Ok(())
    }

    /// The path of one of this device's routes.
    pub fn path(&self, route: &str) -> String {
        format!("/devices/{}/{route}", self.id())
    }
}

/// The devices that the backend lists for a query, and that are wanted by their signed registrations.
fn search(client: &Client, query: (&str, &str), is_wanted: impl Fn(&Listed) -> bool) -> Result<Vec<Listed>> {
    #[derive(Deserialize)]
    struct Page {
        devices: Vec<Listed>,
        now: u64,
        listening_since: Option<u64>,
    }
    let page: Page = client.get("/devices", &[query])?;
    let listening_since = page.listening_since.unwrap_or(0);
    let dated = |listed| Listed { now: page.now, listening_since, ..listed };
    Ok(page.devices.into_iter().filter(is_wanted).map(dated).collect())
}

/// The devices that have borne a name, in the backend's order.
pub fn all_named(client: &Client, name: &str) -> Result<Vec<Listed>> {
    search(client, ("name", name), |listed| listed.name() == name)
}

pub fn lookup(client: &Client, id: DeviceId) -> Result<Option<Listed>> {
    Ok(search(client, ("search", &id.to_string()), |listed| listed.id() == id)?.into_iter().next())
}

pub fn with_id(client: &Client, id: DeviceId) -> Result<Listed> {
    lookup(client, id)?.with_context(|| format!("unknown device: {id} is not registered"))
}

#[derive(clap::Args)]
pub struct RetireArgs {
    /// The device's name or id
    name: String,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn retire(args: &RetireArgs) -> Result<()> {
    let client = args.client.connect()?;
    let trust = args.trust.load_if_named()?;
    let device = Resolver { client: &client, trust: trust.as_ref() }.find(&args.name)?;
    client.idempotent().post::<Value>(&device.path("retirement"), &())?;
    terminal::say(format_args!(
        "Retired {} ({}). If somebody else may hold it, declare it compromised too.",
        device.name(),
        device.id()
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct PrefetchArgs {
    /// The device's name or id
    name: String,
    /// How many indexes to cover. Each restart of the device skips to its next epoch
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The first index. By default the one after the highest that has verified
    #[arg(long, value_name = "INDEX")]
    from: Option<u32>,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn prefetch(args: &PrefetchArgs) -> Result<()> {
    let client = args.client.connect()?.idempotent();
    let trust = args.trust.load_if_named()?;
    let device = Resolver { client: &client, trust: trust.as_ref() }.find(&args.name)?;
    let first = args.from.unwrap_or(device.highest_index.map_or(0, |highest| highest + 1));
    let limit = device.registration.record().parameters().index_limit;
    ensure!(first < limit, "the device signs nothing from index {limit} on");
    let end = first.saturating_add(args.count).min(limit);
    let bar = terminal::progress("Fetching", (end - first).into());
    for start in (first..end).step_by(PREFETCH_STEP as usize) {
        let count = PREFETCH_STEP.min(end - start);
        client.post::<Value>(&device.path("commitments"), &json!({ "first_index": start, "count": count }))?;
        bar.inc(count.into());
    }
    drop(bar);
    terminal::say(format_args!("Stored the commitments for indexes {first} to {}.", end - 1));
    Ok(())
}

pub fn declarations(client: &Client) -> Result<Vec<Declaration>> {
    #[derive(Deserialize)]
    struct InForce {
        declaration: Declaration,
    }
    Ok(client.get::<Vec<InForce>>("/compromises", &[])?.into_iter().map(|listed| listed.declaration).collect())
}

pub fn print_declarations(args: &ClientArgs) -> Result<()> {
    terminal::print(serde_json::to_string_pretty(&declarations(&args.connect()?)?)? + "\n")
}
