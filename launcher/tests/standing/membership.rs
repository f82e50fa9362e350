//! Lost state files, membership changes, and two processes with the same identity.

use std::fs;

use crate::{
    cluster::Cluster,
    support::{self, run_launcher},
};

const JOIN_ALL_MESSAGE: &str = "it must contact every member before it votes";

#[test]
fn member_with_lost_state_file_votes_only_after_contacting_all_members() {
    let mut cluster = Cluster::start_with_flags(3, "");
    cluster.wait_for_stable_term();
    // Only members 1 and 2 will record the next term.
    cluster.nodes.clear();
    let before = cluster.read_terms().pop().unwrap();
    (1..=2).for_each(|id| cluster.start_member(id, ""));
    cluster.wait_for_term_after(before.term);
    cluster.nodes.clear();
    let last = cluster.read_terms().pop().unwrap();

    fs::remove_file(cluster.get_path("node-2.json")).unwrap();
    (2..=3).for_each(|id| cluster.start_member(id, ""));
    cluster.node_mut(2).wait_for_line(&format!("{JOIN_ALL_MESSAGE}, and cannot reach 1"));
    cluster.node_mut(3).wait_for_line("2 cannot vote yet");
    assert_eq!(cluster.read_terms().pop(), Some(last));
    cluster.start_member(1, "");
    cluster.wait_for_term_after(last.term);
}

#[test]
fn cluster_grows_from_three_to_five_members_and_term_increases() {
    let mut cluster = Cluster::new(5);
    cluster.write_members_file(1..=3);
    (1..=3).for_each(|id| cluster.start_member(id, ""));
    cluster.wait_for_stable_term();

    cluster.write_members_file(1..=5);
    cluster.nodes.remove(&3);
    run_launcher(&cluster.format_arguments(3, ""))
        .assert_exit_code(2)
        .assert_stderr_contains("another member list")
        .assert_stderr_contains("--reconfigure");
    (3..=5).for_each(|id| cluster.start_member(id, "--reconfigure"));
    // {1, 2} is now a majority of the old membership, and {3, 4, 5} of the new membership.
    cluster.node_mut(4).wait_for_line(&format!(
        "{JOIN_ALL_MESSAGE}, and cannot connect to 1, 2 (it refused us: the member lists differ)"
    ));
    cluster.node_mut(1).wait_for_line("the member lists differ");
    let old = cluster.wait_for_term(|record| record.leader < 3);

    (1..=2).for_each(|id| cluster.start_member(id, "--reconfigure"));
    cluster.wait_for_term_after(old.term);
    cluster.wait_for_stable_term();

    cluster.nodes.clear();
    cluster.write_members_file(1..=2);
    run_launcher(&cluster.format_arguments(1, "--reconfigure"))
        .assert_exit_code(2)
        .assert_stderr_contains("drops or moves 3, 4, 5");
}

#[test]
fn second_process_with_same_identity_is_rejected() {
    let mut cluster = Cluster::start_with_flags(3, "");
    cluster.wait_for_stable_term();
    run_launcher(&cluster.format_arguments(1, ""))
        .assert_exit_code(2)
        .assert_stderr_contains("node 1 is already running");

    let other_directory = cluster.get_path("elsewhere");
    fs::create_dir(&other_directory).unwrap();
    fs::copy(cluster.get_path("node-1.json"), other_directory.join("node-1.json")).unwrap();
    let state_flag = format!("--state-dir {}", other_directory.display());
    run_launcher(&cluster.format_arguments(1, &state_flag))
        .assert_exit_code(1)
        .assert_stderr_contains("the port is already in use");

    let flags = format!("{state_flag} --preempt --listen {}", support::allocate_address());
    let mut duplicate = support::start_launcher(&cluster.format_arguments(1, &flags));
    duplicate.wait_for_line("another process is node 1");
    cluster.node_mut(2).wait_for_line("another process is node 1");
    duplicate.wait_for_line("no majority");
    cluster.wait_for_stable_term();
}

