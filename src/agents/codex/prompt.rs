//! Separates what the user typed from other text that Codex writes with the user role.

use std::borrow::Cow;

use crate::agents::common::{Block, Content, Prose, element, join};

const INJECTED: [&str; 11] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<skill>",
    "<turn_aborted>",
    "<subagent_notification>",
    "<goal_context>",
    "<codex_internal_context",
    "<recommended_plugins>",
    "<hook_prompt",
    "<user_action>",
];

/// What the desktop app and the editor's extension put ahead of a prompt.
const PREAMBLES: [&str; 2] = ["# Files mentioned", "# Context from my IDE setup:"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Author {
    Person,
    /// A person's shell command, with its output.
    Shell,
    Codex,
    /// The text is all markup of an unknown kind. It may be injected, or typed that way.
    Unclear,
}

/// Who wrote a user message, and all its text.
pub(super) fn classify(content: Prose) -> (Author, String) {
    let pieces: Vec<Cow<str>> = match content {
        Content::Text(text) => vec![text.0],
        Content::Blocks(blocks) => {
            let pieces = blocks.into_iter().filter_map(Block::into_text);
            pieces.filter(|piece| !is_image_tag(piece)).collect()
        }
    };
    let any_begins = |opening: &str| pieces.iter().any(|it| it.trim_start().starts_with(opening));
    let author = if INJECTED.into_iter().any(any_begins) {
        Author::Codex
    } else if any_begins("<user_shell_command>") {
        Author::Shell
    } else if pieces.iter().all(|piece| piece.starts_with('<') && piece.trim_end().ends_with('>')) {
        Author::Unclear
    } else {
        Author::Person
    };
    (author, join(pieces))
}

fn is_image_tag(piece: &str) -> bool {
    matches!(piece, "<image>" | "</image>") || piece.starts_with("<image ") && piece.ends_with('>')
}

/// A prompt without its preamble.
pub(super) fn request(text: String) -> String {
    if PREAMBLES.iter().any(|preamble| text.trim_start().starts_with(preamble))
        && let Some((_, request)) = text.split_once("## My request for Codex:")
        && !request.trim().is_empty()
    {
        return request.trim().to_owned();
    }
    text
}

pub(super) fn shell_command(text: String) -> String {
    match element(&text, "command") {
        Some(command) => join([&format!("!{command}"), element(&text, "result").unwrap_or_default()]),
        None => text,
    }
}
