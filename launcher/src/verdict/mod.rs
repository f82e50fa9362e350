//! Verifies an election: how it terminated, and what it decided.

mod termination;

use ringleader_core::properties::{Expected, Observed, Property};
pub use termination::{Termination, describe_deadlock, is_aborted};

use crate::plan::Plan;

/// The postconditions of an election, computed before it runs.
#[derive(Clone, Debug)]
pub struct Expectation {
    /// The expected leader and the theoretical message count. A user's program has no such count.
    pub expected: Expected,
    /// Each node's simulated counts, or `None` if they depend on timing.
    pub counts: Option<Vec<Counts>>,
    /// The hop count of a simulation in which every message takes one unit of time.
    pub hops: Option<u32>,
    /// If true, timing can change the hop counts of a real run, so they are not compared.
    pub can_race: bool,
    /// Whether every node must report the leader's ID. False for a program, and for models in which
    /// no node can.
    all_name_leader: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counts {
    pub sent: u64,
    pub received: u64,
    pub hops: u32,
}

impl Expectation {
    /// Returns the expectation for a real run: the theoretical values plus simulated counts.
    pub fn from_plan(plan: &Plan) -> Self {
        let from_theory = Expectation::from_theory(plan);
        let Some(kind) = plan.algorithm.kind() else { return from_theory };
        let nodes = plan.to_scenario(kind).simulate(0, 0).nodes.into_iter();
        let counts: Vec<_> = nodes
            .map(|node| Counts { sent: node.sent, received: node.received, hops: node.hops })
            .collect();
        Expectation {
            hops: counts.iter().map(|node| node.hops).max(),
            counts: (!kind.info().depends_on_timing).then_some(counts),
            ..from_theory
        }
    }

    /// Returns the expectation for a simulated run. It omits the simulated counts, which would
    /// match trivially.
    pub fn from_theory(plan: &Plan) -> Self {
        let (ids, kind) = (&plan.ring.ids, plan.algorithm.kind());
        let expected = plan.model.compute_expected(ids, plan.elect, kind);
        Expectation {
            expected,
            counts: None,
            hops: None,
            // Timing decides which message wakes a node.
            can_race: plan.model.wake.is_some() || kind.is_none_or(|kind| kind.can_race()),
            all_name_leader: kind.is_some_and(|kind| plan.model.informs_all_nodes(kind)),
        }
    }

    /// Returns the first violation that no later step of `nodes` can repair.
    pub fn find_safety_violation(&self, nodes: &[impl Observed]) -> Option<String> {
        use Property::*;
        let check = |property: Property| property.check(nodes, &self.expected, false).err();
        let violation =
            [NoFault, OneLeader, CorrectLeader, CorrectNames].into_iter().find_map(check);
        violation.map(|violation| violation.to_string())
    }

    /// Returns one error message for each property that `nodes` violate.
    pub fn find_violations<N: Observed>(
        &self,
        nodes: &[N],
        get_counts: fn(&N) -> Counts,
    ) -> Vec<String> {
        let check = |property: Property| property.check(nodes, &self.expected, true);
        let results = [
            check(Property::OneLeader).and_then(|()| check(Property::CorrectLeader)),
            check(Property::AllDecide),
            check(if self.all_name_leader {
                Property::AllNameLeader
            } else {
                Property::CorrectNames
            }),
            check(Property::Messages),
        ];
        let violations = results.into_iter().filter_map(Result::err);
        violations
            .map(|violation| violation.to_string())
            .chain(self.find_count_mismatch(nodes, get_counts))
            .collect()
    }

