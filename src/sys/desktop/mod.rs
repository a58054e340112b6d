//! Shows a notification on the desktop.

mod dbus;

use std::io;
use std::process::Command;
use std::time::Duration;

use super::Environment;
use super::process::Run;

/// The desktop may have to start its notification service first.
const TIME_LIMIT: Duration = Duration::from_secs(10);

/// Both texts are shown as they are, never as markup or script.
pub(crate) fn notify(title: &str, body: &str, environment: &Environment) -> io::Result<()> {
    if cfg!(target_os = "macos") { with_osascript(title, body) } else { dbus::notify(title, body, environment) }
}

fn with_osascript(title: &str, body: &str) -> io::Result<()> {
    let script = ["on run argv", "display notification (item 2 of argv) with title (item 1 of argv)", "end run"];
    let mut command = Command::new("/usr/bin/osascript");
    command.args(script.into_iter().flat_map(|line| ["-e", line])).args(["--", title, body]);
    let outcome = Run { input: b"", time_limit: TIME_LIMIT, stop: &|| false, capture: Some(300) }.run(&mut command)?;
    if outcome.end.is_success() {
        return Ok(());
    }
    Err(io::Error::other(format!("osascript {}: {}", outcome.end, String::from_utf8_lossy(&outcome.stderr).trim())))
}
