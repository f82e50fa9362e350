//! The host lists of Open MPI, MPICH, OAR, PBS, Slurm, pdsh and pssh. One grammar covers them all.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use ringleader_proto::{Address, limits};

use super::{
    host::{
        Host, build_port_option, format_destination, parse_host_name, parse_port, parse_slot_count,
    },
    pattern::{self, Expander},
};

/// In `host:N`, `N` is a port if it is at least this value, since no host has that many cores.
const MIN_PORT: u16 = 1024;

/// The options that a line sets for its hosts.
#[derive(Clone, Default)]
struct Options<'a> {
    user: Option<&'a str>,
    port: Option<u16>,
    slots: Option<usize>,
    max_slots: Option<usize>,
    address: Option<String>,
}

#[derive(Default)]
struct List {
    hosts: Vec<Host>,
    index_by_name: HashMap<String, usize>,
    expander: Expander,
}

pub fn parse_host_list<'a>(
    lines: impl Iterator<Item = (usize, &'a str)>,
) -> anyhow::Result<Vec<Host>> {
    let mut list = List::default();
    for (number, line) in lines {
        list.parse_line(line).with_context(|| format!("line {number}"))?;
    }
    Ok(list.hosts)
}

impl List {
    fn parse_line(&mut self, line: &str) -> anyhow::Result<()> {
        // Open MPI allows spaces around `=`.
        let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
        let mut words = line.split_whitespace();
        let first = words.next().unwrap_or_default();
        let (mut options, mut login) = (Options::default(), None);
        for word in words {
            match word.split_once('=') {
                Some((key, value)) => options.set(key, value)?,
                None => ensure!(login.replace(word).is_none(), "put each host on its own line"),
            }
        }
        for entry in pattern::split_commas(first) {
            let mut options = options.clone();
            for name in self.expander.expand(options.parse_entry(entry, login)?)? {
                self.add_host(options.build_host(&name)?)?;
            }
        }
        Ok(())
    }

    /// Adds `host`. A duplicate adds its slots to the existing entry.
    fn add_host(&mut self, host: Host) -> anyhow::Result<()> {
        let index = *self.index_by_name.entry(host.name.clone()).or_insert(self.hosts.len());
        ensure!(index < limits::MAX_NODES, "more than {} hosts", limits::MAX_NODES);
        if index == self.hosts.len() {
            self.hosts.push(Host { slots: 0, ..host.clone() });
        }
        let existing = &mut self.hosts[index];
        existing.slots += host.slots;
        existing.max_slots = host.max_slots.or(existing.max_slots);
        if existing.max_slots.is_some_and(|max_slots| max_slots < existing.slots) {
            bail!("{} has more slots than its max_slots", existing.name);
        }
        if let Some(address) = host.address
            && *existing.address.get_or_insert_with(|| address.clone()) != address
        {
            bail!("{} already has another address", existing.name);
        }
        Ok(())
    }
}

impl<'a> Options<'a> {
    fn set(&mut self, key: &str, value: &'a str) -> anyhow::Result<()> {
        let repeated = match key.replace('-', "_").as_str() {
            "slots" | "count" | "cpu" => self.slots.replace(parse_slot_count(value)?).is_some(),
            "max_slots" | "slots_max" | "max_count" | "count_max" | "max_cpu" | "cpu_max" => {
                self.max_slots.replace(parse_slot_count(value)?).is_some()
            }
            "address" | "ifhn" => self.address.replace(parse_host_name(value)?).is_some(),
            "user" | "username" | "user_name" => self.user.replace(value).is_some(),
            "port" => self.port.replace(parse_port(value)?).is_some(),
            // Ignore MPICH's core binding: the launcher assigns cores itself.
            "binding" => false,
            _ => bail!("{key:?} is not one of slots, max_slots, address, user and port"),
        };
        ensure!(!repeated, "the line gives its {key} twice");
        Ok(())
    }

    /// Parses `user@host:N login`, stores the user and `N`, and returns the host.
    fn parse_entry(&mut self, entry: &'a str, login: Option<&'a str>) -> anyhow::Result<&'a str> {
        let (user, endpoint) =
            entry.rsplit_once('@').map_or((None, entry), |(user, endpoint)| (Some(user), endpoint));
        let (host, suffix) = pattern::split_suffix(endpoint);
        if let Some(suffix) = suffix {
            let number = parse_port(suffix).ok();
            let number = number.with_context(|| format!("{suffix:?} is not a count or a port"))?;
            let is_common_port = number % 100 == 22 || number == 443;
            // Only pssh puts a login after the host, and in its format the number is a port.
            if number >= MIN_PORT || is_common_port && login.is_some() {
                self.set("port", suffix)?;
            } else if is_common_port {
                bail!(
                    "{entry:?} is ambiguous: {number} is a port to pssh and Ansible, and a count \
                     to MPICH; write `{host} port={number}` or `{host} slots={number}`"
                );
            } else {
                self.set("slots", suffix)?;
            }
        }
        if let Some(word) = login {
            ensure!(word.parse::<u64>().is_err(), "write `slots={word}` or `port={word}`");
            ensure!(
                suffix.is_some() && self.port.is_some() && !word.contains(':'),
                "{word:?} is ambiguous: if it is a user, write `{word}@{host}`; \
                 if it is a host, put it on its own line"
            );
        }
        for user in user.into_iter().chain(login) {
            self.set("user", user)?;
        }
        Ok(host)
    }

    fn build_host(&self, host: &str) -> anyhow::Result<Host> {
        // Hosts may differ only in their ports, as virtual machines behind one address do.
        let endpoint = match self.port {
            Some(port) => Address::new(host, port).map_err(anyhow::Error::msg)?.to_string(),
            None => host.into(),
        };
        Ok(Host {
            name: format_destination(self.user, &endpoint)?,
            destination: format_destination(self.user, host)?,
            ssh_options: self.port.map(build_port_option).unwrap_or_default(),
            is_local: false,
            slots: self.slots.or(self.max_slots).unwrap_or(1),
            max_slots: self.max_slots,
            address: self.address.clone(),
        })
    }
}
