//! Tests of a `Connection` whose socket buffers are full.

use std::assert_matches;

use ringleader_node::{
    limits,
    net::{Connection, NetError},
};
use tokio::net::{TcpListener, TcpStream};

async fn create_connection_pair() -> [Connection; 2] {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let dialled = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    [dialled, listener.accept().await.unwrap().0].map(Connection::new)
}

const CHUNK_BYTES: usize = 1 << 15;

#[tokio::test]
async fn simultaneous_writes_beyond_socket_buffers_do_not_deadlock() {
    let exchange = async |mut connection: Connection| {
        let chunks = || (0..512).map(|index| (index, "x".repeat(CHUNK_BYTES)));
        chunks().for_each(|chunk| connection.queue(&chunk));
        for chunk in chunks() {
            assert_eq!(connection.receive::<(u32, String)>().await.unwrap(), chunk);
        }
        connection.flush().await.unwrap();
        connection
    };
    let [a, b] = create_connection_pair().await;
    tokio::join!(exchange(a), exchange(b));
}

#[tokio::test]
async fn backlog_is_bounded_when_peer_never_reads() {
    let [mut writer, _idle_peer] = create_connection_pair().await;
    let chunk = "x".repeat(CHUNK_BYTES);
    (0..2 * limits::BACKLOG_BYTES / CHUNK_BYTES).for_each(|_| writer.queue(&chunk));
    assert_matches!(writer.receive::<()>().await, Err(NetError::Backlog));
}
