//! Describes why a member cannot vote or has no leader, for its log and for `launcher status`.

use std::{collections::BTreeMap, time::Duration};

use ringleader_core::standing::{
    HandoverError, LeaseTiming, Member, SuccessorError,
    membership::{self, MemberEntry},
};
use ringleader_proto::{
    Id, escape_unprintable, format_nanos,
    standing::{MemberSet, compute_quorum},
};

use super::{
    links::{DisconnectCause, Links},
    service_state::ServiceState,
    state_file::StateFile,
};
use crate::console;

/// Bounds a message's length: each of 64 members may be disconnected for a different cause.
const MAX_REPORTED_CAUSES: usize = 3;

/// Logs a problem once, after it has lasted for one lease. Most problems are shorter.
#[derive(Default)]
pub struct ProblemLog {
    problem: Option<String>,
    log_at_ns: Option<u64>,
    next_check_ns: u64,
}

impl ProblemLog {
    pub fn is_due(&self, now_ns: u64) -> bool {
        self.next_check_ns <= now_ns
    }

    pub fn update(&mut self, now_ns: u64, timing: LeaseTiming, id: &Id, problem: Option<String>) {
        self.next_check_ns = now_ns + timing.heartbeat_interval_ns() / 2;
        if problem != self.problem {
            (self.problem, self.log_at_ns) = (problem, Some(now_ns + timing.lease_ns));
        } else if let Some(problem) = problem
            && self.log_at_ns.take_if(|at_ns| *at_ns <= now_ns).is_some()
        {
            tracing::warn!("node {id}: {}", escape_unprintable(&problem));
        }
    }
}

/// Describes all problems of `member`, starting with those of its `service`.
pub fn describe_problems(
    member: &Member,
    now_ns: u64,
    state_file: &StateFile,
    links: &Links,
    service: &ServiceState,
) -> Option<String> {
    let is_stable = member.find_leader().is_some() && member.has_joined();
    let quorum_problem =
        if is_stable { None } else { describe_quorum_problem(member, state_file, links) };
    let describe_hook_error = |error| format!("{error}; it is not eligible until a retry succeeds");
    join_messages([
        service.exclusion.clone(),
        describe_health(member, now_ns, service),
        service.pending_cleanup.clone(),
        service.hook_error.as_ref().map(describe_hook_error),
        describe_preemption_delay(member, now_ns),
        describe_slow_disk(state_file),
        describe_blocked_udp(links, &state_file.saved().membership.members),
        quorum_problem,
    ])
}

/// Builds the note for `launcher status`: `problem`, and the normal states that resemble a problem.
pub fn build_status_note(
    member: &Member,
    now_ns: u64,
    problem: Option<String>,
    service: &ServiceState,
) -> Option<String> {
    let message_if = |condition: bool, text: &str| condition.then(|| text.to_string());
    let is_stopping_command = member.is_handing_over() && !service.is_handover_blocked;
    join_messages([
        problem.or(message_if(member.lacks_command(), "it has no command, so it does not lead")),
        describe_failed_term(member, now_ns),
        message_if(
            service.has_missed_leader && service.hook_error.is_none(),
            "it ranks last until --on-change has succeeded for a leader",
        ),
        message_if(is_stopping_command, "it is handing over, and waits for its command to end"),
        message_if(member.is_quiet(now_ns), "it has just started, so it does not vote yet"),
    ])
}

fn describe_health(member: &Member, now_ns: u64, service: &ServiceState) -> Option<String> {
    let health = member.eligibility().health()?;
    let Some(error) = &service.health_error else {
        return (!health.is_healthy()).then(|| "its health is not yet known".into());
    };
    let has_failed = service.health_check.is_some_and(|check| !check.has_passed);
    if !health.is_healthy() {
        Some(format!("it is unhealthy: {error}"))
    } else if has_failed && health.is_in_start_period(now_ns) {
        Some(format!("its service is starting: {error}"))
    } else {
        health.has_failed_latest_check().then(|| format!("its latest check failed: {error}"))
    }
}

fn describe_failed_term(member: &Member, now_ns: u64) -> Option<String> {
    let (eligibility, history) = (member.eligibility(), member.eligibility().history());
    let is_in_new_term =
        member.compute_remaining_lease_ns(now_ns) > 0 && !eligibility.has_term_failed();
    let term = history.last_failed_term.filter(|_| !is_in_new_term)?;
    let consequence = match eligibility.is_backing_off(now_ns) {
        true => {
            format!(
                "backs off for {}",
                console::format_duration(Duration::from_nanos(history.compute_backoff_ns()))
            )
        }
        false => "ranks after the members that have not failed".into(),
    };
    Some(format!("its term {} failed ({}), so it {consequence}", term.number, term.cause))
}

fn describe_preemption_delay(member: &Member, now_ns: u64) -> Option<String> {
    (member.is_preemption_delayed(now_ns) && member.compute_remaining_lease_ns(now_ns) == 0).then(
        || {
            let delay =
                Duration::from_nanos(member.eligibility().history().compute_preemption_delay_ns());
            format!(
                "its last term was short, so it will not preempt for {}",
                console::format_duration(delay)
            )
        },
    )
}

