//! Devices as the backend lists them, and the small commands about one.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::{DevicePage, DeviceView, IndexRun};
use sealtrail_api::labels::{Label, Selector};
use sealtrail_api::ledger::Compromise;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_protocol::{DeviceId, Registration};
use sealtrail_verifier::Declaration;
use serde::de::IgnoredAny;
use unicode_normalization::UnicodeNormalization;

use crate::resolve::Resolver;
use crate::settings::TrustArg;
use crate::terminal;

const PREFETCH_STEP: u32 = 1024;

/// A device as the backend describes it. Only the registration carries a signature.
#[derive(Clone)]
pub struct Listed {
    pub registration: Registration,
    pub view: DeviceView,
    /// The backend's clock when it answered.
    pub now: i64,
    /// Since when it had been taking uploads.
    pub listening_since: i64,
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

#[derive(Debug, Clone, clap::Args)]
pub struct LabelFilter {
    /// Only devices with this label, such as site=leeds. Repeat it for more keys, or for another value of one key
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<Label>,
}

impl LabelFilter {
    pub fn selector(&self) -> Selector {
        self.labels.iter().cloned().collect()
    }

    pub fn is_empty(&self) -> bool {
        self.labels.is_empty()
    }

    /// For a query, unless it is empty.
    pub fn parameter(&self) -> Option<(&'static str, String)> {
        (!self.is_empty()).then(|| ("labels", self.selector().to_string()))
    }

    pub fn check(&self, client: &Client) -> Result<()> {
        check_labels(client, &self.selector())
    }

