//! Prints `tracing` events to stderr as plain lines.
//!
//! The subscriber is stateless, so it adds no overhead to each of thousands of forked nodes.

use std::{
    fmt::{Debug, Write},
    time::SystemTime,
};

use tracing::{Event, Level, Metadata, Subscriber, field::Field, level_filters::LevelFilter, span};

/// Installs the global `tracing` subscriber. Only a binary should call it, once, at startup.
///
/// `RINGLEADER_LOG` sets the level: `off`, `error`, `warn`, `info` (the default) or `debug`.
pub fn init_logging() {
    let setting = std::env::var("RINGLEADER_LOG").unwrap_or_default();
    let level = if setting.is_empty() { Ok(LevelFilter::INFO) } else { setting.parse() };
    let subscriber = PlainTextSubscriber(*level.as_ref().unwrap_or(&LevelFilter::INFO));
    _ = tracing::subscriber::set_global_default(subscriber);
    if level.is_err() {
        tracing::warn!(
            "RINGLEADER_LOG={setting:?} is ignored: use off, error, warn, info or debug"
        );
    }
}

struct PlainTextSubscriber(LevelFilter);

impl Subscriber for PlainTextSubscriber {
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event() && *metadata.level() <= self.0
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.0)
    }

    fn event(&self, event: &Event) {
        let mut line = match *event.metadata().level() {
            Level::ERROR => "error: ".into(),
            Level::WARN | Level::INFO => String::new(),
            _ => format!("debug [{}]: ", std::process::id()),
        };
        event.record(&mut |field: &Field, value: &dyn Debug| match field.name() {
            "message" => _ = write!(line, "{value:?}"),
            name => _ = write!(line, " {name}={value:?}"),
        });
        // A failover cluster member is long-running, so its log lines need timestamps.
        if super::QUEUES.get().is_some() {
            line = format!("{} {line}", humantime::format_rfc3339_millis(SystemTime::now()));
        }
        super::eprint(line);
    }

    // Spans are never enabled, so the remaining methods are no-ops.
    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
