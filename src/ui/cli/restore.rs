//! `wakelog restore`

use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::terminal::{BAD, DIM, GOOD, Out, bytes, clean_line};
use super::{Context, Exit};
use crate::agents;
use crate::archive::{Restoration, Restored, restore};
use crate::store::Session;

/// Write a session's files back, byte for byte, so that its agent can resume it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  wakelog restore 4379d1bf\n  wakelog restore last --to /tmp/look")]
pub(super) struct Args {
    /// A session's id, the start of one, or `last`
    id: String,
    /// Write the original paths below this folder instead
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
    /// Also write the earlier versions of rewritten files, as NAME.version-N
    #[arg(long)]
    all_versions: bool,
}

#[derive(Serialize)]
struct Summary {
    session_id: String,
    files: Vec<Restored>,
    resume: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let store = context.open()?;
        let session = store.find_session(&self.id)?;
        let to = self.to.map(|to| std::path::absolute(context.environment.expand(&to))).transpose()?;
        let files = restore(&store, &session, to.as_deref(), self.all_versions)?;
        anyhow::ensure!(!files.is_empty(), "the archive holds no file of session {}; run `wakelog verify`", session.id);
        let failures = files.iter().filter(|file| matches!(file.outcome, Restoration::Failed(_))).count();
        let summary =
            Summary { resume: resume_command(&session).filter(|_| failures == 0), session_id: session.id, files };

        if context.json() {
            out.json(&summary)?;
        } else {
            summary.write(context, out)?;
        }
        if let Some(Restored { path, outcome: Restoration::Failed(reason), .. }) =
            summary.files.iter().find(|file| matches!(file.outcome, Restoration::Failed(_)))
        {
            anyhow::bail!("{failures} of {} files not restored; {}: {reason}", summary.files.len(), path.display());
        }
        Ok(Exit::Success)
    }
}

impl Summary {
    fn write(&self, context: &Context, out: &mut Out) -> std::io::Result<()> {
        for Restored { path, bytes: size, outcome } in &self.files {
            let (style, word, note) = match outcome {
                Restoration::Written => (GOOD, "restored", bytes(*size)),
                Restoration::Present => (DIM, "present ", "already there".to_owned()),
                Restoration::Superseded => (DIM, "left out", "an earlier version; --all-versions writes it".to_owned()),
                Restoration::Failed(reason) => (BAD, "failed  ", clean_line(reason).into_owned()),
            };
            writeln!(out, "{} {} ({note})", out.paint(style, word), context.pretty(path))?;
        }
        self.resume.iter().try_for_each(|resume| writeln!(out, "\nResume it with:\n  {}", clean_line(resume)))
    }
}

/// Quoted for a shell, since the id and the directory come from the transcript.
fn resume_command(session: &Session) -> Option<String> {
    if session.parent_id.is_some() || session.native_id.starts_with('-') {
        return None;
    }
    let words = agents::named(&session.agent)?.resume_command(&session.native_id)?;
    let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
    match session.cwd.as_deref().filter(|cwd| cwd.starts_with('/')).map(shlex::try_quote) {
        Some(Ok(cwd)) => Some(format!("cd {cwd} && {command}")),
        _ => Some(command),
    }
}
