//! Carrying on with a session, in its own agent or in another.

use std::convert::Infallible;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};

use super::{AgentName, App, InvalidInput, View};
use crate::agents::{self, Agent, Import, Recovery};
use crate::archive::{Destination, Restoration, RestorePlan, Restored, write_import};
use crate::model::secrets::Secrets;
use crate::store::{Session, Store};
use crate::sys::Environment;
use crate::sys::launch::Launch;
use crate::sys::stall;

/// The size of the handover that another agent starts with. It is one argument, which Linux limits to 128 kB.
const HANDOVER_TOKENS: usize = 8_000;

#[derive(Debug, thiserror::Error)]
pub(super) enum NotResumable {
    #[error("a file was not restored")]
    FileFailed,
    #[error("it is a subagent, which only its parent can resume")]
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
    #[error("{0}")]
    Unsupported(&'static str),
}

/// How an agent resumes a session once its files are restored.
pub(super) struct Resumption {
    launch: Launch,
    /// The file that the agent must be given, if it reads only its own database.
    import: Option<Import>,
}

/// A way to carry on with a session. Nothing has been written or started yet.
pub(crate) struct Resume {
    store: Store,
    session: Session,
    resumption: Resumption,
    /// `None` if the agent has all that it needs.
    restore: Option<(RestorePlan, Destination)>,
}

impl App {
    /// Plans to resume a session in its own agent.
    pub fn resume(&self, id: &str) -> Result<Resume> {
        let (store, to) = (self.open()?, self.destination(None)?);
        let session = store.find_session(id)?;
        if let Some(parent) = session.parent_id.as_ref().filter(|parent| store.find_session(parent).is_ok()) {
            bail!("session {} is a subagent; run `wakelog resume {parent}`", session.id);
        }
        let mut plan = RestorePlan::new(&store, &session, &to)?;
        let resumption = self.resumption(&session, &plan, &to).map_err(|reason| cannot_resume(&session, &reason))?;
        plan.keep_only_missing(&session);
        let restore = (!plan.is_empty() || resumption.import.is_some()).then_some((plan, to));
        Ok(Resume { store, session, resumption, restore })
    }

    /// Plans to start a new session of `agent`, whose first prompt is the masked handover of this one.
    pub fn resume_in(&self, id: &str, agent: AgentName) -> Result<Resume> {
        let words = prompt_command(agent)?;
        let view = View::new(self.open()?, None, self, Secrets::Masked, Vec::new());
        let store = self.open()?;
        let session = store.find_session(id)?;
        let prompt = view.transcript(&session.id, super::Results::Failures)?.handover_prompt(HANDOVER_TOKENS)?;
        let command = words.iter().map(|&word| word.to_owned()).chain([prompt]).collect();
        let launch = Launch { folder: folder_of(&session), variable: None, preparation: None, command };
        Ok(Resume { store, session, resumption: Resumption { launch, import: None }, restore: None })
    }

    pub(super) fn resumption(
        &self,
        session: &Session,
        plan: &RestorePlan,
        to: &Destination,
    ) -> Result<Resumption, NotResumable> {
        let (agent, command) = resume_command(session)?;
        if let Some(source) = &plan.missing_source {
            return Err(NotResumable::MissingSource(source.clone()));
        }
        let (environment, transcript) = (&self.config.environment, &plan.transcript);
        let is_restored_in_place = matches!(to, Destination::Agents { .. });
        let is_found = is_restored_in_place && looks_at(agent, environment, transcript);
        let variable =
            (is_restored_in_place && !is_found).then(|| profile_variable(agent, environment, transcript)).flatten();
        let is_found = is_found || variable.is_some();
        let is_on_disk = session.on_disk && transcript.to_str() == session.path.as_deref();
        let (preparation, import) = match agent.recovery(&session.native_id, transcript) {
            Recovery::Files { preparation } if is_found => (preparation, None),
            Recovery::Files { .. } => return Err(NotResumable::Elsewhere),
            Recovery::WhileInDatabase if is_on_disk && is_found => (None, None),
            Recovery::WhileInDatabase if is_on_disk => return Err(NotResumable::Elsewhere),
            Recovery::WhileInDatabase | Recovery::Impossible => return Err(NotResumable::NeedsDatabase),
            Recovery::Unsupported(reason) => return Err(NotResumable::Unsupported(reason)),
            // The agent's database still has the session.
            Recovery::Import(import) if is_found && is_on_disk && !transcript.ends_with(&import.export_name) => {
                (None, None)
            }
            Recovery::Import(import) => {
                (Some(import_command(&import, &transcript.with_file_name(&import.import_name))), Some(import))
            }
        };
        Ok(Resumption { launch: Launch { folder: folder_of(session), variable, preparation, command }, import })
    }
}

impl AgentName {
    /// Fails unless the agent can be started with a handover.
    pub fn check_takes_handover(self) -> Result<(), InvalidInput> {
        prompt_command(self).map(drop)
    }
}

impl Resume {
    pub fn session_id(&self) -> &str {
        &self.session.id
    }

