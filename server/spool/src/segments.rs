//! A folder of numbered files of frames. Each file is one upload, and is fit for `sealtrail send` as it is.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use sealtrail_client::ingest::BATCH_BYTES;

pub struct Segments {
    folder: PathBuf,
    /// The length of each file, by its number.
    lengths: BTreeMap<u64, u64>,
    /// The file that takes appends. Never one from an earlier run, whose end may be torn.
    open: Option<(u64, File)>,
    next: u64,
    bytes: u64,
}

/// Where the frames end at one moment: every earlier file, and so many bytes of this one.
#[derive(Clone, Copy, Debug, Default)]
pub struct End {
    pub file: u64,
    pub length: u64,
}

/// Makes a folder that only its owner can read, with any missing parents, so that a power cut keeps them.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let folder = std::path::absolute(folder)?;
    let missing = folder.ancestors().take_while(|path| !path.exists()).count();
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    folder.ancestors().skip(1).take(missing).try_for_each(sync_folder)
}

pub fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

impl Segments {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        create_folder(&folder)?;
        let mut lengths = BTreeMap::new();
        for file in fs::read_dir(&folder)? {
            let file = file?;
            let name = file.file_name();
            let number = name.to_str().and_then(|name| name.strip_suffix(".frames")?.parse().ok());
            if let Some(number) = number.filter(|number| name == *file_name(*number)) {
                lengths.insert(number, file.metadata()?.len());
            }
        }
        let next = lengths.keys().next_back().map_or(0, |last| last + 1);
        Ok(Self { folder, bytes: lengths.values().sum(), lengths, open: None, next })
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn oldest(&self) -> Option<u64> {
        self.lengths.keys().next().copied()
    }

    pub fn newest(&self) -> Option<u64> {
        self.lengths.keys().next_back().copied()
    }

    /// The number that the next new file will have.
    pub fn end(&self) -> u64 {
        self.next
    }

    pub fn exact_end(&self) -> End {
        match &self.open {
            Some((file, _)) => End { file: *file, length: self.lengths[file] },
            None => End { file: self.next, length: 0 },
        }
    }

    /// Removes, durably, all that was appended after this end, in this run or an earlier one.
    pub fn cut_back(&mut self, end: End) -> io::Result<()> {
        self.close();
        self.next = self.next.max(end.file + 1);
        let later: Vec<_> = self.lengths.range(end.file..).map(|(number, length)| (*number, *length)).collect();
        for (number, length) in later {
            if number > end.file || end.length == 0 {
                self.remove(number)?;
            } else if length > end.length {
                let file = File::options().write(true).open(self.path(number))?;
                file.set_len(end.length).and_then(|()| file.sync_all())?;
                self.lengths.insert(number, end.length);
                self.bytes -= length - end.length;
            }
        }
        sync_folder(&self.folder)
    }

    pub fn path(&self, number: u64) -> PathBuf {
        self.folder.join(file_name(number))
    }

    /// Returns once the frames would survive a power cut. After an error some of them may be stored.
    pub fn append(&mut self, mut frames: &[u8]) -> io::Result<()> {
        while !frames.is_empty() {
            let (number, mut file) = self.open.take().map_or_else(|| self.create(), Ok)?;
            let length = self.lengths.get(&number).copied().unwrap_or(0);
            let room = (BATCH_BYTES - length as usize).min(frames.len());
            let end = frames[room - 1..].iter().position(|byte| *byte == 0).map_or(frames.len(), |at| room + at);
            // A crash here leaves a torn frame at the file's end, which was not acknowledged and is skipped.
            if let Err(error) = file.write_all(&frames[..end]).and_then(|()| file.sync_data()) {
                // The file is never used again: after a failed sync, the next one can succeed with the data lost.
                _ = if length == 0 { fs::remove_file(self.path(number)) } else { file.set_len(length) };
                return Err(error);
            }
            self.lengths.insert(number, length + end as u64);
            self.bytes += end as u64;
            self.open = Some((number, file)).filter(|_| length as usize + end < BATCH_BYTES);
            frames = &frames[end..];
        }
        Ok(())
    }

    fn create(&mut self) -> io::Result<(u64, File)> {
        let number = self.next;
        let path = self.path(self.next);
        self.next += 1;
        let file = File::options().append(true).create_new(true).mode(0o600).open(&path)?;
        sync_folder(&self.folder).inspect_err(|_| _ = fs::remove_file(&path))?;
        Ok((number, file))
    }

    /// Closes the file that takes appends, so that it can be read and removed.
    pub fn close(&mut self) {
        self.open = None;
    }

    /// The first file with this number or a later one. Nothing more is appended to it.
    pub fn take_from(&mut self, from: u64) -> Option<u64> {
        let number = *self.lengths.range(from..).next()?.0;
        self.open.take_if(|(open, _)| *open == number);
        Some(number)
    }

    /// A power cut may bring the file back, and its frames are then uploaded once more.
    pub fn remove(&mut self, number: u64) -> io::Result<()> {
        match fs::remove_file(self.path(number)) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
            _ => self.bytes -= self.lengths.remove(&number).unwrap_or(0),
        }
        Ok(())
    }
}

fn file_name(number: u64) -> String {
    format!("{number:012}.frames")
}
