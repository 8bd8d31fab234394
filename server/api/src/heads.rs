//! Heads: what is asked of a witness, and what a backend relays.

use sealtrail_protocol::DeviceId;
use sealtrail_verifier::head::{NameHash, SignedHead};
use serde::{Deserialize, Serialize};

/// Of one request to a witness.
pub const MOST_SUBJECTS: usize = 100;
pub const LONGEST_WAIT_MS: u32 = 10_000;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subject {
    pub device: DeviceId,
    pub name: NameHash,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HeadRequest {
    /// A checkpoint's note. The witness dates no head until the operator has shown it that ledger.
    pub checkpoint: Option<String>,
    pub subjects: Vec<Subject>,
    /// How long the witness may take to look at the ledger once more.
    pub wait_ms: u32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct WitnessReply {
    /// One for each subject, or none while the witness has no checkpoint.
    pub heads: Vec<SignedHead>,
    /// The note of the ledger as far as it has followed it.
    pub checkpoint: Option<String>,
    /// Why it dates no head just now.
    pub stalled: Option<String>,
    /// How many devices it knew before a restore that the ledger does not have now. Its log has their ids.
    #[serde(default)]
    pub lost_devices: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct WitnessedHeads {
    /// In base64, unchecked but for their own signatures. A witness that is away has none.
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub heads: Vec<SignedHead>,
}
