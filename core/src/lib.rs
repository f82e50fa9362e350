//! Leader election on a ring, as state machines with no I/O, clock or runtime.
//!
//! Every node of a ring has a unique identity, and communicates only with its two neighbours,
//! `prev` and `next`. An election terminates with exactly one node elected.
//!
//! # Simulate a built-in algorithm
//!
//! ```
//! use ringleader_core::{Elect, Id, algorithm::Kind, sim};
//!
//! let ids = [5u64, 2, 8, 1, 9].map(Id::from);
//! let nodes = sim::simulate(Kind::ChangRoberts, &ids, Elect::Min, 0).nodes;
//! assert!(nodes[3].decision.as_ref().unwrap().elected);
//! assert_eq!(nodes.iter().map(|node| node.sent).sum::<u64>(), 15);
//! ```
//!
//! # Write your own, and check it
//!
//! An algorithm is a [`Machine`](election::Machine). It runs one turn at the start and one for each
//! message, and each turn returns what the node waits for. This example is LeLann's algorithm.
//!
//! ```
//! use ringleader_core::{
//!     Elect, Id, Side,
//!     election::{Machine, Turn, Wait},
//!     sim::{Manual, Network, Rounds, Step, model_check},
//! };
//!
//! #[derive(Clone, Default, PartialEq, Eq, Hash)]
//! struct Collect {
//!     seen: Vec<Id>,
//! }
//!
//! impl Machine for Collect {
//!     type Message = Id;
//!
//!     fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
//!         turn.send(Side::Next, turn.me());
//!         Wait::On(Side::Prev)
//!     }
//!
//!     fn receive(&mut self, _from: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
//!         self.seen.push(id.clone());
//!         if id == turn.me() {
//!             turn.decide(turn.elect().winner(&self.seen).unwrap().clone());
//!             return Wait::Finished;
//!         }
//!         turn.send(Side::Next, id);
//!         Wait::On(Side::Prev)
//!     }
//! }
//!
//! // Run it in synchronous rounds.
//! let ids = [3u64, 1, 2].map(Id::from);
//! let ring = Network::<Collect, _>::new(&ids, Elect::Min, Rounds::new()).run();
//! assert_eq!((ring.messages(), ring.hops()), (9, 3));
//!
//! // Check it under every schedule. Each run must send exactly nine messages.
//! assert!(model_check::<Collect>(&ids, Elect::Min, 9..=9).is_ok());
//!
//! // An incorrect message range returns a shortest counterexample.
//! let failure = model_check::<Collect>(&ids, Elect::Min, 0..=1).unwrap_err();
//! assert_eq!(failure.steps, [Step::Start(0), Step::Start(1)]);
//!
//! // Replay the counterexample, and list the steps that are enabled after it.
//! let mut ring = Network::<Collect, _>::new(&ids, Elect::Min, Manual::default());
//! assert!(failure.steps.iter().all(|&step| ring.take(step)));
//! assert_eq!(ring.steps(), [Step::Deliver(1, Side::Prev), Step::Start(2)]);
//! ```
//!
//! # Where to go next
//!
//! [`properties`] defines what the model checker verifies, and [`dyn_election`] runs an algorithm
//! over your own network. The repository has a complete crate in `examples/own_algorithm`.

#![deny(missing_docs)]

pub mod algorithm;
pub mod dyn_election;
pub mod election;
pub mod model;
pub mod order;
pub mod properties;
pub mod random;
pub mod sim;
pub mod standing;
pub mod theory;
pub mod trace;

pub use ringleader_proto::{Elect, Id, Side};
