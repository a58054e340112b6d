//! Log lines, on standard error or in a file of bounded size.

use std::fmt;
use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::Context;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use super::terminal::clean_line;

/// The size of the log, and of the one older copy that is kept.
const FILE_LIMIT: u64 = 1 << 20;

const START_ERROR_BYTES: u64 = 4096;

static FILE: Mutex<Option<LogFile>> = Mutex::new(None);

/// The daemon logs what it does, with the time. Other commands only warn.
pub(super) fn start(verbosity: u8, is_daemon: bool) {
    let level = match verbosity {
        0 if is_daemon => LevelFilter::INFO,
        0 => LevelFilter::WARN,
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let requested = std::env::var("RUST_LOG")
        .ok()
        .filter(|requested| !requested.is_empty() && verbosity == 0)
        .and_then(|requested| requested.parse().ok());
    let targets = requested.unwrap_or_else(|| Targets::new().with_target("wakelog", level));
    let lines = tracing_subscriber::fmt::layer()
        .log_internal_errors(false)
        .event_format(Line { is_daemon })
        .with_writer(|| Sink);
    // This fails only if a subscriber is already set, and that one then does the logging.
    let _ = tracing::subscriber::set_global_default(tracing_subscriber::registry().with(targets).with(lines));
}

/// Sends all later lines to a file, and returns another handle on it.
pub(super) fn to_file(path: &Path) -> anyhow::Result<File> {
    let file = (OpenOptions::new().append(true).create(true).mode(0o600).open(path))
        .with_context(|| format!("{}: cannot open the log; name another with --log", path.display()))?;
    let log = LogFile { file: file.try_clone()?, path: path.to_owned() };
    *FILE.lock().unwrap_or_else(PoisonError::into_inner) = Some(log);
    Ok(file)
}

/// Makes room in a log for a failure to start. launchd appends that itself, and tries again every ten seconds.
pub(super) fn make_room_in(path: &Path) {
    if let Ok(file) = OpenOptions::new().append(true).open(path) {
        let _ = LogFile { file, path: path.to_owned() }.make_room(START_ERROR_BYTES);
    }
}

struct LogFile {
    file: File,
    path: PathBuf,
}

impl LogFile {
    fn append(&mut self, line: &[u8]) -> io::Result<()> {
        self.make_room(line.len() as u64)?;
        self.file.write_all(line)
    }

    /// A full log is copied and emptied rather than renamed, because hooks and launchd hold it open.
    fn make_room(&self, bytes: u64) -> io::Result<()> {
        if self.file.metadata()?.len() + bytes > FILE_LIMIT {
            // On a full disk the older lines are lost, which makes room for the newer.
            let _ = std::fs::copy(&self.path, self.path.with_added_extension("1"));
            self.file.set_len(0)?;
        }
        Ok(())
    }
}

struct Sink;

impl Write for Sink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        match &mut *FILE.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(file) => file.append(line),
            None => io::stderr().write_all(line),
        }
        .map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Line {
    is_daemon: bool,
}

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Line {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut line: Writer<'_>, event: &Event<'_>) -> fmt::Result {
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
