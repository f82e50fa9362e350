//! Tests that the cron recipe (`scheduled-job.sh`) runs each scheduled job on the leader, and
//! restarts a job that a failover interrupted.

use std::{fs, path::Path};

use super::{Failover, RECIPES, list_followers, set_recorded_command, wait_until_all_eligible};
use crate::{
    support::{CompletedProcess, RunningProcess, hosts::create_shell_command, wait_until},
    testbed::Testbed,
};

/// A job script that appends its start, its end and any overlap to `runs`. It does not exit while
/// the file `blocked` exists.
const JOB: &str = "
exec 9> job.lock
flock -n 9 || echo overlap >> runs
echo start $RINGLEADER_SLOT >> runs
while [ -e blocked ]; do sleep 0.02; done
echo end $RINGLEADER_SLOT >> runs
";

fn start_cluster() -> Testbed {
    // `--lease 2s` prevents CPU load from causing a failover during a job.
    let mut testbed = Testbed::new(3, "--respawn --lease 2s");
    fs::write(testbed.cluster.get_path("job.sh"), JOB).unwrap();
    set_recorded_command(&testbed, &format!("{RECIPES}/scheduled-job.sh run . sh job.sh"));
    (1..=3).for_each(|id| testbed.start_member(id));
    testbed
}

fn start_script(directory: &Path, script: &str) -> RunningProcess {
    let mut command = create_shell_command(script);
    command.current_dir(directory).env("SCRIPT", format!("{RECIPES}/scheduled-job.sh"));
    RunningProcess::spawn(command)
}

fn record_day(directory: &Path, day: &str) -> CompletedProcess {
    start_script(directory, &format!("$SCRIPT due . day '{day}'")).wait_for_exit()
}

fn list_slots(directory: &Path, state: &str) -> Vec<String> {
    let entries = fs::read_dir(directory.join(state)).into_iter().flatten();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

fn wait_until_no_slot_is_due(directory: &Path) {
    wait_until("no slot is due", || list_slots(directory, "due").is_empty().then_some(()));
}

#[test]
#[ignore = "needs root, ip, dnsmasq, flock and cron"]
fn job_scheduled_by_cron_while_there_is_no_leader_runs_once() {
    let mut testbed = start_cluster();
    let directory = testbed.cluster.directory.path().to_owned();
    let leader = testbed.wait_for_stable_term().leader;
    // The loss of the majority keeps the cluster without a leader until cron has run.
    let killed_ids = [leader, list_followers(&testbed, leader)[0]];
    testbed.cluster.nodes.retain(|id, _| !killed_ids.contains(id));

    let crontab = fs::read_to_string(format!("{RECIPES}/scheduled-job.cron"))
        .unwrap()
        .replace("0 3 * * *", "* * * * *")
        .replace("/usr/local/bin", RECIPES)
        .replace("/mnt/shared/backup day", &format!("{} minute", directory.display()));
    fs::write(directory.join("crontab"), crontab).unwrap();
    // The mounts hide this machine's own crontabs and PID file.
    let script = format!(
        "for path in /run /etc/cron.d /var/spool/cron; do mount -t tmpfs -o mode=755 tmpfs $path; done
        mount --bind /dev/null /etc/crontab
        install -m 644 {}/crontab /etc/cron.d/scheduled-job
        exec cron -f",
        directory.display()
    );
    let command_line = format!("sh -ec {}", shlex::try_quote(&script).unwrap());
    let _daemons: Vec<_> = (1..=3).map(|id| testbed.spawn_on_host(id, &command_line)).collect();
    let slot =
        wait_until("cron records a slot", || list_slots(&directory, "due").into_iter().min());
    assert_eq!(testbed.cluster.read_file("runs"), "");

    killed_ids.into_iter().for_each(|id| testbed.start_member(id));
    wait_until_no_slot_is_due(&directory);
    let runs = testbed.cluster.read_file("runs");
    let slot_runs: Vec<_> = runs.lines().filter(|line| line.ends_with(&slot)).collect();
    assert_eq!(slot_runs, [format!("start {slot}"), format!("end {slot}")]);
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and flock"]
fn job_starts_again_only_if_failover_interrupted_it() {
    let mut testbed = start_cluster();
    let directory = testbed.cluster.directory.path().to_owned();
    let mut expected = String::new();
    for (index, failover) in Failover::ALL.into_iter().enumerate() {
        let slot = format!("2020-01-0{}", index + 1);
        let mut expect_line = |testbed: &Testbed, event: &str| {
            expected += &format!("{event} {slot}\n");
            let runs = wait_until("the job logs a line", || {
                Some(testbed.cluster.read_file("runs")).filter(|runs| runs.len() >= expected.len())
            });
            assert_eq!(runs, expected, "after {failover:?}");
        };
        let leader = wait_until_all_eligible(&testbed).leader;
        fs::write(directory.join("blocked"), "").unwrap();
        (1..=3).for_each(|_| _ = record_day(&directory, &slot).assert_exit_code(0));
        expect_line(&testbed, "start");
        failover.inject_fault(&mut testbed, leader);
        expect_line(&testbed, "start");
        fs::remove_file(directory.join("blocked")).unwrap();
        expect_line(&testbed, "end");
        wait_until_no_slot_is_due(&directory);
        failover.repair_fault(&mut testbed, leader);

        // A host with a late clock records the finished slot after the next failover.
        let old = wait_until_all_eligible(&testbed);
        failover.inject_fault(&mut testbed, old.leader);
        testbed.cluster.wait_for_term_after(old.term);
        record_day(&directory, &slot).assert_exit_code(0);
        wait_until_no_slot_is_due(&directory);
        assert_eq!(testbed.cluster.read_file("runs"), expected, "after {failover:?}");
        failover.repair_fault(&mut testbed, old.leader);
    }
}

#[test]
fn time_slots_run_in_order_and_slot_file_count_is_bounded() {
    let temporary_directory = tempfile::tempdir().unwrap();
    let directory = temporary_directory.path();
    let fill = "for day in $(seq 100 -1 1); do $SCRIPT due . day \"2020-01-01 $day days\"; done";
    start_script(directory, fill).wait_for_exit().assert_exit_code(0);
    record_day(directory, "2020-01-02").assert_exit_code(0);
    record_day(directory, "2021-01-01")
        .assert_exit_code(1)
        .assert_stderr_contains("100 slots are waiting");
    let mut expected = list_slots(directory, "due");
    expected.sort();

    let job = "echo $RINGLEADER_SLOT >> runs; [ $RINGLEADER_SLOT != 2020-01-03 ]";
    let mut runner = start_script(directory, &format!("exec $SCRIPT run . sh -c '{job}'"));
    runner.wait_for_line("slot 2020-01-03 is done, with exit code 1");
    wait_until_no_slot_is_due(directory);
    record_day(directory, "2021-01-01").assert_exit_code(0);
    expected.push("2021-01-01".into());
    runner.wait_for_line("slot 2021-01-01 is done");
    wait_until("the oldest record is deleted", || {
        (list_slots(directory, "done").len() == 100).then_some(())
    });
    assert!(directory.join("done/2021-01-01").exists());
    assert_eq!(fs::read_to_string(directory.join("runs")).unwrap(), expected.join("\n") + "\n");
}

#[test]
fn missing_directory_or_job_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    for (arguments, expected) in [
        ("due unmounted day", "unmounted is not a directory"),
        ("run unmounted true", "unmounted is not a directory"),
        ("run . ./missing", "the job ./missing is not found"),
    ] {
        start_script(directory.path(), &format!("$SCRIPT {arguments}"))
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_stderr_contains(expected);
    }
}
