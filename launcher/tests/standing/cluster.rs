//! A failover cluster fixture, and the `record` file that its commands append to.

use std::{collections::BTreeMap, fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{
    self, CompletedProcess, RunningProcess, Signal, hosts::create_shell_command, wait_until,
};

/// Appends the term, the leader's ID and the shell's PID to `record` in a loop. The writer is a
/// child that ignores SIGTERM, so it exits only when the whole process group is killed.
pub const RECORDER: &str = r#"
trap 'kill -9 $!; exit' TERM
(trap '' TERM; while echo $RINGLEADER_TERM $RINGLEADER_LEADER $$ >> record; do sleep 0.01; done) &
wait
"#;

/// Appends to `record` from a worker in a separate process group, whose PID is in `stray-TERM`.
pub const DETACHED_WORKER: &str = r#"
timeout 600 sh -c 'echo $$ > stray-$RINGLEADER_TERM
    while echo $RINGLEADER_TERM $RINGLEADER_LEADER $0 >> record; do sleep 0.01; done' $$ &
"#;

/// Returns a script that execs a process with `megabytes` of resident memory, which exits slowly.
pub fn format_large_command(megabytes: u64) -> String {
    format!("mkfifo pipe-$$; exec dd if=/dev/zero bs={megabytes}M count=1 status=none 1<> pipe-$$")
}

pub struct Cluster {
    pub nodes: BTreeMap<usize, RunningProcess>,
    pub addresses: Vec<String>,
    pub directory: TempDir,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TermRecord {
    pub term: u64,
    pub leader: usize,
    /// The command's PID, which is also its process group ID.
    pub command_pid: u32,
}

impl Cluster {
    /// Configures members 1 to `node_count` on loopback, without starting them.
    pub fn new(node_count: usize) -> Self {
        Cluster::from_addresses(
            (0..node_count).map(|_| support::allocate_address().to_string()).collect(),
        )
    }

    pub fn from_addresses(addresses: Vec<String>) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let cluster = Cluster { nodes: BTreeMap::new(), addresses, directory };
        cluster.write_members_file(1..=cluster.addresses.len());
        cluster.set_command(RECORDER);
        cluster
    }

    pub fn start_with_flags(node_count: usize, flags: &str) -> Self {
        let mut cluster = Cluster::new(node_count);
        (1..=node_count).for_each(|id| cluster.start_member(id, flags));
        cluster
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Rewrites the members file.
    pub fn write_members_file(&self, ids: impl IntoIterator<Item = usize>) {
        let lines = ids.into_iter().map(|id| format!("{id} {}\n", self.addresses[id - 1]));
        fs::write(self.get_path("ring.txt"), lines.collect::<String>()).unwrap();
    }

    pub fn set_command(&self, script: &str) {
        let directory = self.directory.path().display();
        fs::write(self.get_path("command.sh"), format!("cd {directory}\n{script}")).unwrap();
    }

    /// Returns the launcher arguments for member `id`.
    pub fn format_arguments(&self, id: usize, flags: &str) -> String {
        let directory = self.directory.path().display();
        let state = if flags.contains("--state-dir") {
            "".into()
        } else {
            format!("--state-dir {directory}")
        };
        format!(
            "node --id {id} --members {directory}/ring.txt {state} --json {flags} -- sh {directory}/command.sh"
        )
    }

    /// Compiles `sick_host.c`, and returns the `LD_PRELOAD` assignment that loads it.
    pub fn build_fault_injector(&self) -> String {
        let (source, library) = (self.get_path("sick_host.c"), self.get_path("sick_host.so"));
        if !library.exists() {
            fs::write(&source, include_str!("sick_host.c")).unwrap();
            let build =
                format!("cc -shared -fPIC -o {} {} -ldl", library.display(), source.display());
            RunningProcess::spawn(create_shell_command(&build)).wait_for_exit().assert_exit_code(0);
        }
        format!("LD_PRELOAD={}", library.display())
    }

    /// Starts member `id` under `prefix`, such as `env NAME=value`, without waiting for it.
    pub fn start_with_prefix(&mut self, prefix: &str, id: usize, flags: &str) {
        self.nodes.remove(&id);
        let command = create_shell_command(&format!(
            "exec {prefix} $LAUNCHER {}",
            self.format_arguments(id, flags)
        ));
        self.nodes.insert(id, RunningProcess::spawn(command));
    }

    /// Starts or restarts member `id`, and waits until it has read its files.
    pub fn start_member(&mut self, id: usize, flags: &str) {
        self.nodes.remove(&id);
        let mut node = support::start_launcher(&self.format_arguments(id, flags));
        node.wait_for_line("listening on");
        self.nodes.insert(id, node);
    }

    pub fn node_mut(&mut self, id: usize) -> &mut RunningProcess {
        self.nodes.get_mut(&id).unwrap()
    }

    pub fn send_signal(&mut self, id: usize, signal: Signal) {
        support::send_signal(self.node_mut(id).pid(), signal);
    }

    pub fn wait_for_exit(&mut self, id: usize) -> CompletedProcess {
        self.nodes.remove(&id).unwrap().wait_for_exit()
    }

    /// Parses the next line of member `id` that contains `text`.
    pub fn wait_for_event(&mut self, id: usize, text: &str) -> Value {
        serde_json::from_str(&self.node_mut(id).wait_for_line(text)).unwrap()
    }

    pub fn run_handover(&self, flags: &str) -> CompletedProcess {
        support::run_launcher(&format!("handover {} {flags}", self.get_path("ring.txt").display()))
    }

    /// Starts every member with `flags(id)`, and waits until all vote.
    pub fn start_all_members(&mut self, flags: impl Fn(usize) -> String) -> TermRecord {
        (1..=self.addresses.len()).for_each(|id| self.start_with_prefix("", id, &flags(id)));
        self.run_status("--wait-ready").assert_exit_code(0);
        self.wait_for_stable_term()
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap_or_default()
    }

    pub fn format_status_arguments(&self, flags: &str) -> String {
        format!("status {} {flags}", self.get_path("ring.txt").display())
    }

    pub fn run_status(&self, flags: &str) -> CompletedProcess {
        support::run_launcher(&self.format_status_arguments(flags))
    }

    /// Waits until a member's note in `status` contains `text`, and returns the note.
    pub fn wait_for_note(&self, id: usize, text: &str) -> String {
        wait_until(text, || {
            let status = self.run_status("--json").parse_json();
            status["members"][id - 1]["note"]
                .as_str()
                .filter(|note| note.contains(text))
                .map(Into::into)
        })
    }

    /// Returns the recorded terms. Panics if two commands overlapped or a term did not increase.
    pub fn read_terms(&self) -> Vec<TermRecord> {
        let text = fs::read_to_string(self.get_path("record")).unwrap_or_default();
        let parse_record =
            |line: &str| match line.split_whitespace().map(str::parse).collect::<Vec<_>>()[..] {
                [Ok(term), Ok(leader), Ok(pid)] => {
                    TermRecord { term, leader: leader as usize, command_pid: pid as u32 }
                }
                _ => panic!("malformed record line: {line}"),
            };
        let complete_lines = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let mut records: Vec<_> = complete_lines.map(parse_record).collect();
        records.dedup();
        assert!(
            records.is_sorted_by(|a, b| a.term < b.term),
            "terms overlap or do not increase: {records:#?}"
        );
        records
    }

    /// Waits until the latest recorded term satisfies `predicate`.
    pub fn wait_for_term(&self, predicate: impl Fn(&TermRecord) -> bool) -> TermRecord {
        wait_until("the expected term is recorded", || self.read_terms().pop().filter(&predicate))
    }

    pub fn wait_for_term_after(&self, term: u64) -> TermRecord {
        self.wait_for_term(|record| record.term > term)
    }

    /// Waits until all running members agree on a leader, and all of them vote.
    pub fn wait_for_stable_term(&self) -> TermRecord {
        self.wait_for_stable_term_with(|| self.run_status("--json"))
    }

    pub fn wait_for_stable_term_with(&self, status: impl Fn() -> CompletedProcess) -> TermRecord {
        wait_until("all members agree on the leader", || {
            let (status, record) = (status().parse_json(), self.read_terms().pop()?);
            let agreeing_members = status["members"].as_array().unwrap().iter().filter(|member| {
                member["up"] == true
                    && member["leader"] == record.leader
                    && member["term"] == record.term
            });
            (agreeing_members.count() == self.nodes.len()).then_some(record)
        })
    }

    /// Reads `last_failed_term` from the history file of member `id`. Of two eligible members, the
    /// one with the lower value wins an election.
    pub fn get_last_failed_term(&self, id: usize) -> Option<u64> {
        let history: Value =
            serde_json::from_str(&self.read_file(&format!("node-{id}.history"))).ok()?;
        history["last_failed_term"]["number"].as_u64()
    }

    pub fn has_joined(&self, id: usize) -> bool {
        let state = fs::read_to_string(self.get_path(&format!("node-{id}.json")));
        state.is_ok_and(|state| state.contains(r#""joined":true"#))
    }
}

impl TermRecord {
    pub fn get_watchdog_pid(self) -> u32 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.command_pid)).unwrap();
        stat.rsplit_once(") ").unwrap().1.split(' ').nth(1).unwrap().parse().unwrap()
    }

    /// Whether any process of the command's group still runs.
    pub fn is_running(self) -> bool {
        let stats = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path().join("stat"));
        stats.flat_map(fs::read_to_string).any(|stat| {
            let fields: Vec<_> = stat.rsplit(") ").next().unwrap().split(' ').collect();
            fields[0] != "Z" && fields.get(2) == Some(&&*self.command_pid.to_string())
        })
    }
}
