//! Student-style elections of the minimum ID. `mutation` selects one deviation from the textbook
//! algorithm, which is either a bug or a valid variation.

use ringleader_proto::Side::{self, Next, Prev};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{receive_message, send_decision, send_message, write_json_line};

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Message {
    Candidate(u64),
    Leader(u64),
}

use Message::{Candidate, Leader};

pub fn run_program(name: &str, mutation: &str, own_id: u64) {
    match name {
        "lelann" => run_lelann(mutation, own_id),
        "lelann-both-ways" => run_bidirectional_lelann(mutation, own_id),
        "chang-roberts" => run_chang_roberts(mutation, own_id),
        "franklin-at-once" => run_concurrent_franklin(mutation, own_id),
        _ => panic!("unknown textbook algorithm: {name}"),
    }
}

fn run_lelann(mutation: &str, own_id: u64) {
    let direction = if mutation == "backwards" { Prev } else { Next };
    let is_better = |a: u64, b: u64| match mutation {
        "as-text" => a.to_string() < b.to_string(),
        "as-floats" => (a as f64) < (b as f64),
        "zero-is-none" => b == 0 || a < b,
        "largest" => a > b,
        _ => a < b,
    };
    let mut best_id = own_id;
    send_message(direction, own_id);
    while let (_, id) = receive_message(Some(direction.opposite()))
        && id != own_id
    {
        best_id = if is_better(id, best_id) { id } else { best_id };
        if mutation != "drops-worse" || id == best_id {
            send_message(direction, id);
        }
    }
    send_decision(if mutation == "one-wins" { 1 } else { best_id });
    if mutation == "announces" || (mutation == "announces-if-odd" && best_id % 2 == 1) {
        send_message(direction, best_id);
    }
}

fn run_bidirectional_lelann(mutation: &str, own_id: u64) {
    let (mut best_id, mut remaining_circuits) =
        (own_id, if mutation == "leaves-early" { 1 } else { 2 });
    Side::BOTH.into_iter().for_each(|side| send_message(side, own_id));
    while remaining_circuits > 0 {
        let (from, id) = receive_message(None);
        if id == own_id {
            remaining_circuits -= 1;
        } else {
            best_id = best_id.min(id);
            send_message(from.opposite(), id);
        }
    }
    send_decision(best_id);
}

fn run_chang_roberts(mutation: &str, own_id: u64) {
    let (mut best_id, mut first_id) = (own_id, None);
    send_message(Next, Candidate(own_id));
    loop {
        match receive_message(Some(Prev)).1 {
            Candidate(id) if id == own_id && mutation == "silent" => send_decision(own_id),
            Candidate(id) if id == own_id => send_message(Next, Leader(own_id)),
            Candidate(id) if id < best_id => {
                send_message(Next, Candidate(id));
                first_id.get_or_insert(id);
                best_id = if mutation == "remembers" { id } else { own_id };
                if mutation == "silent" {
                    write_json_line(json!({"type": "decide", "elected": false}));
                }
            }
            Candidate(_) => {}
            Leader(id) => {
                send_decision(if mutation == "names-the-first" && id != own_id {
                    first_id.unwrap()
                } else {
                    id
                });
                if (id != own_id || mutation == "endless-end") && mutation != "keeps-end" {
                    send_message(Next, Leader(id));
                }
                if mutation != "endless-end" {
                    return;
                }
            }
        }
    }
}

/// Sends in both directions concurrently, and ends with an announcement.
fn run_concurrent_franklin(mutation: &str, own_id: u64) {
    for round in 0.. {
        Side::BOTH.into_iter().for_each(|side| send_message(side, Candidate(own_id)));
        let [Candidate(prev_id), Candidate(next_id)] =
            Side::BOTH.map(|side| receive_message(Some(side)).1)
        else {
            unreachable!("no node announces while another node is active");
        };
        let assumes_last_active =
            mutation == "same-neighbours-mean-alone" && round == 0 && prev_id == next_id;
        if prev_id == own_id || assumes_last_active {
            send_message(Next, Leader(own_id));
            return send_decision(own_id);
        } else if prev_id.min(next_id) < own_id {
            break;
        }
    }
    loop {
        let (from, message) = receive_message(None);
        send_message(from.opposite(), message);
        if let Leader(id) = message {
            return send_decision(id);
        }
    }
}
