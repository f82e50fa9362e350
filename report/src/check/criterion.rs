//! The criteria on which a program is graded.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Criterion {
    Protocol,
    Termination,
    OneLeader,
    RightLeader,
    Agreement,
    Direction,
    Messages,
    LargeIds,
    NamesLeader,
    Halts,
}

impl Criterion {
    /// Criteria that are always reported, but required only with `--require`.
    pub const OPTIONAL: [Criterion; 3] =
        [Criterion::LargeIds, Criterion::NamesLeader, Criterion::Halts];

    pub fn name(self) -> &'static str {
        match self {
            Criterion::Protocol => "protocol",
            Criterion::Termination => "termination",
            Criterion::OneLeader => "one-leader",
            Criterion::RightLeader => "right-leader",
            Criterion::Agreement => "agreement",
            Criterion::Direction => "direction",
            Criterion::Messages => "messages",
            Criterion::LargeIds => "large-ids",
            Criterion::NamesLeader => "names-leader",
            Criterion::Halts => "halts",
        }
    }
}
