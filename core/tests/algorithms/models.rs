//! Tests of initiator subsets, delayed wake-up, phases and anonymous rings.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};
use ringleader_core::{
    Elect, Id,
    algorithm::{Algorithm, Kind, Visitor, ring_orders},
    election::Election,
    model::{Model, NodeModel},
    properties::{Expected, Observed, Property, Violation},
    random,
    sim::{Manual, Network, Scenario, Simulation, explore},
};

use crate::build_ids;

const RING: [u32; 5] = [5, 2, 8, 1, 9];

fn build_initiator_model(initiators: &[u32]) -> Model {
    Model { initiators: Some(build_ids(initiators).into_iter().collect()), ..Model::default() }
}

fn build_wake_model(rounds: &[(u32, u32)]) -> Model {
    let wake = rounds.iter().map(|&(id, round)| (Id::from(u64::from(id)), round)).collect();
    Model { wake: Some(wake), ..Model::default() }
}

fn build_anonymous_model(seed: u64) -> Model {
    Model { seed, ..Model::default() }.with_implied_assumptions(Some(Kind::ItaiRodeh))
}

/// Checks every property that the algorithm guarantees in this model.
fn check_properties(
    nodes: &[impl Observed],
    expected: &Expected,
    informs_all_nodes: bool,
    is_terminal: bool,
) -> Result<(), Violation> {
    let is_guaranteed = |property: &&Property| {
        informs_all_nodes || !matches!(property, Property::AllNameLeader | Property::AllFinish)
    };
    Property::ALL
        .iter()
        .filter(is_guaranteed)
        .try_for_each(|property| property.check(nodes, expected, is_terminal))
}

fn simulate_and_check(kind: Kind, ring: &[u32], model: &Model, schedule: u64) -> Simulation {
    let (ids, elect) = (&build_ids(ring), Elect::Min);
    let simulation = Scenario { kind, ids, elect, model }.simulate(schedule, 0);
    let expected = model.compute_expected(ids, elect, Some(kind));
    check_properties(&simulation.nodes, &expected, model.informs_all_nodes(kind), true).unwrap();
    simulation
}

/// Returns `(leader position, messages, hops)`.
fn summarize_simulation(simulation: &Simulation) -> (usize, u64, u32) {
    let leader =
        simulation.nodes.iter().position(|node| node.to_view().elected == Some(true)).unwrap();
    let hops = simulation.nodes.iter().map(|node| node.hops).max().unwrap();
    (leader, simulation.nodes.iter().map(|node| node.sent).sum(), hops)
}

/// Returns every non-empty subset of `0..n`.
fn list_subsets(n: u32) -> impl Iterator<Item = Vec<u32>> {
    (1..1 << n).map(move |bits: u32| (0..n).filter(|id| bits >> id & 1 == 1).collect())
}

/// Checks every schedule of one ring, and returns the number of states.
struct Explore<'a>(Kind, &'a [u32], &'a Model);

impl Visitor for Explore<'_> {
    type Output = usize;

    fn visit<A: Algorithm>(self) -> usize {
        let Explore(kind, ring, model) = self;
        let expected = model.compute_expected(&build_ids(ring), Elect::Min, Some(kind));
        let start = Network::<A, _>::from_model(
            model,
            &build_ids(ring),
            Elect::Min,
            Manual::without_hops(),
        );
        explore(start, |state, is_terminal| {
            check_properties(state.nodes(), &expected, model.informs_all_nodes(kind), is_terminal)
        })
        .unwrap_or_else(|counterexample| {
            panic!("{kind} on {ring:?} in {model:?}: {counterexample}")
        })
    }
}

/// Returns each algorithm's state count, over every order and node subset of rings up to size 4.
fn explore_every_subset(model: impl Fn(&[u32]) -> Model) -> Vec<usize> {
    let count_states = |kind: Kind, ring: Vec<u32>| -> usize {
        list_subsets(ring.len() as u32)
            .map(|set| kind.visit(Explore(kind, &ring, &model(&set))))
            .sum()
    };
    let rings = || (1..=4).flat_map(ring_orders::all_orders);
    Kind::ALL.iter().map(|&kind| rings().map(|ring| count_states(kind, ring)).sum()).collect()
}

