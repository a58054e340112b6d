//! Reads a session of 3.x: the snapshot that `CURRENT` names, and the changes in its journal.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::meta::{Meta, kind};
use super::{CURRENT, META};
use crate::agents::common::{
    Bundle, Item, Lenient, Prose, Str, Time, embedded, is_plain_name, join, number_in, status_of_exit,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, CallResult, CallStatus, Ending, Fact, Json, Key, Role, SessionRef, Tokens, Undo, Usage};

const PROJECTION: &str = "projection-state.json";

type List<T> = Lenient<Vec<Lenient<T>>>;

#[derive(Deserialize)]
struct Current {
    generation: Lenient<String>,
}

#[derive(Deserialize)]
struct Manifest {
    projection_state: Lenient<Reference>,
    recovery_journal_segment: Lenient<Reference>,
}

#[derive(Default, Deserialize)]
struct Reference {
    path: Lenient<String>,
    chunks: List<String>,
}

#[derive(Deserialize)]
struct Projection<'a> {
    #[serde(borrow)]
    snapshot: Lenient<Snapshot<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Snapshot<'a> {
    #[serde(borrow)]
    history: Lenient<History<'a>>,
    session: Lenient<Session>,
    latest_turn: Lenient<Turn>,
}

#[derive(Deserialize)]
struct History<'a> {
    #[serde(borrow)]
    entries: List<Entry<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Session {
    id: Lenient<String>,
    /// That of the topmost parent, in a subagent.
    root_session_id: Lenient<String>,
    parent_session_id: Lenient<String>,
    created_at: Time,
    token_usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    input_tokens: Lenient<u32>,
    cached_input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
}

#[derive(Deserialize)]
struct Turn {
    status: Lenient<String>,
}

#[derive(Deserialize)]
struct JournalLine<'a> {
    #[serde(borrow)]
    payload: Lenient<Payload<'a>>,
}

#[derive(Deserialize)]
struct Payload<'a> {
    #[serde(borrow)]
    delta: List<Change<'a>>,
}

#[derive(Deserialize)]
struct Change<'a> {
    #[serde(borrow)]
    op: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    entry: Lenient<Entry<'a>>,
    entries: List<Entry<'a>>,
    state: Lenient<Snapshot<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    created_at: Time,
    updated_at: Time,
    generation_status: Lenient<Str<'a>>,
    role: Lenient<Str<'a>>,
    source: Lenient<Str<'a>>,
    content: Prose<'a>,
    text: Lenient<Str<'a>>,
    detail: Lenient<Detail<'a>>,
    state: Option<Json>,
    #[serde(rename = "kind")]
    checkpoint_kind: Lenient<Str<'a>>,
    details: Option<Json>,
    level: Lenient<Str<'a>>,
    message: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Detail<'a> {
    #[serde(borrow)]
    tool_name: Lenient<Str<'a>>,
    input: Option<Json>,
}

/// A session's entries, in their order and by their ids.
#[derive(Default)]
struct Entries<'a> {
    list: Vec<Option<Entry<'a>>>,
    places: HashMap<String, usize>,
    /// No file that the manifest names is missing.
    is_whole: bool,
}

impl<'a> Entries<'a> {
    fn put(&mut self, entry: Entry<'a>) {
        let place = *self.places.entry(entry.id.or_empty().to_owned()).or_insert(self.list.len());
        self.list.resize_with(self.list.len().max(place + 1), || None);
        self.list[place] = Some(entry);
    }

    fn remove(&mut self, id: &str) {
        self.places.remove(id).into_iter().for_each(|place| self.list[place] = None);
    }
}

/// The model of a subagent's topmost parent. A subagent has no `meta.json`, and usually inherits the model.
pub(super) fn context_of(folder: &Path) -> Option<Json> {
    let read = |path: &Path| std::fs::read_to_string(path).ok();
    let generation =
        embedded::<Current>(&read(&folder.join(CURRENT)).filter(|_| !folder.join(META).exists())?)?.generation;
    let text =
        read(&folder.join("generations").join(generation.text().filter(|it| is_plain_name(it))?).join(PROJECTION))?;
    let root = serde_json::from_str::<Projection>(&text).ok()?.snapshot.0?.session.0?.root_session_id;
    let meta = read(&folder.with_file_name(root.text().filter(|it| is_plain_name(it))?).join(META))?;
    Some(Json::string(&embedded::<Meta>(&meta)?.model()?))
}

