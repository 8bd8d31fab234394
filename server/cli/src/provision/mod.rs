//! `sealtrail provision`.
//!
//! The order of steps lets any of them fail and the command be run again: enrol fresh seeds (a ComC that holds unused
//! ones comes to no harm), stage the key, register the device, and only then release the key.

mod delivery;
mod names;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use ed25519_dalek::SigningKey;
use sealtrail_api::devices::NewDevice;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_comc_client::{CallerKey, Directory, Enroller, files};
use sealtrail_protocol::provision::Provisioned;
use sealtrail_protocol::registration::{Profile, check_name};
use sealtrail_protocol::{DeviceId, Parameters, Registration, Scheme, Suite, key_file};
use sealtrail_signer::Factory;
use sealtrail_signer::image::{self, ImageArgs};
use sealtrail_verifier::Trust;

use self::delivery::{Delivery, Destination};
use crate::resolve::Resolver;
use crate::settings::{TrustArg, fill_random, required};
use crate::{devices, terminal};

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("who").required(true).args(["name", "list"])))]
// Two copies of one key would fork the log, so a key has exactly one destination.
#[command(group(clap::ArgGroup::new("destination").required(true).args(["key_out", "image_out", "programmer"])))]
pub struct ProvisionArgs {
    /// The device's name
    name: Option<String>,
    /// A production run: a CSV file with one name a row, or with a column headed `name`. Run it again to resume
    #[arg(long, value_name = "FILE", conflicts_with = "replaces")]
    list: Option<PathBuf>,
    /// The key file for `sealtrail sign`. With --list, a folder for them
    #[arg(long, value_name = "FILE")]
    key_out: Option<PathBuf>,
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
    heartbeat: Option<Duration>,
    /// L: how many shares a forger would need
    #[arg(long, default_value_t = Parameters::default().shares)]
    shares: u8,
    /// W: the device writes its key once in this many entries
    #[arg(long, default_value_t = Parameters::default().epoch_length)]
    epoch_length: u32,
    /// J: the index at which the device stops
    #[arg(long, default_value_t = Parameters::default().index_limit)]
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
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
    #[command(flatten)]
    image: ImageArgs,
}

impl ProvisionArgs {
    fn parameters(&self) -> Parameters {
        let Self { scheme, suite, shares, epoch_length, index_limit, .. } = *self;
        Parameters { scheme, suite, shares, epoch_length, index_limit }
    }

    fn heartbeat_seconds(&self) -> Result<u32> {
        let Some(period) = self.heartbeat else { return Ok(0) };
        let seconds = u32::try_from(period.as_secs()).ok().filter(|seconds| *seconds > 0 && period.subsec_nanos() == 0);
        seconds.context("--heartbeat must be a whole number of seconds, from one second to a century")
    }

    fn destination(&self, name: &str) -> Destination {
        let place = |path: &PathBuf, extension| match self.list {
            Some(_) => path.join(format!("{}.{extension}", sealtrail_client::segment(name))),
            None => path.clone(),
        };
        match (&self.key_out, &self.image_out) {
            (Some(path), _) => Destination::KeyFile(place(path, "key")),
            (_, Some(path)) => Destination::Image(place(path, "hex")),
            _ => Destination::Programmer(self.programmer.clone().unwrap_or_default()),
        }
    }
}

struct Provisioner<'a> {
    args: &'a ProvisionArgs,
    client: Client,
    trust: Trust,
    key: SigningKey,
    enroller: Enroller,
}

pub fn run(args: &ProvisionArgs) -> Result<()> {
    let names = match &args.list {
        Some(list) => names::parse(&files::read(list)?).with_context(|| format!("cannot use {}", list.display()))?,
        None => args.name.iter().cloned().collect(),
    };
    names.iter().try_for_each(|name| check_name(name))?;
    args.heartbeat_seconds()?;
    advise(args)?;
    let provisioner = Provisioner::new(args)?;
    if args.list.is_none() {
        return provisioner.provision(&names[0]);
    }

    if let Some(folder) = args.key_out.as_ref().or(args.image_out.as_ref()) {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    }
    let bar = terminal::progress("Provisioning", names.len() as u64);
    let mut done_before = 0;
    for name in &names {
        if !Delivery::is_under_way(&args.destination(name), name) && provisioner.resolver().holder(name)?.is_some() {
            done_before += 1;
        } else {
            bar.suspend(|| provisioner.provision(name))
                .with_context(|| format!("at {name:?} (run the same command again to go on)"))?;
        }
        bar.inc(1);
    }
    drop(bar);
    terminal::say(format_args!("Provisioned {}; {done_before} were registered already.", names.len() - done_before));
    Ok(())
}

