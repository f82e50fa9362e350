//! The arguments that identify a failover cluster.

use std::path::PathBuf;

use anyhow::Context;
use ringleader_core::standing::membership;
use ringleader_node::{
    cli::{self, SecurityArgs},
    net,
    standing::members_file,
};
use ringleader_proto::Id;

use crate::status::StatusClient;

#[derive(clap::Args)]
pub struct MembersArgs {
    /// The cluster's members file
    file: PathBuf,

    /// The ring's name, if its nodes set one
    #[arg(long, value_name = "NAME", value_parser = cli::parse_ring_name)]
    ring: Option<String>,

    #[command(flatten)]
    security: SecurityArgs,
}

impl MembersArgs {
    /// With `is_watcher`, the client counts against each member's limit on watchers.
    pub async fn create_client(&self, is_watcher: bool) -> anyhow::Result<StatusClient> {
        let (members, security) =
            (members_file::read_members(&self.file)?, self.security.load_security()?);
        for member in &members {
            net::check_address_allowed(&member.address, &security).await?;
        }
        Ok(StatusClient::new(members, self.ring.clone().unwrap_or_default(), security, is_watcher))
    }

    pub fn find_member_index(&self, client: &StatusClient, id: &Id) -> anyhow::Result<usize> {
        membership::find_index(&client.members, id)
            .with_context(|| format!("{} does not list node {id}", self.file.display()))
    }
}
