//! The ring and the space-time diagram side by side, shared by the HTML report and the playground.

use ringleader_core::algorithm::Kind;
use ringleader_proto::Side;

use super::{controls, diagram::Diagram, inside, replay::Replay, ring, scene::Scene};
use crate::html::markup::{self, Element, create_element};

/// The scripts that draw one frame. The HTML report and the playground each add their own controls.
pub const VIEW_SCRIPTS: &str = concat!(
    "\"use strict\";\n",
    include_str!("ring.js"),
    include_str!("diagram.js"),
    include_str!("inside.js"),
);

/// Renders both figures and embeds the replay data that the scripts read.
pub fn render_stage(scene: &Scene) -> Element {
    let kind = scene.outcome.algorithm.parse::<Kind>().ok();
    let two_way = kind.is_some_and(|kind| kind.info().is_bidirectional)
        || scene.timeline.messages.iter().any(|message| message.to == Side::Prev);
    let (ring, diagram) =
        (ring::Geometry::new(scene.ids.len(), two_way), Diagram::new_fitted(scene));
    let render_figure = |svg, legend| create_element("figure").with_child(svg).with_child(legend);
    create_element("div").with_class("stage").with_children([
        render_figure(
            ring.render_svg(&scene.ids, &scene.labels),
            controls::render_ring_legend(scene),
        ),
        create_element("p").with_id("sentence").with_text("The replay needs JavaScript."),
        inside::render_panel(scene, kind),
        render_figure(
            create_element("div").with_id("scroller").with_child(
                diagram.render_svg().with_id("diagram").with_children(diagram.render_cursor()),
            ),
            controls::render_diagram_legend(scene),
        ),
        markup::embed_json(&Replay::new(scene, &ring, &diagram)).with_id("replay"),
    ])
}
