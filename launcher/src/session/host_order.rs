//! Measures the round trip between every two hosts, for `--arrange shortest`.
//!
//! One node per host takes part. They form a sequence of rings that together link every pair of
//! hosts. So h hosts need about h/2 rings instead of h² separate measurements.

use ringleader_proto::{
    Id, Side,
    control::{Profile, Reply, Request},
};

use super::{
    control_client::{ControlClient, Interruption, match_reply},
    ring,
};
use crate::plan::{Layout, Plan, shortest_circuit};

const PROBE_COUNT: u32 = 3;
/// Up to this many hosts, every order has the same circuit length.
const MAX_TRIVIAL_HOSTS: usize = 3;

pub struct HostDistances {
    /// The host index of each slot.
    hosts: Vec<usize>,
    round_trips_ns: Vec<Vec<u64>>,
}

impl HostDistances {
    pub async fn measure(
        client: &mut ControlClient,
        profiles: &[Profile],
        plan: &Plan,
    ) -> Result<Self, Interruption> {
        if profiles.iter().any(|profile| profile.has_next) {
            let cause = "--arrange shortest cannot move nodes that have their own --next";
            return Err(Interruption::Other(cause.into()));
        }
        let host = |slot: usize| (&profiles[slot].host, profiles[slot].address.host());
        let (mut first_slots, mut hosts) = (Vec::new(), Vec::new());
        for slot in 0..profiles.len() {
            let existing_index = first_slots.iter().position(|&first| host(first) == host(slot));
            hosts.push(existing_index.unwrap_or(first_slots.len()));
            first_slots.extend(existing_index.is_none().then_some(slot));
        }
        let count = first_slots.len();
        let mut round_trips_ns = vec![vec![0; count]; count];
        let ids = (1..=count as u64).map(Id::from).collect();
        let plan = &Plan { ring: Layout::from_ids(ids), ..plan.clone() };
        for circuit in generate_covering_circuits(count).filter(|_| count > MAX_TRIVIAL_HOSTS) {
            let slots: Vec<_> = circuit.iter().map(|&host| first_slots[host]).collect();
            let nodes: Vec<_> = slots.iter().map(|&slot| &profiles[slot]).collect();
            ring::connect_nodes(client, &slots, &nodes, plan).await?;
            let probe =
                |_| Request::Probe { count: PROBE_COUNT, immediate: true, timeout: plan.timeout };
            let links = client
                .broadcast(&slots, plan, probe, match_reply!(Reply::Probed(link) => link))
                .await?;
            for (position, link) in links.iter().enumerate() {
                let (from, to) =
                    (circuit[position], circuit[Side::Next.find_neighbour(position, count)]);
                round_trips_ns[from][to] = link.round_trip_ns;
                round_trips_ns[to][from] = link.round_trip_ns;
            }
        }
        Ok(HostDistances { hosts, round_trips_ns })
    }

    /// Sorts `slots` into the order of the shortest circuit. The slots of one host stay adjacent.
    pub fn sort_slots(&self, slots: &mut [usize]) {
        let mut used_hosts: Vec<_> = slots.iter().map(|&slot| self.hosts[slot]).collect();
        used_hosts.sort_unstable();
        used_hosts.dedup();
        let row =
            |&from: &usize| used_hosts.iter().map(|&to| self.round_trips_ns[from][to]).collect();
        let circuit = shortest_circuit::find_shortest_circuit(
            &used_hosts.iter().map(row).collect::<Vec<_>>(),
        );
        slots.sort_by_cached_key(|&slot| {
            circuit.iter().position(|&index| used_hosts[index] == self.hosts[slot])
        });
    }
}

/// Walecki's construction: circuit k visits k, k + 1, k − 1, k + 2, and so on, modulo an even
/// number.
fn generate_covering_circuits(count: usize) -> impl Iterator<Item = Vec<usize>> {
    let even = count.next_multiple_of(2);
    (0..even / 2).map(move |first| {
        let offset = |step: usize| if step % 2 == 1 { step.div_ceil(2) } else { even - step / 2 };
        (0..even).map(|step| (first + offset(step)) % even).filter(|&host| host < count).collect()
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn covering_circuits_link_every_pair_of_hosts() {
        for count in 2..20 {
            let mut pairs = HashSet::new();
            for circuit in generate_covering_circuits(count) {
                assert_eq!(circuit.iter().collect::<HashSet<_>>().len(), count);
                pairs.extend(
                    circuit.array_windows().map(|&[from, to]| (from.min(to), from.max(to))),
                );
            }
            assert_eq!(pairs.len(), count * (count - 1) / 2);
        }
    }
}
