//! What a backend's routes and jobs share.

use std::sync::{Arc, RwLock};

use tokio::sync::Notify;

use crate::comcs::Network;
use crate::config::Config;
use crate::damage::Damage;
use crate::keys::Keys;
use crate::listening::Listening;
use crate::metrics::Metrics;
use crate::store::devices::DeviceCache;
use crate::store::seal::Seal;
use crate::store::{Store, schema};

pub struct State {
    pub config: Config,
    pub store: Store,
    pub keys: Keys,
    pub listening: Listening,
    pub damage: Damage,
    pub devices: DeviceCache,
    pub metrics: Metrics,
    /// Rung when entries have been queued.
    pub queued: Notify,
    network: RwLock<Arc<Network>>,
}

impl State {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let network = Network::load(&config)?;
        let keys = Keys::load(&config, &network.trust)?;
        let store = schema::open(&config.database_url, config.owner_database_url.as_deref()).await?;
        let devices = DeviceCache::default();
        devices.trust(&network.trust);
        Ok(Arc::new(Self {
            config,
            store,
            keys,
            listening: Listening::default(),
            damage: Damage::default(),
            devices,
            metrics: Metrics::default(),
            queued: Notify::new(),
            network: RwLock::new(Arc::new(network)),
        }))
    }

    pub fn seal(&self) -> &Seal {
        &self.keys.seal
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
