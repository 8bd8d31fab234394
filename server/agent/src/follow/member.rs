//! One of the files that a log has been, and how much of it has been read.

use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use sealtrail_protocol::content::LossCause;
use serde::{Deserialize, Serialize};

use super::content::Content;
use super::listing::{FileId, Listed, Stamp};
use super::names::Compression;
use super::position::{Fit, Position};

/// So much of what was last read is compared at every read.
const TAIL_BYTES: usize = 1024;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It may hold more than has been read.
    Open,
    /// It was read to its end after its writer had moved on, so its removal loses nothing.
    Finished,
    /// An archive that is not to be read. Only its stamp is known.
    Passed,
    /// It cannot be found, and that is still to be said.
    Gone,
}

#[derive(Serialize, Deserialize)]
pub struct Member {
    #[serde(with = "crate::stored::path")]
    pub path: PathBuf,
    pub id: FileId,
    pub stamp: Stamp,
    pub position: Position,
    pub progress: Progress,
    /// The last bytes came from here.
    pub is_current: bool,
    /// It was copied and truncated, so its last line may go on in the next member.
    pub is_cut: bool,
    /// It follows a truncation. A writer that does not append leaves zeros up to its old offset.
    pub may_start_with_hole: bool,
    /// It has lost its name, and is read through its descriptor.
    pub is_orphan: bool,
    /// The archive that was made of it before it lost its name. Its writer may have added more since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<FileId>,
    pub is_reported_unreadable: bool,
    /// A loss to be given out before any more of it.
    pub unreported: Option<LossCause>,
    #[serde(skip)]
    pub now: Watch,
}

/// What this run knows of a member.
#[derive(Default)]
pub struct Watch {
    pub content: Option<Content>,
    tail: Vec<u8>,
    pub is_live: bool,
    /// When it was last seen to grow, or first seen.
    pub active: Option<Instant>,
    pub missing_since: Option<Instant>,
    pub failure: Option<(Instant, String)>,
}

impl Member {
    pub fn new(listed: &Listed) -> Self {
        Self {
            path: listed.path.clone(),
            id: listed.id,
            stamp: listed.stamp,
            position: Position::START,
            progress: Progress::Open,
            is_current: false,
            is_cut: false,
            may_start_with_hole: false,
            is_orphan: false,
            archive: None,
            is_reported_unreadable: false,
            unreported: None,
            now: Watch { is_live: listed.is_live, ..Watch::default() },
        }
    }

    /// A file whose present bytes are not to be read. Their checksum is taken, to know them when they are compressed.
    pub fn passed_over(listed: &Listed) -> Self {
        let end = (!listed.is_archive()).then(|| Position::end_of(&mut Content::open(listed)?));
        match end {
            Some(Ok(position)) => Self { position, progress: Progress::Finished, ..Self::new(listed) },
            _ => Self { progress: Progress::Passed, ..Self::new(listed) },
        }
    }

    pub fn is_archive(&self) -> bool {
        Compression::of(&self.path).is_some()
    }

    pub fn idle_for(&self, now: Instant) -> Duration {
        self.now.active.map_or(Duration::MAX, |active| now.saturating_duration_since(active))
    }

    /// Takes this file as its own, if it starts with all that was read.
    pub fn try_file(&mut self, listed: &Listed, now: Instant) -> io::Result<Fit> {
        let mut content = Content::open(listed)?;
        let fit = self.position.fit(&mut content)?;
        if fit == Fit::Whole {
            let mut tail = vec![0; if listed.is_archive() { 0 } else { TAIL_BYTES.min(self.position.offset as usize) }];
            content.read_at(self.position.offset - tail.len() as u64, &mut tail)?;
            self.now = Watch { content: Some(content), tail, active: Some(now), ..Watch::default() };
            (self.id, self.stamp, self.progress) = (listed.id, listed.stamp, Progress::Open);
            self.is_at(listed);
        }
        Ok(fit)
    }

    pub fn is_at(&mut self, listed: &Listed) {
        self.path.clone_from(&listed.path);
        (self.is_orphan, self.now.is_live, self.now.missing_since) = (false, listed.is_live, None);
    }

    /// Whether the open file still has the start and the end of what was read. An archive does not change.
    pub fn is_intact(&mut self) -> bool {
        let Some(content) = &mut self.now.content else { return false };
        let Some(file) = content.plain() else { return true };
        let mut found = vec![0; self.now.tail.len()];
        file.read_exact_at(&mut found, self.position.offset - self.now.tail.len() as u64).is_ok()
            && found == self.now.tail
            && self.position.has_head_of(content).unwrap_or(false)
    }

    /// Notes bytes that the position has passed.
    pub fn remember(&mut self, bytes: &[u8]) {
        let tail = &mut self.now.tail;
        tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }

    /// Looks at the open file's size again.
    pub fn refresh(&mut self, now: Instant) {
        let file = self.now.content.as_ref().and_then(Content::plain).and_then(|file| file.metadata().ok());
        if let Some(stamp) = file.map(|file| Stamp::of(&file)).filter(|stamp| *stamp != self.stamp) {
            (self.stamp, self.now.active, self.progress) = (stamp, Some(now), Progress::Open);
        }
    }

    /// Whether a read would tell anything new.
    pub fn has_news(&self) -> bool {
        self.progress == Progress::Open && (self.is_archive() || self.stamp.size != self.position.offset)
    }

    pub fn unread_bytes(&self) -> u64 {
        match self.progress {
            Progress::Open if self.is_archive() => self.stamp.size,
            Progress::Open => self.stamp.size.saturating_sub(self.position.offset),
            _ => 0,
        }
    }

    pub fn fail(&mut self, error: &io::Error, now: Instant) {
        let since = self.now.failure.as_ref().map_or(now, |(since, _)| *since);
        self.now.failure = Some((since, format!("cannot read {}: {error}", self.path.display())));
        self.now.content = None;
    }
}
