//! What a Linux host needs besides its key: the backend's address, and a token that can only upload.

use anyhow::{Context, Result, ensure};
use sealtrail_agent::enrol::{self, Enrolment};
use sealtrail_api::tokens::{CreatedToken, NewToken, Role, Token};
use sealtrail_client::ClientArgs;
use sealtrail_signer::Factory;

use super::unit::Unit;
use super::{ProvisionArgs, Provisioner};

/// `own` is the token of this run.
pub fn check_token(args: &ProvisionArgs, own: &Token) -> Result<()> {
    if args.agent_token.is_none() {
        ensure!(own.role == Role::Admin, "only an admin can make a host's token: set SEALTRAIL_AGENT_TOKEN to one");
        return Ok(());
    }
    let host = ClientArgs { token: args.agent_token.clone(), ..args.client.clone() };
    let token: Token = host.connect().and_then(|host| host.get("/whoami", &[])).context("SEALTRAIL_AGENT_TOKEN")?;
    ensure!(token.role == Role::Ingest, "SEALTRAIL_AGENT_TOKEN has the role {}, and a host needs ingest", token.role);
    Ok(())
}

impl Provisioner<'_> {
    pub(super) fn enrolment(&self, unit: &Unit, factory: &Factory) -> Result<Enrolment> {
        let ca = self.args.client.ca.as_ref().map(std::fs::read_to_string).transpose().context("SEALTRAIL_CA")?;
        let token = match &self.args.agent_token {
            Some(token) => token.expose().to_owned(),
            None => {
                let (name, scope) = (unit.name.clone(), self.token.scope.clone());
                let new = NewToken { name, role: Role::Ingest, scope, expires_in_seconds: None };
                self.client.post::<CreatedToken>("/tokens", &new).context("cannot make the host's token")?.secret
            }
        };
        Ok(Enrolment {
            version: enrol::VERSION,
            name: unit.name.clone(),
            url: self.client.url().into(),
            ca,
            heartbeat_seconds: unit.heartbeat_seconds,
            token,
            key: factory.key_file()?.to_vec(),
        })
    }
}
