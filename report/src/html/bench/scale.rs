//! Axis scales: the position of a value, and the tick values.

/// Maps values to the range from 0 to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Scale {
    low: f64,
    high: f64,
    logarithmic: bool,
    pub ticks: Vec<f64>,
}

/// An axis with more ticks than this is hard to read.
const MAX_TICKS: usize = 9;
/// The minimum distance between two ticks on the x-axis, as a fraction of its length.
const MIN_TICK_GAP: f64 = 0.07;

impl Scale {
    /// Creates a scale that covers `values` and has round bounds. A linear scale starts at zero.
    pub fn from_values(values: impl Iterator<Item = f64>, logarithmic: bool) -> Self {
        let extend_range = |(min, max): (f64, f64), value: f64| (min.min(value), max.max(value));
        let (min, max) = values.map(|value| value.max(1.0)).fold((f64::MAX, 1.0), extend_range);
        let iter_round_numbers =
            || (0..20).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10f64.powi(power)));
        if !logarithmic {
            let step = iter_round_numbers().find(|step| max / step <= 6.0).unwrap_or(max);
            let count = (max / step).ceil();
            let ticks = (0..=count as u32).map(|tick| f64::from(tick) * step).collect();
            return Scale { low: 0.0, high: count * step, logarithmic, ticks };
        }
        let low =
            iter_round_numbers().take_while(|&tick| tick <= min.min(max)).last().unwrap_or(1.0);
        let high = iter_round_numbers().find(|&tick| tick >= max && tick > low).unwrap_or(max);
        let mut ticks: Vec<_> =
            iter_round_numbers().filter(|tick| (low..=high).contains(tick)).collect();
        if ticks.len() > MAX_TICKS {
            ticks = iter_round_numbers()
                .step_by(3)
                .filter(|tick| (low..=high).contains(tick))
                .collect();
        }
        Scale { low, high, logarithmic, ticks }
    }

    /// Creates a scale with a tick at each size whose label fits. `sizes` must be strictly
    /// increasing.
    pub fn from_sizes(sizes: &[usize], logarithmic: bool) -> Self {
        let (first, last) = (sizes[0] as f64, sizes[sizes.len() - 1] as f64);
        let (low, high) = if logarithmic {
            let margin = (last / first).powf(0.04);
            (first / margin, last * margin)
        } else {
            (0.0, 1.04 * last)
        };
        let mut scale = Scale { low, high, logarithmic, ticks: Vec::new() };
        for size in sizes.iter().rev().map(|&size| size as f64) {
            let has_min_gap = |&next_tick: &f64| {
                scale.normalize_value(next_tick) - scale.normalize_value(size) >= MIN_TICK_GAP
            };
            if scale.ticks.first().is_none_or(has_min_gap) {
                scale.ticks.insert(0, size);
            }
        }
        scale
    }

    pub fn normalize_value(&self, value: f64) -> f64 {
        let Scale { low, high, .. } = *self;
        if self.logarithmic {
            (value.max(low) / low).ln() / (high / low).ln()
        } else {
            (value - low) / (high - low)
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn compute_ticks(values: &[f64], logarithmic: bool) -> Vec<f64> {
        Scale::from_values(values.iter().copied(), logarithmic).ticks
    }

    #[test]
    fn ticks_are_round_numbers() {
        assert_eq!(compute_ticks(&[23.0, 44.0], false), [0.0, 10.0, 20.0, 30.0, 40.0, 50.0]);
        assert_eq!(compute_ticks(&[23.0, 440.0], true), [20.0, 50.0, 100.0, 200.0, 500.0]);
        assert_eq!(compute_ticks(&[23.0, 65_536.0], true), [100.0, 1e3, 1e4, 1e5]);
        assert_eq!(compute_ticks(&[1.0], true), [1.0, 2.0]);
    }

    #[test]
    fn equal_ratios_have_equal_length_on_logarithmic_axis() {
        let scale = Scale::from_values([10.0, 1000.0].into_iter(), true);
        assert!((scale.normalize_value(100.0) - 0.5).abs() < 1e-9);
    }

    #[test]
    fn overlapping_ticks_are_omitted() {
        let sizes = [2, 4, 8, 16, 256];
        assert_eq!(Scale::from_sizes(&sizes, true).ticks.len(), 5);
        assert_eq!(Scale::from_sizes(&sizes, false).ticks, [16.0, 256.0]);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn every_value_is_within_axis_bounds(
            values in prop::collection::vec((0..1000u32, 0..12i32), 1..6),
            logarithmic: bool,
        ) {
            let values =
                values.iter().map(|&(digits, power)| f64::from(digits) * 10f64.powi(power));
            let scale = Scale::from_values(values.clone(), logarithmic);
            prop_assert!(scale.ticks.len() >= 2);
            for value in values.chain(scale.ticks.clone()) {
                let fraction = scale.normalize_value(value);
                prop_assert!((0.0..=1.0).contains(&fraction), "{value} on {scale:?}");
            }
        }
    }
}
