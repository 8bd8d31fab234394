//! The calls of `sealtrail_datagram.h`.
use crate::{
    Status,
    device::{Device, Port},
    ffi,
};
use std::ptr;

/// `sealtrail_datagram_link`, with more than enough room for its private fields.
#[repr(C)]
struct State {
    key: *const u8,
    resend_ms: u32,
    private: [u64; 8],
}

unsafe extern "C" {
    safe static st_size_of_datagram_link: usize;

    fn sealtrail_next_datagram(
        signer: *mut ffi::Signer,
        link: *mut State,
        now_ms: u32,
        datagram: *mut u8,
        mtu: usize,
        length: *mut usize,
    ) -> u8;
    fn sealtrail_take_datagram(signer: *mut ffi::Signer, link: *mut State, datagram: *const u8, length: usize) -> u8;
}

/// Make a new one for each start of its device.
pub struct DatagramLink {
    key: Option<[u8; 16]>,
    state: State,
}

impl DatagramLink {
    pub fn new(key: Option<[u8; 16]>, resend_ms: u32) -> Self {
        assert!(st_size_of_datagram_link <= size_of::<State>());
        Self { key, state: State { key: ptr::null(), resend_ms, private: [0; 8] } }
    }

    /// The pointer lasts until `self` moves.
    fn state(&mut self) -> *mut State {
        self.state.key = self.key.as_ref().map_or(ptr::null(), |key| key.as_ptr());
        &raw mut self.state
    }

    /// `None` if there is nothing to send for now.
    pub fn next<P: Port>(
        &mut self,
        device: &mut Device<P>,
        now_ms: u32,
        mtu: usize,
    ) -> Result<Option<Vec<u8>>, Status> {
        const IDLE: u8 = 1;
        let (mut datagram, mut length) = (vec![0; mtu], 0);
        // SAFETY: the signer is as for every call on a device, and the buffer holds `mtu` bytes.
        let status = unsafe {
            sealtrail_next_datagram(device.signer(), self.state(), now_ms, datagram.as_mut_ptr(), mtu, &raw mut length)
        };
        datagram.truncate(length);
        if status == IDLE { Ok(None) } else { Status::check(status).map(|()| Some(datagram)) }
    }

    pub fn take<P: Port>(&mut self, device: &mut Device<P>, datagram: &[u8]) -> Result<(), Status> {
        // SAFETY: as above.
        Status::check(unsafe {
            sealtrail_take_datagram(device.signer(), self.state(), datagram.as_ptr(), datagram.len())
        })
    }
}
