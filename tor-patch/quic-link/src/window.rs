//! Our view of the congestion window, and the rules for when it grows and shrinks.
//!
//! quiche grows its window only if data waits inside it. Ours waits in staging,
//! so the decision is made here, by the rule of Linux TCP: the window grows for
//! a round trip after it held data back, or in slow start was half full.
//!
//! Reno's window is our own. CUBIC's is quiche's, but after a timeout or an idle
//! period one of ours stands in until it has caught up. BBR's is left alone, as in Linux.

use std::time::{Duration, Instant};

use crate::idle::Idle;
use crate::reno::{FIRST_PACKETS, Reno};
use crate::{Controller, Settings, hints};

/// Linux's least allowance for the variation of the round trip.
const LEAST_RTO_MARGIN: Duration = Duration::from_millis(200);

/// What KIST and the telemetry need to know. Sizes are in bytes.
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
    pub rtt_usec: u64,
    /// Packets of data sent again, in all.
    pub retransmissions: u64,
}

pub struct Congestion {
    pub rtt: Duration,
    /// TCP's retransmission timeout on this path.
    pub rto: Duration,
    /// A timer has fired since the last packet came, and may have freed more of quiche's window.
    pub stale: bool,
    settings: Settings,
    /// quiche's window, and whether that is in its first slow start.
    outer: usize,
    outer_slow_start: bool,
    /// What quiche would take after the last packet came, less what was sent since.
    capacity: usize,
    own: Option<Reno>,
    /// quiche's totals of bytes acknowledged and lost, as `own` last saw them.
    resolved: (u64, u64),
    idle: Option<Idle>,
    /// Until when sending lets ACKs grow the window, and whether the last sending did.
    grow_until: Option<Instant>,
    growing: bool,
}

impl Congestion {
    pub fn new(settings: &Settings, now: Instant) -> Self {
        let packet = settings.max_datagram as usize;
        let first = FIRST_PACKETS * packet;
        let restarts = settings.idle_restart && settings.controller != Controller::Bbr2;
        Self {
            rtt: Duration::ZERO,
            rto: LEAST_RTO_MARGIN,
            stale: false,
            settings: *settings,
            outer: 0,
            outer_slow_start: true,
            capacity: 0,
            own: (settings.controller == Controller::Reno)
                .then(|| Reno::new(packet, first, 0).rounded()),
            resolved: (0, 0),
            idle: restarts.then(|| Idle::new(first, now)),
            grow_until: None,
            growing: false,
        }
    }

    pub fn cwnd(&self) -> usize {
        self.own.as_ref().map_or(self.outer, |own| own.cwnd)
    }

    pub fn free(&self) -> usize {
        self.capacity.min(self.own.as_ref().map_or(self.outer, Reno::free))
    }

    /// What may be sent now: Reno lets a packet pass the window's edge.
    pub fn room(&self) -> usize {
        self.capacity.min(self.own.as_ref().map_or(self.outer, Reno::room))
    }

    fn flight(&self) -> usize {
        self.own.as_ref().map_or_else(|| self.outer - self.free(), |own| own.flight)
    }

    /// Whether the window itself, and not the peer's credit, has no room for a packet.
    pub fn is_full(&self, packet: usize) -> bool {
        self.own.as_ref().map_or(self.capacity, Reno::room) < packet
    }

    /// Whether to ask quiche for lost data, which needs no credit. It applies its own window.
    pub fn may_resend(&self, packet: usize) -> bool {
        self.own.is_none() || !self.is_full(packet)
    }

    /// `capacity` is that of a stream with ample credit, just after a packet came.
    pub fn set_capacity(&mut self, capacity: usize) {
        (self.capacity, self.stale) = (capacity, false);
    }