/// Checks the settings on a throw-away key before anything is enrolled, and says what they mean for the device.
fn advise(args: &ProvisionArgs) -> Result<()> {
    let factory = factory(&Provisioned::generate(args.parameters(), fill_random)?);
    if args.key_out.is_none() {
        terminal::say(image::life(&factory, &args.image)?);
    }
    if !args.scheme.is_forward_secure() {
        terminal::say(format_args!(
            "Note: {} is not forward-secure. Whoever steals this device can rewrite its past.",
            args.scheme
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
    fn new(args: &'a ProvisionArgs) -> Result<Self> {
        let trust = args.trust.load()?;
        let client = args.client.connect()?.idempotent();
        if let Some(share) = (1..=args.shares).find(|share| trust.replicas(*share).next().is_none()) {
            bail!("--shares {} needs a ComC for share {share}, and the trust file lists none", args.shares);
        }
        let key = files::read_key(
            required(args.provisioner_key.as_deref(), "SEALTRAIL_PROVISIONER_KEY")?,
            key_file::PROVISIONER,
        )?;
        let directory = Directory::load(required(args.comcs.as_deref(), "SEALTRAIL_COMCS")?)?;
        let caller = CallerKey::load(required(args.caller_key.as_deref(), "SEALTRAIL_CALLER_KEY")?)?;
        let enroller = Enroller::new(&trust, &directory, &caller, args.shares)?;
        Ok(Self { args, client, trust, key: SigningKey::from_bytes(&key), enroller })
    }

    fn resolver(&self) -> Resolver<'_> {
        Resolver { client: &self.client, trust: Some(&self.trust) }
    }

    fn provision(&self, name: &str) -> Result<()> {
        let mut delivery = Delivery::begin(self.args.destination(name), name)?;
        let registration = match delivery.staged()? {
            Some(staged) => {
                let is_same =
                    (staged.profile().name.as_str(), staged.profile().heartbeat_seconds, *staged.record().parameters())
                        == (name, self.args.heartbeat_seconds()?, self.args.parameters());
                ensure!(
                    is_same,
                    "an unfinished run for {:?} with other settings is staged there: run that again first",
                    staged.profile().name
                );
                staged
            }
            None => self.stage(name, &mut delivery)?,
        };
        let body = NewDevice { registration: BASE64_STANDARD.encode(registration.encode()) };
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
        terminal::say(format_args!("Provisioned {name} ({}). {}", registration.record().id(), delivery.release()?));
        Ok(())
    }

    /// Checks that the name is free, and gives the device to replace. A signed registration cannot be taken back, so
    /// nothing is signed that the backend is known to refuse.
    fn make_room(&self, name: &str) -> Result<Option<DeviceId>> {
        let old = self.args.replaces.as_ref().map(|old| self.resolver().find(old)).transpose()?;
        if let Some(successor) = old.as_ref().and_then(|old| old.view.replaced_by) {
            bail!("that device has been replaced already, by {successor}");
        }
        let replaces = old.map(|old| old.id());
        if let Some(holder) = self.resolver().holder(name)?.filter(|holder| Some(holder.id()) != replaces) {
            bail!(
                "a device named {name:?} is registered already ({}). To continue its history, add --replaces",
                holder.id()
            );
        }
        if let Ok(id) = name.parse() {
            ensure!(devices::lookup(&self.client, id)?.is_none(), "{name} is a device's id, so it cannot be a name");
        }
        Ok(replaces)
    }

    fn stage(&self, name: &str, delivery: &mut Delivery) -> Result<Registration> {
        let replaces = self.make_room(name)?;
        let secrets = Provisioned::generate(self.args.parameters(), fill_random)?;
        let profile = Profile { name: name.into(), heartbeat_seconds: self.args.heartbeat_seconds()?, replaces };
        let registration = Registration::sign(secrets.record.clone(), profile, &self.key)?;
        self.enroller.enrol(&registration, &secrets.shares)?;
        delivery.stage(&registration, &factory(&secrets), &self.args.image)?;
        Ok(registration)
    }
}
