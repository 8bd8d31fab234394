//! What the two HTTP sinks share.

use anyhow::{Context, anyhow};
use sealtrail_api::event::Event;
use sealtrail_client::text::printable;
use sealtrail_client::{Secret, net, tls_fault};
use ureq::http::{HeaderMap, StatusCode, Uri};

use super::{ConfigError, RetryAfter, SILENCE, SinkConfig};
use crate::Format;

/// A request stops growing here, so that it stays under the 1 MB at which many receivers stop.
const BODY_BYTES: usize = 400_000;
/// The size to which a lone event is cut after a 413, so that one long payload cannot hold up the findings behind it.
const CUT_EVENT_BYTES: usize = 4000;
const REPLY_BYTES: u64 = 1 << 16;

pub struct Endpoint {
    pub url: Uri,
    agent: ureq::Agent,
    format: Format,
    /// Kept out of what is quoted from a reply.
    secret: Secret,
}

/// The receiver's 413.
#[derive(Debug, thiserror::Error)]
#[error("the request is too large")]
struct TooLarge;

/// We would not take the receiver's certificate.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadCertificate(String);

impl Endpoint {
    pub fn new(config: &SinkConfig) -> Result<Self, ConfigError> {
        let url = net::http_url(&config.url).map_err(|why| config.wrong("url", why))?;
        if config.ca_file.is_some() && url.scheme_str() != Some("https") {
            return Err(config.wrong("url", "`ca_file` is set, so it must begin with https://"));
        }
        let agent = net::agent(&url, config.ca_file.as_deref(), SILENCE).map_err(|why| config.wrong("ca_file", why))?;
        Ok(Self { url, agent, format: config.format(), secret: config.secret(Ok)? })
    }

    /// Renders events from the front and gives them to `send`: fewer after each 413, and at last one that is cut.
    /// Returns how many went.
    pub fn send_some(
        &self,
        events: &[Event],
        send: impl Fn(&[Event], &[String]) -> anyhow::Result<()>,
    ) -> anyhow::Result<usize> {
        let mut lines = Vec::new();
        let mut bytes = 0;
        while lines.len() < events.len() && bytes < BODY_BYTES {
            let line = self.format.render(&events[lines.len()]);
            bytes += line.len();
            lines.push(line);
        }
        while !lines.is_empty() {
            match send(&events[..lines.len()], &lines) {
                Err(error) if error.is::<TooLarge>() => lines.truncate(lines.len() / 2),
                outcome => return outcome.map(|()| lines.len()),
            }
        }
        send(&events[..1], &[self.format.render_within(&events[0], CUT_EVENT_BYTES)]).map(|()| 1)
    }

    /// Gives the headers and the body of a 2xx reply. Errors name the host alone, since the rest of a URL may be a secret.
    pub fn post(&self, url: &str, headers: &[(&str, &str)], body: &str) -> anyhow::Result<(HeaderMap, Vec<u8>)> {
        let host = self.url.authority().map_or("", |authority| authority.as_str());
        let request = headers.iter().fold(self.agent.post(url), |request, (name, value)| request.header(*name, *value));
        let mut response = request.send(body).map_err(unreachable).with_context(|| format!("cannot reach {host}"))?;
        let reply = response.body_mut().with_config().limit(REPLY_BYTES).read_to_vec().unwrap_or_default();
        if response.status().is_success() {
            return Ok((response.headers().clone(), reply));
        }
        let error = anyhow!("{host} answered {}: {}", response.status(), self.quote(&reply));
        Err(match net::retry_after(response.headers()) {
            _ if response.status() == StatusCode::PAYLOAD_TOO_LARGE => error.context(TooLarge),
            Some(wait) => error.context(RetryAfter(wait)),
            None => error,
        })
    }

    /// The start of a reply, without the secret or the URL's path and query, which error pages like to repeat.
    pub fn quote(&self, reply: &[u8]) -> String {
        let mut text = self.secret.redact(&String::from_utf8_lossy(reply));
        for part in [self.url.path(), self.url.query().unwrap_or_default()].iter().filter(|part| part.len() > 1) {
            text = Secret::new(part).redact(&text);
        }
        printable(&text[..text.floor_char_boundary(200)])
    }
}

fn unreachable(error: ureq::Error) -> anyhow::Error {
    match tls_fault::explain(&error, "`ca_file`") {
        Some(why) if tls_fault::is_about_certificate(&error) => BadCertificate(why).into(),
        Some(why) => anyhow!("no TLS session: {why}"),
        None => error.into(),
    }
}
