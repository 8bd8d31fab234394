//! Settings that several commands share, named by options or by the variables of `client.env`.

use std::path::Path;

use anyhow::{Context, Result};
pub use sealtrail_checker::inputs::{TrustArg, load_checkpoint, load_kept, load_note, load_trust};
use sealtrail_verifier::order::MAX_TEXT_BYTES;

pub fn required<'p>(path: Option<&'p Path>, variable: &str) -> Result<&'p Path> {
    path.with_context(|| format!("{variable} is not set. `sealtrail up` and `init` write it to client.env"))
}

/// A person's name or a reason, as an officer signs it.
pub fn short_text(text: &str) -> Result<String, &'static str> {
    let fits = (1..=MAX_TEXT_BYTES).contains(&text.trim().len());
    fits.then(|| text.trim().into()).ok_or("expected 1 to 1,000 bytes of text")
}

pub fn fill_random(bytes: &mut [u8]) {
    getrandom::fill(bytes).expect("the operating system gives randomness");
}

/// Unix time in milliseconds.
pub fn now() -> u64 {
    sealtrail_backend::now() as u64
}
