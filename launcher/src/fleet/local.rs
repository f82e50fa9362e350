//! Nodes as child processes, each with a control socket to the launcher.

use anyhow::{Context, ensure};
use ringleader_node::{net::Connection, sys};
use ringleader_proto::control::{AddressPolicy, SlotEvent};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::UnixStream;

use super::{
    fork_server::ForkServer,
    slots::{Fleet, forward_frames},
};

/// File descriptors reserved for uses other than node connections.
const SPARE_DESCRIPTORS: u64 = 32;
/// The program, the two threads of its supervisor, and an optional shell.
const TASKS_PER_PROGRAM: usize = 4;

/// Raises the file descriptor limit for `connections`, and checks the process limit for
/// `processes`. An error states the required limit.
pub fn raise_limits(connections: usize, processes: usize) -> anyhow::Result<()> {
    let required = connections as u64 + SPARE_DESCRIPTORS;
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    if current.is_some_and(|current| current < required) {
        let hard_limit = maximum.unwrap_or(u64::MAX);
        ensure!(
            hard_limit >= required,
            "this ring needs {required} file descriptors, and the hard limit (ulimit -Hn) is {hard_limit}"
        );
        setrlimit(Resource::Nofile, Rlimit { current: Some(required), maximum })
            .with_context(|| format!("cannot raise the limit on file descriptors to {required}"))?;
    }
    if let Some(limit) = sys::get_process_limit() {
        let required = processes as u64 + 1;
        ensure!(
            limit >= required,
            "this ring needs {required} processes, and the limit (ulimit -u) is {limit}"
        );
    }
    Ok(())
}

pub fn raise_limits_for_nodes(nodes: usize, program: Option<&str>) -> anyhow::Result<()> {
    let tasks_per_node = 1 + if program.is_some() { TASKS_PER_PROGRAM } else { 0 };
    raise_limits(nodes, tasks_per_node * nodes)
}

/// Raises the limits for `programs` that the launcher runs directly. Each has three pipes.
pub fn raise_limits_for_programs(programs: usize) -> anyhow::Result<()> {
    raise_limits(3 * programs, TASKS_PER_PROGRAM * programs)
}

pub async fn start_nodes(
    fleet: &mut Fleet,
    nodes: usize,
    program: Option<&str>,
) -> anyhow::Result<()> {
    let mut fork_server = ForkServer::start(nodes, program).context("cannot start a process")?;
    for started in 0..nodes {
        let (mut child, control) = fork_server.receive_node().with_context(|| {
            format!("cannot start more than {started} of the {nodes} processes of this ring")
        })?;
        control.set_nonblocking(true)?;
        let control = Connection::new(UnixStream::from_std(control)?);
        let (slot, requests) = fleet.add_slot(AddressPolicy::Loopback);
        let event_sender = fleet.event_sender.clone();
        fleet.tasks.spawn(async move {
            _ = forward_frames(slot, control, requests, &event_sender, None).await;
            _ = event_sender.send((slot, SlotEvent::Disconnected(child.kill_and_wait())));
        });
        if started % 128 == 127 {
            // Yield, so that Ctrl-C is handled.
            tokio::task::yield_now().await;
        }
    }
    Ok(())
}
