//! Keeps a password on the command line out of the errors that quote it, which end up in logs.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::Cli;
use super::help::grouped_command;

const HIDDEN: &str = "[REDACTED]";

/// Exits on a mistake. clap's errors quote arguments, so the arguments are parsed again with passwords hidden.
pub(super) fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|mistake| {
        let hidden = |argument: OsString| hide_password(&argument.to_string_lossy()).map_or(argument, OsString::from);
        let unquoted = || Cli::command().error(mistake.kind(), "an argument that holds a password is not valid");
        grouped_command().try_get_matches_from(std::env::args_os().map(hidden)).err().unwrap_or_else(unquoted).exit()
    })
}

/// Hides the password of any argument that `message` quotes.
pub(super) fn scrub(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| {
        let argument = argument.to_string_lossy();
        let Some(hidden) = hide_password(&argument) else { return message };
        message.replace(&*argument, &hidden).replace(&format!("{argument:?}"), &format!("{hidden:?}"))
    })
}

/// Hides what follows `//user:` or `password=`, and returns `None` if the argument has neither.
/// Unlike the masking of transcripts, this hides a password whatever it looks like.
fn hide_password(argument: &str) -> Option<String> {
    let mut text = argument.to_owned();
    if let Some((scheme, rest)) = argument.split_once("://")
        && let Some((credentials, host)) = rest.rsplit_once('@')
        && let Some((user, _)) = credentials.split_once(':')
    {
        text = format!("{scheme}://{user}:{HIDDEN}@{host}");
    }
    let keyword = text
        .to_ascii_lowercase()
        .match_indices("password")
        .find_map(|(at, word)| text[at + word.len()..].trim_start().starts_with('=').then_some(at + word.len()));
    if let Some(end) = keyword {
        text = format!("{}={HIDDEN}", &text[..end]);
    }
    Some(text).filter(|text| text != argument)
}
