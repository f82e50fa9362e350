//! The stages of a check: sample all rings, explore the small ones, and minimize the failures.

use std::{collections::VecDeque, io, rc::Rc};

use ringleader_node::sys;
use ringleader_report::check::{Coverage, Criterion};
use tokio::task::{JoinHandle, spawn_local};

use super::{
    Check,
    cases::{self, Case, IdStyle, MAX_EXHAUSTIVE_SIZE},
    criteria::Finding,
    grader::Grader,
    history::Histories,
    search::Search,
    trial::{Options, Trial},
};
use crate::limits;

/// After a timeout or out-of-memory error on this many ring sizes, the remaining cases are skipped.
const MAX_EXHAUSTED_SIZES: usize = 3;

/// The accumulated results of a check.
#[derive(Default)]
pub struct Progress {
    pub trials: Vec<Trial>,
    pub skipped: usize,
    /// One entry per explored ring size, ascending from 1.
    pub coverage: Vec<Coverage>,
    /// The shortest violating run, for each criterion whose failure was minimized.
    pub shortest: Vec<(Criterion, Trial)>,
    /// Whether the program is nondeterministic, so that trials cannot share cached responses.
    pub is_random: bool,
    histories: Rc<Histories>,
    /// The cases in which a program timed out or ran out of memory.
    exhausted: Vec<Case>,
}

impl Progress {
    pub async fn run_stages(&mut self, check: &Rc<Check>, rings: &[Case]) -> io::Result<()> {
        self.run_trials(check, rings, false).await?;
        if check.single_case.is_some() {
            return Ok(());
        }
        self.repeat_small_rings(check).await?;
        self.explore_small_rings(check, rings).await?;
        if self.trials.iter().any(|trial| trial.could_race) {
            let mut cases = cases::generate_schedules(rings);
            cases.retain(|case| case.ids.len() > Coverage::get_max_exhaustive_size(&self.coverage));
            self.run_trials(check, &cases, false).await?;
        }
        self.minimize_failures(check, rings).await?;
        if self.histories.is_random.get() {
            // Discard the earlier trials, which mixed the responses of different processes. Keep
            // the crashes, which are valid and may not recur.
            let mut trials = std::mem::take(&mut self.trials);
            trials.retain(|trial| {
                trial.termination.get_fatal_fault().is_some() && !trial.termination.is_exhausted()
            });
            *self = Progress { trials, is_random: true, ..Progress::default() };
            self.run_trials(check, rings, true).await?;
            self.run_trials(check, &cases::generate_schedules(rings), true).await?;
        }
        Ok(())
    }

    /// Reruns the smallest rings, so that nondeterminism is detected even in a final turn.
    async fn repeat_small_rings(&mut self, check: &Rc<Check>) -> io::Result<()> {
        let repeated_trials = self.trials.iter().filter(|trial| {
            trial.case.style == IdStyle::Plain
                && trial.case.ids.len() <= 3
                && !trial.termination.is_exhausted()
        });
        let options = Options { spawn_all: true, shutdown: false };
        for batch in repeated_trials.collect::<Vec<_>>().chunks(4) {
            let tasks: Vec<_> =
                batch.iter().map(|trial| self.spawn_trial(check, &trial.case, options)).collect();
            for task in tasks {
                task.await??;
            }
        }
        Ok(())
    }

    /// Explores every schedule of each small ring, and stops at the first incomplete search.
    async fn explore_small_rings(&mut self, check: &Rc<Check>, rings: &[Case]) -> io::Result<()> {
        let mut should_continue = true;
        for n in 1..=MAX_EXHAUSTIVE_SIZE as usize {
            let rings = rings.iter().filter(|case| case.is_explored() && case.ids.len() == n);
            let mut coverage = Coverage { n, rings: rings.clone().count(), covered: 0, states: 0 };
            let mut budget = if n < MAX_EXHAUSTIVE_SIZE as usize {
                limits::CHECK_ELECTIONS
            } else {
                check.budget
            };
            for ring in rings {
                let first_trial = self.trials.iter().find(|trial| trial.case == *ring);
                should_continue &= first_trial.is_some_and(|trial| trial.termination.is_quiescent)
                    && !self.histories.is_random.get();
                // Past `CHECK_HISTORY_BYTES`, even the first turns of the ring are not recorded.
                should_continue &= !self.histories.is_full();
                if !should_continue {
                    break;
                }
                let states = if first_trial.is_some_and(|trial| trial.could_race) {
                    let (histories, trials) = (&self.histories, &mut self.trials);
                    Search { check, histories, ring, budget: &mut budget, trials }
                        .explore_schedules()
                        .await?
                } else {
                    // Without races, every schedule is equivalent to the first trial, so skip the
                    // search.
                    Some(0)
                };
                should_continue = states.is_some();
                coverage.covered += usize::from(should_continue);
                coverage.states += states.unwrap_or(0);
            }
            self.coverage.extend(Some(coverage).filter(|coverage| coverage.rings > 0));
        }
        Ok(())
    }

