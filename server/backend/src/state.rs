//! What a backend's routes and jobs share.

use std::collections::HashMap;
use std::sync::{Arc, RwLock};

use anyhow::ensure;
use sealtrail_api::heads::WitnessReply;
use tokio::sync::Notify;

use crate::activity::Activity;
use crate::certificate::Certificate;
use crate::comcs::Network;
use crate::config::Config;
use crate::damage::Damage;
use crate::health::Readiness;
use crate::keys::{self, Signers};
use crate::ledger::recent::Recent;
use crate::listening::Listening;
use crate::metrics::Metrics;
use crate::outages::Failures;
use crate::store::bucket::Bucket;
use crate::store::devices::DeviceCache;
use crate::store::log::Log;
use crate::store::seal::Seal;
use crate::store::{Db, Store, queue, schema};

pub struct State {
    pub config: Config,
    pub store: Store,
    pub bucket: Bucket,
    pub certificate: Option<Arc<Certificate>>,
    /// When this process started.
    pub started: i64,
    pub listening: Listening,
    pub activity: Activity,
    pub damage: Damage,
    pub failures: Failures,
    pub readiness: Readiness,
    /// The latest reply of each witness of the settings, by its URL.
    pub witness_replies: RwLock<HashMap<String, WitnessReply>>,
    pub devices: DeviceCache,
    pub metrics: Metrics,
    pub recent_leaves: Recent,
    /// Rung when entries have been queued.
    pub queued: Notify,
    /// Rung when a segment may have become full.
    pub filled: Notify,
    seal: Seal,
    signers: RwLock<Arc<Signers>>,
    network: RwLock<Arc<Network>>,
}

impl State {
    pub async fn open(config: Config) -> anyhow::Result<Arc<Self>> {
        let network = Network::load(&config)?;
        let certificate = config.tls.as_ref().map(Certificate::load).transpose()?;
        let signers = Signers::load(&config, &network.trust)?;
        let seal = keys::read_seal(&config.seal_key)?;
        let origins = network.trust.ledger_keys.iter().map(|trusted| keys::origin_of(&trusted.key).into()).collect();
        let bucket = Bucket::new(config.bucket.as_ref(), signers.origin(), origins)?;
        let store = schema::open(&config.database_url, config.owner_database_url.as_deref()).await?;
        let devices = DeviceCache::default();
        devices.trust(&network.trust);
        Ok(Arc::new(Self {
            config,
            store,
            bucket,
            certificate,
            started: crate::now(),
            listening: Listening::default(),
            activity: Activity::default(),
            damage: Damage::default(),
            failures: Failures::default(),
            readiness: Readiness::default(),
            witness_replies: RwLock::default(),
            devices,
            metrics: Metrics::default(),
            recent_leaves: Recent::default(),
            queued: Notify::new(),
            filled: Notify::new(),
            seal,
            signers: RwLock::new(Arc::new(signers)),
            network: RwLock::new(Arc::new(network)),
        }))
    }

    pub fn seal(&self) -> &Seal {
        &self.seal
    }

    pub fn signers(&self) -> Arc<Signers> {
        self.signers.read().expect("no holder panics").clone()
    }

    /// Takes up changed key files, once the trust file lists them. True if it did.
    pub fn refresh_signers(&self) -> anyhow::Result<bool> {
        let (old, new) = (self.signers(), Signers::load(&self.config, &self.network().trust)?);
        ensure!(new.origin() == old.origin(), "the setting `ledger_key` is now another ledger's: restart the backend");
        if new.is_same(&old) {
            return Ok(false);
        }
        *self.signers.write().expect("no holder panics") = Arc::new(new);
        tracing::info!("signs with new keys");
        Ok(true)
    }

    pub fn log<'c>(&'c self, db: &'c mut Db) -> Log<'c> {
        Log::new(db, self.seal(), &self.bucket)
    }

    /// Whether housekeeping should stand back.
    pub async fn is_busy(&self) -> anyhow::Result<bool> {
        Ok(queue::is_busy(&mut *self.store.acquire().await?, crate::now()).await?)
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
