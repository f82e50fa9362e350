//! The playground: an election whose steps the user selects in a browser.

mod access;
mod page;
mod play;
mod query;
mod scenario;
mod server;

pub use query::Query;
#[cfg(test)]
pub use scenario::Scenario;
pub use scenario::{ScenarioOptions, format_steps};
pub use server::serve_playground;
