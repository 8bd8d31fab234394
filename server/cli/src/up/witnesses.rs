//! The two witnesses of `sealtrail up`. They share its machine, so the trust file calls them the operator's own.

use std::fs::DirBuilder;
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;
use nix::sys::signal::Signal;
use sealtrail_host::port::HeldPort;
use sealtrail_verifier::{Trust, TrustedWitness};

use super::folder::Folder;
use super::process::Process;
use crate::keygen::{Kind, public_key, read_or_create};
use crate::witness::KEY;

const NAMES: [&str; 2] = ["witness-1", "witness-2"];

/// Makes their keys, for a new trust file.
pub fn create(folder: &Folder) -> Result<Vec<TrustedWitness>> {
    let create = |name: &str| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder.path(name))?;
        let key = read_or_create(Kind::Witness, &folder.path(name).join(KEY))?;
        Ok(TrustedWitness::new(name.into(), public_key(&key), true))
    };
    NAMES.into_iter().map(create).collect()
}

/// They and the backend need each other's addresses, so their ports are taken before either starts.
pub struct Witnesses(Vec<(&'static str, HeldPort, TcpListener)>);

impl Witnesses {
    /// A folder from before witnesses has none.
    pub fn reserve(folder: &Folder, trust: &Trust) -> Result<Self> {
        let is_listed = |name: &&str| trust.witnesses.iter().any(|witness| witness.name == *name);
        let names = NAMES.into_iter().filter(is_listed).filter(|name| folder.path(name).join(KEY).exists());
        let listen = |name| {
            let port = HeldPort::new()?;
            let listener = TcpListener::bind(port.address)?;
            Ok((name, port, listener))
        };
        Ok(Self(names.map(listen).collect::<Result<_>>()?))
    }

    /// With commas between, or `None` if there are none.
    pub fn urls(&self) -> Option<String> {
        let urls: Vec<_> = self.0.iter().map(|(_, port, _)| format!("http://{}", port.address)).collect();
        Some(urls.join(",")).filter(|urls| !urls.is_empty())
    }

    /// Each port outlasts its witness, which can so be started again by hand.
    pub fn start(self, exe: &Path, folder: &Folder, url: &str, token: &str) -> Result<Vec<(Process, HeldPort)>> {
        let start = |(name, port, listener): (&str, HeldPort, TcpListener)| {
            let mut command = Command::new(exe);
            // No third witness could confirm an expiry to them after a restore.
            command.args(["witness", "--take-officers-word", "--listen", "stdin", "--dir"]).arg(folder.path(name));
            command.env_clear().env("SEALTRAIL_URL", url).env("SEALTRAIL_TOKEN", token);
            command.env("SEALTRAIL_TRUST", folder.trust_path()).stdout(Stdio::null());
            Ok((Process::start_on(OwnedFd::from(listener).into(), command, folder, name, Signal::SIGTERM)?, port))
        };
        self.0.into_iter().map(start).collect()
    }
}
