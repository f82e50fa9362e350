//! The two links of a connected node. Every phase loops over `drain_frames` and `wait`.

use std::{
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

use ringleader_proto::{Failure, FailureKind, Id, Side, codec, link::LinkFrame};

use super::stall_detector::{Alert, StallDetector};
use crate::{
    console,
    net::{Connection, NetError},
    sys::{self, Alarm},
};

pub struct Link {
    pub connection: Connection,
    pub neighbour: Id,
    /// A connection error, deferred until the frames received before it have been handled.
    pub(super) error: Option<NetError>,
    /// The neighbour has completed this phase, and may disconnect.
    is_released: bool,
}

impl Link {
    pub fn new(connection: Connection, neighbour: Id) -> Self {
        Link { connection, neighbour, error: None, is_released: false }
    }
}

/// A node's connections to its two neighbours, created by [`Linking`](super::Linking).
pub struct Links {
    pub(crate) own_id: Id,
    /// `[prev, next]`.
    pub(crate) links: [Link; 2],
    alarm: Alarm,
    stall_detector: StallDetector,
    /// `(hops, body)` of the election messages that `next` sent during this node's roll call.
    pub(super) early_messages: Vec<(u32, Vec<u8>)>,
    /// The minimum lateness of the delayed messages handled since the last dispatch.
    pub(super) overdue_ns: Option<u64>,
    /// `Some` while the sockets are in blocking mode.
    pub(super) blocking_reads_end_ns: Option<u64>,
    /// The launcher has assigned this node a dedicated core.
    pub(crate) can_poll: bool,
    pub(super) polling_end_ns: u64,
}

/// Whether a phase continues after a frame.
pub(super) enum Flow {
    Continue,
    /// The phase is complete. Later frames belong to the next.
    Stop,
}

/// Why [`Links::wait`] returned.
#[derive(PartialEq, Eq)]
pub(super) enum Wake {
    Frames,
    Alarm,
    /// The timeout expired without progress, but both neighbours respond.
    Stalled,
}

impl Links {
    pub(super) fn new(own_id: Id, links: [Link; 2], timeout: Duration) -> Result<Self, Failure> {
        let to_timer_failure = |error| Failure::setup(format!("cannot make a timer: {error}"));
        let alarm = Alarm::new().map_err(to_timer_failure)?;
        let stall_detector = StallDetector::new(timeout).map_err(to_timer_failure)?;
        Ok(Links {
            own_id,
            links,
            alarm,
            stall_detector,
            early_messages: Vec::new(),
            overdue_ns: None,
            blocking_reads_end_ns: None,
            can_poll: false,
            polling_end_ns: 0,
        })
    }

    pub(super) fn begin_phase(&mut self, timeout: Duration) {
        self.stall_detector.restart(timeout);
        self.links.iter_mut().for_each(|link| link.is_released = false);
    }

    pub(super) fn release_link(&mut self, side: Side) {
        self.links[side].is_released = true;
    }

    pub(super) fn is_released(&self, side: Side) -> bool {
        self.links[side].is_released
    }

    pub(super) fn queue_frame(&mut self, to: Side, frame: &LinkFrame) {
        self.links[to].connection.queue(frame);
    }

    /// Passes each buffered frame to `handle_frame`, except ping, lateness and failure frames.
    #[inline]
    pub(super) fn drain_frames(
        &mut self,
        mut handle_frame: impl FnMut(Side, LinkFrame) -> Result<Flow, NetError>,
    ) -> Result<(), Failure> {
        for side in Side::BOTH {
            loop {
                let frame = match self.links[side].connection.take_frame() {
                    Ok(None) => break,
                    Ok(Some(payload)) => codec::decode(payload).map_err(NetError::from),
                    Err(error) => Err(error),
                };
                match frame {
                    Ok(LinkFrame::Failure { cause }) => return Err(Failure::aborted(cause)),
                    Ok(LinkFrame::Alive) => self.stall_detector.record_response(side),
                    Ok(LinkFrame::Ping) => self.queue_frame(side, &LinkFrame::Alive),
                    Ok(LinkFrame::Overdue { by_ns }) => self.record_overdue(by_ns),
                    Ok(LinkFrame::Due { at_ns }) => {
                        self.record_overdue(sys::now_ns().saturating_sub(at_ns));
                    }
                    frame => match frame.and_then(|frame| handle_frame(side, frame)) {
                        Ok(Flow::Continue) => self.stall_detector.record_progress(),
                        Ok(Flow::Stop) => return Ok(()),
                        Err(error) => return Err(self.build_lost_link_failure(side, &error)),
                    },
                }
            }
        }
        Ok(())
    }

    fn record_overdue(&mut self, by_ns: u64) {
        self.overdue_ns = Some(self.overdue_ns.unwrap_or(by_ns).min(by_ns));
    }

    /// Writes queued data, and waits until a link is readable or the clock reaches `alarm_ns`.
    ///
    /// Reads continue while a write is blocked, so full socket buffers cannot deadlock a ring.
    pub(super) async fn wait(&mut self, alarm_ns: Option<u64>) -> Result<Wake, Failure> {
        self.end_blocking_reads();
        for side in Side::BOTH {
            if let Link { error: Some(error), is_released: false, .. } = &self.links[side] {
                return Err(self.build_lost_link_failure(side, error));
            }
        }
        poll_fn(|cx| self.poll_wake(cx, alarm_ns)).await
    }

    #[inline]
    fn poll_wake(
        &mut self,
        cx: &mut Context,
        alarm_ns: Option<u64>,
    ) -> Poll<Result<Wake, Failure>> {
        let mut has_read = false;
        for link in self.links.iter_mut().rev().filter(|link| link.error.is_none()) {
            if let Poll::Ready(result) = link.connection.poll_exchange(cx) {
                (has_read, link.error) = (true, result.err());
            }
        }
        if has_read {
            return Poll::Ready(Ok(Wake::Frames));
        }
        if alarm_ns.is_some_and(|at_ns| self.alarm.poll_until(cx, at_ns).is_ready()) {
            return Poll::Ready(Ok(Wake::Alarm));
        }
        self.stall_detector.poll(cx).map(|alert| self.handle_alert(alert))
    }

    #[cold]
    fn handle_alert(&mut self, alert: Alert) -> Result<Wake, Failure> {
        match alert {
            Alert::PingNeighbours => {
                for side in Side::BOTH {
                    if self.links[side].is_released {
                        self.stall_detector.record_response(side);
                    } else {
                        self.queue_frame(side, &LinkFrame::Ping);
                    }
                }
                Ok(Wake::Frames)
            }
            Alert::Unresponsive(side) => {
                let (own_id, timeout) =
                    (&self.own_id, console::format_duration(self.stall_detector.timeout()));
                let cause = format!(
                    "is frozen or cut off: node {own_id} has received nothing from it for {timeout}"
                );
                Err(Failure::from_node(FailureKind::Frozen, &self.links[side].neighbour, cause))
            }
            Alert::Stalled => Ok(Wake::Stalled),
        }
    }

    /// Sleeps until `at_ns`. Frames that arrive earlier stay in the socket buffer.
    pub(super) async fn sleep_until(&mut self, at_ns: u64) {
        poll_fn(|cx| self.alarm.poll_until(cx, at_ns)).await;
    }

    /// Writes queued data. Ignores errors, which the next phase reports.
    pub(super) async fn flush(&mut self) {
        self.end_blocking_reads();
        for link in &mut self.links {
            _ = link.connection.flush().await;
        }
    }

    /// Sends `failure`, if any, to both neighbours, and closes both links.
    pub async fn close(mut self, failure: Option<&Failure>) {
        self.end_blocking_reads();
        if let Some(Failure { cause, .. }) = failure {
            for side in Side::BOTH {
                self.queue_frame(side, &LinkFrame::Failure { cause: cause.clone() });
            }
        }
        let [prev, next] = &mut self.links;
        tokio::join!(prev.connection.close(), next.connection.close());
    }

    pub(super) fn build_stall_failure(&self, awaited: &str) -> Failure {
        Failure::new(
            FailureKind::Stalled,
            format!(
                "there has been no progress for {}, though no node is missing: node {} waits for {awaited}",
                console::format_duration(self.stall_detector.timeout()),
                self.own_id,
            ),
        )
    }

    #[cold]
    pub(super) fn build_lost_link_failure(&self, side: Side, error: &NetError) -> Failure {
        let neighbour = &self.links[side].neighbour;
        Failure::from_node(
            FailureKind::LostLink,
            neighbour,
            format!("was lost to node {}: {error}", self.own_id),
        )
    }
}
