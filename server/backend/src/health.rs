//! How the installation itself stands.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use sealtrail_protocol::ComcId;
use tokio::sync::Mutex;

use crate::diagnosis::{self, Readings};
use crate::metrics::Metrics;
use crate::now;
use crate::outages::Part;
use crate::reach::Reach;
use crate::state::State;
use crate::storage::upgrade;
use crate::store::{Failure, Result, Store, findings, head, queue};

/// Anybody may ask whether a backend is ready, so the database is tried at most once in this time.
const READINESS_LIFE: Duration = Duration::from_secs(1);

/// Whether the database takes writes, and when that was found.
#[derive(Default)]
pub struct Readiness(Mutex<Option<(Instant, Result<(), String>)>>);

impl Readiness {
    /// An error is a sentence that anybody may read.
    pub async fn check(&self, store: &Store) -> Result<(), String> {
        let mut last = self.0.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(found, _)| found.elapsed() < READINESS_LIFE) {
            return outcome.clone();
        }
        let outcome = store.try_to_write().await.map_err(|error| match Failure::of(&error.into()) {
            Failure::DiskFull => "The database's disk is full.".into(),
            Failure::ReadOnly => "The database is read-only.".into(),
            _ => "The database is not available.".into(),
        });
        last.insert((Instant::now(), outcome)).1.clone()
    }
}

/// The process's metrics as text, with the gauges read just now. Its counters are of the whole fleet, so a part gets none.
pub async fn metrics(state: &State, reach: &Reach) -> Result<String> {
    let of_part = reach.numbers().map(|_| Metrics::default());
    let metrics = of_part.as_ref().unwrap_or(&state.metrics);
    let network = state.network();
    let mut db = state.store.acquire().await?;
    metrics.pending.set(queue::backlog(&mut db, reach.numbers()).await?.entries);
    metrics.ledger_size.set(head::read(&mut db).await?.size);
    metrics.scrub_age.set((now() - state.damage.scrubbed_from().unwrap_or(state.started)) / 1000);
    metrics.migration_percent.set(upgrade::progress(&mut db).await?.map_or(100, |migration| migration.percent.into()));
    metrics.bucket_away.set((state.bucket.is_up() == Some(false)).into());
    let open = findings::open_by_kind(&mut db, reach.numbers()).await?;
    metrics.open_findings.clear();
    open.into_iter().for_each(|(kind, count)| _ = metrics.open_findings.get_or_create(&[("kind", kind)]).set(count));
    drop(db);

    metrics.comc_up.clear();
    metrics.comc_lacking.clear();
    for comc in network.trust.comcs.iter().filter(|comc| !comc.retired) {
        let is_up = network.health(comc.identity).is_some_and(|health| health.error.is_none());
        let label = [("comc", format!("{}-{:.8}", comc.share, comc.identity))];
        metrics.comc_up.get_or_create(&label).set(is_up.into());
        if of_part.is_none() {
            metrics.comc_lacking.get_or_create(&label).set(network.lacking(comc.identity) as i64);
        }
    }
    if of_part.is_none() {
        gauge_installation(state, &Readings::take(state).await?);
    }
    Ok(metrics.render())
}

fn gauge_installation(state: &State, readings: &Readings) {
    let metrics = &state.metrics;
    for (sink, lag) in state.config.sinks.iter().zip(&readings.sink_lags) {
        let label = [("sink", sink.name.clone())];
        metrics.sink_up.get_or_create(&label).set(state.failures.cause(Part::Sink, &sink.name).is_none().into());
        metrics.sink_lag.get_or_create(&label).set(*lag);
    }
    let mut sizes = vec![("used", readings.vitals.bytes)];
    if let Ok(Some(disk)) = readings.disk {
        sizes.extend([("free", disk.free as i64), ("disk", disk.size as i64)]);
    }
    sizes
        .into_iter()
        .for_each(|(kind, bytes)| _ = metrics.database_bytes.get_or_create(&[("kind", kind.into())]).set(bytes));

    let mut faults = BTreeMap::<_, i64>::new();
    for check in diagnosis::checks(state, readings) {
        *faults.entry(check.area).or_default() += i64::from(!check.sound);
    }
    faults.into_iter().for_each(|(area, count)| _ = metrics.faults.get_or_create(&[("area", area)]).set(count));
}

/// How many open findings accuse each ComC, or cannot tell it from its replica.
pub async fn accused(state: &State) -> Result<HashMap<ComcId, i64>> {
    let mut accused = HashMap::<_, i64>::new();
    for (accusation, count) in findings::open_accusations(&mut *state.store.acquire().await?).await? {
        for comc in accusation.other.filter(|_| !accusation.singled_out).into_iter().chain([accusation.comc]) {
            *accused.entry(comc).or_default() += count;
        }
    }
    Ok(accused)
}
