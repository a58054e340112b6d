//! The `agent_message` that gives a subagent its task.

use serde::Deserialize;

use crate::agents::common::{Lenient, Str, join};

pub(super) const OPENING: &str = "Message Type: NEW_TASK";

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    payload: Payload<'a>,
}

#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    content: Lenient<Vec<Lenient<Block<'a>>>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    encrypted_content: Lenient<Str<'a>>,
}

/// The task's wording, if it can be read. `text` is the message's plain text, a header that ends in `Payload:`.
pub(super) fn wording(text: &str, line: &str) -> Option<String> {
    let plain = text.split_once("\nPayload:").map_or("", |(_, payload)| payload.trim());
    let content = serde_json::from_str::<Line>(line).map(|line| line.payload.content).unwrap_or_default();
    // The provider does the encrypting, and not all do. Ciphertext has no spaces.
    let readable = content.items().filter_map(|block| block.encrypted_content.text()).filter(|it| it.contains(' '));
    Some(join([plain].into_iter().chain(readable))).filter(|wording| !wording.is_empty())
}

/// The name that the parent gave the task, such as `count` for `/root/count`.
pub(super) fn name(text: &str) -> Option<String> {
    let path = text.lines().find_map(|line| line.strip_prefix("Task name: "))?;
    path.rsplit('/').next().map(str::to_owned)
}
