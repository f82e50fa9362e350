//! The context of one turn of an algorithm.

use std::fmt;

use ringleader_proto::{
    Elect, Id, NodeModel, Side,
    event::{Decision, Event, Note},
    truncate_text,
};

use super::{Effects, Envelope, Machine, Message, NodeState, Wait};
use crate::random;

/// An algorithm's interface to its node: its inputs, sends and decision.
pub struct Turn<'a, M> {
    state: &'a mut NodeState,
    effects: &'a mut dyn Effects<M>,
    is_traced: bool,
    /// One bit for each line of pseudo-code that this turn has run.
    lines: u32,
}

impl<'a, M: Message> Turn<'a, M> {
    #[inline]
    pub(super) fn new(state: &'a mut NodeState, effects: &'a mut impl Effects<M>) -> Self {
        let is_traced = effects.events().is_some();
        Turn { state, effects, is_traced, lines: 0 }
    }

    /// This node's identity.
    pub fn me(&self) -> Id {
        self.state.id.clone()
    }

    /// Whether the smallest or the largest identity wins.
    pub fn elect(&self) -> Elect {
        self.state.elect
    }

    /// Returns whether `a` wins against `b`: `a < b` for [`Elect::Min`], and `a > b` for
    /// [`Elect::Max`].
    pub fn beats(&self, a: &Id, b: &Id) -> bool {
        self.state.elect.compare(a, b).is_lt()
    }

    /// The node's initial knowledge and start condition.
    pub fn model(&self) -> NodeModel {
        self.state.model()
    }

    /// Whether this node is a candidate. In the standard model, every node is.
    pub fn is_initiator(&self) -> bool {
        self.model().initiator != Some(false)
    }

    /// Whether a message woke this node. That message is delivered after the first turn.
    pub fn is_woken(&self) -> bool {
        self.state.woken
    }

    /// The ring size, or `None` if it is unknown to the nodes.
    pub fn size(&self) -> Option<u32> {
        self.model().size
    }

    /// Returns this node's random number in `0..bound` for the current phase, or `None` unless the
    /// ring is anonymous.
    pub fn draw_number(&self, bound: u64) -> Option<u64> {
        self.model().seed.map(|seed| random::draw_number(seed, self.state.phase, bound))
    }

    /// The current phase, or 0 before the first.
    pub fn phase(&self) -> u32 {
        self.state.phase
    }

    /// Sets the current `phase`. Subsequent messages are counted in it.
    pub fn enter_phase(&mut self, phase: u32) {
        self.state.phase = phase;
    }

    /// Sends `message`, and derives the phase from the send count. For algorithms in which every
    /// node sends exactly two messages per phase.
    pub fn send_in_paired_phase(&mut self, to: Side, message: M) {
        self.enter_phase((self.state.sent / 2 + 1) as u32);
        self.send(to, message);
    }

    /// Records in the trace that this node is passive, because it is not an initiator.
    pub fn mark_passive(&mut self) {
        self.record_note(Note::Passive, format_args!("only relays, since it is not an initiator"));
    }

    /// Sends `message` to the neighbour on side `to`.
    pub fn send(&mut self, to: Side, message: M) {
        self.record_event(|| Event::Sent {
            to,
            message: truncate_text(message.to_string()),
            label: message.to_label(),
        });
        self.state.sent += 1;
        if let phase @ 1.. = message.phase().unwrap_or(self.state.phase) {
            self.effects.count_in_phase(phase);
        }
        self.effects.send(to, Envelope { hops: self.state.hops.saturating_add(1), message });
    }

    /// See [`Effects::unread_bytes`]. It is for limit enforcement only: no algorithm may use it.
    pub fn unread_bytes(&self) -> Option<usize> {
        self.effects.unread_bytes()
    }

    /// Records `text` in the trace, as the explanation of a step.
    pub fn record_note(&mut self, note: Note, text: fmt::Arguments) {
        self.record_event(|| Event::Noted { note, text: truncate_text(text.to_string()) });
    }

    /// Marks line `number` of the pseudo-code as executed in this turn. `number` is at most 31.
    #[inline]
    pub fn line(&mut self, number: u32) {
        self.lines |= 1 << number;
    }

    /// Decides on `leader`, which may be this node.
    pub fn decide(&mut self, leader: Id) {
        self.record_decision(Decision { elected: leader == self.state.id, leader: Some(leader) });
    }

    /// Decides whether this node is `elected`, without naming any other node as the leader.
    pub fn decide_anonymously(&mut self, elected: bool) {
        self.record_decision(Decision { elected, leader: elected.then(|| self.me()) });
    }

    /// Whether this node has made its decision.
    pub fn has_decided(&self) -> bool {
        self.state.decision.is_some()
    }

    /// Records `decision`. A decision is final, except that a node that is not elected may name the
    /// leader later. Any other change is a fault.
    pub fn record_decision(&mut self, decision: Decision) {
        let is_lost_without_leader =
            |decision: &Decision| !decision.elected && decision.leader.is_none();
        match &self.state.decision {
            Some(first)
                if *first == decision || (!first.elected && is_lost_without_leader(&decision)) => {}
            Some(first) if !is_lost_without_leader(first) || decision.elected => {
                let [first, second] = [first.clone(), decision].map(Event::Decided);
                self.fail(format_args!(
                    "decided twice: first that it {first}, then that it {second}"
                ));
            }
            _ => {
                self.record_event(|| Event::Decided(decision.clone()));
                self.state.decision = Some(decision);
            }
        }
    }

    /// Stops this node with `fault`, which is printed after its ID: "node 5 decided twice".
    pub fn fail(&mut self, fault: impl fmt::Display) -> Wait {
        self.state.fault.get_or_insert_with(|| fault.to_string().into());
        Wait::Finished
    }

    /// Appends an event to the trace. `build_event` is called only if tracing is enabled.
    pub fn record_event(&mut self, build_event: impl FnOnce() -> Event) {
        if self.is_traced
            && let Some(events) = self.effects.events()
        {
            events.push((self.state.hops, build_event()));
        }
    }

    #[cold]
    fn record_lines(&mut self, machine: &impl Machine) {
        let phase = (self.phase() > 0).then(|| ("phase", self.phase().to_string()));
        let machine_variables = machine.variables().into_iter();
        let machine_variables =
            machine_variables.filter_map(|(name, value)| Some((name, truncate_text(value?))));
        let variables = phase
            .into_iter()
            .chain(machine_variables)
            .map(|(name, value)| (name.into(), value))
            .collect();
        let lines = self.lines;
        self.record_event(|| Event::Ran { lines, variables });
    }

    #[inline]
    pub(super) fn finish(&mut self, wait: Wait, machine: &impl Machine) {
        if self.is_traced && self.lines != 0 {
            self.record_lines(machine);
        }
        if wait == Wait::Finished && self.state.decision.is_none() {
            self.fail("finished without deciding");
        }
        let failed = self.state.fault.is_some();
        if wait == Wait::Finished && !failed {
            self.record_event(|| Event::Finished);
        }
        self.state.wait = Some(if failed { Wait::Finished } else { wait });
    }
}
