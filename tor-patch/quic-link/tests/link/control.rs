//! Congestion control and ACKs behave as Linux TCP's do.

use std::time::{Duration, Instant};

use torquic_link::Controller::{Bbr2, Cubic, Reno};
use torquic_link::cell::RELAY;
use torquic_link::{Controller, Settings};

use crate::net::{Net, PACKET, ms, wide};

const RTT: Duration = ms(100);

fn restarting(controller: Controller, idle_restart: bool) -> Net {
    let mut net = Net::new(Settings { idle_restart, ..wide(controller) }, RTT, 100);
    net.download(500_000);
    net
}

/// Bytes that `a` sends at once when it is given plenty.
fn first_flight(net: &mut Net) -> usize {
    net.sent[0].clear();
    net.wanted += 2000;
    net.run(RTT / 2);
    net.sent[0].iter().map(|&(_, len)| len).sum()
}

#[test]
fn an_idle_window_halves_for_each_timeout_only_if_asked() {
    for controller in [Reno, Cubic] {
        // The timeout is the round trip plus 200 ms, and the last data left 50 ms ago.
        for (idle, halvings) in [(200, 0), (400, 1), (700, 2), (60_000, 30)] {
            for on in [true, false] {
                let mut net = restarting(controller, on);
                net.run(ms(idle));
                let before = net.window().cwnd;
                let expected = if on { (before >> halvings).max(10 * PACKET) } else { before };
                let sent = first_flight(&mut net);
                assert!(before > 150 * PACKET, "{before}");
                assert!(sent.abs_diff(expected) < PACKET, "{controller:?} {idle} {on}: {sent}");
            }
        }
    }
}

#[test]
fn slow_start_follows_a_restart_and_bbr_has_none() {
    for (controller, rounds) in [(Reno, 5), (Cubic, 5), (Bbr2, 0)] {
        let [with, without] = [true, false].map(|on| {
            let mut net = restarting(controller, on);
            net.run(ms(5000));
            net.download(250_000)
        });
        let more = with.div_duration_f64(RTT) - without.div_duration_f64(RTT);
        assert!(
            (rounds as f64 - 1.5..rounds as f64 + 0.5).contains(&more),
            "{controller:?} {more}"
        );
    }
}

#[test]
fn a_window_that_is_barely_used_decays_only_if_asked() {
    for on in [true, false] {
        let mut net = restarting(Reno, on);
        net.trickle(ms(50), 100);
        assert_eq!(first_flight(&mut net) <= 11 * PACKET, on);
    }
}

#[test]
fn slow_start_counts_bytes_and_not_packets() {
    let mut net = Net::new(wide(Reno), RTT, 100);
    let first = net.window().cwnd;
    net.trickle(ms(1), 99);
    let sent: usize = net.sent[0].iter().map(|&(_, len)| len).sum();
    net.run(RTT / 2);
    assert!(net.sent[0][0].1 < PACKET / 2);
    assert!((first + sent / 2..=first + sent).contains(&net.window().cwnd));
}

#[test]
fn hystart_ends_renos_slow_start_when_a_queue_grows() {
    let [with, without] = [true, false].map(|hystart| {
        let mut net = Net::new(Settings { hystart, ..wide(Reno) }, ms(40), 10);
        net.packets_per_rtt(ms(3000));
        net.window().cwnd
    });
    assert!(2 * with < without, "{with} {without}");
}

#[test]
fn a_lost_cell_is_a_round_trip_late_and_the_window_halves() {
    let mut net = Net::new(wide(Reno), RTT, 100);
    net.loss = 0.002;
    net.packets_per_rtt(ms(20_000));
    net.loss = 0.0;
    for _ in 0..8 {
        net.run(ms(3000));
        // Bulk cells that are already staged go first, so make the light one the next to leave.
        net.wanted = net.written;
        net.until(|net| net.window().unsent == 0 && net.window().free >= PACKET);
        let (before, count) = (net.window(), net.pair.b.count(2));
        net.pair.a.send(2, RELAY, 0);
        (net.drops, net.wanted) = (1, u32::MAX);
        net.until(|net| net.window().cwnd < before.cwnd);
        let wait = net.until(|net| net.pair.b.count(2) > count).saturating_sub(RTT / 2);
        assert!(wait < ms(5), "it was sent again {wait:?} after the loss was known");
        net.run(RTT);
        let after = net.window();
        assert!(after.cwnd.abs_diff(before.cwnd / 2) <= 2 * PACKET, "{before:?} {after:?}");
        assert_eq!(after.retransmissions, before.retransmissions + 1);
    }
}

#[test]
fn a_gap_is_acknowledged_at_once_and_then_every_second_packet() {
    let mut net = Net::new(Settings { ack_delay_ms: 25, ..wide(Reno) }, RTT, 100);
    let mut acks = |drops| {
        net.sent[1].clear();
        (net.drops, net.wanted) = (drops, net.wanted + 22);
        net.run(RTT / 2 + ms(5));
        let count = net.sent[1].len();
        net.run(5 * RTT);
        count
    };
    assert_eq!([acks(0), acks(1)], [0, 3 + 2]);
}

