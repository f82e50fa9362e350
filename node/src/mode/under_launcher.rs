//! A node that serves a launcher's requests, as its child process or joined over the network.

use std::{net::IpAddr, os::unix::net::UnixStream};

use ringleader_proto::{
    Address, Failure, Id,
    control::{Reply, Request, Summary},
    event::Record,
    hello::{Hello, HelloResponse, Purpose},
};
use tokio::{net::TcpStream, sync::mpsc};

use super::{
    Printer, bind_address::Overrides, launcher_connection::LauncherConnection,
    launcher_requests::Participant,
};
use crate::{
    cli::Args,
    console,
    net::{Connection, NetError, Redial, Security, Stream},
    sys,
};

/// Serves the parent launcher over `socket`. Prints nothing.
pub fn run_as_child(socket: UnixStream, program: Option<String>) -> anyhow::Result<u8> {
    socket.set_nonblocking(true)?;
    // The format is "client_ip client_port server_ip server_port".
    let ssh = std::env::var("SSH_CONNECTION").unwrap_or_default();
    let connection_ip = ssh.split(' ').nth(2).and_then(|ip| ip.parse().ok());
    let overrides = Overrides { program, connection_ip, ..Overrides::default() };
    console::block_on(async {
        let control = LauncherConnection::without_idle_timeout(Connection::new(
            tokio::net::UnixStream::from_std(socket)?,
        ));
        let (_, summary) = serve_launcher(control, &overrides, None, Printer::default()).await;
        Ok(if summary.failure.is_some() { console::FAILED } else { 0 })
    })
}

pub(super) async fn join_launcher(
    launcher: &Address,
    args: &Args,
    security: Security,
    printer: Printer,
) -> (Option<Id>, Summary) {
    let (control, local_ip) = match connect_to_launcher(launcher, args, &security).await {
        Ok(connected) => connected,
        Err(error) => {
            return (
                args.id.clone(),
                Failure::setup(format!("cannot join {launcher}: {error}")).into(),
            );
        }
    };
    let overrides = Overrides {
        id: args.id.clone(),
        listen: args.listen.clone(),
        advertise: args.advertise.clone(),
        next: args.next.clone(),
        prev: args.prev.clone(),
        program: args.election.program.clone(),
        traces: args.trace,
        connection_ip: Some(local_ip),
    };
    serve_launcher(control, &overrides, Some(security), printer).await
}

/// Returns the connection and its local IP address.
async fn connect_to_launcher(
    launcher: &Address,
    args: &Args,
    security: &Security,
) -> Result<(LauncherConnection<TcpStream>, IpAddr), NetError> {
    let hello = Hello {
        ring: String::new(),
        purpose: Purpose::Join { host: sys::get_host_name(), id: args.id.clone() },
    };
    let redial = Redial { address: launcher, security, hello };
    let (mut has_logged, mut last_error) = (false, NetError::Timeout);
    let response = redial.dial_until_response(|error| {
        if !std::mem::replace(&mut has_logged, true) {
            tracing::info!("waiting for the launcher at {launcher} ({error})");
        }
        last_error = error;
    });
    match tokio::time::timeout(args.election.wait, response).await.unwrap_or(Err(last_error))? {
        (connection, HelloResponse::Joined) => {
            let local_ip = connection.stream().local_addr()?.ip().to_canonical();
            Ok((LauncherConnection::with_idle_timeout(connection)?, local_ip))
        }
        _ => Err(NetError::UnexpectedFrame),
    }
}

/// Handles requests until `Request::Dismiss`, and returns the last election's summary. `security`
/// is `None` for a child process, which receives the key from its launcher.
async fn serve_launcher<S: Stream>(
    mut control: LauncherConnection<S>,
    overrides: &Overrides,
    security: Option<Security>,
    printer: Printer,
) -> (Option<Id>, Summary) {
    let mut participant = Participant::new(overrides, security, printer);
    let mut last_summary = Summary::default();
    let verdict = handle_requests(&mut control, &mut participant, &mut last_summary).await;
    last_summary.failure = match (verdict, last_summary.failure) {
        (Ok(false), None) => Some(Failure::aborted("the launcher reports that the run failed")),
        (Ok(_), earlier_failure) => earlier_failure,
        (Err(error), earlier_failure) => {
            // The earlier failure may only mean that a neighbour detected the loss first.
            let earlier_failure =
                earlier_failure.map(|first| format!("; before that, {first}")).unwrap_or_default();
            Some(Failure::aborted(format!("the launcher was lost: {error}{earlier_failure}")))
        }
    };
    (participant.id(), last_summary)
}

/// Returns the `success` field of `Request::Dismiss`.
async fn handle_requests<S: Stream>(
    control: &mut LauncherConnection<S>,
    participant: &mut Participant<'_>,
    last_summary: &mut Summary,
) -> Result<bool, NetError> {
    let (events, mut pending_events) = mpsc::unbounded_channel();
    loop {
        let result = match control.receive_request().await? {
            Request::Dismiss { success } => return Ok(success),
            // A node reports only its first failure.
            _ if last_summary.failure.is_some() => continue,
            request => tokio::select! {
                biased;
                result = participant.handle_request(request, &events) => result,
                interruption = wait_for_abort(control, &mut pending_events) => Err(interruption?),
            },
        };
        while let Ok(record) = pending_events.try_recv() {
            control.queue_reply(&Reply::Event(record));
        }
        let reply =
            result.unwrap_or_else(|failure| Reply::Done(participant.take_summary(Some(failure))));
        control.queue_reply(&reply);
        control.flush_now();
        if let Reply::Done(summary) = reply {
            *last_summary = summary;
        }
    }
}

/// Forwards events and responds to pings while a request runs. Returns on `Request::Abort`.
async fn wait_for_abort<S: Stream>(
    control: &mut LauncherConnection<S>,
    pending_events: &mut mpsc::UnboundedReceiver<Record>,
) -> Result<Failure, NetError> {
    loop {
        tokio::select! {
            biased;
            Some(record) = pending_events.recv() => control.queue_reply(&Reply::Event(record)),
            request = control.receive_request() => match request? {
                Request::Ping => control.queue_reply(&Reply::Alive),
                Request::Abort { cause } => return Ok(Failure::aborted(cause)),
                _ => return Err(NetError::UnexpectedFrame),
            },
        }
    }
}
