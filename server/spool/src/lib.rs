//! The spool: every frame that was acknowledged and that the backend has not committed. The gateway and the agent
//! each fill one, and an [`upload::Uploader`] empties it.
//!
//! ```text
//! format      "sealtrail-spool 1 <id>", and the lock against a second user
//! waiting/    frames not yet uploaded
//! refused/    frames that the backend refused
//! delivered/  frames that it committed, if they are to be kept
//! ```
#![forbid(unsafe_code)]

mod crowding;
mod delivered;
pub mod log;
mod segments;
pub mod upload;

use std::collections::HashSet;
use std::fmt;
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::Duration;

use anyhow::bail;
use bytesize::ByteSize;
use sealtrail_client::ingest::frames;

use crowding::Crowding;
pub use crowding::Promise;
use delivered::Delivered;
pub use segments::{End, Segments, sync_folder};

pub const SMALLEST_LIMIT: ByteSize = ByteSize::kib(256);
const MAGIC: &str = "sealtrail-spool";
const VERSION: &str = "1";

pub struct Spool {
    _lock: File,
    folder: PathBuf,
    id: String,
    limit: u64,
    /// What arrives during one sync, to be written together under the next.
    group: Mutex<Group>,
    waiting: Mutex<Segments>,
    refused: Mutex<Segments>,
    delivered: Option<Mutex<Delivered>>,
    has_cut_short: AtomicBool,
    crowding: Mutex<Crowding>,
    /// Why the last upload failed, until one succeeds.
    fault: Mutex<Option<String>>,
}

/// Each caller's frames, and where it looks for the outcome.
type Group = Vec<(Vec<u8>, Outcome)>;
type Outcome = Arc<OnceLock<Result<Promise, String>>>;

