//! Where an election ran: on machines and links, or under a simulated schedule.

use ringleader_proto::Id;
use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub struct Environment {
    /// The schedule number, if the election was simulated.
    pub schedule: Option<u64>,
    pub machines: Vec<Machine>,
    /// The link from each node to its `next`.
    pub links: Vec<Link>,
    /// Whether the nodes shared a clock, and so could fully compensate for forwarding a delayed
    /// message late.
    pub has_shared_clock: bool,
}

/// A group of nodes that share CPU cores.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Machine {
    pub host: String,
    pub cpu: String,
    pub kernel: String,
    pub nodes: usize,
    pub cores: usize,
    /// The CPU quota of its first node, in thousandths of a core.
    pub quota_millicores: Option<u64>,
    /// Whether each node had a dedicated core, and busy-polled instead of sleeping.
    pub polling: bool,
    /// Whether each node was pinned to one core.
    pub pinned: bool,
    /// Whether the nodes ran under `SCHED_BATCH`.
    pub batch: bool,
    /// Whether other processes were using the cores, so that the nodes were not pinned.
    pub busy: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub from: Id,
    pub to: Id,
    pub from_host: String,
    pub to_host: String,
    /// The minimum round-trip time over the probes, excluding injected delay.
    pub round_trip_ns: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_site: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub to_site: Option<String>,
    /// `None` unless the ring spans several hosts or sites.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub critical: Option<CriticalPathShare>,
}

/// One link's contribution to the critical path, which determines the predicted time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct CriticalPathShare {
    /// The number of critical-path messages on the link, in both directions.
    pub crossings: u64,
    pub ns: u64,
}
