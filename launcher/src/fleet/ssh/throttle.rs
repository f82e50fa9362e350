//! Limits concurrent logins per ssh server. By default, sshd starts to drop connections once ten
//! are unauthenticated (`MaxStartups`).

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::config::FirstHop;

/// Maximum concurrent logins per server. It is below `MaxStartups`, to allow for other users.
const MAX_CONCURRENT_LOGINS: usize = 8;

#[derive(Default)]
pub struct Throttle(Mutex<HashMap<FirstHop, Server>>);

struct Server {
    permits: Arc<Semaphore>,
    has_successful_login: bool,
}

impl Throttle {
    /// Allows one login at `hop` until one succeeds, since a burst of failures can get a user
    /// banned.
    pub async fn acquire_permit(&self, hop: &FirstHop) -> OwnedSemaphorePermit {
        let permits = self.with_server(hop, |server| server.permits.clone());
        permits.acquire_owned().await.expect("the semaphore is never closed")
    }

    pub fn record_login(&self, hop: &FirstHop) {
        self.with_server(hop, |server| {
            if !std::mem::replace(&mut server.has_successful_login, true) {
                server.permits.add_permits(MAX_CONCURRENT_LOGINS - 1);
            }
        });
    }

    fn with_server<T>(&self, hop: &FirstHop, action: impl FnOnce(&mut Server) -> T) -> T {
        let create_server =
            || Server { permits: Arc::new(Semaphore::new(1)), has_successful_login: false };
        let mut servers = self.0.lock().expect("nothing panics while it holds the lock");
        action(servers.entry(hop.clone()).or_insert_with(create_server))
    }
}