#[test]
fn both_members_report_configuration_mismatch() {
    for (flags, difference) in [
        ("--lease 1s", "the leases differ"),
        ("-a franklin", "the algorithms differ"),
        ("--elect max", "the values of --elect differ"),
        ("--ring other", "the ring names differ"),
    ] {
        let mut cluster = Cluster::new(2);
        cluster.start_member(1, "");
        cluster.start_member(2, flags);
        (1..=2).for_each(|id| _ = cluster.node_mut(id).wait_for_line(difference));
    }
}

#[test]
fn reconfiguration_with_wrong_addresses_can_be_corrected_or_reverted() {
    let mut cluster = Cluster::new(3);
    cluster.write_members_file([1]);
    cluster.start_member(1, "");
    let mut last = cluster.wait_for_stable_term();
    let wrong_members = format!(
        "1 {}\n2 {}\n3 {}",
        cluster.addresses[0],
        support::allocate_address(),
        support::allocate_address()
    );
    for correct_ids in [1..=1, 1..=3] {
        fs::write(cluster.get_path("ring.txt"), &wrong_members).unwrap();
        cluster.start_member(1, "--reconfigure");
        // The other members listen on their correct addresses, and can dial member 1.
        for id in 2..=3 {
            cluster.start_member(id, &format!("--listen {}", cluster.addresses[id - 1]));
        }
        let line = cluster.node_mut(1).wait_for_line("cannot reach 2, 3 at 127.");
        assert!(line.contains("or correct the list. To undo the change"), "{line}");
        cluster.node_mut(2).wait_for_line(JOIN_ALL_MESSAGE);
        cluster.nodes.clear();
        cluster.write_members_file(correct_ids.clone());
        correct_ids.for_each(|id| cluster.start_member(id, "--reconfigure"));
        last = cluster.wait_for_term_after(last.term);
    }
}

#[test]
fn lease_duration_change_with_member_down_can_be_reverted() {
    let mut cluster = Cluster::start_with_flags(3, "");
    cluster.wait_for_stable_term();
    cluster.nodes.clear();
    let before = cluster.read_terms().pop().unwrap();
    (1..=2).for_each(|id| cluster.start_member(id, "--lease 600ms --reconfigure"));
    (1..=2).for_each(|id| _ = cluster.node_mut(id).wait_for_line(JOIN_ALL_MESSAGE));
    (1..=2).for_each(|id| cluster.start_member(id, "--reconfigure"));
    cluster.wait_for_term_after(before.term);
}

#[test]
fn permanently_lost_majority_can_be_retired() {
    let mut cluster = Cluster::start_with_flags(3, "");
    cluster.wait_for_stable_term();
    cluster.nodes.clear();
    let before = cluster.read_terms().pop().unwrap();
    cluster.write_members_file([3]);
    run_launcher(&cluster.format_arguments(3, "--reconfigure"))
        .assert_exit_code(2)
        .assert_stderr_contains("add --retired 1,2");
    cluster.start_member(3, "--reconfigure --retired 1,2");
    cluster.wait_for_term_after(before.term + 1000);
}

#[test]
fn stale_reconfigure_flag_accepts_no_later_change() {
    let mut cluster = Cluster::start_with_flags(1, "");
    let first_term = cluster.wait_for_stable_term().term;
    cluster.start_member(1, "--reconfigure --lease 700ms");
    let term = cluster.wait_for_term_after(first_term).term;
    cluster.nodes.clear();
    let flags = "--reconfigure --lease 800ms";
    run_launcher(&cluster.format_arguments(1, flags))
        .assert_exit_code(2)
        .assert_stderr_contains("--reconfigure has expired");
    cluster.start_member(1, "--lease 700ms");
    cluster.start_member(1, flags);
    cluster.wait_for_term_after(term);
}
