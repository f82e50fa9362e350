//! Medians, means and their confidence intervals. Every statistic requires at least one value.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Interval<T> {
    pub low: T,
    pub high: T,
    /// At least 0.95, unless the sample is too small for that level.
    pub confidence: f64,
}

pub fn sort_values(values: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values
}

pub fn compute_median(sorted: &[u64]) -> u64 {
    sorted[(sorted.len() - 1) / 2].midpoint(sorted[sorted.len() / 2])
}

/// Returns the smallest value that at least `percent` percent of `sorted` do not exceed.
pub fn compute_percentile(sorted: &[u64], percent: usize) -> u64 {
    sorted[(sorted.len() * percent).div_ceil(100).max(1) - 1]
}

/// Returns a distribution-free confidence interval for the median. Each value is below the median
/// with probability 0.5, so the count of such values is binomial.
pub fn compute_median_interval(sorted: &[u64]) -> Interval<u64> {
    let n = sorted.len();
    let mut log_probability = -(n as f64) * std::f64::consts::LN_2;
    let mut tail_probability = log_probability.exp();
    let mut trim_count = 0;
    loop {
        log_probability += ((n - trim_count) as f64 / (trim_count + 1) as f64).ln();
        if tail_probability + log_probability.exp() > 0.025 {
            break;
        }
        tail_probability += log_probability.exp();
        trim_count += 1;
    }
    Interval {
        low: sorted[trim_count],
        high: sorted[n - 1 - trim_count],
        confidence: 1.0 - 2.0 * tail_probability,
    }
}

pub fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Returns Student's 95% confidence interval for the mean, or `None` for fewer than two values.
pub fn compute_mean_interval(values: &[f64]) -> Option<Interval<f64>> {
    const T_975: [f64; 8] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306];
    let degrees_of_freedom =
        values.len().checked_sub(1).filter(|&degrees_of_freedom| degrees_of_freedom > 0)?;
    // Beyond `T_975`, the Cornish-Fisher expansion is accurate to three digits.
    let expansion =
        1.96 + 2.372 / degrees_of_freedom as f64 + 2.823 / (degrees_of_freedom as f64).powi(2);
    let t = T_975.get(degrees_of_freedom - 1).copied().unwrap_or(expansion);
    let mean = compute_mean(values);
    let variance =
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / degrees_of_freedom as f64;
    let half_width = t * (variance / values.len() as f64).sqrt();
    Some(Interval { low: mean - half_width, high: mean + half_width, confidence: 0.95 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_match_statistical_tables() {
        let compute_ranks = |n: u64| {
            let interval = compute_median_interval(&sort_values(1..=n));
            (interval.low, interval.high, (interval.confidence * 1000.0).round())
        };
        assert_eq!(compute_ranks(1), (1, 1, 0.0));
        assert_eq!(compute_ranks(6), (1, 6, 969.0));
        assert_eq!(compute_ranks(10), (2, 9, 979.0));
        assert_eq!(compute_ranks(100), (40, 61, 965.0));
        assert_eq!(compute_ranks(10_000).0, 4902);
        let interval = compute_mean_interval(&(1..=10).map(f64::from).collect::<Vec<_>>()).unwrap();
        assert!((interval.high - 7.666).abs() < 0.01, "{interval:?}");
        assert_eq!(compute_percentile(&sort_values(1..=20), 95), 19);
    }
}
