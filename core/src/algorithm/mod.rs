//! The algorithms, one file each, and their registry. No I/O, clock or runtime.

pub mod ring_orders;

use std::{fmt, hash::Hash, ops::RangeInclusive, str::FromStr};

use crate::election::Machine;

/// A built-in algorithm. Its state is `Clone + Eq + Hash`, so that it can be model checked.
pub trait Algorithm: Machine<Message: Eq + Hash> + Clone + Default + Eq + Hash + 'static {
    /// The algorithm's names and message complexity.
    const INFO: AlgorithmInfo;

    /// The pseudo-code, with a number on each line. A turn marks the lines that it executes with
    /// [`Turn::line`](crate::election::Turn::line).
    const CODE: &str = "";
}

/// An algorithm's names, properties and message complexity. A ring is a slice of ranks in `next`
/// order: 0 is the winner, and a non-initiator is [`ring_orders::RELAY`].
pub struct AlgorithmInfo {
    /// The command-line name, as in `-a NAME`.
    pub name: &'static str,
    /// Other names that `-a` accepts, in lower case.
    pub aliases: &'static [&'static str],
    /// The display name.
    pub title: &'static str,
    /// Whether the algorithm is for anonymous nodes, which draw random numbers.
    pub is_anonymous: bool,
    /// Whether the algorithm also sends to `prev`.
    pub is_bidirectional: bool,
    /// Whether a node may wait on both sides at once. The longest causal chain in a real run then
    /// depends on timing, even if the message count does not.
    pub waits_on_both_sides: bool,
    /// Whether a non-initiator also receives the leader's identity and finishes.
    pub informs_non_initiators: bool,
    /// Whether the message counts include a final circuit that announces the leader.
    pub announces_leader: bool,
    /// Whether the message count depends on the schedule. If so, a run is checked only against the
    /// range that `messages` returns, and not against a simulation.
    pub depends_on_timing: bool,
    /// Computes the range of message counts on one ring, without a simulation.
    pub messages: fn(&[u32]) -> RangeInclusive<u64>,
    /// Computes the bounds on the message count over all rings of a given size.
    pub bounds: fn(u64) -> RangeInclusive<u64>,
    /// Computes the mean message count over all rings of a given size, if a closed form exists.
    pub mean: Option<fn(u64) -> f64>,
    /// Builds a ring of a given size with the minimum message count.
    pub best_order: fn(u32) -> Vec<u32>,
    /// Builds a ring of a given size with the maximum message count.
    pub worst_order: fn(u32) -> Vec<u32>,
    /// The largest ring that `worst_order` builds in reasonable time.
    pub max_worst_order_nodes: usize,
}

impl AlgorithmInfo {
    /// The base for `..AlgorithmInfo::DEFAULT`. Set at least `name`, `title`, `messages` and
    /// `bounds`: the default ranges allow no message, so that an omission fails verification.
    pub const DEFAULT: Self = AlgorithmInfo {
        name: "",
        aliases: &[],
        title: "",
        is_anonymous: false,
        is_bidirectional: false,
        waits_on_both_sides: false,
        informs_non_initiators: true,
        announces_leader: false,
        depends_on_timing: false,
        messages: |_| 0..=0,
        bounds: |_| 0..=0,
        mean: None,
        best_order: ring_orders::build_ascending,
        worst_order: ring_orders::build_ascending,
        max_worst_order_nodes: usize::MAX,
    };
}

/// An operation that is generic over the algorithm, and monomorphised for each.
pub trait Visitor {
    /// The result of the operation.
    type Output;

    /// Runs the operation for the algorithm `A`.
    fn visit<A: Algorithm>(self) -> Self::Output;
}

macro_rules! register {
    ($($module:ident::$name:ident,)*) => {
        $(mod $module;)*

        /// Identifies a built-in algorithm.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind { $(#[doc = concat!("`", stringify!($module), ".rs` implements this algorithm.")] $name,)* }

        impl Kind {
            /// Every built-in algorithm, in any model.
            pub const IN_ANY_MODEL: &[Kind] = &[$(Kind::$name,)*];

            /// The algorithm's names and message complexity.
            pub const fn info(self) -> &'static AlgorithmInfo {
                match self { $(Kind::$name => &$module::$name::INFO,)* }
            }

            /// Parses the algorithm's pseudo-code into `(line number, text)` pairs.
            pub fn parse_pseudo_code(self) -> impl Iterator<Item = (u32, &'static str)> {
                let code = match self { $(Kind::$name => $module::$name::CODE,)* };
                code.lines().filter_map(|line| {
                    let (number, text) = line.trim_start().split_once(' ')?;
                    Some((number.parse().ok()?, text))
                })
            }

            /// Calls `visitor` with this algorithm's type.
            pub fn visit<V: Visitor>(self, visitor: V) -> V::Output {
                match self { $(Kind::$name => visitor.visit::<$module::$name>(),)* }
            }
        }
    };
}

register! {
    lelann::LeLann,
    chang_roberts::ChangRoberts,
    franklin::Franklin,
    hirschberg_sinclair::HirschbergSinclair,
    peterson::Peterson,
    franklin_concurrent::FranklinConcurrent,
    itai_rodeh::ItaiRodeh,
}

impl Kind {
    /// Every algorithm of the standard model. Each is deterministic, and elects the best identity.
    pub const ALL: &[Kind] = {
        const FILTERED: ([Kind; Kind::IN_ANY_MODEL.len()], usize) = {
            let (mut kinds, mut count, mut remaining) =
                ([Kind::IN_ANY_MODEL[0]; _], 0, Kind::IN_ANY_MODEL);
            while let [kind, rest @ ..] = remaining {
                if !kind.is_anonymous() {
                    kinds[count] = *kind;
                    count += 1;
                }
                remaining = rest;
            }
            (kinds, count)
        };
        FILTERED.0.split_at(FILTERED.1).0
    };

    /// Returns whether the longest causal chain in a real run depends on timing.
    pub fn can_race(self) -> bool {
        self.info().depends_on_timing || self.info().waits_on_both_sides
    }

    /// Returns [`AlgorithmInfo::is_anonymous`].
    pub const fn is_anonymous(self) -> bool {
        self.info().is_anonymous
    }
}

/// Parses a name or an alias case-insensitively, and treats `_` and a space as `-`.
impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let name = text.to_lowercase().replace(['_', ' '], "-");
        let has_name =
            |kind: &Kind| kind.info().name == name || kind.info().aliases.contains(&&*name);
        let found = Kind::IN_ANY_MODEL.iter().copied().find(has_name);
        found.ok_or_else(|| format!("there is no algorithm called {text:?}"))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.info().name)
    }
}

/// The imports that all algorithm modules share.
mod prelude {
    pub(super) use std::fmt;

    pub(super) use ringleader_proto::{
        Id,
        Side::{self, Next, Prev},
        event::{
            Label,
            Note::{Dropped, Passive, Reason, Won},
        },
    };
    pub(super) use serde::{Deserialize, Serialize};

    pub(super) use super::{Algorithm, AlgorithmInfo, ring_orders};
    pub(super) use crate::election::{self, Machine, Turn, Wait};

    /// Formats a variable's `value` for an HTML report.
    pub(super) fn format_optional(value: Option<impl ToString>) -> Option<String> {
        value.map(|value| value.to_string())
    }
}
