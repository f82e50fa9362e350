//! The member's event loop: passes frames and the time to the state machine, and executes its
//! actions.

use std::{pin::pin, time::Duration};

use ringleader_core::standing::{
    Action, HandoverError, KnownLeader, Member,
    eligibility::{Health, HealthCheck},
    membership,
};
use ringleader_proto::{
    Id, escape_unprintable,
    standing::{ClientRequest, StatusReport},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep},
};

use super::{
    Change, StateFileError, Status,
    diagnosis::{self, ProblemLog},
    handle::{Lease, MemberChannels},
    history_file,
    links::{LinkEvent, Links},
    service_state::ServiceState,
    state_file::StateFile,
};
use crate::sys;

pub struct Driver {
    member: Member,
    links: Links,
    state_file: StateFile,
    channels: MemberChannels,
    actions: Vec<Action>,
    /// The term whose `Leadership` the program holds, and the sender for its lease updates.
    own_term: Option<(u64, watch::Sender<Lease>)>,
    /// The term on disk at startup. `last_leader_term` is that of the latest leader since, or zero.
    initial_term: u64,
    last_leader_term: u64,
    leader_change_count: u64,
    problem_log: ProblemLog,
    last_health_check: Option<HealthCheck>,
}

impl Driver {
    pub fn new(
        member: Member,
        links: Links,
        state_file: StateFile,
        channels: MemberChannels,
    ) -> Self {
        let initial_term = state_file.saved().hard_state.term;
        let (actions, problem_log) = (Vec::new(), ProblemLog::default());
        Driver {
            member,
            links,
            state_file,
            channels,
            actions,
            own_term: None,
            leader_change_count: 0,
            initial_term,
            last_leader_term: 0,
            problem_log,
            last_health_check: None,
        }
    }

    /// Runs until the member has left the cluster. If its last release is lost, the grants expire.
    pub async fn run(mut self) -> Result<(), StateFileError> {
        let result = self.run_until_left().await;
        match &self.own_term {
            Some((_, lease)) => _ = lease.send_replace(Lease::default()),
            // The actions after a failed save must not be executed, so only release the grants.
            None if result.is_err() => {
                _ = self.apply_input(|member, _, actions| member.abort_candidacy(actions))
            }
            None => {}
        }
        self.links.flush();
        self.channels.status.send_replace(Status::default());
        result
    }

    async fn run_until_left(&mut self) -> Result<(), StateFileError> {
        let (mut timer, mut armed_deadline_ns) = (pin!(sleep(Duration::ZERO)), 0);
        self.apply_controls()?;
        while !self.member.has_left() {
            self.links.flush();
            let due_ns = self.member.poll_timeout_ns();
            if std::mem::replace(&mut armed_deadline_ns, due_ns) != due_ns || timer.is_elapsed() {
                let remaining =
                    Duration::from_nanos(due_ns.saturating_sub(sys::read_boot_time_ns()));
                timer.as_mut().reset(Instant::now() + remaining);
            }
            let (mut events, controls_changed) = tokio::select! {
                events = self.links.receive_events() => (events, false),
                _ = self.channels.controls.changed() => (Vec::new(), true),
                () = &mut timer => (Vec::new(), false),
            };
            if sys::read_boot_time_ns() > due_ns + self.state_file.saved().membership.lease_ns {
                // This process was suspended, so the frames received in the meantime are stale.
                self.links.close_peer_connections();
                events.retain(|event| matches!(event, LinkEvent::Request(..)));
            }
            match events.is_empty() {
                _ if controls_changed => self.apply_controls()?,
                true => self.apply_input(Member::tick)?,
                false => self.handle_events(events)?,
            }
            self.run_maintenance();
        }
        Ok(())
    }

    fn apply_controls(&mut self) -> Result<(), StateFileError> {
        let controls = self.channels.controls.borrow_and_update().clone();
        self.apply_service_state(&controls.service)?;
        if controls.is_leaving {
            self.apply_input(Member::leave)?;
        }
        if self.own_term.take_if(|(term, _)| *term == controls.ended_term).is_some() {
            self.apply_input(|member, now_ns, actions| {
                member.finish_term(now_ns, controls.promised_until_ns, actions)
            })?;
        }
        Ok(())
    }

