//! Renders and controls the systemd user unit.

use std::ffi::OsStr;
use std::path::Path;

use super::run_manager;

pub const UNIT: &str = "wakelog.service";

const PACKAGED: &str = include_str!("../../../packaging/wakelog.service");

/// The packaged unit, with its `ExecStart` line replaced.
pub fn render(words: &[&str], variables: &[(&str, &str)]) -> anyhow::Result<String> {
    if let Some(program) = words.first().filter(|program| program.contains(['"', '\'', '\\'])) {
        anyhow::bail!("{program}: systemd runs no program with a quote or backslash in its path; move it");
    }
    // The colon turns off the expansion of `$`.
    let words: Vec<_> = words.iter().map(|word| quote(word)).collect();
    let mut section = format!("ExecStart=:{}\n", words.join(" "));
    for (name, value) in variables {
        section += &format!("Environment={}\n", quote(&format!("{name}={value}")));
    }
    Ok(PACKAGED
        .split_inclusive('\n')
        .map(|line| if line.starts_with("ExecStart=") { &section } else { line })
        .collect())
}

fn quote(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}

pub fn check_running() -> anyhow::Result<()> {
    systemctl(&[&"show-environment"])
}

pub fn enable_stopped(file: &Path) -> anyhow::Result<()> {
    // Enabling by path links the unit in, even if the manager's XDG_CONFIG_HOME differs from this shell's.
    systemctl(&[&"enable", &"--force", &file])?;
    reload()?;
    systemctl(&[&"stop", &UNIT])
}

/// Returns once the daemon has reported that it is ready.
pub fn start() -> anyhow::Result<()> {
    systemctl(&[&"start", &UNIT])
}

pub fn disable() -> anyhow::Result<()> {
    systemctl(&[&"stop", &UNIT])?;
    // A failed unit stays listed until it is reset. The reset fails harmlessly for a unit that is already unloaded.
    let _ = systemctl(&[&"reset-failed", &UNIT]);
    systemctl(&[&"disable", &UNIT])
}

pub fn reload() -> anyhow::Result<()> {
    systemctl(&[&"daemon-reload"])
}

fn systemctl(arguments: &[&dyn AsRef<OsStr>]) -> anyhow::Result<()> {
    run_manager("systemctl", &[&[&"--user" as &dyn AsRef<OsStr>], arguments].concat())
}
