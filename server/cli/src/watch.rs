//! `sealtrail watch`: keeps the ledger's latest checkpoint on another machine, and checks each new one against it.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use sealtrail_bundle::Base64Hash;
use sealtrail_client::{Client, ClientArgs};
use sealtrail_comc_client::files::folder_of;
use sealtrail_verifier::Trust;
use sealtrail_verifier::ledger::{Checkpoint, CheckpointError};
use serde::Deserialize;

use crate::draft::draft_of;
use crate::report::print_lines;
use crate::settings::{TrustArg, load_checkpoint};

#[derive(Debug, Clone, clap::Args)]
pub struct WatchArgs {
    /// The file that keeps the latest checkpoint. `--checkpoint` of other commands takes it as it is
    #[arg(long, value_name = "FILE", default_value = "sealtrail.checkpoint")]
    pub state: PathBuf,
    #[command(flatten)]
    pub trust: TrustArg,
    /// Check once and stop, as from cron
    #[arg(long)]
    pub once: bool,
    /// The time between checks, such as 30s or 5m
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = interval)]
    pub interval: Duration,
    #[command(flatten)]
    pub client: ClientArgs,
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval = text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text));
    interval.ok().filter(|interval| !interval.is_zero()).ok_or("expected a time above zero, such as 30s or 5m")
}

/// 1 on a rollback or a fork. With `--once`, 0 when the ledger extends the kept checkpoint.
pub fn run(args: &WatchArgs) -> Result<u8> {
    let (trust, client) = (args.trust.load()?, args.client.connect()?);
    let exists = args.state.try_exists().with_context(|| format!("cannot read {}", args.state.display()))?;
    let mut kept = exists.then(|| load_checkpoint(&args.state, &trust)).transpose()?;
    let (mut is_away, mut has_answered) = (false, false);
    loop {
        match look(&client, &trust, kept.as_ref()) {
            Ok((latest, true)) => {
                if kept.as_ref() != Some(&latest) {
                    save(&args.state, latest.note())?;
                }
                if kept.as_ref() != Some(&latest) || is_away || !has_answered {
                    print_lines([progress(kept.as_ref(), &latest)]);
                }
                (kept, is_away, has_answered) = (Some(latest), false, true);
            }
            Ok((latest, false)) => {
                kept.inspect(|kept| raise_alarm(&args.state, kept, &latest));
                return Ok(1);
            }
            Err(error) if !args.once && is_absence(&error, has_answered) => {
                if !std::mem::replace(&mut is_away, true) {
                    eprintln!("Still watching: {error:#}");
                }
            }
            Err(error) => return Err(error),
        }
        if args.once {
            return Ok(0);
        }
        std::thread::sleep(args.interval);
    }
}

/// The latest checkpoint, and whether it extends the kept one.
fn look(client: &Client, trust: &Trust, kept: Option<&Checkpoint>) -> Result<(Checkpoint, bool)> {
    #[derive(Deserialize)]
    struct Proof {
        hashes: Vec<Base64Hash>,
    }
    let note = client.get_bytes("checkpoints/latest", &[])?;
    let latest = Checkpoint::verify(&note, trust).context("cannot use the backend's checkpoint")?;
    let Some(kept) = kept else { return Ok((latest, true)) };
    let mut proof = Vec::new();
    if (1..latest.size()).contains(&kept.size()) && kept.origin() == latest.origin() {
        let (from, to) = (kept.size().to_string(), latest.size().to_string());
        proof = client.get::<Proof>("ledger/consistency", &[("from", &from), ("to", &to)])?.hashes;
    }
    let extends = kept.size() <= latest.size() && kept.is_extended_by(&latest, &Base64Hash::unwrap_all(&proof));
    Ok((latest, extends))
}

/// Once the address has proved right, a reply that is no checkpoint is most likely a proxy's page for an outage.
fn is_absence(error: &anyhow::Error, has_answered: bool) -> bool {
    match error.downcast_ref::<sealtrail_client::Error>() {
        Some(sealtrail_client::Error::Unreadable { .. }) => has_answered,
        Some(error) => error.is_transient(),
        None => has_answered && error.downcast_ref() == Some(&CheckpointError::Malformed),
    }
}

fn progress(kept: Option<&Checkpoint>, latest: &Checkpoint) -> String {
    let (origin, size) = (latest.origin(), latest.size());
    match kept.map(Checkpoint::size) {
        None => format!("Kept a first checkpoint: {origin} at size {size}"),
        Some(earlier) if earlier == size => format!("{origin} is unchanged at size {size}"),
        Some(earlier) => format!("{origin} at size {size} extends size {earlier}"),
    }
}

/// The state file stays as it is, so that every later run raises the alarm again.
fn raise_alarm(state: &Path, kept: &Checkpoint, offered: &Checkpoint) {
    let (origin, held, size) = (kept.origin(), kept.size(), offered.size());
    print_lines([match offered.origin() {
        other if other != origin => format!("FORK: the backend shows the ledger {other} in place of {origin}"),
        _ if size < held => format!("ROLLBACK: {origin} had size {held}, and now has size {size}"),
        _ if size == held => format!("FORK: {origin} has two different trees of size {size}"),
        _ => format!("FORK: {origin} at size {size} does not extend the kept checkpoint of size {held}"),
    }]);
    let folder = state.with_added_extension(format!("proof-{size}-{}", hex::encode(&offered.root().0[..4])));
    let saved = fs::create_dir_all(&folder).map_err(Into::into).and_then(|()| {
        save(&folder.join("kept.checkpoint"), kept.note())?;
        save(&folder.join("offered.checkpoint"), offered.note())
    });
    match saved {
        Ok(()) => print_lines([format!("Both checkpoints are saved in {}", folder.display())]),
        Err(error) => {
            print_lines([format!("Cannot save the proof ({error:#}), so keep these two checkpoints:")]);
            print_lines(kept.note().lines().chain([""]).chain(offered.note().lines()));
        }
    }
}

/// A crash leaves the old file or the new one, never a part.
fn save(path: &Path, note: &str) -> Result<()> {
    let mut draft = draft_of(path)?;
    let written = draft.write_all(note.as_bytes()).and_then(|()| draft.as_file().sync_all());
    written.and_then(|()| Ok(draft.persist(path)?)).with_context(|| format!("cannot write {}", path.display()))?;
    // Not every system can flush a folder. Without it a power cut may bring back the older checkpoint, which is safe.
    _ = File::open(folder_of(path)).and_then(|folder| folder.sync_all());
    Ok(())
}
