//! Log lines, on standard error.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use super::terminal::clean_line;

/// The daemon logs what it does, with the time. Other commands only warn.
pub(super) fn start(verbosity: u8, is_daemon: bool) {
    let level = match verbosity {
        0 if is_daemon => LevelFilter::INFO,
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let asked = std::env::var("RUST_LOG")
        .ok()
        .filter(|asked| !asked.is_empty() && verbosity == 0)
        .and_then(|asked| asked.parse().ok());
    let targets = asked.unwrap_or_else(|| Targets::new().with_target("wakelog", level));
    let lines = tracing_subscriber::fmt::layer()
        .log_internal_errors(false)
        .event_format(Line { is_daemon })
        .with_writer(std::io::stderr);
    // It can fail only if there is a subscriber already, which then does the logging.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(targets).with(lines),
    );
}

struct Line {
    is_daemon: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static>
    FormatEvent<S, N> for Line
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        if self.is_daemon {
            write!(line, "{:.3} ", jiff::Timestamp::now())?;
        }
        let label = match *event.metadata().level() {
            Level::ERROR => "error: ",
            Level::WARN => "warning: ",
            Level::INFO => "",
            _ => "debug: ",
        };
        writeln!(line, "{label}{}", clean_line(&message))
    }
}
