//! Components common to all HTML output: the document, its header, tables and definition lists.

use super::markup::{Element, create_element};
use crate::table::{Align, Table};

/// This Content Security Policy blocks all network requests.
const CONTENT_SECURITY_POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Additional directives that allow the playground to send requests to its own origin.
const SAME_ORIGIN_DIRECTIVES: &str = "; connect-src 'self'; frame-src 'self'; form-action 'self'";

pub fn render_document(title: &str, style: &'static str, body: Element) -> String {
    render_with_policy(CONTENT_SECURITY_POLICY, title, &[style], body)
}

/// Like [`render_document`], but the document may send requests to its own origin.
pub fn render_served_document(title: &str, styles: &[&'static str], body: Element) -> String {
    let policy = format!("{CONTENT_SECURITY_POLICY}{SAME_ORIGIN_DIRECTIVES}");
    render_with_policy(&policy, title, styles, body)
}

fn render_with_policy(policy: &str, title: &str, styles: &[&'static str], body: Element) -> String {
    let style = create_element("style").with_code(include_str!("page.css"));
    let create_meta = || create_element("meta");
    let head = create_element("head").with_children([
        create_meta().with_attr("charset", "utf-8"),
        create_meta()
            .with_attr("http-equiv", "Content-Security-Policy")
            .with_attr("content", policy),
        create_meta()
            .with_attr("name", "viewport")
            .with_attr("content", "width=device-width, initial-scale=1"),
        create_element("title").with_text(title),
        // An empty icon prevents the browser from requesting `/favicon.ico`.
        create_element("link").with_attr("rel", "icon").with_attr("href", "data:,"),
        styles.iter().copied().fold(style, Element::with_code),
    ]);
    let footer = create_element("footer")
        .with_text(format_args!("Ringleader {}", env!("CARGO_PKG_VERSION")));
    let html = create_element("html")
        .with_attr("lang", "en")
        .with_child(head)
        .with_child(body.with_child(footer));
    format!("<!doctype html>\n{html}\n")
}

/// Renders `title` and `verdict`. The verdict is styled as a failure unless `verified` is true.
pub fn render_header(title: &str, verified: bool, verdict: &str) -> Element {
    let class = if verified { "verdict" } else { "verdict failed" };
    create_element("header").with_children([
        create_element("h1").with_text(title),
        create_element("p").with_class(class).with_text(verdict),
    ])
}

pub fn render_errors(errors: &[String]) -> impl Iterator<Item = Element> {
    errors.iter().map(|error| create_element("p").with_class("error").with_text(error))
}

pub fn render_notice(text: impl std::fmt::Display) -> Element {
    create_element("p").with_class("notice").with_text(text)
}

pub fn render_table(table: &Table) -> Element {
    let render_row = |cell_tag: &'static str, texts: &Vec<String>| {
        create_element("tr").with_children(texts.iter().zip(&table.alignments).map(
            |(text, align)| {
                let cell = create_element(cell_tag).with_text(text);
                if *align == Align::Right { cell.with_class("number") } else { cell }
            },
        ))
    };
    let rows = create_element("table").with_children([
        create_element("thead")
            .with_children(table.rows.first().map(|headings| render_row("th", headings))),
        create_element("tbody")
            .with_children(table.rows.iter().skip(1).map(|cells| render_row("td", cells))),
    ]);
    let footer = table.footer.iter().map(|footer| create_element("p").with_text(footer));
    create_element("div").with_class("table").with_child(rows).with_children(footer)
}

pub fn render_definition_list(
    entries: impl IntoIterator<Item = (&'static str, String)>,
) -> Element {
    let render_entry = |(label, value)| {
        [create_element("dt").with_text(label), create_element("dd").with_text(value)]
    };
    create_element("dl").with_children(entries.into_iter().flat_map(render_entry))
}
