//! Grades each criterion over all the trials, with a hint and a command that replays a failure.

use ringleader_core::algorithm::Kind;
use ringleader_proto::Elect;
use ringleader_report::check::{Counterexample, Criterion, Grade, Verdict};

use super::{
    Check,
    cases::{Case, IdStyle},
    criteria::{Finding, Requirements},
    trial::Trial,
    variant::Variant,
};
use crate::plan::format_seeded_model_flags;

/// The criteria on which variants differ.
pub const VARIANT_CRITERIA: [Criterion; 3] =
    [Criterion::RightLeader, Criterion::Direction, Criterion::Messages];

pub struct Grader<'a> {
    check: &'a Check,
    pub requirements: Requirements,
    ordinary: TrialSet<'a>,
    /// Rings with IDs above 2⁵³. They count only towards `large-ids`, unless such a ring is
    /// `Check::single_case`.
    large: TrialSet<'a>,
    shortest: &'a [(Criterion, Trial)],
    is_complete: bool,
}

struct TrialSet<'a> {
    /// Sorted by complexity, simplest first.
    trials: Vec<&'a Trial>,
    /// The number of rings planned, including skipped ones.
    ring_count: usize,
}

impl<'a> Grader<'a> {
    pub fn new(
        check: &'a Check,
        trials: &'a [Trial],
        shortest: &'a [(Criterion, Trial)],
        rings: &[Case],
        is_complete: bool,
    ) -> Self {
        let mut trials: Vec<_> = trials.iter().collect();
        trials.sort_by_key(|trial| trial.case.get_complexity());
        let select_trials = |predicate: &dyn Fn(&Case) -> bool| TrialSet {
            trials: trials.iter().copied().filter(|trial| predicate(&trial.case)).collect(),
            ring_count: rings.iter().filter(|case| predicate(case)).count(),
        };
        let mut grader = Grader {
            check,
            requirements: Requirements {
                elect: check.elect,
                any_winner: check.model.any_winner,
                variant: None,
            },
            ordinary: select_trials(&|case| case.style != IdStyle::Large),
            large: select_trials(&Case::has_large_ids),
            shortest,
            is_complete,
        };
        // A single variant must match all rings, so grade against the closest one.
        grader.requirements.variant =
            check.variants.iter().copied().min_by_key(|&variant| grader.compute_distance(variant));
        grader
    }

    /// Returns a grade for each applicable criterion.
    pub fn grade_criteria(&self) -> Vec<Grade> {
        let optional = Criterion::OPTIONAL.into_iter();
        let optional = optional
            .filter(|&criterion| criterion != Criterion::LargeIds || self.large.ring_count > 0);
        let optional = optional.filter(|&criterion| {
            criterion != Criterion::NamesLeader || !self.check.model.anonymous
        });
        self.requirements
            .list_required_criteria()
            .chain(optional)
            .map(|criterion| self.grade_criterion(criterion))
            .collect()
    }

    /// Returns the simplest trial that violates each criterion, excluding rings with large IDs.
    pub fn find_first_failures(&self) -> Vec<(Criterion, &'a Trial)> {
        let criteria = self
            .requirements
            .list_required_criteria()
            .chain([Criterion::NamesLeader, Criterion::Halts]);
        let find_first = |criterion| {
            let violates = |trial: &&Trial| {
                matches!(self.evaluate_trial(criterion, trial), Finding::Violated(_))
            };
            Some((criterion, self.ordinary.trials.iter().copied().find(violates)?))
        };
        criteria.filter_map(find_first).collect()
    }

