//! A client (host 0) and three hosts that run sshd, with clock offsets of several hours.

use std::fs;

use tempfile::TempDir;

use crate::support::{
    RunningProcess, Signal,
    hosts::{Hosts, create_shell_command},
    send_signal,
};

/// Host aliases defined only in the client's ssh config.
pub const ALIASES: [&str; 3] = ["alpha", "beta", "gamma"];

pub fn get_clock_offset_seconds(host: usize) -> u64 {
    7200 * host as u64
}

pub struct Cluster {
    pub sshd: Vec<RunningProcess>,
    pub hosts: Hosts,
    pub directory: TempDir,
    /// The ssh command of host 0, with any options.
    pub ssh_command: String,
}

impl Cluster {
    pub fn new() -> Self {
        let (hosts, directory) = (Hosts::new(4), tempfile::tempdir().unwrap());
        let mut cluster = Cluster { sshd: Vec::new(), hosts, directory, ssh_command: "ssh".into() };
        let directory = cluster.get_directory();
        let keygen_script =
            format!("mkdir -p /run/sshd; ssh-keygen -q -t ed25519 -N '' -f {directory}/id");
        RunningProcess::spawn(create_shell_command(&keygen_script))
            .wait_for_exit()
            .assert_exit_code(0);
        let mut client_config = String::new();
        for (host, alias) in (1..).zip(ALIASES) {
            client_config += &format!("Host {alias}\nHostName {}\n", cluster.hosts.get_ip(host));
            cluster.start_sshd(host, alias);
        }
        client_config += &format!(
            "Host *\nIdentityFile {directory}/id\nStrictHostKeyChecking no\n\
             UserKnownHostsFile /dev/null\nLogLevel ERROR\n"
        );
        cluster.write_file("ssh_config", &client_config);
        cluster
    }

    /// Starts sshd on `host`. Its `HOME` contains a space, and its login shell prints a banner.
    fn start_sshd(&mut self, host: usize, alias: &str) {
        let (directory, ip) = (self.get_directory(), self.hosts.get_ip(host));
        fs::create_dir(format!("{directory}/home of {alias}")).unwrap();
        let config = self.write_file(
            alias,
            &format!(
                "ListenAddress {ip}\nHostKey {directory}/id\nAuthorizedKeysFile {directory}/id.pub\n\
                 StrictModes no\nPidFile none\nSetEnv \"HOME={directory}/home of {alias}\"\n\
                 ForceCommand printf Welcome >&2; eval \"$SSH_ORIGINAL_COMMAND\"\n"
            ),
        );
        fs::write(format!("{directory}/home of {alias}/.bashrc"), "printf 'You have mail.'")
            .unwrap();
        let unshare = format!(
            "unshare --uts --time --monotonic {} --kill-child",
            get_clock_offset_seconds(host)
        );
        let sshd = format!("sh -c 'hostname {alias}; exec /usr/sbin/sshd -D -e -f {config}'");
        let mut sshd = self.hosts.spawn_command(host, &format!("{unshare} {sshd}"));
        sshd.wait_for_line("Server listening");
        self.sshd.push(sshd);
    }

    pub fn get_directory(&self) -> String {
        self.directory.path().display().to_string()
    }

    pub fn write_file(&self, name: &str, text: &str) -> String {
        let path = format!("{}/{name}", self.get_directory());
        fs::write(&path, text).unwrap();
        path
    }

    /// Prepends `text` to the client's ssh config, so that it overrides the existing settings.
    pub fn prepend_ssh_config(&self, text: &str) {
        let old_config = fs::read_to_string(self.directory.path().join("ssh_config")).unwrap();
        self.write_file("ssh_config", &format!("{text}\n{old_config}"));
    }

    /// Starts the launcher on host 0, with `host_file` as the content of `--hosts`.
    pub fn start_launcher(&self, host_file: &str, arguments: &str) -> RunningProcess {
        self.hosts.spawn_command(0, &self.format_command_line(host_file, arguments))
    }

    /// Like `start_launcher`, with a pseudo-terminal on which ssh could prompt.
    pub fn start_launcher_in_terminal(&self, host_file: &str, arguments: &str) -> RunningProcess {
        let script = self.write_file("launch", &self.format_command_line(host_file, arguments));
        self.hosts.spawn_command(0, &format!("script -qec 'sh {script}' /dev/null"))
    }

    fn format_command_line(&self, host_file: &str, arguments: &str) -> String {
        let (file, directory) = (self.write_file("hosts", host_file), self.get_directory());
        let ssh = format!("{} -F {directory}/ssh_config", self.ssh_command);
        format!("\"$LAUNCHER\" {arguments} --hosts {file} --ssh-command '{ssh}'")
    }

    /// Runs `command_line` in the mount and network namespaces of the sshd on `host`.
    pub fn run_on_host(&self, host: usize, command_line: &str) {
        let nsenter = format!("nsenter --target {} --mount --net", self.sshd[host - 1].pid());
        RunningProcess::spawn(create_shell_command(&format!("{nsenter} {command_line}")))
            .wait_for_exit()
            .assert_exit_code(0);
    }

    /// Sends `signal` to every process on `host`, including sshd.
    pub fn signal_all_processes(&self, host: usize, signal: Signal) {
        self.hosts.list_processes(host).into_iter().for_each(|pid| send_signal(pid, signal));
    }

    /// Returns the PIDs of the nodes and relays on `host`.
    pub fn list_launcher_pids(&self, host: usize) -> Vec<u32> {
        let is_launcher = |pid: &u32| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm"));
            name.is_ok_and(|name| name.starts_with("launcher"))
        };
        self.hosts.list_processes(host).into_iter().filter(is_launcher).collect()
    }
}
