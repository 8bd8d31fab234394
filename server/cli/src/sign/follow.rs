//! `--follow`: a growing file, read across rotation as the agent reads it.
use super::{
    cursor::{self, Cursor},
    lines::Lines,
    source::{Input, Rest, Source},
};
use anyhow::{Context, Result, bail};
use sealtrail_agent::follow::{self, Step, Trail};
use std::{
    fs::{self, File, Metadata},
    io,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

pub struct Follower {
    cursor_path: PathBuf,
    trail: Trail,
    is_mid_line: bool,
}

impl Follower {
    pub fn open(path: &Path, key: &Path) -> Result<Self> {
        follow::forbid(key);
        let cursor_path = cursor::path_for(key);
        let resumed = Cursor::load(&cursor_path, path)?;
        match fs::metadata(path) {
            Ok(file) if !file.is_file() => bail!("--follow needs a regular file, and {} is not one", path.display()),
            // A restart may fall between a rotation's rename and the new file.
            Err(error) if resumed.is_some() && error.kind() == io::ErrorKind::NotFound => {}
            _ => drop(File::open(path).with_context(|| format!("cannot open {}", path.display()))?),
        }
        let trail = resumed.map_or_else(|| Trail::begin(path, None, |_| false), |cursor| Ok(cursor.trail));
        let trail = trail.with_context(|| format!("cannot follow {}", path.display()))?;
        Ok(Self { cursor_path, trail, is_mid_line: false })
    }
}

impl Source for Follower {
    fn read(&mut self, buffer: &mut [u8], wait: Duration) -> Result<Input> {
        let step = self.trail.poll(self.is_mid_line, Instant::now());
        self.is_mid_line &= matches!(step, Step::Idle);
        Ok(match step {
            Step::Bytes(start) => {
                let bytes = self.trail.bytes();
                let count = bytes.len().min(buffer.len());
                buffer[..count].copy_from_slice(&bytes[..count]);
                self.is_mid_line = bytes[count - 1] != b'\n';
                self.trail.consume(count);
                if start.is_some() { Input::FirstBytes(count) } else { Input::Bytes(count) }
            }
            Step::LineEnd => Input::LineEnd,
            Step::Lost(cause) => Input::Lost(cause, self.trail.path().to_string_lossy().into_owned()),
            Step::Idle => {
                thread::sleep(wait);
                Input::Idle
            }
        })
    }

    fn metadata(&self) -> Option<Metadata> {
        fs::metadata(self.trail.path()).ok()
    }

    fn rest(&self) -> Rest {
        Rest::Resumed
    }

    /// Another run may have held the key until now, so the cursor is read again.
    fn resume(&mut self) -> Result<(Lines, u64)> {
        let Some(cursor) = Cursor::load(&self.cursor_path, self.trail.path())? else { return Ok(Default::default()) };
        (self.trail, self.is_mid_line) = (cursor.trail, cursor.begun.pending() > 0);
        Ok((cursor.begun, cursor.lines))
    }

    fn take_change(&mut self) -> bool {
        self.trail.take_change()
    }

    fn released(&mut self, begun: &Lines, lines: u64) -> Result<()> {
        Cursor { trail: &self.trail, begun, lines }.save(&self.cursor_path)
    }
}
