//! Every text or binary input is either parsed correctly or rejected.

use std::assert_matches;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use ringleader_proto::{
    Address, Elect, Id, IdError, PortRange, RingError, check_ring,
    codec::{self, CodecError},
    control::{Reply, Request},
    escape_unprintable,
    hello::Hello,
    limits,
    link::LinkFrame,
    truncate_text,
};

fn parse_id(text: &str) -> Id {
    text.parse().unwrap()
}

#[test]
fn invalid_identities_are_rejected() {
    let parse_error = |text: &str| text.parse::<Id>().unwrap_err();
    assert_eq!(parse_error(""), IdError::Empty);
    assert_eq!(parse_error(&"x".repeat(65)), IdError::TooLong(65));
    assert_matches!(parse_error("18446744073709551616"), IdError::OutOfRange(_));
    assert_matches!(parse_error("-9223372036854775809"), IdError::OutOfRange(_));
    assert_matches!(parse_error("10.0"), IdError::Fraction(_));
    assert_matches!(parse_error("a\u{1b}[2J"), IdError::Character(..));
}

#[test]
fn check_ring_rejects_duplicate_and_mixed_identities() {
    let check = |ids: [&str; 3]| check_ring(&ids.map(parse_id));
    assert_eq!(check(["10.0.0.1", "b", "a"]), Ok(()));
    assert_eq!(
        check(["7", "1", "007"]),
        Err(RingError::Duplicate { id: parse_id("7"), first_index: 0, index: 2 })
    );
    assert_matches!(check(["9", "1O", "11"]), Err(RingError::Mixed { index: 1, .. }));
}

#[test]
fn addresses_and_port_ranges_parse_only_when_valid() {
    for valid in ["localhost:1", "10.0.0.1:7000", "[::1]:7000", "[fe80::1%eth0]:7000"] {
        assert_eq!(valid.parse::<Address>().unwrap().to_string(), valid);
    }
    for invalid in ["host", "host:", ":1", "::1:7000", "host:65536", "-oX:1", "a b:1", "http://a:1"]
    {
        assert!(invalid.parse::<Address>().is_err(), "{invalid}");
    }
    for (text, expected) in [
        ("::1:7000", "needs brackets, as in [::1]:7000"),
        (":::7000", "needs brackets, as in [::]:7000"),
        ("fe80::1%eth0:80", "needs brackets, as in [fe80::1%eth0]:80"),
        ("::1", "needs a port, as in [::1]:7000"),
        ("[fd00::1]", "needs a port, as in [fd00::1]:7000"),
    ] {
        let error = text.parse::<Address>().unwrap_err();
        assert!(error.ends_with(expected), "{error}");
    }
    assert_eq!("7000-7099".parse(), Ok(PortRange { first: 7000, last: 7099 }));
    assert!(
        ["0", "9-8", "1-", "1-70000"].iter().all(|invalid| invalid.parse::<PortRange>().is_err())
    );
}

#[test]
fn malformed_frames_are_rejected() {
    assert_eq!(codec::decode::<LinkFrame>(&[3, 0]), Err(CodecError::Trailing(1)));
    assert_eq!(
        codec::first_payload(&[4, 1], 1024),
        Err(CodecError::Oversized { size: 1025, limit: 1024 })
    );
    let exabyte_length_frame = [8, 0xfd, 0, 0, 0, 0, 0, 0, 0, 0x10];
    assert_matches!(
        codec::decode::<LinkFrame>(&exabyte_length_frame),
        Err(CodecError::Malformed(_))
    );
}

fn generate_integers() -> impl Strategy<Value = i128> {
    prop_oneof![-300..300i128, i128::from(i64::MIN)..=i128::from(u64::MAX)]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn integer_identities_compare_numerically(a in generate_integers(), b in generate_integers()) {
        let [x, y] = [a, b].map(|number| parse_id(&number.to_string()));
        prop_assert_eq!(Elect::Min.compare(&x, &y), a.cmp(&b));
        prop_assert_eq!(Elect::Max.compare(&x, &y), b.cmp(&a));
    }

    #[test]
    fn name_identities_compare_bytewise(a in "[a-zA-Zé][a-z0-9é.-]{0,9}", b in "[a-zA-Zé][a-z0-9é.-]{0,9}") {
        prop_assert_eq!(parse_id(&a).cmp(&parse_id(&b)), a.as_bytes().cmp(b.as_bytes()));
    }

    #[test]
    fn identity_round_trips_through_text_json_and_bincode(text in "-?[0-9]{1,20}|.{0,20}") {
        let Ok(parsed) = text.parse::<Id>() else { return Ok(()) };
        let mut bytes = Vec::new();
        codec::encode(&parsed, &mut bytes);
        prop_assert_eq!(&codec::decode::<Id>(&bytes)?, &parsed);
        prop_assert_eq!(&serde_json::from_str::<Id>(&serde_json::to_string(&parsed)?)?, &parsed);
        prop_assert_eq!(parse_id(&escape_unprintable(&parsed.to_string())), parsed);
    }

    #[test]
    fn address_round_trips_through_display(text in r"[\[\]a:.%0-9-]{0,12}:[0-9]{1,5}") {
        if let Ok(address) = text.parse::<Address>() {
            prop_assert_eq!(address.to_string().parse(), Ok(address));
        }
    }

    #[test]
    fn first_payload_returns_only_complete_frames(hops: u32, body in vec(any::<u8>(), 0..300), trailing_bytes in vec(any::<u8>(), 0..9)) {
        let (frame, mut bytes) = (LinkFrame::Message { hops, body: &body }, Vec::new());
        codec::frame(&frame, &mut bytes);
        for prefix_len in 0..bytes.len() {
            prop_assert_eq!(codec::first_payload(&bytes[..prefix_len], limits::FRAME_BYTES), Ok(None));
        }
        bytes.extend(trailing_bytes);
        let payload = codec::first_payload(&bytes, limits::FRAME_BYTES)?.unwrap();
        prop_assert_eq!(codec::decode(payload), Ok(frame));
    }

    #[test]
    fn random_bytes_are_rejected_or_decode_to_exactly_one_value(bytes in vec(prop_oneof![0..12u8, any::<u8>()], 0..12)) {
        let longer = [&bytes[..], &[0]].concat();
        macro_rules! check { ($($type:ty),*) => {$(
            prop_assert!(codec::decode::<$type>(&bytes).is_err() || codec::decode::<$type>(&longer).is_err());
        )*} }
        check!(LinkFrame, Hello, Request, Reply);
    }

    #[test]
    fn arbitrary_text_is_escaped_and_truncated(text in vec(any::<char>(), 0..900)) {
        let text = String::from_iter(text);
        prop_assert!(!escape_unprintable(&text).contains(char::is_control));
        prop_assert!(truncate_text(text).len() <= limits::MAX_TEXT_BYTES);
    }
}
