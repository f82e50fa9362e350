//! The flags, JSON fields, CSV columns, metrics and seeded runs that users' scripts rely on.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
};

use ring::digest::{SHA256, digest};
use serde_json::Value;

use crate::{
    format_test_program,
    support::{
        self, RunningProcess,
        golden::{assert_contains_golden, create_command, list_json_fields},
    },
};

const ALGORITHMS: [&str; 7] = [
    "lelann",
    "chang-roberts",
    "franklin",
    "franklin-concurrent",
    "hirschberg-sinclair",
    "peterson",
    "itai-rodeh",
];

fn get_stdout(arguments: &str) -> String {
    RunningProcess::spawn(create_command(arguments)).wait_for_exit().stdout
}

fn parse_json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Returns the flags that run `examples/test_program` with `arguments`.
fn format_program_flag(arguments: &str) -> String {
    format!("--timeout 1m --program {}", shlex::try_quote(&format_test_program(arguments)).unwrap())
}

#[test]
fn flags_and_defaults_match_release() {
    let commands = "run bench check serve compose status handover keygen completions man node";
    let mut lines = Vec::new();
    for command in commands.split(' ') {
        let mut flag = String::new();
        for line in get_stdout(&format!("{command} --help")).lines().map(str::trim) {
            if line.starts_with("--")
                || line.starts_with('-') && line.contains(", --")
                || line.starts_with("-n ")
            {
                let names = line.split([' ', ',']).filter(|word| !word.is_empty());
                for name in names.take_while(|word| word.starts_with('-')) {
                    flag = format!("{command} {}", name.split('[').next().unwrap());
                    lines.push(flag.clone());
                }
            }
            if let Some((_, default)) = line.split_once("[default: ") {
                lines.push(format!("{flag} = {}", default.split(']').next().unwrap()));
            }
        }
    }
    assert_contains_golden("flags", lines);
}

#[test]
fn election_json_fields_match_release() {
    let latency_table = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/ibm-cloud-rtt.csv");
    let (correct, wrong) = (format_program_flag("lelann"), format_program_flag("chang-roberts"));
    let cases = [
        ("run", "--ids 2,1,3 -a franklin --trace --delay 1ms".into()),
        ("run", "-n 4 --seed 1 --simulate --initiators 1,2 --schedule 3".into()),
        ("run", "-n 4 --seed 1 --simulate --wake 1@2 --winner any --known-size".into()),
        ("run", format!("-a lelann --latency {latency_table} --arrange shortest")),
        ("run", "-n 2 --simulate --program false".into()),
        ("bench", "-n 3 --runs 12 --seed 1 --delay 100us".into()),
        ("bench", "-n 3 --runs 2 --seed 1 --simulate".into()),
        ("check", format!("--ids 2,1,3 --as lelann {correct}")),
        ("check", format!("--as lelann {wrong}")),
    ];
    let mut lines = Vec::new();
    for (command, flags) in cases {
        for object in parse_json_lines(&get_stdout(&format!("{command} --json {flags}"))) {
            let root = if object.get("event").is_some() { "event" } else { command };
            lines.extend(list_json_fields(root, &object));
        }
    }
    let address = support::allocate_address();
    let status = get_stdout(&format!("node --id 1 --listen {address} --next {address} --json"));
    lines.extend(list_json_fields("node", &parse_json_lines(&status)[0]));
    assert_contains_golden("election_json", lines);
}

#[test]
fn csv_columns_match_release() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("samples.csv");
    get_stdout(&format!("bench -n 2 --runs 1 --csv {}", path.display()));
    let csv = fs::read_to_string(path).unwrap();
    let columns = csv.lines().next().unwrap().split(',').enumerate();
    assert_contains_golden("bench_csv", columns.map(|(index, name)| format!("{index:02} {name}")));
}

#[test]
fn failover_cluster_json_fields_and_metrics_match_release() {
    let directory = tempfile::tempdir().unwrap();
    let (members_file, http_address) =
        (directory.path().join("ring.txt"), support::allocate_address());
    fs::write(&members_file, format!("1 {}\n", support::allocate_address())).unwrap();
    let members_file = members_file.display();
    let mut node = RunningProcess::spawn(create_command(&format!(
        "node --id 1 --members {members_file} --state-dir {} --lease 2s --http {http_address} --json",
        directory.path().display()
    )));
    let change = node.wait_for_line(r#""event":"leading""#);
    let get_body = |path: &str| {
        let (mut stream, mut response) = (TcpStream::connect(http_address).unwrap(), String::new());
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut response).unwrap();
        response.split_once("\r\n\r\n").unwrap().1.to_owned()
    };
    let status = get_stdout(&format!("status {members_file} --json --wait-ready"));
    let objects = [("change", change), ("status", status), ("/leader", get_body("/leader"))];
    let fields =
        objects.iter().flat_map(|(root, json)| list_json_fields(root, &parse_json_lines(json)[0]));
    let metrics = get_body("/metrics");
    let types = metrics.lines().filter_map(|line| line.strip_prefix("# TYPE ")).map(String::from);
    assert_contains_golden("failover_cluster", fields.chain(types));
}

/// Returns the ring and counts of a simulated run, and a digest of its events without `text`.
fn summarize_run(flags: &str) -> String {
    let mut objects =
        parse_json_lines(&get_stdout(&format!("run --simulate --trace --json {flags}")));
    let result = objects.pop().unwrap();
    // The test program's message bodies have the names of Rust fields, which may change.
    let message_field = if flags.contains("--program") { "side" } else { "message" };
    let format_event = |event: &Value| {
        ["node", "hops", "event", "side", message_field, "leader"]
            .map(|name| event[name].to_string())
            .join(" ")
    };
    let events = objects.iter().map(format_event).collect::<Vec<_>>().join("\n");
    format!(
        "ring {}, leader {}, {} messages, {} hops, events {}",
        Value::from(support::get_node_column(&result, "id")),
        result["leader"],
        result["messages"],
        result["observed_hops"],
        hex::encode(&digest(&SHA256, events.as_bytes()).as_ref()[..8])
    )
}

#[test]
fn seeded_runs_match_release() {
    let mut lines = Vec::new();
    for (seed, schedule, node_count) in [(1, 0, 6), (2, 1, 6), (3, 7, 9), (u64::MAX, 1234, 12)] {
        let ring = format!("-n {node_count} --seed {seed} --schedule {schedule}");
        let models = ["--elect max", "--initiators 2,5", "--wake 1@3,4@1"];
        let algorithms = ALGORITHMS.map(|name| format!("-a {name}"));
        for flags in algorithms.iter().map(String::as_str).chain(models) {
            lines.push(format!("{ring} {flags}: {}", summarize_run(&format!("{ring} {flags}"))));
        }
        let program_flags = format!("{ring} {}", format_program_flag("hirschberg-sinclair"));
        lines.push(format!("{ring} --program: {}", summarize_run(&program_flags)));
    }
    assert_contains_golden("seeded_runs", lines);
}
