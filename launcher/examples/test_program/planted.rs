//! A small bidirectional program that can crash on one input history, or log every history.
//!
//! A history is encoded as the node's ID followed by each message's side and body: `2p1n3`.

use std::{fs::OpenOptions, io::Write};

use ringleader_proto::Side;

use super::{receive_message, send_decision, send_message};

/// Forwards each ID two hops in each direction, so it elects the minimum of up to five nodes.
pub fn run_program(option: &str, own_id: u64) {
    let (mut history, mut best_id, mut received_counts) = (own_id.to_string(), own_id, [0; 2]);
    let visit_history = |history: &str| match option.split_once('=') {
        Some(("crash", crash_history)) => {
            if history == crash_history {
                _ = writeln!(std::io::stderr(), "planted on {crash_history}");
                std::process::exit(1);
            }
        }
        Some(("log", path)) => {
            let mut log = OpenOptions::new().append(true).open(path).unwrap();
            log.write_all(format!("{history}\n").as_bytes()).unwrap();
        }
        _ => panic!("expected crash=HISTORY or log=FILE"),
    };
    visit_history(&history);
    Side::BOTH.into_iter().for_each(|side| send_message(side, own_id));
    while received_counts != [2, 2] {
        let (from, id): (Side, u64) = receive_message(None);
        history += &format!("{}{id}", ["p", "n"][from]);
        visit_history(&history);
        best_id = best_id.min(id);
        received_counts[from] += 1;
        if received_counts[from] == 1 {
            send_message(from.opposite(), id);
        }
    }
    send_decision(best_id);
}
