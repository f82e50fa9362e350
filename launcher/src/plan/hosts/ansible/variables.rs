//! The variables of a host or a group, and the connection that they describe.

use std::{collections::HashMap, rc::Rc};

use anyhow::{Context, bail, ensure};

use crate::plan::hosts::host::{
    Host, build_port_option, format_destination, parse_host_name, parse_port, parse_slot_count,
};

/// The variables that the launcher uses. The others are for playbooks.
const USED_KEYS: [&str; 16] = [
    "ansible_connection",
    "ansible_group_priority",
    "ansible_host",
    "ansible_port",
    "ansible_private_key_file",
    "ansible_user",
    "ansible_ssh_host",
    "ansible_ssh_port",
    "ansible_ssh_private_key_file",
    "ansible_ssh_user",
    "ansible_ssh_args",
    "ansible_ssh_common_args",
    "ansible_ssh_extra_args",
    "ansible_ssh_timeout",
    "address",
    "slots",
];

/// Each value is stored with its line number.
#[derive(Clone, Default)]
pub struct Variables(HashMap<&'static str, (usize, Rc<str>)>);

impl Variables {
    pub fn is_used(key: &str) -> bool {
        USED_KEYS.contains(&key)
    }

    /// Ignores a `key` that the launcher does not use.
    pub fn set(&mut self, line: usize, key: &str, value: &str) {
        if let Some(key) = USED_KEYS.into_iter().find(|&used| used == key) {
            self.0.insert(key, (line, value.into()));
        }
    }

    pub fn overlay(&mut self, overrides: &Variables) {
        self.0.extend(overrides.0.clone());
    }

    /// As in Ansible, the legacy name `ansible_ssh_port` takes precedence over `ansible_port`.
    pub fn get<T>(
        &self,
        key: &str,
        parse: impl Fn(&str) -> anyhow::Result<T>,
    ) -> anyhow::Result<Option<T>> {
        let legacy_key = key.replacen("ansible_", "ansible_ssh_", 1);
        let Some((line, value)) = self.0.get(&*legacy_key).or(self.0.get(key)) else {
            return Ok(None);
        };
        let is_template = value.contains("{{") || value.contains("{%");
        ensure!(!is_template, "line {line}: {key} is a template, which only Ansible can evaluate");
        parse(value).map(Some).with_context(|| format!("line {line}: {key}"))
    }

    pub fn to_host(&self, name: &str) -> anyhow::Result<Host> {
        let is_local = self.get("ansible_connection", |plugin| {
            match plugin.trim_start_matches("ansible.builtin.") {
                "local" => Ok(true),
                "ssh" | "smart" | "paramiko" | "paramiko_ssh" => Ok(false),
                _ => bail!(
                    "{name} is reached by {plugin:?}, and the launcher uses only ssh and local"
                ),
            }
        })?;
        let host_without_ssh = Host {
            name: name.into(),
            is_local: is_local.unwrap_or(false),
            slots: self.get("slots", parse_slot_count)?.unwrap_or(1),
            address: self.get("address", parse_host_name)?,
            ..Host::default()
        };
        // As in Ansible, the ssh variables that a local host inherits are not evaluated.
        if host_without_ssh.is_local {
            return Ok(host_without_ssh);
        }
        let inventory_name = name.rsplit('@').next().unwrap_or(name);
        let host =
            self.get("ansible_host", parse_host_name)?.unwrap_or_else(|| inventory_name.into());
        let split_arguments = |text: &str| shlex::split(text).context("a quote is not closed");
        let ssh_options = [
            self.get("ansible_ssh_args", split_arguments)?,
            self.get("ansible_port", parse_port)?.map(build_port_option),
            self.get("ansible_private_key_file", |path| Ok(vec!["-i".into(), path.into()]))?,
            self.get("ansible_ssh_timeout", |seconds| {
                Ok(vec!["-o".into(), format!("ConnectTimeout={}", seconds.parse::<u32>()?)])
            })?,
            self.get("ansible_ssh_common_args", split_arguments)?,
            self.get("ansible_ssh_extra_args", split_arguments)?,
        ];
        Ok(Host {
            destination: self
                .get("ansible_user", |user| format_destination(Some(user), &host))?
                .unwrap_or(host),
            ssh_options: ssh_options.into_iter().flatten().flatten().collect(),
            ..host_without_ssh
        })
    }
}
