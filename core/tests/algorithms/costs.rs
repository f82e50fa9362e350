//! Exact costs over all orders of small rings, and properties of larger random ones.

use proptest::{prelude::*, test_runner::RngSeed};
use ringleader_core::{
    algorithm::{Algorithm, Kind, Visitor, ring_orders},
    properties::{Expected, Property},
    random::SeededRng,
    sim::{Manual, Network, simulate},
};
use ringleader_proto::Elect;

use crate::build_ids;

/// Runs and verifies one election under a random schedule. Returns `(messages, hops)`.
struct RandomRun<'a>(&'a [u32], Elect, u64);

impl Visitor for RandomRun<'_> {
    type Output = (u64, u32);

    fn visit<A: Algorithm>(self) -> Self::Output {
        let RandomRun(ring, elect, seed) = self;
        let mut random = SeededRng::new(seed);
        let ids = build_ids(ring);
        let mut network = Network::<A, _>::new(&ids, elect, Manual::default());
        while let steps @ [_, ..] = &network.steps()[..] {
            network.take(steps[random.sample_below(steps.len() as u64) as usize]);
        }
        let leader = if elect == Elect::Min { ids.iter().min() } else { ids.iter().max() };
        let expected = Expected { leader: leader.cloned(), messages: None };
        Property::ALL
            .iter()
            .for_each(|property| property.check(network.nodes(), &expected, true).unwrap());
        (network.messages(), network.hops())
    }
}

fn measure_cost(kind: Kind, ring: &[u32]) -> (u64, u32) {
    kind.visit(RandomRun(ring, Elect::Min, 0))
}

const BASIC_ALGORITHMS: [Kind; 3] = [Kind::LeLann, Kind::ChangRoberts, Kind::Franklin];

#[test]
fn example_rings_have_expected_message_and_hop_counts() {
    let measure_costs = |ring| BASIC_ALGORITHMS.map(|kind| measure_cost(kind, ring));
    assert_eq!(measure_costs(&[7]), [(1, 1), (2, 2), (2, 2)]);
    assert_eq!(measure_costs(&[2, 1]), [(4, 2), (5, 4), (8, 6)]);
    assert_eq!(measure_costs(&[5, 2, 8, 1, 9]), [(25, 5), (15, 10), (30, 18)]);
    assert_eq!(measure_costs(&[1, 2, 3, 4, 5, 6, 7, 8]), [(64, 8), (44, 16), (32, 18)]);
    assert_eq!(measure_costs(&[8, 7, 6, 5, 4, 3, 2, 1]), [(64, 8), (23, 16), (32, 18)]);
    assert_eq!(measure_costs(&[1, 5, 3, 6, 2, 7, 4, 8]), [(64, 8), (28, 16), (64, 30)]);
}

#[test]
fn concurrent_franklin_sends_the_same_messages_in_half_the_hops() {
    let ids = build_ids(&[5, 2, 8, 1, 9]);
    let costs = [Kind::Franklin, Kind::FranklinConcurrent].map(|kind| {
        let nodes = ringleader_core::sim::simulate(kind, &ids, Elect::Min, 0).nodes;
        (nodes.iter().map(|node| node.sent).sum(), nodes.iter().map(|node| node.hops).max())
    });
    assert_eq!(costs, [(30u64, Some(18)), (30, Some(9))]);
}

