//! The operator's part: the backend's host.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, ensure};
use sealtrail_api::tokens::Role;
use sealtrail_backend::keys::read_seal;
use sealtrail_backend::schema::Owner;
use sealtrail_client::{Secret, net};
use sealtrail_comc_client::{CallerKey, files};
use toml::{Table, Value};
use url::Url;

use super::host::{Host, HostArg, make_folder};
use super::party::{self, Installation, Operator, Party, TokenHash};
use super::{COMCS, TRUST, client_variables, database, secret, write_variables};
use crate::backend::block_on;
use crate::keygen::{self, Kind};
use crate::terminal;

const USER: &str = "sealtrail";
const SETTINGS: &str = "backend.toml";
/// These two are for root alone: the backend can read neither.
const OWNER_URL: &str = "database.url";
const ADMIN_TOKEN: &str = "admin.token";
const KEYS: [Kind; 4] = [Kind::Caller, Kind::Ledger, Kind::Export, Kind::Seal];

#[derive(clap::Args)]
pub struct OperatorArgs {
    /// The backend's address as everybody else reaches it, such as https://logs.example.org:8440
    #[arg(long, value_name = "URL", value_parser = party::url)]
    url: String,
    /// Where it listens [default: all of IPv4, on the URL's port if that is above 1023, or else on 8440]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// A PostgreSQL elsewhere, as a role that may create roles and databases. Prefer the variable: other users can read
    /// a command line [default: this host's, as the user postgres]
    #[arg(long, value_name = "URL", env = "SEALTRAIL_DATABASE_ADMIN_URL", hide_env_values = true)]
    database: Option<Secret>,
    /// With --database: the size of its disk, such as 500GB, for the warning before it fills
    #[arg(long, value_name = "SIZE")]
    database_capacity: Option<bytesize::ByteSize>,
    /// Its certificate chain, as PEM [default: a self-signed one, which the public file carries]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_certificate: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_key: Option<PathBuf>,
    /// That certificate's root, if the authority is a private one
    #[arg(long, value_name = "FILE", requires = "tls_certificate")]
    tls_root: Option<PathBuf>,
    #[command(flatten)]
    host: HostArg,
}

pub fn init(args: &OperatorArgs) -> Result<()> {
    let host = args.host.open()?;
    let url = Url::parse(&args.url)?;
    ensure!(url.scheme() == "https", "--url must begin with https://, or tokens would travel in the clear");
    let name = url.host_str().context("--url names no host")?.trim_matches(['[', ']']);
    host.prepare(USER)?;
    let (folder, keys) = (host.settings(), host.settings().join("keys"));
    make_folder(&keys, 0o700)?;
    let key = |kind: Kind| keys.join(format!("{}.key", kind.name()));
    for kind in KEYS {
        keygen::read_or_create(kind, &key(kind))?;
    }
    let roots = put_certificate(args, name, &keys)?;
    for path in KEYS.map(key).iter().chain(&[keys.join("tls.crt"), keys.join("tls.key"), keys.clone()]) {
        host.share(path, USER)?;
    }

    let [owner, backend] = ["owner", "backend"].map(|role| secret(&folder.join(format!("database-{role}.password"))));
    let urls = database::create(args.database.as_ref().map(Secret::expose), &owner?, &backend?)?;
    files::replace(&folder.join(OWNER_URL), urls.owner.as_bytes(), files::PRIVATE)?;
    admit_tokens(&folder, &[("admin".into(), Role::Admin, TokenHash::of(&secret(&folder.join(ADMIN_TOKEN))?))])?;

    if folder.join(SETTINGS).exists() {
        terminal::say(format_args!("{} is there already, and is kept.", folder.join(SETTINGS).display()));
    } else {
        files::replace(&folder.join(SETTINGS), settings(args, &url, &urls.backend).as_bytes(), files::PRIVATE)?;
    }
    host.share(&folder.join(SETTINGS), USER)?;

    let operator = Operator {
        url: args.url.clone(),
        roots,
        caller: CallerKey::load(&key(Kind::Caller))?.public(),
        ledger: keygen::public_half(Kind::Ledger, &key(Kind::Ledger), Some(&format!("{name}/sealtrail")))?,
        export: keygen::public_key(&*files::read_key(&key(Kind::Export), Kind::Export.name())?),
    };
    Party::Operator(operator).publish(&folder)?;
    terminal::say(format_args!("Give it to the station and to each custodian. Back up {} once.", keys.display()));
    Ok(())
}

