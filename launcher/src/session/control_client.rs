//! Sends control requests to a fleet's nodes, and detects nodes that fail or do not respond.

use std::time::Duration;

use ringleader_core::trace::TraceBudget;
use ringleader_node::sys::StopSignals;
use ringleader_proto::{
    Failure,
    control::{Reply, Request, SlotEvent, Summary},
    event::Record,
    limits,
};
use tokio::time::timeout;

use crate::{
    fleet::{Fleet, Placement},
    plan::Plan,
};

/// Builds the `extract` argument of [`ControlClient::broadcast`] from the expected reply pattern
/// and the value to return.
macro_rules! match_reply {
    ($expected:pat => $value:expr) => {
        |reply| if let $expected = reply { Some($value) } else { None }
    };
}
pub(super) use match_reply;

/// The reason that a run ended early.
#[derive(Debug)]
pub enum Interruption {
    /// This slot failed. Its `SlotState` holds the cause.
    Slot(usize),
    Other(String),
}

impl From<String> for Interruption {
    fn from(cause: String) -> Self {
        Interruption::Other(cause)
    }
}

#[derive(Clone, Debug, Default)]
pub enum SlotState {
    #[default]
    Working,
    Done(Box<Summary>),
    /// The cause of termination, as a phrase that follows the node's name.
    Died(String),
}

impl SlotState {
    pub fn summary(&self) -> Option<&Summary> {
        if let SlotState::Done(summary) = self { Some(summary) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.summary()?.failure.as_ref()
    }
}

pub struct ControlClient {
    pub fleet: Fleet,
    /// Indexed by slot.
    pub states: Vec<SlotState>,
    pub records: Vec<Vec<Record>>,
    /// The remaining capacity of each slot's `records`.
    trace_budgets: Vec<TraceBudget>,
    stop: StopSignals,
}

impl ControlClient {
    pub fn new() -> std::io::Result<Self> {
        let stop = StopSignals::new()?;
        Ok(ControlClient {
            fleet: Fleet::default(),
            states: Vec::new(),
            records: Vec::new(),
            trace_budgets: Vec::new(),
            stop,
        })
    }

    /// Keeps up to `events_per_slot` of the events that each slot reports from now on.
    pub fn reset_trace_budgets(&mut self, events_per_slot: usize) {
        self.trace_budgets = vec![TraceBudget::for_events(events_per_slot); self.records.len()];
    }

    /// Waits for the next stop signal, even if one was already received. Returns its name.
    pub async fn wait_for_stop_signal(&mut self) -> &'static str {
        self.stop.next().await
    }

    pub async fn start_nodes(
        &mut self,
        placement: Placement,
        nodes: usize,
        program: Option<&str>,
    ) -> Result<(), Interruption> {
        let started = tokio::select! {
            result = placement.start_nodes(&mut self.fleet, nodes, program) => result.map_err(|error| Interruption::Other(format!("{error:#}"))),
            signal = self.stop.next() => Err(build_signal_interruption(signal)),
        };
        self.states.resize(self.fleet.slots.len(), SlotState::Working);
        self.records.resize(self.fleet.slots.len(), Vec::new());
        started
    }

    /// Sends `request(position)` to each of `slots`, and returns the replies in the same order.
    pub async fn broadcast<T>(
        &mut self,
        slots: &[usize],
        plan: &Plan,
        request: impl FnMut(usize) -> Request,
        extract: impl FnMut(Reply) -> Option<T>,
    ) -> Result<Vec<T>, Interruption> {
        self.broadcast_with_lead_time(Duration::ZERO, slots, plan, request, extract).await
    }

