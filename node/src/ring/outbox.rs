//! Batches an algorithm's messages and writes them to the links, after any injected delay.

use ringleader_core::{dyn_election::Transport, election::count_in_phase};
use ringleader_proto::{Side, codec, control::Latency, event::Event, link::LinkFrame};

use super::{Links, delay::DelayLine};
use crate::{random, sys};

#[derive(Default)]
pub struct Outbox {
    /// The frames sent to each side since the last dispatch.
    batches: [Vec<u8>; 2],
    body: Vec<u8>,
    delay: Option<Box<DelayLine>>,
    /// `Some` while tracing.
    pub events: Option<Vec<(u32, Event)>>,
    pub writes: u64,
    pub bytes: u64,
    pub phase_messages: Vec<u64>,
}

impl Transport for Outbox {
    #[inline]
    fn send_bytes(&mut self, to: Side, hops: u32, encode: &dyn Fn(&mut Vec<u8>)) {
        self.body.clear();
        encode(&mut self.body);
        codec::frame(&LinkFrame::Message { hops, body: &self.body }, &mut self.batches[to]);
    }

    #[inline]
    fn trace_buffer(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        self.events.as_mut()
    }

    #[inline]
    fn record_phase_message(&mut self, phase: u32) {
        count_in_phase(&mut self.phase_messages, phase);
    }
}

impl Outbox {
    pub fn new(latency: Latency, traced: bool) -> Self {
        let delay =
            (!latency.is_zero()).then(|| Box::new(DelayLine::new(latency, random::generate_u64())));
        // Preallocate, to keep allocation out of the timed election.
        let batches = [Vec::with_capacity(128), Vec::with_capacity(128)];
        Outbox { batches, delay, events: traced.then(Vec::new), ..Outbox::default() }
    }

    /// Queues all due frames on the links.
    #[inline]
    pub fn dispatch_frames(&mut self, ring: &mut Links) {
        if let Some(delay) = &mut self.delay {
            delay.exchange_due_frames(&mut self.batches, sys::now_ns(), ring.overdue_ns.take());
        }
        for side in Side::BOTH {
            let batch = &mut self.batches[side];
            if !batch.is_empty() {
                self.writes += 1;
                self.bytes += ring.links[side].connection.queue_frames(batch) as u64;
                batch.clear();
            }
        }
    }

    /// When the next delayed message is due, or `None` if there is none.
    #[inline]
    pub fn due_ns(&self) -> Option<u64> {
        self.delay.as_ref()?.due_ns()
    }

    /// Returns whether both delay and tracing are disabled.
    pub fn is_pass_through(&self) -> bool {
        self.delay.is_none() && self.events.is_none()
    }

    pub fn is_delay_queue_full(&self) -> bool {
        self.delay.as_ref().is_some_and(|delay| delay.is_full())
    }
}
