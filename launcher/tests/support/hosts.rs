//! Test hosts: network namespaces on a private bridge, with no external route. They need root.

use std::{
    process::Command,
    sync::atomic::{AtomicU32, Ordering},
};

use rustix::process::{Pid, Signal, kill_process};

use super::{LAUNCHER, RunningProcess};

/// Host `i` has `10.77.0.(i+1)`, `10.88.0.(i+1)` and `fd77::(i+1)`.
pub struct Hosts {
    prefix: String,
    count: usize,
}

impl Hosts {
    pub fn new(count: usize) -> Self {
        static NEXT_SERIAL: AtomicU32 = AtomicU32::new(0);
        let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
        let hosts = Hosts { prefix: format!("ringleader-{}-{serial}", std::process::id()), count };
        let hub = hosts.get_namespace(count);
        let mut script = format!("ip netns add {hub}; ip -n {hub} link add hub up type bridge");
        for host in 0..count {
            let (name, last_octet) = (hosts.get_namespace(host), host + 1);
            script += &format!(
                "
                ip netns add {name}
                ip -n {hub} link add port{host} type veth peer name eth0 netns {name}
                ip -n {hub} link set port{host} master hub up
                ip -n {name} address add 10.77.0.{last_octet}/24 dev eth0
                ip -n {name} address add 10.88.0.{last_octet}/24 dev eth0
                ip -n {name} address add fd77::{last_octet}/64 dev eth0 nodad
                ip -n {name} link set eth0 up
                ip -n {name} link set lo up"
            );
        }
        RunningProcess::spawn(create_shell_command(&script)).wait_for_exit().assert_exit_code(0);
        hosts
    }

    /// Returns the network namespace of `host`. The namespace at index `count` contains the bridge.
    pub fn get_namespace(&self, host: usize) -> String {
        format!("{}-{host}", self.prefix)
    }

    pub fn get_ip(&self, host: usize) -> String {
        format!("10.77.0.{}", host + 1)
    }

    /// Executes `command_line` on `host`, with no wrapper process. `$LAUNCHER` is set.
    pub fn spawn_command(&self, host: usize, command_line: &str) -> RunningProcess {
        RunningProcess::spawn(create_shell_command(&format!(
            "exec ip netns exec {} {command_line}",
            self.get_namespace(host)
        )))
    }

    /// Returns the PIDs in the namespace of `host`.
    pub fn list_processes(&self, host: usize) -> Vec<u32> {
        let result = Command::new("ip").args(["netns", "pids", &self.get_namespace(host)]).output();
        let text = result.map(|output| output.stdout).unwrap_or_default();
        String::from_utf8_lossy(&text).lines().filter_map(|pid| pid.parse().ok()).collect()
    }
}

impl Drop for Hosts {
    fn drop(&mut self) {
        for host in 0..=self.count {
            for pid in
                self.list_processes(host).into_iter().flat_map(|pid| Pid::from_raw(pid as i32))
            {
                _ = kill_process(pid, Signal::KILL);
            }
            _ = Command::new("ip").args(["netns", "delete", &self.get_namespace(host)]).output();
        }
    }
}

pub fn create_shell_command(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).env("LAUNCHER", LAUNCHER);
    command
}
