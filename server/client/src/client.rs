//! Calls on `/api/v1`, with retries.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;
use ureq::http::{Method, Request};

use crate::backoff::{Backoff, pause};
use crate::text::printable;
use crate::{Error, Problem, Secret, net};

const PREFIX: &str = "/api/v1";
const PATIENCE: Duration = Duration::from_secs(3);
const SILENCE: Duration = Duration::from_secs(120);
const MAX_REPLY_BYTES: u64 = 1 << 30;
const MAX_PROBLEM_BYTES: u64 = 1 << 16;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

type Response = ureq::http::Response<ureq::Body>;
/// A content type, and the bytes.
type Content<'a> = Option<(&'static str, &'a [u8])>;
/// Names and values, not yet percent-encoded.
pub type Query<'a> = &'a [(&'a str, &'a str)];

/// Where the backend is, and who calls it.
// All optional, so that a command sees an absent setting itself: `send` must save its pipe before it fails.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct ClientArgs {
    /// The backend's address
    #[arg(id = "backend_url", long = "url", value_name = "URL", env = "SEALTRAIL_URL", hide_env_values = true)]
    pub url: Option<String>,
    /// An API token. Prefer the variable: other users can read a command line
    #[arg(id = "backend_token", long = "token", value_name = "TOKEN", env = "SEALTRAIL_TOKEN", hide_env_values = true)]
    pub token: Option<Secret>,
    /// A PEM file with the root of the backend's TLS certificate, trusted in place of the system's roots
    #[arg(id = "backend_ca", long = "ca", value_name = "FILE", env = "SEALTRAIL_CA")]
    pub ca: Option<PathBuf>,
}

impl ClientArgs {
    pub fn new(url: &str, token: &str) -> Self {
        Self { url: Some(url.to_owned()), token: Some(Secret::new(token)), ca: None }
    }

    /// Checks the settings. It sends nothing.
    pub fn connect(&self) -> Result<Client, Error> {
        let unset = |name| Error::Setting(format!("{name} is not set. `sealtrail up` writes it to client.env"));
        let url = self.url.as_deref().filter(|url| !url.is_empty()).ok_or_else(|| unset("SEALTRAIL_URL"))?;
        let url = net::http_url(url)
            .and_then(|url| if url.query().is_none() { Ok(url) } else { Err("it must hold no query") })
            .map_err(|why| Error::Setting(format!("SEALTRAIL_URL is not usable: {why}")))?;
        let token = self.token.clone().filter(|token| !token.expose().is_empty());
        let token = token.ok_or_else(|| unset("SEALTRAIL_TOKEN"))?;
        if !token.is_one_word() {
            return Err(Error::Setting("SEALTRAIL_TOKEN must be one word of printable ASCII".into()));
        }
        let agent = net::agent(&url, self.ca.as_deref(), SILENCE)
            .map_err(|why| Error::Setting(format!("SEALTRAIL_CA: {why}")))?;
        let url = url.to_string().trim_end_matches('/').trim_end_matches(PREFIX).to_owned();
        Ok(Client {
            agent,
            url,
            token,
            patience: PATIENCE,
            silence: SILENCE,
            longest_attempt: None,
            max_reply_bytes: MAX_REPLY_BYTES,
            idempotent: false,
            stop: Arc::default(),
        })
    }
}

/// Percent-encodes a name for use as one segment of a path.
pub fn segment(name: &str) -> String {
    utf8_percent_encode(name, RESERVED).to_string()
}

/// A reply, and the target of its `Link: <...>; rel="next"` as a path that [`Client::get_page`] takes.
#[derive(Debug)]
pub struct Page<T> {
    pub body: T,
    pub next: Option<String>,
}

