//! The result of a check for one criterion, and its schedule coverage.

use ringleader_core::sim::{Schedule, Step};
use ringleader_proto::Id;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::Criterion;

#[derive(Serialize)]
pub struct Grade {
    #[serde(rename = "name", serialize_with = "serialize_name")]
    pub criterion: Criterion,
    pub asks: String,
    /// If false, the verdict is reported but does not affect `Scorecard::passed`.
    pub required: bool,
    pub verdict: Verdict,
    /// The number of elections that satisfied the criterion.
    pub held: usize,
    /// The number of elections that violated the criterion. The rest were inconclusive.
    pub broken: usize,
    /// The simplest violation.
    pub failure: Option<Counterexample>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    /// Never violated, but confirmed on at most half of the rings because of other faults.
    Untested,
}

#[derive(Serialize)]
pub struct Counterexample {
    pub ids: Vec<Id>,
    /// The command-line flags of the model, such as `--initiators`.
    pub model: Vec<String>,
    pub schedule: Schedule,
    /// The steps that reproduce the run on a network with a manual scheduler.
    #[serde(serialize_with = "serialize_steps")]
    pub steps: Vec<Step>,
    /// Whether no run on this ring violates the criterion in fewer steps.
    pub shortest: bool,
    pub problem: String,
    /// A shell command that reproduces the failure.
    pub replay: String,
}

/// The number of rings of size `n`, and how many were tested under every schedule.
#[derive(Serialize)]
pub struct Coverage {
    pub n: usize,
    pub rings: usize,
    pub covered: usize,
    /// The number of states explored on the covered rings. A race-free ring needs no search.
    pub states: usize,
}

impl Coverage {
    pub fn get_max_exhaustive_size(sizes: &[Coverage]) -> usize {
        sizes.iter().take_while(|size| size.covered == size.rings).count()
    }
}

fn serialize_name<S: Serializer>(criterion: &Criterion, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(criterion.name())
}

fn serialize_steps<S: Serializer>(steps: &[Step], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(steps.iter().map(|step| match step {
        Step::Start(position) => json!({"step": "start", "position": position}),
        Step::Deliver(position, from) => {
            json!({"step": "deliver", "position": position, "from": from})
        }
    }))
}
