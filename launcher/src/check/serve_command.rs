//! Builds the `serve` command that opens a `check` failure in the playground.

use ringleader_report::check::{Counterexample, Criterion, Grade};

use super::Check;
use crate::{limits, playground::format_steps};

/// Limits the length of the printed command.
const MAX_STEPS: usize = 200;

/// `failures` are the criteria that one election violated. Returns `None` unless they include a
/// basic criterion, since the playground checks no others, and the run is within the size limits.
pub fn build_serve_command(
    check: &Check,
    failures: &[(&Grade, &Counterexample)],
) -> Option<String> {
    use Criterion::*;
    let find_failure =
        |criterion: Criterion| failures.iter().find(|(grade, _)| grade.criterion == criterion);
    let basic_criteria = [Agreement, RightLeader, OneLeader, Termination, Protocol];
    let counterexample = basic_criteria.into_iter().find_map(find_failure)?.1;
    let Counterexample { ids, steps, .. } = counterexample;
    if steps.is_empty() || steps.len() > MAX_STEPS || ids.len() > limits::PLAYGROUND_NODES {
        return None;
    }
    let mut flags = counterexample.model.clone();
    // The playground does not support variants, so it would reject a winner that `check` accepted.
    let carrier_may_win = check.variants.iter().any(|variant| variant.elects_carrier());
    if carrier_may_win
        && find_failure(RightLeader).is_none()
        && !flags.iter().any(|flag| flag.starts_with("--winner"))
    {
        flags.extend(["--winner".into(), "any".into()]);
    }
    Some(format!("{} --steps {}", check.format_command("serve", &flags, ids), format_steps(steps)))
}
