//! Tests for each supported host file format.

use proptest::{collection, prelude::*, test_runner::RngSeed};

use super::{Host, assign_nodes, parse_host_file};

/// Parses `text`, and formats each host as `SLOTS x SSH-ARGUMENTS`, then `at ADDRESS` if it has
/// one.
fn describe_hosts(text: &str) -> Vec<String> {
    let describe = |Host { destination, mut ssh_options, slots, address, .. }| {
        ssh_options.push(destination);
        let address_suffix = address.map(|address| format!(" at {address}")).unwrap_or_default();
        format!("{slots} x {}{address_suffix}", ssh_options.join(" "))
    };
    parse_host_file(text).unwrap().into_iter().map(describe).collect()
}

#[test]
fn scheduler_and_parallel_shell_host_lists_are_parsed() {
    for (text, expected) in [
        ("a\nme@b slots=4 max_slots=8\nc:2\na", &["2 x a", "4 x me@b", "2 x c"][..]),
        ("[::1]:3 address=fd00::1\nfd00::2", &["3 x ::1 at fd00::1", "1 x fd00::2"]),
        ("[fd00::3]\nfe80::1%eth0\nfd00::", &["1 x fd00::3", "1 x fe80::1%eth0", "1 x fd00::"]),
        // Open MPI
        ("a max-slots=3\nb cpu = 2 username=me port=23", &["3 x a", "2 x -o Port=23 me@b"]),
        // MPICH
        ("a:128 ifhn=10.1.0.1 binding=user:0,2 user=me", &["128 x me@a at 10.1.0.1"]),
        // pssh
        ("me@a:2222\na:22 you", &["1 x -o Port=2222 me@a", "1 x -o Port=22 you@a"]),
        ("a:2222\na:2200", &["1 x -o Port=2222 a", "1 x -o Port=2200 a"]),
        // Slurm and pdsh
        ("n[09-10,7],gpu:2", &["1 x n09", "1 x n10", "1 x n7", "2 x gpu"]),
        ("r[1-2]n[9-10].x", &["1 x r1n9.x", "1 x r1n10.x", "1 x r2n9.x", "1 x r2n10.x"]),
    ] {
        assert_eq!(describe_hosts(text), expected, "{text}");
    }
}

#[test]
fn inventory_deduplicates_hosts_and_follows_ansible_precedence() {
    let inventory = r#"
        ; A comment.
        lone:22
        [site:children]
        web
        db
        [web]
        w[01:05:4] motd="hello there"
        both
        [db]
        both
        d-[a:b] ansible_user=own slots=2
        store ansible_host=10.0.0.9 ansible_ssh_common_args='-J gate'
        [web:vars]
        ansible_user = "web"
        [db:vars]
        ansible_user=db
        [site:vars]
        ansible_user=site
        ansible_port=2200
        [all:vars]
        ansible_user=all
        ansible_port=1
        greeting={{ unused }}
    "#;
    let expected = [
        "1 x -o Port=22 all@lone",
        "1 x -o Port=2200 web@w01",
        "1 x -o Port=2200 web@w05",
        "1 x -o Port=2200 web@both",
        "2 x -o Port=2200 own@d-a",
        "2 x -o Port=2200 own@d-b",
        "1 x -o Port=2200 -J gate db@10.0.0.9",
    ];
    assert_eq!(describe_hosts(inventory), expected);
    let with_priority = format!("{inventory}\n[db:vars]\nansible_group_priority=2");
    assert_eq!(describe_hosts(&with_priority)[3], "1 x -o Port=2200 db@both");
    assert_eq!(describe_hosts("a ansible_ssh_private_key_file=~/k"), ["1 x -i ~/k a"]);
}

