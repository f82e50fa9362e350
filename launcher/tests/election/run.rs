//! Tests of `launcher run` with local processes: results, ring orders and injected delays.

use ringleader_core::algorithm::Kind;
use serde_json::json;

use crate::support::{get_node_column, run_launcher};

#[test]
fn run_prints_verified_table_in_ring_order() {
    let output = run_launcher("run --ids 5,2,8,1,9 -a franklin")
        .assert_exit_code(0)
        .assert_stdout_contains("leader    1 (verified)");
    let count_rows: Vec<Vec<_>> =
        output.stdout.lines().skip(2).take(6).map(|row| row.split_whitespace().collect()).collect();
    assert_eq!(count_rows[0], ["identity", "status", "leader", "sent", "received"]);
    assert_eq!(count_rows[1], ["5", "not-elected", "1", "6", "6"]);
    assert_eq!(count_rows[4], ["1", "elected", "1", "6", "6"]);
    output.assert_stdout_contains("messages  30 (for n = 5: best 20, mean 26.7, worst 30)");
}

#[test]
fn every_algorithm_elects_leader_on_rings_of_one_two_and_more_nodes() {
    for kind in Kind::ALL {
        for node_count in [1, 2, 3, 17] {
            for (elect, leader) in [("min", 1), ("max", node_count)] {
                let result =
                    run_launcher(&format!("run -n {node_count} -a {kind} --elect {elect} --json"))
                        .assert_exit_code(0)
                        .parse_json();
                assert_eq!(
                    get_node_column(&result, "leader"),
                    vec![json!(leader); node_count],
                    "{result}"
                );
                let pids: std::collections::HashSet<_> =
                    get_node_column(&result, "pid").into_iter().collect();
                assert_eq!(pids.len(), node_count);
            }
        }
    }
}

#[test]
fn real_and_simulated_runs_have_expected_message_counts() {
    for mode_flag in ["", "--simulate"] {
        let result = run_launcher(&format!("run --ids 1,5,3,6,2,7,4,8 {mode_flag} --json"))
            .assert_exit_code(0)
            .parse_json();
        assert_eq!((&result["messages"], &result["hops"]), (&json!(28), &json!(16)));
        assert_eq!(get_node_column(&result, "sent"), [2, 3, 3, 4, 3, 4, 4, 5]);
    }
}

#[test]
fn hop_count_is_independent_of_real_timing() {
    let ring = "-n 32 --seed 3 -a hirschberg-sinclair";
    for mode_flag in ["", "--simulate"] {
        let result = run_launcher(&format!("run {ring} {mode_flag} --json"))
            .assert_exit_code(0)
            .parse_json();
        assert_eq!(result["hops"], 126);
        assert_eq!(result["hops_depend_on_timing"], false);
        let max_hops =
            get_node_column(&result, "hops").iter().map(|hops| hops.as_u64()).max().unwrap();
        assert_eq!(result["observed_hops"].as_u64(), max_hops);
    }
    run_launcher(&format!("run {ring}"))
        .assert_exit_code(0)
        .assert_stdout_contains("hops      126");

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("times.csv");
    let flags = format!("--rings 1 --runs 3 --warmup 0 --json --csv {}", path.display());
    let results = run_launcher(&format!("bench {ring} {flags}")).assert_exit_code(0).parse_json();
    assert_eq!(results["results"][0]["hops"], 126.0);
    let csv = std::fs::read_to_string(path).unwrap();
    let hops: Vec<_> = csv.lines().map(|row| row.split(',').nth(6).unwrap()).collect();
    assert_eq!(hops, ["hops", "126", "126", "126"]);
}

#[test]
fn identities_preserve_type_and_full_range() {
    let get_leader = |flags: &str| {
        run_launcher(&format!("run {flags} --json")).assert_exit_code(0).parse_json()["leader"]
            .clone()
    };
    let extreme_ids = "18446744073709551615,-9223372036854775808,10,9";
    assert_eq!(get_leader(&format!("--ids {extreme_ids}")), json!(i64::MIN));
    assert_eq!(get_leader(&format!("--ids {extreme_ids} --elect max")), json!(u64::MAX));
    assert_eq!(get_leader("--ids node9,node10,élu"), json!("node10"));
}

#[test]
fn seed_determines_ring_order() {
    let result =
        run_launcher("run -n 8 --seed 7 --simulate --json").assert_exit_code(0).parse_json();
    assert_eq!(get_node_column(&result, "id"), [6, 1, 7, 3, 4, 5, 8, 2]);
}

#[test]
fn best_and_worst_ring_orders_reach_message_bounds_for_elect_min_and_max() {
    for (order, messages) in [("best", 47), ("worst", 152)] {
        for elect in ["min", "max"] {
            let flags = format!("run -n 16 --order {order} --elect {elect} --simulate --json");
            assert_eq!(run_launcher(&flags).assert_exit_code(0).parse_json()["messages"], messages);
        }
    }
}

#[test]
fn large_ring_is_summarized_unless_full_is_set() {
    let count_rows =
        |flags| run_launcher(flags).assert_exit_code(0).stdout.matches("not-elected").count();
    assert_eq!(count_rows("run -n 100 --simulate"), 1);
    assert_eq!(count_rows("run -n 100 --simulate --full"), 99);
}

#[test]
fn delay_applies_per_hop_and_is_included_in_prediction() {
    let result =
        run_launcher("run -n 6 -a lelann --delay 20ms --json").assert_exit_code(0).parse_json();
    let to_u64 = |value: &serde_json::Value| value.as_u64().unwrap();
    assert!(to_u64(&result["election_ns"]) >= 6 * 20_000_000, "{result}");
    let links = result["links"].as_array().unwrap();
    // The prediction adds the measured link latency, unless the nodes subtract it from the delay.
    let real_ns: u64 = links.iter().map(|link| to_u64(&link["round_trip_ns"]) / 2).sum();
    let is_near = |ns: u64| to_u64(&result["predicted_ns"]).abs_diff(6 * 20_000_000 + ns) < 1000;
    assert!(is_near(0) || is_near(real_ns), "{result}");

    let starts = get_node_column(&result, "started_ns");
    let starts = || starts.iter().map(to_u64);
    assert_eq!(result["start_skew_ns"], starts().max().unwrap() - starts().min().unwrap());
    assert_eq!([&result["uncertainty_ns"], &result["started_in_turn"]], [0, 0]);
}

#[test]
fn jitter_preserves_message_order() {
    run_launcher("run -n 12 -a lelann --jitter 5ms")
        .assert_exit_code(0)
        .assert_stdout_contains("1 (verified)");
}

#[test]
fn oversubscribed_nodes_are_pinned_unless_machine_is_busy_or_no_pin_is_set() {
    let node_count = 2 * std::thread::available_parallelism().unwrap().get().max(64);
    let get_machine = |flag| {
        run_launcher(&format!("run -n {node_count} {flag} --json")).assert_exit_code(0).parse_json()
            ["machines"][0]
            .clone()
    };
    let (tuned, unpinned) = (get_machine(""), get_machine("--no-pin"));
    assert_ne!(tuned["pinned"], tuned["busy"]);
    assert_eq!([&unpinned["pinned"], &unpinned["batch"]], [false; 2]);
}
