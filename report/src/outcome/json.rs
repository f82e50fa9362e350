//! The schema of `run --json`. Its field names are a released interface.

use ringleader_core::{order::Order, theory::Theory};
use ringleader_proto::Id;
use serde::Serialize;

use super::{Link, Machine, Measurement, Node, Outcome, Settings};

#[derive(Serialize)]
struct OutcomeJson<'a> {
    algorithm: &'a str,
    leader: Option<&'a Id>,
    messages: u64,
    hops: u32,
    observed_hops: u32,
    hops_depend_on_timing: bool,
    rounds: Option<u32>,
    phases: Option<usize>,
    phase_messages: &'a [u64],
    schedule: Option<u64>,
    verified: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    errors: &'a [String],
    setup_ns: Option<u64>,
    #[serde(flatten)]
    measured: Option<Measurement>,
    predicted_ns: Option<u64>,
    writes: u64,
    bytes: u64,
    started_in_turn: usize,
    traced: bool,
    theory: Option<Theory>,
    n: usize,
    order: Option<Order>,
    seed: Option<u64>,
    #[serde(flatten)]
    settings: &'a Settings,
    machines: &'a [Machine],
    nodes: &'a [Node],
    links: &'a [Link],
}

impl Outcome {
    pub fn to_json(&self) -> serde_json::Result<String> {
        let Outcome { counts, timing, environment, .. } = self;
        serde_json::to_string(&OutcomeJson {
            algorithm: self.algorithm,
            leader: self.leader.as_ref(),
            messages: counts.messages,
            hops: counts.hops,
            observed_hops: counts.observed_hops,
            hops_depend_on_timing: counts.hops_depend_on_timing,
            rounds: counts.rounds,
            phases: counts.count_phases(),
            phase_messages: &counts.phase_messages,
            schedule: environment.schedule,
            verified: self.verified,
            errors: &self.errors,
            setup_ns: timing.setup_ns,
            measured: timing.measured,
            predicted_ns: timing.predicted_ns,
            writes: counts.writes,
            bytes: counts.bytes,
            started_in_turn: timing.started_in_turn,
            traced: timing.traced,
            theory: counts.theory,
            n: self.n,
            order: self.order,
            seed: self.seed,
            settings: &self.settings,
            machines: &environment.machines,
            nodes: &self.nodes,
            links: &environment.links,
        })
    }
}
