//! A witness's part.

use anyhow::{Result, ensure};
use url::Url;

use super::host::{Host, HostArg, make_folder};
use super::party::{self, Installation, Party, TokenHash, Witness, plain_name};
use super::{client_variables, secret, write_variables};
use crate::keygen::{Kind, public_key, read_or_create};
use crate::terminal;
use crate::witness::KEY;

const USER: &str = "sealtrail-witness";
const TOKEN: &str = "witness.token";

#[derive(clap::Args)]
pub struct WitnessArgs {
    /// Its name in the trust file
    #[arg(value_parser = plain_name)]
    name: String,
    /// Where the backend and auditors reach it, such as http://witness.example.org:8450. It listens on that port if the
    /// URL is plain HTTP with one above 1023, and otherwise on 8450, for a proxy
    #[arg(long, value_name = "URL", value_parser = party::url)]
    url: String,
    /// The operator runs it, and results say so
    #[arg(long)]
    operators_own: bool,
    #[command(flatten)]
    host: HostArg,
}

pub fn init(args: &WitnessArgs) -> Result<()> {
    let host = args.host.open()?;
    host.prepare(USER)?;
    let is_another = |party: &Party| matches!(party, Party::Witness(witness) if witness.name != args.name);
    ensure!(!Party::kept_in(&host.settings())?.iter().any(is_another), "this host has a witness of another name");
    make_folder(&host.state(USER), 0o700)?;
    let key = public_key(&*read_or_create(Kind::Witness, &host.state(USER).join(KEY))?);
    host.hand_over(&host.state(USER), USER)?;
    let token = TokenHash::of(&secret(&host.settings().join(TOKEN))?);
    let witness =
        Witness { name: args.name.clone(), url: args.url.clone(), key, operators_own: args.operators_own, token };
    Party::Witness(witness).publish(&host.settings())?;
    terminal::say("Give it to the station.");
    Ok(())
}

pub fn join(host: &Host, witness: &Witness, installation: &Installation) -> Result<()> {
    let url = Url::parse(&witness.url)?;
    let listen =
        format!("0.0.0.0:{}", url.port().filter(|port| url.scheme() == "http" && *port > 1023).unwrap_or(8450));
    let (folder, file) = (host.settings(), host.settings().join("witness.env"));
    let mut variables = client_variables(&folder, secret(&folder.join(TOKEN))?, installation)?;
    variables.push(("LISTEN", listen.clone()));
    write_variables(&file, "", &variables)?;
    let by_hand = format!(
        "set -a; . {}; sealtrail witness --dir {} --listen {listen}",
        file.display(),
        host.state(USER).display()
    );
    host.start(USER, &by_hand)
}
