//! A bounded line queue for a stream whose reader may stall. Only a dedicated thread blocks on it.

use std::{
    collections::VecDeque,
    io::Write,
    sync::{Arc, Condvar, Mutex},
    thread,
    time::Duration,
};

/// The queue capacity. On overflow the oldest line is dropped, so the latest output is kept.
const MAX_LINES: usize = 1024;

#[derive(Clone, Default)]
pub struct Queue(Arc<(Mutex<State>, Condvar)>);

#[derive(Default)]
struct State {
    lines: VecDeque<String>,
    is_writing: bool,
}

impl Queue {
    pub fn spawn(mut stream: impl Write + Send + 'static) -> std::io::Result<Self> {
        let queue = Queue::default();
        let consumer = queue.clone();
        thread::Builder::new().spawn(move || {
            loop {
                // Ignore write errors: a full log disk must not stop a leader.
                _ = stream.write_all(consumer.pop_line().as_bytes());
            }
        })?;
        Ok(queue)
    }

    pub fn push(&self, line: String) {
        let (state, changed) = &*self.0;
        let mut state = state.lock().expect("the mutex is not poisoned");
        if state.lines.len() == MAX_LINES {
            state.lines.pop_front();
        }
        state.lines.push_back(line);
        changed.notify_all();
    }

    /// Blocks until all lines are written or `timeout` expires.
    pub fn drain(&self, timeout: Duration) {
        let (state, changed) = &*self.0;
        let state = state.lock().expect("the mutex is not poisoned");
        _ = changed.wait_timeout_while(state, timeout, |state| {
            state.is_writing || !state.lines.is_empty()
        });
    }

    fn pop_line(&self) -> String {
        let (state, changed) = &*self.0;
        let mut state = state.lock().expect("the mutex is not poisoned");
        state.is_writing = false;
        changed.notify_all();
        state = changed
            .wait_while(state, |state| state.lines.is_empty())
            .expect("the mutex is not poisoned");
        state.is_writing = true;
        state.lines.pop_front().expect("the queue is not empty after the wait")
    }
}
