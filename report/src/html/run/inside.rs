//! The panel that displays the nodes' internal state. `inside.js` updates it at each step.

use ringleader_core::algorithm::Kind;

use super::Scene;
use crate::html::markup::{Element, create_element};

/// `kind` is `None` for a user's program, whose panel has variables and printed output but no
/// pseudo-code.
pub fn render_panel(scene: &Scene, kind: Option<Kind>) -> Element {
    let code = kind.map(|kind| {
        let lines = kind.parse_pseudo_code().map(|(_, text)| {
            let depth = (text.len() - text.trim_start().len()) / 2;
            let line = create_element("li").with_attr("style", format_args!("--depth: {depth}"));
            if depth == 0 { line.with_class("heading") } else { line }.with_text(text.trim_start())
        });
        create_element("ol")
            .with_id("code")
            .with_attr("aria-label", "Pseudo-code")
            .with_children(lines)
    });
    let has_variables = scene.timeline.steps.iter().any(|step| step.variables.is_some());
    let hint = (kind.is_none() && !has_variables).then(|| {
        create_element("p")
            .with_text("A program can show its variables here. In Python: show(phase=2).")
    });
    create_element("aside").with_id("inside").with_children(code).with_children(hint).with_children(
        [
            create_element("pre")
                .with_id("printed")
                .with_attr("aria-label", "What the program prints"),
            create_element("div").with_id("variables"),
        ],
    )
}
