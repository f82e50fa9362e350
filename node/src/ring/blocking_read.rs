//! Blocking reads at the start of an election.
//!
//! Blocking in `recv` on the side that the algorithm awaits saves a system call per message, and
//! avoids wakeups for messages that would only be queued. Meanwhile the node cannot serve its other
//! neighbour, its launcher or its stall detector. So it blocks only briefly, and falls back to
//! [`Links::wait`] on any delay or error.

use std::os::fd::AsFd;

use ringleader_proto::{Side, control::StartTrigger};
use socket2::SockRef;

use super::links::{Link, Links};
use crate::{limits, sys};

impl Links {
    pub(super) fn begin_blocking_reads(&mut self, trigger: StartTrigger) {
        let from_ns =
            sys::now_ns().max(if let StartTrigger::At(at_ns) = trigger { at_ns } else { 0 });
        self.blocking_reads_end_ns =
            Some(from_ns.saturating_add(limits::BLOCKING_READ_TIME.as_nanos() as u64));
        let make_blocking = |link: &Link| {
            let socket = SockRef::from(link.connection.stream());
            socket.set_read_timeout(Some(limits::BLOCKING_READ_TIME))?;
            socket.set_nonblocking(false)
        };
        if self.links.iter().try_for_each(make_blocking).is_err() {
            self.end_blocking_reads();
        }
    }

    /// Writes queued data, then reads from `only_side`, or from both sides if it is `None`. Returns
    /// `false` if the caller must use [`Links::wait`].
    #[inline]
    pub(super) fn read_blocking(&mut self, only_side: Option<Side>) -> bool {
        let Some(end_ns) = self.blocking_reads_end_ns else { return false };
        if !self.write_directly() || sys::now_ns() > end_ns {
            return false;
        }
        if let Some(side) = only_side {
            return self.links[side].read_directly();
        }
        let sockets = self.links.each_ref().map(|link| link.connection.stream().as_fd());
        let readable = sys::wait_readable(sockets, limits::BLOCKING_READ_TIME);
        let mut has_read = false;
        for (link, is_readable) in self.links.iter_mut().zip(readable) {
            has_read |= is_readable && link.read_directly();
        }
        has_read
    }

    /// Restores non-blocking mode, which tokio requires.
    #[inline]
    pub(super) fn end_blocking_reads(&mut self) {
        if self.blocking_reads_end_ns.take().is_some() {
            for link in &self.links {
                let socket = SockRef::from(link.connection.stream());
                socket.set_nonblocking(true).expect("the socket is open");
            }
        }
    }
}
