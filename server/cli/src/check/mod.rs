//! `audit`, `cat` and `checkpoint`. The backend supplies the evidence, and this process decides.

mod audit;
mod cat;
mod expired;
mod fleet;
pub mod heads;
mod ledger;
pub mod log;
mod names;
pub mod orders;
mod relay;
mod state;
mod word;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sealtrail_client::{Client, ClientArgs};
use sealtrail_verifier::Trust;
use sealtrail_verifier::head::KeptHeads;
use sealtrail_verifier::ledger::Checkpoint;

pub use self::audit::{AuditArgs, audit};
pub use self::cat::{CatArgs, cat};
pub use self::word::is_key_given_away;
use crate::settings::{TrustArg, load_checkpoint};
use crate::terminal;
use crate::witness::Witnesses;

/// How long the witnesses get to catch up, unless an audit is told to wait.
const BRIEF_WAIT_MS: u32 = 2000;

/// What a log is checked against.
#[derive(clap::Args)]
pub struct Evidence {
    /// A checkpoint that you kept: the name must fit the registrations under it, and every leaf of the device must have
    /// its entry. Without witnesses, the whole ledger up to it is read
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The heads that you verified before, which the log must extend. `audit` makes the file, and keeps it up to date
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    #[command(flatten)]
    witnesses: Witnesses,
    #[command(flatten)]
    pub trust: TrustArg,
    #[command(flatten)]
    pub client: ClientArgs,
}

#[derive(clap::Args)]
struct Leniency {
    /// Only warn if no fresh quorum of the trust file's witnesses bears the log out
    #[arg(long)]
    allow_unwitnessed: bool,
}

pub struct Inputs<'a> {
    pub witnesses: &'a Witnesses,
    pub trust: Trust,
    pub client: Client,
    held: Option<Checkpoint>,
    kept: KeptHeads,
    allow_unwitnessed: bool,
}

impl Evidence {
    pub fn open(&self, load_state: fn(&Path) -> Result<KeptHeads>, allow_unwitnessed: bool) -> Result<Inputs<'_>> {
        let trust = self.trust.load()?;
        let client = self.client.connect()?;
        let held = self.checkpoint.as_deref().map(|path| load_checkpoint(path, &trust)).transpose()?;
        let kept = self.state.as_deref().map(load_state).transpose()?.unwrap_or_default();
        Ok(Inputs { witnesses: &self.witnesses, trust, client, held, kept, allow_unwitnessed })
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
