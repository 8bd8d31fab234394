//! TLS on the TCP listener, with the devices' own certificates.

use std::collections::HashSet;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Error, bail, ensure};
use rustix::event::PollFlags;
use rustls::pki_types::CertificateRevocationListDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection};
use sealtrail_client::net::{certificates, private_key, provider, read_pem};
use sealtrail_client::tls_fault::explain_refusal;
use webpki::{CertRevocationList, OwnedCertRevocationList};

use super::options::Options;
use super::stream::{TICK, Wire, is_ready};
use crate::intake::Intake;

/// A small core takes seconds over its own part.
const HANDSHAKE: Duration = Duration::from_secs(30);

/// `None` if the options ask for no TLS.
pub fn settings(options: &Options) -> anyhow::Result<Option<Arc<ServerConfig>>> {
    let path = |name| options.one(name).map(|path| path.map(Path::new));
    let (ca, crl) = (path("ca")?, path("crl")?);
    ensure!(ca.is_some() || crl.is_none(), "crl= needs ca=");
    let (cert, key) = match (path("cert")?, path("key")?) {
        (Some(cert), Some(key)) => (cert, key),
        (None, None) if ca.is_none() => return Ok(None),
        _ => bail!("TLS needs both cert= and key="),
    };
    let clients = ca.map_or_else(|| Ok(WebPkiClientVerifier::no_client_auth()), |ca| client_verifier(ca, crl))?;
    let settings = ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(clients)
        .with_single_cert(certificates(cert).map_err(Error::msg)?, private_key(key).map_err(Error::msg)?);
    let mut settings = settings.with_context(|| format!("{} does not go with {}", key.display(), cert.display()))?;
    // A sender that closes with a ticket unread would reset its connection, and lose what it had not yet sent.
    settings.send_tls13_tickets = 0;
    Ok(Some(Arc::new(settings)))
}

fn client_verifier(ca: &Path, crl: Option<&Path>) -> anyhow::Result<Arc<dyn ClientCertVerifier>> {
    let mut roots = RootCertStore::empty();
    for root in certificates(ca).map_err(Error::msg)? {
        roots.add(root).with_context(|| format!("{} holds a certificate that cannot be read", ca.display()))?;
    }
    let mut verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(roots), provider());
    if let Some(crl) = crl {
        let lists: Result<Vec<_>, _> =
            CertificateRevocationListDer::pem_slice_iter(&read_pem(crl).map_err(Error::msg)?).collect();
        let lists = lists.ok().filter(|lists| !lists.is_empty());
        let lists = lists.with_context(|| format!("{} holds no revocation list in PEM form", crl.display()))?;
        check_issuers(&lists).with_context(|| format!("cannot use {}", crl.display()))?;
        verifier = verifier.with_crls(lists);
    }
    verifier.build().context("cannot use ca= and crl=")
}

/// Only an issuer's first list would count, so a newer one that was appended would revoke nothing.
fn check_issuers(lists: &[CertificateRevocationListDer]) -> anyhow::Result<()> {
    let mut issuers = HashSet::new();
    for (number, list) in (1..).zip(lists) {
        let list = OwnedCertRevocationList::from_der(list)
            .ok()
            .with_context(|| format!("list {number} cannot be read: it must be of version 2, with a CRL number"))?;
        let is_new = issuers.insert(CertRevocationList::from(list).issuer().to_vec());
        ensure!(is_new, "list {number} has the issuer of an earlier one: keep only the newest of each");
    }
    Ok(())
}

/// A session on a socket that does not block.
pub struct Session<'a> {
    socket: &'a TcpStream,
    tls: ServerConnection,
}

impl<'a> Session<'a> {
    pub fn accept(socket: &'a TcpStream, settings: Arc<ServerConfig>, intake: &Intake) -> io::Result<Self> {
        let mut session = Self { socket, tls: ServerConnection::new(settings).map_err(io::Error::other)? };
        let start = Instant::now();
        while session.tls.is_handshaking() {
            if start.elapsed() > HANDSHAKE || intake.is_stopping() {
                return Err(io::Error::other("no TLS session: the handshake did not finish"));
            }
            if session.is_readable(TICK) {
                match session.decrypt() {
                    Ok(0) => return Err(io::Error::other("no TLS session: the device closed the connection")),
                    Err(error) if error.kind() != ErrorKind::WouldBlock => {
                        let why = explain_refusal(&error).unwrap_or_else(|| error.to_string());
                        return Err(io::Error::other(format!("no TLS session: {why}")));
                    }
                    _ => {}
                }
            }
        }
        Ok(session)
    }

    /// Gives how many bytes came from the socket.
    fn decrypt(&mut self) -> io::Result<usize> {
        let length = self.tls.read_tls(&mut self.socket)?;
        let outcome = self.tls.process_new_packets();
        self.flush();
        outcome.map(|_| length).map_err(io::Error::other)
    }

    /// Writes what the socket takes at once. A broken one shows when it is read.
    fn flush(&mut self) {
        while self.tls.wants_write() && self.tls.write_tls(&mut self.socket).is_ok_and(|written| written > 0) {}
    }
}

impl Wire for Session<'_> {
    fn is_readable(&mut self, within: Duration) -> bool {
        self.flush();
        !self.tls.wants_read() || is_ready(self.socket, PollFlags::IN, within)
    }

    fn is_writable(&self, within: Duration) -> bool {
        is_ready(self.socket, PollFlags::OUT, within)
    }

    /// Each frame has its own end and checksum, so a device need not say that it closes.
    fn take(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            let progress = match self.tls.reader().read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => Ok(length),
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => break,
                Err(error) if error.kind() == ErrorKind::WouldBlock => self.decrypt().map(|_| 0),
                Err(error) => Err(error),
            };
            match progress {
                Ok(length) => filled += length,
                Err(_) if filled > 0 => break,
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }

    fn put(&mut self, bytes: &[u8]) -> usize {
        let taken = self.tls.writer().write(bytes).unwrap_or(0);
        self.flush();
        taken
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.tls.send_close_notify();
        self.flush();
    }
}
