//! A link over TLS and TCP.

use std::io::{ErrorKind, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Instant;

use boring::pkey::PKey;
use boring::rsa::Rsa;
use boring::ssl::{
    HandshakeError, MidHandshakeSslStream, Ssl, SslContextBuilder, SslMethod, SslMode, SslStream,
};
use boring::x509::X509;
use mio::net::{TcpListener, TcpStream};
use mio::{Interest, Registry, Token};
use torquic_link::Identity;

use crate::Outcome;
use crate::peers::Transport;

const BOTH: Interest = Interest::READABLE.add(Interest::WRITABLE);

pub struct Tls {
    /// Until the relay connects.
    listener: Option<(TcpListener, Ssl)>,
    stream: Option<Stream>,
    token: Token,
}

enum Stream {
    Shaking(MidHandshakeSslStream<TcpStream>),
    Open(SslStream<TcpStream>),
}

fn context() -> Outcome<SslContextBuilder> {
    let mut context = SslContextBuilder::new(SslMethod::tls())?;
    context.set_mode(SslMode::ENABLE_PARTIAL_WRITE | SslMode::ACCEPT_MOVING_WRITE_BUFFER);
    Ok(context)
}

fn begin(ssl: Ssl, socket: TcpStream, accepted: bool) -> Outcome<Stream> {
    socket.set_nodelay(true)?;
    let started = if accepted { ssl.setup_accept(socket) } else { ssl.setup_connect(socket) };
    Ok(Stream::Shaking(started))
}

impl Transport for Tls {
    fn connect(_: Ipv4Addr, relay: SocketAddr) -> Outcome<Self> {
        let socket = std::net::TcpStream::connect(relay)?;
        socket.set_nonblocking(true)?;
        let stream = begin(Ssl::new(&context()?.build())?, TcpStream::from_std(socket), false)?;
        Ok(Self { listener: None, stream: Some(stream), token: Token(0) })
    }

    fn listen(own: SocketAddr, identity: Identity<'_>) -> Outcome<Self> {
        let mut context = context()?;
        context.set_certificate(&*X509::from_der(identity.certificate)?)?;
        context.set_private_key(&*PKey::from_rsa(Rsa::private_key_from_der(identity.key)?)?)?;
        let listener = (TcpListener::bind(own)?, Ssl::new(&context.build())?);
        Ok(Self { listener: Some(listener), stream: None, token: Token(0) })
    }

    fn register(&mut self, registry: &Registry, token: Token) -> Outcome {
        self.token = token;
        if let Some((listener, _)) = &mut self.listener {
            registry.register(listener, token, Interest::READABLE)?;
        }
        if let Some(Stream::Shaking(stream)) = &mut self.stream {
            registry.register(stream.get_mut(), token, BOTH)?;
        }
        Ok(())
    }

    fn read(
        &mut self,
        registry: &Registry,
        space: &mut [u8],
        mut each: impl FnMut(&[u8]),
    ) -> Outcome {
        if let Some((listener, ssl)) = self.listener.take() {
            self.stream = Some(begin(ssl, listener.accept()?.0, true)?);
            self.register(registry, self.token)?;
        }
        if let Some(Stream::Shaking(stream)) =
            self.stream.take_if(|s| matches!(s, Stream::Shaking(_)))
        {
            self.stream = Some(match stream.handshake() {
                Ok(stream) => Stream::Open(stream),
                Err(HandshakeError::WouldBlock(stream)) => Stream::Shaking(stream),
                Err(error) => return Err(error.into()),
            });
        }
        while let Some(Stream::Open(stream)) = &mut self.stream {
            match stream.read(space) {
                Ok(0) => return Err("the relay closed a link".into()),
                Ok(len) => each(&space[..len]),
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> Outcome<usize> {
        let mut taken = 0;
        while let Some(Stream::Open(stream)) = self.stream.as_mut().filter(|_| taken < bytes.len())
        {
            match stream.write(&bytes[taken..]) {
                Ok(len) => taken += len,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(taken)
    }

    fn due(&self) -> Option<Instant> {
        None
    }
}
