//! A link's packets: taking them in, and what it sends in its turn at the socket.

use std::time::{Duration, Instant};

use super::{LOCAL, Link};
use crate::event::EventKind;
use crate::staging::Allowance;
use crate::{Error, Outbox, hints};

/// Packets that a link sends before the next link has its turn at the socket.
const PACKETS_PER_TURN: usize = 16;
/// Room for an ACK frame with a few ranges.
const ACK_FRAME_LEN: usize = 32;
/// A shorter datagram holds no cell. It may open the window, so it is acted on at once.
const SHORT_DATAGRAM: usize = 256;
/// No packet that only acknowledges is this long.
const LONG_DATAGRAM: usize = 512;
/// Paced packets may leave this early: the event loop's timers are no finer.
const PACING_SLACK: Duration = Duration::from_millis(1);
/// Cells that are still unread after this long wait for `BandwidthRate`, not for Tor's next loop.
const READ_SLACK: Duration = Duration::from_millis(2);

/// What quiche holds of its own to send, which goes before anything staged.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Backlog {
    None,
    /// Something was lost.
    Likely,
    /// quiche gave no packet, perhaps for lack of room. It is asked again when one comes.
    Refused,
}

impl Link {
    /// Takes datagrams that lie back to back, each but the last `step` bytes long.
    pub(crate) fn receive(&mut self, train: &mut [u8], step: usize, now: Instant) {
        if self.ended.is_none()
            && let Err(error) = self.try_receive(train, step, now)
        {
            self.end(error);
        }
    }

    fn try_receive(&mut self, train: &mut [u8], step: usize, now: Instant) -> Result<(), Error> {
        if !self.settings.back_pressure && self.unread_since.is_some_and(|t| now - t > READ_SLACK) {
            self.circuits.spool(&mut self.quic, self.settings.max_window as usize)?;
        }
        let mut urgent = false;
        for datagram in train.chunks_mut(step) {
            // After an error quiche closes the connection, which `settle` notices.
            let _ = self.quic.recv(datagram, quiche::RecvInfo { from: self.path.peer, to: LOCAL });
            urgent |= self.acks.on_datagram(datagram) || datagram.len() < SHORT_DATAGRAM;
        }
        self.urgent |= !self.established;
        let Some(path) = self.quic.path_stats().next() else { return Ok(()) };
        if std::mem::replace(&mut self.packets_received, path.recv) == path.recv {
            // A duplicate, a forgery, or a Retry that wants an answer.
            return Ok(());
        }
        self.urgent |= urgent;
        self.bytes_received += train.len() as u64;
        self.silence = None;
        if !self.established && self.quic.is_established() {
            self.quic.stream_priority(self.circuits.own_control(), 0, true)?;
            self.established = true;
            let server = self.quic.is_server();
            self.notes.push(if server { EventKind::Accepted } else { EventKind::Connected });
        }
        if !self.circuits.is_open() && self.bytes_received > self.limits.bytes_before_open {
            return Err(Error::Resources);
        }
        self.take_losses(&path, now);
        self.acks.delay(self.congestion.rtt, now);
        if self.established {
            self.congestion.set_capacity(self.quic.stream_capacity(self.circuits.own_control())?);
            self.circuits.collect(&mut self.quic);
            self.circuits.staging.wake(&mut self.quic, &mut self.notes);
        }
        Ok(())
    }

    /// To be called after packets came or quiche's timer fired.
    pub(super) fn take_losses(&mut self, path: &quiche::PathStats, now: Instant) {
        if self.backlog == Backlog::Refused || path.lost != self.packets_lost {
            self.backlog = Backlog::Likely;
        }
        (self.packets_lost, self.packets_resent) = (path.lost, path.retrans);
        if self.mtu.is_in_doubt(path, now) {
            // Packets are small until a probe of the old size gets through.
            self.quic.revalidate_pmtu();
        }
        if self.established {
            self.congestion.update(&self.quic, path);
            // Nobody else takes these, and quiche would keep them.
            while self.quic.path_event_next().is_some() {}
        }
    }

    fn allowance(&self) -> Allowance {
        let packet = self.quic.pmtu().unwrap_or(quiche::MIN_CLIENT_INITIAL_LEN);
        let reserve = if self.acks.are_owed() { ACK_FRAME_LEN } else { 0 };
        // What the pacer holds back stays in staging, so that an ACK can pass it.
        let packets = if self.is_paced() { 1 } else { PACKETS_PER_TURN };
        Allowance { bytes: self.congestion.room().min(packets * packet), packet, reserve }
    }

    fn is_paced(&self) -> bool {
        self.settings.controller == crate::Controller::Bbr2
    }

