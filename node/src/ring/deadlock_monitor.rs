//! Monitors a ring of users' programs for a deadlock or a message flood.
//!
//! The node that detects termination also sends a snapshot around the ring periodically. Unlike the
//! tally of `termination.rs`, a snapshot never waits for a decision, so it returns even if the
//! election cannot terminate. It also counts as progress, so a slow ring does not time out.

use ringleader_core::election::Election;
use ringleader_proto::{Failure, Side, link::LinkFrame, snapshot::Snapshot};

use super::links::Links;
use crate::{
    limits,
    program::{Program, deadlock},
    sys,
};

pub struct DeadlockMonitor {
    /// Whether this node starts and evaluates each circuit.
    is_initiator: bool,
    received: Option<Snapshot>,
    previous_circuit: Snapshot,
    /// When to start the next circuit. `None` during a circuit, and on all other nodes.
    pub due_ns: Option<u64>,
}

impl DeadlockMonitor {
    pub fn new(is_initiator: bool) -> Self {
        let due_ns = is_initiator.then(compute_next_snapshot_ns);
        DeadlockMonitor {
            is_initiator,
            received: None,
            previous_circuit: Snapshot::default(),
            due_ns,
        }
    }

    pub fn receive_snapshot(&mut self, snapshot: Snapshot) {
        self.received = Some(snapshot);
    }

    /// Forwards a snapshot, evaluates a completed one, or starts one that is due.
    pub fn advance_circuit(
        &mut self,
        ring: &mut Links,
        election: &Election<Program>,
        arrived: u64,
    ) -> Result<(), Failure> {
        let mut outgoing = self.received.take();
        if self.is_initiator {
            if ring.is_released(Side::Next) {
                // No snapshot may follow `LinkFrame::Over`.
                self.due_ns = None;
                return Ok(());
            }
            if let Some(circuit) = outgoing {
                // Two equal snapshots prove that no state changed during the first circuit.
                let deadlock = deadlock::detect_deadlock(&circuit)
                    .filter(|_| circuit == self.previous_circuit);
                deadlock.or(deadlock::detect_flood(&circuit)).map_or(Ok(()), Err)?;
                (self.previous_circuit, self.due_ns) = (circuit, Some(compute_next_snapshot_ns()));
            }
            outgoing =
                self.due_ns.take_if(|due_ns| *due_ns <= sys::now_ns()).map(|_| Snapshot::default());
        }
        if let Some(mut snapshot) = outgoing {
            deadlock::add_to_snapshot(&mut snapshot, election, arrived);
            ring.queue_frame(Side::Next, &LinkFrame::Snapshot(Box::new(snapshot)));
        }
        Ok(())
    }
}

fn compute_next_snapshot_ns() -> u64 {
    sys::now_ns() + limits::SNAPSHOT_INTERVAL.as_nanos() as u64
}
