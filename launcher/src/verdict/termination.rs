//! Decides why an in-memory election did not terminate correctly.

use ringleader_core::election::Election;
use ringleader_node::program::{ExitKind, deadlock};
use ringleader_proto::{
    Failure, FailureKind, Id, Side, limits::compute_program_message_limit, snapshot::Snapshot,
};

use crate::runner::Backend;

/// How an election ended, regardless of which node it elected.
pub struct Termination {
    /// Whether the election ran until no message was in flight.
    pub is_quiescent: bool,
    /// The most severe error and its description. `None` if the election has none so far.
    pub error: Option<(ErrorKind, String)>,
}

/// Ordered by severity, highest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// A program timed out or ran out of memory.
    ResourceExhausted,
    /// A program crashed or violated the protocol.
    ProgramError,
    /// The messages exceeded a limit on their count or total size.
    Flood,
    /// A program exited cleanly, but had not decided.
    PrematureExit,
    Deadlock,
}

impl Termination {
    /// `is_complete` means that none of `nodes` can take another turn.
    pub fn from_nodes<B: Backend>(nodes: &[Election<B::Machine>], is_complete: bool) -> Self {
        let faulty_node = nodes.iter().find(|node| B::has_fatal_fault(node));
        let byte_limit = B::find_exceeded_byte_limit(nodes);
        let is_quiescent = is_complete && faulty_node.is_none() && byte_limit.is_none();
        let describe_fault = |node: &Election<B::Machine>| {
            let kind = match B::get_exit_kind(node.machine()) {
                Some(ExitKind::ResourceExhausted) => ErrorKind::ResourceExhausted,
                Some(ExitKind::Clean) => ErrorKind::PrematureExit,
                None => ErrorKind::ProgramError,
            };
            let state = node.state();
            state.fault.as_ref().map(|fault| (kind, format!("node {} {fault}", state.id)))
        };
        let error = (faulty_node.and_then(describe_fault))
            .or_else(|| Some((ErrorKind::Flood, describe_flood::<B>(nodes, byte_limit)?)))
            .or_else(|| nodes.iter().find_map(describe_fault))
            .or_else(|| {
                let cause = is_quiescent.then(|| describe_deadlock::<B>(nodes, None))??;
                Some((ErrorKind::Deadlock, cause))
            });
        Termination { is_quiescent, error }
    }

    /// Returns the crash, timeout or protocol violation that ended the election, if any.
    pub fn get_fatal_fault(&self) -> Option<&String> {
        let (kind, cause) = self.error.as_ref()?;
        matches!(kind, ErrorKind::ResourceExhausted | ErrorKind::ProgramError).then_some(cause)
    }

    /// Whether a timeout or an out-of-memory error ended the election.
    pub fn is_exhausted(&self) -> bool {
        matches!(self.error, Some((ErrorKind::ResourceExhausted, _)))
    }

    /// Converts `error` to the failure that a real run would report.
    pub fn into_failure(self) -> Option<Failure> {
        let (kind, cause) = self.error?;
        let kind = match kind {
            ErrorKind::Flood => FailureKind::Flood,
            ErrorKind::Deadlock => FailureKind::Deadlock,
            _ => FailureKind::Fault,
        };
        Some(Failure::new(kind, cause))
    }
}

/// Whether a fatal fault or a limit stops an election that has reached the state `nodes`.
pub fn is_aborted<B: Backend>(nodes: &[Election<B::Machine>]) -> bool {
    nodes.iter().map(|node| node.state().sent).sum::<u64>()
        > compute_program_message_limit(nodes.len() as u64)
        || B::find_exceeded_byte_limit(nodes).is_some()
        || nodes.iter().any(B::has_fatal_fault)
}

/// Describes the undecided `nodes`, or returns `None` if there are none. Requires that no node can
/// take a turn. `unread` is the receiver and side of a message that the scheduler still holds.
pub fn describe_deadlock<B: Backend>(
    nodes: &[Election<B::Machine>],
    unread: Option<(Id, Side)>,
) -> Option<String> {
    let mut totals = take_snapshot::<B>(nodes);
    totals.unread = totals.unread.or(unread);
    deadlock::detect_deadlock(&totals).map(|failure| failure.cause)
}

fn describe_flood<B: Backend>(
    nodes: &[Election<B::Machine>],
    exceeded_byte_limit: Option<usize>,
) -> Option<String> {
    let totals = take_snapshot::<B>(nodes);
    let Some(byte_limit) = exceeded_byte_limit else {
        return deadlock::detect_flood(&totals).map(|failure| failure.cause);
    };
    Some(format!(
        "the messages never stop, or are too large: they add up to over {} MiB, the limit for a \
         ring of {}, and {}. Is there a message that no node drops?",
        byte_limit >> 20,
        nodes.len(),
        totals.top_sender.1,
    ))
}

fn take_snapshot<B: Backend>(nodes: &[Election<B::Machine>]) -> Snapshot {
    let mut totals = Snapshot::default();
    for node in nodes {
        deadlock::add_to_snapshot_with(&mut totals, node, node.state().sent, B::describe_last_send);
    }
    totals
}
