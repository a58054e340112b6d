//! Groups the commands in `--help` by what a person wants to do.

use clap::CommandFactory;
use clap::builder::StyledStr;

use super::Cli;
use super::terminal::BOLD;

const GROUPS: [(&str, &[&str]); 7] = [
    ("Find and read sessions", &["view", "sessions", "show", "search", "grep", "blame", "recap"]),
    ("Carry on, or share", &["resume", "export", "mcp"]),
    ("See where the money goes", &["usage", "statusline", "waste", "monitor", "timeline"]),
    ("Keep the archive current", &["service", "watch", "status", "stop", "sync"]),
    ("Look after it", &["restore", "backup", "import", "verify", "repair", "forget", "scrub"]),
    ("Build on it", &["sql", "feed", "consumers", "pairs", "push"]),
    ("Set up your shell", &["completions", "man"]),
];

/// clap lists all commands under one heading, so each group is laid out as the commands of a program of its own.
pub(super) fn grouped_command() -> clap::Command {
    let (command, mut list) = (Cli::command(), String::new());
    let width = command.get_subcommands().map(|below| below.get_name().len()).max().unwrap_or(0);
    for (heading, names) in GROUPS {
        let members =
            names.iter().filter_map(|name| command.find_subcommand(name)).enumerate().map(|(order, below)| {
                let about = below.get_about().cloned().unwrap_or_default();
                clap::Command::new(format!("{:width$}", below.get_name())).about(about).display_order(order)
            });
        let group = clap::Command::new("group").subcommands(members).disable_help_subcommand(true).max_term_width(110);
        let (style, lines) = (BOLD.underline(), group.help_template("{subcommands}").render_help());
        list += &format!("{style}{heading}:{style:#}\n{}\n", lines.ansi());
    }
    let heading = BOLD.underline();
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    command.help_template(StyledStr::from(template))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_is_in_one_group() {
        let command = Cli::command();
        let mut all = Vec::from_iter(command.get_subcommands().map(clap::Command::get_name));
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|(_, names)| names.iter().copied()));
        all.sort_unstable();
        grouped.sort_unstable();
        assert_eq!(grouped, all);
    }
}
