//! Golden tests for the encodings in `docs/wire-format.md`. If one must change, increment
//! `VERSION`.

use std::{fmt::Debug, time::Duration};

use ringleader_proto::{
    Elect, Failure, FailureKind, Id, Side, codec,
    control::*,
    event::{Decision, Event, Record},
    hello::{Hello, HelloResponse, Neighbour, Preamble, Purpose},
    link::{LinkFrame, Tally},
};
use serde::{Deserialize, Serialize};

/// Asserts that `value` encodes to `expected_hex`, length prefix included, and decodes back.
#[track_caller]
fn assert_encoding<T: Serialize + Deserialize<'static> + PartialEq + Debug>(
    value: T,
    expected_hex: &str,
) {
    let mut bytes = Vec::new();
    codec::frame(&value, &mut bytes);
    assert_eq!(hex::encode(&bytes), expected_hex.replace(' ', ""), "{value:?}");
    assert_eq!(codec::decode::<T>(&bytes.leak()[codec::HEADER_BYTES..]), Ok(value));
}

fn parse_id(text: &str) -> Id {
    text.parse().unwrap()
}

#[test]
fn identity_encodings_are_stable() {
    assert_encoding(parse_id("5"), "0002 00 05");
    assert_encoding(parse_id("300"), "0004 00 fb2c01");
    assert_encoding(parse_id("18446744073709551615"), "000a 00 fdffffffffffffffff");
    assert_encoding(parse_id("-3"), "0002 01 05");
    assert_encoding(parse_id("db1"), "0005 02 03 646231");
}

#[test]
fn handshake_encodings_are_stable() {
    assert_encoding(Preamble::new(false), "0006 52494e47 03 00");
    let neighbour =
        Neighbour { id: parse_id("5"), algorithm: "lelann".into(), elect: Elect::Min, port: 7001 };
    let build_hello = |purpose| Hello { ring: "a".into(), purpose };
    assert_encoding(
        build_hello(Purpose::Link(neighbour)),
        "0010 0161 00 0005 066c656c616e6e 00 fb591b",
    );
    assert_encoding(
        build_hello(Purpose::Join { host: "h".into(), id: None }),
        "0006 0161 01 0168 00",
    );
    assert_encoding(build_hello(Purpose::SlotRequest), "0003 0161 02");
    assert_encoding(HelloResponse::Refused("no".into()), "0004 00 026e6f");
    assert_encoding(HelloResponse::ConfigMismatch("no".into()), "0004 01 026e6f");
    assert_encoding(HelloResponse::Linked(parse_id("2")), "0003 02 0002");
    assert_encoding(HelloResponse::Joined, "0001 03");
    assert_encoding(HelloResponse::Slot(7), "0002 04 07");
}

#[test]
fn link_frame_encodings_are_stable() {
    assert_encoding(LinkFrame::Message { hops: 1, body: &[0, 5] }, "0005 00 01 02 0005");
    assert_encoding(LinkFrame::Roll { id: parse_id("5"), tag: 9 }, "0004 01 0005 09");
    assert_encoding(
        LinkFrame::Tally(Tally { sent: 6, arrived: 4, all_finished: true }),
        "0004 02 06 04 01",
    );
    assert_encoding(LinkFrame::Over, "0001 03");
    assert_encoding(LinkFrame::Probe { last: true }, "0002 04 01");
    assert_encoding(LinkFrame::Echo { now_ns: 70_000 }, "0006 05 fc70110100");
    assert_encoding(LinkFrame::Ping, "0001 06");
    assert_encoding(LinkFrame::Alive, "0001 07");
    assert_encoding(LinkFrame::Failure { cause: "no".into() }, "0004 08 026e6f");
    assert_encoding(LinkFrame::Overdue { by_ns: 9 }, "0002 0a 09");
    assert_encoding(LinkFrame::Due { at_ns: 9 }, "0002 0b 09");
}

