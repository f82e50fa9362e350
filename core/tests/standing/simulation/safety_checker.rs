//! Checks mutual exclusion and term monotonicity of the commands, independently of the protocol.

#[derive(Default)]
pub struct SafetyChecker {
    pub term_count: u64,
    highest_term: u64,
    latest_host: Option<usize>,
    running: Vec<Run>,
}

/// One run of a command.
#[derive(Clone, Copy)]
pub struct Run {
    pub host: usize,
    pub term: u64,
    /// A host that was paused is exempt from the checks until this time.
    pub exempt_until_ns: u64,
    pub ends_ns: u64,
}

impl SafetyChecker {
    pub fn record_start(&mut self, now_ns: u64, run: Run) -> Result<(), String> {
        (self.term_count, self.latest_host) = (self.term_count + 1, Some(run.host));
        self.running.push(run);
        self.check_mutual_exclusion(now_ns)?;
        let previous_term = self.highest_term;
        self.highest_term = previous_term.max(run.term);
        if run.term <= previous_term && run.exempt_until_ns <= now_ns {
            return Err(format!("term {} came after term {previous_term}", run.term));
        }
        Ok(())
    }

    pub fn check_mutual_exclusion(&mut self, now_ns: u64) -> Result<(), String> {
        self.running.retain(|run| now_ns < run.ends_ns);
        let mut checked_runs = self.running.iter().filter(|run| run.exempt_until_ns <= now_ns);
        match (checked_runs.next(), checked_runs.next()) {
            (Some(a), Some(b)) => Err(format!("two leaders, on hosts {} and {}", a.host, b.host)),
            _ => Ok(()),
        }
    }

    /// Replaces the run that has the host and term of `updated`, whose end time has changed.
    pub fn update_run(&mut self, updated: Run) {
        let is_same_run = |run: &&mut Run| (run.host, run.term) == (updated.host, updated.term);
        self.running.iter_mut().filter(is_same_run).for_each(|run| *run = updated);
    }

    pub fn latest_host(&self) -> Option<usize> {
        self.latest_host
    }
}
