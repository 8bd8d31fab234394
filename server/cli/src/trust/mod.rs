//! `sealtrail trust`. Keys and ComCs are retired and never removed, so old evidence can still be read.

pub mod edit;
mod file;
pub mod show;
pub mod update;

use std::num::NonZeroU8;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::{Args, Subcommand, ValueEnum};
use sealtrail_protocol::DeviceId;
use sealtrail_protocol::registration::{PublicKey, is_invisible};
use sealtrail_verifier::Trust;
use sealtrail_verifier::trust::Measurement;

pub use file::TrustFile;

use crate::comc::{Pccs, print};

/// Show, change and check the trust file
#[derive(Debug, Args)]
pub struct TrustArgs {
    #[command(flatten)]
    file: TrustFile,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Show the trust file with its fingerprint (the default)
    Show,
    /// Print the fingerprint alone, for publishing and comparing
    Fingerprint,
    /// Check every stored quote; fails if the word "hardware" is not borne out
    Check {
        /// Judge the ComCs in service as of today, not as of the day on which each was added
        #[arg(long)]
        now: bool,
    },
    /// Make an empty trust file
    Init,
    /// Write the update that leads from the trust file to a changed copy of it
    Propose {
        new: PathBuf,
        /// The update to write
        #[arg(short, long, value_name = "FILE")]
        out: PathBuf,
    },
    /// Show what an update changes, and add your signature to it
    Sign {
        update: PathBuf,
        /// The secret key of the provisioner or of a witness
        #[arg(long, value_name = "FILE")]
        key: PathBuf,
    },
    /// Apply updates, oldest first, that the file's provisioner and a quorum of its witnesses have signed
    Follow {
        #[arg(required = true)]
        updates: Vec<PathBuf>,
    },
    #[command(flatten)]
    Edit(Edit),
}

#[derive(Debug, Subcommand)]
enum Edit {
    /// Check and add a ComC, or renew its quote, from the output of `sealtrail comc describe`
    AddComc {
        entry: PathBuf,
        /// Also list it at this address in the directory of ComCs
        #[arg(long, value_name = "HOST:PORT", requires = "comcs")]
        address: Option<String>,
        /// The directory of the ComCs' addresses
        #[arg(long, env = "SEALTRAIL_COMCS", value_name = "FILE")]
        comcs: Option<PathBuf>,
    },
    /// Fetch new collateral for the quote of every ComC in service
    Renew(Pccs),
    /// Stop asking a ComC, named by its name or identity
    RetireComc {
        comc: String,
        #[command(flatten)]
        last: Last,
    },
    /// Stop asking a ComC, and void all of its stored answers. If its seeds may be known, burn its share too
    RevokeComc { comc: String },
    /// Mark a share as breached, for all devices and replicas, for good
    Burn { share: u8 },
    /// Trust a public key
    AddKey { kind: KeyKind, key: String },
    /// Take a key out of service
    RetireKey {
        kind: KeyKind,
        key: String,
        #[command(flatten)]
        last: Last,
    },
    /// Take a key out of service, and void all that it signed
    RevokeKey { kind: KeyKind, key: String },
    /// Trust a witness. From then on a log is clean only if a quorum of witnesses bears it out
    AddWitness {
        name: String,
        /// What `sealtrail keygen witness` printed
        key: PublicKey,
        /// The operator runs it, and results say so
        #[arg(long)]
        operators_own: bool,
    },
    /// Take a witness out of service. Without --after, none of its heads counts any more
    RetireWitness {
        name: String,
        /// A checkpoint up to which its heads still count
        #[arg(long, value_name = "FILE")]
        after: Option<PathBuf>,
    },
    /// Set how many witnesses must agree. By default, more than half of those in service
    Quorum { count: NonZeroU8 },
    /// Set how old a witnessed head may be, such as 15m. By default, an hour
    MaxHeadAge {
        #[arg(value_parser = crate::watch::interval)]
        age: Duration,
    },
    /// Insist that a name belongs to one device. The devices that it replaced may have borne the name before
    Pin {
        name: String,
        device: DeviceId,
        /// A device that bore the name before. The pin may move on from it, and its bundles still verify
        #[arg(long, value_name = "ID")]
        replaces: Vec<DeviceId>,
    },
    /// Remove a name's pin
    Unpin { name: String },
    /// Add the compromise declarations in a JSON array; `-` is standard input
    ImportDeclarations { file: PathBuf },
    /// Trust a timestamp authority's root certificate, in PEM
    AddTimestampRoot { file: PathBuf },
    /// Decide whether enclaves with this MRENCLAVE may be given seeds
    Enclave { rule: Rule, mrenclave: Measurement },
    /// Decide whether platforms with this TCB status may be given seeds; UpToDate always may
    Tcb {
        rule: Rule,
        #[arg(value_parser = TCB_STATUSES)]
        status: String,
    },
    /// Decide whether ComCs that have no quote may be given seeds
    Unattested { rule: Rule },
}

#[derive(Debug, Args)]
struct Last {
    /// A checkpoint from the end of its service. What it signed then counts only under that checkpoint. Without this,
    /// whoever gets the key later can still sign with it, and results that rest on it carry a warning
    #[arg(long, value_name = "FILE")]
    after: Option<PathBuf>,
}

pub const TCB_STATUSES: [&str; 5] = [
    "SWHardeningNeeded",
    "ConfigurationNeeded",
    "ConfigurationAndSWHardeningNeeded",
    "OutOfDate",
    "OutOfDateConfigurationNeeded",
];

#[derive(Debug, Clone, Copy, ValueEnum)]
pub enum KeyKind {
    /// Ed25519, in hexadecimal
    Provisioner,
    /// A signed-note verifier key: origin+id+key
    Ledger,
    /// Ed25519, in hexadecimal
    Export,
    /// Ed25519, in hexadecimal
    Officer,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Rule {
    Allow,
    Forbid,
}

pub fn run(args: TrustArgs) -> Result<()> {
    match args.command.unwrap_or(Command::Show) {
        Command::Show => print(&show::describe(&args.file.load()?)),
        Command::Fingerprint => print(&args.file.load()?.fingerprint()),
        Command::Check { now } => show::check(&args.file.load()?, now),
        Command::Init => args.file.create(),
        Command::Propose { new, out } => update::write(&out, &args.file.load()?, &crate::settings::load_trust(&new)?),
        Command::Sign { update, key } => update::sign(&update, &key, &args.file.load()?),
        Command::Follow { updates } => update::follow(&updates, &args.file),
        Command::Edit(change) => {
            let trust = args.file.update(|trust| edit::apply(trust, change))?;
            show::warnings(&trust).iter().for_each(|warning| eprintln!("warning: {warning}"));
            print(&format!("Fingerprint {}", trust.fingerprint()))
        }
    }
}

/// The position of the ComC with this name or identity.
pub(crate) fn find_comc(trust: &Trust, wanted: &str) -> Result<usize> {
    let comcs = trust.comcs.iter().enumerate();
    let mut found = comcs.filter(|(_, comc)| comc.name == wanted || wanted.parse() == Ok(comc.identity));
    match (found.next(), found.next()) {
        (Some((position, _)), None) => Ok(position),
        (None, _) => bail!("the trust file has no ComC named {}", shown(wanted)),
        _ => bail!("several ComCs are named {}: give the identity", shown(wanted)),
    }
}

/// Text from a file, made safe for a terminal.
pub(crate) fn shown(text: &str) -> String {
    text.chars().map(|c| if is_invisible(c) { c.escape_default().to_string() } else { c.into() }).collect()
}
