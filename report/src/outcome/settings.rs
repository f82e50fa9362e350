//! The settings that the elections of one command share.

use ringleader_core::model::Model;
use ringleader_proto::Elect;
use serde::Serialize;

#[derive(Clone, Debug, Default, Serialize)]
pub struct Settings {
    pub version: &'static str,
    /// `local`, `ssh`, `joined` or `simulated`.
    pub placement: &'static str,
    pub elect: Elect,
    pub delay_ns: u64,
    pub jitter_ns: u64,
    /// The number of sites in the `--latency` table.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sites: Option<usize>,
    /// `given` or `shortest`.
    pub arrange: &'static str,
    /// The time of the measurement, in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    pub encrypted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    #[serde(skip_serializing_if = "Model::is_standard")]
    pub model: Model,
}

impl Settings {
    /// Returns the mean injected latency per message.
    pub fn get_added_latency_ns(&self) -> u64 {
        self.delay_ns + self.jitter_ns / 2
    }
}
