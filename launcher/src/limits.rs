//! The launcher's limits and defaults, and those of a node. `docs/limits.md` lists them.

use std::time::Duration;

pub use ringleader_node::limits::*;

/// Maximum nodes in a simulated ring.
pub const SIMULATED_NODES: usize = 4_000_000;
/// Maximum messages in a simulated election.
pub const SIMULATED_MESSAGES: u64 = 1_000_000_000;
/// Maximum nodes in a simulated ring of programs.
pub const SIMULATED_PROGRAMS: usize = 1024;
/// Maximum sites in a latency table.
pub const SITES: usize = 500;
/// Maximum size of a latency table. The long form of the largest has 250,000 lines.
pub const LATENCY_FILE_BYTES: u64 = 32 << 20;
/// Maximum lines in a latency table, including blank lines and comments.
pub const LATENCY_FILE_LINES: usize = 1_000_000;
/// Maximum length of a site name, or of a user name in a host file.
pub const LABEL_BYTES: usize = 256;
/// Maximum size of a simulation's identity file. The largest ring fits, with the longest names.
pub const SIMULATED_IDS_FILE_BYTES: u64 = 256 << 20;
/// Maximum total size of the ssh arguments of all hosts in an inventory.
pub const SSH_ARGUMENT_BYTES: usize = 4 << 20;
/// Maximum parser events in a YAML inventory, after alias expansion.
pub const YAML_EVENTS: usize = 500_000;
/// Maximum title lines above a latency table.
pub const TITLE_LINES: usize = 10;
/// Maximum round-trip time in a latency table.
pub const ROUND_TRIP_MS: f64 = 60_000.0;
/// Maximum messages in an election whose critical path is computed.
pub const CRITICAL_PATH_MESSAGES: u64 = 200_000;
/// Maximum elections in one benchmark.
pub const SAMPLES: u64 = 1_000_000;
/// The default for `check --timeout`.
pub const CHECK_TIMEOUT: &str = "5s";
/// The default for `check --time-limit`.
pub const CHECK_TIME_LIMIT: &str = "5m";
/// The default for `check --budget`.
pub const CHECK_BUDGET: usize = 50;
/// Maximum elections to explore the rings of one size, up to three nodes.
pub const CHECK_ELECTIONS: usize = 2000;
/// Maximum elections to shrink one failure to its shortest run.
pub const CHECK_SHRINK_ELECTIONS: usize = 300;
/// Maximum states in one search of one ring.
pub const CHECK_STATES: usize = 200_000;
/// Maximum size of the unread messages in all states of one search.
pub const CHECK_STATE_BYTES: usize = 128 << 20;
/// Maximum size of the messages in one election of a check, per node.
pub const CHECK_SENT_BYTES_PER_NODE: usize = 2 << 20;
/// Maximum size of the histories that the elections of a check share.
pub const CHECK_HISTORY_BYTES: usize = 128 << 20;
/// Maximum nodes in `check --ids`.
pub const CHECK_NODES: usize = 128;
/// The port that `serve` tries first.
pub const PLAYGROUND_PORT: u16 = 8700;
/// Maximum nodes in the playground's ring.
pub const PLAYGROUND_NODES: usize = 64;
/// Maximum steps in a scenario. Every built-in algorithm fits, on any ring of the playground.
pub const PLAYGROUND_STEPS: usize = 10_000;
/// Maximum events in a scenario, and in one of its turns.
pub const PLAYGROUND_EVENTS: usize = 50_000;
pub const PLAYGROUND_TURN_EVENTS: usize = 2_000;
/// Maximum size of the events in one turn of a scenario.
pub const PLAYGROUND_TURN_BYTES: usize = 4 << 20;
/// Maximum size of a request to the playground, including its URL and headers.
pub const PLAYGROUND_REQUEST_BYTES: usize = 64 << 10;
/// Timeout for handling one request to the playground.
pub const PLAYGROUND_TIMEOUT: Duration = Duration::from_secs(60);
/// Timeout for writing the result after a stop signal.
pub const OUTPUT_TIMEOUT: Duration = Duration::from_secs(3);
/// The default for ssh's `ConnectTimeout`.
pub const SSH_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The polling interval of `launcher status --watch`.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// Maximum programs that start concurrently. With more, each could exceed its timeout.
pub const CONCURRENT_PROGRAM_STARTS: usize = 4;
/// Maximum concurrent programs in a check, unless one ring needs more.
pub const CONCURRENT_PROGRAMS: usize = 40;
