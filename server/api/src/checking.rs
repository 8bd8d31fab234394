//! What a checker asks for beside segments: the ComCs' answers, true and false.

use sealtrail_verifier::finding::Accusation;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Relayed {
    /// The ComC's bytes, unchecked, in base64.
    Answer {
        bytes: String,
    },
    /// The ComC's refusal, in base64.
    Refusal {
        bytes: String,
    },
    Unreachable,
    /// The backend's trust file does not list this ComC for the request's share.
    Unknown,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FalseAnswerView {
    pub first_index: u32,
    pub last_index: u32,
    pub accusation: Accusation,
    /// The answer, and in a contradiction the replica's after it, in base64.
    pub answers: Vec<String>,
}
