//! The published variants of each algorithm, with their expected leaders and message counts.

mod peterson;

use std::{fmt, ops::RangeInclusive};

use Form::*;
use ringleader_core::algorithm::{Kind, ring_orders};
use ringleader_proto::{Elect, Id, Side};

use super::{cases::Case, trial::Trial};

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variant {
    pub kind: Kind,
    form: Form,
    /// Whether the variant ends with a circuit that announces the leader to every node.
    pub announces: bool,
}

/// How a variant differs from the built-in algorithm, apart from the announcement.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    BuiltIn,
    /// Franklin: an active node sends to both sides before it waits.
    Concurrent,
    /// Hirschberg-Sinclair: a node with a better ID sends a negative reply instead of dropping a
    /// probe.
    Refusals,
    /// Peterson: the node that carries the best identity last is elected.
    Carrier,
    /// Peterson: the second message of a round carries the better of two IDs, and a node is elected
    /// as soon as it receives its own ID.
    EarlyEnd,
    /// Peterson: the last carrier notifies the owner of the best ID, which does not forward the
    /// message.
    Handover,
    /// Peterson: the last round also sends its second message.
    FullRound,
    CarrierFullRound,
}

impl Variant {
    /// Returns the variants of `kind`: the built-in one first, then the more common ones.
    pub fn list_for_kind(kind: Kind) -> impl Iterator<Item = Variant> {
        let forms: &[Form] = match kind {
            Kind::FranklinConcurrent => &[Concurrent],
            Kind::Franklin => &[BuiltIn, Concurrent],
            Kind::HirschbergSinclair => &[BuiltIn, Refusals],
            Kind::Peterson => &[BuiltIn, Carrier, EarlyEnd, Handover, FullRound, CarrierFullRound],
            _ => &[BuiltIn],
        };
        let kind = if kind == Kind::FranklinConcurrent { Kind::Franklin } else { kind };
        let announces_by_default = kind.info().announces_leader;
        let with_and_without_announcement = move |&form| {
            [announces_by_default, !announces_by_default].map(|announces| Variant {
                kind,
                form,
                announces,
            })
        };
        // Skip `FullRound` with no announcement, whose message count equals that of `BuiltIn`.
        forms
            .iter()
            .flat_map(with_and_without_announcement)
            .filter(|variant| variant.form != FullRound || variant.announces)
    }

    /// The value of `--variant` that selects this variant.
    pub fn name(self) -> String {
        let suffix = match self.form {
            BuiltIn => "",
            Concurrent => "-concurrent",
            Refusals => "-refusals",
            Carrier => "-carrier",
            EarlyEnd => "-early-end",
            Handover => "-handover",
            FullRound => "-full-round",
            CarrierFullRound => "-carrier-full-round",
        };
        format!("{}{suffix}", self.kind)
    }

    pub fn elects_carrier(self) -> bool {
        matches!(self.form, Carrier | CarrierFullRound)
    }

    /// Returns the last carrier's ID if this variant elects that node, otherwise `None`.
    pub fn find_carrier(self, case: &Case, elect: Elect) -> Option<&Id> {
        let Case { ids, model, .. } = case;
        self.elects_carrier()
            .then(|| &ids[peterson::find_last_carrier(&model.compute_ranks(ids, elect))])
    }

    /// Whether the message count is known for a ring on which only some nodes are initiators.
    pub fn allows_initiators(self) -> bool {
        self.form != EarlyEnd
    }

    /// Returns the range of the total message count, a single value unless it depends on timing.
    pub fn compute_message_range(self, case: &Case, elect: Elect) -> RangeInclusive<u64> {
        let (ring, info) = (case.model.compute_ranks(&case.ids, elect), self.kind.info());
        let n = ring.len() as u64;
        let count_circuit_if = |condition| if condition { n } else { 0 };
        let (min_count, max_count) = (info.messages)(&ring).into_inner();
        let [min_count, max_count] =
            [min_count, max_count].map(|count| count - count_circuit_if(info.announces_leader));
        // Under a synchronous schedule, the winner's two final probes return simultaneously.
        let second_probe = count_circuit_if(
            self.kind == Kind::HirschbergSinclair
                && case.is_synchronous()
                && case.model.wake.is_none(),
        );
        let (min_count, max_count) = match self.form {
            // A winner may announce once one of its two messages returns, and overtake the other.
            Concurrent if self.announces => (max_count - (n - 1), max_count),
            BuiltIn | Concurrent | Carrier => (min_count + second_probe, max_count),
            Refusals => (min_count + second_probe, max_count + count_refusal_messages(&ring)),
            EarlyEnd => [peterson::count_early_end_messages(&ring); 2].into(),
            Handover => [max_count + peterson::count_hops_to_owner(&ring); 2].into(),
            FullRound | CarrierFullRound => (max_count + n, max_count + n),
        };
        min_count + count_circuit_if(self.announces)
            ..=max_count.saturating_add(count_circuit_if(self.announces))
    }

    /// Returns evidence other than the message count that `trial` did not run this variant, since
    /// some variants have equal counts.
    pub fn find_mismatch(self, trial: &Trial) -> Option<&'static str> {
        let n = trial.case.ids.len() as u64;
        if trial.case.model.initiators.is_some() || trial.case.model.wake.is_some() {
            // The checks below require every node to send in the first round.
            return None;
        }
        let [first_round_count, second_round_count] = trial.sent_in_round;
        let is_concurrent = first_round_count == 2 * n;
        let all_replied =
            (n > 1 && trial.case.is_synchronous()).then_some(second_round_count == 2 * n);
        let loser_names_leader = trial
            .iter_decisions()
            .any(|(_, decision)| !decision.elected && decision.leader.is_some());
        match (self.kind, self.form) {
            (Kind::Franklin, BuiltIn) if is_concurrent => Some("the nodes send both ways at once"),
            (_, Concurrent) if !is_concurrent => Some("the nodes send to one side at a time"),
            (Kind::HirschbergSinclair, BuiltIn) if all_replied == Some(true) => {
                Some("every first probe is answered")
            }
            (_, Refusals) if all_replied == Some(false) => Some("some first probe has no answer"),
            (_, CarrierFullRound) if !self.announces && loser_names_leader => {
                Some("the losers are told the leader")
            }
            _ => None,
        }
    }
}

/// Returns the number of messages in the negative replies to all probes that reach a better ID.
fn count_refusal_messages(ring: &[u32]) -> u64 {
    let [prev_distances, next_distances] =
        Side::BOTH.map(|side| ring_orders::count_hops_until_dropped(ring, side));
    let list_refused_distances = |position: usize| {
        let distances = [prev_distances[position], next_distances[position]];
        let last_probe = distances[0].min(distances[1]).next_power_of_two();
        distances.into_iter().filter(move |&distance| distance <= last_probe)
    };
    let best_rank = ring.iter().min();
    (0..ring.len())
        .filter(|&position| Some(&ring[position]) != best_rank)
        .flat_map(list_refused_distances)
        .sum()
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let preposition = if self.announces { "with" } else { "without" };
        match self.form {
            BuiltIn => write!(f, "{} {preposition} an announcement", self.kind.info().title),
            _ => write!(f, "{} {preposition} an announcement", self.name()),
        }
    }
}
