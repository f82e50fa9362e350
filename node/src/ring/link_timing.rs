//! Measures the round-trip time and clock offset to `next`. Probes bypass any injected delay.

use std::time::Duration;

use ringleader_proto::{Failure, Side, control::Probed, link::LinkFrame};

use super::{
    Links,
    links::{Flow, Wake},
};
use crate::{net::NetError, sys};

/// Sends `probe_count` probes sequentially, and echoes those of `prev`.
///
/// Unless `is_concurrent`, waits for `prev` to finish first, because nodes that share a core would
/// distort each other's measurements.
pub async fn probe_link(
    ring: &mut Links,
    probe_count: u32,
    is_concurrent: bool,
    timeout: Duration,
) -> Result<Probed, Failure> {
    ring.begin_phase(timeout);
    // The prediction uses these probes, so they must use the same wait mode as the election.
    ring.begin_polling(0);
    let mut probed = Probed { round_trip_ns: u64::MAX, offset_ns: (i64::MIN, i64::MAX) };
    let mut remaining_count = probe_count.max(1);
    let mut sent_ns = None;
    let mut prev_done = false;
    loop {
        let mut has_request = false;
        ring.drain_frames(|side, frame| {
            match (side, frame) {
                (Side::Prev, LinkFrame::Probe { last }) => (has_request, prev_done) = (true, last),
                (Side::Next, LinkFrame::Echo { now_ns }) => {
                    let sent_ns = sent_ns.take().ok_or(NetError::UnexpectedFrame)?;
                    record_sample(&mut probed, sent_ns, now_ns, sys::now_ns());
                }
                _ => return Err(NetError::UnexpectedFrame),
            }
            Ok(Flow::Continue)
        })?;
        if has_request {
            ring.queue_frame(Side::Prev, &LinkFrame::Echo { now_ns: sys::now_ns() });
            ring.flush().await;
        }
        if sent_ns.is_none() && remaining_count > 0 && (is_concurrent || prev_done) {
            remaining_count -= 1;
            ring.queue_frame(Side::Next, &LinkFrame::Probe { last: remaining_count == 0 });
            sent_ns = Some(sys::now_ns());
        }
        let next_done = remaining_count == 0 && sent_ns.is_none();
        for (side, done) in [(Side::Prev, prev_done), (Side::Next, next_done)] {
            if done {
                ring.release_link(side);
            }
        }
        if prev_done && next_done {
            return Ok(probed);
        }
        if !ring.read_polling(None, None) && ring.wait(None).await? == Wake::Stalled {
            return Err(ring.build_stall_failure("a probe"));
        }
    }
}

/// Tightens the bounds in `probed`. The neighbour read `remote_ns` between `sent_ns` and
/// `received_ns`.
fn record_sample(probed: &mut Probed, sent_ns: u64, remote_ns: u64, received_ns: u64) {
    let offset_from = |local_ns: u64| remote_ns.wrapping_sub(local_ns) as i64;
    let (low, high) = probed.offset_ns;
    probed.offset_ns = (low.max(offset_from(received_ns)), high.min(offset_from(sent_ns)));
    probed.round_trip_ns = probed.round_trip_ns.min(received_ns - sent_ns);
}
