//! Human-readable output of `launcher check`.

use ringleader_core::sim::Schedule;
use ringleader_proto::{Id, escape_unprintable, format_nanos};

use crate::{
    check::{Counterexample, Grade, Scorecard, Verdict},
    format_count,
    table::{
        self,
        Align::{Left, Right},
    },
};

/// Returns the command, if any, that opens the failures of one election in the playground.
pub type CommandBuilder<'a> = &'a dyn Fn(&[(&Grade, &Counterexample)]) -> Option<String>;

pub fn format_scorecard(scorecard: &Scorecard, build_command: CommandBuilder) -> String {
    let (elections, elapsed) =
        (format_count(scorecard.elections, "election"), format_nanos(scorecard.elapsed_ns));
    let mut heading =
        format!("{}: {elections} in {elapsed}", escape_unprintable(&scorecard.program));
    if let Some(outcome) = &scorecard.replayed {
        let messages = format_count(outcome.counts.messages as usize, "message");
        let hops = format_count(outcome.counts.hops as usize, "hop");
        let schedule_suffix =
            if outcome.counts.hops_depend_on_timing { " under this schedule" } else { "" };
        heading += &format!(", with {messages} and {hops}{schedule_suffix}");
    }
    let mut parts = vec![heading, format_grades(scorecard)];
    parts.extend(scorecard.replayed.is_none().then(|| format_coverage(scorecard)));
    parts.extend(format_failures(scorecard, build_command));
    parts.push(format_conclusion(scorecard));
    parts.join("\n\n")
}

fn format_grades(scorecard: &Scorecard) -> String {
    let format_verdict = |grade: &Grade| match grade.verdict {
        Verdict::Pass => "pass".into(),
        Verdict::Fail if grade.required => "FAIL".into(),
        Verdict::Fail => "not met".into(),
        Verdict::Untested => "untested".into(),
    };
    table::format_table(
        scorecard.criteria.iter(),
        &[
            ("criterion", Left, &|grade| grade.criterion.name().into()),
            ("verdict", Left, &format_verdict),
            ("held", Right, &|grade| grade.held.to_string()),
            ("broken", Right, &|grade| grade.broken.to_string()),
            ("what it asks", Left, &|grade| {
                format!("{}{}", grade.asks, get_optional_suffix(grade))
            }),
        ],
    )
}

/// Describes which rings and schedules were checked exhaustively and which were sampled.
fn format_coverage(scorecard: &Scorecard) -> String {
    if scorecard.random {
        return "The program is random: it gave two answers to the same inputs. So all rings and \
                schedules were only sampled, and a replay may differ."
            .into();
    }
    let max_exhaustive_size = scorecard.exhaustive_up_to;
    let mut parts = Vec::new();
    if max_exhaustive_size > 0 {
        parts.push(format!(
            "every order on rings of up to {}",
            format_count(max_exhaustive_size, "node")
        ));
    }
    if let Some(size) = scorecard.coverage.get(max_exhaustive_size).filter(|size| size.covered > 0)
    {
        parts.push(format!("{} of the {} rings of {}", size.covered, size.rings, size.n));
    }
    if parts.is_empty() {
        return "Rings and schedules were only sampled.".into();
    }
    format!("Every schedule was covered for {}. The rest was sampled.", parts.join(", and for "))
}

fn get_optional_suffix(grade: &Grade) -> &'static str {
    if grade.required { "" } else { " (optional)" }
}

