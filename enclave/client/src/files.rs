//! Small files that are written whole or not at all.

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use sealtrail_protocol::key_file;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

/// For files that anyone may read.
pub const PUBLIC: u32 = 0o644;
/// For keys and sealed state.
pub const PRIVATE: u32 = 0o600;

/// The limit for a trust file, and for whatever else `read` takes whole.
pub const MAX_BYTES: u64 = 16 << 20;

#[derive(Debug, thiserror::Error)]
#[error("cannot {verb} {}: {cause}", path.display())]
pub struct FileError {
    verb: &'static str,
    path: PathBuf,
    cause: String,
}

impl FileError {
    pub fn new(verb: &'static str, path: &Path, cause: impl ToString) -> Self {
        Self { verb, path: path.into(), cause: cause.to_string() }
    }
}

pub fn read(path: &Path) -> Result<Vec<u8>, FileError> {
    read_at_most(path, MAX_BYTES)
}

pub fn read_at_most(path: &Path, limit: u64) -> Result<Vec<u8>, FileError> {
    File::open(path).and_then(|file| read_to_limit(file, limit)).map_err(|error| FileError::new("read", path, error))
}

/// Goes by what comes, and not by a stated size, so a pipe or a device that never ends is refused too.
pub fn read_to_limit(input: impl Read, limit: u64) -> io::Result<Vec<u8>> {
    // Room for any key file, so that growing leaves no copy of a key behind.
    let mut bytes = Vec::with_capacity(4096);
    input.take(limit + 1).read_to_end(&mut bytes)?;
    check_size(&bytes, limit)?;
    Ok(bytes)
}

pub fn check_size(bytes: &[u8], limit: u64) -> io::Result<()> {
    if bytes.len() as u64 <= limit {
        return Ok(());
    }
    let limit = if limit >= 1 << 20 { format!("{} MiB", limit >> 20) } else { format!("{} KiB", limit >> 10) };
    Err(io::Error::new(io::ErrorKind::FileTooLarge, format!("it is over the limit of {limit}")))
}

/// Reads UTF-8 text, without the byte-order mark that some editors add.
pub fn read_text(path: &Path) -> Result<Zeroizing<String>, FileError> {
    let bytes = Zeroizing::new(read(path)?);
    let text = str::from_utf8(&bytes).map_err(|_| FileError::new("read", path, "it is not UTF-8 text"))?;
    Ok(Zeroizing::new(text.trim_start_matches('\u{feff}').into()))
}

/// Reads a JSON object whose `version` must be 1.
pub fn read_versioned<T: DeserializeOwned>(path: &Path, what: &str) -> Result<T, FileError> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = read_text(path)?;
    let syntax = |error| FileError::new("read", path, format!("it is not {what}: {error}"));
    match serde_json::from_str::<Versioned>(&text).map_err(syntax)?.version {
        1 => serde_json::from_str(&text).map_err(syntax),
        other => Err(FileError::new("read", path, format!("it has version {other}, which this release does not know"))),
    }
}

pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result<(), FileError> {
    let text = serde_json::to_string_pretty(value).map_err(|error| FileError::new("write", path, error))?;
    replace(path, (text + "\n").as_bytes(), PUBLIC)
}

pub fn read_key(path: &Path, kind: &str) -> Result<Zeroizing<[u8; 32]>, FileError> {
    key_file::decode(kind, &read_text(path)?).map_err(|error| FileError::new("use", path, error))
}

/// Never overwrites a key.
pub fn write_key(path: &Path, kind: &str, secret: &[u8; 32]) -> Result<(), FileError> {
    let written = staged(path, key_file::encode(kind, secret).as_bytes(), PRIVATE).and_then(|file| {
        file.persist_noclobber(path)?;
        sync_folder(path)
    });
    written.map_err(|error| FileError::new("create", path, error))
}

/// A crash leaves the old contents or the new. An existing file keeps its permissions and, where we may give
/// it away, its owner. A link keeps its target.
pub fn replace(path: &Path, contents: &[u8], mode: u32) -> Result<(), FileError> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let old = fs::metadata(&target).ok();
    let mode = old.as_ref().map_or(mode, |old| old.permissions().mode());
    let written = staged(&target, contents, mode).and_then(|file| {
        // Otherwise a change by root would shut out the service that reads it.
        if let Some(old) = &old {
            _ = fchown(&file, Some(old.uid()), Some(old.gid()));
        }
        file.persist(&target)?;
        sync_folder(&target)
    });
    written.map_err(|error| FileError::new("write", path, error))
}

fn staged(path: &Path, contents: &[u8], mode: u32) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(folder_of(path))?;
    file.write_all(contents)?;
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    Ok(file)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(folder_of(path))?.sync_all()
}

/// The folder that holds `path`, which is `.` for a bare name.
pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
