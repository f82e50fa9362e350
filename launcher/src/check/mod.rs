//! Tests a user's program on many rings and schedules. See `docs/check.md`.

mod cached_backend;
mod cases;
mod criteria;
mod grader;
mod history;
mod models;
mod options;
mod progress;
mod scheduler;
mod scorecard;
mod search;
mod serve_command;
mod trial;
mod variant;

use std::{rc::Rc, time::Instant};

use anyhow::Context;
use cases::{Case, IdStyle};
pub use options::Check;
use progress::Progress;
use ringleader_node::{console, sys};
use ringleader_report::check::Scorecard;
pub use serve_command::build_serve_command;
use tokio::task::LocalSet;
pub use variant::Variant;

use crate::{fleet, limits::CONCURRENT_PROGRAMS};

impl Check {
    /// Runs the check. `Err` means that the check could not run, not that the program failed it.
    pub async fn grade_program(self) -> anyhow::Result<Scorecard> {
        let (check, started_at) = (Rc::new(self), Instant::now());
        let rings = match check.single_case.clone() {
            Some((ids, schedule)) => {
                vec![Case { ids, style: IdStyle::Plain, model: check.model.clone(), schedule }]
            }
            None => {
                let rings = cases::generate_rings(check.elect)
                    .into_iter()
                    .filter(|case| case.ids.len() <= check.max_ring_size);
                rings
                    .zip(0..)
                    .flat_map(|(ring, seed)| models::apply_model(&check.model, ring, seed))
                    .collect()
            }
        };
        fleet::raise_limits_for_programs(
            rings.iter().map(|case| case.ids.len()).fold(CONCURRENT_PROGRAMS, usize::max),
        )?;
        let stop = sys::listen_for_stop_signal()?;
        let mut progress = Progress::default();
        let tasks = LocalSet::new();
        let stop_reason = tokio::select! {
            result = tasks.run_until(progress.run_stages(&check, &rings)) => {
                result.map(|()| None).context("cannot start the program")?
            },
            signal = stop => Some(format!("the check was stopped by {signal}")),
            () = tokio::time::sleep(check.time_limit) => Some(format!(
                "the program is too slow to check within the --time-limit, {}",
                console::format_duration(check.time_limit)
            )),
        };
        drop(tasks);
        Ok(scorecard::build_scorecard(&check, progress, &rings, stop_reason, started_at.elapsed()))
    }
}