#[test]
fn request_encodings_are_stable() {
    let timeout = Duration::from_secs(10);
    let (ring, address_policy) = ("a".into(), AddressPolicy::Loopback);
    let listen = Listen { ring, slot: 3, address_policy, ports: None, key: None, timeout };
    assert_encoding(Request::Listen(listen), "0009 00 0161 03 00 00 00 0a00");
    let assignment = Assignment {
        id: parse_id("5"),
        neighbours: [parse_id("9"), parse_id("2")],
        algorithm: "a".into(),
        elect: Elect::Max,
        detects_termination: true,
        latency: Latency::default(),
        timeout,
        trace_events: 0,
        model: ringleader_proto::NodeModel {
            initiator: Some(true),
            waking: ringleader_proto::Waking::OnMessage,
            size: Some(3),
            seed: None,
        },
    };
    let bytes = "0005 0009 0002 0161 01 01 0000 0000 0000 0000 00 0a00 00 0101 02 0103 00";
    let link = Request::Link { next: "h:1".parse().unwrap(), assignment: assignment.clone() };
    assert_encoding(link, &format!("0021 02 03683a31 {bytes}"));
    assert_encoding(Request::FindNext, "0001 01");
    assert_encoding(
        Request::Schedule(Scheduling { cpu: Some(1), batch: true, poll: true }),
        "0005 03 0101 01 01",
    );
    assert_encoding(Request::CheckCore, "0001 04");
    assert_encoding(Request::Probe { count: 3, immediate: true, timeout }, "0005 05 03 01 0a00");
    assert_encoding(Request::Prepare(assignment), &format!("001d 06 {bytes}"));
    assert_encoding(Request::Clock, "0001 07");
    assert_encoding(Request::Start(StartTrigger::At(9)), "0003 08 00 09");
    assert_encoding(Request::Start(StartTrigger::FirstMessage), "0002 08 01");
    assert_encoding(Request::Ping, "0001 09");
    assert_encoding(Request::Abort { cause: "no".into() }, "0004 0a 026e6f");
    assert_encoding(Request::Dismiss { success: true }, "0002 0b 01");
    assert_encoding(Request::Heartbeat, "0001 0c");
    assert_encoding(Request::Describe, "0001 0d");
    assert_encoding(Relayed::Request(2, Request::Ping), "0003 00 02 09");
}

#[test]
fn reply_encodings_are_stable() {
    let profile = Profile {
        address: "h:1".parse().unwrap(),
        pid: 9,
        host: "h".into(),
        machine: "m".into(),
        clock: "c".into(),
        cpus: vec![0, 1],
        id: None,
        has_next: false,
        has_program: true,
        has_trace: false,
    };
    assert_encoding(
        Reply::Listening(profile.into()),
        "0013 00 03683a31 09 0168 016d 0163 020001 00 00 01 00",
    );
    assert_encoding(Reply::NextFound { slot: Some(2) }, "0003 01 0102");
    assert_encoding(Reply::Linked, "0001 02");
    assert_encoding(Reply::Scheduled(Scheduling::default()), "0004 03 00 00 00");
    let (cpu, kernel) = ("c".into(), "k".into());
    let hardware = Hardware { cpu, kernel, cores: vec![1], quota_millicores: Some(9) };
    assert_encoding(Reply::Described(hardware), "0009 0b 0163 016b 0101 0109");
    assert_encoding(Reply::CoreChecked { busy: true }, "0002 04 01");
    assert_encoding(
        Reply::Probed(Probed { round_trip_ns: 9, offset_ns: (-1, 1) }),
        "0004 05 09 01 02",
    );
    assert_encoding(Reply::Prepared, "0001 06");
    assert_encoding(Reply::Clock { now_ns: 9 }, "0002 07 09");
    let event = Event::Sent { to: Side::Next, message: "5".into(), label: Default::default() };
    assert_encoding(
        Reply::Event(Record { hops: 1, at_ns: 9, event }),
        "0009 08 01 09 01 01 0135 00 00",
    );
    let summary = Summary {
        decision: Some(Decision { elected: false, leader: Some(parse_id("1")) }),
        failure: None,
        sent: 1,
        received: 2,
        hops: 3,
        writes: 4,
        bytes: 5,
        started_ns: 6,
        decided_ns: 7,
        finished_ns: 8,
        phase_messages: vec![1],
    };
    assert_encoding(Reply::Done(summary), "0011 09 01 00 010001 00 01 02 03 04 05 06 07 08 0101");
    assert_encoding(
        Failure::from_node(FailureKind::Fault, &parse_id("5"), "x"),
        "000d 01 010005 08 6e6f646520352078",
    );
    assert_encoding(Reply::Alive, "0001 0a");
    assert_encoding(SlotEvent::Disconnected("no".into()), "0004 01 026e6f");
}