#[test]
fn every_initiator_subset_is_correct_up_to_four_nodes() {
    // The state counts are pinned to detect a checker that explores fewer states.
    assert_eq!(
        explore_every_subset(build_initiator_model),
        [5_219, 4_030, 6_907, 54_866, 5_201, 17_400]
    );
}

#[test]
fn every_wake_subset_is_correct_up_to_four_nodes() {
    let model = |set: &[u32]| build_wake_model(&set.iter().map(|&id| (id, 0)).collect::<Vec<_>>());
    assert_eq!(explore_every_subset(model), [38_687, 8_934, 33_891, 418_132, 20_092, 122_900]);
}

#[test]
fn best_initiator_wins_at_expected_cost() {
    let costs = [Kind::LeLann, Kind::ChangRoberts, Kind::Franklin].map(|kind| {
        summarize_simulation(&simulate_and_check(kind, &RING, &build_initiator_model(&[5, 8]), 0))
    });
    assert_eq!(costs, [(0, 10, 5), (0, 13, 10), (0, 20, 14)]);
}

#[test]
fn node_starts_at_wake_round_or_on_earlier_message() {
    let start = |rounds: &[(u32, u32)]| {
        let simulation =
            simulate_and_check(Kind::ChangRoberts, &RING, &build_wake_model(rounds), 0);
        (
            summarize_simulation(&simulation),
            simulation.nodes.iter().map(|node| node.woken).collect::<Vec<_>>(),
        )
    };
    // The winner is three links from node 5, and needs ten rounds from its own start.
    assert_eq!(start(&[(5, 0)]), ((3, 15, 13), vec![false, true, true, true, true]));
    assert_eq!(start(&[(5, 7)]), ((3, 15, 20), vec![false, true, true, true, true]));
    assert_eq!(start(&[(5, 0), (1, 2)]), ((3, 15, 12), vec![false, true, true, false, true]));
    assert_eq!(start(&[(5, 0), (1, 3)]), ((3, 15, 13), vec![false, true, true, false, true]));
    assert_eq!(start(&[(5, 0), (1, 4)]), start(&[(5, 0)]));
}

#[test]
fn messages_are_counted_per_phase() {
    let phases = |kind| simulate_and_check(kind, &RING, &Model::default(), 0).phase_messages;
    assert_eq!(phases(Kind::ChangRoberts), []);
    assert_eq!(phases(Kind::Franklin), [10, 10, 10]);
    assert_eq!(phases(Kind::FranklinConcurrent), [10, 10, 10]);
    assert_eq!(phases(Kind::Peterson), [10, 10, 10]);
    // Phase 1 has ten probes and five replies. Nodes 1 and 2 then probe at distance 2, and node 1
    // alone at distance 4. The last phase has its two circuits and the announcement.
    assert_eq!(phases(Kind::HirschbergSinclair), [15, 14, 16, 15]);
}

#[test]
fn any_winner_model_requires_agreement_on_elected_node() {
    let mut nodes =
        simulate_and_check(Kind::ChangRoberts, &RING, &build_initiator_model(&[8]), 0).nodes;
    let expected = |any_winner| {
        Model { any_winner, ..Model::default() }.compute_expected(
            &build_ids(&RING),
            Elect::Min,
            None,
        )
    };
    assert_eq!(check_properties(&nodes, &expected(true), true, true), Ok(()));
    let violation = Violation::WrongLeader { node: 8u64.into(), expected: 1u64.into() };
    assert_eq!(check_properties(&nodes, &expected(false), true, true), Err(violation));
    nodes[0].decision.as_mut().unwrap().leader = Some(1u64.into());
    assert!(Property::CorrectNames.check(&nodes, &expected(true), true).is_err());
}

/// Checks Itai-Rodeh for `(ring size, phase count)`, with every combination of random draws.
struct EveryDraw(u32, u32);

impl Visitor for EveryDraw {
    type Output = usize;

