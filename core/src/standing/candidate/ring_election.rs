//! One member's state in the latest election, which runs a standard ring algorithm.

use std::cmp::Reverse;

use ringleader_proto::{
    Elect, Id, Side, limits,
    standing::{ElectionId, Frame},
};

use crate::{
    algorithm::Kind,
    dyn_election::{DynElection, Transport},
    election::Envelope,
    standing::Action,
};

/// Bounds a message's circuits of the ring. After a lost message, another may be forwarded forever.
const MAX_CIRCUITS: usize = 32;

pub struct RingElection {
    own_index: usize,
    /// The index of this member's identity in the list of all identities, sorted best first.
    id_position: usize,
    rank: u64,
    algorithm: Kind,
    attempt: ElectionId,
    election: Option<Box<dyn DynElection>>,
}

impl RingElection {
    pub fn new(own_index: usize, id_position: usize, algorithm: Kind) -> Self {
        let attempt = ElectionId::default();
        RingElection { own_index, id_position, rank: 0, algorithm, attempt, election: None }
    }

    /// Sets this member's `rank` for subsequent elections.
    pub fn set_rank(&mut self, rank: u64) {
        self.rank = rank;
    }

    pub fn attempt(&self) -> ElectionId {
        self.attempt
    }

    /// Returns whether this member has the result of the current election.
    pub fn has_decided(&self) -> bool {
        self.election.as_ref().is_some_and(|election| election.state().decision.is_some())
    }

    /// Replaces the current election with `attempt`. No announcement is needed, since its first
    /// messages make the neighbours enter it too.
    pub fn enter_election(&mut self, attempt: ElectionId, actions: &mut Vec<Action>) {
        self.attempt = attempt;
        // The algorithm compares one number, which orders members by rank and then by identity.
        let key = self.rank * limits::MAX_MEMBERS as u64 + self.id_position as u64;
        let mut election = self.algorithm.create_election(Id::from(key), Elect::Min);
        election.start(&mut RingOutbox { election: attempt, own_index: self.own_index, actions });
        self.election = Some(election);
    }

    /// Handles a message. Returns `Some(has_won)` if it decides the election, otherwise `None`.
    pub fn handle_message(
        &mut self,
        attempt: ElectionId,
        from: Side,
        envelope: Envelope<&[u8]>,
        actions: &mut Vec<Action>,
    ) -> Option<bool> {
        if envelope.hops as usize > MAX_CIRCUITS * attempt.participants.count() {
            return None;
        }
        // If two initiators choose the same number, the one with the lower index has priority.
        let priority =
            |attempt: ElectionId| (attempt.number, Reverse(attempt.participants.iter().next()));
        if priority(attempt) > priority(self.attempt)
            && attempt.participants.contains(self.own_index)
        {
            self.enter_election(attempt, actions);
        }
        let election = self.election.as_mut().filter(|_| attempt == self.attempt)?;
        let had_decided = election.state().decision.is_some();
        let mut outbox = RingOutbox { election: attempt, own_index: self.own_index, actions };
        // Treat an undecodable message as lost, so that the election is retried.
        election.deliver(from, envelope.hops, envelope.message, &mut outbox).ok()?;
        election.state().decision.as_ref().filter(|_| !had_decided).map(|decision| decision.elected)
    }
}

/// Sends an election's messages to this member's neighbours among the participants.
struct RingOutbox<'a> {
    election: ElectionId,
    own_index: usize,
    actions: &'a mut Vec<Action>,
}

impl Transport for RingOutbox<'_> {
    fn send_bytes(&mut self, to: Side, hops: u32, encode: &dyn Fn(&mut Vec<u8>)) {
        let participants: Vec<_> = self.election.participants.iter().collect();
        let position = participants.partition_point(|&index| index < self.own_index);
        let mut body = Vec::new();
        encode(&mut body);
        let frame = Frame::Election { id: self.election, from: to.opposite(), hops, body };
        self.actions.push(Action::Send(
            participants[to.find_neighbour(position, participants.len())],
            frame,
        ));
    }
}
