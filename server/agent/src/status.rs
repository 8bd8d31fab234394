//! What the agent says of itself.

use std::fmt;
use std::sync::Mutex;
use std::time::Duration;

use bytesize::ByteSize;
use sealtrail_client::text::printable;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Status {
    /// Empty until the key is open.
    pub device: String,
    pub next_index: u32,
    pub index_limit: u32,
    /// Signed and committed since the start.
    pub messages: u64,
    /// Records of lost input since the start.
    pub losses: u64,
    pub spool: SpoolStatus,
    pub backend_fault: Option<String>,
    pub inputs: Vec<InputStatus>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SpoolStatus {
    pub waiting_bytes: u64,
    pub refused_bytes: u64,
    pub limit_bytes: u64,
    pub is_full: bool,
    pub fault: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct InputStatus {
    pub source: String,
    /// For the journal and the socket, only what is at hand.
    pub unread_bytes: u64,
    /// For the journal: the age of the last entry read, while more wait.
    pub behind_seconds: Option<u64>,
    pub fault: Option<String>,
}

/// The latest status, for the threads that serve it.
#[derive(Default)]
pub struct Board(Mutex<Status>);

impl Board {
    pub fn edit<T>(&self, edit: impl FnOnce(&mut Status) -> T) -> T {
        edit(&mut self.0.lock().expect("no thread panics while it edits the status"))
    }
}

impl SpoolStatus {
    pub fn warning(&self) -> Option<String> {
        let full = || "the spool is full, so nothing more is read until the backend takes frames".to_owned();
        self.fault.clone().or_else(|| self.is_full.then(full))
    }
}

impl Status {
    pub fn indexes_left(&self) -> u32 {
        self.index_limit.saturating_sub(self.next_index)
    }

    pub fn index_warning(&self) -> Option<String> {
        (self.indexes_left() < self.index_limit / 10).then(|| {
            format!(
                "the key has {} indexes left, under a tenth. Provision its successor with --replaces",
                self.indexes_left()
            )
        })
    }

    /// All that needs somebody's attention.
    pub fn faults(&self) -> Vec<String> {
        let refused = (self.spool.refused_bytes > 0).then(|| "the backend refuses frames: see the agent's log".into());
        let own = [self.spool.warning(), self.backend_fault.clone(), refused, self.index_warning()];
        own.into_iter().chain(self.inputs.iter().map(|input| input.fault.clone())).flatten().collect()
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let SpoolStatus { waiting_bytes, refused_bytes, limit_bytes, .. } = self.spool;
        let [waiting, refused, limit] = [waiting_bytes, refused_bytes, limit_bytes].map(ByteSize);
        writeln!(f, "Device   {}, at index {} of {}", self.device, self.next_index, self.index_limit)?;
        writeln!(f, "Signed   since the start: {} messages, {} records of lost input", self.messages, self.losses)?;
        writeln!(f, "Spool    {waiting} waiting for the backend, {refused} refused, limit {limit}")?;
        for input in &self.inputs {
            let state = match (input.behind_seconds, input.unread_bytes) {
                (Some(seconds), _) => format!("{} behind", humantime::format_duration(Duration::from_secs(seconds))),
                (None, 0) if input.fault.is_some() => "not read".into(),
                (None, 0) => "up to date".into(),
                (None, bytes) => format!("{} behind", ByteSize(bytes)),
            };
            writeln!(f, "Input    {}: {state}", printable(&input.source))?;
        }
        self.faults().iter().try_for_each(|fault| writeln!(f, "Fault    {}", printable(fault)))
    }
}
