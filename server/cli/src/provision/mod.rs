//! `sealtrail provision`.
//!
//! The order of steps lets any of them fail and the command be run again: enrol fresh seeds (a ComC that holds unused
//! ones comes to no harm), stage the key, register the device, and only then release the key.

mod delivery;
mod host;
pub mod kept;
mod list;
mod production;
mod unit;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::builder::ArgPredicate::IsPresent;
use ed25519_dalek::SigningKey;
use sealtrail_api::devices::{NewDevice, NewParcel};
use sealtrail_api::labels::{Label, LabelChange, Labels};
use sealtrail_api::tokens::{Role, Token};
use sealtrail_client::{Client, ClientArgs, Secret};
use sealtrail_comc_client::{Absence, CallerKey, Directory, Enroller, files};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, check_name};
use sealtrail_protocol::{ComcId, Parameters, Registration, Scheme, Suite, key_file};
use sealtrail_signer::Factory;
use sealtrail_signer::image::{self, ImageArgs};
use sealtrail_verifier::Trust;
use sealtrail_verifier::duty::heartbeat_in_words;
use unicode_normalization::{UnicodeNormalization, is_nfd};

use self::delivery::{Delivery, Destination};
use self::kept::{Kept, KeptArg};
use self::unit::Unit;
pub use self::unit::heartbeat_seconds;
use crate::devices::{self, Listed};
use crate::resolve::Resolver;
use crate::settings::{TrustArg, fill_random, required};
use crate::terminal;

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("who").required(true).args(["name", "list"])))]
// Two copies of one key would fork the log, so a key has exactly one destination.
#[command(group(clap::ArgGroup::new("destination").required(true).args(["key_out", "agent_out", "image_out", "programmer"])))]
pub struct ProvisionArgs {
    /// The device's name
    name: Option<String>,
    /// A production run: a CSV file with one name a row, or with a column headed `name`. Columns headed like options, such
    /// as `heartbeat`, outrank them, and the others become labels. Run it again to resume
    #[arg(long, value_name = "FILE", conflicts_with = "replaces")]
    list: Option<PathBuf>,
    /// With --list: only show the plan
    #[arg(long, requires = "list")]
    dry_run: bool,
    /// A label for it, such as site=leeds. Repeat it for more
    #[arg(long = "label", value_name = "KEY=VALUE")]
    labels: Vec<Label>,
    /// The key file for `sealtrail sign`. With --list, a folder for them
    #[arg(long, value_name = "FILE")]
    key_out: Option<PathBuf>,
    /// For a Linux host: its key, the backend's address and a token, for `sealtrail agent enrol`. With --list, a folder
    /// for them. The defaults become a heartbeat of 1m, epochs of 4096 and 4294901760 indexes
    #[arg(long, value_name = "FILE")]
    agent_out: Option<PathBuf>,
    /// With --agent-out: the host's token, of the role ingest. Without it, an admin's run makes one for each host
    #[arg(long, value_name = "TOKEN", env = "SEALTRAIL_AGENT_TOKEN", hide_env_values = true)]
    agent_token: Option<Secret>,
    /// The device's storage as Intel HEX. With --list, a folder for them
    #[arg(long, value_name = "FILE")]
    image_out: Option<PathBuf>,
    /// A shell command that reads the Intel HEX from standard input and flashes it, so that no seed touches the disk.
    /// It finds the device in SEALTRAIL_DEVICE_NAME and SEALTRAIL_DEVICE_ID
    #[arg(long, value_name = "COMMAND")]
    programmer: Option<String>,
    /// flrsha, lrsha, esem or esem2. Only flrsha is forward-secure
    #[arg(long, default_value = "flrsha")]
    scheme: Scheme,
    /// ascon or aes-sha256
    #[arg(long, default_value = "ascon")]
    suite: Suite,
    /// How often the device promises to be heard from, such as 10m. It is `silent` after twice that
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    #[arg(default_value_if("agent_out", IsPresent, "1m"))]
    heartbeat: Option<Duration>,
    /// L: how many shares a forger would need
    #[arg(long, default_value_t = Parameters::default().shares)]
    shares: u8,
    /// W: the device writes its key once in this many entries
    #[arg(long, default_value_t = Parameters::default().epoch_length)]
    #[arg(default_value_if("agent_out", IsPresent, "4096"))]
    epoch_length: u32,
    /// J: the index at which the device stops
    #[arg(long, default_value_t = Parameters::default().index_limit)]
    #[arg(default_value_if("agent_out", IsPresent, "4294901760"))]
    index_limit: u32,
    /// The name or id of a device whose name and history this one continues. That device is retired
    #[arg(long, value_name = "OLD")]
    replaces: Option<String>,
    /// The provisioner's signing key
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_PROVISIONER_KEY")]
    provisioner_key: Option<PathBuf>,
    /// The key with which the ComCs admit this provisioner
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_CALLER_KEY")]
    caller_key: Option<PathBuf>,
    /// The ComCs' addresses
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_COMCS")]
    comcs: Option<PathBuf>,
    #[command(flatten)]
    kept: KeptArg,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
    #[command(flatten)]
    image: ImageArgs,
}

