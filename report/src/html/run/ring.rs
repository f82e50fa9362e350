//! The SVG of the ring's nodes and links. `ring.js` draws and animates the messages.

use std::f64::consts::{FRAC_PI_2, TAU};

use ringleader_proto::{Id, Side};
use serde::Serialize;

use super::{labels::Labels, timeline::NodeStyle};
use crate::html::markup::{
    Element, Path, create_element, create_label, offset_point, round_length,
};

/// Up to this ring size, messages are drawn on the links. On a larger ring they are drawn beside
/// the nodes.
const MAX_ON_LINK_NODES: usize = 8;
const CENTRE: (f64, f64) = (0.0, 0.0);

/// Lengths in an 800 by 800 view box with the origin at its centre. `ring.js` reads the serialised
/// field names.
#[derive(Serialize)]
pub struct Geometry {
    #[serde(rename = "nodes")]
    node_count: usize,
    radius: f64,
    node_radius: f64,
    /// The radii at which messages travel to `prev` and to `next`.
    lanes: [f64; 2],
    on_links: bool,
    message_height: f64,
    #[serde(skip)]
    two_way: bool,
}

impl Geometry {
    pub fn new(node_count: usize, two_way: bool) -> Self {
        let on_links = node_count <= MAX_ON_LINK_NODES;
        let radius = match node_count {
            ..=MAX_ON_LINK_NODES if two_way => 300.0,
            ..=MAX_ON_LINK_NODES => 315.0,
            9..=24 => 290.0,
            25..=48 => 320.0,
            _ => 342.0,
        };
        let spacing = TAU * radius / node_count as f64;
        let node_radius = match node_count {
            ..=MAX_ON_LINK_NODES => (0.19 * spacing).min(56.0),
            9..=32 => (0.34 * spacing).min(36.0),
            _ => 0.45 * spacing,
        };
        let message_height = if on_links { 46.0 } else { (0.8 * spacing).min(36.0) };
        let lane_offset = match (on_links, two_way) {
            (true, true) => message_height / 2.0 + 2.0,
            (true, false) => 0.0,
            (false, _) => node_radius + 0.9 * message_height,
        };
        let lanes = [radius - lane_offset, radius + lane_offset];
        Geometry { node_count, radius, node_radius, lanes, on_links, message_height, two_way }
    }

    /// The first node is at the top, and `next` is clockwise.
    fn compute_angle(&self, position: f64) -> f64 {
        TAU * position / self.node_count as f64 - FRAC_PI_2
    }

    pub fn render_svg(&self, ids: &[Id], labels: &Labels) -> Element {
        let max_label_width = labels.compute_max_width() as f64;
        let font_scale =
            (2.75 / max_label_width).min(if self.node_radius > 20.0 { 0.95 } else { 1.2 });
        let nodes = ids.iter().zip(&labels.nodes).enumerate().map(|(position, (id, name))| {
            let (x, y) = offset_point(CENTRE, self.compute_angle(position as f64), self.radius);
            render_node(NodeStyle::Asleep, self.node_radius)
                .with_child(create_label(CENTRE, font_scale * self.node_radius, name))
                .with_attr(
                    "transform",
                    format_args!("translate({} {})", round_length(x), round_length(y)),
                )
                .with_child(create_element("title").with_text(format_args!("node {id}")))
        });
        let sides = if self.two_way { &Side::BOTH[..] } else { &[Side::Next] };
        create_element("svg")
            .with_id("ring")
            .with_attr("viewBox", "-400 -400 800 800")
            .with_attr("role", "img")
            .with_attr("aria-label", "The ring, with next clockwise")
            .with_children(sides.iter().flat_map(|&side| self.render_links(side)))
            .with_child(create_element("g").with_id("nodes").with_children(nodes))
            .with_child(create_label((0.0, -28.0), 44.0, "").with_id("hop"))
            .with_child(create_label((0.0, 18.0), 27.0, "").with_id("sent"))
            .with_child(create_label((0.0, 52.0), 27.0, "").with_id("in-flight"))
            .with_child(create_element("g").with_id("captions"))
            .with_child(create_element("g").with_id("messages"))
    }

    /// Renders the links in the direction `to` as one circle, with an arrowhead per link.
    fn render_links(&self, to: Side) -> [Element; 2] {
        let radius = if self.on_links { self.lanes[to] } else { self.radius };
        let direction = if to == Side::Next { 1.0 } else { -1.0 };
        let gap = TAU * radius / self.node_count as f64 - 2.0 * self.node_radius;
        let size = (gap / 2.5).min(22.0);
        let mut heads = Path::default();
        for position in 0..self.node_count {
            let compute_angle_before =
                |length| self.compute_angle(position as f64) - direction * length / radius;
            let [tail, tip] = [self.node_radius + size, self.node_radius]
                .map(|length| offset_point(CENTRE, compute_angle_before(length), radius));
            heads.add_arrowhead(tail, tip, size);
        }
        [
            create_element("circle").with_class("link").with_lengths([("r", radius)]),
            heads.into_element().with_class("link-heads"),
        ]
    }
}

/// Renders the shapes of every style. The style sheet displays those that match the node's class.
pub fn render_node(style: NodeStyle, radius: f64) -> Element {
    let (mut star, mut cross) = (Path::default(), Path::default());
    star.add_star(CENTRE, 1.32 * radius, 12, 0.8);
    cross.add_cross(CENTRE, 0.9 * radius);
    create_element("g")
        .with_class(format_args!("node {}", <&str>::from(style)))
        .with_lengths([("stroke-width", (radius / 12.0).max(1.3))])
        .with_child(
            create_element("circle")
                .with_class("halo")
                .with_lengths([("r", radius + (radius / 3.0).max(9.0))]),
        )
        .with_child(
            create_element("circle")
                .with_class("body")
                .with_lengths([("r", radius), ("pathLength", 24.0)]),
        )
        .with_child(
            cross.into_element().with_class("cross").with_lengths([("stroke-width", radius / 3.5)]),
        )
        .with_child(star.into_element().with_class("seal"))
}
