//! `sealtrail token`.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result};
use sealtrail_api::labels::Label;
use sealtrail_api::tokens::{CreatedToken, NewToken, Role, TokenPage};
use sealtrail_client::text::printable;
use sealtrail_client::{Client, ClientArgs};

use crate::{devices, terminal};

#[derive(clap::Args)]
pub struct TokenArgs {
    #[command(flatten)]
    client: ClientArgs,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a token, and print its secret for the only time
    Create {
        /// Who or what will hold it
        name: String,
        #[arg(long, value_parser = ["ingest", "provisioner", "witness", "reader", "exporter", "auditor", "admin"])]
        role: String,
        /// Limit it to devices with this label. Repeat it for more keys, or for another value of one key
        #[arg(long, value_name = "KEY=VALUE")]
        scope: Vec<Label>,
        /// Its life, such as 90d. Without this it lasts until it is revoked
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        expires_in: Option<Duration>,
    },
    /// List the tokens
    List,
    /// Revoke a token, by the id that `list` shows
    Revoke { id: u64 },
}

pub fn run(args: &TokenArgs) -> Result<()> {
    let client = args.client.connect()?;
    match &args.action {
        Action::Create { name, role, scope, expires_in } => {
            let seconds =
                expires_in.map(|life| u32::try_from(life.as_secs())).transpose().context("--expires-in is too long")?;
            let new = NewToken {
                name: name.clone(),
                role: role.parse::<Role>()?,
                scope: scope.iter().cloned().collect(),
                expires_in_seconds: seconds,
            };
            let created: CreatedToken = client.post("/tokens", &new)?;
            if let Err(why) = devices::check_labels(&client, &new.scope) {
                terminal::say(format_args!("warning: {why:#}."));
            }
            terminal::say(format_args!("Made token {}.", created.token.id));
            terminal::print(created.secret + "\n")
        }
        Action::List => list(&client),
        Action::Revoke { id } => Ok(client.delete(&format!("/tokens/{id}"))?),
    }
}

fn list(client: &Client) -> Result<()> {
    let time = |milliseconds: i64| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_millis(milliseconds.max(0) as u64))
    };
    terminal::print(format!("{:<6} {:<11} {:<31} NAME [SCOPE]\n", "ID", "ROLE", "STATE"))?;
    let mut before = Some(i64::MAX);
    while let Some(id) = before {
        let page: TokenPage = client.get("/tokens", &[("before", &id.to_string())])?;
        for token in page.tokens {
            let state = match (token.revoked, token.expires) {
                (Some(revoked), _) => format!("revoked {}", time(revoked)),
                (None, Some(expires)) if expires <= sealtrail_backend::now() => {
                    format!("expired {}", time(expires))
                }
                (None, Some(expires)) if token.session => format!("session to {}", time(expires)),
                (None, Some(expires)) => format!("until {}", time(expires)),
                (None, None) => "until revoked".into(),
            };
            let scope = if token.scope.is_empty() { String::new() } else { format!(" [{}]", token.scope) };
            terminal::print(format!(
                "{:<6} {:<11} {state:<31} {}\n",
                token.id,
                token.role,
                printable(token.name + &scope)
            ))?;
        }
        before = page.next;
    }
    Ok(())
}