    fn grade_criterion(&self, criterion: Criterion) -> Grade {
        let set = if criterion == Criterion::LargeIds { &self.large } else { &self.ordinary };
        let (mut held, mut broken, mut satisfied_ring_count, mut failure) = (0, 0, 0, None);
        for trial in &set.trials {
            match self.evaluate_trial(criterion, trial) {
                Finding::Inconclusive => {}
                Finding::Satisfied => {
                    held += 1;
                    satisfied_ring_count +=
                        usize::from(trial.case.is_synchronous() || set.ring_count == 1);
                }
                Finding::Violated(problem) => {
                    broken += 1;
                    failure.get_or_insert_with(|| {
                        self.build_counterexample(criterion, trial, problem)
                    });
                }
            }
        }
        let verdict = match failure {
            Some(_) => Verdict::Fail,
            None if self.is_complete && 2 * satisfied_ring_count > set.ring_count => Verdict::Pass,
            None => Verdict::Untested,
        };
        let required =
            !Criterion::OPTIONAL.contains(&criterion) || self.check.require.contains(&criterion);
        let asks = self.requirements.describe_requirement(criterion);
        Grade { criterion, asks, required, verdict, held, broken, failure }
    }

    /// Builds a counterexample from `first_failure`, or from the shortest run on its ring if known.
    fn build_counterexample(
        &self,
        criterion: Criterion,
        first_failure: &Trial,
        problem: String,
    ) -> Counterexample {
        let shortest =
            self.shortest.iter().find(|(other, _)| *other == criterion).map(|(_, trial)| trial);
        let (trial, step_count, problem) = match shortest
            .map(|trial| (trial, self.evaluate_trial(criterion, trial)))
        {
            Some((trial, Finding::Violated(problem))) => (
                trial,
                trial.case.list_initial_positions().len() + trial.case.schedule.deliveries().len(),
                problem,
            ),
            _ => (first_failure, first_failure.steps.len(), problem),
        };
        Counterexample {
            ids: trial.case.ids.clone(),
            model: format_seeded_model_flags(&trial.case.model),
            schedule: trial.case.schedule.clone(),
            steps: trial.steps.iter().copied().take(step_count).collect(),
            shortest: shortest.is_some(),
            problem: match self
                .diagnose_algorithm(criterion)
                .or(self.diagnose_id_handling(criterion, trial))
            {
                Some(hint) if problem.ends_with('?') => format!("{problem} {hint}"),
                Some(hint) => format!("{problem}. {hint}"),
                None => problem,
            },
            replay: self.format_replay_command(trial, criterion),
        }
    }

    fn evaluate_trial(&self, criterion: Criterion, trial: &Trial) -> Finding {
        if criterion != Criterion::LargeIds || self.check.single_case.is_some() {
            return self.requirements.evaluate_trial(criterion, trial);
        }
        // A violation that also occurs with small IDs is already counted under its own criterion.
        let mut similar_trials = self.ordinary.trials.clone();
        let same_size = |other: &&Trial| other.case.ids.len() == trial.case.ids.len();
        if similar_trials.iter().any(same_size) {
            similar_trials.retain(same_size);
        }
        let holds_for_small_ids =
            |other: &Criterion| count_violations(&similar_trials, *other, self.requirements) == 0;
        self.requirements.evaluate_criteria(
            self.requirements.list_required_criteria().filter(holds_for_small_ids),
            trial,
        )
    }

    /// Returns the distance from `variant`: the number of violated criteria, then of violations.
    fn compute_distance(&self, variant: Variant) -> (usize, usize) {
        let (trials, requirements) =
            (&self.ordinary.trials, Requirements { variant: Some(variant), ..self.requirements });
        let counts =
            VARIANT_CRITERIA.map(|criterion| count_violations(trials, criterion, requirements));
        let mismatches = trials.iter().filter_map(|trial| variant.find_mismatch(trial)).count();
        let violated_count = counts.iter().filter(|&&count| count > 0).count();
        (violated_count, counts.iter().sum::<usize>() + mismatches)
    }

