//! Busy polling at the start of an election, on a node with a dedicated core.
//!
//! Waking a sleeping process takes longer than a message on a fast network, so this node polls its
//! sockets instead. Meanwhile it cannot serve its launcher or its stall detector. So it polls only
//! briefly, and then falls back to [`Links::wait`].

use std::task::Poll;

use ringleader_proto::{Side, link::LinkFrame};

use super::links::{Link, Links};
use crate::{limits, sys};

/// The node stops sleeping this long before the start, because a timer can fire late.
const WAKE_EARLY_NS: u64 = 250_000;
/// The links are warmed up this long before the start, and again at half of it.
const WARM_UP_NS: u64 = 140_000;
/// The node spins on the clock for this long before the start, so that it starts on time.
const SPIN_NS: u64 = 5_000;
/// After this long without data, the node yields its core to other processes.
const YIELD_AFTER_NS: u64 = 50_000;

impl Links {
    /// If `can_poll` is set, enables polling for `POLLING_TIME` from `from_ns` or now, whichever is
    /// later.
    pub(super) fn begin_polling(&mut self, from_ns: u64) {
        let from_ns = from_ns.max(sys::now_ns());
        let end_ns = from_ns.saturating_add(limits::POLLING_TIME.as_nanos() as u64);
        self.polling_end_ns = if self.can_poll { end_ns } else { 0 };
    }

    /// Returns at `at_ns`, without the microseconds of latency that a timer adds.
    ///
    /// The first write after a sleep is slow, because the CPU caches are cold. So the node first
    /// sends its neighbours a no-op frame, as an MPI barrier would.
    pub(super) async fn poll_until(&mut self, at_ns: u64) {
        let before = |lead_ns| at_ns.saturating_sub(lead_ns);
        self.sleep_until(before(WAKE_EARLY_NS)).await;
        for warm_up_ns in [before(WARM_UP_NS), before(WARM_UP_NS / 2)] {
            if sys::now_ns() < warm_up_ns {
                self.buffer_until(warm_up_ns);
                Side::BOTH.into_iter().for_each(|side| self.queue_frame(side, &LinkFrame::Alive));
            }
        }
        self.buffer_until(before(SPIN_NS));
        while sys::now_ns() < at_ns {
            std::hint::spin_loop();
        }
    }

    /// Reads until `until_ns`, and leaves the frames for the next `drain_frames`.
    fn buffer_until(&mut self, until_ns: u64) {
        while sys::now_ns() < until_ns && self.read_polling(None, Some(until_ns)) {}
    }

    /// Writes queued data, and polls until data arrives or the clock reaches `alarm_ns`. Reads
    /// `only_side`, or both sides if it is `None`. Returns `false` if the caller must use
    /// [`Links::wait`].
    #[inline]
    pub(super) fn read_polling(&mut self, only_side: Option<Side>, alarm_ns: Option<u64>) -> bool {
        if !self.can_poll || !self.write_directly() {
            return false;
        }
        let started_ns = sys::now_ns();
        let mut now_ns = started_ns;
        while now_ns < self.polling_end_ns {
            let sides = Side::BOTH
                .into_iter()
                .filter(|&side| only_side.is_none_or(|selected| selected == side));
            for side in sides {
                if self.links[side].read_directly() {
                    return true;
                }
            }
            now_ns = sys::now_ns();
            if alarm_ns.is_some_and(|at_ns| now_ns >= at_ns) {
                return true;
            }
            if now_ns - started_ns > YIELD_AFTER_NS {
                std::thread::yield_now();
            }
        }
        false
    }

    /// Writes without tokio. Returns `false` if data remains queued or a link has failed.
    #[inline]
    pub(super) fn write_directly(&mut self) -> bool {
        let is_flushed = |link: &mut Link| link.error.is_none() && link.connection.write_directly();
        self.links.iter_mut().rev().all(is_flushed)
    }
}

impl Link {
    /// Reads without tokio. Returns `true` if it read data or detected a link failure.
    #[inline]
    pub(super) fn read_directly(&mut self) -> bool {
        let Poll::Ready(result) = self.connection.read_directly() else { return false };
        self.error = result.err();
        true
    }
}
