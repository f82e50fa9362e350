//! The Redis and PostgreSQL recipes in `examples/standing`, with the real servers.

mod client;
mod deployment;
mod prober;

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use client::{Client, Engine};
use deployment::{Deployment, MEMBERS, poll_until};
use ringleader_core::random::SeededRng;
use ringleader_node::console::eprint;
use rustix::process::{Pid, kill_process};

use crate::{faults::read_env_number, support::Signal};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillNode,
    Partition,
    NamedHandover,
    KillPrimary,
    Handover,
    DeleteReplicaData,
    KillNodeAndWatchdog,
    Freeze,
    DropInbound,
    DropOutbound,
    KillReplica,
    RestartNodes,
    KillAllHosts,
}

const FAULTS: [Fault; 13] = [
    Fault::KillNode,
    Fault::Partition,
    Fault::NamedHandover,
    Fault::KillPrimary,
    Fault::Handover,
    Fault::DeleteReplicaData,
    Fault::KillNodeAndWatchdog,
    Fault::Freeze,
    Fault::DropInbound,
    Fault::DropOutbound,
    Fault::KillReplica,
    Fault::RestartNodes,
    Fault::KillAllHosts,
];

fn list_followers(leader: usize) -> [usize; 2] {
    [leader % 3 + 1, (leader + 1) % 3 + 1]
}

/// Moves the primary to `successor`, or else stops its node. Asserts that no write is lost.
fn run_handover(deployment: &mut Deployment, leader: usize, successor: Option<usize>) {
    let log_length = deployment.read_logs(leader)[0].len();
    let (write_count, term) = (
        deployment.probe_log.lock().unwrap().acknowledged_ids.len(),
        deployment.testbed.cluster.read_terms().pop().unwrap().term,
    );
    poll_until("a prober writes", || {
        (deployment.probe_log.lock().unwrap().acknowledged_ids.len() > write_count).then_some(())
    });
    if let Some(successor) = successor {
        // The request is refused until the successor's health check has passed.
        poll_until("the handover succeeds", || {
            let result = deployment.testbed.run_handover(successor);
            if result.code != Some(0) {
                eprint(format_args!("retrying the handover: {}", result.stderr.trim()));
            }
            (result.code == Some(0)).then_some(())
        });
    } else {
        deployment.testbed.cluster.send_signal(leader, Signal::TERM);
        deployment.testbed.cluster.wait_for_exit(leader).assert_exit_code(0);
        deployment.testbed.cluster.wait_for_term_after(term);
        deployment.start_node(leader);
    }
    let acknowledged_ids = deployment.probe_log.lock().unwrap().acknowledged_ids.clone();
    deployment.required_ids.extend(&acknowledged_ids[write_count..]);
    let expected = match deployment.engine {
        Engine::Redis => "Redis is now ready to exit",
        Engine::Postgresql => "database system is shut down",
    };
    let log = &deployment.read_logs(leader)[0][log_length..];
    assert!(log.contains(expected) && !log.contains("abnormal"), "no clean shutdown:\n{log}");
}

