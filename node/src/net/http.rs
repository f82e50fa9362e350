//! The HTTP server for a cluster member's `--http` and for the playground.

use std::{collections::VecDeque, convert::Infallible, io, rc::Rc, time::Duration};

use hyper::{Request, Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    net::TcpListener,
    task::{AbortHandle, LocalSet},
};

use crate::limits;

/// The limit on open connections. Beyond it, the oldest connection is closed, so clients cannot
/// exhaust the file descriptors.
const MAX_CONNECTIONS: usize = 256;
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);

/// Serves requests with `handler` indefinitely. Rejects a request whose header exceeds
/// `max_header_bytes`.
pub async fn serve<F: Future<Output = Response<String>> + 'static>(
    listener: std::net::TcpListener,
    max_header_bytes: usize,
    handler: impl Fn(Request<Incoming>) -> F + 'static,
) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let (listener, handler) = (TcpListener::from_std(listener)?, Rc::new(handler));
    let mut abort_handles = VecDeque::<AbortHandle>::new();
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIMEOUT)
        .max_buf_size(max_header_bytes);
    let accept = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                tokio::time::sleep(limits::MAX_REDIAL_BACKOFF).await;
                continue;
            };
            _ = stream.set_nodelay(true);
            abort_handles.retain(|connection| !connection.is_finished());
            if abort_handles.len() >= MAX_CONNECTIONS {
                abort_handles.pop_front().inspect(|oldest| oldest.abort());
            }
            let handler = handler.clone();
            let service = service_fn(move |request| {
                let response = handler(request);
                async { Ok::<_, Infallible>(response.await) }
            });
            let connection = server.serve_connection(TokioIo::new(stream), service);
            abort_handles.push_back(tokio::task::spawn_local(connection).abort_handle());
            // This lets an aborted connection close before the next is accepted.
            tokio::task::yield_now().await;
        }
    };
    LocalSet::new().run_until(accept).await
}
