//! The description of a run that flags, playground URLs and replay commands share.

use std::time::Duration;

use ringleader_core::model::Model;
use ringleader_node::ring::AlgorithmSpec;
use ringleader_proto::{Elect, Id};

use super::{Layout, Plan};

/// What runs on which ring, independent of where it runs and of the delivery order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScenarioSpec {
    pub algorithm: AlgorithmSpec,
    /// The identities in `next` order. On an anonymous ring, they are the labels 1 to n.
    pub ids: Vec<Id>,
    pub elect: Elect,
    /// Includes the seed of an anonymous ring.
    pub model: Model,
}

impl ScenarioSpec {
    pub fn from_plan(Plan { algorithm, ring, elect, model, .. }: Plan) -> Self {
        // Otherwise, the seed has only selected the order of the identities.
        let seed = if model.anonymous { model.seed } else { 0 };
        ScenarioSpec { algorithm, ids: ring.ids, elect, model: Model { seed, ..model } }
    }

    /// Returns a plan in synchronous rounds with no added latency. `timeout` applies to one turn.
    pub fn into_plan(self, timeout: Duration, trace: bool) -> Plan {
        let ScenarioSpec { algorithm, ids, elect, model } = self;
        let (ring, latency, sites) = (Layout::from_ids(ids), <_>::default(), <_>::default());
        Plan { algorithm, elect, ring, latency, sites, timeout, trace, model, schedule: 0 }
    }

    /// Returns the flags of `launcher run` for this scenario, one argument per item.
    pub fn to_flags(&self) -> Vec<String> {
        let mut flags = Vec::from_iter((self.elect == Elect::Max).then(|| "--elect=max".into()));
        flags.extend(format_seeded_model_flags(&self.model));
        flags.push(if self.model.anonymous {
            format!("--nodes={}", self.ids.len())
        } else {
            format!("--ids={}", self.ids.iter().map(Id::to_string).collect::<Vec<_>>().join(","))
        });
        flags.push(match &self.algorithm {
            AlgorithmSpec::BuiltIn(kind) => format!("--algorithm={}", kind.info().name),
            AlgorithmSpec::Program(command) => format!("--program={command}"),
        });
        flags
    }
}

/// Returns the flags that reproduce `model`, with `--seed` if the nodes depend on it.
pub fn format_seeded_model_flags(model: &Model) -> Vec<String> {
    let mut flags = model.format_flags();
    flags.extend(model.anonymous.then(|| format!("--seed={}", model.seed)));
    flags
}
