//! What `sealtrail doctor` and the alert rules are told: each area's faults, with what to do about them.

mod host;
mod parties;

use sealtrail_api::diagnosis::Check;

pub use self::host::Disk;
use crate::now;
use crate::state::State;
use crate::store::queue::{self, Backlog};
use crate::store::vitals::{self, Vitals};
use crate::store::{Result, cursors, head};

/// Clocks that differ by more milliseconds than this date heads and arrivals wrongly enough to matter.
const CLOCK_TOLERANCE: i64 = 30_000;

/// What is read once, for all the checks and for the gauges.
pub struct Readings {
    pub vitals: Vitals,
    /// The database's clock less ours, in milliseconds.
    clock_offset: i64,
    backlog: Backlog,
    checkpoint: Option<String>,
    pub disk: std::io::Result<Option<Disk>>,
    write_fault: Option<String>,
    /// For each sink of the settings, in their order: how many positions of the feed it has not passed.
    pub sink_lags: Vec<i64>,
}

impl Readings {
    pub async fn take(state: &State) -> Result<Self> {
        let write_fault = state.readiness.check(&state.store).await.err();
        let mut db = state.store.acquire().await?;
        let before = now();
        let vitals = vitals::read(&mut db).await?;
        let clock_offset = vitals.clock - vitals.clock.clamp(before, now().max(before));
        let head::Head { position: end, checkpoint, .. } = head::read(&mut db).await?;
        let mut sink_lags = Vec::new();
        for sink in &state.config.sinks {
            sink_lags.push((end - cursors::load(&mut db, state.seal(), &sink.name).await?.unwrap_or(0)).max(0));
        }
        let (backlog, disk) = (queue::backlog(&mut db, None).await?, Disk::of(&state.config, &vitals));
        Ok(Self { vitals, clock_offset, backlog, checkpoint, disk, write_fault, sink_lags })
    }
}

pub fn checks(state: &State, readings: &Readings) -> Vec<Check> {
    let network = state.network();
    let areas = [
        parties::keys(state, &network, readings),
        parties::replicas(&network),
        parties::witnesses(state, &network.trust),
        parties::sinks(state),
        parties::clocks(state, &network, readings),
        host::certificates(state),
        host::database(state, readings),
        host::disk(readings),
        host::scrub(state),
    ];
    areas.concat()
}

/// Gathers one area's faults.
struct Area {
    name: &'static str,
    faults: Vec<Check>,
}

impl Area {
    fn new(name: &'static str) -> Self {
        Self { name, faults: Vec::new() }
    }

    fn fault(&mut self, summary: impl Into<String>, advice: &str) {
        self.fault_because(summary, advice, None);
    }

    fn fault_because(&mut self, summary: impl Into<String>, advice: &str, cause: Option<String>) {
        self.faults.push(Check::fault(self.name, summary, advice).because(cause));
    }

    fn or_sound(self, summary: impl Into<String>) -> Vec<Check> {
        if self.faults.is_empty() { vec![Check::sound(self.name, summary)] } else { self.faults }
    }
}

/// A span of milliseconds, in its largest unit.
fn in_words(milliseconds: i64) -> String {
    let seconds = milliseconds.unsigned_abs() / 1000;
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, "second"));
    sealtrail_client::text::count(seconds / length, unit)
}
