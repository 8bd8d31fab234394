//! The trust file, the ComCs that it names, and how each of them has been answering.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Context;
use sealtrail_comc_client::{CallerKey, Client, Directory, Status};
use sealtrail_protocol::{ComcId, Request};
use sealtrail_verifier::{Comcs, Reply, Trust, TrustedComc};

use crate::config::Config;

const TIMEOUT: Duration = Duration::from_secs(10);
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub struct Health {
    /// Why it did not answer when it was last asked. Only a probe asks it again, so a dead ComC delays no batch.
    pub error: Option<String>,
    pub status: Option<Status>,
    /// The round trip of the last probe.
    pub delay: Option<Duration>,
}

struct Link {
    client: Client,
    prober: Client,
    health: Mutex<Health>,
}

impl Link {
    fn health(&self) -> std::sync::MutexGuard<'_, Health> {
        self.health.lock().expect("no holder panics")
    }

    fn ask(&self, request: &Request) -> Reply {
        if self.health().error.is_some() {
            return Reply::Unreachable;
        }
        match self.client.ask(request) {
            Ok(sealtrail_comc_client::Reply::Answer(bytes)) => Reply::Answer(bytes),
            Ok(sealtrail_comc_client::Reply::Refusal(refusal)) => Reply::Refused(refusal),
            Err(error) => {
                self.fail(&error);
                Reply::Unreachable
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
        if self.health().error.replace(error.to_string()).is_none() {
            tracing::warn!(comc = self.client.comc().name, "{error}");
        }
    }
}

pub struct Network {
    pub trust: Trust,
    links: HashMap<ComcId, Link>,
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
                    _ = links.insert(comc.identity, Link { client, prober, health: Mutex::default() })
                }
                (Err(error), _) | (_, Err(error)) => tracing::warn!(comc = comc.name, "{error}"),
            }
        }
        Ok(Self { trust, links, versions, disputed: Mutex::default(), logged_warnings: Mutex::default() })
    }

    pub fn is_stale(&self, config: &Config) -> bool {
        self.versions != versions(config)
    }

    /// `None` for a ComC that is retired, or has no address.
    pub fn health(&self, comc: ComcId) -> Option<Health> {
        self.links.get(&comc).map(|link| link.health().clone())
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
        shares.into_iter().filter_map(of_share).chain(self.trust.comcs.iter().filter_map(of_comc)).collect()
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

    /// It blocks.
    pub fn ask_one(&self, comc: ComcId, request: &Request) -> Reply {
        self.links.get(&comc).map_or(Reply::Unreachable, |link| link.ask(request))
    }
}

impl Comcs for &Network {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        let network = *self;
        let Some((last, others)) = comcs.split_last() else { return Vec::new() };
        std::thread::scope(|scope| {
            let threads: Vec<_> =
                others.iter().map(|comc| scope.spawn(|| network.ask_one(comc.identity, request))).collect();
            let last = network.ask_one(last.identity, request);
            threads.into_iter().map(|thread| thread.join().unwrap_or(Reply::Unreachable)).chain([last]).collect()
        })
    }
}

fn versions(config: &Config) -> [Option<SystemTime>; 2] {
    [&config.trust, &config.comcs].map(|path| path.metadata().and_then(|metadata| metadata.modified()).ok())
}
