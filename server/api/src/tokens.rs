//! Bearer tokens and their roles.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, IntoStaticStr, VariantNames};

use crate::UnknownWord;
use crate::labels::Selector;

/// `ingest` only uploads frames, and `provisioner` only lists and registers devices. From `witness` on, each can do all
/// that the one before it can, and `admin` can do everything.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    Display,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", const_into_str)]
#[strum(parse_err_ty = UnknownWord, parse_err_fn = UnknownWord::among::<Self>)]
pub enum Role {
    Ingest,
    Provisioner,
    Witness,
    Reader,
    Exporter,
    Auditor,
    Admin,
}

impl Role {
    pub fn includes(self, needed: Self) -> bool {
        if needed < Self::Witness { self == needed || self == Self::Admin } else { self >= needed }
    }
}

impl TryFrom<String> for Role {
    type Error = UnknownWord;

    fn try_from(word: String) -> Result<Self, UnknownWord> {
        word.parse()
    }
}

/// Times are Unix milliseconds.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Token {
    pub id: i64,
    pub name: String,
    pub role: Role,
    /// Labels such as `site=leeds`. With any, it reaches only the devices that have one of their values for each key.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub scope: Selector,
    pub created: i64,
    pub expires: Option<i64>,
    pub revoked: Option<i64>,
    /// It is the session of a person who signed in to the console.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub session: bool,
}

/// As the record of actions names it.
impl std::fmt::Display for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let scope = if self.scope.is_empty() { String::new() } else { format!(" of {}", self.scope) };
        write!(f, "{} (token {}, {}{scope})", self.name, self.id, self.role)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenPage {
    pub tokens: Vec<Token>,
    pub next: Option<i64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// Who or what holds it. The record of actions and each export name it.
    #[cfg_attr(feature = "openapi", schema(min_length = 1, max_length = 128))]
    pub name: String,
    pub role: Role,
    /// Labels such as `site=leeds`. With any, it reaches only the devices that have one of their values for each key.
    #[serde(default, skip_serializing_if = "Selector::is_empty")]
    #[cfg_attr(feature = "openapi", schema(value_type = Vec<String>))]
    pub scope: Selector,
    /// Without it, the token lasts until it is revoked.
    #[cfg_attr(feature = "openapi", schema(minimum = 1))]
    pub expires_in_seconds: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct CreatedToken {
    pub token: Token,
    /// Shown this once.
    pub secret: String,
}
