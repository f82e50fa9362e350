//! `--http`: a read-only view of the member, for load balancers, probes and Prometheus.
//!
//! The server runs on its own thread, so slow or numerous clients never delay a renewal.

use std::{sync::Arc, thread};

use anyhow::Context;
use hyper::{Method, Request, Response, StatusCode, header};
use ringleader_core::standing::eligibility::{FailedTerm, TermFailure};
use ringleader_proto::{Address, Id};
use serde::Serialize;

use crate::{
    console,
    standing::{Handle, leader_change},
};

const MAX_REQUEST_BYTES: usize = 16 << 10;

#[derive(Serialize)]
struct LeaderResponse<'a> {
    id: &'a Id,
    role: &'static str,
    leader: Option<&'a Id>,
    leader_address: Option<&'a Address>,
    term: u64,
    valid_ms: u64,
}

pub fn serve_in_background(address: &Address, id: Id, member: Arc<Handle>) -> anyhow::Result<()> {
    let listener = crate::net::listen_for_http(address)
        .with_context(|| format!("cannot listen on {address} for --http"))?;
    tracing::info!("node {id}: serving HTTP on {}", listener.local_addr()?);
    thread::Builder::new()
        .name("http".into())
        .spawn(move || console::block_on(serve_http(listener, id, member)))?;
    Ok(())
}

async fn serve_http(
    listener: std::net::TcpListener,
    id: Id,
    member: Arc<Handle>,
) -> anyhow::Result<()> {
    let handler = move |request| std::future::ready(handle_request(&request, &id, &member));
    Ok(crate::net::http::serve(listener, MAX_REQUEST_BYTES, handler).await?)
}

fn handle_request<B>(request: &Request<B>, id: &Id, member: &Handle) -> Response<String> {
    let to_status_code =
        |is_ok| if is_ok { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    // HAProxy checks with OPTIONS by default.
    let is_read_method = [Method::GET, Method::HEAD, Method::OPTIONS].contains(request.method());
    let (code, kind, body) = match request.uri().path() {
        _ if !is_read_method => (StatusCode::METHOD_NOT_ALLOWED, "text/plain", "use GET\n".into()),
        "/leader" => {
            let leader = build_leader_response(id, member);
            let json = serde_json::to_string(&leader).expect("plain data serialises");
            (to_status_code(leader.valid_ms > 0), "application/json", json + "\n")
        }
        "/ready" => {
            let status = member.status();
            let body = match (status.is_ready, status.is_voting) {
                (true, _) => "ready\n",
                (false, true) => "not in touch with a majority\n",
                (false, false) => "not voting\n",
            };
            (to_status_code(status.is_ready), "text/plain", body.into())
        }
        "/metrics" => (StatusCode::OK, "text/plain; version=0.0.4", format_metrics(id, member)),
        _ => (StatusCode::NOT_FOUND, "text/plain", "try /leader, /ready or /metrics\n".into()),
    };
    let response = Response::builder().status(code).header(header::CONTENT_TYPE, kind);
    // Disable caching: `valid_ms` in a cached response would be stale.
    response.header(header::CACHE_CONTROL, "no-store").body(body).expect("the headers are valid")
}

fn build_leader_response<'a>(id: &'a Id, member: &'a Handle) -> LeaderResponse<'a> {
    let promise = member.issue_promise().filter(|(_, validity)| validity.as_millis() > 0);
    let status = member.status();
    let (entry, term) = match promise {
        Some((term, _)) => (member.members().iter().find(|entry| entry.id == *id), term),
        // A leader that guarantees no `valid_ms` must not report its own `id` as the leader.
        None => (
            status.leader.map(|index| &member.members()[index]).filter(|entry| entry.id != *id),
            status.term,
        ),
    };
    let (leader, leader_address) = entry.map(|entry| (&entry.id, &entry.address)).unzip();
    let valid_ms = promise.map_or(0, |(_, validity)| validity.as_millis() as u64);
    LeaderResponse {
        id,
        role: leader_change::get_role_name(id, leader),
        leader,
        leader_address,
        term,
        valid_ms,
    }
}

fn format_metrics(id: &Id, member: &Handle) -> String {
    let (status, members) = (member.status(), member.members());
    let is_leader = status.leader.is_some_and(|index| members[index].id == *id);
    let failed_term = status.history.last_failed_term;
    let metrics: [(&str, &str, u64); 10] = [
        ("is_leader", "Whether this member leads.", is_leader.into()),
        (
            "is_serving",
            "Whether this member leads, and its service is neither starting nor stopping.",
            status.is_serving.into(),
        ),
        ("has_leader", "Whether this member knows of a leader.", status.leader.is_some().into()),
        ("is_eligible", "Whether this member is eligible for election.", status.is_eligible.into()),
        ("term", "The term of the latest leader.", status.term),
        (
            "leader_changes_total",
            "Leaders seen since this member started.",
            status.leader_change_count,
        ),
        (
            "voters",
            "Voters that this member is connected to, itself included.",
            status.voter_count as u64,
        ),
        ("members", "Members on the list.", members.len() as u64),
        (
            "failed_terms",
            "Terms in which this member's service has failed, since its last successful one.",
            status.history.failure_count.into(),
        ),
        (
            "last_failed_term",
            "This member's latest failed term since its last successful one, or 0.",
            failed_term.map_or(0, |term| term.number),
        ),
    ];
    let lines = metrics.map(|(name, help, value)| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let labels = failed_term.filter(|_| name == "last_failed_term").map(format_failure_labels).unwrap_or_default();
        format!("# HELP ringleader_{name} {help}\n# TYPE ringleader_{name} {kind}\nringleader_{name}{labels} {value}\n")
    });
    lines.concat()
}

fn format_failure_labels(term: FailedTerm) -> String {
    let reason = match term.cause {
        TermFailure::Exited(_) => "exited",
        TermFailure::Signaled(_) => "signaled",
        TermFailure::Unhealthy => "unhealthy",
        TermFailure::Interrupted => "interrupted",
    };
    let exit_code = term.cause.to_exit_code().map(|code| code.to_string()).unwrap_or_default();
    format!(r#"{{reason="{reason}",exit_code="{exit_code}"}}"#)
}
