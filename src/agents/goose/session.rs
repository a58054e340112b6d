//! Reads the export of a session, or its file from before the database.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::common::{
    Item, Lenient, Media, Occurrences, OpenCalls, Prose, Str, Time, exit_code_on_line, for_each_line, from_utc,
    is_view, join, number_in,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{
    CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, TitleRank, Tokens, Undo, Usage,
};

/// A session may be made this long after its first message. An older message is a copy.
const SLACK_SECONDS: i64 = 5;

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    messages: Vec<Entry<'a>>,
    ledger: Lenient<Vec<Lenient<Request>>>,
    session: Session,
    is_end: Lenient<bool>,
}

#[derive(Deserialize)]
struct Session {
    id: Lenient<String>,
    name: Lenient<String>,
    description: Lenient<String>,
    working_dir: Lenient<String>,
    created_at: Lenient<String>,
    model: Lenient<String>,
    session_type: Lenient<String>,
    parent_session_id: Lenient<String>,
    parent_created_at: Lenient<String>,
    accumulated_input_tokens: Lenient<u32>,
    accumulated_output_tokens: Lenient<u32>,
    accumulated_cache_read_tokens: Lenient<u32>,
    accumulated_cache_write_tokens: Lenient<u32>,
    accumulated_cost: Lenient<f64>,
}

#[derive(Deserialize)]
struct Request {
    created_timestamp: Time,
    model: Lenient<String>,
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
    cache_write_tokens: Lenient<u32>,
    cost: Lenient<f64>,
    cost_source: Lenient<String>,
}

#[derive(Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    message_id: Lenient<Str<'a>>,
    role: Lenient<Str<'a>>,
    #[serde(alias = "created")]
    created_timestamp: Time,
    #[serde(alias = "content")]
    content_json: Lenient<Vec<Lenient<Block<'a>>>>,
    #[serde(alias = "metadata")]
    metadata_json: Lenient<Visibility>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Visibility {
    user_visible: Lenient<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Block<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
    text: Lenient<Str<'a>>,
    thinking: Lenient<Str<'a>>,
    /// The text of a notification.
    msg: Lenient<Str<'a>>,
    mime_type: Lenient<Str<'a>>,
    data: Lenient<Str<'a>>,
    id: Lenient<Str<'a>>,
    tool_call: Option<Json>,
    tool_result: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum SessionReader {
    Export,
    /// It has the session's id.
    File(String),
}

impl Reader for SessionReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Self::File(id) = self else {
            return serde_json::from_str(text).map(|it| read_export(&it, out)).map_err(Into::into);
        };
        out.enter(&SessionRef::new(&*id));
        let (mut conversation, mut header, mut began_at) = (Conversation::default(), None, None);
        for_each_line(text, out, |line, out| {
            let entry: Entry = serde_json::from_str(line)?;
            if entry.role.is_none() {
                header = Some(serde_json::from_str::<Session>(line)?);
            } else {
                began_at = began_at.or(entry.created_timestamp.0);
                conversation.read(&entry, out);
            }
            Ok(())
        });
        if let Some(session) = header {
            session.describe(TitleRank::Summary, out);
            session.report_total(began_at, out);
        }
        withdraw_removed(out);
        Ok(())
    }
}

