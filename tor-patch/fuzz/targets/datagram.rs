//! Any datagrams at a relay's UDP port, while an honest peer connects and sends cells.
//!
//! Each step forges a datagram or damages a genuine one, from the peer's address or a stranger's.
//! The harness fails if a cell arrives changed, twice or out of order.

#![no_main]

#[allow(dead_code)]
#[path = "../../quic-link/tests/link/pair.rs"]
mod pair;

use pair::{Pair, SETTINGS};
use torquic_link::{EventKind, Limits};

const CIRCUIT: u32 = 1;

libfuzzer_sys::fuzz_target!(|input: (bool, Vec<(u8, u8, Vec<u8>)>)| {
    let (open, steps) = input;
    let mut pair = Pair::connecting(SETTINGS, Limits { retry_from: 2, ..Limits::default() });
    let mut genuine = pair.a.flight();
    pair.b.take(genuine.clone(), pair.a.address);
    if open {
        pair.until(|pair| pair.b.link != 0);
        for side in [&mut pair.a, &mut pair.b] {
            side.try_write(&pair::VERSIONS);
        }
        pair.until(|pair| pair.a.cells.len() + pair.b.cells.len() == 2);
        for side in [&mut pair.a, &mut pair.b] {
            side.with(|link, _| link.open());
        }
        pair.a.send(CIRCUIT, torquic_link::cell::CREATE2, 0);
    }

    let mut sent = 0;
    for (action, choice, bytes) in steps {
        let mut datagram = genuine[usize::from(choice) % genuine.len()].clone();
        match action % 5 {
            0 => datagram = bytes,
            1 => datagram.iter_mut().zip(bytes).for_each(|(byte, change)| *byte ^= change),
            2 => datagram.truncate(bytes.len()),
            3 => {}
            _ => {
                if open {
                    let end = sent + u32::from(choice % 8);
                    pair.a.fill(CIRCUIT, &mut sent, end);
                }
                let flight = pair.a.flight();
                genuine.extend(flight.clone());
                pair.b.take(flight, pair.a.address);
                let answer = pair.b.flight();
                pair.a.take(answer, pair.b.address);
                continue;
            }
        }
        let stranger = ([127, 0, 0, 3], u16::from(action)).into();
        pair.b.take([datagram], if action < 128 { pair.a.address } else { stranger });
    }

    let arrived = pair.b.relayed.remove(&CIRCUIT).unwrap_or_default();
    assert!(arrived.iter().copied().eq(0..arrived.len() as u32), "cells out of order");
    assert!(!(open && pair.b.error.is_some()), "an outsider broke an open link");
    assert!(pair.b.events.iter().filter(|event| event.0 == EventKind::Accepted).count() <= 1);
});