#[derive(Serialize, Deserialize)]
pub(super) struct StoreReader(pub SessionRef);

impl Reader for StoreReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let bundle: Bundle<String> = serde_json::from_str(text)?;
        let meta = values::<Meta>(&bundle, META, out)?.pop().unwrap_or_default();
        let (snapshot, entries) = replay(&bundle, out)?;
        out.enter(&self.0);
        meta.describe(out);
        let session = snapshot.session.as_ref();
        let created_at = session.and_then(|session| session.created_at.0);
        let parent = session.and_then(|it| it.parent_session_id.text()).or(meta.parent_session_id.text());
        let is_subagent =
            session.is_some_and(|it| it.root_session_id.text().is_some_and(|root| root != it.id.or_empty()));
        out.facts([parent.map(SessionRef::new).map(Fact::CwdOf)]);
        out.facts([parent.map(SessionRef::new).map(|parent| match is_subagent {
            true => Fact::Parent(parent),
            false => Fact::Forked { from: Some(parent), at: created_at },
        })]);
        let is_whole = entries.is_whole;
        entries.list.into_iter().flatten().for_each(|entry| read_entry(entry, out));
        if let Some(counts) = session.and_then(|session| session.token_usage.as_ref()) {
            let (input, output, cache_read) =
                (*counts.input_tokens, *counts.output_tokens, *counts.cached_input_tokens);
            let tokens = Tokens { input, output, cache_read, ..Tokens::default() }.less_cached_input();
            out.usage(Usage::sum(Key::local(&["total"]), created_at, meta.model().or(bundle.context.clone()), tokens));
        }
        match snapshot.latest_turn.as_ref().map_or("", |turn| turn.status.or_empty()) {
            "completed" => out.end_turn(Ending::Completed),
            "interrupted" => out.end_turn(Ending::Interrupted),
            "failed" => out.end_turn(Ending::Failed),
            _ => {}
        }
        if is_whole && !out.has_skipped() {
            out.undo(Undo::Absent);
        }
        Ok(())
    }
}

fn values<'a, T: Deserialize<'a>>(
    bundle: &'a Bundle<String>,
    path: &str,
    out: &mut Output,
) -> Result<Vec<T>, Unreadable> {
    bundle.file(path).map_or(Ok(Vec::new()), |file| file.values(out))
}

fn replay<'a>(bundle: &'a Bundle<String>, out: &mut Output) -> Result<(Snapshot<'a>, Entries<'a>), Unreadable> {
    let current = values::<Current>(bundle, CURRENT, out)?.pop();
    let folder = format!("generations/{}", current.as_ref().map_or("", |current| current.generation.or_empty()));
    let Some(manifest) = values::<Manifest>(bundle, &format!("{folder}/manifest.json"), out)?.pop() else {
        return Ok(Default::default());
    };
    let (projection, journal) = (manifest.projection_state.0.unwrap_or_default(), manifest.recovery_journal_segment);
    let file = format!("{folder}/{}", projection.path.text().unwrap_or(PROJECTION));
    let mut snapshot = values::<Projection>(bundle, &file, out)?.pop().and_then(|it| it.snapshot.0).unwrap_or_default();
    let chunks: Vec<_> = projection.chunks.items().map(|chunk| format!("chunks/{chunk}.json")).collect();
    let mut entries = Entries::default();
    for chunk in &chunks {
        let lists = values::<List<Entry>>(bundle, chunk, out)?;
        lists.into_iter().flat_map(List::into_items).for_each(|entry| entries.put(entry));
    }
    snapshot.history.0.take().into_iter().flat_map(|it| it.entries.into_items()).for_each(|entry| entries.put(entry));
    let journal = journal.as_ref().and_then(|journal| journal.path.text());
    let lines = values::<JournalLine>(bundle, journal.unwrap_or_default(), out)?;
    for change in lines.into_iter().filter_map(|line| line.payload.0).flat_map(|payload| payload.delta.into_items()) {
        match change.op.or_empty() {
            "append_entry" | "replace_entry" => change.entry.0.into_iter().for_each(|entry| entries.put(entry)),
            "remove_entry" => entries.remove(change.id.or_empty()),
            "set_history_entries" => {
                entries = Entries::default();
                change.entries.into_items().for_each(|entry| entries.put(entry));
            }
            "set_envelope" => snapshot = change.state.0.unwrap_or(snapshot),
            other => out.skip(Unreadable::Unknown(format!("change/{other}"))),
        }
    }
    let mut named = chunks.iter().chain([&file]).map(String::as_str).chain(journal);
    Ok((snapshot, Entries { is_whole: named.all(|path| bundle.file(path).is_some()), ..entries }))
}