    /// Finds the shortest run for each failure on an explored ring that requires an asynchronous
    /// schedule.
    async fn minimize_failures(&mut self, check: &Rc<Check>, rings: &[Case]) -> io::Result<()> {
        let grader = Grader::new(check, &self.trials, &[], rings, true);
        let (requirements, histories) = (grader.requirements, &self.histories);
        for (criterion, failing_trial) in grader.find_first_failures() {
            let ring = &failing_trial.case;
            if ring.is_synchronous() || !ring.is_explored() || histories.is_full() {
                continue;
            }
            let is_failure = |trial: &Trial| {
                matches!(requirements.evaluate_trial(criterion, trial), Finding::Violated(_))
            };
            let (budget, trials) = (&mut { limits::CHECK_SHRINK_ELECTIONS }, &mut Vec::new());
            let search = Search { check, histories, ring, budget, trials };
            self.shortest.extend(
                search
                    .find_shortest_failure(failing_trial, is_failure)
                    .await?
                    .map(|trial| (criterion, trial)),
            );
        }
        Ok(())
    }

    /// Runs `cases` concurrently, but collects the results in order so that verdicts are
    /// deterministic.
    async fn run_trials(
        &mut self,
        check: &Rc<Check>,
        cases: &[Case],
        spawn_all: bool,
    ) -> io::Result<()> {
        let max_concurrency = sys::get_allowed_cpus().len() + 1;
        let mut pending = cases.iter().peekable();
        let mut running: VecDeque<(&Case, JoinHandle<_>)> = VecDeque::new();
        loop {
            let process_count: usize = running.iter().map(|(case, _)| case.ids.len()).sum();
            let fits = |case: &&Case| process_count + case.ids.len() <= limits::CONCURRENT_PROGRAMS;
            if running.len() < max_concurrency
                && let Some(case) = pending.next_if(|case| running.is_empty() || fits(case))
            {
                if self.should_skip(case) {
                    self.skipped += 1;
                } else {
                    // On a large ring the cache rarely hits, so spawning eagerly is faster.
                    let spawn_all = spawn_all || case.ids.len() > MAX_EXHAUSTIVE_SIZE as usize;
                    let options = Options { spawn_all, shutdown: self.should_check_shutdown(case) };
                    running.push_back((case, self.spawn_trial(check, case, options)));
                }
                continue;
            }
            let Some((case, task)) = running.pop_front() else { return Ok(()) };
            if self.should_skip(case) {
                task.abort();
                self.skipped += 1;
                continue;
            }
            let trial = task.await??;
            self.exhausted.extend(trial.termination.is_exhausted().then(|| case.clone()));
            self.trials.push(trial);
        }
    }

    fn spawn_trial(
        &self,
        check: &Rc<Check>,
        case: &Case,
        options: Options,
    ) -> JoinHandle<io::Result<Trial>> {
        // Only small rings are searched, so large ones may use just a quarter of the history
        // budget.
        let has_capacity = if case.ids.len() > MAX_EXHAUSTIVE_SIZE as usize {
            self.histories.bytes() < limits::CHECK_HISTORY_BYTES / 4
        } else {
            !self.histories.is_full()
        };
        let is_shared = has_capacity && !self.is_random;
        let histories = if is_shared { self.histories.clone() } else { Rc::default() };
        let (check, case) = (check.clone(), case.clone());
        spawn_local(async move { Trial::run_case(&check, &histories, case, options).await })
    }

    /// Whether to wait for the programs of `case` to exit. A shutdown timeout is slow, so checking
    /// stops after the first failure. A failure with large IDs is graded separately, and does not
    /// stop the checking of other rings.
    fn should_check_shutdown(&self, case: &Case) -> bool {
        !self.trials.iter().any(|trial| {
            matches!(trial.shutdown, Some(Err(_)))
                && (case.has_large_ids() || !trial.case.has_large_ids())
        })
    }

    /// Whether the result of `case` would be discarded, or similar cases timed out or ran out of
    /// memory.
    fn should_skip(&self, case: &Case) -> bool {
        let is_similar = |other: &&Case| other.style == IdStyle::Plain || other.style == case.style;
        let sizes: Vec<_> =
            self.exhausted.iter().filter(is_similar).map(|other| other.ids.len()).collect();
        self.histories.is_random.get()
            || sizes.len() >= MAX_EXHAUSTED_SIZES
            || sizes.contains(&case.ids.len())
    }
}
