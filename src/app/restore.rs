//! Writing a session's files back, and checking that the archive could.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::App;
use crate::agents::{self, Agent, Recovery};
use crate::archive::{Destination, Restoration, Restored, RestoredFiles, Verdict, restore, verify, write_import};
use crate::store::{Filter, Session, Store};
use crate::sync::Roots;

#[derive(Serialize)]
pub(crate) struct RestoredSession {
    session_id: String,
    pub files: Vec<Restored>,
    /// The shell command that resumes the session, if its agent can do that now.
    pub resume: Option<String>,
    /// Why there is no such command.
    pub not_resumable: Option<String>,
}

/// The commands that resume a session, each as its words.
type Commands = Result<Vec<Vec<String>>, NotResumable>;

#[derive(Debug, thiserror::Error)]
enum NotResumable {
    #[error("a file was not restored")]
    FileFailed,
    #[error("it is a subagent; resume its parent")]
    Subagent,
    #[error("its agent has no command for that")]
    NoCommand,
    #[error("its history begins in session {0}, which is not in the archive")]
    MissingSource(String),
    #[error("its agent does not look in that folder by default")]
    Elsewhere,
    #[error("its agent needs its own database for that, which wakelog does not store")]
    NeedsDatabase,
    #[error("its agent cannot import these rows")]
    NotImportable,
}

impl App {
    /// Restores into the agent's folders, or below `to`. A file that fails is reported in the result.
    pub fn restore(&self, id: &str, to: Option<&Path>, all_versions: bool) -> Result<RestoredSession> {
        let store = self.open()?;
        self.restore_session(&store, store.find_session(id)?, &self.destination(to)?, all_versions)
    }

    /// Restores the sessions that pass the filter, one at each step of the iterator, the most recently active first.
    pub fn restore_matching(
        &self,
        filter: &Filter,
        to: Option<&Path>,
        all_versions: bool,
    ) -> Result<impl Iterator<Item = Result<RestoredSession>>> {
        let (store, to) = (self.open()?, self.destination(to)?);
        let mut sessions = store.sessions(&Filter { limit: None, ..filter.clone() })?;
        // A subagent is restored with its parent.
        let ids: HashSet<_> = sessions.iter().map(|session| session.id.clone()).collect();
        sessions.retain(|session| session.parent_id.as_ref().is_none_or(|parent| !ids.contains(parent)));
        sessions.truncate(filter.limit.unwrap_or(usize::MAX));
        Ok(sessions.into_iter().map(move |session| self.restore_session(&store, session, &to, all_versions)))
    }

    fn destination(&self, to: Option<&Path>) -> Result<Destination> {
        if let Some(folder) = to {
            return Ok(Destination::Below(self.config.absolute(folder)?));
        }
        let mut usual = Roots::default();
        agents::ALL.iter().for_each(|&agent| usual.add_current(agent, &self.config.environment));
        Ok(Destination::Agents { usual: usual.to_vec(), in_use: self.config.roots() })
    }

    fn restore_session(
        &self,
        store: &Store,
        session: Session,
        to: &Destination,
        all_versions: bool,
    ) -> Result<RestoredSession> {
        let mut restored = restore(store, &session, to, all_versions)?;
        ensure!(
            !restored.files.is_empty(),
            "the archive holds no file of session {}; run `wakelog repair`",
            session.id
        );
        let commands = self.prepare_to_resume(store, &session, to, &mut restored)?;
        let (resume, not_resumable) = match commands.and_then(|commands| shell_line(&session, commands)) {
            Ok(line) => (Some(line), None),
            Err(reason) => (None, Some(reason.to_string())),
        };
        Ok(RestoredSession { session_id: session.id, files: restored.files, resume, not_resumable })
    }