impl Spool {
    /// Delivered frames stay for `keep`, in the room that the others leave.
    pub fn open(folder: &Path, limit: u64, keep: Duration) -> anyhow::Result<Self> {
        segments::create_folder(folder)?;
        let mut lock = File::options().read(true).append(true).create(true).open(folder.join("format"))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("another gateway is using it, or an agent; give each its own --spool")
            }
            outcome => outcome?,
        }
        let id = identify(&mut lock)?;
        segments::sync_folder(folder)?;
        let waiting = Mutex::new(Segments::open(folder.join("waiting"))?);
        let refused = Mutex::new(Segments::open(folder.join("refused"))?);
        // What an earlier run kept must go too.
        let keeps_any = !keep.is_zero() || folder.join("delivered").exists();
        let mut delivered = keeps_any.then(|| Delivered::open(folder, keep)).transpose()?;
        if let Some(mut unwanted) = delivered.take_if(|_| keep.is_zero()) {
            unwanted.shrink_to(0)?;
        }
        let delivered = delivered.map(Mutex::new);
        let (group, has_cut_short, crowding, fault) = Default::default();
        let spool = Self {
            _lock: lock,
            folder: folder.into(),
            id,
            limit,
            group,
            waiting,
            refused,
            delivered,
            has_cut_short,
            crowding,
            fault,
        };
        Ok(spool)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn upload_fault(&self) -> Option<String> {
        lock(&self.fault).clone()
    }

    /// Settles a waiting file that the backend has answered for.
    fn settle(&self, number: u64, offered: &[u8], refused: &[u8]) -> io::Result<()> {
        let mut crowding = lock(&self.crowding);
        crowding.learn(offered, refused);
        if crowding.may_discard(number) {
            crowding.discarded_frames += frames(refused).count() as u64;
            drop(crowding);
        } else {
            drop(crowding);
            self.refused().append(refused)?;
        }
        self.keep_delivered(offered, refused);
        // A crash here leaves frames in two folders.
        self.waiting().remove(number)
    }

    /// A failure must not keep the spool from emptying, so it is only logged.
    fn keep_delivered(&self, offered: &[u8], refused: &[u8]) {
        let Some(delivered) = &self.delivered else { return };
        if let Err(error) = lock(delivered).add(&without(offered, refused)) {
            log::warn("spool", format_args!("cannot keep delivered frames: {error}"));
        }
    }

    /// Delivered frames give way to those that exist nowhere else.
    fn make_room(&self, needed: u64) {
        let Some(delivered) = &self.delivered else { return };
        match lock(delivered).shrink_to(self.limit.saturating_sub(needed)) {
            Ok(true) if !self.has_cut_short.swap(true, Ordering::Relaxed) => {
                log::warn(
                    "spool",
                    "it has no room to keep delivered frames for their whole time, so the oldest go early",
                );
            }
            Err(error) => log::warn("spool", format_args!("cannot remove delivered frames: {error}")),
            Ok(_) => {}
        }
    }

    /// For when the disk is full.
    pub fn drop_delivered(&self) {
        self.make_room(self.limit);
    }

    /// Notes, before an append, whether refused frames crowd the spool.
    fn note_crowding(&self, waiting: &mut Segments, refused: u64) -> Promise {
        let mut crowding = lock(&self.crowding);
        if refused < self.limit / 2 {
            crowding.since_file = None;
        } else if crowding.since_file.is_none() {
            waiting.close();
            crowding.since_file = Some(waiting.end());
            log::warn(
                "spool",
                "refused frames take half of it. Until their devices are registered or they are removed, further \
                 frames that the backend refuses are neither kept nor acknowledged",
            );
        }
        crowding.promise()
    }

    /// Twelve hex digits that this spool keeps for life.
    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn waiting(&self) -> MutexGuard<'_, Segments> {
        lock(&self.waiting)
    }

    pub fn refused(&self) -> MutexGuard<'_, Segments> {
        lock(&self.refused)
    }

    /// Returns once the frames would survive a power cut. Many links share one sync: whoever gets the files first
    /// writes for all who have queued.
    pub fn append(&self, frames: &[u8]) -> Result<Promise, String> {
        if frames.is_empty() {
            return Ok(Promise::default());
        }
        let outcome = Outcome::default();
        lock(&self.group).push((frames.to_vec(), outcome.clone()));
        let mut waiting = self.waiting();
        if outcome.get().is_none() {
            let group = std::mem::take(&mut *lock(&self.group));
            self.commit(&mut waiting, group);
        }
        outcome.get().expect("the group that held these frames was committed").clone()
    }

    fn commit(&self, waiting: &mut Segments, group: Group) {
        let refused = self.refused().bytes();
        let promise = self.note_crowding(waiting, refused);
        // Frames that were acknowledged may all be refused later, so some room is beyond their reach.
        let reserve = (self.limit / 4).max(SMALLEST_LIMIT.as_u64());
        let room = self.limit.saturating_sub(refused).max(reserve).saturating_sub(waiting.bytes());
        let mut bytes = Vec::new();
        for (frames, outcome) in &group {
            if (bytes.len() + frames.len()) as u64 <= room {
                bytes.extend_from_slice(frames);
            } else {
                let [limit, refused] = [self.limit, refused].map(ByteSize);
                _ = outcome.set(Err(format!("full at its limit of {limit}, of which {refused} are refused frames")));
            }
        }
        let written = waiting.append(&bytes);
        if written.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::StorageFull) {
            self.drop_delivered();
        }
        let written = written.map(|()| promise).map_err(|error| format!("cannot write: {error}"));
        group.iter().for_each(|(_, outcome)| _ = outcome.set(written.clone()));
    }
}

impl fmt::Display for Spool {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let waiting = ByteSize(self.waiting().bytes());
        let refused = ByteSize(self.refused().bytes());
        write!(f, "{waiting} waiting, {refused} refused, limit {}", ByteSize(self.limit))?;
        match lock(&self.crowding).discarded_frames {
            0 => Ok(()),
            count => write!(f, "; refused and not kept: {count}"),
        }
    }
}

/// The frames of `body` that are not among `others`.
fn without(body: &[u8], others: &[u8]) -> Vec<u8> {
    if others.is_empty() {
        return body.to_vec();
    }
    let others: HashSet<_> = frames(others).collect();
    frames(body).filter(|frame| !others.contains(frame)).flat_map(|frame| frame.iter().chain(&[0])).copied().collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics while it holds the spool")
}

/// Checks the spool's version and gives its id, or writes both in a new spool.
fn identify(file: &mut File) -> anyhow::Result<String> {
    let mut text = io::read_to_string(Read::by_ref(file).take(256))?;
    if text.is_empty() {
        let mut id = [0; 6];
        getrandom::fill(&mut id).map_err(|error| io::Error::other(error.to_string()))?;
        text = format!("{MAGIC} {VERSION} {}\n", hex::encode(id));
        file.write_all(text.as_bytes())?;
        file.sync_all()?;
    }
    match text.split_whitespace().collect::<Vec<_>>()[..] {
        [MAGIC, VERSION, id] => Ok(id.to_owned()),
        [MAGIC, version, ..] if version != VERSION => {
            bail!("it has version {version:?}, which this release does not know")
        }
        _ => bail!("its file `format` is not a spool's"),
    }
}
