//! Our view of the congestion window, and the rule for when it may grow.
//!
//! quiche grows the window only if data waits inside it. Ours waits in staging,
//! so the decision is made here, by the rule of Linux TCP: the window grows for
//! a round trip after it held data back, or in slow start was half full.

use std::time::{Duration, Instant};

/// What KIST needs to know, in bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub cwnd: usize,
    /// The part of `cwnd` that is not in flight.
    pub free: usize,
    /// Staged, on streams that have credit.
    pub unsent: usize,
    /// The link takes no more while `unsent` is this much.
    pub limit: usize,
}

/// The path's figures after the last packet received, less what was sent since.
#[derive(Default)]
pub struct Congestion {
    pub cwnd: usize,
    pub free: usize,
    pub rtt: Duration,
    /// A timer has fired since, and may have freed more of the window.
    pub stale: bool,
    slow_start: bool,
    /// Until when ACKs may grow the window.
    grow_until: Option<Instant>,
}

impl Congestion {
    /// `capacity` is that of a stream with ample credit.
    pub fn update(&mut self, path: &quiche::PathStats, capacity: usize) {
        self.cwnd = path.cwnd;
        self.free = capacity.min(path.cwnd);
        self.rtt = path.rtt;
        self.stale = false;
        self.slow_start = path.startup_exit.is_none();
    }

    /// To be called when quiche has sent all it can. `waiting` is whether more is staged.
    pub fn after_sending(&mut self, quic: &mut quiche::Connection, waiting: bool, now: Instant) {
        let full = waiting && self.free < quic.max_send_udp_payload_size();
        if full || (self.slow_start && self.free < self.cwnd / 2) {
            self.grow_until = Some(now + self.rtt);
        }
        if self.grow_until.is_some_and(|time| now <= time) {
            mark_window_limited(quic);
        }
    }
}

/// Clears quiche's "application-limited" flag, for which it has no call.
///
/// It does so itself when it has something to send and no room for it. A queued
/// DATAGRAM frame is the one such thing that can be taken back; none is ever sent.
fn mark_window_limited(quic: &mut quiche::Connection) {
    let mut header = [0; 1 + quiche::MAX_CONN_ID_LEN];
    if quic.dgram_send(&[0]).is_ok() {
        let room = 1 + quic.destination_id().len();
        let _ = quic.send(&mut header[..room]);
        quic.dgram_purge_outgoing(|_| true);
    }
}
