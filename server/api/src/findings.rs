//! Findings, as they are listed.

use sealtrail_protocol::DeviceId;
use sealtrail_verifier::Detail;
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
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FindingPage {
    pub findings: Vec<FindingView>,
    /// How many match in all; 0 on a page past the end.
    pub total: i64,
}
