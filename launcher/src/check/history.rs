//! A prefix tree that caches a program's response to each input sequence.
//!
//! A program's next turn depends only on its inputs so far. A cached turn can therefore be replayed
//! without a process, and one tree node identifies a ring node's entire state.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    hash::{Hash, Hasher},
    rc::{Rc, Weak},
};

use ringleader_core::{
    election::{Election, Machine, Message, Turn, Wait},
    sim::{Network, Scheduler},
};
use ringleader_node::program::ExitKind;
use ringleader_proto::{Elect, Id, NodeModel, Side, Waking, event::Event};

use super::cases::Case;
use crate::limits;

/// A received message: its side and body.
pub type Input = (Side, Rc<str>);

/// The history trees of all nodes, keyed by the contents of their start line.
#[derive(Default)]
pub struct Histories {
    roots: RefCell<HashMap<(Id, NodeModel, bool), Rc<History>>>,
    /// Whether the program has produced two different responses to the same inputs.
    pub is_random: Cell<bool>,
    /// The memory used by the histories that have a response.
    bytes: Cell<usize>,
}

/// A node's start line and the messages that it has received since.
#[derive(Default)]
pub struct History {
    /// The parent history and the last message. `None` at the root.
    parent: Option<(Weak<History>, Input)>,
    /// The program's response to the last input. Unset until a process has produced it.
    pub response: OnceCell<Response>,
    children: RefCell<HashMap<Input, Rc<History>>>,
}

/// A program's output in one turn.
pub struct Response {
    /// Unlike in a trace, message bodies in these events are not truncated.
    pub events: Vec<Event>,
    pub wait: Wait,
    pub fault: Option<Box<str>>,
    pub ending: Option<ExitKind>,
    /// A description of the last message sent, in this turn or an earlier one.
    pub last_send: String,
}

impl Histories {
    pub fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// Whether the tree has reached `CHECK_HISTORY_BYTES`, so that no further election may extend
    /// it.
    pub fn is_full(&self) -> bool {
        self.bytes() >= limits::CHECK_HISTORY_BYTES
    }

    /// Stores `response` in `history`, or compares it with the cached one. Returns `false` and sets
    /// `is_random` if they differ.
    pub fn record_response(&self, history: &History, response: Response) -> bool {
        if let Some(cached) = history.response.get() {
            let differs = cached.differs_from(&response);
            self.is_random.set(self.is_random.get() || differs);
            return !differs;
        }
        let input_bytes = history.input().map_or(0, |(_, body)| body.len());
        self.bytes
            .set(self.bytes() + size_of::<History>() + input_bytes + response.count_heap_bytes());
        history.response.get_or_init(|| response);
        true
    }

    /// Builds the network for `case`, with no node started.
    pub fn build_network<Q: Scheduler<String>>(
        &self,
        case: &Case,
        elect: Elect,
        scheduler: Q,
    ) -> Network<RecordedProgram, Q> {
        let mut ring = Network::with_size(case.ids.len(), scheduler);
        for (position, id) in case.ids.iter().enumerate() {
            ring.add_node(self.build_node(
                id,
                elect,
                case.model.build_node_model(&case.ids, position),
            ));
        }
        ring
    }

    fn build_node(&self, id: &Id, elect: Elect, model: NodeModel) -> Election<RecordedProgram> {
        // The start line omits the wake round, so it is not part of the key.
        let visible_model = NodeModel { waking: Waking::Immediate, ..model };
        let [history, woken_root] = [false, true].map(|woken| {
            self.roots.borrow_mut().entry((id.clone(), visible_model, woken)).or_default().clone()
        });
        Election::new(RecordedProgram { history, woken_root, sent_bytes: 0 }, id.clone(), elect)
            .with_model(model)
    }
}

impl Drop for Histories {
    /// Drops the tree iteratively, since recursion over a long history would overflow the stack.
    fn drop(&mut self) {
        let mut stack: Vec<_> = self.roots.take().into_values().collect();
        while let Some(history) = stack.pop() {
            stack.extend(history.children.take().into_values());
        }
    }
}

