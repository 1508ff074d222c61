//! A peer breaks one rule at a time.

use torquic_link::cell::{CREATE2, DESTROY, RELAY};
use torquic_link::{Error, Limits};

use crate::pair::{Pair, Random, SETTINGS, cell};
use crate::raw::{CONTROL, Raw};

#[test]
fn each_broken_rule_closes_the_link() {
    let create = cell(1, CREATE2, 0);
    let after_create = |bytes: &[u8]| [&create, bytes].concat();
    let cases = [
        ("nothing wrong", 0, after_create(&cell(1, DESTROY, 0)), true),
        ("no CREATE first", 0, cell(1, RELAY, 0), false),
        ("circuit zero", 0, cell(0, CREATE2, 0), false),
        ("another circuit", 0, after_create(&cell(2, RELAY, 0)), false),
        ("variable length", 0, after_create(&[0, 0, 0, 1, 128, 0, 0]), false),
        ("FIN without DESTROY", 0, create.clone(), true),
        ("FIN inside a cell", 0, after_create(&cell(1, DESTROY, 0)[..100]), true),
        ("FIN on the control stream", CONTROL, vec![], true),
    ];
    for (name, stream, bytes, fin) in cases {
        let mut raw = Raw::open();
        raw.send(stream, &bytes, fin);
        let broken = name != "nothing wrong";
        assert_eq!(raw.relay.error, broken.then_some(Error::Protocol), "{name}");
        assert_eq!(
            raw.quic.peer_error().map(|error| error.error_code),
            broken.then_some(1),
            "{name}"
        );
    }
}

#[test]
fn resetting_a_stream_closes_the_link() {
    let mut raw = Raw::open();
    raw.send(0, &cell(1, CREATE2, 0), false);
    raw.quic.stream_shutdown(0, quiche::Shutdown::Write, 0).unwrap();
    raw.exchange();
    assert_eq!(raw.relay.error, Some(Error::Protocol));
}

#[test]
fn a_circuit_id_in_use_is_refused_and_its_owner_is_kept() {
    let mut raw = Raw::open();
    raw.send(0, &cell(1, CREATE2, 0), false);
    raw.send(4, &[cell(1, CREATE2, 0), cell(1, RELAY, 4)].concat(), false);
    raw.send(0, &cell(1, RELAY, 0), false);
    assert_eq!(raw.relay.relayed[&1], [0]);
    let mut answer = [0; 600];
    assert_eq!(raw.quic.stream_recv(4, &mut answer), Ok((514, true)));
    assert_eq!(answer[4], DESTROY);
}

#[test]
fn a_peer_may_send_only_so_much_before_the_link_opens() {
    let mut raw = Raw::connect(Limits { bytes_before_open: 8000, ..Limits::default() });
    raw.send(0, &[0; 2000], false);
    assert_eq!(raw.relay.error, None);
    raw.send(0, &[0; 6000], false);
    assert_eq!(raw.relay.error, Some(Error::Resources));
}

#[test]
fn damaged_and_replayed_packets_do_no_harm() {
    let mut pair = Pair::connecting(SETTINGS, Limits::default()).opened(1);
    let mut random = Random(7);
    pair.a.fill(1, &mut 0, 10);
    let mut samples = pair.a.flight();
    samples.extend(Pair::connecting(SETTINGS, Limits::default()).a.flight());
    for _ in 0..5000 {
        let mut datagram = samples[random.below(samples.len())].clone();
        let at = random.below(datagram.len());
        match random.below(3) {
            0 => datagram.truncate(at),
            1 => datagram[at] ^= 1 << random.below(8),
            _ => datagram[at % 24] = random.below(256) as u8,
        }
        pair.b.take([datagram], pair.a.address);
    }
    pair.until(|pair| pair.b.count(1) == 10);
    assert!(pair.b.relayed[&1].iter().copied().eq(0..10));
    assert_eq!(pair.b.error, None);
}
