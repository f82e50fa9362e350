//! Explores every schedule of one ring by running core's explorer over the history tree.
//!
//! If a response is missing, a trial with real processes runs to that state and on to completion.

use std::{collections::HashMap, io, rc::Rc};

use ringleader_core::{
    election::{Effects, Election, Envelope},
    sim::Schedule,
    sim::{Explorer, Manual, Network, Step},
};
use ringleader_proto::{Side, event::Event};

use super::{
    Check,
    cached_backend::CachedBackend,
    cases::Case,
    history::{Histories, History, RecordedProgram},
    scheduler::get_packet_delivery,
    trial::{Options, Trial},
};
use crate::{limits, verdict};

/// The number of concurrent trials. It is fixed, so that coverage does not depend on the machine.
const CONCURRENT_TRIALS: usize = 4;

type Ring = Network<RecordedProgram, Manual<String>>;

pub struct Search<'a> {
    pub check: &'a Rc<Check>,
    pub histories: &'a Rc<Histories>,
    /// A ring that has already had a trial, so that its first turns are cached.
    pub ring: &'a Case,
    /// The remaining number of trials that may be run to fill in missing responses.
    pub budget: &'a mut usize,
    /// The output list for the trials that the search runs.
    pub trials: &'a mut Vec<Trial>,
}

impl Search<'_> {
    /// Adds trials for each class of terminal state. Returns the number of states, or `None` if a
    /// fault or `budget` stopped the search.
    pub async fn explore_schedules(mut self) -> io::Result<Option<usize>> {
        let mut explorer = self.build_explorer(Ring::list_persistent_turns);
        // Among terminal states that differ only in message count, the minimum and maximum expose
        // every violation.
        let (mut class_indices, mut extremes) =
            (HashMap::new(), Vec::<[(u64, Schedule); 2]>::new());
        loop {
            for visit in explorer.iter_level() {
                let ring = visit.network;
                let get_count_and_schedule =
                    || (ring.messages(), Schedule::from_steps(explorer.build_path_to(&visit)));
                if verdict::is_aborted::<CachedBackend>(ring.nodes()) {
                    let trial = self.spawn_trial(get_count_and_schedule().1).await?;
                    self.trials.push(trial);
                    return Ok(None);
                } else if visit.steps.is_empty() {
                    let index = *class_indices
                        .entry(classify_terminal_state(ring))
                        .or_insert(extremes.len());
                    match extremes.get_mut(index) {
                        None => extremes.push([get_count_and_schedule(), get_count_and_schedule()]),
                        Some([min, _]) if ring.messages() < min.0 => {
                            *min = get_count_and_schedule()
                        }
                        Some([_, max]) if ring.messages() > max.0 => {
                            *max = get_count_and_schedule()
                        }
                        Some(_) => {}
                    }
                }
            }
            if explorer.is_done()
                || !self
                    .advance_explorer(&mut explorer, |trial| !trial.termination.is_quiescent)
                    .await?
            {
                break;
            }
        }
        let mut terminal_runs: Vec<_> = extremes.into_iter().flatten().collect();
        terminal_runs.dedup();
        for (_, schedule) in terminal_runs {
            let trial = self.spawn_trial(schedule).await?;
            self.trials.push(trial);
        }
        Ok(explorer.is_done().then(|| explorer.state_count()))
    }

    /// Returns the trial with the fewest listed deliveries after which `is_failure` is true.
    /// `failing_trial` is a known failure on this ring.
    pub async fn find_shortest_failure(
        mut self,
        failing_trial: &Trial,
        is_failure: impl Fn(&Trial) -> bool,
    ) -> io::Result<Option<Trial>> {
        let mut explorer = self.build_explorer(Ring::list_turns);
        while !explorer.is_done() {
            let failing_visit = explorer.iter_level().find(|visit| {
                let partial_trial =
                    Trial::from_network(self.ring.clone(), visit.network, visit.steps.is_empty());
                let (case, sent_in_round) =
                    (failing_trial.case.clone(), failing_trial.sent_in_round);
                is_failure(&Trial { case, sent_in_round, ..partial_trial })
            });
            if let Some(visit) = failing_visit {
                let trial =
                    self.spawn_trial(Schedule::from_steps(explorer.build_path_to(&visit))).await?;
                return Ok(Some(trial).filter(is_failure));
            }
            if !self
                .advance_explorer(&mut explorer, |trial| trial.termination.is_exhausted())
                .await?
            {
                break;
            }
        }
        Ok(None)
    }

    fn build_explorer(&self, steps: fn(&Ring) -> Vec<Step>) -> Explorer<RecordedProgram> {
        let mut ring =
            self.histories.build_network(self.ring, self.check.elect, Manual::without_hops());
        self.ring
            .list_initial_positions()
            .into_iter()
            .for_each(|position| ring.start_node(position));
        Explorer::new(ring, steps, limits::CHECK_STATES).with_byte_budget(limits::CHECK_STATE_BYTES)
    }

    /// Fills in the responses that the next level needs, and advances `explorer`. Returns `false`
    /// if the search must stop.
    async fn advance_explorer(
        &mut self,
        explorer: &mut Explorer<RecordedProgram>,
        should_abort: fn(&Trial) -> bool,
    ) -> io::Result<bool> {
        let mut missing = find_missing_responses(explorer);
        while !missing.is_empty() {
            if self.histories.is_full() {
                return Ok(false);
            }
            let count = missing.len().min(CONCURRENT_TRIALS).min(*self.budget);
            *self.budget -= count;
            let tasks: Vec<_> =
                missing.drain(..count).map(|(_, schedule)| self.spawn_trial(schedule)).collect();
            let mut should_continue = count > 0;
            for task in tasks {
                let trial = task.await?;
                should_continue &= !should_abort(&trial);
                self.trials.push(trial);
            }
            if !should_continue || self.histories.is_random.get() {
                return Ok(false);
            }
            missing.retain(|(history, _)| history.response.get().is_none());
            if missing.is_empty() && self.ring.model.wake.is_some() {
                // A step that wakes a node runs two turns, and the second may still be missing.
                missing = find_missing_responses(explorer);
            }
        }
        // Yield so that a signal or `time_limit` can cancel a long search.
        tokio::task::yield_now().await;
        Ok(explorer.advance())
    }

    /// Spawns a trial of `schedule`. It starts without the returned future being polled.
    fn spawn_trial(&self, schedule: Schedule) -> impl Future<Output = io::Result<Trial>> + use<> {
        let (check, histories) = (self.check.clone(), self.histories.clone());
        let case = Case { schedule, ..self.ring.clone() };
        let task = tokio::task::spawn_local(async move {
            Trial::run_case(&check, &histories, case, Options::default()).await
        });
        async { task.await? }
    }
}