impl History {
    /// Returns this history extended by `input`.
    pub fn get_or_insert_child(self: &Rc<Self>, input: Input) -> Rc<History> {
        let create_child = |input: &Input| {
            let parent = Some((Rc::downgrade(self), input.clone()));
            Rc::new(History { parent, ..History::default() })
        };
        self.children.borrow_mut().entry(input).or_insert_with_key(create_child).clone()
    }

    /// The last message, or `None` at the root.
    pub fn input(&self) -> Option<&Input> {
        self.parent.as_ref().map(|(_, input)| input)
    }

    /// Iterates from this history through its ancestors to the root.
    pub fn iter_prefixes(self: &Rc<Self>) -> impl Iterator<Item = Rc<History>> + use<> {
        std::iter::successors(Some(self.clone()), |history| history.parent.as_ref()?.0.upgrade())
    }
}

impl Response {
    fn count_heap_bytes(&self) -> usize {
        let event_bytes = self.events.iter().map(Event::count_heap_bytes).sum::<usize>();
        self.events.capacity() * size_of::<Event>() + event_bytes + self.last_send.len()
    }

    /// Whether the responses differ observably. Logs are ignored, since they may contain
    /// timestamps.
    pub fn differs_from(&self, other: &Response) -> bool {
        let is_observable =
            |event: &&Event| matches!(event, Event::Sent { .. } | Event::Decided(_));
        (self.wait, self.fault.is_some()) != (other.wait, other.fault.is_some())
            || self
                .events
                .iter()
                .filter(is_observable)
                .ne(other.events.iter().filter(is_observable))
    }
}

/// A state machine that replays cached responses. It is pending while a response is missing.
#[derive(Clone)]
pub struct RecordedProgram {
    pub history: Rc<History>,
    /// The root to use if a message wakes the node, since the start line then differs.
    woken_root: Rc<History>,
    /// The total [`Message::count_metered_bytes`] that this node has sent.
    pub sent_bytes: usize,
}

impl RecordedProgram {
    /// Whether the node has sent any message to `side`.
    pub fn has_sent(&self, side: Side) -> bool {
        let is_send_to_side =
            |event: &Event| matches!(event, Event::Sent { to, .. } if *to == side);
        self.history.iter_prefixes().any(|history| {
            history
                .response
                .get()
                .is_some_and(|response| response.events.iter().any(is_send_to_side))
        })
    }

    /// Applies the cached response for the current history to `turn`.
    pub fn replay_turn(&mut self, turn: &mut Turn<String>) -> Wait {
        let Some(response) = self.history.response.get() else { return Wait::Pending };
        for event in &response.events {
            match event {
                Event::Sent { to, message, .. } => {
                    self.sent_bytes += message.count_metered_bytes();
                    turn.send(*to, message.clone());
                }
                Event::Decided(decision) => turn.record_decision(decision.clone()),
                Event::Noted { note, text } => turn.record_note(*note, format_args!("{text}")),
                Event::Ran { .. } | Event::Showed { .. } | Event::Printed { .. } => {
                    turn.record_event(|| event.clone());
                }
                // `Election` records these events itself.
                Event::Started | Event::Received { .. } | Event::Finished => {}
            }
        }
        response.fault.as_ref().map_or(response.wait, |fault| turn.fail(fault))
    }
}

impl Machine for RecordedProgram {
    type Message = String;

    fn start(&mut self, turn: &mut Turn<String>) -> Wait {
        if turn.is_woken() {
            self.history = self.woken_root.clone();
        }
        self.replay_turn(turn)
    }

    fn receive(&mut self, from: Side, body: String, turn: &mut Turn<String>) -> Wait {
        self.history = self.history.get_or_insert_child((from, body.into()));
        self.replay_turn(turn)
    }
}

impl PartialEq for RecordedProgram {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.history, &other.history)
    }
}

impl Eq for RecordedProgram {}

impl Hash for RecordedProgram {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Rc::as_ptr(&self.history).hash(state);
    }
}
