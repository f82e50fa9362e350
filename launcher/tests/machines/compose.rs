//! Docker Compose, in a fresh copy of the repository that only an ordinary user can read.

use std::{
    fs::Permissions,
    io::{self, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    sync::Once,
};

use tempfile::TempDir;

use crate::{
    CORE_ALGORITHMS, REPOSITORY,
    support::{
        CompletedProcess, RunningProcess, hosts::create_shell_command, run_launcher, wait_until,
    },
};

pub const COMPOSE_UP: &str =
    "docker compose up --exit-code-from launcher --abort-on-container-failure";
pub const OWNER_UID: u32 = 1234;

pub struct Project(pub TempDir);

impl Project {
    pub fn new() -> Self {
        // Use the permissions that `git clone` sets under umask 077.
        let private = Permissions::from_mode(0o700);
        let directory =
            tempfile::Builder::new().prefix("ringleader").permissions(private).tempdir();
        let project = Project(directory.unwrap());
        let pack = format!("git -C {REPOSITORY} ls-files | tar -C {REPOSITORY} -cT -");
        let copy = format!("umask 077; {pack} | tar -x --no-same-permissions");
        project
            .run_script(&format!("{copy}; chown -R {OWNER_UID}:{OWNER_UID} ."))
            .assert_exit_code(0);
        static BUILD: Once = Once::new();
        BUILD.call_once(|| {
            // The README's command must build what is missing.
            project.run_script("docker image rm --force --no-prune ringleader ringleader-lab");
            let first_use = format!("{COMPOSE_UP}; docker compose run --rm lab --version");
            project
                .start_script(&first_use)
                .with_build_timeout()
                .wait_for_exit()
                .assert_exit_code(0);
        });
        project
    }

    pub fn start_script(&self, script: &str) -> RunningProcess {
        let mut command = create_shell_command(script);
        command.current_dir(&self.0);
        RunningProcess::spawn(command)
    }

    pub fn run_script(&self, script: &str) -> CompletedProcess {
        self.start_script(script).wait_for_exit()
    }

    fn generate_compose_file(&self, flags: &str) {
        self.run_script(&format!("\"$LAUNCHER\" compose {flags} -o docker-compose.yml"))
            .assert_exit_code(0);
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let mut down = create_shell_command(
            "docker compose --profile '*' down --volumes --remove-orphans --timeout 0",
        );
        _ = down.current_dir(&self.0).output();
    }
}

#[test]
fn committed_compose_file_matches_generated_file() {
    let generated = run_launcher("compose --ids 5,2,8,1,9").assert_exit_code(0).stdout;
    assert_eq!(generated, include_str!("../../../docker-compose.yml"));
}

/// Returns `docker compose config` for each shipped or generated file, with `environment` exported.
fn render_all_configs(environment: &str) -> String {
    let script = format!(
        "cd {REPOSITORY}; export {environment}
        config() {{ docker compose --project-directory . --profile '*' -f \"$1\" config; }}
        config docker-compose.yml
        config examples/scaled.yml
        \"$LAUNCHER\" compose --ids 1,2 --standing | config -
        \"$LAUNCHER\" compose --ids 1,2 --program true | config -"
    );
    RunningProcess::spawn(create_shell_command(&script)).wait_for_exit().assert_exit_code(0).stdout
}

#[test]
#[ignore = "needs Docker"]
fn unrelated_environment_variables_do_not_affect_config() {
    let unrelated_variables =
        "PYTHON=/usr/bin/python3 BUILDER=me ALGORITHM=RS256 DELAY=5 TRACE=1 NODES=3";
    assert!(render_all_configs(unrelated_variables) == render_all_configs("UNRELATED=1"));
}

#[test]
#[ignore = "needs Docker"]
fn every_mounted_directory_has_selinux_label() {
    let config = render_all_configs("UNRELATED=1");
    let mount_count = config.matches("type: bind").count();
    assert!(mount_count > 0 && config.matches("selinux: z").count() == mount_count, "{config}");
}

#[test]
#[ignore = "needs Docker"]
fn every_port_is_published_to_loopback_only() {
    let config = render_all_configs("UNRELATED=1");
    let port_count = config.matches("published:").count();
    assert!(
        port_count > 0 && config.matches("host_ip: 127.0.0.1").count() == port_count,
        "{config}"
    );
}

#[test]
#[ignore = "needs Docker"]
fn playground_url_is_reachable_from_outside_container() {
    let project = Project::new();
    // The lab sheet's test may be using port 8700, so publish an ephemeral port.
    project
        .run_script("sed -i s/127.0.0.1:8700:/127.0.0.1::/ docker-compose.yml")
        .assert_exit_code(0);
    project.run_script("docker compose up -d playground").assert_exit_code(0);
    let url = wait_until("the playground prints its URL", || {
        let log = project.run_script("docker compose logs --no-log-prefix playground").stdout;
        log.lines().find(|line| line.starts_with("http://")).map(String::from)
    });
    let query = url.strip_prefix("http://127.0.0.1:8700/").unwrap();
    let published =
        project.run_script("docker compose port playground 8700").assert_exit_code(0).stdout;
    let host = published.trim();
    let mut stream = TcpStream::connect(host).unwrap();
    write!(stream, "GET /{query}&then=end HTTP/1.0\r\nHost: {host}\r\n\r\n").unwrap();
    assert!(io::read_to_string(stream).unwrap().contains("leader 1, verified"));
}

#[test]
#[ignore = "needs Docker"]
fn env_file_sets_algorithm_delay_and_tracing() {
    let project = Project::new();
    for (algorithm, messages) in CORE_ALGORITHMS.iter().zip([25, 15, 30]) {
        let settings = [&format!("ALGORITHM={algorithm}"), "DELAY=2ms", "TRACE=1"];
        let lines = settings.map(|setting| format!("RINGLEADER_{setting}"));
        std::fs::write(project.0.path().join(".env"), lines.join("\r\n")).unwrap();
        let output = project
            .run_script(COMPOSE_UP)
            .assert_exit_code(0)
            .assert_stdout_contains("leader    1 (verified)")
            .assert_stdout_contains("delay 2.00 ms");
        output
            .assert_stdout_contains(&format!("messages  {messages} "))
            .assert_stdout_contains("node 5 sends 5 to next");
    }
}

#[test]
#[ignore = "needs Docker"]
fn image_is_small_and_not_root_and_no_port_is_published() {
    let project = Project::new();
    let inspection = project
        .run_script("docker inspect ringleader --format '{{.Config.User}} {{.Size}}'")
        .assert_exit_code(0);
    let (user, bytes) = inspection.stdout.trim().split_once(' ').unwrap();
    assert!(user == "65534" && bytes.parse::<u64>().unwrap() < 10_000_000, "{inspection:?}");
    let config = project
        .run_script("docker compose config")
        .assert_exit_code(0)
        .assert_stdout_contains("internal: true");
    assert!(!config.stdout.contains("published"));
}

#[test]
#[ignore = "needs Docker"]
fn thirty_two_containers_elect_leader() {
    let project = Project::new();
    project.generate_compose_file("-n 32 -a franklin");
    project
        .run_script(COMPOSE_UP)
        .assert_exit_code(0)
        .assert_stdout_contains("Franklin on 32 nodes")
        .assert_stdout_contains("leader    1 (verified)");
}

#[test]
#[ignore = "needs Docker"]
fn containers_use_sites_of_latency_table() {
    let project = Project::new();
    project
        .generate_compose_file("-a lelann --latency examples/ibm-cloud-rtt.csv --arrange shortest");
    let output = project
        .run_script(COMPOSE_UP)
        .assert_exit_code(0)
        .assert_stdout_contains("latencies of 10 sites, shortest lap");
    output
        .assert_stdout_contains("Tokyo")
        .assert_stdout_contains("leader    1 (verified)")
        .assert_stdout_contains("predicted 47");
}

#[test]
#[ignore = "needs Docker"]
fn special_characters_in_identities_are_escaped() {
    let project = Project::new();
    project.generate_compose_file(r#"--ids '-x,$HOME,a:\b,{'\''}' --elect max"#);
    project
        .run_script(COMPOSE_UP)
        .assert_exit_code(0)
        .assert_stdout_contains("leader    {'} (verified)")
        .assert_stdout_contains("node $HOME:")
        .assert_stdout_contains(r"node a:\b:");
}

#[test]
#[ignore = "needs Docker"]
fn stopped_container_fails_election_and_result_table_lists_every_node() {
    let project = Project::new();
    project.generate_compose_file("--ids 5,2,8 --delay 1h");
    for (subcommand, cause) in
        [("kill", "node 8 was lost"), ("stop --timeout 600", "stopped by SIGTERM")]
    {
        let mut up = project.start_script(&format!("RINGLEADER_TRACE=1 exec {COMPOSE_UP}"));
        up.wait_for_line("node 8 sends");
        project.run_script(&format!("docker compose {subcommand} node8")).assert_exit_code(0);
        let output = up
            .wait_for_exit()
            .assert_exit_code(1)
            .assert_stdout_contains(cause)
            .assert_stdout_contains("none: the election failed");
        assert_eq!(
            output.stdout.matches(":7000").count() - output.stdout.matches("0.0.0.0:7000").count(),
            3
        );
    }
}

#[test]
#[ignore = "needs Docker"]
fn scaled_service_joins_launcher() {
    let project = Project::new();
    let up = "docker compose -f examples/scaled.yml --project-directory . up";
    let output = project.run_script(&COMPOSE_UP.replace("docker compose up", up));
    output
        .assert_exit_code(0)
        .assert_stdout_contains("on 12 nodes")
        .assert_stdout_contains("leader    1 (verified)");
}

#[test]
#[ignore = "needs Docker"]
fn program_runs_in_containers() {
    let project = Project::new();
    project.generate_compose_file("-n 3 --program 'python3 examples/python/lelann.py'");
    project
        .run_script(COMPOSE_UP)
        .assert_exit_code(0)
        .assert_stdout_contains("Your program on 3 nodes")
        .assert_stdout_contains("messages  9");
}
