//! One election over a connected ring: the hot path.
//!
//! Each iteration reads all available frames, handles them, writes once per side, and waits.

use std::{future::poll_fn, task::Poll, time::Duration};

use ringleader_core::{
    dyn_election::DynElection,
    election::{Election, NodeState, Wait},
};
use ringleader_proto::{
    Elect, Failure, FailureKind, Id, NodeModel, Side, Waking,
    control::{Latency, StartTrigger, Summary},
    event::Record,
    link::{LinkFrame, Tally},
};

use super::{
    algorithm_spec::AlgorithmSpec,
    deadlock_monitor::DeadlockMonitor,
    links::{Flow, Links, Wake},
    outbox::Outbox,
    termination::Termination,
};
use crate::{
    net::NetError,
    program::{Logging, Program, ProgramElection},
    sys,
};

/// A built-in algorithm handles each message synchronously. A program's turn is asynchronous, and
/// the node serves its links meanwhile.
enum AnyElection {
    BuiltIn(Box<dyn DynElection>),
    Program(Box<Election<Program>>),
}

impl AnyElection {
    #[inline]
    fn state(&self) -> &NodeState {
        match self {
            AnyElection::BuiltIn(election) => election.state(),
            AnyElection::Program(election) => Election::state(election),
        }
    }

    #[inline]
    fn as_dyn(&mut self) -> &mut dyn DynElection {
        match self {
            AnyElection::BuiltIn(election) => &mut **election,
            AnyElection::Program(election) => &mut **election,
        }
    }
}

/// Runs one node's side of one election.
pub struct Driver {
    election: AnyElection,
    outbox: Outbox,
    /// The algorithm leaves no message unread, so blocking reads cannot delay termination.
    can_block: bool,
    arrived: u64,
    started_ns: u64,
    decided_ns: Option<u64>,
    finished_ns: Option<u64>,
}

/// The parameters for starting an election.
pub struct Start {
    /// When to start.
    pub trigger: StartTrigger,
    /// Whether this node initiates termination detection. Exactly one node of the ring must.
    pub detects_termination: bool,
    /// The maximum time without progress.
    pub timeout: Duration,
}

impl Driver {
    /// Runs the first turn, and buffers its messages until the start. Call [`Driver::warm_up`]
    /// next.
    pub fn prepare(
        algorithm: &AlgorithmSpec,
        id: Id,
        elect: Elect,
        model: NodeModel,
        latency: Latency,
        timeout: Duration,
        traced: bool,
    ) -> Result<Self, Failure> {
        let mut election = match algorithm {
            AlgorithmSpec::BuiltIn(kind) => {
                AnyElection::BuiltIn(kind.create_election_in_model(model, id, elect))
            }
            AlgorithmSpec::Program(command) => {
                let program =
                    Program::spawn(command, timeout, Logging::Stderr).map_err(|error| {
                        Failure::from_node(
                            FailureKind::Setup,
                            &id,
                            format!("cannot start its program: {error}"),
                        )
                    })?;
                AnyElection::Program(Box::new(Election::new(program, id, elect).with_model(model)))
            }
        };
        let mut outbox = Outbox::new(latency, traced);
        if model.waking != Waking::OnMessage {
            election.as_dyn().start(&mut outbox);
        }
        let driver = Driver {
            election,
            outbox,
            can_block: algorithm.kind().is_some_and(|kind| !kind.info().depends_on_timing),
            arrived: 0,
            started_ns: 0,
            decided_ns: None,
            finished_ns: None,
        };
        driver.check_for_fault().map(|()| driver)
    }

    /// Waits for a program's first turn, so that its interpreter's startup is not timed. Its
    /// messages are sent, and any fault is reported, when the election starts.
    pub async fn warm_up(&mut self) {
        if let AnyElection::Program(program) = &mut self.election {
            program.run_until_blocked(&mut self.outbox).await;
        }
    }