impl ProvisionArgs {
    fn units(&self) -> Result<Vec<Unit>> {
        let Self { scheme, suite, shares, epoch_length, index_limit, .. } = *self;
        let labels = LabelChange { set: self.labels.clone(), remove: Vec::new() }.apply(&Labels::new());
        let name = self.name.as_deref().unwrap_or_default();
        let unit = Unit {
            // A backend finds a name by its composed and its decomposed spelling, and by no mixture of the two.
            name: if is_nfd(name) { name.into() } else { name.nfc().collect() },
            parameters: Parameters { scheme, suite, shares, epoch_length, index_limit },
            heartbeat_seconds: self.heartbeat.map(heartbeat_seconds).transpose().context("--heartbeat")?.unwrap_or(0),
            replaces: self.replaces.clone(),
            labels: labels.map_err(anyhow::Error::msg)?,
        };
        let Some(list) = &self.list else {
            check_name(&unit.name)?;
            return Ok(vec![unit]);
        };
        let units =
            list::parse(&files::read(list)?).and_then(|items| items.iter().map(|item| unit.with(item)).collect());
        units.with_context(|| format!("cannot use {}", list.display()))
    }

    fn destination(&self, name: &str) -> Destination {
        let place = |path: &PathBuf, extension| match self.list {
            Some(_) => path.join(format!("{}.{extension}", sealtrail_client::segment(name))),
            None => path.clone(),
        };
        match (&self.key_out, &self.agent_out, &self.image_out) {
            (Some(path), ..) => Destination::KeyFile(place(path, "key")),
            (_, Some(path), _) => Destination::Host(place(path, "enrol")),
            (.., Some(path)) => Destination::Image(place(path, "hex")),
            _ => Destination::Programmer(self.programmer.clone().unwrap_or_default()),
        }
    }
}

struct Provisioner<'a> {
    args: &'a ProvisionArgs,
    client: Client,
    token: Token,
    trust: Trust,
    key: SigningKey,
    /// By the number of shares.
    enrollers: BTreeMap<u8, Enroller>,
    kept: Option<Kept>,
    /// The replicas that the person has been told are away.
    told_of: Mutex<HashSet<ComcId>>,
}

pub fn run(args: &ProvisionArgs) -> Result<()> {
    if let Some(warning) = sealtrail_signer::memory::protect().context("cannot protect the seeds' memory")? {
        terminal::say(format_args!("warning: {warning}."));
    }
    let units = args.units()?;
    let mut advised = Vec::new();
    for unit in &units {
        if !advised.contains(&unit.parameters) {
            advise(args, unit.parameters).with_context(|| format!("the settings of {:?}", unit.name))?;
            advised.push(unit.parameters);
        }
    }
    let provisioner = Provisioner::new(args, advised.iter().map(|parameters| parameters.shares).collect())?;
    match args.list {
        Some(_) => production::run(&provisioner, &units),
        None => provisioner.provision(&units[0]).map(terminal::say),
    }
}