    /// Whether the windows let data out, be it lost or staged.
    fn has_data(&self) -> bool {
        let allowance = self.allowance();
        match self.backlog {
            Backlog::None => self.circuits.staging.next(allowance).is_some(),
            Backlog::Likely => self.congestion.may_resend(allowance.packet),
            Backlog::Refused => false,
        }
    }

    pub(crate) fn wants_to_send(&self) -> bool {
        self.urgent || (self.ended.is_none() && self.release_at.is_none() && self.has_data())
    }

    /// Takes one turn at the socket.
    pub(crate) fn transmit(&mut self, outbox: &mut Outbox, now: Instant) {
        if let Err(error) = self.try_transmit(outbox, now) {
            self.end(error);
        }
    }

    fn try_transmit(&mut self, outbox: &mut Outbox, now: Instant) -> Result<(), Error> {
        let (urgent, start) = (std::mem::take(&mut self.urgent), outbox.total());
        if self.ended.is_some() || !self.established {
            self.backlog = Backlog::None;
            return self.flush(outbox, start, now);
        }
        // A probe needs no room in any window (RFC 9002, 7.5).
        for _ in 0..std::mem::take(&mut self.probes_owed) {
            self.emit(outbox, true, now)?;
        }
        if self.quic_timeout.is_none() && self.circuits.staging.unsent() > 0 {
            self.congestion.restart(&self.quic, now);
        }
        let sent_data = self.send_data(outbox, start, now)?;
        if urgent && outbox.total() == start {
            match self.backlog {
                Backlog::None => self.flush(outbox, start, now)?,
                _ => _ = self.emit(outbox, false, now)?,
            }
        }
        if urgent || outbox.total() > start {
            self.acks.on_sent();
        }
        let waiting = self.backlog != Backlog::None || self.circuits.staging.unsent() > 0;
        let held_back = waiting && self.congestion.is_full(self.allowance().packet);
        self.congestion.after_sending(&mut self.quic, sent_data, held_back, now);
        if self.is_paced()
            && sent_data
            && !waiting
            && let Some(len) =
                hints::data_limited(&mut self.quic, outbox.space(hints::SMALL_PACKET))
        {
            outbox.commit(len, self.path);
        }
        Ok(())
    }

    /// Sends lost data and then staged data, as the windows, the pacer and the turn allow.
    /// Gives whether any was staged.
    fn send_data(&mut self, outbox: &mut Outbox, start: u64, now: Instant) -> Result<bool, Error> {
        let mut fed = false;
        self.release_at = None;
        while self.has_data() && (!fed || self.is_paced()) {
            let release = self.quic.get_next_release_time().and_then(|release| release.time(now));
            self.release_at = release.filter(|&time| time > now + PACING_SLACK);
            let allowance = self.allowance();
            let sent = (outbox.total() - start) as usize;
            if self.release_at.is_some() || sent >= PACKETS_PER_TURN * allowance.packet {
                break;
            }
            if self.backlog == Backlog::None {
                let (staging, notes) = (&mut self.circuits.staging, &mut self.notes);
                staging.feed(&mut self.quic, allowance, outbox.total(), notes)?;
                self.flush(outbox, start, now)?;
                fed = true;
            } else if !self.emit(outbox, sent > 0, now)? {
                let room = self.congestion.room() >= allowance.packet;
                self.backlog = if room { Backlog::None } else { Backlog::Refused };
            }
        }
        Ok(fed)
    }

    /// Sends all that quiche has, in a turn that began at the outbox's total `start`.
    fn flush(&mut self, outbox: &mut Outbox, start: u64, now: Instant) -> Result<(), Error> {
        // Only a turn's first packet can be a bare ACK.
        while self.emit(outbox, outbox.total() > start, now)? {}
        self.acks.on_sent();
        Ok(())
    }

    /// Sends one packet, if quiche has any. `sure` is whether it must want an ACK.
    fn emit(&mut self, outbox: &mut Outbox, sure: bool, now: Instant) -> Result<bool, Error> {
        let space = outbox.space(self.settings.max_datagram as usize);
        let len = match self.quic.send(space) {
            Ok((len, _)) => len,
            Err(quiche::Error::Done) => return Ok(false),
            Err(error) => return Err(error.into()),
        };
        // A bare ACK uses no window. quiche shows the difference only by moving its timer.
        let wants_ack =
            sure || len >= LONG_DATAGRAM || self.quic.timeout_instant() != self.quic_timeout;
        if wants_ack && space[0] < 0x80 {
            self.congestion.on_sent(len);
            self.note_question(now);
        }
        outbox.commit(len, self.path);
        Ok(true)
    }
}