/// Returns each uncached history that the next level needs, with a schedule that reaches it.
fn find_missing_responses(explorer: &Explorer<RecordedProgram>) -> Vec<(Rc<History>, Schedule)> {
    let mut missing = Vec::new();
    for visit in explorer.iter_level() {
        for &step in visit.steps {
            if let Some(history) = get_history_after_step(visit.network, step)
                && history.response.get().is_none()
                && !missing.iter().any(|(other, _)| Rc::ptr_eq(other, &history))
            {
                let path = explorer.build_path_to(&visit).into_iter().chain([step]);
                missing.push((history, Schedule::from_steps(path)));
            }
        }
    }
    missing
}

/// Returns the receiver's history after `step`, or `None` if `step` delivers no message.
fn get_history_after_step(ring: &Ring, step: Step) -> Option<Rc<History>> {
    struct NoEffects;
    impl Effects<String> for NoEffects {
        fn send(&mut self, _: Side, _: Envelope<String>) {}

        fn events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
            None
        }
    }
    let Step::Deliver(position, from) = step else { return None };
    let mut in_flight = ring.scheduler().in_flight().iter();
    let packet = in_flight.find(|packet| get_packet_delivery(packet) == (position, from))?;
    let mut node = ring.nodes()[position].clone();
    node.deliver(from, packet.envelope.clone(), &mut NoEffects);
    Some(node.machine().history.clone())
}

/// Returns a key with everything that the criteria observe in a terminal state, except the counts.
fn classify_terminal_state(ring: &Ring) -> impl Eq + std::hash::Hash + use<> {
    let classify_node = |node: &Election<RecordedProgram>| {
        let (state, sides) = (node.state(), Side::BOTH.map(|side| node.machine().has_sent(side)));
        (state.decision.clone(), state.is_finished(), state.fault.is_some(), sides)
    };
    ring.nodes().iter().map(classify_node).collect::<Vec<_>>()
}
