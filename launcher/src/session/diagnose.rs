//! Separates the root causes of a failure from the secondary errors of other nodes.

use ringleader_proto::{Failure, FailureKind, Id, control::Summary, election_result::State};
use ringleader_report::outcome::Node;

use super::{
    control_client::{ControlClient, Interruption, SlotState},
    registry::NodeRegistry,
};
use crate::plan::Plan;

/// Maximum causes in an outcome's errors. The node table lists all of them.
const MAX_LISTED_CAUSES: usize = 5;

pub struct Diagnosis {
    /// Indexed by position.
    pub nodes: Vec<Node>,
    /// The most likely cause comes first.
    pub errors: Vec<String>,
    pub is_deadlock: bool,
}

/// Aborts all work and collects each node's report. `slots` is indexed by ring position.
pub async fn diagnose_failure(
    client: &mut ControlClient,
    registry: &NodeRegistry,
    slots: &[usize],
    plan: &Plan,
    interruption: Interruption,
) -> Diagnosis {
    let describe_slot = |client: &ControlClient, slot: usize| {
        let planned_id =
            slots.iter().position(|&other| other == slot).map(|position| &plan.ring.ids[position]);
        format_error(
            &client.states[slot],
            &registry.format_node_name(&client.fleet, slot, planned_id),
        )
    };
    let (first_slot, first_error) = match interruption {
        Interruption::Slot(slot) => (Some(slot), describe_slot(client, slot).unwrap_or_default()),
        Interruption::Other(cause) => (None, cause),
    };
    client.abort_all(&first_error).await;

    let states = &client.states;
    let mut causes: Vec<_> = (0..states.len()).filter(|&slot| is_cause(&states[slot])).collect();
    causes.sort_by_key(|&slot| Some(slot) != first_slot);
    let listed = causes.iter().take(MAX_LISTED_CAUSES);
    let mut errors: Vec<_> = listed.filter_map(|&slot| describe_slot(client, slot)).collect();
    if causes.len() > MAX_LISTED_CAUSES {
        errors.push(format!("and so on, for {} more nodes", causes.len() - MAX_LISTED_CAUSES));
    }
    if errors.is_empty() || first_slot.is_none() {
        errors.insert(0, first_error);
    }

    let nodes = plan.ring.ids.iter().zip(slots).map(|(id, &slot)| build_node(id, &states[slot]));
    let mut failures = states.iter().filter_map(SlotState::failure);
    let is_deadlock = failures.any(|failure| failure.kind == FailureKind::Deadlock);
    Diagnosis { nodes: nodes.collect(), errors, is_deadlock }
}

fn is_cause(state: &SlotState) -> bool {
    matches!(state, SlotState::Died(_)) || state.failure().is_some_and(Failure::is_local)
}

/// Formats the error in `state`, with the node's `name` if needed. `None` if there is no error.
fn format_error(state: &SlotState, name: &str) -> Option<String> {
    if let SlotState::Died(reason) = state {
        return Some(format!("{name} {reason}"));
    }
    let failure = state.failure()?;
    let needs_name = failure.is_local() && failure.nodes.is_empty();
    Some(if needs_name { format!("{name}: {}", failure.cause) } else { failure.cause.clone() })
}

fn build_node(id: &Id, state: &SlotState) -> Node {
    let node = Node::new(id.clone(), state.summary().unwrap_or(&Summary::default()));
    match state {
        SlotState::Died(reason) => {
            Node { status: State::Died, error: Some(reason.clone()), ..node }
        }
        _ => node,
    }
}
