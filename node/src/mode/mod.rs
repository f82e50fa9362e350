//! The run modes of a node. [`run`] selects one from the flags.

mod bind_address;
mod launcher_connection;
mod launcher_requests;
mod manual;
mod printer;
mod standing;
mod under_launcher;

use anyhow::Context;
use printer::Printer;
use ringleader_proto::{
    Failure,
    control::Summary,
    election_result::{State, Status},
};
pub use under_launcher::run_as_child;

use crate::{cli::Args, console, net::check_address_allowed};

/// Runs a node to completion, and returns its exit code.
pub fn run(args: Args) -> anyhow::Result<u8> {
    let security = args.security.load_security()?;
    if let Some(members) = &args.standing.members {
        return console::block_on(standing::run(members, &args, security));
    }
    console::block_on(async {
        let stop = crate::sys::listen_for_stop_signal()?;
        for address in [&args.listen, &args.next, &args.join].into_iter().flatten() {
            check_address_allowed(address, &security).await?;
        }
        let printer = Printer { trace: args.trace, json: args.json };
        let election = async {
            match &args.join {
                Some(launcher) => {
                    Ok(under_launcher::join_launcher(launcher, &args, security, printer).await)
                }
                None => manual::run(&args, &security, printer).await,
            }
        };
        let (id, summary) = tokio::select! {
            biased;
            result = election => result?,
            signal = stop => (args.id.clone(), Failure::setup(format!("stopped by {signal}")).into()),
        };
        // A joined node that the launcher did not use has no status to print.
        if summary == Summary::default() {
            return Ok(0);
        }
        let status = Status::new(id, &summary);
        if let Some(failure) = summary.failure.as_ref().filter(|_| args.json) {
            tracing::error!("{failure}");
        }
        console::print(console::format_line(&status, args.json))
            .context("cannot print the status")?;
        Ok(if status.status == State::Failed { console::FAILED } else { 0 })
    })
}
