//! Finding a bag's files in a zip or a folder that somebody else made. Nothing is ever unpacked to disk.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Seek};

use anyhow::{Context, Result, bail, ensure};
use sealtrail_verifier::text::printable;
use zip::{CompressionMethod, ZipArchive};

use super::litter::is_litter;
use super::{BAGIT, SIGNATURE, TAG_MANIFEST};

pub(super) const MAX_FILES: usize = 20_000;
/// The most that is read into memory at once, and the size from which a file can be a bomb.
pub const SMALL_BYTES: u64 = 16 << 20;
/// Deflate itself reaches about 1,030.
const MAX_RATIO: u64 = 400;

pub(super) enum Place<'a> {
    InMemory {
        zip: &'a [u8],
        index: usize,
    },
    #[cfg(feature = "os")]
    Member {
        zip: std::path::PathBuf,
        index: usize,
    },
    #[cfg(feature = "os")]
    File(std::path::PathBuf),
}

pub(super) struct Listed<'a> {
    /// With `/` between its parts.
    pub path: String,
    pub size: u64,
    pub place: Place<'a>,
}

impl Listed<'_> {
    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

pub struct Bag<'a> {
    /// By their paths from the bag's top. What lies beside the bag starts with `../`.
    files: BTreeMap<String, Listed<'a>>,
}

impl<'a> Bag<'a> {
    pub fn in_memory(zip: &'a [u8]) -> Result<Self> {
        let opened = ZipArchive::new(Cursor::new(zip)).context("it is not a whole zip file")?;
        Self::new(list_zip(&opened, |index| Place::InMemory { zip, index })?)
    }

    pub(super) fn new(listed: Vec<Listed<'a>>) -> Result<Self> {
        let listed = without_litter(listed);
        let tops = listed.iter().filter_map(|file| {
            let (top, name) = file.path.split_at(file.path.rfind('/').map_or(0, |slash| slash + 1));
            [BAGIT, TAG_MANIFEST, SIGNATURE].contains(&name).then_some(top)
        });
        let top = tops.min_by_key(|top| top.len()).context("it is not a Sealtrail bundle: it holds no bagit.txt")?;
        let top = top.to_owned();
        let mut files = BTreeMap::new();
        for file in listed {
            let name = file.path.strip_prefix(&top).map_or_else(|| format!("../{}", file.path), String::from);
            if let Some(twin) = files.insert(name, file) {
                bail!("it holds two files named {}", printable(twin.path));
            }
        }
        Ok(Self { files })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// No read gives more than this.
    pub fn size(&self, name: &str) -> Option<u64> {
        self.files.get(name).map(|file| file.size)
    }

    /// Each call has its own handle, so that threads can read side by side.
    pub fn read_with<T>(&self, name: &str, read: impl FnOnce(&mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let file = self.files.get(name).ok_or(io::ErrorKind::NotFound)?;
        let bounded = |input: &mut dyn Read| {
            let result = read(&mut input.take(file.size))?;
            match input.read(&mut [0])? {
                0 => Ok(result),
                _ => Err(io::Error::new(io::ErrorKind::InvalidData, "it is longer than its stated size")),
            }
        };
        match &file.place {
            Place::InMemory { zip, index } => bounded(&mut ZipArchive::new(Cursor::new(zip))?.by_index(*index)?),
            #[cfg(feature = "os")]
            Place::Member { zip, index } => bounded(&mut super::disk::open_zip(zip)?.by_index(*index)?),
            #[cfg(feature = "os")]
            Place::File(path) => bounded(&mut std::fs::File::open(path)?),
        }
    }

    pub fn read_small(&self, name: &str) -> io::Result<Vec<u8>> {
        if self.size(name) > Some(SMALL_BYTES) {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it is over 16 MiB"));
        }
        let mut bytes = Vec::new();
        self.read_with(name, |input| input.read_to_end(&mut bytes))?;
        Ok(bytes)
    }
}

pub(super) fn list_zip<'a>(
    zip: &ZipArchive<impl Read + Seek>,
    place: impl Fn(usize) -> Place<'a>,
) -> Result<Vec<Listed<'a>>> {
    ensure!(zip.len() <= MAX_FILES, "it holds over {MAX_FILES} files, and no bundle has half as many");
    // Two tools could each take another of the two.
    ensure!(!zip.has_duplicate_names(), "it holds two files of the same name");
    let mut listed = Vec::new();
    for index in 0..zip.len() {
        let member = zip.by_index_data(index)?;
        let name = String::from_utf8_lossy(member.name_raw()).replace('\\', "/");
        let size = member.size();
        let shown = printable(&name);
        let escapes = name.starts_with('/') || name.split('/').any(|part| part == "..") || name.get(1..2) == Some(":");
        ensure!(!escapes, "the path {shown} escapes from the bundle");
        ensure!(!member.is_symlink(), "{shown} is a link, which could lead out of the bundle");
        ensure!(!member.encrypted(), "{shown} is encrypted: unpack the zip, and verify the folder");
        ensure!(
            size <= SMALL_BYTES || size / MAX_RATIO <= member.compressed_size(),
            "it looks like a zip bomb: {shown} would grow from {} bytes to {size}. If you packed it yourself, verify \
             the folder",
            member.compressed_size()
        );
        let methods = [CompressionMethod::Stored, CompressionMethod::Deflated, CompressionMethod::Deflate64];
        ensure!(
            methods.contains(&member.compression()),
            "{shown} is packed by a method other than deflate: unpack the zip, and verify the folder"
        );
        if !name.ends_with('/') {
            let parts: Vec<_> = name.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
            listed.push(Listed { path: parts.join("/"), size, place: place(index) });
        }
    }
    Ok(listed)
}

/// Takes out what is passed over.
fn without_litter(listed: Vec<Listed>) -> Vec<Listed> {
    let paths: Vec<String> = listed.iter().map(|file| file.path.clone()).collect();
    let names: Vec<&str> = paths.iter().flat_map(|path| path.split('/')).collect();
    listed.into_iter().filter(|file| !is_litter(file.name(), file.size, &names)).collect()
}
