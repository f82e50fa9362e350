//! `launcher run --listen`, with nodes that run `node --join`.

use std::{
    net::SocketAddr,
    time::{Duration, Instant},
};

use crate::support::{
    RunningProcess, Signal, allocate_address, create_key_flag, get_node_column, run_launcher,
    send_signal, start_launcher,
};

fn start_listening_launcher(flags: &str) -> (SocketAddr, RunningProcess) {
    let address = allocate_address();
    let mut launcher = start_launcher(&format!("run --listen {address} {flags}"));
    launcher.wait_for_line("waiting for");
    (address, launcher)
}

fn start_joining_node(launcher: SocketAddr, flags: &str) -> RunningProcess {
    start_launcher(&format!("node --join {launcher} {flags}"))
}

/// Starts a launcher and nodes 1, 2, ... `next[index]` is the position of each node's successor.
fn start_topology(next: &[usize]) -> (RunningProcess, Vec<RunningProcess>) {
    let (address, launcher) = start_listening_launcher(&format!("-n {} --json", next.len()));
    let node_addresses: Vec<_> = next.iter().map(|_| allocate_address()).collect();
    let start_node = |(index, &next): (usize, &usize)| {
        start_joining_node(
            address,
            &format!(
                "--id {} --listen {} --next {}",
                index + 1,
                node_addresses[index],
                node_addresses[next]
            ),
        )
    };
    (launcher, next.iter().enumerate().map(start_node).collect())
}

#[test]
fn nodes_can_start_before_launcher_and_are_assigned_identities() {
    let address = allocate_address();
    let mut nodes = [(); 3].map(|()| start_joining_node(address, "--json"));
    nodes[0].wait_for_line("waiting for the launcher");
    let output = run_launcher(&format!("run --ids 7,3,9 -a franklin --listen {address} --json"))
        .assert_exit_code(0);
    assert_eq!(
        get_node_column(&output.assert_stderr_contains("3 of 3").parse_json(), "id"),
        [7, 3, 9]
    );
    for node in nodes {
        assert_eq!(node.wait_for_exit().assert_exit_code(0).parse_json()["leader"], 3);
    }
}

#[test]
fn nodes_can_specify_identities_and_neighbours() {
    let (launcher, _nodes) = start_topology(&[2, 0, 3, 1]);
    let mut ids = get_node_column(&launcher.wait_for_exit().assert_exit_code(0).parse_json(), "id");
    let first = ids.iter().position(|id| id == 1).unwrap();
    ids.rotate_left(first);
    assert_eq!(ids, [1, 3, 4, 2]);
}

#[test]
fn non_ring_topology_is_reported() {
    let (launcher, _nodes) = start_topology(&[1, 0, 3, 2]);
    launcher
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("more than one ring")
        .assert_stdout_contains("node 3 -> node 4");
    let (launcher, nodes) = start_topology(&[1, 2, 1]);
    launcher
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("node 1 -> node 2")
        .assert_stdout_contains("node 3 -> node 2");
    nodes.into_iter().for_each(|node| _ = node.wait_for_exit().assert_exit_code(1));
}

#[test]
fn duplicate_identity_is_reported() {
    let (address, launcher) = start_listening_launcher("-n 2");
    let message = "the identity 4 appears twice";
    for node in [(); 2].map(|()| start_joining_node(address, "--id 4")) {
        node.wait_for_exit().assert_exit_code(1).assert_stdout_contains(message);
    }
    launcher.wait_for_exit().assert_exit_code(1).assert_stderr_contains(message);
}

#[test]
fn node_without_identity_is_assigned_name_in_named_ring() {
    let (address, launcher) = start_listening_launcher("-n 2 --order ascending");
    let _nodes = [start_joining_node(address, "--id Zoé"), start_joining_node(address, "")];
    launcher
        .wait_for_exit()
        .assert_exit_code(0)
        .assert_stderr_contains("joined: node Zoé on")
        .assert_stdout_contains("node1 ");
}

