//! `launcher serve`: the playground's HTTP server. It is stateless, since each URL encodes its
//! scenario.

use std::{
    net::{Ipv4Addr, TcpListener},
    process::Stdio,
    rc::Rc,
};

use anyhow::{Context, ensure};
use hyper::{Method, Request, Response, StatusCode, body::Incoming, header};
use ringleader_node::{console, net, sys};
use ringleader_proto::{Address, format_nanos};
use ringleader_report::html;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{
    access::Access,
    page,
    play::{Playback, play_scenario},
    query::Query,
    scenario::{Scenario, ScenarioOptions},
};
use crate::limits;

struct Server {
    options: ScenarioOptions,
    access: Access,
    /// Ensures that only one ring of processes runs at a time, across all requests.
    process_lock: Mutex<()>,
}

/// Prints the URL of `initial_query`, and serves requests until a stop signal arrives.
pub async fn serve_playground(
    listen: Option<Address>,
    options: ScenarioOptions,
    initial_query: Query,
) -> anyhow::Result<u8> {
    Scenario::new(&initial_query, &options)?;
    let listener = match &listen {
        Some(address) => {
            net::listen_for_http(address).with_context(|| format!("cannot listen on {address}"))?
        }
        None => TcpListener::bind((Ipv4Addr::LOCALHOST, limits::PLAYGROUND_PORT))
            .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?,
    };
    let mut local_address = listener.local_addr()?;
    let access = Access::new(listen.as_ref().map_or("localhost", Address::host), local_address);
    if local_address.ip().is_unspecified() {
        local_address.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    // PID 1 in a container ignores stop signals unless it installs a handler.
    let stop = sys::listen_for_stop_signal()?;
    let query = initial_query.with_field("token", access.token.as_ref()).to_string();
    console::print(format_args!(
        "http://{local_address}/{}{query}",
        if query.is_empty() { "" } else { "?" }
    ))?;
    tracing::info!("Open that URL in a browser. Ctrl-C stops the playground.");

    let server = Rc::new(Server { options, access, process_lock: Mutex::default() });
    let handler = move |request| server.clone().handle_request(request);
    tokio::select! {
        result = net::http::serve(listener, limits::PLAYGROUND_REQUEST_BYTES, handler) => result?,
        _ = stop => {}
    }
    Ok(0)
}

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";

impl Server {
    async fn handle_request(self: Rc<Self>, request: Request<Incoming>) -> Response<String> {
        let query = Query::parse(request.uri().query().unwrap_or_default());
        let mut response = Response::builder()
            .header(header::CACHE_CONTROL, "no-store")
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
            .header(header::CONTENT_SECURITY_POLICY, "frame-ancestors 'self'");
        let (status, content_type, body) =
            match self.access.check_request(request.headers(), query.get("token")) {
                Err(reason) => (StatusCode::FORBIDDEN, TEXT, reason.into()),
                Ok(()) => {
                    if let Some(cookie) = self.access.format_cookie() {
                        response = response.header(header::SET_COOKIE, cookie);
                    }
                    self.route_request(request.method(), request.uri().path(), &query).await
                }
            };
        response
            .status(status)
            .header(header::CONTENT_TYPE, content_type)
            .body(body)
            .expect("valid headers")
    }

    async fn route_request(
        &self,
        method: &Method,
        path: &str,
        query: &Query,
    ) -> (StatusCode, &'static str, String) {
        let has_program = self.options.program.is_some();
        let (content_type, result) = match (method, path) {
            (&Method::GET, "/") => (HTML, run_with_timeout(self.render_playground(query)).await),
            (&Method::GET, "/run.html") => {
                (HTML, run_with_timeout(self.render_report(query)).await)
            }
            (&Method::POST, "/real") => {
                (TEXT, run_with_timeout(self.run_real_election(query)).await)
            }
            _ => return (StatusCode::NOT_FOUND, TEXT, "the playground is at /".into()),
        };
        match result.map_err(|error| format!("{error:#}")) {
            Ok(body) => (StatusCode::OK, content_type, body),
            Err(reason) if content_type == TEXT => (StatusCode::BAD_REQUEST, TEXT, reason),
            Err(reason) => (
                StatusCode::BAD_REQUEST,
                HTML,
                page::render_error_page(query, has_program, &reason),
            ),
        }
    }

    async fn render_playground(&self, query: &Query) -> anyhow::Result<String> {
        let scenario = Scenario::new(query, &self.options)?;
        let has_program = self.options.program.is_some();
        if let Some(other) = query.get("beside") {
            ensure!(
                query.get("steps").or(query.get("at")).is_none(),
                "`steps` and `at` cannot go with `beside`: two algorithms take different steps"
            );
            let other = scenario.ring.clone().with_field("algorithm", Some(other));
            let other = Scenario::new(&other, &self.options)?;
            return Ok(page::render_comparison(
                [&scenario, &other],
                query.get("then"),
                has_program,
            ));
        }
        Ok(page::render_page(&scenario, &self.play_with_lock(&scenario).await?, has_program))
    }

    /// Renders the HTML report that `run --report` writes. The remaining steps run in rounds.
    async fn render_report(&self, query: &Query) -> anyhow::Result<String> {
        let scenario =
            Scenario::new(&query.clone().with_field("then", Some("end")), &self.options)?;
        Ok(html::run::render_report(&self.play_with_lock(&scenario).await?.outcome, false))
    }

    async fn play_with_lock(&self, scenario: &Scenario) -> anyhow::Result<Playback> {
        let is_program = scenario.plan.algorithm.program().is_some();
        let _lock_guard = if is_program { Some(self.process_lock.lock().await) } else { None };
        play_scenario(scenario).await
    }

    /// Runs `launcher run` on the scenario's ring, and returns a summary with the election time.
    async fn run_real_election(&self, query: &Query) -> anyhow::Result<String> {
        #[derive(Deserialize)]
        struct RunSummary {
            n: usize,
            messages: u64,
            election_ns: Option<u64>,
            #[serde(default)]
            errors: Vec<String>,
        }
        let flags =
            Scenario::new(query, &self.options)?.ring.to_flags(self.options.program.as_deref())?;
        let _lock_guard = self.process_lock.lock().await;
        let mut command = tokio::process::Command::new(sys::get_executable_path()?);
        let timeout = format!("--timeout={}", humantime::format_duration(self.options.timeout));
        command
            .args(["run", "--json", &timeout])
            .args(flags)
            // The child's stderr is buffered in memory, so suppress the programs' logs.
            .env("RINGLEADER_LOG", "error")
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = command.output().await?;
        let RunSummary { n, messages, election_ns, errors } =
            serde_json::from_slice(&output.stdout).map_err(|_| {
                anyhow::anyhow!("{}", String::from_utf8_lossy(&output.stderr).trim())
            })?;
        Ok(match election_ns.filter(|_| errors.is_empty()).map(format_nanos) {
            Some(time) => format!("{time} on {n} real processes, with {messages} messages"),
            None => format!("failed on real processes: {}", errors.join("; ")),
        })
    }
}

async fn run_with_timeout(
    future: impl Future<Output = anyhow::Result<String>>,
) -> anyhow::Result<String> {
    let timeout = limits::PLAYGROUND_TIMEOUT;
    let describe_timeout =
        || format!("this scenario takes more than {}", console::format_duration(timeout));
    tokio::time::timeout(timeout, future).await.ok().with_context(describe_timeout)?
}
