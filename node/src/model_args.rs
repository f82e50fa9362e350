//! The flags that choose a ring's model.

use std::collections::BTreeMap;

use anyhow::ensure;
use ringleader_core::{algorithm::Kind, model::Model};
use ringleader_proto::Id;

use crate::limits;

/// The flags of a [`Model`].
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "The model")]
pub struct ModelArgs {
    /// Only these nodes are candidates: 5,8
    #[arg(long, value_name = "IDS", value_delimiter = ',', allow_negative_numbers = true)]
    pub initiators: Option<Vec<Id>>,

    /// These nodes start at that round, and the rest on their first message: 5@0,8@3
    #[arg(long, value_name = "ID@ROUND", value_delimiter = ',', value_parser = parse_wake)]
    pub wake: Option<Vec<(Id, u32)>>,

    /// Which leader is correct [default: best]
    #[arg(long, value_enum)]
    pub winner: Option<Winner>,

    /// Give each node the ring size
    #[arg(long)]
    pub known_size: bool,

    /// Give each node a random seed in place of an identity; any one may win
    #[arg(long)]
    pub anonymous: bool,

    /// Allow duplicate identities, to see what fails; only in a simulation
    #[arg(long, conflicts_with = "anonymous")]
    pub allow_duplicates: bool,
}

/// The value of `--winner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Winner {
    /// The candidate with the best identity
    Best,
    /// Any one node
    Any,
}

impl ModelArgs {
    /// Builds the model for `kind`, where `None` means a user's program. [`Model::check_ring`] validates
    /// it once the ring is known.
    pub fn build_model(&self, kind: Option<Kind>, seed: u64) -> anyhow::Result<Model> {
        let mut rounds = BTreeMap::new();
        for (id, round) in self.wake.iter().flatten() {
            ensure!(rounds.insert(id.clone(), *round).is_none(), "--wake names {id} twice");
        }
        let model = Model {
            initiators: self.initiators.as_ref().map(|ids| ids.iter().cloned().collect()),
            wake: self.wake.as_ref().map(|_| rounds),
            any_winner: self.winner == Some(Winner::Any),
            known_size: self.known_size,
            anonymous: self.anonymous,
            seed,
            allow_duplicates: self.allow_duplicates,
        }
        .with_implied_assumptions(kind);
        ensure!(
            !model.anonymous || self.winner != Some(Winner::Best),
            "--winner best: an anonymous ring has no identities, so no node is the best"
        );
        ensure!(
            !model.anonymous || !model.allow_duplicates,
            "--allow-duplicates: an anonymous ring has no identities to repeat"
        );
        Ok(model)
    }

    /// Rejects the flags that only the simulator supports.
    pub fn check_real_network_support(&self) -> anyhow::Result<()> {
        ensure!(
            self.wake.iter().flatten().all(|&(_, round)| round == 0),
            "--wake: a real network has no rounds, so only round 0 means something there; \
             `launcher run --simulate` has rounds"
        );
        ensure!(
            !self.allow_duplicates,
            "--allow-duplicates needs --simulate: real nodes tell each other apart by identity"
        );
        Ok(())
    }
}

fn parse_wake(text: &str) -> Result<(Id, u32), String> {
    let (id, round) = text.rsplit_once('@').ok_or("write an identity and its round, as in 5@0")?;
    let round = round.parse().ok().filter(|&round| round <= limits::MAX_WAKE_ROUND);
    let round = round.ok_or(format!("a round is a number from 0 to {}", limits::MAX_WAKE_ROUND))?;
    Ok((id.parse().map_err(|error| format!("{error}"))?, round))
}
