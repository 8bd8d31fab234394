//! The C signer on storage, a link and a clock that are written in Rust. Each call is the one in `sealtrail.h`.
use crate::{Status, ffi};
use std::{
    ffi::{CStr, c_int, c_void},
    io, ptr,
    ptr::NonNull,
    slice,
};
use zeroize::Zeroizing;

/// How a device knows, after a power cut, which entry was its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// Only a clean stop is recorded
    Pipe = 1,
    /// Storage is marked before each entry is sent
    Tally = 2,
    /// Each entry is stored, and sent until a gateway acknowledges it
    Outbox = 3,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Keys = 0,
    Outbox = 1,
}

/// The shape of a storage region, as in `sealtrail_medium`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Geometry {
    pub size: usize,
    pub erase_size: usize,
    pub write_size: u8,
    pub erase_value: u8,
    pub bit_programmable: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub mode: Mode,
    pub keys: Geometry,
    pub outbox: Option<Geometry>,
    pub noisy_link: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Time {
    pub milliseconds: u64,
    pub is_unix: bool,
}

/// How far a message in parts has got: `sealtrail_parts`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Parts {
    pub first: u32,
    pub count: u16,
}

/// How far a pipe's key has got: `st_progress`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub(crate) struct Progress {
    pub device_id: [u8; 16],
    pub epoch_length: u32,
    pub index_limit: u32,
    pub next: u32,
    last: u32,
}

impl Progress {
    pub fn last(&self) -> Option<u32> {
        Some(self.last).filter(|last| *last != u32::MAX)
    }
}

/// Raw storage. A panic in a method aborts the process, as it would unwind through C.
pub trait Storage {
    fn read(&mut self, region: Region, offset: usize, bytes: &mut [u8]) -> io::Result<()>;
    fn program(&mut self, region: Region, offset: usize, bytes: &[u8]) -> io::Result<()>;
    fn erase(&mut self, region: Region, offset: usize, length: usize) -> io::Result<()>;
}

/// The rest of `sealtrail_port`.
pub trait Port: Storage {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()>;
    fn flush(&mut self) -> io::Result<()>;
    fn now(&mut self) -> Time;
}

/// All that the C code points at. It stays at one address, and is reached only through a raw pointer.
struct Pinned<P> {
    port: P,
    failure: Option<io::Error>,
}

impl<P> Pinned<P> {
    /// Runs a callback, and keeps its error, which C cannot carry.
    ///
    /// # Safety
    /// `context` points at a live `Pinned<P>` that nothing else is using.
    unsafe fn call(context: *mut c_void, action: impl FnOnce(&mut P) -> io::Result<()>) -> c_int {
        // SAFETY: as above.
        let pinned = unsafe { &mut *context.cast::<Self>() };
        action(&mut pinned.port).map_err(|error| pinned.failure = Some(error)).is_err().into()
    }
}

const fn region(outbox: bool) -> Region {
    if outbox { Region::Outbox } else { Region::Keys }
}

// SAFETY, for each callback: the C code passes back the context that it was given, and buffers of the stated length.
unsafe extern "C" fn read<S: Storage, const OUTBOX: bool>(c: *mut c_void, at: usize, to: *mut u8, n: usize) -> c_int {
    unsafe {
        to.write_bytes(0, n);
        Pinned::<S>::call(c, |s| s.read(region(OUTBOX), at, slice::from_raw_parts_mut(to, n)))
    }
}

unsafe extern "C" fn program<S: Storage, const OUTBOX: bool>(
    c: *mut c_void,
    at: usize,
    b: *const u8,
    n: usize,
) -> c_int {
    unsafe { Pinned::<S>::call(c, |s| s.program(region(OUTBOX), at, slice::from_raw_parts(b, n))) }
}

unsafe extern "C" fn erase<S: Storage, const OUTBOX: bool>(c: *mut c_void, at: usize, n: usize) -> c_int {
    unsafe { Pinned::<S>::call(c, |s| s.erase(region(OUTBOX), at, n)) }
}

