//! The control protocol between a launcher and its nodes.
//!
//! No request can specify a command or a file: a node reads those from its own command line.

use std::time::Duration;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::{
    Address, Elect, Failure, Id, Key, NodeModel, PortRange,
    event::{Decision, Record},
};

/// A request from launcher to node. Each variant documents its [`Reply`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Request {
    /// Bind a listening port: [`Reply::Listening`].
    Listen(Listen),
    /// Query the slot of the node that listens at `--next`: [`Reply::NextFound`].
    FindNext,
    /// Close any existing links, dial `next` and accept a predecessor: [`Reply::Linked`].
    Link {
        /// The listening address of the next node.
        next: Address,
        /// The parameters for the handshake with it.
        assignment: Assignment,
    },
    /// Apply these CPU scheduling settings: [`Reply::Scheduled`].
    Schedule(Scheduling),
    /// Check whether another process is loading the node's core: [`Reply::CoreChecked`].
    CheckCore,
    /// Measure the link to `next`, immediately or after `prev` has measured its own:
    /// [`Reply::Probed`].
    Probe {
        /// The number of round trips to measure.
        count: u32,
        /// Whether to start without waiting for `prev`.
        immediate: bool,
        /// The maximum time without progress.
        timeout: Duration,
    },
    /// Initialise the algorithm and run its first turn: [`Reply::Prepared`].
    Prepare(Assignment),
    /// Read the monotonic clock: [`Reply::Clock`].
    Clock,
    /// Run the election: [`Reply::Done`].
    Start(StartTrigger),
    /// A liveness check, handled even during another request: [`Reply::Alive`].
    Ping,
    /// Cancel the current request, because the run has failed: [`Reply::Done`].
    Abort {
        /// The human-readable cause.
        cause: String,
    },
    /// Exit. There is no reply.
    Dismiss {
        /// Whether the run was verified.
        success: bool,
    },
    /// A keep-alive that a joined node receives between requests. There is no reply.
    Heartbeat,
    /// Report the machine's hardware: [`Reply::Described`].
    Describe,
}

/// The parameters of [`Request::Listen`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listen {
    /// A random ring name for this run, so that nodes of different runs never link.
    pub ring: String,
    /// The node's index in the launcher's fleet.
    pub slot: u32,
    /// Selects the address to advertise.
    pub address_policy: AddressPolicy,
    /// The ports that the node may bind, or `None` for any port.
    pub ports: Option<PortRange>,
    /// The per-run key. It is sent only to a child process, directly or through ssh.
    pub key: Option<Key>,
    /// The timeout for a neighbour, and for one turn of a program.
    pub timeout: Duration,
}

/// Selects the address at which the other nodes connect to this node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum AddressPolicy {
    /// A loopback address, because all nodes are on one machine.
    Loopback,
    /// The local address of the node's connection to the launcher.
    AsConnected,
    /// The node's address in this network.
    Network(IpNet),
    /// This host name or address.
    Host(String),
}

/// One node's parameters for one election.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    /// The node's identity.
    pub id: Id,
    /// The neighbours' IDs, as `[prev, next]`. Only error messages use them, and not the algorithm.
    pub neighbours: [Id; 2],
    /// A built-in algorithm's name, or `program`.
    pub algorithm: String,
    /// Which identity wins.
    pub elect: Elect,
    /// Whether this node initiates termination detection. True for exactly one node.
    pub detects_termination: bool,
    /// The artificial latency of each message.
    pub latency: Latency,
    /// The maximum time without progress.
    pub timeout: Duration,
    /// The maximum number of events to report. Zero disables tracing.
    pub trace_events: u32,
    /// The node's initial knowledge and start condition.
    pub model: NodeModel,
}

/// The condition on which a node starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartTrigger {
    /// At this time on the node's own clock, in nanoseconds. A past time starts it immediately.
    At(u64),
    /// On the first message. The node shares a core with `prev`, and runs directly after it.
    FirstMessage,
}

/// The latency added to every message: `delay`, plus the receiver's entry in `distances`, plus a
/// uniformly random value up to `jitter`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Latency {
    /// The fixed component.
    pub delay: Duration,
    /// The upper bound of the random component.
    pub jitter: Duration,
    /// An additional fixed delay towards `[prev, next]`, from a site latency table.
    pub distances: [Duration; 2],
    /// Whether all nodes share one clock, so that a receiver can compute a message's lateness.
    pub has_shared_clock: bool,
}

impl Latency {
    /// Returns whether every component is zero.
    pub fn is_zero(self) -> bool {
        [self.delay, self.jitter].iter().chain(&self.distances).all(Duration::is_zero)
    }

