//! Separates what the user typed from other text that Claude Code writes with the user role.

use crate::agents::common::element;
use crate::model::Role;

pub(super) const INTERRUPTED: &str = "[Request interrupted by user";

/// Elements that may precede a typed prompt.
const CONTEXT: [(&str, &str); 3] = [
    ("<system-reminder>", "</system-reminder>"),
    ("<ide_opened_file>", "</ide_opened_file>"),
    ("<ide_selection>", "</ide_selection>"),
];

const INJECTED: [&str; 7] = [
    "<local-command-",
    "<bash-stdout>",
    "<bash-stderr>",
    "<task-notification>",
    "<teammate-message",
    "Stop hook feedback:",
    INTERRUPTED,
];

/// The role of a user line's text, and the text as it was typed.
pub(super) fn classify(text: String, has_media: bool) -> (Role, String) {
    let typed = without_context(&text);
    if typed.is_empty() && !has_media || INJECTED.iter().any(|opening| typed.starts_with(opening)) {
        (Role::System, text)
    } else if let Some(command) = command(typed) {
        (Role::Command, command)
    } else if typed.len() == text.trim_start().len() {
        (Role::User, text)
    } else {
        (Role::User, typed.to_owned())
    }
}

fn without_context(text: &str) -> &str {
    let mut rest = text.trim_start();
    while let Some((_, after)) = CONTEXT.iter().find_map(|(open, close)| rest.strip_prefix(open)?.split_once(close)) {
        rest = after.trim_start();
    }
    rest
}

fn command(text: &str) -> Option<String> {
    if text.starts_with("<bash-input>") {
        return Some(format!("!{}", element(text, "bash-input")?));
    }
    if !text.starts_with("<command-name>") && !text.starts_with("<command-message>") {
        return None;
    }
    let name = element(text, "command-name").or_else(|| element(text, "command-message"))?;
    let arguments = element(text, "command-args").unwrap_or_default();
    Some(format!("/{} {arguments}", name.trim_start_matches('/')).trim_end().to_owned())
}
