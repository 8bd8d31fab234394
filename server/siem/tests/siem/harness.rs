//! The outside checkers, the manual's examples, and a sink on a feed in memory.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::thread::{self, JoinHandle};

use sealtrail_api::event::Event;
use sealtrail_siem::{Feed, SinkConfig, run_sink};
use serde_json::Value;
use tempfile::NamedTempFile;

use crate::support::wait_until;

/// 32 bytes in base64. It serves as a webhook's secret and as a collector's token.
pub const SECRET: &str = "whsec_dGVzdCBrZXkgdGVzdCBrZXkgdGVzdCBrZXkgdGVzdCE=";

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The code blocks of docs/siem.md in one language.
pub fn examples(language: &str) -> Vec<String> {
    let manual = fs::read_to_string(root().join("docs/siem.md")).unwrap();
    let blocks = manual.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'));
    blocks.map(str::to_owned).collect()
}

pub fn run_with_input(command: &mut Command, input: &str) -> Output {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).and_then(|()| file.rewind()).unwrap();
    command.stdin(file).output().unwrap()
}

/// The faults that an outside checker finds, one a line.
pub fn faults(check: &str, input: &Value) -> String {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let mut make = Command::new("make");
        let made = make.arg("target/python/ecs.json").current_dir(root()).env_remove("MAKEFLAGS").output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    });
    let mut python = Command::new(root().join("target/python/bin/python"));
    python.arg(root().join("server/siem/tests/checkers/check.py")).arg(check);
    let output = run_with_input(&mut python, &input.to_string());
    let faults = String::from_utf8(output.stdout).unwrap().trim().to_owned();
    assert_eq!(output.status.success(), faults.is_empty(), "{}", String::from_utf8_lossy(&output.stderr));
    faults
}

/// Reads `[[sinks]]` tables as the backend does.
pub fn parse_sinks(text: &str, folder: &Path) -> Result<Vec<SinkConfig>, String> {
    let tables = text.parse::<toml::Table>().unwrap().remove("sinks").unwrap();
    let sinks: Vec<SinkConfig> = tables.try_into().map_err(|error| error.message().to_owned())?;
    let sinks: Vec<_> = sinks.into_iter().map(|sink| sink.relative_to(folder)).collect();
    sealtrail_siem::sink::validate_all(&sinks).map_err(|error| error.to_string())?;
    Ok(sinks)
}

#[derive(Default)]
pub struct Database {
    pub events: Vec<Event>,
    pub cursors: HashMap<String, u64>,
    pub loses_cursors: bool,
}

#[derive(Clone)]
pub struct MemoryFeed(Arc<Mutex<Database>>);

impl MemoryFeed {
    pub fn of(events: &[Event]) -> Self {
        Self(Arc::new(Mutex::new(Database { events: events.to_vec(), ..Database::default() })))
    }

    pub fn database(&self) -> MutexGuard<'_, Database> {
        self.0.lock().unwrap()
    }

    pub fn cursor(&self, sink: &str) -> Option<u64> {
        self.database().cursors.get(sink).copied()
    }

    #[track_caller]
    pub fn await_delivery(&self, sink: &str) {
        let end = self.database().events.last().unwrap().position + 1;
        wait_until("the cursor reaches the end", || self.cursor(sink) == Some(end));
    }
}

impl Feed for MemoryFeed {
    fn read(&mut self, from: u64, limit: usize) -> anyhow::Result<Vec<Event>> {
        Ok(self.database().events.iter().filter(|event| event.position >= from).take(limit).cloned().collect())
    }

    fn load_cursor(&mut self, sink: &str) -> anyhow::Result<Option<u64>> {
        Ok(self.cursor(sink))
    }

    fn store_cursor(&mut self, sink: &str, next: u64) -> anyhow::Result<()> {
        anyhow::ensure!(!self.database().loses_cursors, "the database is away");
        self.database().cursors.insert(sink.to_owned(), next);
        Ok(())
    }
}

/// A running sink. Dropping it stops it.
pub struct Sink {
    stop: Arc<AtomicBool>,
    thread: Option<JoinHandle<()>>,
    log: NamedTempFile,
}

impl Sink {
    /// `table` is one `[[sinks]]` table, whose files are in `folder`.
    pub fn start(table: &str, folder: &Path, feed: &MemoryFeed) -> Self {
        let config = parse_sinks(table, folder).unwrap().remove(0);
        let feed = feed.clone();
        let stop = Arc::<AtomicBool>::default();
        let log = NamedTempFile::new().unwrap();
        let flag = stop.clone();
        let file: File = log.reopen().unwrap();
        let logger = tracing_subscriber::fmt().with_writer(Mutex::new(file)).finish();
        let run = move || tracing::subscriber::with_default(logger, || run_sink(&config, feed, &flag).unwrap());
        Self { stop, thread: Some(thread::spawn(run)), log }
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.log.path()).unwrap()
    }

    #[track_caller]
    pub fn await_log(&self, text: &str, times: usize) {
        wait_until(text, || self.log().matches(text).count() >= times);
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.stop.store(true, Ordering::Relaxed);
        if thread::panicking() {
            eprintln!("{}", self.log());
        } else {
            self.thread.take().unwrap().join().unwrap();
        }
    }
}
