//! Bearer tokens, of which only a hash is stored, and the record of what their holders did.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
pub use sealtrail_api::tokens::Role;
use sealtrail_protocol::hash::hash;
use sqlx::PgConnection;

use crate::now;

/// Times are Unix milliseconds.
#[derive(Debug, Clone, sqlx::FromRow)]
pub struct Token {
    pub id: i64,
    pub name: String,
    #[sqlx(try_from = "String")]
    pub role: Role,
    pub created: i64,
    pub expires: Option<i64>,
    pub revoked: Option<i64>,
}

impl From<Token> for sealtrail_api::tokens::Token {
    fn from(Token { id, name, role, created, expires, revoked }: Token) -> Self {
        Self { id, name, role, created, expires, revoked }
    }
}

impl Token {
    /// Why it no longer counts.
    pub fn refusal(&self) -> Option<&'static str> {
        if self.revoked.is_some() {
            Some("This token has been revoked.")
        } else {
            self.expires.filter(|expires| *expires <= now()).map(|_| "This token has expired.")
        }
    }

    /// Records an action in the transaction that carries it out.
    pub async fn record(&self, db: &mut PgConnection, action: &str, detail: &str) -> sqlx::Result<()> {
        let query = sqlx::query("INSERT INTO actions (time, token, actor, action, detail) VALUES ($1, $2, $3, $4, $5)");
        query.bind(now()).bind(self.id).bind(&self.name).bind(action).bind(detail).execute(db).await.map(drop)
    }
}

/// A token has 256 random bits, so a fast hash hides it as well as a slow one would.
fn stored_form(secret: &str) -> [u8; 32] {
    hash("token", &[secret.as_bytes()])
}

/// Gives the token, and its secret for the only time.
pub async fn create(
    db: &mut PgConnection,
    name: &str,
    role: Role,
    expires: Option<i64>,
) -> anyhow::Result<(Token, String)> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    let secret = format!("st1_{}", BASE64_URL_SAFE_NO_PAD.encode(random));
    let query = sqlx::query_as(
        "INSERT INTO tokens (name, role, hash, created, expires) VALUES ($1, $2, $3, $4, $5) RETURNING *",
    );
    Ok((
        query
            .bind(name)
            .bind(role.into_str())
            .bind(stored_form(&secret))
            .bind(now())
            .bind(expires)
            .fetch_one(db)
            .await?,
        secret,
    ))
}

pub async fn find(db: &mut PgConnection, secret: &str) -> sqlx::Result<Option<Token>> {
    sqlx::query_as("SELECT * FROM tokens WHERE hash = $1").bind(stored_form(secret)).fetch_optional(db).await
}
