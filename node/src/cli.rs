//! The node's command line, and the flags that it shares with the launcher.

use std::{
    ffi::{OsStr, OsString},
    path::PathBuf,
    time::Duration,
};

use clap::builder::{
    NonEmptyStringValueParser, PossibleValue, PossibleValuesParser, TypedValueParser,
};
use ringleader_core::algorithm::Kind;
use ringleader_proto::{Address, Elect, Id, control::Latency};
use rustix::process::Signal;

use crate::{
    console, limits, model_args::ModelArgs, net::Security, parse, ring::AlgorithmSpec, sys,
};

/// One node of a leader election on a ring.
///
/// Start one on each machine, in any order, each with the address of the next:
///
///   node --id 5 --listen 127.0.0.1:7001 --next 127.0.0.1:7002
///
/// Or run a failover cluster, which re-elects on failure and runs a command on the leader:
///
///   node --id 5 --members ring.txt -- ./service
#[derive(clap::Parser, Debug)]
#[command(name = "node", version, verbatim_doc_comment, arg_required_else_help = true)]
pub struct Args {
    /// This node's identity: an integer or a name
    #[arg(long, allow_negative_numbers = true, required_unless_present = "join")]
    pub id: Option<Id>,

    /// The address to listen on for the previous node; with --members, its listed address by
    /// default
    #[arg(long, value_name = "ADDR", required_unless_present_any = ["join", "members"])]
    pub listen: Option<Address>,

    /// The address of the next node
    #[arg(long, value_name = "ADDR", required_unless_present_any = ["join", "members"])]
    pub next: Option<Address>,

    /// Accept only the predecessor that listens at this address
    #[arg(long, value_name = "ADDR")]
    pub prev: Option<Address>,

    /// Link only with nodes that have the same ring name
    #[arg(long, value_name = "NAME", value_parser = parse_ring_name)]
    pub ring: Option<String>,

    /// The algorithm
    #[arg(short, long, value_parser = AlgorithmParser, default_value = "chang-roberts")]
    pub algorithm: Kind,

    /// Join a `launcher run --listen`, which also sets the algorithm, timeout and delay
    #[arg(long, value_name = "ADDR")]
    #[arg(conflicts_with_all = ["ring", "algorithm", "elect", "delay", "jitter", "timeout", "ModelArgs", "seed"])]
    pub join: Option<Address>,

    /// With --join: the address that other nodes dial, if not the one it joined from
    #[arg(long, value_name = "ADDR", requires = "join")]
    pub advertise: Option<Address>,

    /// The flags of the election.
    #[command(flatten)]
    pub election: ElectionArgs,

    /// The flags for the key.
    #[command(flatten)]
    pub security: SecurityArgs,

    /// Print each of this node's events as it happens
    #[arg(long)]
    pub trace: bool,

    /// Print JSON, one object per line
    #[arg(long)]
    pub json: bool,

    /// The flags of the model, which must be the same on every node.
    #[command(flatten)]
    pub model: ModelArgs,

    /// The random seed of an anonymous ring; the same seed on every node reproduces a run
    #[arg(long)]
    pub seed: Option<u64>,

    /// The flags of a failover cluster.
    #[command(flatten)]
    pub standing: StandingArgs,
}

/// The flags of a member of a failover cluster.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Failover cluster")]
#[group(requires = "members")]
#[group(conflicts_with_all = ["next", "prev", "join", "program", "delay", "jitter", "timeout", "wait", "trace", "ModelArgs", "seed"])]
pub struct StandingArgs {
    /// Run as a failover cluster member; the file has one `ID ADDRESS` per line, in ring order
    #[arg(long, value_name = "FILE")]
    pub members: Option<PathBuf>,

    /// The lease duration, which delays failover after a leader dies; the same on every member
    #[arg(long, value_name = "D", value_parser = parse_lease, default_value = limits::DEFAULT_LEASE)]
    pub lease: Duration,

    /// The directory that persists the term across restarts [default: ~/.local/state/ringleader]
    #[arg(long, value_name = "DIR")]
    pub state_dir: Option<PathBuf>,

