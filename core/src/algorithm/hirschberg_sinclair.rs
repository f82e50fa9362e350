//! Hirschberg and Sinclair (1980): a candidate probes 1, 2, 4, ... nodes on each side, as long as
//! both probes get a reply. A node with a better identity drops the probe.

use std::ops::RangeInclusive;

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct HirschbergSinclair {
    has_one_reply: bool,
    has_won: bool,
    /// Whether the node has received a better identity. This affects only the trace.
    is_defeated: bool,
}

/// `phase` is used only for the per-phase message counts.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    /// `remaining_hops` counts the nodes still to visit, including the receiver.
    Probe {
        id: Id,
        remaining_hops: u64,
        phase: u32,
    },
    Reply {
        id: Id,
        phase: u32,
    },
    Leader {
        id: Id,
        phase: u32,
    },
}

impl Machine for HirschbergSinclair {
    type Message = Message;

    fn start(&mut self, turn: &mut Turn<Message>) -> Wait {
        if turn.is_initiator() {
            self.begin_phase(turn);
        } else {
            turn.mark_passive();
        }
        Wait::Either
    }

    fn receive(&mut self, from: Side, message: Message, turn: &mut Turn<Message>) -> Wait {
        let (own_id, onward) = (turn.me(), from.opposite());
        match message {
            Message::Probe { id, .. } if id == own_id && self.has_won => {
                turn.line(4);
                turn.record_note(Dropped, format_args!("drops its other probe, since it has won"));
            }
            Message::Probe { id, phase, .. } if id == own_id => {
                turn.line(5);
                turn.record_note(Won, format_args!("has won: its probe went all the way round"));
                self.has_won = true;
                turn.send(Next, Message::Leader { id, phase });
            }
            Message::Probe { id, .. } if turn.is_initiator() && turn.beats(&own_id, &id) => {
                turn.line(6);
                turn.record_note(
                    Dropped,
                    format_args!("drops the probe, since {own_id} beats {id}"),
                );
            }
            Message::Probe { id, remaining_hops: ..=1, phase } => {
                turn.line(7);
                self.record_defeat(&id, turn);
                turn.record_note(Reason, format_args!("is the probe's last stop"));
                turn.send(from, Message::Reply { id, phase });
            }
            Message::Probe { id, remaining_hops, phase } => {
                turn.line(8);
                self.record_defeat(&id, turn);
                turn.send(onward, Message::Probe { id, remaining_hops: remaining_hops - 1, phase });
            }
            Message::Reply { ref id, .. } if *id != own_id => {
                turn.line(10);
                turn.send(onward, message);
            }
            Message::Reply { .. } if !self.has_one_reply => {
                turn.line(11);
                turn.record_note(Reason, format_args!("waits for its other reply"));
                self.has_one_reply = true;
            }
            Message::Reply { .. } => {
                turn.line(12);
                turn.record_note(
                    Reason,
                    format_args!("has both replies, so it probes twice as far"),
                );
                self.has_one_reply = false;
                self.begin_phase(turn);
            }
            Message::Leader { id: leader, phase } => {
                if leader != own_id {
                    turn.line(14);
                    turn.send(Next, Message::Leader { id: leader.clone(), phase });
                }
                turn.line(15);
                turn.decide(leader);
                return Wait::Finished;
            }
        }
        Wait::Either
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("replies", format_optional(Some(u8::from(self.has_one_reply))))]
    }
}

impl HirschbergSinclair {
    fn record_defeat(&mut self, better: &Id, turn: &mut Turn<Message>) {
        let own_id = turn.me();
        if !turn.is_initiator() {
            // A non-initiator is already passive.
        } else if std::mem::replace(&mut self.is_defeated, true) {
            turn.record_note(Reason, format_args!("sees that {better} beats {own_id}"));
        } else {
            turn.record_note(Passive, format_args!("cannot win, since {better} beats {own_id}"));
        }
    }

    fn begin_phase(&self, turn: &mut Turn<Message>) {
        let (remaining_hops, phase) = (2u64.saturating_pow(turn.phase()), turn.phase() + 1);
        turn.enter_phase(phase);
        turn.line(2);
        for side in [Next, Prev] {
            turn.send(side, Message::Probe { id: turn.me(), remaining_hops, phase });
        }
    }
}

impl election::Message for Message {
    fn to_label(&self) -> Label {
        match self {
            Message::Probe { id, .. } => Label { kind: Some("probe".into()), id: Some(id.clone()) },
            Message::Reply { id, .. } => Label { kind: Some("reply".into()), id: Some(id.clone()) },
            Message::Leader { id, .. } => {
                Label { kind: Some("leader".into()), id: Some(id.clone()) }
            }
        }
    }

