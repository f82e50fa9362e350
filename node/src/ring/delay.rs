//! Injected latency. Each message has its own deadline, so the delays of messages in flight
//! overlap.
//!
//! Timers fire late, unlike a physical link. So each batch reports how overdue it is, and the
//! messages that it causes are delayed from its scheduled arrival time.

use std::collections::VecDeque;

use ringleader_core::random::SeededRng;
use ringleader_proto::{Side, codec, control::Latency, limits, link::LinkFrame};

pub struct DelayLine {
    /// The fixed delay, indexed by side.
    delays_ns: [u64; 2],
    jitter_ns: u64,
    on_one_clock: bool,
    random: SeededRng,
    /// The scheduled arrival time of the latest input, from which outgoing messages are delayed.
    send_time_ns: u64,
    /// `(due_ns, frame)` for each side.
    queues: [VecDeque<(u64, Vec<u8>)>; 2],
    /// The total size of the frames in each queue.
    queued_bytes: [usize; 2],
}

impl DelayLine {
    pub fn new(latency: Latency, seed: u64) -> Self {
        DelayLine {
            delays_ns: latency
                .distances
                .map(|distance| (latency.delay + distance).as_nanos() as u64),
            jitter_ns: latency.jitter.as_nanos() as u64,
            on_one_clock: latency.has_shared_clock,
            random: SeededRng::new(seed),
            send_time_ns: 0,
            queues: <_>::default(),
            queued_bytes: [0; 2],
        }
    }

    /// Enqueues the frames in `batches`, and replaces them with the frames that are due at
    /// `now_ns`.
    pub fn exchange_due_frames(
        &mut self,
        batches: &mut [Vec<u8>; 2],
        now_ns: u64,
        overdue_ns: Option<u64>,
    ) {
        // With no input and no output, the wakeup came from this node's own timer.
        if overdue_ns.is_some() || batches.iter().any(|batch| !batch.is_empty()) {
            // Compensate for a late timer by at most half the delay, so that a long stall is still
            // measured. The first turn has no input, so it needs no compensation.
            let max_delay_ns = self.delays_ns[0].max(self.delays_ns[1]);
            let max_credit_ns = if self.send_time_ns == 0 { 0 } else { max_delay_ns / 2 };
            let credit_ns = overdue_ns.unwrap_or(0).min(max_credit_ns);
            self.send_time_ns = self.send_time_ns.max(now_ns.saturating_sub(credit_ns));
        }
        for side in Side::BOTH {
            let (batch, queue) = (&mut batches[side], &mut self.queues[side]);
            let delay_ns = self.delays_ns[side];
            self.queued_bytes[side] += batch.len();
            let mut rest = &batch[..];
            while let Ok(Some(payload)) = codec::first_payload(rest, limits::FRAME_BYTES) {
                let frame;
                (frame, rest) = rest.split_at(codec::HEADER_BYTES + payload.len());
                let due_ns =
                    self.send_time_ns + delay_ns + self.random.sample_below(self.jitter_ns);
                // Preserve FIFO order regardless of jitter.
                queue.push_back((due_ns.max(queue.back().map_or(0, |last| last.0)), frame.into()));
            }
            batch.clear();
            let due_count = queue.partition_point(|(due_ns, _)| *due_ns <= now_ns);
            if let Some(last) = due_count.checked_sub(1) {
                // With a shared clock, the receiver's scheduling delay can be compensated too.
                let lateness = match queue[last].0 {
                    at_ns if self.on_one_clock => LinkFrame::Due { at_ns },
                    at_ns => LinkFrame::Overdue { by_ns: now_ns - at_ns },
                };
                codec::frame(&lateness, batch);
                for (_, frame) in queue.drain(..due_count) {
                    self.queued_bytes[side] -= frame.len();
                    batch.extend(frame);
                }
            }
        }
    }

    pub fn due_ns(&self) -> Option<u64> {
        self.queues.iter().filter_map(|queue| Some(queue.front()?.0)).min()
    }

    pub fn is_full(&self) -> bool {
        self.queues.iter().any(|queue| queue.len() > limits::MAX_QUEUED_MESSAGES)
            || self.queued_bytes.iter().any(|&bytes| bytes > limits::MAX_QUEUED_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn encode_frames(frames: &[LinkFrame]) -> Vec<u8> {
        let mut bytes = Vec::new();
        frames.iter().for_each(|frame| codec::frame(frame, &mut bytes));
        bytes
    }

    #[test]
    fn delay_line_is_full_until_large_messages_are_due() {
        let latency = Latency { delay: Duration::from_nanos(100), ..Latency::default() };
        let mut line = DelayLine::new(latency, 0);
        let frame = encode_frames(&[LinkFrame::Message { hops: 1, body: &[0; 16_000] }]);
        let fitting_count = limits::MAX_QUEUED_BYTES / frame.len();
        line.exchange_due_frames(&mut [Vec::new(), frame.repeat(fitting_count)], 1000, None);
        assert!(!line.is_full());
        line.exchange_due_frames(&mut [Vec::new(), frame], 1000, None);
        assert!(line.is_full());
        line.exchange_due_frames(&mut <_>::default(), 1100, None);
        assert!(!line.is_full());
    }

    #[test]
    fn timer_overshoot_is_propagated_and_compensated_monotonically() {
        let latency = Latency { delay: Duration::from_nanos(100), ..Latency::default() };
        let mut line = DelayLine::new(latency, 0);
        let message = || LinkFrame::Message { hops: 1, body: &[] };
        let mut step = |now_ns, overdue_ns, sent: &[LinkFrame]| {
            let mut batches = [Vec::new(), encode_frames(sent)];
            line.exchange_due_frames(&mut batches, now_ns, overdue_ns);
            (batches.concat(), line.due_ns())
        };
        let encode_overdue = |by_ns| encode_frames(&[LinkFrame::Overdue { by_ns }, message()]);
        assert_eq!(step(1000, Some(30), &[message()]), (vec![], Some(1100)));
        assert_eq!(step(1099, None, &[]), (vec![], Some(1100)));
        assert_eq!(step(1107, None, &[]), (encode_overdue(7), None));
        assert_eq!(step(1110, Some(20), &[message()]), (vec![], Some(1190)));
        assert_eq!(step(2000, Some(900), &[message()]), (encode_overdue(810), Some(2050)));
        assert_eq!(step(2050, Some(0), &[]), (encode_overdue(0), None));
        assert_eq!(step(2060, Some(40), &[message()]), (vec![], Some(2150)));
    }
}
