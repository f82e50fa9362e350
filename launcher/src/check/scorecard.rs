//! Builds a program's scorecard from its trials.

use std::time::Duration;

use ringleader_core::sim::Schedule;
use ringleader_node::ring::AlgorithmSpec;
use ringleader_proto::{Failure, FailureKind, control::Summary};
use ringleader_report::{
    check::{Coverage, Grade, Scorecard, Verdict},
    outcome::{Node, Outcome, Trace},
};

use super::{
    Check,
    cases::Case,
    criteria::Requirements,
    grader::{Grader, VARIANT_CRITERIA},
    progress::Progress,
    trial::Trial,
};
use crate::{outcome, plan::ScenarioSpec, verdict::Expectation};

pub(super) fn build_scorecard(
    check: &Check,
    Progress { trials, skipped, coverage, shortest, is_random, .. }: Progress,
    rings: &[Case],
    stopped: Option<String>,
    elapsed: Duration,
) -> Scorecard {
    let grader = Grader::new(check, &trials, &shortest, rings, stopped.is_none());
    let (variant, criteria) = (grader.requirements.variant, grader.grade_criteria());
    let distinguishes_variants = |grade: &&Grade| VARIANT_CRITERIA.contains(&grade.criterion);
    let matches_variant =
        criteria.iter().filter(distinguishes_variants).all(|grade| grade.verdict == Verdict::Pass);
    let replayed = trials.first().filter(|_| check.single_case.is_some());
    let replayed =
        replayed.map(|trial| build_outcome(check, grader.requirements, trial, &criteria));
    Scorecard {
        passed: criteria.iter().all(|grade| !grade.required || grade.verdict == Verdict::Pass),
        program: check.program.clone(),
        algorithm: variant.map(|variant| variant.kind.info().name),
        variant: variant.filter(|_| matches_variant).map(|variant| variant.name()),
        announcement: variant.map(|variant| variant.announces),
        elect: check.elect,
        elections: trials.len(),
        exhaustive_up_to: Coverage::get_max_exhaustive_size(&coverage),
        coverage,
        random: is_random,
        skipped,
        stopped,
        elapsed_ns: elapsed.as_nanos() as u64,
        messages: replayed.as_ref().map(|outcome| outcome.counts.messages),
        hops: replayed.as_ref().map(|outcome| outcome.counts.hops),
        replayed,
        criteria,
    }
}

/// Converts `trial` to an `Outcome`, from which traces and HTML reports are rendered.
fn build_outcome(
    check: &Check,
    requirements: Requirements,
    trial: &Trial,
    criteria: &[Grade],
) -> Outcome {
    let mut plan = ScenarioSpec {
        algorithm: AlgorithmSpec::Program(check.program.clone()),
        ids: trial.case.ids.clone(),
        elect: check.elect,
        model: trial.case.model.clone(),
    }
    .into_plan(check.timeout, check.trace);
    if let Schedule::Numbered(number) = trial.case.schedule {
        plan.schedule = number;
    }
    let get_summary = |position: usize| match trial.nodes.get(position) {
        Some(node) => node.build_summary(
            node.fault.as_ref().map(|fault| Failure::new(FailureKind::Fault, fault)),
        ),
        None => Summary::default(),
    };
    let ids = plan.ring.ids.iter().enumerate();
    let nodes = ids.map(|(position, id)| Node::new(id.clone(), &get_summary(position))).collect();
    let failures = criteria.iter().filter(|grade| grade.required).flat_map(|grade| &grade.failure);
    let problems: Vec<_> = failures.map(|failure| failure.problem.clone()).collect();
    let mut expectation = Expectation::from_theory(&plan);
    if let Some(carrier) =
        requirements.variant.and_then(|variant| variant.find_carrier(&trial.case, plan.elect))
    {
        expectation.expected.leader = Some(carrier.clone());
    }
    let verdict = if problems.is_empty() { Ok(&expectation) } else { Err(problems) };
    let mut outcome = outcome::from_nodes(&plan, "simulated", nodes, verdict);
    outcome.counts.hops_depend_on_timing = trial.could_race && !trial.case.is_synchronous();
    if trial.termination.is_quiescent && !trial.is_fully_decided() {
        outcome.blame_deadlocked_nodes();
    }
    outcome.trace = Trace::merge_records(trial.records.clone(), plan.get_node_event_limit());
    outcome
}
