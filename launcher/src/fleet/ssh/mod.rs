//! Nodes on remote hosts, with one ssh connection per host.

mod banner;
mod bootstrap;
mod config;
mod login;
mod process;
mod throttle;
mod tunnel;

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::{Context, bail};
use bootstrap::Bootstrap;
use login::Logins;
use ringleader_node::random;
use ringleader_proto::{
    Key,
    control::{AddressPolicy, SlotEvent},
};
use tokio::{
    sync::{mpsc, watch},
    task::JoinSet,
    time::{Instant, MissedTickBehavior, interval_at},
};

use super::slots::{Fleet, Slot};
use crate::plan::hosts::{self, Host};

/// The interval between progress messages, and the maximum number of hosts listed in each.
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);
const MAX_LISTED_HOSTS: usize = 3;

pub struct Ssh {
    pub hosts: Vec<Host>,
    /// `ssh` or the value of `--ssh-command`, with any options.
    pub command: Vec<String>,
    pub remote_bin: Option<String>,
    pub round_robin: bool,
    pub key: Option<Key>,
}

/// The hosts that are not ready yet, by index, each with the progress of its copy.
type PendingHosts = BTreeMap<usize, watch::Receiver<Option<usize>>>;

impl Ssh {
    pub(super) async fn start_nodes(
        self,
        fleet: &mut Fleet,
        nodes: usize,
        program: Option<&str>,
    ) -> anyhow::Result<()> {
        let bootstrap = Bootstrap::new(self.remote_bin.clone(), program)?;
        let logins = Arc::new(Logins::new(self.command.clone(), bootstrap));
        let host_by_slot = hosts::assign_nodes(&self.hosts, nodes)?;
        let mut slots_by_host = vec![Vec::new(); self.hosts.len().min(nodes)];
        for (slot, &host) in host_by_slot.iter().enumerate() {
            slots_by_host[host].push(slot);
        }

        let (mut login_tasks, mut pending_hosts, mut routes) =
            (JoinSet::new(), PendingHosts::new(), Vec::new());
        for (index, slots) in slots_by_host.into_iter().enumerate() {
            let (logins, host) = (logins.clone(), self.hosts[index].clone());
            let (progress, progress_receiver) = watch::channel(None);
            let (route, requests) = mpsc::unbounded_channel();
            pending_hosts.insert(index, progress_receiver);
            routes.push(route);
            login_tasks.spawn(async move {
                let tunnel = logins.open_tunnel(&host, slots.len(), progress).await;
                let tunnel = tunnel.with_context(|| format!("host {}", host.name))?;
                anyhow::Ok((index, tunnel, slots, requests))
            });
        }
        let mut progress_timer = interval_at(Instant::now() + PROGRESS_INTERVAL, PROGRESS_INTERVAL);
        progress_timer.set_missed_tick_behavior(MissedTickBehavior::Delay);
        while !pending_hosts.is_empty() {
            tokio::select! {
                Some(opened) = login_tasks.join_next() => {
                    let (index, tunnel, slots, requests) = opened??;
                    pending_hosts.remove(&index);
                    // Start heartbeats now, so that this relay does not time out on slower hosts.
                    fleet.tasks.spawn(tunnel.forward_frames(slots, requests, fleet.event_sender.clone()));
                }
                (slot, event) = fleet.next_event() => if let SlotEvent::Disconnected(reason) = event {
                    bail!("a node on {} {reason}", self.hosts[host_by_slot[slot]].name);
                },
                _ = progress_timer.tick() => self.log_progress(&pending_hosts, routes.len()),
            }
        }

        let is_one_machine =
            routes.len() == 1 || self.hosts[..routes.len()].iter().all(|host| host.is_local);
        for index in host_by_slot {
            let host = &self.hosts[index];
            let reach = match host.address.clone() {
                Some(address) => AddressPolicy::Host(address),
                None if is_one_machine => AddressPolicy::Loopback,
                None => AddressPolicy::AsConnected,
            };
            let sort_key = if self.round_robin { 0 } else { index };
            fleet.slots.push(Slot {
                host: Some((sort_key, host.name.clone())),
                reach,
                requests: routes[index].clone(),
            });
        }
        (fleet.encrypted, fleet.key) =
            (true, Some(self.key.unwrap_or_else(|| Key(random::generate_bytes()))));
        Ok(())
    }

    fn log_progress(&self, pending_hosts: &PendingHosts, total: usize) {
        let mut names = Vec::new();
        for (&index, progress) in pending_hosts.iter().take(MAX_LISTED_HOSTS) {
            let copied = progress.borrow().map(|percent| format!(" ({percent}% copied)"));
            names.push(format!("{}{}", self.hosts[index].name, copied.unwrap_or_default()));
        }
        let suffix = if pending_hosts.len() > MAX_LISTED_HOSTS { " and others" } else { "" };
        let ready = total - pending_hosts.len();
        tracing::info!(
            "{ready} of {total} hosts are ready; waiting for {}{suffix}",
            names.join(", ")
        );
    }
}
