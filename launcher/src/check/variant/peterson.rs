//! The termination of Peterson's variants. `ring` lists ranks in `next` order, and rank 0 is best.

use std::collections::VecDeque;

use ringleader_core::algorithm::ring_orders::RELAY;

/// Returns the position of the last active node.
pub fn find_last_carrier(ring: &[u32]) -> usize {
    let mut active: Vec<(usize, u32)> = ring.iter().copied().enumerate().collect();
    active.retain(|&(_, rank)| rank != RELAY);
    while active.len() > 1 {
        let count = active.len();
        let apply_round = |index: usize| {
            let [carried, first, second] =
                [0, 1, 2].map(|offset| active[(index + count - offset) % count].1);
            (first < carried && first < second).then_some((active[index].0, first))
        };
        active = (0..count).filter_map(apply_round).collect();
    }
    active[0].0
}

/// Returns the hop count from the last carrier to the owner of the best ID.
pub fn count_hops_to_owner(ring: &[u32]) -> u64 {
    let downstream = ring.iter().cycle().skip(find_last_carrier(ring));
    // The best rank need not be 0, since that node may not be an initiator.
    let best_rank = ring.iter().min();
    downstream.take_while(|&rank| Some(rank) != best_rank).count() as u64
}

#[derive(Clone, Copy)]
enum State {
    First { carried: u32 },
    Second { carried: u32, first: u32 },
    Passive,
    Elected,
}

/// Simulates the variant that ends when a node receives its own ID, and returns its message count.
pub fn count_early_end_messages(ring: &[u32]) -> u64 {
    let mut states: Vec<_> = ring.iter().map(|&carried| State::First { carried }).collect();
    let mut in_flight: VecDeque<(usize, u32)> = ring.iter().copied().enumerate().collect();
    let mut message_count = 0;
    while let Some((sender, rank)) = in_flight.pop_front() {
        message_count += 1;
        let position = (sender + 1) % ring.len();
        let (state, outgoing) = match states[position] {
            State::Elected => (State::Elected, None),
            _ if rank == ring[position] => (State::Elected, None),
            State::First { carried } => {
                (State::Second { carried, first: rank }, Some(carried.min(rank)))
            }
            State::Second { carried, first } if first <= carried.min(rank) => {
                (State::First { carried: first }, Some(first))
            }
            State::Second { .. } => (State::Passive, None),
            State::Passive => (State::Passive, Some(rank)),
        };
        states[position] = state;
        in_flight.extend(outgoing.map(|rank| (position, rank)));
    }
    message_count
}
