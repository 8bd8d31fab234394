//! The key files of callers, custodians and provisioners.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};
use ed25519_dalek::SigningKey;
use sealtrail_comc_client::{CallerKey, files};
use sealtrail_host::folder::CUSTODIAN;
use sealtrail_protocol::key_file::{self, KeyFileError, PROVISIONER};
use sealtrail_protocol::registration::PublicKey;

use crate::keygen;

/// The kinds that concern a ComC's host.
#[derive(Debug, Clone, Copy, ValueEnum)]
enum Kind {
    /// For a backend, a provisioner or an outside verifier to reach the ComCs with
    Caller,
    /// Admits callers to one share's ComCs, and signs its orders
    Custodian,
    /// Signs device records and orders
    Provisioner,
}

#[derive(Debug, Args)]
pub struct KeygenArgs {
    kind: Kind,
    /// The file to make; one that exists is never overwritten
    file: PathBuf,
}

pub fn generate(args: &KeygenArgs) -> Result<String> {
    let kind = match args.kind {
        Kind::Caller => keygen::Kind::Caller,
        Kind::Custodian => keygen::Kind::Custodian,
        Kind::Provisioner => keygen::Kind::Provisioner,
    };
    keygen::create(kind, &args.file)?;
    keygen::public_half(kind, &args.file, None)
}

pub fn public_half(file: &Path) -> Result<String> {
    Ok(match key_file::decode(CallerKey::KIND, &files::read_text(file)?) {
        Err(KeyFileError::WrongKind(_)) => PublicKey::of(&signing_key(file)?).to_string(),
        _ => CallerKey::load(file)?.public().to_string(),
    })
}

/// A custodian's key or a provisioner's.
pub fn signing_key(file: &Path) -> Result<SigningKey> {
    let text = files::read_text(file)?;
    for kind in [CUSTODIAN, PROVISIONER] {
        match key_file::decode(kind, &text) {
            Err(KeyFileError::WrongKind(_)) => {}
            secret => {
                return Ok(SigningKey::from_bytes(&*secret.with_context(|| format!("cannot use {}", file.display()))?));
            }
        }
    }
    bail!("{} is not a custodian's or a provisioner's key", file.display())
}
