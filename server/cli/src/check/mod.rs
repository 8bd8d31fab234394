//! `audit`, `cat` and `checkpoint`. The backend supplies the evidence, and this process decides.

mod audit;
mod cat;
mod ledger;
mod log;
mod names;
mod relay;
mod word;

use std::path::PathBuf;

use anyhow::{Context, Result};
use sealtrail_client::{Client, ClientArgs};
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::Checkpoint;

pub use self::audit::{AuditArgs, audit};
pub use self::cat::{CatArgs, cat};
pub use self::word::is_key_given_away;
use crate::settings::{TrustArg, load_checkpoint};
use crate::terminal;

/// What a log is checked against.
#[derive(clap::Args)]
struct Evidence {
    /// A checkpoint that you kept. The whole ledger up to it is read: the name must fit the registrations there, and
    /// every leaf of the device must have its entry
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

impl Evidence {
    fn open(&self) -> Result<(Trust, Option<Checkpoint>, Client)> {
        let trust = self.trust.load()?;
        let client = self.client.connect()?;
        let kept = self.checkpoint.as_deref().map(|path| load_checkpoint(path, &trust)).transpose()?;
        Ok((trust, kept, client))
    }
}

/// Findings outrank pending entries.
fn worst(statuses: impl IntoIterator<Item = u8>) -> u8 {
    statuses.into_iter().filter(|status| *status != 0).min().unwrap_or(0)
}

#[derive(clap::Args)]
pub struct CheckpointArgs {
    #[command(flatten)]
    trust: TrustArg,
    #[command(flatten)]
    client: ClientArgs,
}

pub fn print_checkpoint(args: &CheckpointArgs) -> Result<()> {
    let trust = args.trust.load()?;
    let note = args.client.connect()?.get_bytes("/checkpoints/latest", &[])?;
    let checkpoint = Checkpoint::verify(&note, &trust).context("the backend's checkpoint")?;
    if let Some(caveat) = checkpoint.caveat(&trust) {
        terminal::say(format_args!("warning: {}", caveat.summary()));
    }
    terminal::print(checkpoint.note())
}