    /// Runs until the election terminates on the whole ring. Calls `on_event` for each traced
    /// event.
    pub async fn run(
        &mut self,
        ring: &mut Links,
        start: Start,
        mut on_event: impl FnMut(Record),
    ) -> Result<(), Failure> {
        let has_program = matches!(self.election, AnyElection::Program(_));
        let mut termination = Termination::new(start.detects_termination);
        let mut monitor = DeadlockMonitor::new(start.detects_termination && has_program);
        ring.begin_phase(start.timeout);
        if !ring.can_poll && self.can_block && self.outbox.is_pass_through() {
            ring.begin_blocking_reads(start.trigger);
        }
        match start.trigger {
            StartTrigger::At(at_ns) if ring.can_poll => {
                ring.begin_polling(at_ns);
                ring.poll_until(at_ns).await;
            }
            StartTrigger::At(at_ns) => ring.sleep_until(at_ns).await,
            StartTrigger::FirstMessage if ring.read_blocking(Some(Side::Prev)) => {}
            StartTrigger::FirstMessage => _ = ring.wait(None).await?,
        }
        self.started_ns = sys::now_ns();

        for (hops, body) in std::mem::take(&mut ring.early_messages) {
            self.deliver_message(Side::Next, hops, &body)
                .map_err(|error| ring.build_lost_link_failure(Side::Next, &error))?;
        }
        loop {
            let drain_result = ring.drain_frames(|side, frame| match frame {
                LinkFrame::Message { hops, body } => self.deliver_message(side, hops, body),
                LinkFrame::Snapshot(snapshot) if has_program && side == Side::Prev => {
                    monitor.receive_snapshot(*snapshot);
                    Ok(Flow::Continue)
                }
                other => termination.handle_frame(side, other),
            });
            self.record_progress(&mut on_event);
            self.check_for_fault().and(drain_result)?;

            self.outbox.dispatch_frames(ring);
            let due_ns = self.outbox.due_ns();
            let mut is_idle = due_ns.is_none();
            if let AnyElection::Program(program) = &self.election {
                monitor.advance_circuit(ring, program, self.arrived)?;
                is_idle &= !program.is_turn_pending();
            }
            if self.decided_ns.is_some() && is_idle {
                termination.advance_circuit(ring, self.build_tally());
                if termination.is_over() {
                    break;
                }
            }
            let awaited_side = self.get_awaited_side();
            if ring.read_polling(awaited_side, due_ns) || ring.read_blocking(awaited_side) {
                continue;
            }
            let is_stalled = match &mut self.election {
                AnyElection::BuiltIn(_) => ring.wait(due_ns).await? == Wake::Stalled,
                AnyElection::Program(program) => {
                    let alarm_ns = due_ns.into_iter().chain(monitor.due_ns).min();
                    wait_with_program(ring, program, &mut self.outbox, alarm_ns).await?
                }
            };
            if is_stalled {
                return Err(ring.build_stall_failure(&self.describe_wait()));
            }
        }
        ring.flush().await;
        let AnyElection::Program(program) = &mut self.election else { return Ok(()) };
        program
            .close()
            .await
            .map_err(|fault| Failure::from_node(FailureKind::Fault, &ring.own_id, fault))
    }

    /// The node's current counters and decision.
    pub fn state(&self) -> &NodeState {
        self.election.state()
    }

    /// Returns the node's current result, with the `failure` that ended the election, if any.
    pub fn summary(&self, failure: Option<Failure>) -> Summary {
        let decided_ns = self.decided_ns.unwrap_or(self.started_ns);
        Summary {
            writes: self.outbox.writes,
            bytes: self.outbox.bytes,
            phase_messages: self.outbox.phase_messages.clone(),
            started_ns: self.started_ns,
            decided_ns,
            finished_ns: self.finished_ns.unwrap_or(decided_ns),
            ..self.election.state().build_summary(failure)
        }
    }

    #[inline]
    fn deliver_message(&mut self, from: Side, hops: u32, body: &[u8]) -> Result<Flow, NetError> {
        self.arrived += 1;
        self.election.as_dyn().deliver(from, hops, body, &mut self.outbox)?;
        Ok(Flow::Continue)
    }

    #[inline]
    fn record_progress(&mut self, on_event: &mut impl FnMut(Record)) {
        let state = self.election.state();
        if state.decision.is_some() {
            self.decided_ns.get_or_insert_with(sys::now_ns);
        }
        if state.is_finished() {
            self.finished_ns.get_or_insert_with(sys::now_ns);
        }
        if let Some(events) = &mut self.outbox.events {
            let at_ns = sys::now_ns();
            events.drain(..).for_each(|(hops, event)| on_event(Record { hops, at_ns, event }));
        }
    }

    #[inline]
    fn check_for_fault(&self) -> Result<(), Failure> {
        let state = self.election.state();
        let overflow_fault = self
            .outbox
            .is_delay_queue_full()
            .then_some("sends so fast that its delay queue overflows");
        match state.fault.as_deref().or(overflow_fault) {
            Some(fault) => Err(Failure::from_node(FailureKind::Fault, &state.id, fault)),
            None => Ok(()),
        }
    }

    /// The side from which the next frame must arrive, or `None` if either is possible.
    #[inline]
    fn get_awaited_side(&self) -> Option<Side> {
        match self.election.state().wait? {
            Wait::On(side) => Some(side),
            // Termination detection frames travel in one direction.
            Wait::Finished => Some(Side::Prev),
            Wait::Either | Wait::Pending => None,
        }
    }

    fn build_tally(&self) -> Tally {
        let state = self.election.state();
        Tally { sent: state.sent, arrived: self.arrived, all_finished: state.is_finished() }
    }

    fn describe_wait(&self) -> String {
        match self.election.state().wait {
            _ if self.decided_ns.is_some() => "the others to decide".into(),
            Some(Wait::On(side)) => format!("a message from {side}"),
            _ => "a message".into(),
        }
    }
}

/// Waits on the links and the program concurrently. Returns whether the ring has stalled.
async fn wait_with_program(
    ring: &mut Links,
    program: &mut Election<Program>,
    outbox: &mut Outbox,
    alarm_ns: Option<u64>,
) -> Result<bool, Failure> {
    let wake = tokio::select! {
        biased;
        wake = ring.wait(alarm_ns) => wake?,
        () = poll_fn(|cx| program.poll_turn(cx, outbox)) => return Ok(false),
    };
    if wake == Wake::Stalled && !program.is_turn_pending() {
        return Ok(true);
    }
    // A busy link must not starve the program's output.
    _ = poll_fn(|cx| Poll::Ready(program.poll_turn(cx, outbox))).await;
    Ok(false)
}
