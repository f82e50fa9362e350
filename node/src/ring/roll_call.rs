//! The roll call of manually started nodes: each ID travels once around the ring before the
//! election.
//!
//! It detects duplicate IDs, which would elect two leaders, and excludes the wait for the last node
//! from the election time.

use std::time::Duration;

use ringleader_proto::{Failure, FailureKind, Id, Side, check_ring, limits, link::LinkFrame};

use super::{
    Links,
    links::{Flow, Wake},
};
use crate::{console, net::NetError, random, sys};

/// The delay before logging that the ring is incomplete.
const LOG_DELAY_NS: u64 = 250_000_000;

/// Returns every identity in `next` order, starting with our own.
pub async fn run_roll_call(ring: &mut Links, wait: Duration) -> Result<Vec<Id>, Failure> {
    let own_id = ring.own_id.clone();
    let own_tag = random::generate_u64();
    ring.queue_frame(Side::Next, &LinkFrame::Roll { id: own_id.clone(), tag: own_tag });

    let deadline_ns = sys::now_ns() + wait.as_nanos() as u64;
    let mut alarm_ns = deadline_ns.min(sys::now_ns() + LOG_DELAY_NS);
    let (mut received_ids, mut early_messages) = (Vec::new(), Vec::new());
    let mut early_bytes = 0;
    let mut is_complete = false;
    loop {
        let forwarded_count = received_ids.len();
        ring.drain_frames(|side, frame| {
            match (side, frame) {
                (Side::Prev, LinkFrame::Roll { id, tag }) if tag == own_tag && id == own_id => {
                    is_complete = true;
                    return Ok(Flow::Stop);
                }
                (Side::Prev, LinkFrame::Roll { id, tag }) => received_ids.push((id, tag)),
                (Side::Next, LinkFrame::Message { hops, body }) => {
                    early_bytes += body.len();
                    early_messages.push((hops, body.into()));
                }
                _ => return Err(NetError::UnexpectedFrame),
            }
            let is_over_limit = early_messages.len() > limits::MAX_QUEUED_MESSAGES
                || early_bytes > limits::MAX_QUEUED_BYTES;
            if is_over_limit { Err(NetError::Backlog) } else { Ok(Flow::Continue) }
        })?;
        if received_ids.len() >= limits::MAX_NODES {
            return Err(Failure::setup(format!("a ring has at most {} nodes", limits::MAX_NODES)));
        }
        for (id, tag) in received_ids[forwarded_count..].iter().cloned() {
            ring.queue_frame(Side::Next, &LinkFrame::Roll { id, tag });
        }
        if is_complete {
            break;
        }
        if ring.wait(Some(alarm_ns)).await? == Wake::Alarm {
            let last_id =
                received_ids.last().map_or(&ring.links[Side::Prev].neighbour, |(id, _)| id);
            let gap = format!("the ring to close (it is whole back to node {last_id})");
            if alarm_ns == deadline_ns {
                let wait = console::format_duration(wait);
                return Err(Failure::from_node(
                    FailureKind::Setup,
                    &own_id,
                    format!("waited {wait} for {gap}"),
                ));
            }
            tracing::info!("node {own_id}: waiting for {gap}");
            alarm_ns = deadline_ns;
        }
    }
    ring.early_messages = early_messages;
    ring.flush().await;

    // IDs arrive from the nearest predecessor first, so reverse them.
    let successors = received_ids.into_iter().rev().map(|(id, _)| id);
    let ids: Vec<Id> = std::iter::once(own_id).chain(successors).collect();
    check_ring(&ids).map_err(Failure::setup)?;
    Ok(ids)
}
