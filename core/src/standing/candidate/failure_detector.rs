//! Tracks the liveness and state of the other members from their heartbeats.

use ringleader_proto::standing::{Heartbeat, MemberSet, Role};

use crate::standing::{KnownLeader, lease::MemberConfig};

/// Stores each member's latest heartbeat until that member times out.
///
/// A follower sends its heartbeat to only one other follower in each interval, so that idle
/// traffic grows linearly with the member count. Two followers have a longer timeout to match.
pub struct FailureDetector {
    config: MemberConfig,
    /// Each live member's latest heartbeat, and when its latest frame arrived.
    heartbeats: Vec<Option<(Heartbeat, u64)>>,
    /// When this member stopped following a leader, or `None` while it follows one.
    stopped_following_at_ns: Option<u64>,
    leader_term: u64,
    ever_seen: MemberSet,
    with_command: MemberSet,
}

impl FailureDetector {
    pub(crate) fn new(config: MemberConfig, with_command: MemberSet) -> Self {
        let (heartbeats, ever_seen) =
            (vec![None; config.member_count], [config.own_index].into_iter().collect());
        FailureDetector {
            config,
            heartbeats,
            stopped_following_at_ns: Some(0),
            leader_term: 0,
            ever_seen,
            with_command,
        }
    }

    pub(crate) fn record_heartbeat(&mut self, now_ns: u64, from: usize, heartbeat: Heartbeat) {
        self.heartbeats[from] = Some((heartbeat, now_ns));
        self.record_leader_term(heartbeat.leader_term);
        // A member's own report of its command overrides the reports of other members.
        self.ever_seen = self.ever_seen.with(from);
        let is_trusted = |&index: &usize| index == from || !self.ever_seen.contains(index);
        let reported = heartbeat
            .with_command
            .iter()
            .filter(|&index| index < self.config.member_count)
            .filter(is_trusted);
        self.with_command = reported.fold(self.with_command.without(from), MemberSet::with);
    }

    /// Restarts the timeout of member `from`. Any frame proves liveness, even if heartbeats are
    /// lost.
    pub(crate) fn record_frame(&mut self, now_ns: u64, from: usize) {
        if let Some((_, received_at_ns)) = &mut self.heartbeats[from] {
            *received_at_ns = now_ns;
        }
    }

    /// Records this member's announced `role`, which determines the rate of incoming heartbeats.
    pub(crate) fn set_own_role(&mut self, now_ns: u64, role: Role) {
        self.stopped_following_at_ns =
            (!role.is_following()).then(|| self.stopped_following_at_ns.unwrap_or(now_ns));
    }

    /// Returns whether member `index` and this member are connected followers.
    pub(crate) fn is_peer_follower(&self, index: usize) -> bool {
        self.stopped_following_at_ns.is_none()
            && self.get_heartbeat(index).is_some_and(|heartbeat| {
                heartbeat.role.is_following()
                    && heartbeat.live_peers.contains(self.config.own_index)
            })
    }

    pub(crate) fn get_heartbeat(&self, index: usize) -> Option<&Heartbeat> {
        self.heartbeats.get(index)?.as_ref().map(|(heartbeat, _)| heartbeat)
    }

    pub(crate) fn record_leader_term(&mut self, term: u64) {
        self.leader_term = self.leader_term.max(term);
    }

    pub(crate) fn remove_peer(&mut self, index: usize) {
        self.heartbeats[index] = None;
    }

    pub(crate) fn remove_expired_peers(&mut self, now_ns: u64) {
        for index in 0..self.config.member_count {
            if self.compute_expiry_ns(index).is_some_and(|expiry_ns| expiry_ns <= now_ns) {
                self.remove_peer(index);
            }
        }
    }

    pub(crate) fn poll_timeout_ns(&self) -> Option<u64> {
        (0..self.config.member_count).filter_map(|index| self.compute_expiry_ns(index)).min()
    }

    /// Returns when member `index` times out, or `None` if it is not live.
    fn compute_expiry_ns(&self, index: usize) -> Option<u64> {
        let (heartbeat, received_at_ns) = self.heartbeats[index].as_ref()?;
        let timeout_ns = self.config.timing.failure_timeout_ns();
        let follower_expiry_ns =
            received_at_ns + timeout_ns * (self.config.member_count as u64 - 1);
        Some(match self.stopped_following_at_ns {
            _ if !heartbeat.role.is_following() => received_at_ns + timeout_ns,
            None => follower_expiry_ns,
            Some(at_ns) => follower_expiry_ns.min(at_ns.max(*received_at_ns) + timeout_ns),
        })
    }

    /// The members, live or not, that were last reported to have a command.
    pub fn with_command(&self) -> MemberSet {
        self.with_command
    }

    /// The highest term in which some member is known to have led.
    pub fn leader_term(&self) -> u64 {
        self.leader_term
    }

    /// Iterates over the index and latest heartbeat of each live peer.
    pub fn iter_live_peers(&self) -> impl Iterator<Item = (usize, &Heartbeat)> {
        self.heartbeats
            .iter()
            .enumerate()
            .filter_map(|(index, entry)| Some((index, &entry.as_ref()?.0)))
    }

    /// Returns the peers that are connected in both directions and whose heartbeat satisfies
    /// `predicate`.
    pub fn find_connected(&self, predicate: impl Fn(&Heartbeat) -> bool) -> MemberSet {
        let connected = self
            .iter_live_peers()
            .filter(|(_, heartbeat)| heartbeat.live_peers.contains(self.config.own_index));
        connected.filter(|(_, heartbeat)| predicate(heartbeat)).map(|(index, _)| index).collect()
    }

    /// Returns the peer that leads in `leader_term`. A heartbeat from an earlier term is stale.
    pub(crate) fn find_leader(&self) -> KnownLeader {
        let term = self.leader_term;
        let leader =
            self.iter_live_peers().find(|(_, heartbeat)| heartbeat.role == Role::Leading { term });
        leader.map(|(index, _)| (index, term))
    }

    /// Returns whether this member is connected to a leaderless majority, which could grant it a
    /// lease.
    pub(crate) fn has_leaderless_majority(&self) -> bool {
        use Role::*;
        let leaderless = self.find_connected(|heartbeat| {
            matches!(heartbeat.role, Waiting | Checking | Abstaining | PreCandidate | Candidate)
        });
        leaderless.with(self.config.own_index).is_majority_of(self.config.member_count)
    }

    /// Returns whether peer `index` is connected in both directions to each other member of
    /// `group`.
    pub(crate) fn is_connected_to_all(&self, index: usize, group: MemberSet) -> bool {
        let receives_from = |a: usize, b| {
            self.heartbeats[a].is_some_and(|(heartbeat, _)| heartbeat.live_peers.contains(b))
        };
        let mut others =
            group.iter().filter(|&other| other != index && other != self.config.own_index);
        others.all(|other| receives_from(index, other) && receives_from(other, index))
    }
}
