//! The source of the nodes' turns.

use std::{io, marker::PhantomData};

use ringleader_core::{
    algorithm::Algorithm,
    election::{Election, Machine},
    sim::{Manual, Network, Scheduler},
};
use ringleader_node::program::ExitKind;

/// The network on which backend `B` runs.
pub type Ring<B> = Network<<B as Backend>::Machine, <B as Backend>::Scheduler>;

/// Produces the turns of a ring's nodes. The defaults suit a machine whose turns are synchronous.
pub trait Backend {
    type Machine: Machine;
    type Scheduler: Scheduler<<Self::Machine as Machine>::Message>;

    /// Called at least once shortly before an initial node starts, so that process starts overlap.
    fn prepare_node(&mut self, _: &mut Ring<Self>, _position: usize) -> io::Result<()> {
        Ok(())
    }

    /// Begins the first turn of the initial node at `position`.
    fn start_node(&mut self, ring: &mut Ring<Self>, position: usize) {
        ring.start_node(position);
    }

    /// Waits until the node at `position` blocks. Returns `false` if a condition of the backend
    /// itself must stop the election.
    async fn finish_turn(&mut self, _: &mut Ring<Self>, _position: usize) -> io::Result<bool> {
        Ok(true)
    }

    /// Waits for the processes to exit. An `Err` names the node whose program did not exit cleanly.
    async fn close_programs(&mut self, _: &mut Ring<Self>) -> Result<(), String> {
        Ok(())
    }

    fn get_exit_kind(_machine: &Self::Machine) -> Option<ExitKind> {
        None
    }

    /// Describes the last message that `machine` sent, for an error message.
    fn describe_last_send(_machine: &Self::Machine) -> String {
        String::new()
    }

    /// Returns the backend's limit on the total message bytes, if `nodes` have exceeded it.
    fn find_exceeded_byte_limit(_nodes: &[Election<Self::Machine>]) -> Option<usize> {
        None
    }

    /// Whether `node` has a fault that ends the election. After a premature but clean exit, the
    /// other nodes continue.
    fn has_fatal_fault(node: &Election<Self::Machine>) -> bool {
        node.state().fault.is_some() && Self::get_exit_kind(node.machine()) != Some(ExitKind::Clean)
    }
}

/// The backend of the built-in algorithm `A`.
pub struct BuiltInBackend<A>(pub PhantomData<A>);

impl<A: Algorithm> Backend for BuiltInBackend<A> {
    type Machine = A;
    type Scheduler = Manual<A::Message>;
}