    fn visit<A: Algorithm>(self) -> usize {
        let EveryDraw(n, phases) = self;
        let sequence_count = n.pow(phases);
        // A node's draws are the digits of a number in base n. No two nodes share a seed.
        let encode_draws = |seed| {
            (1..=phases).fold(0, |digits, phase| {
                digits * n + random::draw_number(seed, phase, n.into()) as u32
            })
        };
        let find_seed = |position, sequence| {
            (position..).step_by(n as usize).find(|&seed| encode_draws(seed) == sequence)
        };
        let expected = Expected { leader: None, messages: None };
        let explore_ring = |number: u32| {
            let mut ring = Network::with_size(n as usize, Manual::without_hops());
            for position in 0..n {
                let seed =
                    find_seed(position, number / sequence_count.pow(position) % sequence_count);
                let node = Election::new(A::default(), u64::from(position).into(), Elect::Min);
                ring.add_node(node.with_model(NodeModel { seed, size: Some(n), ..<_>::default() }));
            }
            explore(ring, |state, is_terminal| {
                check_properties(state.nodes(), &expected, false, is_terminal)
            })
            .unwrap()
        };
        (0..sequence_count.pow(n)).map(explore_ring).sum()
    }
}

#[test]
fn itai_rodeh_is_correct_for_all_initial_draws_and_schedules() {
    let states = [(1, 1), (2, 5), (3, 2), (4, 1)]
        .map(|(n, phases)| Kind::ItaiRodeh.visit(EveryDraw(n, phases)));
    assert_eq!(states, [3, 14_450, 24_495, 21_898]);
}

#[test]
fn itai_rodeh_winner_is_uniformly_distributed() {
    let mut wins = [0u32; 5];
    for seed in 0..10_000 {
        wins[summarize_simulation(&simulate_and_check(
            Kind::ItaiRodeh,
            &[1, 2, 3, 4, 5],
            &build_anonymous_model(seed),
            0,
        ))
        .0] += 1;
    }
    let chi_squared: f64 =
        wins.iter().map(|&count| (f64::from(count) - 2000.0).powi(2) / 2000.0).sum();
    // The critical value for four degrees of freedom at a significance level of 0.01.
    assert!(chi_squared < 13.28, "{wins:?}");
}

#[test]
fn node_seeds_are_unique() {
    // Seeds that were drawn independently would repeat about ten times on this ring.
    let (ids, model) =
        (build_ids(&ring_orders::build_ascending(300_000)), build_anonymous_model(1));
    let seeds: BTreeSet<_> =
        (0..ids.len()).map(|position| model.build_node_model(&ids, position).seed).collect();
    assert_eq!(seeds.len(), ids.len());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..<_>::default() })]

    #[test]
    fn leader_and_message_count_are_independent_of_wake_rounds_and_schedule(
        ring in (1..32u32).prop_flat_map(|n| Just(ring_orders::build_ascending(n)).prop_shuffle()),
        rounds in prop::collection::vec(0..20u32, 1..5),
        candidates in 1..32usize,
        seed: u64,
    ) {
        let initiators = build_initiator_model(&ring[..candidates.min(ring.len())]).initiators;
        let wake = build_wake_model(&ring.iter().copied().zip(rounds).collect::<Vec<_>>()).wake;
        for &kind in Kind::IN_ANY_MODEL {
            let model = Model { initiators: initiators.clone(), seed, ..Model::default() };
            let model = model.with_implied_assumptions(Some(kind));
            let delayed = Model { wake: wake.clone(), ..model.clone() };
            let baseline = simulate_and_check(kind, &ring, &model, 0);
            let delayed = simulate_and_check(kind, &ring, &delayed, seed);
            let (leader, messages, _) = summarize_simulation(&baseline);
            let (delayed_leader, delayed_messages, _) = summarize_simulation(&delayed);
            prop_assert_eq!(leader, delayed_leader);
            prop_assert!(kind.info().depends_on_timing || messages == delayed_messages);
            let phase_total = delayed.phase_messages.iter().sum::<u64>();
            prop_assert!(delayed.phase_messages.is_empty() || phase_total == delayed_messages);
        }
    }
}
