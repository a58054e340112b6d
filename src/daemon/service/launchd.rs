//! Renders and controls the launchd agent.

use std::path::Path;
use std::time::Duration;

use super::run_manager;
use crate::sys::retry::retry_until;

pub const LABEL: &str = "local.wakelog";

const PACKAGED: &str = include_str!("../../../packaging/local.wakelog.plist");

/// Markers around the part of the packaged file that each installation replaces.
const BEGIN: &str = "  <!-- installation -->\n";
const END: &str = "  <!-- /installation -->\n";

/// How long to retry loading. launchd refuses to load an agent that it is still unloading.
const LOAD_TIMEOUT: Duration = Duration::from_secs(10);

pub fn render(words: &[&str], variables: &[(&str, &str)], log: &str) -> String {
    let mut section = "  <key>ProgramArguments</key>\n  <array>\n".to_owned();
    for word in words.iter().chain(&["--log", log]) {
        section += &format!("    {}\n", string(word));
    }
    section += "  </array>\n  <key>EnvironmentVariables</key>\n  <dict>\n";
    for (name, value) in variables {
        section += &format!("    <key>{name}</key>\n    {}\n", string(value));
    }
    section += &format!("  </dict>\n  <key>StandardErrorPath</key>\n  {}\n", string(log));
    let (before, rest) = PACKAGED.split_once(BEGIN).unwrap_or_default();
    let (_, after) = rest.split_once(END).unwrap_or_default();
    [before, &section, after].concat()
}

fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

pub fn check_running() -> anyhow::Result<()> {
    run_manager("launchctl", &[&"print", &domain()])
}

pub fn load(file: &Path) -> anyhow::Result<()> {
    retry_until(LOAD_TIMEOUT, || run_manager("launchctl", &[&"bootstrap", &domain(), &file]), Result::is_err)
}

pub fn unload() -> anyhow::Result<()> {
    let agent = format!("{}/{LABEL}", domain());
    // `bootout` also fails if the agent was not loaded, which counts as success here.
    run_manager("launchctl", &[&"bootout", &agent])
        .or_else(|error| run_manager("launchctl", &[&"print", &agent]).map_or(Ok(()), |()| Err(error)))
}

fn domain() -> String {
    format!("gui/{}", nix::unistd::getuid())
}
