//! The limits and defaults of one node and of the wire protocol. `docs/limits.md` lists them.

use std::time::Duration;

pub use ringleader_proto::limits::*;

/// Maximum size of an input file that has no specific limit, such as a host file.
pub const FILE_BYTES: u64 = 16 << 20;
/// Maximum size of a members file.
pub const MEMBERS_FILE_BYTES: u64 = 1 << 20;
/// Maximum size of a key file.
pub const KEY_FILE_BYTES: u64 = 4 << 10;
/// Maximum length of one line of a host file or a latency table.
pub const FILE_LINE_BYTES: usize = 1 << 20;
/// Maximum unsent or unread bytes buffered by one connection.
pub const BACKLOG_BYTES: usize = 32 << 20;
/// Maximum concurrent handshakes per port. Exceeding it aborts the oldest.
pub const HANDSHAKES: usize = 128;
/// Maximum length of an output line of a user's program.
pub const PROGRAM_LINE_BYTES: usize = 16 << 10;
/// Maximum lines that a program may write in one turn.
pub const PROGRAM_TURN_LINES: u32 = 1000;
/// Maximum total size of the messages that a program sends in one turn.
pub const PROGRAM_TURN_BYTES: usize = 4 << 20;
/// Maximum total size of the unread messages in a simulated ring of programs.
pub const SIMULATED_UNREAD_BYTES: usize = 64 << 20;
/// Maximum lines of a program's stderr that are forwarded per election.
pub const PROGRAM_LOG_LINES: usize = 1000;
/// Returns the data limit in bytes for each process of a program. It scales with `machine_bytes`,
/// because Java allocates 1/64 of physical memory at startup.
pub fn compute_program_memory_limit(machine_bytes: u64) -> u64 {
    (machine_bytes / 32).max(1 << 30)
}
/// The timeout of each of the two steps that diagnose a hung program.
pub const PROGRAM_DIAGNOSIS_TIMEOUT: Duration = Duration::from_millis(400);
/// The interval between snapshots of a ring of programs.
pub const SNAPSHOT_INTERVAL: Duration = Duration::from_millis(100);
/// The default for `--timeout`.
pub const DEFAULT_TIMEOUT: &str = "10s";
/// The default for `--wait`.
pub const DEFAULT_WAIT: &str = "10m";
/// The maximum value of a duration flag.
pub const MAX_DURATION: Duration = Duration::from_secs(7 * 24 * 3600);
/// The maximum delay between dial attempts.
pub const MAX_REDIAL_BACKOFF: Duration = Duration::from_millis(200);
/// How long after the start of an election a node uses blocking reads, and the timeout of each.
/// Twice this must be well below [`RESPONSE_TIMEOUT`].
pub const BLOCKING_READ_TIME: Duration = Duration::from_millis(100);
/// How long after the start of an election a node with a dedicated core polls.
pub const POLLING_TIME: Duration = Duration::from_millis(100);
/// How long a peer has to read the final frames before the connection closes.
pub const LINGER_TIME: Duration = Duration::from_millis(250);
/// The default for `--lease`.
pub const DEFAULT_LEASE: &str = "500ms";
/// The minimum `--lease`. Below it, scheduling delays exceed the lease's safety margin.
pub const MIN_LEASE: Duration = Duration::from_millis(50);
/// The default for `--grace`.
pub const DEFAULT_GRACE: &str = "10s";
/// The default for `--health-start-period`.
pub const DEFAULT_HEALTH_START_PERIOD: &str = "60s";
/// Maximum `launcher status` connections per member. Exceeding it closes the one idle longest.
pub const STATUS_CONNECTIONS: usize = 64;
/// The maximum delay before a member redials a peer that refused it.
pub const MAX_REFUSED_BACKOFF: Duration = Duration::from_secs(10);
/// Maximum length of the `--health`, `--cleanup` or `--on-change` command.
pub const HOOK_BYTES: usize = 32 << 10;
/// Maximum number of a program's phases for which messages are counted.
pub const PROGRAM_PHASES: u32 = 1000;
/// The maximum round in `--wake`.
pub const MAX_WAKE_ROUND: u32 = 1_000_000;
