//! Renders a plot as SVG. It uses no style sheet, so the exported file matches the HTML report.

use ringleader_proto::format_nanos;

use super::{
    chart_data::{DataPoint, Line, Plot, Quantity},
    legend::{self, DASHED, DOTTED, FONT_SIZE, GREY, render_marker, select_colour, stroke_path},
    scale::Scale,
};
use crate::{
    format_mean,
    html::markup::{Element, Path, Point, create_element, create_label},
};

const SMALL_FONT_SIZE: f64 = 13.0;
/// The bounds of the plot area.
const LEFT: f64 = 84.0;
const RIGHT: f64 = 622.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = 370.0;

pub struct Chart<'a> {
    plot: &'a Plot,
    /// `None` if there is only one x-value. The lines are then drawn side by side.
    x: Option<Scale>,
    y: Scale,
}

impl<'a> Chart<'a> {
    pub fn new(plot: &'a Plot, logarithmic: bool) -> Self {
        let values = plot.lines.iter().flat_map(|line| {
            let curves =
                line.reference_curves.iter().flat_map(|(_, curve)| curve).chain(&line.theory);
            let bars =
                line.points.iter().flat_map(|point| [Some(point.range), point.interval]).flatten();
            bars.flatten().chain(curves.map(|&(_, value)| value))
        });
        // A logarithmic axis cannot represent a delay of zero.
        let x = (plot.x_values.len() > 1)
            .then(|| Scale::from_sizes(&plot.x_values, logarithmic && plot.x_values[0] > 0));
        Chart { plot, x, y: Scale::from_values(values, logarithmic) }
    }

    pub fn format_title(&self) -> String {
        let quantity = match self.plot.quantity {
            Quantity::Time => "Election time",
            Quantity::Messages => "Messages",
            Quantity::Hops => "Hops",
        };
        self.plot.order.map_or(quantity.into(), |order| format!("{quantity}, {order} order"))
    }

    /// `description` states the measurement conditions, and is embedded as `<desc>`.
    pub fn render_svg(&self, description: &str) -> Element {
        let (legend, height) =
            legend::render_legend(self.plot, (LEFT, BOTTOM + 70.0), RIGHT - LEFT);
        let names = self.plot.lines[0].reference_curves.iter().filter(|_| self.x.is_some());
        let margin =
            names.map(|(name, _)| name.len() as f64 * 0.5 * SMALL_FONT_SIZE).fold(18.0, f64::max);
        let width = RIGHT + margin;
        let size = [("width", width), ("height", height)];
        create_element("svg")
            .with_attr("xmlns", "http://www.w3.org/2000/svg")
            .with_attr("viewBox", format_args!("0 0 {width} {height}"))
            .with_lengths(size)
            .with_attr("font-family", "Helvetica, Arial, sans-serif")
            .with_attr("text-anchor", "middle")
            .with_attr("role", "img")
            .with_child(create_element("title").with_text(self.format_title()))
            .with_child(create_element("desc").with_text(description))
            .with_child(create_element("rect").with_lengths(size).with_attr("fill", "white"))
            .with_child(
                create_label((LEFT.midpoint(RIGHT), 18.0), 17.0, self.format_title())
                    .with_attr("font-weight", "bold"),
            )
            .with_children(self.render_axes())
            .with_children(
                self.plot
                    .lines
                    .iter()
                    .enumerate()
                    .map(|(index, line)| self.render_line(index, line)),
            )
            .with_child(legend)
    }

    fn is_time(&self) -> bool {
        self.plot.quantity == Quantity::Time
    }

    fn format_x_value(&self, value: f64) -> String {
        if self.plot.by_delay { format_time_tick(value) } else { value.to_string() }
    }

    fn compute_y(&self, value: f64) -> f64 {
        BOTTOM - self.y.normalize_value(value) * (BOTTOM - TOP)
    }