/// Checks the settings on a throw-away key before anything is enrolled, and says what they mean for the device.
fn advise(args: &ProvisionArgs, parameters: Parameters) -> Result<()> {
    let factory = factory(&Provisioned::generate(parameters, fill_random)?);
    if args.key_out.is_none() && args.agent_out.is_none() {
        terminal::say(image::life(&factory, &args.image)?);
    }
    if !parameters.scheme.is_forward_secure() {
        terminal::say(format_args!(
            "Note: {} is not forward-secure. Whoever steals this device can rewrite its past.",
            parameters.scheme
        ));
    }
    Ok(())
}

fn factory(secrets: &Provisioned) -> Factory {
    let parameters = secrets.record.parameters();
    Factory {
        device_id: secrets.record.id().0,
        scheme: parameters.scheme as u8,
        suite: parameters.suite as u8,
        epoch_length: parameters.epoch_length,
        index_limit: parameters.index_limit,
        seeds: secrets.shares.iter().map(|share| share.seed).collect(),
        fixed_key: secrets.fixed_key.as_deref().copied(),
    }
}

impl<'a> Provisioner<'a> {
    fn new(args: &'a ProvisionArgs, share_counts: BTreeSet<u8>) -> Result<Self> {
        let trust = args.trust.load()?;
        let client = args.client.connect()?.idempotent();
        let most = share_counts.last().copied().unwrap_or(0);
        if let Some(share) = (1..=most).find(|share| trust.replicas(*share).next().is_none()) {
            bail!("--shares {most} needs a ComC for share {share}, and the trust file lists none");
        }
        let key = files::read_key(
            required(args.provisioner_key.as_deref(), "SEALTRAIL_PROVISIONER_KEY")?,
            key_file::PROVISIONER,
        )?;
        let directory = Directory::load(required(args.comcs.as_deref(), "SEALTRAIL_COMCS")?)?;
        let caller = CallerKey::load(required(args.caller_key.as_deref(), "SEALTRAIL_CALLER_KEY")?)?;
        let enroller = |shares| Ok((shares, Enroller::new(&trust, &directory, &caller, shares)?));
        let enrollers = share_counts.into_iter().map(enroller).collect::<Result<_>>()?;
        let token = client.get("/whoami", &[])?;
        if args.agent_out.is_some() {
            host::check_token(args, &token)?;
        }
        let kept = if args.dry_run { None } else { args.kept.open(args.provisioner_key.as_deref())? };
        Ok(Self {
            args,
            client,
            token,
            trust,
            key: SigningKey::from_bytes(&key),
            enrollers,
            kept,
            told_of: Mutex::default(),
        })
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver { client: &self.client, trust: Some(&self.trust) }
    }

    /// Before any board is flashed. `old` is the device that it replaces, whose labels it shares.
    fn check_labels(&self, unit: &Unit, old: Option<&Listed>) -> Result<()> {
        let Token { role, scope, .. } = &self.token;
        let mut labels = old.map(|old| old.view.labels.clone()).unwrap_or_default();
        labels.extend(unit.labels.clone());
        ensure!(
            scope.chooses(&labels),
            "this token reaches only devices labelled {scope}: give {:?} such labels",
            unit.name
        );
        ensure!(
            role.includes(Role::Admin) || old.is_none_or(|old| old.view.labels == labels),
            "the labels of {:?} would change those of the device that it replaces, which only an admin may do",
            unit.name
        );
        Ok(())
    }

