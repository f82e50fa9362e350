//! An algorithm that Ringleader does not have. `cargo run` simulates it and model-checks it.
//!
//! Each node sends on every identity that is better than all it has seen. When the best one
//! comes home, its owner sends it round once more, and seeing it twice tells a node the leader.

use std::error::Error;

use ringleader_core::{
    Elect, Id, Side,
    algorithm::ring_orders,
    election::{Machine, Turn, Wait},
    sim::{Network, Rounds, model_check},
};

/// The model checker copies and compares states, so it needs these traits.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct TwoLaps<const HASTY: bool = false> {
    best: Option<Id>,
}

impl<const HASTY: bool> Machine for TwoLaps<HASTY> {
    type Message = Id;

    fn start(&mut self, turn: &mut Turn<Id>) -> Wait {
        turn.send(Side::Next, turn.me());
        Wait::On(Side::Prev)
    }

    fn receive(&mut self, _: Side, id: Id, turn: &mut Turn<Id>) -> Wait {
        let me = turn.me();
        // The hasty version has a mistake: it believes the first better identity that it sees.
        if self.best.as_ref() == Some(&id) || HASTY && turn.beats(&id, &me) {
            if id != me {
                turn.send(Side::Next, id.clone());
            }
            turn.decide(id);
            return Wait::Finished;
        }
        if !turn.beats(self.best.as_ref().unwrap_or(&me), &id) {
            self.best = Some(id.clone());
            turn.send(Side::Next, id);
        }
        Wait::On(Side::Prev)
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let ids = [5u64, 2, 8, 1, 9].map(Id::from);
    let ring = Network::<TwoLaps, _>::new(&ids, Elect::Min, Rounds::new()).run();
    println!("On 5,2,8,1,9 it sends {} messages in {} hops.", ring.messages(), ring.hops());

    for n in 1..=4 {
        let mut states = 0;
        for order in ring_orders::all_orders(n) {
            let ids: Vec<_> = order.into_iter().map(|rank| Id::from(u64::from(rank))).collect();
            states += model_check::<TwoLaps>(&ids, Elect::Min, 0..=100)?;
        }
        println!("With n = {n} it is right in every order and schedule ({states} states).");
    }

    let mistake = model_check::<TwoLaps<true>>(&ids, Elect::Min, 0..=100).err();
    println!("The hasty version is wrong: {}.", mistake.ok_or("the mistake was not found")?);
    Ok(())
}
