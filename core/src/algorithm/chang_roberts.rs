//! Chang and Roberts (1979): an identity is forwarded until it reaches a node with a better one.

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ChangRoberts {
    /// The last forwarded identity. At termination it is the winner's, since no identity is better.
    last_forwarded: Option<Id>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    Candidate(Id),
    End,
}

impl Machine for ChangRoberts {
    type Message = Message;

    fn start(&mut self, turn: &mut Turn<Message>) -> Wait {
        if turn.is_initiator() {
            turn.line(2);
            turn.send(Next, Message::Candidate(turn.me()));
        } else {
            turn.mark_passive();
        }
        Wait::On(Prev)
    }

    fn receive(&mut self, _: Side, message: Message, turn: &mut Turn<Message>) -> Wait {
        let own_id = turn.me();
        match message {
            Message::End => {
                let Some(leader) = self.last_forwarded.clone() else {
                    return turn.fail("received `end` before any better identity");
                };
                if leader != own_id {
                    turn.line(9);
                    turn.send(Next, Message::End);
                }
                turn.line(10);
                turn.decide(leader);
                return Wait::Finished;
            }
            Message::Candidate(id) if !turn.is_initiator() => {
                turn.line(6);
                self.last_forwarded = Some(id.clone());
                turn.send(Next, Message::Candidate(id));
            }
            Message::Candidate(id) if id == own_id => {
                turn.line(4);
                turn.record_note(Won, format_args!("has won: its identity went all the way round"));
                self.last_forwarded = Some(id);
                turn.send(Next, Message::End);
            }
            Message::Candidate(id) if turn.beats(&id, &own_id) => {
                turn.line(6);
                match self.last_forwarded {
                    None => turn.record_note(
                        Passive,
                        format_args!("cannot win, since {id} beats {own_id}"),
                    ),
                    Some(_) => {
                        turn.record_note(Reason, format_args!("sees that {id} beats {own_id}"))
                    }
                }
                self.last_forwarded = Some(id.clone());
                turn.send(Next, Message::Candidate(id));
            }
            Message::Candidate(id) => {
                turn.line(7);
                turn.record_note(Dropped, format_args!("drops {id}, since {own_id} beats {id}"));
            }
        }
        Wait::On(Prev)
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("best", format_optional(self.last_forwarded.as_ref()))]
    }
}

impl election::Message for Message {
    fn to_label(&self) -> Label {
        match self {
            Message::Candidate(id) => Label { kind: None, id: Some(id.clone()) },
            Message::End => Label { kind: Some("end".into()), id: None },
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Message::Candidate(id) => id.fmt(f),
            Message::End => f.write_str("end"),
        }
    }
}

impl Algorithm for ChangRoberts {
    const CODE: &str = "
         1 on start:
         2   if initiator: send me to next
         3 on id from prev:
         4   if id = me: I have won; send end to next
         5   else if id beats me, or not initiator:
         6     best := id; send id to next
         7   else: drop id
         8 on end from prev:
         9   if best ≠ me: send end to next
        10   decide on best";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "chang-roberts",
        aliases: &["lcr", "cr", "chang", "lelann-chang-roberts"],
        title: "Chang-Roberts",
        announces_leader: true,
        messages: |ring| {
            ring_orders::build_exact_range(
                ring_orders::count_hops_until_dropped(ring, Next).iter().sum::<u64>()
                    + ring.len() as u64,
            )
        },
        bounds: |n| 3 * n - 1..=n * (n + 1) / 2 + n,
        mean: Some(|n| (1..=n).map(|k| n as f64 / k as f64).sum::<f64>() + n as f64),
        best_order: ring_orders::build_descending,
        worst_order: ring_orders::build_ascending,
        ..AlgorithmInfo::DEFAULT
    };
}