#[test]
fn failover_cluster_encodings_are_stable() {
    use ringleader_proto::standing::*;
    let (callee, list) = (Callee { list_hash: [0xab; 32], index: 2 }, "ab".repeat(32));
    let (algorithm, elect) = ("lelann".into(), Elect::Min);
    let caller = Caller {
        index: 1,
        incarnation: 9,
        lease_ns: 500_000_000,
        algorithm,
        elect,
        datagram_key: [0xab; 32],
    };
    let member = format!("0051 03 {list} 02 01 09 fc0065cd1d 066c656c616e6e 00 {list}");
    assert_encoding(Purpose::Member(callee.clone(), caller), &member);
    assert_encoding(Purpose::Status(callee.clone()), &format!("0022 04 {list} 02"));
    assert_encoding(Purpose::Watch(callee), &format!("0022 05 {list} 02"));
    assert_encoding(HelloResponse::Busy, "0001 06");
    assert_encoding(HelloResponse::Incarnation(9), "0002 05 09");

    let participants = MemberSet::from_iter([0, 2]);
    let with_command = MemberSet::from_iter([1]);
    let build_heartbeat = |role| {
        Frame::Heartbeat(Heartbeat {
            role,
            live_peers: participants,
            term: 3,
            election: 4,
            leader_term: 1,
            with_command,
            is_voting: true,
            is_eligible: false,
            rank: 6,
            successor: Some(2),
            may_leave: with_command,
        })
    };
    assert_encoding(build_heartbeat(Role::Absent), "000d 00 00 05 03 04 01 02 01 00 06 0102 02");
    assert_encoding(
        build_heartbeat(Role::Following { preempts: true }),
        "000e 00 0101 05 03 04 01 02 01 00 06 0102 02",
    );
    assert_encoding(build_heartbeat(Role::Waiting), "000d 00 02 05 03 04 01 02 01 00 06 0102 02");
    assert_encoding(
        build_heartbeat(Role::PreCandidate),
        "000d 00 03 05 03 04 01 02 01 00 06 0102 02",
    );
    assert_encoding(build_heartbeat(Role::Candidate), "000d 00 04 05 03 04 01 02 01 00 06 0102 02");
    assert_encoding(
        build_heartbeat(Role::Leading { term: 3 }),
        "000e 00 0503 05 03 04 01 02 01 00 06 0102 02",
    );
    assert_encoding(
        build_heartbeat(Role::Abstaining),
        "000d 00 06 05 03 04 01 02 01 00 06 0102 02",
    );
    assert_encoding(build_heartbeat(Role::Leaving), "000d 00 07 05 03 04 01 02 01 00 06 0102 02");
    assert_encoding(build_heartbeat(Role::Checking), "000d 00 08 05 03 04 01 02 01 00 06 0102 02");
    let ring = ElectionId { number: 4, participants };
    assert_encoding(
        Frame::Election { id: ring, from: Side::Prev, hops: 1, body: vec![0, 5] },
        "0008 01 0405 00 01 020005",
    );

    let (request, term) = (RequestId { incarnation: 9, number: 7 }, 3);
    assert_encoding(
        Frame::Lease(LeaseFrame::Request { request, term, renewal: true }),
        "0006 02 00 0907 03 01",
    );
    assert_encoding(Frame::Lease(LeaseFrame::Grant { request }), "0004 02 01 0907");
    assert_encoding(Frame::Lease(LeaseFrame::Deny { request, term }), "0005 02 02 0907 03");
    assert_encoding(Frame::Lease(LeaseFrame::Release { request }), "0004 02 03 0907");
    assert_encoding(Frame::Lease(LeaseFrame::JoinRequest { request }), "0004 02 04 0907");
    assert_encoding(Frame::Lease(LeaseFrame::JoinReply { request, term }), "0005 02 05 0907 03");

    assert_encoding(ClientRequest::Status, "0001 00");
    assert_encoding(ClientRequest::Handover { term, to: Some(2) }, "0004 01 03 0102");
    let reply = StatusReport {
        leader: Some(parse_id("5")),
        term,
        lease_remaining_ns: 8,
        is_voting: true,
        is_eligible: false,
        note: Some("no".into()),
        is_handing_over: true,
        handover_error: None,
    };
    assert_encoding(reply, "000d 010005 03 08 01 00 01026e6f 01 00");
}
