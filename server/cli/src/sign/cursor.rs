//! How far `--follow` has got, kept in a file beside the key.
use super::lines::Lines;
use anyhow::{Context, Result, bail};
use sealtrail_agent::follow::{FirstCursor, Trail};
use serde::{Deserialize, Serialize};
use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

const TAG: &str = "sealtrail-follow";
const VERSION: &str = "2";

#[derive(Serialize, Deserialize)]
pub struct Cursor<T = Trail, L = Lines> {
    pub trail: T,
    /// The line that the trail has passed the start of.
    pub begun: L,
    /// How many lines of the current file are signed.
    pub lines: u64,
}

pub fn path_for(key: &Path) -> PathBuf {
    key.with_added_extension("follow")
}

impl Cursor {
    /// The place in `log`, if there is one.
    pub fn load(path: &Path, log: &Path) -> Result<Option<Self>> {
        let text = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = String::from_utf8_lossy(&text);
        let remedy = "delete it to sign from the start";
        let (version, cursor) = match Vec::from_iter(text.splitn(3, char::is_whitespace))[..] {
            [TAG, "1", numbers] => ("1", Self::of_version_1(numbers, path, log)),
            [TAG, VERSION, json] => (VERSION, serde_json::from_str(json).map_err(Into::into)),
            [TAG, version, ..] => bail!("{} has version {version:?}, which this release does not know", path.display()),
            _ => bail!("{} is damaged; {remedy}", path.display()),
        };
        let mut cursor = cursor
            .with_context(|| format!("{} is damaged as a cursor of version {version:?}; {remedy}", path.display()))?;
        cursor.trail.rename(log)?;
        Ok(Some(cursor))
    }

    fn of_version_1(numbers: &str, path: &Path, log: &Path) -> Result<Self> {
        let numbers: Vec<u64> = numbers.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
        let [inode, offset, lines, head_length, crc] = numbers[..] else { bail!("it must have five numbers") };
        let saved = fs::metadata(path)?.modified()?;
        let trail =
            Trail::resume_first(log, &FirstCursor { inode, offset, head_length, head_crc: crc.try_into()?, saved })?;
        Ok(Self { trail, begun: Lines::default(), lines })
    }
}

impl Cursor<&Trail, &Lines> {
    /// A crash leaves the old cursor or the new, never half of one.
    pub fn save(&self, path: &Path) -> Result<()> {
        let draft = path.with_added_extension("new");
        let write = || {
            let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
            file.write_all(format!("{TAG} {VERSION} {}\n", serde_json::to_string(self)?).as_bytes())?;
            file.sync_data()?;
            fs::rename(&draft, path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
