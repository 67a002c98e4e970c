//! Logs with the keys that `flux logs` reads.

use std::{fmt, io::Write};

use clap::ValueEnum;
use serde_json::{Map, Value};
use tracing::{
    Event, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
    span,
};
use tracing_subscriber::{
    Layer, filter::Targets, layer::Context, prelude::*, registry::LookupSpan,
};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Level {
    Trace,
    Debug,
    Info,
    Error,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Encoding {
    Json,
    Console,
}

pub fn start(level: Level, encoding: Encoding) {
    let level = match level {
        Level::Trace => LevelFilter::TRACE,
        Level::Debug => LevelFilter::DEBUG,
        Level::Info => LevelFilter::INFO,
        Level::Error => LevelFilter::WARN,
    };
    // Libraries stay silent: their errors reach us anyway, and their details may quote Secrets.
    let ours = Targets::new().with_target("pinnace", level);
    tracing_subscriber::registry()
        .with(encoding.with_filter(ours))
        .init();
}

#[derive(Clone, Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Encoding {
    fn on_new_span(
        &self,
        attributes: &span::Attributes<'_>,
        id: &span::Id,
        context: Context<'_, S>,
    ) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let span = context.event_span(event);
        let mut fields = span
            .and_then(|span| span.extensions().get::<Fields>().cloned())
            .unwrap_or_default();
        event.record(&mut fields);
        let Fields(mut fields) = fields;
        let message = fields.remove("message").unwrap_or_default();
        let time = format!("{:.3}", jiff::Timestamp::now());
        let level = match *event.metadata().level() {
            tracing::Level::TRACE => "trace",
            tracing::Level::DEBUG => "debug",
            tracing::Level::INFO => "info",
            _ => "error",
        };
        let line = match self {
            Self::Json => {
                fields.extend([
                    ("level".into(), level.into()),
                    ("ts".into(), time.into()),
                    ("msg".into(), message),
                ]);
                format!("{}\n", Value::Object(fields))
            }
            Self::Console => {
                let message = message
                    .as_str()
                    .unwrap_or_default()
                    .replace(char::is_control, " ");
                format!("{time}\t{level}\t{message}\t{}\n", Value::Object(fields))
            }
        };
        // There is nowhere to report a log that cannot be written.
        let _ = std::io::stderr().write_all(line.as_bytes());
    }
}
