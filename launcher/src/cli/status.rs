//! `launcher status`: prints the leader and the members' status of a failover cluster.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use ringleader_node::{
    console::{self, format_line},
    parse,
    standing::leader_change::format_timestamp,
    sys,
};
use ringleader_proto::Id;

use super::{standing_args::MembersArgs, to_exit_code};
use crate::{
    limits,
    status::{QueryResult, StatusClient, check_any_response},
};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 if there is a leader, 1 if there is none, and 2 if the leader is unknown."
)]
pub struct Args {
    #[command(flatten)]
    members: MembersArgs,

    /// Keep running, and print the status again at each change
    #[arg(long)]
    watch: bool,

    /// Wait until there is a leader and every member votes, as between two restarts
    #[arg(long, conflicts_with = "watch")]
    wait_ready: bool,

    /// Timeout for --wait-ready, after which it exits 1
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout, default_value = limits::DEFAULT_WAIT)]
    // clap waives `requires` when the required flag conflicts with one that is present.
    #[arg(requires = "wait_ready", conflicts_with_all = ["watch", "is_leader"])]
    wait: Duration,

    /// Print nothing, and exit 0 only if this member holds the lease now
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    #[arg(conflicts_with_all = ["watch", "json", "wait_ready"])]
    is_leader: Option<Id>,

    /// Print JSON, one object a line
    #[arg(long)]
    json: bool,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    console::block_on(async {
        let client = args.members.create_client(args.watch).await?;
        if let Some(id) = &args.is_leader {
            let index = args.members.find_member_index(&client, id)?;
            let query_result = client.query_member(index).await;
            if let QueryResult::Failed(error) = &query_result {
                ensure!(!error.is_permanent(), "cannot query node {id}: {error}");
                tracing::warn!("cannot query node {id}: {error}");
            }
            Ok(to_exit_code(query_result.holds_lease()))
        } else if args.watch {
            tokio::select! {
                _ = sys::listen_for_stop_signal()? => Ok(0),
                result = watch_status(client, args.json) => result,
            }
        } else {
            let mut updates = client.start_polling();
            let mut status = updates.next().await;
            if args.wait_ready {
                let ready = async {
                    while !status.is_ready() && !status.is_refused_by_all() {
                        status = updates.next().await;
                    }
                };
                if tokio::time::timeout(args.wait, ready).await.is_err() {
                    tracing::warn!(
                        "the ring is not ready after {}",
                        console::format_duration(args.wait)
                    );
                }
            }
            check_any_response(&status)?;
            console::print(format_line(&status, args.json))?;
            Ok(match status.known {
                _ if args.wait_ready => to_exit_code(status.is_ready()),
                true => to_exit_code(status.leader.is_some()),
                false => console::BAD_INPUT,
            })
        }
    })
}

async fn watch_status(client: StatusClient, json: bool) -> anyhow::Result<u8> {
    use std::io::{ErrorKind, Write, stdout};
    let mut updates = client.start_polling();
    loop {
        let status = updates.next().await;
        if let Some(member) = status.find_busy_member() {
            bail!("node {} refuses: {}", member.id, member.note.as_deref().unwrap_or_default());
        }
        let text = match json {
            true => format_line(&status, true) + "\n",
            false => format!("{}\n{status}\n\n", format_timestamp(status.unix_ns)),
        };
        match stdout().write_all(text.as_bytes()) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return Ok(0),
            written => written.context("cannot print")?,
        }
    }
}
