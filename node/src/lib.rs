//! One node of a leader election on a ring, over TCP. `docs/architecture.md` has the code map.
//!
//! The `node` binary is a thin wrapper around `mode::run`. You can also run an election inside
//! your own program. Diagnostics are [`tracing`] events, so they go to your own subscriber.
//!
//! # Tutorial
//!
//! A node takes three steps. It listens with a [`net::Acceptor`], it connects to its two neighbours
//! with [`ring::Linking`], and it runs the algorithm with a [`ring::Driver`]. Here three nodes do
//! that in one process.
//!
//! ```
//! use std::time::Duration;
//!
//! use ringleader_core::algorithm::Kind;
//! use ringleader_node::{
//!     net::{self, Acceptor, Security},
//!     ring::{AlgorithmSpec, Driver, Linking, Start},
//! };
//! use ringleader_proto::{Address, Elect, Failure, Id, control::StartTrigger, hello::Neighbour};
//!
//! const SECURITY: &Security = &Security::LoopbackOnly;
//!
//! /// Returns whether this node was elected.
//! async fn run_node(number: u64, mut acceptor: Acceptor, next: Address) -> Result<bool, Failure> {
//!     let (id, elect, timeout) = (Id::from(number), Elect::Min, Duration::from_secs(10));
//!     let algorithm = AlgorithmSpec::BuiltIn(Kind::ChangRoberts);
//!     let port = acceptor.address().port();
//!     let linking = Linking {
//!         ring: "tutorial",
//!         me: Neighbour { id: id.clone(), algorithm: algorithm.name().into(), elect, port },
//!         next: &next,
//!         prev: None,
//!         security: SECURITY,
//!         wait: timeout,
//!         timeout,
//!         by_hand: false,
//!     };
//!     let mut links = linking.connect(&mut acceptor).await?;
//!
//!     let (model, latency) = Default::default();
//!     let mut driver = Driver::prepare(&algorithm, id, elect, model, latency, timeout, false)?;
//!     // Exactly one node detects termination, and notifies the others.
//!     let start = Start { trigger: StartTrigger::At(0), detects_termination: number == 5, timeout };
//!     driver.run(&mut links, start, |_event| {}).await?;
//!     links.close(None).await;
//!     Ok(driver.summary(None).decision.is_some_and(|decision| decision.elected))
//! }
//!
//! #[tokio::main(flavor = "current_thread")]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let any_port: Address = "127.0.0.1:0".parse()?;
//!     let listen = async || net::listen(&any_port, SECURITY).await.map(|socket| Acceptor::new(socket, SECURITY));
//!     let (a, b, c) = (listen().await?, listen().await?, listen().await?);
//!     let [to_a, to_b, to_c] = [&a, &b, &c].map(|acceptor| Address::from(acceptor.address()));
//!
//!     // A node may block its thread briefly while it waits, so run each in its own process or
//!     // thread when timing matters.
//!     let elected = tokio::try_join!(run_node(5, a, to_b), run_node(2, b, to_c), run_node(8, c, to_a))?;
//!     assert_eq!(elected, (false, true, false));
//!     Ok(())
//! }
//! ```
//!
//! `cli`, [`console`], [`parse`], [`random`] and [`sys`] are shared by the `node` and `launcher`
//! binaries. A program that only runs elections does not need them.
//!
//! The default feature `cli` adds the binary and the modules `cli`, `mode`, `model_args`, `service`
//! and `net::http`. Without it, the crate depends on neither clap nor hyper.

#![deny(missing_docs)]
// Some crate-private items serve only the `cli` modules. The default build detects real dead code.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
pub mod cli;
pub mod console;
pub mod limits;
#[cfg(feature = "cli")]
pub mod mode;
#[cfg(feature = "cli")]
pub mod model_args;
pub mod net;
pub mod parse;
pub mod program;
pub mod random;
pub mod ring;
#[cfg(feature = "cli")]
pub mod service;
pub mod standing;
pub mod sys;
