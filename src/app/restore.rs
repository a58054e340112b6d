//! Writing a session's files back, and checking that the archive could.

use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::App;
use crate::agents;
use crate::archive::{Restoration, Restored, Verdict, restore, verify};
use crate::store::Session;

#[derive(Serialize)]
pub(crate) struct RestoredSession {
    session_id: String,
    pub files: Vec<Restored>,
    /// The shell command that resumes the session, if every file is in place.
    pub resume: Option<String>,
}

impl App {
    /// Restores to the original paths, below `to` if given. A file that fails is reported in the result.
    pub fn restore(&self, id: &str, to: Option<&Path>, all_versions: bool) -> Result<RestoredSession> {
        let store = self.open()?;
        let session = store.find_session(id)?;
        let to = to.map(|to| self.config.absolute(to)).transpose()?;
        let files = restore(&store, &session, to.as_deref(), all_versions)?;
        ensure!(!files.is_empty(), "the archive holds no file of session {}; run `wakelog verify`", session.id);
        let is_whole = !files.iter().any(|file| matches!(file.outcome, Restoration::Failed(_)));
        Ok(RestoredSession { resume: resume_command(&session).filter(|_| is_whole), session_id: session.id, files })
    }

    /// Checks the archive against itself and the files on disk. It never syncs, since the archive may be damaged.
    pub fn verify(&self) -> Result<Verdict> {
        Ok(verify(&self.open()?, &self.config.sources(&[])?, self.has_daemon()))
    }
}

/// The words are quoted for a shell, because the id and the directory come from the transcript.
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
