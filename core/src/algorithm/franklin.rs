//! Franklin (1982): in each round, an active node stays active only if it beats both of its nearest
//! active neighbours. The last active identity circulates in both directions, which announces it.

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Franklin {
    passive: bool,
    /// The identity received from `prev` in this round, while the node waits on `next`.
    prev_id: Option<Id>,
}

impl Machine for Franklin {
    type Message = Id;

    fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
        if !turn.is_initiator() {
            turn.mark_passive();
            self.passive = true;
        }
        self.begin_round(turn)
    }

    fn receive(&mut self, _: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
        match self.prev_id.take() {
            None => self.handle_prev_message(id, turn),
            Some(prev_id) => self.handle_next_message(prev_id, id, turn),
        }
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("before", format_optional(self.prev_id.as_ref()))]
    }
}

impl Franklin {
    fn begin_round(&self, turn: &mut Turn<Id>) -> Wait {
        if !self.passive {
            turn.line(2);
            turn.send_in_paired_phase(Next, turn.me());
        }
        Wait::On(Prev)
    }

    fn handle_prev_message(&mut self, prev_id: Id, turn: &mut Turn<Id>) -> Wait {
        if self.passive {
            turn.line(5);
            turn.send_in_paired_phase(Next, prev_id.clone());
        } else {
            turn.record_note(
                Reason,
                format_args!("keeps {prev_id}, to compare once it hears from next"),
            );
            turn.line(4);
            turn.send_in_paired_phase(Prev, turn.me());
        }
        self.prev_id = Some(prev_id);
        Wait::On(Next)
    }

    fn handle_next_message(&mut self, prev_id: Id, next_id: Id, turn: &mut Turn<Id>) -> Wait {
        let own_id = turn.me();
        if self.passive {
            turn.line(7);
            turn.send_in_paired_phase(Prev, next_id.clone());
        }
        if prev_id == next_id && (self.passive || prev_id == own_id) {
            turn.record_note(
                Reason,
                format_args!("heard {next_id} from both sides: no one else is active"),
            );
            turn.line(9);
            turn.decide(next_id);
            return Wait::Finished;
        }
        if !self.passive {
            if let Some(better) =
                [&next_id, &prev_id].into_iter().find(|id| turn.beats(id, &own_id))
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
                    format_args!("stays active, since it beats {prev_id} and {next_id}"),
                );
            }
        }
        self.begin_round(turn)
    }
}

impl Algorithm for Franklin {
    const CODE: &str = "
         1 on start, and after each phase:
         2   if active: send me to next
         3 on before from prev:
         4   if active: send me to prev
         5   else: send before to next
         6 then on after from next:
         7   if passive: send after to prev
         8   if before = after, and passive or after = me:
         9     decide on after
        10   else if active, and before or after beats me:
        11     become passive";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "franklin",
        title: "Franklin",
        is_bidirectional: true,
        messages: ring_orders::count_knockout_messages,
        bounds: ring_orders::compute_knockout_bounds,
        best_order: ring_orders::build_ascending,
        worst_order: ring_orders::build_halving,
        ..AlgorithmInfo::DEFAULT
    };
}
