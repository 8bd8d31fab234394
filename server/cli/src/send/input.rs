//! Reads a stream on a thread of its own, and gathers its whole frames into batches.

use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::{Duration, Instant};

use sealtrail_client::ingest::BATCH_BYTES;
use sealtrail_client::sieve::{Sieve, Sifted};

const READ_BYTES: usize = 1 << 16;
/// With [`READ_BYTES`], the bound on what is read ahead: one batch.
const PIECES_AHEAD: usize = 16;
const QUIET: Duration = Duration::from_millis(200);
/// How long a frame waits for its batch to fill, when the pipe trickles and is never quiet.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
/// After Ctrl-C the signer before us has had one too, and may still be writing its last frames.
const GRACE: Duration = Duration::from_secs(2);

/// A stretch of the input.
#[derive(Default)]
pub struct Batch {
    pub frames: Sifted,
    pub bytes_read: u64,
}

impl Batch {
    fn append(&mut self, other: Self) {
        self.frames.append(other.frames);
        self.bytes_read += other.bytes_read;
    }
}

pub struct Input {
    pieces: Receiver<io::Result<Batch>>,
    stopped_at: Option<Instant>,
    /// Set once there is no more to read: an error if that was before the stream's end.
    pub ended: Option<io::Result<()>>,
}

impl Input {
    pub fn read(mut stream: impl Read + Send + 'static) -> Self {
        let (sender, pieces) = sync_channel(PIECES_AHEAD);
        std::thread::spawn(move || {
            let mut sieve = Sieve::default();
            let mut buffer = vec![0; READ_BYTES];
            loop {
                let piece = match stream.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Err(error) => return drop(sender.send(Err(error))),
                    Ok(0) => return drop(sender.send(Ok(Batch { frames: sieve.finish(), bytes_read: 0 }))),
                    Ok(length) => Batch { frames: sieve.push(&buffer[..length]), bytes_read: length as u64 },
                };
                if sender.send(Ok(piece)).is_err() {
                    return;
                }
            }
        });
        Self { pieces, stopped_at: None, ended: None }
    }

    /// The next batch, which may be empty: it ends when it is full, when the stream is quiet, or after a second.
    pub fn next(&mut self, stop: &AtomicBool) -> Batch {
        let mut batch = Batch::default();
        let start = Instant::now();
        while self.ended.is_none() && batch.frames.body.len() < BATCH_BYTES && start.elapsed() < LONGEST_WAIT {
            match self.pieces.recv_timeout(QUIET) {
                Ok(Ok(piece)) => batch.append(piece),
                Ok(Err(error)) => self.ended = Some(Err(error)),
                Err(RecvTimeoutError::Disconnected) => self.ended = Some(Ok(())),
                Err(RecvTimeoutError::Timeout) => break,
            }
        }
        let overdue = stop.load(Ordering::Relaxed) && self.stopped_at.get_or_insert(start).elapsed() > GRACE;
        if overdue && self.ended.is_none() {
            self.pieces.try_iter().take(PIECES_AHEAD + 1).flatten().for_each(|piece| batch.append(piece));
            self.ended = Some(Err(ErrorKind::Interrupted.into()));
        }
        batch
    }
}
