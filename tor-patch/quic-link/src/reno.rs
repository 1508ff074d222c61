//! Reno as Linux TCP runs it: slow start by bytes, proportional rate reduction (RFC 6937),
//! and a fresh start after a timeout.
//!
//! quiche's Reno has none of the three, and its window cannot be set. But quiche sends only what
//! we hand it, so this window works inside a wider one of quiche's.

/// Packets in a new link's window (RFC 6928).
pub const FIRST_PACKETS: usize = 10;
const LEAST_PACKETS: usize = 2;

/// From a loss until something sent after it is acknowledged. All in bytes.
struct Recovery {
    /// The window at the loss.
    prior: usize,
    delivered: usize,
    sent: usize,
}

pub struct Reno {
    pub cwnd: usize,
    pub flight: usize,
    /// Slow start ends here.
    pub threshold: usize,
    /// What is left of the flight for which TCP's retransmission timer would have fired.
    /// If none of it turns out lost, the timer was wrong.
    pub overdue: usize,
    packet: usize,
    /// Half a packet, if bytes are rounded to the nearest packet.
    rounding: usize,
    /// Bytes acknowledged towards the next packet of growth.
    earned: usize,
    /// What is left of the flight for which the window was last reduced.
    paid_for: usize,
    recovery: Option<Recovery>,
}

impl Reno {
    pub fn new(packet: usize, cwnd: usize, flight: usize) -> Self {
        Self {
            cwnd,
            flight,
            threshold: usize::MAX,
            overdue: 0,
            packet,
            rounding: 0,
            earned: 0,
            paid_for: 0,
            recovery: None,
        }
    }

    /// Linux counts packets, and so fills its window. Ours differ in size: if none could pass the
    /// window's edge, half of one would go unused in each round trip, and growth would lag too.
    pub fn rounded(self) -> Self {
        Self { rounding: self.packet / 2, ..self }
    }

    pub fn free(&self) -> usize {
        self.cwnd.saturating_sub(self.flight)
    }

    /// What may be sent now. The first slow start keeps within its window, as RFC 6928 asks.
    pub fn room(&self) -> usize {
        let beyond = if self.threshold == usize::MAX { 0 } else { self.rounding };
        (self.cwnd + beyond).saturating_sub(self.flight)
    }

    pub fn is_recovering(&self) -> bool {
        self.recovery.is_some()
    }

    pub fn on_sent(&mut self, len: usize) {
        self.flight += len;
        if let Some(recovery) = &mut self.recovery {
            recovery.sent += len;
        }
    }

    /// Takes bytes newly acknowledged and newly lost. `useful` of the first may grow the window.
    pub fn on_news(&mut self, acked: usize, lost: usize, useful: usize) {
        if acked + lost == 0 {
            return;
        }
        self.flight = self.flight.saturating_sub(acked + lost);
        let prior = if self.is_recovering() { self.threshold } else { self.cwnd };
        let half = (prior / self.packet / 2).max(LEAST_PACKETS) * self.packet;
        let timed_out = self.overdue > 0 && lost > 0;
        self.overdue = self.overdue.saturating_sub(acked);
        if timed_out || lost > self.paid_for {
            (self.threshold, self.earned, self.paid_for) = (half, self.rounding, self.flight);
            self.recovery = Some(Recovery { prior, delivered: 0, sent: 0 });
        } else {
            if acked + lost > self.paid_for && self.recovery.take().is_some() {
                self.cwnd = self.threshold;
            }
            self.paid_for = self.paid_for.saturating_sub(acked + lost);
        }
        if timed_out {
            (self.cwnd, self.overdue, self.recovery) = (LEAST_PACKETS * self.packet, 0, None);
            return;
        }
        if self.is_recovering() { self.reduce(acked) } else { self.grow(useful) }
    }

    /// Spreads the reduction over the round trip, but lets the first lost packet go again at once.
    fn reduce(&mut self, acked: usize) {
        let Some(Recovery { prior, delivered, sent, .. }) = &mut self.recovery else { return };
        *delivered += acked;
        let room = match self.threshold.checked_sub(self.flight) {
            None => (*delivered * self.threshold).div_ceil(*prior).saturating_sub(*sent),
            Some(gap) => gap.min(delivered.saturating_sub(*sent).max(acked) + self.packet),
        };
        self.cwnd = self.flight + if *sent == 0 { room.max(self.packet) } else { room };
    }

    fn grow(&mut self, acked: usize) {
        let slow_start = acked.min(self.threshold.saturating_sub(self.cwnd));
        self.cwnd += slow_start;
        self.earned += acked - slow_start;
        while self.earned >= self.cwnd {
            self.earned -= self.cwnd;
            self.cwnd += self.packet;
        }
    }

    /// Nothing is in flight, whatever our count says.
    pub fn on_drained(&mut self) {
        (self.flight, self.overdue, self.paid_for) = (0, 0, 0);
    }

    /// Gives up an unused part of the window. Slow start then regains three quarters of the whole.
    pub fn shrink(&mut self, cwnd: usize) {
        self.threshold = self.threshold.max(self.cwnd / 4 * 3);
        (self.cwnd, self.recovery) = (cwnd, None);
    }
}
