use proptest::prelude::*;
use ringleader_core::{algorithm::Kind, order::Order, random::SeededRng};
use ringleader_proto::{
    Elect, Id, Side,
    election_result::State,
    event::{Event, Label, Record},
};

use super::{labels::Labels, scene::MAX_REPLAY_EVENTS, timeline::NodeStyle, *};
use crate::html::simulate_election;

fn parse_ids(list: &str) -> Vec<Id> {
    list.split(',').map(|id| id.parse().unwrap()).collect()
}

fn create_probe_label(id: u64) -> Label {
    Label { kind: Some("probe".into()), id: Some(id.into()) }
}

fn run_election(algorithm: &str, list: &str) -> Outcome {
    simulate_election(algorithm, &parse_ids(list))
}

fn collect_sentences(outcome: &Outcome) -> Vec<String> {
    let scene = Scene::new(outcome);
    scene
        .timeline
        .steps
        .iter()
        .map(|step| sentence::describe_step(&scene.ids[step.node], step, &scene.labels))
        .collect()
}

#[test]
fn step_description_is_one_sentence_with_reason() {
    assert_eq!(
        collect_sentences(&run_election("chang-roberts", "2,1")),
        [
            "Node 2 starts and sends 2 to next.",
            "Node 1 starts and sends 1 to next.",
            "Node 2 receives 1 from prev, cannot win (since 1 beats 2) and passes 1 on to next.",
            "Node 1 receives 2 from prev and drops 2, since 1 beats 2.",
            "Node 1 receives 1 from prev, has won (its identity went all the way round) \
             and sends end to next.",
            "Node 2 receives end from prev, passes end on to next, \
             is not elected (the leader is 1) and finishes.",
            "Node 1 receives end from prev, is elected and finishes.",
        ]
    );
    let relay = "Node 2 receives 1 from prev and passes 1 on to next: \
                 it is passive, so it only relays.";
    assert!(collect_sentences(&run_election("franklin", "2,1")).contains(&relay.into()));
}

#[test]
fn step_description_is_truncated_for_long_turn() {
    let create_record = |event| (0, Record { hops: 0, at_ns: 0, event });
    let create_send_record = || {
        create_record(Event::Sent {
            to: Side::Next,
            message: "x".repeat(2000),
            label: Label::default(),
        })
    };
    let mut outcome = run_election("lelann", "7");
    outcome.trace.records = vec![create_record(Event::Started)];
    assert_eq!(collect_sentences(&outcome), ["Node 7 starts and sends nothing."]);
    outcome.trace.records.extend((0..1000).map(|_| create_send_record()));
    let [sentence] = &collect_sentences(&outcome)[..] else { panic!("one turn is one step") };
    assert!(sentence.ends_with("… to next and does 995 more things.") && sentence.len() < 700);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn timeline_is_consistent_with_outcome(
        kind in prop::sample::select(Kind::ALL),
        node_count in 1..20u32,
        seed: u64,
    ) {
        let ids = Order::Random.build_ids(node_count, seed, None, Elect::Min).unwrap();
        let outcome = simulate_election(kind.info().name, &ids);
        let Scene { timeline, .. } = Scene::new(&outcome);
        prop_assert_eq!(timeline.messages.len() as u64, outcome.counts.messages);
        for message in &timeline.messages {
            let Some(received) = message.received else { continue };
            let (from, to) = (&timeline.steps[message.sent], &timeline.steps[received]);
            let expected =
                Event::Received { from: message.to.opposite(), message: message.text.into() };
            prop_assert_eq!(to.events[0], &expected);
            prop_assert_eq!(to.node, message.to.find_neighbour(from.node, ids.len()));
            prop_assert!(from.hop < to.hop);
        }
        for (position, node) in outcome.nodes.iter().enumerate() {
            let node_steps: Vec<_> =
                timeline.steps.iter().filter(|step| step.node == position).collect();
            let is_elected = node.status == State::Elected;
            let style = if is_elected { NodeStyle::Elected } else { NodeStyle::NotElected };
            prop_assert_eq!(node_steps[node_steps.len() - 1].styles[1], style);
            let receive_count = node_steps.iter().filter_map(|step| step.cause).count();
            prop_assert_eq!(receive_count as u64, node.received);
        }

        // The critical path is a contiguous chain of `outcome.counts.hops` messages.
        let path: Vec<_> = timeline.iter_critical_path().collect();
        prop_assert_eq!(path.len() as u32, outcome.counts.hops);
        for [previous, next] in path.array_windows() {
            let received = previous.received.unwrap();
            prop_assert_eq!(timeline.steps[received].node, timeline.steps[next.sent].node);
            prop_assert!(received <= next.sent);
        }
    }

    /// A node that dies loses its last events, possibly in the middle of a turn.
    #[test]
    fn report_renders_from_incomplete_trace(
        kind in prop::sample::select(Kind::ALL),
        seed: u64,
    ) {
        let mut outcome = run_election(kind.info().name, "5,2,8,1");
        let mut random = SeededRng::new(seed);
        let mut remaining = [(); 4].map(|()| 0..random.sample_below(25));
        outcome.trace.records.retain(|(position, _)| remaining[*position].next().is_some());
        (outcome.nodes[2].status, outcome.leader) = (State::Died, None);
        let html = render_report(&outcome, false);
        prop_assert!(!html.contains("NaN") && !html.contains("inf "));
        prop_assert_eq!(html.contains("id=\"ring\""), !outcome.trace.records.is_empty());
    }
}

