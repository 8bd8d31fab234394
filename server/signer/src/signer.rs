use crate::{
    Error, MAX_PAYLOAD, Status,
    device::{Device, Layout, Mode, Port, Region, Storage, Time},
    ffi,
    key_file::KeyFile,
};
use std::{
    ffi::CString,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    ptr,
};

/// Signs with a key file, and writes frames to `W`, through a buffer of its own.
///
/// `W::flush` is called before the key file says that entries were released, so it is the place for an fsync. End with
/// [`Signer::stop`] or [`Signer::close`]: a drop is an unclean stop, after which an audit shows `possibly_lost`.
pub struct Signer<W: Write> {
    device: Device<Pipe<W>>,
    path: PathBuf,
}

impl<W: Write> Signer<W> {
    /// Locks the key, and opens a new epoch.
    pub fn open(path: impl AsRef<Path>, out: W) -> Result<Self, Error> {
        let mut signer = Self::unstarted(path.as_ref(), out)?;
        signer.call(Device::start)?;
        Ok(signer)
    }

    pub(crate) fn unstarted(path: &Path, out: W) -> Result<Self, Error> {
        let key = KeyFile::open(path)?;
        let layout = Layout { mode: Mode::Pipe, keys: key.geometry(), outbox: None, noisy_link: false };
        let device = Device::new(Pipe { key, out: BufWriter::with_capacity(1 << 16, out), time: None }, layout);
        device.lock_state();
        Ok(Self { device, path: path.into() })
    }

    pub(crate) fn out(&mut self) -> &mut W {
        self.device.port().out.get_mut()
    }

    /// Signs one entry. The severity is syslog's, from 0 (emergency) to 7 (debug).
    pub fn log(&mut self, severity: u8, payload: &[u8]) -> Result<(), Error> {
        if severity > 7 {
            return Err(Error::Severity(severity));
        }
        if payload.len() > MAX_PAYLOAD {
            return Err(Error::TooLong(payload.len()));
        }
        self.call(|device| device.log(severity, payload))
    }

    pub fn heartbeat(&mut self) -> Result<(), Error> {
        self.call(Device::heartbeat)
    }

    /// Signs a count of entries that the caller lost.
    pub fn dropped(&mut self, count: u32) -> Result<(), Error> {
        self.call(|device| device.dropped(count))
    }

    /// Signs that an unknown amount of a source's input was lost. The causes are those of `docs/protocol.md`.
    pub fn lost(&mut self, cause: u8, source: &str) -> Result<(), Error> {
        let source = CString::new(source).map_err(|_| Status::ARGUMENT)?;
        self.call(|device| device.lost(cause, 0, &source))
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        self.call(Device::flush)
    }

    /// Flushes, and records the exact last index.
    pub fn stop(mut self) -> Result<(), Error> {
        self.call(Device::stop)
    }

    /// Signs a close entry and erases the seeds: the key never signs again.
    pub fn close(mut self) -> Result<(), Error> {
        self.call(Device::close)
    }

    pub(crate) fn call<T>(&mut self, call: impl FnOnce(&mut Device<Pipe<W>>) -> Result<T, Status>) -> Result<T, Error> {
        call(&mut self.device).map_err(|status| self.explain(status))
    }

    /// Gives what the call signs this time, if an entry can hold it, in place of the clock's.
    pub(crate) fn call_at(
        &mut self,
        time: Option<u64>,
        call: impl FnOnce(&mut Device<Pipe<W>>) -> Result<(), Status>,
    ) -> Result<(), Error> {
        self.device.port().time = time.filter(|time| time >> 48 == 0);
        let result = self.call(call);
        self.device.port().time = None;
        result
    }

    fn explain(&mut self, status: Status) -> Error {
        let path = self.path.clone();
        let failure = self.device.take_failure();
        match status {
            Status::LINK => Error::Output(failure.unwrap_or_else(|| io::Error::other("an earlier write failed"))),
            Status::STORAGE => {
                Error::Storage(path, failure.unwrap_or_else(|| io::Error::other("it does not hold what was written")))
            }
            Status::NO_KEY if !self.device.port().key.looks_like_a_key() => Error::Foreign(path),
            Status::NO_KEY | Status::DAMAGED | Status::LAYOUT => Error::Damaged(path),
            Status::MODE => Error::Foreign(path),
            Status::VERSION | Status::SCHEME | Status::SUITE => Error::Newer(path),
            Status::CLOSED => Error::Closed(path),
            Status::EXHAUSTED => Error::Exhausted(path),
            other => Error::Signer(other),
        }
    }
}

pub(crate) struct Pipe<W: Write> {
    // Dropped in this order, so that the key stays locked until the last byte is written.
    out: BufWriter<W>,
    key: KeyFile,
    time: Option<u64>,
}

impl<W: Write> Storage for Pipe<W> {
    fn read(&mut self, _: Region, offset: usize, bytes: &mut [u8]) -> io::Result<()> {
        self.key.read(offset, bytes)
    }

    fn program(&mut self, _: Region, offset: usize, bytes: &[u8]) -> io::Result<()> {
        self.key.program(offset, bytes)
    }

    fn erase(&mut self, _: Region, offset: usize, length: usize) -> io::Result<()> {
        self.key.erase(offset, length)
    }
}

impl<W: Write> Port for Pipe<W> {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn now(&mut self) -> Time {
        if let Some(milliseconds) = self.time {
            return Time { milliseconds, is_unix: true };
        }
        let mut milliseconds = 0;
        // SAFETY: the clock takes no context.
        let is_unix = unsafe { ffi::sealtrail_posix_now(ptr::null_mut(), &mut milliseconds) };
        Time { milliseconds, is_unix }
    }
}
