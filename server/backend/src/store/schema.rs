//! The schema's owner, and bringing the schema up to date.

use anyhow::{Context, bail, ensure};
use sealtrail_api::tokens::{NewToken, Role};
use sqlx::migrate::Migrator;
use sqlx::{Connection, PgConnection};

use super::connect::{Pool, connect, options};
use super::head::{self, Sealing};
use super::seal::Seal;
pub use super::tokens::{new_secret as new_token_secret, stored_form as token_hash};
use super::{Db, Result, Store, tokens, vitals};

static MIGRATOR: Migrator = sqlx::migrate!("../../migrations");

/// Any number serves, as long as every backend takes the same.
const MIGRATION_LOCK: i64 = 0x5ea1_7a11;

pub(crate) const OTHER_KEY: &str = "this database's verdicts were sealed with another key";

/// The owner's connection, for migrations and for the first token.
pub struct Owner(PgConnection);

impl Owner {
    pub async fn connect(url: &str) -> anyhow::Result<Self> {
        let mut db = connect(&options(url)?).await?;
        sqlx::raw_sql("SET client_min_messages = warning").execute(&mut db).await?;
        Ok(Self(db))
    }

    /// Applies what is missing, and gives `backend_role` what a backend needs. Any number may do this at once.
    pub async fn migrate(&mut self, backend_role: Option<&str>) -> anyhow::Result<()> {
        let connection = &mut self.0;
        sqlx::query("SELECT pg_advisory_lock($1)").bind(MIGRATION_LOCK).execute(&mut *connection).await?;
        is_current(connection).await?;
        MIGRATOR.run(&mut *connection).await.context("cannot migrate the schema")?;
        if let Some(role) = backend_role {
            let granted = sqlx::query("SELECT grant_backend($1::name)").bind(role).execute(&mut *connection).await;
            granted.with_context(|| format!("cannot give the role {role:?} its rights"))?;
        }
        sqlx::query("SELECT pg_advisory_unlock($1)").bind(MIGRATION_LOCK).execute(connection).await?;
        Ok(())
    }

    /// Makes a token that never expires, with no token to ask with. Once a backend has run, that takes the seal key.
    pub async fn create_token(&mut self, name: &str, role: Role, seal: Option<&Seal>) -> anyhow::Result<String> {
        let secret = tokens::new_secret()?;
        self.admit_token(name, role, tokens::stored_form(&secret), seal).await?;
        Ok(secret)
    }

    /// The same, for a secret that its holder has made. One that is known already stays as it is, revoked or not.
    pub async fn admit_token(
        &mut self,
        name: &str,
        role: Role,
        hash: [u8; 32],
        seal: Option<&Seal>,
    ) -> anyhow::Result<()> {
        let mut db = self.0.begin().await?;
        head::lock(&mut db).await?;
        let seal = match seal {
            Some(seal) => is_adopted(&mut db, seal).await?.then_some(seal),
            None if head::awaits_adoption(&mut db).await? => None,
            None => bail!("a backend has sealed this database, so a new token needs its seal key: give --seal-key"),
        };
        let new = NewToken { name: name.to_string(), role, scope: Default::default(), expires_in_seconds: None };
        tokens::admit(&mut db, seal, &new, hash).await?;
        Ok(db.commit().await?)
    }

    /// Whether a backend with this key will take the token.
    pub async fn is_live_token(&mut self, secret: &str, seal: &Seal) -> anyhow::Result<bool> {
        let Some(mut stored) = tokens::find_all(&mut self.0, seal, &[secret.into()]).await?.remove(0) else {
            return Ok(false);
        };
        stored.is_sound |= !is_adopted(&mut self.0, seal).await?;
        Ok(stored.refusal(crate::now()).is_none())
    }

    pub async fn close(self) -> anyhow::Result<()> {
        Ok(self.0.close().await?)
    }
}

async fn is_adopted(db: &mut Db, seal: &Seal) -> anyhow::Result<bool> {
    let sealing = head::sealing(db, seal).await?;
    ensure!(sealing != Sealing::OtherKey, OTHER_KEY);
    Ok(sealing == Sealing::Adopted)
}

/// Keeps migrations and other starting backends waiting until it is dropped.
pub(crate) struct Exclusive(#[expect(dead_code, reason = "the lock ends with the connection")] Db);

impl Store {
    pub(crate) async fn exclusive(&self) -> Result<Exclusive> {
        let mut db = self.acquire().await?.detach();
        sqlx::query("SELECT pg_advisory_lock($1)").bind(MIGRATION_LOCK).execute(&mut db).await?;
        Ok(Exclusive(db))
    }
}

/// Whether every migration has been applied. A schema from a later release is an error.
async fn is_current(connection: &mut PgConnection) -> anyhow::Result<bool> {
    let exists = sqlx::query_scalar("SELECT to_regclass('_sqlx_migrations') IS NOT NULL");
    if !exists.fetch_one(&mut *connection).await? {
        return Ok(false);
    }
    let found: Option<i64> =
        sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(connection).await?;
    let found = found.unwrap_or(0);
    let known = MIGRATOR.iter().map(|migration| migration.version).max().unwrap_or(0);
    ensure!(found <= known, "the database's schema has version {found}, from a later release; this one knows {known}");
    Ok(found == known)
}

/// The backend's pool, on a schema that is up to date.
pub(crate) async fn open(url: &str, owner_url: Option<&str>) -> anyhow::Result<Store> {
    let options = options(url).context("the setting `database_url`")?;
    let mut connection = connect(&options).await.context("the setting `database_url`: cannot connect")?;

    if let Some(owner_url) = owner_url {
        let mut owner = Owner::connect(owner_url).await.context("the setting `owner_database_url`: cannot connect")?;
        owner.migrate(Some(options.get_username())).await?;
        owner.close().await?;
    }
    ensure!(
        is_current(&mut connection).await?,
        "the database's schema is not up to date: run `sealtrail migrate`, or set `owner_database_url`"
    );
    if vitals::read(&mut connection).await?.lets_us_rewrite {
        tracing::warn!("the backend's database role can change entries; give it a role of its own");
    }
    connection.close().await?;
    Ok(Store(Pool::new(options)))
}
