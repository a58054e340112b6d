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
    domain().map(drop)
}

pub fn load(file: &Path) -> anyhow::Result<()> {
    let domain = domain()?;
    // A label that was once disabled stays so, and then every `bootstrap` fails.
    run_manager("launchctl", &[&"enable", &format!("{domain}/{LABEL}")])?;
    retry_until(LOAD_TIMEOUT, || run_manager("launchctl", &[&"bootstrap", &domain, &file]), Result::is_err)
}

/// The agent may have been installed from another kind of login, so it is removed from both domains.
pub fn unload() -> anyhow::Result<()> {
    domains().into_iter().map(|domain| format!("{domain}/{LABEL}")).try_for_each(|agent| {
        // `bootout` also fails if the agent was not loaded, which counts as success here.
        run_manager("launchctl", &[&"bootout", &agent]).or_else(|error| exists(&agent).map_or(Ok(()), |()| Err(error)))
    })
}

/// A Mac with no graphical login has no `gui` domain.
fn domain() -> anyhow::Result<String> {
    let [graphical, background] = domains();
    exists(&graphical).map(|()| graphical).or_else(|_| exists(&background).map(|()| background))
}

fn domains() -> [String; 2] {
    ["gui", "user"].map(|kind| format!("{kind}/{}", nix::unistd::getuid()))
}

fn exists(target: &str) -> anyhow::Result<()> {
    run_manager("launchctl", &[&"print", &target])
}
