//! The commands that work on one replica's folder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{io, process, thread};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use sealtrail_comc::identity::Charter;
use sealtrail_comc_client::{ChannelKey, files, now};
use sealtrail_host::folder::{Folder, Plan, trust_entry};
use sealtrail_host::replica::Replica;
use sealtrail_host::runner;
use sealtrail_host::server::{READY, Server};
use sealtrail_protocol::registration::{PublicKey, is_invisible};
use sealtrail_verifier::trust::Attestation;
use sealtrail_verifier::{Mode, TrustedComc};
use serde::{Deserialize, Serialize};

use super::{Pccs, keys, print};

pub const CLOUD_WARNING: &str = "Sealed state opens on this processor only. A cloud machine that is stopped comes back on \
    another, and has then lost its replica: never stop both replicas of a share at once.";

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum RunMode {
    /// An SGX enclave
    Hardware,
    /// The enclave in the software loader, which isolates nothing
    Simulated,
    /// An ordinary process, which isolates nothing
    Native,
}

impl From<RunMode> for Mode {
    fn from(mode: RunMode) -> Self {
        match mode {
            RunMode::Hardware => Self::Hardware,
            RunMode::Simulated => Self::Simulated,
            RunMode::Native => Self::Native,
        }
    }
}

#[derive(Debug, Args)]
pub struct InitArgs {
    /// The replica's folder
    #[arg(long)]
    dir: PathBuf,
    /// The one share that it will ever hold
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=8))]
    share: u8,
    /// The provisioner's public key
    #[arg(long, value_name = "KEY")]
    provisioner: PublicKey,
    /// The public key of this share's custodian
    #[arg(long, value_name = "KEY")]
    custodian: PublicKey,
    #[arg(long, default_value = "hardware")]
    mode: RunMode,
    /// Its name in the trust file [default: the folder's name]
    #[arg(long)]
    name: Option<String>,
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:7400")]
    listen: String,
    /// The .sgxs file, with its .sig beside it [default: the one that came with this program]
    #[arg(long, value_name = "FILE")]
    image: Option<PathBuf>,
}

pub fn init(args: InitArgs) -> Result<String> {
    let mode = args.mode.into();
    let name = args.name.or_else(|| Some(std::path::absolute(&args.dir).ok()?.file_name()?.to_str()?.into()));
    let name =
        name.filter(|name| !name.is_empty() && !name.contains(is_invisible)).context("give a printable --name")?;
    let charter = Charter { share: args.share, provisioner: args.provisioner, custodian: args.custodian };
    let plan = Plan { name, mode, charter, listen: args.listen, image: args.image };
    let comc = create(&Folder::new(args.dir), &plan)?;
    Ok(format!("Made ComC {} for share {} ({mode}), with identity {}", comc.name, comc.share, comc.identity))
}

pub fn create(folder: &Folder, plan: &Plan) -> Result<TrustedComc> {
    if plan.mode == Mode::Hardware {
        ensure!(
            runner::has_sgx(),
            "this machine has no SGX; to try a ComC without isolation, give `--mode simulated` or `--mode native`"
        );
        crate::terminal::say(format_args!("warning: {CLOUD_WARNING}"));
    }
    Ok(folder.create(plan)?.comc)
}

/// What `describe` prints.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Entry {
    version: u64,
    pub comc: TrustedComc,
}

#[derive(Debug, Args)]
pub struct DescribeArgs {
    /// The replica's folder
    #[arg(long)]
    dir: PathBuf,
    /// In place of --pccs: Intel's collateral for this machine, as JSON. With either the entry gets a quote (untested:
    /// needs SGX)
    #[arg(long, value_name = "FILE")]
    collateral: Option<PathBuf>,
    #[command(flatten)]
    pccs: Pccs,
}

pub fn describe(args: &DescribeArgs) -> Result<String> {
    let comc = entry(&Folder::new(&args.dir), args.collateral.as_deref(), &args.pccs)?;
    Ok(serde_json::to_string_pretty(&Entry { version: 1, comc })?)
}

pub fn entry(folder: &Folder, collateral: Option<&Path>, pccs: &Pccs) -> Result<TrustedComc> {
    let replica = Replica::open(folder)?;
    let known = &replica.settings().comc;
    let mut comc = trust_entry(known.name.clone(), known.mode, &replica.status()?.description);
    let quote = || runner::quote(|target_info| replica.report(target_info));
    if let Some(path) = collateral {
        ensure!(comc.mode == Mode::Hardware, "only SGX hardware gives quotes, and this ComC is {}", comc.mode);
        comc.attestation = Some(Attestation { collateral: read_collateral(path)?, quote: quote()?, checked_at: now() });
    } else if comc.mode == Mode::Hardware && pccs.is_named() {
        comc.attestation = Some(pccs.attest(quote()?)?);
    }
    Ok(comc)
}

fn read_collateral(path: &Path) -> Result<BTreeMap<String, String>> {
    let fields: BTreeMap<String, Option<String>> = serde_json::from_str(&files::read_text(path)?)
        .with_context(|| format!("{} is not collateral in the JSON form of dcap-qvl", path.display()))?;
    Ok(fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect())
}

#[derive(Debug, Args)]
pub struct AdmitArgs {
    /// The replica's folder
    #[arg(long)]
    dir: PathBuf,
    /// The custodian's secret key
    #[arg(long, value_name = "FILE")]
    custodian_key: PathBuf,
    /// Public caller keys to admit
    #[arg(value_name = "KEY")]
    callers: Vec<ChannelKey>,
    /// A public caller key to remove
    #[arg(long, value_name = "KEY")]
    remove: Vec<ChannelKey>,
}

pub fn admit(args: &AdmitArgs) -> Result<String> {
    let callers =
        Folder::new(&args.dir).admit(&keys::signing_key(&args.custodian_key)?, &args.callers, &args.remove)?;
    Ok(callers.iter().map(|caller| format!("{caller}\n")).collect())
}

#[derive(Debug, Args)]
pub struct ServeArgs {
    /// The replica's folder
    #[arg(long)]
    dir: PathBuf,
    /// Where to listen, now and at later starts; port 0 picks a free one [default: where it last did]
    #[arg(long, value_name = "HOST:PORT")]
    listen: Option<String>,
    /// Evolve the certificate key to today even if that skips more than a year
    #[arg(long)]
    trust_clock: bool,
    /// Stop when standard input closes
    #[arg(long)]
    until_input_closes: bool,
}

pub fn serve(args: &ServeArgs) -> Result<()> {
    if args.until_input_closes {
        thread::spawn(|| {
            _ = io::copy(&mut io::stdin(), &mut io::sink());
            process::exit(0)
        });
    }
    let server = Server::bind(&Folder::new(&args.dir), args.listen.as_deref(), args.trust_clock)?;
    print(&format!("{READY}{}", server.address()?))?;
    server.run()
}
