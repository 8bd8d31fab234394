//! RFC 5424 messages over TCP (RFC 6587) or TLS (RFC 5425).
//!
//! Syslog has no acknowledgement, and a write that succeeds proves nothing. So each page has a connection of its own,
//! which we close first: a receiver that then closes cleanly has read every byte, where one that died or left bytes
//! unread resets it.

use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use anyhow::Context;
use sealtrail_api::event::Event;
use sealtrail_client::net::{self, Remote, Stream};

use super::config::Framing;
use super::{ConfigError, SILENCE, SinkConfig, Transport};
use crate::Format;
use crate::describe::{Describe, rfc3339};

const LOCAL0: u8 = 16;
/// Under rsyslog's default of 8,096. rsyslog reads what is past its limit as a new message, which a payload could forge.
const MESSAGE_BYTES: usize = 8000;
/// What RFC 5425 has every receiver take.
const LEAST_MESSAGE_BYTES: usize = 2048;

pub struct Syslog {
    receiver: Remote,
    format: Format,
    framing: Framing,
    facility: u8,
    message_bytes: usize,
}

impl Syslog {
    pub fn new(config: &SinkConfig) -> Result<Self, ConfigError> {
        let (receiver, secure) = Remote::parse(&config.url, ("tcp", 514), ("tls", 6514))
            .ok_or_else(|| config.wrong("url", "it must look like tcp://host:514 or tls://host:6514"))?;
        let facility = config.facility.unwrap_or(LOCAL0);
        if facility > 23 {
            return Err(config.wrong("facility", "it must be from 0 to 23"));
        }
        let message_bytes = config.max_message_bytes.unwrap_or(MESSAGE_BYTES);
        if message_bytes < LEAST_MESSAGE_BYTES {
            return Err(config.wrong("max_message_bytes", format!("it must be at least {LEAST_MESSAGE_BYTES}")));
        }
        if !secure && (config.ca_file.is_some() || config.cert_file.is_some() || config.key_file.is_some()) {
            return Err(config.wrong("url", "certificates are set, so it must begin with tls://"));
        }
        let receiver = if secure { receiver.with_tls(tls(config)?) } else { receiver };
        let framing = config.framing.unwrap_or(Framing::OctetCounting);
        Ok(Self { receiver, format: config.format(), framing, facility, message_bytes })
    }

    fn frame(&self, event: &Event) -> String {
        let priority = usize::from(self.facility) * 8 + event.body.severity();
        let time = rfc3339(event.time);
        let event_type = event.body.event_type();
        let header = format!("<{priority}>1 {time} {} sealtrail - {event_type} - ", host_name(event));
        let body = self.format.render_within(event, self.message_bytes - header.len());
        match self.framing {
            Framing::OctetCounting => format!("{} {header}{body}", header.len() + body.len()),
            Framing::Newline => format!("{header}{body}\n"),
        }
    }

    fn send(&self, bytes: &[u8]) -> io::Result<()> {
        let mut stream = self.receiver.connect(SILENCE)?;
        stream.write_all(bytes)?;
        if let Stream::Tls(stream) = &mut stream {
            stream.conn.send_close_notify();
        }
        stream.flush()?;
        await_close(&mut stream)
    }
}

impl Transport for Syslog {
    fn deliver(&mut self, events: &[Event], _stop: &AtomicBool) -> anyhow::Result<usize> {
        let bytes: String = events.iter().map(|event| self.frame(event)).collect();
        self.send(bytes.as_bytes()).with_context(|| format!("cannot deliver to {}", self.receiver))?;
        Ok(events.len())
    }
}

/// Closes our side, and succeeds once the receiver has taken all of it and closed its own.
fn await_close(stream: &mut Stream) -> io::Result<()> {
    let unconfirmed = || io::Error::new(ErrorKind::TimedOut, "the receiver did not read to the end and close");
    stream.socket().shutdown(Shutdown::Write)?;
    match stream.read(&mut [0]) {
        Ok(0) => {}
        Ok(_) => return Err(io::Error::other("the receiver answered, which a syslog server of this kind does not")),
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => {} // Many close without a TLS close_notify.
        Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(unconfirmed()),
        Err(error) => return Err(error),
    }
    // Its close may have set out before our bytes arrived. The connection ends when they are acknowledged or reset.
    let start = Instant::now();
    while stream.socket().peer_addr().is_ok() {
        if start.elapsed() > SILENCE {
            return Err(unconfirmed());
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    stream.socket().take_error()?.map_or(Ok(()), Err)
}

fn tls(config: &SinkConfig) -> Result<Arc<rustls::ClientConfig>, ConfigError> {
    let ca = config.ca_file.as_deref();
    let anonymous = net::tls(ca, None).map_err(|why| config.wrong("ca_file", why))?;
    match (config.cert_file.as_deref(), config.key_file.as_deref()) {
        (None, None) => Ok(anonymous),
        (Some(cert), Some(key)) => net::tls(ca, Some((cert, key))).map_err(|why| config.wrong("cert_file", why)),
        _ => Err(config.wrong("cert_file", "it and `key_file` go together")),
    }
}

/// The device's name if it reads as a host's, and else its id. Receivers build file names from this field.
pub(super) fn host_name(event: &Event) -> &str {
    let is_plain = |name: &&str| {
        name.len() <= 255
            && name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    };
    let names = event.body.device().into_iter().flat_map(|device| [device.name.as_str(), device.id.as_str()]);
    names.into_iter().find(is_plain).unwrap_or("sealtrail")
}
