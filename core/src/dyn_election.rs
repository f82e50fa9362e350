//! A type-erased election with byte messages, for use over a real network.

use ringleader_proto::{
    Elect, Id, NodeModel, Side,
    codec::{self, CodecError},
    event::Event,
};
use serde::Serialize;

use crate::{
    algorithm::{Algorithm, Kind, Visitor},
    election::{Effects, Election, Envelope, Machine, NodeState},
};

/// Sends a node's encoded messages to its neighbours.
pub trait Transport {
    /// Sends one message. `encode` appends its bytes to a buffer that the transport can reuse.
    fn send_bytes(&mut self, to: Side, hops: u32, encode: &dyn Fn(&mut Vec<u8>));

    /// Returns the buffer for `(hops, event)` entries, or `None` if tracing is disabled.
    fn trace_buffer(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        None
    }

    /// Counts one sent message in a phase. Phases are numbered from 1.
    fn record_phase_message(&mut self, _phase: u32) {}
}

impl Transport for &mut dyn Transport {
    fn send_bytes(&mut self, to: Side, hops: u32, encode: &dyn Fn(&mut Vec<u8>)) {
        (**self).send_bytes(to, hops, encode);
    }

    fn trace_buffer(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        (**self).trace_buffer()
    }

    fn record_phase_message(&mut self, phase: u32) {
        (**self).record_phase_message(phase);
    }
}

impl<M: Serialize, T: Transport> Effects<M> for T {
    fn send(&mut self, to: Side, Envelope { hops, message }: Envelope<M>) {
        self.send_bytes(to, hops, &|buffer| codec::encode(&message, buffer));
    }

    fn events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        self.trace_buffer()
    }

    fn count_in_phase(&mut self, phase: u32) {
        self.record_phase_message(phase);
    }
}

/// An [`Election`] whose algorithm is chosen at run time.
pub trait DynElection {
    /// The node's counts and decision so far.
    fn state(&self) -> &NodeState;

    /// Runs the node's first turn.
    fn start(&mut self, transport: &mut dyn Transport);

    /// Decodes and delivers `body`. If decoding fails, returns the error and leaves the state
    /// unchanged.
    fn deliver(
        &mut self,
        from: Side,
        hops: u32,
        body: &[u8],
        transport: &mut dyn Transport,
    ) -> Result<(), CodecError>;
}

impl<S: Machine + 'static> DynElection for Election<S> {
    fn state(&self) -> &NodeState {
        Election::state(self)
    }

    fn start(&mut self, mut transport: &mut dyn Transport) {
        Election::start(self, &mut transport);
    }

    fn deliver(
        &mut self,
        from: Side,
        hops: u32,
        body: &[u8],
        mut transport: &mut dyn Transport,
    ) -> Result<(), CodecError> {
        let envelope = Envelope { hops, message: codec::decode(body)? };
        Election::deliver(self, from, envelope, &mut transport);
        Ok(())
    }
}

impl Kind {
    /// Creates one node's election with this algorithm, in the standard model. It is not started.
    pub fn create_election(self, id: Id, elect: Elect) -> Box<dyn DynElection> {
        self.create_election_in_model(NodeModel::default(), id, elect)
    }

    /// Like [`Self::create_election`], but in the given `model`.
    pub fn create_election_in_model(
        self,
        model: NodeModel,
        id: Id,
        elect: Elect,
    ) -> Box<dyn DynElection> {
        struct ElectionFactory(Id, Elect, NodeModel);

        impl Visitor for ElectionFactory {
            type Output = Box<dyn DynElection>;

            fn visit<A: Algorithm>(self) -> Self::Output {
                Box::new(Election::new(A::default(), self.0, self.1).with_model(self.2))
            }
        }
        self.visit(ElectionFactory(id, elect, model))
    }
}
