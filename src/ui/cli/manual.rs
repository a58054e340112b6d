//! `wakelog man`, which is generated from the same definition as `--help`.

use std::path::PathBuf;

use anyhow::Context;
use clap::CommandFactory;

use super::terminal::Out;
use super::{Cli, Exit};

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  wakelog man --to ~/.local/share/man/man1")]
pub(super) struct Man {
    /// Write all the pages into this folder
    #[arg(long, value_name = "DIR")]
    to: Option<PathBuf>,
}

impl Man {
    pub fn run(self, out: &mut Out) -> anyhow::Result<Exit> {
        match self.to {
            Some(folder) => std::fs::create_dir_all(&folder)
                .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
                .with_context(|| format!("{}: cannot write the pages", folder.display()))?,
            None => clap_mangen::Man::new(Cli::command().disable_help_subcommand(true)).render(out)?,
        }
        Ok(Exit::Success)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `name` is the whole command, such as `wakelog service install`.
    fn check_examples(name: &str, command: &clap::Command) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        assert!(help.contains("Example") && help.contains(name), "the help of `{name}` needs an example that runs it");
        for below in command.get_subcommands() {
            check_examples(&format!("{name} {}", below.get_name()), below);
        }
    }

    #[test]
    fn the_help_of_every_command_has_an_example() {
        Cli::command().debug_assert();
        check_examples("wakelog", &Cli::command());
    }
}