    fn find_count_mismatch<N: Observed>(
        &self,
        nodes: &[N],
        get_counts: fn(&N) -> Counts,
    ) -> Option<String> {
        let mut pairs = nodes.iter().zip(self.counts.as_ref()?);
        let counts_match = |actual: Counts, expected: Counts| {
            (actual.sent, actual.received) == (expected.sent, expected.received)
                && (self.can_race || actual.hops == expected.hops)
        };
        let (node, expected) =
            pairs.find(|(node, expected)| !counts_match(get_counts(node), **expected))?;
        let (id, Counts { sent, received, hops }) = (node.to_view().id, get_counts(node));
        Some(format!(
            "node {id} sent {sent} and received {received} in {hops} hops, \
             and the simulator predicts {} and {} in {}",
            expected.sent, expected.received, expected.hops,
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ringleader_core::algorithm::Kind;
    use ringleader_node::ring::AlgorithmSpec;
    use ringleader_proto::election_result::State;
    use ringleader_report::outcome::Node;

    use crate::{
        outcome,
        plan::{Layout, Plan, id_list},
        verdict::Expectation,
    };

    /// Applies `corrupt` to a correct outcome on the ring 5,2,8,1,9 and returns the first error.
    fn get_first_error(kind: Kind, corrupt: impl FnOnce(&mut [Node])) -> String {
        let plan = Plan {
            algorithm: AlgorithmSpec::BuiltIn(kind),
            elect: <_>::default(),
            ring: Layout::from_ids(id_list::parse_ids("5,2,8,1,9", 5).unwrap()),
            latency: <_>::default(),
            sites: <_>::default(),
            timeout: Duration::ZERO,
            trace: false,
            model: Default::default(),
            schedule: 0,
        };
        let mut nodes = outcome::simulate_plan(&plan, kind).nodes;
        corrupt(&mut nodes);
        let outcome =
            outcome::from_nodes(&plan, "local", nodes, Ok(&Expectation::from_plan(&plan)));
        assert_eq!([outcome.verified, outcome.leader.is_some()], [outcome.errors.is_empty(); 2]);
        outcome.errors.first().cloned().unwrap_or_default()
    }

    #[test]
    fn wrong_decisions_are_rejected() {
        let get_first_error = |corrupt: fn(&mut [Node])| get_first_error(Kind::Franklin, corrupt);
        assert_eq!(get_first_error(|_| {}), "");
        assert_eq!(
            get_first_error(|nodes| nodes[3].status = State::NotElected),
            "no node was elected"
        );
        assert_eq!(
            get_first_error(|nodes| nodes[0].status = State::Elected),
            "2 nodes were elected, among them 5 and 1"
        );
        assert_eq!(
            get_first_error(
                |nodes| (nodes[0].status, nodes[3].status) = (State::Elected, State::NotElected)
            ),
            "node 5 was elected, and it should be 1"
        );
        assert_eq!(
            get_first_error(|nodes| nodes[2].status = State::Failed),
            "node 8 did not decide"
        );
        assert_eq!(
            get_first_error(|nodes| nodes[2].leader = Some(2u64.into())),
            "node 8 names 2 as the leader, and it should be 1"
        );
        assert_eq!(get_first_error(|nodes| nodes[2].leader = None), "node 8 names no leader");
    }

    #[test]
    fn wrong_counts_are_rejected() {
        let get_exact_error = |corrupt: fn(&mut [Node])| get_first_error(Kind::Franklin, corrupt);
        assert_eq!(
            get_exact_error(|nodes| nodes[0].sent += 1),
            "31 messages were sent, and theory gives 30"
        );
        assert!(
            get_exact_error(|nodes| (nodes[0].sent, nodes[1].sent) = (7, 5))
                .starts_with("node 5 sent 7")
        );
        assert!(
            get_exact_error(|nodes| nodes[1].received = 0)
                .starts_with("node 2 sent 6 and received 0")
        );
        assert!(get_exact_error(|nodes| nodes[1].hops += 1).contains("the simulator predicts"));
        assert!(
            get_first_error(Kind::HirschbergSinclair, |nodes| nodes[0].sent += 1)
                .contains("theory gives 46 to")
        );
    }
}
