//! A failover cluster on test hosts, whose links, disks and clocks can be made to fail.

use std::{
    fs,
    os::{fd::AsFd, unix::fs::FileExt},
    thread::{self, JoinHandle},
    time::Instant,
};

use tempfile::TempDir;

use crate::{
    cluster::{Cluster, TermRecord},
    support::{self, RunningProcess, Signal, create_key_flag, hosts::Hosts},
};

/// A cluster whose members are listed by host name. The two hosts after the first `member_count`
/// are name servers.
pub struct Testbed {
    pub cluster: Cluster,
    pub hosts: Hosts,
    pub member_count: usize,
    pub flags: String,
    pub key: String,
    _name_servers: Vec<RunningProcess>,
    _key_directory: TempDir,
}

/// A host whose processes and clock are paused.
pub struct PausedHost {
    id: usize,
    paused_at: Instant,
    pids: Vec<u32>,
}

impl Testbed {
    pub fn new(member_count: usize, flags: &str) -> Self {
        let (hosts, (key, _key_directory)) = (Hosts::new(member_count + 2), create_key_flag());
        let cluster = Cluster::from_addresses(
            (1..=member_count).map(|id| format!("node{id}.test:7000")).collect(),
        );
        let write_file =
            |name: &str, text: String| fs::write(cluster.get_path(name), text).unwrap();
        write_file("nsswitch.conf", "hosts: files dns\n".into());
        write_file(
            "resolv.conf",
            (member_count..member_count + 2)
                .map(|host| format!("nameserver {}\n", hosts.get_ip(host)))
                .collect(),
        );
        write_file(
            "names",
            (1..=member_count)
                .map(|id| format!("{} node{id}.test\n", hosts.get_ip(id - 1)))
                .collect(),
        );
        (1..=member_count).for_each(|id| write_file(&format!("paused-{id}"), "\0".repeat(8)));
        let start_name_server = |host| {
            let names = cluster.get_path("names");
            let dnsmasq = format!(
                "dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --local=/#/ --addn-hosts={}",
                names.display()
            );
            let mut server = hosts.spawn_command(host, &dnsmasq);
            server.wait_for_line("/names");
            server
        };
        let _name_servers = (member_count..member_count + 2).map(start_name_server).collect();
        Testbed {
            cluster,
            hosts,
            member_count,
            flags: flags.into(),
            key,
            _name_servers,
            _key_directory,
        }
    }

    /// Starts `command_line` on host `id`, with the testbed's name servers.
    pub fn spawn_on_host(&self, id: usize, command_line: &str) -> RunningProcess {
        let directory = self.cluster.directory.path().display();
        let script = format!(
            "mount --bind {directory}/resolv.conf /etc/resolv.conf
            mount --bind {directory}/nsswitch.conf /etc/nsswitch.conf
            exec {command_line}"
        );
        self.hosts.spawn_command(id - 1, &format!("sh -ec {}", shlex::try_quote(&script).unwrap()))
    }

    pub fn start_member(&mut self, id: usize) {
        self.start_with_variables(id, "");
    }

    /// Starts a member that can be [paused](Self::pause_host). It has no kernel timer.
    pub fn start_pausable(&mut self, id: usize) {
        self.start_with_variables(
            id,
            &format!("PAUSED_FILE={}", self.cluster.get_path(&format!("paused-{id}")).display()),
        );
    }

    fn start_with_variables(&mut self, id: usize, variables: &str) {
        self.cluster.nodes.remove(&id);
        let node = self.cluster.format_arguments(id, &format!("{} {}", self.key, self.flags));
        let (preload, disk_full_path) =
            (self.cluster.build_fault_injector(), self.get_disk_full_path(id));
        let command_line = format!(
            "env {preload} DISK_FULL={} {variables} $LAUNCHER {node}",
            disk_full_path.display()
        );
        self.cluster.nodes.insert(id, self.spawn_on_host(id, &command_line));
    }

    /// Returns the path of a file whose existence makes the saves of member `id` fail.
    pub fn get_disk_full_path(&self, id: usize) -> std::path::PathBuf {
        self.cluster.get_path(&format!("full-{id}"))
    }

