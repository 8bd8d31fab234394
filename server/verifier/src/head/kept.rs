//! The file in which an auditor keeps the heads that they verified.

use std::collections::BTreeMap;

use sealtrail_protocol::{DeviceId, Registration};
use serde::{Deserialize, Serialize};

use super::{Head, NameHash, SignedHead};
use crate::finding::Finding;
use crate::trust::Trust;

const VERSION: u64 = 1;
/// A backend dates a head just before it reads the ledger, so two that are this close may be in either order.
const DATING_MS: u64 = 1000;

#[derive(Debug, thiserror::Error)]
pub enum KeptError {
    #[error("it is not a file of kept heads, as `audit --state` writes one")]
    Syntax(#[from] serde_json::Error),
    #[error("it is not UTF-8 text; save it again as UTF-8")]
    Encoding,
    #[error("it has version {0}, which this release does not know")]
    UnknownVersion(u64),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptHeads {
    version: u64,
    pub devices: BTreeMap<DeviceId, KeptHead>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeptHead {
    pub head: SignedHead,
    /// The device's, to say which has vanished.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// When the audit began, by the auditor's clock, in Unix milliseconds.
    pub audited: u64,
    /// Absent if the next audit must read everything again.
    pub already_read: Option<AlreadyRead>,
}

/// What an audit found up to the head's highest index, which was no more than notices and what officers had explained.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AlreadyRead {
    /// The fingerprint of the trust file that it was judged under.
    pub trust: String,
    pub notices: Vec<Finding>,
    pub dropped: u64,
}

impl Default for KeptHeads {
    fn default() -> Self {
        Self { version: VERSION, devices: BTreeMap::new() }
    }
}

impl KeptHeads {
    pub fn parse(bytes: &[u8]) -> Result<Self, KeptError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = str::from_utf8(bytes).map_err(|_| KeptError::Encoding)?.trim_start_matches('\u{feff}');
        match serde_json::from_str(text)? {
            Versioned { version: VERSION } => Ok(serde_json::from_str(text)?),
            Versioned { version } => Err(KeptError::UnknownVersion(version)),
        }
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is text") + "\n"
    }
}

/// The kept heads that bear on one device.
#[derive(Default)]
pub(super) struct Kept<'a> {
    pub own: Option<&'a KeptHead>,
    /// Those of other devices under its name. One file may serve several fleets, so only in ledgers of the trust file.
    pub namesakes: Vec<&'a KeptHead>,
}

impl<'a> Kept<'a> {
    pub fn of(all: &'a KeptHeads, registration: &Registration, trust: &Trust) -> Self {
        let device = registration.record().id();
        let name = NameHash::of(&registration.profile().name);
        let namesakes = all.devices.values().filter(|kept| kept.head.name == name && kept.head.device != device);
        let namesakes = namesakes.filter(|kept| trust.lists_origin(kept.head.checkpoint.origin()));
        Self { own: all.devices.get(&device), namesakes: namesakes.collect() }
    }

    /// Whether one of them is of a larger ledger and a later date. A larger one of an earlier date shows a rollback.
    pub fn are_newer_than(&self, head: &Head) -> bool {
        let mut all = self.own.iter().chain(&self.namesakes).map(|kept| &kept.head);
        all.any(|kept| kept.size() > head.size() && kept.time.saturating_add(DATING_MS) > head.time)
    }
}
