//! A loopback port that stays one test's own, even while nothing listens on it.

use std::net::{Ipv4Addr, SocketAddr};

use socket2::{Domain, Socket, Type};

/// The kernel gives a bound port to nobody who asks for a free one. Since this socket never listens,
/// another with `SO_REUSEADDR` that names the port may.
pub struct Port {
    pub number: u16,
    _bound: Socket,
}

impl Port {
    pub fn reserve() -> Self {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None).expect("a socket");
        socket.set_reuse_address(true).expect("an option of every socket");
        socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, 0)).into()).expect("a free port");
        let address = socket.local_addr().ok().and_then(|address| address.as_socket());
        Self { number: address.expect("it is bound").port(), _bound: socket }
    }
}
