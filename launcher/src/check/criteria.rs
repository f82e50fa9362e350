//! Evaluates a trial against each criterion, and describes the failures.
//!
//! [`Property`] defines a correct election. Each criterion is evaluated independently, so that one
//! bug does not fail unrelated criteria.

use Finding::{Inconclusive, Satisfied, Violated};
use ringleader_core::{
    algorithm::Kind,
    properties::{Expected, Property, Violation, format_range},
};
use ringleader_proto::{Elect, Id, Side, snapshot::NodeSample};
use ringleader_report::check::Criterion;

use super::{cases::Case, trial::Trial, variant::Variant};

/// The specification against which a program is graded.
#[derive(Clone, Copy)]
pub struct Requirements {
    pub elect: Elect,
    pub any_winner: bool,
    /// `None` if any algorithm is accepted.
    pub variant: Option<Variant>,
}

pub enum Finding {
    Satisfied,
    Violated(String),
    /// The election ended before the criterion could be evaluated.
    Inconclusive,
}

impl Requirements {
    /// Returns the criteria that are required regardless of `--require`.
    pub fn list_required_criteria(self) -> impl Iterator<Item = Criterion> {
        use Criterion::*;
        let variant_criteria = self.variant.map(|_| [Direction, Messages]).into_iter().flatten();
        let base_criteria = [Protocol, Termination, OneLeader, RightLeader, Agreement].into_iter();
        base_criteria
            .filter(move |&criterion| criterion != RightLeader || !self.any_winner)
            .chain(variant_criteria)
    }

    pub fn describe_requirement(self, criterion: Criterion) -> String {
        match (criterion, self.variant) {
            (Criterion::Protocol, _) => "no crash, hang, bad line or stray child",
            (Criterion::Termination, _) => "all decide, and the messages stop",
            (Criterion::OneLeader, _) => "exactly one node is elected",
            (Criterion::RightLeader, Some(variant)) if variant.elects_carrier() => {
                "it is the one that carries the best identity last"
            }
            (Criterion::RightLeader, _) => "it is the one with the best identity",
            (Criterion::Agreement, _) => "all that name a leader name that node",
            (Criterion::Direction, Some(variant)) if variant.kind.info().is_bidirectional => {
                "messages go both ways"
            }
            (Criterion::Direction, _) => "messages go to next only",
            (Criterion::Messages, Some(variant)) => return format!("the count of {variant}"),
            (Criterion::Messages, None) => "any count",
            (Criterion::LargeIds, _) => "identities above 2^53 work too",
            (Criterion::NamesLeader, _) => "every loser names the leader",
            (Criterion::Halts, _) => "every node finishes by itself",
        }
        .into()
    }

    pub fn evaluate_trial(self, criterion: Criterion, trial: &Trial) -> Finding {
        match criterion {
            Criterion::Protocol => {
                trial.termination.get_fatal_fault().cloned().map(Violated).unwrap_or(
                    match &trial.shutdown {
                        Some(Err(problem)) => Violated(problem.clone()),
                        // A program that neither sends nor decides has not exercised the protocol.
                        _ => classify_evidence(
                            trial.count_messages() > 0 || trial.is_fully_decided(),
                        ),
                    },
                )
            }
            Criterion::Termination => evaluate_termination(trial),
            Criterion::OneLeader => evaluate_one_leader(trial),
            Criterion::RightLeader => evaluate_right_leader(trial, self),
            Criterion::Agreement => evaluate_agreement(trial),
            Criterion::Direction => {
                self.variant.map_or(Inconclusive, |variant| evaluate_direction(trial, variant.kind))
            }
            Criterion::Messages => self
                .variant
                .map_or(Inconclusive, |variant| evaluate_messages(trial, variant, self.elect)),
            Criterion::LargeIds => self.evaluate_criteria(self.list_required_criteria(), trial),
            Criterion::NamesLeader => evaluate_names_leader(trial),
            Criterion::Halts => evaluate_halts(trial),
        }
    }

    /// Returns the first violation among `criteria`. Without one, the finding is `Satisfied` if
    /// every node decided.
    pub fn evaluate_criteria(
        self,
        criteria: impl Iterator<Item = Criterion>,
        trial: &Trial,
    ) -> Finding {
        let mut findings = criteria.map(|criterion| self.evaluate_trial(criterion, trial));
        findings
            .find(|finding| matches!(finding, Violated(_)))
            .unwrap_or(classify_evidence(trial.is_fully_decided()))
    }
}

fn classify_evidence(is_conclusive: bool) -> Finding {
    if is_conclusive { Satisfied } else { Inconclusive }
}

/// Whether no further decision is possible.
fn is_final(trial: &Trial) -> bool {
    trial.termination.is_quiescent || trial.is_fully_decided()
}

fn list_elected_ids(trial: &Trial) -> impl Iterator<Item = &Id> {
    trial.iter_decisions().filter(|(_, decision)| decision.elected).map(|(id, _)| id)
}

fn check_property(
    property: Property,
    trial: &Trial,
    leader: &Id,
    is_complete: bool,
) -> Result<(), Violation> {
    property.check(
        &trial.nodes,
        &Expected { leader: Some(leader.clone()), messages: None },
        is_complete,
    )
}

/// Checks a `property` that is independent of the expected leader.
fn check_any_leader(property: Property, trial: &Trial, is_complete: bool) -> Result<(), Violation> {
    check_property(property, trial, &trial.case.ids[0], is_complete)
}

