//! People's sessions in the console. A session is a token whose role and scope come from its person's groups.

mod provider;
mod settings;

use sealtrail_api::tokens::{CreatedToken, NewToken, Token};
use sealtrail_protocol::registration::check_name;
use serde_json::Value;

pub use self::provider::{Attempt, Provider};
pub use self::settings::OidcConfig;
use crate::state::State;
use crate::store::{Result, actions, tokens};

/// Somebody whom the provider has vouched for.
pub struct Person {
    pub name: String,
    subject: String,
    groups: Vec<String>,
}

impl Person {
    pub fn new(claims: &Value, config: &OidcConfig) -> Self {
        let text = |name: &str| claims[name].as_str().filter(|text| check_name(text).is_ok());
        let email = text("email").filter(|_| claims["email_verified"] != false);
        let groups = &claims[&config.groups_claim];
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        Self {
            name: email.or(text("preferred_username")).or(text("sub")).unwrap_or("a person").into(),
            subject: claims["sub"].to_string(),
            groups: groups.iter().filter_map(Value::as_str).map(String::from).collect(),
        }
    }
}

/// `None` if none of their groups has a role here.
pub async fn open_session(state: &State, config: &OidcConfig, person: &Person) -> anyhow::Result<Option<CreatedToken>> {
    let Some(group) = config.rights(&person.groups) else { return Ok(None) };
    let expires_in_seconds = Some(config.session_seconds()?);
    let new = NewToken { name: person.name.clone(), role: group.role, scope: group.scope, expires_in_seconds };
    let mut db = state.store.begin().await?;
    let session = tokens::create_session(&mut db, state.seal(), &new).await?;
    let detail = format!("{}, the provider's subject {}, in {}", session.token, person.subject, group.name);
    actions::record(&mut db, state.seal(), &session.token, "sign in", &detail).await?;
    db.commit().await?;
    Ok(Some(session))
}

pub async fn end_session(state: &State, session: &Token) -> Result<()> {
    let mut db = state.store.begin().await?;
    tokens::revoke(&mut db, state.seal(), session.id).await?;
    actions::record(&mut db, state.seal(), session, "sign out", "").await?;
    db.commit().await
}
