//! `launcher compose`: generates a Docker Compose file for a ring.

use std::path::PathBuf;

use ringleader_node::console;

use super::ring::RingArgs;
use crate::{
    compose::{self, Overridable},
    output_file,
    plan::Arrange,
};

#[derive(clap::Args)]
#[command(mut_arg("wait", |wait| wait.hide(true)))]
#[command(
    after_help = "Without -a or --delay, the file takes RINGLEADER_ALGORITHM or RINGLEADER_DELAY from .env"
)]
pub struct Args {
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// A failover cluster, which keeps running and re-elects, instead of one election
    #[arg(long, conflicts_with_all = ["program", "delay", "jitter", "latency", "arrange", "timeout", "ModelArgs"])]
    standing: bool,

    #[command(flatten)]
    ring: RingArgs,
}

pub fn run_command(args: Args) -> anyhow::Result<u8> {
    let plan = args.ring.build_rings(false, None)?.build_single_plan()?;
    let is_anonymous = plan.model.anonymous;
    anyhow::ensure!(
        !(args.standing && is_anonymous),
        "a failover cluster elects by identity, so it cannot be anonymous"
    );
    let is_given = args.ring.arrange == Arrange::Given;
    anyhow::ensure!(
        is_given || args.ring.latency.is_some(),
        "--arrange shortest needs --latency here"
    );
    let from_environment = Overridable {
        algorithm: args.ring.algorithm.is_empty(),
        delay: args.ring.election.delay.is_empty(),
    };
    let yaml = if args.standing { compose::render_cluster } else { compose::render_election }(
        &plan,
        from_environment,
    )?;
    let inputs: Vec<_> = args.ring.list_input_files().map(PathBuf::as_path).collect();
    match output_file::COMPOSE.prepare_output(args.output.as_deref(), &inputs)? {
        Some(file) => file.write(yaml.as_bytes())?,
        None => console::print(yaml.trim_end())?,
    }
    Ok(0)
}
