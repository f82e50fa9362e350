//! Model checks of every order of a small ring, under every schedule of starts and deliveries.

use std::{assert_matches, collections::HashSet};

use ringleader_core::{
    Elect, Id, Side,
    algorithm::{Algorithm, AlgorithmInfo, Kind, Visitor, ring_orders},
    election::{Machine, Turn, Wait},
    properties::{Expected, Property, Violation},
    sim::{Counterexample, Explorer, Manual, Network, Step, model_check},
};

use crate::build_ids;

fn model_check_ring<A: Algorithm>(ring: &[u32]) -> Result<usize, Counterexample> {
    model_check::<A>(&build_ids(ring), Elect::Min, (A::INFO.messages)(ring))
}

/// Checks every ring up to this size. Rotations are equivalent, since no node can read its
/// position.
struct CheckUpToSize(u32);

impl Visitor for CheckUpToSize {
    type Output = Result<usize, Counterexample>;

    fn visit<A: Algorithm>(self) -> Self::Output {
        (1..=self.0)
            .flat_map(ring_orders::all_orders)
            .map(|ring| model_check_ring::<A>(&ring))
            .sum()
    }
}

#[test]
fn every_algorithm_is_correct_up_to_five_nodes() {
    let states: Vec<_> =
        Kind::ALL.iter().map(|kind| kind.visit(CheckUpToSize(5)).unwrap()).collect();
    // The state counts are pinned to detect a checker that explores fewer states.
    assert_eq!(states[..5], [15_929, 4_941, 17_635, 202_292, 8_002]);
}

/// LeLann's algorithm with one injected bug.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Faulty<const BUG: u8> {
    best: Option<Id>,
}

const DISCARDS_BEST_ID: u8 = 0;
const NEVER_TERMINATES: u8 = 1;
/// Also sends its identity to `prev`, and treats the side of the first message as `prev`.
const DEPENDS_ON_SCHEDULE: u8 = 2;

impl<const BUG: u8> Machine for Faulty<BUG> {
    type Message = Id;

    fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
        turn.send(Side::Next, turn.me());
        if BUG == DEPENDS_ON_SCHEDULE {
            turn.send(Side::Prev, turn.me());
            return Wait::Either;
        }
        Wait::On(Side::Prev)
    }

    fn receive(&mut self, from: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
        let best = self.best.take().filter(|_| BUG != DISCARDS_BEST_ID || id == turn.me());
        let best = self.best.insert(best.unwrap_or(turn.me()).min(id.clone())).clone();
        if id == turn.me() {
            turn.decide(best);
            return if BUG == NEVER_TERMINATES { Wait::Either } else { Wait::Finished };
        }
        turn.send(Side::Next, id);
        Wait::On(from)
    }
}

impl<const BUG: u8> Algorithm for Faulty<BUG> {
    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "broken",
        title: "Broken",
        is_bidirectional: true,
        depends_on_timing: true,
        messages: |_| 0..=100,
        bounds: |_| 0..=100,
        ..AlgorithmInfo::DEFAULT
    };
}

#[test]
fn model_checker_detects_wrong_leader() {
    let counterexample = CheckUpToSize(5).visit::<Faulty<DISCARDS_BEST_ID>>().unwrap_err();
    assert_matches!(
        counterexample.violation,
        Violation::WrongLeader { .. } | Violation::WrongName { .. },
        "{counterexample}"
    );
}

#[test]
fn model_checker_detects_non_termination() {
    let counterexample = CheckUpToSize(5).visit::<Faulty<NEVER_TERMINATES>>().unwrap_err();
    assert_eq!(counterexample.violation, Violation::Unfinished { node: 0u64.into() });
    assert_eq!(counterexample.steps, [Step::Start(0), Step::Deliver(0, Side::Prev)]);
}

#[test]
fn model_checker_detects_schedule_dependent_bug() {
    type Racy = Faulty<DEPENDS_ON_SCHEDULE>;
    let start = Network::<Racy, _>::new(&build_ids(&[0, 1]), Elect::Min, Manual::default());
    let check = |ring: &Network<Racy, Manual<Id>>| {
        let (expected, is_terminal) =
            (Expected { leader: Some(0u64.into()), messages: None }, ring.steps().is_empty());
        Property::ALL
            .iter()
            .try_for_each(|property| property.check(ring.nodes(), &expected, is_terminal))
    };
    let mut prev_first = start.clone();
    while let Some(&step) = prev_first.steps().first() {
        prev_first.take(step);
    }
    assert_eq!(check(&prev_first), Ok(()));

    let Counterexample { steps, violation } = model_check_ring::<Racy>(&[0, 1]).unwrap_err();
    let mut replay = start;
    for step in steps {
        assert_eq!(check(&replay), Ok(()));
        assert!(replay.take(step));
    }
    assert_eq!(check(&replay), Err(violation));
}

#[test]
fn reduction_visits_fewer_states_and_finds_same_terminal_states() {
    type Ring = Network<Faulty<DEPENDS_ON_SCHEDULE>, Manual<Id>>;
    let start = Ring::new(&build_ids(&[0, 2, 1]), Elect::Min, Manual::without_hops());
    let search = |select_steps| {
        let (mut explorer, mut terminal_states) =
            (Explorer::new(start.clone(), select_steps, usize::MAX), HashSet::new());
        while !explorer.is_done() {
            for terminal in explorer.iter_level().filter(|visit| visit.steps.is_empty()) {
                let nodes = terminal.network.nodes().iter();
                terminal_states.insert(
                    nodes
                        .map(|node| (node.machine().clone(), node.state().clone()))
                        .collect::<Vec<_>>(),
                );
            }
            assert!(explorer.advance());
        }
        (explorer.state_count(), terminal_states)
    };
    let [all, reduced] = [Ring::steps, Ring::list_persistent_turns].map(search);
    assert!(reduced.0 < all.0 && all.1.len() > 1 && reduced.1 == all.1);

    let mut limited_explorer = Explorer::new(start, Ring::steps, 3);
    assert!(!limited_explorer.advance() && !limited_explorer.is_done());
}

#[test]
fn disabled_step_leaves_network_unchanged() {
    let mut ring = Network::<Faulty<NEVER_TERMINATES>, _>::new(
        &build_ids(&[0, 1]),
        Elect::Min,
        Manual::default(),
    );
    assert!(ring.take(Step::Start(0)));
    let before = ring.clone();
    let [no_message, not_started] = [0, 1].map(|position| Step::Deliver(position, Side::Prev));
    for step in [Step::Start(0), Step::Start(2), no_message, not_started] {
        assert!(!ring.take(step) && ring == before, "{step:?}");
    }
}
