//! Elections in memory: one [`Network`], its schedulers, and a model checker.
//!
//! | scheduler | when a message arrives |
//! |---|---|
//! | [`Rounds`] | in the round after it was sent |
//! | [`RandomDelays`] | after a random delay, seeded by the schedule number |
//! | [`Manual`] | when the caller delivers it; [`explore`] uses it to enumerate all schedules |

mod explorer;
mod manual;
mod network;
mod prediction;
mod reduction;
mod schedule;
mod scheduler;
mod step;
mod trace_buffer;

pub use explorer::{Counterexample, Explorer, Visit, explore, model_check};
pub use manual::Manual;
pub use network::{Network, Simulation};
use ringleader_proto::{Elect, Id};
pub use schedule::{Delivery, Schedule};
pub use scheduler::{Packet, RandomDelays, Rounds, Scheduler};
pub use step::Step;

use crate::{
    algorithm::{Algorithm, Kind, Visitor},
    model::Model,
};

/// Runs `kind` in the standard model and in synchronous rounds, and records up to `events_per_node`
/// events for each node.
pub fn simulate(kind: Kind, ids: &[Id], elect: Elect, events_per_node: usize) -> Simulation {
    Scenario { kind, ids, elect, model: &Model::default() }.simulate(0, events_per_node)
}

/// A built-in algorithm on one ring.
#[derive(Clone, Copy)]
pub struct Scenario<'a> {
    /// The algorithm.
    pub kind: Kind,
    /// The identities, in `next` order.
    pub ids: &'a [Id],
    /// Which identity wins.
    pub elect: Elect,
    /// The system model.
    pub model: &'a Model,
}

impl Scenario<'_> {
    /// Runs the scenario under the [numbered](RandomDelays) `schedule`, and records up to
    /// `events_per_node` events for each node.
    pub fn simulate(self, schedule: u64, events_per_node: usize) -> Simulation {
        self.kind.visit(SimulationRun { scenario: self, schedule, events_per_node })
    }
}

struct SimulationRun<'a> {
    scenario: Scenario<'a>,
    schedule: u64,
    events_per_node: usize,
}

impl SimulationRun<'_> {
    fn run_with_scheduler<A: Algorithm>(
        &self,
        scheduler: impl Scheduler<A::Message>,
    ) -> Simulation {
        let Scenario { ids, elect, model, .. } = self.scenario;
        let network = Network::<A, _>::from_model(model, ids, elect, scheduler);
        network.with_trace(self.events_per_node).with_phase_counts().run().into_simulation()
    }
}

impl Visitor for SimulationRun<'_> {
    type Output = Simulation;

    fn visit<A: Algorithm>(self) -> Simulation {
        match self.schedule {
            0 => self.run_with_scheduler::<A>(Rounds::new()),
            number => {
                self.run_with_scheduler::<A>(RandomDelays::new(self.scenario.ids.len(), number))
            }
        }
    }
}