    /// Take over from a leader with a worse identity
    #[arg(long)]
    pub preempt: bool,

    /// Accept a member list or a lease that differs from the last run's
    #[arg(long)]
    pub reconfigure: bool,

    /// With --reconfigure: these removed members are permanently off, so even a majority may be
    /// removed
    #[arg(long, value_name = "IDS", value_delimiter = ',', allow_hyphen_values = true)]
    #[arg(requires = "reconfigure")]
    pub retired: Vec<Id>,

    /// The signal that stops the command in a handover
    #[arg(long, value_name = "SIG", value_parser = parse_stop_signal, default_value = "SIGTERM")]
    #[arg(requires = "command")]
    pub stop_signal: Signal,

    /// In a handover, how long the command has between the stop signal and SIGKILL; up to half as
    /// long again if it has other process groups
    #[arg(long, value_name = "D", value_parser = parse::parse_duration, default_value = limits::DEFAULT_GRACE)]
    #[arg(requires = "command")]
    pub grace: Duration,

    /// If the command exits, keep voting, and be eligible again after a backoff
    #[arg(long, requires = "command")]
    pub respawn: bool,

    /// Serve /leader, /ready and /metrics on this address, with no key; a bare port means loopback
    #[arg(long, value_name = "ADDR", value_parser = parse_http_address)]
    pub http: Option<Address>,

    /// A shell command that is run periodically; while it fails, this member is ineligible
    #[arg(long, value_name = "CMD", value_parser = parse_hook)]
    pub health: Option<String>,

    /// Ignore failures of --health for this long, until its first success in a term
    #[arg(long, value_name = "D", value_parser = parse::parse_duration, default_value = limits::DEFAULT_HEALTH_START_PERIOD)]
    #[arg(requires = "health")]
    pub health_start_period: Duration,

    /// A shell command to run at the end of each of this member's terms, and at start-up
    #[arg(long, value_name = "CMD", value_parser = parse_hook)]
    pub cleanup: Option<String>,

    /// A shell command to run at each change of leader, with RINGLEADER_ROLE and others set
    #[arg(long, value_name = "CMD", value_parser = parse_hook)]
    pub on_change: Option<String>,

    /// The timeout of --health, --cleanup and --on-change
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout, default_value = "5s")]
    pub hook_timeout: Duration,

    /// Vote, and never lead
    #[arg(long, conflicts_with_all = ["command", "preempt", "health", "cleanup"])]
    #[arg(conflicts_with_all = ["stop_signal", "grace", "respawn", "health_start_period"])]
    pub witness: bool,

    /// Run this only while leading, with RINGLEADER_LEADER and RINGLEADER_TERM set
    #[arg(last = true)]
    pub command: Vec<OsString>,
}

/// The flags of an election, which the launcher also takes.
#[derive(clap::Args, Clone, Debug)]
pub struct ElectionArgs {
    /// Which identity wins
    #[arg(long, value_name = "min|max", default_value = "min")]
    pub elect: Elect,

    /// Run this shell command as the algorithm
    #[arg(long, value_name = "CMD", conflicts_with = "algorithm")]
    #[arg(value_parser = NonEmptyStringValueParser::new())]
    pub program: Option<String>,

    /// Add this one-way latency to every link, such as 5ms
    #[arg(long, value_name = "D", value_parser = parse::parse_duration)]
    // Only `launcher bench` splits this at commas. Elsewhere it has at most one value.
    #[arg(action = clap::ArgAction::Set)]
    pub delay: Vec<Duration>,

    /// Add a further random latency of up to this duration; messages keep their order
    #[arg(long, value_name = "D", value_parser = parse::parse_duration)]
    pub jitter: Option<Duration>,

    /// Fail after this long without progress
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout, default_value = limits::DEFAULT_TIMEOUT)]
    pub timeout: Duration,

    /// How long to wait for manually started nodes
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout, default_value = limits::DEFAULT_WAIT)]
    pub wait: Duration,
}