fn read_export(Document { messages, ledger, session, is_end }: &Document, out: &mut Output) {
    let (id, created_at) = (session.id.or_empty(), session.created_at.text().and_then(from_utc));
    out.enter(&session_ref(id, created_at));
    out.active_at(created_at);
    session.describe(TitleRank::Generated, out);
    let parent =
        session.parent_session_id.text().map(|id| session_ref(id, session.parent_created_at.text().and_then(from_utc)));
    let first_at = messages.first().and_then(|entry| entry.created_timestamp.0);
    let has_copies =
        first_at.zip(created_at).is_some_and(|(first, made)| first.as_second() + SLACK_SECONDS < made.as_second());
    let is_subagent = parent.is_some() || session.session_type.text() == Some("sub_agent");
    out.facts([parent.map(Fact::Parent), has_copies.then_some(Fact::Forked { from: None, at: created_at })]);

    let mut conversation = Conversation { trusts_ids: is_numbered(id), is_subagent, ..Conversation::default() };
    messages.iter().for_each(|entry| conversation.read(entry, out));
    let mut keys = Occurrences::default();
    for request in ledger.items() {
        let Request { created_timestamp: at, model, .. } = request;
        let tokens = tokens([
            request.input_tokens,
            request.output_tokens,
            request.cache_read_tokens,
            request.cache_write_tokens,
        ]);
        let usage = match request.cost_source.or_empty() {
            // It takes the place of the total that was read before the session had a ledger.
            "carried_forward" => Usage::sum(total_key(), at.0, model.owned().or(session.model.owned()), tokens),
            _ => Usage::new(keys.key(Digest::of("request").and(at.key_part())), at.0, model.owned(), tokens),
        };
        out.usage(usage.with_cost(*request.cost));
    }
    if ledger.items().next().is_none() {
        session.report_total(created_at, out);
    }
    if !is_end.is_true() {
        withdraw_removed(out);
    }
}

/// Editing a prompt deletes it and all that follows, without a marker. A damaged message was not deleted.
fn withdraw_removed(out: &mut Output) {
    if !out.has_skipped() {
        out.undo(Undo::AbsentAfterStart);
    }
}

/// Whether the id is a date and a counter, such as `20260601_1`. That of an imported file is a date and a time, or a name.
fn is_numbered(id: &str) -> bool {
    id.split_once('_').is_some_and(|(date, number)| date.len() == 8 && date.parse::<u32>().is_ok() && number.len() < 6)
}

/// A counter is used again after a deletion, and on every machine.
fn session_ref(id: &str, created_at: Option<Timestamp>) -> SessionRef {
    match created_at.filter(|_| is_numbered(id)) {
        Some(at) => SessionRef::within(id, &at.strftime("%H%M%S").to_string()),
        None => SessionRef::new(id),
    }
}

fn total_key() -> Key {
    Key::local(&["total"])
}

fn tokens(counts: [Lenient<u32>; 4]) -> Tokens {
    let [input, output, cache_read, cache_write] = counts.map(|count| count.0);
    Tokens { input, output, cache_read, cache_write, cache_write_1h: None }.less_cached_input()
}

impl Session {
    fn describe(&self, rank: TitleRank, out: &mut Output) {
        out.facts([self.working_dir.owned().map(Fact::Cwd)]);
        let is_real = |title: &String| !matches!(title.as_str(), "CLI Session" | "New Chat" | "ACP Session");
        out.title(rank, self.name.owned().or(self.description.owned()).filter(is_real));
    }

    fn report_total(&self, at: Option<Timestamp>, out: &mut Output) {
        let total = tokens([
            self.accumulated_input_tokens,
            self.accumulated_output_tokens,
            self.accumulated_cache_read_tokens,
            self.accumulated_cache_write_tokens,
        ]);
        if !total.is_empty() {
            out.usage(Usage::sum(total_key(), at, self.model.owned(), total).with_cost(*self.accumulated_cost));
        }
    }
}

#[derive(Default)]
struct Conversation {
    /// An import gives the messages of a file new ids, so those are keyed by their time alone.
    trusts_ids: bool,
    is_subagent: bool,
    keys: Occurrences,
    calls: OpenCalls,
}