unsafe extern "C" fn send<P: Port>(c: *mut c_void, bytes: *const u8, n: usize) -> c_int {
    unsafe { Pinned::<P>::call(c, |p| p.send(slice::from_raw_parts(bytes, n))) }
}

unsafe extern "C" fn flush<P: Port>(c: *mut c_void) -> c_int {
    unsafe { Pinned::<P>::call(c, P::flush) }
}

unsafe extern "C" fn now<P: Port>(c: *mut c_void, milliseconds: *mut u64) -> bool {
    let time = unsafe { (*c.cast::<Pinned<P>>()).port.now() };
    unsafe { milliseconds.write(time.milliseconds) };
    time.is_unix
}

fn medium<S: Storage, const OUTBOX: bool>(context: *mut Pinned<S>, geometry: Geometry) -> ffi::Medium {
    ffi::Medium {
        context: context.cast(),
        read: read::<S, OUTBOX>,
        program: program::<S, OUTBOX>,
        erase: erase::<S, OUTBOX>,
        size: geometry.size,
        erase_size: geometry.erase_size,
        write_size: geometry.write_size,
        erase_value: geometry.erase_value,
        bit_programmable: geometry.bit_programmable,
    }
}

/// Lends storage to the C code as a key region, for the length of one call.
pub(crate) fn with_medium<S: Storage, T>(storage: S, geometry: Geometry, call: impl FnOnce(&ffi::Medium) -> T) -> T {
    let mut pinned = Pinned { port: storage, failure: None };
    call(&medium::<S, false>(&raw mut pinned, geometry))
}

struct Owned<P> {
    pinned: Pinned<P>,
    keys: Option<ffi::Medium>,
    outbox: Option<ffi::Medium>,
    port: Option<ffi::Port>,
}

/// A signer. Dropping it is a power cut: it wipes its RAM and writes nothing.
pub struct Device<P: Port> {
    parts: NonNull<Owned<P>>,
    state: Zeroizing<Vec<u64>>,
}

// SAFETY: the pointers lead only to memory that the device owns, and the C code has no other state.
unsafe impl<P: Port + Send> Send for Device<P> {}

impl<P: Port> Device<P> {
    /// A signer that has not started.
    pub fn new(port: P, layout: Layout) -> Self {
        let parts = Owned { pinned: Pinned { port, failure: None }, keys: None, outbox: None, port: None };
        let parts = NonNull::from(Box::leak(Box::new(parts)));
        let raw = parts.as_ptr();
        // SAFETY: `raw` is live until the drop, and these fields are not written again.
        unsafe {
            let context = &raw mut (*raw).pinned;
            let keys = (*raw).keys.insert(medium::<P, false>(context, layout.keys));
            (*raw).outbox = layout.outbox.map(|geometry| medium::<P, true>(context, geometry));
            (*raw).port = Some(ffi::Port {
                mode: layout.mode as u8,
                keys,
                outbox: (*raw).outbox.as_ref().map_or(ptr::null(), ptr::from_ref),
                context: context.cast(),
                send: send::<P>,
                flush: flush::<P>,
                now: now::<P>,
                wait_for_power: None,
                noisy_link: layout.noisy_link,
            });
        }
        Self { parts, state: Zeroizing::new(vec![0; ffi::st_size_of_signer.div_ceil(size_of::<u64>())]) }
    }

    pub(crate) fn lock_state(&self) {
        crate::memory::lock(&self.state);
    }

    pub fn port(&mut self) -> &mut P {
        &mut self.pinned().port
    }

    /// The port's error behind the last `STORAGE` or `LINK` status.
    pub fn take_failure(&mut self) -> Option<io::Error> {
        self.pinned().failure.take()
    }

    fn pinned(&mut self) -> &mut Pinned<P> {
        // SAFETY: the C code uses it only during a call, which also borrows `self`.
        unsafe { &mut (*self.parts.as_ptr()).pinned }
    }

    pub(crate) fn signer(&mut self) -> *mut ffi::Signer {
        self.state.as_mut_ptr().cast()
    }

