//! The space-time diagram: a row for each node, hops from left to right, a line for each message.

use std::collections::BTreeMap;

use ringleader_proto::Side;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::{
    Scene,
    timeline::{Message, NodeStyle, Step},
};
use crate::html::markup::{Element, Path, Point, create_element, create_label};

const FONT_SIZE: f64 = 21.0;
const TOP_MARGIN: f64 = 8.0;
const AXIS_HEIGHT: f64 = 34.0;
const RIGHT_MARGIN: f64 = 26.0;
/// The width and height of the diagram when it is displayed beside the ring.
const FITTED_SIZE: Point = (680.0, 640.0);
/// The minimum row height and column width at which messages have labels.
const MIN_LABELLED_CELL_SIZE: f64 = 44.0;
/// Up to this ring size, the diagram keeps its message labels and scrolls if it is too wide.
const MAX_LABELLED_NODES: usize = 8;

/// `diagram.js` reads the serialised field names.
#[derive(Serialize)]
pub struct Diagram<'a> {
    /// The coordinates of hop 0 of the first node.
    origin: Point,
    #[serde(rename = "column")]
    column_width: f64,
    #[serde(rename = "row")]
    row_height: f64,
    #[serde(skip)]
    scene: &'a Scene<'a>,
}

impl<'a> Diagram<'a> {
    /// Creates a diagram that is scaled to `FITTED_SIZE`.
    pub fn new_fitted(scene: &'a Scene) -> Self {
        let mut diagram = Diagram::new_enlarged(scene);
        diagram.column_width =
            (FITTED_SIZE.0 - diagram.origin.0 - RIGHT_MARGIN) / diagram.compute_hop_span();
        if scene.ids.len() <= MAX_LABELLED_NODES {
            diagram.column_width = diagram.column_width.max(MIN_LABELLED_CELL_SIZE);
        }
        diagram.row_height =
            ((FITTED_SIZE.1 - TOP_MARGIN - AXIS_HEIGHT) / scene.ids.len() as f64).min(150.0);
        diagram.origin.1 = TOP_MARGIN + diagram.row_height / 2.0;
        diagram
    }

    /// Creates a diagram that is large enough to label every message.
    pub fn new_enlarged(scene: &'a Scene) -> Self {
        let left = scene.labels.compute_max_width().max(3) as f64 * 0.7 * FONT_SIZE + 18.0;
        Diagram {
            origin: (left, TOP_MARGIN + MIN_LABELLED_CELL_SIZE / 2.0),
            column_width: 1.5 * MIN_LABELLED_CELL_SIZE,
            row_height: MIN_LABELLED_CELL_SIZE,
            scene,
        }
    }

    pub fn has_message_labels(&self) -> bool {
        self.row_height.min(self.column_width) >= MIN_LABELLED_CELL_SIZE
    }

    /// Returns the length in hops, including a margin after the last hop for failures and lost
    /// messages.
    fn compute_hop_span(&self) -> f64 {
        let timeline = &self.scene.timeline;
        let has_lost_messages = timeline.messages.iter().any(|message| message.received.is_none());
        let tail = if has_lost_messages || self.scene.failed.contains(&true) { 0.6 } else { 0.0 };
        (f64::from(timeline.count_hops()) + tail).max(1.0)
    }

    fn compute_point(&self, hop: f64, row: f64) -> Point {
        (self.origin.0 + hop * self.column_width, self.origin.1 + row * self.row_height)
    }

    fn locate_step(&self, index: usize) -> Point {
        let step = &self.scene.timeline.steps[index];
        self.compute_point(step.hop.into(), step.node as f64)
    }

    /// Returns the bottom right corner of the area that contains the rows.
    fn compute_corner(&self) -> Point {
        self.compute_point(self.compute_hop_span(), self.scene.ids.len() as f64 - 0.5)
    }

    pub fn compute_width(&self) -> f64 {
        self.compute_corner().0 + RIGHT_MARGIN
    }

    /// Returns the scale factor of markers and stroke widths, from 0.5 to 1.
    fn compute_scale_factor(&self) -> f64 {
        (self.row_height.min(2.0 * self.column_width) / MIN_LABELLED_CELL_SIZE).clamp(0.5, 1.0)
    }

    /// In a dense diagram, arrowheads and dots would obscure the lines.
    fn has_details(&self) -> bool {
        self.compute_scale_factor() > 0.6
    }

