//! Reads a `.jsonl` transcript.

use serde::{Deserialize, Serialize};

use super::chat::Chat;
use crate::agents::common::{Content, Lenient, Str, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Ending, Json, Role, SessionRef};

#[derive(Serialize, Deserialize)]
pub(super) struct LogReader(pub Chat);

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    message: Lenient<Body<'a>>,
    #[serde(rename = "type")]
    kind: Lenient<Str<'a>>,
    status: Lenient<Str<'a>>,
}

#[derive(Default, Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    content: Content<'a, Block<'a>>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    text: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    input: Option<Json>,
}

impl Reader for LogReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.session())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let (chat, line) = (&mut self.0, serde_json::from_str::<Line>(text)?);
        let Some(role) = line.role.text() else { return end_turn(&line, out) };
        let (text, blocks) = match line.message.0.unwrap_or_default().content {
            Content::Text(text) => (text.into(), Vec::new()),
            Content::Blocks(blocks) => (join(blocks.iter().map(|it| it.text.or_empty())), blocks),
        };
        chat.open_message(out);
        match role {
            "user" => chat.prompt(&text, out),
            "assistant" => chat.reply(&text, out),
            "system" => chat.emit_message(Role::System, &text, out),
            other => return Err(Unreadable::Unknown(other.to_owned())),
        }
        for block in blocks.into_iter().filter(|block| block.kind.text() == Some("tool_use")) {
            chat.call(block.name.or_empty(), block.input, None, out);
        }
        Ok(())
    }
}

/// Ends the turn without a record of its own. The next prompt overwrites this line, and a record from
/// it would make the archive keep every version of the file.
fn end_turn(line: &Line, out: &mut Output) -> Result<(), Unreadable> {
    if line.kind.text() != Some("turn_ended") {
        return Err(Unreadable::Unknown(line.kind.or_empty().to_owned()));
    }
    out.end_turn(match line.status.or_empty() {
        "error" => Ending::Failed,
        "aborted" | "cancelled" => Ending::Interrupted,
        _ => Ending::Completed,
    });
    Ok(())
}
