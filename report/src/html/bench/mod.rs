//! The HTML report of a benchmark: charts, statistics and notes. It uses no JavaScript.

mod chart;
mod chart_data;
mod legend;
mod scale;

use chart::Chart;
use chart_data::Plot;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ringleader_core::{algorithm::Kind, order::Order};
use ringleader_proto::format_nanos;

use super::{
    markup::{Element, create_element},
    page,
};
use crate::{
    bench::Results,
    format_count,
    shell::quote_word,
    text::{bench as text, links, run},
};

pub fn render_report(results: &Results) -> String {
    let title = text::format_heading(results);
    let verdict = if results.verified { "complete" } else { "the bench ended early" };
    let plots = chart_data::build_plots(&results.results, &results.curves);
    let description = describe_measurement(results);

    // The style sheet displays each chart's linear or logarithmic version according to this
    // checkbox.
    let checkbox = create_element("input").with_id("logarithmic").with_attr("type", "checkbox");
    let has_curves = plots.iter().any(|plot| plot.x_values.len() > 1);
    let checkbox = if has_curves { checkbox.with_attr("checked", "") } else { checkbox };
    let figures = plots.iter().flat_map(|plot| {
        [true, false].map(|logarithmic| render_figure(plot, logarithmic, &description))
    });
    let body = create_element("body")
        .with_child(page::render_header(&title, results.verified, verdict))
        .with_children(page::render_errors(&results.errors))
        .with_child(create_element("label").with_child(checkbox).with_text(" logarithmic axes"))
        .with_child(create_element("main").with_children(figures))
        .with_child(create_element("h2").with_text("Statistics"))
        .with_child(page::render_table(&text::build_statistics_table(&results.results)))
        .with_children(render_link_tables(results))
        .with_child(create_element("h2").with_text("Settings and notes"))
        .with_child(page::render_definition_list(
            list_settings(results)
                .chain(text::build_notes(results))
                .chain(list_theory_caveats(results)),
        ));
    page::render_document(&title, include_str!("bench.css"), body)
}

/// Renders the first chart as an SVG file. It plots time, or messages if the benchmark was
/// simulated.
pub fn render_svg(results: &Results) -> String {
    let rows: Vec<_> = results.results.iter().collect();
    let plot = chart_data::build_quantity_plots(&rows, &results.curves).remove(0);
    let logarithmic = plot.x_values.len() > 1 && !plot.by_delay;
    format!("{}\n", Chart::new(&plot, logarithmic).render_svg(&describe_measurement(results)))
}

/// Describes the measurement conditions, for each chart's `<desc>` element.
fn describe_measurement(results: &Results) -> String {
    let notes =
        text::build_notes(results).into_iter().map(|(label, note)| format!("{label}: {note}"));
    let parts: Vec<_> =
        [text::format_heading(results), format_command(results)].into_iter().chain(notes).collect();
    parts.join(". ")
}

/// Renders a table of critical-path time per link for each row with the largest ring size.
fn render_link_tables(results: &Results) -> Vec<Element> {
    let max_size = results.results.iter().map(|row| row.n).max();
    let mut parts = Vec::new();
    for row in results.results.iter().filter(|row| Some(row.n) == max_size) {
        let Some(table) = links::build_table(&row.links) else { continue };
        if parts.is_empty() {
            parts.push(create_element("h2").with_text("Where the time went"));
            parts.push(create_element("p").with_text(
                "An election lasts as long as its slowest chain of messages. Each table follows \
                 that chain on the first ring of a row, with the latencies of the prediction.",
            ));
        }
        let mut name = format!("{}, n = {}", run::get_algorithm_title(row.algorithm), row.n);
        name.extend(row.order.map(|order| format!(", {order} order")));
        name.extend((row.delay_ns > 0).then(|| format!(", delay {}", format_nanos(row.delay_ns))));
        parts.extend([create_element("h3").with_text(name), page::render_table(&table)]);
    }
    parts
}

fn render_figure(plot: &Plot, logarithmic: bool, description: &str) -> Element {
    let chart = Chart::new(plot, logarithmic);
    let svg = chart.render_svg(description);
    let axes = if logarithmic { "logarithmic" } else { "linear" };
    let name = format!("{}-{axes}.svg", chart.format_title().to_lowercase()).replace(',', "");
    let download_link =
        create_element("a").with_class("button").with_attr("download", name.replace(' ', "-"));
    let download_link =
        download_link.with_attr("href", encode_data_url(&svg)).with_text("Save as SVG");
    create_element("figure")
        .with_class(axes)
        .with_child(svg)
        .with_child(create_element("figcaption").with_child(download_link))
}

fn encode_data_url(svg: &Element) -> String {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'/').remove(b'=');
    format!("data:image/svg+xml,{}", utf8_percent_encode(&svg.to_string(), ESCAPED))
}

/// Formats the command line with shell quoting, so that it can be rerun.
fn format_command(results: &Results) -> String {
    let words = results.command.iter().skip(1).map(|word| quote_word(word));
    format!("launcher {}", words.collect::<Vec<_>>().join(" "))
}

fn list_settings(results: &Results) -> impl Iterator<Item = (&'static str, String)> {
    let warm_up = format_count(results.warm_up as usize, "untimed election");
    [
        ("command", format_command(results)),
        ("warm-up", format!("{warm_up} for each algorithm on each ring")),
    ]
    .into_iter()
}

/// Returns a note for each theoretical curve that is not exact.
fn list_theory_caveats(results: &Results) -> impl Iterator<Item = (&'static str, String)> {
    // A program is compared with every algorithm.
    let is_measured = |kind: &&Kind| {
        results.results.iter().any(|row| row.is_program() || row.algorithm == kind.info().name)
    };
    Kind::ALL.iter().filter(is_measured).filter_map(|kind| {
        let info = kind.info();
        let is_random = results.results.iter().any(|row| row.order == Some(Order::Random));
        let caveat = if info.depends_on_timing {
            "messages depend on timing, and its curve is the most that a ring can send"
        } else if info.mean.is_none() && is_random {
            "mean has no formula, and its curve is estimated from sampled rings"
        } else {
            return None;
        };
        Some(("theory", format!("{}'s {caveat}", info.title)))
    })
}

#[cfg(test)]
mod tests;
