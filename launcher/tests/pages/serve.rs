//! `launcher serve`, tested with an HTTP client.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::{
    TestDirectory,
    support::{RunningProcess, TIMEOUT, create_launcher_command, limit_memory},
};

pub struct Server {
    /// The URL that the server printed.
    pub url: String,
    host: String,
    _running: RunningProcess,
}

impl Server {
    pub fn start(directory: &TestDirectory, flags: &str) -> Self {
        let listen = if flags.contains("--listen") { "" } else { "--listen 127.0.0.1:0" };
        Server::from_running(directory.start_launcher(&format!("serve {listen} {flags}")))
    }

    fn start_with_memory_limit(program: &str, mebibytes: u32) -> Self {
        let mut command =
            create_launcher_command("serve --listen 127.0.0.1:0 --timeout 1m --program");
        Server::from_running(RunningProcess::spawn(limit_memory(command.arg(program), mebibytes)))
    }

    fn from_running(mut running: RunningProcess) -> Self {
        let url = running.wait_for_line("http://");
        Server { host: url.split('/').nth(2).unwrap().into(), url, _running: running }
    }

    /// Returns the status code and the raw response. `headers` must include `Host`.
    fn send_request(&self, request: &str, headers: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        stream.set_read_timeout(Some(TIMEOUT)).unwrap();
        let text = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n");
        // The server may refuse a long request, and close, before all of it is written.
        _ = stream.write_all(text.as_bytes());
        let mut response = Vec::new();
        _ = stream.read_to_end(&mut response);
        let response = String::from_utf8(response).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    #[track_caller]
    fn assert_response(&self, request: &str, status: u16, text: &str) -> String {
        let (code, response) = self.send_request(request, &format!("Host: {}", self.host));
        assert!(code == status && response.contains(text), "{request:.200}: {response}");
        response
    }
}

#[test]
fn every_algorithm_and_model_runs_to_verified_result() {
    let server = Server::start(&TestDirectory::new(), "");
    for kind in ringleader_core::algorithm::Kind::IN_ANY_MODEL {
        for ring in ["nodes=1", "ids=5,2,8,1,9", "nodes=6&initiators=3,5", "nodes=6&wake=2@0,4@3"] {
            server.assert_response(
                &format!("GET /?algorithm={kind}&{ring}&then=end"),
                200,
                ", verified<",
            );
        }
    }
    server.assert_response("GET /?ids=10,30,20,40&order=worst&then=end", 200, "Messages: 14 of 14");
    server.assert_response("GET /?ids=5,2,8&initiators=5,8&then=end", 200, "leader 5, verified");
    server.assert_response(
        "GET /?ids=1,2,1&allow-duplicates=on&then=end",
        200,
        "failed: 2 nodes were",
    );
    server.assert_response(
        "GET /?algorithm=lelann&nodes=64&then=end",
        200,
        "Messages: 4096 of 4096",
    );
    let saved =
        server.assert_response("GET /run.html?ids=2,1&steps=w1.w0.p1", 200, "leader 1, verified");
    assert!(!saved.contains("fetch(") && !saved.contains("connect-src"));
}

#[test]
fn ring_is_timed_on_real_processes() {
    let server = Server::start(&TestDirectory::new(), "");
    server.assert_response(
        "POST /real?algorithm=franklin",
        200,
        "s on 5 real processes, with 30 messages",
    );
    server.assert_response("GET /real", 404, "");
}

#[test]
fn real_run_uses_server_timeout() {
    let directory = TestDirectory::new();
    let server = Server::start(&directory, "--program 'sleep 600' --timeout 1s");
    server.assert_response("POST /real?ids=1", 200, "did not come within 1s");
}

#[test]
fn server_runs_only_its_configured_program() {
    let directory = TestDirectory::new();
    let plain_server = Server::start(&directory, "");
    plain_server.assert_response("GET /?algorithm=program", 400, "launcher serve --program");
    let server = Server::start(&directory, "--program 'touch own'");
    for request in ["GET /", "GET /run.html", "POST /real"] {
        for field in ["program=touch+other", "ids-file=own", "report=other", "hosts=own"] {
            server.assert_response(&format!("{request}?{field}"), 400, "no field called");
        }
        server.assert_response(&format!("{request}?algorithm=touch+other"), 400, "invalid value");
    }
    server.assert_response("GET /?then=end", 200, "exited without deciding");
    assert!(directory.get_path("own").exists() && !directory.get_path("other").exists());
}

#[test]
fn cross_site_requests_are_rejected() {
    let server = Server::start(&TestDirectory::new(), "");
    let host_header = format!("Host: {}", server.host);
    let cross_site_headers =
        format!("{host_header}\r\nSec-Fetch-Site: cross-site\r\nSec-Fetch-Dest:");
    for (headers, status) in [
        ("Host: localhost:1234".into(), 200),
        (format!("{host_header}\r\nOrigin: http://{}", server.host), 200),
        (format!("{cross_site_headers} document"), 200),
        (format!("{cross_site_headers} image"), 403),
        ("Host: other.example".into(), 403),
        ("Host: 127.0.0.1.other.example".into(), 403),
        (format!("{host_header}\r\nOrigin: http://other.example"), 403),
        (format!("{host_header}\r\nOrigin: http://127.0.0.1:1"), 403),
        (format!("{host_header}\r\nOrigin: null"), 403),
    ] {
        assert_eq!(server.send_request("GET /", &headers).0, status, "{headers}");
    }
}

#[test]
fn non_loopback_server_requires_token() {
    let server = Server::start(&TestDirectory::new(), "--listen 0.0.0.0:0");
    let token = server.url.split_once("/?token=").unwrap().1;
    for request in ["GET /", "GET /?token=", "GET /?token=0", "GET /run.html", "POST /real"] {
        server.assert_response(request, 403, "token");
    }
    let response = server.assert_response(&format!("GET /?token={token}"), 200, "Chang-Roberts");
    let (head, html) = response.split_once("\r\n\r\n").unwrap();
    assert!(!html.contains(token), "the token must not leak into shareable URLs");
    let cookie = head.split("set-cookie: ").nth(1).unwrap().split(';').next().unwrap();
    let get_status_with_cookie = |cookie| {
        server.send_request("GET /", &format!("Host: localhost\r\nCookie: a=b; {cookie}")).0
    };
    assert_eq!(
        [get_status_with_cookie(cookie), get_status_with_cookie(&cookie[..cookie.len() - 1])],
        [200, 403]
    );
}

#[test]
fn oversized_and_invalid_scenarios_are_rejected() {
    let directory = TestDirectory::new();
    let server = Server::start(&directory, "--program 'touch started'");
    for (query, reason) in [
        ("nodes=65".into(), "at most 64 nodes"),
        ("nodes=4000000&initiators=1".into(), "at most 64 nodes"),
        (format!("ids={}", (0..65).map(|id| format!("{id},")).collect::<String>()), "at most 64"),
        (format!("steps={}", "w0.".repeat(10_001)), "at most 10000 steps"),
        ("steps=w0.x".into(), "is not a valid step"),
        ("algorithm=lelann&steps=w0.w0".into(), "step 2, w0, cannot happen"),
        ("algorithm=lelann&steps=p99".into(), "step 1, p99, cannot happen"),
        ("ids=1,1".into(), "appears twice"),
    ] {
        server.assert_response(&format!("GET /?{query}"), 400, reason);
    }
    let (status, _) =
        server.send_request(&format!("GET /?ids={}", "1".repeat(70_000)), "Host: localhost");
    assert!([414, 431].contains(&status), "{status}");
    assert!(!directory.get_path("started").exists());
}

#[test]
fn program_is_reloaded_and_its_output_is_escaped() {
    let directory = TestDirectory::new();
    let write_program = |word: &str| {
        let show = format!(r#"{{"type":"show","state":{{"<i>":"<img>{word}"}},"passive":true}}"#);
        let wait = r#"{"type":"wait"}"#;
        let program =
            format!("read -r _; echo '<img>printed' >&2; echo '{show}'; echo '{wait}'; read -r _");
        directory.write_file("program.sh", &program);
    };
    let server = Server::start(&directory, "--program 'sh program.sh'");
    for word in ["first", "second"] {
        write_program(word);
        let html = server.assert_response(
            "GET /?ids=%3Cimg%3E,b&steps=w0",
            200,
            &format!("\\u003cimg>{word}"),
        );
        assert!(html.contains("\\u003cimg>printed") && html.contains(r#"[0,"passive"]"#));
        assert!(!html.contains("<img") && !html.contains("<i>"));
    }
    assert!(
        !server
            .assert_response("GET /?ids=%22%3E%3Cimg%3E,1&%3Cimg%3E=1", 400, "&lt;img")
            .contains("<img")
    );

    let traced = directory
        .run_with_report("run --ids 1 --program 'sh program.sh' --trace")
        .assert_exit_code(1);
    traced.assert_stdout_contains("node 1 shows <i> = <img>second, that it is passive");
    assert!(directory.read_report().contains("\\u003cimg>printed"));
}

#[test]
fn then_query_parameter_applies_to_both_comparison_iframes() {
    let server = Server::start(&TestDirectory::new(), "");
    let html = server.assert_response("GET /?ids=2,1&beside=franklin&then=end", 200, "<iframe");
    let frames: Vec<_> = html.split(r#"<iframe src=""#).skip(1).collect();
    assert_eq!(frames.len(), 2);
    for frame in frames {
        let address = frame.split('"').next().unwrap().replace("&amp;", "&");
        server.assert_response(&format!("GET {address}"), 200, "leader 1, verified");
    }
    server.assert_response("GET /?beside=franklin&steps=w0", 400, "cannot go with `beside`");
}

#[test]
fn deadlock_is_reported_with_deadlocked_state_instead_of_failed() {
    let directory = TestDirectory::new();
    let program = r#"read -r _; echo '{"type":"send","to":"next","body":1}'
        echo '{"type":"wait","from":"next"}'; read -r _"#;
    directory.write_file("program.sh", program);
    let server = Server::start(&directory, "--program 'sh program.sh'");
    let html =
        server.assert_response("GET /?ids=1,2&then=end", 200, ">deadlock: nodes 1 and 2 both wait");
    assert!(html.contains("Node 1 waits on next, while a message from prev is unread"));
    assert!(html.contains(r#"[0,"deadlocked"]"#) && !html.contains(r#""failed"]"#));
}

#[test]
fn scenario_has_size_limits() {
    let show = r#"value=$(printf '%0150d' 0)
        for name in a b c d e f g h; do state="$state,\"$name$value\":\"$value\""; done
        line="{\"type\":\"show\",\"state\":{${state#,}}}"; count=990"#;
    let send = r#"line=$(printf '{"type":"send","to":"next","body":"%016000d"}' 0); count=250"#;
    let repeat = r#"while read -r _; do yes "$line" | head -n $count
        echo '{"type":"send","to":"next","body":1}'; echo '{"type":"wait"}'; done"#;
    for (setup, cause) in [(show, "more than the playground can show"), (send, "over 64 MiB")] {
        let server = Server::start_with_memory_limit(&format!("{setup}\n{repeat}"), 130);
        server.assert_response("GET /?nodes=32&then=end", 200, cause);
    }
}

#[test]
fn real_run_keeps_no_logs() {
    let program = r#"read -r _; yes "$(printf '%02000d' 0)" | head -n 1000 >&2
        echo '{"type":"decide","leader":1}'"#;
    let server = Server::start_with_memory_limit(program, 50);
    server.assert_response("POST /real?nodes=32", 200, "on 32 real processes");
}
