//! A custodian's part: one replica on its host.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use ed25519_dalek::SigningKey;
use sealtrail_comc::identity::Charter;
use sealtrail_host::folder::{Folder, Plan};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::Mode;

use super::host::{HostArg, make_folder};
use super::party::{Party, Replica, plain_name};
use crate::comc::Pccs;
use crate::comc::replica::{self, RunMode};
use crate::keygen::{Kind, read_or_create};
use crate::terminal;

const USER: &str = "sealtrail-comc";

#[derive(clap::Args)]
pub struct CustodianArgs {
    /// The replica's name, such as 1a
    #[arg(value_parser = plain_name)]
    name: String,
    /// The station's public file and the operator's
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The one share that it will ever hold
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..=8))]
    share: u8,
    /// Where the station and the backend reach it. It listens on that port
    #[arg(long, value_name = "HOST:PORT")]
    address: String,
    #[arg(long, default_value = "hardware")]
    mode: RunMode,
    #[command(flatten)]
    pccs: Pccs,
    #[command(flatten)]
    host: HostArg,
}

pub fn init(args: &CustodianArgs) -> Result<()> {
    let port = args
        .address
        .rsplit_once(':')
        .and_then(|(name, port)| port.parse::<u16>().ok().filter(|_| !name.is_empty() && !name.contains('/')));
    let port = port.context("--address must be HOST:PORT")?;
    let mode = args.mode.into();
    ensure!(
        mode != Mode::Hardware || args.pccs.is_named(),
        "a quote takes --pccs. To rehearse without SGX, give `--mode simulated`"
    );
    let parties = args.files.iter().map(|file| Party::receive(file)).collect::<Result<Vec<_>>>()?;
    let ([Party::Station(station), Party::Operator(operator)] | [Party::Operator(operator), Party::Station(station)]) =
        &parties[..]
    else {
        bail!("give two public files: the station's and the operator's");
    };
    let host = args.host.open()?;
    host.prepare(USER)?;
    ensure!(terminal::agrees("Compare each fingerprint with the one that its party saw.")?, "nothing was made");

    let custodian = SigningKey::from_bytes(&*read_or_create(Kind::Custodian, &host.settings().join("custodian.key"))?);
    let charter = Charter { share: args.share, provisioner: station.provisioner, custodian: PublicKey::of(&custodian) };
    make_folder(&host.state(USER), 0o700)?;
    let folder = Folder::new(host.state(USER).join(&args.name));
    if !folder.exists() {
        let listen = format!("{}:{port}", if args.address.starts_with('[') { "[::]" } else { "0.0.0.0" });
        replica::create(&folder, &Plan { name: args.name.clone(), mode, charter, listen, image: None })?;
    }
    let comc = replica::entry(&folder, None, &args.pccs)?;
    ensure!(
        (comc.share, comc.provisioner, comc.mode) == (charter.share, Some(charter.provisioner), mode),
        "{} holds a replica with another share, provisioner or mode, and those are sealed for good",
        folder.path().display()
    );
    folder.admit(&custodian, &[station.caller, operator.caller], &[])?;
    host.hand_over(&host.state(USER), USER)?;

    Party::Replica(Box::new(Replica { address: args.address.clone(), comc })).publish(&host.settings())?;
    terminal::say(format_args!(
        "Give it to the station. Back up {} once, offline.",
        host.settings().join("custodian.key").display()
    ));
    host.start(
        &format!("sealtrail-comc@{}", args.name),
        &format!("sealtrail comc serve --dir {}", folder.path().display()),
    )
}