/// A handle on one backend. Clones share their connections.
///
/// A path is taken under `/api/v1`, with or without that prefix. GET and DELETE are retried on transient errors; a
/// POST only when it surely had no effect, unless the client is [`Client::idempotent`].
#[derive(Debug, Clone)]
pub struct Client {
    agent: ureq::Agent,
    url: String,
    token: Secret,
    patience: Duration,
    silence: Duration,
    longest_attempt: Option<Duration>,
    max_reply_bytes: u64,
    idempotent: bool,
    stop: Arc<AtomicBool>,
}

impl Client {
    /// The backend's address, without `/api/v1`.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// A client that goes on retrying a call for this long, in place of 3 s.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// A client that drops an attempt once the backend has been silent this long, in place of 120 s.
    pub fn with_timeout(&self, silence: Duration) -> Self {
        Self { silence, ..self.clone() }
    }

    /// A client for small replies, which drops an attempt that takes longer or brings more, however steadily it comes.
    pub fn with_limits(&self, longest_attempt: Duration, max_reply_bytes: u64) -> Self {
        Self { longest_attempt: Some(longest_attempt), max_reply_bytes, ..self.clone() }
    }

    /// A client that retries no more once `stop` is set.
    pub fn until(&self, stop: Arc<AtomicBool>) -> Self {
        Self { stop, ..self.clone() }
    }

