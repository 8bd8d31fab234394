//! Loopback ports for programs that must be told theirs before they start, or that come back on the same one.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

/// A free port that the kernel gives nobody else while this lives. It refuses connections until a server that asks for
/// it by number, with SO_REUSEADDR, listens there.
pub struct HeldPort {
    pub address: SocketAddr,
    _socket: Socket,
}

impl HeldPort {
    pub fn new() -> io::Result<Self> {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        socket.set_reuse_address(true)?;
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into())?;
        let address = socket.local_addr()?.as_socket().ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { address, _socket: socket })
    }
}

#[cfg(test)]
mod tests {
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn a_held_port_serves_whoever_names_it_and_is_never_handed_out() {
        let held: Vec<_> = (0..100).map(|_| HeldPort::new().unwrap()).collect();
        for port in &held {
            assert!(TcpStream::connect(port.address).is_err());
            let _server = TcpListener::bind(port.address).unwrap();
            assert!(TcpStream::connect(port.address).is_ok());
        }
        // Were they let go, about thirty of these would be among them.
        for _ in 0..2000 {
            let other = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
            assert!(held.iter().all(|port| port.address != other));
        }
    }
}
