//! Published variants that differ from the built-in algorithms. Each elects the minimum ID.
//! `options` is a list such as `carrier,announces`.

use Message::{Candidate, Leader, Probe, Reply, Won};
use ringleader_core::algorithm::Kind;
use ringleader_proto::Side::{self, Next, Prev};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{receive_message, send_decision, send_message, write_json_line};

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Message {
    Candidate(u64),
    /// Notifies the node with this ID that it is elected.
    Won(u64),
    Leader(u64),
    Probe {
        id: u64,
        left: u64,
    },
    Reply {
        id: u64,
        ok: bool,
    },
}

pub struct Node<'a> {
    pub own_id: u64,
    pub options: &'a str,
}

impl Node<'_> {
    pub fn run_algorithm(&self, algorithm: Kind) {
        match algorithm {
            Kind::ChangRoberts => self.run_chang_roberts(),
            Kind::Franklin => self.run_franklin(),
            Kind::HirschbergSinclair => self.run_hirschberg_sinclair(),
            Kind::Peterson => self.run_peterson(),
            _ => panic!("the variants of {algorithm} are in textbook.rs"),
        }
    }

    fn has_option(&self, option: &str) -> bool {
        self.options.split(',').any(|name| name == option)
    }

    /// Decides "not elected", unless the `announces` option defers the decision to the
    /// announcement.
    fn decide_not_elected(&self) {
        if !self.has_option("announces") {
            write_json_line(json!({"type": "decide", "elected": false}));
        }
    }

    fn exit_as_leader(&self) -> ! {
        send_decision(self.own_id);
        if self.has_option("announces") {
            send_message(Next, Leader(self.own_id));
        }
        std::process::exit(0)
    }

    fn forward_announcement(&self, leader: u64) -> ! {
        send_decision(leader);
        send_message(Next, Leader(leader));
        std::process::exit(0)
    }

    /// Returns the next candidate ID from `prev`. Exits the process if the election ends first.
    fn receive_candidate(&self) -> u64 {
        loop {
            match receive_message(Some(Prev)).1 {
                Candidate(id) if id == self.own_id && self.has_option("early-end") => {
                    self.exit_as_leader()
                }
                Candidate(id) => return id,
                Won(id) if id == self.own_id => self.exit_as_leader(),
                Leader(id) => self.forward_announcement(id),
                other => {
                    self.decide_not_elected();
                    send_message(Next, other);
                }
            }
        }
    }

    fn run_peterson(&self) {
        let mut carried_id = self.own_id;
        loop {
            send_message(Next, Candidate(carried_id));
            let first_id = self.receive_candidate();
            if first_id == carried_id {
                self.finish_as_last_carrier(carried_id);
                break;
            }
            if self.has_option("early-end") && first_id < self.own_id {
                self.decide_not_elected();
            }
            send_message(
                Next,
                Candidate(if self.has_option("early-end") {
                    first_id.min(carried_id)
                } else {
                    first_id
                }),
            );
            if first_id > carried_id.min(self.receive_candidate()) {
                break;
            }
            carried_id = first_id;
        }
        if self.has_option("carrier") {
            self.decide_not_elected();
        }
        loop {
            let id = self.receive_candidate();
            send_message(Next, Candidate(id));
            if !self.has_option("carrier") && id < self.own_id {
                self.decide_not_elected();
            }
        }
    }

    fn finish_as_last_carrier(&self, best_id: u64) {
        if self.has_option("full-round") {
            send_message(Next, Candidate(best_id));
            self.receive_candidate();
        }
        let elects_carrier =
            self.has_option("carrier") || (self.has_option("carrier-from-300") && best_id >= 300);
        if elects_carrier || best_id == self.own_id {
            self.exit_as_leader();
        } else if self.has_option("handover") {
            self.decide_not_elected();
            send_message(Next, Won(best_id));
        } else {
            self.forward_announcement(best_id);
        }
    }

    /// With `hasty`, the winner announces as soon as one of its two messages returns.
    fn run_franklin(&self) {
        loop {
            send_message(Next, Candidate(self.own_id));
            if self.has_option("concurrent") {
                send_message(Prev, Candidate(self.own_id));
            }
            let prev_id = self.receive_candidate();
            if prev_id == self.own_id && self.has_option("hasty") {
                self.exit_as_leader();
            } else if !self.has_option("concurrent") {
                send_message(Prev, Candidate(self.own_id));
            }
            let Candidate(next_id) = receive_message(Some(Next)).1 else { unreachable!() };
            if next_id == self.own_id {
                self.exit_as_leader();
            } else if prev_id.min(next_id) < self.own_id {
                break;
            }
        }
        self.decide_not_elected();
        loop {
            match receive_message(None) {
                (_, Leader(id)) => self.forward_announcement(id),
                (from, message) => send_message(from.opposite(), message),
            }
        }
    }

    /// With `refusals`, a node with a better ID sends a negative reply. With `gives-up`, a node
    /// that has received a better ID starts no more phases.
    fn run_hirschberg_sinclair(&self) {
        let (own_id, mut distance, mut reply_count, mut is_active) = (self.own_id, 1, 0, true);
        let send_probes = |left| {
            Side::BOTH.into_iter().for_each(|to| send_message(to, Probe { id: own_id, left }))
        };
        send_probes(distance);
        loop {
            let (from, message) = receive_message(None);
            match message {
                Leader(id) => self.forward_announcement(id),
                Probe { id, .. } if id == own_id => self.exit_as_leader(),
                Probe { id, .. } if id > own_id && !self.has_option("refusals") => {}
                Probe { id, .. } if id > own_id => send_message(from, Reply { id, ok: false }),
                Probe { id, left } => {
                    self.decide_not_elected();
                    is_active &= !self.has_option("gives-up");
                    match left {
                        1 => send_message(from, Reply { id, ok: true }),
                        _ => send_message(from.opposite(), Probe { id, left: left - 1 }),
                    }
                }
                Reply { id, ok } if id == own_id => {
                    (is_active, reply_count) = (is_active && ok, reply_count + 1);
                    if is_active && reply_count % 2 == 0 {
                        distance *= 2;
                        send_probes(distance);
                    }
                }
                other => send_message(from.opposite(), other),
            }
        }
    }

    /// As in Coulouris: a node that is not yet a participant substitutes its own ID.
    fn run_chang_roberts(&self) {
        let mut is_participant = !self.has_option("forgets-flag");
        send_message(Next, Candidate(self.own_id));
        loop {
            let id = self.receive_candidate();
            if id == self.own_id {
                self.exit_as_leader();
            } else if id < self.own_id {
                self.decide_not_elected();
                send_message(Next, Candidate(id));
            } else if !is_participant {
                send_message(Next, Candidate(self.own_id));
            }
            is_participant = true;
        }
    }
}
