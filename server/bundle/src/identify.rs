//! What a bundle says that it is, before any of it is checked.

use std::path::Path;

use crate::bag::read::Bag;
use crate::bag::{Digest, STATEMENT, TAG_MANIFEST, sha256};
use crate::fault::Stop;
use crate::statement::{Statement, from_json};

/// The statement, and the digest that names the bundle and that a timestamp covers.
pub fn identify(path: &Path) -> anyhow::Result<(Statement, Digest)> {
    let bag = Bag::open(path)?;
    let statement = from_json(STATEMENT, &bag.read_small(STATEMENT)?).map_err(Stop::into_error)?;
    Ok((statement, sha256(&bag.read_small(TAG_MANIFEST)?)))
}
