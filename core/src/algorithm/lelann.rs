//! LeLann (1977): every identity makes a full circuit, so every node receives all of them.

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct LeLann {
    /// The best identity received so far, initially the node's own. `None` for a non-initiator.
    best: Option<Id>,
}

impl Machine for LeLann {
    type Message = Id;

    fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
        if turn.is_initiator() {
            turn.line(2);
            self.best = Some(turn.me());
            turn.send(Next, turn.me());
        } else {
            // A non-initiator sends no identity, so it cannot detect that it has received all of
            // them.
            turn.mark_passive();
            turn.line(3);
            turn.decide_anonymously(false);
        }
        Wait::On(Prev)
    }

    fn receive(&mut self, _: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
        let Some(best) = &mut self.best else {
            turn.line(5);
            turn.send(Next, id);
            return Wait::On(Prev);
        };
        let own_id = turn.me();
        if id == own_id {
            turn.line(6);
            turn.record_note(
                Reason,
                format_args!("has its own identity back, so it has seen them all"),
            );
            turn.decide(best.clone());
            return Wait::Finished;
        }
        if turn.beats(&id, best) {
            if *best == own_id {
                turn.record_note(Passive, format_args!("cannot win, since {id} beats {own_id}"));
            }
            turn.record_note(Reason, format_args!("remembers {id} as the best so far"));
            turn.line(8);
            *best = id.clone();
        } else {
            turn.record_note(Reason, format_args!("keeps {best} as the best so far"));
        }
        turn.line(9);
        turn.send(Next, id);
        Wait::On(Prev)
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("best", format_optional(self.best.as_ref()))]
    }
}

impl Algorithm for LeLann {
    const CODE: &str = "
         1 on start:
         2   if initiator: best := me; send me to next
         3   else: decide not elected
         4 on id from prev:
         5   if not initiator: send id to next
         6   else if id = me: decide on best
         7   else:
         8     if id beats best: best := id
         9     send id to next";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "lelann",
        aliases: &["le-lann"],
        title: "LeLann",
        informs_non_initiators: false,
        messages: |ring| {
            ring_orders::build_exact_range(ring_orders::count_candidates(ring) * ring.len() as u64)
        },
        bounds: |n| ring_orders::build_exact_range(n * n),
        mean: Some(|n| (n * n) as f64),
        ..AlgorithmInfo::DEFAULT
    };
}
