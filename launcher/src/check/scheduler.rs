//! Delivers the messages of one trial in the order of its [`Schedule`].

use std::collections::VecDeque;

use ringleader_core::sim::{Delivery, Packet, RandomDelays, Schedule, Scheduler};
use ringleader_proto::Side;

/// A scheduler that follows a [`Schedule`], and records sends and deliveries.
pub struct TrialScheduler {
    /// The in-flight messages under `Schedule::Numbered`.
    delays: Option<RandomDelays<String>>,
    /// The in-flight messages under `Schedule::Listed`, oldest first.
    in_flight: VecDeque<Packet<String>>,
    pending_deliveries: VecDeque<Delivery>,
    pub sent_in_round: [u64; 2],
    /// The side on which the last message arrived.
    pub last_from: Option<Side>,
}

impl TrialScheduler {
    pub fn new(node_count: usize, schedule: &Schedule) -> Self {
        TrialScheduler {
            delays: match schedule {
                Schedule::Numbered(number) => Some(RandomDelays::new(node_count, *number)),
                Schedule::Listed(_) => None,
            },
            in_flight: VecDeque::new(),
            pending_deliveries: schedule.deliveries().iter().copied().collect(),
            sent_in_round: [0; 2],
            last_from: None,
        }
    }

    fn pop_listed_packet(&mut self) -> Option<Packet<String>> {
        while let Some(delivery) = self.pending_deliveries.pop_front() {
            if let Some(index) =
                self.in_flight.iter().position(|packet| get_packet_delivery(packet) == delivery)
            {
                return self.in_flight.remove(index);
            }
        }
        self.in_flight.pop_front()
    }
}

pub fn get_packet_delivery(packet: &Packet<String>) -> Delivery {
    (packet.receiver as usize, packet.from)
}

impl Scheduler<String> for TrialScheduler {
    fn push(&mut self, packet: Packet<String>) {
        if let Some(sent_count) = self.sent_in_round.get_mut(packet.envelope.hops as usize - 1) {
            *sent_count += 1;
        }
        match &mut self.delays {
            Some(delays) => delays.push(packet),
            None => self.in_flight.push_back(packet),
        }
    }

    fn pop(&mut self) -> Option<Packet<String>> {
        let packet = match &mut self.delays {
            Some(delays) => delays.pop(),
            None => self.pop_listed_packet(),
        }?;
        self.last_from = Some(packet.from);
        Some(packet)
    }
}
