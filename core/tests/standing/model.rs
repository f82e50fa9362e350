//! A model check of the lease: three members with the real `Voter` and `Proposer`, in every order.
//!
//! The network retains every frame and may deliver any of them at any time, which covers loss,
//! delay, reordering and duplication. Members 0 and 1 request the lease at any time, as after an
//! arbitrary election error. A crash may occur between any two of a member's actions.

use std::{
    collections::HashSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use ringleader_core::standing::{
    Action, LeaseTiming,
    lease::{HardState, MemberConfig, Proposer, Voter},
};
use ringleader_proto::standing::{Frame, LeaseFrame, RequestId};

const MEMBER_COUNT: usize = 3;
const PROPOSER_COUNT: usize = 2;
const TIMING: LeaseTiming = LeaseTiming { lease_ns: 10 };
/// A lease outlasts one tick, and not two.
const TICK_NS: u64 = 6;

/// The remaining number of steps of each kind.
#[derive(Clone, Copy, Debug, Hash)]
struct Budget {
    requests: u8,
    releases: u8,
    crashes: u8,
    ticks: u8,
}

#[derive(Clone, Hash)]
struct Node {
    voter: Voter,
    proposer: Proposer,
    disk: HardState,
    is_proposing: bool,
}

#[derive(Clone, Hash)]
struct State {
    now_ns: u64,
    budget: Budget,
    nodes: [Node; MEMBER_COUNT],
    /// Sorted, as (from, to, frame).
    network: Vec<(usize, usize, LeaseFrame)>,
    /// The latest leader, its term, and its command's deadline.
    leadership: Option<(usize, u64, u64)>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Tick,
    RequestLease(usize),
    Release(usize),
    Crash(usize),
    /// With `Some`, the receiver crashes after that many of its actions.
    Deliver(usize, usize, LeaseFrame, Option<usize>),
}

impl Node {
    fn new(index: usize, incarnation: u64, disk: HardState, quiet_until_ns: u64) -> Self {
        let proposer = Proposer::new(MemberConfig {
            own_index: index,
            member_count: MEMBER_COUNT,
            incarnation,
            timing: TIMING,
        });
        Node {
            voter: Voter::new(TIMING, MEMBER_COUNT, disk, quiet_until_ns),
            proposer,
            disk,
            is_proposing: false,
        }
    }
}

impl State {
    fn list_steps(&self) -> Vec<Step> {
        // No step has an effect before the first request, and by symmetry member 0 sends it.
        if self.network.is_empty() {
            return vec![Step::RequestLease(0)];
        }
        let mut steps = vec![Step::Tick];
        steps.extend(
            (0..PROPOSER_COUNT).flat_map(|index| [Step::RequestLease(index), Step::Release(index)]),
        );
        steps.extend((0..MEMBER_COUNT).map(Step::Crash));
        for &(from, to, frame) in &self.network {
            steps.push(Step::Deliver(from, to, frame, None));
            if matches!(frame, LeaseFrame::Request { .. }) && self.budget.crashes > 0 {
                steps.push(Step::Deliver(from, to, frame, Some(1)));
            }
        }
        steps
    }

    /// Returns the state after `step`, or `None` if `step` is disabled or exceeds the budget.
    fn apply_step(&self, step: Step) -> Option<State> {
        let (mut next, mut actions) = (self.clone(), Vec::new());
        match step {
            Step::Tick => {
                consume_budget(&mut next.budget.ticks)?;
                next.now_ns += TICK_NS;
                for index in 0..MEMBER_COUNT {
                    next.nodes[index].voter.tick(next.now_ns, &mut actions);
                    next.execute_actions(index, std::mem::take(&mut actions))?;
                }
            }
            Step::RequestLease(index) => {
                let node = &mut next.nodes[index];
                match std::mem::replace(&mut node.is_proposing, true) {
                    false => node.proposer.start_campaign(
                        next.now_ns,
                        node.voter.hard_state().term,
                        &mut actions,
                    ),
                    true => node.proposer.request_lease(next.now_ns, &mut actions),
                }
                next.execute_actions(index, actions)?;
            }
            Step::Release(index) => {
                consume_budget(&mut next.budget.releases)?;
                std::mem::take(&mut next.nodes[index].is_proposing).then_some(())?;
                if let Some((_, _, until_ns)) =
                    next.leadership.as_mut().filter(|leadership| leadership.0 == index)
                {
                    *until_ns = 0;
                }
                next.nodes[index].proposer.release(&mut actions);
                next.execute_actions(index, actions)?;
            }
            Step::Crash(index) => next.crash_node(index)?,
            Step::Deliver(from, to, frame, crash_after) => {
                let mut actions = next.deliver_frame(from, to, frame);
                actions.truncate(crash_after.unwrap_or(usize::MAX));
                next.execute_actions(to, actions)?;
                if crash_after.is_some() {
                    next.crash_node(to)?;
                }
            }
        }
        Some(next)
    }

    /// The command runs until its deadline, as if the watchdog had not detected the crash.
    fn crash_node(&mut self, index: usize) -> Option<()> {
        consume_budget(&mut self.budget.crashes)?;
        let incarnation = 100 + u64::from(self.budget.crashes);
        let quiet_until_ns = self.now_ns + TIMING.lease_ns;
        self.nodes[index] = Node::new(index, incarnation, self.nodes[index].disk, quiet_until_ns);
        if let Some((leader, _, _)) =
            self.leadership.as_mut().filter(|leadership| leadership.0 == index)
        {
            *leader = MEMBER_COUNT;
        }
        Some(())
    }

    fn deliver_frame(&mut self, from: usize, to: usize, frame: LeaseFrame) -> Vec<Action> {
        let (node, mut actions) = (&mut self.nodes[to], Vec::new());
        node.voter.handle_frame(self.now_ns, from, frame, &mut actions);
        node.proposer.handle_frame(self.now_ns, from, frame, &mut actions);
        actions
    }

    fn execute_actions(&mut self, index: usize, actions: Vec<Action>) -> Option<()> {
        for action in actions {
            match action {
                Action::Save(hard_state) => self.nodes[index].disk = hard_state,
                Action::Send(to, Frame::Lease(frame)) if to == index => {
                    if let LeaseFrame::Request { .. } = frame {
                        consume_budget(&mut self.budget.requests)?;
                    }
                    let actions = self.deliver_frame(index, index, frame);
                    self.execute_actions(index, actions)?;
                }
                Action::Send(to, Frame::Lease(frame)) => {
                    if let Err(position) = self.network.binary_search(&(index, to, frame)) {
                        self.network.insert(position, (index, to, frame));
                    }
                }
                other => panic!("unexpected action {other:?}"),
            }
        }
        Some(())
    }

    /// Records the current leader, and checks mutual exclusion and term monotonicity.
    fn check_safety(&mut self) -> Result<(), String> {
        for (index, Node { proposer, .. }) in self.nodes.iter().enumerate() {
            let Some(until_ns) =
                proposer.until_ns().filter(|_| proposer.is_lease_valid(self.now_ns))
            else {
                continue;
            };
            match self.leadership {
                Some((leader, _, ends_ns)) if self.now_ns < ends_ns && leader != index => {
                    return Err("two leaders".into());
                }
                Some((_, term, ends_ns)) if self.now_ns >= ends_ns && proposer.term() <= term => {
                    return Err(format!("term {} came after term {term}", proposer.term()));
                }
                _ => self.leadership = Some((index, proposer.term(), until_ns)),
            }
        }
        Ok(())
    }
}

fn consume_budget(budget: &mut u8) -> Option<()> {
    budget.checked_sub(1).map(|remaining| *budget = remaining)
}

#[derive(Default)]
struct Search {
    visited: HashSet<u64>,
    path: Vec<Step>,
    highest_term: u64,
}

impl Search {
    fn visit_state(&mut self, mut state: State) {
        if let Err(violation) = state.check_safety() {
            let steps: Vec<_> = self.path.iter().map(|step| format!("{step:?}")).collect();
            panic!("invariant violated: {violation}, after\n{}", steps.join("\n"));
        }
        if self.visited.insert(BuildHasherDefault::<DefaultHasher>::default().hash_one(&state)) {
            self.highest_term =
                self.highest_term.max(state.leadership.map_or(0, |leadership| leadership.1));
            for step in state.list_steps() {
                if let Some(next) = state.apply_step(step) {
                    self.path.push(step);
                    self.visit_state(next);
                    self.path.pop();
                }
            }
        }
    }
}

/// Applies the `prefix` steps, then explores all steps within `budget`. Returns the state count.
fn explore_states(prefix: &[Step], budget: Budget) -> usize {
    let joined = HardState { term: 0, joined: true };
    let nodes = std::array::from_fn(|index| Node::new(index, index as u64, joined, 0));
    let prefix_budget = Budget { requests: u8::MAX, releases: u8::MAX, crashes: 0, ticks: u8::MAX };
    let mut state =
        State { now_ns: 0, budget: prefix_budget, nodes, network: Vec::new(), leadership: None };
    for &step in prefix {
        state = state.apply_step(step).unwrap();
        state.check_safety().unwrap();
    }
    let mut search = Search { path: prefix.to_vec(), ..Search::default() };
    search.visit_state(State { budget, ..state });
    assert!(search.highest_term >= 2, "no path reached a second term");
    search.visited.len()
}

const FIRST_REQUEST: RequestId = RequestId { incarnation: 0, number: 1 };
/// Member 0 wins the first term, with the grant of member 2.
const FIRST_TERM: [Step; 3] = [
    Step::RequestLease(0),
    Step::Deliver(
        0,
        2,
        LeaseFrame::Request { request: FIRST_REQUEST, term: 1, renewal: false },
        None,
    ),
    Step::Deliver(2, 0, LeaseFrame::Grant { request: FIRST_REQUEST }, None),
];

#[test]
fn lease_is_safe_with_two_requests_a_release_a_crash_and_ticks() {
    assert_eq!(
        explore_states(&[], Budget { requests: 2, releases: 1, crashes: 1, ticks: 2 }),
        379_607
    );
}

#[test]
fn lease_is_safe_with_three_requests_and_a_release() {
    assert_eq!(
        explore_states(&[], Budget { requests: 3, releases: 1, crashes: 0, ticks: 0 }),
        39_570
    );
}

#[test]
fn lease_is_safe_with_two_requests_after_a_renewal_and_a_release() {
    let prefix = [&FIRST_TERM[..], &[Step::RequestLease(0), Step::Release(0)]].concat();
    assert_eq!(
        explore_states(&prefix, Budget { requests: 2, releases: 0, crashes: 0, ticks: 0 }),
        38_680
    );
}

#[test]
#[ignore = "needs ten seconds"]
fn lease_is_safe_during_a_term_with_a_release_and_ticks() {
    assert_eq!(
        explore_states(&FIRST_TERM, Budget { requests: 2, releases: 1, crashes: 0, ticks: 2 }),
        661_631
    );
}

#[test]
#[ignore = "needs ten seconds"]
fn lease_is_safe_during_a_term_with_a_crash_and_ticks() {
    assert_eq!(
        explore_states(&FIRST_TERM, Budget { requests: 2, releases: 0, crashes: 1, ticks: 2 }),
        474_483
    );
}
