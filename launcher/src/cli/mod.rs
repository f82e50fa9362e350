//! Parses and validates the command line, and dispatches to the subcommand.

mod bench;
mod check;
mod completions_and_man;
mod compose;
mod handover;
mod keygen;
mod placement;
mod ring;
mod run;
mod serve;
mod standing_args;
mod status;

use clap::{CommandFactory, Parser};
use ringleader_node::{cli, console, mode};

use crate::fleet::{self, fork_server};

/// Runs leader elections on a ring of real processes, then verifies and times them.
#[derive(Parser)]
#[command(name = "launcher", version)]
enum Command {
    /// Run one election and verify it
    Run(run::Args),
    /// Time many elections, for lists of algorithms, sizes and orders
    Bench(bench::Args),
    /// Test your own algorithm on many rings and schedules, and report its errors
    Check(check::Args),
    /// Open a playground in the browser, where you deliver each message yourself
    Serve(serve::Args),
    /// Write a Docker Compose file for a ring
    Compose(compose::Args),
    /// Show the leader of a failover cluster and the status of each member
    Status(status::Args),
    /// Transfer the leadership of a failover cluster to another member
    Handover(handover::Args),
    /// Generate a shared key, for rings on non-loopback addresses
    Keygen(keygen::Args),
    /// Run one node: the same as the `node` binary
    Node(cli::Args),
    /// Print a script that completes these commands and their flags in your shell
    Completions { shell: completions_and_man::Shell },
    /// Write the manual pages into a directory
    #[command(hide = true)]
    Man { directory: std::path::PathBuf },
    /// The remote process of `--hosts`
    #[command(hide = true)]
    Relay {
        #[arg(long)]
        nodes: usize,
        #[arg(long)]
        program: Option<String>,
    },
}

/// Runs the subcommand and returns the exit code.
pub fn main() -> anyhow::Result<u8> {
    // Thousands of nodes may be forked from here, and each would inherit the parser's memory.
    let mut arguments =
        std::env::args_os().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    if arguments.by_ref().take(fork_server::CHILD_COMMAND.len()).eq(fork_server::CHILD_COMMAND) {
        return fork_server::fork_nodes(arguments);
    }
    parse_and_run_command()
}

#[inline(never)]
fn parse_and_run_command() -> anyhow::Result<u8> {
    match Command::parse() {
        Command::Run(args) => run::run_command(args),
        Command::Bench(args) => bench::run_command(args),
        Command::Check(args) => check::run_command(args),
        Command::Serve(args) => serve::run_command(args),
        Command::Compose(args) => compose::run_command(args),
        Command::Status(args) => status::run_command(args),
        Command::Handover(args) => handover::run_command(args),
        Command::Keygen(args) => keygen::run_command(args),
        Command::Node(args) => mode::run(args),
        Command::Completions { shell } => {
            completions_and_man::print_completions(shell, Command::command())
        }
        Command::Man { directory } => {
            completions_and_man::write_man_pages(&directory, Command::command())
        }
        Command::Relay { nodes, program } => {
            console::block_on(fleet::relay::run_relay(nodes, program.as_deref()))
        }
    }
}

fn to_exit_code(verified: bool) -> u8 {
    if verified { 0 } else { console::FAILED }
}

fn log_errors(errors: &[String]) {
    for error in errors {
        tracing::error!("{}", ringleader_proto::escape_unprintable(error));
    }
}
