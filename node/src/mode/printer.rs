//! Prints a node's own events under `--trace`.

use ringleader_core::trace::TraceLine;
use ringleader_proto::{Id, event::Record};

use crate::console;

#[derive(Clone, Copy, Default)]
pub struct Printer {
    pub trace: bool,
    pub json: bool,
}

impl Printer {
    pub fn make_event_printer(self, id: Id) -> impl FnMut(&Record) {
        let mut started_ns = None;
        move |record| {
            if self.trace && record.event.is_in_trace() {
                let line = TraceLine::new(&id, record, *started_ns.get_or_insert(record.at_ns));
                // Ignore the error: printing the final status reports a broken stdout.
                _ = console::print(console::format_line(&line, self.json));
            }
        }
    }
}