impl Conversation {
    fn read(&mut self, entry: &Entry, out: &mut Output) {
        if entry.content_json.is_none() {
            return out.skip(Unreadable::Damaged("a message whose content is not a list"));
        }
        let (role, at) = (entry.role.or_empty(), entry.created_timestamp);
        let blocks = || entry.content_json.items();
        let identity = Digest::of(role).and(at.key_part());
        let key = match entry.message_id.text().filter(|_| self.trusts_ids) {
            Some(id) => Key::Global(self.keys.digest(identity.and(id))),
            None => self.keys.key(blocks().fold(identity, |digest, block| digest.and(block.id.or_empty()))),
        };
        let item = Item::new(key, at.0);
        // A reply with several calls has a row for each, and all of them have its reasoning.
        let thinking: String = blocks().map(|block| block.thinking.or_empty()).collect();
        Item::new(Key::Global(identity.and(&thinking)), at.0).emit_message(Role::Thinking, thinking, out);

        let is_hidden = entry.metadata_json.is_some_and(|it| *it.user_visible == Some(false));
        let role = match role {
            _ if is_hidden => Role::System,
            "user" if self.is_subagent => Role::Task,
            "user" => Role::User,
            _ => Role::Assistant,
        };
        let text = text_of(blocks(), role == Role::Assistant);
        let is_answer = role == Role::Assistant && !text.is_empty() && blocks().all(|block| block.id.is_none());
        item.emit_message(role, text, out);
        for block in blocks() {
            match (block.kind.or_empty(), &block.tool_call, &block.tool_result) {
                ("toolRequest" | "frontendToolRequest", Some(request), _) => self.call(&item, block, request, out),
                ("toolResponse", _, Some(outcome)) => {
                    out.result(result(self.calls.close(block.id.or_empty()), at.0, outcome));
                }
                ("systemNotification", ..) if block.msg.or_empty().starts_with("Compaction complete") => {
                    item.part("compaction").emit_compaction("", out);
                }
                _ => {}
            }
        }
        if is_answer {
            out.end_turn(Ending::Completed);
        }
    }

    fn call(&mut self, item: &Item, block: &Block, request: &Json, out: &mut Output) {
        let (name, input) = (request.get("value").get("name").as_str(), request.get("value").get("arguments"));
        let input = (!input.is_null()).then(|| Json::from(input));
        let name = name.as_deref().unwrap_or("unknown");
        let mut call = item.call(block.id.text(), name, kind(name, input.as_ref()), input);
        if let Some(error) = request.get("error").as_str() {
            call.result = Some(CallResult::new(call.key, item.at, CallStatus::Error, None, Some(error.into())));
        }
        self.calls.open(&call);
        out.call(call);
    }
}

/// A reply can have a block for each piece of its stream.
fn text_of<'a>(blocks: impl Iterator<Item = &'a Block<'a>>, is_streamed: bool) -> String {
    let texts = blocks
        .filter_map(|block| block.text.owned().or_else(|| Media::inline(&block.mime_type, &block.data).placeholder()));
    if is_streamed { texts.collect() } else { join(texts) }
}

fn result(key: Key, at: Option<Timestamp>, outcome: &Json) -> CallResult {
    let value = outcome.get("value");
    let content = if value.items().is_some() { value } else { value.get("content") };
    // Older tools give their output twice, once for the person.
    let for_model = content.items().into_iter().flatten().filter(|block| {
        let audience = block.get("annotations").get("audience").items();
        audience.is_none_or(|mut audience| audience.any(|reader| reader.as_str().as_deref() == Some("assistant")))
    });
    let content = Json::array(for_model.map(Json::from));
    let text = match outcome.get("error").as_str() {
        Some(error) => error.into_owned(),
        None => serde_json::from_str::<Prose>(content.text()).unwrap_or_default().into_text(),
    };
    let is_error = outcome.get("status").as_str().as_deref() == Some("error") || value.get("isError").is_true();
    let exit_code = number_in(value.get("structuredContent").get("exit_code"))
        .or_else(|| exit_code_on_line(text.lines().next_back().filter(|_| is_error)?, "Command exited with code"));
    let status = match is_error {
        _ if text.starts_with("The user has declined to run this tool") => CallStatus::Denied,
        true => CallStatus::Error,
        false => CallStatus::Ok,
    };
    CallResult::new(key, at, status, exit_code, Some(text))
}

fn kind(tool: &str, input: Option<&Json>) -> CallKind {
    match tool.strip_prefix("developer__").unwrap_or(tool) {
        "shell" => CallKind::Shell,
        "text_editor" if is_view(input) => CallKind::Read,
        "read" | "read_image" => CallKind::Read,
        "write" | "edit" | "text_editor" => CallKind::Edit,
        "tree" => CallKind::Search,
        "delegate" | "subagent" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
