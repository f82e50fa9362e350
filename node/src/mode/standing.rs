//! Runs a member of a failover cluster: builds a [`Config`] and a [`Service`] from the flags.

use std::path::Path;

use anyhow::{Context, ensure};
use ringleader_core::standing::{Reconfiguration, membership};

use super::check_address_allowed;
use crate::{
    cli::Args,
    console,
    net::{self, Security},
    service::{Hook, Service, StopRequests},
    standing::{Config, members_file},
};

pub async fn run(members_path: &Path, args: &Args, security: Security) -> anyhow::Result<u8> {
    let stop_requests = StopRequests::listen()?;
    console::enable_nonblocking_output()?;
    let members = members_file::read_members(members_path)?;
    let id = args.id.clone().context("--members needs --id")?;
    let is_listed = membership::find_index(&members, &id).is_some();
    ensure!(is_listed, "{} does not list node {id}", members_path.display());
    for address in members.iter().map(|member| &member.address).chain(&args.listen) {
        check_address_allowed(address, &security).await?;
    }
    if let Some((listen, index)) = args.listen.as_ref().zip(membership::find_index(&members, &id)) {
        net::warn_on_family_mismatch(listen, &members[index].address);
    }

    let (flags, defaults) = (&args.standing, Config::new(id.clone(), members));
    let config = Config {
        ring: args.ring.clone().unwrap_or_default(),
        lease: flags.lease,
        algorithm: args.algorithm,
        elect: args.election.elect,
        security,
        listen: args.listen.clone(),
        state_dir: flags.state_dir.clone().unwrap_or(defaults.state_dir),
        reconfiguration: Reconfiguration {
            reconfigure: flags.reconfigure,
            retired: flags.retired.clone(),
        },
        preempt: flags.preempt,
        health_start_period: flags.health.as_ref().map(|_| flags.health_start_period),
        ..defaults
    };
    let build_hook = |flag: &str, script: &Option<String>| {
        script.clone().map(|script| Hook { flag: flag.into(), script, timeout: flags.hook_timeout })
    };
    let service = Service {
        id,
        command: flags.command.clone(),
        stop_signal: flags.stop_signal,
        grace: flags.grace,
        respawn: flags.respawn,
        cleanup: build_hook("--cleanup", &flags.cleanup),
        health: build_hook("--health", &flags.health),
        on_change: build_hook("--on-change", &flags.on_change),
        witness: flags.witness,
        http: flags.http.clone(),
        json: args.json,
    };
    service.run(config, stop_requests).await
}
