//! One run of the agent: a thread that reads and signs, and one that uploads.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sealtrail_client::Client;
use sealtrail_signer::outbox::OutboxSigner;
use sealtrail_spool::upload::Uploader;
use sealtrail_spool::{Spool, log};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::config::{FileConfig, JournalConfig, SyslogConfig};
use crate::input::{Inputs, Pen};
use crate::monitor;
use crate::status::Board;
use crate::store::Store;

/// A commit takes three syncs, so entries gather for this long, or to this size.
const COMMIT_PERIOD: Duration = Duration::from_millis(250);
const COMMIT_BYTES: u64 = 4 << 20;
/// What one input may sign before the next has its turn.
const TURN_BYTES: u64 = 64 << 10;
/// How often files are looked at when nothing happens.
const IDLE: Duration = Duration::from_millis(100);
const RETRY_REFUSED: Duration = Duration::from_secs(60);
/// How long a stopping agent lets the uploader empty the spool.
const LAST_UPLOAD: Duration = Duration::from_secs(2);
const WARNING_PERIOD: Duration = Duration::from_secs(3600);

pub struct Settings {
    pub key: PathBuf,
    pub spool: PathBuf,
    pub spool_limit: u64,
    pub keep_delivered: Duration,
    pub heartbeat: Duration,
    pub metrics: Option<SocketAddr>,
    pub client: Client,
    pub files: Vec<FileConfig>,
    pub journal: Option<JournalConfig>,
    pub syslog: Option<SyslogConfig>,
}

/// Runs until SIGINT or SIGTERM.
pub fn run(settings: Settings) -> Result<()> {
    if let Some(warning) = sealtrail_signer::memory::protect().context("cannot protect the key's memory")? {
        log::warn("key", warning);
    }
    let stop = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, stop.clone())?;
    }
    // Rotators send it to every reader of a log, and there is nothing to open again.
    signal_hook::flag::register(SIGHUP, Arc::default())?;

    // Whatever a wrong setting can break comes before the key is opened, which spends an epoch.
    let spool = Spool::open(&settings.spool, settings.spool_limit, settings.keep_delivered);
    let spool = Arc::new(spool.with_context(|| format!("cannot use the spool {}", settings.spool.display()))?);
    let board = Arc::new(Board::default());
    let (store, mark) = Store::recover(spool.clone(), board.clone(), stop.clone())?;
    let mut inputs: Inputs = serde_json::from_str(store.inputs.get()).with_context(|| store.damaged())?;
    inputs.open(&settings)?;
    monitor::serve(&board, &spool, settings.metrics)?;

    let signing_ended = Arc::new(AtomicBool::new(false));
    let uploader = Uploader::new(&settings.client, spool.clone(), RETRY_REFUSED, signing_ended.clone());
    let uploader = thread::spawn(move || uploader.run());
    let outcome = OutboxSigner::open(&settings.key, store, mark).map_err(Into::into).and_then(|signer| {
        log::info("agent", format_args!("signing as {}; spool: {spool}", hex::encode(signer.device_id())));
        let now = Instant::now();
        let (pen, heartbeat) = (Pen::new(signer), settings.heartbeat);
        let agent =
            Agent { pen, inputs, spool: &spool, board: &board, heartbeat, beaten: now, committed: now, warned: None };
        agent.run(|| stop.load(Ordering::Relaxed) || uploader.is_finished())
    });

    let uploader_failed = uploader.is_finished();
    signing_ended.store(true, Ordering::Relaxed);
    let start = Instant::now();
    while !uploader.is_finished() && start.elapsed() < LAST_UPLOAD {
        thread::sleep(Duration::from_millis(20));
    }
    ensure!(!uploader_failed, "the uploader failed; the spool is intact");
    outcome.map(|()| log::info("agent", "stopped"))
}

struct Agent<'a> {
    pen: Pen,
    inputs: Inputs,
    spool: &'a Spool,
    board: &'a Board,
    heartbeat: Duration,
    beaten: Instant,
    committed: Instant,
    warned: Option<Instant>,
}

