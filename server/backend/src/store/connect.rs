//! Connections to PostgreSQL, directly or through a pooler.

use std::io;
use std::time::{Duration, Instant};

use anyhow::{anyhow, ensure};
use sealtrail_client::tls_fault;
use sqlx::postgres::{PgConnectOptions, PgPool, PgPoolOptions};
use sqlx::{ConnectOptions, Connection, Row};
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::{Db, Error, Result};

const CONNECTIONS: u32 = 24;
const PATIENCE: Duration = Duration::from_secs(5);

/// They are statements, since a pooler refuses or drops options in the startup packet. The tables grow by orders of
/// magnitude while a connection lives, so no plan is kept. An entry is acknowledged only once it is on disk, whatever
/// the server's default is or becomes.
const SETTINGS: &str = "SET jit = off; SET plan_cache_mode = force_custom_plan;
    SET idle_in_transaction_session_timeout = '5min';
    SELECT set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)";

pub fn options(url: &str) -> anyhow::Result<PgConnectOptions> {
    // The parser's message may quote the password.
    let options: PgConnectOptions = url.parse().map_err(|_| anyhow!("it is not a postgres:// URL"))?;
    Ok(options.application_name("sealtrail").extra_float_digits(None).disable_statement_logging())
}

/// One connection, which is known to keep its session.
pub async fn connect(options: &PgConnectOptions) -> anyhow::Result<Db> {
    let open = || async { options.connect().await.map_err(|error| anyhow!(why_not(options, &error))) };
    let (mut own, mut other) = (open().await?, open().await?);
    let [first, others, again] = [process(&mut own).await?, process(&mut other).await?, process(&mut own).await?];
    ensure!(
        first != others && first == again,
        "a pooler shares its sessions between clients, which would mix up locks and drop settings. Give this \
         database PgBouncer's `pool_mode=session`, or connect directly"
    );
    other.close().await?;
    Ok(own)
}

async fn process(db: &mut Db) -> Result<i32> {
    sqlx::raw_sql("SELECT pg_backend_pid()").fetch_one(db).await?.try_get(0)
}

fn why_not(options: &PgConnectOptions, error: &Error) -> String {
    let why = tls_fault::explain(error, "`sslrootcert` in the URL").unwrap_or_else(|| match error {
        Error::Io(cause) => cause.to_string(),
        other => other.to_string(),
    });
    format!("PostgreSQL at {}:{}: {why}", options.get_host(), options.get_port())
}

pub struct Pool {
    pub connections: PgPool,
    /// Why no connection was to be had, when that was last looked into.
    last_cause: Mutex<Option<(Instant, String)>>,
}

impl Pool {
    pub fn new(options: PgConnectOptions) -> Self {
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(PATIENCE);
        let pool =
            pool.after_connect(|db, _| Box::pin(async move { sqlx::Executor::execute(db, SETTINGS).await.map(drop) }));
        // A connection that answered a moment ago is not asked again. If it has died since, its caller gets a 503.
        let pool = pool.test_before_acquire(false).before_acquire(|db, state| {
            Box::pin(async move { Ok(state.idle_for < Duration::from_millis(100) || db.ping().await.is_ok()) })
        });
        Self { connections: pool.connect_lazy_with(options), last_cause: Mutex::default() }
    }

    /// The pool keeps to itself why it could not connect, so one more attempt finds that out.
    pub async fn explained<T>(&self, outcome: Result<T>) -> Result<T> {
        let Err(Error::PoolTimedOut) = outcome else { return outcome };
        let mut last_cause = self.last_cause.lock().await;
        let cause = match last_cause.take().filter(|(found, _)| found.elapsed() < PATIENCE) {
            Some(recent) => recent,
            None => (Instant::now(), self.find_cause().await),
        };
        Err(Error::Io(io::Error::other(last_cause.insert(cause).1.clone())))
    }

    async fn find_cause(&self) -> String {
        let options = self.connections.connect_options();
        match timeout(Duration::from_secs(1), options.connect()).await {
            Ok(Ok(_)) => format!(
                "all {CONNECTIONS} connections were busy for {PATIENCE:?}, or PostgreSQL has only just come back"
            ),
            Ok(Err(error)) => format!("cannot connect to {}", why_not(&options, &error)),
            Err(_) => format!("cannot connect to {}", why_not(&options, &Error::Io(io::ErrorKind::TimedOut.into()))),
        }
    }
}
