//! The events of the feed. Their serde form is the `json` format.

use sealtrail_verifier::order::OrderView;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::actions::Deed;
use crate::reading::Reading;
use crate::{Payload, UnknownWord};

/// The version of the `json` form. New fields and new types of event do not change it.
pub const VERSION: u32 = 1;

/// A decided verdict. A pending entry is not in the feed yet.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
#[cfg_attr(feature = "openapi", schema(as = EventVerdict))]
pub enum Verdict {
    Verified,
    Tampered,
    AfterCompromise,
}

/// How the ComCs behind a verdict ran. Only `hardware` protects their seeds from their host.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
#[cfg_attr(feature = "openapi", schema(as = EventComcMode))]
pub enum ComcMode {
    Native,
    Simulated,
    Hardware,
}

/// What a device's time counts from.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
#[cfg_attr(feature = "openapi", schema(as = EventClock))]
pub enum Clock {
    Unix,
    Uptime,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
#[cfg_attr(feature = "openapi", schema(as = EventChange))]
pub enum Change {
    Opened,
    Changed,
    Resolved,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum EventType {
    Entry,
    Finding,
    Checkpoint,
    VerdictChanged,
    Order,
    Expired,
    /// Only for those who ask for it.
    Action,
}

/// An event as the `json` and `ndjson` formats give it. A `json` page is an array of these.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JsonEvent {
    /// The version of this form: 1.
    pub version: u32,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Event {
    /// The same in every format and every delivery: up to 40 ASCII letters, digits and dashes.
    pub id: String,
    /// The event's place in the feed. Positions rise in commit order.
    pub position: u64,
    /// When the event entered the feed, in Unix milliseconds.
    pub time: u64,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
#[cfg_attr(feature = "openapi", schema(as = EventBody))]
pub enum Body {
    Entry(Entry),
    Finding(Finding),
    Checkpoint(Checkpoint),
    VerdictChanged(VerdictChanged),
    Order(Order),
    Expired(Expired),
    Action(Action),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = EventDevice))]
pub struct Device {
    /// 32 hex digits.
    pub id: String,
    pub name: String,
}

/// An entry whose verdict has been decided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = EntryEvent))]
pub struct Entry {
    pub device: Device,
    pub index: u32,
    /// `log`, `epoch`, `heartbeat`, `dropped`, `close`, `lost`, `boot`, or the number of a kind from a later release.
    pub kind: String,
    /// As in syslog: 0 is an emergency, 7 is debug output.
    pub severity: u8,
    /// Milliseconds on the device's clock.
    pub device_time: u64,
    pub device_clock: Clock,
    /// When the backend received the entry, in Unix milliseconds.
    pub received: u64,
    pub verdict: Verdict,
    pub comc_mode: ComcMode,
    /// The entry's leaf in the ledger, if it has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub leaf: Option<u64>,
    #[serde(flatten)]
    #[cfg_attr(feature = "openapi", schema(value_type = crate::payload::PayloadFields))]
    pub payload: Payload,
    #[serde(flatten)]
    pub reading: Reading,
}

/// A finding that opened, changed or was resolved. One that is explained is resolved, and may open again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = FindingEvent))]
pub struct Finding {
    pub change: Change,
    /// The same in every event about this finding.
    pub finding_id: u64,
    /// `tampered`, `false_commitment`, `missing`, `lost_input`, `possibly_lost`, `fork`, `false_restart`, `silent` or
    /// `ledger_mismatch`.
    pub kind: String,
    /// Absent from a finding about the ledger as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub device: Option<Device>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_index: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_index: Option<u32>,
    /// One sentence.
    pub summary: String,
    /// What else is known, by kind.
    pub details: serde_json::Value,
}

/// A signed head of the ledger. Keep it, to prove later that nothing before it was removed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = CheckpointEvent))]
pub struct Checkpoint {
    /// The number of leaves.
    pub size: u64,
    /// The root hash in base64, as in the note.
    pub root: String,
    /// The whole signed note.
    pub note: String,
}

/// Entries already in the feed whose verdict is now another.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = VerdictChangedEvent))]
pub struct VerdictChanged {
    pub device: Device,
    pub first_index: u32,
    pub last_index: u32,
    pub from: Verdict,
    pub to: Verdict,
    pub reason: String,
}

/// An officer's order has come into the ledger. Whoever keeps copies of the entries should obey it too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = OrderEvent))]
pub struct Order {
    pub device: Device,
    pub order: OrderView,
}

/// It stands in place of the events at these positions, whose entries have expired.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = ExpiredEvent))]
pub struct Expired {
    pub first_position: u64,
    pub last_position: u64,
}

/// An item of the record of actions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "openapi", schema(as = ActionEvent))]
pub struct Action {
    pub action: Deed,
}

impl Body {
    pub fn event_type(&self) -> EventType {
        match self {
            Self::Entry(_) => EventType::Entry,
            Self::Finding(_) => EventType::Finding,
            Self::Checkpoint(_) => EventType::Checkpoint,
            Self::VerdictChanged(_) => EventType::VerdictChanged,
            Self::Order(_) => EventType::Order,
            Self::Expired(_) => EventType::Expired,
            Self::Action(_) => EventType::Action,
        }
    }

    pub fn device(&self) -> Option<&Device> {
        match self {
            Self::Entry(Entry { device, .. }) | Self::VerdictChanged(VerdictChanged { device, .. }) => Some(device),
            Self::Finding(Finding { device, .. }) => device.as_ref(),
            Self::Order(Order { device, .. }) => Some(device),
            Self::Checkpoint(_) | Self::Expired(_) | Self::Action(_) => None,
        }
    }
}