    /// Returns `timeout` plus the latency of four circuits of a ring of `node_count` nodes, since a
    /// node of a healthy ring can be idle for several circuits.
    pub fn extend_timeout(self, timeout: Duration, node_count: usize) -> Duration {
        timeout.saturating_add((self.delay + self.jitter).saturating_mul(4 * node_count as u32))
    }
}

/// A node's CPU scheduling settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scheduling {
    /// The CPU to pin the node to. It must be in the node's initial affinity mask.
    pub cpu: Option<u32>,
    /// Use `SCHED_BATCH`, so that the node does not preempt the running node on wake-up.
    pub batch: bool,
    /// The node has a dedicated core, so it may busy-poll its links instead of sleeping.
    pub poll: bool,
}

/// The machine that a node runs on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hardware {
    /// The processor's model.
    pub cpu: String,
    /// The kernel name and release.
    pub kernel: String,
    /// One of the node's CPUs for each physical core. Two threads of one core count once.
    pub cores: Vec<u32>,
    /// The node's CPU quota in thousandths of a core, if it has one.
    pub quota_millicores: Option<u64>,
}

/// A reply from node to launcher.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reply {
    /// The node has bound its port.
    Listening(Box<Profile>),
    /// The node has queried the listener at its `--next`.
    NextFound {
        /// That node's slot, or `None` if there is no `--next`.
        slot: Option<u32>,
    },
    /// Both links are up.
    Linked,
    /// The settings that the operating system applied.
    Scheduled(Scheduling),
    /// The node has checked its core.
    CoreChecked {
        /// Whether another process is loading the core.
        busy: bool,
    },
    /// The node has measured its link to `next`.
    Probed(Probed),
    /// The node is ready to start.
    Prepared,
    /// The node has read its clock.
    Clock {
        /// The monotonic clock, in nanoseconds.
        now_ns: u64,
    },
    /// Sent immediately while tracing, so that the trace includes the events of a node that
    /// crashes.
    Event(Record),
    /// The election has terminated, or a request has failed.
    Done(Summary),
    /// The node is running.
    Alive,
    /// The hardware of the node's machine.
    Described(Hardware),
}

/// A node's address, host and local configuration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// The address at which the other nodes connect to it.
    pub address: Address,
    /// The node's process ID.
    pub pid: u32,
    /// The host name.
    pub host: String,
    /// Equal for nodes that run on one kernel, containers included.
    pub machine: String,
    /// Equal for nodes that read one monotonic clock.
    pub clock: String,
    /// The CPUs in the node's affinity mask.
    pub cpus: Vec<u32>,
    /// Its own `--id`, if it has one.
    pub id: Option<Id>,
    /// Whether it has its own `--next`.
    pub has_next: bool,
    /// Whether it has a `--program`.
    pub has_program: bool,
    /// Whether it has its own `--trace`.
    pub has_trace: bool,
}

/// The measurements of the link to `next`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Probed {
    /// The minimum round-trip time of the probes.
    pub round_trip_ns: u64,
    /// The lower and upper bound on the clock of `next` minus this node's clock.
    pub offset_ns: (i64, i64),
}

/// One node's result of one election. Timestamps are on the node's own monotonic clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// The node's decision, or `None` if it is undecided.
    pub decision: Option<Decision>,
    /// The failure that stopped the node, if any.
    pub failure: Option<Failure>,
    /// The number of messages that the algorithm sent.
    pub sent: u64,
    /// The number of messages that the algorithm received.
    pub received: u64,
    /// The length of the longest causal chain of messages that reached the node.
    pub hops: u32,
    /// The number of socket writes that contained algorithm messages.
    pub writes: u64,
    /// The total size of those writes.
    pub bytes: u64,
    /// The start timestamp.
    pub started_ns: u64,
    /// The timestamp of the decision.
    pub decided_ns: u64,
    /// The timestamp at which the algorithm finished.
    pub finished_ns: u64,
    /// The number of messages sent in each phase. Empty if the algorithm has no phases.
    pub phase_messages: Vec<u64>,
}

/// The summary of a node that failed before its election began.
impl From<Failure> for Summary {
    fn from(failure: Failure) -> Self {
        Summary { failure: Some(failure), ..Summary::default() }
    }
}

/// An event that the launcher receives for one slot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SlotEvent {
    /// The node has sent this reply.
    Reply(Reply),
    /// The node has exited or disconnected, with a reason such as "was killed by SIGKILL".
    Disconnected(String),
}

/// A frame from a launcher to its remote ssh relay, which responds with `(slot, SlotEvent)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[allow(
    clippy::large_enum_variant,
    reason = "nearly all are requests, so a box would save nothing"
)]
pub enum Relayed {
    /// A request for the relay's node with this index.
    Request(u32, Request),
    /// A keep-alive from the launcher.
    Heartbeat,
}
