//! Host files that need no ssh server: invalid files, and local hosts.

use crate::support::{RunningProcess, create_launcher_command, get_node_column, run_launcher};

#[test]
fn invalid_or_ambiguous_host_line_is_rejected_with_line_number_and_cause() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (invalid_line, cause) in [
        ("alpha:22", "write `alpha port=22` or `alpha slots=22`"),
        ("a b", "write `b@a`"),
        ("a 4", "write `slots=4`"),
        ("a,4", "a number, not a host"),
        ("-oProxyCommand=x", "starts with `-`"),
        ("-o@a", "not a user name"),
        ("@a", "not a user name"),
        ("\x1b@a", "not a user name"),
        ("a;b", "not a host name"),
        ("$(a)", "not a host name"),
        ("a:0", "not a count or a port"),
        ("a slots=x", "not a count"),
        ("a:2 slots=2", "twice"),
        ("a slots=3 max_slots=2", "more slots than"),
        ("a colour=red", "not one of slots"),
        ("all:", "not a count or a port"),
        ("n[4-1]", "greater than its end"),
        ("n[1-4", "not closed"),
        ("n[1:4:0]", "step"),
        ("n[0-18446744073709551615]", "more than 8192 hosts"),
        ("n[1-8000][1-8000][1-8000]", "more than 8192 hosts"),
        ("[web:hots]", "is not [group]"),
        ("[typo:vars]\nansible_user=me", "no group [typo]"),
        ("[a:children]\nb\n[b:children]\na", "loop"),
        ("a ansible_connection=winrm", "only ssh"),
        ("a ansible_host='{{ ip }}'", "template"),
        ("a ansible_user=-oProxyCommand=x", "not a user name"),
        ("a ansible_port=0", "not a port"),
    ] {
        std::fs::write(&file, format!("fine\n{invalid_line}")).unwrap();
        let output =
            run_launcher(&format!("run --ssh-command false --hosts {}", file.path().display()));
        output.assert_exit_code(2).assert_stderr_contains("line 2: ").assert_stderr_contains(cause);
    }
}

#[test]
fn local_inventory_hosts_run_without_ssh_or_binary_copy() {
    let (file, cache) = (tempfile::NamedTempFile::new().unwrap(), tempfile::tempdir().unwrap());
    for inventory in [
        "localhost ansible_connection=local slots=2\nother ansible_connection=local",
        "all:\n  hosts:\n    localhost: {slots: 2}\n    other:\n  vars:\n    ansible_connection: local",
    ] {
        std::fs::write(&file, inventory).unwrap();
        let path = file.path().display();
        let mut command =
            create_launcher_command(&format!("run --ssh-command false --hosts {path} --json"));
        command.env("XDG_CACHE_HOME", cache.path());
        let result =
            RunningProcess::spawn(command).wait_for_exit().assert_exit_code(0).parse_json();
        assert_eq!(get_node_column(&result, "host"), ["localhost", "localhost", "other"]);
        for address in get_node_column(&result, "address") {
            assert!(address.as_str().unwrap().starts_with("127."), "{address}");
        }
    }
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}
