//! Franklin (1982), with both directions at once. Each link carries the same messages as in
//! `franklin.rs`, but no message waits for the other direction, so it takes about half the hops.

use std::collections::VecDeque;

use super::{franklin::Franklin, prelude::*};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct FranklinConcurrent {
    passive: bool,
    /// For each side, the identities that are not yet paired with one from the other side.
    unpaired: [VecDeque<Id>; 2],
}

impl Machine for FranklinConcurrent {
    type Message = Id;

    fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
        if !turn.is_initiator() {
            turn.mark_passive();
            self.passive = true;
        }
        self.begin_round(turn)
    }

    fn receive(&mut self, from: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
        if self.passive {
            turn.line(4);
            turn.send_in_paired_phase(from.opposite(), id.clone());
        }
        // The k-th identities from the two sides belong to the same round.
        let Some(partner) = self.unpaired[from.opposite()].pop_front() else {
            if !self.passive {
                turn.record_note(
                    Reason,
                    format_args!("keeps {id}, to compare once it hears from next"),
                );
            }
            turn.line(6);
            self.unpaired[from].push_back(id);
            return if self.passive { Wait::Either } else { Wait::On(Next) };
        };
        self.end_round(partner, id, turn)
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        let ids: Vec<_> = self.unpaired.iter().flatten().map(Id::to_string).collect();
        vec![("unpaired", (!ids.is_empty()).then(|| ids.join(" ")))]
    }
}

impl FranklinConcurrent {
    fn begin_round(&self, turn: &mut Turn<Id>) -> Wait {
        if self.passive {
            return Wait::Either;
        }
        turn.line(2);
        turn.send_in_paired_phase(Next, turn.me());
        turn.send_in_paired_phase(Prev, turn.me());
        Wait::On(Prev)
    }

    fn end_round(&mut self, first_id: Id, second_id: Id, turn: &mut Turn<Id>) -> Wait {
        let own_id = turn.me();
        if first_id == second_id && (self.passive || first_id == own_id) {
            turn.record_note(
                Reason,
                format_args!("heard {first_id} from both sides: no one else is active"),
            );
            turn.line(9);
            turn.decide(first_id);
            return Wait::Finished;
        }
        if !self.passive {
            if let Some(better) =
                [&second_id, &first_id].into_iter().find(|id| turn.beats(id, &own_id))
            {
                turn.line(11);
                turn.record_note(
                    Passive,
                    format_args!("turns passive, since {better} beats {own_id}"),
                );
                self.passive = true;
            } else {
                turn.record_note(
                    Reason,
                    format_args!("stays active, since it beats {first_id} and {second_id}"),
                );
            }
        }
        self.begin_round(turn)
    }
}

impl Algorithm for FranklinConcurrent {
    const CODE: &str = "
         1 on start, and after each phase:
         2   if active: send me to both sides
         3 on id from one side:
         4   if passive: send id onward
         5   if the other side has no unpaired identity:
         6     keep id as unpaired
         7   else, with the oldest of them as partner:
         8     if id = partner, and passive or id = me:
         9       decide on id
        10     else if active, and either beats me:
        11       become passive";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "franklin-concurrent",
        title: "Concurrent Franklin",
        waits_on_both_sides: true,
        ..Franklin::INFO
    };
}
