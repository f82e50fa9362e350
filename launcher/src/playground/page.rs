//! The playground's HTML: the figures of the HTML report, with controls for choosing the next step.

use ringleader_core::{algorithm::Kind, sim::Step};
use ringleader_node::ring::AlgorithmSpec;
use ringleader_report::{
    html::{
        markup::{self, Element, create_element},
        page,
        run::{self, VIEW_SCRIPTS, create_button, describe_failure, render_figures, truncate_text},
    },
    text::run::{format_theoretical_messages, get_algorithm_title},
};
use serde::Serialize;

use super::{play::Playback, query::Query, scenario::Scenario};
use crate::limits;

const STYLES: &[&str] = &[run::STYLE, include_str!("playground.css")];

/// The state from which `playground.js` builds the next URL. It reads these field names.
#[derive(Serialize)]
struct ClientState<'a> {
    ring: String,
    /// The executed steps, followed by the undone steps.
    steps: Vec<String>,
    /// For each executed step, the index of its last frame.
    frames: &'a [usize],
    choices: Vec<String>,
}

pub fn render_page(scenario: &Scenario, played: &Playback, has_program: bool) -> String {
    // The undone steps are invalid if the election stopped early or diverged from `scenario.steps`.
    let undone = scenario.undone.iter().filter(|_| played.steps == scenario.steps);
    let state = ClientState {
        ring: scenario.ring.to_string(),
        steps: played.steps.iter().chain(undone).map(Step::to_string).collect(),
        frames: &played.turns,
        choices: played.choices.iter().map(Step::to_string).collect(),
    };
    let board = create_element("div").with_id("board").with_children([
        render_header(played),
        render_figures(&played.outcome),
        markup::embed_json(&state).with_id("choices"),
    ]);
    let extra_controls = [
        create_element("input")
            .with_id("scrub")
            .with_attr("type", "range")
            .with_attr("aria-label", "Step"),
        create_element("span").with_id("position"),
        create_element("a")
            .with_id("save")
            .with_class("button")
            .with_attr("download", "run.html")
            .with_text("Save"),
        create_button(
            "real",
            "Time it",
            "Run this ring on real processes, and measure its election",
        ),
        create_element("output").with_id("measured"),
    ];
    let controls =
        create_element("nav").with_children(create_step_buttons()).with_children(extra_controls);
    render_document(&scenario.ring, has_program, [board, controls], include_str!("playground.js"))
}

/// Renders two playgrounds in iframes, with buttons that forward clicks to both. `then` is the URL
/// parameter of that name, which is passed to both.
pub fn render_comparison(
    scenarios: [&Scenario; 2],
    then: Option<&str>,
    has_program: bool,
) -> String {
    let frames = scenarios.map(|Scenario { ring, plan, .. }| {
        let name = get_algorithm_title(plan.algorithm.name());
        let query = ring.clone().with_field("then", then);
        create_element("iframe")
            .with_attr("src", format_args!("/?{query}"))
            .with_attr("title", name)
    });
    let [first, second] = scenarios;
    let query = first.ring.clone().with_field("beside", Some(second.plan.algorithm.name()));
    let measure_button =
        create_button("real", "Time both", "Run both on real processes, and measure them");
    let controls =
        create_element("nav").with_children(create_step_buttons()).with_child(measure_button);
    let parts = [create_element("div").with_id("sides").with_children(frames), controls];
    render_document(&query, has_program, parts, include_str!("side_by_side.js"))
}

/// Renders `reason` below the form, which retains the values in `query` so that they can be
/// corrected.
pub fn render_error_page(query: &Query, has_program: bool, reason: &str) -> String {
    let error = create_element("p")
        .with_class("error")
        .with_attr("role", "alert")
        .with_text(truncate_text(reason, 400));
    render_document(query, has_program, [error], "")
}

fn render_document(
    query: &Query,
    has_program: bool,
    parts: impl IntoIterator<Item = Element>,
    script: &'static str,
) -> String {
    let main = create_element("main")
        .with_class("replay playground")
        .with_child(render_form(query, has_program));
    let script = create_element("script")
        .with_code(VIEW_SCRIPTS)
        .with_code(include_str!("form.js"))
        .with_code(script);
    let body = create_element("body")
        .with_child(main.with_children(parts))
        .with_child(render_help())
        .with_child(script);
    page::render_served_document("Ringleader playground", STYLES, body)
}

fn create_step_buttons() -> [Element; 5] {
    [
        create_button("first", "Restart", "Back to the start (Home)"),
        create_button("back", "‹ Back", "Undo one step (left arrow)"),
        create_button("forward", "Step ›", "Take one step (right arrow)"),
        create_button(
            "round",
            "Round »",
            "Deliver every message in flight (Shift and right arrow)",
        ),
        create_button("last", "To the end", "Play rounds until the election is over (End)"),
    ]
}

