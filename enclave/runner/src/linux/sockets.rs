//! All that the enclave can reach: the host's sockets, and standard error for a last word.

use std::future::{Future, ready};
use std::io;
use std::os::fd::{FromRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::pin::Pin;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};
use enclave_runner::stream_router::{AsyncListener, AsyncStream, StreamRouter};

type Opening<'a, T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send + 'a>>;

/// Gives the enclave one of the host's sockets each time that it connects, whatever address it names.
pub struct Sockets(Mutex<Vec<UnixStream>>);

impl Sockets {
    pub fn inherit(descriptors: &[RawFd]) -> Result<Self> {
        let mut sockets = Vec::new();
        for (position, &descriptor) in descriptors.iter().enumerate() {
            // SAFETY: F_GETFD only asks whether the descriptor is open.
            let open = unsafe { libc::fcntl(descriptor, libc::F_GETFD) } >= 0;
            ensure!(
                open && !descriptors[..position].contains(&descriptor),
                "descriptor {descriptor} is closed or repeated"
            );
            // SAFETY: the descriptor is open, and was left to this process for this use alone.
            let socket = unsafe { UnixStream::from_raw_fd(descriptor) };
            socket.set_nonblocking(true).with_context(|| format!("descriptor {descriptor} is not a socket"))?;
            sockets.push(socket);
        }
        Ok(Self(Mutex::new(sockets)))
    }

    fn take(&self) -> io::Result<Box<dyn AsyncStream>> {
        let socket =
            self.0.lock().ok().and_then(|mut sockets| sockets.pop()).ok_or(io::ErrorKind::ConnectionRefused)?;
        Ok(Box::new(tokio::net::UnixStream::from_std(socket)?))
    }
}

impl StreamRouter for Sockets {
    fn basic_streams(&self) -> Vec<Box<dyn AsyncStream>> {
        let errors = tokio::io::join(tokio::io::empty(), tokio::io::stderr());
        vec![Box::new(tokio::io::empty()), Box::new(tokio::io::empty()), Box::new(errors)]
    }

    fn connect_stream<'a>(
        &'a self,
        _address: &'a str,
        _local: Option<&'a mut String>,
        _peer: Option<&'a mut String>,
    ) -> Opening<'a, Box<dyn AsyncStream>> {
        Box::pin(async { self.take() })
    }

    fn bind_stream<'a>(
        &'a self,
        _address: &'a str,
        _local: Option<&'a mut String>,
    ) -> Opening<'a, Box<dyn AsyncListener>> {
        Box::pin(ready(Err(io::ErrorKind::PermissionDenied.into())))
    }
}
