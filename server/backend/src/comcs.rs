//! The trust file, the ComCs that it names, and how each of them has been answering.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use sealtrail_comc_client::{CallerKey, Client, Directory, Status};
use sealtrail_protocol::{ComcId, DeviceId, Refusal, RefusalCause, Request};
use sealtrail_verifier::{Comcs, Reply, Trust, TrustedComc};
use tokio::runtime::Handle;

use crate::config::Config;
use crate::inventory::Inventory;

const TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
/// A ComC that has not answered after this long is probed, which tells a hung one from a busy one.
const DOUBT_AFTER: Duration = Duration::from_millis(300);

#[derive(Clone, Default)]
pub struct Health {
    /// Why it did not answer when it was last asked. Only a probe asks it again, so a dead ComC delays no batch.
    pub error: Option<String>,
    pub status: Option<Status>,
    /// The round trip of the last probe.
    pub delay: Option<Duration>,
}

pub struct Link {
    pub client: Client,
    prober: Client,
    health: Mutex<Health>,
    inventory: Mutex<Inventory>,
    /// Held while its inventory is taken, so that an older one never replaces a newer.
    pub inventory_turn: tokio::sync::Mutex<()>,
}

impl Link {
    pub fn inventory(&self) -> std::sync::MutexGuard<'_, Inventory> {
        self.inventory.lock().expect("no holder panics")
    }

    fn health(&self) -> std::sync::MutexGuard<'_, Health> {
        self.health.lock().expect("no holder panics")
    }

    fn ask(&self, request: &Request) -> Reply {
        match self.client.ask(request) {
            Ok(sealtrail_comc_client::Reply::Answer(bytes)) => Reply::Answer(bytes),
            Ok(sealtrail_comc_client::Reply::Refusal(refusal)) => {
                self.inventory().lacking.extend(unknown_device(request, refusal));
                Reply::Refused(refusal)
            }
            Err(error) => {
                self.fail(&error);
                Reply::Unreachable
            }
        }
    }

    fn await_reply(&self, reply: &Receiver<Reply>) -> Reply {
        loop {
            match reply.recv_timeout(DOUBT_AFTER) {
                Err(RecvTimeoutError::Timeout) => self.probe(),
                received => return received.unwrap_or(Reply::Unreachable),
            }
            if self.health().error.is_some() {
                return reply.try_recv().unwrap_or(Reply::Unreachable);
            }
        }
    }

    fn probe(&self) {
        let start = Instant::now();
        match self.prober.status() {
            Ok(status) => {
                let healthy = Health { error: None, status: Some(status), delay: Some(start.elapsed()) };
                if std::mem::replace(&mut *self.health(), healthy).error.is_some() {
                    tracing::info!(comc = self.client.comc().name, "the ComC answers again");
                }
            }
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&self, error: &sealtrail_comc_client::Error) {
        self.inventory().doubt();
        if self.health().error.replace(error.to_string()).is_none() {
            tracing::warn!(comc = self.client.comc().name, "{error}");
        }
    }
}

pub struct Network {
    pub trust: Trust,
    links: HashMap<ComcId, Arc<Link>>,
    runtime: Handle,
    versions: [Option<SystemTime>; 2],
    disputed: Mutex<HashSet<ComcId>>,
    logged_warnings: Mutex<Vec<String>>,
}