    fn apply_service_state(&mut self, service: &ServiceState) -> Result<(), StateFileError> {
        self.apply_input(|member, now_ns, actions| {
            member.set_conditions(now_ns, service.to_conditions(), actions)
        })?;
        if let Some((term, cause)) = service.command_exit
            && self.own_term.as_ref().is_some_and(|(own_term, _)| *own_term == term)
        {
            self.apply_input(|member, now_ns, actions| member.fail_term(now_ns, cause, actions))?;
        }
        if let Some(check) = service.health_check
            && self.last_health_check.replace(check) != Some(check)
        {
            let is_healthy =
                |member: &Member| member.eligibility().health().is_some_and(Health::is_healthy);
            let was_unhealthy = !is_healthy(&self.member) && service.health_error.is_some();
            let had_term_failed = self.member.eligibility().has_term_failed();
            self.apply_input(|member, now_ns, actions| {
                member.record_health_check(now_ns, check, actions)
            })?;
            let id = &self.state_file.saved().id;
            if !had_term_failed && self.member.eligibility().has_term_failed() {
                let error = escape_unprintable(service.health_error.as_deref().unwrap_or_default());
                tracing::warn!("node {id}: it is unhealthy, so its term ends: {error}");
            } else if was_unhealthy && is_healthy(&self.member) {
                tracing::info!("node {id}: its health check passes again");
            }
        }
        Ok(())
    }

    fn handle_events(&mut self, events: Vec<LinkEvent>) -> Result<(), StateFileError> {
        for event in events {
            match event {
                LinkEvent::Frame(from, frame) => self.apply_input(|member, now_ns, actions| {
                    member.handle_frame(now_ns, from, frame, actions)
                })?,
                LinkEvent::Connected(to) => {
                    self.apply_input(|member, _, actions| member.handle_connect(to, actions))?
                }
                LinkEvent::Disconnected(from) => self.apply_input(|member, now_ns, actions| {
                    member.handle_disconnect(now_ns, from, actions)
                })?,
                LinkEvent::Request(client, ClientRequest::Status) => {
                    self.apply_input(Member::tick)?;
                    self.links.send_response(client, &self.build_status_report());
                }
                LinkEvent::Request(client, ClientRequest::Handover { term, to }) => {
                    let response = self.start_handover(term, to.map(usize::from))?;
                    self.links.send_response(client, &response);
                }
            }
        }
        Ok(())
    }

    /// Returns the successor, or the reason for the refusal.
    fn start_handover(
        &mut self,
        term: u64,
        to: Option<usize>,
    ) -> Result<Result<Id, String>, StateFileError> {
        let mut result = Err(HandoverError::NotLeading);
        self.apply_input(|member, now_ns, actions| {
            result = member.start_handover(now_ns, term, to, actions)
        })?;
        let saved = self.state_file.saved();
        let members = &saved.membership.members;
        let successor = result.map(|index| members[index].id.clone());
        if let Ok(successor) = &successor {
            tracing::info!("node {}: handing over to node {successor}, as requested", saved.id);
        }
        Ok(successor.map_err(|error| diagnosis::describe_handover_error(error, members)))
    }

    /// Applies `input` to the member, and executes the resulting actions.
    fn apply_input(
        &mut self,
        input: impl FnOnce(&mut Member, u64, &mut Vec<Action>),
    ) -> Result<(), StateFileError> {
        // Read the clock after the input has arrived, and before any resulting request is sent.
        input(&mut self.member, sys::read_boot_time_ns(), &mut self.actions);
        std::mem::take(&mut self.actions)
            .into_iter()
            .try_for_each(|action| self.execute_action(action))
    }

    fn execute_action(&mut self, action: Action) -> Result<(), StateFileError> {
        let saved = self.state_file.saved();
        let (id, members) = (&saved.id, &saved.membership.members);
        match action {
            Action::Send(to, frame) => self.links.queue_frame(to, &frame),
            Action::Save(hard_state) => {
                // Flush first, so that the other members can proceed during the disk write.
                self.links.flush();
                self.state_file.save(hard_state)?;
            }
            Action::SaveHistory(history) => {
                self.links.flush();
                history_file::write_history(self.state_file.path(), history);
            }
            Action::Lead { term, until_ns } if self.own_term.is_none() => {
                self.own_term = Some((term, self.channels.begin_term(term, until_ns)));
            }
            Action::Lead { until_ns, .. } => self.update_lease(|lease| lease.until_ns = until_ns),
            Action::Stop => self.update_lease(|lease| {
                lease.is_handing_over = true;
                lease.is_handover_planned = !self.member.eligibility().has_term_failed();
            }),
            Action::Kill => self.update_lease(|lease| lease.until_ns = 0),
            Action::LeaderChanged { leader, at_ns } => self.announce_leader(leader, at_ns),
            Action::Won(election) => {
                let names = membership::format_ids(members, election.participants.iter());
                tracing::info!("node {id}: won the election among {names}, and requests the lease");
            }
            Action::Superseded { term } => {
                tracing::warn!(
                    "node {id}: another member has led in term {term}, so this machine was paused"
                );
            }
        }
        Ok(())
    }

