//! Any bytes on any streams of an open link, while its circuits pause and close.
//!
//! The harness fails if Tor would be given anything but whole cells.

#![no_main]

#[allow(dead_code)]
#[path = "../../quic-link/tests/link/pair.rs"]
mod pair;
#[allow(dead_code)]
#[path = "../../quic-link/tests/link/raw.rs"]
mod raw;

use torquic_link::cell;

libfuzzer_sys::fuzz_target!(|steps: Vec<(u8, u8, u8, Vec<u8>)>| {
    let mut raw = raw::Raw::open();
    raw.relay.checks_cells = false;
    raw.relay.try_write(&pair::VERSIONS);
    for (action, target, command, bytes) in steps {
        let stream = [0, 4, 8, 1, raw::CONTROL][usize::from(target % 5)];
        let circuit = u32::from(target >> 6);
        let whole = pair::cell(circuit, command % 12, 0);
        let fin = action >= 224;
        match action % 6 {
            0 => drop(raw.quic.stream_send(stream, &bytes, fin)),
            1 | 2 => drop(raw.quic.stream_send(stream, &whole, fin)),
            3 if command % 12 != cell::VERSIONS => {
                drop(raw.relay.with(|link, _| link.write(&whole)))
            }
            4 => raw.relay.with(|link, now| link.set_paused(circuit, command % 2 == 0, now)),
            _ if fin => drop(raw.relay.endpoint.shed(1)),
            _ => {}
        }
        raw.exchange();
        raw.relay.read();
    }
});
