//! Checks that each algorithm's pseudo-code matches its state machine.

use std::collections::BTreeSet;

use ringleader_core::{
    algorithm::{Algorithm, Kind, Visitor, ring_orders},
    model::Model,
    sim::{Network, RandomDelays},
    trace::{Event, Note, Record},
};
use ringleader_proto::{Elect, Side};

use crate::build_ids;

/// Collects every node's events on all rings of size 5, with and without non-initiators.
struct CollectTraces(Kind);

impl Visitor for CollectTraces {
    type Output = Vec<Vec<Record>>;

    fn visit<A: Algorithm>(self) -> Self::Output {
        let runs = ring_orders::all_orders(5).into_iter().zip(0..).flat_map(|(order, seed)| {
            let initiators = (seed % 3 == 0).then(|| build_ids(&[1, 2, 4]).into_iter().collect());
            let model = Model { initiators, seed, ..Model::default() }
                .with_implied_assumptions(Some(self.0));
            let schedule = RandomDelays::new(5, seed);
            let network =
                Network::<A, _>::from_model(&model, &build_ids(&order), Elect::Min, schedule);
            network.with_trace(usize::MAX).run().into_simulation().records
        });
        runs.collect()
    }
}

/// Returns the actions of `turn`, as the phrases that its pseudo-code lines must contain.
fn list_executed_actions(turn: &[Record]) -> Vec<&'static str> {
    let to_action = |record: &Record| match record.event {
        Event::Sent { to: Side::Next, .. } => Some("to next"),
        Event::Sent { to: Side::Prev, .. } => Some("to prev"),
        Event::Decided(_) => Some("decide"),
        Event::Noted { note: Note::Dropped, .. } => Some("drop"),
        _ => None,
    };
    turn.iter().filter_map(to_action).collect()
}

/// Returns the actions that `line` specifies. `from` is the side of the received message.
fn parse_line_actions(line: &str, from: Side) -> Vec<&'static str> {
    let to = |side| if side == Side::Next { "to next" } else { "to prev" };
    let phrases = [
        ("to next", vec!["to next"]),
        ("to prev", vec!["to prev"]),
        ("to both sides", vec!["to next", "to prev"]),
        ("onward", vec![to(from.opposite())]),
        ("back", vec![to(from)]),
        ("decide", vec!["decide"]),
        ("drop", vec!["drop"]),
    ];
    phrases
        .into_iter()
        .filter(|(phrase, _)| line.contains(phrase))
        .flat_map(|(_, actions)| actions)
        .collect()
}

#[test]
fn traced_pseudo_code_lines_match_executed_actions_and_cover_all_action_lines() {
    for &kind in Kind::IN_ANY_MODEL {
        let code: Vec<_> = kind.parse_pseudo_code().collect();
        assert!(code.iter().map(|line| line.0).eq(1..=code.len() as u32), "{kind}");
        let (runs, mut covered_lines) = (kind.visit(CollectTraces(kind)), BTreeSet::new());
        for turn in
            runs.iter().flat_map(|records| records.chunk_by(|_, next| !next.event.begins_turn()))
        {
            let (mut marked, mut from) = (Vec::new(), Side::Prev);
            for record in turn {
                match &record.event {
                    Event::Received { from: side, .. } => from = *side,
                    Event::Ran { lines, variables } => {
                        marked.extend((0..32).filter(|number| lines >> number & 1 == 1));
                        for (name, _) in variables {
                            assert!(
                                code.iter().any(|line| line.1.contains(name)),
                                "{kind}: {name}"
                            );
                        }
                    }
                    _ => {}
                }
            }
            let lines = marked.iter().map(|number| code[*number as usize - 1].1);
            let mut expected: Vec<_> =
                lines.flat_map(|line| parse_line_actions(line, from)).collect();
            let mut actual = list_executed_actions(turn);
            expected.sort_unstable();
            actual.sort_unstable();
            assert_eq!(expected, actual, "{kind}, lines {marked:?}: {turn:?}");
            covered_lines.extend(marked);
        }
        // A line that ends in a colon only introduces the lines below it.
        let actions = code.iter().filter(|line| !line.1.ends_with(':')).map(|line| line.0);
        assert_eq!(covered_lines, actions.collect::<BTreeSet<u32>>(), "{kind}");
    }
}