    /// To be called after packets came or quiche's timer fired.
    pub fn update(&mut self, quic: &quiche::Connection, path: &quiche::PathStats) {
        let outer_growth = path.cwnd.saturating_sub(self.outer);
        (self.outer, self.outer_slow_start) = (path.cwnd, path.startup_exit.is_none());
        (self.rtt, self.rto) = (path.rtt, path.rtt + LEAST_RTO_MARGIN.max(4 * path.rttvar));
        // `stats` walks the streams, so a link that only receives does without.
        let Some(own) = self.own.as_mut().filter(|own| own.flight > 0) else { return };
        let before = std::mem::replace(&mut self.resolved, resolved(quic));
        let (acked, lost) =
            ((self.resolved.0 - before.0) as usize, (self.resolved.1 - before.1) as usize);
        let stands_in = self.settings.controller != Controller::Reno;
        // HyStart runs in quiche, and shows in how its window grows.
        let follows = self.settings.hystart && !stands_in && own.threshold == usize::MAX;
        let useful = if follows { outer_growth } else { acked };
        let timed_out = own.overdue > 0;
        own.on_news(acked, lost, if self.growing { useful } else { 0 });
        if follows && !self.outer_slow_start {
            own.threshold = own.threshold.min(own.cwnd);
        }
        if stands_in && timed_out {
            own.threshold = usize::MAX;
        }
        if stands_in && own.overdue == 0 && own.cwnd >= self.outer {
            self.own = None;
        }
    }

    /// Our own window, which begins as a copy of quiche's if there was none.
    fn own(&mut self, quic: &quiche::Connection) -> &mut Reno {
        let flight = self.flight();
        self.own.get_or_insert_with(|| {
            self.resolved = resolved(quic);
            Reno::new(self.settings.max_datagram as usize, self.outer, flight)
        })
    }

    /// TCP's retransmission timer would have fired by now.
    pub fn on_timeout(&mut self, quic: &quiche::Connection) {
        if self.settings.controller != Controller::Bbr2 {
            let own = self.own(quic);
            own.overdue = own.flight;
        }
    }

    /// Nothing is in flight, whatever our count says.
    pub fn on_drained(&mut self) {
        if let Some(own) = &mut self.own {
            own.on_drained();
        }
    }

    /// To be called before data is sent with nothing in flight.
    pub fn restart(&mut self, quic: &quiche::Connection, now: Instant) {
        let cwnd = self.cwnd();
        if let Some(less) = self.idle.as_mut().and_then(|idle| idle.restart(cwnd, self.rto, now)) {
            self.own(quic).shrink(less);
            self.on_drained();
        }
    }

    /// A packet that wants an ACK was sent.
    pub fn on_sent(&mut self, len: usize) {
        self.capacity = self.capacity.saturating_sub(len);
        if let Some(own) = &mut self.own {
            own.on_sent(len);
        }
    }

    /// To be called at the end of a turn. `held_back` is whether data waits for the window.
    pub fn after_sending(
        &mut self,
        quic: &mut quiche::Connection,
        sent_data: bool,
        held_back: bool,
        now: Instant,
    ) {
        let (cwnd, flight) = (self.cwnd(), self.flight());
        let slow_start =
            self.own.as_ref().map_or(self.outer_slow_start, |own| cwnd < own.threshold);
        if held_back || (slow_start && flight > cwnd / 2) {
            self.grow_until = Some(now + self.rtt);
        }
        self.growing = self.grow_until.is_some_and(|time| now <= time);
        let outer_grows = match self.settings.controller {
            Controller::Reno => true,
            Controller::Cubic => self.own.is_none(),
            Controller::Bbr2 => false,
        };
        if self.growing && outer_grows {
            hints::window_limited(quic);
        }
        if sent_data
            && let Some(idle) = &mut self.idle
            && let Some(less) = idle.on_sent((cwnd, flight), self.growing, self.rto, now)
            && !self.own.as_ref().is_some_and(Reno::is_recovering)
        {
            self.own(quic).shrink(less);
        }
    }
}

fn resolved(quic: &quiche::Connection) -> (u64, u64) {
    let stats = quic.stats();
    (stats.acked_bytes, stats.lost_bytes)
}