/// Gives the roots that clients need for it, unless their system's serve.
fn put_certificate(args: &OperatorArgs, name: &str, keys: &Path) -> Result<Option<String>> {
    let (chain, key, roots) = (keys.join("tls.crt"), keys.join("tls.key"), keys.join("tls-root.crt"));
    if let Some((given_chain, given_key)) = args.tls_certificate.as_deref().zip(args.tls_key.as_deref()) {
        net::tls(Some(given_chain), Some((given_chain, given_key))).map_err(Error::msg)?;
        let given_roots = args.tls_root.as_deref().map(only_certificates).transpose()?;
        files::replace(&key, files::read_text(given_key)?.as_bytes(), files::PRIVATE)?;
        files::replace(&chain, files::read_text(given_chain)?.as_bytes(), files::PRIVATE)?;
        match given_roots {
            Some(text) => files::replace(&roots, text.as_bytes(), files::PUBLIC)?,
            None => _ = std::fs::remove_file(&roots),
        }
    } else if !chain.exists() {
        let made = rcgen::generate_simple_self_signed([name.to_owned()])?;
        files::replace(&key, made.signing_key.serialize_pem().as_bytes(), files::PRIVATE)?;
        files::replace(&roots, made.cert.pem().as_bytes(), files::PUBLIC)?;
        files::replace(&chain, made.cert.pem().as_bytes(), files::PRIVATE)?;
    }
    roots.exists().then(|| only_certificates(&roots)).transpose()
}

/// The text goes into a public file.
fn only_certificates(path: &Path) -> Result<String> {
    net::certificates(path).map_err(Error::msg)?;
    let text = files::read_text(path)?;
    ensure!(
        !text.contains("PRIVATE KEY"),
        "{} holds a private key too. Give the root's certificate alone",
        path.display()
    );
    Ok(text.to_string())
}

fn settings(args: &OperatorArgs, url: &Url, database_url: &str) -> String {
    let listen = args.listen.unwrap_or(([0, 0, 0, 0], url.port().filter(|port| *port > 1023).unwrap_or(8440)).into());
    let mut settings = vec![("listen", listen.to_string()), ("database_url", database_url.into())];
    settings.extend(args.database.is_none().then(|| ("database_folder", "/var/lib/postgresql".into())));
    settings.extend(args.database_capacity.map(|size| ("database_capacity", size.as_u64().to_string())));
    settings.extend([("feed_link", args.url.clone()), ("trust", TRUST.into()), ("comcs", COMCS.into())]);
    settings.extend([("tls_certificate", "keys/tls.crt".into()), ("tls_key", "keys/tls.key".into())]);
    let mut text = String::from("# Settings of `sealtrail serve`. This file holds a password: keep it private.\n");
    text.extend(settings.into_iter().map(|(name, value)| format!("{name} = {}\n", Value::from(value))));
    text.extend(KEYS.map(|kind| format!("{0}_key = \"keys/{0}.key\"\n", kind.name())));
    text + "# `sealtrail join` writes this line.\nwitnesses = []\n"
}

/// It migrates first.
fn admit_tokens(folder: &Path, tokens: &[(String, Role, TokenHash)]) -> Result<()> {
    let seal = read_seal(&folder.join("keys/seal.key"))?;
    let url = files::read_text(&folder.join(OWNER_URL))?;
    block_on(async {
        let connected = Owner::connect(url.trim()).await;
        let mut owner = connected
            .context("cannot connect as sealtrail_owner. If another installation made that role, use another server")?;
        owner.migrate(Some("sealtrail_backend")).await?;
        for (name, role, hash) in tokens {
            owner.admit_token(name, *role, hash.0, Some(&seal)).await?;
        }
        owner.close().await
    })
}

pub fn join(host: &Host, installation: &Installation) -> Result<()> {
    let folder = host.settings();
    let parties = installation.parties.iter().filter(|party| installation.is_in_service(party));
    let tokens =
        Vec::from_iter(parties.filter_map(|party| party.token().map(|(role, hash)| (party.name(), role, hash))));
    admit_tokens(&folder, &tokens)?;
    tokens.iter().for_each(|(name, role, _)| terminal::say(format_args!("The token of {name} has the role {role}.")));
    name_witnesses(&folder.join(SETTINGS), installation.witness_urls())?;

    let path = |name: &str| folder.join(name).display().to_string();
    let mut variables = client_variables(&folder, secret(&folder.join(ADMIN_TOKEN))?, installation)?;
    variables.extend([
        ("SEALTRAIL_COMCS", path(COMCS)),
        ("SEALTRAIL_KEYS", path("keys")),
        ("SEALTRAIL_CALLER_KEY", path("keys/caller.key")),
        ("SEALTRAIL_SEAL_KEY", path("keys/seal.key")),
        ("DATABASE_URL", files::read_text(&folder.join(OWNER_URL))?.trim().into()),
    ]);
    write_variables(&folder.join("client.env"), "export ", &variables)?;
    terminal::say(format_args!("For commands as the admin: . {}", path("client.env")));
    host.start("sealtrail-backend", &format!("sealtrail serve --config {}", path(SETTINGS)))
}

/// Changes that one line, so that the operator's own settings and comments stay.
fn name_witnesses(path: &Path, urls: Vec<String>) -> Result<()> {
    let urls = Value::from(urls);
    let line = format!("witnesses = {urls}");
    let old = files::read_text(path)?;
    let new: String =
        old.lines().flat_map(|old| [if old.starts_with("witnesses") { &line } else { old }, "\n"]).collect();
    let names_them = |text: &str| text.parse::<Table>().is_ok_and(|table| table.get("witnesses") == Some(&urls));
    if !names_them(&old) {
        ensure!(names_them(&new), "put this line into {}, and run the command again: {line}", path.display());
        files::replace(path, new.as_bytes(), files::PRIVATE)?;
    }
    Ok(())
}
