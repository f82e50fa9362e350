//! Termination detection: all nodes have decided, and no message is in flight.
//!
//! The initiator sends a tally around the ring, and each node adds its counters once it has
//! decided. If `arrived` equals `sent`, and the counters cannot have changed during the circuit, a
//! final circuit notifies every node (Mattern's four-counter method). These frames are not counted
//! or timed.

use ringleader_proto::{
    Side,
    link::{LinkFrame, Tally},
};

use super::{Links, links::Flow};
use crate::net::NetError;

pub struct Termination {
    /// Whether this node starts each circuit.
    is_initiator: bool,
    state: State,
    previous_circuit: Option<Tally>,
}

#[derive(Clone, Copy)]
enum State {
    MustStart,
    Waiting,
    Holding(Tally),
    Over,
}

impl Termination {
    pub fn new(is_initiator: bool) -> Self {
        let state = if is_initiator { State::MustStart } else { State::Waiting };
        Termination { is_initiator, state, previous_circuit: None }
    }

    pub fn handle_frame(&mut self, from: Side, frame: LinkFrame) -> Result<Flow, NetError> {
        match (from, self.state, frame) {
            (Side::Prev, State::Waiting, LinkFrame::Tally(tally)) => {
                self.state = State::Holding(tally);
                Ok(Flow::Continue)
            }
            (Side::Prev, State::Waiting, LinkFrame::Over) => {
                self.state = State::Over;
                Ok(Flow::Stop)
            }
            _ => Err(NetError::UnexpectedFrame),
        }
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, State::Over)
    }

    /// Starts, forwards or evaluates a tally. Call it once the node has decided and has no delayed
    /// message.
    #[inline]
    pub fn advance_circuit(&mut self, ring: &mut Links, own_tally: Tally) {
        let frame = match self.state {
            State::Waiting => return,
            State::Over if self.is_initiator => return,
            State::Over => return ring.queue_frame(Side::Next, &LinkFrame::Over),
            State::MustStart => LinkFrame::Tally(own_tally),
            State::Holding(circuit) if self.is_initiator => {
                let is_stable =
                    circuit.all_finished || self.previous_circuit.replace(circuit) == Some(circuit);
                if is_stable && circuit.sent == circuit.arrived {
                    ring.release_link(Side::Next);
                    LinkFrame::Over
                } else {
                    LinkFrame::Tally(own_tally)
                }
            }
            State::Holding(partial) => LinkFrame::Tally(Tally {
                sent: partial.sent.wrapping_add(own_tally.sent),
                arrived: partial.arrived.wrapping_add(own_tally.arrived),
                all_finished: partial.all_finished && own_tally.all_finished,
            }),
        };
        ring.queue_frame(Side::Next, &frame);
        self.state = State::Waiting;
    }
}