    // SAFETY, for every call below: the state is as large and as aligned as a `sealtrail_signer`, and is either zero,
    // which the C code takes as not started, or was set by `sealtrail_start` with a port that is still alive.
    fn call(&mut self, function: unsafe extern "C" fn(*mut ffi::Signer) -> u8) -> Result<(), Status> {
        Status::check(unsafe { function(self.signer()) })
    }

    fn c_port(&self) -> *const ffi::Port {
        unsafe { (*self.parts.as_ptr()).port.as_ref() }.map_or(ptr::null(), ptr::from_ref)
    }

    pub fn start(&mut self) -> Result<(), Status> {
        Status::check(unsafe { ffi::sealtrail_start(self.signer(), self.c_port()) })
    }

    /// Before the start. It first writes `last` as the stop note.
    pub(crate) fn progress(&mut self, last: Option<u32>) -> Result<Progress, Status> {
        let mut progress = Progress::default();
        Status::check(unsafe { ffi::st_key_progress(self.c_port(), last.unwrap_or(u32::MAX), &mut progress) })?;
        Ok(progress)
    }

    pub fn log(&mut self, severity: u8, payload: &[u8]) -> Result<(), Status> {
        let length = u16::try_from(payload.len()).map_err(|_| Status::ARGUMENT)?;
        Status::check(unsafe { ffi::sealtrail_log(self.signer(), severity, payload.as_ptr(), length) })
    }

    pub fn log_sourced(&mut self, severity: u8, payload: &[u8]) -> Result<(), Status> {
        let length = u16::try_from(payload.len()).map_err(|_| Status::ARGUMENT)?;
        Status::check(unsafe { ffi::sealtrail_log_sourced(self.signer(), severity, payload.as_ptr(), length) })
    }

    pub fn log_part(&mut self, parts: &mut Parts, severity: u8, flags: u8, buffer: &mut [u8]) -> Result<(), Status> {
        let length = u16::try_from(buffer.len()).map_err(|_| Status::ARGUMENT)?;
        let buffer = buffer.as_mut_ptr();
        Status::check(unsafe { ffi::sealtrail_log_part(self.signer(), parts, severity, flags, buffer, length) })
    }

    pub fn lost(&mut self, cause: u8, count: u32, source: &CStr) -> Result<(), Status> {
        Status::check(unsafe { ffi::sealtrail_lost(self.signer(), cause, count, source.as_ptr()) })
    }

    pub fn boot(&mut self, reset_causes: u32, version: &CStr, hash: &[u8]) -> Result<(), Status> {
        let length = u8::try_from(hash.len()).map_err(|_| Status::ARGUMENT)?;
        let version = version.as_ptr();
        Status::check(unsafe { ffi::sealtrail_boot(self.signer(), reset_causes, version, hash.as_ptr(), length) })
    }

    pub fn dropped(&mut self, count: u32) -> Result<(), Status> {
        Status::check(unsafe { ffi::sealtrail_dropped(self.signer(), count) })
    }

    pub fn receive(&mut self, bytes: &[u8]) -> Result<(), Status> {
        Status::check(unsafe { ffi::sealtrail_receive(self.signer(), bytes.as_ptr(), bytes.len()) })
    }

    pub fn unacknowledged(&mut self) -> bool {
        unsafe { ffi::sealtrail_unacknowledged(self.signer()) }
    }

    /// Whether there was a frame to send.
    pub fn transmit(&mut self) -> Result<bool, Status> {
        const IDLE: Status = Status(1);
        match self.call(ffi::sealtrail_transmit) {
            Err(IDLE) => Ok(false),
            other => other.map(|()| true),
        }
    }

    pub fn resend(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_resend)
    }

    pub fn prepare(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_prepare)
    }

    pub fn heartbeat(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_heartbeat)
    }

    pub fn flush(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_flush)
    }

    pub fn stop(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_stop)
    }

    pub fn close(&mut self) -> Result<(), Status> {
        self.call(ffi::sealtrail_close)
    }
}

impl<P: Port> Drop for Device<P> {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::leak`, and the C code is not called again.
        drop(unsafe { Box::from_raw(self.parts.as_ptr()) });
    }
}
