//! `sealtrail comc`.

mod keys;
mod orders;
mod pccs;
pub(crate) mod replica;
mod self_test;
mod status;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use sealtrail_comc_client::{CallerKey, Directory, files};
use sealtrail_verifier::Trust;

pub(crate) use pccs::Pccs;
pub(crate) use replica::Entry;

use crate::trust::TrustFile;

/// Run and look after commitment servers (ComCs)
#[derive(Debug, Args)]
pub struct ComcArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Make a secret key, and print its public half
    Keygen(keys::KeygenArgs),
    /// Print the public half of a key file
    PublicKey { file: PathBuf },
    /// Make a new replica of one share
    Init(replica::InitArgs),
    /// Print a replica's entry for `sealtrail trust add-comc`, with its quote on SGX
    Describe(replica::DescribeArgs),
    /// Print Intel's collateral for a quote, as `describe --collateral` takes it
    Collateral {
        /// A quote's own bytes
        quote: PathBuf,
        #[command(flatten)]
        pccs: Pccs,
    },
    /// Try this machine's SGX, sealing and attestation on a replica that is then thrown away, and print a report
    SelfTest(self_test::SelfTestArgs),
    /// Admit callers to a replica or remove them, and print those admitted
    Admit(replica::AdmitArgs),
    /// Serve a replica until it is stopped
    Serve(replica::ServeArgs),
    /// Ask every ComC in service how it stands; fails if a share has none that answers
    Status(status::StatusArgs),
    /// Check a new replica's quote, and sign the order that gives it its share
    OrderHandover(orders::OrderHandoverArgs),
    /// Carry out a signed order for a handover
    Handover(orders::DeliverArgs),
    /// Sign the order that gives one share's ComCs a new provisioner
    OrderProvisioner(orders::OrderProvisionerArgs),
    /// Carry out a signed order for a new provisioner
    ChangeProvisioner(orders::DeliverArgs),
}

pub fn run(args: ComcArgs) -> Result<()> {
    let output = match args.command {
        Command::Keygen(args) => keys::generate(&args),
        Command::PublicKey { file } => keys::public_half(&file),
        Command::Init(args) => replica::init(args),
        Command::Describe(args) => replica::describe(&args),
        Command::Collateral { quote, pccs } => {
            Ok(serde_json::to_string_pretty(&pccs.attest(files::read(&quote)?)?.collateral)?)
        }
        Command::SelfTest(args) => return self_test::run(&args),
        Command::Admit(args) => replica::admit(&args),
        Command::Serve(args) => return replica::serve(&args),
        Command::Status(args) => return status::run(&args),
        Command::OrderHandover(args) => orders::order_handover(&args),
        Command::Handover(args) => orders::handover(&args),
        Command::OrderProvisioner(args) => orders::order_provisioner(&args),
        Command::ChangeProvisioner(args) => orders::change_provisioner(&args),
    };
    print(&output?)
}

/// Prints the lines of `text`. A reader that has seen enough is no error.
pub(crate) fn print(text: &str) -> Result<()> {
    match text.lines().try_for_each(|line| writeln!(std::io::stdout(), "{line}")) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// What it takes to reach the ComCs.
#[derive(Debug, Args)]
struct Access {
    #[command(flatten)]
    trust: TrustFile,
    /// The directory of the ComCs' addresses
    #[arg(long, env = "SEALTRAIL_COMCS", value_name = "FILE")]
    comcs: PathBuf,
    /// A key that the ComCs' custodians have admitted
    #[arg(long, env = "SEALTRAIL_CALLER_KEY", value_name = "FILE")]
    caller_key: PathBuf,
}

impl Access {
    fn load(&self) -> Result<(Trust, Directory, CallerKey)> {
        Ok((self.trust.load()?, Directory::load(&self.comcs)?, CallerKey::load(&self.caller_key)?))
    }
}