fn read_entry(entry: Entry, out: &mut Output) {
    // Some ids are counters, so the time is part of the key. A fork keeps both.
    let item =
        Item::new(Key::global(&["entry", entry.id.or_empty(), &entry.created_at.key_part()]), entry.created_at.0);
    match entry.kind.or_empty() {
        "message" => {
            let role = match (entry.role.or_empty(), entry.source.or_empty()) {
                ("assistant", _) => Role::Assistant,
                ("user", "turn_start" | "turn_steer" | "") => Role::User,
                _ => Role::System,
            };
            item.emit_message(role, entry.content.into_text(), out);
        }
        "reasoning" => item.emit_message(Role::Thinking, entry.text.or_empty(), out),
        "effect" => {
            let (name, input) = entry.detail.0.map(|it| (it.tool_name.owned(), it.input)).unwrap_or_default();
            let name = name.as_deref().unwrap_or("unknown");
            let call = item.call(entry.id.text(), name, kind(name), input);
            let result = entry.state.and_then(|state| result(call.key, entry.updated_at, &state));
            out.call(Call { result, ..call });
        }
        "checkpoint" if entry.checkpoint_kind.text() == Some("compaction") => {
            if entry.generation_status.text() != Some("in_progress") {
                let summary = entry.details.as_ref().and_then(|details| details.get("summary").as_str());
                item.emit_compaction(&summary.unwrap_or_default(), out);
            }
        }
        "notice" if entry.level.text() == Some("error") => item.emit_error(entry.message.or_empty(), out),
        "checkpoint" | "notice" | "callback" => {}
        other => out.skip(Unreadable::Unknown(other.to_owned())),
    }
}

/// `None` while the call is running.
fn result(key: Key, at: Time, state: &Json) -> Option<CallResult> {
    let (output, data) = (state.get("output"), state.get("output").get("structured_content"));
    let exit_code = number_in(data.get("returncode"));
    let status = match &*state.get("status").as_str()? {
        "completed" if output.get("type").as_str().is_some_and(|kind| kind != "success") => CallStatus::Error,
        "completed" => status_of_exit(exit_code),
        "failed" => CallStatus::Error,
        "cancelled" => CallStatus::Cancelled,
        "skipped" => CallStatus::Denied,
        _ => return None,
    };
    let printed = [data.get("stdout"), data.get("stderr")];
    let others = [state.get("outputText"), state.get("error").get("message"), state.get("reason"), data.get("content")];
    let text = match exit_code {
        Some(_) => join(printed.into_iter().filter_map(|text| text.as_str())),
        None => match others.into_iter().filter_map(|text| text.as_str()).find(|text| !text.is_empty()) {
            Some(text) => text.into(),
            None if data.is_null() => {
                serde_json::from_str::<Prose>(Json::from(output.get("content")).text()).unwrap_or_default().into_text()
            }
            None => Json::from(data).into_text(),
        },
    };
    Some(CallResult::new(key, at.0, status, exit_code, Some(text)))
}
