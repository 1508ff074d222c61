//! A host's downlink: a fixed rate behind a CoDel queue (RFC 8289), without ECN.
//!
//! The queue is first in, first out at a known rate, so a packet's time at the head is known
//! when it arrives. CoDel's verdict is reached then, and nothing is stored here.

use crate::os::{MILLISECOND, SECOND};

/// Acceptable standing delay. The RFC has 5 ms; this is Shadow's, so that the engines agree.
const TARGET: u64 = 10 * MILLISECOND;
/// How long the delay may stay above the target before the first drop.
const INTERVAL: u64 = 100 * MILLISECOND;
/// The size of the buffer, which only a sender that ignores loss can fill.
const LONGEST_WAIT: u64 = SECOND;
/// The RFC never drops while the queue holds no more than one frame of this size.
const FULL_FRAME: usize = 1514;

#[derive(Debug, Default)]
pub struct Downlink {
    bits_per_second: u64,
    /// When everything accepted so far has been sent.
    idle_at: u64,
    /// When dropping may begin, if the delay is above the target.
    tolerated_until: Option<u64>,
    dropping: bool,
    next_drop: u64,
    /// Drops that set the present pace, and their number when this episode began.
    count: u32,
    count_at_start: u32,
}

impl Downlink {
    pub fn new(bits_per_second: u64) -> Self {
        Self {
            bits_per_second,
            ..Self::default()
        }
    }

    /// When the host gets a frame that reaches the queue at `arrival`; `None` if it is dropped.
    pub fn admit(&mut self, arrival: u64, bytes: usize) -> Option<u64> {
        let turn = arrival.max(self.idle_at);
        let wait = turn - arrival;
        if wait > LONGEST_WAIT || self.drops(turn, wait) {
            return None;
        }
        self.idle_at = turn + self.sending_time(bytes);
        Some(turn)
    }

    fn sending_time(&self, bytes: usize) -> u64 {
        bytes as u64 * 8 * SECOND / self.bits_per_second
    }

    fn drops(&mut self, now: u64, wait: u64) -> bool {
        if wait < TARGET || wait <= self.sending_time(FULL_FRAME) {
            self.tolerated_until = None;
            self.dropping = false;
            return false;
        }
        if now < *self.tolerated_until.get_or_insert(now + INTERVAL) {
            return false;
        }
        if !self.dropping {
            // An episode soon after the last one resumes at the pace that ended it.
            let recent = now.saturating_sub(self.next_drop) < 16 * INTERVAL;
            let last_episode = self.count - self.count_at_start;
            self.count = if recent { last_episode.max(1) } else { 1 };
            self.count_at_start = self.count;
            self.next_drop = now;
            self.dropping = true;
        } else if now >= self.next_drop {
            self.count = self.count.saturating_add(1);
        } else {
            return false;
        }
        self.next_drop += (INTERVAL as f64 / f64::from(self.count).sqrt()) as u64;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Offers 1,250-byte frames to a link that sends one a millisecond.
    fn offer(count: u64, gap: u64) -> Vec<Option<u64>> {
        let mut link = Downlink::new(10_000_000);
        (0..count).map(|i| link.admit(i * gap, 1250)).collect()
    }

    #[test]
    fn traffic_within_the_rate_is_untouched() {
        let expected: Vec<_> = (0..5_000).map(|i| Some(i * MILLISECOND)).collect();
        assert_eq!(offer(5_000, MILLISECOND), expected);
    }

    #[test]
    fn a_short_burst_is_spread_out_and_kept() {
        let expected: Vec<_> = (0..100).map(|i| Some(i * MILLISECOND)).collect();
        assert_eq!(offer(100, 0), expected);
    }

    #[test]
    fn a_standing_queue_is_dropped_from_on_the_schedule_of_the_rfc() {
        let turns = offer(400, 0);
        let drops: Vec<_> = (1..400)
            .filter(|i| turns[*i].is_none())
            .map(|i| turns[i - 1].unwrap() / MILLISECOND + 1)
            .collect();
        // Target plus interval, then gaps of 100/sqrt(1), 100/sqrt(2), ... ms.
        assert_eq!(drops, [110, 210, 281, 339, 389]);
    }

    #[test]
    fn a_flood_gets_the_rate_and_a_bounded_queue() {
        let kept: Vec<_> = offer(100_000, MILLISECOND / 10)
            .into_iter()
            .flatten()
            .collect();
        assert!(kept.windows(2).all(|pair| pair[1] - pair[0] == MILLISECOND));
        assert!((10_000..=11_001).contains(&kept.len()), "{}", kept.len());
    }
}
