//! A member of a failover cluster, for use in any Rust program.
//!
//! [`start`] runs the member on its own thread, so a busy program cannot delay lease renewal. It
//! prints nothing, handles no signals and reaps no children. Its diagnostics go to `tracing`. Its
//! state machines are in [`ringleader_core::standing`].
//!
//! ```
//! use ringleader_node::standing::{self, Config, members_file};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> anyhow::Result<()> {
//! # let directory = tempfile::tempdir()?;
//! # let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
//! # let text = format!("1 {address}");
//! let mut config = Config::new("1".parse()?, members_file::parse_members(&text)?);
//! # config.state_dir = directory.path().into();
//! let (member, _changes) = standing::start(config)?;
//!
//! if let Some(leadership) = member.elected().await? {
//!     // No other member leads while this is above zero and `leadership` is held.
//!     assert!(!leadership.valid_for().is_zero());
//!     println!("leading in term {}", leadership.term());
//! }
//! member.leave();
//! while member.elected().await?.is_some() {}
//! # Ok(())
//! # }
//! ```

mod config;
mod diagnosis;
mod driver;
mod error;
mod handle;
pub(crate) mod history_file;
pub mod leader_change;
mod links;
pub mod members_file;
mod reconfigure_flag;
mod service_state;
mod start;
pub mod state_file;

pub use config::Config;
pub use error::{Error, MemberLineError, MembersError, StateFileError, StateLoadError};
pub(crate) use handle::Lease;
pub use handle::{Handle, Leadership, Status};
pub use leader_change::{Change, Changes};
pub use start::start;
