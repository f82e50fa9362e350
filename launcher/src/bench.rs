//! Repeated elections on a connected ring.

use std::time::Duration;

use anyhow::anyhow;
use indicatif::{ProgressBar, ProgressStyle};
use ringleader_core::order::Order;
use ringleader_node::sys::StopSignals;
use ringleader_report::{
    bench::{MessageCurves, Results, Sample, Series},
    outcome::{Outcome, Settings},
};

use crate::{
    outcome,
    plan::{Plan, Rings},
    session::Session,
    simulate,
};

/// The parameters of a benchmark.
pub struct Sweep {
    pub rings: Rings,
    /// The injected delays. Never empty.
    pub delays: Vec<Duration>,
    /// The number of timed elections per algorithm, size and order, divided among the rings.
    pub runs: u32,
    /// The number of random rings per size.
    pub draws: u32,
    /// The number of untimed elections that precede the timed ones, per algorithm and ring.
    pub warm_up: u32,
    /// If true, each ring is simulated once and nothing is timed.
    pub simulated: bool,
    /// The command line that reproduces the sweep.
    pub command: Vec<String>,
}

/// The environment in which the elections run.
pub enum Backend {
    Real(Box<Session>),
    /// Only this variant needs `StopSignals`, since a `Session` handles signals itself.
    Simulated(StopSignals),
}

/// The reason why a sweep ends early.
enum Interruption {
    Unverified(Box<Outcome>),
    Other(anyhow::Error),
}

impl From<anyhow::Error> for Interruption {
    fn from(error: anyhow::Error) -> Self {
        Interruption::Other(error)
    }
}

/// The accumulated measurements for one row of the results table.
#[derive(Clone, Default)]
struct Row {
    first_outcome: Option<Outcome>,
    samples: Vec<Sample>,
}

impl Row {
    fn add_outcome(&mut self, outcome: Outcome) -> Result<(), Interruption> {
        let Some(sample) = Sample::from_outcome(&outcome) else {
            return Err(Interruption::Unverified(Box::new(outcome)));
        };
        self.samples.push(sample);
        self.first_outcome.get_or_insert(outcome);
        Ok(())
    }
}

impl Sweep {
    /// Returns an error if any ring of the sweep is too large to simulate.
    pub fn check_simulator_limits(&self) -> anyhow::Result<()> {
        for (n, order) in self.rings.iter_shapes() {
            for algorithm in &self.rings.algorithms {
                // Only the message limit depends on the ID order as well as on the ring size.
                let draws = match algorithm.kind() {
                    Some(kind) if simulate::may_exceed_message_limit(kind, n) => {
                        self.get_draw_count(order)
                    }
                    Some(_) => 0,
                    None => 1,
                };
                for draw in 0..draws {
                    simulate::check_limits(&self.rings.build_plan(algorithm, n, order, draw)?)?;
                }
            }
        }
        Ok(())
    }

