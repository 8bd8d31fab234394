//! The ledger: proofs, leaves and the declarations that stand.

use sealtrail_verifier::Declaration;
use sealtrail_verifier::ledger::Hash;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Proof {
    /// In base64, in the order of RFC 6962.
    pub hashes: Vec<String>,
}

impl Proof {
    pub fn new(hashes: &[Hash]) -> Self {
        Self { hashes: hashes.iter().map(Hash::to_string).collect() }
    }

    /// `None` if one of them is no hash.
    pub fn decode(&self) -> Option<Vec<Hash>> {
        self.hashes.iter().map(|hash| Hash::parse_hash(hash).ok()).collect()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct LeafPage {
    /// Each leaf in base64, or null where the database has lost it. The page ends with the ledger.
    pub leaves: Vec<Option<String>>,
}

/// A declaration that has not been withdrawn.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Compromise {
    /// The number of its leaf.
    pub id: u64,
    /// Unix milliseconds.
    pub declared: u64,
    /// The time from which it was declared, if it was declared by time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_time: Option<i64>,
    pub declaration: Declaration,
}
