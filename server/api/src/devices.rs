//! Devices, as they are registered and listed.

use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Mode;
use sealtrail_verifier::duty::Service;
use sealtrail_verifier::finding::Counts;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::UnknownWord;
use crate::labels::{Label, Labels};

/// The worst thing that holds for a device, the worst first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum DeviceState {
    Compromised,
    /// It has an open finding other than silence and notices.
    Findings,
    Silent,
    /// A unit that it replaced has such a finding or was compromised, so an audit of its name fails.
    PredecessorAtFault,
    Pending,
    Paused,
    /// It was put back in stock.
    InStock,
    /// No entry of it has verified yet.
    New,
    Ok,
    Closed,
    Retired,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DeviceView {
    pub id: String,
    pub name: String,
    #[cfg_attr(feature = "openapi", schema(value_type = DeviceState))]
    pub state: String,
    /// It shares them with the devices that it replaced, and with its successors.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required, value_type = std::collections::BTreeMap<String, String>))]
    pub labels: Labels,
    pub scheme: String,
    /// Whether a thief of the device is unable to sign for its past.
    pub forward_secure: bool,
    pub suite: String,
    pub shares: u8,
    pub unburnt_shares: u8,
    pub comc_mode: Mode,
    pub epoch_length: u32,
    pub index_limit: u32,
    /// It has used four fifths of its indexes, and should be replaced before it stops.
    pub near_index_limit: bool,
    /// The one that is expected now, which may not be its registration's. 0 for none.
    pub heartbeat_seconds: u32,
    // The first release's backend does not send it.
    #[cfg_attr(feature = "openapi", schema(value_type = ServiceView))]
    pub service: Option<ServiceView>,
    pub registered: i64,
    pub retired: Option<i64>,
    /// The device whose name and history it continues.
    pub replaces: Option<String>,
    /// The device that continues its name and history.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub replaced_by: Option<DeviceId>,
    /// The number of its registration's leaf in the ledger.
    // The first release's backend does not send it.
    #[cfg_attr(feature = "openapi", schema(value_type = u64))]
    pub registration_leaf: Option<u64>,
    /// Its sealed records or its part of the ledger may have been changed in the database, so nothing here can be relied on.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub records_altered: bool,
    /// From the stored summary, which the scrub keeps true. `sealtrail audit` counts for itself.
    pub verdicts: Counts,
    /// Genuine entries whose payloads were erased. Like those that expired, they are not among the verdicts.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub erased: u64,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub expired: u64,
    /// The lowest index that has not expired.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub expired_below: u32,
    /// The first leaf of the order under which they expired.
    pub expired_by: Option<u64>,
    /// How many leaves hold orders about it.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub orders: u64,
    /// Less those that are explained, which the next field counts.
    pub open_findings: i64,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub explained_findings: i64,
    /// `open_findings`, by kind.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub open_by_kind: BTreeMap<String, i64>,
    /// An earlier unit that has findings, or was compromised.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub predecessor_at_fault: Option<DeviceId>,
    /// The highest index at which an entry has verified.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<i64>))]
    pub highest_index: Option<u32>,
    /// When that entry was received.
    pub last_heard: Option<i64>,
    pub compromised_from: Option<u32>,
    /// For a compromised device with one key: only entries whose leaf lies below this one are spared.
    pub compromised_from_leaf: Option<u64>,
    /// When the entry that has waited longest for its verdict was received, or a little earlier.
    pub oldest_pending: Option<i64>,
    /// The provisioner's signed bytes, in base64. A checker takes everything from these.
    pub registration: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct DevicePage {
    pub devices: Vec<DeviceView>,
    /// How many match in all; 0 on a page past the end.
    pub total: i64,
    /// The backend's clock.
    pub now: i64,
    /// Since when uploads have been taken without a break. A device that was last heard earlier gets time to come back.
    // The first release's backend does not send it.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub listening_since: i64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewDevice {
    /// The provisioner's signed bytes, in base64. They hold no secret.
    pub registration: String,
    /// Each as `site=leeds`. A replacement also has the other labels of the device that it replaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub labels: Vec<Label>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct IndexRun {
    pub first_index: u32,
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1024))]
    pub count: u32,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ServiceView {
    #[serde(flatten)]
    pub state: Service,
    /// When somebody set it. Without that, a device is in stock until its first entry, and in service from then on.
    pub since: Option<u64>,
    /// Whether an officer's order set it. Only then does it quiet `audit`.
    pub is_ordered: bool,
}

/// Give either or both.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ServiceChange {
    pub service: Option<Service>,
    /// 0 for no heartbeat.
    pub heartbeat_seconds: Option<u32>,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(max_length = 1000))]
    pub reason: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewParcel {
    /// The provisioner's signed bytes, in base64.
    pub parcel: String,
}
