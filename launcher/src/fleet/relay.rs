//! The remote end of an ssh connection: starts nodes and forwards their frames in both directions.

use std::{io, os::fd::AsFd};

use anyhow::{Context, ensure};
use ringleader_node::{console, net::Connection};
use ringleader_proto::{control::Relayed, hello::VERSION, limits};
use tokio::{
    net::unix::pipe,
    time::{Instant, sleep_until},
};

use super::{Fleet, local};

/// Marks the end of the login shell's output. The protocol version follows, then frames.
pub const READY_MARKER: &str = "ringleader-relay-ready ";

pub async fn run_relay(nodes: usize, program: Option<&str>) -> anyhow::Result<u8> {
    local::raise_limits_for_nodes(nodes, program)?;
    let mut fleet = Fleet::default();
    local::start_nodes(&mut fleet, nodes, program).await?;
    console::print(format_args!("\n{READY_MARKER}{VERSION}"))?;
    let relayed = relay_frames(&mut fleet).await;
    fleet.shut_down(false).await;
    relayed.map(|()| 0)
}

async fn relay_frames(fleet: &mut Fleet) -> anyhow::Result<()> {
    // sshd provides pipes or sockets. These types support both.
    let (stdin, stdout) =
        (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    for stream in [&stdin, &stdout] {
        rustix::io::ioctl_fionbio(stream, true)?;
    }
    let stdin =
        pipe::Receiver::from_owned_fd_unchecked(stdin).context("standard input is not a pipe")?;
    let stdout =
        pipe::Sender::from_owned_fd_unchecked(stdout).context("standard output is not a pipe")?;
    let mut launcher = Connection::new(tokio::io::join(stdin, stdout));
    let mut last_received_at = Instant::now();
    loop {
        tokio::select! {
            biased;
            relayed = launcher.receive() => {
                last_received_at = Instant::now();
                match relayed {
                    Ok(Relayed::Request(index, request)) => {
                        ensure!((index as usize) < fleet.slots.len(), "there is no node {index} here");
                        fleet.send(index as usize, request);
                    }
                    Ok(Relayed::Heartbeat) => {}
                    Err(_) => return Ok(()),
                }
            }
            (index, event) = fleet.next_event() => launcher.queue(&(index as u32, event)),
            // sshd may never detect a network failure.
            () = sleep_until(last_received_at + limits::CONTROL_IDLE_TIMEOUT) => return Ok(()),
        }
    }
}