#[test]
fn cost_statistics_over_all_orders_match_expected_values() {
    let compute_statistics = |kind, n| {
        let (messages, hops): (Vec<_>, Vec<_>) =
            ring_orders::all_orders(n).iter().map(|ring| measure_cost(kind, ring)).unzip();
        let [min_messages, max_messages] =
            [messages.iter().min(), messages.iter().max()].map(|count| *count.unwrap());
        (min_messages, messages.iter().sum::<u64>(), max_messages, hops.iter().sum::<u32>())
    };
    let compute_for_size = |n| BASIC_ALGORITHMS.map(|kind| compute_statistics(kind, n));
    assert_eq!(compute_for_size(3), [(9, 18, 9, 6), (8, 17, 9, 12), (12, 24, 12, 16)]);
    assert_eq!(compute_for_size(4), [(16, 96, 16, 24), (11, 74, 14, 48), (16, 112, 24, 68)]);
    assert_eq!(compute_for_size(5), [(25, 600, 25, 120), (14, 394, 20, 240), (20, 640, 30, 368)]);
    assert_eq!(
        compute_for_size(6),
        [(36, 4320, 36, 720), (17, 2484, 27, 1440), (24, 4128, 36, 2320)]
    );
    assert_eq!(
        compute_for_size(7),
        [(49, 35280, 49, 5040), (20, 18108, 35, 10080), (28, 29792, 42, 15968)]
    );
    assert_eq!(
        compute_for_size(8),
        [(64, 322560, 64, 40320), (23, 149904, 44, 80640), (32, 242176, 64, 124608)]
    );
}

#[test]
fn registered_bounds_means_and_orders_match_simulation() {
    for kind in Kind::ALL.iter().copied().filter(|kind| !kind.info().depends_on_timing) {
        let info = kind.info();
        for n in 1..=7 {
            let message_counts: Vec<_> =
                ring_orders::all_orders(n).iter().map(|ring| measure_cost(kind, ring).0).collect();
            let observed_range =
                *message_counts.iter().min().unwrap()..=*message_counts.iter().max().unwrap();
            assert_eq!((info.bounds)(n.into()), observed_range, "{kind} at {n}");
            let mean = message_counts.iter().sum::<u64>() as f64 / message_counts.len() as f64;
            assert!(info.mean.is_none_or(|formula| (formula(n.into()) - mean).abs() < 1e-9));
        }
        for n in 1..=40 {
            let [best, worst] = [info.best_order, info.worst_order]
                .map(|build_order| measure_cost(kind, &build_order(n)).0);
            assert_eq!((info.bounds)(n.into()), best..=worst, "{kind} at {n}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..<_>::default() })]

    #[test]
    fn any_ring_and_schedule_elects_best_identity_at_predicted_cost(
        ring in (1..48u32).prop_flat_map(|n| Just(ring_orders::build_ascending(n)).prop_shuffle()),
        seed: u64,
    ) {
        let mirrored: Vec<_> = ring.iter().map(|rank| 1000 - rank).collect();
        for &kind in Kind::ALL {
            let info = kind.info();
            let (messages, hops) = kind.visit(RandomRun(&ring, Elect::Min, seed));
            prop_assert!((info.messages)(&ring).contains(&messages));
            prop_assert!((info.bounds)(ring.len() as u64).contains(&messages));
            prop_assert_eq!(kind.visit(RandomRun(&mirrored, Elect::Max, seed)), (messages, hops));
            prop_assert!(info.depends_on_timing || measure_cost(kind, &ring).0 == messages);
            prop_assert!(kind.can_race() || measure_cost(kind, &ring).1 == hops);
        }
    }
}

#[test]
fn hirschberg_sinclair_best_and_worst_orders_bound_all_rings() {
    let kind = Kind::HirschbergSinclair;
    let count_in_rounds = |ring: &[u32]| -> u64 {
        simulate(kind, &build_ids(ring), Elect::Min, 0).nodes.iter().map(|node| node.sent).sum()
    };
    let mut random = SeededRng::new(1);
    for n in (1..=40).chain([64, 100]) {
        let rings = if n <= 8 {
            ring_orders::all_orders(n)
        } else {
            let mut rings = vec![ring_orders::build_ascending(n); 100];
            rings.iter_mut().for_each(|ring| random.shuffle(ring));
            rings.push(ring_orders::build_halving(n));
            rings
        };
        let [best, worst] = [kind.info().best_order, kind.info().worst_order]
            .map(|build_order| count_in_rounds(&build_order(n)));
        for ring in rings {
            assert!((best..=worst).contains(&count_in_rounds(&ring)), "{ring:?}");
            // This bounds the count under every schedule.
            assert!(*(kind.info().messages)(&ring).end() <= worst, "{ring:?}");
        }
    }
    assert_eq!(count_in_rounds(&(kind.info().worst_order)(64)), 1564);
}
