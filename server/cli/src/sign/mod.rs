//! `sealtrail sign`: each line of the input becomes one entry, and frames go to standard output.
mod cursor;
mod follow;
mod lines;
mod output;
mod progress;
mod recent;
mod session;
mod source;

use anyhow::{Context, Result, bail};
use follow::Follower;
use output::Output;
use sealtrail_signer::Signer;
use session::Session;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use source::{Source, Stream};
use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::PathBuf,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

/// Sign each line of a file or of standard input, and write frames to standard output
#[derive(Clone, Debug, clap::Args)]
pub struct SignArgs {
    /// The device's key file; it is locked, and changes as it signs
    #[arg(long, value_name = "F")]
    pub key: PathBuf,
    /// The lines to sign [default: standard input]
    pub file: Option<PathBuf>,
    /// Sign FILE as it grows, across rotation and restarts, until stopped
    #[arg(long, value_name = "FILE", conflicts_with_all = ["file", "close"])]
    pub follow: Option<PathBuf>,
    /// In place of lines, sign records of any bytes, each after its length as 4 bytes, big-endian
    #[arg(long, conflicts_with = "follow")]
    pub length_prefixed: bool,
    /// The entries' syslog severity: 0 to 7, or a name such as info or warning
    #[arg(long, default_value = "info", value_parser = sealtrail_agent::severity::parse)]
    pub severity: u8,
    /// Sign a heartbeat whenever there has been no entry for this long, such as 30s
    #[arg(long, value_name = "DURATION", value_parser = period)]
    pub heartbeat: Option<Duration>,
    /// After the last line, end the device's life and erase its seeds
    #[arg(long)]
    pub close: bool,
}

fn period(text: &str) -> Result<Duration> {
    Some(humantime::parse_duration(text)?).filter(|period| !period.is_zero()).context("it must be longer than zero")
}

pub fn run(args: SignArgs) -> Result<()> {
    if let Some(warning) = sealtrail_signer::memory::protect().context("cannot protect the key's memory")? {
        progress::warn(warning);
    }
    // Input and output come first, so that a mistake in either does not spend an epoch.
    let output = Output::standard(args.follow.is_some().then_some(&args.key))?;
    let mut source: Box<dyn Source> = match &args.follow {
        Some(path) => Box::new(Follower::open(path, &args.key)?),
        None => Box::new(Stream::open(args.file.as_deref())?),
    };
    check_distinct(fs::metadata(&args.key).ok(), source.metadata(), output.metadata())?;

    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| signal != SIGHUP || !ignores_hangup()) {
        signal_hook::flag::register(signal, Arc::clone(&stop))?;
    }
    Session::new(Signer::open(&args.key, output)?, source.as_mut(), &args).run(&stop)
}

/// Whoever started this process under `nohup` wants it to outlive its terminal.
fn ignores_hangup() -> bool {
    // SAFETY: a zeroed `sigaction` is valid, and a null new action only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN
    }
}

fn check_distinct(key: Option<Metadata>, input: Option<Metadata>, output: Option<Metadata>) -> Result<()> {
    let [key, input, output] =
        [key, input, output].map(|file| file.filter(Metadata::is_file).map(|file| (file.dev(), file.ino())));
    if key.is_some() && key == input {
        bail!("the input is the key file; signing it would publish the seeds");
    }
    if output.is_some() && (output == key || output == input) {
        bail!("standard output is the {} file; send the frames elsewhere", if output == key { "key" } else { "input" });
    }
    Ok(())
}