    pub fn render_svg(&self) -> Element {
        let (width, height) = (self.compute_width(), self.compute_corner().1 + AXIS_HEIGHT);
        create_element("svg")
            .with_class("diagram")
            .with_attr("viewBox", format_args!("0 0 {width:.0} {height:.0}"))
            .with_attr(
                "style",
                format_args!("--weight: {:.2}; --width: {width:.0}", self.compute_scale_factor()),
            )
            .with_attr("role", "img")
            .with_attr("aria-label", "Space-time diagram")
            .with_children(self.render_axes())
            .with_children(self.render_lifelines())
            .with_children(self.render_messages())
            .with_children(self.render_markers())
            .with_children(self.has_message_labels().then(|| self.render_message_labels()))
            .with_child(self.render_row_labels())
    }

    /// Renders the elements that `diagram.js` moves: an overlay on later steps, and a circle around
    /// the current step.
    pub fn render_cursor(&self) -> [Element; 2] {
        let overlay = [("y", 0.0), ("width", 0.0), ("height", self.compute_corner().1 + 4.0)];
        let highlight = [("r", 6.0 + 9.0 * self.compute_scale_factor())];
        [
            create_element("rect").with_id("future").with_lengths(overlay),
            create_element("circle").with_id("spot").with_lengths(highlight),
        ]
    }

    fn render_axes(&self) -> [Element; 2] {
        let (mut grid, bottom) = (Path::default(), self.compute_corner().1);
        let mut hops = create_element("g").with_class("hops");
        for hop in
            (0..=self.scene.timeline.count_hops()).step_by(choose_stride(self.column_width, 44.0))
        {
            let (x, _) = self.compute_point(hop.into(), 0.0);
            grid.add_line([(x, TOP_MARGIN), (x, bottom)]);
            hops = hops.with_child(create_label((x, bottom + FONT_SIZE), FONT_SIZE, hop));
        }
        [grid.into_element().with_class("grid"), hops]
    }

    /// Row labels remain visible when the diagram scrolls, so they need an opaque background.
    fn render_row_labels(&self) -> Element {
        let bottom = self.compute_corner().1;
        // If only a subset of the rows can be labelled, it includes the leader's row.
        let label_stride = (FONT_SIZE / self.row_height).ceil() as usize;
        let leader =
            self.scene.timeline.steps.iter().find(|step| step.styles[1] == NodeStyle::Elected);
        let labelled_nodes = (leader.map_or(0, |step| step.node) % label_stride
            ..self.scene.ids.len())
            .step_by(label_stride);
        let x = self.origin.0 - 16.0;
        let names = labelled_nodes.map(|node| {
            create_label(
                (x, self.compute_point(0.0, node as f64).1),
                FONT_SIZE,
                &self.scene.labels.nodes[node],
            )
        });
        let unit = create_label((x, bottom + FONT_SIZE), FONT_SIZE, "hop").with_class("unit");
        let background = create_element("rect")
            .with_lengths([("width", x + 4.0), ("height", bottom + AXIS_HEIGHT)]);
        create_element("g")
            .with_class("rows")
            .with_child(background)
            .with_children(names)
            .with_child(unit)
    }

    /// Each segment of a node's row has the node's style at that hop.
    fn render_lifelines(&self) -> impl Iterator<Item = Element> {
        let mut changes = vec![vec![(0.0, NodeStyle::Asleep)]; self.scene.ids.len()];
        for step in self.scene.timeline.steps.iter().filter(|step| step.styles[0] != step.styles[1])
        {
            changes[step.node].push((step.hop.into(), step.styles[1]));
        }
        let styles = [
            NodeStyle::Asleep,
            NodeStyle::NotElected,
            NodeStyle::Passive,
            NodeStyle::Active,
            NodeStyle::Elected,
        ];
        styles.into_iter().map(move |style| {
            let mut path = Path::default();
            for (node, node_changes) in changes.iter().enumerate() {
                let ends = node_changes
                    .iter()
                    .skip(1)
                    .map(|&(hop, _)| hop)
                    .chain([self.compute_end_hop(node)]);
                for (&(from, _), to) in node_changes
                    .iter()
                    .zip(ends)
                    .filter(|((_, segment_style), _)| *segment_style == style)
                {
                    path.add_line([from, to].map(|hop| self.compute_point(hop, node as f64)));
                }
            }
            path.into_element().with_class(format_args!("life {}", <&str>::from(style)))
        })
    }

    /// Returns the hop at which the row of `node` ends. The time of a failure is unknown, so it is
    /// drawn half a hop after the node's last step.
    fn compute_end_hop(&self, node: usize) -> f64 {
        if !self.scene.failed[node] {
            return self.compute_hop_span();
        }
        let last = self.scene.timeline.steps.iter().rfind(|step| step.node == node);
        last.map_or(0.0, |step| f64::from(step.hop) + 0.5)
    }

