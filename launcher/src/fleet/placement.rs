//! Selects how a ring's nodes are started.

use ringleader_proto::Key;

use super::{joined::JoinListener, local, slots::Fleet, ssh::Ssh};

pub enum Placement {
    Local { key: Option<Key> },
    Ssh(Ssh),
    Joined(JoinListener),
}

impl Placement {
    pub fn name(&self) -> &'static str {
        match self {
            Placement::Local { .. } => "local",
            Placement::Ssh(_) => "ssh",
            Placement::Joined(_) => "joined",
        }
    }

    /// Adds `nodes` slots to `fleet`. On failure or cancellation, `fleet` keeps the slots added so
    /// far.
    pub async fn start_nodes(
        self,
        fleet: &mut Fleet,
        nodes: usize,
        program: Option<&str>,
    ) -> anyhow::Result<()> {
        match self {
            Placement::Local { key } => {
                (fleet.encrypted, fleet.key) = (key.is_some(), key);
                local::start_nodes(fleet, nodes, program).await
            }
            Placement::Ssh(ssh) => ssh.start_nodes(fleet, nodes, program).await,
            Placement::Joined(listener) => listener.start_nodes(fleet, nodes).await,
        }
    }
}