    /// Returns a hint if the program matches another variant or the opposite `--elect` value.
    fn diagnose_algorithm(&self, criterion: Criterion) -> Option<String> {
        let TrialSet { trials, ring_count } = &self.ordinary;
        if 2 * trials.len() <= (*ring_count).max(2) {
            return None;
        }
        let is_satisfied =
            |criterion, requirements| count_violations(trials, criterion, requirements) == 0;
        let matches_variant = |variant: &Variant| {
            let requirements = Requirements { variant: Some(*variant), ..self.requirements };
            is_satisfied(Criterion::Termination, requirements)
                && is_satisfied(Criterion::Direction, requirements)
                && is_satisfied(Criterion::Messages, requirements)
        };
        let variants = Kind::ALL.iter().flat_map(|&kind| Variant::list_for_kind(kind));
        let has_count = |variant: &Variant| {
            variant.allows_initiators() || self.check.model.initiators.is_none()
        };
        let variants = variants.filter(has_count).filter(matches_variant);
        let find_closest = || variants.min_by_key(|&variant| self.compute_distance(variant));
        let opposite_elect =
            if self.requirements.elect == Elect::Min { Elect::Max } else { Elect::Min };
        match criterion {
            Criterion::RightLeader
                if is_satisfied(
                    criterion,
                    Requirements { elect: opposite_elect, ..self.requirements },
                ) =>
            {
                Some(format!(
                    "It always elects the other end: is it meant for --elect {opposite_elect}?"
                ))
            }
            Criterion::RightLeader => find_closest()
                .filter(|&variant| {
                    is_satisfied(
                        criterion,
                        Requirements { variant: Some(variant), ..self.requirements },
                    )
                })
                .map(|variant| {
                    format!(
                        "It elects as {} does, which --as {} accepts",
                        variant.name(),
                        variant.kind
                    )
                }),
            Criterion::Direction | Criterion::Messages => {
                find_closest().map(|variant| format!("Its counts are those of {variant}"))
            }
            _ => None,
        }
    }

    /// Returns a hint about ID handling if `first_failure` violates `criterion`, but every ring
    /// with IDs 1 to n satisfies it.
    fn diagnose_id_handling(&self, criterion: Criterion, first_failure: &Trial) -> Option<String> {
        let mut plain_trials =
            self.ordinary.trials.iter().filter(|trial| trial.case.style == IdStyle::Plain);
        let holds = |trial: &&Trial| {
            matches!(self.requirements.evaluate_trial(criterion, trial), Finding::Satisfied)
        };
        let question = match first_failure.case.style {
            IdStyle::Plain => return None,
            IdStyle::FromZero => r#"does it take 0 for "none", or count on there being a 1?"#,
            IdStyle::Sparse => {
                "does it compare them as text, or as objects (Python's `is`, or `==` on a Java Long)?"
            }
            IdStyle::Large => {
                r#"does it hold them in floats or 32 bits, or have too small an "infinity"?"#
            }
        };
        plain_trials
            .all(holds)
            .then(|| format!("It is right when the identities are 1 to n: {question}"))
    }

    fn format_replay_command(&self, trial: &Trial, criterion: Criterion) -> String {
        let (check, case) = (self.check, &trial.case);
        let mut flags = Vec::new();
        let mut add_flag = |flag: &str, value: &str| flags.extend([flag.into(), value.into()]);
        // Pin the variant: on a single ring, another one might match and mask the failure.
        if let Some(variant) = self.requirements.variant {
            add_flag("--as", variant.kind.info().name);
            add_flag("--variant", &variant.name());
            add_flag("--announcement", if variant.announces { "yes" } else { "no" });
        }
        let required = Criterion::OPTIONAL.into_iter();
        let required =
            required.filter(|other| *other == criterion || check.require.contains(other));
        required.for_each(|criterion| add_flag("--require", criterion.name()));
        flags.extend(format_seeded_model_flags(&case.model));
        format!(
            "{} --schedule {} --trace",
            check.format_command("check", &flags, &case.ids),
            case.schedule
        )
    }
}

fn count_violations(trials: &[&Trial], criterion: Criterion, requirements: Requirements) -> usize {
    let findings = trials.iter().map(|trial| requirements.evaluate_trial(criterion, trial));
    findings.filter(|finding| matches!(finding, Finding::Violated(_))).count()
}
