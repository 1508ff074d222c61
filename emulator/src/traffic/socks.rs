//! The client's side of SOCKS5 CONNECT (RFC 1928), with user name and password (RFC 1929).

use std::net::Ipv4Addr;

use super::record::{Failure, Transport};
use super::{graph::StreamOptions, units::Peer, wire::Wire};
use crate::os;

const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const PASSWORD: u8 = 2;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

/// Text after its length. Reading the graph has made sure that it fits.
fn counted(text: &str) -> Vec<u8> {
    [&[text.len() as u8], text.as_bytes()].concat()
}

/// Asks the proxy for `peer`: by `address` if there is one, else by name.
pub fn connect(
    wire: &mut Wire,
    options: &StreamOptions,
    (peer, address): (&Peer, Option<Ipv4Addr>),
    times: &mut Transport,
) -> Result<(), Failure> {
    let credentials = [&options.username, &options.password];
    let method = match credentials {
        [None, None] => NO_AUTHENTICATION,
        _ => PASSWORD,
    };
    wire.write_all(&[VERSION, 1, method])?;
    times.proxy_init = Some(os::monotonic());
    if wire.read_exactly(2)? != [VERSION, method] {
        return Err("CHOICE");
    }
    times.proxy_choice = Some(os::monotonic());

    if method == PASSWORD {
        let [name, password] = credentials.map(|text| counted(text.as_deref().unwrap_or("")));
        wire.write_all(&[vec![1], name, password].concat())?;
        if wire.read_exactly(2)?[1] != 0 {
            return Err("AUTH");
        }
    }

    let (kind, target) = match address {
        Some(address) => (IPV4, address.octets().to_vec()),
        None => (NAME, counted(&peer.host)),
    };
    let port = peer.port.to_be_bytes();
    wire.write_all(&[&[VERSION, CONNECT, 0, kind][..], &target, &port].concat())?;
    times.proxy_request = Some(os::monotonic());
    let bound_address = match wire.read_exactly(4)?[..] {
        [VERSION, 0, _, IPV4] => 4,
        [VERSION, 0, _, IPV6] => 16,
        [VERSION, 0, _, NAME] => wire.read_exactly(1)?[0].into(),
        [VERSION, 0, ..] => return Err("ADDR"),
        [VERSION, ..] => return Err("STATUS"),
        _ => return Err("VERSION"),
    };
    wire.read_exactly(bound_address + port.len())?;
    times.proxy_response = Some(os::monotonic());
    Ok(())
}
