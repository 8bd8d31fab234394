//! A server that speaks something other than HTTP, over TCP or TLS.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use ureq::http::Uri;

use crate::net::{CONNECT_TIMEOUT, bare_host};
use crate::tls_fault;

pub struct Remote {
    host: String,
    port: u16,
    name: ServerName<'static>,
    tls: Option<Arc<ClientConfig>>,
}

impl Remote {
    /// Parses `scheme://host[:port]`, given the plain and the TLS scheme, each with its usual port. Also says whether
    /// the URL asks for TLS, which the caller then sets with [`Remote::with_tls`].
    pub fn parse(url: &str, plain: (&str, u16), secure: (&str, u16)) -> Option<(Self, bool)> {
        let url: Uri = url.trim().parse().ok()?;
        let scheme = url.scheme_str()?;
        let authority = url.authority()?.as_str();
        let host = url.host()?;
        let (_, usual_port) = [plain, secure].into_iter().find(|(name, _)| *name == scheme)?;
        let port = if authority == host { usual_port } else { url.port_u16()? };
        let name = ServerName::try_from(bare_host(host).to_owned()).ok()?;
        let is_bare = !authority.contains('@') && url.path() == "/" && url.query().is_none();
        is_bare.then(|| (Self { host: host.to_owned(), port, name, tls: None }, scheme == secure.0))
    }

    pub fn with_tls(self, config: Arc<ClientConfig>) -> Self {
        Self { tls: Some(config), ..self }
    }

    /// Connects, and completes any handshake. Reads and writes fail after `silence`.
    pub fn connect(&self, silence: Duration) -> io::Result<Stream> {
        let mut attempt = Err(ErrorKind::AddrNotAvailable.into());
        for address in (bare_host(&self.host), self.port).to_socket_addrs()? {
            attempt = attempt.or_else(|_: io::Error| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let mut socket = attempt?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(silence))?;
        socket.set_write_timeout(Some(silence))?;
        let Some(config) = &self.tls else { return Ok(Stream::Plain(socket)) };
        let mut session = ClientConnection::new(config.clone(), self.name.clone()).map_err(io::Error::other)?;
        while session.is_handshaking() {
            session.complete_io(&mut socket).map_err(|error| {
                let why = tls_fault::explain(&error, "its CA file").unwrap_or_else(|| error.to_string());
                io::Error::other(format!("no TLS session: {why}"))
            })?;
        }
        Ok(Stream::Tls(Box::new(StreamOwned::new(session, socket))))
    }
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub enum Stream {
    Plain(TcpStream),
    Tls(Box<StreamOwned<ClientConnection, TcpStream>>),
}

impl Stream {
    pub fn socket(&self) -> &TcpStream {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => &stream.sock,
        }
    }

    fn writer(&mut self) -> &mut dyn Write {
        match self {
            Self::Plain(socket) => socket,
            Self::Tls(stream) => stream,
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(socket) => socket.read(buffer),
            Self::Tls(stream) => stream.read(buffer),
        }
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer().flush()
    }
}
