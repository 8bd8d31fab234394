//! The record of who did what.

use serde::{Deserialize, Serialize};

/// One action or, where it is a read or a refusal, all like it within some minutes. Times are Unix milliseconds.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Deed {
    pub time: i64,
    /// The id of the token or the session that was used, or 0 for none.
    pub token: i64,
    /// Its name.
    pub actor: String,
    pub action: String,
    pub detail: String,
    /// How many requests it stands for.
    #[serde(default = "one")]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub count: i64,
    /// The time of the last of them, where there are several.
    pub last: Option<i64>,
}

impl Deed {
    pub const REFUSED: &str = "refused request";
    pub const FAILED_SIGN_IN: &str = "failed sign-in";
    pub const EXPORT_REFUSED: &str = "export refused";

    pub fn has_failed(&self) -> bool {
        [Self::REFUSED, Self::FAILED_SIGN_IN, Self::EXPORT_REFUSED].contains(&self.action.as_str())
    }
}

fn one() -> i64 {
    1
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Action {
    pub id: i64,
    #[serde(flatten)]
    pub deed: Deed,
    /// Its seal does not hold: it was written or changed in the database, and not by a backend.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub altered: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ActionPage {
    pub actions: Vec<Action>,
    pub next: Option<i64>,
}

/// One step of holding the record against the feed, in which each action has a position.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ActionCheck {
    pub intact: u64,
    /// Positions whose actions, or whose events of any kind, were changed or removed.
    pub damaged: Vec<Positions>,
    /// Set until the feed's end.
    pub next: Option<i64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Positions {
    pub first: i64,
    pub last: i64,
}
