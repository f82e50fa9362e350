//! Byte accounting of messages in the simulator and the model checker.

use std::assert_matches;

use ringleader_core::{
    election::{Machine, Message, Turn, Wait},
    sim::{Explorer, Manual, Network, Rounds},
};
use ringleader_proto::{Elect, Id, Side};

/// Sends three large messages each way, and finishes after it has read two from `prev`.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct LargeSender {
    has_read_one: bool,
}

fn build_message() -> String {
    "x".repeat(10_000)
}

impl Machine for LargeSender {
    type Message = String;

    fn start(&mut self, turn: &mut Turn<String>) -> Wait {
        Side::BOTH.repeat(3).into_iter().for_each(|side| turn.send(side, build_message()));
        Wait::On(Side::Prev)
    }

    fn receive(&mut self, _: Side, _: String, turn: &mut Turn<String>) -> Wait {
        if !std::mem::replace(&mut self.has_read_one, true) {
            return Wait::On(Side::Prev);
        }
        turn.decide(Id::from(1u64));
        Wait::Finished
    }
}

#[test]
fn unread_bytes_excludes_read_and_discarded_messages() {
    let ids = [1u64, 2].map(Id::from);
    let network = Network::<LargeSender, _>::new(&ids, Elect::Min, Rounds::new()).run();
    let queued_count: usize = network.nodes().iter().map(|node| node.queue_len(Side::Next)).sum();
    assert!((1..6).contains(&queued_count), "some from next are queued, and some are discarded");
    assert_eq!(network.unread_bytes(), queued_count * build_message().count_metered_bytes());
}

#[test]
fn explorer_stops_when_byte_budget_is_exhausted() {
    let search = |byte_budget| {
        let ids = [1u64, 2].map(Id::from);
        let start = Network::<LargeSender, _>::new(&ids, Elect::Min, Manual::without_hops());
        let mut explorer =
            Explorer::new(start, Network::steps, usize::MAX).with_byte_budget(byte_budget);
        while !explorer.is_done() && explorer.advance() {}
        (explorer.is_done(), explorer.state_count())
    };
    assert_matches!(search(usize::MAX), (true, 100..));
    assert_matches!(search(1_000_000), (false, 8..=20));
}
