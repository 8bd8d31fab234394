//! Syslog on a Unix datagram socket.
//!
//! A datagram exists nowhere else once it is taken. So the place says that the socket is busy before any is, and a
//! start that finds it so signs that messages may have been lost.

mod message;

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::UnixDatagram;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use rustix::net::{RecvFlags, recv};
use sealtrail_protocol::content::LossCause;
use serde::{Deserialize, Serialize};

use super::pen::{Begun, Pen};
use crate::config::SyslogConfig;
use crate::status::InputStatus;
use message::Message;

const SOURCE: &str = "syslog";
/// After this long with no message, the socket is no longer busy.
const QUIET: Duration = Duration::from_millis(500);

#[derive(Default, Serialize, Deserialize)]
pub struct Syslog {
    is_busy: bool,
    /// An earlier run ended while the socket was busy, and that is still to be signed.
    was_interrupted: bool,
    #[serde(skip)]
    listener: Option<Listener>,
    #[serde(skip)]
    has_changed: bool,
}

struct Listener {
    socket: UnixDatagram,
    path: PathBuf,
    zone: TimeZone,
    /// What is left of a long message.
    rest: Option<(Message, Begun)>,
    heard: Instant,
}

impl Syslog {
    pub fn open(&mut self, config: Option<&SyslogConfig>) -> Result<()> {
        self.was_interrupted |= std::mem::take(&mut self.is_busy);
        let Some(SyslogConfig { socket: path }) = config else { return Ok(()) };
        let socket = bind(path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let (zone, heard) = (TimeZone::system(), Instant::now());
        self.listener = Some(Listener { socket, path: path.clone(), zone, rest: None, heard });
        Ok(())
    }

    /// Returns whether the socket has become busy, which must be committed before it is read.
    pub fn prepare(&mut self, now: Instant) -> bool {
        let Some(listener) = &self.listener else { return false };
        let was_busy = self.is_busy;
        let is_recent = was_busy && now.saturating_duration_since(listener.heard) < QUIET;
        self.is_busy = is_recent || listener.rest.is_some() || listener.next_length().is_some();
        self.has_changed |= self.is_busy != was_busy;
        self.is_busy && !was_busy
    }

    pub fn sign_next(&mut self, pen: &mut Pen, now: Instant) -> Result<bool> {
        if std::mem::take(&mut self.was_interrupted) {
            return pen.lost(SOURCE, LossCause::Stopped).map(|()| true);
        }
        let Some(listener) = self.listener.as_mut().filter(|_| self.is_busy) else { return Ok(false) };
        let Some((mut message, mut begun)) = listener.rest.take().or_else(|| Some((listener.receive()?, None))) else {
            return Ok(false);
        };
        let signed = pen.write(&message.source, message.heading, &mut begun, &message.text)?;
        message.text.drain(..signed);
        (listener.rest, listener.heard) = ((!message.text.is_empty()).then_some((message, begun)), now);
        Ok(true)
    }

    /// From here on a sender gets an error, and what is queued can still be read.
    pub fn shut(&mut self) {
        if let Some(listener) = &self.listener {
            _ = listener.socket.shutdown(Shutdown::Read);
            _ = fs::remove_file(&listener.path);
        }
    }

    /// All that the shut socket held has been signed.
    pub fn end(&mut self) {
        self.is_busy = false;
    }

    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.listener.as_ref()?.socket.as_fd())
    }

    pub fn status(&self) -> Option<InputStatus> {
        let unread_bytes = self.listener.as_ref()?.next_length().unwrap_or(0) as u64;
        Some(InputStatus { source: SOURCE.into(), unread_bytes, ..InputStatus::default() })
    }
}

impl Listener {
    fn next_length(&self) -> Option<usize> {
        recv(&self.socket, &mut [0u8; 0], RecvFlags::PEEK | RecvFlags::TRUNC).ok().map(|(_, length)| length)
    }

    fn receive(&self) -> Option<Message> {
        let mut datagram = vec![0; self.next_length()?];
        self.socket.recv(&mut datagram).ok()?;
        Some(Message::parse(&datagram, &self.zone))
    }
}

/// Takes the place of a socket on which nobody listens any more, and of nothing else.
fn bind(path: &Path) -> Result<UnixDatagram> {
    if let Ok(found) = path.symlink_metadata() {
        ensure!(found.file_type().is_socket(), "something else has that name");
        let is_dead = UnixDatagram::unbound()?.connect(path).is_err_and(|it| it.kind() == ErrorKind::ConnectionRefused);
        ensure!(is_dead, "another program is listening there");
        fs::remove_file(path)?;
    }
    let socket = UnixDatagram::bind(path)?;
    socket.set_nonblocking(true)?;
    // As with /dev/log, its folder decides who may log.
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok(socket)
}
