//! `sealtrail serve` and `sealtrail migrate`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use sealtrail_api::tokens::Role;
use sealtrail_backend::config::Config;
use sealtrail_backend::keys::read_seal;
use sealtrail_backend::schema::Owner;

use crate::terminal;

/// Starts the line that `serve` prints once it takes requests.
pub const READY: &str = "Listening on ";

#[derive(clap::Args)]
pub struct ServeArgs {
    /// A TOML file of settings. A variable SEALTRAIL_<SETTING> overrides it
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_CONFIG")]
    config: Option<PathBuf>,
    /// Listen beyond loopback without TLS, behind a proxy that ends it
    #[arg(long)]
    allow_plain_http: bool,
}

pub fn serve(args: &ServeArgs) -> Result<()> {
    let config = Config::load(args.config.as_deref(), args.allow_plain_http)?;
    let scheme = if config.tls.is_some() { "https" } else { "http" };
    terminal::start_log();
    config.log_origins(args.config.as_deref());
    sealtrail_backend::serve(config, |address| terminal::print(format!("{READY}{scheme}://{address}\n")))
}

#[derive(clap::Args)]
pub struct MigrateArgs {
    /// The database, as the owner of its schema. Prefer the variable: other users can read a command line
    #[arg(long, value_name = "URL", env = "DATABASE_URL", hide_env_values = true)]
    database_url: String,
    /// Give this role what a backend needs, which leaves out changing and removing entries
    #[arg(long, value_name = "ROLE")]
    backend_role: Option<String>,
    /// Make an admin token with this name, and print it
    #[arg(long, value_name = "NAME")]
    admin_token: Option<String>,
    /// The backends' seal key. A new admin token needs it once a backend has run
    #[arg(long, value_name = "FILE", env = "SEALTRAIL_SEAL_KEY")]
    seal_key: Option<PathBuf>,
}

pub fn migrate(args: &MigrateArgs) -> Result<()> {
    block_on(async {
        let mut owner = Owner::connect(&args.database_url).await.context("cannot connect to the database")?;
        owner.migrate(args.backend_role.as_deref()).await?;
        if let Some(name) = &args.admin_token {
            let seal = args.seal_key.as_deref().map(read_seal).transpose()?;
            terminal::print(owner.create_token(name, Role::Admin, seal.as_ref()).await? + "\n")?;
        }
        owner.close().await
    })
}

pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future)
}
