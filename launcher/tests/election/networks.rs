//! Tests of latency tables, `--arrange shortest` and busy polling.

use serde_json::Value;

use crate::support::{allocate_address, get_node_column, run_launcher, start_launcher};

const LATENCY_TABLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/ibm-cloud-rtt.csv");

fn run_with_latency_table(flags: &str) -> Value {
    run_launcher(&format!("run --latency '{LATENCY_TABLE}' --json {flags}"))
        .assert_exit_code(0)
        .parse_json()
}

fn get_predicted_ms(result: &Value) -> f64 {
    (result["predicted_ns"].as_f64().unwrap() / 1e5).round() / 10.0
}

#[test]
fn predictions_use_asymmetric_latencies() {
    // These times come from a separate simulator.
    for (algorithm, expected_ms) in [
        ("lelann", 564.5),
        ("chang-roberts", 1129.0),
        ("franklin", 1769.0),
        ("franklin-concurrent", 880.0),
    ] {
        let result = run_with_latency_table(&format!(
            "--simulate --ids 5,2,8,1,9,3,10,4,7,6 -a {algorithm}"
        ));
        assert_eq!(get_predicted_ms(&result), expected_ms, "{algorithm}");
    }
}

#[test]
fn shortest_arrangement_reorders_sites_but_not_identities() {
    let result =
        run_with_latency_table("--simulate -a lelann -n 20 --order ascending --arrange shortest");
    assert_eq!(get_predicted_ms(&result), 470.5);
    assert_eq!(get_node_column(&result, "id"), (1..=20).collect::<Vec<_>>());
    assert!(get_node_column(&result, "site").chunks(2).all(|block| block[0] == block[1]));
    run_launcher("run -n 4 --arrange shortest")
        .assert_exit_code(2)
        .assert_stderr_contains("needs distances");
}

#[test]
fn latency_table_accepts_unnamed_matrix_and_sparse_long_form() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (text, sites, circuit_ms) in [
        ("0,70,140\n70,0,90\n140,90,0", &["1", "2", "3"][..], 150.0),
        ("from,to,rtt_ms\nA,B,10\nB,C,20\nC,D,30\nD,A,40", &["A", "B", "C", "D"], 50.0),
    ] {
        std::fs::write(&file, text).unwrap();
        let flags = format!("--simulate -a lelann --json --latency {}", file.path().display());
        let result = run_launcher(&format!("run {flags}")).assert_exit_code(0).parse_json();
        assert_eq!(get_node_column(&result, "site"), sites);
        assert_eq!(get_predicted_ms(&result), circuit_ms);
    }
}

#[test]
fn real_run_applies_link_latencies_and_reports_critical_path() {
    let result = run_with_latency_table("-n 3 -a lelann");
    assert_eq!(get_node_column(&result, "site"), ["Dallas", "Toronto", "Washington DC"]);
    assert!(result["election_ns"].as_u64().unwrap() >= 42_500_000);
    let parts = [0, 1, 2].map(|link| &result["links"][link]["critical"]);
    assert_eq!(parts.map(|part| &part["crossings"]), [1; 3]);
    assert!(parts[0]["ns"].as_u64().unwrap() >= 17_000_000);
}

#[test]
fn shortest_arrangement_keeps_joined_nodes_of_each_host_adjacent() {
    let address = allocate_address();
    let launcher =
        start_launcher(&format!("run -n 10 --listen {address} --arrange shortest --json"));
    let start_joining_node = |node| {
        start_launcher(&format!("node --join {address} --listen 127.0.0.{}:0", 2 + node % 5))
    };
    let _nodes: Vec<_> = (0..10).map(start_joining_node).collect();
    let addresses =
        get_node_column(&launcher.wait_for_exit().assert_exit_code(0).parse_json(), "address");
    let hosts: Vec<_> =
        addresses.iter().map(|address| address.as_str().unwrap().split(':').next()).collect();
    assert!(hosts.chunks(2).all(|block| block[0] == block[1]), "{hosts:?}");
}

#[test]
fn single_node_busy_polls_unless_disabled() {
    let get_machine = |flags| {
        let stdout = run_launcher(&format!("run -n 1 {flags} --json")).assert_exit_code(0).stdout;
        let result: Value = serde_json::from_str(stdout.lines().last().unwrap()).unwrap();
        result["machines"][0].clone()
    };
    let default_machine = get_machine("");
    let may_poll = cfg!(target_os = "linux") && default_machine["quota_millicores"].is_null();
    assert_eq!(default_machine["polling"], may_poll && default_machine["busy"] == false);
    assert_eq!(
        [&get_machine("--no-pin")["polling"], &get_machine("--trace")["polling"]],
        [false; 2]
    );
}
