//! Webhooks signed as in the Standard Webhooks specification, so that its libraries verify them.

use std::sync::atomic::AtomicBool;
use std::time::UNIX_EPOCH;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use sealtrail_api::event::Event;
use sealtrail_client::Secret;
use sha2::Sha256;

use super::http::Endpoint;
use super::{ConfigError, PAGE, SinkConfig, Transport};
use crate::Format;

const LEAST_KEY_BYTES: usize = 24;

pub struct Webhook {
    endpoint: Endpoint,
    /// Secret.
    key: Hmac<Sha256>,
    format: Format,
    /// With a batch size a body is a page, however few its events. Without, it is one bare event.
    batch: Option<usize>,
}

impl Webhook {
    pub fn new(config: &SinkConfig) -> Result<Self, ConfigError> {
        if config.batch.is_some_and(|batch| !(1..=PAGE).contains(&batch)) {
            return Err(config.wrong("batch", format!("it must be from 1 to {PAGE}")));
        }
        let endpoint = Endpoint::new(config)?;
        let key = config.secret(key)?;
        Ok(Self { endpoint, key, format: config.format(), batch: config.batch })
    }

    fn post(&self, id: &str, body: &str) -> anyhow::Result<()> {
        let timestamp = UNIX_EPOCH.elapsed()?.as_secs().to_string();
        let tag = self.key.clone().chain_update(format!("{id}.{timestamp}.")).chain_update(body).finalize();
        let headers = [
            ("content-type", self.format.content_type()),
            ("webhook-id", id),
            ("webhook-timestamp", &timestamp),
            ("webhook-signature", &format!("v1,{}", BASE64_STANDARD.encode(tag.into_bytes()))),
        ];
        self.endpoint.post(&self.endpoint.url.to_string(), &headers, body).map(drop)
    }
}

impl Transport for Webhook {
    fn deliver(&mut self, events: &[Event], _stop: &AtomicBool) -> anyhow::Result<usize> {
        let events = &events[..events.len().min(self.batch.unwrap_or(1))];
        self.endpoint.send_some(events, |events, lines| match (events, self.batch) {
            ([event], None) => self.post(&event.id, &lines[0]),
            // One that a 413 has cut short must not pass for a repeat of the whole.
            _ => self.post(&format!("{}_{}", events[0].id, events[events.len() - 1].id), &self.format.page(lines)),
        })
    }
}

fn key(secret: Secret) -> Result<Hmac<Sha256>, &'static str> {
    let encoded = secret.expose().trim_start_matches("whsec_").trim_end_matches('=');
    let bytes = BASE64_STANDARD_NO_PAD.decode(encoded).ok().filter(|bytes| bytes.len() >= LEAST_KEY_BYTES);
    bytes
        .and_then(|bytes| Hmac::new_from_slice(&bytes).ok())
        .ok_or("the secret must be 24 or more bytes in base64, as from `openssl rand -base64 32`")
}
