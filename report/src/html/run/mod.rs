//! The HTML report of one election: a replay of its recorded events, followed by the result.

mod controls;
mod diagram;
mod inside;
mod labels;
mod replay;
mod ring;
mod scene;
mod sentence;
mod stage;
mod timeline;

pub use controls::create_button;
use diagram::Diagram;
pub use labels::truncate_text;
pub use scene::MAX_REPLAY_BYTES;
use scene::Scene;
pub use stage::VIEW_SCRIPTS;
use stage::render_stage;

use super::{
    markup::{Element, create_element},
    page,
};
use crate::{format_count, outcome::Outcome, table::Align, text::run as text};

pub const STYLE: &str = include_str!("run.css");

/// The report of a ring with more nodes contains only the result.
const MAX_REPLAY_NODES: usize = 128;
/// Returns whether the report for `node_count` nodes has a replay, which requires a trace.
pub fn has_replay(node_count: usize) -> bool {
    node_count <= MAX_REPLAY_NODES
}

/// If `full` is set, the table has a row for every node regardless of the ring size.
pub fn render_report(outcome: &Outcome, full: bool) -> String {
    let title = text::format_heading(outcome);
    let verdict = match &outcome.leader {
        Some(leader) => format!("leader {leader}, verified"),
        None => describe_failure(outcome),
    };
    let scene =
        (!outcome.trace.records.is_empty() && has_replay(outcome.n)).then(|| Scene::new(outcome));
    let main = create_element("main")
        .with_class(if scene.is_some() { "replay" } else { "summary" })
        .with_child(page::render_header(&title, outcome.verified, &verdict))
        .with_children(describe_omission(outcome, scene.as_ref()).map(page::render_notice));
    let result = render_result(outcome, scene.as_ref(), full);
    let body = match &scene {
        Some(scene) => render_body(scene, main, result),
        None => create_element("body").with_child(main).with_child(result),
    };
    page::render_document(&title, STYLE, body)
}

/// Renders the figures of `outcome` without controls. [`VIEW_SCRIPTS`] and [`STYLE`] draw them.
pub fn render_figures(outcome: &Outcome) -> Element {
    render_stage(&Scene::new(outcome))
}

fn render_body(scene: &Scene, main: Element, result: Element) -> Element {
    create_element("body")
        .with_child(
            main.with_child(render_stage(scene))
                .with_child(controls::render_buttons(scene.timeline.steps.len() + 1)),
        )
        .with_child(result)
        .with_child(controls::render_help())
        .with_children(
            (!Diagram::new_fitted(scene).has_message_labels())
                .then(|| render_enlarged_diagram(scene)),
        )
        .with_child(
            create_element("script").with_code(VIEW_SCRIPTS).with_code(include_str!("player.js")),
        )
}

fn render_enlarged_diagram(scene: &Scene) -> Element {
    let diagram = Diagram::new_enlarged(scene);
    create_element("details").with_children([
        create_element("summary")
            .with_text("The space-time diagram at full size, with every label"),
        create_element("div")
            .with_child(diagram.render_svg().with_lengths([("width", diagram.compute_width())])),
    ])
}

/// Formats the verdict of an election that has no verified leader.
pub fn describe_failure(outcome: &Outcome) -> String {
    let kind = if outcome.is_deadlocked { "deadlock" } else { "failed" };
    format!("{kind}: {}", truncate_text(get_failure_cause(outcome), 60))
}

fn get_failure_cause(outcome: &Outcome) -> &str {
    outcome.errors.first().map_or("", String::as_str)
}

/// Returns a notice if the replay is truncated or omitted, with the reason.
fn describe_omission(outcome: &Outcome, scene: Option<&Scene>) -> Option<String> {
    match scene {
        Some(scene) => scene.is_truncated.then(|| {
            let steps = format_count(scene.timeline.steps.len(), "step");
            format!("This run has too many events to replay them all. These are its first {steps}.")
        }),
        None if has_replay(outcome.n) => {
            Some("There is nothing to replay: the election never began.".into())
        }
        None => Some(format!(
            "The replay and the space-time diagram are left out: this ring has {} nodes, \
             and a page draws at most {}.",
            outcome.n, MAX_REPLAY_NODES,
        )),
    }
}

/// Renders the same node table and summary as the terminal output.
fn render_result(outcome: &Outcome, scene: Option<&Scene>, full: bool) -> Element {
    let mut table = text::build_node_table(outcome, full || has_replay(outcome.n));
    if let Some(scene) = scene.filter(|scene| scene.labels.has_ranks()) {
        let ranks = std::iter::once("rank".into()).chain(scene.labels.nodes.iter().cloned());
        table.rows.iter_mut().zip(ranks).for_each(|(row, rank)| row.insert(0, rank));
        table.alignments.insert(0, Align::Right);
    }
    let program = outcome.settings.program.clone().map(|command| ("program", command));
    let summary =
        page::render_definition_list(program.into_iter().chain(text::build_summary(outcome)));
    create_element("section")
        .with_child(create_element("h2").with_text("Result"))
        .with_children(page::render_errors(&outcome.errors))
        .with_child(
            create_element("div")
                .with_class("result")
                .with_children([page::render_table(&table), summary]),
        )
}

#[cfg(test)]
mod tests;
