//! Programs, correct and faulty, for the tests of `--program` and `check`.
//!
//!     test_program ALGORITHM          a built-in state machine, using the program protocol
//!     test_program TEXTBOOK MUTATION  one of `textbook.rs`, with a variation or a bug
//!     test_program variant ALGORITHM OPTIONS      one of `variants.rs`
//!     test_program planted OPTION     see `planted.rs`
//!     test_program large NAME         see `large.rs`

mod large;
mod planted;
mod textbook;
mod variants;

use std::io::{self, Write};

use ringleader_core::{
    algorithm::{Algorithm, Kind, Visitor},
    election::{Effects, Election, Envelope, Wait},
};
use ringleader_proto::{
    Id, NodeModel, Side,
    event::{Decision, Event},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let start = read_json_line();
    match &args[..] {
        [algorithm] => algorithm.parse::<Kind>().unwrap().visit(BuiltIn(start)),
        [name, option] if name == "planted" => {
            planted::run_program(option, parse_field(&start, "id"))
        }
        [family, name] if family == "large" => large::run_program(name, parse_field(&start, "id")),
        [name, mutation] => textbook::run_program(name, mutation, parse_field(&start, "id")),
        [_, algorithm, options] => {
            variants::Node { own_id: parse_field(&start, "id"), options }
                .run_algorithm(algorithm.parse().unwrap());
        }
        _ => panic!("expected ALGORITHM, TEXTBOOK MUTATION, or variant ALGORITHM OPTIONS"),
    }
}

/// Reads one JSON line from stdin. Exits the process at EOF.
fn read_json_line() -> Value {
    let Some(Ok(line)) = io::stdin().lines().next() else { std::process::exit(0) };
    serde_json::from_str(&line).unwrap()
}

fn write_json_line(line: Value) {
    io::stdout().write_all(format!("{line}\n").as_bytes()).unwrap();
}

fn parse_field<T: DeserializeOwned>(line: &Value, name: &str) -> T {
    serde_json::from_value(line[name].clone()).unwrap()
}

fn send_message(to: Side, body: impl Serialize) {
    write_json_line(json!({"type": "send", "to": to, "body": body}));
}

fn receive_message<T: DeserializeOwned>(from: Option<Side>) -> (Side, T) {
    write_json_line(json!({"type": "wait", "from": from}));
    let line = read_json_line();
    (parse_field(&line, "from"), parse_field(&line, "body"))
}

fn send_decision(leader: impl Serialize) {
    write_json_line(json!({"type": "decide", "leader": leader}));
}

struct BuiltIn(Value);

impl Visitor for BuiltIn {
    type Output = ();

    fn visit<A: Algorithm>(self) {
        let start = &self.0;
        let (initiator, size, seed) =
            (parse_field(start, "initiator"), parse_field(start, "n"), parse_field(start, "seed"));
        let id = parse_field::<Option<Id>>(start, "id").unwrap_or(0u64.into());
        let node = Election::new(A::default(), id, parse_field(start, "elect"));
        let mut node = node.with_model(NodeModel { initiator, size, seed, ..NodeModel::default() });
        node.start(&mut Stdout);
        loop {
            if let Some(Decision { elected, leader }) = &node.state().decision {
                let leader = leader.as_ref().filter(|_| seed.is_none());
                write_json_line(json!({"type": "decide", "elected": elected, "leader": leader}));
            }
            if node.state().is_finished() {
                break;
            }
            let side =
                Side::BOTH.into_iter().find(|&side| node.state().wait == Some(Wait::On(side)));
            let (from, message) = receive_message(side);
            node.deliver(from, Envelope { hops: 0, message }, &mut Stdout);
        }
    }
}

struct Stdout;

impl<M: Serialize> Effects<M> for Stdout {
    fn send(&mut self, to: Side, envelope: Envelope<M>) {
        send_message(to, envelope.message);
    }

    fn events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        None
    }
}
