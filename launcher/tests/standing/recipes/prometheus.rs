//! Tests that the Prometheus recipe (`prometheus.yml`) scrapes the members, and that `alerts.yml`
//! raises an alert when there is no leader.

use std::{fs, thread::sleep, time::Duration};

use super::{install_recipe, send_get};
use crate::{support::wait_until, testbed::Testbed};

#[test]
#[ignore = "needs root, ip, dnsmasq and Prometheus"]
fn prometheus_scrapes_members_and_raises_alert_when_there_is_no_leader() {
    let mut testbed = Testbed::new(3, "--http 0.0.0.0:8000");
    (1..=3).for_each(|id| testbed.start_member(id));
    let (config, directory) = (
        install_recipe(&testbed, "prometheus.yml"),
        testbed.cluster.directory.path().display().to_string(),
    );
    install_recipe(&testbed, "alerts.yml");
    let _prometheus = testbed.spawn_on_host(
        4,
        &format!("prometheus --config.file={config} --storage.tsdb.path={directory}/data"),
    );
    let record = testbed.wait_for_stable_term();
    fs::write(
        testbed.cluster.get_path("metrics"),
        send_get(&testbed, record.leader, 8000, "/metrics").unwrap().1,
    )
    .unwrap();
    testbed
        .spawn_on_host(4, &format!("promtool check metrics < {directory}/metrics"))
        .wait_for_exit()
        .assert_exit_code(0);
    testbed
        .spawn_on_host(4, &format!("promtool check config {config}"))
        .wait_for_exit()
        .assert_exit_code(0)
        .assert_stdout_contains("7 rules found");

    let wait_for_body = |testbed: &Testbed, path, text: &str| {
        wait_until(text, || {
            sleep(Duration::from_millis(200));
            send_get(testbed, 4, 9090, path)?.1.contains(text).then_some(())
        })
    };
    wait_for_body(
        &testbed,
        "/api/v1/query?query=sum(ringleader_is_leader)*10%2Bsum(ringleader_voters)",
        r#","19"]"#,
    );
    testbed.cluster.nodes.retain(|&id, _| id == record.leader);
    wait_for_body(&testbed, "/api/v1/alerts", "RingleaderNoLeader");
}