#[test]
fn yaml_inventory_matches_equivalent_ini_inventory() {
    let yaml = r#"
# A comment.
---
all:
  vars:
    ansible_user: all
    ansible_port: 1
    packages: [git, {name: "{{ unused }}"}]
    password: !vault |
      $ANSIBLE_VAULT;1.1;AES256
      3031
  children:
    site:
      vars: &site {ansible_user: site, ansible_port: 2200}
      children:
        web:
          hosts:
            w[01:05:4]:
              motd: "room #1"
            both:
          vars:
            <<: *site
            ansible_user: web
        db:
  hosts:
    lone:22:
db:
  hosts:
    both: {}
    store:
      ansible_host: 10.0.0.9
      ansible_ssh_common_args: >
        -J gate
      slots: 2
"#;
    let ini = "
        [web]
        w[01:05:4]
        both
        [all]
        lone:22
        [db]
        both
        store ansible_host=10.0.0.9 ansible_ssh_common_args='-J gate' slots=2
        [site:children]
        web
        db
        [all:vars]
        ansible_user=all
        ansible_port=1
        [site:vars]
        ansible_user=site
        ansible_port=2200
        [web:vars]
        ansible_user=web
    ";
    assert_eq!(parse_host_file(yaml).unwrap(), parse_host_file(ini).unwrap());
    assert_eq!(
        parse_host_file(&yaml.replace('\n', "\r\n")).unwrap(),
        parse_host_file(ini).unwrap()
    );
    assert_eq!(describe_hosts(yaml)[4], "2 x -o Port=2200 -J gate site@10.0.0.9");
    assert_eq!(
        describe_hosts(r#"{"g": {"hosts": {"b": null, "a": {"slots": 3}}}}"#),
        ["1 x b", "3 x a"]
    );
}

#[test]
fn yaml_error_includes_line_number_and_omits_secrets() {
    for (text, expected) in [
        ("all:\n  hots:\n    a:", "hots"),
        ("all:\n  hosts: [a, b]", "mapping"),
        ("all:\n  hosts: {-oProxyCommand=x: }", "starts with `-`"),
        ("all:\n  hosts: {a: {ansible_port: 0}}", "not a port"),
        ("all:\n  hosts: {a: {ansible_connection: winrm}}", "only ssh"),
        ("all:\n  vars: {password: secret, x: *missing}", "unknown value"),
    ] {
        let error = format!("{:#}", parse_host_file(text).expect_err(text));
        assert!(error.contains(expected) && error.contains("line 2"), "{error}");
        assert!(!error.contains("secret"), "{error}");
    }
}

#[test]
fn local_host_ignores_inherited_ssh_variables() {
    let text = "localhost ansible_connection=local slots=2\n[all:vars]\nansible_user={{ user }}";
    let expected = Host { name: "localhost".into(), is_local: true, slots: 2, ..Host::default() };
    assert_eq!(parse_host_file(text).unwrap(), [expected]);
}

#[test]
fn node_assignment_respects_max_slots() {
    let hosts = parse_host_file("a slots=1 max_slots=1\nb slots=1 max_slots=3").unwrap();
    assert_eq!(assign_nodes(&hosts, 4).unwrap(), [0, 1, 1, 1]);
    assert!(assign_nodes(&hosts, 5).unwrap_err().to_string().contains("allow 4 nodes"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..<_>::default() })]

    #[test]
    fn parsed_destination_never_starts_with_dash(
        text in "([-a@:1, '\n\\[\\]]|a|\\[1-2\\]|\\[g(:vars|:children)?\\]\n| (slots|user|ansible_host|ansible_user)=){0,9}",
    ) {
        for Host { destination, slots, .. } in parse_host_file(&text).unwrap_or_default() {
            let host = destination.rsplit('@').next().unwrap();
            prop_assert!(!destination.starts_with('-') && !host.starts_with('-') && slots > 0);
        }
    }

    #[test]
    fn parsed_yaml_destination_never_starts_with_dash(
        text in "all:\n hosts:\n(  [-a@:1\\[\\]&*]{1,4}:( \\{(ansible_host|ansible_user|<<): [-a1&*!]{0,3}\\})?\n){1,3}",
    ) {
        for Host { destination, .. } in parse_host_file(&text).unwrap_or_default() {
            prop_assert!(destination.split('@').next_back().is_some_and(|host| !host.starts_with('-')));
            prop_assert!(!destination.starts_with('-'));
        }
    }

    #[test]
    fn generated_yaml_and_ini_parse_to_equal_hosts(
        entries in collection::vec(("[a-c][0-2]", 1..9000u16), 1..6),
    ) {
        let (mut yaml, mut ini) = (String::new(), String::new());
        for (index, (host, port)) in entries.iter().enumerate() {
            yaml += &format!("g{index}:\n  hosts:\n    {host}:\n  vars:\n    ansible_port: {port}\n");
            ini += &format!("[g{index}]\n{host}\n[g{index}:vars]\nansible_port={port}\n");
        }
        prop_assert_eq!(describe_hosts(&yaml), describe_hosts(&ini));
    }

    #[test]
    fn range_pattern_equals_explicit_host_list(first in 0..120usize, extra_count in 0..30usize, width in 1..5usize) {
        let last = first + extra_count;
        let expanded: String = (first..=last).map(|n| format!("n{n:0width$}.x\n")).collect();
        prop_assert_eq!(describe_hosts(&format!("n[{first:0width$}-{last:0width$}].x")), describe_hosts(&expanded));
        prop_assert_eq!(describe_hosts(&format!("[g]\nn[{first:0width$}:{last:0width$}].x")), describe_hosts(&expanded));
    }

    #[test]
    fn blank_lines_comments_and_line_endings_are_ignored(
        separators in collection::vec("[ \t]{0,2}(#[a-z:=\\[\\] ]{0,6})?(\r?\n[ \t]?){1,2}", 4),
    ) {
        for lines in [["a:2", "b slots=3", "a", "n[1-2]"], ["[g]", "a:22", "[g:vars]", "ansible_user=me"]] {
            let text: String = lines.iter().zip(&separators).map(|(line, separator)| format!("{line}{separator}")).collect();
            prop_assert_eq!(describe_hosts(&text), describe_hosts(&lines.join("\n")));
        }
    }

    #[test]
    fn node_assignment_is_proportional_to_slots(slots in collection::vec(1..9usize, 1..6), multiplier in 1..4usize) {
        let hosts: Vec<_> = slots.iter().map(|&slots| Host { slots, ..Host::default() }).collect();
        let assignment = assign_nodes(&hosts, multiplier * slots.iter().sum::<usize>()).unwrap();
        for (index, slots) in slots.iter().enumerate() {
            prop_assert_eq!(assignment.iter().filter(|&&host| host == index).count(), multiplier * slots);
        }
    }
}

#[test]
fn file_exceeding_host_reference_limit_is_rejected() {
    let error = parse_host_file(&"n[1-8000]\n".repeat(100_000)).unwrap_err();
    assert!(format!("{error:#}").starts_with("line 126: the file mentions hosts over"));
}
