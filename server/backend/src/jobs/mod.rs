//! What a backend does without being asked. Every job is safe to run on any number of backends, and to cut short.

mod cosign;
mod replicas;
mod scrub;
mod upkeep;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::state::State;
use crate::storage::closing::Sweep;
use crate::storage::{moving, upgrade};
use crate::store::queue::Lane;
use crate::store::{exports, head};
use crate::verify::silence;
use crate::verify::worker::{self, Stages};
use crate::{activity, feed, findings};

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
    start_storage(&mut jobs, state);
    // A rest that grows with the step's duration bounds the share of the machine that a job takes.
    repeat(&mut jobs, state, "silence", |state, start| async move {
        silence::find(&state).await.map(|()| (start.elapsed() * 50).clamp(SECOND, SECOND * 15))
    });
    repeat(&mut jobs, state, "listen", |state, _| async move {
        head::read(&mut *state.store.acquire().await?).await?;
        state.listening.tick();
        Ok(SECOND)
    });
    repeat(&mut jobs, state, "announce", |state, _| async move {
        findings::announce_due(&state).await.map(|()| SECOND / 2)
    });
    repeat(&mut jobs, state, "record actions", |state, _| async move {
        activity::record_due(&state).await?;
        feed::actions::publish(&state).await.map(|()| SECOND)
    });
    repeat(&mut jobs, state, "probe", |state, _| async move { upkeep::probe(&state).await.map(|()| SECOND) });
    repeat(&mut jobs, state, "reload", |state, _| async move { upkeep::reload(&state).await.map(|()| SECOND) });
    repeat(&mut jobs, state, "look after replicas", |state, start| async move {
        replicas::step(&state).await.map(|()| (start.elapsed() * 5).clamp(SECOND, SECOND * 30))
    });
    repeat(&mut jobs, state, "scrub", |state, _| async move { scrub::run(&state).await });
    repeat(&mut jobs, state, "drop exports", |state, _| async move {
        exports::drop_old_files(&mut *state.store.acquire().await?).await?;
        Ok(SECOND * 60)
    });
    if !state.config.witnesses.is_empty() {
        repeat(&mut jobs, state, "probe the witnesses", |state, _| async move {
            upkeep::probe_witnesses(&state, 0).await.map(|()| SECOND * 3)
        });
    }
    if state.config.tsa_url.is_some() {
        repeat(&mut jobs, state, "timestamp", |state, _| async move {
            upkeep::stamp(&state).await.map(|()| state.config.tsa_interval)
        });
    }
    if !state.config.cosigners.is_empty() {
        repeat(&mut jobs, state, "cosign", |state, _| async move {
            // One witness that fails must not have the others asked every second.
            if let Err(error) = cosign::step(&state).await {
                tracing::error!(job = "cosign", "{error:#}");
                state.metrics.count_job_failure("cosign");
            }
            Ok(state.config.cosign_interval.max(SECOND / 10))
        });
    }
    jobs
}

/// Asks the ComCs and the witnesses now, for somebody who may just have changed something.
pub async fn look_again(state: &State) -> anyhow::Result<()> {
    // The diagnosis tells of files that cannot be used.
    _ = upkeep::reload(state).await;
    let comcs = async {
        upkeep::probe(state).await?;
        replicas::step(state).await
    };
    // One failure is no outage.
    let witnesses = async {
        upkeep::probe_witnesses(state, 1000).await?;
        upkeep::probe_witnesses(state, 0).await
    };
    tokio::try_join!(comcs, witnesses).map(drop)
}

fn start_storage(jobs: &mut JoinSet<()>, state: &Arc<State>) {
    let sweep = Arc::new(Mutex::new(Sweep::default()));
    repeat(jobs, state, "close", move |state, start| {
        let sweep = sweep.clone();
        async move {
            if !sweep.lock().await.step(&state).await? {
                let took = start.elapsed();
                sleep(took).await;
                _ = timeout((took * 50).clamp(SECOND, SECOND * 10), state.filled.notified()).await;
            }
            Ok(Duration::ZERO)
        }
    });
    repeat(jobs, state, "migrate", |state, start| async move {
        if upgrade::step(&state).await? {
            return Ok(if state.is_busy().await? { start.elapsed() * 3 } else { Duration::ZERO });
        }
        let is_done = upgrade::progress(&mut *state.store.acquire().await?).await?.is_none();
        Ok(if is_done { SECOND * 3600 } else { SECOND })
    });
    let Some(bucket) = &state.config.bucket else { return };
    // Blocks gather between two moves, so that objects are large.
    let gathering = (bucket.after / 100).clamp(SECOND, SECOND * 3600);
    repeat(jobs, state, "move", move |state, _| async move {
        Ok(if moving::step(&state).await?.is_some_and(|moved| !moved.is_done) { Duration::ZERO } else { gathering })
    });
    repeat(jobs, state, "probe the bucket", |state, _| async move { moving::probe(&state).await.map(|()| 2 * SECOND) });
}

async fn verify(state: Arc<State>, stages: Arc<Stages>) -> anyhow::Result<Duration> {
    if !worker::step(&state, Lane::Fast, &stages).await? {
        _ = timeout(SECOND / 4, state.queued.notified()).await;
    }
    Ok(Duration::ZERO)
}

async fn verify_slowly(state: Arc<State>, stages: Arc<Stages>, start: Instant) -> anyhow::Result<Duration> {
    if !worker::step(&state, Lane::Slow, &stages).await? {
        return Ok(SECOND / 5);
    }
    Ok(if state.is_busy().await? { (start.elapsed() * 3).min(SECOND) } else { start.elapsed() / 4 })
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
