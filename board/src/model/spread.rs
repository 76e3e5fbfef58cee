//! Percentiles of any number of durations, in bounded memory.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use crate::Span;

/// Durations that agree in this many leading bits share a bucket, so they differ by under 1%.
const BITS: u32 = 8;

/// How some durations are spread.
#[derive(Debug, Clone, Default)]
pub struct Spread {
    /// By the least that each could hold: how many it does, and the longest of them.
    buckets: BTreeMap<i64, (u64, Span)>,
    count: u64,
    total: i64,
}

/// A [`Spread`] as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Spread")]
pub(crate) struct Buckets {
    buckets: BTreeMap<i64, (u64, Span)>,
    count: u64,
    total: i64,
}

impl Extend<Span> for Spread {
    fn extend<I: IntoIterator<Item = Span>>(&mut self, spans: I) {
        for span in spans {
            let millis = span.millis();
            let dropped = (i64::BITS - millis.leading_zeros()).saturating_sub(BITS);
            let past_a_bound =
                Self::BOUNDS.iter().rfind(|&&bound| bound < millis).map_or(0, |bound| bound + 1);
            self.put((millis >> dropped << dropped).max(past_a_bound), (1, span));
            self.total = self.total.saturating_add(millis);
        }
    }
}

impl Spread {
    /// Those of a histogram, in milliseconds. No bucket reaches across one, so its counts are exact.
    pub const BOUNDS: [i64; 13] =
        [5, 25, 100, 500, 1000, 5000, 15_000, 60_000, 300_000, 900_000, 3_600_000, 14_400_000, 86_400_000];

    fn put(&mut self, least: i64, (more, span): (u64, Span)) {
        let (count, longest) = self.buckets.entry(least).or_default();
        (*count, *longest, self.count) = (*count + more, span.max(*longest), self.count + more);
    }

    pub fn merge(&mut self, more: &Self) {
        more.buckets.iter().for_each(|(&least, &bucket)| self.put(least, bucket));
        self.total = self.total.saturating_add(more.total);
    }

    /// How many durations end at each of `BOUNDS` or since the one before, and then how many are longer.
    pub fn histogram(&self) -> [u64; Self::BOUNDS.len() + 1] {
        let mut counts = [0; Self::BOUNDS.len() + 1];
        for (least, (count, _)) in &self.buckets {
            counts[Self::BOUNDS.partition_point(|bound| bound < least)] += count;
        }
        counts
    }

    pub fn total_millis(&self) -> i64 {
        self.total
    }

    /// One of the durations, which at least `percent` of them do not exceed.
    pub fn percentile(&self, percent: u64) -> Option<Span> {
        let (rank, mut passed) = ((self.count * percent).div_ceil(100), 0);
        self.buckets.values().find_map(|&(count, longest)| {
            passed += count;
            (passed >= rank).then_some(longest)
        })
    }
}

impl Serialize for Spread {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let at = |percent| self.percentile(percent).map(Span::millis);
        serde_json::json!({ "count": self.count, "median": at(50), "p95": at(95), "max": at(100), "total": self.total })
            .serialize(serializer)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_within_a_hundredth_and_memory_stays_small() {
        for count in [1, 2, 19, 20, 21, 300_000] {
            let mut millis: Vec<i64> =
                (0..count).map(|n: i64| (n * n * 7919 + 12_345) % (1 << (n % 30 + 1))).collect();
            let mut spread = Spread::default();
            spread.extend(millis.iter().copied().map(Span::from_millis));
            millis.sort();
            for percent in [50, 95, 100] {
                let exact = millis[(millis.len() * percent).div_ceil(100) - 1];
                let found = spread.percentile(percent as u64).unwrap().millis();
                assert!((exact..=exact + exact / 100).contains(&found), "{count} {percent}: {exact} {found}");
            }
            assert!(spread.buckets.len() <= 24 * 128);
        }
        assert_eq!(Spread::default().percentile(50), None);
    }
}