/// Injects `fault`, and then removes its cause. Returns the failover time, if it waited for that.
/// With `allows_overlap`, a fault may start during the last one's repair, or end during a failover.
fn inject_fault(
    deployment: &mut Deployment,
    fault: Fault,
    allows_overlap: bool,
    random: &mut SeededRng,
) -> Option<Duration> {
    let needs_all_copies =
        matches!(fault, Fault::Handover | Fault::NamedHandover | Fault::DeleteReplicaData);
    let is_degraded = allows_overlap && random.sample_below(4) == 0 && !needs_all_copies;
    let old = deployment.wait_for_replication(if is_degraded { &[] } else { &MEMBERS });
    let (leader, followers) = (old.leader, list_followers(old.leader));
    let follower = followers[random.sample_below(2) as usize];
    let started_at = Instant::now();
    match fault {
        Fault::KillNode => drop(deployment.testbed.cluster.nodes.remove(&leader)),
        Fault::KillNodeAndWatchdog => {
            let pids = [old.get_watchdog_pid(), deployment.testbed.cluster.node_mut(leader).pid()];
            for signal in [Signal::STOP, Signal::KILL] {
                // The kernel may have killed the stopped watchdog already.
                for pid in pids.into_iter().flat_map(|pid| Pid::from_raw(pid as i32)) {
                    _ = kill_process(pid, signal);
                }
            }
        }
        Fault::KillPrimary => deployment.kill_server(leader),
        Fault::Freeze => deployment.testbed.cluster.send_signal(leader, Signal::STOP),
        Fault::Partition => {
            deployment.testbed.drop_packets(&[leader], &followers);
            deployment.testbed.drop_packets(&followers, &[leader]);
        }
        Fault::DropInbound => deployment.testbed.drop_packets(&[leader], &followers),
        Fault::DropOutbound => deployment.testbed.drop_packets(&followers, &[leader]),
        Fault::Handover => run_handover(deployment, leader, None),
        Fault::NamedHandover => run_handover(deployment, leader, Some(follower)),
        Fault::KillReplica => deployment.kill_server(follower),
        Fault::DeleteReplicaData => {
            deployment.delete_data(follower);
            deployment.kill_server(follower);
        }
        Fault::RestartNodes => {
            [leader, follower].into_iter().for_each(|id| deployment.start_node(id))
        }
        Fault::KillAllHosts => {
            MEMBERS.into_iter().for_each(|id| deployment.kill_host(id));
            MEMBERS.into_iter().for_each(|id| deployment.start_node(id));
        }
    }
    let mut failover_time = None;
    if is_degraded || (allows_overlap && random.sample_below(4) == 0) {
        // End the fault during the failover. A degraded cluster may also need the old leader's
        // copy.
        sleep(Duration::from_millis(250 + random.sample_below(1500)));
    } else if !matches!(fault, Fault::KillReplica | Fault::DeleteReplicaData) {
        deployment.testbed.cluster.wait_for_term_after(old.term);
        deployment.wait_for_replication(&[follower]);
        failover_time = Some(started_at.elapsed());
    }
    match fault {
        Fault::KillNode | Fault::KillNodeAndWatchdog => deployment.start_node(leader),
        Fault::Freeze => deployment.testbed.cluster.send_signal(leader, Signal::CONT),
        Fault::Partition | Fault::DropInbound | Fault::DropOutbound => {
            deployment.testbed.restore_network(MEMBERS)
        }
        _ => {}
    }
    failover_time
}

