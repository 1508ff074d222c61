//! A histogram of how long after their due time packets were delivered.

use crate::os::MICROSECOND;

const BUCKET: u64 = 10 * MICROSECOND;
/// Covers 100 ms; anything later shares the last bucket.
const BUCKETS: usize = 10_000;

pub struct Lateness {
    counts: Vec<u64>,
    worst: u64,
}

impl Default for Lateness {
    fn default() -> Self {
        Self {
            counts: vec![0; BUCKETS],
            worst: 0,
        }
    }
}

impl Lateness {
    pub fn record(&mut self, late: u64) {
        self.counts[((late / BUCKET) as usize).min(BUCKETS - 1)] += 1;
        self.worst = self.worst.max(late);
    }

    pub fn packets(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// A lateness that this share of the packets did not exceed. It errs upwards.
    pub fn quantile(&self, share: f64) -> u64 {
        let rank = (share * self.packets() as f64).ceil() as u64;
        let mut seen = 0;
        let bucket = self.counts[..BUCKETS - 1].iter().position(|count| {
            seen += count;
            seen >= rank
        });
        bucket.map_or(self.worst, |i| self.worst.min((i as u64 + 1) * BUCKET))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_within_a_bucket_above_the_true_ones() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut values: Vec<u64> = (0..1000).map(|_| rng.u64(..5_000_000)).collect();
        values[0] = 7_000_000_000;
        let mut histogram = Lateness::default();
        values.iter().for_each(|value| histogram.record(*value));
        values.sort_unstable();
        for (share, exact) in [(0.5, values[499]), (0.99, values[989]), (1.0, values[999])] {
            assert!((exact..=exact + BUCKET).contains(&histogram.quantile(share)));
        }
        assert_eq!(Lateness::default().quantile(0.99), 0);
    }
}
