//! Three test hosts that run a database recipe, installed as documented.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    thread::{self, sleep},
    time::Duration,
};

use ringleader_node::console::eprint;
use rustix::process::{Pid, kill_process};

use super::{
    client::{Client, Engine, PASSWORD, WriteResult},
    prober::ProbeLog,
};
use crate::{
    cluster::TermRecord,
    support::{
        CompletedProcess, LAUNCHER, RunningProcess, Signal, hosts::create_shell_command,
        is_running, wait_until,
    },
    testbed::Testbed,
};

pub const MEMBERS: [usize; 3] = [1, 2, 3];
const RECIPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/standing");

pub fn allocate_id() -> u64 {
    static NEXT_ID: AtomicU64 = AtomicU64::new(0);
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

/// Like [`wait_until`], for a condition that is expensive to evaluate.
pub fn poll_until<T>(description: &str, mut condition: impl FnMut() -> Option<T>) -> T {
    wait_until(description, || {
        condition().or_else(|| {
            sleep(Duration::from_millis(200));
            None
        })
    })
}

pub struct Deployment {
    pub probe_log: Arc<Mutex<ProbeLog>>,
    pub testbed: Testbed,
    pub engine: Engine,
    /// Extra environment variables for the nodes, as `NAME=value` words.
    pub variables: String,
    /// The IDs that every primary must have.
    pub required_ids: BTreeSet<u64>,
    script: String,
    user: String,
}

impl Deployment {
    /// Installs the recipe, with the user and the flags of its systemd drop-in. Starts no node.
    pub fn install(engine: Engine) -> Self {
        let name = format!("{engine:?}").to_lowercase();
        let drop_in = fs::read_to_string(format!("{RECIPES}/{name}.override.conf")).unwrap();
        let user = drop_in.lines().find_map(|line| line.strip_prefix("User=")).unwrap().to_owned();
        let mut testbed = Testbed::new(MEMBERS.len(), "");
        let root = testbed.cluster.directory.path().display().to_string();
        let flags = &drop_in[drop_in.find("--respawn").unwrap()..drop_in.find(" -- ").unwrap()];
        testbed.flags = flags.replace("\\\n", "").replace("/etc/ringleader", &root);
        let script = format!("{root}/{name}.sh");
        testbed.cluster.set_command(&format!(
            "echo $RINGLEADER_TERM $RINGLEADER_LEADER $$ >> record; exec {script} lead"
        ));
        // The database's user may be unable to read the checkout, so everything is copied.
        let key_file = testbed.key.strip_prefix("--key-file ").unwrap();
        let commands = format!(
            "cp {RECIPES}/*.sh {RECIPES}/*.conf {LAUNCHER} {root}; cp {key_file} {root}/ring.key
            echo {PASSWORD} > {root}/password; chown -R {user} {root}"
        );
        RunningProcess::spawn(create_shell_command(&commands)).wait_for_exit().assert_exit_code(0);
        let probe_log = ProbeLog::start_probers(&testbed, engine);
        let (variables, required_ids) = Default::default();
        Deployment { probe_log, testbed, engine, variables, required_ids, script, user }
    }

    /// Returns a running cluster in which every copy has 100 preloaded IDs.
    pub fn start(engine: Engine) -> Self {
        let mut deployment = Self::install(engine);
        deployment.run_action(2, "init").assert_exit_code(0);
        deployment.start_and_preload();
        deployment
    }

    pub fn start_and_preload(&mut self) {
        MEMBERS.into_iter().for_each(|id| self.start_node(id));
        if self.engine == Engine::Postgresql {
            poll_until("the table is created", || {
                let statement = "CREATE TABLE IF NOT EXISTS ids (id bigint)";
                let leader = self.testbed.cluster.read_terms().pop()?.leader;
                self.with_client(leader, |client| client.execute_sql(statement))
                    .filter(|state| state == "00000")
            });
        }
        let ids: Vec<_> = std::iter::repeat_with(allocate_id).take(100).collect();
        self.write_to_primary(&ids);
        self.wait_for_replication(&MEMBERS);
        self.required_ids.extend(ids);
    }

    pub fn get_directory(&self, id: usize) -> PathBuf {
        self.testbed.cluster.get_path(&format!("host-{id}"))
    }

    /// Starts `command_line` on host `id`, as the database's user and with the recipe's variables.
    pub fn spawn_as_user(&self, id: usize, command_line: &str) -> RunningProcess {
        let Self { user, variables, .. } = self;
        let command_line = format!(
            "setpriv --reuid {user} --regid {user} --init-groups env \
            DATABASE_HOSTS='node1.test node2.test node3.test' DATABASE_DIRECTORY={} \
            DATABASE_PASSWORD_FILE={} {variables} {command_line}",
            self.get_directory(id).display(),
            self.testbed.cluster.get_path("password").display()
        );
        self.testbed.spawn_on_host(id, &command_line)
    }

    pub fn run_action(&self, id: usize, action: &str) -> CompletedProcess {
        self.spawn_as_user(id, &format!("{} {action}", self.script)).wait_for_exit()
    }

    /// Kills the member's node if it is running, and starts a new one.
    pub fn start_node(&mut self, id: usize) {
        self.testbed.cluster.nodes.remove(&id);
        let root = self.testbed.cluster.directory.path().display();
        let flags = format!("--key-file {root}/ring.key {}", self.testbed.flags);
        let arguments = self.testbed.cluster.format_arguments(id, &flags);
        let command_line = format!("{root}/launcher {arguments} >> {root}/node-{id}.log 2>&1");
        let node = self.spawn_as_user(id, &command_line);
        self.testbed.cluster.nodes.insert(id, node);
    }

    /// Kills the processes on host `id` whose executable name is in `names`, or all of them.
    fn kill_processes(&self, id: usize, names: Option<&[&str]>) -> Vec<u32> {
        let mut pids = self.testbed.hosts.list_processes(id - 1);
        pids.retain(|pid| {
            let name = fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default();
            names.is_none_or(|names| names.contains(&name.trim()))
        });
        for pid in pids.iter().flat_map(|&pid| Pid::from_raw(pid as i32)) {
            _ = kill_process(pid, Signal::KILL);
        }
        pids
    }

    pub fn kill_server(&self, id: usize) {
        let pids = self.kill_processes(id, Some(&["redis-server", "postgres"]));
        wait_until("the server has exited", || {
            (!pids.iter().any(|&pid| is_running(pid))).then_some(())
        });
    }

    pub fn kill_host(&mut self, id: usize) {
        self.testbed.cluster.nodes.remove(&id);
        wait_until("the host has no process", || {
            self.kill_processes(id, None).is_empty().then_some(())
        });
    }

    pub fn delete_data(&self, id: usize) {
        // Rename atomically, so that no server starts on a partially deleted data directory.
        let deleted = self.testbed.cluster.get_path("deleted");
        fs::rename(self.get_directory(id).join("data"), &deleted).unwrap();
        wait_until("the data is deleted", || fs::remove_dir_all(&deleted).ok());
    }

    pub fn with_client<T: Send + 'static>(
        &self,
        id: usize,
        request: impl FnOnce(&mut Client) -> Option<T> + Send + 'static,
    ) -> Option<T> {
        let engine = self.engine;
        let connect_and_send = move || request(&mut Client::connect(engine, PASSWORD)?);
        self.testbed.spawn_thread_on(id, connect_and_send).join().unwrap()
    }

    /// Retries until a primary has accepted `ids`, and returns its term.
    fn write_to_primary(&self, ids: &[u64]) -> TermRecord {
        poll_until("a primary accepts a write", || {
            let (record, ids) = (self.testbed.cluster.read_terms().pop()?, ids.to_vec());
            let result =
                self.with_client(record.leader, move |client| client.write_ids(&ids, false));
            let expected = match self.engine {
                Engine::Redis => WriteResult::Acknowledged,
                Engine::Postgresql => WriteResult::Unreplicated,
            };
            (result? == expected).then_some(record)
        })
    }

    /// Waits until a new write reaches all `members`. Asserts that they have the required IDs, and
    /// that no two hosts have been primaries at once.
    pub fn wait_for_replication(&mut self, members: &[usize]) -> TermRecord {
        // PostgreSQL's commits are synchronous, so no fault may lose one.
        if self.engine == Engine::Postgresql {
            self.required_ids.extend(&self.probe_log.lock().unwrap().acknowledged_ids);
        }
        let mut marker: Option<(TermRecord, u64)> = None;
        let record = poll_until("a write reaches every copy", || {
            // A failover may lose the marker, so each term needs its own.
            if marker
                .is_none_or(|(record, _)| Some(record) != self.testbed.cluster.read_terms().pop())
            {
                let id = allocate_id();
                marker = Some((self.write_to_primary(&[id]), id));
            }
            let (record, marker_id) = marker?;
            for &id in members {
                let ids = self.with_client(id, Client::read_ids)?;
                ids.contains(&marker_id).then_some(())?;
                let lost_ids: Vec<_> = self.required_ids.difference(&ids).collect();
                assert!(lost_ids.is_empty(), "host {id} has lost {lost_ids:?} in {record:?}");
            }
            Some(record)
        });
        let overlap = self.probe_log.lock().unwrap().find_overlap();
        assert!(overlap.is_none(), "two primaries at once: {overlap:?}");
        record
    }

    /// Waits until `launcher status` shows `text` in the note of member `id`.
    pub fn wait_for_note(&self, id: usize, text: &str) {
        poll_until(&format!("the note of member {id} contains {text:?}"), || {
            let status = self.testbed.run_status("--json").parse_json();
            status["members"][id - 1]["note"].as_str()?.contains(text).then_some(())
        });
    }

    /// Returns the output of the node and its command, and that of the replica daemon.
    pub fn read_logs(&self, id: usize) -> [String; 2] {
        [format!("node-{id}.log"), format!("host-{id}/replica.log")]
            .map(|name| self.testbed.cluster.read_file(&name))
    }
}

impl Drop for Deployment {
    fn drop(&mut self) {
        if thread::panicking() {
            for id in MEMBERS {
                for log in self.read_logs(id) {
                    let mut lines: Vec<_> = log.lines().collect();
                    lines.retain(|line| !line.contains("waiting for WAL"));
                    let tail = lines[lines.len().saturating_sub(60)..].join("\n");
                    eprint(format_args!("---- host {id}\n{tail}"));
                }
            }
        }
        // Servers must exit before their directories are removed.
        MEMBERS.into_iter().for_each(|id| self.kill_host(id));
    }
}
