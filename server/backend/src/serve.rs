//! Running a backend until it is told to stop.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix_web::HttpServer;
use anyhow::Context;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::signal::unix::{SignalKind, signal};

use crate::config::Config;
use crate::feed::SinkFeed;
use crate::state::State;
use crate::{api, jobs};

/// How long requests under way may take once a stop is asked for.
const DRAIN_SECONDS: u64 = 10;

/// Serves until SIGTERM or SIGINT. `ready` gets the address once requests are taken.
pub fn serve(config: Config, ready: impl FnOnce(SocketAddr) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(run(config, ready));
    // What still blocks waits for a ComC, and has committed nothing.
    runtime.shutdown_timeout(Duration::from_millis(200));
    outcome
}

async fn run(config: Config, ready: impl FnOnce(SocketAddr) -> anyhow::Result<()>) -> anyhow::Result<()> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let tls = config.tls.as_ref().map(|(certificate, key)| tls(certificate, key)).transpose()?;
    let state = State::open(config).await?;
    let (listen, shared) = (state.config.listen, api::Shared::new(&state));
    let server =
        HttpServer::new(move || api::app(&shared)).disable_signals().shutdown_timeout(DRAIN_SECONDS).tcp_nodelay(true);
    let server = match tls {
        Some(tls) => server.bind_rustls_0_23(listen, tls),
        None => server.bind(listen),
    };
    let server = server.with_context(|| format!("the setting `listen`: cannot listen on {listen}"))?;
    let address = server.addrs()[0];
    let server = server.run();
    let (handle, serving) = (server.handle(), tokio::spawn(server));
    let mut jobs = jobs::start(&state);
    let stop_sinks = start_sinks(&state);
    tracing::info!(%address, "listening");
    ready(address)?;

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    tracing::info!("stopping");
    stop_sinks.store(true, Ordering::Relaxed);
    // A job cut short rolls back, and its pack goes to the next backend.
    jobs.shutdown().await;
    handle.stop(true).await;
    Ok(serving.await??)
}

fn tls(certificate: &Path, key: &Path) -> anyhow::Result<rustls::ServerConfig> {
    let chain = CertificateDer::pem_file_iter(certificate).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let chain =
        chain.with_context(|| format!("the setting `tls_certificate`: cannot use {}", certificate.display()))?;
    // The parser's message may quote the key.
    let key = PrivateKeyDer::from_pem_file(key)
        .ok()
        .with_context(|| format!("the setting `tls_key`: {} holds no PEM key", key.display()))?;
    #[allow(deprecated, reason = "rustls flags ring for its lack of post-quantum key exchange")]
    let builder = rustls::ServerConfig::builder_with_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = builder.with_safe_default_protocol_versions()?.with_no_client_auth().with_single_cert(chain, key);
    config.context("the settings `tls_certificate` and `tls_key`")
}

/// Each sink has a thread, so that a dead one delays nothing else.
fn start_sinks(state: &Arc<State>) -> Arc<AtomicBool> {
    let stop = Arc::new(AtomicBool::new(false));
    for position in 0..state.config.sinks.len() {
        let (state, stop, runtime) = (state.clone(), stop.clone(), tokio::runtime::Handle::current());
        std::thread::spawn(move || {
            let feed = SinkFeed { state: state.clone(), runtime };
            if let Err(error) = sealtrail_siem::run_sink(&state.config.sinks[position], feed, &stop) {
                tracing::error!("{error}");
            }
        });
    }
    stop
}
