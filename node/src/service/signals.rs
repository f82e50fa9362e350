//! The signals that stop a member. The first starts a handover, and the second kills the command.

use std::io::{self, IsTerminal};

use tokio::sync::watch;

use crate::sys::StopSignals;

/// Counts the requests to stop.
pub struct StopRequests(watch::Receiver<u32>);

impl StopRequests {
    pub fn listen() -> io::Result<Self> {
        let (mut signals, (count, requests)) = (StopSignals::new()?, watch::channel(0));
        // SIGHUP is a stop request only with a terminal. By convention, it requests a reload from a
        // daemon, for example after log rotation.
        let has_terminal = io::stdin().is_terminal() || io::stderr().is_terminal();
        tokio::spawn(async move {
            loop {
                if signals.next().await != "SIGHUP" || has_terminal {
                    count.send_modify(|count| *count += 1);
                } else {
                    tracing::warn!(
                        "SIGHUP is ignored: restart the node to make it read its files again"
                    );
                }
            }
        });
        Ok(StopRequests(requests))
    }

    pub fn count(&self) -> u32 {
        *self.0.borrow()
    }

    pub async fn wait_for_count(&self, count: u32) {
        _ = self.0.clone().wait_for(|&received_count| received_count >= count).await;
    }
}
