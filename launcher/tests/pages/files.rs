//! Creation and content of HTML reports, tested without a browser.

use std::fs;

use crate::{
    TestDirectory,
    support::{self, Signal},
};

#[test]
fn report_matches_terminal_summary_and_mentions_tracing() {
    let directory = TestDirectory::new();
    let output = directory.run_with_report("run --ids 5,2,8,1,9 -a franklin").assert_exit_code(0);
    let (html, summary) = (directory.read_report(), output.stdout.split("\n\n").nth(2).unwrap());
    assert!(summary.contains("includes tracing"), "{summary}");
    for (label, value) in summary.lines().map(|line| line.split_at(10)) {
        let entry = format!("<dt>{}</dt><dd>{}</dd>", label.trim(), value.replace('>', "&gt;"));
        assert!(html.contains(&entry), "{entry}");
    }
    assert!(
        html.contains("<tr><td>1</td><td>elected</td>") && html.contains("critical path, 18 hops")
    );
}

#[test]
fn report_of_large_ring_has_summary_without_trace() {
    let directory = TestDirectory::new();
    let output = directory.run_with_report("run -n 129").assert_exit_code(0);
    assert!(!output.stdout.contains("tracing"), "{}", output.stdout);
    let html = directory.read_report();
    assert!(html.contains("this ring has 129 nodes, and a page draws at most 128"));
    assert!(html.contains("1 (verified)") && !html.contains("<script"));

    directory.run_with_report("run -n 128 --simulate").assert_exit_code(0);
    assert!(directory.read_report().contains("critical path, 256 hops"));
}

#[test]
fn failed_run_writes_report() {
    let directory = TestDirectory::new();
    directory.run_with_killed_node();
    let html = directory.read_report();
    assert!(
        html.contains("<td>8</td><td>died</td>") && html.contains("The election fails: node 8")
    );
    assert!(html.contains("Node 8 receives"));

    directory
        .run_with_report(&format!("run -n 2 --listen {} --wait 10ms", support::allocate_address()))
        .assert_exit_code(1);
    assert!(directory.read_report().contains("the election never began"));
}

#[test]
fn unwritable_report_path_is_rejected_before_start() {
    let directory = TestDirectory::new();
    for command in ["run", "bench"] {
        for path in ["missing/page.html", "."] {
            let arguments = format!("{command} -n 2 --program 'touch ran' --report {path}");
            directory
                .run_launcher(&arguments)
                .assert_exit_code(2)
                .assert_stderr_contains(&format!("cannot write {path}"));
        }
    }
    directory
        .run_launcher("bench -n 2 --csv ./out --report out")
        .assert_exit_code(2)
        .assert_stderr_contains("the same file");
    assert_eq!(fs::read_dir(directory.get_path("")).unwrap().count(), 0);
}

#[test]
fn existing_report_is_kept_until_replaced() {
    let directory = TestDirectory::new();
    directory.write_file("page.html", "older");
    directory.run_with_report("run --ids 1,1").assert_exit_code(2);
    directory
        .run_with_report("bench -n 2 --program false")
        .assert_exit_code(1)
        .assert_stderr_contains("nothing was measured");
    assert_eq!(directory.read_report(), "older");
    directory.run_with_report("bench -n 2 --runs 1").assert_exit_code(0);
    assert!(directory.read_report().contains("Chang-Roberts, n = 2: 5"));
}

#[test]
fn result_is_printed_when_report_write_fails() {
    TestDirectory::new()
        .run_launcher("run -n 2 --report /dev/full")
        .assert_exit_code(2)
        .assert_stdout_contains("1 (verified)")
        .assert_stderr_contains("cannot write");
}

#[test]
fn interrupted_bench_charts_completed_samples() {
    let (directory, address) = (TestDirectory::new(), support::allocate_address());
    let bench = directory.start_launcher(&format!(
        "bench -n 1 --runs 100000 --delay 5ms --warmup 0 --listen {address} --report page.html"
    ));
    let mut node = directory.start_launcher(&format!("node --join {address} --trace"));
    // The second election starts only after the first sample is recorded.
    (0..2).for_each(|_| _ = node.wait_for_line("node 1 starts"));
    support::send_signal(bench.pid(), Signal::INT);
    bench.wait_for_exit().assert_exit_code(1);
    let html = directory.read_report();
    assert!(html.contains("stopped by SIGINT") && html.contains("the bench ended early"));
    assert!(html.contains("Chang-Roberts, n = 1: 2"));
}
