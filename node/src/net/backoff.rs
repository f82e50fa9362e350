//! Exponential backoff between connection attempts.

use std::time::Duration;

/// A delay that doubles after each failure. Reset it to `Backoff::default()`, which is zero, after
/// a success.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff(Duration);

impl Backoff {
    /// The delay after the first failure.
    pub const INITIAL_DELAY: Duration = Duration::from_millis(2);

    /// Doubles the delay, up to `max_delay`, and returns it.
    pub fn record_failure(&mut self, max_delay: Duration) -> Duration {
        self.0 = self.0.saturating_mul(2).max(Backoff::INITIAL_DELAY).min(max_delay);
        self.0
    }

    /// The delay before the next attempt.
    pub fn delay(self) -> Duration {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delay_doubles_up_to_max_delay_of_each_call() {
        let mut backoff = Backoff::default();
        assert_eq!(backoff.delay(), Duration::ZERO);
        let delays =
            [9, 9, 9, 9, 3, 50].map(|ms| backoff.record_failure(Duration::from_millis(ms)));
        assert_eq!(delays.map(|delay| delay.as_millis()), [2, 4, 8, 9, 3, 6]);
    }
}
