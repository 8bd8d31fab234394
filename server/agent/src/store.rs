//! The signer's outbox: frames in the spool, and beside them the place of every input after those frames.
//!
//! Renaming the place into its file commits both. Frames beyond the end that it names were never committed: the
//! uploader is kept from them, and the next start cuts them off.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use sealtrail_client::backoff::pause;
use sealtrail_signer::outbox::{Mark, Outbox};
use sealtrail_spool::log::{self, Fault};
use sealtrail_spool::{End, Segments, Spool, sync_folder};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::status::Board;

const VERSION: u32 = 1;
const RETRY: Duration = Duration::from_millis(500);

#[derive(Serialize, Deserialize)]
struct Place<Inputs> {
    version: u32,
    spool_file: u64,
    spool_length: u64,
    #[serde(with = "hex")]
    device: [u8; 16],
    last_index: Option<u32>,
    next_index: u32,
    inputs: Inputs,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

pub struct Store {
    spool: Arc<Spool>,
    path: PathBuf,
    /// What the next commit stores of the inputs.
    pub inputs: Box<RawValue>,
    board: Arc<Board>,
    stop: Arc<AtomicBool>,
}

enum Failure {
    /// Nothing of the commit is left, and it can be tried again.
    Undone(io::Error),
    /// Only the next start can tell whether it counts.
    Uncertain(io::Error),
}

impl Store {
    /// Returns the spool to its last commit, and gives that commit's mark.
    pub fn recover(spool: Arc<Spool>, board: Arc<Board>, stop: Arc<AtomicBool>) -> Result<(Self, Option<Mark>)> {
        let path = spool.folder().join("place.json");
        let mut store = Self { spool, path, inputs: RawValue::from_string("{}".into())?, board, stop };
        let bytes = match fs::read(&store.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((store, None)),
            bytes => bytes.with_context(|| format!("cannot read {}", store.path.display()))?,
        };
        let Version { version } = serde_json::from_slice(&bytes).with_context(|| store.damaged())?;
        ensure!(version == VERSION, "{} has version {version}, which this release does not know", store.path.display());
        let place: Place<Box<RawValue>> = serde_json::from_slice(&bytes).with_context(|| store.damaged())?;
        store.spool.waiting().cut_back(End { file: place.spool_file, length: place.spool_length })?;
        store.inputs = place.inputs;
        Ok((store, Some(Mark { device: place.device, last: place.last_index, next: place.next_index })))
    }

    pub fn damaged(&self) -> String {
        format!("{} is damaged; remove it to sign every input again from its start", self.path.display())
    }

    fn commit(&self, waiting: &mut Segments, frames: &[u8], mark: Mark) -> Result<(), Failure> {
        let before = waiting.exact_end();
        if let Err(error) = waiting.append(frames).and_then(|()| self.write_place(waiting.exact_end(), mark)) {
            waiting.cut_back(before).map_err(Failure::Uncertain)?;
            return Err(Failure::Undone(error));
        }
        sync_folder(self.spool.folder()).map_err(Failure::Uncertain)
    }

    fn write_place(&self, end: End, mark: Mark) -> io::Result<()> {
        let place = Place {
            version: VERSION,
            spool_file: end.file,
            spool_length: end.length,
            device: mark.device,
            last_index: mark.last,
            next_index: mark.next,
            inputs: &self.inputs,
        };
        let draft = self.path.with_added_extension("new");
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&serde_json::to_vec(&place)?)?;
        file.sync_data()?;
        fs::rename(draft, &self.path)
    }
}

impl Outbox for Store {
    /// It waits out a full or failing disk, while the uploader makes room.
    fn keep(&mut self, frames: &[u8], mark: Mark) -> io::Result<()> {
        let mut fault = Fault::default();
        loop {
            let mut waiting = self.spool.waiting();
            let error = match self.commit(&mut waiting, frames, mark) {
                Ok(()) => break,
                Err(Failure::Undone(error)) => error,
                Err(Failure::Uncertain(error)) => {
                    // The lock stays taken until the process ends, so that none of these frames is uploaded.
                    std::mem::forget(waiting);
                    return Err(error);
                }
            };
            drop(waiting);
            if error.kind() == ErrorKind::StorageFull {
                self.spool.drop_delivered();
            }
            let why = format!("cannot write {}: {error}", self.spool.folder().display());
            fault.raise("spool", format!("{why}. Nothing more is read until that passes"));
            self.board.edit(|status| status.spool.fault = Some(why));
            if !pause(RETRY, &self.stop) {
                return Err(error);
            }
        }
        if fault.clear() {
            log::info("spool", "writing again");
            self.board.edit(|status| status.spool.fault = None);
        }
        Ok(())
    }
}
