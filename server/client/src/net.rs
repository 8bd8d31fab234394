//! URLs, TLS settings and HTTP agents. All TLS is rustls with ring.

use std::io;
use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, anyhow};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use ureq::http::{HeaderMap, Request, Response, StatusCode, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

pub use crate::remote::{Remote, Stream};
use crate::tls_fault;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// Parses an `http` or `https` URL. The error never quotes it, since a URL can hold a secret.
pub fn http_url(text: &str) -> Result<Uri, &'static str> {
    const EXPECTED: &str = "it must look like https://host:port/path";
    let url: Uri = text.trim().parse().map_err(|_| EXPECTED)?;
    match (url.scheme_str(), url.authority()) {
        (_, Some(authority)) if authority.as_str().contains('@') => Err("it must hold no user name or password"),
        (_, Some(authority)) if authority.port_u16().is_none() && authority.as_str() != authority.host() => {
            Err("its port must be a number up to 65535")
        }
        (Some("http" | "https"), Some(authority)) if !authority.host().is_empty() => Ok(url),
        _ => Err(EXPECTED),
    }
}

/// A host without the brackets that an IPv6 address wears in a URL.
pub(crate) fn bare_host(host: &str) -> &str {
    host.trim_start_matches('[').trim_end_matches(']')
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || bare_host(host).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

/// An agent for one server, which follows no redirect and gives up when the server is silent for `silence`.
/// It uses the environment's proxy, except on loopback.
pub fn agent(url: &Uri, ca: Option<&Path>, silence: Duration) -> Result<ureq::Agent, String> {
    let roots = if url.scheme_str() == Some("https") { roots(ca)? } else { Vec::new() };
    let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider())
        .root_certs(RootCerts::new_with_certs(&roots));
    let config = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .proxy(ureq::Proxy::try_from_env().filter(|_| !url.host().is_some_and(is_loopback)))
        .user_agent(concat!("sealtrail/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .max_idle_age(Duration::from_secs(3)) // Under the 5 s after which many servers close an idle connection.
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_per_read(Some(silence))
        .timeout_per_write(Some(silence));
    Ok(config.build().new_agent())
}

/// One POST with no token, which ends within `patience`. No error quotes the URL, which may hold a secret.
pub fn post(
    url: &str,
    content_type: &str,
    body: &[u8],
    patience: Duration,
    max_reply_bytes: u64,
) -> anyhow::Result<(StatusCode, Vec<u8>)> {
    let url = http_url(url).map_err(|why| anyhow!("its URL is not usable: {why}"))?;
    let agent = agent(&url, None, patience).map_err(anyhow::Error::msg)?;
    let post = agent.post(url).config().timeout_global(Some(patience)).build();
    let response = post.content_type(content_type).send(body).map_err(|error| unreachable(error, "SSL_CERT_FILE"))?;
    let status = response.status();
    let reply = response.into_body().into_with_config().limit(max_reply_bytes).read_to_vec();
    Ok((status, reply.context("its reply cannot be read")?))
}

fn unreachable(error: ureq::Error, roots_setting: &str) -> anyhow::Error {
    match tls_fault::explain(&error, roots_setting) {
        Some(why) => anyhow!("no TLS session: {why}"),
        None => anyhow::Error::new(error).context("it cannot be reached"),
    }
}

/// One request of any kind, which ends within `patience`. The roots come with the name of their setting.
pub fn exchange(
    request: Request<Vec<u8>>,
    (ca, roots_setting): (Option<&Path>, &str),
    patience: Duration,
    max_reply_bytes: u64,
) -> io::Result<Response<Vec<u8>>> {
    let agent = agent(request.uri(), ca, patience).map_err(io::Error::other)?;
    let request = agent.configure_request(request).timeout_global(Some(patience)).build();
    let response = if request.body().is_empty() { agent.run(request.map(drop)) } else { agent.run(request) };
    let (head, body) =
        response.map_err(|error| io::Error::other(format!("{:#}", unreachable(error, roots_setting))))?.into_parts();
    let body = body.into_with_config().limit(max_reply_bytes).read_to_vec().map_err(io::Error::other)?;
    Ok(Response::from_parts(head, body))
}

/// TLS settings that trust the PEM file `ca` alone, or else the system's roots. `identity` is a client certificate
/// chain and its key.
pub fn tls(ca: Option<&Path>, identity: Option<(&Path, &Path)>) -> Result<Arc<rustls::ClientConfig>, String> {
    let mut store = rustls::RootCertStore::empty();
    if store.add_parsable_certificates(roots(ca)?).0 == 0 {
        return Err("none of the root certificates can be read".into());
    }
    let builder = rustls::ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(store);
    let Some((chain, key_file)) = identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
    let config = builder.with_client_auth_cert(certificates(chain)?, private_key(key_file)?);
    config
        .map(Arc::new)
        .map_err(|error| format!("{} does not go with {}: {error}", key_file.display(), chain.display()))
}

/// The cryptography behind every TLS session.
#[allow(deprecated, reason = "rustls flags ring for its lack of post-quantum key exchange")]
pub fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn roots(ca: Option<&Path>) -> Result<Vec<CertificateDer<'static>>, String> {
    if let Some(path) = ca {
        return certificates(path);
    }
    Some(rustls_native_certs::load_native_certs().certs)
        .filter(|roots| !roots.is_empty())
        .ok_or_else(|| "this system has no root certificates: install ca-certificates, or name a CA file".into())
}

pub fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_slice(&read_pem(path)?)
        .map_err(|_| format!("{} holds no unencrypted private key in PEM form", path.display()))
}

pub fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read_pem(path)?).collect::<Result<Vec<_>, _>>() {
        Ok(found) if !found.is_empty() => Ok(found),
        _ => Err(format!("{} holds no certificate in PEM form", path.display())),
    }
}

pub fn read_pem(path: &Path) -> Result<Vec<u8>, String> {
    let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

/// The wait that a `Retry-After` header asks for, in seconds or as a date, up to an hour.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get("retry-after")?.to_str().ok()?.trim();
    let wait = match value.parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).unwrap_or_default(),
    };
    Some(wait.min(Duration::from_secs(3600)))
}
