//! Tests of `launcher bench`: sampling, sweeps, interruption, and CSV and chart output.

use std::fs;

use serde_json::Value;

use crate::support::{
    RunningProcess, Signal, allocate_address, create_launcher_command, run_launcher, send_signal,
    start_launcher, wait_until,
};

fn get_sample_values(row: &Value, field: &str) -> Vec<u64> {
    row["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sample| sample[field].as_u64().unwrap())
        .collect()
}

#[test]
fn all_algorithms_use_same_rings_and_samples_are_reproducible() {
    let flags = "bench -a lelann,chang-roberts -n 3,9 --runs 6 --rings 3 --seed 4 --json";
    let results = run_launcher(flags).assert_exit_code(0).parse_json();
    let rows = results["results"].as_array().unwrap();
    assert_eq!(rows.len(), 4);
    for row in rows {
        assert_eq!(get_sample_values(row, "seed"), [4, 4, 5, 5, 6, 6]);
        let mut times = get_sample_values(row, "election_ns");
        times.sort_unstable();
        assert_eq!(row["median_ns"], times[2].midpoint(times[3]));
    }
    assert_eq!(get_sample_values(&rows[2], "messages"), [81; 6]);
    assert!(get_sample_values(&rows[2], "writes").iter().all(|writes| (9..=81).contains(writes)));
    let repeated = run_launcher("run -n 9 --seed 6 --json").assert_exit_code(0).parse_json();
    assert_eq!(repeated["messages"], get_sample_values(&rows[3], "messages")[5]);
}

#[test]
fn interrupted_bench_keeps_samples_and_escapes_csv_formulas() {
    let (address, directory) = (allocate_address(), tempfile::tempdir().unwrap());
    let path = directory.path().join("times.csv");
    let flags = format!("--runs 1000000 --warmup 0 --listen {address} --csv {}", path.display());
    let launcher = start_launcher(&format!("bench --ids '=1+1' {flags}"));
    let mut node = start_launcher(&format!("node --join {address} --trace"));
    for _ in 0..4 {
        node.wait_for_line("starts");
    }
    send_signal(launcher.pid(), Signal::INT);
    launcher.wait_for_exit().assert_exit_code(1).assert_stdout_contains("the bench ended early");
    let csv = fs::read_to_string(path).unwrap();
    assert!(csv.starts_with("algorithm,n,order,seed,run,messages,hops,election_ns,"));
    assert!(csv.matches(",'=1+1,").count() >= 3, "{csv}");
}

#[test]
fn delay_sweep_has_one_row_and_series_per_delay() {
    let directory = tempfile::tempdir().unwrap();
    let [csv, svg] = ["times.csv", "times.svg"].map(|name| directory.path().join(name));
    let files = format!("--csv {} --report {}", csv.display(), svg.display());
    let results =
        run_launcher(&format!("bench -a lelann -n 3 --delay 0s,2ms --runs 2 --json {files}"));
    let results = results.assert_exit_code(0).parse_json();
    assert_eq!([0, 1].map(|row| &results["results"][row]["delay_ns"]), [0, 2_000_000]);
    assert!(
        get_sample_values(&results["results"][1], "election_ns").iter().all(|&ns| ns >= 6_000_000)
    );
    let [csv, svg] = [csv, svg].map(|path| fs::read_to_string(path).unwrap());
    assert!(svg.starts_with("<svg") && svg.contains("LeLann, delay = 2 ms"), "{svg}");
    for metadata in [&results["date"], &results["results"][0]["machines"][0]["kernel"]] {
        assert!(
            [&csv, &svg].iter().all(|text| text.contains(metadata.as_str().unwrap())),
            "{metadata}"
        );
    }
    run_launcher("run -n 3 --delay 1ms,2ms").assert_exit_code(2);
}

#[test]
fn simulated_bench_reports_counts_without_times() {
    let flags = "bench --simulate -a chang-roberts -n 8,20000 --order best --json";
    let row = &run_launcher(flags).assert_exit_code(0).parse_json()["results"][1];
    assert_eq!(
        [get_sample_values(row, "messages"), get_sample_values(row, "hops")],
        [[59_999], [40_000]]
    );
    assert!(row["median_ns"].is_null());
}

#[test]
fn interrupted_simulation_keeps_its_finished_rows() {
    let directory = tempfile::tempdir().unwrap();
    let [marker, csv] = ["marker", "rows.csv"].map(|name| directory.path().join(name));
    let decide = r#"echo '{"type":"decide","leader":1}'"#;
    // The signal arrives while a built-in algorithm runs, or while a program hangs.
    for (sizes, after_decision) in [("1,31000", ""), ("1,2", "sleep 600")] {
        let program = format!(
            r#"read -r line; case $line in *'"id":2'*) touch {0}; {after_decision};; esac; {decide}"#,
            marker.display()
        );
        let flags = format!("bench --simulate -a lelann -n {sizes} --rings 1 --timeout 10m --json");
        let mut command = create_launcher_command(&format!("{flags} --csv {}", csv.display()));
        let has_program = !after_decision.is_empty();
        if has_program {
            command.args(["--program", &program]);
        }
        let bench = RunningProcess::spawn(command);
        wait_until("the second ring size has started", || {
            let has_begun = if has_program { marker.exists() } else { is_computing(bench.pid()) };
            has_begun.then_some(())
        });
        send_signal(bench.pid(), Signal::INT);
        let results = bench
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains("stopped by SIGINT")
            .parse_json();
        assert_eq!(results["results"][0]["n"], 1);
        assert!(fs::read_to_string(&csv).unwrap().contains("\nlelann,1,"));
    }
}

/// Whether the process has used half a second of CPU time, which no small ring needs.
fn is_computing(pid: u32) -> bool {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
    let user_ticks = stat.rsplit_once(") ").unwrap().1.split(' ').nth(11).unwrap();
    user_ticks.parse::<u64>().unwrap() >= 50
}

#[test]
fn ring_size_over_limit_is_rejected_before_start() {
    let directory = tempfile::tempdir().unwrap();
    let marker = directory.path().join("started");
    let program = format!("--program 'touch {}'", marker.display());
    run_launcher(&format!("bench --simulate -n 1,1025 {program}"))
        .assert_exit_code(2)
        .assert_stderr_contains("at most 1024 nodes");
    assert!(!marker.exists());
    // Simulating the first size of either sweep would exceed the test's timeout.
    let sweep = "bench --simulate -n 31000,40000 --delay 0s,1s,2s,3s,4s,5s,6s,7s,8s,9s -a lelann";
    run_launcher(sweep)
        .assert_exit_code(2)
        .assert_stderr_contains("this ring of 40000, and the simulator stops");
    run_launcher(&format!("{sweep},hirschberg-sinclair --order worst"))
        .assert_exit_code(2)
        .assert_stderr_contains("up to 32768 nodes");
}

#[test]
fn each_run_on_anonymous_ring_uses_new_seed() {
    let flags = "bench -a lelann,itai-rodeh -n 6 --runs 8 --rings 3 --seed 10 --json";
    let results = run_launcher(flags).assert_exit_code(0).parse_json();
    let [identified, anonymous] = [0, 1].map(|index| &results["results"][index]);
    assert_eq!(get_sample_values(identified, "seed"), [10, 10, 10, 11, 11, 11, 12, 12]);
    let seeds = get_sample_values(anonymous, "seed");
    assert_eq!(seeds, [10, 13, 16, 11, 14, 17, 12, 15]);
    assert_eq!(anonymous["rings"], 8);
    for (seed, messages) in seeds.into_iter().zip(get_sample_values(anonymous, "messages")) {
        let repeated =
            run_launcher(&format!("run --simulate -a itai-rodeh -n 6 --seed {seed} --json"));
        assert_eq!(repeated.assert_exit_code(0).parse_json()["messages"], messages);
    }
}

#[test]
fn recorded_command_line_reproduces_benchmark() {
    for ring in ["-n 20", "-n 20 --seed=3", "--ids 3,1,2", "-n 9 -a itai-rodeh"] {
        let first = run_launcher(&format!("bench --simulate --json {ring}"))
            .assert_exit_code(0)
            .parse_json();
        let arguments = first["command"].as_array().unwrap().iter().skip(1);
        let mut command = create_launcher_command("");
        command.args(arguments.map(|argument| argument.as_str().unwrap()));
        let second =
            RunningProcess::spawn(command).wait_for_exit().assert_exit_code(0).parse_json();
        assert_eq!(second["results"], first["results"], "{ring}");
    }
}

#[test]
fn order_flag_is_rejected_for_anonymous_algorithm() {
    for size in ["", "-n 4"] {
        let output = run_launcher(&format!("bench -a lelann,itai-rodeh --order best {size}"));
        output
            .assert_exit_code(2)
            .assert_stderr_contains("--order best cannot go with -a itai-rodeh");
    }
}

#[test]
fn chart_contains_no_invalid_xml_characters() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("chart.svg");
    let flags = format!("bench --simulate --ids a\u{ffff},b\u{fffe} --report {}", path.display());
    run_launcher(&flags).assert_exit_code(0);
    let svg = fs::read_to_string(path).unwrap();
    assert!(svg.contains("--ids") && !svg.contains(['\u{fffe}', '\u{ffff}']), "{svg}");
}
