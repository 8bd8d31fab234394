//! Reaching the ComCs through the backend, which can withhold an answer and cannot make one.

use std::collections::HashSet;

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use sealtrail_api::checking::Relayed;
use sealtrail_client::Client;
use sealtrail_protocol::{ComcId, Refusal, Request};
use sealtrail_verifier::{Comcs, Reply, Trust, TrustError, TrustedComc};

use crate::devices::Listed;

pub struct Relay<'a> {
    client: Client,
    trust: &'a Trust,
    device: &'a Listed,
    /// ComCs of our trust file that the backend has never heard of.
    unknown: HashSet<ComcId>,
    error: Option<anyhow::Error>,
}

impl<'a> Relay<'a> {
    pub fn new(client: &Client, trust: &'a Trust, device: &'a Listed) -> Self {
        Self { client: client.idempotent(), trust, device, unknown: HashSet::new(), error: None }
    }

    /// Fails if the backend did, or if the trust file is another installation's. Neither says anything of the log.
    pub fn result(&mut self) -> Result<()> {
        let is_foreign = |comc: &&TrustedComc| {
            !comc.retired && self.trust.replicas(comc.share).all(|replica| self.unknown.contains(&replica.identity))
        };
        match self.trust.comcs.iter().find(is_foreign) {
            Some(comc) => Err(TrustError::NoComc(comc.share).into()),
            None => self.error.take().map_or(Ok(()), Err),
        }
    }

    fn ask_one(&mut self, request: &Request, comc: &TrustedComc) -> Result<Reply> {
        let path = self.device.path(&format!("relay?comc={}", comc.identity));
        Ok(match self.client.parse(&self.client.post_bytes(&path, &request.encode(comc.share))?)? {
            Relayed::Answer { bytes } => Reply::Answer(BASE64_STANDARD.decode(bytes)?),
            Relayed::Refusal { bytes } => Reply::Refused(Refusal::decode(&BASE64_STANDARD.decode(bytes)?)?),
            Relayed::Unreachable => Reply::Unreachable,
            Relayed::Unknown => {
                self.unknown.insert(comc.identity);
                Reply::Unreachable
            }
        })
    }
}

impl Comcs for Relay<'_> {
    fn ask(&mut self, request: &Request, comcs: &[&TrustedComc]) -> Vec<Reply> {
        let mut ask = |comc| match self.error {
            Some(_) => Reply::Unreachable,
            None => self.ask_one(request, comc).unwrap_or_else(|error| {
                self.error = Some(error);
                Reply::Unreachable
            }),
        };
        comcs.iter().map(|comc| ask(comc)).collect()
    }
}