/// Returns one paragraph per election that is a criterion's minimal counterexample, in ascending
/// order of ring size.
fn format_failures(scorecard: &Scorecard, build_command: CommandBuilder) -> Vec<String> {
    // Failures of optional criteria are listed only if all required criteria pass.
    let failures = scorecard.criteria.iter().filter(|grade| grade.required || scorecard.passed);
    let mut failures: Vec<(&Grade, &Counterexample)> =
        failures.filter_map(|grade| Some((grade, grade.failure.as_ref()?))).collect();
    failures.sort_by_key(|&(_, Counterexample { ids, schedule, model, .. })| {
        (ids.len(), schedule.to_string(), ids, model)
    });
    let is_same_election = |left: &Counterexample, right: &Counterexample| {
        (&left.ids, &left.model, &left.schedule) == (&right.ids, &right.model, &right.schedule)
    };
    let format_paragraph = |group: &[(&Grade, &Counterexample)]| {
        // The last entry has the strictest flags, so its command reproduces every failure in
        // `group`.
        let Counterexample { ids, model, schedule, shortest, replay, .. } =
            group[group.len() - 1].1;
        let ids = ids.iter().map(Id::to_string).collect::<Vec<_>>().join(",");
        let schedule_suffix = if *schedule == Schedule::SYNCHRONOUS {
            ""
        } else {
            ", when some messages are slower than others"
        };
        let model_suffix =
            if model.is_empty() { "".into() } else { format!(" with {}", model.join(" ")) };
        let mut lines = vec![format!("On the ring {ids}{model_suffix}{schedule_suffix}:")];
        lines.extend(group.iter().map(|(grade, failure)| {
            format!(
                "  {}{}: {}",
                grade.criterion.name(),
                get_optional_suffix(grade),
                failure.problem
            )
        }));
        if *shortest {
            let deliveries = format_count(schedule.deliveries().len(), "message");
            lines.push(format!("  The shortest run that shows it delivers {deliveries}."));
        }
        if scorecard.replayed.is_none() {
            lines.push(format!("  To watch it: {replay}"));
        }
        let command = build_command(group);
        lines.extend(command.map(|command| format!("  To step through it: {command}")));
        lines.iter().map(|line| escape_unprintable(line)).collect::<Vec<_>>().join("\n")
    };
    failures
        .chunk_by(|left, right| is_same_election(left.1, right.1))
        .map(format_paragraph)
        .collect()
}

fn format_conclusion(scorecard: &Scorecard) -> String {
    let required = scorecard.criteria.iter().filter(|grade| grade.required);
    let count_verdicts =
        |verdict| required.clone().filter(|grade| grade.verdict == verdict).count();
    let mut text = format_verdict_counts(
        count_verdicts(Verdict::Fail),
        count_verdicts(Verdict::Untested),
        required.clone().count(),
        scorecard.stopped.is_some(),
    );
    if let Some(variant) = &scorecard.variant {
        let preposition = if scorecard.announcement == Some(true) { "with" } else { "without" };
        text += &format!(" The variant is {variant}, {preposition} an announcement.");
    }
    if scorecard.skipped > 0 {
        text += &format!(" {} more elections were skipped, to save time.", scorecard.skipped);
    }
    text
}

/// Summarises the verdicts on the `total` required criteria. After "Failed" or "Stopped", it counts
/// the criteria that did not pass.
fn format_verdict_counts(failed: usize, untested: usize, total: usize, is_stopped: bool) -> String {
    let select_verb = |count| if count == 1 { "is" } else { "are" };
    let (failed_verb, untested_verb) = (select_verb(failed), select_verb(untested));
    match (failed, untested) {
        (0, 0) => format!("Passed: {total} of {total} criteria are met."),
        (0, _) => {
            let status = if is_stopped { "Stopped" } else { "Failed" };
            format!("{status}: {untested} of {total} criteria {untested_verb} untested.")
        }
        (_, 0) => format!("Failed: {failed} of {total} criteria {failed_verb} not met."),
        _ => format!(
            "Failed: {failed} of {total} criteria {failed_verb} not met, \
             and {untested} {untested_verb} untested."
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conclusion_counts_failed_and_untested_criteria() {
        for (failed, untested, is_stopped, expected) in [
            (0, 0, false, "Passed: 7 of 7 criteria are met."),
            (1, 0, false, "Failed: 1 of 7 criteria is not met."),
            (3, 0, false, "Failed: 3 of 7 criteria are not met."),
            (1, 2, true, "Failed: 1 of 7 criteria is not met, and 2 are untested."),
            (0, 1, false, "Failed: 1 of 7 criteria is untested."),
            (0, 7, true, "Stopped: 7 of 7 criteria are untested."),
        ] {
            assert_eq!(format_verdict_counts(failed, untested, 7, is_stopped), expected);
        }
    }
}
