//! `--follow`: a growing file, read across rotation by renaming or by copying and truncating.
use super::{
    cursor::Cursor,
    progress::warn,
    source::{Input, Rest, Source},
};
use anyhow::{Context, Result, bail};
use std::{
    cmp::Reverse,
    fs::{self, File, Metadata},
    io,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

/// Orders rotated files from old to new: by time, then `.2` before `.1`, then by name, which suits dates.
type Age = (SystemTime, Reverse<u16>, PathBuf);

pub struct Follower {
    path: PathBuf,
    cursor_path: PathBuf,
    /// `None` while the path has not yet appeared.
    file: Option<File>,
    cursor: Cursor,
}

impl Follower {
    pub fn open(path: &Path, key: &Path) -> Result<Self> {
        let cursor_path = Cursor::path_for(key);
        let resuming = Cursor::load(&cursor_path)?.is_some();
        match fs::metadata(path) {
            Ok(file) if !file.is_file() => bail!("--follow needs a regular file, and {} is not one", path.display()),
            // A restart may fall between a rotation's rename and the new file.
            Err(error) if resuming && error.kind() == io::ErrorKind::NotFound => {}
            _ => drop(File::open(path).with_context(|| format!("cannot open {}", path.display()))?),
        }
        Ok(Self { path: path.into(), cursor_path, file: None, cursor: Cursor::default() })
    }

    fn folder(&self) -> impl Iterator<Item = (PathBuf, Metadata)> {
        let folder = self.path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.filter_map(|entry| Some((entry.path(), entry.metadata().ok().filter(Metadata::is_file)?)))
    }

    /// For `app.log`: `app.log.1`, `app.log-20250101` and the like. Compressed files are not among them.
    fn age_of_rotated(&self, path: &Path, file: &Metadata) -> Option<Age> {
        let suffix = path.file_name()?.to_str()?.strip_prefix(self.path.file_name()?.to_str()?)?;
        let digits = suffix.strip_prefix(['.', '-', '_'])?;
        let is_rotated = !digits.is_empty() && digits.chars().all(|c| c.is_ascii_digit() || ".-_".contains(c));
        is_rotated.then_some((file.modified().ok()?, Reverse(digits.parse().unwrap_or(0)), path.into()))
    }

    /// The file that the cursor is in, under whatever name it has now, or else the newest copy of it.
    fn locate(&self) -> Option<File> {
        let fitting = |path: &Path| File::open(path).ok().filter(|file| self.cursor.fits(file));
        let live = fs::metadata(&self.path).ok().map(|file| (self.path.clone(), file));
        let mut same_inode = live.into_iter().chain(self.folder()).filter(|(_, file)| file.ino() == self.cursor.inode);
        same_inode.find_map(|(path, _)| fitting(&path)).or_else(|| {
            let mut copies: Vec<Age> = self.folder().filter_map(|(at, file)| self.age_of_rotated(&at, &file)).collect();
            copies.sort();
            let paths = copies.iter().map(|(_, _, path)| path).chain([&self.path]);
            paths.rev().filter(|_| self.cursor.has_read_any()).find_map(|path| fitting(path))
        })
    }

    fn relocate(&mut self) -> Result<bool> {
        self.file = self.locate();
        match &self.file {
            Some(file) => self.cursor.inode = file.metadata()?.ino(),
            None => warn(&format!(
                "the file last read as {} is gone or was truncated; lines added to it since then are not signed",
                self.path.display()
            )),
        }
        Ok(self.file.is_some())
    }

    /// The file to read after the current one, once it has been written to: until then its writer may still be
    /// writing to the current one.
    fn successor(&self) -> Result<Option<File>> {
        let current = self.file.as_ref().map(File::metadata).transpose()?;
        let is_current = |file: &Metadata| current.as_ref().is_some_and(|current| current.ino() == file.ino());
        if fs::metadata(&self.path).is_ok_and(|live| is_current(&live)) {
            return Ok(None);
        }
        // The live file is opened before the folder is listed, so that a rotation in between skips no file.
        let live = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            result => Some(result?),
        };
        let rotated: Vec<(Age, Metadata)> =
            self.folder().filter_map(|(path, file)| Some((self.age_of_rotated(&path, &file)?, file))).collect();
        let listed_age = rotated.iter().find(|(_, file)| is_current(file)).map(|(age, _)| age.clone());
        // Where the current file is gone, whatever was written after the cursor was last saved is newer.
        let last_known = current.clone().or_else(|| fs::metadata(&self.cursor_path).ok());
        let age = listed_age.or_else(|| Some((last_known?.modified().ok()?, Reverse(0), PathBuf::new())));
        let newer =
            rotated.iter().filter(|(other, file)| age.as_ref().is_some_and(|age| other > age) && file.len() > 0);
        match newer.min_by_key(|(age, _)| age) {
            // If it has been renamed since the listing, the next call finds it.
            Some(((_, _, path), listed)) => Ok(File::open(path).ok().filter(|file| has_inode(file, listed.ino()))),
            None => Ok(live.filter(|file| current.is_none() || file.metadata().is_ok_and(|file| file.len() > 0))),
        }
    }

    fn read_current(&mut self, buffer: &mut [u8]) -> Result<Option<Input>> {
        let Some(file) = &self.file else { return Ok(None) };
        let count = file.read_at(buffer, self.cursor.offset)?;
        // Checked after the read, so that bytes written since a truncation are never taken for the old file's.
        if !self.cursor.fits(file) {
            return if self.relocate()? { self.read_current(buffer) } else { Ok(None) };
        }
        self.cursor.advance(&buffer[..count]);
        Ok((count > 0).then_some(Input::Bytes(count)))
    }

    fn poll(&mut self, buffer: &mut [u8]) -> Result<Option<Input>> {
        if let Some(input) = self.read_current(buffer)? {
            return Ok(Some(input));
        }
        let Some(next) = self.successor()? else { return Ok(None) };
        // The writer's last lines may have come between the read above and its move to the new file.
        if let Some(input) = self.read_current(buffer)? {
            return Ok(Some(input));
        }
        self.cursor = Cursor::at_start_of(next.metadata()?.ino());
        self.file = Some(next);
        Ok(Some(Input::NextFile))
    }
}

fn has_inode(file: &File, inode: u64) -> bool {
    file.metadata().is_ok_and(|file| file.ino() == inode)
}

impl Source for Follower {
    fn read(&mut self, buffer: &mut [u8], wait: Duration) -> Result<Input> {
        let input = self.poll(buffer).with_context(|| format!("cannot follow {}", self.path.display()))?;
        Ok(input.unwrap_or_else(|| {
            thread::sleep(wait);
            Input::Idle
        }))
    }

    fn metadata(&self) -> Option<Metadata> {
        fs::metadata(&self.path).ok()
    }

    fn rest(&self) -> Rest {
        Rest::Resumed
    }

    fn resume(&mut self) -> Result<u64> {
        if let Some(cursor) = Cursor::load(&self.cursor_path)? {
            self.cursor = cursor;
            self.relocate()?;
        }
        Ok(self.cursor.lines)
    }

    fn released(&mut self, pending: u64, lines: u64) -> Result<()> {
        let mut cursor = self.cursor;
        (cursor.offset, cursor.lines) = (cursor.offset - pending, lines);
        cursor.save(&self.cursor_path)
    }
}
