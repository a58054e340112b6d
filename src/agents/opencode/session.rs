//! Reads the export of a session.
//!
//! Keys use the message's id and not the part's. 2.x merges parts into their message, and an upgrade
//! must not duplicate stored records.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::rows::{Data, Document, Entry, Piece, Session};
use super::tools;
use crate::agents::attention::is_limit;
use crate::agents::common::{Lenient, Media, Time, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Ending, Fact, Key, Message, Role, SessionRef, TitleRank, Undo, Usage, WaitReason};

const PLACEHOLDER_TITLES: [&str; 2] = ["New session - ", "Child session - "];

#[derive(Serialize, Deserialize)]
pub(super) enum Export {
    OfRows,
    /// Exported from `storage` files, which a database may since have replaced.
    OfFiles,
}

impl Reader for Export {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Document { session, messages } = serde_json::from_str(text)?;
        let rank = match self {
            Self::OfRows => TitleRank::Chosen,
            Self::OfFiles => TitleRank::Generated,
        };
        describe(&session, rank, out);
        for entry in messages {
            read_message(&session, entry, out);
        }
        // OpenCode keeps undone rows until the next prompt, and then deletes them.
        if let Some(message) = session.revert.as_ref().and_then(|revert| revert.message.text()) {
            out.set_offset(text.len() as u64);
            out.undo(Undo::FromRecord(key("text", message, 0)));
        }
        Ok(())
    }
}

/// `position` is the index among the message's pieces of this kind.
fn key(kind: &str, message: &str, position: usize) -> Key {
    Key::local(&[kind, message, &position.to_string()])
}

fn describe(session: &Session, rank: TitleRank, out: &mut Output) {
    out.enter(&SessionRef::new(&*session.id));
    out.active_at(session.time_created.0);
    let is_real = |title: &String| !PLACEHOLDER_TITLES.iter().any(|it| title.starts_with(it));
    out.facts([
        Some(Fact::Exists),
        session.directory.owned().map(Fact::Cwd),
        session.parent_id.text().map(SessionRef::new).map(Fact::Parent),
        session.title.owned().filter(is_real).map(|title| Fact::Title(rank, title)),
        session.is_fork().then(|| Fact::Forked {
            from: session.fork_session_id.text().map(SessionRef::new),
            at: session.time_created.0,
        }),
    ]);
}

fn read_message(session: &Session, Entry { row, parts }: Entry, out: &mut Output) {
    if row.data.is_none() || parts.iter().any(|part| part.data.is_none()) {
        out.skip(Unreadable::Damaged("a message or part whose data is not a JSON object"));
    }
    let Some(mut data) = row.data.0 else { return };
    let times = data.time.unwrap_or_default();
    let at = Time(times.created.0.or(row.time_created.0));
    let inherited = session.has_copied(row.id.or_empty(), at);
    let context = Context { session, id: row.id.or_empty(), at, inherited };
    let content = std::mem::take(&mut data.content).into_items();
    let pieces = parts.into_iter().filter_map(|part| part.data.0).chain(content).filter(|piece| !piece.is_transient());
    match data.role.text().unwrap_or(row.kind.or_empty()) {
        "user" => context.prompt(&data, pieces, out),
        "assistant" => {
            context.reply(&data, pieces, out);
            if !inherited {
                out.active_at(times.completed.0);
                context.finish_reply(&data, times.completed.0.is_some(), out);
            }
        }
        "synthetic" | "system" => {
            out.message(context.message("injected", 0, Role::System, data.text.or_empty()));
        }
        "shell" => {
            if let Some(command) = data.command.text() {
                out.message(context.message("text", 0, Role::Command, format!("!{command}")));
            }
        }
        "compaction" => {
            let compaction = Message::compaction(key("injected", context.id, 0), context.at.0, data.text.or_empty());
            out.message(Message { inherited: context.inherited, ..compaction });
        }
        other if matches!(other, "" | "idle") || other.ends_with("-switched") => {}
        unknown => out.skip(Unreadable::Unknown(unknown.to_owned())),
    }
}

/// What the records of one message have in common.
struct Context<'a> {
    session: &'a Session<'a>,
    id: &'a str,
    at: Time,
    inherited: bool,
}

impl Context<'_> {
    fn message(&self, kind: &str, position: usize, role: Role, text: impl Into<String>) -> Message {
        let message = Message::new(key(kind, self.id, position), role, self.at.0, text);
        Message { inherited: self.inherited, ..message }
    }

    fn prompt<'p>(&self, data: &Data, pieces: impl Iterator<Item = Piece<'p>>, out: &mut Output) {
        let (mut typed, mut injected) = (Vec::from_iter(data.text.owned()), Vec::new());
        for piece in pieces {
            match piece.kind.or_empty() {
                "text" if piece.synthetic.is_true() => injected.extend(piece.text.owned()),
                "text" => typed.extend(piece.text.owned()),
                "file" => {
                    let file = Media { media_type: piece.mime, data: Lenient(None), url: piece.url };
                    typed.extend(file.placeholder());
                }
                _ => {}
            }
        }
        let role = if self.session.parent_id.text().is_some() { Role::Task } else { Role::User };
        out.message(self.message("text", 0, role, join(typed)));
        out.message(self.message("injected", 0, Role::System, join(injected)));
    }

    fn reply<'p>(&self, data: &Data, pieces: impl Iterator<Item = Piece<'p>>, out: &mut Output) {
        let mut positions = HashMap::<String, usize>::new();
        for piece in pieces {
            let kind = piece.kind.or_empty();
            let counter = positions.entry(kind.to_owned()).or_default();
            let position = std::mem::replace(counter, *counter + 1);
            let role = match kind {
                "tool" => {
                    let call = tools::call(key(kind, self.id, position), piece, self.at);
                    let response = Some(key("usage", self.id, 0));
                    out.call(Call { response, inherited: self.inherited, ..call });
                    continue;
                }
                "reasoning" => Role::Thinking,
                "text" if data.summary.is_true() || piece.synthetic.is_true() => Role::System,
                "text" => Role::Assistant,
                _ => continue,
            };
            let message = self.message(kind, position, role, piece.text.or_empty());
            let at = piece.time.and_then(|times| times.created.0).max(self.at.0);
            let is_compaction = data.summary.is_true() && role == Role::System && position == 0;
            out.message(Message { at, model: data.model(), is_compaction, ..message });
        }
    }

    /// Emits a reply's tokens, and the end of the turn if the reply ends it.
    fn finish_reply(&self, data: &Data, is_complete: bool, out: &mut Output) {
        if let Some(tokens) = data.tokens.and_then(|counts| counts.tokens(self.session)) {
            let usage = Usage::new(key("usage", self.id, 0), self.at.0, data.model(), tokens).with_cost(*data.cost);
            out.usage(Usage { partial: !is_complete, ..usage });
        }
        let continues = matches!(data.finish.or_empty(), "" | "tool-calls" | "unknown");
        match &data.error {
            Some(Lenient(Some(error))) if error.is_abort() => out.end_turn(Ending::Interrupted),
            Some(Lenient(Some(error))) if is_limit(error.message()) => {
                out.waiting_message(self.message("error", 0, Role::System, error.message()), Some(WaitReason::Limit));
                out.end_turn(Ending::Failed);
            }
            Some(_) => out.end_turn(Ending::Failed),
            None if continues || data.summary.is_true() => {}
            None => out.end_turn(Ending::Completed),
        }
    }
}
