//! A manually started node: links, runs the roll call, then runs the election.

use anyhow::bail;
use ringleader_core::{model::Model, properties::Property};
use ringleader_proto::{
    Failure, FailureKind, Id, NodeModel,
    control::{StartTrigger, Summary},
    hello::Neighbour,
    truncate_chars,
};

use super::Printer;
use crate::{
    cli::Args,
    net::{self, Acceptor, Security},
    random,
    ring::{self, Driver, Linking, Links, Start},
};

/// The maximum number of IDs in the roll call's log line.
const MAX_LOGGED_IDS: usize = 32;
const MAX_SIGNATURE_CHARS: usize = 140;

pub async fn run(
    args: &Args,
    security: &Security,
    printer: Printer,
) -> anyhow::Result<(Option<Id>, Summary)> {
    let (Some(id), Some(listen), Some(next)) = (&args.id, &args.listen, &args.next) else {
        bail!("a node needs --id, --listen and --next, or else --join");
    };
    let options = &args.election;
    let algorithm = options.select_algorithm(args.algorithm);
    args.model.check_real_network_support()?;
    let model =
        args.model.build_model(algorithm.kind(), args.seed.unwrap_or_else(random::generate_u64))?;
    model.check_algorithm(algorithm.kind())?;
    // Prepare before linking, so that no neighbour reports a slow startup as a frozen node. In a
    // non-standard model, the first turn needs the result of the roll call.
    let mut driver = None;
    if model.is_standard() {
        match prepare_driver(args, id, NodeModel::default()).await {
            Ok(prepared) => driver = Some(prepared),
            Err(failure) => return Ok((args.id.clone(), failure.into())),
        }
    }

    let mut acceptor = match net::listen(listen, security).await {
        Ok(listener) => Acceptor::new(listener, security),
        Err(error) => return Ok((args.id.clone(), Failure::setup(error).into())),
    };
    tracing::info!("node {id}: listening on {}", acceptor.address());
    let linking = Linking {
        ring: args.ring.as_deref().unwrap_or_default(),
        me: Neighbour {
            id: id.clone(),
            algorithm: format_algorithm_signature(algorithm.name(), &model),
            elect: options.elect,
            port: acceptor.address().port(),
        },
        next,
        prev: args.prev.as_ref(),
        security,
        wait: options.wait,
        timeout: options.timeout,
        by_hand: true,
    };
    let mut ring = match linking.connect(&mut acceptor).await {
        Ok(ring) => ring,
        Err(failure) => return Ok((args.id.clone(), failure.into())),
    };
    ring::refuse_further_connections(acceptor, &ring);
    let summary = run_election(&mut ring, driver, &model, args, printer).await;
    let summary = summary.unwrap_or_else(Summary::from);
    ring.close(summary.failure.as_ref()).await;
    Ok((args.id.clone(), summary))
}

/// Formats the algorithm and model flags, which must match between neighbours. The hello frame is
/// small, so a long text is truncated and suffixed with its hash.
fn format_algorithm_signature(algorithm: &str, model: &Model) -> String {
    let text = [vec![algorithm.into()], model.format_flags()].concat().join(" ");
    let hash = ::ring::digest::digest(&::ring::digest::SHA256, text.as_bytes());
    let hex: String = hash.as_ref()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    truncate_chars(&text, MAX_SIGNATURE_CHARS, &format!("... ({hex})"))
}

async fn prepare_driver(args: &Args, id: &Id, model: NodeModel) -> Result<Driver, Failure> {
    let options = &args.election;
    let (algorithm, latency) = (options.select_algorithm(args.algorithm), options.to_latency());
    let (elect, timeout) = (options.elect, options.timeout);
    let mut driver =
        Driver::prepare(&algorithm, id.clone(), elect, model, latency, timeout, args.trace)?;
    driver.warm_up().await;
    Ok(driver)
}

async fn run_election(
    ring: &mut Links,
    driver: Option<Driver>,
    model: &Model,
    args: &Args,
    printer: Printer,
) -> Result<Summary, Failure> {
    let (own_id, options) = (ring.own_id.clone(), &args.election);
    let mut ids = ring::run_roll_call(ring, options.wait).await?;
    let names: Vec<_> = ids.iter().take(MAX_LOGGED_IDS).map(Id::to_string).collect();
    let ellipsis = if ids.len() > MAX_LOGGED_IDS { ", ..." } else { "" };
    tracing::info!(
        "node {own_id}: roll call, {} present: {}{ellipsis}",
        ids.len(),
        names.join(", ")
    );

    // Every node counts positions from the smallest ID, so that a seed reproduces a run.
    let first_index = (0..ids.len()).min_by_key(|&index| &ids[index]).unwrap_or(0);
    ids.rotate_left(first_index);
    let position = (ids.len() - first_index) % ids.len();
    model
        .check_ring(&ids, options.select_algorithm(args.algorithm).kind())
        .map_err(Failure::setup)?;
    let mut driver = match driver {
        Some(driver) => driver,
        None => prepare_driver(args, &own_id, model.build_node_model(&ids, position)).await?,
    };
    let leader_index = model.find_best_candidate(&ids, options.elect).unwrap_or(0);
    let start = Start {
        trigger: StartTrigger::At(0),
        detects_termination: leader_index == position,
        timeout: options.to_latency().extend_timeout(options.timeout, ids.len()),
    };
    let mut print = printer.make_event_printer(own_id.clone());
    let result = driver.run(ring, start, |record| print(&record)).await;
    let mut summary = driver.summary(result.err());
    // No launcher verifies this ring, but the roll call determines the expected leader.
    let expected = model.compute_expected(&ids, options.elect, None);
    let own_state = std::slice::from_ref(driver.state());
    let is_satisfied = |property: Property| property.check(own_state, &expected, false).is_ok();
    if summary.failure.is_none()
        && !(is_satisfied(Property::CorrectLeader) && is_satisfied(Property::CorrectNames))
    {
        let cause = format!("decided wrongly: the leader should be {}", ids[leader_index]);
        summary.failure = Some(Failure::from_node(FailureKind::Fault, &own_id, cause));
    }
    Ok(summary)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_differ_when_models_differ_after_truncation() {
        let initiators = Some((1..200_u64).map(Id::from).collect());
        let long = Model { initiators, ..Model::default() };
        let other = Model { known_size: true, ..long.clone() };
        assert_ne!(
            format_algorithm_signature("lelann", &long),
            format_algorithm_signature("lelann", &other)
        );
        assert!(format_algorithm_signature("lelann", &long).len() <= 160);
    }
}
