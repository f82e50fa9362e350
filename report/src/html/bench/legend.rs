//! The colours, markers and stroke styles of a chart, and its legend.

use super::chart_data::{MAX_LINES, Plot, Quantity};
use crate::html::markup::{Element, Path, Point, create_element, create_label};

/// One colour per built-in algorithm, and one for a program. The first seven are the
/// colour-blind-safe Okabe-Ito palette, without its yellow, which has too little contrast on white.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#000000", "#e69f00", "#56b4e9", "#882255"];
pub const GREY: &str = "#555555";
pub const DASHED: &str = "7 5";
pub const DOTTED: &str = "2 4";

pub const FONT_SIZE: f64 = 15.0;
const ROW_HEIGHT: f64 = 22.0;

/// Renders the legend in two columns: the lines, then the stroke styles. Also returns the
/// y-coordinate of its bottom edge.
pub fn render_legend(plot: &Plot, top_left: Point, width: f64) -> (Element, f64) {
    let lines = &plot.lines;
    let create_sample = |from: Point, width| {
        let mut path = Path::default();
        path.add_line([from, (-from.0, -from.1)]);
        stroke_path(path, GREY, width)
    };
    let create_dashed_sample =
        |dashes| create_sample((14.0, 0.0), 1.5).with_attr("stroke-dasharray", dashes);
    let (range_label, theory_label) = match plot.quantity {
        Quantity::Time => ("minimum to 95th percentile", "predicted from link latencies"),
        Quantity::Messages | Quantity::Hops => ("fewest to most", "theory"),
    };
    let iter_points = || lines.iter().flat_map(|line| &line.points);
    let strokes = [
        iter_points()
            .any(|point| point.range[0] < point.range[1])
            .then(|| (create_sample((0.0, 8.0), 1.2), range_label)),
        iter_points().any(|point| point.interval.is_some()).then(|| {
            (
                create_sample((0.0, 7.0), 6.0).with_attr("stroke-opacity", 0.4),
                "95% interval of the median",
            )
        }),
        lines
            .iter()
            .any(|line| !line.theory.is_empty())
            .then(|| (create_dashed_sample(DASHED), theory_label)),
        (!lines[0].reference_curves.is_empty())
            .then(|| (create_dashed_sample(DOTTED), "theory, as named")),
    ];
    let line_entries = lines
        .iter()
        .enumerate()
        .map(|(index, line)| (render_marker(index, (0.0, 0.0)), &*line.name));
    let slots = (0..lines.len()).chain(lines.len().next_multiple_of(2)..);
    let (mut legend, mut row) = (create_element("g").with_attr("text-anchor", "start"), 0.0);
    for (slot, (sample, name)) in slots.zip(line_entries.chain(strokes.into_iter().flatten())) {
        row = (slot / 2) as f64;
        let (x, y) =
            (top_left.0 + (slot % 2) as f64 * width / 2.0 + 14.0, top_left.1 + row * ROW_HEIGHT);
        let entry = create_element("g").with_attr("transform", format_args!("translate({x} {y})"));
        legend = legend.with_child(entry.with_child(sample).with_child(create_label(
            (22.0, 0.0),
            FONT_SIZE,
            name,
        )));
    }
    (legend, top_left.1 + (row + 1.0) * ROW_HEIGHT)
}

/// For an `index` beyond `COLOURS`, the hue advances by the golden angle, so colours stay unique.
pub fn select_colour(index: usize) -> String {
    let generate_colour = || format!("hsl({:.1}, 70%, 40%)", index as f64 * 137.508 % 360.0);
    COLOURS.get(index).map_or_else(generate_colour, |&colour| colour.into())
}

pub fn stroke_path(path: Path, colour: &str, width: f64) -> Element {
    path.into_element()
        .with_attr("fill", "none")
        .with_attr("stroke", colour)
        .with_attr("stroke-width", width)
}

/// Markers are unfilled, so that overlapping markers remain visible.
pub fn render_marker(index: usize, (x, y): Point) -> Element {
    let mut shape = Path::default();
    let scale_vertices = |vertices: &[Point]| -> Vec<_> {
        vertices.iter().map(|&(dx, dy)| (x + 5.0 * dx, y + 5.0 * dy)).collect()
    };
    // The shapes repeat, with a different offset in each cycle.
    match (index + index / MAX_LINES) % MAX_LINES {
        0 => shape.add_star((x, y), 5.0, 8, 1.0),
        1 => {
            shape.add_polygon(scale_vertices(&[(-1.0, -1.0), (1.0, -1.0), (1.0, 1.0), (-1.0, 1.0)]))
        }
        2 => shape.add_polygon(scale_vertices(&[(0.0, -1.3), (1.2, 0.8), (-1.2, 0.8)])),
        3 => shape.add_star((x, y), 6.5, 2, 1.0),
        4 => shape.add_cross((x, y), 4.5),
        _ => shape.add_polygon(scale_vertices(&[(0.0, 1.3), (1.2, -0.8), (-1.2, -0.8)])),
    }
    stroke_path(shape, &select_colour(index), 2.0)
}
