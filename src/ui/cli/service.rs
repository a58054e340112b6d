//! `wakelog service`

use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::push::URL_VARIABLE;
use super::terminal::Out;
use super::{Context, Exit, invocation};
use crate::daemon::service::Manager;
use crate::model::{counted, serialize_path};
use crate::postgres::Address;
use crate::store::Store;

/// Run the daemon from login on, under systemd or launchd
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog service install")]
pub(super) struct Args {
    #[command(subcommand)]
    action: Action,
    /// The service manager [default: launchd on macOS, else systemd]
    #[arg(long, global = true)]
    manager: Option<Manager>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set up the service and start it
    ///
    /// It records where this program is, PATH, the agents' variables, and --db, --config and --root.
    /// Run it again when one of those changes.
    #[command(after_help = "Example:\n  CODEX_HOME=~/work/codex wakelog service install")]
    Install,
    /// Stop the service and remove it; the archive stays
    #[command(after_help = "Example:\n  wakelog service uninstall")]
    Uninstall,
    /// Print the file that `install` would write
    #[command(after_help = "Example:\n  wakelog service print --manager launchd")]
    Print,
}

#[derive(Serialize)]
struct Summary<'a> {
    manager: Manager,
    #[serde(serialize_with = "serialize_path")]
    path: &'a Path,
    #[serde(flatten)]
    outcome: Outcome,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Outcome {
    Installed { pid: Option<u32>, roots: Option<usize> },
    Uninstalled { removed: bool },
    Printed { contents: String },
}

impl Args {
    pub fn run(self, context: &Context, out: &mut Out) -> anyhow::Result<Exit> {
        let manager = self.manager.unwrap_or_else(Manager::native);
        let file = &manager.file(context.environment.home(), &context.config_home);
        let render = || manager.render(&invocation::of_daemon(context)?, &invocation::usual_log(context));
        let outcome = match self.action {
            Action::Install => {
                check(&context.with_settings()?)?;
                let daemon = manager.install(file, &render()?, &context.database)?;
                if daemon.is_none() {
                    tracing::warn!(
                        "the service has started, but not on {}; see `systemctl --user cat wakelog` and `systemctl --user show-environment`",
                        context.database.display()
                    );
                }
                let (pid, roots) = daemon.map(|it| (it.pid, it.roots_present())).unzip();
                Outcome::Installed { pid, roots }
            }
            Action::Uninstall => Outcome::Uninstalled { removed: manager.uninstall(file)? },
            Action::Print => Outcome::Printed { contents: render()? },
        };

        let (place, archive) = (context.pretty(file), context.pretty(&context.database));
        match outcome {
            outcome if context.json() => out.json(&Summary { manager, path: file, outcome }),
            Outcome::Installed { pid: Some(pid), roots: Some(roots) } => writeln!(
                out,
                "Installed {place}.\nWatching {} as process {pid}, and from each login on.",
                counted(roots as u64, "root")
            ),
            Outcome::Installed { .. } => writeln!(out, "Installed {place}."),
            Outcome::Uninstalled { removed: true } => {
                writeln!(out, "Removed {place}. The archive stays at {archive}.")
            }
            Outcome::Uninstalled { removed: false } => {
                writeln!(out, "The service is not installed: there is no {place}.")
            }
            Outcome::Printed { contents } => write!(out, "{contents}"),
        }?;
        Ok(Exit::Success)
    }
}

/// Finds here, where a person can see it, what would otherwise fail in the service's log.
fn check(context: &Context) -> anyhow::Result<()> {
    context.explain_missing_roots(&context.sources(&[])?);
    super::tasks::all(context)?;
    Store::create(&context.database)?;
    let is_set = |variable| context.environment.text(variable).is_some();
    if is_set(URL_VARIABLE) {
        tracing::warn!(
            "{URL_VARIABLE} may hold a password, so the service will not have it; put the URL in {}",
            context.settings_file.display()
        );
    }
    if is_set(Address::PASSWORD_VARIABLE) && context.settings.push.url.is_some() {
        tracing::warn!("the service will not have {}; put the password in ~/.pgpass", Address::PASSWORD_VARIABLE);
    }
    Ok(())
}
