//! Detects a deadlock or a message flood in a global snapshot. Neither is visible to a single node.

use ringleader_core::election::{Election, Machine, Wait};
use ringleader_proto::{Failure, FailureKind, Side, limits, snapshot::Snapshot};

use super::Program;

/// Adds the counters of `node`, which has received `arrived` messages, to `snapshot`.
pub fn add_to_snapshot(snapshot: &mut Snapshot, node: &Election<Program>, arrived: u64) {
    add_to_snapshot_with(snapshot, node, arrived, Program::describe_last_send);
}

/// Like [`add_to_snapshot`], for any machine that substitutes for a program.
pub fn add_to_snapshot_with<S: Machine>(
    snapshot: &mut Snapshot,
    node: &Election<S>,
    arrived: u64,
    describe_last_send: fn(&S) -> String,
) {
    let state = node.state();
    snapshot.nodes = snapshot.nodes.saturating_add(1);
    snapshot.sent = snapshot.sent.wrapping_add(state.sent);
    snapshot.arrived = snapshot.arrived.wrapping_add(arrived);
    snapshot.has_pending_turn |= state.wait == Some(Wait::Pending);
    if state.is_finished() {
        snapshot.exited.add(&state.id);
    } else if state.decision.is_none() {
        snapshot.undecided.add(&state.id);
        let unread = Side::BOTH.into_iter().find(|&side| node.queue_len(side) > 0);
        snapshot.unread = snapshot.unread.take().or(unread.map(|side| (state.id.clone(), side)));
    }
    if state.sent > snapshot.top_sender.0 {
        let (id, last_message) = (&state.id, describe_last_send(node.machine()));
        snapshot.top_sender =
            (state.sent, format!("node {id} has sent the most, most recently {last_message}"));
    }
}

/// Returns a failure if `snapshot` is deadlocked, assuming that its counters are final.
pub fn detect_deadlock(snapshot: &Snapshot) -> Option<Failure> {
    let Snapshot { undecided, exited, .. } = snapshot;
    if undecided.count == 0 || snapshot.has_pending_turn || snapshot.sent != snapshot.arrived {
        return None;
    }
    let verb = match undecided.count {
        1 => "waits",
        2 => "both wait",
        _ => "all wait",
    };
    let cause = match (&snapshot.unread, exited.count) {
        (Some((id, side)), _) => {
            format!("Node {id} waits on {}, while a message from {side} is unread", side.opposite())
        }
        (None, 0) => {
            "Was a message dropped that should be forwarded, or a decision omitted?".into()
        }
        (None, _) => format!("Did {exited} exit with a message still to send or forward?"),
    };
    let cause = format!("{undecided} {verb}, undecided, and no message is in flight. {cause}");
    Some(Failure { nodes: undecided.ids.clone(), ..Failure::new(FailureKind::Deadlock, cause) })
}

/// Returns a failure if `snapshot.sent` exceeds the message limit for the ring size.
pub fn detect_flood(snapshot: &Snapshot) -> Option<Failure> {
    let (nodes, limit) =
        (snapshot.nodes, limits::compute_program_message_limit(snapshot.nodes.into()));
    (snapshot.sent > limit).then(|| {
        let cause = format!(
            "the messages never stop: there have been over {limit}, the limit for a ring of \
             {nodes}, and {}. Check that every forwarded message is eventually dropped",
            snapshot.top_sender.1
        );
        Failure::new(FailureKind::Flood, cause)
    })
}
