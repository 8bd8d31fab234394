//! A stream of bytes to and from devices: a serial port or a TCP connection.

use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use sealtrail_client::sieve::{Sieve, Sifted};

use crate::intake::{Intake, READ_BYTES};

/// How often a quiet link looks at the stop flag.
pub const TICK: Duration = Duration::from_millis(100);
/// Acknowledgements wait for a pause in the input, but no longer than this. A sender that closes without reading them
/// resets its connection when one arrives, and loses what it had not yet sent.
const LONGEST_HOLD: Duration = Duration::from_secs(1);
const LAST_READ: Duration = Duration::from_secs(1);
/// Past this many unsent bytes, acknowledgements are dropped. A device that wants them sends its frames again.
const MOST_UNSENT: usize = 1 << 20;

/// Whether `fd` became ready, or failed, within the time.
pub fn is_ready(fd: impl AsFd, flags: PollFlags, within: Duration) -> bool {
    let within = Timespec { tv_sec: within.as_secs() as _, tv_nsec: within.subsec_nanos() as _ };
    poll(&mut [PollFd::new(&fd, flags)], Some(&within)).is_ok_and(|ready| ready > 0)
}

/// A stream that does not block.
pub trait Wire {
    /// Whether it has bytes, has ended or has failed, within the time.
    fn is_readable(&mut self, within: Duration) -> bool;
    fn is_writable(&self, within: Duration) -> bool;
    /// Gives 0 at the end.
    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize>;
    /// Gives how many of the bytes it took at once.
    fn put(&mut self, bytes: &[u8]) -> usize;
}

impl<T: AsFd> Wire for &T {
    fn is_readable(&mut self, within: Duration) -> bool {
        is_ready(*self, PollFlags::IN, within)
    }

    fn is_writable(&self, within: Duration) -> bool {
        is_ready(*self, PollFlags::OUT, within)
    }

    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(rustix::io::read(*self, buffer)?)
    }

    fn put(&mut self, bytes: &[u8]) -> usize {
        rustix::io::write(*self, bytes).unwrap_or(0)
    }
}

/// Carries frames from a stream until it ends or fails, or the gateway stops.
pub fn carry<W: Wire>(name: &str, mut stream: W, acks: bool, intake: &Intake) -> io::Result<()> {
    let mut sieve = Sieve::default();
    let mut buffer = vec![0; READ_BYTES];
    let mut replies = Replies { unsent: Vec::new(), held_since: Instant::now() };
    // While the spool is full, what is already in it is still acknowledged.
    let store = |sifted: Sifted, replies: &mut Replies, stream: &mut W| match intake
        .store(name, &[sifted], || _ = replies.send(stream))
    {
        Ok(acknowledgements) if acks => replies.queue(&acknowledgements.concat()),
        _ => {}
    };
    let mut stopped_at = None;
    let outcome = loop {
        let is_quiet = !stream.is_readable(Duration::ZERO);
        // A stop first takes what has arrived, since a device with no outbox will not send it again.
        if intake.is_stopping() && (is_quiet || stopped_at.get_or_insert_with(Instant::now).elapsed() > LAST_READ) {
            break Ok(());
        }
        if is_quiet || replies.held_since.elapsed() > LONGEST_HOLD {
            replies.send(&mut stream);
        }
        if stream.is_readable(TICK) {
            match stream.take(&mut buffer) {
                Ok(0) => break Ok(()),
                Ok(length) => store(sieve.push(&buffer[..length]), &mut replies, &mut stream),
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                Err(error) => break Err(error),
            }
        }
    };
    store(sieve.finish(), &mut replies, &mut stream);
    while replies.send(&mut stream) && !replies.unsent.is_empty() && stream.is_writable(LONGEST_HOLD) {}
    outcome
}

/// Acknowledgements on their way out. A device that never reads them must not stop its own frames.
struct Replies {
    unsent: Vec<u8>,
    held_since: Instant,
}

impl Replies {
    fn queue(&mut self, acknowledgements: &[u8]) {
        if self.unsent.is_empty() {
            self.held_since = Instant::now();
        }
        if self.unsent.len() < MOST_UNSENT {
            self.unsent.extend_from_slice(acknowledgements);
        }
    }

    /// Writes what the stream takes at once, and returns whether that was anything. A broken stream shows when it is
    /// read, after the frames that it still holds.
    fn send(&mut self, stream: &mut impl Wire) -> bool {
        let written = if self.unsent.is_empty() { 0 } else { stream.put(&self.unsent) };
        self.unsent.drain(..written);
        written > 0
    }
}