    /// A line of shell that does the same. `flags` make another run of wakelog use this archive.
    pub fn shell_line(&self, flags: &[String]) -> Result<String> {
        let restore = ["wakelog", "restore", &self.session.id].into_iter().chain(flags.iter().map(String::as_str));
        let restore = self.restore.as_ref().map(|_| shlex::try_join(restore).ok());
        let lines: Option<Vec<_>> = restore.into_iter().chain([self.resumption.launch.shell_line()]).collect();
        Ok(lines.context("the session's id or folder holds a NUL, so no command can name it")?.join(" && "))
    }

    /// Restores what is gone, passes those files to `restored`, and replaces this process with the agent.
    pub fn run(self, restored: impl FnOnce(&[Restored])) -> Result<Infallible> {
        let Self { store, session, resumption, restore } = self;
        resumption.launch.check()?;
        let Some((plan, to)) = restore else { return resumption.launch.exec() };
        let mut files = plan.run(&store, &to, false);
        let launch = finish_restore(&store, &session, &to, Ok(resumption), &mut files)?;
        restored(&files);
        launch.map_err(|reason| cannot_resume(&session, &reason))?.exec()
    }
}

/// Checks the restored `files`, and adds the one for the agent to import, if it needs one.
pub(super) fn finish_restore(
    store: &Store,
    session: &Session,
    to: &Destination,
    resumption: Result<Resumption, NotResumable>,
    files: &mut Vec<Restored>,
) -> Result<Result<Launch, NotResumable>> {
    let has_failed = |files: &[Restored]| files.iter().any(|file| matches!(file.outcome, Restoration::Failed(_)));
    let Resumption { mut launch, import } = match resumption {
        _ if has_failed(files) => return Ok(Err(NotResumable::FileFailed)),
        Ok(resumption) => resumption,
        Err(reason) => return Ok(Err(reason)),
    };
    if let Some(import) = import {
        let Some(file) = write_import(store, session, &import, to)? else {
            return Ok(Err(NotResumable::NotImportable));
        };
        launch.preparation = Some(import_command(&import, &file.path));
        files.push(file);
    }
    Ok(if has_failed(files) { Err(NotResumable::FileFailed) } else { Ok(launch) })
}

/// Whether its own agent has a command to resume it.
pub(super) fn has_resume_command(session: &Session) -> bool {
    resume_command(session).is_ok()
}

fn resume_command(session: &Session) -> Result<(&'static dyn Agent, Vec<String>), NotResumable> {
    if session.parent_id.is_some() {
        return Err(NotResumable::Subagent);
    }
    // An id that starts with a dash would be taken for an option.
    let agent = agents::named(&session.agent).filter(|_| !session.native_id.starts_with('-'));
    agent.and_then(|agent| Some((agent, agent.resume_command(&session.native_id)?))).ok_or(NotResumable::NoCommand)
}

fn prompt_command(AgentName(name): AgentName) -> Result<&'static [&'static str], InvalidInput> {
    agents::named(name).and_then(|agent| agent.prompt_command()).ok_or_else(|| {
        let others: Vec<_> = agents::ALL.iter().filter(|agent| agent.prompt_command().is_some()).map(|agent| agent.name()).collect();
        InvalidInput(format!(
            "{name} cannot be started with a prompt; choose one of {}, or paste the output of `wakelog export ID --budget {HANDOVER_TOKENS}`",
            others.join(", ")
        ))
    })
}

fn import_command(import: &Import, file: &Path) -> Vec<String> {
    import.command.iter().map(|&word| word.to_owned()).chain([file.display().to_string()]).collect()
}

fn folder_of(session: &Session) -> Option<String> {
    session.cwd.clone().filter(|cwd| cwd.starts_with('/'))
}

fn looks_at(agent: &dyn Agent, environment: &Environment, transcript: &Path) -> bool {
    if agent.project_layout().is_some_and(|layout| transcript.ends_with(Path::new(layout.root).join(layout.marker))) {
        return true;
    }
    let Some(root) = agent.roots(environment).into_iter().next() else { return false };
    let copy = root.clone();
    let real_root = || stall::call(&root, move || copy.canonicalize().ok())?;
    transcript.starts_with(&root) || real_root().is_some_and(|root| transcript.starts_with(root))
}

/// The variable that points the agent at a second profile such as `~/.claude-work`, if the transcript is in one.
fn profile_variable(agent: &dyn Agent, environment: &Environment, transcript: &Path) -> Option<(&'static str, String)> {
    let home = environment.home();
    let profile = transcript.ancestors().find(|folder| folder.parent() == Some(home))?.to_str()?;
    let variable = agent.variables().iter().filter(|_| !agent.profile_layouts().is_empty()).find(|&&variable| {
        looks_at(agent, &Environment::new(home.to_owned(), [(variable.into(), profile.into())]), transcript)
    })?;
    Some((variable, profile.to_owned()))
}

fn cannot_resume(session: &Session, reason: &NotResumable) -> anyhow::Error {
    let id = &session.id;
    anyhow!("cannot resume session {id}: {reason}; `wakelog resume {id} --in AGENT` carries on in a new session")
}
