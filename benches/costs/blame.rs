//! What it costs to trace a file of 2,000 lines, and a commit, in the whole corpus.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::corpus::{Agent, Session};
use crate::measure::{Figures, median};
use crate::product::Product;

/// Each of the corpus's projects has a file of this name, so all their edits of it are candidates.
const FILE: &str = "src/part1.rs";
const SESSIONS: u64 = 40;
const EDITS: usize = 5;
const LINES: usize = 10;

pub fn measure(product: &Product) -> Result<Figures> {
    let scratch = tempfile::tempdir()?;
    let checkout = scratch.path().join("ledger");
    write_history(scratch.path(), &checkout)?;
    product.time(&["sync"])?;
    product.time(&["sync", "--root", &format!("claude={}", scratch.path().join(".claude/projects").display())])?;

    let run = |args: &[&str]| -> Result<(f64, Vec<Value>)> {
        let mut command = product.command(&[args, &["--json", "--no-sync"]].concat());
        command.current_dir(&checkout).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        let (mut times, mut output) = (Vec::new(), Vec::new());
        for _ in 0..7 {
            let began = Instant::now();
            output = command.output()?.stdout;
            times.push(began.elapsed().as_secs_f64() * 1000.0);
        }
        Ok((median(&mut times), serde_json::Deserializer::from_slice(&output).into_iter().collect::<Result<_, _>>()?))
    };
    let (blame, lines) = run(&["blame", FILE])?;
    let placed = lines.iter().filter(|line| line["session_id"].is_string()).count();
    ensure!(placed == SESSIONS as usize * EDITS * LINES, "blame placed {placed} lines");
    let (commit, sessions) = run(&["sessions", "--commit", "HEAD"])?;
    ensure!(sessions.len() == 1, "{} sessions are behind the commit", sessions.len());
    let (file, sessions) = run(&["sessions", "--file", FILE])?;
    ensure!(sessions.len() == SESSIONS as usize, "{} sessions changed the file", sessions.len());
    product.delete_archive()?;
    Ok(vec![("blame of 2,000 lines, ms", blame), ("sessions --commit, ms", commit), ("sessions --file, ms", file)])
}

/// Each session adds to the end of the file, and is followed by a commit.
fn write_history(home: &Path, checkout: &Path) -> Result<()> {
    let git = |args: &[&str]| -> Result<()> {
        let mut git = Command::new("git");
        git.current_dir(checkout).env("GIT_CONFIG_GLOBAL", "/dev/null");
        // The corpus is dated in 2026, and an edit must come before its commit.
        git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2027-01-01T00:00:00Z")));
        let status = git.args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]).args(args).status()?;
        ensure!(status.success(), "git {args:?} failed");
        Ok(())
    };
    fs::create_dir_all(checkout.join("src"))?;
    git(&["init", "-q"])?;
    let (mut content, mut random) = (String::new(), fastrand::Rng::with_seed(1));
    for session in 0..SESSIONS {
        let mut transcript = Session::new(home, Agent::Claude, u64::MAX - session, "ledger");
        let mut text = transcript.prompt("Add more entries to the ledger");
        for _ in 0..EDITS {
            let old = content.split_inclusive('\n').next_back().unwrap_or_default().to_owned();
            let entry = |_| format!("    let entry_{} = ledger.post({}, account)?;\n", random.u32(..), random.u16(..));
            let added: String = (0..LINES).map(entry).collect();
            text += &transcript.edit(FILE, &old, &format!("{old}{added}"), &content);
            content += &added;
        }
        transcript.save(&text)?;
        fs::write(checkout.join(FILE), &content)?;
        git(&["add", FILE])?;
        git(&["commit", "-q", "-m", "Add entries"])?;
    }
    Ok(())
}
