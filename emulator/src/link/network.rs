//! The packets in flight. Each crosses its path, then waits for the receiver's downlink.
//!
//! Every time here follows from when the packet left its sender, never from when the forwarder
//! got round to it, so a late forwarder delays a packet once and shifts nothing else.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::net::Ipv4Addr;

use fastrand::Rng;

use super::{config::Config, downlink::Downlink, frame, path::Path};

/// Ordered by time, then by the order of sending.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Packet {
    pub due: u64,
    serial: u64,
    /// False while it crosses the path; true once the downlink has given it a turn.
    admitted: bool,
    pub receiver: usize,
    pub frame: Vec<u8>,
}

/// Packets that the model discarded, by reason.
#[derive(Debug, Default, PartialEq)]
pub struct Drops {
    pub path_loss: u64,
    pub downlink: u64,
    pub no_route: u64,
}

pub struct Network {
    /// Off during bootstrap, as in Shadow.
    pub lossy: bool,
    pub drops: Drops,
    hosts: HashMap<Ipv4Addr, usize>,
    paths: HashMap<(usize, usize), Path>,
    downlinks: Vec<Downlink>,
    in_flight: BinaryHeap<Reverse<Packet>>,
    serial: u64,
    rng: Rng,
}

impl Network {
    pub fn new(config: Config) -> Self {
        let hosts = config.hosts.iter();
        Self {
            lossy: false,
            drops: Drops::default(),
            hosts: hosts.clone().map(|host| host.address).zip(0..).collect(),
            downlinks: hosts
                .map(|host| Downlink::new(host.downlink_bits_per_second))
                .collect(),
            paths: config.paths,
            in_flight: BinaryHeap::new(),
            serial: 0,
            rng: Rng::with_seed(config.seed),
        }
    }

    /// A delay that practically no packet undercuts.
    pub fn shortest_delay(&self) -> u64 {
        let floor = |path: &Path| path.latency.saturating_sub(5 * path.jitter);
        self.paths.values().map(floor).min().unwrap_or(0)
    }

    pub fn send(&mut self, sender: usize, sent: u64, frame: Vec<u8>) {
        let route = frame::destination(&frame)
            .and_then(|address| self.hosts.get(&address).copied())
            .and_then(|receiver| Some((receiver, self.paths.get_mut(&(sender, receiver))?)));
        let Some((receiver, path)) = route else {
            self.drops.no_route += 1;
            return;
        };
        if self.lossy && path.loses(&mut self.rng) {
            self.drops.path_loss += 1;
            return;
        }
        self.serial += 1;
        self.in_flight.push(Reverse(Packet {
            due: path.arrival(sent, &mut self.rng),
            serial: self.serial,
            admitted: false,
            receiver,
            frame,
        }));
    }

    pub fn next_event(&self) -> Option<u64> {
        self.in_flight.peek().map(|packet| packet.0.due)
    }

    /// The next packet that its receiver should have by `now`.
    pub fn take_due(&mut self, now: u64) -> Option<Packet> {
        while self.next_event()? <= now {
            let Reverse(mut packet) = self.in_flight.pop()?;
            if packet.admitted {
                return Some(packet);
            }
            match self.downlinks[packet.receiver].admit(packet.due, packet.frame.len()) {
                Some(turn) => {
                    (packet.due, packet.admitted) = (turn, true);
                    self.in_flight.push(Reverse(packet));
                }
                None => self.drops.downlink += 1,
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Host 2 takes a byte a nanosecond. Host 0 is far from it, and host 1 near but lossy.
    fn network() -> Network {
        let text = "host 1 10.0.0.0 8\nhost 2 10.0.0.1 8\nhost 3 10.0.0.2 8000000000\n\
                    path 0 2 5000 0 0\npath 1 2 1000 0 1";
        Network::new(Config::parse(text).unwrap())
    }

    fn frame_to(host: u8, mark: u8) -> Vec<u8> {
        let mut frame = vec![mark; 100];
        frame[30..34].copy_from_slice(&[10, 0, 0, host]);
        frame
    }

    #[test]
    fn senders_share_the_downlink_in_order_of_arrival() {
        let mut network = network();
        network.send(0, 0, frame_to(2, 1));
        network.send(0, 0, frame_to(2, 2));
        network.send(1, 3950, frame_to(2, 3));
        assert_eq!(network.take_due(4949), None);
        let delivered: Vec<_> = std::iter::from_fn(|| network.take_due(9999))
            .map(|packet| (packet.frame[0], packet.due))
            .collect();
        assert_eq!(delivered, [(3, 4950), (1, 5050), (2, 5150)]);
    }

    #[test]
    fn what_is_not_delivered_is_counted() {
        let mut network = network();
        network.lossy = true;
        network.send(1, 0, frame_to(2, 0));
        network.send(0, 0, frame_to(1, 0));
        network.send(0, 0, frame_to(9, 0));
        network.send(0, 0, vec![]);
        assert_eq!(network.next_event(), None);
        assert_eq!((network.drops.path_loss, network.drops.no_route), (1, 3));
    }
}
