//! A node's queues for messages from a side that its algorithm is not waiting on.

use std::collections::VecDeque;

use ringleader_proto::Side;

use super::{Envelope, Message};

/// The queues are allocated only while a message is queued. This keeps a node small, which matters
/// because simulating a million nodes is memory-bound.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Inboxes<M>(Option<Box<[Inbox<M>; 2]>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Inbox<M> {
    queue: VecDeque<Envelope<M>>,
    /// The sum of [`Message::count_metered_bytes`] over `queue`.
    bytes: usize,
}

impl<M> Default for Inbox<M> {
    fn default() -> Self {
        Inbox { queue: VecDeque::new(), bytes: 0 }
    }
}

impl<M: Message> Inboxes<M> {
    pub fn new() -> Self {
        Inboxes(None)
    }

    #[inline]
    pub fn len(&self, from: Side) -> usize {
        self.0.as_ref().map_or(0, |inboxes| inboxes[from].queue.len())
    }

    pub fn byte_len(&self, from: Side) -> usize {
        self.0.as_ref().map_or(0, |inboxes| inboxes[from].bytes)
    }

    pub fn push(&mut self, from: Side, envelope: Envelope<M>) {
        let inbox = &mut self.0.get_or_insert_default()[from];
        inbox.bytes += envelope.message.count_metered_bytes();
        inbox.queue.push_back(envelope);
    }

    pub fn pop(&mut self, from: Side) -> Option<Envelope<M>> {
        let inbox = &mut self.0.as_mut()?[from];
        let envelope = inbox.queue.pop_front()?;
        inbox.bytes -= envelope.message.count_metered_bytes();
        self.0.take_if(|inboxes| inboxes.iter().all(|inbox| inbox.queue.is_empty()));
        Some(envelope)
    }
}
