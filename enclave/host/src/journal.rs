//! The append-only file of a ComC's sealed records.
//!
//! Each is framed as `length u32 | CRC-32 of the length | record | CRC-32 of the record`. The first checksum tells a
//! record that a crash cut short from a damaged length, which would otherwise hide every device after it.

use std::fs::{File, OpenOptions};
use std::io::{BufReader, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sealtrail_comc_client::files;

const MAGIC: &[u8; 8] = b"STJOURNL";
const VERSION: u8 = 1;
const START: u64 = 9;
const MAX_RECORD: usize = 4096;
/// How many records go to the enclave in one call.
const BATCH: usize = 512;

pub struct Journal {
    path: PathBuf,
    file: File,
    /// The end of the last whole record.
    end: u64,
    /// Whether bytes of a failed write may lie past the end.
    torn: bool,
}

impl Journal {
    pub(crate) fn create(path: &Path) -> Result<()> {
        Ok(files::replace(path, &[&MAGIC[..], &[VERSION]].concat(), files::PRIVATE)?)
    }

    pub(crate) fn has_records(path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.len() > START)
    }

    /// Gives every whole record to `load`. It changes nothing until the first append.
    pub fn open(path: &Path, load: impl FnMut(Vec<&[u8]>) -> Result<()>) -> Result<Self> {
        let context = || format!("cannot load {}", path.display());
        let file = OpenOptions::new().read(true).write(true).open(path).with_context(context)?;
        let end = replay(&mut BufReader::new(&file), load).with_context(context)?;
        let torn = file.metadata()?.len() > end;
        Ok(Self { path: path.into(), file, end, torn })
    }

    /// Whether it ends in an unfinished write, which the next append removes.
    pub fn is_torn(&self) -> bool {
        self.torn
    }

    /// Returns once the records are durable. A crash before that leaves some of them, and perhaps a torn last one.
    pub fn append(&mut self, records: &[Vec<u8>]) -> Result<()> {
        let mut bytes = Vec::new();
        for record in records {
            for part in [&(record.len() as u32).to_le_bytes()[..], record] {
                bytes.extend_from_slice(part);
                bytes.extend(crc32fast::hash(part).to_le_bytes());
            }
        }
        self.write(&bytes).with_context(|| format!("cannot write {}", self.path.display()))
    }

    fn write(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        if self.torn {
            self.file.set_len(self.end)?;
            self.file.sync_data()?;
        }
        self.torn = true;
        self.file.write_all_at(bytes, self.end)?;
        self.file.sync_data()?;
        (self.end, self.torn) = (self.end + bytes.len() as u64, false);
        Ok(())
    }
}

fn replay(file: &mut impl Read, mut load: impl FnMut(Vec<&[u8]>) -> Result<()>) -> Result<u64> {
    match take(file, START as usize)?.strip_prefix(MAGIC) {
        Some([VERSION]) => {}
        Some([version]) => bail!("it has version {version}, which this release does not know"),
        _ => bail!("it is damaged, or is not a ComC's journal"),
    }
    let mut end = START;
    let mut batch = Vec::new();
    loop {
        let record = next_record(file).with_context(|| format!("at byte {end}"))?;
        let last = record.is_none();
        end += record.as_ref().map_or(0, |record| record.len() as u64 + 12);
        batch.extend(record);
        if last || batch.len() == BATCH {
            load(batch.iter().map(Vec::as_slice).collect())?;
            batch.clear();
        }
        if last {
            return Ok(end);
        }
    }
}

/// `None` at the end, and at what a crash leaves there: a record cut short, or zeros that were never written over.
fn next_record(file: &mut impl Read) -> Result<Option<Vec<u8>>> {
    let Some(length) = checked(file, 4)? else { return Ok(None) };
    let length = u32::from_le_bytes(length[..].try_into()?) as usize;
    ensure!(length <= MAX_RECORD, "a record is too long");
    checked(file, length)
}

/// Reads `length` bytes and their checksum.
fn checked(file: &mut impl Read, length: usize) -> Result<Option<Vec<u8>>> {
    let mut bytes = take(file, length + 4)?;
    if bytes.len() < length + 4 {
        return Ok(None);
    }
    let sum = bytes.split_off(length);
    let matching = sum.iter().zip(crc32fast::hash(&bytes).to_le_bytes()).take_while(|(a, b)| *a == b).count();
    if matching == sum.len() {
        return Ok(Some(bytes));
    }
    let mut rest = sum[matching..].to_vec();
    file.read_to_end(&mut rest)?;
    ensure!(rest.iter().all(|byte| *byte == 0), "it is damaged; restore a backup, or recover the share by a handover");
    Ok(None)
}

fn take(file: &mut impl Read, length: usize) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length);
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(bytes)
}
