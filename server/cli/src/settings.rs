//! Files that several commands read, named by options or by the variables of `client.env`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use sealtrail_comc_client::files;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::Checkpoint;

const MAX_NOTE_BYTES: u64 = 1 << 16;

#[derive(Debug, Clone, clap::Args)]
pub struct TrustArg {
    /// The trust file
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_TRUST")]
    trust: Option<PathBuf>,
}

impl TrustArg {
    pub fn load(&self) -> Result<Trust> {
        load_trust(self.path()?)
    }

    /// For a command that can do without one.
    pub fn load_if_named(&self) -> Result<Option<Trust>> {
        self.trust.as_deref().map(load_trust).transpose()
    }

    pub fn path(&self) -> Result<&Path> {
        required(self.trust.as_deref(), "SEALTRAIL_TRUST")
            .context("name the trust file with --trust or SEALTRAIL_TRUST")
    }
}

pub fn load_trust(path: &Path) -> Result<Trust> {
    Trust::parse(&files::read(path).context("the trust file")?)
        .with_context(|| format!("cannot use {}", path.display()))
}

/// A checkpoint's text, for a command that only passes it on.
pub fn load_note(path: &Path) -> Result<String> {
    let bytes = files::read_at_most(path, MAX_NOTE_BYTES).context("the checkpoint")?;
    String::from_utf8(bytes).map_err(|_| anyhow!("{} is not UTF-8 text; save it again as UTF-8", path.display()))
}

pub fn load_checkpoint(path: &Path, trust: &Trust) -> Result<Checkpoint> {
    Checkpoint::kept(load_note(path)?.as_bytes(), trust).with_context(|| format!("cannot use {}", path.display()))
}

pub fn required<'p>(path: Option<&'p Path>, variable: &str) -> Result<&'p Path> {
    path.with_context(|| format!("{variable} is not set. `sealtrail up` writes it to client.env"))
}

pub fn fill_random(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the operating system gives randomness");
}
