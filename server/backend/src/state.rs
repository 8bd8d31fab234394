//! What a backend's routes and jobs share.

use std::sync::{Arc, RwLock};

use anyhow::ensure;
use sqlx::PgPool;
use tokio::sync::Notify;

use crate::comcs::Network;
use crate::config::Config;
use crate::keys::Keys;
use crate::ledger::Commit;
use crate::metrics::Metrics;
use crate::schema;
use crate::store::devices::DeviceCache;
use crate::verify::worker::Stages;

pub struct State {
    pub config: Config,
    pub db: PgPool,
    pub keys: Keys,
    pub started: i64,
    pub devices: DeviceCache,
    pub metrics: Metrics,
    /// Rung when entries have been queued.
    pub queued: Notify,
    /// One for each lane.
    pub stages: [Stages; 2],
    network: RwLock<Arc<Network>>,
}

impl State {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let network = Network::load(&config)?;
        let keys = Keys::load(&config, &network.trust)?;
        let db = schema::open(&config.database_url, config.owner_database_url.as_deref()).await?;
        let check = sqlx::query_scalar::<_, bool>(
            "UPDATE head SET seal_check = coalesce(seal_check, $1) RETURNING seal_check = $1",
        );
        ensure!(
            check.bind(keys.seal.check_value()).fetch_one(&db).await?,
            "the setting `seal_key`: this database's verdicts were sealed with another key"
        );
        let (devices, metrics, queued) = (DeviceCache::default(), Metrics::default(), Notify::new());
        devices.trust(&network.trust);
        let state = Self {
            config,
            db,
            keys,
            started: crate::now(),
            devices,
            metrics,
            queued,
            stages: Default::default(),
            network: RwLock::new(Arc::new(network)),
        };
        // Signs the first checkpoint, or the present one under a rotated key. A damaged ledger must not keep auditors
        // from reading, so it stops only the appending.
        if let Err(error) = async { Commit::begin(&state).await?.finish().await }.await {
            tracing::error!("cannot append to the ledger: {error:#}");
        }
        Ok(Arc::new(state))
    }

    /// The trust file and the ComCs as they are now.
    pub fn network(&self) -> Arc<Network> {
        self.network.read().expect("no holder panics").clone()
    }

    /// Takes up a changed trust file or ComC directory.
    pub fn refresh_network(&self) -> anyhow::Result<()> {
        if self.network().is_stale(&self.config) {
            *self.network.write().expect("no holder panics") = Arc::new(Network::load(&self.config)?);
            self.devices.trust(&self.network().trust);
            tracing::info!("read the trust file and the ComC directory again");
        }
        Ok(())
    }
}
