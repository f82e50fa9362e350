//! Tests of the members file parser.

use proptest::{collection, prelude::*, test_runner::RngSeed};
use ringleader_core::random::SeededRng;
use ringleader_node::standing::members_file::{compute_fingerprint, parse_members};

const CANONICAL: &str = "1 alpha:7000\n2 10.0.0.2:7000\n3 [fd77::3]:7000\n";

#[test]
fn whitespace_case_and_comments_are_normalised() {
    let variant =
        "# the ring\r\n\r\n 1\tAlpha:7000  # first\r\n02   10.0.0.2:7000 \r\n3 [FD77::3]:7000";
    assert_eq!(parse_members(variant).unwrap(), parse_members(CANONICAL).unwrap());
}

#[test]
fn port_column_parses_to_the_same_members() {
    for text in [
        "1 alpha 7000\n2 10.0.0.2 7000\n3 fd77::3 7000",
        "id host port\n1 Alpha 7000\n2 10.0.0.2:7000\n3 [fd77::3] 7000",
        "ID,Address\n\"1\",\"alpha:7000\"\n2,10.0.0.2:7000,\n,,\n3,[fd77::3]:7000",
    ] {
        assert_eq!(parse_members(text).unwrap(), parse_members(CANONICAL).unwrap(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..<_>::default() })]

    #[test]
    fn any_separator_parses_to_the_same_members(
        rows in collection::vec(("[a-z][a-z0-9.]{0,8}|fd00::[1-9]", "[ \t,;]{1,3}"), 1..9),
    ) {
        let text: String = (1..).zip(&rows).map(|(id, (host, separator))| format!("{id}{separator}{host}{separator}{id}000\n")).collect();
        let members = parse_members(&text).unwrap();
        prop_assert_eq!(members.len(), rows.len());
        for ((id, (host, _)), member) in (1..).zip(&rows).zip(members) {
            prop_assert_eq!(member.id, u64::from(id).into());
            prop_assert_eq!((member.address.host(), member.address.port()), (&**host, id * 1000u16));
        }
    }
}

#[test]
fn invalid_input_is_rejected_with_its_line_number() {
    let oversized: String = (1..=65).map(|id| format!("{id} host{id}:7000\n")).collect();
    for (text, expected_error) in [
        ("# nobody", "no members"),
        ("1 a:1\n2", "line 2: expected an identity and an address"),
        ("1 a:1 b:2", "line 1: expected an identity and an address"),
        ("1 a:1 2", "line 1: \"a:1\" has a port"),
        ("1 a 1 2", "line 1: expected an identity and an address"),
        ("1 7000 a", "line 1: \"a\" is not a port"),
        ("1 7000 2", "line 1: \"7000\" is a number, not a host"),
        ("1 a 1\nid host port", "line 2: \"port\" is not a port"),
        ("1 a", "line 1: expected an identity and an address"),
        ("1 a:1\n\n1 b:1", "line 3: the identity 1 appears twice"),
        ("1 a:1\n2 A:1", "line 2: a:1 appears twice"),
        ("1 a:1\nx b:1", "line 2: the ring mixes numbers and names"),
        ("1 0.0.0.0:7000", "line 1: the others cannot dial 0.0.0.0:7000"),
        ("1 a:0", "line 1: the others cannot dial a:0"),
        (&oversized, "line 65: a failover cluster has at most 64 members"),
    ] {
        let error = format!("{:#}", parse_members(text).unwrap_err());
        assert!(error.contains(expected_error), "{text:?}: {error}");
    }
}

#[test]
fn mutated_members_file_is_rejected_or_has_different_fingerprint() {
    let (canonical, mut random) = (parse_members(CANONICAL).unwrap(), SeededRng::new(1));
    let fragments = [" ", "\n", ":", "[", "]", "%", "#", "0", "-", "é", "İ", "\0", ""];
    let mut accepted_count = 0;
    for _ in 0..5000 {
        let (mut text, index) =
            (CANONICAL.to_string(), random.sample_below(CANONICAL.len() as u64) as usize);
        let fragment = fragments[random.sample_below(fragments.len() as u64) as usize];
        text.replace_range(index..index + random.sample_below(2) as usize, fragment);
        if let Ok(members) = parse_members(&text) {
            assert_eq!(
                members == canonical,
                compute_fingerprint(&members) == compute_fingerprint(&canonical),
                "{text:?}"
            );
            accepted_count += 1;
        }
    }
    assert!((500..4500).contains(&accepted_count), "{accepted_count}");
}