    fn compute_point(&self, line_index: usize, x_value: usize, value: f64) -> Point {
        let (slot, line_count) = (line_index as f64 + 0.5, self.plot.lines.len() as f64);
        // Offset time series horizontally, so that their whiskers do not overlap.
        let x_offset = if self.is_time() { 3.5 * (slot - line_count / 2.0) } else { 0.0 };
        let x = self.x.as_ref().map_or(compute_x(slot / line_count), |x| {
            compute_x(x.normalize_value(x_value as f64)) + x_offset
        });
        (x, self.compute_y(value))
    }

    fn render_axes(&self) -> [Element; 3] {
        let (mut grid, mut frame, mut labels) =
            (Path::default(), Path::default(), create_element("g"));
        frame.add_line([(LEFT, TOP), (LEFT, BOTTOM), (RIGHT, BOTTOM)]);
        for &tick in &self.y.ticks {
            let y = self.compute_y(tick);
            grid.add_line([(LEFT, y), (RIGHT, y)]);
            frame.add_line([(LEFT - 4.0, y), (LEFT, y)]);
            let text =
                if self.is_time() { format_time_tick(tick) } else { format_count_tick(tick) };
            labels = labels.with_child(
                create_label((LEFT - 8.0, y), FONT_SIZE, text).with_attr("text-anchor", "end"),
            );
        }
        let ticks = match &self.x {
            Some(x) => x.ticks.iter().map(|&tick| (x.normalize_value(tick), tick)).collect(),
            None => vec![(0.5, self.plot.x_values[0] as f64)],
        };
        for (fraction, x_value) in ticks {
            frame.add_line([(compute_x(fraction), BOTTOM), (compute_x(fraction), BOTTOM + 4.0)]);
            labels = labels.with_child(create_label(
                (compute_x(fraction), BOTTOM + 16.0),
                FONT_SIZE,
                self.format_x_value(x_value),
            ));
        }
        let y_title = match self.plot.quantity {
            Quantity::Time => "time (median)",
            Quantity::Messages => "messages (mean)",
            Quantity::Hops => "hops (mean)",
        };
        let x_title =
            if self.plot.by_delay { "delay added to each message" } else { "nodes in the ring, n" };
        let rotation = format!("translate(12 {}) rotate(-90)", TOP.midpoint(BOTTOM));
        let labels = labels
            .with_child(create_label((compute_x(0.5), BOTTOM + 40.0), FONT_SIZE, x_title))
            .with_child(
                create_label((0.0, 0.0), FONT_SIZE, y_title).with_attr("transform", rotation),
            );
        [stroke_path(grid, "#e2e2e2", 1.0), stroke_path(frame, "black", 1.0), labels]
    }

    fn render_line(&self, index: usize, line: &Line) -> Element {
        let colour = &*select_colour(index);
        let render_curve = |points: &[(usize, f64)], colour, dashes| {
            let mut path = Path::default();
            match points
                .iter()
                .map(|&(x_value, value)| self.compute_point(index, x_value, value))
                .collect::<Vec<_>>()[..]
            {
                [(x, y)] => path.add_line([(x - 26.0, y), (x + 26.0, y)]),
                ref points => path.add_line(points.iter().copied()),
            }
            // Two algorithms can have the same curve, so their dash patterns are offset.
            stroke_path(path, colour, 1.5)
                .with_attr("stroke-dasharray", dashes)
                .with_attr("stroke-dashoffset", 3 * index)
        };
        // Do not connect counts that have a theoretical curve: the line would obscure it.
        let mut polyline = Path::default();
        if self.is_time() || line.theory.is_empty() {
            polyline.add_line(
                line.points.iter().map(|point| self.compute_point(index, point.x, point.value)),
            );
        }
        let opacity = if self.is_time() { 0.6 } else { 1.0 };
        create_element("g")
            .with_children(
                line.reference_curves
                    .iter()
                    .map(|(_, reference)| render_curve(reference, GREY, DOTTED)),
            )
            .with_children(self.render_reference_labels(line))
            .with_child(
                render_curve(&line.theory, colour, DASHED).with_attr("stroke-opacity", opacity),
            )
            .with_child(stroke_path(polyline, colour, 2.0))
            .with_children(line.points.iter().map(|point| self.render_point(index, line, point)))
    }