/// `FAULTS` overrides `default_fault_count`, and `SEED` sets the random seed.
fn run_faults(engine: Engine, default_fault_count: u64) {
    let fault_count = read_env_number("FAULTS", default_fault_count) as usize;
    let mut random = SeededRng::new(read_env_number("SEED", 1));
    // The first round has a fixed order and no overlap, so that a short run covers the main faults.
    let mut faults: Vec<_> = FAULTS.into_iter().cycle().take(fault_count).collect();
    random.shuffle(&mut faults[FAULTS.len().min(fault_count)..]);
    let mut deployment = Deployment::start(engine);
    let mut failover_times = Vec::new();
    for (index, fault) in faults.into_iter().enumerate() {
        let failover_time =
            inject_fault(&mut deployment, fault, index >= FAULTS.len(), &mut random);
        eprint(format_args!(
            "{engine:?} fault {index}: {fault:?}, recovery time {failover_time:.1?}"
        ));
        failover_times.extend(failover_time);
    }
    deployment.wait_for_replication(&MEMBERS);

    let probe_log = deployment.probe_log.lock().unwrap();
    let change_count = probe_log.intervals.windows(2).filter(|pair| pair[0].host != pair[1].host);
    let change_count = change_count.count();
    assert!(change_count >= fault_count / 4, "the probers saw {change_count} changes of primary");
    failover_times.sort();
    let count_in_logs = |text| -> usize {
        MEMBERS.map(|id| deployment.read_logs(id)[1].matches(text).count()).iter().sum()
    };
    eprint(format_args!(
        "{engine:?}: {fault_count} faults, {change_count} changes of primary, no overlap; \
        {} writes acknowledged, {} IDs verified; {} rewinds, {} clones; \
        failover median {:.1?}, max {:.1?}",
        probe_log.acknowledged_ids.len(),
        deployment.required_ids.len(),
        count_in_logs("pg_rewind: Done!"),
        count_in_logs("cloning from"),
        failover_times.get(failover_times.len() / 2),
        failover_times.last(),
    ));
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and Redis"]
fn redis_has_one_primary_and_keeps_its_data_under_faults() {
    run_faults(Engine::Redis, 13);
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and PostgreSQL"]
fn postgresql_has_one_primary_and_keeps_every_commit_under_faults() {
    run_faults(Engine::Postgresql, 5);
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn probers_detect_second_primary() {
    let deployment = Deployment::start(Engine::Redis);
    poll_until("the probers report an overlap", || {
        let [follower, _] = list_followers(deployment.testbed.cluster.read_terms().pop()?.leader);
        // Repeat `REPLICAOF NO ONE`, because the health check demotes `follower` again.
        deployment.with_client(follower, |client| client.send_request("REPLICAOF NO ONE"));
        deployment.probe_log.lock().unwrap().find_overlap()
    });
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn redis_primary_that_restarts_empty_does_not_erase_its_replicas() {
    let mut deployment = Deployment::start(Engine::Redis);
    let first = deployment.wait_for_replication(&MEMBERS);
    deployment.delete_data(first.leader);
    deployment.kill_server(first.leader);
    let second = deployment.wait_for_replication(&MEMBERS);
    deployment.kill_host(second.leader);
    deployment.wait_for_replication(&list_followers(second.leader));
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn redis_replica_whose_data_is_only_in_memory_is_not_promoted() {
    let mut deployment = Deployment::start(Engine::Redis);
    let [follower, _] = list_followers(deployment.wait_for_replication(&MEMBERS).leader);
    deployment.delete_data(follower);
    poll_until("the command refuses to promote the empty copy", || {
        deployment.testbed.run_handover(follower);
        let log = &deployment.read_logs(follower)[0];
        log.rsplit_once(r#""event":"leading""#)?.1.contains("the local copy is empty").then_some(())
    });
    deployment.wait_for_replication(&MEMBERS);
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn redis_fails_over_when_its_memory_is_full() {
    let mut deployment = Deployment::start(Engine::Redis);
    let old = deployment.wait_for_replication(&MEMBERS);
    let config = deployment.testbed.cluster.read_file("redis.conf") + "maxmemory 1\n";
    fs::write(deployment.testbed.cluster.get_path("redis.conf"), config).unwrap();
    deployment.kill_host(old.leader);
    let ids = poll_until("a new primary refuses writes and serves reads", || {
        deployment.with_client(
            deployment.testbed.cluster.wait_for_term_after(old.term).leader,
            |client| {
                client.send_request("SET key value")?.starts_with("-OOM").then_some(())?;
                client.read_ids()
            },
        )
    });
    assert!(ids.is_superset(&deployment.required_ids));
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn data_with_higher_term_than_cluster_requires_init_action() {
    let mut deployment = Deployment::start(Engine::Redis);
    let leader = deployment.wait_for_replication(&MEMBERS).leader;
    MEMBERS.into_iter().for_each(|id| deployment.kill_host(id));
    list_followers(leader).into_iter().for_each(|id| deployment.delete_data(id));
    let data = deployment.get_directory(leader).join("data").display().to_string();
    let command_line = format!("redis-server --port 7777 --appendonly yes --dir {data}");
    let mut server = deployment.spawn_as_user(leader, &command_line);
    server.wait_for_line("Ready to accept");
    for command in ["SET ringleader:version '1000 5'", "SHUTDOWN"] {
        deployment
            .testbed
            .spawn_on_host(leader, &format!("redis-cli -p 7777 {command}"))
            .wait_for_exit()
            .assert_exit_code(0);
    }
    server.wait_for_exit().assert_exit_code(0);

    MEMBERS.into_iter().for_each(|id| deployment.start_node(id));
    poll_until("the command refuses the data", || {
        deployment.read_logs(leader)[0].contains("the data has term 1000").then_some(())
    });
    deployment.testbed.cluster.nodes.remove(&leader);
    poll_until("init succeeds", || {
        deployment.run_action(leader, "stop").assert_exit_code(0);
        (deployment.run_action(leader, "init").code == Some(0)).then_some(())
    });
    deployment.start_node(leader);
    deployment.wait_for_replication(&MEMBERS);
}

/// The most recent replica is down. The other two are a majority, but one is stale and one is
/// empty.
fn assert_stale_and_empty_copies_wait(engine: Engine) {
    let mut deployment = Deployment::start(engine);
    let [stale, _] = list_followers(deployment.wait_for_replication(&MEMBERS).leader);
    deployment.kill_host(stale);
    let [newest, empty] = list_followers(stale);
    deployment.wait_for_replication(&[newest, empty]);
    let ids = poll_until("the copy responds", || deployment.with_client(newest, Client::read_ids));
    // Redis increments its position every 0.2 s. Restarted copies within one step compare equal.
    let get_position = || {
        let output = deployment.run_action(newest, "version").stdout;
        output.split(' ').nth(1).map(str::to_owned)
    };
    let position = poll_until("the copy reports its version", get_position);
    poll_until("the position advances", || get_position().filter(|next| *next != position));
    deployment.wait_for_replication(&[newest, empty]);
    deployment.required_ids.extend(ids);
    [newest, empty].into_iter().for_each(|id| deployment.kill_host(id));
    deployment.delete_data(empty);

    let last_record = deployment.testbed.cluster.read_terms().pop();
    [stale, empty].into_iter().for_each(|id| deployment.start_node(id));
    deployment.wait_for_note(empty, "the local copy is empty");
    deployment.wait_for_note(stale, "no quorum: 2 of 3 copies responded, 1 with a term");
    assert_eq!(deployment.testbed.cluster.read_terms().pop(), last_record);
    deployment.start_node(newest);
    let survivor = deployment.wait_for_replication(&MEMBERS).leader;

    // Follow the documented procedure to accept the data of `survivor`, the only remaining replica.
    let [empty, _] = list_followers(survivor);
    MEMBERS.into_iter().for_each(|id| deployment.kill_host(id));
    deployment.delete_data(empty);
    deployment.start_node(empty);
    deployment.variables = format!("DATABASE_HOSTS=node{survivor}.test");
    deployment.start_node(survivor);
    assert_eq!(deployment.wait_for_replication(&[survivor, empty]).leader, survivor);
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn stale_and_empty_redis_replicas_wait_for_most_recent_replica() {
    assert_stale_and_empty_copies_wait(Engine::Redis);
}

#[test]
#[ignore = "needs root, ip, dnsmasq and PostgreSQL"]
fn stale_and_empty_postgresql_replicas_wait_for_most_recent_replica() {
    assert_stale_and_empty_copies_wait(Engine::Postgresql);
}

#[test]
#[ignore = "needs root, ip, dnsmasq and Redis"]
fn redis_waits_for_init_and_adopts_existing_dump() {
    let mut deployment = Deployment::install(Engine::Redis);
    let data = deployment.get_directory(3).join("data").display().to_string();
    deployment.spawn_as_user(3, &format!("mkdir -p {data}")).wait_for_exit().assert_exit_code(0);
    let mut server = deployment.spawn_as_user(3, &format!("redis-server --port 7777 --dir {data}"));
    server.wait_for_line("Ready to accept");
    let id = deployment::allocate_id();
    for command in [format!("SET id:{id} 1"), "SHUTDOWN SAVE".into()] {
        deployment
            .testbed
            .spawn_on_host(3, &format!("redis-cli -p 7777 {command}"))
            .wait_for_exit()
            .assert_exit_code(0);
    }
    server.wait_for_exit().assert_exit_code(0);
    deployment.required_ids.insert(id);

    [1, 2].into_iter().for_each(|id| deployment.start_node(id));
    deployment.wait_for_note(1, "run 'redis.sh init' only if");
    deployment
        .run_action(1, "init")
        .assert_exit_code(1)
        .assert_stderr_contains("a server is running");
    deployment.run_action(3, "init").assert_exit_code(0);
    deployment.start_and_preload();
    let connect = || Client::connect(Engine::Redis, "wrong").is_some();
    assert!(!deployment.testbed.spawn_thread_on(1, connect).join().unwrap());
}

#[test]
#[ignore = "needs root, ip, nft, dnsmasq and PostgreSQL"]
fn postgresql_adopts_existing_database_and_rewinds_diverged_primary() {
    let mut deployment = Deployment::install(Engine::Postgresql);
    let data = deployment.get_directory(3).join("data").display().to_string();
    let existing_id = deployment::allocate_id();
    let create_database = format!(
        "cd /; PATH=$(echo /usr/lib/postgresql/*/bin | tr ' ' :):$PATH; initdb --no-sync {data}
        echo 'CREATE TABLE ids AS SELECT {existing_id}::bigint AS id' | postgres --single -D {data}
        # Debian keeps the configuration outside the data directory.
        rm {data}/postgresql.conf {data}/pg_*.conf"
    );
    let command_line = format!("sh -ec {}", shlex::try_quote(&create_database).unwrap());
    deployment.spawn_as_user(3, &command_line).wait_for_exit().assert_exit_code(0);
    deployment.required_ids.insert(existing_id);
    deployment.run_action(3, "init").assert_exit_code(0);
    deployment.start_and_preload();

    // Only replication is blocked, so the leader keeps its lease while it writes.
    let leader = deployment.wait_for_replication(&MEMBERS).leader;
    let rule = "chain output { type filter hook output priority 0; oif eth0 tcp sport 5432 drop; }";
    deployment
        .testbed
        .spawn_on_host(leader, &format!("nft 'table ip cut {{ {rule}; }}'"))
        .wait_for_exit()
        .assert_exit_code(0);
    let diverged_id = deployment::allocate_id();
    poll_until("the primary has flushed a write that no replica has", || {
        deployment.with_client(leader, move |client| client.write_ids(&[diverged_id], false))
    });
    deployment.kill_host(leader);
    let successor = deployment.wait_for_replication(&list_followers(leader)).leader;
    deployment.testbed.restore_network([leader]);

    // A running standby can fetch the history of a timeline that it cannot follow.
    deployment.variables = "RINGLEADER_ROLE=no-leader".into();
    deployment.run_action(leader, "check").assert_exit_code(1);
    deployment.variables.clear();
    poll_until("the standby has replayed its WAL", || {
        (deployment.run_action(leader, "version").code == Some(0)).then_some(())
    });
    let [source, target] = [successor, leader].map(|id| deployment.get_directory(id));
    let (source, target) = (source.display(), target.display());
    let copy_history = format!("cp {source}/data/pg_wal/*.history {target}/data/pg_wal");
    deployment.spawn_as_user(leader, &copy_history).wait_for_exit().assert_exit_code(0);

    let log_length = deployment.read_logs(leader)[1].len();
    deployment.start_node(leader);
    deployment.wait_for_replication(&MEMBERS);
    let log = &deployment.read_logs(leader)[1][log_length..];
    assert!(log.contains("pg_rewind: Done!") && !log.contains("cloning"), "{log}");
    let ids = poll_until("the copy responds", || deployment.with_client(leader, Client::read_ids));
    assert!(!ids.contains(&diverged_id));
}

#[test]
#[ignore = "needs root, ip, dnsmasq and PostgreSQL"]
fn unusable_postgresql_data_directory_is_renamed_and_cloned_from_primary() {
    let mut deployment = Deployment::start(Engine::Postgresql);
    let [follower, _] = list_followers(deployment.wait_for_replication(&MEMBERS).leader);
    let connect = || Client::connect(Engine::Postgresql, "wrong").is_some();
    assert!(!deployment.testbed.spawn_thread_on(follower, connect).join().unwrap());
    let directory = deployment.get_directory(follower);
    deployment.variables = "DATABASE_MAX_STALLED_CHECKS=10".into();
    let assert_cloned = |deployment: &mut Deployment, reason: &str| {
        fs::write(directory.join("data/previous_copy"), reason).unwrap();
        deployment.start_node(follower);
        deployment.wait_for_replication(&MEMBERS);
        assert!(!directory.join("data/previous_copy").exists(), "no clone after {reason}");
    };

    // The host fails during pg_rewind.
    deployment.kill_host(follower);
    fs::write(directory.join("rewinding"), "").unwrap();
    assert_cloned(&mut deployment, "an interrupted rewind");

    // The replica has the same timeline ID as the leader, but from a different promotion.
    deployment.kill_host(follower);
    for entry in fs::read_dir(directory.join("data/pg_wal")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "history") {
            let history = fs::read_to_string(&path).unwrap();
            fs::write(path, history.replace("# term ", "# term 100")).unwrap();
        }
    }
    assert_cloned(&mut deployment, "a timeline collision");

    // The other replicas remove WAL segments that `follower` needs.
    deployment.kill_host(follower);
    let others = list_followers(follower);
    let run_statement = |deployment: &Deployment, id, statement: &'static str| {
        let state = deployment.with_client(id, |client| client.execute_sql(statement));
        assert_eq!(state.as_deref(), Some("00000"), "{statement}");
    };
    for id in others {
        run_statement(&deployment, id, "ALTER SYSTEM SET wal_keep_size = 0");
        run_statement(&deployment, id, "DO 'BEGIN PERFORM pg_reload_conf(); END'");
    }
    for _ in 0..3 {
        let leader = deployment.wait_for_replication(&others).leader;
        run_statement(&deployment, leader, "DO 'BEGIN PERFORM pg_switch_wal(); END'");
        run_statement(&deployment, leader, "CHECKPOINT");
    }
    assert_cloned(&mut deployment, "lost WAL");
    assert_eq!(fs::read_to_string(directory.join("data.old/previous_copy")).unwrap(), "lost WAL");
}