#[test]
fn node_from_another_run_is_rejected_during_election() {
    let ((address, _launcher), own_address) =
        (start_listening_launcher("-n 1 --delay 1h"), allocate_address());
    let mut node = start_joining_node(address, &format!("--listen {own_address} --trace"));
    node.wait_for_line("sends");
    run_launcher(&format!("node --id 0 --listen {} --next {own_address}", allocate_address()))
        .assert_exit_code(1)
        .assert_stdout_contains("another run");
}

#[test]
fn wrong_key_is_rejected_and_disconnected_node_is_replaced() {
    let ((key, _key_directory), (other_key, _other_key_directory)) =
        (create_key_flag(), create_key_flag());
    let (address, mut launcher) = start_listening_launcher(&format!("-n 2 {key}"));
    start_joining_node(address, "")
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("it needs a key");
    start_joining_node(address, &other_key)
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("its key is not the same");
    let leaving_node = start_joining_node(address, &key);
    launcher.wait_for_line("1 of 2");
    drop(leaving_node);
    launcher.wait_for_line("left: ");
    let _nodes = [start_joining_node(address, &key), start_joining_node(address, &key)];
    launcher.wait_for_exit().assert_exit_code(0).assert_stdout_contains("encrypted");
}

#[test]
fn join_timeout_reports_node_count() {
    start_listening_launcher("-n 3 --wait 100ms")
        .1
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("only 0 of 3 nodes joined");
}

#[test]
fn nodes_exit_when_launcher_is_killed() {
    let (address, launcher) = start_listening_launcher("-n 2 --delay 1h");
    let mut nodes =
        [start_joining_node(address, "--trace"), start_joining_node(address, "--trace")];
    nodes[0].wait_for_line("sends");
    send_signal(launcher.pid(), Signal::KILL);
    nodes.into_iter().for_each(|node| _ = node.wait_for_exit().assert_exit_code(1));
}

#[test]
fn node_rejects_program_sent_by_launcher() {
    let directory = tempfile::tempdir().unwrap();
    let marker = directory.path().join("ran");
    let (address, launcher) =
        start_listening_launcher(&format!("-n 1 --program 'touch {}'", marker.display()));
    start_joining_node(address, "").wait_for_exit().assert_exit_code(1);
    launcher
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("from its own command line only");
    assert!(!marker.exists());
}

#[test]
#[ignore = "waits 30 s"]
fn nodes_exit_when_launcher_is_stopped() {
    let (address, mut waiting_launcher) = start_listening_launcher("-n 2");
    let early_node = start_joining_node(address, "");
    waiting_launcher.wait_for_line("1 of 2");
    let (address, electing_launcher) = start_listening_launcher("-n 2 --delay 1h");
    let [mut first, second] =
        [start_joining_node(address, "--trace"), start_joining_node(address, "--trace")];
    first.wait_for_line("sends");

    send_signal(waiting_launcher.pid(), Signal::STOP);
    send_signal(electing_launcher.pid(), Signal::STOP);
    let stopped_at = Instant::now();
    for node in [early_node, first, second] {
        node.wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains("the launcher was lost: it has been silent for 30s");
    }
    assert!(stopped_at.elapsed() < Duration::from_secs(35));
}

#[test]
#[ignore = "waits 35 s"]
fn nodes_stay_connected_during_long_wait_or_election() {
    let (waiting_address, mut waiting_launcher) = start_listening_launcher("-n 2");
    let early_node = start_joining_node(waiting_address, "");
    waiting_launcher.wait_for_line("1 of 2");

    // This election's duration also sets how long `early_node` waits.
    let (address, electing_launcher) = start_listening_launcher("-n 1 -a lelann --delay 35s");
    for process in [start_joining_node(address, ""), electing_launcher] {
        process.wait_for_exit().assert_exit_code(0);
    }
    for process in [start_joining_node(waiting_address, ""), early_node, waiting_launcher] {
        process.wait_for_exit().assert_exit_code(0);
    }
}
