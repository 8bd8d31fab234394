//! What a backend does without being asked. Every job is safe to run on any number of backends, and to cut short.

mod ledger_scrub;
mod redecide;
mod scrub;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::state::State;
use crate::store::head;
use crate::store::queue::{self, Lane};
use crate::verify::worker::{self, Stages};
use crate::verify::{archive, silence};
use crate::{findings, now};

const SECOND: Duration = Duration::from_secs(1);

pub fn start(state: &Arc<State>) -> JoinSet<()> {
    let mut jobs = JoinSet::new();
    // A worker for each of the lane's two stages.
    let stages = Arc::new(Stages::default());
    for stages in [stages.clone(), stages] {
        repeat(&mut jobs, state, "verify", move |state, _| verify(state, stages.clone()));
    }
    let stages = Arc::new(Stages::default());
    repeat(&mut jobs, state, "verify slowly", move |state, start| verify_slowly(state, stages.clone(), start));
    // A rest that grows with the step's duration bounds the share of the machine that a job takes.
    repeat(&mut jobs, state, "archive", |state, start| async move {
        Ok(if archive::step(&state).await? { start.elapsed() * 3 } else { (start.elapsed() * 50).max(SECOND / 4) })
    });
    repeat(&mut jobs, state, "silence", |state, start| async move {
        silence::find(&state).await.map(|()| (start.elapsed() * 50).max(SECOND))
    });
    repeat(&mut jobs, state, "listen", |state, _| async move {
        head::read(&mut *state.store.acquire().await?).await?;
        state.listening.tick();
        Ok(SECOND)
    });
    repeat(&mut jobs, state, "announce", |state, _| async move {
        findings::announce_due(&state).await.map(|()| SECOND / 2)
    });
    repeat(&mut jobs, state, "probe", |state, _| async move { upkeep::probe(&state).await.map(|()| SECOND) });
    repeat(&mut jobs, state, "reload", |state, _| async move { state.refresh_network().map(|()| SECOND) });
    repeat(&mut jobs, state, "scrub", |state, _| async move {
        scrub::pass(&state).await?;
        state.metrics.count_scrub_pass("logs");
        Ok(state.config.scrub_pause)
    });
    repeat(&mut jobs, state, "scrub the ledger", |state, _| async move {
        ledger_scrub::pass(&state).await?;
        state.metrics.count_scrub_pass("ledger");
        Ok(state.config.scrub_pause)
    });
    if state.config.tsa_url.is_some() {
        repeat(&mut jobs, state, "timestamp", |state, _| async move {
            upkeep::stamp(&state).await.map(|()| state.config.tsa_interval)
        });
    }
    jobs
}

async fn verify(state: Arc<State>, stages: Arc<Stages>) -> anyhow::Result<Duration> {
    if !worker::step(&state, Lane::Fast, &stages).await? {
        _ = timeout(SECOND / 4, state.queued.notified()).await;
    }
    Ok(Duration::ZERO)
}

async fn verify_slowly(state: Arc<State>, stages: Arc<Stages>, start: Instant) -> anyhow::Result<Duration> {
    Ok(if worker::step(&state, Lane::Slow, &stages).await? { start.elapsed() / 4 } else { SECOND / 4 })
}

/// Runs `step` for ever, resting as long as it says. An error is logged once for as long as it stays the same, and a
/// panic is an error.
fn repeat<F>(
    jobs: &mut JoinSet<()>,
    state: &Arc<State>,
    name: &'static str,
    step: impl Fn(Arc<State>, Instant) -> F + Send + 'static,
) where
    F: Future<Output = anyhow::Result<Duration>> + Send + 'static,
{
    let state = state.clone();
    jobs.spawn(async move {
        let mut last_error = None;
        loop {
            let attempt = std::panic::AssertUnwindSafe(step(state.clone(), Instant::now()));
            let outcome = futures_util::FutureExt::catch_unwind(attempt).await;
            match outcome.unwrap_or_else(|_| Err(anyhow::anyhow!("the step panicked"))) {
                Ok(rest) => {
                    last_error = None;
                    if !rest.is_zero() {
                        sleep(rest).await;
                    }
                }
                Err(error) => {
                    let error = format!("{error:#}");
                    if last_error.replace(error.clone()).as_ref() != Some(&error) {
                        tracing::error!(job = name, "{error}");
                    }
                    state.metrics.count_job_failure(name);
                    sleep(SECOND).await;
                }
            }
        }
    });
}

/// Rests after a step of a scrub, so that it takes a twentieth of one core, and far less while new entries wait.
async fn stand_back(state: &State, start: Instant) -> anyhow::Result<()> {
    let is_busy = queue::is_busy(&mut *state.store.acquire().await?, now()).await?;
    sleep((start.elapsed() * if is_busy { 99 } else { 19 }).min(SECOND * 10)).await;
    Ok(())
}