#[test]
fn reno_moves_what_the_square_root_law_says() {
    for (rtt, period, ack_delay_ms) in [(40, 100, 5), (40, 100, 25), (150, 100, 5), (40, 1000, 5)] {
        let mut net = Net::new(Settings { ack_delay_ms, ..wide(Reno) }, ms(rtt), 50);
        net.period = period;
        net.packets_per_rtt(ms(150 * rtt));
        // A window between w/2 and w, with a loss at w.
        let share = net.packets_per_rtt(ms(200 * rtt)) / f64::sqrt(1.5 * period as f64);
        assert!((0.78..1.02).contains(&share), "{rtt} ms, {period}, {ack_delay_ms}: {share}");
    }
}

#[test]
fn after_a_loss_the_window_is_filled_to_the_nearest_packet() {
    // Another circuit's cells are a short packet of their own.
    for lone_cells in 0..3 {
        let mut net = Net::new(wide(Reno), RTT, 100);
        net.drops = 1;
        net.download(100_000);
        net.run(RTT);
        let cwnd = net.window().cwnd;
        (0..lone_cells).for_each(|number| net.pair.a.send(2, RELAY, number));
        let sent = first_flight(&mut net);
        assert!(sent.abs_diff(cwnd) <= PACKET / 2, "{lone_cells}: {sent} of {cwnd}");
    }
}

#[test]
fn a_long_ack_delay_costs_a_lossy_link_little() {
    let shares = [100, 200, 400, 800].map(|period| {
        let [short, long] = [5, 25].map(|ack_delay_ms| {
            let mut net = Net::new(Settings { ack_delay_ms, ..wide(Reno) }, RTT, 10);
            net.period = period;
            net.packets_per_rtt(100 * RTT);
            net.packets_per_rtt(300 * RTT)
        });
        long / short
    });
    assert!(shares.iter().all(|&share| share > 0.99), "{shares:?}");
}

#[test]
fn a_timeout_restarts_the_window_and_a_late_ack_does_not() {
    for controller in [Reno, Cubic] {
        let mut net = restarting(controller, false);
        net.packets_per_rtt(RTT);
        net.loss = 1.0;
        net.run(ms(5000));
        let before = net.window().cwnd;
        net.loss = 0.0;
        net.until(|net| net.window().cwnd < before);
        assert!(net.window().cwnd <= 5 * PACKET, "{controller:?} {:?}", net.window());
        net.run(12 * RTT);
        assert!(net.window().cwnd >= before / 2 - PACKET, "{controller:?} {:?}", net.window());

        let mut net = restarting(controller, false);
        net.run(RTT);
        let before = net.window().cwnd;
        net.pair.a.send(1, RELAY, 0);
        let (start, mut late) = (Instant::now(), Vec::new());
        while start.elapsed() < ms(2000) {
            net.pair.a.endpoint.on_timeout();
            late.extend(net.pair.a.flight());
            std::thread::sleep(ms(10));
        }
        net.pair.b.take(late, net.pair.a.address);
        net.run(2 * RTT);
        assert_eq!(net.window().cwnd, before);
    }
}

#[test]
fn light_traffic_does_not_cripple_bbr() {
    let time = |gap, cells| {
        let mut net = Net::new(wide(Bbr2), RTT, 50);
        net.trickle(ms(gap), cells);
        net.download(2_000_000)
    };
    let fresh = time(0, 0);
    for gap in [10, 50, 250] {
        let used = time(gap, 10_000 / gap as usize);
        assert!(used < fresh.mul_f64(1.2), "a cell each {gap} ms: {used:?} against {fresh:?}");
    }
}

#[test]
fn the_pacer_holds_no_ack_back() {
    let mut net = Net::new(wide(Bbr2), RTT, 1);
    net.packets_per_rtt(ms(10_000));
    for number in 0..50 {
        net.run(ms(37));
        net.pair.b.send(2, RELAY, number);
        // The cell takes 4.7 ms to put on the wire, and its ACK may wait for 5.
        let arrival = Instant::now() + RTT / 2 + ms(4);
        net.run(RTT);
        assert!(net.sent[0].iter().any(|(time, _)| (arrival..arrival + ms(7)).contains(time)));
    }
}

#[test]
fn lost_acks_are_not_retransmissions() {
    let mut net = Net::new(wide(Reno), ms(20), 50);
    net.loss = 0.03;
    net.download(2_000_000);
    let [sender, receiver] = [&net.pair.a, &net.pair.b].map(|side| side.endpoint.totals());
    assert!(sender.retransmissions > 20);
    assert_eq!(receiver.retransmissions, 0);
}
