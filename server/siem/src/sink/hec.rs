//! Splunk's HTTP Event Collector, with indexer acknowledgement where the token has it.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::{anyhow, bail};
use cookie::Cookie;
use sealtrail_api::event::{Body, Event};
use sealtrail_client::Secret;
use sealtrail_client::backoff::{Backoff, pause};
use serde::Deserialize;
use serde_json::{Value, json};

use super::http::{BadCertificate, Endpoint};
use super::syslog::host_name;
use super::{ConfigError, SinkConfig, Transport};
use crate::Format;
use crate::format::json_line;

const COLLECTOR: &str = "/services/collector";
const INDEXING_TIME: Duration = Duration::from_secs(300);
/// Success, and the two warnings that a queue is filling, which come with a 200 for events that were taken.
const ACCEPTED: [u32; 3] = [0, 24, 25];
const STOCK_CERTIFICATE: &str = "Splunk's stock certificate cannot be used: it names no host, and its authority's key \
    comes with every copy of Splunk";

pub struct Hec {
    endpoint: Endpoint,
    /// The URL up to and with `/services/collector`.
    collector: String,
    authorization: Secret,
    channel: String,
    format: Format,
    /// The envelope's fields that are the same for every event, as JSON without its braces.
    constant_fields: String,
    /// A load balancer's, by name. Only the indexer that took the events can acknowledge them.
    cookies: RefCell<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Reply {
    code: u32,
    #[serde(rename = "ackId", alias = "ackID")]
    ack_id: Option<u64>,
}

impl Hec {
    pub fn new(config: &SinkConfig) -> Result<Self, ConfigError> {
        let endpoint = Endpoint::new(config)?;
        if endpoint.url.query().is_some() {
            return Err(config.wrong("url", "it must hold no query"));
        }
        let url = endpoint.url.to_string();
        let collector = format!("{}{COLLECTOR}", url.split(COLLECTOR).next().unwrap_or(&url).trim_end_matches('/'));
        let authorization = config.secret(|token| match token.is_one_word() {
            true => Ok(Secret::new(&format!("Splunk {}", token.expose()))),
            false => Err("the token must be one word of printable ASCII"),
        })?;
        let format = config.format();
        let sourcetype = config.sourcetype.clone().unwrap_or_else(|| format!("sealtrail:{format}"));
        let mut constant_fields = format!(r#""source":"sealtrail","sourcetype":{}"#, json_line(&sourcetype));
        constant_fields.extend(config.index.iter().map(|index| format!(r#","index":{}"#, json_line(index))));
        let channel = random_uuid().map_err(|error| config.wrong("type", format!("no random channel id: {error}")))?;
        Ok(Self { endpoint, collector, authorization, channel, format, constant_fields, cookies: RefCell::default() })
    }

    fn envelope(&self, event: &Event, line: &str) -> String {
        // In a search, Splunk's own field `index` hides ours.
        let alias = match &event.body {
            Body::Entry(entry) => format!(r#","fields":{{"entry_index":"{}"}}"#, entry.index),
            _ => String::new(),
        };
        let quoted = (self.format == Format::Cef).then(|| json_line(&line));
        format!(
            "{{\"time\":{}.{:03},\"host\":\"{}\",{}{alias},\"event\":{}}}\n",
            event.time / 1000,
            event.time % 1000,
            host_name(event),
            self.constant_fields,
            quoted.as_deref().unwrap_or(line),
        )
    }

    fn post<T: for<'a> Deserialize<'a>>(&self, route: &str, body: &str) -> anyhow::Result<T> {
        let cookies =
            Vec::from_iter(self.cookies.borrow().iter().map(|(name, value)| format!("{name}={value}"))).join("; ");
        let mut headers = vec![
            ("authorization", self.authorization.expose()),
            ("content-type", "application/json"),
            ("x-splunk-request-channel", &self.channel),
        ];
        if !cookies.is_empty() {
            headers.push(("cookie", &cookies));
        }
        let (headers, reply) = match self.endpoint.post(&format!("{}/{route}", self.collector), &headers, body) {
            Err(error) if error.is::<BadCertificate>() => bail!("{error:#}. {STOCK_CERTIFICATE}"),
            outcome => outcome?,
        };
        let set = headers.get_all("set-cookie").iter().filter_map(|line| Cookie::parse(line.to_str().ok()?).ok());
        self.cookies.borrow_mut().extend(set.map(|cookie| (cookie.name().into(), cookie.value().into())));
        serde_json::from_slice(&reply).map_err(|_| anyhow!("no collector's reply: {}", self.endpoint.quote(&reply)))
    }

    fn await_indexing(&self, ack_id: u64, stop: &AtomicBool) -> anyhow::Result<()> {
        let start = Instant::now();
        let mut backoff = Backoff::up_to(Duration::from_secs(5));
        while start.elapsed() < INDEXING_TIME && pause(backoff.delay(), stop) {
            let reply: Value = self.post("ack", &json!({ "acks": [ack_id] }).to_string())?;
            if reply["acks"][ack_id.to_string()] == true {
                return Ok(());
            }
        }
        bail!("the indexer has not acknowledged the events")
    }
}

impl Transport for Hec {
    fn deliver(&mut self, events: &[Event], stop: &AtomicBool) -> anyhow::Result<usize> {
        self.endpoint.send_some(events, |events, lines| {
            let body: String = events.iter().zip(lines).map(|(event, line)| self.envelope(event, line)).collect();
            match self.post("event", &body)? {
                Reply { code, .. } if !ACCEPTED.contains(&code) => bail!("the collector answered with code {code}"),
                Reply { ack_id: Some(ack_id), .. } => self.await_indexing(ack_id, stop),
                Reply { ack_id: None, .. } => Ok(()),
            }
        })
    }
}

fn random_uuid() -> Result<String, getrandom::Error> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    Ok([0..4, 4..6, 6..8, 8..10, 10..16].map(|group| hex::encode(&bytes[group])).join("-"))
}
