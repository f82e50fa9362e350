//! Tests of `node --join` under the job schedulers `mpirun` and Slurm.

use std::{collections::HashSet, fs};

use crate::{
    CORE_ALGORITHMS, REPOSITORY,
    cluster::Cluster,
    support::{create_key_flag, get_node_column, hosts::Hosts, wait_until},
};

fn count_hosts(result: &serde_json::Value) -> usize {
    get_node_column(result, "host").into_iter().collect::<HashSet<_>>().len()
}

#[test]
#[ignore = "needs root, sshd and Open MPI"]
fn mpirun_starts_nodes() {
    let (cluster, (key, _key_directory)) = (Cluster::new(), create_key_flag());
    // Open MPI fails if the login shell prints a banner.
    for alias in crate::cluster::ALIASES {
        cluster.write_file(&format!("home of {alias}/.bashrc"), "");
    }
    for algorithm in CORE_ALGORITHMS {
        let listen =
            format!("\"$LAUNCHER\" run -n 6 -a {algorithm} --listen 0.0.0.0:7100 {key} --json");
        let launcher = cluster.hosts.spawn_command(0, &listen);
        let mpirun = format!(
            "mpirun --allow-run-as-root --bind-to none --mca plm_rsh_agent 'ssh -F {}/ssh_config' \
             --mca plm_rsh_no_tree_spawn 1 --mca oob_tcp_if_include 10.77.0.0/24 \
             --host 10.77.0.2:2,10.77.0.3:2,10.77.0.4:2 \
             \"$LAUNCHER\" node --join 10.77.0.1:7100 {key}",
            cluster.get_directory()
        );
        cluster.hosts.spawn_command(0, &mpirun).wait_for_exit().assert_exit_code(0);
        assert_eq!(count_hosts(&launcher.wait_for_exit().assert_exit_code(0).parse_json()), 3);
    }
}

#[test]
#[ignore = "needs root and Slurm"]
fn slurm_script_runs_ring() {
    let (hosts, temporary_directory) = (Hosts::new(4), tempfile::tempdir().unwrap());
    let directory = temporary_directory.path().display();
    let write_file =
        |name: &str, text: &str| fs::write(temporary_directory.path().join(name), text).unwrap();
    write_file("slurm.conf", &include_str!("slurm.conf").replace("@DIR@", &directory.to_string()));
    write_file("cgroup.conf", "CgroupPlugin=cgroup/v1\n");
    write_file(
        "hosts",
        &(0..4).map(|host| format!("{} n{host}\n", hosts.get_ip(host))).collect::<String>(),
    );
    write_file("nsswitch.conf", "passwd: files\ngroup: files\nhosts: files\n");
    // `PORT` simulates a variable that the user has set for another tool.
    let spawn_on_host = |host: usize, command: &str| {
        let prepare = format!(
            "cd {directory}; hostname n{host}; export SLURM_CONF={directory}/slurm.conf; \
             export RINGLEADER_LAUNCHER=\"$LAUNCHER\" PORT=http; \
             mount --bind hosts /etc/hosts; mount --bind nsswitch.conf /etc/nsswitch.conf"
        );
        hosts.spawn_command(host, &format!("unshare --uts sh -ec '{prepare}; exec {command}'"))
    };
    spawn_on_host(0, "mungekey --create --keyfile munge.key").wait_for_exit().assert_exit_code(0);
    let files = "--key-file munge.key --pid-file munge.pid --seed-file munge.seed";
    let _munge = spawn_on_host(
        0,
        &format!("munged --foreground --force {files} --socket {directory}/munge"),
    );
    wait_until("munged listens", || {
        temporary_directory.path().join("munge.pid").exists().then_some(())
    });
    let mut controller = spawn_on_host(0, "slurmctld -D");
    controller.wait_for_line("Running as primary controller");
    let _daemons = [1, 2, 3].map(|host| spawn_on_host(host, "slurmd -D"));

    let sizes = [("", 3), ("--ntasks 12", 12), ("--ntasks-per-node 2", 6)];
    for (algorithm, (tasks, node_count)) in CORE_ALGORITHMS.iter().zip(sizes) {
        let job = format!("{REPOSITORY}/scripts/slurm.sbatch run -a {algorithm} --json");
        let submit = "sbatch --wait --nodes 3 --output result --error log";
        let submitted = spawn_on_host(0, &format!("{submit} {tasks} {job}")).wait_for_exit();
        let read_file =
            |name| fs::read_to_string(temporary_directory.path().join(name)).unwrap_or_default();
        assert_eq!(submitted.code, Some(0), "{submitted:?}\n{}", read_file("log"));
        let result = serde_json::from_str(&read_file("result")).unwrap();
        assert_eq!((count_hosts(&result), get_node_column(&result, "id").len()), (3, node_count));
    }
}
