//! When a device is expected to be heard from, once its state or its heartbeat has been changed.

use std::fmt;
use std::time::{Duration, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use crate::pulse::Present;

/// The last millisecond that RFC 3339 can write.
const LAST_DATE: u64 = 253_402_300_799_999;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Service {
    InStock,
    InService,
    /// It is back in service by itself at this time, in Unix milliseconds.
    Paused {
        until: u64,
    },
    Retired,
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::InStock => f.write_str("in stock"),
            Self::InService => f.write_str("in service"),
            Self::Paused { until } => {
                let until = UNIX_EPOCH + Duration::from_millis(until.min(LAST_DATE));
                write!(f, "paused until {}", humantime::format_rfc3339_seconds(until))
            }
            Self::Retired => f.write_str("retired"),
        }
    }
}

/// "a heartbeat every 10m", or "no heartbeat".
pub fn heartbeat_in_words(seconds: u32) -> String {
    match seconds {
        0 => "no heartbeat".into(),
        _ => format!("a heartbeat every {}", humantime::format_duration(Duration::from_secs(seconds.into()))),
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Setting<T> {
    pub value: T,
    /// Unix milliseconds.
    pub since: u64,
    pub is_ordered: bool,
}

/// With neither set, a device is in stock until its first entry, and from then on owes its registration's heartbeat.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Duty {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service: Option<Setting<Service>>,
    /// In seconds, or 0 for none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub heartbeat: Option<Setting<u32>>,
}

impl Duty {
    /// `promised` is the registration's.
    pub fn heartbeat_seconds(&self, promised: u32) -> u32 {
        self.heartbeat.map_or(promised, |heartbeat| heartbeat.value)
    }

    /// No time before this counts as silence. `None` while the device is not awaited at all.
    pub fn awaited_from(&self) -> Option<u64> {
        let in_service_from = match self.service {
            None => 0,
            Some(Setting { value: Service::InService, since, .. }) => since,
            Some(Setting { value: Service::Paused { until }, .. }) => until,
            Some(Setting { value: Service::InStock | Service::Retired, .. }) => return None,
        };
        Some(in_service_from.max(self.heartbeat.map_or(0, |heartbeat| heartbeat.since)))
    }

    /// `last_heard` is `None` for a device with no verified entry.
    pub fn finds_silent(&self, promised: u32, last_heard: Option<u64>, present: Present) -> bool {
        let Some(from) = self.awaited_from().filter(|from| *from <= present.backend_clock) else { return false };
        let heartbeat_seconds = self.heartbeat_seconds(promised);
        match last_heard {
            Some(last_heard) => present.finds_silent(last_heard.max(from), heartbeat_seconds),
            None => self.service.is_some() && (heartbeat_seconds == 0 || present.finds_silent(from, heartbeat_seconds)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn since_100_s<T>(value: T) -> Option<Setting<T>> {
        Some(Setting { value, since: 100_000, is_ordered: true })
    }

    /// The first whole second at which a device that promised a beat in 10 s is silent.
    fn silent_at(duty: Duty, last_heard: Option<u64>) -> Option<u64> {
        (0..1000).find(|second| duty.finds_silent(10, last_heard, Present::at(1000 * second)))
    }

    #[test]
    fn silence_counts_only_from_when_a_device_is_awaited() {
        let state = |service| Duty { service: since_100_s(service), heartbeat: None };
        let heard = Some(5000);
        assert_eq!([silent_at(Duty::default(), heard), silent_at(Duty::default(), None)], [Some(26), None]);
        assert_eq!([heard, None].map(|heard| silent_at(state(Service::InService), heard)), [Some(121); 2]);
        assert_eq!(silent_at(state(Service::Paused { until: 500_000 }), heard), Some(521));
        assert_eq!([Service::InStock, Service::Retired].map(|service| silent_at(state(service), heard)), [None; 2]);
    }

    #[test]
    fn a_new_heartbeat_is_owed_from_its_change_and_puts_nothing_in_service() {
        let beating = |seconds| Duty { service: None, heartbeat: since_100_s(seconds) };
        assert_eq!([1, 0].map(|seconds| silent_at(beating(seconds), Some(5000))), [Some(103), None]);
        assert_eq!(silent_at(beating(1), None), None);
        assert_eq!(silent_at(Duty { service: since_100_s(Service::InService), ..beating(0) }, None), Some(100));
    }
}