    /// Drops all packets from `senders` to `receivers`. Host numbers start at 1.
    pub fn drop_packets(&self, receivers: &[usize], senders: &[usize]) {
        let sources: Vec<_> = senders.iter().map(|id| self.hosts.get_ip(id - 1)).collect();
        let rule = format!("ip saddr {{ {} }} drop", sources.join(", "));
        let chain = format!("chain input {{ type filter hook input priority 0; {rule}; }}");
        for id in receivers {
            self.hosts
                .spawn_command(id - 1, &format!("nft 'table ip cut {{ {chain}; }}'"))
                .wait_for_exit()
                .assert_exit_code(0);
        }
    }

    /// Drops queries to name server `server_number` (1 or 2), so that a lookup there takes 5 s.
    pub fn block_name_server(&self, server_number: usize) {
        self.drop_packets(
            &[self.member_count + server_number],
            &(1..=self.member_count).collect::<Vec<_>>(),
        );
    }

    pub fn restore_network(&self, ids: impl IntoIterator<Item = usize>) {
        for id in ids {
            self.hosts
                .spawn_command(id - 1, "nft flush ruleset")
                .wait_for_exit()
                .assert_exit_code(0);
        }
    }

    /// Stops the leader's node and watchdog, and isolates its host. The command is never resumed:
    /// mutual exclusion is not guaranteed on a paused host, so it must not append to `record`.
    pub fn pause_host(&mut self, record: TermRecord) -> PausedHost {
        let (id, pids) = (
            record.leader,
            vec![record.get_watchdog_pid(), self.cluster.node_mut(record.leader).pid()],
        );
        let paused_at = Instant::now();
        pids.iter().for_each(|&pid| support::send_signal(pid, Signal::STOP));
        for pid in self
            .hosts
            .list_processes(id - 1)
            .into_iter()
            .flat_map(|pid| rustix::process::Pid::from_raw(pid as i32))
        {
            _ = rustix::process::kill_process(pid, Signal::STOP);
        }
        _ = fs::remove_file(self.cluster.get_path("lock"));
        self.drop_packets(&[id], &(1..=self.member_count).collect::<Vec<_>>());
        PausedHost { id, paused_at, pids }
    }

    /// Resumes a host, which stays isolated until [`Self::restore_network`].
    pub fn resume_host(&mut self, PausedHost { id, paused_at, pids }: PausedHost) {
        let path = self.cluster.get_path(&format!("paused-{id}"));
        let previous_ns = u64::from_ne_bytes(fs::read(&path).unwrap().try_into().unwrap());
        let paused_ns = previous_ns + paused_at.elapsed().as_nanos() as u64;
        let file = fs::File::options().write(true).open(path).unwrap();
        file.write_all_at(&paused_ns.to_ne_bytes(), 0).unwrap();
        pids.iter().for_each(|&pid| support::send_signal(pid, Signal::CONT));
    }

    /// Runs `task` on a thread in the network namespace of host `id`. Host numbers start at 1.
    pub fn spawn_thread_on<T: Send + 'static>(
        &self,
        id: usize,
        task: impl FnOnce() -> T + Send + 'static,
    ) -> JoinHandle<T> {
        let namespace =
            fs::File::open(format!("/run/netns/{}", self.hosts.get_namespace(id - 1))).unwrap();
        thread::spawn(move || {
            rustix::thread::move_into_link_name_space(namespace.as_fd(), None).unwrap();
            task()
        })
    }

    pub fn run_handover(&self, target_id: usize) -> support::CompletedProcess {
        let file = self.cluster.get_path("ring.txt");
        self.spawn_on_host(
            1,
            &format!("$LAUNCHER handover {} --to {target_id} {}", file.display(), self.key),
        )
        .wait_for_exit()
    }

    pub fn run_status(&self, flags: &str) -> support::CompletedProcess {
        let status = self.cluster.format_status_arguments(&format!("{flags} {}", self.key));
        self.spawn_on_host(1, &format!("$LAUNCHER {status}")).wait_for_exit()
    }

    /// Waits until all members follow one leader.
    pub fn wait_for_stable_term(&self) -> TermRecord {
        self.cluster.wait_for_stable_term_with(|| self.run_status("--json"))
    }
}
