//! Ringleader's results, and their formats: text, JSON, CSV, SVG and HTML.
//!
//! Each format is a pure function of an [`outcome::Outcome`], a [`bench::Results`], a
//! [`check::Scorecard`] or a [`status::RingStatus`]. This crate does no I/O and starts no nodes.

pub mod bench;
pub mod check;
pub mod csv;
pub mod html;
pub mod outcome;
pub mod shell;
pub mod status;
pub mod table;
pub mod text;

/// Formats `count` with the singular or plural of `noun`: `1 node`, `8 nodes`.
fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats `value` with one decimal place, or with none if it is an integer or at least 1000.
fn format_mean(value: f64) -> String {
    if value.fract() == 0.0 || value >= 1000.0 {
        format!("{value:.0}")
    } else {
        format!("{value:.1}")
    }
}