impl ElectionArgs {
    /// Returns the latency that `--delay` and `--jitter` add to each message.
    pub fn to_latency(&self) -> Latency {
        let delay = self.delay.first().copied().unwrap_or_default();
        Latency { delay, jitter: self.jitter.unwrap_or_default(), ..Latency::default() }
    }

    /// Returns `--program` if it is set, and otherwise the built-in `algorithm`.
    pub fn select_algorithm(&self, algorithm: Kind) -> AlgorithmSpec {
        self.program.clone().map_or(AlgorithmSpec::BuiltIn(algorithm), AlgorithmSpec::Program)
    }
}

/// The flags that choose a [`Security`].
#[derive(clap::Args, Clone, Debug)]
pub struct SecurityArgs {
    /// The ring's shared key, from `launcher keygen`; required beyond loopback. Pass two during key
    /// rotation: the node dials with the first, and accepts either
    #[arg(long, value_name = "FILE")]
    pub key_file: Vec<PathBuf>,

    /// Allow non-loopback addresses with no key: anyone on the network can then read, join or
    /// disrupt
    #[arg(long, conflicts_with = "key_file")]
    pub insecure: bool,
}

impl SecurityArgs {
    /// Reads the key file, if there is one.
    pub fn load_security(&self) -> anyhow::Result<Security> {
        Ok(match &self.key_file[..] {
            [] if self.insecure => Security::Insecure,
            [] => Security::LoopbackOnly,
            [path] => Security::Key(parse::read_key(path)?),
            [first, second] => {
                Security::TwoKeys([parse::read_key(first)?, parse::read_key(second)?])
            }
            _ => anyhow::bail!("--key-file may be given at most twice"),
        })
    }
}

/// Parses the name of an algorithm, and lists the choices in the help.
#[derive(Clone)]
pub struct AlgorithmParser;

impl TypedValueParser for AlgorithmParser {
    type Value = Kind;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<Kind, clap::Error> {
        let name =
            value.to_string_lossy().parse().map_or(value, |kind: Kind| kind.info().name.as_ref());
        // For an unknown name, clap lists the choices and suggests the closest.
        let choices = PossibleValuesParser::new(self.possible_values().into_iter().flatten());
        choices.try_map(|name| name.parse::<Kind>()).parse_ref(command, arg, name)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(Kind::IN_ANY_MODEL.iter().map(|kind| PossibleValue::new(kind.info().name))))
    }
}

fn parse_http_address(text: &str) -> Result<Address, String> {
    text.parse().map_or_else(|_| text.parse(), |port| Address::new("127.0.0.1", port))
}

/// Rejects an empty `script`, which usually comes from an unset shell variable.
fn parse_hook(script: &str) -> Result<String, String> {
    let is_valid = !script.trim().is_empty() && script.len() <= limits::HOOK_BYTES;
    is_valid
        .then(|| script.into())
        .ok_or(format!("a hook is a shell command of 1 to {} bytes", limits::HOOK_BYTES))
}

/// Accepts a case-insensitive signal name with or without `SIG`, or a signal number.
fn parse_stop_signal(text: &str) -> Result<Signal, String> {
    let uppercase = text.to_uppercase();
    let is_match = |(name, signal): &&(&str, Signal)| {
        [*name, &name[3..], &signal.as_raw().to_string()].contains(&uppercase.as_str())
    };
    let names = sys::SIGNALS.map(|(name, _)| name).join(", ");
    sys::SIGNALS
        .iter()
        .find(is_match)
        .map(|&(_, signal)| signal)
        .ok_or(format!("expected one of {names}"))
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let min_lease = limits::MIN_LEASE;
    let lease = Some(parse::parse_duration(text)?).filter(|&lease| lease >= min_lease);
    lease.ok_or(format!("the shortest lease is {}", console::format_duration(min_lease)))
}

/// Parses the value of `--ring`.
pub fn parse_ring_name(name: &str) -> Result<String, String> {
    if name.len() > limits::MAX_NAME_BYTES {
        return Err(format!("a ring's name is at most {} bytes", limits::MAX_NAME_BYTES));
    }
    Ok(name.into())
}