    /// Like [`Self::broadcast`], for work that begins only after `lead_time`.
    ///
    /// Nodes enforce their own timeouts and report more precise errors. So the launcher's reply
    /// timeout is slightly longer than the nodes' timeout, and on expiry it only pings the nodes.
    pub async fn broadcast_with_lead_time<T>(
        &mut self,
        lead_time: Duration,
        slots: &[usize],
        plan: &Plan,
        mut request: impl FnMut(usize) -> Request,
        mut extract: impl FnMut(Reply) -> Option<T>,
    ) -> Result<Vec<T>, Interruption> {
        let reply_timeout = lead_time + plan.compute_idle_timeout() + limits::RESPONSE_TIMEOUT / 2;
        let mut pending = vec![None; self.states.len()];
        for (position, &slot) in slots.iter().enumerate() {
            (pending[slot], self.states[slot]) = (Some(position), SlotState::Working);
            self.fleet.send(slot, request(position));
        }
        let mut replies: Vec<Option<T>> = slots.iter().map(|_| None).collect();
        let mut pending_count = slots.len();
        let mut pinged = std::collections::BTreeSet::new();
        while pending_count > 0 {
            let event_timeout =
                if pinged.is_empty() { reply_timeout } else { limits::RESPONSE_TIMEOUT };
            let event = tokio::select! {
                biased;
                signal = self.stop.next() => return Err(build_signal_interruption(signal)),
                event = timeout(event_timeout, self.fleet.next_event()) => event,
            };
            let Ok((slot, event)) = event else {
                if let Some(&slot) = pinged.first() {
                    self.states[slot] = build_unresponsive_state();
                    return Err(Interruption::Slot(slot));
                }
                pinged.extend(slots.iter().filter(|&&slot| pending[slot].is_some()));
                pinged.iter().for_each(|&slot| self.fleet.send(slot, Request::Ping));
                continue;
            };
            pinged.remove(&slot);
            let Some(reply) = self.record_event(slot, event)? else { continue };
            let (Some(position), Some(value)) = (pending[slot].take(), extract(reply)) else {
                self.states[slot] = SlotState::Died("sent the launcher an unexpected reply".into());
                return Err(Interruption::Slot(slot));
            };
            replies[position] = Some(value);
            pending_count -= 1;
        }
        Ok(replies.into_iter().flatten().collect())
    }

    /// Cancels all work, and waits until each node has reported its progress, exited or timed out.
    pub async fn abort_all(&mut self, cause: &str) {
        let mut pending = std::collections::HashSet::new();
        for slot in
            (0..self.states.len()).filter(|&slot| matches!(self.states[slot], SlotState::Working))
        {
            self.fleet.send(
                slot,
                Request::Abort { cause: ringleader_proto::truncate_text(cause.into()) },
            );
            pending.insert(slot);
        }
        while !pending.is_empty()
            && let Ok((slot, event)) =
                timeout(limits::RESPONSE_TIMEOUT, self.fleet.next_event()).await
        {
            _ = self.record_event(slot, event);
            if !matches!(self.states[slot], SlotState::Working) {
                pending.remove(&slot);
            }
        }
        for slot in pending {
            self.states[slot] = build_unresponsive_state();
        }
    }

    /// Records `event`, and returns it if it is the reply to a request.
    fn record_event(
        &mut self,
        slot: usize,
        event: SlotEvent,
    ) -> Result<Option<Reply>, Interruption> {
        match event {
            SlotEvent::Reply(Reply::Alive) => Ok(None),
            SlotEvent::Reply(Reply::Event(record)) => {
                let budget = self.trace_budgets.get_mut(slot);
                if budget.is_some_and(|budget| budget.try_charge(&record.event)) {
                    self.records[slot].push(record);
                }
                Ok(None)
            }
            SlotEvent::Reply(Reply::Done(summary)) => {
                self.states[slot] = SlotState::Done(Box::new(summary.clone()));
                if summary.failure.is_some() {
                    Err(Interruption::Slot(slot))
                } else {
                    Ok(Some(Reply::Done(summary)))
                }
            }
            SlotEvent::Reply(reply) => Ok(Some(reply)),
            SlotEvent::Disconnected(reason) => {
                // Keep the node's failure report, which is more informative than its exit status.
                if self.states[slot].failure().is_none() {
                    self.states[slot] = SlotState::Died(reason);
                }
                Err(Interruption::Slot(slot))
            }
        }
    }
}

fn build_signal_interruption(signal: &str) -> Interruption {
    Interruption::Other(format!("the launcher was stopped by {signal}"))
}

fn build_unresponsive_state() -> SlotState {
    SlotState::Died("is frozen or cut off: it does not respond to the launcher".into())
}