    /// Returns the line segments of `message`. Between the last row and the first, the line wraps
    /// around the diagram's edges. The line of an undelivered message ends halfway.
    pub fn route_message(&self, message: &Message) -> Vec<[Point; 2]> {
        let (from, row_count) = (self.locate_step(message.sent), self.scene.ids.len());
        let node = self.scene.timeline.steps[message.sent].node;
        let half_row =
            if message.to == Side::Next { self.row_height / 2.0 } else { -self.row_height / 2.0 };
        let Some(to) = message.received.map(|step| self.locate_step(step)) else {
            return vec![[from, (from.0 + self.column_width / 2.0, from.1 + half_row)]];
        };
        if node != if message.to == Side::Next { row_count - 1 } else { 0 } {
            return vec![[from, to]];
        }
        let middle = from.0.midpoint(to.0);
        vec![[from, (middle, from.1 + half_row)], [(middle, to.1 - half_row), to]]
    }

    fn render_messages(&self) -> [Element; 5] {
        let [mut plain, mut lost, mut critical, mut heads, mut critical_heads] = Default::default();
        for message in &self.scene.timeline.messages {
            let (lines, arrowheads, size): (&mut Path, &mut Path, _) = match message {
                Message { critical: true, .. } => (&mut critical, &mut critical_heads, 17.0),
                Message { received: None, .. } => (&mut lost, &mut heads, 0.0),
                _ => (&mut plain, &mut heads, 12.0),
            };
            let route = self.route_message(message);
            route.iter().for_each(|&segment| lines.add_line(segment));
            if let Some(&[tail, tip]) = route.last().filter(|_| size > 0.0 && self.has_details()) {
                arrowheads.add_arrowhead(tail, tip, size * self.compute_scale_factor());
            }
        }
        [
            plain.into_element().with_class("sent"),
            lost.into_element().with_class("sent lost"),
            heads.into_element().with_class("heads"),
            critical.into_element().with_class("critical"),
            critical_heads.into_element().with_class("heads critical"),
        ]
    }

    fn render_markers(&self) -> [Element; 4] {
        let [mut dots, mut drops, mut stars, mut failures]: [Path; 4] = Default::default();
        for (index, step) in self.scene.timeline.steps.iter().enumerate() {
            let point = self.locate_step(index);
            match step.styles {
                [before, after] if before == after && step.has_drop_event() => {
                    drops.add_cross(point, 7.0 * self.compute_scale_factor());
                }
                [before, after] if before == after => {}
                [_, NodeStyle::Elected] => stars.add_star(point, 17.0, 12, 0.75),
                [_, NodeStyle::NotElected] if self.has_details() => {
                    dots.add_star(point, 7.0 * self.compute_scale_factor(), 6, 1.0)
                }
                _ => {}
            }
        }
        for node in (0..self.scene.ids.len()).filter(|&node| self.scene.failed[node]) {
            failures.add_cross(self.compute_point(self.compute_end_hop(node), node as f64), 11.0);
        }
        [(dots, "decided"), (drops, "dropped"), (stars, "star"), (failures, "failure")]
            .map(|(path, class)| path.into_element().with_class(class))
    }

    /// Each label is near the start of its line, because lines cross in the middle.
    fn render_message_labels(&self) -> Element {
        let timeline = &self.scene.timeline;
        // Messages with the same endpoints share a label.
        let mut lines: BTreeMap<_, (&Message, usize)> = BTreeMap::new();
        for message in &timeline.messages {
            let Step { node, hop, .. } = timeline.steps[message.sent];
            let arrival = message.received.map(|step| timeline.steps[step].hop);
            let line = (node, hop, message.to == Side::Next, arrival);
            lines.entry(line).or_insert((message, 0)).1 += 1;
        }
        let labels = lines.into_values().map(|(first, count)| {
            let [from, to] = self.route_message(first)[0];
            let fraction = 0.3 * self.row_height / (to.1 - from.1).abs();
            let point = (from.0 + fraction * (to.0 - from.0), from.1 + fraction * (to.1 - from.1));
            let mut text = self.scene.labels.format_message(first.text, first.label);
            text.extend((count > 1).then(|| format!(" +{}", count - 1)));
            let size =
                (1.5 * self.column_width / text.width().max(1) as f64).min(self.row_height / 3.2);
            create_label(point, size.min(FONT_SIZE), text)
        });
        create_element("g").with_class("labels").with_children(labels)
    }
}

/// Returns the first of 1, 2, 5, 10, 20, ... that puts labels at least `min_spacing` apart.
fn choose_stride(unit: f64, min_spacing: f64) -> usize {
    let mut strides = (0..9).flat_map(|power| [1, 2, 5].map(|digit| digit * 10usize.pow(power)));
    strides.find(|&stride| stride as f64 * unit >= min_spacing).unwrap_or(usize::MAX)
}