#[test]
fn critical_path_tie_is_resolved_to_leader() {
    let outcome = run_election("lelann", "5,2,8,1,9");
    let Scene { timeline, .. } = Scene::new(&outcome);
    assert_eq!(
        timeline.iter_critical_path().map(|message| message.text).collect::<String>(),
        "11111"
    );
}

#[test]
fn builtin_traces_are_not_truncated_at_max_replay_size() {
    for &kind in Kind::ALL {
        let ids = Order::Worst.build_ids(MAX_REPLAY_NODES as u32, 0, Some(kind), Elect::Min);
        let outcome = simulate_election(kind.info().name, &ids.unwrap());
        assert!(!Scene::new(&outcome).is_truncated, "{kind}");
    }
}

#[test]
fn oversized_trace_is_truncated_with_notice() {
    let mut outcome = run_election("lelann", "7");
    let receive_event = Event::Received { from: Side::Prev, message: "7".into() };
    let records = (2..).map(|hops| (0, Record { hops, at_ns: 0, event: receive_event.clone() }));
    outcome.trace.records.extend(records.take(MAX_REPLAY_EVENTS));
    let html = render_report(&outcome, false);
    assert!(html.contains("too many events") && html.contains("The replay stops here."));
}

#[test]
fn failed_nodes_do_not_depend_on_error_text() {
    let mut outcome = run_election("lelann", "1,12,2");
    outcome.nodes.iter_mut().for_each(|node| node.status = State::Failed);
    outcome.nodes[1].blamed = true;
    outcome.errors = vec!["node 2 saw that its neighbour decided twice".into()];
    assert_eq!(Scene::new(&outcome).failed, [false, true, false]);
}

#[test]
fn long_ids_are_labelled_by_rank() {
    let names = Labels::new(&parse_ids("bob,alice"), Elect::Min);
    assert_eq!(names.nodes, ["bob", "alice"]);
    let large = Labels::new(&parse_ids("18446744073709551614,4,18446744073709551615"), Elect::Max);
    assert_eq!(large.nodes, ["#2", "#3", "#1"]);
    assert_eq!(large.format_message("", &create_probe_label(u64::MAX)), "probe #1");
    assert_eq!(
        collect_sentences(&run_election("chang-roberts", "18446744073709551615,4"))[3],
        "Node 4 (#1) receives #2 from prev and drops #2, since 4 beats #2."
    );
}

#[test]
fn message_label_preserves_kind_and_id() {
    let create_ids = |node_count: u64| (1..=node_count).map(Id::from).collect::<Vec<_>>();
    let (small, large) = (create_ids(5), create_ids(64));
    let (empty, end) = (Label::default(), Label { kind: Some("end".into()), id: None });
    for (ids, fields, message, label) in [
        (&small, &create_probe_label(12), "probe 12 (4 to go)", "probe 12"),
        (&large, &create_probe_label(12), "probe 12 (4 to go)", "p12"),
        (&large, &empty, r#"{"leader":8}"#, "L8"),
        (&large, &empty, r#"{"ok":8}"#, "o:8"),
        (&large, &end, "end", "end"),
        (&small, &empty, r#"{"id":5,"hops":2,"kind":"probe"}"#, "probe 5 2"),
        (&small, &empty, r#"{"leader":5}"#, "leader 5"),
        (&small, &empty, r#"["elect",5]"#, "elect 5"),
        (&large, &empty, r#"["élection",5]"#, "élec…"),
        (&small, &empty, "[]", "[]"),
        (&small, &empty, "\"\\u001b\"", "\\u{1b}"),
    ] {
        assert_eq!(Labels::new(ids, Elect::Min).format_message(message, fields), label);
    }
}

#[test]
fn message_from_last_row_to_first_wraps_around() {
    let outcome = run_election("lelann", "1,2");
    let scene = Scene::new(&outcome);
    let diagram = Diagram::new_enlarged(&scene);
    let [direct, wrapped] =
        [0, 1].map(|index| diagram.route_message(&scene.timeline.messages[index]));
    let ([[first_start, second_receipt]], [[second_start, exit], [entry, first_receipt]]) =
        (&direct[..], &wrapped[..])
    else {
        panic!("{direct:?} {wrapped:?}")
    };
    assert_eq!((first_start.1, second_start.1), (first_receipt.1, second_receipt.1));
    assert!(entry.1 < first_start.1 && first_start.1 < second_start.1 && second_start.1 < exit.1);
    assert!(second_start.0 < exit.0 && exit.0 == entry.0 && entry.0 < first_receipt.0);
}
