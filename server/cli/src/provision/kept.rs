//! The station's own copy of each registration, and `sealtrail register`, which sends them again after a restore.
//!
//! The file has one line for each: the body of `POST /api/v1/devices`. It holds no secret.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::NewDevice;
use sealtrail_client::ClientArgs;
use sealtrail_client::text::{count, printable};
use sealtrail_protocol::Registration;

use crate::devices::{self, Listed};
use crate::terminal;

#[derive(clap::Args)]
pub struct KeptArg {
    /// The file in which the station keeps its registrations [default: registrations.ndjson beside the provisioner's key]
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_REGISTRATIONS")]
    registrations: Option<PathBuf>,
}

pub struct Kept {
    file: File,
    path: PathBuf,
}

impl KeptArg {
    fn path(&self, provisioner_key: Option<&Path>) -> Result<PathBuf> {
        let beside_the_key = || provisioner_key.map(|key| key.with_file_name("registrations.ndjson"));
        self.registrations.clone().or_else(beside_the_key).context("name the station's file with --registrations")
    }

    /// A key may lie where nothing can be written, so only a file that was asked for must work.
    pub fn open(&self, provisioner_key: Option<&Path>) -> Result<Option<Kept>> {
        let path = self.path(provisioner_key)?;
        let opened = File::options().append(true).create(true).open(&path);
        match opened.with_context(|| format!("cannot write {}", path.display())) {
            Err(error) if self.registrations.is_none() => {
                terminal::say(format_args!(
                    "warning: {error:#}. Give --registrations, or a restore can lose these devices."
                ));
                Ok(None)
            }
            opened => Ok(Some(Kept { file: opened?, path })),
        }
    }
}

impl Kept {
    /// The line starts with a break too, so that one which a crash cut short spoils no other.
    pub fn add(&self, device: &NewDevice) -> Result<()> {
        let line = format!("\n{}\n", serde_json::to_string(device)?);
        let written = (&self.file).write_all(line.as_bytes()).and_then(|()| self.file.sync_data());
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}

#[derive(clap::Args)]
pub struct RegisterArgs {
    #[command(flatten)]
    kept: KeptArg,
    /// Only to find that file. The key is not read
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_PROVISIONER_KEY")]
    provisioner_key: Option<PathBuf>,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn register(args: &RegisterArgs) -> Result<()> {
    let path = args.kept.path(args.provisioner_key.as_deref())?;
    let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let client = args.client.connect()?.idempotent();
    let mut known: HashSet<_> = devices::all(&client, &[])?.iter().map(Listed::id).collect();
    let (mut registered, mut present, mut failed) = (0, 0, 0);
    // As bytes, since a crash can cut a line inside a character. A fleet's file is too large to read whole.
    for (number, line) in (1..).zip(BufReader::new(file).split(b'\n')) {
        let line = line.with_context(|| format!("cannot read {}", path.display()))?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).trim_ascii();
        if line.is_empty() {
            continue;
        }
        let outcome = parse(line).and_then(|(body, registration)| {
            if !known.insert(registration.record().id()) {
                return Ok(None);
            }
            let name = &registration.profile().name;
            client.post::<()>("/devices", &body).with_context(|| name.clone())?;
            Ok(Some(format!("Registered {name} ({}) again.", registration.record().id())))
        });
        match outcome {
            Ok(None) => present += 1,
            Ok(Some(said)) => {
                terminal::say(printable(said));
                registered += 1;
            }
            Err(error) if error.downcast_ref().is_some_and(sealtrail_client::Error::is_transient) => return Err(error),
            Err(error) => {
                terminal::say(printable(format!("FAILED line {number}: {error:#}")));
                failed += 1;
            }
        }
    }
    terminal::say(format_args!("Registered {registered} again; the backend had {present}."));
    ensure!(failed == 0, "{} of {} failed", count(failed, "line"), path.display());
    Ok(())
}

fn parse(line: &[u8]) -> Result<(NewDevice, Registration)> {
    let body: NewDevice = serde_json::from_slice(line).context("it is cut short, or is no registration")?;
    let registration = Registration::decode(&BASE64_STANDARD.decode(&body.registration)?)?;
    Ok((body, registration))
}
