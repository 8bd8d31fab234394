//! Output files that appear whole or not at all.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use sealtrail_comc_client::files::folder_of;
use tempfile::NamedTempFile;

/// A file beside `path`, to be renamed to it once it is whole. It has the permissions of any new file.
pub fn draft_of(path: &Path) -> Result<NamedTempFile> {
    let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(path));
    draft.with_context(|| format!("cannot write {}", path.display()))
}
