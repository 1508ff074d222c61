//! A plain quiche client, which can put anything on any stream.

use std::net::SocketAddr;

use torquic_link::Limits;

use crate::pair::{SETTINGS, Side};

pub const CONTROL: u64 = 2;

pub struct Raw {
    pub quic: quiche::Connection,
    pub relay: Side,
}

impl Raw {
    pub fn connect(limits: Limits) -> Self {
        let mut config = quiche::Config::new(quiche::PROTOCOL_VERSION).unwrap();
        config.verify_peer(false);
        config.set_application_protos(&[b"torquic/1"]).unwrap();
        config.set_initial_max_data(1 << 20);
        config.set_initial_max_streams_uni(1);
        config.set_initial_max_stream_data_uni(1 << 20);
        config.set_initial_max_stream_data_bidi_local(1 << 20);
        let relay = Side::responder(SETTINGS, limits);
        let id = quiche::ConnectionId::from_ref(b"an id");
        let quic = quiche::connect(None, &id, Self::address(), relay.address, &mut config).unwrap();
        let mut raw = Self { quic, relay };
        raw.exchange();
        raw
    }

    pub fn open() -> Self {
        let mut raw = Self::connect(Limits::default());
        raw.send(CONTROL, &crate::pair::VERSIONS, false);
        raw.relay.with(|link, _| link.open());
        raw
    }

    fn address() -> SocketAddr {
        ([127, 0, 0, 1], 1).into()
    }

    pub fn exchange(&mut self) {
        let info = quiche::RecvInfo { from: self.relay.address, to: Self::address() };
        for _ in 0..3 {
            let mut bytes = [0; 1500];
            while let Ok((len, _)) = self.quic.send(&mut bytes) {
                self.relay.take([bytes[..len].to_vec()], Self::address());
            }
            for mut datagram in self.relay.flight() {
                let _ = self.quic.recv(&mut datagram, info);
            }
        }
    }

    pub fn send(&mut self, stream: u64, bytes: &[u8], fin: bool) {
        assert_eq!(self.quic.stream_send(stream, bytes, fin), Ok(bytes.len()));
        self.exchange();
    }
}
