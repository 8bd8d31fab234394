//! `sealtrail verify`: checks a bundle, offline.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::report::{print_json, print_outcome};
use crate::settings::{TrustArg, load_checkpoint};

const TRUST_HELP: &str = "The trust file. Get it from a source that you rely on, never with the bundle";

#[derive(Debug, Clone, clap::Args)]
#[command(mut_arg("trust", |trust| trust.help(TRUST_HELP)))]
pub struct VerifyArgs {
    /// The bundle: a zip file, or the folder that it was unpacked into
    #[arg(value_name = "BUNDLE")]
    pub bundle: PathBuf,
    #[command(flatten)]
    pub trust: TrustArg,
    /// A checkpoint of your own, which the bundle's must extend. It does not show that the bundle is complete
    #[arg(long, value_name = "FILE")]
    pub checkpoint: Option<PathBuf>,
    /// Fail on entries that were dropped or possibly lost too, and on payloads withheld inside what was asked for
    #[arg(long)]
    pub strict: bool,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
}

/// 0 clean, 1 findings or a changed file, 3 pending.
pub fn run(args: &VerifyArgs) -> Result<u8> {
    let trust = args.trust.load()?;
    let held = args.checkpoint.as_deref().map(|path| load_checkpoint(path, &trust)).transpose()?;
    let outcome = sealtrail_bundle::verify(&args.bundle, &trust, held.as_ref())
        .with_context(|| format!("cannot verify {}", args.bundle.display()))?;
    let status = outcome.exit_status(args.strict);
    if args.json {
        print_json(&outcome)?
    } else {
        print_outcome(&outcome, status)
    }
    Ok(status)
}
