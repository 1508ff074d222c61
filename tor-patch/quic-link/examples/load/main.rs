//! Load for `bench/relay*.py`: plays both neighbours of one real middle relay, over TLS or QUIC.
//!
//! It does no onion encryption, so it costs less than the relay and can saturate it. Cells flow
//! in bursts, one circuit after another, while fewer than WINDOW are under way. Ten times a
//! second it prints the Unix time and the cells that have crossed the relay.
//!
//! `load tls|quic RELAY_IP OWN_IP FOLDER CIRCUITS WINDOW SECONDS`
//!
//! FOLDER holds `link.der`, `link.key` and, for each pair of links, `N.certs` and `N.identity`.

mod circuit;
mod peers;
mod quic;
mod tls;

use std::net::{Ipv4Addr, SocketAddr, SocketAddrV4};
use std::path::Path;
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use torquic_link::cell::{CELL_LEN, RELAY};

use crate::circuit::{Circuit, Sink};
use crate::peers::{Peers, Transport};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const OR_PORT: u16 = 9001;
const FIRST_SINK_PORT: u16 = 10_000;
/// What one SENDME releases under Tor's congestion control.
const BURST_CELLS: u64 = 31;
/// Links, or circuits, that are set up at the same time.
const AT_ONCE: usize = 50;
const REPORT_EVERY: Duration = Duration::from_millis(100);

fn main() -> Outcome {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, transport, relay, own, folder, circuits, window, seconds] = &arguments[..] else {
        return Err("usage: load tls|quic RELAY_IP OWN_IP FOLDER CIRCUITS WINDOW SECONDS".into());
    };
    let relay = SocketAddr::new(relay.parse()?, OR_PORT);
    let (own, folder, circuits) = (own.parse()?, Path::new(folder), circuits.parse()?);
    let (window, length) = (window.parse()?, Duration::from_secs(seconds.parse()?));
    match transport.as_str() {
        "tls" => flow(build::<tls::Tls>(relay, own, folder, circuits)?, window, length),
        "quic" => flow(build::<quic::Quic>(relay, own, folder, circuits)?, window, length),
        other => Err(format!("unknown transport {other}").into()),
    }
}

type Built<T> = (Peers<T>, Vec<Circuit>);

fn build<T: Transport>(
    relay: SocketAddr,
    own: Ipv4Addr,
    folder: &Path,
    count: usize,
) -> Outcome<Built<T>> {
    let read = |name: &str| std::fs::read(folder.join(name));
    let (certificate, key) = (read("link.der")?, read("link.key")?);
    let identity = torquic_link::Identity { certificate: &certificate, key: &key };
    let (mut peers, mut sinks, mut sources) = (Peers::new()?, Vec::new(), Vec::new());
    while let Ok(certs) = read(&format!("{}.certs", sinks.len())) {
        let address = SocketAddrV4::new(own, FIRST_SINK_PORT + u16::try_from(sinks.len())?);
        let sink = peers.add(T::listen(address.into(), identity)?)?;
        peers.answer(sink, certs);
        sinks.push(Rc::new(Sink { address, names: read(&format!("{}.identity", sinks.len()))? }));
    }
    for batch in sinks.chunks(AT_ONCE) {
        let added = batch.iter().map(|_| peers.add(T::connect(own, relay)?));
        let added = added.collect::<Outcome<Vec<_>>>()?;
        peers.greet(&added)?;
        sources.extend(added);
    }
    // Each round pairs the links anew, so that a link's circuits part at the relay.
    let circuits: Vec<_> = (0..count)
        .map(|number| Circuit {
            source: sources[number % sources.len()],
            id: 0x8000_0001 + number as u32,
            sink: sinks[(number + number / sinks.len()) % sinks.len()].clone(),
        })
        .collect();
    circuits.chunks(AT_ONCE).try_for_each(|batch| circuit::build(&mut peers, batch))?;
    Ok((peers, circuits))
}

fn flow<T: Transport>((mut peers, circuits): Built<T>, window: u64, length: Duration) -> Outcome {
    let mut burst = circuit::cell(0, RELAY, &[]).repeat(BURST_CELLS as usize);
    let mut turns = circuits.iter().cycle();
    let (began, mut sent) = (Instant::now(), 0);
    let mut report_at = began;
    while began.elapsed() < length {
        while sent + BURST_CELLS <= peers.arrived + window {
            let &Circuit { source, id, .. } = turns.next().ok_or("there are no circuits")?;
            burst
                .chunks_mut(CELL_LEN)
                .for_each(|cell| cell[..4].copy_from_slice(&id.to_be_bytes()));
            peers.send(source, &burst)?;
            sent += BURST_CELLS;
        }
        peers.step()?;
        if Instant::now() >= report_at {
            report_at += REPORT_EVERY;
            println!("{} {}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64(), peers.arrived);
        }
    }
    Ok(())
}
