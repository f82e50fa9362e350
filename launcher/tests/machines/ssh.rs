//! Tests that `--hosts` starts nodes through real ssh servers, and reports their failures.

use serde_json::Value;

use crate::{
    CORE_ALGORITHMS,
    cluster::{ALIASES, Cluster, get_clock_offset_seconds},
    support::{
        LAUNCHER, RunningProcess, Signal, get_node_column, is_linked, send_signal, wait_until,
    },
};

const ALL_HOSTS: &str = "alpha\nbeta\ngamma\n";

fn get_addresses(result: &Value) -> Vec<String> {
    get_node_column(result, "address")
        .iter()
        .map(|address| address.as_str().unwrap().into())
        .collect()
}

#[test]
#[ignore = "needs root and sshd"]
fn every_algorithm_runs_on_150_nodes_with_one_connection_and_copy_per_host() {
    let cluster = Cluster::new();
    for (index, algorithm) in CORE_ALGORITHMS.iter().enumerate() {
        let output = cluster
            .start_launcher(ALL_HOSTS, &format!("run -n 150 -a {algorithm} --json"))
            .wait_for_exit()
            .assert_exit_code(0);
        assert_eq!(output.stderr.matches("copying").count(), if index == 0 { 3 } else { 0 });
        assert_eq!(
            get_node_column(&output.parse_json(), "host"),
            ALIASES.map(|alias| [alias; 50]).concat()
        );
        assert_eq!(output.parse_json()["encrypted"], true);
    }
    for sshd in cluster.sshd {
        send_signal(sshd.pid(), Signal::KILL);
        assert_eq!(sshd.wait_for_exit().stderr.matches("Accepted publickey").count(), 3);
    }
}

#[test]
#[ignore = "needs root and sshd"]
fn host_file_and_flags_select_hosts_networks_and_ports() {
    let cluster = Cluster::new();
    let run_launcher = |file, flags| {
        cluster
            .start_launcher(file, &format!("run {flags} --json"))
            .wait_for_exit()
            .assert_exit_code(0)
            .parse_json()
    };
    let get_hosts = |result| get_node_column(&result, "host");
    assert_eq!(
        get_hosts(run_launcher("gamma slots=2\nroot@alpha", "")),
        ["gamma", "gamma", "root@alpha"]
    );
    assert_eq!(
        get_hosts(run_launcher("alpha:2\nbeta:2", "--round-robin")),
        ["alpha", "beta", "alpha", "beta"]
    );
    let result = run_launcher("alpha\nbeta address=fd77::3", "--network 10.88.0.0/24 --ports 7000");
    assert_eq!(get_addresses(&result), ["10.88.0.2:7000", "[fd77::3]:7000"]);
    let output = cluster
        .start_launcher(ALL_HOSTS, "run --network fd99::/64")
        .wait_for_exit()
        .assert_exit_code(1);
    output.assert_stderr_contains("no address in fd99::/64");
}

#[test]
#[ignore = "needs root and sshd"]
fn shortest_arrangement_keeps_nodes_of_each_host_adjacent() {
    let (cluster, file) = (Cluster::new(), format!("{ALL_HOSTS}root@alpha address=10.88.0.2"));
    let result = cluster
        .start_launcher(&file, "run -n 8 --arrange shortest --json")
        .wait_for_exit()
        .assert_exit_code(0)
        .parse_json();
    let hosts = get_node_column(&result, "host");
    assert!(hosts.chunks(2).all(|block| block[0] == block[1]), "{hosts:?}");
    assert_eq!(result["arrange"], "shortest");
}

#[test]
#[ignore = "needs root and sshd"]
fn host_file_formats_of_other_tools_are_supported() {
    let cluster = Cluster::new();
    // These defaults fail, so a connection succeeds only with the host file's user and port.
    cluster.prepend_ssh_config("Host 10.77.0.*\nUser nobody\nPort 1");
    let get_hosts = |file| {
        get_node_column(
            &cluster
                .start_launcher(file, "run --json")
                .wait_for_exit()
                .assert_exit_code(0)
                .parse_json(),
            "host",
        )
    };
    let inventory = "[workers]\n10.77.0.[2:3]\n[db]\nstore ansible_host=10.77.0.4\n10.77.0.2\n\
        [site:children]\nworkers\ndb\n[site:vars]\nansible_user=root\nansible_port=22";
    assert_eq!(get_hosts(inventory), ["10.77.0.2", "10.77.0.3", "store"]);
    assert_eq!(get_hosts("10.77.0.[2-3]:22 root"), ["root@10.77.0.2:22", "root@10.77.0.3:22"]);
    assert_eq!(get_hosts("alpha max_slots=2\nbeta:1 binding=none"), ["alpha", "alpha", "beta"]);
}

