//! A ComC that is opened from its folder: the host's duties of storing records and keeping time.

use std::io::ErrorKind;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use sealtrail_comc::boundary::{Call, Next};
use sealtrail_comc::identity::PERIOD_SECONDS;
use sealtrail_comc::message::Status;
use sealtrail_comc_client::files;
use sealtrail_verifier::Mode;

use crate::folder::{Folder, Settings};
use crate::journal::Journal;
use crate::log;
use crate::trusted::Trusted;

/// Erased keys never come back, so a clock that jumps further than this is not believed.
const MAX_JUMP_DAYS: u64 = 366;

pub struct Replica {
    folder: Folder,
    settings: Settings,
    trusted: Trusted,
    journal: Mutex<Journal>,
    /// The list of callers that the enclave was last given.
    callers: Mutex<Vec<u8>>,
    /// The end of the period whose key is on disk.
    stored_until: Mutex<u64>,
}

/// What to send to a caller.
pub struct Response {
    pub frame: Vec<u8>,
    pub hang_up: bool,
}

impl Replica {
    /// Writes nothing. Hold the folder's lock before serving.
    pub fn open(folder: &Folder) -> Result<Self> {
        let settings = folder.settings()?;
        let trusted = Trusted::start(folder, settings.comc.mode)?;
        let sealed = &files::read(&folder.identity())?;
        let opened = trusted.call(&Call::Open { on_hardware: settings.comc.mode == Mode::Hardware, sealed });
        opened.with_context(|| format!("cannot open {}", folder.identity().display()))?;
        let status = trusted.status()?;
        let identity = status.description.id;
        ensure!(identity == settings.comc.identity, "{} is another ComC's: {identity}", folder.identity().display());
        let journal = Journal::open(&folder.journal(), |records| trusted.call(&Call::Load { records }).map(drop))?;
        if journal.is_torn() {
            log(format_args!("{} ends in an unfinished write, which is ignored", folder.journal().display()));
        }
        Ok(Self {
            folder: folder.clone(),
            settings,
            trusted,
            journal: Mutex::new(journal),
            callers: Mutex::default(),
            stored_until: Mutex::new(period_end(&status)),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn status(&self) -> Result<Status> {
        self.trusted.status()
    }

    pub fn report(&self, target_info: &[u8]) -> Result<Vec<u8>> {
        Ok(self.trusted.call(&Call::Report { target_info })?.bytes)
    }

    /// Gives the enclave the custodian's list if the file has changed. A bad list is reported once and changes nothing.
    pub fn refresh_callers(&self) -> Result<()> {
        let mut given = locked(&self.callers);
        let path = self.folder.callers();
        let list = match std::fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            list => list.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if *given != list {
            *given = list;
            self.trusted
                .call(&Call::Admit { list: &given })
                .with_context(|| format!("cannot use {}", path.display()))?;
        }
        Ok(())
    }

    /// Evolves the certificate key up to the Unix time `now`, and says whether a new one was stored.
    pub fn keep_time(&self, now: u64, believe_any_jump: bool) -> Result<bool> {
        let mut stored_until = locked(&self.stored_until);
        let Some(late) = now.checked_sub(*stored_until) else { return Ok(false) };
        let days = late / PERIOD_SECONDS;
        ensure!(
            days < MAX_JUMP_DAYS || believe_any_jump,
            "the clock is {days} days past this ComC's period, so its key was not evolved; \
             if the clock is right, start it once with --trust-clock"
        );
        self.folder.replace_identity(&self.trusted.call(&Call::Advance { now })?.bytes)?;
        *stored_until = period_end(&self.status()?);
        Ok(true)
    }

    /// Works on one frame until there is something to send.
    pub fn receive(&self, connection: u64, frame: &[u8]) -> Result<Response> {
        let mut call = Call::Receive { connection, frame };
        loop {
            let outcome = self.trusted.call(&call)?;
            // A crash here loses only what nobody has been told is stored.
            match self.store(&outcome.records) {
                Err(error) if outcome.next == Next::Acknowledge => return Err(error),
                Err(error) => log(format_args!("a waypoint was not stored: {error:#}")),
                Ok(()) => {}
            }
            if outcome.next != Next::Resume {
                return Ok(Response { frame: outcome.bytes, hang_up: outcome.next == Next::HangUp });
            }
            call = Call::Resume { connection };
        }
    }

    pub fn close(&self, connection: u64) -> Result<()> {
        self.trusted.call(&Call::Close { connection }).map(drop)
    }

    fn store(&self, records: &[Vec<u8>]) -> Result<()> {
        if records.is_empty() { Ok(()) } else { locked(&self.journal).append(records) }
    }
}

fn period_end(status: &Status) -> u64 {
    if status.periods_left == 0 { u64::MAX } else { status.period_start().saturating_add(PERIOD_SECONDS) }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
