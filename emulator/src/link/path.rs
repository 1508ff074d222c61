//! One direction between two hosts: independent loss, and a normally distributed delay.
//!
//! Jitter never reorders, as queues on one route do not. Packets closer together than the
//! jitter therefore wait for each other, which raises their mean delay.

use fastrand::Rng;

#[derive(Debug)]
pub struct Path {
    /// Mean one-way delay.
    pub latency: u64,
    /// Standard deviation of the delay.
    pub jitter: u64,
    /// Probability that a packet is lost.
    loss: f64,
    /// When the previous packet arrives.
    last_arrival: u64,
}

/// A standard normal variate, by the Box-Muller transform.
fn normal(rng: &mut Rng) -> f64 {
    (-2.0 * (1.0 - rng.f64()).ln()).sqrt() * (std::f64::consts::TAU * rng.f64()).cos()
}

impl Path {
    pub fn new(latency: u64, jitter: u64, loss: f64) -> Self {
        Self {
            latency,
            jitter,
            loss,
            last_arrival: 0,
        }
    }

    pub fn loses(&self, rng: &mut Rng) -> bool {
        rng.f64() < self.loss
    }

    /// When a packet that left at `sent` reaches the far end.
    pub fn arrival(&mut self, sent: u64, rng: &mut Rng) -> u64 {
        let delay = match self.jitter {
            0 => self.latency,
            // The cast turns a negative delay into none.
            jitter => (self.latency as f64 + jitter as f64 * normal(rng)) as u64,
        };
        self.last_arrival = self.last_arrival.max(sent + delay);
        self.last_arrival
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::{MILLISECOND, SECOND};

    #[test]
    fn spaced_packets_have_the_set_mean_and_deviation() {
        let mut rng = Rng::with_seed(1);
        let mut path = Path::new(30 * MILLISECOND, 4 * MILLISECOND, 0.0);
        let delays: Vec<f64> = (0..40_000)
            .map(|i| (path.arrival(i * SECOND, &mut rng) - i * SECOND) as f64 / 1e6)
            .collect();
        let mean = delays.iter().sum::<f64>() / 4e4;
        let variance = delays.iter().map(|d| (d - mean).powi(2)).sum::<f64>() / 4e4;
        assert!((mean - 30.0).abs() < 0.08, "{mean}");
        assert!((variance.sqrt() - 4.0).abs() < 0.06, "{variance}");
    }

    #[test]
    fn jitter_neither_reorders_nor_delivers_before_sending() {
        let mut rng = Rng::with_seed(2);
        let mut path = Path::new(MILLISECOND, 20 * MILLISECOND, 0.0);
        let (mut sent, mut previous) = (0, 0);
        for _ in 0..10_000 {
            sent += rng.u64(..50 * MILLISECOND);
            let arrival = path.arrival(sent, &mut rng);
            assert!(arrival >= previous.max(sent));
            previous = arrival;
        }
    }

    #[test]
    fn loss_has_the_set_probability() {
        let mut rng = Rng::with_seed(3);
        for (loss, expected) in [
            (0.0, 0..=0),
            (0.02, 1_820..=2_180),
            (1.0, 100_000..=100_000),
        ] {
            let path = Path::new(0, 0, loss);
            let lost = (0..100_000).filter(|_| path.loses(&mut rng)).count();
            assert!(expected.contains(&lost), "{loss}: {lost}");
        }
    }
}
