//! Tests cleanup and failover of the `ringleader.service` unit, with systemd in one container per
//! member.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
};

use super::{Failover, RECIPES, wait_until_all_eligible};
use crate::{
    cluster::RECORDER,
    support::{CompletedProcess, RunningProcess, hosts::create_shell_command, wait_until},
    testbed::Testbed,
};

const BOOT_SCRIPT: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/tests/standing/recipes/boot_systemd.sh");

/// The cleanup logs `SERVICE_RESULT`, which systemd sets only for `ExecStopPost=`.
const UNIT_OVERRIDE: &str = r#"
[Service]
Environment="CLEANUP=cd /srv/shared && rm -f resource-%l && echo $SERVICE_RESULT >> cleanups-%l"
ReadWritePaths=/srv/shared
StandardOutput=append:/srv/shared/log
"#;

/// A child of this process's cgroup. Dropping it kills its processes and removes it.
struct Cgroup(PathBuf);

impl Cgroup {
    fn create(name: &str) -> Self {
        let script = format!(
            "path=$(findmnt -nf -t cgroup2 -o TARGET)$(sed -n s/^0:://p /proc/self/cgroup)/{name}
            mkdir $path; echo $path"
        );
        Cgroup(
            RunningProcess::spawn(create_shell_command(&script))
                .wait_for_exit()
                .assert_exit_code(0)
                .stdout
                .trim()
                .into(),
        )
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        _ = fs::write(self.0.join("cgroup.kill"), "1");
        let remove = format!("find {} -depth -type d -delete", self.0.display());
        wait_until("the cgroup is removed", || {
            create_shell_command(&remove).output().ok()?.status.success().then_some(())
        });
    }
}

fn boot_container(testbed: &mut Testbed, id: usize) -> Cgroup {
    let host = testbed.hosts.get_namespace(id - 1);
    let cgroup = Cgroup::create(&host);
    let script = format!(
        "echo $$ > {}/cgroup.procs
        exec nsenter --net=/run/netns/{host} unshare --pid --mount --cgroup --uts --ipc --kill-child \
            {BOOT_SCRIPT} {id} {} {RECIPES}/ringleader.service {} $LAUNCHER",
        cgroup.0.display(),
        testbed.cluster.directory.path().display(),
        testbed.key.strip_prefix("--key-file ").unwrap(),
    );
    testbed.cluster.nodes.insert(id, RunningProcess::spawn(create_shell_command(&script)));
    cgroup
}

fn run_in_container(testbed: &Testbed, id: usize, command_line: &str) -> CompletedProcess {
    let children = format!("/proc/{0}/task/{0}/children", testbed.cluster.nodes[&id].pid());
    let init_pid: u32 = fs::read_to_string(children).unwrap().trim().parse().unwrap();
    RunningProcess::spawn(create_shell_command(&format!(
        "nsenter --target {init_pid} --all {command_line}"
    )))
    .wait_for_exit()
}

fn get_main_pid(testbed: &Testbed, id: usize) -> String {
    run_in_container(testbed, id, "systemctl show --value -p MainPID ringleader")
        .assert_exit_code(0)
        .stdout
}

/// Runs `inject` on the leader, waits for its cleanup and for a successor, and returns the old
/// leader.
fn assert_failover(testbed: &mut Testbed, inject: impl FnOnce(&mut Testbed, usize)) -> usize {
    let old = wait_until_all_eligible(testbed);
    let resource = testbed.cluster.get_path(&format!("resource-{}", old.leader));
    assert!(resource.exists());
    inject(testbed, old.leader);
    testbed.cluster.wait_for_term(|new| new.term > old.term && new.leader != old.leader);
    wait_until("the cleanup has run", || (!resource.exists()).then_some(()));
    old.leader
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq, cgroup v2 and systemd"]
fn systemd_unit_runs_cleanup_and_fails_over() {
    let mut testbed = Testbed::new(3, "");
    fs::set_permissions(&testbed.cluster.directory, Permissions::from_mode(0o777)).unwrap();
    let service = format!("#!/bin/sh\ncd /srv/shared\ntouch resource-$RINGLEADER_LEADER{RECORDER}");
    fs::write(testbed.cluster.get_path("my-service"), service).unwrap();
    fs::write(testbed.cluster.get_path("override.conf"), UNIT_OVERRIDE).unwrap();
    // Each container may allocate another dynamic user.
    fs::write(testbed.cluster.get_path("record"), "").unwrap();
    fs::set_permissions(testbed.cluster.get_path("record"), Permissions::from_mode(0o666)).unwrap();
    let _cgroups: Vec<_> = (1..=3).map(|id| boot_container(&mut testbed, id)).collect();
    wait_until_all_eligible(&testbed);
    let verify =
        "env SYSTEMD_UNIT_PATH=/etc/systemd/system systemd-analyze verify ringleader.service";
    assert_eq!(run_in_container(&testbed, 1, verify).assert_exit_code(0).stderr, "");

    // Node and watchdog die together, so only `ExecStopPost=` can clean up before the restart.
    let killed_id = assert_failover(&mut testbed, |testbed, id| {
        run_in_container(testbed, id, "systemctl kill --signal KILL ringleader")
            .assert_exit_code(0);
    });
    wait_until("ExecStopPost= has run", || {
        testbed.cluster.read_file(&format!("cleanups-{killed_id}")).contains("signal").then_some(())
    });

    for failover in [Failover::Partition, Failover::Handover] {
        let old_leader =
            assert_failover(&mut testbed, |testbed, id| failover.inject_fault(testbed, id));
        failover.repair_fault(&mut testbed, old_leader);
    }

    // The node outlives a crash of the service.
    let mut main_pid = String::new();
    let crashed_id = assert_failover(&mut testbed, |testbed, id| {
        main_pid = get_main_pid(testbed, id);
        let service_pid = testbed.wait_for_stable_term().command_pid;
        run_in_container(testbed, id, &format!("sh -c 'kill -s KILL {service_pid}'"))
            .assert_exit_code(0);
    });
    wait_until_all_eligible(&testbed);
    assert_eq!(get_main_pid(&testbed, crashed_id), main_pid);

    // `restart` returns only when the member votes again.
    let restarted_id = assert_failover(&mut testbed, |testbed, id| {
        run_in_container(testbed, id, "systemctl restart ringleader").assert_exit_code(0);
        assert_eq!(testbed.run_status("--json").parse_json()["members"][id - 1]["up"], true);
    });
    assert!(testbed.cluster.read_file(&format!("cleanups-{restarted_id}")).contains("success"));
}
