//! Clients that write to every host all the time, and record when each was a primary.

use std::{
    sync::{Arc, Mutex, Weak},
    thread::sleep,
    time::{Duration, Instant},
};

use super::{
    client::{Client, Engine, PASSWORD, WriteResult},
    deployment::{MEMBERS, allocate_id},
};
use crate::testbed::Testbed;

/// An interval during which one server process on `host` is known to have been a primary.
#[derive(Clone, Copy, Debug)]
pub struct PrimaryInterval {
    pub host: usize,
    first_response_at: Instant,
    last_request_at: Instant,
}

#[derive(Default)]
pub struct ProbeLog {
    pub intervals: Vec<PrimaryInterval>,
    pub acknowledged_ids: Vec<u64>,
}

impl ProbeLog {
    /// The probers run until the log is dropped.
    pub fn start_probers(testbed: &Testbed, engine: Engine) -> Arc<Mutex<Self>> {
        let log = Arc::default();
        // A synchronous commit blocks on a primary that is cut off, and so would not detect it.
        let modes: &[bool] = if engine == Engine::Redis { &[true] } else { &[true, false] };
        for host in MEMBERS {
            for &is_synchronous in modes {
                let log = Arc::downgrade(&log);
                testbed.spawn_thread_on(host, move || {
                    while log.strong_count() > 0 {
                        probe_server(&log, engine, host, is_synchronous);
                        sleep(Duration::from_millis(250));
                    }
                });
            }
        }
        log
    }

    /// Returns two intervals in which different hosts were primaries at the same instant.
    pub fn find_overlap(&self) -> Option<(PrimaryInterval, PrimaryInterval)> {
        let intervals = self.intervals.iter().copied();
        let mut pairs = intervals.clone().flat_map(|a| intervals.clone().map(move |b| (a, b)));
        pairs.find(|(a, b)| {
            a.host != b.host
                && a.first_response_at < b.last_request_at
                && b.first_response_at < a.last_request_at
        })
    }
}

/// Writes on one connection until it is lost.
fn probe_server(
    log: &Weak<Mutex<ProbeLog>>,
    engine: Engine,
    host: usize,
    is_synchronous: bool,
) -> Option<()> {
    let mut client = Client::connect(engine, PASSWORD)?;
    let mut interval_index = None;
    loop {
        sleep(Duration::from_millis(30));
        let (id, last_request_at) = (allocate_id(), Instant::now());
        let result = client.write_ids(&[id], is_synchronous)?;
        let first_response_at = Instant::now();
        let log = log.upgrade()?;
        let mut log = log.lock().ok()?;
        if result == WriteResult::Refused {
            interval_index = None;
            continue;
        }
        if result == WriteResult::Acknowledged {
            log.acknowledged_ids.push(id);
        }
        let index = *interval_index.get_or_insert_with(|| {
            log.intervals.push(PrimaryInterval { host, first_response_at, last_request_at });
            log.intervals.len() - 1
        });
        log.intervals[index].last_request_at = last_request_at;
    }
}
