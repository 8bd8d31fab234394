//! Running a backend until it is told to stop.

use std::net::SocketAddr;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix_web::HttpServer;
use anyhow::Context;

use tokio::signal::unix::{SignalKind, signal};

use crate::certificate::Certificate;
use crate::config::Config;
use crate::feed::SinkFeed;
use crate::ledger::Commit;
use crate::state::State;
use crate::{activity, adoption, api, jobs};

/// How long requests under way may take once a stop is asked for.
const DRAIN_SECONDS: u64 = 10;

/// Serves until SIGTERM or SIGINT, and reads its certificate again at SIGHUP. `ready` gets the address once requests are taken.
pub fn serve(config: Config, ready: impl FnOnce(SocketAddr) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(run(config, ready));
    // What still blocks waits for a ComC, and has committed nothing.
    runtime.shutdown_timeout(Duration::from_millis(200));
    outcome
}

async fn run(config: Config, ready: impl FnOnce(SocketAddr) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    let state = State::open(config).await?;
    let tls = state.certificate.clone().map(Certificate::server_config).transpose()?;
    tokio::select! {
        prepared = prepare(&state) => prepared?,
        _ = terminate.recv() => return Ok(()),
        _ = interrupt.recv() => return Ok(()),
    }
    let listen = state.config.listen;
    let shared = api::Shared::new(&state);
    let server =
        HttpServer::new(move || api::app(&shared)).disable_signals().shutdown_timeout(DRAIN_SECONDS).tcp_nodelay(true);
    let server = match tls {
        Some(tls) => server.bind_rustls_0_23(listen, tls),
        None => server.bind(listen),
    };
    let server = server.with_context(|| format!("the setting `listen`: cannot listen on {listen}"))?;
    let address = server.addrs()[0];
    let server = server.run();
    let handle = server.handle();
    let serving = tokio::spawn(server);
    let mut jobs = jobs::start(&state);
    let stop_sinks = start_sinks(&state);
    tracing::info!(%address, "listening");
    ready(address)?;

    loop {
        tokio::select! {
            _ = terminate.recv() => break,
            _ = interrupt.recv() => break,
            _ = hangup.recv() => reload_certificate(&state),
        }
    }
    tracing::info!("stopping");
    stop_sinks.store(true, Ordering::Relaxed);
    // A job cut short rolls back, and its pack goes to the next backend.
    jobs.shutdown().await;
    handle.stop(true).await;
    if let Err(error) = activity::record_all(&state).await {
        tracing::error!("the last minutes' reads and refusals are not recorded: {error}");
    }
    Ok(serving.await??)
}

/// With a new seal key it takes long, and goes on at the next start if it is cut short.
async fn prepare(state: &State) -> anyhow::Result<()> {
    adoption::adopt(state).await?;
    // Signs the first checkpoint, or the present one under a rotated key. A damaged ledger must not keep auditors from
    // reading, so it stops only the appending.
    if let Err(error) = async { Commit::begin(state).await?.finish().await }.await {
        tracing::error!("cannot append to the ledger: {error:#}");
    }
    state.listening.interrupt();
    Ok(())
}

fn reload_certificate(state: &State) {
    match state.certificate.as_deref().map(Certificate::reload) {
        Some(Ok(())) => tracing::info!("read the TLS certificate again"),
        Some(Err(error)) => tracing::error!("{error:#}. The certificate from before stays in use"),
        None => tracing::info!("got SIGHUP, and has no TLS certificate to read again"),
    }
}

/// Each sink has a thread, so that a dead one delays nothing else.
fn start_sinks(state: &Arc<State>) -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    for position in 0..state.config.sinks.len() {
        let scope = state.config.sinks[position].scope.clone();
        let feed = SinkFeed { state: state.clone(), scope, runtime: tokio::runtime::Handle::current(), barren: 0..0 };
        let state = state.clone();
        let stop = stop.clone();
        std::thread::spawn(move || {
            if let Err(error) = sealtrail_siem::run_sink(&state.config.sinks[position], feed, &stop) {
                tracing::error!("{error}");
            }
        });
    }
    stop
}
