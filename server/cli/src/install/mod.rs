//! `sealtrail init` and `join`. Each party makes its own secrets, and only public files travel between hosts.
//!
//! Every command here keeps the keys and settings that it finds, so it can be run again after a failure.

mod custodian;
mod database;
mod host;
mod operator;
mod party;
mod station;
mod witness;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sealtrail_comc_client::files;

use self::host::HostArg;
use self::party::{Installation, Party};
use crate::settings::load_trust;
use crate::terminal;

const TRUST: &str = "trust.json";
const COMCS: &str = "comcs.json";
const ROOTS: &str = "ca.pem";

#[derive(clap::Subcommand)]
pub enum InitCommand {
    /// On the backend's host: its database, keys, certificate and settings
    Operator(operator::OperatorArgs),
    /// On the provisioning station: the provisioner's keys
    Station(station::StationArgs),
    /// On an officer's machine: the key that signs erasures, holds and the record of a restore
    Officer(station::OfficerArgs),
    /// On a ComC's host: one replica, which it also starts
    Custodian(custodian::CustodianArgs),
    /// On a witness's host: its key
    Witness(witness::WitnessArgs),
    /// On the station: the trust file and the installation's file, from the parties' public files
    Trust(station::TrustArgs),
}

pub fn init(command: InitCommand) -> Result<()> {
    match command {
        InitCommand::Operator(args) => operator::init(&args),
        InitCommand::Station(args) => station::init(&args),
        InitCommand::Officer(args) => station::init_officer(&args),
        InitCommand::Custodian(args) => custodian::init(&args),
        InitCommand::Witness(args) => witness::init(&args),
        InitCommand::Trust(args) => station::assemble(&args),
    }
}

#[derive(clap::Args)]
pub struct JoinArgs {
    /// What `sealtrail init trust` wrote
    installation: PathBuf,
    /// Replace a trust file that lists other keys. Prefer `sealtrail trust follow`, which needs no trust in this file
    #[arg(long)]
    replace: bool,
    /// The folder of a station or an officer, in place of this host's services
    #[arg(long, value_name = "DIR", conflicts_with = "root")]
    dir: Option<PathBuf>,
    #[command(flatten)]
    host: HostArg,
}

pub fn join(args: &JoinArgs) -> Result<()> {
    let installation = Installation::read(&args.installation)?;
    let host = args.host.open()?;
    let folder = args.dir.as_ref().map_or_else(|| Ok(host.settings()), std::path::absolute)?;
    let own = Party::kept_in(&folder)?;
    ensure!(
        !own.is_empty(),
        "`sealtrail init` has made no party in {}. For an officer's folder, give --dir",
        folder.display()
    );
    for party in &own {
        party.check_place(&installation).with_context(|| format!("cannot use {}", args.installation.display()))?;
    }
    ensure!(
        terminal::agrees("Compare that fingerprint with the one that the station printed.")?,
        "nothing was changed"
    );

    put_common_files(&folder, &installation, args.replace)?;
    for party in &own {
        match party {
            Party::Operator(_) => operator::join(&host, &installation)?,
            Party::Station(_) | Party::Officer(_) => station::join(&folder, party, &installation)?,
            Party::Witness(witness) => witness::join(&host, witness, &installation)?,
            Party::Replica(_) => {}
        }
    }
    terminal::say(format_args!("The trust file is {}.", folder.join(TRUST).display()));
    Ok(())
}

fn put_common_files(folder: &Path, installation: &Installation, may_replace: bool) -> Result<()> {
    let path = folder.join(TRUST);
    let mut trust = installation.trust.clone();
    if path.exists() {
        let own = load_trust(&path)?;
        ensure!(
            may_replace || own.common_fingerprint() == trust.common_fingerprint(),
            "{} lists other keys. If it is the older of the two, follow the updates first, or give --replace",
            path.display()
        );
        trust = own.taking_over(&trust);
    }
    files::replace(&path, trust.to_json().as_bytes(), files::PUBLIC)?;
    installation.directory().save(&folder.join(COMCS))?;
    match &installation.operator()?.roots {
        Some(roots) => files::replace(&folder.join(ROOTS), roots.as_bytes(), files::PUBLIC)?,
        None => _ = fs::remove_file(folder.join(ROOTS)),
    }
    Ok(())
}

/// What any client of this installation needs, with its files in `folder`.
fn client_variables(folder: &Path, token: String, installation: &Installation) -> Result<Vec<(&'static str, String)>> {
    let operator = installation.operator()?;
    let path = |name| folder.join(name).display().to_string();
    let mut variables =
        vec![("SEALTRAIL_URL", operator.url.clone()), ("SEALTRAIL_TOKEN", token), ("SEALTRAIL_TRUST", path(TRUST))];
    variables.extend(operator.roots.as_ref().map(|_| ("SEALTRAIL_CA", path(ROOTS))));
    let witnesses = installation.witness_urls();
    variables.extend((!witnesses.is_empty()).then(|| ("SEALTRAIL_WITNESSES", witnesses.join(","))));
    Ok(variables)
}

/// Writes them in the form that both a shell and systemd read. A shell needs `prefix` to be `export `.
fn write_variables(path: &Path, prefix: &str, variables: &[(&str, String)]) -> Result<()> {
    let line = |(name, value): &(&str, String)| format!("{prefix}{name}='{}'\n", value.replace('\'', r"'\''"));
    Ok(files::replace(path, variables.iter().map(line).collect::<String>().as_bytes(), files::PRIVATE)?)
}

/// The secret in this file, which is made if it is not there.
fn secret(path: &Path) -> Result<String> {
    if !path.exists() {
        files::replace(path, sealtrail_backend::schema::new_token_secret()?.as_bytes(), files::PRIVATE)?;
    }
    Ok(files::read_text(path)?.trim().into())
}
