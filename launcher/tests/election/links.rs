//! Non-member clients and malformed input on a node's port.

use std::{
    io::{Read, Write},
    net::{Shutdown, SocketAddr, TcpListener, TcpStream},
    thread,
};

use ringleader_proto::{
    codec,
    hello::Preamble,
    link::{LinkFrame, Tally},
};

use crate::{
    peer::{MockPeer, RingAddresses, encode_frame, read_frame, start_node, write_bytewise},
    support::{RunningProcess, allocate_address, create_key_flag},
};

#[test]
fn idle_and_invalid_clients_do_not_block_neighbour() {
    let addresses = RingAddresses::new(2);
    let first = addresses.start_node(0, "1", "");
    let connect_and_send = |bytes: &[u8]| {
        let mut stream = TcpStream::connect(addresses.0[0]).unwrap();
        stream.write_all(bytes).unwrap();
        stream
    };
    let _idle_clients: Vec<_> = (0..200).map(|_| connect_and_send(b"")).collect();
    let _invalid_clients =
        [&b"\0\x06R"[..], b"GET / HTTP/1.1\r\n\r\n", &[0xff; 64], &[0; 64]].map(connect_and_send);
    // `--wait` is below the handshake timeout, so blocking on an idle client would fail the test.
    addresses.start_node(1, "2", "--wait 4s").wait_for_exit().assert_exit_code(0);
    first.wait_for_exit().assert_exit_code(0).assert_stdout_contains("node 1: elected");
}

#[test]
fn non_protocol_clients_are_logged_once() {
    let addresses = RingAddresses::new(2);
    let first = addresses.start_node(0, "1", "");
    for _ in 0..20 {
        let mut health_check = TcpStream::connect(addresses.0[0]).unwrap();
        health_check.write_all(b"GET / HTTP/1.1\r\n\r\n").unwrap();
        _ = health_check.read_to_end(&mut Vec::new());
    }
    addresses.start_node(1, "2", "").wait_for_exit().assert_exit_code(0);
    let log = first.wait_for_exit().assert_exit_code(0).stderr;
    assert_eq!(log.matches("it does not speak the Ringleader protocol").count(), 1, "{log}");
}

#[test]
fn non_members_are_rejected_with_reason_and_ring_still_forms() {
    let ((key, _key_directory), (other_key, _other_key_directory)) =
        (create_key_flag(), create_key_flag());
    let (addresses, flags) = (RingAddresses::new(3), format!("--ring lab {key}"));
    let mut first = addresses.start_node(0, "1", &format!("{flags} --prev {}", addresses.0[2]));
    let assert_rejected = |flags: &str, reason| {
        start_node("0", allocate_address(), addresses.0[0], flags)
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains(reason)
    };
    assert_rejected(&format!("--ring other {key}"), "another ring name");
    assert_rejected("--ring lab", "it needs a key");
    assert_rejected(&format!("--ring lab {other_key}"), "its key is not the same");
    assert_rejected(&flags, "has --prev");

    let third = addresses.start_node(2, "3", &flags);
    first.wait_for_line("prev is node 3");
    assert_rejected(&flags, "already has a predecessor, node 3");
    for member in [addresses.start_node(1, "2", &flags), first, third] {
        member.wait_for_exit().assert_exit_code(0).assert_stderr_contains("3 present");
    }
}

#[test]
fn version_mismatch_is_reported_in_both_directions() {
    let (listener, own_address) =
        (TcpListener::bind(allocate_address()).unwrap(), allocate_address());
    let mut node = start_node("1", own_address, listener.local_addr().unwrap(), "");
    let future_preamble = encode_frame(&Preamble { version: 99, ..Preamble::new(false) });
    let mut outbound = TcpStream::connect(own_address).unwrap();
    outbound.write_all(&future_preamble).unwrap();
    assert_eq!(codec::decode(&read_frame(&mut outbound)), Ok(Preamble::new(false)));
    node.wait_for_line("refused 127.0.0.1: it speaks protocol version 99");

    let (mut inbound, _) = listener.accept().unwrap();
    inbound.write_all(&future_preamble).unwrap();
    node.wait_for_exit()
        .assert_exit_code(1)
        .assert_stdout_contains("version 99, and we speak version 3");
}

#[test]
fn frames_are_reassembled_from_single_bytes() {
    let (mut peer, node) = MockPeer::connect("-a lelann --json");
    peer.complete_roll_call();
    let frames = [
        LinkFrame::Message { hops: 1, body: &[0, 2] },
        LinkFrame::Message { hops: 2, body: &[0, 1] },
    ];
    frames.iter().for_each(|message| write_bytewise(&mut peer.to_node, &encode_frame(message)));
    let termination =
        [LinkFrame::Tally(Tally { sent: 4, arrived: 4, all_finished: true }), LinkFrame::Over];
    for reply in termination {
        let is_same_variant = |received: LinkFrame| {
            std::mem::discriminant(&received) == std::mem::discriminant(&reply)
        };
        while !is_same_variant(codec::decode(&read_frame(&mut peer.from_node)).unwrap()) {}
        write_bytewise(&mut peer.to_node, &encode_frame(&reply));
    }
    assert_eq!(node.wait_for_exit().assert_exit_code(0).parse_json()["status"], "elected");
}

