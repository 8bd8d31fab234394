//! `sealtrail.h` and `sealtrail_posix.h`, as Rust sees them.
use std::ffi::{c_char, c_int, c_void};

#[repr(C)]
pub struct Medium {
    pub context: *mut c_void,
    pub read: unsafe extern "C" fn(*mut c_void, usize, *mut u8, usize) -> c_int,
    pub program: unsafe extern "C" fn(*mut c_void, usize, *const u8, usize) -> c_int,
    pub erase: unsafe extern "C" fn(*mut c_void, usize, usize) -> c_int,
    pub size: usize,
    pub erase_size: usize,
    pub write_size: u8,
    pub erase_value: u8,
    pub bit_programmable: bool,
}

#[repr(C)]
pub struct Port {
    pub mode: u8,
    pub keys: *const Medium,
    pub outbox: *const Medium,
    pub context: *mut c_void,
    pub send: unsafe extern "C" fn(*mut c_void, *const u8, usize) -> c_int,
    pub flush: unsafe extern "C" fn(*mut c_void) -> c_int,
    pub now: unsafe extern "C" fn(*mut c_void, *mut u64) -> bool,
    pub wait_for_power: Option<unsafe extern "C" fn(*mut c_void)>,
    pub noisy_link: bool,
}

#[repr(C)]
pub struct Factory {
    pub device_id: [u8; 16],
    pub scheme: u8,
    pub suite: u8,
    pub shares: u8,
    pub mode: u8,
    pub epoch_length: u32,
    pub index_limit: u32,
    pub seeds: *const u8,
    pub fixed_key: *const u8,
}

#[repr(C)]
pub struct PosixKey {
    pub medium: Medium,
    pub fd: c_int,
    pub error: c_int,
}

/// `sealtrail_signer`, whose fields are private.
pub type Signer = c_void;

pub const EXPLANATION_SIZE: usize = 128;

unsafe extern "C" {
    pub safe static st_size_of_signer: usize;

    pub fn sealtrail_start(signer: *mut Signer, port: *const Port) -> u8;
    pub fn sealtrail_log(signer: *mut Signer, severity: u8, payload: *const u8, length: u16) -> u8;
    pub fn sealtrail_log_sourced(signer: *mut Signer, severity: u8, payload: *const u8, length: u16) -> u8;
    pub fn sealtrail_log_part(
        signer: *mut Signer,
        parts: *mut crate::device::Parts,
        severity: u8,
        flags: u8,
        buffer: *mut u8,
        length: u16,
    ) -> u8;
    pub fn sealtrail_lost(signer: *mut Signer, cause: u8, count: u32, source: *const c_char) -> u8;
    pub fn sealtrail_boot(signer: *mut Signer, causes: u32, version: *const c_char, hash: *const u8, length: u8) -> u8;
    pub fn sealtrail_prepare(signer: *mut Signer) -> u8;
    pub fn sealtrail_heartbeat(signer: *mut Signer) -> u8;
    pub fn sealtrail_dropped(signer: *mut Signer, count: u32) -> u8;
    pub fn sealtrail_flush(signer: *mut Signer) -> u8;
    pub fn sealtrail_stop(signer: *mut Signer) -> u8;
    pub fn sealtrail_close(signer: *mut Signer) -> u8;
    pub fn sealtrail_transmit(signer: *mut Signer) -> u8;
    pub fn sealtrail_receive(signer: *mut Signer, bytes: *const u8, length: usize) -> u8;
    pub fn sealtrail_resend(signer: *mut Signer) -> u8;
    pub fn sealtrail_unacknowledged(signer: *const Signer) -> bool;
    pub fn sealtrail_explain(status: u8, text: *mut c_char, size: usize) -> *mut c_char;
    pub fn sealtrail_slot_size(keys: *const Medium, factory: *const Factory) -> u32;
    pub fn sealtrail_format(keys: *const Medium, factory: *const Factory) -> u8;
    /// From `scheme.h`. A factory begins with its identity.
    pub fn st_esem_table_entry(entry: *mut u8, seeds: *const u8, identity: *const Factory, share: u8, position: u16);

    pub fn st_key_progress(port: *const Port, last: u32, progress: *mut crate::device::Progress) -> u8;

    pub fn sealtrail_posix_open(key: *mut PosixKey, path: *const c_char) -> c_int;
    pub fn sealtrail_posix_close(key: *mut PosixKey);
    pub fn sealtrail_posix_now(context: *mut c_void, milliseconds: *mut u64) -> bool;
}

#[cfg(test)]
mod tests {
    use super::*;

    unsafe extern "C" {
        safe static st_sizes_of_public: [usize; 4];
    }

    #[test]
    fn structures_are_as_large_as_in_c() {
        let ours = [size_of::<Medium>(), size_of::<Port>(), size_of::<Factory>(), size_of::<PosixKey>()];
        assert_eq!(ours, st_sizes_of_public);
    }
}
