//! `wakelog service`

use std::io::Write;
use std::path::Path;

use serde::Serialize;

use super::terminal::{Out, eprint_line};
use super::{Context, Exit};
use crate::app::Manager;
use crate::model::{counted, serialize_path};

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
        let (app, manager) = (&context.app, self.manager.unwrap_or_else(Manager::native));
        let (file, database) = (&app.service_file(manager), &app.config().database);
        let is_first_install = matches!(self.action, Action::Install) && !file.exists();
        let outcome = match self.action {
            Action::Install => {
                context.warn(&app.check_service()?);
                let daemon = app.install_service(manager, context.daemon_arguments()?)?;
                if daemon.is_none() {
                    tracing::warn!(
                        "the service has started, but not on {}; see `systemctl --user cat wakelog` and `systemctl --user show-environment`",
                        database.display()
                    );
                }
                let (pid, roots) = daemon.map(|daemon| (daemon.pid, daemon.roots)).unzip();
                Outcome::Installed { pid, roots }
            }
            Action::Uninstall => Outcome::Uninstalled { removed: app.uninstall_service(manager)? },
            Action::Print => Outcome::Printed { contents: app.render_service(manager, context.daemon_arguments()?)? },
        };

        let (place, archive) = (context.pretty(file), context.pretty(database));
        match outcome {
            outcome if context.json() => out.json(&Summary { manager, path: file, outcome }),
            Outcome::Installed { pid: Some(pid), roots: Some(roots) } => writeln!(
                out,
                "Installed {place}.\nWatching {} as process {pid}, and from each login on.",
                counted(roots, "root")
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
        if is_first_install && !app.is_notifying() {
            let settings = context.settings_file();
            out.flush()?;
            eprint_line(format_args!(
                "For a desktop notification when an agent needs you, as with `watch --notify`, set `notify = true` under [watch] in {settings} and run this again."
            ));
        }
        Ok(Exit::Success)
    }
}
