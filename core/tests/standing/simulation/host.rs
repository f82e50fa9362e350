//! A simulated server: a clock, a disk, and optionally a node with a command.

use ringleader_core::standing::{KnownLeader, Member, SavedState, eligibility::TermHistory};

use super::service::{HealthFault, HealthProbe, Service};

pub struct Host {
    /// The member identity, which a server shares with its replacement.
    pub name: usize,
    pub clock: Clock,
    /// The index in `World::memberships` of its configured membership.
    pub membership: usize,
    pub disk: Option<SavedState>,
    pub disk_is_full: bool,
    pub has_command: bool,
    pub is_excluded: bool,
    pub has_failed_hook: bool,
    pub health_fault: Option<HealthFault>,
    pub has_missed_leader: bool,
    /// The minimum duration of a health check.
    pub health_check_ns: u64,
    pub service: Service,
    /// Whether the node keeps running after its command exits.
    pub respawns: bool,
    /// The persisted term history, and the time of the write.
    pub history: (TermHistory, u64),
    pub node: Option<Node>,
    /// A slowly exiting command that has outlived its node.
    pub leftover: Option<Command>,
    /// The end of its latest pause.
    pub resumes_ns: u64,
    /// After a pause, the latest expiry of a lease that may still appear valid to the host.
    pub exempt_until_ns: u64,
    /// The host index to which each name resolves on this host.
    pub dns_table: Vec<usize>,
    /// Whether the host is permanently shut down.
    pub retired: bool,
}

pub struct Node {
    pub member: Member,
    pub saved: SavedState,
    pub leader: KnownLeader,
    /// When `leader` last became `None`.
    pub leader_lost_ns: u64,
    pub health_probe: Option<HealthProbe>,
    pub command: Option<Command>,
    /// Whether `command` is from an earlier run of the node.
    pub has_leftover: bool,
    pub frozen_until_ns: u64,
    /// Whether the node crashes immediately before or after its next save.
    pub crashes_on_save: bool,
    pub terminated: bool,
}

/// A run of the command. All times are on the global clock.
#[derive(Clone, Copy)]
pub struct Command {
    pub term: u64,
    pub started_ns: u64,
    /// The latest time at which the watchdog kills it.
    pub killed_ns: u64,
    pub exits_ns: u64,
    pub is_unexpected_exit: bool,
    /// The time that its last process takes to exit after it has stopped executing.
    pub exit_delay_ns: u64,
    /// The expiry of the latest promise to a client, on the global clock and on the host's clock.
    pub promised_ns: (u64, u64),
}

#[derive(Clone, Copy)]
pub struct Clock {
    pub offset_ns: u64,
    pub percent: u64,
}

impl Clock {
    pub fn to_local_ns(self, global_ns: u64) -> u64 {
        self.offset_ns + global_ns * self.percent / 100
    }

    pub fn to_global_ns(self, ns: u64) -> u64 {
        (ns.saturating_sub(self.offset_ns) * 100).div_ceil(self.percent)
    }
}

impl Command {
    pub fn compute_end_ns(self) -> u64 {
        self.killed_ns.min(self.exits_ns)
    }

    pub fn compute_reaped_ns(self) -> u64 {
        self.compute_end_ns() + self.exit_delay_ns
    }
}

impl Host {
    pub fn has_joined(&self) -> bool {
        self.disk.as_ref().is_some_and(|saved| saved.hard_state.joined)
    }

    /// Returns the next timer deadline of the host's node.
    pub fn poll_timeout_ns(&self) -> Option<u64> {
        let node = self.node.as_ref()?;
        let timer_ns = self.clock.to_global_ns(node.member.poll_timeout_ns());
        let timer_ns = node.health_probe.map_or(timer_ns, |probe| timer_ns.min(probe.due_ns));
        Some(
            timer_ns
                .min(node.command.map_or(u64::MAX, Command::compute_reaped_ns))
                .max(node.frozen_until_ns),
        )
    }
}
