//! Starts rings, and verifies and times their elections. See `docs/architecture.md`.
//!
//! Running a [`plan::Plan`] produces an `Outcome`, from which `ringleader_report` renders every
//! output.

mod bench;
mod check;
mod cli;
mod compose;
mod fleet;
mod limits;
mod outcome;
mod output_file;
mod plan;
mod playground;
mod runner;
mod session;
mod simulate;
mod status;
mod verdict;

use ringleader_node::{console, program};

fn main() {
    program::run_supervisor_if_requested();
    console::init_logging();
    ringleader_node::service::run_watchdog_if_requested();
    console::exit(cli::main())
}
