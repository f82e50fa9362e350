//! Nodes started manually, without a launcher.

use ringleader_core::algorithm::Kind;

use crate::{
    peer::{RingAddresses, start_ring},
    support::{Signal, allocate_address, run_launcher, send_signal, start_launcher},
};

#[test]
fn every_algorithm_elects_leader_on_rings_of_one_two_and_five_nodes() {
    for kind in Kind::ALL {
        for ids in [&["1"][..], &["2", "1"], &["5", "2", "8", "1", "9"]] {
            for (node, id) in start_ring(ids, &format!("-a {kind} --json")).into_iter().zip(ids) {
                let status = node.wait_for_exit().assert_exit_code(0).parse_json();
                assert_eq!(status["leader"], 1);
                assert_eq!(status["status"], if *id == "1" { "elected" } else { "not-elected" });
            }
        }
    }
}

#[test]
fn nodes_log_missing_neighbours_and_exclude_wait_from_elapsed_time() {
    let addresses = RingAddresses::new(4);
    let mut third = addresses.start_node(2, "8", "--json");
    let mut first = addresses.start_node(0, "5", "--json");
    let mut second = addresses.start_node(1, "2", "--json");
    third.wait_for_line(&format!("waiting for next at {}", addresses.0[3]));
    first.wait_for_line("waiting for prev");
    second.wait_for_line("waiting for the ring to close");
    let last_started_at = std::time::Instant::now();
    addresses
        .start_node(3, "1", "")
        .wait_for_exit()
        .assert_exit_code(0)
        .assert_stdout_contains("node 1: elected");
    let status = second
        .wait_for_exit()
        .assert_exit_code(0)
        .assert_stderr_contains("4 present: 2, 8, 1, 5")
        .parse_json();
    assert!(
        u128::from(status["elapsed_ns"].as_u64().unwrap()) < last_started_at.elapsed().as_nanos()
    );
}

#[test]
fn node_times_out_when_neighbours_never_connect() {
    RingAddresses::new(2)
        .start_node(0, "1", "--wait 50ms")
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("waited 50ms for prev");
}

#[test]
fn node_can_restart_before_roll_call() {
    let addresses = RingAddresses::new(3);
    let mut first = addresses.start_node(0, "1", "");
    let wrong_node = addresses.start_node(1, "7", "");
    first.wait_for_line("next is node 7");
    drop(wrong_node);
    first.wait_for_line("and next at");
    let _others = [addresses.start_node(1, "2", ""), addresses.start_node(2, "3", "")];
    first.wait_for_exit().assert_exit_code(0).assert_stderr_contains("3 present: 1, 2, 3");
}

#[test]
fn duplicate_identity_is_reported_and_no_node_is_elected() {
    for ids in [&["1", "1"][..], &["1", "1", "3"], &["1", "2", "1", "4"]] {
        for node in start_ring(ids, "") {
            node.wait_for_exit()
                .assert_exit_code(1)
                .assert_stdout_contains("the identity 1 appears twice");
        }
    }
}

#[test]
fn mixed_numeric_and_string_identities_are_rejected() {
    for node in start_ring(&["9", "1O", "11"], "") {
        node.wait_for_exit().assert_exit_code(1).assert_stdout_contains("1O is a name");
    }
}

#[test]
fn both_neighbours_report_configuration_mismatch() {
    for (flags, difference) in [("-a franklin", "has franklin"), ("--elect max", "has max")] {
        let addresses = RingAddresses::new(2);
        for node in [addresses.start_node(0, "1", ""), addresses.start_node(1, "2", flags)] {
            node.wait_for_exit()
                .assert_exit_code(1)
                .assert_stdout_contains("neighbours differ")
                .assert_stdout_contains(difference);
        }
    }
}

#[test]
fn node_killed_or_suspended_during_election_is_reported_by_other_nodes() {
    for (signal, expected) in
        [(Signal::KILL, "node 8 was lost"), (Signal::STOP, "node 8 is frozen")]
    {
        // Node 8 delays its messages, so the election cannot end before the signal.
        let addresses = RingAddresses::new(5);
        let mut faulty_node = addresses.start_node(0, "8", "--trace --delay 1h");
        let others = [1, 2, 3, 4]
            .map(|position| addresses.start_node(position, &position.to_string(), "--timeout 1s"));
        faulty_node.wait_for_line("sends");
        send_signal(faulty_node.pid(), signal);
        for node in others {
            node.wait_for_exit().assert_exit_code(1).assert_stdout_contains(expected);
        }
    }
}

#[test]
fn node_killed_during_roll_call_is_reported_by_other_nodes() {
    let addresses = RingAddresses::new(6);
    let mut nodes =
        [0, 1, 2, 3, 4].map(|position| addresses.start_node(position, &position.to_string(), ""));
    nodes[1..4].iter_mut().for_each(|node| _ = node.wait_for_line("the ring to close"));
    send_signal(nodes[2].pid(), Signal::KILL);
    let [a, b, _, c, d] = nodes;
    for node in [a, b, c, d] {
        node.wait_for_exit().assert_exit_code(1).assert_stdout_contains("node 2 was lost");
    }
}

#[test]
fn port_in_use_is_reported_and_reusable_after_exit() {
    let own_address = allocate_address();
    let command = format!("node --id 1 --listen {own_address} --next {own_address}");
    let listener = std::net::TcpListener::bind(own_address).unwrap();
    run_launcher(&command).assert_exit_code(1).assert_stdout_contains("already in use");
    drop(listener);
    // A process that another test is starting may hold a copy of the socket for an instant.
    crate::support::wait_until("the port is free", || {
        std::net::TcpStream::connect(own_address).err()
    });
    for _ in 0..3 {
        run_launcher(&command).assert_exit_code(0);
    }
}

#[test]
fn sigterm_is_reported_in_json_status() {
    let mut node = start_launcher(&format!(
        "node --id 1 --listen {} --next {} --json",
        allocate_address(),
        allocate_address()
    ));
    node.wait_for_line("listening");
    send_signal(node.pid(), Signal::TERM);
    let status = node.wait_for_exit().assert_exit_code(1).parse_json();
    assert_eq!([&status["status"], &status["error"]], ["failed", "stopped by SIGTERM"]);
}

#[test]
fn non_loopback_listen_requires_key() {
    let next = allocate_address();
    run_launcher(&format!("node --id 1 --listen 0.0.0.0:0 --next {next}"))
        .assert_exit_code(2)
        .assert_stderr_contains("launcher keygen");
    run_launcher("run -n 1 --listen 0.0.0.0:0")
        .assert_exit_code(2)
        .assert_stderr_contains("launcher keygen");
}

#[test]
fn faulty_program_cannot_elect_two_leaders() {
    let always_elected = r#"--program 'read start; echo "{\"type\":\"decide\",\"elected\":true}"'"#;
    let [winner, loser] = start_ring(&["1", "2"], always_elected).try_into().ok().unwrap();
    loser
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("node 2 decided wrongly: the leader should be 1");
    winner.wait_for_exit().assert_exit_code(0);
}
