//! One log as one stream of bytes, across renaming, copying, truncation, compression and restarts.
//!
//! A [`Trail`] remembers every file that the log has been, each by a checksum of all that was read of it. A file that
//! fits none of them is new, and is read from its start. One that went before its end was reached is a loss.

mod content;
mod listing;
mod member;
mod names;
mod position;
mod scan;
mod start;

use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sealtrail_protocol::content::LossCause;
use serde::{Deserialize, Serialize};

use content::CHUNK_BYTES;
pub use content::forbid;
pub use listing::FileId;
use listing::{Stamp, folder_stamp};
use member::{Member, Progress};
pub use names::is_rotation_of;
pub use start::FirstCursor;

/// How long a rotated file's last line may wait for its end.
const LAST_LINE: Duration = Duration::from_secs(1);
/// A file that has not changed for this long is no longer being written, copied or compressed.
const SETTLE: Duration = Duration::from_secs(5);
/// How long a rotated file stays open for a writer that has not moved on.
const LINGER: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileStart {
    New,
    /// The file was truncated, and its writer may not know.
    Truncated,
}

pub enum Step {
    /// [`Trail::bytes`] has some, which may be a file's first.
    Bytes(Option<FileStart>),
    /// The line that was begun has ended with its file.
    LineEnd,
    /// What follows does not continue what came before.
    Lost(LossCause),
    Idle,
}

/// Saved, it resumes after the last byte that was consumed.
#[derive(Serialize, Deserialize)]
pub struct Trail {
    #[serde(with = "crate::stored::path")]
    path: PathBuf,
    /// Oldest first.
    members: Vec<Member>,
    is_reported_unreadable: bool,
    /// Another folder to which rotation moves files.
    #[serde(skip)]
    pub rotated_in: Option<PathBuf>,
    #[serde(skip)]
    watch: Watch,
}

#[derive(Default)]
struct Watch {
    /// Read from the current member.
    buffer: Vec<u8>,
    consumed: usize,
    current: usize,
    scanned: Option<Instant>,
    next_scan: Option<Instant>,
    folders: Vec<(PathBuf, Option<Stamp>)>,
    doubts: scan::Doubts,
    is_unsettled: bool,
    failure: Option<(Instant, String)>,
    /// The members as [`Trail::take_change`] last saw them.
    outline: Vec<(FileId, Progress)>,
}

impl Trail {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Follows another path from here on. A file that is found there under its old bytes keeps its place.
    pub fn rename(&mut self, path: &Path) -> std::io::Result<()> {
        std::path::absolute(path).map(|path| self.path = path)
    }

    /// Whether this file is one of the log's.
    pub fn holds(&self, file: &Metadata) -> bool {
        let id = FileId::of(file);
        self.members.iter().any(|member| member.id == id && member.now.missing_since.is_none())
    }

    /// Whether no file of the log is left, and nothing is to be said of it.
    pub fn is_over(&self) -> bool {
        self.members.is_empty() && self.watch.scanned.is_some() && !self.watch.is_unsettled && self.fault().is_none()
    }

    /// An archive counts by its size on disk.
    pub fn unread_bytes(&self) -> u64 {
        self.members.iter().map(Member::unread_bytes).sum()
    }

    pub fn fault(&self) -> Option<&str> {
        let failures = self.members.iter().map(|member| &member.now.failure).chain([&self.watch.failure]);
        failures.flatten().next().map(|(_, why)| why.as_str())
    }

    /// Whether files have come, gone or been finished since the last call, which is worth saving.
    pub fn take_change(&mut self) -> bool {
        let outline: Vec<_> = self.members.iter().map(|member| (member.id, member.progress)).collect();
        std::mem::replace(&mut self.watch.outline, outline) != self.watch.outline
    }

    pub fn bytes(&self) -> &[u8] {
        &self.watch.buffer[self.watch.consumed..]
    }

    pub fn consume(&mut self, count: usize) {
        let Watch { buffer, consumed, current, .. } = &mut self.watch;
        self.members[*current].position.advance(&buffer[*consumed..*consumed + count]);
        *consumed += count;
    }

    /// With `is_mid_line`, it stays with the file that gave the last bytes until that line has ended.
    pub fn poll(&mut self, is_mid_line: bool, now: Instant) -> Step {
        if !self.bytes().is_empty() {
            return Step::Bytes(None);
        }
        loop {
            self.look(now);
            if let Some(step) = self.step(is_mid_line, now) {
                return step;
            }
        }
    }

    /// Takes note of any rotation. It reads no line, so a reader that is held up can still keep files open.
    pub fn look(&mut self, now: Instant) {
        self.drop_buffer();
        let has_changed = self.watch.folders.iter().any(|(folder, stamp)| folder_stamp(folder) != *stamp);
        if has_changed || self.watch.next_scan.is_none_or(|next| now >= next) {
            self.scan(has_changed, now);
        }
        // The newest first: if a file is seen to have bytes, the one before it has had its last.
        self.members.iter_mut().rev().for_each(|member| member.refresh(now));
    }

