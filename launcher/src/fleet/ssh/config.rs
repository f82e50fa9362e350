//! The user's ssh configuration for a host, as resolved by `ssh -G`.

use std::{collections::HashMap, time::Duration};

use tokio::time::timeout;

use super::{
    banner,
    process::{SshProcess, read_line},
};
use crate::{limits, plan::hosts::Host};

/// The `ServerAliveInterval` that Debian's ssh uses if `BatchMode` is on and no interval is set.
const DEBIAN_BATCH_INTERVAL: Duration = Duration::from_secs(300);

/// The first server that ssh connects to for a host.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum FirstHop {
    /// The host itself, as `name:port`. Several aliases may resolve to it.
    Direct(String),
    /// A jump host. All are treated as one, since the target of a `ProxyCommand` is unknown.
    Proxy,
}

pub struct Config {
    /// The ssh command for this host, up to the remote command.
    pub command: Vec<String>,
    pub first_hop: FirstHop,
    /// The description of the jump host in error messages, if there is one.
    pub proxy: Option<String>,
    pub connect_timeout: Duration,
}

impl Config {
    /// Returns the configuration for a local `host`, where `sh -c` replaces ssh.
    pub fn for_local_shell(host: &Host) -> Config {
        Config {
            command: vec!["sh".into(), "-c".into()],
            first_hop: FirstHop::Direct(host.name.clone()),
            proxy: None,
            connect_timeout: Duration::ZERO,
        }
    }

    /// `ssh` is the program with the user's options. Defaults apply only to unset options.
    pub async fn query(ssh: &[String], host: &Host) -> Config {
        let mut command = [ssh, &host.ssh_options].concat();
        let settings = Settings::query(&command, &host.destination).await;
        let jump_hosts = settings.get("proxyjump");

        let mut connect_timeout = settings.get_duration("connecttimeout");
        if connect_timeout.is_none() {
            // The connect timeout must include the time to connect to the jump hosts.
            let mut jump_timeout = None;
            for jump_host in jump_hosts.iter().flat_map(|list| list.split(',')) {
                let uri = format!("ssh://{}", jump_host.trim_start_matches("ssh://"));
                let settings = Settings::query(ssh, &uri).await;
                jump_timeout = jump_timeout.max(settings.get_duration("connecttimeout"));
            }
            connect_timeout = jump_timeout.map(|jump| jump + limits::SSH_CONNECT_TIMEOUT);
        }
        let connect_timeout = connect_timeout.unwrap_or(limits::SSH_CONNECT_TIMEOUT);
        let keep_alive =
            settings.get_user_alive_interval().unwrap_or(limits::CONTROL_IDLE_TIMEOUT / 3);
        command.extend(["-T", "-o", "BatchMode=yes"].map(String::from));
        for (key, time) in
            [("ConnectTimeout", connect_timeout), ("ServerAliveInterval", keep_alive)]
        {
            command.extend(["-o".into(), format!("{key}={}", time.as_secs())]);
        }
        // A client that does not list `LogVerbose` would reject the option.
        if settings.0.contains_key("logverbose") {
            command.extend(["-o", banner::TRACE_OPTION].map(String::from));
        }
        command.push(host.destination.clone());

        let proxy = match (jump_hosts, settings.get("proxycommand")) {
            (Some(jump_hosts), _) => Some(format!("the jump host {jump_hosts}")),
            (None, Some(command)) => Some(format!("the ProxyCommand `{command}`")),
            (None, None) => None,
        };
        let first_hop = match (&proxy, settings.get("hostname"), settings.get("port")) {
            (Some(_), ..) => FirstHop::Proxy,
            (None, Some(name), Some(port)) => FirstHop::Direct(format!("{name}:{port}")),
            _ => FirstHop::Direct(host.name.clone()),
        };
        Config { command, first_hop, proxy, connect_timeout }
    }
}

/// The output of `ssh -G`. Empty if `--ssh-command` does not support `-G`.
struct Settings(HashMap<String, String>);

impl Settings {
    async fn query(ssh: &[String], destination: &str) -> Settings {
        // A wrapper that ignores `-G` runs `true`, which is harmless.
        // `BatchMode=no` keeps Debian's implied interval out of the result.
        let arguments = ["-G", "-o", "BatchMode=no", destination, "true"].map(String::from);
        let mut settings = HashMap::new();
        let read = async {
            let (process, _, mut stdout) = SshProcess::start(&[ssh, &arguments].concat()).ok()?;
            while let Some(line) = read_line(&mut stdout).await {
                settings
                    .extend(line.split_once(' ').map(|(key, value)| (key.into(), value.into())));
            }
            Some(process.wait_for_exit_message().await)
        };
        // Ignore errors from `ssh -G`: the real connection reports them.
        _ = timeout(limits::SSH_CONNECT_TIMEOUT, read).await;
        Settings(settings)
    }

    fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str).filter(|&value| value != "none")
    }

    fn get_user_alive_interval(&self) -> Option<Duration> {
        let interval = self.get_duration("serveraliveinterval")?;
        // `BatchMode=yes` in `--ssh-command` or an inventory comes first, so it takes precedence.
        let is_implied = self.get("batchmode") == Some("yes") && interval == DEBIAN_BATCH_INTERVAL;
        (!interval.is_zero() && !is_implied).then_some(interval)
    }

    fn get_duration(&self, key: &str) -> Option<Duration> {
        self.get(key)?.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()))
    }
}