impl Agent<'_> {
    fn run(mut self, is_stopping: impl Fn() -> bool) -> Result<()> {
        let mut has_changed = true;
        while !is_stopping() {
            let now = Instant::now();
            let has_room = self.has_room();
            if self.inputs.prepare(now) {
                self.commit()?;
            }
            let has_signed = has_room && self.sign_round(now)?;
            if !has_room {
                self.inputs.files.look(now);
            }
            has_changed |= has_signed;
            if self.committed.elapsed() >= COMMIT_PERIOD || self.pen.uncommitted_bytes >= COMMIT_BYTES {
                if std::mem::take(&mut has_changed) | self.inputs.take_change() {
                    self.commit()?;
                }
                self.report(has_room);
            }
            match (has_signed, has_room) {
                (true, _) => {}
                (false, true) => self.inputs.wait(IDLE),
                (false, false) => thread::sleep(IDLE),
            }
        }
        self.stop()
    }

    fn has_room(&self) -> bool {
        let waiting = self.spool.waiting().bytes();
        waiting + self.spool.refused().bytes() + self.pen.uncommitted_bytes < self.spool.limit()
    }

    /// Gives each input a turn, and returns whether anything was signed.
    fn sign_round(&mut self, now: Instant) -> Result<bool> {
        let mut has_signed = false;
        // Even among other entries: theirs is the time of the message, and only this shows the host's clock.
        if self.beaten.elapsed() >= self.heartbeat {
            self.reach_free_index()?;
            self.pen.heartbeat()?;
            (self.beaten, has_signed) = (now, true);
        }
        for input in 0..self.inputs.count() {
            if self.pen.uncommitted_bytes >= COMMIT_BYTES {
                self.commit()?;
            }
            let mut turn_bytes = 0;
            while turn_bytes < TURN_BYTES {
                self.reach_free_index()?;
                let before = self.pen.uncommitted_bytes;
                if !self.inputs.sign_next(input, &mut self.pen, now)? {
                    break;
                }
                turn_bytes += self.pen.uncommitted_bytes - before;
                has_signed = true;
            }
        }
        Ok(has_signed)
    }

    /// An input moves on as it gives an entry, so the entry must not be the one that meets an epoch's end.
    fn reach_free_index(&mut self) -> Result<()> {
        if self.pen.signer.is_epoch_over() {
            self.hand_over_place()?;
            self.pen.signer.open_epoch()?;
            self.note_commit();
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.hand_over_place()?;
        self.pen.signer.commit()?;
        self.committed = Instant::now();
        self.note_commit();
        Ok(())
    }

    fn hand_over_place(&mut self) -> Result<()> {
        self.pen.signer.outbox().inputs = serde_json::value::to_raw_value(&self.inputs)?;
        Ok(())
    }

    fn note_commit(&mut self) {
        self.pen.uncommitted_bytes = 0;
        self.board.edit(|status| (status.messages, status.losses) = (self.pen.messages, self.pen.losses));
    }

    fn report(&mut self, has_room: bool) {
        let signer = &self.pen.signer;
        let warning = self.board.edit(|status| {
            status.device = hex::encode(signer.device_id());
            (status.next_index, status.index_limit) = (signer.next_index(), signer.index_limit());
            status.inputs = self.inputs.status();
            status.spool.is_full = !has_room;
            status.index_warning().or(status.spool.warning())
        });
        if let Some(warning) = warning.filter(|_| self.warned.is_none_or(|last| last.elapsed() >= WARNING_PERIOD)) {
            log::warn("agent", warning);
            self.warned = Some(Instant::now());
        }
    }

    /// What the socket has taken exists nowhere else, so it is signed even into a full spool.
    fn stop(mut self) -> Result<()> {
        self.inputs.syslog.shut();
        self.inputs.syslog.prepare(Instant::now());
        loop {
            self.reach_free_index()?;
            if !self.inputs.syslog.sign_next(&mut self.pen, Instant::now())? {
                break;
            }
        }
        self.inputs.syslog.end();
        self.hand_over_place()?;
        Ok(self.pen.signer.stop()?)
    }
}