    /// The devices that it chooses, each after those that it replaced.
    pub fn histories(&self, client: &Client) -> Result<Vec<Vec<Listed>>> {
        self.check(client)?;
        histories(client, all(client, self.parameter().as_slice())?)
    }
}

/// A misspelt label must not pass for a part of the fleet in which nothing has happened.
pub fn check_labels(client: &Client, selector: &Selector) -> Result<()> {
    let has_any = |selector: &Selector| -> Result<bool> {
        Ok(client.get::<DevicePage>("/devices", &[("labels", &selector.to_string()), ("limit", "1")])?.total > 0)
    };
    for label in selector.labels() {
        ensure!(has_any(&Selector::from_iter([label.clone()]))?, "no device is labelled {label}");
    }
    ensure!(selector.keys().len() < 2 || has_any(selector)?, "no device has all of the labels {selector}");
    Ok(())
}

/// Sorts devices into histories, oldest first, by their signed registrations. A predecessor that is not among them is fetched.
pub fn histories(client: &Client, devices: Vec<Listed>) -> Result<Vec<Vec<Listed>>> {
    let replaced: HashSet<_> = devices.iter().filter_map(Listed::replaces).collect();
    let (earlier, latest): (Vec<_>, Vec<_>) = devices.into_iter().partition(|device| replaced.contains(&device.id()));
    let earlier: HashMap<_, _> = earlier.into_iter().map(|device| (device.id(), device)).collect();
    let find = |id| earlier.get(&id).cloned().map_or_else(|| with_id(client, id), Ok);
    let histories = latest.into_iter().map(|device| lineage(device, find)).collect::<Result<Vec<_>>>()?;

    let sorted: HashSet<_> = histories.iter().flatten().map(Listed::id).collect();
    if let Some(left_out) = earlier.keys().filter(|id| !sorted.contains(id)).min() {
        bail!("the backend lists devices that replace one another in a circle, which leaves {left_out} in no history");
    }
    Ok(histories)
}

/// A device after those that it replaced, which `find` gives by their ids.
pub fn lineage(device: Listed, find: impl Fn(DeviceId) -> Result<Listed>) -> Result<Vec<Listed>> {
    let mut lineage = vec![device];
    while let Some(old) = lineage[0].replaces().filter(|old| lineage.iter().all(|known| known.id() != *old)) {
        lineage.insert(0, find(old)?);
    }
    Ok(lineage)
}

/// Every device that the backend lists under these filters, by name.
pub fn all(client: &Client, filters: &[(&str, String)]) -> Result<Vec<Listed>> {
    const PAGE: usize = 1000;

    let mut all = Vec::new();
    loop {
        let paging = [("limit", PAGE.to_string()), ("offset", all.len().to_string()), ("sort", "name".into())];
        let page = listed(client.get("/devices", &query(paging.iter().chain(filters)))?)?;
        let is_last = page.is_empty();
        all.extend(page);
        if is_last {
            // A device that is registered meanwhile pushes another onto the next page too.
            let mut seen = HashSet::new();
            all.retain(|device| seen.insert(device.id()));
            return Ok(all);
        }
    }
}

/// As the client takes it.
pub fn query<'q>(parameters: impl IntoIterator<Item = &'q (&'q str, String)>) -> Vec<(&'q str, &'q str)> {
    parameters.into_iter().map(|(name, value)| (*name, &value[..])).collect()
}

fn listed(DevicePage { devices, now, listening_since, .. }: DevicePage) -> Result<Vec<Listed>> {
    let mut all = Vec::new();
    for view in devices {
        let registration = registration(&view).context("the backend lists a registration that cannot be read")?;
        all.push(Listed { registration, view, now, listening_since });
    }
    Ok(all)
}

fn registration(view: &DeviceView) -> Result<Registration> {
    Ok(Registration::decode(&BASE64_STANDARD.decode(&view.registration)?)?)
}

/// The devices that have borne a name, in the backend's order. An earlier release let two devices have equivalent names,
/// so another spelling counts only if no device has this one.
pub fn all_named(client: &Client, name: &str) -> Result<Vec<Listed>> {
    let mut named = listed(client.get("/devices", &[("name", name)])?)?;
    named.retain(|listed| is_same_name(listed.name(), name));
    let spelling = named.iter().map(Listed::name).min_by_key(|spelling| *spelling != name).map(String::from);
    named.retain(|listed| Some(listed.name()) == spelling.as_deref());
    Ok(named)
}

/// Whether Unicode holds them equivalent.
pub fn is_same_name(one: &str, other: &str) -> bool {
    one.nfc().eq(other.nfc())
}

pub fn lookup(client: &Client, id: DeviceId) -> Result<Option<Listed>> {
    let by = |parameter| client.get("/devices", &[(parameter, &id.to_string())]);
    let page = match by("id") {
        // The first release's backend has only a search, which reads the whole fleet.
        Err(error) if error.status() == Some(400) => by("search")?,
        page => page?,
    };
    Ok(listed(page)?.into_iter().find(|listed| listed.id() == id))
}

pub fn with_id(client: &Client, id: DeviceId) -> Result<Listed> {
    lookup(client, id)?.with_context(|| format!("unknown device: {id} is not registered"))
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
    let first = args.from.unwrap_or(device.view.highest_index.map_or(0, |highest| highest + 1));
    let limit = device.registration.record().parameters().index_limit;
    ensure!(first < limit, "the device signs nothing from index {limit} on");
    let end = first.saturating_add(args.count).min(limit);
    let bar = terminal::progress("Fetching", (end - first).into());
    for start in (first..end).step_by(PREFETCH_STEP as usize) {
        let count = PREFETCH_STEP.min(end - start);
        client.post::<IgnoredAny>(&device.path("commitments"), &IndexRun { first_index: start, count })?;
        bar.inc(count.into());
    }
    drop(bar);
    terminal::say(format_args!("Stored the commitments for indexes {first} to {}.", end - 1));
    Ok(())
}

pub fn declarations(client: &Client) -> Result<Vec<Declaration>> {
    Ok(client.get::<Vec<Compromise>>("/compromises", &[])?.into_iter().map(|listed| listed.declaration).collect())
}

pub fn print_declarations(args: &ClientArgs) -> Result<()> {
    terminal::print(serde_json::to_string_pretty(&declarations(&args.connect()?)?)? + "\n")
}