    /// Runs the sweep. Stops at the first failure or signal, and returns the partial results.
    pub async fn run_elections(&self, backend: &mut Backend) -> anyhow::Result<Results> {
        let progress_bar = ProgressBar::new(self.count_elections())
            .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}, {eta} left")?);
        let mut results = Results {
            verified: true,
            errors: Vec::new(),
            command: self.command.clone(),
            seed: self.rings.seed,
            warm_up: self.warm_up,
            settings: None,
            results: Vec::new(),
            curves: Vec::new(),
        };
        let program = self
            .rings
            .algorithms
            .iter()
            .find_map(|algorithm| algorithm.program())
            .map(String::from);
        let with_delays = |shape| self.delays.iter().map(move |&delay| (shape, delay));
        for ((n, order), delay) in self.rings.iter_shapes().flat_map(with_delays) {
            // Interleave the algorithms on each ring, so that a transient slowdown affects all
            // equally.
            let mut rows = vec![Row::default(); self.rings.algorithms.len()];
            'rings: for draw in 0..self.get_draw_count(order) {
                for (algorithm, row) in self.rings.algorithms.iter().zip(&mut rows) {
                    progress_bar.set_message(format!("{}, {n} nodes", algorithm.name()));
                    let mut plan = self.rings.build_plan(algorithm, n, order, draw)?;
                    plan.latency.delay = delay;
                    let result = match backend {
                        Backend::Real(session) => {
                            self.measure_ring(session, plan, draw, row, &progress_bar).await
                        }
                        Backend::Simulated(stop_signals) => {
                            simulate_ring(plan, stop_signals, row, &progress_bar).await
                        }
                    };
                    results.errors = match result {
                        Ok(()) => continue,
                        Err(Interruption::Unverified(outcome)) => {
                            results.settings.get_or_insert(outcome.settings);
                            outcome.errors
                        }
                        Err(Interruption::Other(error)) => vec![format!("{error:#}")],
                    };
                    results.verified = false;
                    break 'rings;
                }
            }
            if let Some(outcome) = rows.iter().find_map(|row| row.first_outcome.as_ref()) {
                // Use the sweep's model: options implied by one algorithm do not apply to the
                // others.
                let model = self.rings.model.clone();
                results.settings.get_or_insert(Settings { model, ..outcome.settings.clone() });
            }
            let to_series = |row: Row| Some(Series::new(&row.first_outcome?, row.samples));
            results.results.extend(rows.into_iter().filter_map(to_series));
            if !results.verified {
                break;
            }
        }
        progress_bar.finish_and_clear();
        if let Some(settings) = &mut results.settings {
            settings.program = settings.program.take().or(program);
            settings.date.get_or_insert_with(outcome::format_current_time);
        }
        results.curves = MessageCurves::from_rows(&results.results, self.rings.elect);
        Ok(results)
    }

    /// Returns the total number of timed elections.
    pub fn count_elections(&self) -> u64 {
        let row_count = (self.rings.algorithms.len() * self.delays.len()) as u64;
        let runs = |(_, order)| if self.simulated { self.get_draw_count(order) } else { self.runs };
        row_count * self.rings.iter_shapes().map(runs).map(u64::from).sum::<u64>()
    }

    fn get_draw_count(&self, order: Option<Order>) -> u32 {
        if order == Some(Order::Random) { self.draws } else { 1 }
    }

    /// Measures the ring of `plan`, whose index is `draw`, for its share of `runs`, and adds the
    /// samples to `row`.
    async fn measure_ring(
        &self,
        session: &mut Session,
        mut plan: Plan,
        draw: u32,
        row: &mut Row,
        progress_bar: &ProgressBar,
    ) -> Result<(), Interruption> {
        let draws = self.get_draw_count(plan.ring.order);
        let runs = self.runs / draws + u32::from(draw < self.runs % draws);
        if !plan.model.anonymous {
            return measure_elections(session, &plan, self.warm_up, runs, row, progress_bar).await;
        }
        // The seed determines the nodes' random numbers, so each run needs a different seed.
        for run in 0..runs {
            let warm_up = if run == 0 { self.warm_up } else { 0 };
            measure_elections(session, &plan, warm_up, 1, row, progress_bar).await?;
            plan.model.seed = plan.model.seed.wrapping_add(draws.into());
        }
        Ok(())
    }
}

/// Runs `warm_up` untimed and `runs` timed elections of `plan`, and adds the latter to `row`.
async fn measure_elections(
    session: &mut Session,
    plan: &Plan,
    warm_up: u32,
    runs: u32,
    row: &mut Row,
    progress_bar: &ProgressBar,
) -> Result<(), Interruption> {
    let mut ring = session.form_ring(plan).await.map_err(Interruption::Unverified)?;
    let mut predicted_ns = None;
    for election in 0..warm_up + runs {
        let mut outcome = ring.run_election().await;
        if election == warm_up {
            outcome = add_predictions(outcome, &ring.plan, row.first_outcome.is_none());
            predicted_ns = outcome.timing.predicted_ns;
        }
        if election >= warm_up {
            outcome.timing.predicted_ns = predicted_ns;
            row.add_outcome(outcome)?;
            progress_bar.inc(1);
        } else if !outcome.verified {
            return Err(Interruption::Unverified(Box::new(outcome)));
        }
    }
    Ok(())
}

/// Simulates `plan` and adds the sample to `row`, unless a stop signal arrives first.
async fn simulate_ring(
    plan: Plan,
    stop_signals: &mut StopSignals,
    row: &mut Row,
    progress_bar: &ProgressBar,
) -> Result<(), Interruption> {
    let is_first = row.first_outcome.is_none();
    let simulation = async {
        let Some(kind) = plan.algorithm.kind() else { return simulate::run_election(&plan).await };
        // This can take minutes and never yields, so run it off the thread that handles signals.
        let compute = move || add_predictions(outcome::simulate_plan(&plan, kind), &plan, is_first);
        Ok(tokio::task::spawn_blocking(compute).await?)
    };
    let mut outcome = tokio::select! {
        biased;
        signal = stop_signals.next() => Err(anyhow!("the launcher was stopped by {signal}")),
        outcome = simulation => outcome,
    }?;
    if outcome.order.is_some() {
        // The seed reproduces this ring, so drop its nodes to save memory.
        outcome.nodes = Vec::new();
    }
    row.add_outcome(outcome)?;
    progress_bar.inc(1);
    Ok(())
}

/// Adds the predictions to `outcome`. `theory` is computed only if `is_first_of_row`: it is the
/// same for every ring of a row, and expensive for large rings.
fn add_predictions(outcome: Outcome, plan: &Plan, is_first_of_row: bool) -> Outcome {
    if is_first_of_row {
        outcome::add_theory(outcome, plan)
    } else {
        outcome::add_prediction(outcome, plan)
    }
}
