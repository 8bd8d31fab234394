//! Ports for programs that must be told theirs before they start.

use std::net::{SocketAddr, TcpListener, TcpStream};

/// A loopback address that the kernel gives nobody else for a minute. A connection that is closed on its side leaves it
/// in TIME_WAIT, where only a program that asks for it by number gets it.
pub fn spare_address() -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
    let address = listener.local_addr().expect("it is bound");
    let _client = TcpStream::connect(address).expect("it listens");
    drop(listener.accept().expect("the client has come"));
    address
}
