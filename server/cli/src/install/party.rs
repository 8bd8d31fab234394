//! The public files: one for each party, and the installation's, which gathers them.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sealtrail_api::tokens::Role;
use sealtrail_client::net;
use sealtrail_comc_client::{ChannelKey, Directory, files};
use sealtrail_protocol::hash::short_hash;
use sealtrail_protocol::registration::PublicKey;
use sealtrail_verifier::{Trust, TrustedComc};
use serde::{Deserialize, Serialize};

use crate::terminal;

/// In a party's own folder, for its copy of its public file.
const OWN: &str = "parties";
const SUFFIX: &str = ".public.json";

sealtrail_protocol::hex_identifier!(
    /// The hash by which a backend knows a token. Its holder made the secret, and keeps it.
    TokenHash,
    32
);

impl TokenHash {
    pub fn of(secret: &str) -> Self {
        Self(sealtrail_backend::schema::token_hash(secret))
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Party {
    Operator(Operator),
    Station(Station),
    Officer(Officer),
    Replica(Box<Replica>),
    Witness(Witness),
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    pub url: String,
    /// For the backend's certificate, as PEM, unless the system's roots serve.
    pub roots: Option<String>,
    pub caller: ChannelKey,
    pub ledger: String,
    pub export: PublicKey,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Station {
    pub provisioner: PublicKey,
    pub caller: ChannelKey,
    pub token: TokenHash,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Officer {
    pub name: String,
    pub key: PublicKey,
    pub token: TokenHash,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replica {
    pub address: String,
    pub comc: TrustedComc,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Witness {
    pub name: String,
    pub url: String,
    pub key: PublicKey,
    pub operators_own: bool,
    pub token: TokenHash,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct PublicFile {
    version: u64,
    party: Party,
}

/// A name that serves as a file's, a folder's and a unit's.
pub fn plain_name(text: &str) -> Result<String, &'static str> {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 64
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it));
    is_plain.then(|| text.into()).ok_or("expected up to 64 ASCII letters, digits, dots, dashes and underscores")
}

pub fn url(text: &str) -> Result<String, &'static str> {
    let url = net::http_url(text)?;
    let is_bare = url.query().is_none() && !url.to_string().contains(',');
    is_bare.then(|| url.to_string().trim_end_matches('/').into()).ok_or("it must hold no query and no comma")
}

/// To name a file of another kind as that.
fn has_field(path: &Path, field: &str) -> bool {
    files::read_versioned::<serde_json::Value>(path, "JSON").is_ok_and(|file| file.get(field).is_some())
}

/// Short enough to read out. It is of the content, whatever an editor does to the layout.
fn fingerprint(content: &impl Serialize) -> String {
    let hash = short_hash("public-file", &[serde_json::json!(content).to_string().as_bytes()]);
    Vec::from_iter(hash.chunks(2).map(hex::encode)).join(" ")
}

impl Party {
    pub fn name(&self) -> String {
        match self {
            Self::Operator(_) => "operator".into(),
            Self::Station(_) => "station".into(),
            Self::Officer(officer) => format!("officer-{}", officer.name),
            Self::Replica(replica) => format!("comc-{}", replica.comc.name),
            Self::Witness(witness) => format!("witness-{}", witness.name),
        }
    }

    pub fn token(&self) -> Option<(Role, TokenHash)> {
        match self {
            Self::Station(station) => Some((Role::Provisioner, station.token)),
            Self::Officer(officer) => Some((Role::Auditor, officer.token)),
            Self::Witness(witness) => Some((Role::Witness, witness.token)),
            Self::Operator(_) | Self::Replica(_) => None,
        }
    }

    /// Keeps a copy in the party's own folder, and writes one into the working folder to hand over.
    pub fn publish(&self, folder: &Path) -> Result<()> {
        let file = PublicFile { version: 1, party: self.clone() };
        let name = self.name() + SUFFIX;
        fs::create_dir_all(folder.join(OWN))?;
        files::write_json(&folder.join(OWN).join(&name), &file)?;
        files::write_json(Path::new(&name), &file)?;
        terminal::print(format!("Wrote {name}, with the fingerprint {}. It holds no secret.\n", fingerprint(self)))
    }

    /// Says its fingerprint, for comparing with the one that its maker saw.
    pub fn receive(path: &Path) -> Result<Self> {
        let party = Self::read(path)?;
        terminal::say(format_args!("{:<24} {}", party.name(), fingerprint(&party)));
        Ok(party)
    }

    fn read(path: &Path) -> Result<Self> {
        ensure!(!has_field(path, "trust"), "{} is no party's public file, whose name ends in {SUFFIX}", path.display());
        let PublicFile { party, .. } = files::read_versioned(path, "a public file of `sealtrail init`")?;
        party.check().with_context(|| format!("cannot use {}", path.display()))?;
        Ok(party)
    }

    fn check(&self) -> Result<()> {
        plain_name(self.name().split_once('-').map_or("its", |(_, name)| name))
            .map_err(anyhow::Error::msg)
            .context("its name")?;
        if let Self::Operator(Operator { url: text, .. }) | Self::Witness(Witness { url: text, .. }) = self {
            url(text).map_err(anyhow::Error::msg).context("its URL")?;
        }
        Ok(())
    }

    /// Those that `init` has made in this folder.
    pub fn kept_in(folder: &Path) -> Result<Vec<Self>> {
        let folder = folder.join(OWN);
        if !folder.exists() {
            return Ok(Vec::new());
        }
        let mut paths = fs::read_dir(&folder)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
        paths.retain(|path| path.to_string_lossy().ends_with(SUFFIX));
        paths.sort();
        paths.iter().map(|path| Self::read(path)).collect()
    }

    /// Checks that the installation has this party as it published itself.
    pub fn check_place(&self, installation: &Installation) -> Result<()> {
        let Installation { trust, parties, .. } = installation;
        let is_gathered = parties.iter().any(|other| match (self, other) {
            // Its entry changes with each new quote.
            (Self::Replica(own), Self::Replica(other)) => own.comc.identity == other.comc.identity,
            _ => fingerprint(self) == fingerprint(other),
        });
        let is_trusted = match self {
            Self::Operator(own) => {
                trust.ledger_keys.iter().any(|it| it.key == own.ledger)
                    && trust.export_keys.iter().any(|it| it.key == own.export)
            }
            Self::Station(own) => trust.provisioners.iter().any(|it| it.key == own.provisioner),
            Self::Officer(own) => trust.officers.iter().any(|it| it.key == own.key),
            Self::Replica(own) => trust.comc(own.comc.identity).is_some(),
            Self::Witness(own) => trust.witnesses.iter().any(|it| it.key == own.key),
        };
        let name = self.name();
        ensure!(
            is_gathered && is_trusted,
            "it lacks this host's {name}. Give the station {name}{SUFFIX}, for `init trust`"
        );
        Ok(())
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Installation {
    version: u64,
    pub trust: Trust,
    pub parties: Vec<Party>,
}

impl Installation {
    pub fn new(trust: Trust) -> Self {
        Self { version: 1, trust, parties: Vec::new() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        let installation = Self::read_own(path)?;
        terminal::say(format_args!("{} has the fingerprint {}.", path.display(), fingerprint(&installation)));
        Ok(installation)
    }

    pub fn read_own(path: &Path) -> Result<Self> {
        ensure!(
            !has_field(path, "party") && !has_field(path, "provisioners"),
            "{} is not the installation.json that `sealtrail init trust` writes",
            path.display()
        );
        let installation: Self = files::read_versioned(path, "the file of `sealtrail init trust`")?;
        Trust::parse(installation.trust.to_json().as_bytes())?;
        installation
            .parties
            .iter()
            .try_for_each(Party::check)
            .with_context(|| format!("a party in {}", path.display()))?;
        Ok(installation)
    }

    pub fn publish(&self, path: &Path) -> Result<()> {
        files::write_json(path, self)?;
        terminal::print(format!(
            "Wrote {}, with the fingerprint {}. It holds no secret.\n",
            path.display(),
            fingerprint(self)
        ))
    }

    pub fn operator(&self) -> Result<&Operator> {
        let operator =
            self.parties.iter().find_map(|party| if let Party::Operator(it) = party { Some(it) } else { None });
        operator.context("the operator's public file is missing")
    }

    pub fn directory(&self) -> Directory {
        let mut directory = Directory::default();
        for party in &self.parties {
            if let Party::Replica(replica) = party {
                directory.insert(replica.comc.identity, &replica.address);
            }
        }
        directory
    }

    pub fn is_in_service(&self, party: &Party) -> bool {
        match party {
            Party::Witness(own) => self.trust.witnesses.iter().any(|it| it.key == own.key && !it.retired),
            Party::Officer(own) => self.trust.officers.iter().any(|it| it.key == own.key && !it.retired),
            _ => true,
        }
    }

    pub fn witness_urls(&self) -> Vec<String> {
        let in_service = self.parties.iter().filter(|party| self.is_in_service(party));
        in_service
            .filter_map(|party| if let Party::Witness(it) = party { Some(it.url.clone()) } else { None })
            .collect()
    }
}
