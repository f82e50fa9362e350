//! The results of a benchmark: samples, their statistics and the theoretical curves.

mod curves;
mod series;
pub(crate) mod stats;

pub use curves::{Curve, MessageCurves};
use serde::Serialize;
pub use series::{Sample, Series, Times};
pub use stats::Interval;

use crate::outcome::Settings;

/// The results of a sweep. `bench --json` prints their JSON serialization.
#[derive(Serialize)]
pub struct Results {
    /// Whether every requested election ran and was verified.
    pub verified: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<String>,
    pub command: Vec<String>,
    pub seed: u64,
    pub warm_up: u32,
    #[serde(flatten)]
    pub settings: Option<Settings>,
    pub results: Vec<Series>,
    #[serde(skip)]
    pub curves: Vec<MessageCurves>,
}
