//! The message delivery order of one election: a schedule number, or a list of deliveries.

use std::{fmt, str::FromStr};

use ringleader_proto::Side;
use serde::{Serialize, Serializer};

use super::Step;

/// The receiver's position, and the side from which it receives its next message.
pub type Delivery = (usize, Side);

/// A delivery order that can be replayed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Schedule {
    /// See [`RandomDelays`](super::RandomDelays).
    Numbered(u64),
    /// These deliveries run first, and the rest in FIFO order. A delivery with no matching message
    /// is skipped, so that the schedule stays usable after the program is fixed.
    Listed(Vec<Delivery>),
}

impl Schedule {
    /// The schedule in which every message has the same delay.
    pub const SYNCHRONOUS: Schedule = Schedule::Numbered(0);

    /// Keeps only the deliveries of `steps`, since a schedule does not start nodes.
    pub fn from_steps(steps: impl IntoIterator<Item = Step>) -> Self {
        Schedule::Listed(steps.into_iter().filter_map(get_step_delivery).collect())
    }

    /// The listed deliveries. Empty for a numbered schedule.
    pub fn deliveries(&self) -> &[Delivery] {
        match self {
            Schedule::Numbered(_) => &[],
            Schedule::Listed(deliveries) => deliveries,
        }
    }
}

fn get_step_delivery(step: Step) -> Option<Delivery> {
    let Step::Deliver(position, from) = step else { return None };
    Some((position, from))
}

/// Formats as a `--schedule` value: `7`, or `p0,n2`.
impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let format_delivery =
            |&(position, from): &Delivery| Step::Deliver(position, from).to_string();
        match self {
            Schedule::Numbered(number) => number.fmt(f),
            Schedule::Listed(list) => {
                list.iter().map(format_delivery).collect::<Vec<_>>().join(",").fmt(f)
            }
        }
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse_delivery = |token: &str| get_step_delivery(Step::from_name(token.trim())?);
        let parse_list =
            || text.split(',').map(parse_delivery).collect::<Option<_>>().map(Schedule::Listed);
        let schedule = text.parse().ok().map(Schedule::Numbered).or_else(parse_list);
        schedule.ok_or("expected a number, or deliveries such as p0,n2".into())
    }
}

impl Serialize for Schedule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Schedule::Numbered(number) => serializer.serialize_u64(*number),
            Schedule::Listed(_) => serializer.collect_str(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn schedule_round_trips_through_parse_and_display(
            text in "[1-9][0-9]{0,17}|[pn][0-9](,[pn][1-9][0-9]){0,9}",
            invalid_text in r"[^pn0-9+\s].*",
        ) {
            prop_assert_eq!(text.parse::<Schedule>().unwrap().to_string(), text);
            prop_assert!(invalid_text.parse::<Schedule>().is_err());
        }
    }
}
