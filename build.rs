//! Gives a release build the commit that `--version` names.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-env-changed=WAKELOG_COMMIT");
    // Other builds name none, so that a commit does not make them compile again.
    let is_wanted =
        std::env::var("PROFILE").is_ok_and(|it| it == "release") && std::env::var_os("WAKELOG_COMMIT").is_none();
    if is_wanted && let Some(commit) = packaged_commit().or_else(checked_out_commit) {
        println!("cargo::rustc-env=WAKELOG_COMMIT={}", commit.get(..7).unwrap_or(&commit));
    }
}

/// `cargo package` records it.
fn packaged_commit() -> Option<String> {
    let info = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    Some(info.split_once("\"sha1\"")?.1.split('"').nth(1)?.to_owned())
}

fn checked_out_commit() -> Option<String> {
    let git = |arguments: &[&str]| {
        let output = Command::new("git").args(arguments).output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
    };
    // A copy of the source may lie within some other repository.
    let log = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|_| Path::new(".git").exists())?;
    println!("cargo::rerun-if-changed={log}");
    git(&["rev-parse", "HEAD"])
}
