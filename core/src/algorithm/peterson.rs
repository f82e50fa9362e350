//! Peterson (1982): Franklin's rounds on a unidirectional ring. A node cannot receive from `next`,
//! so it evaluates the nearest upstream candidate, and adopts it if it beats both its neighbours.

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub enum Peterson {
    /// Represents the candidate `carried`, and waits for the nearest upstream candidate.
    First { carried: Id },
    /// Waits for the candidate upstream of `nearest`.
    Second { carried: Id, nearest: Id },
    #[default]
    Passive,
    /// Waits for its announcement to complete the circuit.
    Announced,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    Candidate(Id),
    Leader(Id),
}

impl Machine for Peterson {
    type Message = Message;

    fn start(&mut self, turn: &mut Turn<Message>) -> Wait {
        if turn.is_initiator() {
            *self = Peterson::begin_phase(turn.me(), turn);
        } else {
            turn.mark_passive();
        }
        Wait::On(Prev)
    }

    fn receive(&mut self, _: Side, message: Message, turn: &mut Turn<Message>) -> Wait {
        match message {
            Message::Candidate(id) => {
                *self = std::mem::take(self).handle_candidate(id, turn);
                Wait::On(Prev)
            }
            Message::Leader(leader) => {
                if *self != Peterson::Announced {
                    turn.line(12);
                    turn.send_in_paired_phase(Next, Message::Leader(leader.clone()));
                }
                turn.line(13);
                turn.decide(leader);
                Wait::Finished
            }
        }
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        let (carries, nearest) = match self {
            Peterson::First { carried } => (Some(carried), None),
            Peterson::Second { carried, nearest } => (Some(carried), Some(nearest)),
            Peterson::Passive | Peterson::Announced => (None, None),
        };
        vec![("carries", format_optional(carries)), ("nearest", format_optional(nearest))]
    }
}

impl Peterson {
    fn begin_phase(carried: Id, turn: &mut Turn<Message>) -> Self {
        turn.line(2);
        turn.send_in_paired_phase(Next, Message::Candidate(carried.clone()));
        Peterson::First { carried }
    }

    fn handle_candidate(self, id: Id, turn: &mut Turn<Message>) -> Self {
        match self {
            Peterson::First { carried } if carried == id => {
                turn.line(4);
                turn.record_note(
                    Reason,
                    format_args!("has {id} back, so no other candidate is left"),
                );
                turn.send_in_paired_phase(Next, Message::Leader(id));
                Peterson::Announced
            }
            Peterson::First { carried } => {
                turn.line(5);
                turn.record_note(
                    Reason,
                    format_args!("keeps {id}, to judge once it hears who is behind"),
                );
                turn.send_in_paired_phase(Next, Message::Candidate(id.clone()));
                Peterson::Second { carried, nearest: id }
            }
            Peterson::Second { carried, nearest } => {
                if let Some(better) =
                    [&carried, &id].into_iter().find(|rival| turn.beats(rival, &nearest))
                {
                    turn.record_note(
                        Passive,
                        format_args!("turns passive, since {better} beats {nearest}"),
                    );
                    turn.line(7);
                    return Peterson::Passive;
                }
                turn.record_note(
                    Reason,
                    format_args!("carries {nearest}, which beats {carried} and {id}"),
                );
                turn.line(8);
                Peterson::begin_phase(nearest, turn)
            }
            Peterson::Passive | Peterson::Announced => {
                turn.line(10);
                turn.send_in_paired_phase(Next, Message::Candidate(id));
                self
            }
        }
    }
}

impl election::Message for Message {
    fn to_label(&self) -> Label {
        match self {
            Message::Candidate(id) => Label { kind: None, id: Some(id.clone()) },
            Message::Leader(id) => Label { kind: Some("leader".into()), id: Some(id.clone()) },
        }
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Message::Candidate(id) => id.fmt(f),
            Message::Leader(id) => write!(f, "leader {id}"),
        }
    }
}

impl Algorithm for Peterson {
    const CODE: &str = "
         1 in each phase (at first, carries = me):
         2   if initiator: send carries to next
         3 on nearest from prev, if active:
         4   if nearest = carries: send leader(carries) to next
         5   else: send nearest to next
         6 then on id from prev:
         7   if carries or id beats nearest: become passive
         8   else: carries := nearest; begin a new phase
         9 on id from prev, if passive:
        10   send id to next
        11 on leader(id) from prev:
        12   if I did not announce it: send it to next
        13   decide on id";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "peterson",
        aliases: &["dkr", "dolev-klawe-rodeh"],
        title: "Peterson",
        announces_leader: true,
        messages: ring_orders::count_knockout_messages,
        bounds: ring_orders::compute_knockout_bounds,
        best_order: ring_orders::build_ascending,
        worst_order: ring_orders::build_halving,
        ..AlgorithmInfo::DEFAULT
    };
}
