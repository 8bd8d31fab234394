//! The one way from a link into the spool, and the only source of acknowledgements.

use std::fmt;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use sealtrail_client::backoff::pause;
use sealtrail_client::ingest;
use sealtrail_client::sieve::Sifted;
use sealtrail_client::text::count;
use sealtrail_protocol::frame::acknowledgement;
use sealtrail_spool::{Promise, Spool, log};

/// The most that a link reads at once. With one unfinished frame before it, it must fit the smallest spool.
pub const READ_BYTES: usize = 1 << 16;
const RETRY: Duration = Duration::from_millis(250);
const WARNING_PERIOD: Duration = Duration::from_secs(60);
/// How the text begins with which firmware says why its signer halted.
const HALT_NOTICE: &[u8] = b"SEALTRAIL_ERR_";

/// The gateway is stopping, and the frames were not stored.
pub struct Stopping;

pub struct Intake<'a> {
    spool: &'a Spool,
    pub stop: &'a AtomicBool,
    stored: AtomicU64,
    damaged: AtomicU64,
    spool_warning: Throttle,
    halt_warning: Throttle,
}

impl<'a> Intake<'a> {
    pub fn new(spool: &'a Spool, stop: &'a AtomicBool) -> Self {
        let (stored, damaged, spool_warning, halt_warning) = Default::default();
        Self { spool, stop, stored, damaged, spool_warning, halt_warning }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    /// Makes the frames durable, however long a full or failing spool takes, and then gives each piece's
    /// acknowledgements. It calls `meanwhile` now and then while it waits.
    ///
    /// Each names one frame by its index and its checksum, and frees that frame alone. So a gap, a damaged frame or
    /// junk with a high index never frees a frame that is not in the spool.
    pub fn store(&self, link: &str, pieces: &[Sifted], mut meanwhile: impl FnMut()) -> Result<Vec<Vec<u8>>, Stopping> {
        let mut frames = Vec::new();
        // One for each piece that has been appended.
        let mut promises = Vec::new();
        for (place, piece) in pieces.iter().enumerate() {
            self.note_damage(link, piece);
            if frames.len() + piece.body.len() > READ_BYTES {
                promises.resize(place, self.append(&std::mem::take(&mut frames), &mut meanwhile)?);
            }
            frames.extend_from_slice(&piece.body);
        }
        promises.resize(pieces.len(), self.append(&frames, &mut meanwhile)?);
        // A crash from here on leaves frames that the device sends again, and that the backend stores once.
        self.stored.fetch_add(pieces.iter().map(|piece| piece.whole).sum(), Ordering::Relaxed);
        let acknowledge = |(piece, promise): (&Sifted, Promise)| {
            let kept = ingest::frames(&piece.body).filter(|frame| promise.covers(frame));
            kept.filter_map(acknowledgement).flatten().collect()
        };
        Ok(pieces.iter().zip(promises).map(acknowledge).collect())
    }

    fn append(&self, frames: &[u8], mut meanwhile: impl FnMut()) -> Result<Promise, Stopping> {
        loop {
            let error = match self.spool.append(frames) {
                Ok(promise) => return Ok(promise),
                Err(error) => error,
            };
            if self.spool_warning.is_due() {
                log::warn("spool", format_args!("{error}. Nothing more is read or acknowledged until that passes"));
            }
            meanwhile();
            if !pause(RETRY, self.stop) {
                return Err(Stopping);
            }
        }
    }

    fn note_damage(&self, link: &str, piece: &Sifted) {
        self.damaged.fetch_add(piece.damaged, Ordering::Relaxed);
        // Other noise stays out of the log: a device's boot messages can hold its passwords.
        if piece.noise.starts_with(HALT_NOTICE) && piece.noise.len() < 200 && self.halt_warning.is_due() {
            log::warn(link, format_args!("the device says: {}", String::from_utf8_lossy(&piece.noise).trim()));
        }
    }
}

impl fmt::Display for Intake<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [stored, damaged] = [&self.stored, &self.damaged].map(|counter| counter.load(Ordering::Relaxed));
        write!(f, "{} taken, {damaged} damaged; spool: {}", count(stored, "frame"), self.spool)
    }
}

/// Lets a warning through once a minute.
#[derive(Default)]
pub struct Throttle(Mutex<Option<Instant>>);

impl Throttle {
    pub fn is_due(&self) -> bool {
        let mut last = self.0.lock().expect("no thread panics while it reads the clock");
        let due = last.is_none_or(|last| last.elapsed() >= WARNING_PERIOD);
        if due {
            *last = Some(Instant::now());
        }
        due
    }
}