impl Network {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        let versions = versions(config);
        let read_trust = || anyhow::Ok(Trust::parse(&sealtrail_comc_client::files::read(&config.trust)?)?);
        let trust =
            read_trust().with_context(|| format!("the setting `trust`: cannot use {}", config.trust.display()))?;
        let directory = Directory::load(&config.comcs).context("the setting `comcs`")?;
        let caller = CallerKey::load(&config.caller_key).context("the setting `caller_key`")?;
        let mut links = HashMap::new();
        for comc in trust.comcs.iter().filter(|comc| !comc.retired) {
            let connect = |timeout| directory.client(comc, &caller).map(|client| client.with_timeout(timeout));
            match (connect(TIMEOUT), connect(PROBE_TIMEOUT)) {
                (Ok(client), Ok(prober)) => {
                    _ = links.insert(
                        comc.identity,
                        Arc::new(Link {
                            client,
                            prober,
                            health: Mutex::default(),
                            inventory: Mutex::default(),
                            inventory_turn: Default::default(),
                        }),
                    )
                }
                (Err(error), _) | (_, Err(error)) => tracing::warn!(comc = comc.name, "{error}"),
            }
        }
        Ok(Self {
            trust,
            links,
            runtime: Handle::current(),
            versions,
            disputed: Mutex::default(),
            logged_warnings: Mutex::default(),
        })
    }

    pub fn is_stale(&self, config: &Config) -> bool {
        self.versions != versions(config)
    }

    /// `None` for a ComC that is retired, or has no address.
    pub fn health(&self, comc: ComcId) -> Option<Health> {
        self.links.get(&comc).map(|link| link.health().clone())
    }

    /// The way to a ComC that answers, and how many devices it says that it holds.
    pub fn answering(&self, comc: ComcId) -> Option<(Arc<Link>, u32)> {
        let status = self.health(comc).filter(|health| health.error.is_none())?.status?;
        Some((self.links.get(&comc)?.clone(), status.devices))
    }

    /// How many registered devices it is known to lack.
    pub fn lacking(&self, comc: ComcId) -> usize {
        self.links.get(&comc).map_or(0, |link| link.inventory().lacking.len())
    }

    /// Whether each of the device's shares has a replica that answers, and is known to hold it.
    pub fn can_verify(&self, device: DeviceId, shares: u8) -> bool {
        let is_of_use = |link: &Arc<Link>| link.health().error.is_none() && link.inventory().holds(device);
        (1..=shares)
            .all(|share| self.trust.replicas(share).any(|comc| self.links.get(&comc.identity).is_some_and(is_of_use)))
    }

    pub fn replicas_up(&self, share: u8) -> usize {
        let is_up = |comc: &&TrustedComc| self.health(comc.identity).is_some_and(|health| health.error.is_none());
        self.trust.replicas(share).filter(is_up).count()
    }

    /// Whether each of the first `shares` shares has this many replicas that answer.
    pub fn has_replicas(&self, shares: u8, count: usize) -> bool {
        (1..=shares).all(|share| self.replicas_up(share) >= count)
    }

    /// What an operator should see to.
    pub fn warnings(&self) -> Vec<String> {
        let shares: BTreeSet<_> = self.trust.comcs.iter().map(|comc| comc.share).collect();
        let of_share = |share| match self.replicas_up(share) {
            0 => Some(format!("No ComC of share {share} answers, so new entries wait as pending.")),
            1 => Some(format!(
                "Share {share} is down to one replica. Losing it would lose the share: hand it over to a new one."
            )),
            _ => None,
        };
        let of_comc =
            |comc: &TrustedComc| Some(format!("ComC {}: {}", comc.name, self.health(comc.identity)?.status?.warning?));
        let lacking = self.trust.comcs.iter().filter(|comc| self.lacking(comc.identity) > 0).map(|comc| {
 format!("ComC {} lacks registered devices, as after a restore from an older copy. Give it a handover from a replica that has them.", comc.name)
});
        shares
            .into_iter()
            .filter_map(of_share)
            .chain(self.trust.comcs.iter().filter_map(of_comc))
            .chain(lacking)
            .collect()
    }

    /// Asks each ComC how it stands, and logs each warning as it arises. It blocks.
    pub fn probe(&self) {
        std::thread::scope(|scope| self.links.values().for_each(|link| _ = scope.spawn(|| link.probe())));
        let warnings = self.warnings();
        let mut logged = self.logged_warnings.lock().expect("no holder panics");
        warnings.iter().filter(|warning| !logged.contains(warning)).for_each(|warning| tracing::warn!("{warning}"));
        *logged = warnings;
    }

    pub fn disputed(&self) -> HashSet<ComcId> {
        self.disputed.lock().expect("no holder panics").clone()
    }

    pub fn dispute(&self, comcs: impl IntoIterator<Item = ComcId>) {
        self.disputed.lock().expect("no holder panics").extend(comcs);
    }

    /// Asks these ComCs at once, and gives their replies in the same order. It blocks.
    pub fn ask_all(&self, comcs: &[ComcId], request: &Request) -> Vec<Reply> {
        let request = Arc::new(request.clone());
        let start = |comc| {
            let link = self.links.get(comc).filter(|link| link.health().error.is_none())?;
            let (sender, reply) = channel();
            let (asked, request) = (link.clone(), request.clone());
            self.runtime.spawn_blocking(move || sender.send(asked.ask(&request)));
            Some((link, reply))
        };
        let asked: Vec<_> = comcs.iter().map(start).collect();
        asked
            .into_iter()
            .map(|asked| asked.map_or(Reply::Unreachable, |(link, reply)| link.await_reply(&reply)))
            .collect()
    }
}

impl Comcs for &Network {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        self.ask_all(&Vec::from_iter(comcs.iter().map(|comc| comc.identity)), request)
    }
}

fn unknown_device(request: &Request, refusal: Refusal) -> Option<DeviceId> {
    match request {
        _ if refusal.cause != RefusalCause::UnknownDevice => None,
        Request::Receipt { items, .. } => items.get(refusal.item as usize).map(|item| item.device),
        Request::Commitments { device, .. } => Some(*device),
    }
}

fn versions(config: &Config) -> [Option<SystemTime>; 2] {
    [&config.trust, &config.comcs].map(|path| path.metadata().and_then(|metadata| metadata.modified()).ok())
}
