//! Integration tests of the recipes in `examples/standing`, with real cron, HAProxy, Prometheus and
//! systemd processes.

mod cron;
mod floating_address;
mod haproxy;
mod prometheus;
mod systemd;

use std::{
    fs,
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    thread::{JoinHandle, sleep},
    time::{Duration, Instant},
};

use crate::{
    cluster::{RECORDER, TermRecord},
    http::try_request,
    support::{TIMEOUT, wait_until},
    testbed::Testbed,
};

const RECIPES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/standing");

/// Copies the recipe `name` into the cluster's directory, with test hosts substituted. Returns its
/// path.
fn install_recipe(testbed: &Testbed, name: &str) -> String {
    let mut text = fs::read_to_string(format!("{RECIPES}/{name}")).unwrap();
    for (host, name) in ["alpha", "beta", "gamma"].into_iter().enumerate() {
        text = text.replace(&format!("{name}:"), &format!("{}:", testbed.hosts.get_ip(host)));
    }
    fs::write(testbed.cluster.get_path(name), text.replace("/etc/haproxy", RECIPES)).unwrap();
    testbed.cluster.get_path(name).display().to_string()
}

fn get_loopback_address(port: u16) -> SocketAddr {
    SocketAddr::from(([127, 0, 0, 1], port))
}

/// Sends `GET path` to `port` on host `id`. Returns the status code and the body.
fn send_get(testbed: &Testbed, id: usize, port: u16, path: &'static str) -> Option<(u16, String)> {
    testbed
        .spawn_thread_on(id, move || {
            try_request(get_loopback_address(port), &format!("GET {path}"), TIMEOUT)
        })
        .join()
        .unwrap()
}

struct TimedResponse {
    requested_at: Instant,
    received_at: Instant,
    /// The body, if the status was 200.
    body: Option<String>,
}

/// Requests `path` from `port` on host `id` in a loop, until `stop` is set.
fn spawn_poller(
    testbed: &Testbed,
    id: usize,
    port: u16,
    path: &'static str,
    stop: &Arc<AtomicBool>,
) -> JoinHandle<Vec<TimedResponse>> {
    let stop = stop.clone();
    testbed.spawn_thread_on(id, move || {
        let send_request = || {
            sleep(Duration::from_millis(10));
            let requested_at = Instant::now();
            let response = try_request(
                get_loopback_address(port),
                &format!("GET {path}"),
                Duration::from_secs(15),
            );
            TimedResponse {
                requested_at,
                received_at: Instant::now(),
                body: response.filter(|(status, _)| *status == 200).map(|(_, body)| body),
            }
        };
        std::iter::from_fn(|| (!stop.load(Relaxed)).then(send_request)).collect()
    })
}

/// Sets the node's command to exec `command_line`, with [`RECORDER`] as a child process.
fn set_recorded_command(testbed: &Testbed, command_line: &str) {
    testbed.cluster.set_command(&format!("({RECORDER}) &\nexec {command_line}"));
}

/// Waits until there is a leader, and every member votes and is eligible.
fn wait_until_all_eligible(testbed: &Testbed) -> TermRecord {
    wait_until("all members are eligible", || {
        let status = testbed.run_status("--json").parse_json();
        let members = status["members"].as_array().unwrap();
        members
            .iter()
            .all(|member| member["up"] == true && member["eligible"] == true)
            .then_some(())
    });
    testbed.wait_for_stable_term()
}

fn list_followers(testbed: &Testbed, leader: usize) -> Vec<usize> {
    (1..=testbed.member_count).filter(|&id| id != leader).collect()
}

/// The failovers that every recipe must survive. Unlike a `Fault`, each always ends the term.
#[derive(Clone, Copy, Debug)]
enum Failover {
    Kill,
    Partition,
    Handover,
}

impl Failover {
    const ALL: [Failover; 3] = [Failover::Kill, Failover::Partition, Failover::Handover];

    fn inject_fault(self, testbed: &mut Testbed, leader: usize) {
        let followers = list_followers(testbed, leader);
        match self {
            Failover::Kill => _ = testbed.cluster.nodes.remove(&leader),
            Failover::Partition => {
                testbed.drop_packets(&[leader], &followers);
                testbed.drop_packets(&followers, &[leader]);
            }
            // The target refuses until it has reconnected to every member after the last fault.
            Failover::Handover => {
                let result = wait_until("the handover is accepted", || {
                    Some(testbed.run_handover(followers[0]))
                        .filter(|result| !result.stderr.contains("has changed nothing"))
                });
                result.assert_exit_code(0);
            }
        }
    }

    fn repair_fault(self, testbed: &mut Testbed, old_leader: usize) {
        match self {
            Failover::Kill => testbed.start_member(old_leader),
            Failover::Partition => testbed.restore_network(1..=testbed.member_count),
            Failover::Handover => {}
        }
    }
}
