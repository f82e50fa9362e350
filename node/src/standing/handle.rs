//! A program's handles to its running member, and the channels between the two.

use std::{
    future::pending,
    path::{Path, PathBuf},
    time::Duration,
};

use ringleader_core::standing::{LeaseTiming, eligibility::TermHistory, membership::MemberEntry};
use tokio::sync::{Mutex, broadcast, mpsc, watch};

use super::{Change, Changes, Config, Error, service_state::ServiceState};
use crate::sys;

/// Controls a running member. Dropping it makes the member leave.
pub struct Handle {
    controls: watch::Sender<Controls>,
    /// Holds at most one leadership, since the next is won only after that one is dropped.
    elected: Mutex<mpsc::UnboundedReceiver<Result<Leadership, Error>>>,
    status: watch::Receiver<Status>,
    members: Vec<MemberEntry>,
    state_file: PathBuf,
}

/// A member's view of the cluster. It may be stale, so use a [`Leadership`] to decide whether to
/// act.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    /// The leader's index in [`Handle::members`].
    pub leader: Option<usize>,
    /// The leader's term, or the last known term if `leader` is `None`.
    pub term: u64,
    /// Whether this member's vote counts now.
    pub is_voting: bool,
    /// Whether this member is voting and is connected to a majority.
    pub is_ready: bool,
    /// Whether it leads, and its service is neither starting nor stopping.
    pub is_serving: bool,
    /// Whether this member is eligible for election.
    pub is_eligible: bool,
    /// The outcomes of its terms since the last successful one.
    pub history: TermHistory,
    /// The number of connected voters, including this member.
    pub voter_count: usize,
    /// The number of terms in which it has observed a leader since it started.
    pub leader_change_count: u64,
    pub(crate) leader_changed_at_ns: u64,
    pub(super) lease: Lease,
    /// The member counts as stalled if it has not updated its status by this time.
    pub(super) stale_at_ns: u64,
}

/// One term in which this member leads. Keep it for as long as any of the leader's work runs.
///
/// During a handover, the member renews its lease until this value is dropped. After losing the
/// lease, it is ineligible until then.
pub struct Leadership {
    term: u64,
    lease: watch::Receiver<Lease>,
    controls: watch::Sender<Controls>,
}

/// The member's own lease. `until_ns` is zero once it is lost.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Lease {
    /// The expiry, on the clock of [`sys::read_boot_time_ns`].
    pub until_ns: u64,
    pub is_handing_over: bool,
    /// Whether the handover was requested, rather than caused by a failure of the service.
    pub is_handover_planned: bool,
}

/// The program's control inputs to its member.
#[derive(Clone, Default)]
pub(super) struct Controls {
    pub is_leaving: bool,
    pub service: ServiceState,
    /// The latest term whose [`Leadership`] has been dropped.
    pub ended_term: u64,
    /// The expiry of the latest [`Handle::issue_promise`].
    pub promised_until_ns: u64,
}

/// The member's end of the channels.
pub(super) struct MemberChannels {
    pub controls: watch::Receiver<Controls>,
    pub elected: mpsc::UnboundedSender<Result<Leadership, Error>>,
    pub changes: broadcast::Sender<Change>,
    pub status: watch::Sender<Status>,
    controls_sender: watch::Sender<Controls>,
}

pub(super) fn create_channels(
    state_file: &Path,
    config: &Config,
) -> (Handle, Changes, MemberChannels) {
    let service = ServiceState { exclusion: config.ineligible.clone(), ..ServiceState::default() };
    let (controls_sender, controls) = watch::channel(Controls { service, ..Controls::default() });
    let (elected, leaderships) = mpsc::unbounded_channel();
    let (changes, receiver) = Changes::channel();
    let (status, status_receiver) = watch::channel(Status::default());
    let handle = Handle {
        status: status_receiver,
        members: config.members.clone(),
        controls: controls_sender.clone(),
        elected: Mutex::new(leaderships),
        state_file: state_file.into(),
    };
    (handle, receiver, MemberChannels { controls, elected, changes, status, controls_sender })
}

impl MemberChannels {
    /// Sends the program a [`Leadership`] for `term`, and returns the sender for its lease updates.
    pub fn begin_term(&self, term: u64, until_ns: u64) -> watch::Sender<Lease> {
        let (sender, lease) = watch::channel(Lease { until_ns, ..Lease::default() });
        _ = self.elected.send(Ok(Leadership {
            term,
            lease,
            controls: self.controls_sender.clone(),
        }));
        sender
    }
}

