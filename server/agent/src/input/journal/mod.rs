//! systemd's journal. It is vacuumed from its oldest end, so nothing is lost while the last entry read is still there.

mod export;
mod reader;

use std::os::fd::BorrowedFd;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sealtrail_protocol::content::LossCause;
use sealtrail_spool::log::Fault;
use serde::{Deserialize, Serialize};

use super::pen::{Begun, Pen};
use crate::config::JournalConfig;
use crate::status::InputStatus;
use export::{Entry, is_next_entry, is_same_entry};
use reader::Reader;

const SOURCE: &str = "journal";
const RESTART: Duration = Duration::from_secs(1);
/// After so many failures with no entry between them, the journal is signed as unreadable.
const MOST_FAILURES: u32 = 5;
/// So many entries of other units are passed over before the other inputs have their turn.
const MOST_PASSED: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Journal {
    /// The last entry of which anything was signed.
    last: Option<Place>,
    is_reported_unreadable: bool,
    #[serde(skip)]
    watch: Option<Watch>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    cursor: String,
    /// Losses to be signed before its message.
    losses: Vec<LossCause>,
    /// How much of its message is signed, until all of it is.
    signed_bytes: Option<usize>,
    begun: Begun,
}

struct Watch {
    directory: Option<PathBuf>,
    units: Vec<String>,
    reader: Option<Reader>,
    /// How many entries this reader has given. Its first should be the last one again.
    given: u64,
    /// The entry at the place, while some of it is unsigned.
    entry: Option<Entry>,
    last_time: Option<u64>,
    has_moved: bool,
    failures: u32,
    failure: Option<(Instant, String)>,
    told: Fault,
}

impl Journal {
    pub fn open(&mut self, config: Option<&JournalConfig>) -> Result<()> {
        let Some(JournalConfig { directory, units }) = config else { return Ok(()) };
        if let Some(directory) = directory {
            ensure!(directory.is_dir(), "the journal's directory {} is not there", directory.display());
        }
        let reader = Reader::start(directory.as_deref(), self.last.as_ref().map(|last| last.cursor.as_str()));
        let with_type = |unit: &String| if unit.contains('.') { unit.clone() } else { format!("{unit}.service") };
        self.watch = Some(Watch {
            directory: directory.clone(),
            units: units.iter().map(with_type).collect(),
            reader: Some(reader.context("cannot run journalctl")?),
            given: 0,
            entry: None,
            last_time: None,
            has_moved: false,
            failures: 0,
            failure: None,
            told: Fault::default(),
        });
        Ok(())
    }

    pub fn sign_next(&mut self, pen: &mut Pen, now: Instant) -> Result<bool> {
        let Some(watch) = &mut self.watch else { return Ok(false) };
        for _ in 0..MOST_PASSED {
            if let Some(place) = &mut self.last {
                if let Some(cause) = place.losses.pop() {
                    return pen.lost(SOURCE, cause).map(|()| true);
                }
                if let (Some(entry), Some(signed)) = (&watch.entry, place.signed_bytes) {
                    let rest = entry.message.get(signed..).unwrap_or_default();
                    let count = pen.write(&entry.source, entry.heading, &mut place.begun, rest)?;
                    place.signed_bytes = (count < rest.len()).then_some(signed + count);
                    return Ok(true);
                }
            }
            watch.entry = None;
            let Some(entry) = watch.read(self.last.as_ref(), now) else { break };
            self.is_reported_unreadable = false;
            watch.step_to(entry, &mut self.last);
        }
        if watch.failures >= MOST_FAILURES && !std::mem::replace(&mut self.is_reported_unreadable, true) {
            return pen.lost(SOURCE, LossCause::Unreadable).map(|()| true);
        }
        Ok(false)
    }

    pub fn take_change(&mut self) -> bool {
        self.watch.as_mut().is_some_and(|watch| std::mem::take(&mut watch.has_moved))
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.watch.as_ref()?.reader.as_ref()?.descriptor())
    }

    pub fn status(&self) -> Option<InputStatus> {
        let watch = self.watch.as_ref()?;
        let unread_bytes = watch.reader.as_ref().map_or(0, Reader::unread_bytes);
        let age = |time: u64| (jiff::Timestamp::now().as_second() as u64).saturating_sub(time / 1000);
        Some(InputStatus {
            source: SOURCE.into(),
            unread_bytes,
            behind_seconds: watch.last_time.filter(|_| unread_bytes > 0).map(age),
            fault: watch.failure.as_ref().map(|(_, why)| why.clone()),
        })
    }
}

impl Watch {
    fn read(&mut self, last: Option<&Place>, now: Instant) -> Option<Entry> {
        let outcome = match &mut self.reader {
            Some(reader) => reader.next(),
            None if self.failure.as_ref().is_some_and(|(at, _)| now < *at + RESTART) => return None,
            None => Reader::start(self.directory.as_deref(), last.map(|last| last.cursor.as_str())).map(|reader| {
                (self.reader, self.given) = (Some(reader), 0);
                None
            }),
        };
        outcome.unwrap_or_else(|error| {
            let why = format!("journalctl failed: {error}");
            self.told.raise(SOURCE, why.clone());
            (self.reader, self.failure, self.failures) = (None, Some((now, why)), self.failures + 1);
            None
        })
    }

    fn step_to(&mut self, entry: Entry, last: &mut Option<Place>) {
        self.given += 1;
        (self.failure, self.failures, self.last_time) = (None, 0, entry.heading.time);
        self.told.clear();
        let mut is_gone = false;
        if let Some(last) = last {
            if self.given == 1 && is_same_entry(&last.cursor, &entry.cursor) {
                last.cursor.clone_from(&entry.cursor);
                self.entry = Some(entry);
                return;
            }
            let is_next = is_next_entry(&last.cursor, &entry.cursor);
            if self.given > 2 && !is_next {
                // Numbers skip for many reasons. A new reader shows whether a vacuum has overtaken this one.
                self.reader = None;
                return;
            }
            is_gone = self.given == 1 && (!is_next || last.signed_bytes.is_some());
        }
        let is_wanted = self.units.is_empty() || entry.units.iter().any(|unit| self.units.contains(unit));
        let losses = entry.loss.filter(|_| is_wanted).into_iter().chain(is_gone.then_some(LossCause::Gone)).collect();
        *last = Some(Place { cursor: entry.cursor.clone(), losses, signed_bytes: is_wanted.then_some(0), begun: None });
        (self.entry, self.has_moved) = (Some(entry), true);
    }
}
