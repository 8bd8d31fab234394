//! Findings, as they are listed, and what auditors do about them.

use sealtrail_protocol::DeviceId;
use sealtrail_verifier::order::OrderId;
use sealtrail_verifier::{Detail, Finding};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::UnknownWord;

/// The worst first.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, Display, EnumString, IntoStaticStr, VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum FindingKind {
    LedgerMismatch,
    Fork,
    FalseRestart,
    Tampered,
    Missing,
    LostInput,
    FalseCommitment,
    Silent,
    PossiblyLost,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FindingView {
    pub id: i64,
    /// Absent from a finding about the ledger as a whole.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub device: Option<DeviceId>,
    pub device_name: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = FindingKind))]
    pub kind: String,
    pub first_index: u32,
    pub last_index: u32,
    pub detail: Detail,
    pub summary: String,
    pub opened: i64,
    pub resolved: Option<i64>,
    pub acknowledged_by: Option<String>,
    /// While it has one, it counts in no overview, metric or state of a device.
    pub explanation: Option<Explanation>,
    #[serde(flatten)]
    pub course: Course,
}

impl FindingView {
    pub fn finding(&self) -> Finding {
        Finding::new(self.detail, self.first_index, self.last_index.max(self.first_index))
    }

    pub fn seen(&self) -> Seen {
        let Self { id, first_index, last_index, .. } = *self;
        Seen { id, first_index, last_index, revision: self.course.revision }
    }
}

/// How a finding came to be as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Course {
    /// It rises whenever the finding grows, as by one more forged copy.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub revision: u32,
    /// Its first and its last index when it opened, once those have changed.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Vec<u32>>, min_items = 2, max_items = 2))]
    pub first_extent: Option<[u32; 2]>,
    /// The finding of which it was a part.
    pub split_from: Option<i64>,
    /// What opened, changed or resolved it last, in a sentence, where the summary does not say.
    pub why: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Explanation {
    pub person: String,
    pub reason: String,
    pub time: i64,
    /// The officer's order that has signed it. Until one has, the finding still fails `audit` and `verify`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>))]
    pub order: Option<OrderId>,
    /// For a forgery past the log's end: where the log ended then. It opens again if the genuine entry never comes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_end: Option<u32>,
}

/// A finding as somebody saw it. If it has grown since, what they say of it is not taken.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Seen {
    pub id: i64,
    pub first_index: u32,
    pub last_index: u32,
    pub revision: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
pub enum TriageAction {
    Note,
    /// Marks it as seen. It stays open.
    Acknowledge,
    /// Closes it, as one with an innocent cause.
    Explain,
    /// Takes an explanation back.
    Reopen,
}

pub const MOST_TRIAGED: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Triage {
    pub action: TriageAction,
    /// A note of up to 4,000 characters, or a reason of up to 1,000 bytes. Only an acknowledgement needs none.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(max_length = 4000))]
    pub text: String,
    #[cfg_attr(feature = "openapi", schema(max_items = 1000))]
    pub findings: Vec<Seen>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Triaged {
    pub done: Vec<i64>,
    pub skipped: Vec<Skipped>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Skipped {
    pub id: i64,
    /// A sentence.
    pub why: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FindingPage {
    pub findings: Vec<FindingView>,
    /// How many match in all; 0 on a page past the end.
    pub total: i64,
}
