//! Any datagrams at a relay's UDP port, from strangers and from the peer of a busy link.

#![no_main]

#[allow(dead_code)]
#[path = "../../quic-link/tests/link/pair.rs"]
mod pair;

use pair::{Pair, SETTINGS, VERSIONS};
use torquic_link::{Limits, cell};

/// A short header's flags and connection ID.
const HEADER_LEN: usize = 9;

libfuzzer_sys::fuzz_target!(|datagrams: Vec<(u8, Vec<u8>)>| {
    let mut pair = Pair::connecting(SETTINGS, Limits { retry_from: 2, ..Limits::default() });
    let hello = pair.a.flight();
    pair.b.take(hello.clone(), pair.a.address);
    pair.until(|pair| pair.b.link != 0);
    pair.a.try_write(&VERSIONS);
    pair.b.try_write(&VERSIONS);
    pair.b.with(|link, _| link.open());
    pair.a.send(1, cell::CREATE2, 0);
    pair.round();
    pair.b.fill(1, &mut 0, 40);
    pair.a.send(1, cell::CREATE2, 0);
    let header = pair.a.flight().pop().unwrap()[..HEADER_LEN].to_vec();
    pair.b.checks_cells = false;

    for (number, (kind, bytes)) in datagrams.into_iter().enumerate() {
        let stranger = ([127, 0, 0, 3], u16::from(kind)).into();
        match kind % 4 {
            0 => pair.b.take([bytes], stranger),
            1 => {
                let mut datagram = hello[0].clone();
                datagram.iter_mut().zip(bytes).for_each(|(byte, change)| *byte ^= change);
                pair.b.take([datagram], stranger);
            }
            _ => {
                let packet = [&header[..], &[(number + 20) as u8], &bytes, &[0; 16]].concat();
                pair.b.take([packet], pair.a.address);
            }
        }
        pair.b.flight();
    }
});
