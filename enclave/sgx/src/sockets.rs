//! Takes the host's calls, one thread for each of its sockets.

use std::net::{Ipv4Addr, TcpStream};
use std::{process, thread};

use sealtrail_comc::Enclave;
use sealtrail_comc::boundary::{MAX_CALL, SOCKETS};
use sealtrail_comc::wire::{read_frame, write_frame};

pub fn serve(enclave: &Enclave) {
    thread::scope(|threads| {
        for _ in 1..SOCKETS {
            threads.spawn(|| take_calls(enclave));
        }
        take_calls(enclave)
    })
}

/// A socket ends only when the host has gone, and then so does the enclave.
fn take_calls(enclave: &Enclave) -> ! {
    // The runner ignores the address and gives one of the host's sockets: no network is involved.
    if let Ok(mut socket) = TcpStream::connect((Ipv4Addr::UNSPECIFIED, 0)) {
        while let Ok(call) = read_frame(&mut socket, MAX_CALL) {
            if write_frame(&mut socket, &enclave.call(&call)).is_err() {
                break;
            }
        }
    }
    process::exit(0)
}
