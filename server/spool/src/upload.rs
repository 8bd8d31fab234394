//! Empties the spool into the backend. A frame leaves the spool only when the backend has committed it.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Context;
use sealtrail_api::frames::{Ingested, RefusedFrames};
use sealtrail_client::backoff::{Backoff, pause};
use sealtrail_client::ingest::{BATCH_BYTES, refused_frames};
use sealtrail_client::sieve::Sieve;
use sealtrail_client::text::count;
use sealtrail_client::{Client, Error};

use crate::log::{self, Fault};
use crate::{Spool, lock, without};

/// How long frames gather when the uploader has caught up.
const LINGER: Duration = Duration::from_millis(200);
const LONGEST_DELAY: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(30);
/// The most refusals that are logged in one round, however many devices a flood of junk names.
const MOST_TOLD: usize = 20;

pub struct Uploader {
    client: Client,
    spool: Arc<Spool>,
    stop: Arc<AtomicBool>,
    retry_refused: Duration,
    /// The refused files still to be offered again in this round.
    round: Range<u64>,
    round_began: Instant,
    next_round: Instant,
    /// The causes and devices logged in this round.
    told: HashSet<(String, Option<String>)>,
}

impl Uploader {
    pub fn new(client: &Client, spool: Arc<Spool>, retry_refused: Duration, stop: Arc<AtomicBool>) -> Self {
        let client = client.with_patience(Duration::ZERO).with_timeout(SILENCE);
        let now = Instant::now();
        Self {
            client,
            spool,
            stop,
            retry_refused,
            round: 0..0,
            round_began: now,
            next_round: now,
            told: HashSet::new(),
        }
    }

    /// Runs until the stop, and then for as long as waiting frames go through.
    pub fn run(mut self) {
        let mut backoff = Backoff::up_to(LONGEST_DELAY);
        let mut fault = Fault::default();
        while !self.stop.load(Ordering::Relaxed) {
            let waiting = self.spool.waiting().bytes();
            self.spool.make_room(waiting + self.spool.refused().bytes());
            let wait = match self.take_turns() {
                Ok(largest) => {
                    if largest.is_some() && fault.clear() {
                        *lock(&self.spool.fault) = None;
                        log::info("backend", "taking frames again");
                    }
                    backoff.reset();
                    if largest > Some(BATCH_BYTES / 8) { Duration::ZERO } else { LINGER }
                }
                Err(error) => {
                    self.spool.delivered.iter().for_each(|delivered| lock(delivered).doubt());
                    *lock(&self.spool.fault) = Some(format!("{error:#}"));
                    fault.raise("backend", format!("{error:#}. Frames wait in the spool"));
                    backoff.delay().max(error.downcast_ref().and_then(Error::retry_after).unwrap_or_default())
                }
            };
            pause(wait, &self.stop);
        }
        while let Ok(Some(_)) = self.upload_waiting() {}
    }

    /// Uploads a file of each kind, and gives the length of the largest.
    fn take_turns(&mut self) -> anyhow::Result<Option<usize>> {
        self.look_for_a_restore()?;
        Ok(self.upload_waiting()?.max(self.offer_refused()?).max(self.send_again()?))
    }

    fn look_for_a_restore(&mut self) -> anyhow::Result<()> {
        let Some(delivered) = &self.spool.delivered else { return Ok(()) };
        let Some(samples) = lock(delivered).due_samples() else { return Ok(()) };
        let reply = if samples.is_empty() { Ingested::default() } else { self.client.post_frames(&samples)? };
        if reply.accepted + reply.refused_count() == 0 {
            return lock(delivered).confirm().context("cannot remove old delivered frames");
        }
        log::warn("backend", "it lacks frames that it had taken, as after a restore. All that are kept are sent again");
        lock(delivered).start_sending_again().context("cannot note that frames are to be sent again")
    }

    /// After a restore: uploads one delivered file again, and gives its length.
    fn send_again(&mut self) -> anyhow::Result<Option<usize>> {
        let spool = self.spool.clone();
        let Some(delivered) = spool.delivered.as_ref().filter(|it| lock(it).is_sending_again()) else {
            return Ok(None);
        };
        let Some(number) = lock(delivered).next_to_send()? else {
            log::info("backend", "it has been sent all delivered frames again");
            return Ok(None);
        };
        let path = lock(delivered).files.path(number);
        let body = read_frames(&path)?;
        // Their device may have been lost too. They wait until the station has registered it again.
        let refused = self.post(&body)?;
        spool.refused().append(&refused).context("cannot keep refused frames")?;
        lock(delivered).note_sent(number, &without(&body, &refused));
        Ok(Some(body.len()))
    }

