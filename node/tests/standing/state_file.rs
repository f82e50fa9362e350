//! Tests of the state file. It persists across upgrades, so `state-v1.json` must never change.

use std::{fs, path::Path};

use ringleader_core::standing::{
    Reconfiguration, SavedState, lease::HardState, membership::Membership,
};
use ringleader_node::standing::{members_file::parse_members, state_file::StateFile};
use tempfile::tempdir;

const GOLDEN: &str = include_str!("state-v1.json");
const ONE_MEMBER: &str = "beta [fd77::2]:7000";
const TWO_MEMBERS: &str = "alpha a.example:7000\nbeta [fd77::2]:7000";

fn build_membership(list: &str, lease_ms: u64) -> Membership {
    Membership { members: parse_members(list).unwrap(), lease_ns: lease_ms * 1_000_000 }
}

fn open_state_file(
    directory: &Path,
    membership: Membership,
    reconfigure: bool,
) -> Result<StateFile, String> {
    let initial_state = SavedState::new("beta".parse().unwrap(), membership);
    StateFile::open(
        directory,
        "",
        initial_state,
        &Reconfiguration { reconfigure, retired: Vec::new() },
    )
    .map_err(|error| format!("{error:#}"))
}

#[test]
fn save_writes_format_version_1() {
    let directory = tempdir().unwrap();
    let mut first =
        open_state_file(directory.path(), build_membership(ONE_MEMBER, 2000), false).unwrap();
    first.save(HardState { term: 7, joined: true }).unwrap();
    drop(first);
    let mut second =
        open_state_file(directory.path(), build_membership(TWO_MEMBERS, 500), true).unwrap();
    second.save(second.saved().hard_state).unwrap();
    assert_eq!(fs::read_to_string(directory.path().join("node-beta.json")).unwrap(), GOLDEN);
}

#[test]
fn open_reads_format_version_1() {
    let directory = tempdir().unwrap();
    fs::write(directory.path().join("node-beta.json"), GOLDEN).unwrap();
    let state_file =
        open_state_file(directory.path(), build_membership(TWO_MEMBERS, 500), false).unwrap();
    assert_eq!(state_file.saved().hard_state, HardState { term: 7, joined: false });
    assert_eq!(state_file.saved().former, [build_membership(ONE_MEMBER, 2000)]);
    assert_eq!(state_file.saved().find_max_lease_ns(), 2_000_000_000);
}

#[test]
fn invalid_state_file_is_rejected_and_not_modified() {
    let directory = tempdir().unwrap();
    let path = directory.path().join("node-beta.json");
    let truncated = (0..GOLDEN.len() - 1).map(|end| (GOLDEN[..end].to_string(), "damaged"));
    let edited = [
        (GOLDEN.replace(r#""version":1"#, r#""version":2"#), "version 2"),
        (GOLDEN.replacen("beta", "alpha", 1), "belongs to node alpha"),
        (GOLDEN.replace(r#""term":7"#, r#""term":18446744073709551615"#), "damaged"),
        (GOLDEN.replace("500000000", "600000000"), "another lease"),
        (GOLDEN.replace("a.example", "b.example"), "--reconfigure"),
    ];
    for (text, expected_error) in truncated.chain(edited) {
        fs::write(&path, &text).unwrap();
        let error = open_state_file(directory.path(), build_membership(TWO_MEMBERS, 500), false)
            .err()
            .unwrap();
        assert!(error.contains(expected_error), "{text}: {error}");
        assert_eq!(fs::read_to_string(&path).unwrap(), text);
    }
}

#[test]
fn names_are_escaped_to_prevent_path_traversal() {
    let directory = tempdir().unwrap();
    let initial_state = SavedState::new("../x".parse().unwrap(), build_membership("../x a:1", 500));
    let state_file =
        StateFile::open(directory.path(), "../y", initial_state, &Reconfiguration::default())
            .unwrap();
    assert_eq!(state_file.path(), directory.path().join("ring-..%2Fy/node-..%2Fx.json"));
}
