//! The one word for how a device stands.

use std::collections::{BTreeMap, HashMap};

use sealtrail_api::devices::DeviceState;
use sealtrail_api::findings::FindingKind;
use sealtrail_verifier::duty::{Duty, Service, Setting};

use crate::now;
use crate::store::findings::OpenCount;

#[derive(Clone, Default)]
pub struct OpenFindings {
    /// Less those that are explained.
    pub by_kind: BTreeMap<String, i64>,
    pub explained: i64,
}

impl OpenFindings {
    pub fn by_device(counts: Vec<OpenCount>) -> HashMap<i32, Self> {
        let mut by_device = HashMap::<_, Self>::new();
        for OpenCount { device, kind, is_explained, count } in counts {
            let Some(device) = device else { continue };
            let open = by_device.entry(device).or_default();
            if is_explained {
                open.explained += count;
            } else {
                open.by_kind.insert(kind, count);
            }
        }
        by_device
    }

    pub fn is_grave(&self) -> bool {
        self.by_kind.keys().any(|kind| !matches!(kind.parse(), Ok(FindingKind::PossiblyLost | FindingKind::Silent)))
    }

    /// The lower, the worse its worst kind. A kind from a later release is the worst of all.
    pub fn rank(&self) -> u8 {
        let ranks = self.by_kind.keys().map(|kind| kind.parse().map_or(0, |kind: FindingKind| kind as u8));
        ranks.min().unwrap_or(u8::MAX)
    }
}

#[derive(Default)]
pub struct Signs {
    pub is_declared: bool,
    pub open: OpenFindings,
    pub records_altered: bool,
    pub has_predecessor_at_fault: bool,
    pub has_pending: bool,
    pub is_retired: bool,
    pub duty: Duty,
    pub is_closed: bool,
    pub has_verified: bool,
}

impl Signs {
    pub fn state(&self) -> DeviceState {
        let service = service_now(&self.duty).map(|service| service.value);
        let worst_first = [
            (self.is_declared, DeviceState::Compromised),
            (self.open.is_grave() || self.records_altered, DeviceState::Findings),
            (self.open.by_kind.contains_key(FindingKind::Silent.into_str()), DeviceState::Silent),
            (self.has_predecessor_at_fault, DeviceState::PredecessorAtFault),
            (self.has_pending, DeviceState::Pending),
            (self.is_retired, DeviceState::Retired),
            (self.is_closed, DeviceState::Closed),
            (matches!(service, Some(Service::Paused { .. })), DeviceState::Paused),
            (service == Some(Service::InStock), DeviceState::InStock),
            (!self.has_verified, DeviceState::New),
        ];
        worst_first.into_iter().find(|(holds, _)| *holds).map_or(DeviceState::Ok, |(_, state)| state)
    }
}

/// The state that somebody set. A pause ends by itself.
pub fn service_now(duty: &Duty) -> Option<Setting<Service>> {
    duty.service.map(|set| match set.value {
        Service::Paused { until } if until <= now() as u64 => {
            Setting { value: Service::InService, since: until, ..set }
        }
        _ => set,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retired_with(kinds: &[&str]) -> DeviceState {
        let counts = kinds
            .iter()
            .map(|&kind| OpenCount { device: Some(1), kind: kind.into(), is_explained: false, count: 1 })
            .collect();
        Signs { open: OpenFindings::by_device(counts)[&1].clone(), is_retired: true, ..Signs::default() }.state()
    }

    #[test]
    fn retirement_hides_no_finding_and_a_notice_is_none() {
        assert_eq!(retired_with(&["possibly_lost"]), DeviceState::Retired);
        assert_eq!(retired_with(&["possibly_lost", "silent"]), DeviceState::Silent);
        assert_eq!(retired_with(&["silent", "missing"]), DeviceState::Findings);
        assert_eq!(retired_with(&["a kind from a later release"]), DeviceState::Findings);
    }
}