/// Each field's `name` is its URL parameter.
fn render_form(query: &Query, has_program: bool) -> Element {
    let create_field = |text, control| {
        create_element("label")
            .with_child(create_element("span").with_text(text))
            .with_child(control)
    };
    let create_input = |name| {
        let value = query.get(name).unwrap_or_default();
        create_element("input")
            .with_attr("name", name)
            .with_attr("value", value)
            .with_attr("autocomplete", "off")
    };
    let create_select = |name, options: &[(&str, &str)]| {
        create_element("select").with_attr("name", name).with_children(options.iter().map(
            |&(value, text)| {
                let option = create_element("option").with_attr("value", value).with_text(text);
                if query.get(name) == Some(value) {
                    option.with_attr("selected", "")
                } else {
                    option
                }
            },
        ))
    };
    let names = Kind::IN_ANY_MODEL.iter().map(|kind| kind.info().name);
    let names = has_program.then_some(AlgorithmSpec::PROGRAM).into_iter().chain(names);
    let algorithms: Vec<_> = names.map(|name| (name, get_algorithm_title(name))).collect();
    let comparison_options = [&[("", "none")], &algorithms[..]].concat();
    let id_count = query.get("ids").map(|ids| ids.split(',').count().to_string());
    let (has_ids, size) =
        (id_count.is_some(), id_count.as_deref().or(query.get("nodes")).unwrap_or("5"));
    let size = create_element("input")
        .with_id("size")
        .with_attr("type", "number")
        .with_attr("value", size);
    // An anonymous ring has a size but no IDs.
    let size = if has_ids { size } else { size.with_attr("name", "nodes") };
    let visible_fields = ["algorithm", "nodes", "ids", "elect", "initiators", "wake"];
    let hidden_fields = Query::iter_flag_names()
        .filter(|name| !visible_fields.contains(name) && query.get(name).is_some());
    let create_order_button = |(value, text): (&str, &str)| {
        let button = create_element("button")
            .with_attr("name", "order")
            .with_attr("value", value)
            .with_text(text);
        let is_unknown =
            value != "random" && query.get("algorithm") == Some(AlgorithmSpec::PROGRAM);
        if is_unknown { button.with_attr("disabled", "") } else { button }
    };
    let orders =
        [("random", "Shuffle"), ("best", "Best"), ("worst", "Worst")].map(create_order_button);
    create_element("form")
        .with_attr("action", "/")
        .with_children([
            // Enter activates a form's first button, which must not be Shuffle.
            create_element("button").with_attr("hidden", ""),
            create_field("Algorithm", create_select("algorithm", &algorithms)),
            create_field(
                "Nodes",
                size.with_attr("min", 1).with_attr("max", limits::PLAYGROUND_NODES),
            ),
            create_field(
                "Identities, clockwise",
                create_input("ids").with_attr("placeholder", "none"),
            )
            .with_class("wide"),
            create_element("div").with_children(orders),
            create_field("Elect", create_select("elect", &[("", "smallest"), ("max", "largest")])),
            create_field("Initiators", create_input("initiators").with_attr("placeholder", "all")),
            create_field(
                "Wake",
                create_input("wake").with_attr("placeholder", "all").with_attr(
                    "title",
                    "As in 5@0,8@3: these start at that round, and the rest on their first message",
                ),
            ),
            create_field("Compare with", create_select("beside", &comparison_options)),
        ])
        .with_children(hidden_fields.map(|name| create_input(name).with_attr("type", "hidden")))
}

/// Renders the current message count, with the theoretical counts for this ring and for all rings
/// of its size.
fn render_header(played: &Playback) -> Element {
    let Playback { outcome, expectation, choices, .. } = played;
    let mut parts = vec![create_element("h1").with_text(get_algorithm_title(outcome.algorithm))];
    let mut text = format!("Messages: {}", outcome.counts.messages);
    // A randomised algorithm has no upper bound on its message count.
    if let Some(range) =
        expectation.expected.messages.as_ref().filter(|range| *range.end() < u64::MAX)
    {
        let bar = create_element("progress")
            .with_attr("value", outcome.counts.messages)
            .with_attr("max", range.end());
        parts.push(bar.with_attr("aria-label", "Messages"));
        let bound = if range.start() == range.end() { "" } else { "at most " };
        text += &format!(" of {bound}{}", range.end());
    }
    if let Some(theory) = outcome.counts.theory {
        text += &format!(" ({})", format_theoretical_messages(theory, outcome.n));
    }
    parts.push(create_element("p").with_id("counts").with_text(text));
    let verdict = create_element("p").with_class("verdict");
    parts.push(match &outcome.leader {
        _ if !choices.is_empty() => verdict.with_text("Click a message to deliver it"),
        Some(leader) => verdict.with_text(format_args!("leader {leader}, verified")),
        None => {
            create_element("p").with_class("verdict failed").with_text(describe_failure(outcome))
        }
    });
    create_element("header").with_children(parts)
}

fn render_help() -> Element {
    let entries = [
        (
            "be the network",
            "Click a sleeping node to wake it, and a blue message to deliver it. \
          A pale message is behind another, or its receiver is not waiting on that side.",
        ),
        ("change the ring", "Type the identities, or drag one node onto another to swap them."),
        ("try another way", "Go back, or click the diagram. Then choose a different step."),
        (
            "hand it out",
            "The address holds the ring and every step. Save makes a page that needs no server.",
        ),
        (
            "keys",
            "Tab goes to the next choice, and Enter takes it. ← and → move by a step. \
          Shift with → plays a round. Home and End go to either end.",
        ),
    ];
    create_element("section")
        .with_child(create_element("h2").with_text("Using the playground"))
        .with_child(page::render_definition_list(
            entries.map(|(term, definition)| (term, definition.into())),
        ))
}