fn evaluate_termination(trial: &Trial) -> Finding {
    let termination = &trial.termination;
    match &termination.error {
        // `Protocol` reports this fault.
        _ if termination.get_fatal_fault().is_some() => Inconclusive,
        Some((_, cause)) => Violated(cause.clone()),
        None => match check_any_leader(Property::AllDecide, trial, termination.is_quiescent) {
            Ok(()) => classify_evidence(termination.is_quiescent),
            Err(violation) => Violated(violation.to_string()),
        },
    }
}

fn evaluate_one_leader(trial: &Trial) -> Finding {
    match check_any_leader(Property::OneLeader, trial, is_final(trial)) {
        Ok(()) => classify_evidence(is_final(trial)),
        Err(Violation::SeveralLeaders { nodes }) => {
            let quantifier = if nodes.len() == 2 { "both" } else { "all" };
            Violated(format!("{} are {quantifier} elected", NodeSample::from_iter(&nodes)))
        }
        Err(_) => Violated("no node is elected".into()),
    }
}

fn evaluate_right_leader(
    trial: &Trial,
    Requirements { elect, variant, .. }: Requirements,
) -> Finding {
    let Case { ids, model, .. } = &trial.case;
    let Some(best_id) = model.find_best_candidate(ids, elect).map(|position| &ids[position]) else {
        return Inconclusive;
    };
    let carrier = variant.and_then(|variant| variant.find_carrier(&trial.case, elect));
    let extremum = if elect == Elect::Min { "smallest" } else { "largest" };
    let extremum =
        if model.initiators.is_some() { &format!("{extremum} initiator's") } else { extremum };
    let result =
        check_property(Property::CorrectLeader, trial, carrier.unwrap_or(best_id), is_final(trial));
    Violated(match (result, carrier) {
        (Err(Violation::WrongLeader { node, .. }), None) => {
            format!("node {node} is elected, but the {extremum} identity is {best_id}")
        }
        (Err(Violation::WrongLeader { node, .. }), Some(carrier)) => {
            format!(
                "node {node} is elected, but node {carrier} carries the {extremum} identity last"
            )
        }
        _ if !is_final(trial) => return Inconclusive,
        (Ok(()), _) => return Satisfied,
        (Err(_), None) => format!("node {best_id} has the {extremum} identity, but is not elected"),
        (Err(_), Some(carrier)) => {
            format!("node {carrier} carries the {extremum} identity last, but is not elected")
        }
    })
}

fn evaluate_agreement(trial: &Trial) -> Finding {
    let has_names = trial.iter_decisions().any(|(_, decision)| decision.leader.is_some());
    match check_any_leader(Property::Agreement, trial, trial.is_fully_decided()) {
        Ok(()) => classify_evidence(has_names && trial.is_fully_decided()),
        Err(violation) => Violated(violation.to_string()),
    }
}

fn evaluate_direction(trial: &Trial, kind: Kind) -> Finding {
    let title = kind.info().title;
    let unused_side = Side::BOTH.into_iter().find(|&side| trial.sender[side].is_none());
    match (kind.info().is_bidirectional, &trial.sender[Side::Prev], unused_side) {
        (false, Some(id), _) => {
            Violated(format!("node {id} sends to prev, but {title} sends only to next"))
        }
        // On a ring of one, a single message is enough to decide.
        (true, _, Some(side)) if trial.is_fully_decided() && trial.nodes.len() > 1 => {
            Violated(format!("no node sends to {side}, but {title} sends both ways"))
        }
        (true, _, Some(_)) => classify_evidence(trial.is_fully_decided()),
        _ => classify_evidence(is_final(trial) && trial.count_messages() > 0),
    }
}

fn evaluate_messages(trial: &Trial, variant: Variant, elect: Elect) -> Finding {
    if !trial.termination.is_quiescent || !trial.is_fully_decided() {
        return Inconclusive;
    }
    let messages = Some(variant.compute_message_range(&trial.case, elect));
    let expected = Expected { leader: None, messages };
    if let Err(Violation::MessageCount { sent, expected }) =
        Property::Messages.check(&trial.nodes, &expected, true)
    {
        let expected_range = format_range(&expected);
        return Violated(format!(
            "the nodes send {sent} in all, but on this ring {variant} sends {expected_range}"
        ));
    }
    variant
        .find_mismatch(trial)
        .map_or(Satisfied, |mismatch| Violated(format!("{mismatch}, unlike in {variant}")))
}

fn evaluate_names_leader(trial: &Trial) -> Finding {
    let [leader] = list_elected_ids(trial).collect::<Vec<_>>()[..] else { return Inconclusive };
    // A non-elected node may still report the leader while messages are in flight.
    if !trial.termination.is_quiescent {
        return Inconclusive;
    }
    match check_property(Property::AllNameLeader, trial, leader, true) {
        Err(Violation::NoName { node } | Violation::WrongName { node, .. }) => {
            Violated(format!("node {node} does not name the leader, {leader}"))
        }
        _ => classify_evidence(trial.is_fully_decided()),
    }
}

fn evaluate_halts(trial: &Trial) -> Finding {
    let is_complete = trial.termination.is_quiescent && trial.is_fully_decided();
    match check_any_leader(Property::AllFinish, trial, is_complete) {
        Err(Violation::Unfinished { node }) => {
            Violated(format!("node {node} still waits after the last message"))
        }
        _ => classify_evidence(is_complete),
    }
}
