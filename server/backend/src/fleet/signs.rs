//! The one word for how a device stands.

use std::collections::HashMap;

use sealtrail_api::devices::DeviceState;
use sealtrail_api::findings::FindingKind;

use crate::store::findings::OpenCount;

#[derive(Clone, Copy, Default)]
pub struct OpenFindings {
    pub count: i64,
    is_grave: bool,
    is_silent: bool,
}

impl OpenFindings {
    pub fn by_device(counts: Vec<OpenCount>) -> HashMap<i32, Self> {
        let mut by_device = HashMap::<_, Self>::new();
        for OpenCount { device, kind, count } in counts {
            let Some(device) = device else { continue };
            let open = by_device.entry(device).or_default();
            open.count += count;
            match kind.parse() {
                Ok(FindingKind::PossiblyLost) => {}
                Ok(FindingKind::Silent) => open.is_silent = true,
                _ => open.is_grave = true,
            }
        }
        by_device
    }
}

#[derive(Default)]
pub struct Signs {
    pub is_declared: bool,
    pub open: OpenFindings,
    pub records_altered: bool,
    pub has_pending: bool,
    pub is_retired: bool,
    pub is_closed: bool,
    pub has_verified: bool,
}

impl Signs {
    pub fn state(&self) -> DeviceState {
        let worst_first = [
            (self.is_declared, DeviceState::Compromised),
            (self.open.is_grave || self.records_altered, DeviceState::Findings),
            (self.open.is_silent, DeviceState::Silent),
            (self.has_pending, DeviceState::Pending),
            (self.is_retired, DeviceState::Retired),
            (self.is_closed, DeviceState::Closed),
            (!self.has_verified, DeviceState::New),
        ];
        worst_first.into_iter().find(|(holds, _)| *holds).map_or(DeviceState::Ok, |(_, state)| state)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn retired_with(kinds: &[&str]) -> DeviceState {
        let counts = kinds.iter().map(|&kind| OpenCount { device: Some(1), kind: kind.into(), count: 1 }).collect();
        Signs { open: OpenFindings::by_device(counts)[&1], is_retired: true, ..Signs::default() }.state()
    }

    #[test]
    fn retirement_hides_no_finding_and_a_notice_is_none() {
        assert_eq!(retired_with(&["possibly_lost"]), DeviceState::Retired);
        assert_eq!(retired_with(&["possibly_lost", "silent"]), DeviceState::Silent);
        assert_eq!(retired_with(&["silent", "missing"]), DeviceState::Findings);
        assert_eq!(retired_with(&["a kind from a later release"]), DeviceState::Findings);
    }
}