fn describe_blocked_udp(links: &Links, members: &[MemberEntry]) -> Option<String> {
    let senders = Some(links.find_blocked_udp_senders()).filter(|senders| senders.count() > 0)?;
    let (names, max_count) = (
        membership::format_ids(members, senders.iter().take(MAX_REPORTED_CAUSES)),
        MAX_REPORTED_CAUSES,
    );
    let others = if senders.count() > max_count { " and others" } else { "" };
    Some(format!(
        "no UDP arrives from {names}{others}, so lost packets may change the leader: open its port for UDP"
    ))
}

fn join_messages(messages: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    messages.into_iter().flatten().reduce(|joined, next| format!("{joined}; {next}"))
}

pub fn describe_handover_error(error: HandoverError, members: &[MemberEntry]) -> String {
    let name = |index: usize| members.get(index).map_or("?".into(), |entry| entry.id.to_string());
    match error {
        HandoverError::NotLeading => "the leader has changed, or is already handing over".into(),
        HandoverError::CannotLead(index, cause) => {
            let cause = match cause {
                SuccessorError::Unreachable => "the leader is not connected to it",
                SuccessorError::NotVoting => "it does not vote yet",
                SuccessorError::Ineligible => "it is not eligible",
                SuccessorError::PartlyConnected => "it is not connected to every voter",
            };
            format!("node {} cannot lead now: {cause}", name(index))
        }
        HandoverError::NoSuccessor => "no other member can lead now".into(),
        HandoverError::WouldPreempt(index) => {
            format!("node {} has --preempt, and would take the lead at once", name(index))
        }
    }
}

/// Describes a disk that is too slow for the lease. A member sends no frames during a save.
fn describe_slow_disk(state_file: &StateFile) -> Option<String> {
    let save_ns = state_file.last_save_duration().as_nanos() as u64;
    (4 * save_ns > state_file.saved().membership.lease_ns).then(|| {
        let (save, lease) = (format_nanos(save_ns), format_nanos(4 * save_ns));
        format!("its disk took {save} to save its state: use a faster --state-dir, or a --lease above {lease}")
    })
}

/// Describes any persistent condition that prevents `member` from joining or finding a leader.
fn describe_quorum_problem(
    member: &Member,
    state_file: &StateFile,
    links: &Links,
) -> Option<String> {
    let (detector, saved) = (member.detector(), state_file.saved());
    let (members, own_index) = (&saved.membership.members, saved.index());
    let connected = detector.find_connected(|_| true).with(own_index);
    let voters = detector.find_connected(|heartbeat| heartbeat.role.is_active()).with(own_index);
    let (member_count, quorum) = (members.len(), compute_quorum(members.len()));
    let no_majority = format!("no majority: a leader needs {quorum} of {member_count}");

    if !member.has_joined() {
        let causes = (connected.count() < member_count)
            .then(|| describe_disconnected(members, connected, links))?;
        let remedy = match (saved.former.is_empty(), member.is_tentative()) {
            (true, _) => "",
            (false, true) => {
                ". Start them all with the new list and lease, or correct the list. To undo the change, restart with the list and lease from before"
            }
            (false, false) => ". To go on without them, drop them from the list with --reconfigure",
        };
        Some(format!("it must contact every member before it votes, and {causes}{remedy}"))
    } else if connected.count() < quorum {
        Some(format!("{no_majority}, and it {}", describe_disconnected(members, connected, links)))
    } else if voters.count() < quorum {
        let absent = membership::format_ids(
            members,
            connected.iter().filter(|&index| !voters.contains(index)),
        );
        Some(format!("{no_majority}, and {absent} cannot vote yet"))
    } else if member.lacks_command()
        && !detector.with_command().iter().any(|index| voters.contains(index))
    {
        let names = membership::format_ids(members, detector.with_command().iter());
        Some(format!("it has no command, and waits for a member that has one: {names}"))
    } else {
        None
    }
}

/// Describes the members that are not in `connected`, grouped by cause.
fn describe_disconnected(members: &[MemberEntry], connected: MemberSet, links: &Links) -> String {
    let mut by_cause = BTreeMap::<_, Vec<_>>::new();
    for index in (0..members.len()).filter(|&index| !connected.contains(index)) {
        by_cause.entry(links.diagnose_peer(index)).or_default().push(index);
    }
    let describe = |(cause, indices): (_, Vec<usize>)| {
        // Include the addresses, since one may have a typo, unless there are too many.
        let address = |&index: &usize| members[index].address.to_string();
        let addresses = (indices.len() <= MAX_REPORTED_CAUSES)
            .then(|| indices.iter().map(address).collect::<Vec<_>>().join(", "));
        let names = membership::format_ids(members, indices);
        match cause {
            DisconnectCause::Refused(reason) => format!("cannot connect to {names} ({reason})"),
            DisconnectCause::NoAddress(reason) => format!("has no address for {names} ({reason})"),
            DisconnectCause::Unresponsive => format!(
                "is connected to {names} but receives no response (a stalled process or disk, or a one-way partition)"
            ),
            DisconnectCause::Unreachable => match addresses {
                Some(addresses) => format!("cannot reach {names} at {addresses}"),
                None => format!("cannot reach {names}"),
            },
        }
    };
    let causes: Vec<_> = by_cause.into_iter().take(MAX_REPORTED_CAUSES).map(describe).collect();
    causes.join(", and ")
}
