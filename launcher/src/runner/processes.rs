//! Starts and stops the processes of a user's program, and runs a ring with one for each node.

use std::{io, marker::PhantomData, time::Duration};

use ringleader_core::{election::Election, sim::Scheduler};
use ringleader_node::program::{ExitKind, Logging, Program, ProgramElection};
use ringleader_proto::{Elect, Id, NodeModel};

use super::{Backend, Ring};
use crate::plan::Plan;

/// Starts the process of every in-memory node.
#[derive(Clone, Copy)]
pub struct Spawner<'a> {
    pub command: &'a str,
    /// The timeout for one turn.
    pub timeout: Duration,
    pub logging: Logging,
}

impl Spawner<'_> {
    /// Returns a node that has a process, but has not started.
    pub fn spawn_node(
        self,
        id: &Id,
        elect: Elect,
        model: NodeModel,
    ) -> io::Result<Election<Program>> {
        let program = Program::spawn(self.command, self.timeout, self.logging)?;
        Ok(Election::new(program, id.clone(), elect).with_model(model))
    }
}

/// Closes the stdin of all `nodes` first, so that they exit concurrently, and waits for each.
pub async fn close_programs(mut nodes: Vec<&mut Election<Program>>) -> Result<(), String> {
    nodes.iter_mut().for_each(|node| node.close_input());
    for node in nodes {
        let close_result = node.close().await;
        close_result.map_err(|fault| format!("node {} {fault}", node.state().id))?;
    }
    Ok(())
}

/// Runs every turn in the node's own process. It adds the nodes to an initially empty network.
pub struct ProcessBackend<'a, Q> {
    spawner: Spawner<'a>,
    plan: &'a Plan,
    scheduler: PhantomData<Q>,
}

impl<'a, Q: Scheduler<String>> ProcessBackend<'a, Q> {
    pub fn new(command: &'a str, plan: &'a Plan, logging: Logging) -> Self {
        let spawner = Spawner { command, timeout: plan.timeout, logging };
        ProcessBackend { spawner, plan, scheduler: PhantomData }
    }

    /// Spawns the node for the first free position of `ring`.
    pub fn add_node(&self, ring: &mut Ring<Self>) -> io::Result<()> {
        let (ids, position) = (&self.plan.ring.ids, ring.nodes().len());
        let model = self.plan.model.build_node_model(ids, position);
        ring.add_node(self.spawner.spawn_node(&ids[position], self.plan.elect, model)?);
        Ok(())
    }
}

impl<Q: Scheduler<String>> Backend for ProcessBackend<'_, Q> {
    type Machine = Program;
    type Scheduler = Q;

    fn prepare_node(&mut self, ring: &mut Ring<Self>, position: usize) -> io::Result<()> {
        if position == ring.nodes().len() {
            self.add_node(ring)?;
            ring.start_node_if_immediate(position);
        }
        Ok(())
    }

    /// `prepare_node` has already written the start line, unless the node wakes later.
    fn start_node(&mut self, _: &mut Ring<Self>, _: usize) {}

    async fn finish_turn(&mut self, ring: &mut Ring<Self>, position: usize) -> io::Result<bool> {
        let (node, mut links) = ring.node_mut(position);
        node.run_until_blocked(&mut links).await;
        Ok(true)
    }

    async fn close_programs(&mut self, ring: &mut Ring<Self>) -> Result<(), String> {
        close_programs(ring.nodes_mut().iter_mut().collect()).await
    }

    fn get_exit_kind(program: &Program) -> Option<ExitKind> {
        program.exit_kind()
    }

    fn describe_last_send(program: &Program) -> String {
        program.describe_last_send()
    }
}