    /// Gives what to tell the person.
    fn provision(&self, unit: &Unit) -> Result<String> {
        let name = &unit.name;
        let mut delivery = Delivery::begin(self.args.destination(name), name)?;
        let registration = match delivery.staged()? {
            Some(staged) => {
                let is_same = devices::is_same_name(&staged.profile().name, name) && unit.has_settings_of(&staged);
                ensure!(
                    is_same,
                    "an unfinished run for {:?} with other settings is staged there: run that again first",
                    staged.profile().name
                );
                staged
            }
            None => self.stage(unit, &mut delivery)?,
        };
        let body = NewDevice {
            registration: BASE64_STANDARD.encode(registration.encode()),
            labels: Label::all_of(&unit.labels).collect(),
        };
        match self.client.post::<()>("/devices", &body) {
            Ok(()) => {}
            // The backend will never take this device, so its key is worth nothing.
            Err(error) if matches!(error.status(), Some(400 | 409)) => {
                return delivery.discard().and(Err(error.into()));
            }
            Err(error) => {
                return Err(
                    anyhow::Error::from(error).context("the device is not registered yet: run the same command again")
                );
            }
        }
        if let Some(kept) = &self.kept {
            kept.add(&body).context("run the same command again")?;
        }
        Ok(format!("Provisioned {name} ({}). {}", registration.record().id(), delivery.release()?))
    }

    /// Checks that the name is free, and gives the device to replace. A signed registration cannot be taken back, so
    /// nothing is signed that the backend is known to refuse.
    fn make_room(&self, unit: &Unit) -> Result<Option<Listed>> {
        let Unit { name, replaces, .. } = unit;
        let old = replaces.as_ref().map(|old| self.resolver().find(old)).transpose()?;
        if let Some(successor) = old.as_ref().and_then(|old| old.view.replaced_by) {
            bail!("that device has been replaced already, by {successor}");
        }
        let replaces = old.as_ref().map(Listed::id);
        if let Some(holder) = self.resolver().holder(name)?.filter(|holder| Some(holder.id()) != replaces) {
            bail!(
                "a device named {name:?} is registered already ({}). To continue its history, add --replaces",
                holder.id()
            );
        }
        if let Ok(id) = name.parse() {
            ensure!(devices::lookup(&self.client, id)?.is_none(), "{name} is a device's id, so it cannot be a name");
        }
        self.check_labels(unit, old.as_ref())?;
        Ok(old)
    }

    fn leave_parcel(&self, Absence { comc, why, parcel }: &Absence) -> Result<()> {
        let left = self.client.post::<()>("/parcels", &NewParcel { parcel: BASE64_STANDARD.encode(parcel.encode()) });
        left.with_context(|| format!("{why}. The backend did not take a parcel for it"))?;
        if self.told_of.lock().expect("no holder panics").insert(*comc) {
            terminal::say(format_args!(
                "warning: {why}. The backend keeps a parcel of each new device for it. Until it is back, those have a replica fewer."
            ));
        }
        Ok(())
    }

    fn stage(&self, unit: &Unit, delivery: &mut Delivery) -> Result<Registration> {
        let old = self.make_room(unit)?;
        let owed = old.as_ref().map_or(0, |old| old.view.heartbeat_seconds);
        if owed > 0 && unit.heartbeat_seconds == 0 {
            terminal::say(format_args!(
                "warning: the unit that {:?} replaces owed {}. With none, its own silence is no finding: see \
                 `sealtrail service heartbeat`.",
                unit.name,
                heartbeat_in_words(owed)
            ));
        }
        let secrets = Provisioned::generate(unit.parameters, fill_random)?;
        // Heads know a name byte for byte, so its history keeps one spelling.
        let name =
            old.as_ref().map(Listed::name).filter(|old| devices::is_same_name(old, &unit.name)).unwrap_or(&unit.name);
        let profile = Profile {
            name: name.into(),
            heartbeat_seconds: unit.heartbeat_seconds,
            replaces: old.as_ref().map(Listed::id),
        };
        let registration = Registration::sign(secrets.record.clone(), profile, &self.key)?;
        let enroller = &self.enrollers[&unit.parameters.shares];
        for absence in enroller.enrol_those_present(&registration, &secrets.shares, &self.key)? {
            self.leave_parcel(&absence)?;
        }
        let factory = factory(&secrets);
        delivery.stage(&registration, &factory, &self.args.image, || self.enrolment(unit, &factory))?;
        Ok(registration)
    }
}
