//! Replays turns from the history tree, and runs a process only to add a missing response.

use std::{io, rc::Rc};

use ringleader_core::{
    election::{Effects, Election, Envelope, NodeState, Wait},
    trace::TraceBudget,
};
use ringleader_node::program::{ExitKind, Program, ProgramElection};
use ringleader_proto::{Side, event::Event};

use super::{
    history::{Histories, History, RecordedProgram, Response},
    scheduler::TrialScheduler,
};
use crate::{
    limits,
    runner::{self, Backend, Ring, Spawner},
};

pub struct CachedBackend<'a> {
    pub spawner: Spawner<'a>,
    pub histories: &'a Histories,
    /// Whether every turn runs in a process, even if its response is cached.
    pub spawn_all: bool,
    pub trace_budget: TraceBudget,
    /// Indexed by position.
    pub processes: Vec<Option<Process>>,
}

impl CachedBackend<'_> {
    fn get_or_spawn_process(
        &mut self,
        position: usize,
        node: &NodeState,
    ) -> io::Result<&mut Process> {
        let process = match self.processes[position].take() {
            Some(process) => process,
            None => Process::spawn(self.spawner, node, self.trace_budget)?,
        };
        Ok(self.processes[position].insert(process))
    }
}

impl Backend for CachedBackend<'_> {
    type Machine = RecordedProgram;
    type Scheduler = TrialScheduler;

    fn prepare_node(&mut self, ring: &mut Ring<Self>, position: usize) -> io::Result<()> {
        if self.spawn_all {
            self.get_or_spawn_process(position, ring.nodes()[position].state())?;
        }
        Ok(())
    }

    async fn finish_turn(&mut self, ring: &mut Ring<Self>, position: usize) -> io::Result<bool> {
        loop {
            let (node, histories) = (&ring.nodes()[position], self.histories);
            let is_pending = node.state().wait == Some(Wait::Pending);
            if is_pending || self.spawn_all {
                let process = self.get_or_spawn_process(position, node.state())?;
                process.replay_history(&node.machine().history, histories).await;
            }
            let can_continue = !histories.is_random.get()
                && Self::find_exceeded_byte_limit(ring.nodes()).is_none();
            if !can_continue || !is_pending || Self::has_fatal_fault(node) {
                return Ok(can_continue);
            }
            let (node, mut links) = ring.node_mut(position);
            node.resume(&mut links, RecordedProgram::replay_turn);
        }
    }

    async fn close_programs(&mut self, ring: &mut Ring<Self>) -> Result<(), String> {
        let mut elections = Vec::new();
        for (process, node) in self.processes.iter_mut().zip(ring.nodes()) {
            if let Some(process) = process {
                process.replay_history(&node.machine().history, self.histories).await;
                elections.push(&mut process.election);
            }
        }
        runner::close_programs(elections).await
    }

    fn get_exit_kind(program: &RecordedProgram) -> Option<ExitKind> {
        program.history.response.get()?.ending
    }

    fn describe_last_send(program: &RecordedProgram) -> String {
        let response = program.history.response.get();
        response.map(|response| response.last_send.clone()).unwrap_or_default()
    }

    /// The limit bounds memory, since the histories retain every message.
    fn find_exceeded_byte_limit(nodes: &[Election<RecordedProgram>]) -> Option<usize> {
        let limit = nodes.len() * limits::CHECK_SENT_BYTES_PER_NODE;
        let sent_bytes: usize = nodes.iter().map(|node| node.machine().sent_bytes).sum();
        (sent_bytes > limit).then_some(limit)
    }
}

/// One process of the program, whose responses are added to the history tree.
pub struct Process {
    election: Election<Program>,
    output: Output,
    /// Limits the events that only a trace needs: `Showed` and `Printed`.
    trace_budget: TraceBudget,
    /// The last history to which the process has responded.
    current_history: Option<Rc<History>>,
}

/// Collects the program's events during a turn.
#[derive(Default)]
struct Output(Vec<(u32, Event)>);

impl Effects<String> for Output {
    fn send(&mut self, _: Side, envelope: Envelope<String>) {
        // The `Sent` event was just recorded with a possibly truncated body, so restore the full
        // one.
        if let Some((_, Event::Sent { message, .. })) = self.0.last_mut() {
            *message = envelope.message;
        }
    }

    fn events(&mut self) -> Option<&mut Vec<(u32, Event)>> {
        Some(&mut self.0)
    }
}

impl Process {
    /// Spawns the program for `node`, without waiting for its first turn.
    fn spawn(spawner: Spawner, node: &NodeState, trace_budget: TraceBudget) -> io::Result<Self> {
        let mut election = spawner.spawn_node(&node.id, node.elect, node.model())?;
        let mut output = Output::default();
        if node.woken {
            election.start_woken(&mut output);
        } else {
            election.start(&mut output);
        }
        Ok(Process { election, output, trace_budget, current_history: None })
    }

    /// Delivers the inputs of `target` that the process has not yet received. Each response is
    /// added to `histories`, or compared with the cached one.
    async fn replay_history(&mut self, target: &Rc<History>, histories: &Histories) {
        let is_new = |history: &Rc<History>| {
            self.current_history.as_ref().is_none_or(|current| !Rc::ptr_eq(current, history))
        };
        let path: Vec<_> = target.iter_prefixes().take_while(is_new).collect();
        for history in path.into_iter().rev() {
            if let Some((from, body)) = history.input() {
                let envelope = Envelope { hops: 0, message: body.to_string() };
                self.election.deliver(*from, envelope, &mut self.output);
            }
            self.election.run_until_blocked(&mut self.output).await;
            let response = self.take_response();
            self.current_history = Some(history.clone());
            if !histories.record_response(&history, response) {
                return;
            }
        }
    }

    fn take_response(&mut self) -> Response {
        let (state, program) = (self.election.state(), self.election.machine());
        let events = std::mem::take(&mut self.output.0).into_iter().map(|(_, event)| event);
        let is_needed = |event: &Event| match event {
            Event::Showed { .. } | Event::Printed { .. } => self.trace_budget.try_charge(event),
            // The message is already stored as the input of the history.
            Event::Received { .. } => false,
            _ => true,
        };
        let mut events: Vec<_> = events.filter(is_needed).collect();
        events.shrink_to_fit();
        Response {
            events,
            wait: state.wait.unwrap_or(Wait::Finished),
            fault: state.fault.clone(),
            ending: program.exit_kind(),
            last_send: program.describe_last_send(),
        }
    }
}
