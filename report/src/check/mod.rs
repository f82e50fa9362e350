//! The verdicts for a program. `check --json` prints the JSON serialization of a [`Scorecard`].

mod criterion;
mod grade;

pub use criterion::Criterion;
pub use grade::{Counterexample, Coverage, Grade, Verdict};
use ringleader_proto::Elect;
use serde::Serialize;

use crate::outcome::Outcome;

#[derive(Serialize)]
pub struct Scorecard {
    /// Whether every required criterion's verdict is `pass`.
    pub passed: bool,
    pub program: String,
    #[serde(rename = "as")]
    pub algorithm: Option<&'static str>,
    /// The variant of `algorithm` that matches on every ring, if any.
    pub variant: Option<String>,
    /// Whether the expected message count includes an announcement circuit.
    pub announcement: Option<bool>,
    pub elect: Elect,
    pub elections: usize,
    /// The maximum ring size up to which every order and schedule was covered.
    pub exhaustive_up_to: usize,
    pub coverage: Vec<Coverage>,
    /// Whether the program is nondeterministic, so that its schedules could only be sampled.
    pub random: bool,
    /// The number of elections skipped because similar ones timed out or ran out of memory.
    pub skipped: usize,
    /// The reason why the check stopped early, if it did.
    pub stopped: Option<String>,
    pub elapsed_ns: u64,
    /// `messages` and `hops` are set only if a single election was requested.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub messages: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hops: Option<u32>,
    pub criteria: Vec<Grade>,
    /// The outcome, if a single election was requested.
    #[serde(skip)]
    pub replayed: Option<Outcome>,
}
