//! `--trace`, from the launcher and from nodes started manually.

use std::collections::{HashMap, VecDeque};

use ringleader_core::algorithm::Kind;
use serde_json::{Value, json};

use crate::support::{self, run_launcher, start_launcher};

const TRANSCRIPT: &str = "\
hop 0   node 2 starts
hop 0   node 2 sends 2 to next
hop 0   node 1 starts
hop 0   node 1 sends 1 to next

hop 1   node 2 receives 1 from prev
hop 1   node 2 cannot win, since 1 beats 2
hop 1   node 2 sends 1 to next
hop 1   node 1 receives 2 from prev
hop 1   node 1 drops 2, since 1 beats 2

hop 2   node 1 receives 1 from prev
hop 2   node 1 has won: its identity went all the way round
hop 2   node 1 sends end to next

hop 3   node 2 receives end from prev
hop 3   node 2 sends end to next
hop 3   node 2 is not elected: the leader is 1
hop 3   node 2 finishes

hop 4   node 1 receives end from prev
hop 4   node 1 is elected
hop 4   node 1 finishes

";

fn parse_json_lines(lines: &str) -> Vec<Value> {
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn real_and_simulated_traces_match_transcript() {
    for flags in ["", "--simulate"] {
        let stdout =
            run_launcher(&format!("run --ids 2,1 --trace {flags}")).assert_exit_code(0).stdout;
        assert_eq!(stdout.split_once("Chang-Roberts on 2 nodes").unwrap().0, TRANSCRIPT);
    }
}

#[test]
fn every_receive_follows_its_send_under_jitter() {
    let ring = [5, 2, 8, 1, 9, 4];
    for kind in Kind::ALL {
        let arguments = format!("run --ids 5,2,8,1,9,4 -a {kind} --jitter 2ms --trace --json");
        let mut events = parse_json_lines(&run_launcher(&arguments).assert_exit_code(0).stdout);
        let result = events.pop().unwrap();
        let mut links: HashMap<_, VecDeque<&Value>> = HashMap::new();
        for event in &events {
            let position = ring.iter().position(|&id| event["node"] == id).unwrap();
            let offset = if event["side"] == "next" { 1 } else { ring.len() - 1 };
            let neighbour = (position + offset) % ring.len();
            if event["event"] == "send" {
                links.entry((position, neighbour)).or_default().push_back(event);
            } else if event["event"] == "receive" {
                let send = links.entry((neighbour, position)).or_default().pop_front();
                let send = send.unwrap_or_else(|| panic!("{kind}: no send matches {event}"));
                assert_eq!(send["message"], event["message"]);
                assert!(send["hops"].as_u64() < event["hops"].as_u64());
                assert!(send["at_ns"].as_u64() <= event["at_ns"].as_u64());
            }
        }
        let count_events = |name| events.iter().filter(|event| event["event"] == name).count();
        assert_eq!(result["messages"], count_events("send"), "{kind}");
        assert_eq!(
            [count_events("elected"), count_events("not-elected"), count_events("finish")],
            [1, 5, 6],
            "{kind}"
        );
    }
}

#[test]
fn manually_started_node_traces_own_events_as_text_or_json() {
    let [first_address, second_address] =
        [support::allocate_address(), support::allocate_address()];
    let text_output = start_launcher(&format!(
        "node --id 2 --listen {first_address} --next {second_address} --trace"
    ));
    let json_output = run_launcher(&format!(
        "node --id 1 --listen {second_address} --next {first_address} --trace --json"
    ))
    .assert_exit_code(0);
    let filter_transcript = |node| TRANSCRIPT.lines().filter(move |line| line.contains(node));

    let text_output = text_output.wait_for_exit().assert_exit_code(0).stdout;
    let mut text_output: Vec<_> = text_output.lines().collect();
    assert!(text_output.pop().unwrap().starts_with("node 2: not-elected"));
    assert_eq!(text_output, filter_transcript("node 2").collect::<Vec<_>>());

    let mut events = parse_json_lines(&json_output.stdout);
    assert_eq!(events.pop().unwrap()["status"], "elected");
    let texts: Vec<_> = events.iter().map(|event| event["text"].as_str().unwrap()).collect();
    assert_eq!(texts, filter_transcript("node 1").map(|line| &line[8..]).collect::<Vec<_>>());
    let send = json!({"node": 1, "hops": 0, "at_ns": 0, "event": "send", "side": "next",
                      "message": "1", "text": "node 1 sends 1 to next"});
    assert_eq!(events[1], send);
    assert_eq!(events.iter().find(|event| event["event"] == "elected").unwrap()["leader"], 1);
}

#[test]
fn node_prints_trace_events_immediately() {
    let address = support::allocate_address();
    let mut node = start_launcher(&format!(
        "node --id 7 --listen {address} --next {address} --delay 1h --trace"
    ));
    assert_eq!(node.wait_for_line("sends"), "hop 0   node 7 sends 7 to next");
}