#[test]
fn malformed_frame_fails_election_and_error_identifies_sender() {
    for (bytes, reason) in [
        (&[0, 9, 1][..], "in the middle of a frame"),
        (&[0, 2, 7, 0], "1 trailing bytes"),
        (&[0, 1, 99], "malformed"),
        (&encode_frame(&LinkFrame::Over), "an unexpected frame"),
    ] {
        let (mut peer, mut node) = MockPeer::connect("-a lelann");
        node.wait_for_line("the ring to close");
        peer.to_node.write_all(bytes).unwrap();
        peer.to_node.shutdown(Shutdown::Write).unwrap();
        node.wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains("node 2 was lost")
            .assert_stdout_contains(reason);
    }
}

#[test]
fn node_waiting_on_one_link_still_reads_other_link() {
    // The awaited link is either idle or flooded with keepalives.
    for keepalive in [None, Some(encode_frame(&LinkFrame::Alive))] {
        let (mut peer, mut node) = MockPeer::connect("-a lelann");
        peer.complete_roll_call();
        node.wait_for_line("2 present");
        let failure = LinkFrame::Failure { cause: "node 2 gave up".into() };
        peer.from_node.write_all(&encode_frame(&failure)).unwrap();
        thread::scope(|scope| {
            if let Some(keepalive) = keepalive {
                let mut to_node = &peer.to_node;
                scope.spawn(move || while to_node.write_all(&keepalive).is_ok() {});
            }
            node.wait_for_exit().assert_exit_code(1).assert_stdout_contains("node 2 gave up");
        });
    }
}

/// Forwards one connection to `target`, applying `modify_frame` to each client frame. Returns the
/// proxy's address, and a thread that returns the forwarded bytes.
fn start_proxy(
    target: SocketAddr,
    mut modify_frame: impl FnMut(usize, &mut Vec<u8>) + Send + 'static,
) -> (SocketAddr, thread::JoinHandle<Vec<u8>>) {
    let listener = TcpListener::bind(allocate_address()).unwrap();
    let proxy_address = listener.local_addr().unwrap();
    let relay = move || {
        let (mut client, mut server) =
            (listener.accept().unwrap().0, TcpStream::connect(target).unwrap());
        let (mut server_reader, mut client_writer) =
            (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || {
            _ = std::io::copy(&mut server_reader, &mut client_writer);
            _ = client_writer.shutdown(Shutdown::Write);
        });
        let (mut written, mut header) = (Vec::new(), [0; 2]);
        for index in 0.. {
            let Ok(()) = client.read_exact(&mut header) else { break };
            let mut frame = [&header[..], &vec![0; u16::from_be_bytes(header).into()]].concat();
            client.read_exact(&mut frame[2..]).unwrap();
            modify_frame(index, &mut frame);
            _ = server.write_all(&frame);
            written.extend(frame);
        }
        _ = server.shutdown(Shutdown::Write);
        written
    };
    (proxy_address, thread::spawn(relay))
}

fn start_proxied_ring(
    key: &str,
    modify_frame: fn(usize, &mut Vec<u8>),
) -> ([RunningProcess; 2], thread::JoinHandle<Vec<u8>>) {
    let addresses = RingAddresses::new(2);
    let second = addresses.start_node(1, "second-node", key);
    let (proxy_address, recording) = start_proxy(addresses.0[1], modify_frame);
    ([start_node("first-node", addresses.0[0], proxy_address, key), second], recording)
}

#[test]
fn encrypted_stream_hides_identities_and_rejects_replay() {
    let (key, _key_directory) = create_key_flag();
    let (nodes, recording) = start_proxied_ring(&key, |_, _| {});
    nodes.into_iter().for_each(|node| _ = node.wait_for_exit().assert_exit_code(0));
    let recording = recording.join().unwrap();
    assert!(!String::from_utf8_lossy(&recording).contains("-node"));

    let addresses = RingAddresses::new(2);
    let mut second = addresses.start_node(1, "b", &key);
    let mut replay = TcpStream::connect(addresses.0[1]).unwrap();
    // Send the preamble and the Noise greeting first, and the rest after the responses.
    let (greeting, ciphertext) = recording.split_at(8 + 51);
    replay.write_all(greeting).unwrap();
    for _ in ["preamble", "greeting"] {
        read_frame(&mut replay);
    }
    replay.write_all(ciphertext).unwrap();
    second.wait_for_line("altered or replayed");
    addresses.start_node(0, "a", &key).wait_for_exit().assert_exit_code(0);
    second.wait_for_exit().assert_exit_code(0).assert_stdout_contains("the leader is a");
}

#[test]
fn tampered_or_replayed_encrypted_record_fails_election() {
    // Frames 0 to 2 are the handshake.
    let flip_bit: fn(usize, &mut Vec<u8>) = |index, frame| frame[2] ^= u8::from(index > 2);
    let repeat_frame: fn(usize, &mut Vec<u8>) =
        |index, frame| *frame = frame.repeat(1 + usize::from(index > 2));
    let (key, _key_directory) = create_key_flag();
    for modify_frame in [flip_bit, repeat_frame] {
        let ([_first, second], _) = start_proxied_ring(&key, modify_frame);
        second.wait_for_exit().assert_exit_code(1).assert_stdout_contains("altered or replayed");
    }
}
