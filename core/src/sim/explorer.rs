//! The model checker, which explores every schedule of starts and deliveries.

use std::{collections::HashSet, hash::Hash, iter, ops::RangeInclusive, rc::Rc};

use ringleader_proto::{Elect, Id};

use super::{Manual, Network, Step};
use crate::{
    election::Machine,
    properties::{Expected, Property, Violation},
};

/// A shortest run that violates a property.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{violation}, after the steps {steps:?}")]
pub struct Counterexample<V = Violation> {
    /// The steps of the run. Pass them to [`Network::take`] on a new network to replay it.
    pub steps: Vec<Step>,
    /// The violation after the last step.
    pub violation: V,
}

/// Checks every [`Property`] on one ring under every schedule, and returns the number of states.
///
/// Every run's message count must be in `messages`. That bound also ends the search if the
/// algorithm does not terminate.
///
/// # Panics
/// If `ids` is empty.
pub fn model_check<S>(
    ids: &[Id],
    elect: Elect,
    messages: RangeInclusive<u64>,
) -> Result<usize, Counterexample>
where
    S: Machine<Message: Eq + Hash> + Default + Clone + Eq + Hash,
{
    let leader = elect.winner(ids).expect("a ring has at least one node").clone();
    let expected = Expected { leader: Some(leader), messages: Some(messages) };
    explore(Network::<S, _>::new(ids, elect, Manual::without_hops()), |network, is_terminal| {
        Property::ALL
            .iter()
            .try_for_each(|property| property.check(network.nodes(), &expected, is_terminal))
    })
}

/// Calls `check` once on each state that `start` can reach, and returns the number of states.
///
/// The second argument of `check` is whether the state is terminal. The search is breadth-first, so
/// the first state that `check` rejects ends a shortest failing run.
pub fn explore<S, V>(
    start: Network<S, Manual<S::Message>>,
    mut check: impl FnMut(&Network<S, Manual<S::Message>>, bool) -> Result<(), V>,
) -> Result<usize, Counterexample<V>>
where
    S: Machine<Message: Eq + Hash> + Clone + Eq + Hash,
{
    let mut explorer = Explorer::new(start, Network::steps, usize::MAX);
    while !explorer.is_done() {
        for visit in explorer.iter_level() {
            check(visit.network, visit.steps.is_empty()).map_err(|violation| Counterexample {
                steps: explorer.build_path_to(&visit),
                violation,
            })?;
        }
        explorer.advance();
    }
    Ok(explorer.state_count())
}

type State<S> = Network<S, Manual<<S as Machine>::Message>>;

/// A breadth-first search of a ring's states. The caller advances it one level at a time.
pub struct Explorer<S: Machine> {
    select_steps: fn(&State<S>) -> Vec<Step>,
    max_states: usize,
    byte_budget: usize,
    /// The sum of [`Network::unread_bytes`] over `visited`, since each state has its own copies.
    message_bytes: usize,
    visited: HashSet<Rc<State<S>>>,
    /// For each state index: the parent state's index, and the step from the parent.
    parents: Vec<Option<(usize, Step)>>,
    level: Vec<(usize, Rc<State<S>>, Vec<Step>)>,
}

/// A state that an [`Explorer`] has reached.
pub struct Visit<'a, S: Machine> {
    /// The nodes, and the messages in flight.
    pub network: &'a State<S>,
    /// The steps to explore from this state. Empty if the state is terminal.
    pub steps: &'a [Step],
    index: usize,
}

impl<S: Machine<Message: Eq + Hash> + Clone + Eq + Hash> Explorer<S> {
    /// Creates a search of at most `max_states` states. `select_steps` returns the steps to explore
    /// from a state: [`Network::steps`], [`Network::list_turns`] or
    /// [`Network::list_persistent_turns`].
    pub fn new(
        start: State<S>,
        select_steps: fn(&State<S>) -> Vec<Step>,
        max_states: usize,
    ) -> Self {
        let start = Rc::new(start);
        let level = vec![(0, start.clone(), select_steps(&start))];
        Explorer {
            select_steps,
            max_states,
            byte_budget: usize::MAX,
            message_bytes: start.unread_bytes(),
            visited: HashSet::from([start]),
            parents: vec![None],
            level,
        }
    }

    /// Also ends the search once its states hold over `byte_budget` bytes of unread messages.
    pub fn with_byte_budget(self, byte_budget: usize) -> Self {
        Explorer { byte_budget, ..self }
    }

    /// Iterates over the current level, whose states are all at the same depth.
    pub fn iter_level(&self) -> impl Iterator<Item = Visit<'_, S>> {
        self.level.iter().map(|(index, network, steps)| Visit { network, steps, index: *index })
    }

    /// Advances to the next level. Returns `false` if a budget is exhausted, which ends the search.
    pub fn advance(&mut self) -> bool {
        let mut next_level = Vec::new();
        for (index, state, steps) in &self.level {
            for &step in steps {
                let mut next = Network::clone(state);
                next.take(step);
                let next = Rc::new(next);
                if self.visited.insert(next.clone()) {
                    self.message_bytes += next.unread_bytes();
                    next_level.push((self.parents.len(), next.clone(), (self.select_steps)(&next)));
                    self.parents.push(Some((*index, step)));
                }
                if self.visited.len() > self.max_states || self.message_bytes > self.byte_budget {
                    return false;
                }
            }
        }
        self.level = next_level;
        true
    }

    /// Whether every state has been visited.
    pub fn is_done(&self) -> bool {
        self.level.is_empty()
    }

    /// The number of states reached so far.
    pub fn state_count(&self) -> usize {
        self.visited.len()
    }

    /// Returns the steps from the initial state to `visit`.
    pub fn build_path_to(&self, visit: &Visit<S>) -> Vec<Step> {
        let parents = &self.parents;
        let ancestors = iter::successors(parents[visit.index], |&(parent, _)| parents[parent]);
        let mut steps: Vec<_> = ancestors.map(|(_, step)| step).collect();
        steps.reverse();
        steps
    }
}
