//! How the whole installation stands, as one backend finds it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Diagnosis {
    /// The backend's clock.
    pub now: i64,
    /// The fingerprint of its trust file, without what each keeper adds for themselves.
    pub trust: String,
    /// For each area, its faults or else one check that is sound.
    pub checks: Vec<Check>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Check {
    /// Such as `keys`, `replicas` or `disk`.
    pub area: String,
    pub sound: bool,
    pub summary: String,
    /// What to do about a fault.
    pub advice: Option<String>,
    /// The last error. It may name hosts and files, so only an admin gets it.
    pub cause: Option<String>,
}

impl Check {
    pub fn sound(area: &str, summary: impl Into<String>) -> Self {
        Self { area: area.into(), sound: true, summary: summary.into(), advice: None, cause: None }
    }

    pub fn fault(area: &str, summary: impl Into<String>, advice: impl Into<String>) -> Self {
        Self { sound: false, advice: Some(advice.into()), ..Self::sound(area, summary) }
    }

    #[must_use]
    pub fn because(self, cause: Option<String>) -> Self {
        Self { cause, ..self }
    }
}
