//! The stream protocol between two endpoints in memory.

use fastrand::Rng;
use torquic_emulator::traffic::record::{Failure, Record};
use torquic_emulator::traffic::transfer::Transfer;

/// Runs a stream with writes of random length. `tamper` may change what the server sends.
fn run(
    (up, down): (u64, u64),
    rng: &mut Rng,
    tamper: impl Fn(u64, &mut [u8]),
) -> Result<[Record; 2], Failure> {
    let mut records = ["client", "server"].map(|name| Record {
        name: name.into(),
        vertex: "stream1".into(),
        ..Record::default()
    });
    (records[0].send.size, records[0].recv.size) = (up, down);
    let [client, server] = &mut records;
    let mut ends = [Transfer::new(client, true), Transfer::new(server, false)];
    let mut now = 0;
    while ends.iter_mut().any(|end| !end.output().is_empty()) {
        let from = rng.usize(..2);
        let output = ends[from].output();
        let longest = 1 << rng.u32(..17);
        let mut piece = output[..output.len().min(longest)].to_vec();
        if piece.is_empty() {
            continue;
        }
        if from == 1 {
            tamper(ends[1].record.send.total, &mut piece);
        }
        now += 1;
        ends[from].wrote(piece.len(), now);
        ends[1 - from].read(&piece, now)?;
    }
    assert!(ends.iter().all(|end| end.sent_all() && end.received_all()));
    Ok(records)
}

#[test]
fn any_sizes_arrive_whole_however_the_bytes_are_split() {
    let mut rng = Rng::with_seed(1);
    let sizes = [0, 1, 1000, 32_768, 32_769, 200_000];
    for (up, down) in sizes.into_iter().flat_map(|a| sizes.map(|b| (a, b))) {
        let [client, server] = run((up, down), &mut rng, |_, _| ()).unwrap();
        assert_eq!((server.recv.payload, client.recv.payload), (up, down));
        assert_eq!(client.recv.total, server.send.total);
        assert_eq!(client.peer_name.as_deref(), Some("server"));
        assert_eq!(client.recv.first_byte.is_some(), down > 0);
        assert!(client.command < client.response);
        assert!(down == 0 || client.response < client.recv.first_byte);
        assert!(client.recv.first_byte <= client.recv.last_byte);
    }
}

#[test]
fn a_changed_byte_fails_the_stream() {
    // The response is 68 bytes, the payload 1,000 and the checksum line 37.
    for (position, failure) in [
        (0, "AUTH"),
        (38, "HEADER_VERSION"),
        (65, "HEADER"),
        (500, "CHECKSUM"),
        (1080, "CHECKSUM"),
        (1106, "FOOTER"),
    ] {
        let flip = |offset, piece: &mut [u8]| {
            let index = u64::checked_sub(position, offset);
            if let Some(byte) = index.and_then(|i| piece.get_mut(i as usize)) {
                *byte = b'!';
            }
        };
        let result = run((0, 1000), &mut Rng::with_seed(2), flip);
        assert_eq!(result.err(), Some(failure), "byte {position}");
    }
}

#[test]
fn a_line_without_an_end_is_not_buffered_for_ever() {
    let mut record = Record::default();
    let result = Transfer::new(&mut record, false).read(&[b'x'; 5000], 0);
    assert_eq!(result, Err("HEADER"));
}
