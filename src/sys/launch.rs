//! Replaces this process with another program, or says how a person would start it. No shell sees the arguments.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::stall;

pub(crate) struct Launch {
    /// Where the commands run. `None` is the current folder.
    pub folder: Option<String>,
    /// A variable that the commands need, with its value.
    pub variable: Option<(&'static str, String)>,
    /// A command that must succeed first.
    pub preparation: Option<Vec<String>>,
    pub command: Vec<String>,
}

impl Launch {
    /// The same as one line of shell, which first makes the folder if it is gone. `None` if a word holds a NUL.
    pub fn shell_line(&self) -> Option<String> {
        let folder = self.folder.as_deref();
        let make = folder
            .filter(|folder| stall::is_dir(Path::new(folder)) == Some(false))
            .map(|folder| vec!["mkdir", "-p", folder]);
        let moves = make.into_iter().chain(folder.map(|folder| vec!["cd", folder])).map(shlex::try_join);
        let assignment = match &self.variable {
            Some((name, value)) => format!("{name}={} ", shlex::try_quote(value).ok()?),
            None => String::new(),
        };
        let commands =
            self.commands().map(|words| Ok(assignment.clone() + &shlex::try_join(words.iter().map(String::as_str))?));
        Some(moves.chain(commands).collect::<Result<Vec<_>, _>>().ok()?.join(" && "))
    }

    /// Fails if the folder or a program is missing.
    pub fn check(&self) -> Result<()> {
        if let Some(folder) = &self.folder {
            ensure!(
                Path::new(folder).is_dir(),
                "the session's folder {folder} does not exist on this machine; create it, or check the project out there"
            );
        }
        self.commands().try_for_each(|words| find_program(words).map(drop))
    }

    /// Returns only if it fails.
    pub fn exec(&self) -> Result<Infallible> {
        let cannot_start = |words: &[String]| format!("cannot start `{}`", words.first().map_or("", String::as_str));
        if let Some(words) = &self.preparation {
            let status = self.process(words)?.status().with_context(|| cannot_start(words))?;
            ensure!(status.success(), "`{}` failed ({status}), so the session was not resumed", words.join(" "));
        }
        Err(self.process(&self.command)?.exec()).with_context(|| cannot_start(&self.command))
    }

    fn commands(&self) -> impl Iterator<Item = &Vec<String>> {
        self.preparation.iter().chain([&self.command])
    }

    fn process(&self, words: &[String]) -> Result<Command> {
        let mut process = Command::new(find_program(words)?);
        process.args(words.iter().skip(1)).envs(self.variable.clone());
        if let Some(folder) = &self.folder {
            process.current_dir(folder).env("PWD", folder);
        }
        Ok(process)
    }
}

/// The path is absolute, so that a relative entry of `PATH` cannot name a file in the session's folder.
fn find_program(words: &[String]) -> Result<PathBuf> {
    let name = words.first().context("the command is empty")?;
    let found = which::which(name)
        .ok()
        .with_context(|| format!("`{name}` is not on your PATH; install it, or add its folder"))?;
    Ok(std::path::absolute(found)?)
}
