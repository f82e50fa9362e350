//! The flags that select where the nodes run.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use ipnet::IpNet;
use ringleader_node::{cli::SecurityArgs, parse, random};
use ringleader_proto::{Address, Key, PortRange};

use super::ring::{MISSING_DISTANCES_ERROR, RingArgs};
use crate::{
    fleet::{self, JoinListener, Placement, Ssh},
    plan::{
        Arrange, Rings,
        hosts::{self, Host},
    },
    session::{ListenOptions, Options, Session},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Where the nodes run (by default, as local processes)")]
pub struct PlacementArgs {
    /// Start them over ssh, on the hosts that this file lists
    #[arg(long, value_name = "FILE", conflicts_with_all = ["listen", "insecure"])]
    hosts: Option<PathBuf>,

    /// With --hosts: put neighbours on different hosts instead of in blocks
    #[arg(long, requires = "hosts")]
    round_robin: bool,

    /// With --hosts: the command to run instead of `ssh`, with any options
    #[arg(long, value_name = "CMD", requires = "hosts")]
    ssh_command: Option<String>,

    /// With --hosts: the launcher installed on the hosts, instead of a copy of this one
    #[arg(long, value_name = "PATH", requires = "hosts")]
    remote_bin: Option<String>,

    /// Listen on this address for nodes that run `node --join`
    #[arg(long, value_name = "ADDR")]
    listen: Option<Address>,

    /// The ports that nodes may bind, such as 7000-7099 [default: any that is free]
    #[arg(long, value_name = "RANGE")]
    ports: Option<PortRange>,

    /// The network to use on hosts that have several, such as 10.1.0.0/16
    #[arg(long, value_name = "CIDR")]
    network: Option<IpNet>,

    #[command(flatten)]
    security: SecurityArgs,

    /// Leave scheduling to the system: no node is pinned to a core, and none polls
    #[arg(long)]
    no_pin: bool,
}

impl PlacementArgs {
    /// Validates the flags and resource limits, and creates a session. No node is started yet.
    pub async fn create_session(&self, ring: &RingArgs) -> anyhow::Result<(Rings, Session)> {
        let hosts = self.read_hosts()?;
        let total_slots = hosts.as_ref().map(|hosts| hosts.iter().map(|host| host.slots).sum());
        let rings = ring.build_rings(false, total_slots)?;
        let nodes = rings.sizes.iter().copied().max().unwrap_or_default();
        if ring.arrange == Arrange::Shortest && ring.latency.is_none() {
            ensure!(hosts.is_some() || self.listen.is_some(), MISSING_DISTANCES_ERROR);
            ensure!(
                !self.round_robin,
                "--arrange shortest keeps a host's nodes together, so it cannot go with --round-robin"
            );
        }
        let security = self.security.load_security()?;
        let key = security.key().cloned();

        let placement = if let Some(hosts) = hosts {
            hosts::assign_nodes(&hosts, nodes)?;
            fleet::raise_limits(4 * hosts.len(), hosts.len())?;
            let command = shlex::split(self.ssh_command.as_deref().unwrap_or("ssh"));
            let command = command
                .filter(|arguments| !arguments.is_empty())
                .context("--ssh-command is not a command")?;
            let (remote_bin, round_robin) = (self.remote_bin.clone(), self.round_robin);
            Placement::Ssh(Ssh { hosts, command, remote_bin, round_robin, key })
        } else if let Some(address) = &self.listen {
            fleet::raise_limits(nodes + crate::limits::HANDSHAKES, 0)?;
            Placement::Joined(JoinListener::open(address, &security, ring.election.wait).await?)
        } else {
            fleet::raise_limits_for_nodes(nodes, ring.election.program.as_deref())?;
            if let Some(ports @ PortRange { first, last }) = self.ports {
                ensure!(
                    usize::from(last - first) + 1 >= nodes,
                    "--ports {ports} is too few for {nodes} nodes"
                );
            }
            // Child processes can always receive a key, so generate one for a non-loopback network.
            let is_non_loopback = self.network.is_some_and(|network| !network.addr().is_loopback());
            Placement::Local {
                key: key.or_else(|| is_non_loopback.then(|| Key(random::generate_bytes()))),
            }
        };
        let options = Options {
            placement,
            nodes,
            listen_options: ListenOptions { ports: self.ports, network: self.network },
            tune: !self.no_pin,
            program: ring.election.program.clone(),
        };
        Ok((rings, Session::new(options)?))
    }

    /// Returns the paths of the command's input files.
    pub fn list_input_files<'a>(&'a self, ring: &'a RingArgs) -> Vec<&'a Path> {
        let files = ring.list_input_files().chain(&self.hosts).chain(&self.security.key_file);
        files.map(AsRef::as_ref).collect()
    }

    fn read_hosts(&self) -> anyhow::Result<Option<Vec<Host>>> {
        let Some(path) = &self.hosts else { return Ok(None) };
        hosts::parse_host_file(&parse::read_text(path)?)
            .map(Some)
            .with_context(|| path.display().to_string())
    }
}