    /// A client for POST routes that are safe to repeat.
    pub fn idempotent(&self) -> Self {
        Self { idempotent: true, ..self.clone() }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<T, Error> {
        self.parse(&self.get_bytes(path, query)?)
    }

    pub fn get_page<T: DeserializeOwned>(&self, path: &str, query: Query) -> Result<Page<T>, Error> {
        let page = self.call(Method::GET, path, query, None)?;
        Ok(Page { body: self.parse(&page.body)?, next: page.next })
    }

    pub fn get_bytes(&self, path: &str, query: Query) -> Result<Vec<u8>, Error> {
        Ok(self.call(Method::GET, path, query, None)?.body)
    }

    /// Posts JSON and reads JSON. An empty reply reads as `null`, which `()` takes.
    pub fn post<T: DeserializeOwned>(&self, path: &str, json: &dyn Json) -> Result<T, Error> {
        self.parse(&self.call(Method::POST, path, &[], Some(("application/json", &json.encode()?)))?.body)
    }

    /// Posts `application/octet-stream`, and gives the reply's bytes.
    pub fn post_bytes(&self, path: &str, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(self.call(Method::POST, path, &[], Some(("application/octet-stream", bytes)))?.body)
    }

    pub fn delete(&self, path: &str) -> Result<(), Error> {
        self.call(Method::DELETE, path, &[], None).map(drop)
    }

    /// Streams a reply of any size into `out`, and returns its length. Once the body has begun there is no retry,
    /// and an error leaves a part of it in `out`.
    pub fn download(&self, path: &str, query: Query, out: &mut impl Write) -> Result<u64, Error> {
        let mut body = self.retry(true, || self.attempt(&Method::GET, path, query, None))?.into_body().into_reader();
        let mut buffer = vec![0; 1 << 16];
        let mut total = 0;
        loop {
            match body.read(&mut buffer).map_err(|error| Error::from_transport(&self.url, error.into()))? {
                0 => return Ok(total),
                length => {
                    out.write_all(&buffer[..length]).map_err(Error::Write)?;
                    total += length as u64;
                }
            }
        }
    }

    /// Reads a reply's bytes as JSON.
    pub fn parse<T: DeserializeOwned>(&self, reply: &[u8]) -> Result<T, Error> {
        serde_json::from_slice(if reply.is_empty() { b"null" } else { reply })
            .map_err(|error| Error::Unreadable { url: self.url.clone(), cause: self.quote(&error.to_string()) })
    }

    fn call(&self, method: Method, path: &str, query: Query, content: Content) -> Result<Page<Vec<u8>>, Error> {
        self.retry(self.idempotent || method != Method::POST, || {
            let response = self.attempt(&method, path, query, content)?;
            let next = response.headers().get_all("link").iter().find_map(|link| next_path(link.to_str().ok()?));
            let body = response.into_body().into_with_config().limit(self.max_reply_bytes).read_to_vec();
            Ok(Page { body: body.map_err(|error| Error::from_transport(&self.url, error))?, next })
        })
    }

    fn retry<T>(&self, repeatable: bool, attempt: impl Fn() -> Result<T, Error>) -> Result<T, Error> {
        let start = Instant::now();
        let mut backoff = Backoff::up_to(Duration::from_secs(4));
        loop {
            let error = match attempt() {
                Err(error) if error.is_transient() && (repeatable || error.had_no_effect()) => error,
                result => return result,
            };
            let left = self.patience.saturating_sub(start.elapsed());
            let wait = backoff.delay().min(left).max(error.retry_after().unwrap_or_default());
            if left.is_zero() || wait > left || !pause(wait, &self.stop) {
                return Err(error);
            }
        }
    }

    fn attempt(&self, method: &Method, path: &str, query: Query, content: Content) -> Result<Response, Error> {
        let request = Request::builder()
            .method(method)
            .uri(self.target(path, query))
            .header("authorization", format!("Bearer {}", self.token.expose()));
        let response = match content {
            Some((kind, bytes)) => self.run(request.header("content-type", kind).body(bytes)),
            None => self.run(request.body(())),
        };
        let response = response.map_err(|error| Error::from_transport(&self.url, error))?;
        if response.status().is_success() { Ok(response) } else { Err(Error::Problem(self.problem(response))) }
    }

    fn run(&self, request: ureq::http::Result<Request<impl ureq::AsSendBody>>) -> Result<Response, ureq::Error> {
        let request = self.agent.configure_request(request?).timeout_global(self.longest_attempt);
        self.agent.run(request.timeout_per_read(Some(self.silence)).timeout_per_write(Some(self.silence)).build())
    }

    fn target(&self, path: &str, query: Query) -> String {
        let path = path.strip_prefix(PREFIX).unwrap_or(path).trim_start_matches('/');
        query.iter().fold(format!("{}{PREFIX}/{path}", self.url), |target, (name, value)| {
            let separator = if target.contains('?') { '&' } else { '?' };
            format!("{target}{separator}{}={}", segment(name), segment(value))
        })
    }

    fn problem(&self, response: Response) -> Problem {
        let status = response.status();
        let retry_after = net::retry_after(response.headers());
        let body = response.into_body().into_with_config().limit(MAX_PROBLEM_BYTES).read_to_vec().unwrap_or_default();
        let document: sealtrail_api::Problem = serde_json::from_slice(&body).unwrap_or_default();
        let title = match document.title.as_str() {
            "" => status.canonical_reason().unwrap_or_default().to_owned(),
            title => self.quote(title),
        };
        Problem { status: status.as_u16(), title, detail: document.detail.map(|text| self.quote(&text)), retry_after }
    }

    /// The backend's words, fit for a message.
    pub(crate) fn quote(&self, text: &str) -> String {
        printable(self.token.redact(text))
    }
}

/// Anything serialisable, so that `post::<T>` has only its reply to name.
pub trait Json {
    fn encode(&self) -> Result<Vec<u8>, Error>;
}

impl<T: Serialize> Json for T {
    fn encode(&self) -> Result<Vec<u8>, Error> {
        serde_json::to_vec(self).map_err(|error| Error::Setting(format!("cannot encode the request: {error}")))
    }
}

/// The next link from `/api/v1` on. Its host is dropped, so the token goes to the configured backend only.
fn next_path(header: &str) -> Option<String> {
    header.split('<').find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        let is_next = parameters.split([';', ',']).any(|word| matches!(word.trim(), "rel=\"next\"" | "rel=next"));
        target.find(PREFIX).filter(|_| is_next).map(|start| target[start..].to_owned())
    })
}
