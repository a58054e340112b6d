//! Keeps a password on the command line out of the errors that quote it, which end up in logs.

use std::ffi::OsString;

use clap::{CommandFactory, Parser};

use super::Cli;

const HIDDEN: &str = "[REDACTED]";

/// Exits on a mistake. The parser quotes parts of arguments, so its complaint is had again without the passwords.
pub(super) fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|mistake| {
        let harmless = |argument: OsString| hidden_in(&argument.to_string_lossy()).map_or(argument, OsString::from);
        let unquoted = || Cli::command().error(mistake.kind(), "an argument that holds a password is not valid");
        Cli::try_parse_from(std::env::args_os().map(harmless)).err().unwrap_or_else(unquoted).exit()
    })
}

/// Without the password of any argument that it quotes.
pub(super) fn scrub(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| {
        let argument = argument.to_string_lossy();
        let Some(harmless) = hidden_in(&argument) else { return message };
        message.replace(&*argument, &harmless).replace(&format!("{argument:?}"), &format!("{harmless:?}"))
    })
}

/// `None` unless it has `//user:password@` or `password=`. Unlike the rules for transcripts, this
/// hides a password however it looks.
fn hidden_in(argument: &str) -> Option<String> {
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