    /// Each label is positioned at the end of its curve, or lower if it would overlap the previous
    /// label.
    fn render_reference_labels(&self, line: &Line) -> Vec<Element> {
        let ends =
            line.reference_curves.iter().filter_map(|(name, curve)| Some((name, *curve.last()?)));
        let mut ends: Vec<_> = ends
            .map(|(name, (x_value, value))| (name, self.compute_point(0, x_value, value)))
            .collect();
        ends.sort_by(|(_, left), (_, right)| left.1.total_cmp(&right.1));
        let mut min_y = TOP - SMALL_FONT_SIZE;
        let render_label = |(name, (x, y)): (_, Point)| {
            let x = if self.x.is_some() { x + 9.0 } else { x - 32.0 };
            let y = y.max(min_y);
            min_y = y + SMALL_FONT_SIZE + 1.0;
            let anchor = if self.x.is_some() { "start" } else { "end" };
            create_label((x, y), SMALL_FONT_SIZE, name)
                .with_attr("text-anchor", anchor)
                .with_attr("fill", GREY)
        };
        ends.into_iter().map(render_label).collect()
    }

    fn render_point(&self, index: usize, line: &Line, point: &DataPoint) -> Element {
        let DataPoint { x: x_value, value, range, interval } = *point;
        let locate_value = |value| self.compute_point(index, x_value, value);
        let (mut whisker, mut bar) = (Path::default(), Path::default());
        whisker.add_line(range.map(locate_value));
        for (x, y) in range.map(locate_value).into_iter().filter(|_| range[0] < range[1]) {
            whisker.add_line([(x - 3.5, y), (x + 3.5, y)]);
        }
        bar.add_line(interval.into_iter().flatten().map(locate_value));
        let value_text = if self.is_time() {
            use_micro_sign(format_nanos(value as u64))
        } else {
            format_mean(value)
        };
        let (x, y) = locate_value(value);
        let x_text = format!(
            "{} = {}",
            if self.plot.by_delay { "delay" } else { "n" },
            self.format_x_value(x_value as f64)
        );
        let value_label = create_label((x + 30.0, y), SMALL_FONT_SIZE, &value_text)
            .with_attr("text-anchor", "start");
        create_element("g")
            .with_child(
                create_element("title")
                    .with_text(format_args!("{}, {x_text}: {value_text}", line.name)),
            )
            .with_child(stroke_path(whisker, &select_colour(index), 1.2))
            .with_child(
                stroke_path(bar, &select_colour(index), 6.0).with_attr("stroke-opacity", 0.4),
            )
            .with_child(render_marker(index, (x, y)))
            .with_children(self.x.is_none().then_some(value_label))
    }
}

fn compute_x(fraction: f64) -> f64 {
    LEFT + fraction * (RIGHT - LEFT)
}

fn use_micro_sign(time: String) -> String {
    time.replace("us", "µs")
}

/// Formats a tick label without trailing zeros: `2 ms` instead of `2.00 ms`.
fn format_time_tick(ns: f64) -> String {
    let time = use_micro_sign(format_nanos(ns as u64));
    match time.split_once(' ').and_then(|(number, unit)| Some((number.parse::<f64>().ok()?, unit)))
    {
        Some((number, unit)) if number > 0.0 => format!("{number} {unit}"),
        _ => "0".into(),
    }
}

fn format_count_tick(count: f64) -> String {
    match count {
        1e6.. => format!("{}M", count / 1e6),
        1e3.. => format!("{}k", count / 1e3),
        _ => count.to_string(),
    }
}
