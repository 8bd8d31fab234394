//! RFC 3161 over HTTP: taking a query to a timestamp authority.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};

use crate::net;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: u64 = 1 << 20;

/// The authority's reply, within 30 seconds. No error quotes the URL, which may hold a secret.
pub fn ask(url: &str, query: &[u8]) -> Result<Vec<u8>> {
    let url = net::http_url(url).map_err(|why| anyhow!("the timestamp authority's URL is not usable: {why}"))?;
    let agent = net::agent(&url, None, PATIENCE).map_err(anyhow::Error::msg)?;
    let post = agent.post(url).config().timeout_global(Some(PATIENCE)).build();
    let response = post.content_type("application/timestamp-query").send(query);
    let response = response.context("cannot reach the timestamp authority")?;
    ensure!(response.status().is_success(), "the timestamp authority answered {}", response.status());
    let reply = response.into_body().into_with_config().limit(MAX_REPLY_BYTES).read_to_vec();
    reply.context("cannot read the timestamp authority's reply")
}
