//! The replay controls, and the legends of the ring and the space-time diagram.

use super::{Scene, ring, timeline::NodeStyle};
use crate::{
    format_count,
    html::{
        markup::{Element, Path, create_element},
        page,
    },
};

pub fn create_button(id: &'static str, text: &str, tooltip: &str) -> Element {
    create_element("button").with_id(id).with_attr("title", tooltip).with_text(text)
}

/// `player.js` binds each button's action by its element ID.
pub fn render_buttons(last_frame: usize) -> Element {
    let buttons = [
        ("first", "Start", "Back to the start (Home)"),
        ("hop-back", "« Hop", "Back one hop (Shift and left arrow)"),
        ("back", "‹ Step", "Back one step (left arrow)"),
        ("play", "Play", "Play or pause (space)"),
        ("forward", "Step ›", "On one step (right arrow)"),
        ("hop-forward", "Hop »", "On one hop (Shift and right arrow)"),
        ("last", "End", "On to the end (End)"),
    ];
    let slider = create_element("input")
        .with_id("scrub")
        .with_attr("type", "range")
        .with_attr("aria-label", "Step");
    create_element("nav")
        .with_children(buttons.map(|(id, text, tooltip)| create_button(id, text, tooltip)))
        .with_children([
            slider.with_attr("min", 0).with_attr("max", last_frame).with_attr("value", 0),
            create_element("span").with_id("position"),
            create_button("slower", "−", "Play more slowly (-)"),
            create_element("span").with_id("speed"),
            create_button("faster", "+", "Play faster (+)"),
        ])
}

pub fn render_help() -> Element {
    let entries = [
        ("step", "One node starts or takes one message, and does all that follows from it."),
        ("hop", "One unit of logical time: the length of the longest chain of messages so far."),
        (
            "critical path",
            "The longest chain, in which each message had to wait for the one before.",
        ),
        ("passive", "The node knows that it cannot win. It still passes messages on."),
        (
            "diagram",
            "Next is downwards, and the last row joins the first. A click goes to that step.",
        ),
        (
            "keys",
            "Space plays or pauses. ← and → move by a step, or by a hop with Shift. \
                  Home and End go to either end. + and − change the speed.",
        ),
    ];
    create_element("section")
        .with_child(create_element("h2").with_text("Reading the replay"))
        .with_child(page::render_definition_list(
            entries.map(|(term, definition)| (term, definition.into())),
        ))
}

/// The legend lists only the node styles that occur in `scene`.
pub fn render_ring_legend(scene: &Scene) -> Element {
    let is_used = |style| match style {
        NodeStyle::Failed | NodeStyle::Deadlocked => {
            style == scene.get_failure_style() && scene.failed.contains(&true)
        }
        _ => scene.timeline.steps.iter().any(|step| step.styles[1] == style),
    };
    let styles = [
        (NodeStyle::Active, "active"),
        (NodeStyle::Passive, "passive"),
        (NodeStyle::NotElected, "not elected"),
        (NodeStyle::Elected, "elected"),
        (NodeStyle::Failed, "failed"),
        (NodeStyle::Deadlocked, "deadlocked"),
    ];
    let entries = styles.into_iter().filter(|&(style, _)| is_used(style));
    let ranks = scene.labels.has_ranks().then(|| {
        create_element("span").with_text("#1 is the best identity; the table below has them all")
    });
    create_element("figcaption")
        .with_children(
            entries.map(|(style, name)| render_legend_entry(ring::render_node(style, 10.0), name)),
        )
        .with_children(ranks)
}

pub fn render_diagram_legend(scene: &Scene) -> Element {
    let timeline = &scene.timeline;
    let create_line = |class| {
        let mut line = Path::default();
        line.add_line([(-14.0, 0.0), (14.0, 0.0)]);
        line.into_element().with_class(class)
    };
    let mut cross = Path::default();
    cross.add_cross((0.0, 0.0), 7.0);
    let length = format_count(timeline.iter_critical_path().count(), "hop");
    let entries = [
        (true, create_line("sent"), "message".into()),
        (true, create_line("critical"), format!("critical path, {length}")),
        (true, create_line("life active"), "active".into()),
        (
            timeline.steps.iter().any(|step| step.has_drop_event()),
            cross.into_element().with_class("dropped"),
            "dropped".into(),
        ),
        (
            timeline.messages.iter().any(|message| message.received.is_none()),
            create_line("sent lost"),
            "not received".into(),
        ),
    ];
    let used_entries = entries.into_iter().filter(|(is_used, ..)| *is_used);
    create_element("figcaption")
        .with_children(used_entries.map(|(_, symbol, name)| render_legend_entry(symbol, &name)))
}

fn render_legend_entry(symbol: Element, name: &str) -> Element {
    let icon =
        create_element("svg").with_attr("viewBox", "-15 -15 30 30").with_attr("aria-hidden", true);
    create_element("span").with_child(icon.with_child(symbol)).with_text(name)
}
