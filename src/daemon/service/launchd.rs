//! A launchd agent.

use std::path::Path;
use std::time::Duration;

use super::tool;
use crate::sys::retry::retry_until;

pub const LABEL: &str = "local.wakelog";

const PACKAGED: &str = include_str!("../../../packaging/local.wakelog.plist");

/// What lies between these in the packaged file is particular to an installation.
const BEGIN: &str = "  <!-- installation -->\n";
const END: &str = "  <!-- /installation -->\n";

/// launchd refuses to load an agent that it is still unloading.
const UNLOADING: Duration = Duration::from_secs(10);

pub fn render(words: &[&str], variables: &[(&str, &str)], log: &str) -> String {
    let mut ours = "  <key>ProgramArguments</key>\n  <array>\n".to_owned();
    for word in words.iter().chain(&["--log", log]) {
        ours += &format!("    {}\n", string(word));
    }
    ours += "  </array>\n  <key>EnvironmentVariables</key>\n  <dict>\n";
    for (name, value) in variables {
        ours += &format!("    <key>{name}</key>\n    {}\n", string(value));
    }
    ours += &format!("  </dict>\n  <key>StandardErrorPath</key>\n  {}\n", string(log));
    let (before, rest) = PACKAGED.split_once(BEGIN).unwrap_or_default();
    let (_, after) = rest.split_once(END).unwrap_or_default();
    [before, &ours, after].concat()
}

fn string(text: &str) -> String {
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    format!("<string>{escaped}</string>")
}

pub fn check_running() -> anyhow::Result<()> {
    tool("launchctl", &[&"print", &domain()])
}

pub fn load(file: &Path) -> anyhow::Result<()> {
    retry_until(UNLOADING, || tool("launchctl", &[&"bootstrap", &domain(), &file]), Result::is_err)
}

pub fn unload() -> anyhow::Result<()> {
    let agent = format!("{}/{LABEL}", domain());
    // It also fails for an agent that was not loaded, which is as good.
    tool("launchctl", &[&"bootout", &agent])
        .or_else(|error| tool("launchctl", &[&"print", &agent]).map_or(Ok(()), |()| Err(error)))
}

fn domain() -> String {
    format!("gui/{}", nix::unistd::getuid())
}
