//! The simulated network. Unlike TCP, under faults it also reorders and duplicates frames, and
//! delivers them to a later incarnation of their receiver.

use std::collections::BTreeMap;

use ringleader_core::random::SeededRng;
use ringleader_proto::standing::Frame;

use super::world::{HOST_COUNT, LEASE_NS};

#[derive(Clone)]
pub struct Packet {
    pub from: usize,
    pub to: usize,
    /// The sender's membership. The handshake rejects a receiver with a different one.
    pub membership: usize,
    /// `None` means that the connection has closed.
    pub frame: Option<Frame>,
}

#[derive(Default)]
pub struct Network {
    pub faults: NetworkFaults,
    /// Keyed by arrival time, then by sequence number.
    in_flight: BTreeMap<(u64, u64), Packet>,
    sent_count: u64,
    last_arrival_ns: [[u64; HOST_COUNT]; HOST_COUNT],
}

#[derive(Clone, Copy, Default)]
pub struct NetworkFaults {
    pub is_cut: [[bool; HOST_COUNT]; HOST_COUNT],
    /// The delay added to each frame on a link.
    pub latency_ns: [[u64; HOST_COUNT]; HOST_COUNT],
    /// The time at which the sender's DNS lookup of the receiver completes.
    pub unresolved_until_ns: [[u64; HOST_COUNT]; HOST_COUNT],
    pub lost_percent: u64,
    pub delayed_percent: u64,
    pub duplicated_percent: u64,
}

impl Network {
    pub fn send_packet(&mut self, now_ns: u64, packet: Packet, random: &mut SeededRng) {
        let (from, to, faults) = (packet.from, packet.to, &self.faults);
        let mut sample_percent = |percent| percent > 0 && random.sample_below(100) < percent;
        if faults.is_cut[from][to]
            || now_ns < faults.unresolved_until_ns[from][to]
            || sample_percent(faults.lost_percent)
        {
            return;
        }
        let (is_delayed, is_duplicated) =
            (sample_percent(faults.delayed_percent), sample_percent(faults.duplicated_percent));
        // Election messages use only TCP, which never delivers duplicates.
        let is_duplicated = is_duplicated && !matches!(packet.frame, Some(Frame::Election { .. }));
        let on_time_ns =
            now_ns + faults.latency_ns[from][to] + 20_000 + random.sample_below(300_000);
        if is_delayed || is_duplicated {
            let max_delay_ns = (4 * LEASE_NS) >> random.sample_below(10);
            self.schedule_delivery(on_time_ns + random.sample_below(max_delay_ns), packet.clone());
        }
        if !is_delayed {
            let last_ns = &mut self.last_arrival_ns[from][to];
            *last_ns = on_time_ns.max(*last_ns);
            let arrival_ns = *last_ns;
            self.schedule_delivery(arrival_ns, packet);
        }
    }

    pub fn schedule_delivery(&mut self, until_ns: u64, packet: Packet) {
        self.sent_count += 1;
        self.in_flight.insert((until_ns, self.sent_count), packet);
    }

    pub fn in_flight_count(&self) -> usize {
        self.in_flight.len()
    }

    pub fn sent_count(&self) -> u64 {
        self.sent_count
    }

    pub fn poll_timeout_ns(&self) -> Option<u64> {
        self.in_flight.first_key_value().map(|(key, _)| key.0)
    }

    pub fn pop_packet(&mut self) -> Packet {
        self.in_flight.pop_first().expect("a packet is due").1
    }

    /// Clears all faults and drops the frames in flight, so that recovery starts now.
    pub fn clear_faults(&mut self) {
        *self = Network::default();
    }
}
