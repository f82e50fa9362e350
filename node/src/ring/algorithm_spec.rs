//! What a node runs: a built-in algorithm or a user's program.

use ringleader_core::algorithm::Kind;

/// The algorithm that a node runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum AlgorithmSpec {
    /// One of the algorithms of `ringleader_core`.
    BuiltIn(Kind),
    /// A user's own algorithm: a shell command.
    Program(String),
}

impl AlgorithmSpec {
    /// The algorithm name used for a user's program.
    pub const PROGRAM: &str = "program";

    /// The name shown in results.
    pub fn name(&self) -> &'static str {
        self.kind().map_or(AlgorithmSpec::PROGRAM, |kind| kind.info().name)
    }

    /// The algorithm, if it is built in.
    pub fn kind(&self) -> Option<Kind> {
        if let AlgorithmSpec::BuiltIn(kind) = self { Some(*kind) } else { None }
    }

    /// The command, if it is a user's program.
    pub fn program(&self) -> Option<&str> {
        if let AlgorithmSpec::Program(command) = self { Some(command) } else { None }
    }
}
