//! Frames that the backend has committed, kept for a time in case its database is restored to before them.
//!
//! A restore loses the latest commits. So the last frame of each recent upload is offered again now and then, and a
//! backend that does not know one of them gets all that is kept.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use sealtrail_client::ingest::frames;

use crate::segments::{Segments, sync_folder};

const CHECK_PERIOD: Duration = Duration::from_secs(60);
/// So many bytes of samples bring the next check forward.
const MOST_SAMPLED: usize = 256 << 10;

pub struct Delivered {
    pub files: Segments,
    keep: Duration,
    /// This file exists until all has been sent again, so that a restart goes on with that.
    marker: PathBuf,
    /// While it does: the number of the next file to send.
    next_to_send: Option<u64>,
    /// The last frame of each upload since the last check, and of the upload before.
    samples: Vec<u8>,
    checked: Option<Instant>,
    /// When the file that takes appends was begun.
    begun: Instant,
}

impl Delivered {
    pub fn open(spool: &Path, keep: Duration) -> io::Result<Self> {
        let files = Segments::open(spool.join("delivered"))?;
        let marker = spool.join("sending-again");
        let newest = files.newest().map(|number| crate::upload::read_frames(&files.path(number)));
        let samples = newest.transpose().map_err(io::Error::other)?.unwrap_or_default();
        let next_to_send = marker.exists().then_some(0);
        Ok(Self { files, keep, marker, next_to_send, samples, checked: None, begun: Instant::now() })
    }

    pub fn add(&mut self, committed: &[u8]) -> io::Result<()> {
        self.samples.extend(last_frame(committed));
        // A file is as old as its last frame, so none may take frames for long.
        if self.begun.elapsed() > self.keep / 24 {
            self.files.close();
            self.begun = Instant::now();
        }
        self.files.append(committed)
    }

    /// Removes the oldest files until the rest fit. True if there was one to remove.
    pub fn shrink_to(&mut self, bytes: u64) -> io::Result<bool> {
        let is_over = self.files.bytes() > bytes;
        while let Some(oldest) = self.files.oldest().filter(|_| self.files.bytes() > bytes) {
            self.remove(oldest)?;
        }
        Ok(is_over)
    }

    fn remove(&mut self, number: u64) -> io::Result<()> {
        self.files.take_from(number);
        self.files.remove(number)
    }

    /// What to offer the backend, if it is time to ask whether it still has all.
    pub fn due_samples(&self) -> Option<Vec<u8>> {
        let is_due = self.checked.is_none_or(|checked| checked.elapsed() >= CHECK_PERIOD.min(self.keep / 4));
        (is_due || self.samples.len() > MOST_SAMPLED).then(|| self.samples.clone())
    }

    /// The backend was away, and may come back with less.
    pub fn doubt(&mut self) {
        self.checked = None;
    }

    /// The backend knew every sample. Only then do files grow too old, so that an outage costs none.
    pub fn confirm(&mut self) -> io::Result<()> {
        self.samples = last_frame(&self.samples);
        self.checked = Some(Instant::now());
        while let Some(oldest) = self.files.oldest().filter(|_| self.next_to_send.is_none()) {
            let age = fs::metadata(self.files.path(oldest)).and_then(|file| file.modified()).map(|time| time.elapsed());
            // One that somebody has removed is forgotten, and one from the future stays.
            if age.is_ok_and(|age| age.unwrap_or_default() < self.keep) {
                break;
            }
            self.remove(oldest)?;
        }
        Ok(())
    }

    pub fn start_sending_again(&mut self) -> io::Result<()> {
        self.samples.clear();
        self.checked = Some(Instant::now());
        self.next_to_send = Some(0);
        File::create(&self.marker)?;
        sync_folder(self.marker.parent().unwrap_or(&self.marker))
    }

    pub fn is_sending_again(&self) -> bool {
        self.next_to_send.is_some()
    }

    /// `None` at the end, which ends the sending.
    pub fn next_to_send(&mut self) -> io::Result<Option<u64>> {
        let next = self.next_to_send.and_then(|from| self.files.take_from(from));
        if next.is_none() && self.next_to_send.take().is_some() && self.marker.exists() {
            fs::remove_file(&self.marker)?;
        }
        Ok(next)
    }

    pub fn note_sent(&mut self, number: u64, committed: &[u8]) {
        self.samples.extend(last_frame(committed));
        self.next_to_send = Some(number + 1);
    }
}

fn last_frame(body: &[u8]) -> Vec<u8> {
    frames(body).last().map(|frame| [frame, &[0]].concat()).unwrap_or_default()
}
