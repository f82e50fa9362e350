//! A node's connection to its launcher, with an idle timeout if the node joined over the network.
//!
//! TCP cannot detect a stopped launcher, because its kernel still acknowledges data.

use std::{future::poll_fn, io};

use ringleader_proto::{
    control::{Reply, Request},
    limits,
};

use crate::{
    console,
    net::{Connection, NetError, Stream},
    sys::{self, Alarm},
};

/// The idle timeout is counted in ticks, so a node that is suspended together with its launcher
/// loses only one tick, however long the suspension lasts.
const TICK_COUNT: u32 = 3;

pub struct LauncherConnection<S> {
    connection: Connection<S>,
    timer: Option<IdleTimer>,
}

impl<S: Stream> LauncherConnection<S> {
    /// For a launcher's child process, which receives no heartbeats.
    pub fn without_idle_timeout(connection: Connection<S>) -> Self {
        LauncherConnection { connection, timer: None }
    }

    pub fn with_idle_timeout(connection: Connection<S>) -> io::Result<Self> {
        Ok(LauncherConnection { connection, timer: Some(IdleTimer::start()?) })
    }

    /// Queues `reply`, which is written during the next `receive_request`.
    pub fn queue_reply(&mut self, reply: &Reply) {
        self.connection.queue(reply);
    }

    /// Writes queued data without blocking, because the launcher may have stopped reading.
    pub fn flush_now(&mut self) {
        self.connection.flush_now();
    }

    /// Returns the next request other than a heartbeat. Cancel-safe.
    pub async fn receive_request(&mut self) -> Result<Request, NetError> {
        let Some(timer) = &mut self.timer else { return self.connection.receive().await };
        loop {
            let request = tokio::select! {
                biased;
                request = self.connection.receive() => request?,
                error = timer.wait_for_expiry() => return Err(error.into()),
            };
            timer.reset();
            if request != Request::Heartbeat {
                return Ok(request);
            }
        }
    }
}

struct IdleTimer {
    /// A tokio timer would make every wait of an election set and cancel a kernel timer.
    alarm: Alarm,
    idle_ticks: u32,
}

impl IdleTimer {
    fn start() -> io::Result<Self> {
        let mut timer = IdleTimer { alarm: Alarm::new()?, idle_ticks: 0 };
        timer.reset();
        Ok(timer)
    }

    fn reset(&mut self) {
        self.idle_ticks = 0;
        self.begin_tick();
    }

    fn begin_tick(&mut self) {
        self.alarm
            .set(sys::now_ns() + (limits::CONTROL_IDLE_TIMEOUT / TICK_COUNT).as_nanos() as u64);
    }

    async fn wait_for_expiry(&mut self) -> io::Error {
        while self.idle_ticks < TICK_COUNT {
            poll_fn(|cx| self.alarm.poll(cx)).await;
            self.idle_ticks += 1;
            self.begin_tick();
        }
        let timeout = console::format_duration(limits::CONTROL_IDLE_TIMEOUT);
        let cause = format!("it has been silent for {timeout}, so it is stopped or cut off");
        io::Error::new(io::ErrorKind::TimedOut, cause)
    }
}
