//! Traces, and the HTML reports of `run` and `bench`: as files, and in a real browser.

mod bench_page;
mod browser;
mod files;
mod playground;
mod run_page;
mod serve;
#[path = "../support/mod.rs"]
mod support;
mod trace;

use std::path::PathBuf;

use support::{CompletedProcess, RunningProcess};
use tempfile::TempDir;

/// The working directory of a test's commands, which write `page.html` there.
struct TestDirectory(TempDir);

impl TestDirectory {
    fn new() -> Self {
        TestDirectory(TempDir::new().unwrap())
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn start_launcher(&self, arguments: &str) -> RunningProcess {
        let mut command = support::create_launcher_command(arguments);
        command.current_dir(self.0.path());
        RunningProcess::spawn(command)
    }

    fn run_launcher(&self, arguments: &str) -> CompletedProcess {
        self.start_launcher(arguments).wait_for_exit()
    }

    fn run_with_report(&self, arguments: &str) -> CompletedProcess {
        self.run_launcher(&format!("{arguments} --report page.html"))
    }

    fn write_file(&self, name: &str, content: &str) {
        std::fs::write(self.get_path(name), content).unwrap();
    }

    fn read_report(&self) -> String {
        std::fs::read_to_string(self.get_path("page.html")).unwrap()
    }

    /// Kills node 8 of the ring 5, 2, 8 during the election.
    fn run_with_killed_node(&self) -> CompletedProcess {
        let address = support::allocate_address();
        let ring = "--ids 5,2,8 --delay 200ms";
        self.write_file("relay.sh", ENDLESS_RELAY);
        let launcher =
            self.start_launcher(&format!("run {ring} --listen {address} --report page.html"));
        let format_join_arguments =
            |id| format!("node --join {address} --id {id} --program 'sh relay.sh' --trace");
        let mut nodes = [5, 2, 8].map(|id| self.start_launcher(&format_join_arguments(id)));
        // By hop 4, its hop 1 message has circled the ring, so the launcher has that hop's events.
        nodes[2].wait_for_line("hop 4 ");
        support::send_signal(nodes[2].pid(), support::Signal::KILL);
        launcher.wait_for_exit().assert_exit_code(1)
    }
}

/// A program that never exits, so an interrupt cannot race with its end. It sends more messages
/// than there are nodes, so some are always in flight.
const ENDLESS_RELAY: &str = r#"
echo '{"type":"send","to":"next","body":"spare"}'
while read -r _; do
    echo '{"type":"send","to":"next","body":"token"}'
    echo '{"type":"wait"}'
done
"#;