    fn phase(&self) -> Option<u32> {
        let (Message::Probe { phase, .. }
        | Message::Reply { phase, .. }
        | Message::Leader { phase, .. }) = self;
        Some(*phase)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Message::Probe { id, remaining_hops, .. } => {
                write!(f, "probe {id} ({remaining_hops} to go)")
            }
            Message::Reply { id, .. } => write!(f, "reply {id}"),
            Message::Leader { id, .. } => write!(f, "leader {id}"),
        }
    }
}

/// Returns the minimum message count: each candidate's first probes, the winner's phases, one
/// probe's full circuit and the announcement.
fn count_min_messages(n: u64, candidate_count: u64) -> u64 {
    2 * (candidate_count - 1) + 4 * (n.next_power_of_two() - 1) + 2 * n
}

/// Returns the range of message counts on `ring`. The announcement can overtake probes and replies,
/// and the maximum occurs when it overtakes none.
fn compute_message_range(ring: &[u32]) -> RangeInclusive<u64> {
    let n = ring.len() as u64;
    let distances = ring_orders::count_hops_until_dropped(ring, Next)
        .into_iter()
        .zip(ring_orders::count_hops_until_dropped(ring, Prev));
    let probe_count: u64 = distances
        .map(|(next_distance, prev_distance)| count_probes(next_distance, prev_distance))
        .sum();
    count_min_messages(n, ring_orders::count_candidates(ring))..=n + probe_count
}

/// Counts the probes and replies of a node whose nearest better nodes are `next_distance` and
/// `prev_distance` hops away.
fn count_probes(next_distance: u64, prev_distance: u64) -> u64 {
    let (nearer, farther) = (next_distance.min(prev_distance), next_distance.max(prev_distance));
    let last_range = nearer.next_power_of_two();
    let farther_count = if last_range < farther { 2 * last_range } else { farther };
    // Every phase before the last has two probes and two replies, each over the whole range.
    4 * (last_range - 1) + nearer + farther_count
}

/// Builds a ring of `n` nodes with the maximum message count, in O(n²) time.
///
/// The best node inside an arc splits it in two. Its probes depend only on the lengths of those
/// parts, and no probe from inside a part leaves it. So dynamic programming over the length of an
/// arc gives the exact maximum.
fn build_worst_order(n: u32) -> Vec<u32> {
    let n = n as usize;
    // Indexed by arc length in hops: the inner nodes' maximum message count, and the offset of the
    // best inner node.
    let (mut max_counts, mut splits) = (vec![0; n + 1], vec![0; n + 1]);
    for length in 2..=n {
        let count_with_split = |split: usize| {
            let rest = length - split;
            (count_probes(split as u64, rest as u64) + max_counts[split] + max_counts[rest], split)
        };
        (max_counts[length], splits[length]) =
            (1..=length / 2).map(count_with_split).max().expect("the arc has an inner node");
    }
    // The whole ring is the arc that starts and ends at the winner, at index 0.
    let (mut ring, mut arcs, mut rank) = (vec![0; n], vec![(0, n)], 0);
    while let Some((start, length)) = arcs.pop() {
        if length >= 2 {
            let split = splits[length];
            rank += 1;
            ring[start + split] = rank;
            arcs.extend([(start, split), (start + split, length - split)]);
        }
    }
    ring
}

impl Algorithm for HirschbergSinclair {
    const CODE: &str = "
         1 in each phase, if initiator:
         2   send probe(me, 2^(phase-1)) to both sides
         3 on probe(id, left):
         4   if id = me, again: drop it
         5   else if id = me: send leader(me) to next
         6   else if initiator and me beats id: drop it
         7   else if left = 1: send reply(id) back
         8   else: send probe(id, left-1) onward
         9 on reply(id):
        10   if id ≠ me: send it onward
        11   else if replies = 0: replies := 1
        12   else: replies := 0; begin a new phase
        13 on leader(id):
        14   if id ≠ me: send it to next
        15   decide on id";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "hirschberg-sinclair",
        aliases: &["hs", "hirschberg"],
        title: "Hirschberg-Sinclair",
        waits_on_both_sides: true,
        is_bidirectional: true,
        announces_leader: true,
        depends_on_timing: true,
        messages: compute_message_range,
        // At most 4n in the first phase and 8n in each later one, then the announcement.
        bounds: |n| {
            count_min_messages(n, n)..=5 * n + 8 * n * u64::from(n.next_power_of_two().ilog2())
        },
        best_order: ring_orders::build_ascending,
        worst_order: build_worst_order,
        // `build_worst_order` takes O(n²) time.
        max_worst_order_nodes: 32_768,
        ..AlgorithmInfo::DEFAULT
    };
}
