//! The samples of one algorithm, size, order and delay, and their statistics.

use ringleader_core::{algorithm::Kind, order::Order, theory::Theory};
use ringleader_proto::Id;
use serde::Serialize;

use super::stats::{self, Interval};
use crate::outcome::{Counts, Link, Machine, Measurement, Outcome, Timing};

/// One verified election.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sample {
    /// Reproduces this sample's ring when passed to `run --seed`.
    pub seed: Option<u64>,
    pub messages: u64,
    pub hops: u32,
    pub observed_hops: u32,
    /// `None` if the election was simulated.
    #[serde(flatten)]
    pub timing: Option<Measurement>,
    pub predicted_ns: Option<u64>,
    pub writes: u64,
    pub bytes: u64,
    /// Whether any machine was pinned, and likewise for the next three flags. A benchmark disables
    /// pinning, batch scheduling and polling while other processes keep the cores busy.
    pub pinned: bool,
    pub batch: bool,
    pub polling: bool,
    pub busy: bool,
    pub started_in_turn: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct Series {
    pub algorithm: &'static str,
    pub n: usize,
    pub order: Option<Order>,
    /// The ring's IDs, if they were listed explicitly instead of generated from `order`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ids: Option<Vec<Id>>,
    /// The number of distinct rings among `samples`.
    pub rings: usize,
    pub delay_ns: u64,
    /// `None` if the elections were simulated.
    #[serde(flatten)]
    pub times: Option<Times>,
    pub predicted_ns: Option<u64>,
    /// `messages` and `hops` are means over the rings.
    pub messages: f64,
    pub hops: f64,
    pub hops_depend_on_timing: bool,
    pub messages_interval: Option<Interval<f64>>,
    pub theory: Option<Theory>,
    /// The machines' state at the first sample.
    pub machines: Vec<Machine>,
    /// The links of the first ring, in ring order.
    pub links: Vec<Link>,
    /// The number of samples with `pinned` true and `busy` false.
    pub pinned_samples: usize,
    /// Whether only some samples were pinned, so that the statistics pool two distributions.
    pub mixed_scheduling: bool,
    pub samples: Vec<Sample>,
}

/// The statistics of a row's election times.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Times {
    pub median_ns: u64,
    /// Computed across rings if there are several, since one ring's samples are not independent.
    pub median_interval_ns: Interval<u64>,
    pub min_ns: u64,
    pub p95_ns: u64,
    pub max_ns: u64,
    /// The median of the samples' time per hop.
    pub hop_ns: u64,
    /// The maximum `uncertainty_ns` of any sample.
    pub uncertainty_ns: u64,
}

impl Times {
    fn from_rings(rings: &[&[Sample]]) -> Option<Self> {
        let sort_times = |samples: &[Sample]| {
            stats::sort_values(
                samples.iter().flat_map(|sample| sample.timing).map(|timing| timing.election_ns),
            )
        };
        let samples = rings.concat();
        let all_times = sort_times(&samples);
        let min_ns = *all_times.first()?;
        let median_ns = stats::compute_median(&all_times);
        let Interval { low, high, confidence } = match rings.len() {
            1 => stats::compute_median_interval(&all_times),
            _ => stats::compute_median_interval(&stats::sort_values(
                rings.iter().map(|ring| stats::compute_median(&sort_times(ring))),
            )),
        };
        let hop_ns =
            |sample: &Sample| Some(sample.timing?.election_ns / u64::from(sample.hops.max(1)));
        Some(Times {
            median_ns,
            median_interval_ns: Interval {
                low: low.min(median_ns),
                high: high.max(median_ns),
                confidence,
            },
            min_ns,
            p95_ns: stats::compute_percentile(&all_times, 95),
            max_ns: stats::compute_percentile(&all_times, 100),
            hop_ns: stats::compute_median(&stats::sort_values(samples.iter().filter_map(hop_ns))),
            uncertainty_ns: samples
                .iter()
                .flat_map(|sample| sample.timing)
                .map(|timing| timing.uncertainty_ns)
                .max()?,
        })
    }
}

impl Sample {
    /// Returns `None` unless `outcome` is verified.
    pub fn from_outcome(outcome: &Outcome) -> Option<Self> {
        let Counts { messages, hops, observed_hops, writes, bytes, .. } = outcome.counts;
        let Timing { measured, predicted_ns, started_in_turn, .. } = outcome.timing;
        let machines = &outcome.environment.machines;
        let pinned = machines.iter().any(|machine| machine.pinned);
        let batch = machines.iter().any(|machine| machine.batch);
        let busy = machines.iter().any(|machine| machine.busy);
        outcome.verified.then(|| Sample {
            seed: outcome.seed,
            messages,
            hops,
            observed_hops,
            timing: measured,
            predicted_ns,
            polling: machines.iter().any(|machine| machine.polling),
            writes,
            bytes,
            pinned,
            batch,
            busy,
            started_in_turn,
        })
    }
}

impl Series {
    /// `samples` must be grouped by ring, and `first` is the outcome of the first sample.
    pub fn new(first: &Outcome, samples: Vec<Sample>) -> Self {
        // If the nodes supply their own IDs, every draw is the same ring.
        let rings: Vec<&[Sample]> = samples.chunk_by(|a, b| a.seed == b.seed).collect();
        let compute_ring_means = |value: fn(&Sample) -> f64| -> Vec<f64> {
            rings
                .iter()
                .map(|ring| stats::compute_mean(&ring.iter().map(value).collect::<Vec<_>>()))
                .collect()
        };

        let predictions: Option<Vec<_>> = rings.iter().map(|ring| ring[0].predicted_ns).collect();
        let messages = compute_ring_means(|sample| sample.messages as f64);
        let pinned_samples = samples.iter().filter(|sample| sample.pinned && !sample.busy).count();
        Series {
            algorithm: first.algorithm,
            n: first.n,
            order: first.order,
            ids: first
                .order
                .is_none()
                .then(|| first.nodes.iter().map(|node| node.id.clone()).collect()),
            rings: rings.len(),
            delay_ns: first.settings.delay_ns,
            times: Times::from_rings(&rings),
            predicted_ns: predictions
                .map(|predictions| stats::compute_median(&stats::sort_values(predictions))),
            messages: stats::compute_mean(&messages),
            hops: stats::compute_mean(&compute_ring_means(|sample| sample.hops.into())),
            hops_depend_on_timing: first.counts.hops_depend_on_timing,
            messages_interval: stats::compute_mean_interval(&messages),
            theory: first.counts.theory,
            machines: first.environment.machines.clone(),
            links: first.environment.links.clone(),
            pinned_samples,
            mixed_scheduling: (1..samples.len()).contains(&pinned_samples),
            samples,
        }
    }

    pub(crate) fn is_program(&self) -> bool {
        self.algorithm.parse::<Kind>().is_err()
    }
}
