//! The profile of each node: its address, and the settings from its own command line.

use std::collections::HashMap;

use ipnet::IpNet;
use ringleader_node::{random, ring::AlgorithmSpec};
use ringleader_proto::{
    Id, PortRange,
    control::{AddressPolicy, Listen, Profile, Reply, Request},
};

use super::{
    control_client::{ControlClient, Interruption, match_reply},
    host_order::HostDistances,
    ring_order,
};
use crate::{
    fleet::Fleet,
    plan::{Layout, Plan},
};

/// The `--ports` and `--network` restrictions on the nodes' listeners.
#[derive(Clone, Copy)]
pub struct ListenOptions {
    pub ports: Option<PortRange>,
    pub network: Option<IpNet>,
}

#[derive(Default)]
pub struct NodeRegistry {
    /// Indexed by slot.
    pub profiles: Vec<Profile>,
    /// For each slot, the slot at its own `--next`.
    fixed_next: Vec<Option<usize>>,
    /// The layout with the nodes' own identities. No seed reproduces it, so a benchmark reuses it.
    own_layout: Option<Layout>,
    /// Measured only for `--arrange shortest`.
    pub distances: Option<HostDistances>,
}

impl NodeRegistry {
    /// Requests every node to bind a port, and collects the profiles.
    pub async fn open_listeners(
        client: &mut ControlClient,
        ListenOptions { ports, network }: ListenOptions,
        plan: &Plan,
    ) -> Result<Self, Interruption> {
        let (ring, key) = (format!("{:016x}", random::generate_u64()), client.fleet.key.clone());
        let reach: Vec<_> = client.fleet.slots.iter().map(|slot| slot.reach.clone()).collect();
        let listen = |slot: usize| {
            let reach = match (&reach[slot], network) {
                (AddressPolicy::Loopback | AddressPolicy::AsConnected, Some(network)) => {
                    AddressPolicy::Network(network)
                }
                (reach, _) => reach.clone(),
            };
            let (ring, key, timeout) = (ring.clone(), key.clone(), plan.timeout);
            Request::Listen(Listen {
                ring,
                slot: slot as u32,
                address_policy: reach,
                ports,
                key,
                timeout,
            })
        };
        let slots: Vec<_> = (0..reach.len()).collect();
        let profile = match_reply!(Reply::Listening(profile) => *profile);
        let mut profiles = client.broadcast(&slots, plan, listen, profile).await?;
        for (profile, slot) in profiles.iter_mut().zip(&client.fleet.slots) {
            if let Some((_, name)) = &slot.host {
                profile.host = name.clone();
            }
        }
        Ok(NodeRegistry {
            profiles,
            fixed_next: vec![None; slots.len()],
            ..NodeRegistry::default()
        })
    }

    /// Queries each node for the slot that listens at its `--next`, if it has one.
    pub async fn find_fixed_neighbours(
        &mut self,
        client: &mut ControlClient,
        plan: &Plan,
    ) -> Result<(), Interruption> {
        let slots: Vec<_> = (0..self.profiles.len()).collect();
        let next = match_reply!(Reply::NextFound { slot } => slot.map(|slot| slot as usize));
        self.fixed_next = client.broadcast(&slots, plan, |_| Request::FindNext, next).await?;
        Ok(())
    }

    /// Returns the slot for each position in the ring of `plan`.
    pub fn order_slots(&self, fleet: &Fleet, plan: &Plan) -> Result<Vec<usize>, String> {
        let listed: HashMap<_, _> = plan.ring.ids.iter().zip(0..).collect();
        let mut preferred: Vec<_> = (0..plan.ring.ids.len()).collect();
        preferred.sort_by_key(|&slot| {
            let Profile { id, host, .. } = &self.profiles[slot];
            let list_index =
                id.as_ref().and_then(|id| listed.get(id)).filter(|_| plan.ring.order.is_none());
            match &fleet.slots[slot].host {
                Some((sort_key, _)) => (None, *sort_key, ""),
                // Groups nodes by host. Comparing lengths first sorts node10 after node9.
                None => (list_index, host.len(), host.as_str()),
            }
        });
        if let Some(distances) = &self.distances {
            distances.sort_slots(&mut preferred);
        }
        ring_order::order_slots(&preferred, &self.fixed_next, |slot| {
            self.format_node_name(fleet, slot, None)
        })
    }

    /// Returns `plan` with the identities and programs that the nodes in `slots` specify. If the
    /// launcher `has_program`, `plan.algorithm` is unchanged.
    pub fn apply_overrides(
        &mut self,
        plan: &Plan,
        slots: &[usize],
        has_program: bool,
    ) -> Result<Plan, String> {
        let mut plan = plan.clone();
        let mut profiles = slots.iter().map(|&slot| &self.profiles[slot]);
        let own_ids: Vec<_> = profiles.clone().map(|profile| profile.id.as_ref()).collect();
        if own_ids.iter().any(Option::is_some) {
            let cached_layout = self.own_layout.take().filter(|ring| ring.ids.len() == slots.len());
            plan.ring =
                cached_layout.map_or_else(|| ring_order::assign_ids(&plan.ring, &own_ids), Ok)?;
            self.own_layout = Some(plan.ring.clone());
        }
        if !has_program && profiles.any(|profile| profile.has_program) {
            plan.algorithm = AlgorithmSpec::Program("(given to each node)".into());
        }
        plan.model
            .check_ring(&plan.ring.ids, plan.algorithm.kind())
            .map_err(|error| error.to_string())?;
        Ok(plan)
    }

    /// If the plan runs a program, every node must have one.
    pub fn check_programs(
        &self,
        fleet: &Fleet,
        plan: &Plan,
        slots: &[usize],
    ) -> Result<(), String> {
        match slots.iter().zip(&plan.ring.ids).find(|(slot, _)| !self.profiles[**slot].has_program)
        {
            Some((&slot, id)) if plan.algorithm.kind().is_none() => Err(format!(
                "{} has no --program: a node that joins takes it from its own command line only",
                self.format_node_name(fleet, slot, Some(id)),
            )),
            _ => Ok(()),
        }
    }

    /// Returns the most specific name for `slot`. `planned_id` is `None` until it has a position.
    pub fn format_node_name(&self, fleet: &Fleet, slot: usize, planned_id: Option<&Id>) -> String {
        let profile = self.profiles.get(slot);
        let name = match (profile.and_then(|profile| profile.id.as_ref()).or(planned_id), profile) {
            (Some(id), _) => format!("node {id}"),
            (None, Some(profile)) => format!("the node at {}", profile.address),
            (None, None) => "a node".into(),
        };
        match &fleet.slots[slot].host {
            Some((_, host)) => format!("{name} on {host}"),
            None => name,
        }
    }
}