    /// Adds the file for the agent to import, if it needs one.
    fn prepare_to_resume(
        &self,
        store: &Store,
        session: &Session,
        to: &Destination,
        restored: &mut RestoredFiles,
    ) -> Result<Commands> {
        let (agent, resume) = match resume_command(session, restored) {
            Ok(found) => found,
            Err(reason) => return Ok(Err(reason)),
        };
        let transcript = &restored.transcript;
        let is_on_disk = session.on_disk && transcript.to_str() == session.path.as_deref();
        let is_in_place = matches!(to, Destination::Agents { .. }) && self.is_where_agent_looks(agent, transcript);
        Ok(match agent.recovery(&session.native_id, transcript) {
            Recovery::Files { preparation } if is_in_place => Ok(preparation.into_iter().chain([resume]).collect()),
            Recovery::Files { .. } => Err(NotResumable::Elsewhere),
            Recovery::Impossible => Err(NotResumable::NeedsDatabase),
            // The agent's database still has the session.
            Recovery::Import(import) if is_in_place && is_on_disk && !transcript.ends_with(&import.export_name) => {
                Ok(vec![resume])
            }
            Recovery::Import(import) => {
                let Some(file) = write_import(store, session, &import, to)? else {
                    return Ok(Err(NotResumable::NotImportable));
                };
                let words = import.command.iter().map(|&word| word.to_owned()).chain([file.path.display().to_string()]);
                let commands =
                    if has_failed(&file) { Err(NotResumable::FileFailed) } else { Ok(vec![words.collect(), resume]) };
                restored.files.push(file);
                commands
            }
        })
    }

    fn is_where_agent_looks(&self, agent: &dyn Agent, transcript: &Path) -> bool {
        let Some(root) = agent.roots(&self.config.environment).into_iter().next() else { return false };
        transcript.starts_with(&root) || root.canonicalize().is_ok_and(|root| transcript.starts_with(root))
    }

    /// Checks the archive against itself and the files on disk. It never syncs, since the archive may be damaged.
    pub fn verify(&self) -> Result<Verdict> {
        // An empty file is an archive that was emptied, not one that has yet to be made.
        let store = if self.config.database.exists() { Store::read(&self.config.database)? } else { self.open()? };
        Ok(verify(&store, &self.config.sources(&[])?, self.has_daemon()))
    }
}

fn has_failed(file: &Restored) -> bool {
    matches!(file.outcome, Restoration::Failed(_))
}

fn resume_command(
    session: &Session,
    restored: &RestoredFiles,
) -> Result<(&'static dyn Agent, Vec<String>), NotResumable> {
    if restored.files.iter().any(has_failed) {
        return Err(NotResumable::FileFailed);
    }
    if session.parent_id.is_some() {
        return Err(NotResumable::Subagent);
    }
    if let Some(source) = &restored.missing_source {
        return Err(NotResumable::MissingSource(source.clone()));
    }
    // An id that starts with a dash would be taken for an option.
    let agent = agents::named(&session.agent).filter(|_| !session.native_id.starts_with('-'));
    agent.and_then(|agent| Some((agent, agent.resume_command(&session.native_id)?))).ok_or(NotResumable::NoCommand)
}

/// Runs the commands in the session's directory, which is made first if it is gone. The words are quoted,
/// because the id and the directory come from the transcript.
fn shell_line(session: &Session, commands: Vec<Vec<String>>) -> Result<String, NotResumable> {
    let cwd = session.cwd.as_deref().filter(|cwd| cwd.starts_with('/'));
    let make = cwd.filter(|cwd| !Path::new(cwd).is_dir()).map(|cwd| vec!["mkdir", "-p", cwd]);
    let own = commands.iter().map(|words| words.iter().map(String::as_str).collect());
    let quoted = make.into_iter().chain(cwd.map(|cwd| vec!["cd", cwd])).chain(own).map(shlex::try_join);
    Ok(quoted.collect::<Result<Vec<_>, _>>().map_err(|_| NotResumable::NoCommand)?.join(" && "))
}
