//! Headless Chromium, driven through the few WebDriver calls that these tests need.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::Command,
};

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::{
    TestDirectory,
    support::{self, RunningProcess, TIMEOUT},
};

/// WebDriver's codes for keys.
pub const TAB: char = '\u{e004}';
pub const ENTER: char = '\u{e007}';
pub const SHIFT: char = '\u{e008}';
pub const PAGE_DOWN: char = '\u{e00f}';
pub const END: char = '\u{e010}';
pub const HOME: char = '\u{e011}';
pub const LEFT: char = '\u{e012}';
pub const RIGHT: char = '\u{e014}';

pub struct Browser<'a> {
    directory: &'a TestDirectory,
    port: u16,
    session: String,
    _driver: RunningProcess,
}

impl<'a> Browser<'a> {
    /// Starts a browser that saves downloads in `directory`.
    pub fn new(directory: &'a TestDirectory) -> Self {
        // By default, chromedriver picks a port that is free for IPv6 but may be in use for IPv4.
        let mut ports = std::iter::repeat_with(|| support::allocate_address().port());
        let port = ports.find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok());
        let (mut command, port) = (Command::new("chromedriver"), port.unwrap());
        command.arg(format!("--port={port}")).env("TMPDIR", directory.get_path(""));
        let mut driver = RunningProcess::spawn(command);
        driver.wait_for_line("started successfully");
        let mut browser = Browser { directory, port, session: String::new(), _driver: driver };
        let options = json!({
            // No name resolves, so the browser cannot make requests of its own.
            "args": ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
                     "--window-size=1366,900", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
            "prefs": {"download.default_directory": directory.get_path("")},
        });
        let logs = json!({"browser": "ALL", "performance": "ALL"});
        let capabilities = json!({"goog:chromeOptions": options, "goog:loggingPrefs": logs});
        let session = browser.send_post("", json!({"capabilities": {"alwaysMatch": capabilities}}));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    /// Opens the file `name` in the test directory. `name` may end in a `#fragment`.
    pub fn open_file(&self, name: &str) {
        self.send_post("/url", json!({"url": "about:blank"}));
        self.read_log("performance");
        self.send_post("/url", json!({"url": self.get_file_url(name)}));
    }

    pub fn open_url(&self, url: &str) {
        self.send_post("/url", json!({"url": url}));
    }

    /// Emulates a screen of `width` by `height` pixels.
    pub fn resize_viewport(&self, width: u32, height: u32) {
        let size =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size});
        self.send_post("/goog/cdp/execute", command);
    }

    /// Evaluates a JavaScript `expression`, in which `all(selector)` returns an array of elements.
    pub fn evaluate_script(&self, expression: &str) -> Value {
        let all = "const all = (selector) => [...document.querySelectorAll(selector)];";
        let script = format!("{all} return {expression};");
        self.send_post("/execute/sync", json!({"script": script, "args": []}))
    }

    pub fn get_texts(&self, selector: &str) -> Vec<String> {
        let texts =
            self.evaluate_script(&format!("all({selector:?}).map((found) => found.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    #[track_caller]
    pub fn get_text(&self, selector: &str) -> String {
        self.get_texts(selector).into_iter().next().expect(selector)
    }

    /// Clicks the centre of the element that matches `selector`.
    pub fn click_element(&self, selector: &str) {
        self.drag_element(selector, selector);
    }

    /// Presses the mouse button on the element `from`, and releases it on `to`.
    pub fn drag_element(&self, from: &str, to: &str) {
        let find_element = |selector| {
            self.send_post("/element", json!({"using": "css selector", "value": selector}))
        };
        let actions = json!([
            {"type": "pointerMove", "origin": find_element(from), "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": find_element(to), "x": 0, "y": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.send_post(
            "/actions",
            json!({"actions": [{"type": "pointer", "id": "p", "actions": actions}]}),
        );
    }

    /// Presses all `keys`, then releases them.
    pub fn press_keys(&self, keys: &[char]) {
        let build_strokes = |kind| keys.iter().map(move |key| json!({"type": kind, "value": key}));
        let strokes: Vec<_> = build_strokes("keyDown").chain(build_strokes("keyUp")).collect();
        self.send_post(
            "/actions",
            json!({"actions": [{"type": "key", "id": "k", "actions": strokes}]}),
        );
    }

    /// Asserts that the console is empty, and that `name` is the only request since `open_file`.
    #[track_caller]
    pub fn assert_no_logs_or_requests(&self, name: &str) {
        assert_eq!(self.read_log("browser"), [""; 0]);
        let events = self.read_log("performance");
        let events = events.iter().map(|event| serde_json::from_str::<Value>(event).unwrap());
        let requests: Vec<_> = events
            .filter(|event| event["message"]["method"] == "Network.requestWillBeSent")
            .map(|event| event["message"]["params"]["request"]["url"].as_str().unwrap().to_string())
            .filter(|url| !url.starts_with("data:"))
            .collect();
        assert_eq!(requests, [self.get_file_url(name)]);
    }

    fn get_file_url(&self, name: &str) -> String {
        format!("file://{}", self.directory.get_path(name).display())
    }

    pub fn read_log(&self, kind: &str) -> Vec<String> {
        let entries = self.send_post("/se/log", json!({"type": kind}));
        let get_message = |entry: &Value| entry["message"].as_str().unwrap().to_string();
        entries.as_array().unwrap().iter().map(get_message).collect()
    }

    fn send_post(&self, path: &str, body: Value) -> Value {
        self.send_request("POST", path, &body)
            .unwrap_or_else(|error| panic!("{path} {body}: {error}"))
    }

    fn send_request(&self, method: &str, path: &str, body: &Value) -> anyhow::Result<Value> {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        let (session, body) = (&self.session, body.to_string());
        let head = format!("{method} /session{session}{path} HTTP/1.1\r\nHost: localhost");
        stream.write_all(
            format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes(),
        )?;

        let mut reader = BufReader::new(stream);
        let head: Vec<_> = reader
            .by_ref()
            .lines()
            .map_while(Result::ok)
            .take_while(|line| !line.is_empty())
            .collect();
        let length = head.iter().find_map(|line| {
            line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok()
        });
        let mut response: Value = serde_json::from_reader(
            reader.take(length.context("no Content-Length in the response")?),
        )?;
        ensure!(head[0].contains(" 200 "), "{}", response["value"]["message"]);
        Ok(response["value"].take())
    }
}

impl Drop for Browser<'_> {
    /// Killing the driver would leave the browser running.
    fn drop(&mut self) {
        _ = self.send_request("DELETE", "", &json!({}));
    }
}
