//! Reads the export of a session, or one of its older files.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::EXPORT_EXTENSION;
use super::conversation::{self, Entry, Row};
use crate::agents::common::{Lenient, Occurrences, Time, components, for_each_line, from_local_time};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Digest, Fact, Key, SessionRef, TitleRank, Tokens, Usage};

#[derive(Deserialize)]
struct Export<'a> {
    #[serde(borrow)]
    messages: Vec<Row<'a>>,
    usage: Lenient<Vec<Lenient<Total>>>,
    session: Session,
}

#[derive(Deserialize)]
struct Session {
    id: String,
    source: Lenient<String>,
    title: Lenient<String>,
    cwd: Lenient<String>,
    git_branch: Lenient<String>,
    parent_session_id: Lenient<String>,
    delegated_by: Lenient<String>,
    started_at: Time,
    #[serde(flatten)]
    total: Total,
}

/// The running total of a session, or of one model and task in it.
#[derive(Deserialize)]
struct Total {
    model: Lenient<String>,
    /// Empty for the conversation itself.
    task: Lenient<String>,
    first_seen: Time,
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
    cache_write_tokens: Lenient<u32>,
}

#[derive(Deserialize)]
struct Snapshot<'a> {
    session_start: Lenient<String>,
    last_updated: Lenient<String>,
    #[serde(borrow)]
    messages: Lenient<Vec<Lenient<Row<'a>>>>,
}

/// Each older file has the id of its session.
#[derive(Serialize, Deserialize)]
pub(super) enum SessionReader {
    Export,
    Lines(String),
    Snapshot(String),
}

impl SessionReader {
    pub fn of(file: &Path) -> Option<Self> {
        let names = components(file);
        match names[..] {
            [.., name] if name.ends_with(EXPORT_EXTENSION) => Some(Self::Export),
            // A root may be `sessions` itself, where an id begins with its date.
            [.., name]
                if names.ends_with(&["sessions", name]) || name.trim_start_matches("session_").starts_with("20") =>
            {
                let snapshot = || name.strip_prefix("session_")?.strip_suffix(".json");
                name.strip_suffix(".jsonl")
                    .map(|id| Self::Lines(id.into()))
                    .or_else(|| Some(Self::Snapshot(snapshot()?.into())))
            }
            _ => None,
        }
    }
}

impl Reader for SessionReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        match self {
            Self::Export => read_export(serde_json::from_str(text)?, out),
            Self::Lines(id) => {
                out.enter(&SessionRef::new(&*id));
                let mut entries = Vec::new();
                for_each_line(text, out, |line, _| {
                    entries.push(Entry::from(serde_json::from_str::<Row>(line)?));
                    Ok(())
                });
                conversation::read(entries, false, out);
            }
            Self::Snapshot(id) => {
                let Snapshot { session_start, last_updated, messages } = serde_json::from_str(text)?;
                out.enter(&SessionRef::new(&*id));
                out.active_at(session_start.text().and_then(from_local_time));
                // Its messages have no time. With the latest, those that the other files lack come last.
                let at = last_updated.text().and_then(from_local_time);
                conversation::read(messages.into_items().map(|row| Entry::from(row).or_at(at)).collect(), false, out);
            }
        }
        Ok(())
    }
}

fn read_export(Export { messages, usage, session }: Export, out: &mut Output) {
    out.enter(&SessionRef::new(&session.id));
    out.active_at(session.started_at.0);
    let is_subagent = session.delegated_by.text().is_some() || session.source.text() == Some("subagent");
    out.facts([session.cwd.owned().map(Fact::Cwd), session.git_branch.owned().map(Fact::Branch)]);
    if let Some(parent) = session.parent_session_id.text().map(SessionRef::new) {
        out.fact(Fact::CwdOf(parent.clone()));
        out.fact(if is_subagent {
            Fact::Parent(parent)
        } else {
            Fact::Forked { from: Some(parent), at: session.started_at.0 }
        });
    }
    out.title(TitleRank::Generated, session.title.owned());
    conversation::read(messages.into_iter().map(Entry::from).collect(), is_subagent, out);

    // The first total of the conversation has the key of the session's own, which it replaces after an upgrade.
    let mut keys = Occurrences::default();
    let mut key_of = |total: &Total| keys.key(Digest::of("total").and(total.task.or_empty()));
    if usage.items().all(|total| total.task.text().is_some()) {
        session.total.report(key_of(&session.total), session.started_at.0, out);
    }
    usage.items().for_each(|total| total.report(key_of(total), session.started_at.0, out));
}

impl Total {
    fn report(&self, key: Key, started_at: Option<Timestamp>, out: &mut Output) {
        let tokens = Tokens {
            input: *self.input_tokens,
            output: *self.output_tokens,
            cache_read: *self.cache_read_tokens,
            cache_write: *self.cache_write_tokens,
            cache_write_1h: None,
        };
        if !tokens.is_empty() {
            out.usage(Usage::sum(key, self.first_seen.0.or(started_at), self.model.owned(), tokens));
        }
    }
}
