//! Itai and Rodeh (1981): anonymous nodes draw random numbers, and those that tie for the best
//! number draw again. The ring size n is known, so a node recognises its own message by `steps ==
//! n`.

use super::prelude::*;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct ItaiRodeh {
    /// The number drawn for this phase, or `None` if the node is passive.
    number: Option<Id>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message {
    phase: u32,
    number: Id,
    steps: u32,
    /// Whether another node drew the same number in the same phase.
    tied: bool,
}

impl Machine for ItaiRodeh {
    type Message = Message;

    fn start(&mut self, turn: &mut Turn<Message>) -> Wait {
        if turn.is_initiator() {
            return self.begin_phase(turn);
        }
        turn.line(3);
        turn.mark_passive();
        turn.decide_anonymously(false);
        Wait::On(Prev)
    }

    fn receive(&mut self, _: Side, mut message: Message, turn: &mut Turn<Message>) -> Wait {
        if let Some(own_number) = self.number.clone() {
            let (phase, Message { number, .. }) = (turn.phase(), &message);
            if Some(message.steps) == turn.size() {
                return self.handle_own_message(message.tied, turn);
            } else if (message.phase, number) == (phase, &own_number) {
                turn.record_note(
                    Reason,
                    format_args!("flags a tie, since it also drew {own_number}"),
                );
                turn.line(7);
                message.tied = true;
            } else if message.phase > phase
                || message.phase == phase && turn.beats(number, &own_number)
            {
                turn.record_note(
                    Passive,
                    format_args!("turns passive, since {message} beats its {own_number}"),
                );
                turn.decide_anonymously(false);
                turn.line(9);
                self.number = None;
            } else {
                turn.line(10);
                turn.record_note(
                    Dropped,
                    format_args!("drops it, since its own {own_number} is better"),
                );
                return Wait::On(Prev);
            }
        }
        turn.line(12);
        turn.send(Next, Message { steps: message.steps.saturating_add(1), ..message });
        Wait::On(Prev)
    }

    fn variables(&self) -> Vec<(&'static str, Option<String>)> {
        vec![("number", format_optional(self.number.as_ref()))]
    }
}

impl ItaiRodeh {
    fn begin_phase(&mut self, turn: &mut Turn<Message>) -> Wait {
        let phase = turn.phase() + 1;
        turn.enter_phase(phase);
        let Some(drawn) = turn.size().and_then(|n| turn.draw_number(n.into())) else {
            return turn.fail("needs a seed, and the size of the ring");
        };
        let number = Id::from(drawn + 1);
        turn.record_note(Reason, format_args!("draws {number} in phase {phase}"));
        turn.line(2);
        self.number = Some(number.clone());
        turn.send(Next, Message { phase, number, steps: 1, tied: false });
        Wait::On(Prev)
    }

    fn handle_own_message(&mut self, tied: bool, turn: &mut Turn<Message>) -> Wait {
        if tied {
            turn.line(5);
            turn.record_note(Reason, format_args!("has its message back, flagged with a tie"));
            return self.begin_phase(turn);
        }
        turn.record_note(Reason, format_args!("has won: its message came back with no tie"));
        turn.line(6);
        turn.decide_anonymously(true);
        Wait::Finished
    }
}

impl election::Message for Message {
    fn to_label(&self) -> Label {
        Label { kind: self.tied.then(|| "tied".into()), id: Some(self.number.clone()) }
    }

    fn phase(&self) -> Option<u32> {
        Some(self.phase)
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Message { phase, number, steps, tied } = self;
        write!(f, "{number} (phase {phase}, step {steps}{})", if *tied { ", tied" } else { "" })
    }
}

impl Algorithm for ItaiRodeh {
    const CODE: &str = "
         1 on start, and in each new phase:
         2   if initiator: draw number; send it to next
         3   else: decide not elected
         4 on a message from prev, if active:
         5   if it made n steps, tied: begin a new phase
         6   else if it made n steps: decide elected
         7   else if it has my phase and number: flag it tied
         8   else if its phase is later, or it beats number:
         9     become passive; decide not elected
        10   else: drop it
        11 on any message that is still going:
        12   send it to next";

    const INFO: AlgorithmInfo = AlgorithmInfo {
        name: "itai-rodeh",
        aliases: &["ir", "itai"],
        title: "Itai-Rodeh",
        is_anonymous: true,
        // The minimum is the winner's circuit plus one message per other candidate. Ties can repeat
        // indefinitely, so there is no maximum.
        messages: |ring| ring.len() as u64 + ring_orders::count_candidates(ring) - 1..=u64::MAX,
        bounds: |n| 2 * n - 1..=u64::MAX,
        ..AlgorithmInfo::DEFAULT
    };
}
