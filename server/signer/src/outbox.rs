//! A key file with an outbox on disk. As on a device, an entry is released once the outbox holds it, so a restart
//! record always knows its last index, and a kill leaves no finding.
use crate::{
    Error, Signer,
    device::{Parts, Progress},
};
use std::{
    io::{self, Write},
    path::Path,
};

/// How far a key had got when an outbox last kept its frames.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mark {
    pub device: [u8; 16],
    /// The last index released, if it is known.
    pub last: Option<u32>,
    pub next: u32,
}

impl Mark {
    /// The last index that was released, if this mark is of the epoch that the key is in.
    fn last_released(&self, key: &Progress) -> Option<u32> {
        let record = key.next.checked_sub(key.epoch_length).filter(|_| self.device == key.device_id)?;
        // If the epoch was opened and nothing of it kept, its record is in the key, and the start releases it.
        self.last.filter(|last| (record..key.next).contains(last)).or((self.next == record).then_some(record))
    }
}

pub trait Outbox {
    /// Makes the frames and the mark durable, both or neither. Frames that are not kept must never be sent.
    fn keep(&mut self, frames: &[u8], mark: Mark) -> io::Result<()>;
}

struct Batch<O> {
    frames: Vec<u8>,
    mark: Mark,
    outbox: O,
}

impl<O: Outbox> Write for Batch<O> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.frames.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.outbox.keep(&self.frames, self.mark)?;
        self.frames.clear();
        Ok(())
    }
}

/// One entry to sign. The payloads are laid out as in `docs/protocol.md`.
pub enum Record<'a> {
    Heartbeat,
    /// `time` is the message's own, in Unix milliseconds.
    Sourced {
        severity: u8,
        time: Option<u64>,
        payload: &'a [u8],
    },
    Part {
        severity: u8,
        time: Option<u64>,
        parts: &'a mut Parts,
        flags: u8,
        buffer: &'a mut [u8],
    },
    Lost {
        cause: u8,
        source: &'a str,
    },
}

/// The outbox is asked to keep frames only in [`Self::open`], [`Self::commit`], [`Self::open_epoch`] and
/// [`Self::stop`], so the caller can store its own place with them.
pub struct OutboxSigner<O: Outbox> {
    signer: Signer<Batch<O>>,
    key: Progress,
}

impl<O: Outbox> OutboxSigner<O> {
    /// Locks the key, and opens a new epoch. `kept` is the last mark that the outbox kept.
    pub fn open(path: &Path, outbox: O, kept: Option<Mark>) -> Result<Self, Error> {
        let mut signer = Signer::unstarted(path, Batch { frames: Vec::new(), mark: Mark::default(), outbox })?;
        let mut key = signer.call(|device| device.progress(None))?;
        if let Some(last) = kept.and_then(|mark| mark.last_released(&key)).filter(|_| key.last().is_none()) {
            key = signer.call(|device| device.progress(Some(last)))?;
        }
        signer.out().mark = Mark { device: key.device_id, last: key.last(), next: key.next };
        signer.call(|device| device.start())?;
        let mut opened = Self { signer, key };
        opened.took_index();
        Ok(opened)
    }

    pub fn outbox(&mut self) -> &mut O {
        &mut self.signer.out().outbox
    }

    pub fn device_id(&self) -> [u8; 16] {
        self.key.device_id
    }

    pub fn next_index(&self) -> u32 {
        self.key.next
    }

    pub fn index_limit(&self) -> u32 {
        self.key.index_limit
    }

    /// Whether [`Self::open_epoch`] must come before the next entry.
    pub fn is_epoch_over(&self) -> bool {
        self.key.next.is_multiple_of(self.key.epoch_length)
    }

    /// Commits, and signs the next epoch's record.
    pub fn open_epoch(&mut self) -> Result<(), Error> {
        assert!(self.is_epoch_over(), "an epoch is opened only at its start");
        if self.key.next >= self.key.index_limit {
            self.commit()?;
        }
        self.signer.call(|device| device.prepare())?;
        self.took_index();
        Ok(())
    }

    /// Signs one entry, which is not released before the next commit.
    pub fn sign(&mut self, record: Record) -> Result<(), Error> {
        assert!(!self.is_epoch_over(), "the caller opens each epoch");
        match record {
            Record::Heartbeat => self.signer.heartbeat(),
            Record::Sourced { severity, time, payload } => {
                self.signer.call_at(time, |device| device.log_sourced(severity, payload))
            }
            Record::Part { severity, time, parts, flags, buffer } => {
                self.signer.call_at(time, |device| device.log_part(parts, severity, flags, buffer))
            }
            Record::Lost { cause, source } => self.signer.lost(cause, source),
        }?;
        self.took_index();
        Ok(())
    }

    pub fn commit(&mut self) -> Result<(), Error> {
        self.signer.flush()
    }

    /// Commits, and wipes the keys.
    pub fn stop(self) -> Result<(), Error> {
        self.signer.stop()
    }

    fn took_index(&mut self) {
        let mark = &mut self.signer.out().mark;
        (mark.last, mark.next) = (Some(self.key.next), self.key.next + 1);
        self.key.next += 1;
    }
}