    fn scan(&mut self, has_changed: bool, now: Instant) {
        match self.list_learning_names() {
            Ok(listing) => {
                (self.watch.folders, self.watch.failure, self.is_reported_unreadable) = (listing.folders, None, false);
                self.match_files(listing.files, now);
            }
            Err(error) => {
                let since = self.watch.failure.as_ref().map_or(now, |(since, _)| *since);
                self.watch.failure = Some((since, format!("cannot look for {}: {error}", self.path.display())));
                self.watch.folders.clear();
            }
        }
        // A folder's time is too coarse to show a change that came just after the look.
        let is_stirring = has_changed || self.watch.scanned.is_none() || !self.watch.doubts.is_empty();
        let has_live_file = self.members.iter().any(|member| member.now.is_live);
        let rest = match () {
            () if self.watch.is_unsettled => Duration::from_millis(50),
            () if is_stirring || !has_live_file || self.fault().is_some() => LAST_LINE,
            () => SETTLE,
        };
        (self.watch.scanned, self.watch.next_scan) = (Some(now), Some(now + rest));
    }

    fn drop_buffer(&mut self) {
        let Watch { buffer, consumed, current, .. } = &mut self.watch;
        if *consumed > 0 {
            self.members[*current].remember(&buffer[..*consumed]);
        }
        (*buffer, *consumed) = (Vec::new(), 0);
    }

    /// `None` if something has changed, and it must look again.
    fn step(&mut self, is_mid_line: bool, now: Instant) -> Option<Step> {
        if has_lasted(&self.watch.failure, now) && !std::mem::replace(&mut self.is_reported_unreadable, true) {
            return Some(Step::Lost(LossCause::Unreadable));
        }
        let current = self.members.iter().position(|member| member.is_current);
        if is_mid_line && current.is_none() {
            return Some(Step::LineEnd);
        }
        for at in current.filter(|_| is_mid_line).unwrap_or(0)..self.members.len() {
            if let Some(cause) = self.take_loss(at, now) {
                return Some(Step::Lost(cause));
            }
            let is_succeeded = self.members[at + 1..].iter().any(|later| later.stamp.size > 0);
            let member = &mut self.members[at];
            if member.progress == Progress::Open && member.now.content.is_none() {
                // It is being sought, or cannot be read. Later files wait until that has been said.
                if member.is_reported_unreadable && member.now.missing_since.is_none() {
                    continue;
                }
                return Some(Step::Idle);
            }
            if member.has_news() {
                return self.read(at, now);
            }
            let idle_for = member.idle_for(now);
            let is_left = member.is_archive() || !member.now.is_live && (is_succeeded || idle_for >= LINGER);
            if member.progress == Progress::Open && (is_left || member.is_orphan) {
                member.progress = Progress::Finished;
            }
            if is_left && !member.is_orphan && (member.is_archive() || idle_for >= LINGER) {
                member.now.content = None;
            }
            if is_mid_line && !member.is_cut {
                return Some(if is_left && idle_for >= LAST_LINE { Step::LineEnd } else { Step::Idle });
            }
        }
        Some(Step::Idle)
    }

    fn take_loss(&mut self, at: usize, now: Instant) -> Option<LossCause> {
        let member = &mut self.members[at];
        if member.progress == Progress::Gone {
            self.members.remove(at);
            return Some(LossCause::Gone);
        }
        if has_lasted(&member.now.failure, now) && !std::mem::replace(&mut member.is_reported_unreadable, true) {
            return Some(LossCause::Unreadable);
        }
        member.unreported.take()
    }

    fn read(&mut self, at: usize, now: Instant) -> Option<Step> {
        let member = &mut self.members[at];
        let mut buffer = vec![0; CHUNK_BYTES];
        match member.now.content.as_mut()?.read_at(member.position.offset, &mut buffer) {
            Ok(count) => buffer.truncate(count),
            Err(error) => {
                member.fail(&error, now);
                return Some(Step::Idle);
            }
        }
        // After the read, so that bytes written since a truncation are never taken for the old file's.
        if !member.is_intact() {
            (member.now.content, member.is_cut, self.watch.next_scan) = (None, true, None);
            return None;
        }
        (member.now.failure, member.is_reported_unreadable) = (None, false);
        if buffer.is_empty() && member.is_archive() {
            member.progress = Progress::Finished;
            return None;
        } else if buffer.is_empty() {
            return Some(Step::Idle);
        }
        let start = if member.may_start_with_hole { FileStart::Truncated } else { FileStart::New };
        let start = (member.position.offset == 0).then_some(start);
        let hole = if member.may_start_with_hole { buffer.iter().take_while(|byte| **byte == 0).count() } else { 0 };
        member.may_start_with_hole = hole == buffer.len();
        self.members.iter_mut().enumerate().for_each(|(other, member)| member.is_current = other == at);
        (self.watch.buffer, self.watch.current) = (buffer, at);
        self.consume(hole);
        (!self.bytes().is_empty()).then_some(Step::Bytes(start))
    }
}

fn has_lasted(failure: &Option<(Instant, String)>, now: Instant) -> bool {
    failure.as_ref().is_some_and(|(since, _)| now.saturating_duration_since(*since) >= SETTLE)
}
