//! Detects a stalled ring, and identifies the unresponsive node.
//!
//! After the idle timeout, a node pings both neighbours. The neighbours of a frozen node get no
//! response, and report it. The other nodes wait long enough to receive that failure.

use std::{
    io,
    task::{Context, Poll, ready},
    time::Duration,
};

use ringleader_proto::{Side, limits};

use crate::sys::{self, Alarm};

/// The timeout is counted in ticks, so that a frame resets a counter and not a timer.
const TICK_COUNT: u32 = 8;

pub struct StallDetector {
    /// With a tokio timer pending, every wait would set and cancel a kernel timer.
    alarm: Alarm,
    timeout: Duration,
    /// Zero if there has been progress since the timer last fired.
    idle_ticks: u32,
    state: State,
}

enum State {
    Monitoring,
    Pinging { has_responded: [bool; 2] },
    AwaitingFailure,
}

pub enum Alert {
    PingNeighbours,
    Unresponsive(Side),
    /// Both neighbours responded, but there is still no progress.
    Stalled,
}

impl StallDetector {
    pub fn new(timeout: Duration) -> io::Result<Self> {
        let (alarm, state) = (Alarm::new()?, State::Monitoring);
        let mut stall_detector = StallDetector { alarm, timeout, idle_ticks: 1, state };
        stall_detector.restart(timeout);
        Ok(stall_detector)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn restart(&mut self, timeout: Duration) {
        (self.timeout, self.idle_ticks) = (timeout, 1);
        self.enter_state(State::Monitoring, timeout / TICK_COUNT);
    }

    #[inline]
    pub fn record_progress(&mut self) {
        self.idle_ticks = 0;
    }

    pub fn record_response(&mut self, side: Side) {
        if let State::Pinging { has_responded } = &mut self.state {
            has_responded[side] = true;
        }
    }

    #[inline]
    pub fn poll(&mut self, cx: &mut Context) -> Poll<Alert> {
        loop {
            ready!(self.alarm.poll(cx));
            match self.state {
                _ if self.idle_ticks == 0 => self.restart(self.timeout),
                State::Monitoring if self.idle_ticks < TICK_COUNT => {
                    self.idle_ticks += 1;
                    self.enter_state(State::Monitoring, self.timeout / TICK_COUNT);
                }
                State::Monitoring => {
                    self.enter_state(
                        State::Pinging { has_responded: [false; 2] },
                        limits::RESPONSE_TIMEOUT,
                    );
                    return Poll::Ready(Alert::PingNeighbours);
                }
                State::Pinging { has_responded } => {
                    if let Some(side) = Side::BOTH.into_iter().find(|&side| !has_responded[side]) {
                        return Poll::Ready(Alert::Unresponsive(side));
                    }
                    self.enter_state(
                        State::AwaitingFailure,
                        limits::RESPONSE_TIMEOUT + self.timeout / 4,
                    );
                }
                State::AwaitingFailure => {
                    self.restart(self.timeout);
                    return Poll::Ready(Alert::Stalled);
                }
            }
        }
    }

    fn enter_state(&mut self, state: State, duration: Duration) {
        self.state = state;
        self.alarm.set(sys::now_ns() + duration.as_nanos() as u64);
    }
}
