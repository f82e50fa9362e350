//! HTML and SVG element builders. All text is escaped on insertion, which prevents markup
//! injection.

use std::fmt::{self, Display, Write};

use ringleader_proto::escape_unprintable;
use serde::Serialize;

/// HTML elements that take no closing tag.
const VOID_ELEMENTS: [&str; 3] = ["input", "link", "meta"];

#[derive(Clone)]
#[must_use]
pub struct Element {
    name: &'static str,
    attributes: String,
    content: String,
}

pub fn create_element(name: &'static str) -> Element {
    Element { name, attributes: String::new(), content: String::new() }
}

impl Element {
    pub fn with_attr(mut self, name: &'static str, value: impl Display) -> Self {
        _ = write!(self.attributes, r#" {name}="{}""#, escape_markup(value));
        self
    }

    pub fn with_class(self, class: impl Display) -> Self {
        self.with_attr("class", class)
    }

    pub fn with_id(self, id: &'static str) -> Self {
        self.with_attr("id", id)
    }

    /// Sets numeric attributes, such as coordinates and lengths, rounded to one decimal place.
    pub fn with_lengths<const N: usize>(self, values: [(&'static str, f64); N]) -> Self {
        values
            .into_iter()
            .fold(self, |element, (name, value)| element.with_attr(name, round_length(value)))
    }

    pub fn with_text(mut self, text: impl Display) -> Self {
        self.content += &escape_markup(text);
        self
    }

    pub fn with_child(mut self, child: Element) -> Self {
        _ = write!(self.content, "{child}");
        self
    }

    pub fn with_children(self, children: impl IntoIterator<Item = Element>) -> Self {
        children.into_iter().fold(self, Element::with_child)
    }

    /// Appends a style sheet or script without escaping. `'static` restricts `code` to compile-time
    /// constants.
    pub fn with_code(mut self, code: &'static str) -> Self {
        self.content += code;
        self
    }
}

/// Embeds `value` as JSON in a `<script>` element. `<` is escaped, so the data cannot close the
/// element or open a comment.
pub fn embed_json(value: &impl Serialize) -> Element {
    let json = serde_json::to_string(value).expect("plain data always serialises");
    let content = json.replace('<', "\\u003c");
    Element { content, ..create_element("script") }.with_attr("type", "application/json")
}

impl Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Element { name, attributes, content } = self;
        write!(f, "<{name}{attributes}>")?;
        if VOID_ELEMENTS.contains(name) { Ok(()) } else { write!(f, "{content}</{name}>") }
    }
}

/// Like [`escape_unprintable`], but also escapes U+FFFE and U+FFFF, which XML forbids.
pub fn escape_for_xml(text: &str) -> String {
    escape_unprintable(text).replace('\u{fffe}', r"\u{fffe}").replace('\u{ffff}', r"\u{ffff}")
}

fn escape_markup(text: impl Display) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    let text = escape_for_xml(&text.to_string());
    entities.into_iter().fold(text, |text, (character, entity)| text.replace(character, entity))
}

/// Rounds `length` to one decimal place. More digits would only increase the file size.
pub fn round_length(length: f64) -> f64 {
    (length * 10.0).round() / 10.0 + 0.0
}

pub type Point = (f64, f64);

/// A builder for the subpaths of one SVG `<path>`.
#[derive(Default)]
pub struct Path(String);

impl Path {
    pub fn add_line(&mut self, points: impl IntoIterator<Item = Point>) {
        for (index, (x, y)) in points.into_iter().enumerate() {
            let command = if index == 0 { 'M' } else { 'L' };
            _ = write!(self.0, "{command}{} {}", round_length(x), round_length(y));
        }
    }

    pub fn add_polygon(&mut self, vertices: impl IntoIterator<Item = Point>) {
        self.add_line(vertices);
        self.0.push('Z');
    }

    /// Adds a triangle at `tip` that points away from `tail`.
    pub fn add_arrowhead(&mut self, tail: Point, tip: Point, size: f64) {
        let angle = (tip.1 - tail.1).atan2(tip.0 - tail.0);
        self.add_polygon([
            tip,
            offset_point(tip, angle + 2.75, size),
            offset_point(tip, angle - 2.75, size),
        ]);
    }

    pub fn add_cross(&mut self, (x, y): Point, half_size: f64) {
        self.add_line([(x - half_size, y - half_size), (x + half_size, y + half_size)]);
        self.add_line([(x - half_size, y + half_size), (x + half_size, y - half_size)]);
    }

    /// Adds a star with `point_count` points. An `inner_ratio` near 1 approximates a circle.
    pub fn add_star(&mut self, centre: Point, radius: f64, point_count: u32, inner_ratio: f64) {
        self.add_polygon((0..2 * point_count).map(|vertex| {
            let angle = (f64::from(vertex) / f64::from(point_count) - 0.5) * std::f64::consts::PI;
            offset_point(centre, angle, if vertex % 2 == 0 { radius } else { radius * inner_ratio })
        }));
    }

    pub fn into_element(self) -> Element {
        create_element("path").with_attr("d", self.0)
    }
}

/// Returns the point at `distance` from `origin`. `angle` is in radians, clockwise from the x-axis.
pub fn offset_point(origin: Point, angle: f64, distance: f64) -> Point {
    (origin.0 + distance * angle.cos(), origin.1 + distance * angle.sin())
}

/// Creates an SVG `<text>` element that is vertically centred on `y`.
pub fn create_label((x, y): Point, size: f64, text: impl Display) -> Element {
    create_element("text")
        .with_lengths([("x", x), ("y", y + 0.35 * size), ("font-size", size)])
        .with_text(text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn text_and_attributes_are_escaped() {
        let untrusted = "\"><b>&\u{202e}";
        assert_eq!(
            create_element("p").with_attr("title", untrusted).with_text(untrusted).to_string(),
            r#"<p title="&quot;&gt;&lt;b&gt;&amp;\u{202e}">&quot;&gt;&lt;b&gt;&amp;\u{202e}</p>"#
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: prop::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn embedded_json_round_trips_and_cannot_close_script(
            text in "(</script>|<!--|\\\\|\"|.){0,12}"
        ) {
            let content = embed_json(&text).content;
            prop_assert!(!content.contains('<'));
            prop_assert_eq!(serde_json::from_str::<String>(&content).unwrap(), text);
        }
    }
}
