use clap::Parser;
use ringleader_node::{cli::Args, console, mode, program, service};

fn main() {
    program::run_supervisor_if_requested();
    console::init_logging();
    service::run_watchdog_if_requested();
    console::exit(mode::run(Args::parse()))
}
