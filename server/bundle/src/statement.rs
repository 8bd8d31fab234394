//! The two JSON files of a bundle: what the exporter says, and what the ledger proves of the device.

use std::collections::{BTreeMap, BTreeSet};
use std::num::{NonZeroU8, NonZeroU32};

use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_protocol::registration::PublicKey;
use sealtrail_protocol::{ComcId, DeviceId};
use sealtrail_verifier::head::{self, Scope, Window};
use sealtrail_verifier::ledger::Hash;
use sealtrail_verifier::trust::TrustedKey;
use sealtrail_verifier::{Declaration, Mode, TrustedWitness, UnsignedExplanation};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::IndexRange;
use crate::bag::VERSIONS;
use crate::fault::Stop;

/// The exporter's word, under the export key. Times are Unix milliseconds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Statement {
    pub version: u64,
    pub exporter: String,
    pub exported_at: u64,
    pub device: DeviceId,
    pub indexes: IndexRange,
    pub since: Option<u64>,
    pub until: Option<u64>,
    /// The device's entries under the checkpoint whose index lies before the range.
    pub entries_before: u64,
    pub entries_after: u64,
    /// The evidence holds a fork that gives away the device's only key. The tables need to know that from their start.
    pub forked: bool,
    pub basis: Basis,
    /// In version 2, and only there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub particulars: Option<Particulars>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Particulars {
    /// The indexes among which a window of arrival times chose.
    pub asked: IndexRange,
    /// The times by the device's own clock that chose `asked`. Nothing proves that choice.
    pub device_since: Option<u64>,
    pub device_until: Option<u64>,
    pub withhold_reason: Option<String>,
    /// Under the witnesses below.
    pub completeness: head::Basis,
    /// The wording of the bundle's pages.
    pub edition: u64,
    /// The rest is from the exporter's trust file, like [`Basis`].
    pub comc_names: BTreeMap<ComcId, String>,
    pub witnesses: Vec<TrustedWitness>,
    pub witness_quorum: Option<NonZeroU8>,
    pub max_head_age_seconds: Option<NonZeroU32>,
    pub officers: Vec<TrustedKey<PublicKey>>,
    /// The ledger keys that are retired, and the provisioners' keys that are so with no checkpoint.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub retired_keys: BTreeSet<String>,
    /// The first leaf of the order under which the start of the log has expired.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expired_by: Option<u64>,
    /// What auditors have said of the findings in the range. Only an officer's order makes one count.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub explanations: Vec<UnsignedExplanation>,
}

impl Statement {
    /// What it claims to hold all of.
    pub fn scope(&self) -> Scope {
        let asked = self.particulars.as_ref().filter(|_| self.since.or(self.until).is_some()).map(|it| it.asked);
        let times = self.since.unwrap_or(0)..self.until.unwrap_or(u64::MAX);
        let window = asked.map(|asked| Window { indexes: asked.inclusive(), times });
        Scope { window, ..Scope::of(self.indexes.inclusive()) }
    }

    /// Whether an arrival time lies in the window that was asked for. With no window, any does.
    pub fn window_holds(&self, received: u64) -> bool {
        self.since.is_none_or(|since| since <= received) && self.until.is_none_or(|until| received < until)
    }
}

/// What the exporter's trust file held. It explains the tables and the report, and makes no entry verified.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Basis {
    pub comc_mode: Mode,
    pub comcs: Vec<ComcId>,
    pub burnt_shares: BTreeSet<u8>,
    pub declarations: Vec<Declaration>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proofs {
    pub version: u64,
    /// The registration first, then declarations, withdrawals, orders and a retirement.
    pub leaves: Vec<NumberedLeaf>,
    pub inclusion: Vec<Base64Hash>,
    pub other_party: Option<Link>,
    pub stamped: Option<StampedLink>,
    /// The checkpoints after which keys were retired. Version 1 has none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retirements: Vec<Link>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NumberedLeaf {
    pub number: u64,
    pub leaf: Base64,
}

/// An earlier checkpoint, with the proof that the bundle's extends it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Link {
    pub checkpoint: String,
    pub consistency: Vec<Base64Hash>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StampedLink {
    pub link: Link,
    pub token: Base64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Base64(pub Vec<u8>);

impl From<Base64> for String {
    fn from(bytes: Base64) -> Self {
        BASE64_STANDARD.encode(bytes.0)
    }
}

impl TryFrom<String> for Base64 {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        BASE64_STANDARD.decode(text).map(Self)
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(try_from = "Base64", into = "Base64")]
pub struct Base64Hash(pub Hash);

impl Base64Hash {
    pub fn unwrap_all(hashes: &[Self]) -> Vec<Hash> {
        hashes.iter().map(|hash| hash.0).collect()
    }
}

impl From<Base64Hash> for Base64 {
    fn from(hash: Base64Hash) -> Self {
        Self(hash.0.0.into())
    }
}

impl TryFrom<Base64> for Base64Hash {
    type Error = &'static str;

    fn try_from(bytes: Base64) -> Result<Self, Self::Error> {
        bytes.0.try_into().map(|hash| Self(Hash(hash))).map_err(|_| "a hash is not 32 bytes long")
    }
}

pub fn to_json(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("every key is text") + "\n").into()
}

pub fn from_json<T: DeserializeOwned>(file: &str, bytes: &[u8]) -> Result<T, Stop> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let malformed = |error| Stop::fault(file, format_args!("it is malformed: {error}"));
    match serde_json::from_slice(bytes).map_err(malformed)? {
        Versioned { version } if VERSIONS.contains(&version) => serde_json::from_slice(bytes).map_err(malformed),
        Versioned { version } => {
            Err(Stop::Unusable(anyhow::anyhow!("{file} has version {version}, which this release does not know")))
        }
    }
}
