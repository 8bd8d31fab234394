//! Bearer tokens, of which only a hash is stored.

use std::collections::HashMap;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sealtrail_api::labels::Label;
use sealtrail_api::tokens::{CreatedToken, NewToken, Role, Token};
use sealtrail_protocol::hash::hash;

use super::seal::{Seal, message};
use super::{Db, Result, column};
use crate::now;

#[derive(Clone)]
pub struct StoredToken {
    pub token: Token,
    /// Whether its seal held.
    pub is_sound: bool,
}

impl StoredToken {
    /// Why it does not count.
    pub fn refusal(&self, now: i64) -> Option<&'static str> {
        if !self.is_sound {
            Some("This token has no valid seal: it was written or changed in the database, and not by a backend.")
        } else if self.token.revoked.is_some() {
            Some("This token has been revoked.")
        } else if self.token.expires.is_some_and(|expires| expires <= now) {
            Some("This token has expired.")
        } else {
            None
        }
    }
}

struct Row {
    id: i64,
    name: String,
    role: String,
    hash: Vec<u8>,
    created: i64,
    expires: Option<i64>,
    revoked: Option<i64>,
    seal: Option<Vec<u8>>,
    scope: Vec<String>,
    session: bool,
}

impl Row {
    fn sealed(&self) -> Vec<u8> {
        let terms = (&self.name, &self.role, hex::encode(&self.hash), self.created, self.expires, self.revoked);
        if self.session {
            message("session", (terms, &self.scope))
        } else if self.scope.is_empty() {
            message("token", terms)
        } else {
            message("scoped token", (terms, &self.scope))
        }
    }

    fn holds(&self, seal: &Seal) -> bool {
        seal.holds(&self.sealed(), self.seal.as_deref())
    }

    fn token(self) -> Token {
        // The table's constraint admits no other word.
        let role = self.role.parse().unwrap_or(Role::Ingest);
        Token {
            id: self.id,
            name: self.name,
            role,
            scope: self.scope.iter().map(|text| label(text)).collect(),
            created: self.created,
            expires: self.expires,
            revoked: self.revoked,
            session: self.session,
        }
    }

    fn open(self, seal: &Seal) -> StoredToken {
        StoredToken { is_sound: self.holds(seal), token: self.token() }
    }

    async fn update(&self, db: &mut Db, seal: Option<&Seal>) -> Result<()> {
        let tag = seal.map(|seal| seal.tag(&self.sealed()));
        let query =
            sqlx::query!("UPDATE tokens SET revoked = $2, seal = $3 WHERE id = $1", self.id, self.revoked, tag as _);
        query.execute(db).await.map(drop)
    }
}

/// One that was garbled must still narrow the scope.
fn label(text: &str) -> Label {
    let (key, value) = text.split_once('=').unwrap_or((text, ""));
    Label { key: key.into(), value: value.into() }
}

/// A token has 256 random bits, so a fast hash hides it as well as a slow one would.
pub fn stored_form(secret: &str) -> [u8; 32] {
    hash("token", &[secret.as_bytes()])
}

pub fn new_secret() -> anyhow::Result<String> {
    let mut random = [0; 32];
    getrandom::fill(&mut random)?;
    Ok(format!("st1_{}", BASE64_URL_SAFE_NO_PAD.encode(random)))
}

/// Gives the token, and its secret for the only time. With no seal, it counts once a backend adopts the database.
pub async fn create(db: &mut Db, seal: Option<&Seal>, new: &NewToken) -> anyhow::Result<CreatedToken> {
    let secret = new_secret()?;
    Ok(CreatedToken { token: insert(db, seal, new, stored_form(&secret), false).await?, secret })
}

/// A token whose secret lives in a browser's cookie.
pub async fn create_session(db: &mut Db, seal: &Seal, new: &NewToken) -> anyhow::Result<CreatedToken> {
    let secret = new_secret()?;
    Ok(CreatedToken { token: insert(db, Some(seal), new, stored_form(&secret), true).await?, secret })
}

/// Stores a token by its hash, unless it is there.
pub async fn admit(db: &mut Db, seal: Option<&Seal>, new: &NewToken, hash: [u8; 32]) -> Result<()> {
    if sqlx::query_scalar!("SELECT id FROM tokens WHERE hash = $1", &hash[..]).fetch_optional(&mut *db).await?.is_none()
    {
        insert(db, seal, new, hash, false).await?;
    }
    Ok(())
}

async fn insert(db: &mut Db, seal: Option<&Seal>, new: &NewToken, hash: [u8; 32], session: bool) -> Result<Token> {
    let mut row = Row {
        id: 0,
        name: new.name.clone(),
        role: new.role.to_string(),
        scope: new.scope.labels().map(ToString::to_string).collect(),
        hash: hash.into(),
        created: now(),
        expires: new.expires_in_seconds.map(|seconds| now() + 1000 * i64::from(seconds)),
        revoked: None,
        seal: None,
        session,
    };
    let query = sqlx::query_scalar!(
        "INSERT INTO tokens (name, role, hash, created, expires, seal, scope, session)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id",
        row.name,
        row.role,
        row.hash,
        row.created,
        row.expires,
        seal.map(|seal| seal.tag(&row.sealed())) as _,
        &row.scope,
        row.session,
    );
    row.id = query.fetch_one(db).await?;
    Ok(row.token())
}

/// One for each of these secrets, in their order.
pub async fn find_all(db: &mut Db, seal: &Seal, secrets: &[String]) -> Result<Vec<Option<StoredToken>>> {
    let hashes = column(secrets, |secret| stored_form(secret));
    let rows =
        sqlx::query_as!(Row, "SELECT * FROM tokens WHERE hash = ANY($1::bytea[])", &hashes as _).fetch_all(db).await?;
    let found: HashMap<_, _> = rows.into_iter().map(|row| (row.hash.clone(), row.open(seal))).collect();
    Ok(column(&hashes, |hash| found.get(&hash[..]).cloned()))
}

pub async fn newest(db: &mut Db, seal: &Seal, before: i64, most: i64) -> Result<Vec<StoredToken>> {
    let query = sqlx::query_as!(Row, "SELECT * FROM tokens WHERE id < $1 ORDER BY id DESC LIMIT $2", before, most);
    Ok(query.fetch_all(db).await?.into_iter().map(|row| row.open(seal)).collect())
}

/// `None` if there is no such token.
pub async fn revoke(db: &mut Db, seal: &Seal, id: i64) -> Result<Option<Token>> {
    let query = sqlx::query_as!(Row, "SELECT * FROM tokens WHERE id = $1 FOR UPDATE", id);
    let Some(mut row) = query.fetch_optional(&mut *db).await? else { return Ok(None) };
    let seal = row.holds(seal).then_some(seal);
    row.revoked.get_or_insert_with(now);
    row.update(db, seal).await?;
    Ok(Some(row.token()))
}

/// Seals every token as it stands, and gives them all.
pub async fn adopt(db: &mut Db, seal: &Seal) -> Result<Vec<StoredToken>> {
    let mut tokens = Vec::new();
    for row in sqlx::query_as!(Row, "SELECT * FROM tokens ORDER BY id").fetch_all(&mut *db).await? {
        row.update(db, Some(seal)).await?;
        tokens.push(StoredToken { token: row.token(), is_sound: true });
    }
    Ok(tokens)
}
