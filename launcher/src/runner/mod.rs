//! Runs an election on core's in-memory network, for `--simulate`, `check` and the playground.
//! Turns run sequentially, so that a run is reproducible.

mod backend;
mod processes;

use std::io;

pub use backend::{Backend, BuiltInBackend, Ring};
pub use processes::{ProcessBackend, Spawner, close_programs};
use ringleader_core::{
    election::Machine,
    sim::{Manual, Step},
};
use ringleader_proto::limits::compute_program_message_limit;

use crate::limits::CONCURRENT_PROGRAM_STARTS;

/// Gives each node its inputs, in the order that the scheduler selects, and waits for the
/// resulting turns.
pub struct ProgramRunner<B: Backend> {
    pub backend: B,
    pub network: Ring<B>,
}

impl<B: Backend> ProgramRunner<B> {
    /// Starts the nodes at `initial_positions`, then delivers messages. Returns `true` once none is
    /// in flight, and `false` after a fatal fault or at a limit. `on_step` gets the position of
    /// each node that starts or receives a message.
    pub async fn run_election(
        &mut self,
        initial_positions: &[usize],
        mut on_step: impl FnMut(&Ring<B>, usize),
    ) -> io::Result<bool> {
        // A first turn has no input from the ring, so the order of the starts cannot matter.
        for (index, &position) in initial_positions.iter().enumerate() {
            for &upcoming in initial_positions[index..].iter().take(CONCURRENT_PROGRAM_STARTS) {
                self.backend.prepare_node(&mut self.network, upcoming)?;
            }
            self.backend.start_node(&mut self.network, position);
            on_step(&self.network, position);
            if !self.finish_turn(position).await? {
                return Ok(false);
            }
        }
        let max_messages = compute_program_message_limit(self.network.nodes().len() as u64);
        // Keep a running total, since `Network::messages` visits every node.
        let mut sent_counts: Vec<_> =
            self.network.nodes().iter().map(|node| node.state().sent).collect();
        let mut total_sent = self.network.messages();
        while total_sent <= max_messages {
            let Some(position) = self.network.deliver_next() else { return Ok(true) };
            on_step(&self.network, position);
            if !self.finish_turn(position).await? {
                break;
            }
            let sent = self.network.nodes()[position].state().sent;
            total_sent += sent - std::mem::replace(&mut sent_counts[position], sent);
        }
        Ok(false)
    }

    /// Signals the end of the election to the programs, and waits for them to exit.
    pub async fn close_programs(&mut self) -> Result<(), String> {
        self.backend.close_programs(&mut self.network).await
    }

    /// Waits until the node at `position` blocks. Returns whether the election can continue.
    async fn finish_turn(&mut self, position: usize) -> io::Result<bool> {
        let can_continue = self.backend.finish_turn(&mut self.network, position).await?;
        Ok(can_continue && !B::has_fatal_fault(&self.network.nodes()[position]))
    }
}

impl<S: Machine, B: Backend<Machine = S, Scheduler = Manual<S::Message>>> ProgramRunner<B> {
    /// Executes `step` and the resulting turn. Returns `false` if `step` is not enabled.
    pub async fn take_step(&mut self, step: Step) -> io::Result<bool> {
        let is_enabled = self.network.take(step);
        if is_enabled {
            self.finish_turn(step.position()).await?;
        }
        Ok(is_enabled)
    }
}
