//! Prints a counter on one member at a time: `cargo run --example leader -- 1 ring.txt`

use std::time::Duration;

use anyhow::Context;
use ringleader_node::standing::{self, Config, members_file};

#[tokio::main(flavor = "current_thread")]
#[allow(clippy::print_stdout, reason = "printing represents the leader's work")]
async fn main() -> anyhow::Result<()> {
    let argument = |n| std::env::args().nth(n).context("expected an identity and a members file");
    let members = members_file::read_members(argument(2)?.as_ref())?;
    let (member, _changes) = standing::start(Config::new(argument(1)?.parse()?, members))?;

    while let Some(mut leadership) = member.elected().await? {
        let mut ticks = tokio::time::interval(Duration::from_millis(200));
        for count in 1.. {
            tokio::select! {
                () = leadership.ending() => break,
                _ = ticks.tick() => {}
            }
            // Check immediately before each step: this process may have been suspended.
            if leadership.valid_for() > Duration::from_millis(10) {
                println!("term {}: {count}", leadership.term());
            }
        }
        // Dropping `leadership` here allows the next term to start.
    }
    Ok(())
}