impl Handle {
    /// Waits until this member leads. Returns `None` once the member has left, and an error if it
    /// has stopped because it cannot listen or save its state. Cancel-safe.
    pub async fn elected(&self) -> Result<Option<Leadership>, Error> {
        self.elected.lock().await.recv().await.transpose()
    }

    /// With `Some(reason)`, the member hands over and becomes ineligible, but still votes.
    /// `launcher status` shows `reason`. `None` restores its eligibility.
    pub fn set_ineligible(&self, reason: Option<String>) {
        self.update_service_state(|state| state.exclusion = reason);
    }

    pub(crate) fn update_service_state(&self, update: impl FnOnce(&mut ServiceState)) {
        self.controls.send_modify(|controls| update(&mut controls.service));
    }

    /// Waits until the leader has changed since `status` was read.
    pub(crate) async fn wait_for_leader_change(&self, status: &Status) {
        let has_changed = |new: &Status| new.leader_changed_at_ns > status.leader_changed_at_ns;
        if self.status.clone().wait_for(has_changed).await.is_err() {
            pending().await
        }
    }

    /// Makes the member hand over and stop. [`Self::elected`] then returns `None`.
    pub fn leave(&self) {
        self.controls.send_modify(|controls| controls.is_leaving = true);
    }

    /// If this member leads, returns its term and a duration for which no other member will lead.
    ///
    /// The result is for other processes. A handover waits for the promise to expire. The duration
    /// is a fifth shorter than the remaining lease, to allow for clock drift.
    pub fn issue_promise(&self) -> Option<(u64, Duration)> {
        let Status { term, lease, .. } = *self.status.borrow();
        let mut promised = None;
        // Dropping a `Leadership` takes this lock too, so no promise can follow the drop.
        self.controls.send_if_modified(|controls| {
            let remaining_ns = lease.until_ns.saturating_sub(sys::read_boot_time_ns());
            if remaining_ns > 0 && !lease.is_handing_over && controls.ended_term < term {
                controls.promised_until_ns = controls.promised_until_ns.max(lease.until_ns);
                promised = Some((
                    term,
                    Duration::from_nanos(LeaseTiming::compute_promise_ns(remaining_ns)),
                ));
            }
            false
        });
        promised
    }

    /// Returns the current status. A stalled member reports no leader and no vote.
    pub fn status(&self) -> Status {
        let status = *self.status.borrow();
        let stalled = Status {
            leader: None,
            is_voting: false,
            is_ready: false,
            is_serving: false,
            voter_count: 0,
            ..status
        };
        if sys::read_boot_time_ns() < status.stale_at_ns { status } else { stalled }
    }

    /// Waits until the member is voting and connected to a majority. Returns `false` if it stops
    /// first.
    pub async fn wait_until_ready(&self) -> bool {
        self.status.clone().wait_for(|status| status.is_ready).await.is_ok()
    }

    /// All members, in ring order.
    pub fn members(&self) -> &[MemberEntry] {
        &self.members
    }

    /// The path of the member's state file.
    pub fn state_file(&self) -> &Path {
        &self.state_file
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.leave();
    }
}

impl Leadership {
    /// Higher than the term of every earlier leader. Send it with each write, as a fencing token.
    pub fn term(&self) -> u64 {
        self.term
    }

    /// Returns how much longer no other member can lead, unless this value is dropped first.
    ///
    /// Each call reads the clock, so the result is zero once the lease has expired, even if the
    /// process was suspended and the member has not yet detected the expiry.
    pub fn valid_for(&self) -> Duration {
        Duration::from_nanos(self.lease.borrow().until_ns.saturating_sub(sys::read_boot_time_ns()))
    }

    /// Waits until the work must end, because the lease is lost or the member is handing over.
    /// [`Self::valid_for`] then returns the remaining time. Cancel-safe.
    pub async fn ending(&mut self) {
        while !self.lease().is_handing_over && !self.valid_for().is_zero() {
            _ = tokio::time::timeout(self.valid_for(), self.wait_for_lease_change()).await;
        }
    }

    pub(crate) fn lease(&mut self) -> Lease {
        *self.lease.borrow_and_update()
    }

    /// Waits until [`Self::lease`] has a new value.
    pub(crate) async fn wait_for_lease_change(&mut self) {
        if self.lease.changed().await.is_err() {
            pending().await
        }
    }
}

impl Drop for Leadership {
    fn drop(&mut self) {
        self.controls.send_modify(|controls| controls.ended_term = self.term);
    }
}
