//! The options of a check.

use std::time::Duration;

use ringleader_core::{model::Model, sim::Schedule};
use ringleader_node::console;
use ringleader_proto::{Elect, Id};
use ringleader_report::{check::Criterion, shell::quote_word};

use super::variant::Variant;
use crate::limits;

#[derive(Clone)]
pub struct Check {
    pub program: String,
    pub elect: Elect,
    /// An empty `initiators` or `wake` list is a wildcard for any list.
    pub model: Model,
    /// The program must match one of these variants. If empty, any algorithm is accepted.
    pub variants: Vec<Variant>,
    /// The optional criteria that are required to pass.
    pub require: Vec<Criterion>,
    /// The timeout for one turn.
    pub timeout: Duration,
    /// The time limit for the whole check.
    pub time_limit: Duration,
    /// Rings with more nodes are skipped.
    pub max_ring_size: usize,
    /// The maximum number of elections for exploring the rings of four nodes.
    pub budget: usize,
    /// If set, only this ring and schedule are tested.
    pub single_case: Option<(Vec<Id>, Schedule)>,
    pub trace: bool,
}

impl Check {
    /// Returns a shell command that runs `subcommand` with `flags` for this program on the ring
    /// `ids`.
    pub fn format_command(&self, subcommand: &str, flags: &[String], ids: &[Id]) -> String {
        let launcher = std::env::args_os().next().unwrap_or_else(|| "launcher".into());
        let launcher = quote_word(&launcher.to_string_lossy());
        let mut args =
            vec![format!("{launcher} {subcommand} --program {}", quote_word(&self.program))];
        args.extend((self.elect == Elect::Max).then(|| "--elect max".into()));
        let timeout = console::format_duration(self.timeout).to_string();
        if timeout != limits::CHECK_TIMEOUT {
            args.push(format!("--timeout {}", quote_word(&timeout)));
        }
        args.extend(flags.iter().map(|flag| quote_word(flag)));
        let ids: Vec<_> = ids.iter().map(|id| quote_word(&id.to_string())).collect();
        format!("{} --ids {}", args.join(" "), ids.join(","))
    }
}