    fn update_lease(&self, change: impl FnOnce(&mut Lease)) {
        if let Some((_, lease)) = &self.own_term {
            lease.send_modify(change);
        }
    }

    fn announce_leader(&mut self, leader: KnownLeader, at_ns: u64) {
        let saved = self.state_file.saved();
        let live_peers = self.member.detector().iter_live_peers().map(|(index, _)| index).collect();
        self.links.set_leader(leader.map(|(index, _)| index), live_peers);
        self.leader_change_count +=
            u64::from(leader.is_some_and(|(_, term)| term != self.last_leader_term));
        self.last_leader_term = leader.map_or(self.last_leader_term, |(_, term)| term);
        let change =
            Change::new(saved.id.clone(), self.get_leader_id(leader), self.latest_term(), at_ns);
        _ = self.channels.changes.send(change);
    }

    /// Returns the leader's term, or the last known term if there is no leader.
    fn latest_term(&self) -> u64 {
        if self.last_leader_term > 0 { self.last_leader_term } else { self.initial_term }
    }

    fn get_leader_id(&self, leader: KnownLeader) -> Option<Id> {
        leader.map(|(index, _)| self.state_file.saved().membership.members[index].id.clone())
    }

    fn build_status_report(&self) -> StatusReport {
        let now_ns = sys::read_boot_time_ns();
        let problem = self.describe_problems(now_ns);
        let service = &self.channels.controls.borrow().service;
        StatusReport {
            leader: self.get_leader_id(self.member.find_leader()),
            term: self.latest_term(),
            lease_remaining_ns: self.member.compute_remaining_lease_ns(now_ns),
            is_voting: self.member.is_voting(now_ns),
            is_eligible: self.member.is_eligible(now_ns),
            note: diagnosis::build_status_note(&self.member, now_ns, problem, service),
            is_handing_over: self.member.is_handing_over(),
            handover_error: service.pending_cleanup.clone().filter(|_| service.is_handover_blocked),
        }
    }

    fn describe_problems(&self, now_ns: u64) -> Option<String> {
        let service = &self.channels.controls.borrow().service;
        diagnosis::describe_problems(&self.member, now_ns, &self.state_file, &self.links, service)
    }

    /// Publishes the status, closes stale connections, and logs persistent problems.
    fn run_maintenance(&mut self) {
        let (now_ns, timing) =
            (sys::read_boot_time_ns(), self.state_file.saved().membership.timing());
        self.channels.status.send_replace(Status {
            leader: self.member.find_leader().map(|(index, _)| index),
            term: self.latest_term(),
            is_voting: self.member.is_voting(now_ns),
            is_ready: self.member.is_ready(now_ns),
            is_serving: self.member.is_serving(now_ns),
            is_eligible: self.member.is_eligible(now_ns),
            history: self.member.eligibility().history(),
            leader_changed_at_ns: self.member.eligibility().leader_changed_at_ns(),
            voter_count: self.member.count_voters(now_ns),
            leader_change_count: self.leader_change_count,
            lease: self.own_term.as_ref().map_or(Lease::default(), |(_, lease)| *lease.borrow()),
            stale_at_ns: now_ns + timing.lease_ns,
        });
        self.links.close_stale_connections(
            now_ns,
            self.member.detector().find_connected(|_| true),
            timing.lease_ns,
        );
        self.state_file.write_with_command(self.member.detector().with_command());
        if self.problem_log.is_due(now_ns) {
            let problem = self.describe_problems(now_ns);
            self.problem_log.update(now_ns, timing, &self.state_file.saved().id, problem);
        }
    }
}
