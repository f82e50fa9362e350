//! A model check of liveness: three members with the real `Eligibility`, through every sequence of
//! failed terms.
//!
//! First, any member may fail. After that one member's service works, and it must lead within a
//! bounded number of terms. The election is abstract: the best eligible member wins.

use std::collections::HashSet;

use ringleader_core::standing::eligibility::{
    Candidacy, Conditions, Eligibility, EligibilityOptions, HealthCheck, TermFailure, TermHistory,
};

const MEMBER_COUNT: usize = 3;
/// The duration of a term, and of an election with no candidate.
const STEP_NS: u64 = 1_000_000_000;
/// The number of steps in which the service of the working member may still fail.
const FAULTY_STEP_COUNT: u64 = 3;
/// The working member's backoff takes up to 4 more steps, and each other member up to 3 terms.
const MAX_STEP_COUNT: u64 = FAULTY_STEP_COUNT + 4 + 2 * 3;

#[derive(Clone, Copy)]
enum Failure {
    ExitAndRespawn,
    ExitAndRestart,
    Unhealthy,
    NodeKilled,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    step_count: u64,
    working_index: usize,
    members: [Eligibility; MEMBER_COUNT],
}

fn start_member(now_ns: u64, history: TermHistory) -> Eligibility {
    let options =
        EligibilityOptions { health_start_period_ns: Some(0), history, history_age_ns: 0 };
    Eligibility::new(now_ns, options)
}

fn record_checks(member: &mut Eligibility, now_ns: u64, has_passed: bool) {
    let check = HealthCheck {
        leader_changed_at_ns: member.leader_changed_at_ns(),
        started_ns: now_ns,
        finished_ns: now_ns,
        has_passed,
    };
    (0..3).for_each(|_| member.record_health_check(check));
}

impl State {
    fn may_fail(&self, index: usize) -> bool {
        index != self.working_index || self.step_count < FAULTY_STEP_COUNT
    }

    /// Returns the winner, given the bit mask `failed_hooks` of the members whose hook has failed.
    fn find_winner(&self, failed_hooks: u8) -> Option<usize> {
        let is_eligible = |&index: &usize| {
            let mut member = self.members[index].clone();
            let has_failed_hook = failed_hooks >> index & 1 == 1 && self.may_fail(index);
            member.set_conditions(Conditions { has_failed_hook, ..Conditions::default() });
            member.evaluate(self.step_count * STEP_NS) == Candidacy::Eligible
        };
        (0..MEMBER_COUNT)
            .filter(is_eligible)
            .min_by_key(|&index| self.members[index].compute_rank())
    }

    fn take_step(&self, failed_term: Option<(usize, Failure)>) -> State {
        let mut next = State { step_count: self.step_count + 1, ..self.clone() };
        let now_ns = next.step_count * STEP_NS;
        if let Some((index, failure)) = failed_term {
            let leader = &mut next.members[index];
            leader.begin_term(now_ns - STEP_NS, next.step_count);
            match failure {
                Failure::ExitAndRespawn | Failure::ExitAndRestart => {
                    leader.fail_term(TermFailure::Exited(1));
                }
                Failure::Unhealthy => record_checks(leader, now_ns, false),
                Failure::NodeKilled => {}
            }
            match failure {
                Failure::ExitAndRespawn | Failure::Unhealthy => leader.end_term(now_ns, true),
                _ => *leader = start_member(now_ns, leader.compute_crash_history()),
            }
        }
        next.members.iter_mut().for_each(|member| record_checks(member, now_ns, true));
        next
    }

    fn list_successors(&self) -> Vec<State> {
        use Failure::*;
        let winners: HashSet<_> =
            (0..1 << MEMBER_COUNT).map(|mask| self.find_winner(mask)).collect();
        let mut successors = Vec::new();
        for winner in winners {
            match winner {
                None => successors.push(self.take_step(None)),
                Some(index) if self.may_fail(index) => successors.extend(
                    [ExitAndRespawn, ExitAndRestart, Unhealthy, NodeKilled]
                        .map(|failure| self.take_step(Some((index, failure)))),
                ),
                Some(_) => {}
            }
        }
        successors
    }
}

#[test]
fn member_with_working_service_leads_within_bounded_term_count() {
    let mut member = start_member(0, TermHistory::default());
    record_checks(&mut member, 0, true);
    let members: [_; MEMBER_COUNT] = std::array::repeat(member);
    let create_state =
        |working_index| State { step_count: 0, working_index, members: members.clone() };
    let mut frontier: HashSet<_> = (0..MEMBER_COUNT).map(create_state).collect();
    let mut state_count = 0;
    for _ in 0..=MAX_STEP_COUNT {
        state_count += frontier.len();
        frontier = frontier.iter().flat_map(State::list_successors).collect();
    }
    assert!(frontier.is_empty(), "invariant violated: the working member does not lead");
    assert_eq!(state_count, 322_722);
}
