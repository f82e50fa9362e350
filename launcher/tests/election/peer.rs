//! A mock neighbour that tests control frame by frame, and helpers that start real nodes.

use std::{
    io::{Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
};

use ringleader_proto::{
    Elect, codec,
    hello::{Hello, HelloResponse, Neighbour, Preamble, Purpose},
    link::LinkFrame,
};
use serde::Serialize;

use crate::support::{RunningProcess, TIMEOUT, allocate_address, start_launcher};

pub fn encode_frame(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec::frame(value, &mut bytes);
    bytes
}

pub fn read_frame(stream: &mut TcpStream) -> Vec<u8> {
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    let mut header = [0; 2];
    stream.read_exact(&mut header).unwrap();
    let mut payload = vec![0; u16::from_be_bytes(header).into()];
    stream.read_exact(&mut payload).unwrap();
    payload
}

/// Starts a node, and waits until it listens.
pub fn start_node(id: &str, listen: SocketAddr, next: SocketAddr, flags: &str) -> RunningProcess {
    let mut node =
        start_launcher(&format!("node --id {id} --listen {listen} --next {next} {flags}"));
    node.wait_for_line("listening");
    node
}

/// The addresses of a ring whose nodes a test starts one by one.
pub struct RingAddresses(pub Vec<SocketAddr>);

impl RingAddresses {
    pub fn new(node_count: usize) -> Self {
        RingAddresses((0..node_count).map(|_| allocate_address()).collect())
    }

    pub fn start_node(&self, position: usize, id: &str, flags: &str) -> RunningProcess {
        start_node(id, self.0[position], self.0[(position + 1) % self.0.len()], flags)
    }
}

pub fn start_ring(ids: &[&str], flags: &str) -> Vec<RunningProcess> {
    let addresses = RingAddresses::new(ids.len());
    ids.iter().enumerate().map(|(position, id)| addresses.start_node(position, id, flags)).collect()
}

/// Node 2 of a ring of two, linked to a real node 1.
pub struct MockPeer {
    pub to_node: TcpStream,
    pub from_node: TcpStream,
}

impl MockPeer {
    pub fn connect(flags: &str) -> (MockPeer, RunningProcess) {
        let (listener, node_address) =
            (TcpListener::bind(allocate_address()).unwrap(), allocate_address());
        let node = start_node("1", node_address, listener.local_addr().unwrap(), flags);
        let preamble = encode_frame(&Preamble::new(false));

        let mut to_node = TcpStream::connect(node_address).unwrap();
        let neighbour =
            Neighbour { id: 2u64.into(), algorithm: "lelann".into(), elect: Elect::Min, port: 1 };
        let hello = encode_frame(&Hello { ring: String::new(), purpose: Purpose::Link(neighbour) });
        to_node.set_nodelay(true).unwrap();
        write_bytewise(&mut to_node, &[&preamble[..], &hello].concat());

        let (mut from_node, _) = listener.accept().unwrap();
        for _ in ["preamble", "hello"] {
            read_frame(&mut from_node);
        }
        from_node
            .write_all(&[preamble, encode_frame(&HelloResponse::Linked(2u64.into()))].concat())
            .unwrap();
        (MockPeer { to_node, from_node }, node)
    }

    /// Sends the peer's roll-call frame and forwards the node's, which starts the election.
    pub fn complete_roll_call(&mut self) {
        let node_roll = std::iter::repeat_with(|| read_frame(&mut self.from_node))
            .find(|payload| matches!(codec::decode(payload), Ok(LinkFrame::Roll { .. })))
            .unwrap();
        let own_roll = LinkFrame::Roll { id: 2u64.into(), tag: 0 };
        for roll in [own_roll, codec::decode(&node_roll).unwrap()] {
            write_bytewise(&mut self.to_node, &encode_frame(&roll));
        }
    }
}

/// Writes `bytes` with one call per byte, to exercise frame reassembly.
pub fn write_bytewise(stream: &mut TcpStream, bytes: &[u8]) {
    bytes.chunks(1).for_each(|byte| stream.write_all(byte).unwrap());
}