#[test]
#[ignore = "needs root and sshd"]
fn unusable_host_is_reported_with_ssh_error() {
    let mut cluster = Cluster::new();
    let run_launcher = |cluster: &Cluster, file| {
        cluster.start_launcher(file, "run").wait_for_exit().assert_exit_code(1)
    };
    run_launcher(&cluster, "alpha\nnobody@beta").assert_stderr_contains("host nobody@beta");
    cluster.write_file("id.pub", "");
    run_launcher(&cluster, "beta")
        .assert_stderr_contains("host beta")
        .assert_stderr_contains("Permission denied");
    cluster.sshd.clear();
    wait_until("sshd has exited", || cluster.hosts.list_processes(3).is_empty().then_some(()));
    run_launcher(&cluster, "gamma")
        .assert_stderr_contains("host gamma")
        .assert_stderr_contains("Connection refused");
    wait_until("the remaining nodes have exited", || {
        cluster.list_launcher_pids(1).is_empty().then_some(())
    });
}

#[test]
#[ignore = "needs root and sshd"]
fn exec_failure_of_copied_launcher_suggests_remote_bin_flag() {
    let cluster = Cluster::new();
    cluster.start_launcher("alpha", "run").wait_for_exit().assert_exit_code(0);
    let home = cluster.directory.path().join("home of alpha");
    let copy = home.join(".cache/ringleader").read_dir().unwrap().next().unwrap().unwrap();
    std::fs::write(copy.path(), b"\x7fELF for another processor\0").unwrap();
    cluster
        .start_launcher("alpha", "run")
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("Exec format error")
        .assert_stderr_contains("--remote-bin");

    std::os::unix::fs::symlink(LAUNCHER, home.join("my launcher")).unwrap();
    cluster
        .start_launcher("alpha", "run -n 3 --remote-bin '~/my launcher'")
        .wait_for_exit()
        .assert_exit_code(0);
}

#[test]
#[ignore = "needs root, sshd and Python"]
fn program_runs_in_same_directory_on_every_host() {
    let program = "--program 'cd ../examples/python && /usr/bin/python3 -B lelann.py'";
    let cluster = Cluster::new();
    let output =
        cluster.start_launcher(ALL_HOSTS, &format!("run -n 6 {program} --json")).wait_for_exit();
    assert_eq!(output.assert_exit_code(0).parse_json()["messages"], 36);
}

fn start_endless_election(cluster: &Cluster) -> RunningProcess {
    let launcher = cluster.start_launcher(ALL_HOSTS, "run -n 6 --delay 1h");
    let has_linked_nodes =
        |host| cluster.list_launcher_pids(host).into_iter().filter(is_linked).count() == 2;
    wait_until("the nodes are linked", || (1..=3).all(has_linked_nodes).then_some(()));
    launcher
}

#[test]
#[ignore = "needs root and sshd"]
fn nodes_exit_when_launcher_or_connection_is_killed() {
    let cluster = Cluster::new();
    let check_all_exited =
        || (1..=3).all(|host| cluster.list_launcher_pids(host).is_empty()).then_some(());
    for signal in [Signal::INT, Signal::KILL] {
        let launcher = start_endless_election(&cluster);
        send_signal(launcher.pid(), signal);
        wait_until("the nodes have exited", check_all_exited);
    }
    let launcher = start_endless_election(&cluster);
    let ssh = cluster.hosts.list_processes(0).into_iter().find(|&pid| pid != launcher.pid());
    send_signal(ssh.unwrap(), Signal::KILL);
    launcher
        .wait_for_exit()
        .assert_exit_code(1)
        .assert_stderr_contains("was lost with the connection to");
    wait_until("the nodes have exited", check_all_exited);
}

#[test]
#[ignore = "needs root and sshd"]
fn election_time_is_within_uncertainty_despite_clock_offsets() {
    let cluster = Cluster::new();
    for flags in ["", "--delay 500us", "--delay 5ms --round-robin"] {
        let result = cluster
            .start_launcher(ALL_HOSTS, &format!("run -n 16 {flags} --json"))
            .wait_for_exit()
            .assert_exit_code(0)
            .parse_json();
        let get_true_instants = |field| {
            let subtract_offset = |(local_ns, host): (Value, Value)| {
                let host = 1 + ALIASES.iter().position(|alias| host == *alias).unwrap();
                (local_ns.as_u64().unwrap() - get_clock_offset_seconds(host) * 1_000_000_000, host)
            };
            get_node_column(&result, field)
                .into_iter()
                .zip(get_node_column(&result, "host"))
                .map(subtract_offset)
        };
        let (started_ns, first_host) = get_true_instants("started_ns").min().unwrap();
        let (decided_ns, last_host) = get_true_instants("decided_ns").max().unwrap();
        let true_ns = decided_ns - started_ns;
        let [election_ns, uncertainty_ns] =
            ["election_ns", "uncertainty_ns"].map(|field| result[field].as_u64().unwrap());
        // The uncertainty can be 0 only if the start and end timestamps come from one clock.
        assert!(uncertainty_ns > 0 || first_host == last_host, "{result}");
        assert!(election_ns.abs_diff(true_ns) <= uncertainty_ns, "{true_ns}: {result}");
    }
}
