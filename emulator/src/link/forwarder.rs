//! The loop that moves frames between the packet socket and the network model.
//!
//! It prints `ready` when it forwards. Any input on stdin ends the bootstrap: loss begins and
//! the counters restart. At the end of stdin it prints them as one line of JSON and returns.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead};
use std::os::fd::{AsRawFd, FromRawFd};

use super::network::{Drops, Network};
use super::{capture::Capture, config::Config, lateness::Lateness, socket::PacketSocket};
use crate::os::{self, MICROSECOND, MILLISECOND, SECOND};

/// Packets due within this time of each other share one wake-up.
const SHORTEST_SLEEP: u64 = 250 * MICROSECOND;
/// The ring goes unread for no longer than this.
const LONGEST_UNWATCHED_SLEEP: u64 = 5 * MILLISECOND;
/// Frames moved in one direction before the other gets a turn.
const BATCH: usize = 256;

pub struct Forwarder {
    socket: PacketSocket,
    network: Network,
    /// By host: its interface, and its capture file if it has one.
    ports: Vec<(i32, Option<Capture>)>,
    host_at: HashMap<i32, usize>,
    lateness: Lateness,
}

impl Forwarder {
    pub fn new(config: Config) -> io::Result<Self> {
        let mut ports = Vec::new();
        for host in &config.hosts {
            let capture = host.capture.map(|(length, fd)| {
                // SAFETY: the engine opened this descriptor for this capture alone.
                Capture::new(unsafe { File::from_raw_fd(fd) }, length)
            });
            ports.push((host.interface, capture.transpose()?));
        }
        Ok(Self {
            socket: PacketSocket::open()?,
            network: Network::new(config),
            host_at: ports.iter().map(|port| port.0).zip(0..).collect(),
            ports,
            lateness: Lateness::default(),
        })
    }

    pub fn run(mut self) -> io::Result<()> {
        let real_time = os::wake_promptly();
        // A frame sent during a sleep shorter than this is not due before the sleep ends.
        let unwatched = LONGEST_UNWATCHED_SLEEP.min(self.network.shortest_delay());
        let mut stdin = io::stdin().lock();
        println!("ready");
        loop {
            let more = self.collect()?;
            self.deliver()?;
            let next = self.network.next_event();
            let sleep = match next.map_or(SECOND, |due| due.saturating_sub(os::monotonic())) {
                sleep if more || sleep == 0 => 0,
                sleep => sleep.max(SHORTEST_SLEEP),
            };
            let ring = Some(self.socket.as_raw_fd()).filter(|_| sleep > unwatched);
            let watched = [stdin.as_raw_fd(), ring.unwrap_or(-1)];
            let [command, _] = os::poll(watched.map(|fd| (fd, libc::POLLIN)), sleep)?;
            if command {
                match stdin.fill_buf()?.len() {
                    0 => return self.finish(real_time),
                    length => stdin.consume(length),
                }
                self.network.lossy = true;
                self.network.drops = Drops::default();
                self.lateness = Lateness::default();
                self.socket.take_faults()?;
            }
        }
    }

    /// Takes in what the hosts have sent. True if more may be waiting.
    fn collect(&mut self) -> io::Result<bool> {
        for _ in 0..BATCH {
            let Some(received) = self.socket.receive() else {
                return Ok(false);
            };
            let Some(&sender) = self.host_at.get(&received.interface) else {
                continue;
            };
            if let Some(capture) = &mut self.ports[sender].1 {
                capture.record(received.unix_time, &received.frame)?;
            }
            let age = os::realtime().saturating_sub(received.unix_time);
            let sent = os::monotonic().saturating_sub(age);
            self.network.send(sender, sent, received.frame);
        }
        Ok(true)
    }

    fn deliver(&mut self) -> io::Result<()> {
        let mut now = os::monotonic();
        for _ in 0..BATCH {
            let Some(packet) = self.network.take_due(now) else {
                break;
            };
            let (interface, capture) = &mut self.ports[packet.receiver];
            if let Some(capture) = capture {
                capture.record(os::realtime(), &packet.frame)?;
            }
            self.socket.send(*interface, &packet.frame);
            now = os::monotonic();
            self.lateness.record(now - packet.due);
        }
        Ok(())
    }

    fn finish(mut self, real_time: bool) -> io::Result<()> {
        let mut captures = self.ports.iter_mut().filter_map(|port| port.1.as_mut());
        captures.try_for_each(Capture::flush)?;
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|q| self.lateness.quantile(q) as f64 / 1e6);
        let Drops {
            path_loss,
            downlink,
            no_route,
        } = self.network.drops;
        println!(
            "{{\"packets\": {}, \"late_p50_ms\": {p50:.3}, \"late_p99_ms\": {p99:.3}, \
             \"late_max_ms\": {max:.3}, \"path_drops\": {path_loss}, \
             \"downlink_drops\": {downlink}, \"no_route_drops\": {no_route}, \
             \"forwarder_drops\": {}, \"real_time_priority\": {real_time}}}",
            self.lateness.packets(),
            self.socket.take_faults()?,
        );
        Ok(())
    }
}
