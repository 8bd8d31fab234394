//! How far `--follow` has got, kept in a file beside the key.
use anyhow::{Context, Result, bail};
use std::{
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

const TAG: &str = "sealtrail-follow";
const VERSION: &str = "1";

/// How much of a file's start identifies it. An inode alone does not: truncation keeps it, and deletion frees it.
const HEAD_SIZE: u64 = 1024;

#[derive(Clone, Copy, Default)]
pub struct Cursor {
    pub inode: u64,
    pub offset: u64,
    pub lines: u64,
    head_length: u64,
    head_crc: u32,
}

impl Cursor {
    pub fn at_start_of(inode: u64) -> Self {
        Self { inode, ..Self::default() }
    }

    /// Moves past bytes that were read at the offset.
    pub fn advance(&mut self, bytes: &[u8]) {
        let end = self.offset + bytes.len() as u64;
        if self.head_length < end.min(HEAD_SIZE) {
            let mut crc = crc32fast::Hasher::new_with_initial(self.head_crc);
            crc.update(&bytes[(self.head_length - self.offset) as usize..(end.min(HEAD_SIZE) - self.offset) as usize]);
            (self.head_crc, self.head_length) = (crc.finalize(), end.min(HEAD_SIZE));
        }
        self.offset = end;
    }

    pub fn has_read_any(&self) -> bool {
        self.head_length > 0
    }

    /// Whether the file starts with what has been read, and reaches the offset.
    pub fn fits(&self, file: &File) -> bool {
        let mut head = vec![0; self.head_length as usize];
        file.metadata().is_ok_and(|file| file.len() >= self.offset)
            && file.read_exact_at(&mut head, 0).is_ok()
            && crc32fast::hash(&head) == self.head_crc
    }

    pub fn path_for(key: &Path) -> PathBuf {
        key.with_added_extension("follow")
    }

    pub fn load(path: &Path) -> Result<Option<Self>> {
        let text = match fs::read(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            result => result.with_context(|| format!("cannot read {}", path.display()))?,
        };
        let text = String::from_utf8_lossy(&text);
        let fields: Vec<&str> = text.split_whitespace().collect();
        let cursor = match fields[..] {
            [TAG, VERSION, ref numbers @ ..] => Self::parse(numbers),
            [TAG, version, ..] => bail!("{} has version {version:?}, which this release does not know", path.display()),
            _ => None,
        };
        cursor.map(Some).with_context(|| format!("{} is damaged; delete it to sign from the start", path.display()))
    }

    fn parse(fields: &[&str]) -> Option<Self> {
        let numbers: Vec<u64> = fields.iter().map(|field| field.parse().ok()).collect::<Option<_>>()?;
        let [inode, offset, lines, head_length, crc] = numbers.try_into().ok()?;
        let cursor = Self { inode, offset, lines, head_length, head_crc: crc.try_into().ok()? };
        (offset.min(HEAD_SIZE)..=HEAD_SIZE).contains(&head_length).then_some(cursor)
    }

    /// A crash leaves the old cursor or the new, never half of one.
    pub fn save(&self, path: &Path) -> Result<()> {
        let Self { inode, offset, lines, head_length, head_crc } = self;
        let draft = path.with_added_extension("new");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(format!("{TAG} {VERSION} {inode} {offset} {lines} {head_length} {head_crc}\n").as_bytes())?;
            file.sync_data()?;
            fs::rename(&draft, path)
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }
}
