//! Errors, as RFC 9457 problem documents.

use serde::{Deserialize, Serialize};

// The RFC makes every member optional, and a proxy may answer too. The backend sends them all.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Problem {
    #[serde(default, rename = "type")]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub kind: String,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub title: String,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub status: u16,
    /// The cause, in a sentence.
    #[cfg_attr(feature = "openapi", schema(value_type = String))]
    pub detail: Option<String>,
}
