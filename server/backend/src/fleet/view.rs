//! A device as the API shows it. All but its open findings and waiting entries comes from its sealed facts.

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::devices::{DeviceView, ServiceView};
use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Trust;
use sealtrail_verifier::compromise::Taint;
use sealtrail_verifier::duty::Service;
use sealtrail_verifier::finding::Counts;
use std::collections::HashMap;

use super::signs::{OpenFindings, Signs, service_now};
use super::{heirs_of_faults, not_genuine};
use crate::facts::Facts;
use crate::state::State;
use crate::store::devices::Device;
use crate::store::queue::{self, Waiting};
use crate::store::{Db, findings, index};

/// In the same order, less the devices that have no sound registration. Call it in a snapshot, or an entry that is
/// decided meanwhile counts twice.
pub async fn views(state: &State, db: &mut Db, numbers: &[i32]) -> anyhow::Result<Vec<DeviceView>> {
    let devices = state.devices.by_numbers(db, numbers.iter().copied()).await?;
    let waiting = queue::waiting(db, numbers).await?;
    let facts = Facts::of_all(state, db, &devices).await?;
    let open = OpenFindings::by_device(findings::open_counts(db, Some(numbers)).await?);
    let has_replacements = devices.values().any(|device| device.registration.profile().replaces.is_some());
    let heirs = if has_replacements { heirs_of_faults(state, db).await? } else { HashMap::new() };
    let network = state.network();
    let mut views = Vec::new();
    for number in numbers {
        let Some(device) = devices.get(number) else { continue };
        let standing = Standing {
            facts: &facts[number],
            may_be_damaged: state.damage.may_touch(*number),
            open: open.get(number).cloned().unwrap_or_default(),
            predecessor_at_fault: heirs.get(number).copied(),
            waiting: waiting.iter().filter(|pack| pack.device == *number).collect(),
            tainted: state.log(db).affected(device, facts[number].taint, Taint::default()).await?.entries,
        };
        views.push(standing.view(&network.trust, device));
    }
    Ok(views)
}

struct Standing<'a> {
    facts: &'a Facts,
    may_be_damaged: bool,
    open: OpenFindings,
    predecessor_at_fault: Option<DeviceId>,
    waiting: Vec<&'a Waiting>,
    tainted: i64,
}

impl Standing<'_> {
    fn signs(&self) -> Signs {
        Signs {
            is_declared: self.facts.taint.from_index.is_some(),
            open: self.open.clone(),
            has_predecessor_at_fault: self.predecessor_at_fault.is_some(),
            records_altered: !self.facts.are_sound() || self.may_be_damaged,
            has_pending: self.verdicts().pending > 0,
            is_retired: self.facts.dossier.retired().is_some(),
            duty: self.facts.dossier.duty,
            is_closed: self.facts.summary.closed,
            has_verified: self.facts.summary.highest_verified.is_some(),
        }
    }

    fn service(&self) -> ServiceView {
        let Facts { dossier, summary, .. } = self.facts;
        let unordered = |state, since| ServiceView { state, since, is_ordered: false };
        match (service_now(&dossier.duty), dossier.retired()) {
            (Some(set), _) => ServiceView { state: set.value, since: Some(set.since), is_ordered: set.is_ordered },
            (None, Some(time)) => unordered(Service::Retired, Some(time as u64)),
            (None, None) if summary.highest_verified.is_some() => unordered(Service::InService, None),
            (None, None) => unordered(Service::InStock, None),
        }
    }

    fn verdicts(&self) -> Counts {
        let waiting = self.waiting.iter().map(|pack| i64::from(pack.count)).sum();
        let mut counts = not_genuine(waiting, self.facts.summary.tampered);
        self.facts.count_genuine(self.tainted, &mut counts);
        counts
    }

    fn view(&self, trust: &Trust, device: &Device) -> DeviceView {
        let Facts { dossier, summary, taint, .. } = self.facts;
        let parameters = device.parameters();
        let signs = self.signs();
        DeviceView {
            id: device.id().to_string(),
            name: device.name().into(),
            state: signs.state().to_string(),
            labels: dossier.labels.clone(),
            scheme: parameters.scheme.name().into(),
            forward_secure: parameters.scheme.is_forward_secure(),
            suite: parameters.suite.name().into(),
            shares: parameters.shares,
            unburnt_shares: trust.unburnt_shares(parameters.shares),
            comc_mode: trust.mode(parameters.shares),
            epoch_length: parameters.epoch_length,
            index_limit: parameters.index_limit,
            near_index_limit: !signs.is_retired && !signs.is_closed && device.is_near_limit(summary.highest_verified),
            heartbeat_seconds: dossier.heartbeat_seconds(device),
            service: Some(self.service()),
            registered: dossier.registered,
            retired: dossier.retired(),
            replaces: device.registration.profile().replaces.map(String::from),
            replaced_by: dossier.replaced_by,
            registration_leaf: Some(dossier.registration_leaf.unwrap_or(0) as u64),
            records_altered: signs.records_altered,
            verdicts: self.verdicts(),
            erased: summary.erased.max(0) as u64,
            expired: summary.expired.max(0) as u64,
            expired_below: dossier.cut(),
            expired_by: dossier.expired.as_ref().map(|expired| expired.order),
            orders: dossier.orders.count,
            open_findings: self.open.by_kind.values().sum(),
            open_by_kind: self.open.by_kind.clone(),
            predecessor_at_fault: self.predecessor_at_fault,
            explained_findings: self.open.explained,
            highest_index: summary.highest_verified.map(index),
            last_heard: summary.last_heard,
            compromised_from: taint.from_index,
            compromised_from_leaf: taint.from_leaf,
            oldest_pending: self.waiting.iter().map(|pack| pack.oldest).min(),
            registration: BASE64_STANDARD.encode(device.registration.encode()),
        }
    }
}
