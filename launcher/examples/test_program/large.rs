//! Programs whose messages are close to the maximum line length.

use ringleader_proto::Side;

use super::{receive_message, send_decision, send_message};

/// The number of messages that `lelann` sends after the election, to make each history large.
const FILLER_COUNT: usize = 50;

pub fn run_program(name: &str, own_id: u64) {
    let padding = "x".repeat(16_000);
    let send_padded = |id: u64| send_message(Side::Next, (id, &padding));
    let receive_id = || receive_message::<(u64, String)>(Some(Side::Prev)).1.0;
    match name {
        "endless" => loop {
            send_padded(own_id);
            receive_id();
        },
        "lelann" => {
            let mut best_id = own_id;
            send_padded(own_id);
            for id in std::iter::repeat_with(receive_id).take_while(|&id| id != own_id) {
                best_id = best_id.min(id);
                send_padded(id);
            }
            for _ in 0..FILLER_COUNT {
                send_padded(own_id);
                receive_id();
            }
            send_decision(best_id);
        }
        _ => panic!("expected endless or lelann"),
    }
}
