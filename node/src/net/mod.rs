//! Connections of every kind: dial, accept, handshake, encryption and frames.

mod acceptor;
mod backoff;
mod bind_error;
mod cipher;
mod connection;
mod dial;
mod error;
mod handshake;
#[cfg(feature = "cli")]
pub mod http;
mod lookup;
mod security;
mod socket;

pub use acceptor::{Acceptor, Incoming};
pub(crate) use backoff::Backoff;
pub use connection::{Connection, Stream};
pub use dial::dial;
pub(crate) use dial::{Redial, connect_with_fast_retry, dial_with};
pub use error::NetError;
pub(crate) use lookup::get_resolution_error;
pub use lookup::{check_address_allowed, resolve};
pub use security::Security;
pub use socket::{connect, enable_keepalive, listen, listen_for_http};
pub(crate) use socket::{list_local_ips, listen_on_free_port, warn_on_family_mismatch};
