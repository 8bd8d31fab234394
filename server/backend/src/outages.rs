//! The parts of the installation that are away, as this backend finds them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use sealtrail_api::tokens::{Role, Token};
use serde::Serialize;
use utoipa::ToSchema;

use crate::comcs::Network;
use crate::state::State;

/// One failed attempt is no outage: a connection that was idle for long may simply have closed.
const FAILURES_THAT_COUNT: u32 = 2;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = OutagePart)]
pub enum Part {
    /// Every replica of one share.
    Share,
    Comc,
    Witness,
    Sink,
    Bucket,
}

#[derive(Serialize, ToSchema)]
pub struct Outage {
    pub part: Part,
    /// What is away, and what follows from it, in sentences.
    pub summary: String,
    /// The last error. It may name hosts and files, so only an admin with no scope gets it.
    pub cause: Option<String>,
}

/// How often in a row each witness and sink has failed, and why.
#[derive(Default)]
pub struct Failures(Mutex<BTreeMap<(Part, String), (u32, String)>>);

impl Failures {
    pub fn note(&self, part: Part, name: &str, failure: Option<String>) {
        let key = (part, name.to_owned());
        let mut failures = self.lock();
        let earlier = failures.remove(&key).map_or(0, |(count, _)| count);
        failures.extend(failure.map(|cause| (key, (earlier.saturating_add(1), cause))));
    }

    /// `None` while it works.
    pub fn cause(&self, part: Part, name: &str) -> Option<String> {
        let (count, cause) = self.lock().get(&(part, name.to_owned()))?.clone();
        (count >= FAILURES_THAT_COUNT).then_some(cause)
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<(Part, String), (u32, String)>> {
        self.0.lock().expect("no holder panics")
    }
}

/// The gravest first.
pub fn current(state: &State, caller: &Token) -> Vec<Outage> {
    let mut outages = of_comcs(&state.network());
    outages.extend(of_witnesses(state));
    outages.extend(of_sinks(state, caller));
    if state.bucket.is_up() == Some(false) {
        let summary = "The bucket does not answer, so older entries cannot be read or exported.".into();
        outages.push(Outage { part: Part::Bucket, summary, cause: None });
    }
    if caller.role != Role::Admin || !caller.scope.is_empty() {
        outages.iter_mut().for_each(|outage| outage.cause = None);
    }
    outages.sort_by_key(|outage| outage.part);
    outages
}

fn of_comcs(network: &Network) -> Vec<Outage> {
    let mut outages = Vec::new();
    for share in BTreeSet::from_iter(network.trust.comcs.iter().map(|comc| comc.share)) {
        if network.replicas_up(share) == 0 {
            let summary =
                format!("No ComC of share {share} answers. New entries wait as pending, and nothing checks them.");
            outages.push(Outage { part: Part::Share, summary, cause: None });
            continue;
        }
        for comc in network.trust.replicas(share).filter(|comc| !comc.retired) {
            let unlisted = Some("The ComC directory gives no address for it.".into());
            if let Some(cause) = network.health(comc.identity).map_or(unlisted, |health| health.error) {
                let summary = format!("ComC {} does not answer. Share {share} goes on without it.", comc.name);
                outages.push(Outage { part: Part::Comc, summary, cause: Some(cause) });
            } else if network.lacking(comc.identity) > 0 {
                let summary = format!(
                    "ComC {} lacks some devices. Their entries wait as pending, unless another replica of share {share} has them.",
                    comc.name
                );
                outages.push(Outage { part: Part::Comc, summary, cause: None });
            }
        }
    }
    outages
}

pub fn of_witnesses(state: &State) -> impl Iterator<Item = Outage> {
    let all = state.config.witnesses.len();
    state.config.witnesses.iter().zip(1..).filter_map(move |(url, number)| {
        let cause = state.failures.cause(Part::Witness, &url.to_string())?;
        let summary =
            format!("Witness {number} of {all} is away or stalled, and does not confirm that logs are complete.");
        Some(Outage { part: Part::Witness, summary, cause: Some(cause) })
    })
}

/// A caller with a scope learns only of the sinks with that very scope.
fn of_sinks(state: &State, caller: &Token) -> impl Iterator<Item = Outage> {
    let sinks = state.config.sinks.iter().filter(|sink| caller.scope.is_empty() || sink.scope == caller.scope);
    sinks.filter_map(|sink| {
        let cause = state.failures.cause(Part::Sink, &sink.name)?;
        let summary = format!("The sink “{}” cannot deliver, so its alerts are held back.", sink.name);
        Some(Outage { part: Part::Sink, summary, cause: Some(cause) })
    })
}
