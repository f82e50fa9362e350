//! `launcher handover`: transfers the leadership of a failover cluster.

use std::time::Duration;

use ringleader_node::{console, parse};
use ringleader_proto::{Id, escape_unprintable};
use ringleader_report::status::{RingStatus, Row};

use super::{standing_args::MembersArgs, to_exit_code};
use crate::status::{StatusClient, check_any_response};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 once the new leader leads. Otherwise it prints the reason and exits 1."
)]
pub struct Args {
    #[command(flatten)]
    members: MembersArgs,

    /// The next leader [default: the best other member that can lead]
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    to: Option<Id>,

    /// Timeout for the new leader to start, including the shutdown of the old leader's command
    #[arg(long, value_name = "D", value_parser = parse::parse_timeout, default_value = "1m")]
    wait: Duration,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    console::block_on(async {
        let client = args.members.create_client(false).await?;
        let to =
            args.to.as_ref().map(|id| args.members.find_member_index(&client, id)).transpose()?;
        let result = transfer_leadership(client, to, args.wait).await;
        match &result {
            Ok((leader, term)) => console::print(format_args!("leader {leader}, term {term}"))?,
            Err(error) => tracing::error!("{}", escape_unprintable(&format!("{error:#}"))),
        }
        Ok(to_exit_code(result.is_ok()))
    })
}

/// Hands over to the member at index `to`, or to the best eligible member if `to` is `None`.
/// Returns the new leader and its term.
async fn transfer_leadership(
    client: StatusClient,
    to: Option<usize>,
    wait: Duration,
) -> anyhow::Result<(Id, u64)> {
    let get_leader = |status: &RingStatus| status.leader.clone().zip(status.term);
    let mut updates = client.clone().start_polling();
    let initial_status = updates.next().await;
    check_any_response(&initial_status)?;
    let Some((old_leader, old_term)) = get_leader(&initial_status) else {
        anyhow::bail!("no member reports that it is the leader; `launcher status` shows why")
    };
    let from = client
        .members
        .iter()
        .position(|member| member.id == old_leader)
        .expect("the leader is a member");
    if let Row { is_handing_over: true, note, .. } = &initial_status.members[from] {
        let note = note.as_deref().unwrap_or_default();
        anyhow::bail!(
            "node {old_leader} is already handing over, so this request has changed nothing ({note})"
        );
    }
    if to == Some(from) {
        return Ok((old_leader, old_term));
    }
    let response = client.request_handover(from, old_term, to).await;
    let response =
        response.map_err(|error| anyhow::anyhow!("cannot query node {old_leader}: {error}"))?;
    let successor = response.map_err(|reason| {
        let candidates = initial_status
            .members
            .iter()
            .enumerate()
            .filter(|&(index, _)| index != from && to.is_none_or(|to| to == index));
        let notes = candidates.filter_map(|(_, row)| {
            let note = row.note.as_ref()?;
            Some(if to.is_some() {
                format!(" ({note})")
            } else {
                format!(" (node {}: {note})", row.id)
            })
        });
        anyhow::anyhow!(
            "{reason}{}, so this request has changed nothing",
            notes.collect::<String>()
        )
    })?;

    let next_leader = async {
        loop {
            let status = updates.next().await;
            if let Some(new_leader) =
                get_leader(&status).filter(|new_leader| new_leader.1 > old_term)
            {
                return Ok(new_leader);
            }
            if let Some(error) = &status.members[from].handover_error {
                anyhow::bail!(
                    "node {successor} cannot start yet: node {old_leader} has stopped its command, but {error}"
                );
            }
        }
    };
    let (new_leader, term) = tokio::time::timeout(wait, next_leader).await.map_err(|_| {
        anyhow::anyhow!(
            "the handover has begun, but node {successor} does not lead after {}",
            console::format_duration(wait)
        )
    })??;
    let is_expected = if to.is_some() { new_leader == successor } else { new_leader != old_leader };
    anyhow::ensure!(
        is_expected,
        "node {successor} did not take over: node {new_leader} leads, in term {term}"
    );
    Ok((new_leader, term))
}