    /// Uploads the oldest waiting file, if there is one, and gives its length.
    fn upload_waiting(&mut self) -> anyhow::Result<Option<usize>> {
        let Some(number) = self.spool.waiting().take_from(0) else { return Ok(None) };
        let path = self.spool.waiting().path(number);
        let body = read_frames(&path)?;
        let refused = self.post(&body)?;
        self.spool.settle(number, &body, &refused).with_context(|| format!("cannot settle {}", path.display()))?;
        Ok(Some(body.len()))
    }

    /// Offers one refused file again, if a round is on, and gives its length. The device may be registered by now, or
    /// the backend upgraded.
    fn offer_refused(&mut self) -> anyhow::Result<Option<usize>> {
        let Some(number) = self.next_refused() else { return Ok(None) };
        let path = self.spool.refused().path(number);
        let body = read_frames(&path)?;
        let still_refused = self.post(&body)?;
        if still_refused.len() < body.len() {
            log::info("backend", format_args!("took frames that it had refused, from {}", path.display()));
            self.spool.keep_delivered(&body, &still_refused);
        }
        // Small files are written again even if nothing changed, which merges them.
        if still_refused.len() < body.len().max(BATCH_BYTES / 2) {
            let mut refused = self.spool.refused();
            refused
                .append(&still_refused)
                .and_then(|()| refused.remove(number))
                .context("cannot keep refused frames")?;
        }
        Ok(Some(body.len()))
    }

    fn next_refused(&mut self) -> Option<u64> {
        let mut refused = self.spool.refused();
        if self.round.is_empty() && Instant::now() >= self.next_round {
            refused.close();
            (self.round, self.round_began) = (0..refused.end(), Instant::now());
            self.told.clear();
        } else if self.round.is_empty() {
            return None;
        }
        let number = refused.take_from(self.round.start).filter(|number| self.round.contains(number));
        self.round.start = number.map_or(self.round.end, |number| number + 1);
        // A large pile is offered less often, so that it takes at most a tenth of the time.
        let rest = self.retry_refused.max(self.round_began.elapsed().min(Duration::from_secs(360)) * 9);
        self.next_round = Instant::now() + rest.min(Duration::from_secs(u32::MAX.into()));
        number
    }

    /// Returns the frames that the backend refused.
    fn post(&mut self, body: &[u8]) -> Result<Vec<u8>, Error> {
        if body.is_empty() {
            return Ok(Vec::new());
        }
        match self.client.post_frames(body) {
            Ok(reply) => {
                for RefusedFrames { cause, device, frames, detail } in &reply.refused {
                    let frames = count(*frames, "frame");
                    let from = device.as_deref().unwrap_or("a device");
                    self.tell(cause, device, format!("{frames} from {from} ({cause}): {detail}"));
                }
                Ok(refused_frames(&reply, body))
            }
            // It objects to these bytes, so they must not hold up those behind them.
            Err(error) if matches!(error.status(), Some(400 | 413 | 422)) => {
                self.tell("upload", &None, format!("a whole upload: {error}"));
                Ok(body.to_vec())
            }
            Err(error) => Err(error),
        }
    }

    fn tell(&mut self, cause: &str, device: &Option<String>, what: String) {
        if self.told.len() < MOST_TOLD && self.told.insert((cause.to_owned(), device.clone())) {
            let what = what.trim_end_matches('.');
            log::warn("backend", format_args!("refused {what}. Those that the spool keeps are offered again"));
        }
    }
}

/// A file's whole frames. One that the operator has removed holds none.
pub(crate) fn read_frames(path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = match std::fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        bytes => bytes.with_context(|| format!("cannot read {}", path.display()))?,
    };
    bytes.push(0);
    let sifted = Sieve::default().push(&bytes);
    if sifted.damaged > 0 {
        log::warn("spool", format_args!("{} holds {}", path.display(), count(sifted.damaged, "damaged frame")));
    }
    Ok(sifted.body)
}
