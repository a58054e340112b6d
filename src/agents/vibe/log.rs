//! Reads a session of 2.x. Its messages have neither a time nor a model.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::meta::{Meta, Stats, kind};
use super::{MESSAGES, META};
use crate::agents::common::{
    Bundle, FunctionCall, Item, Lenient, Occurrences, OpenCalls, Prose, Str, embedded, exit_code_on_line,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, Tokens, Usage};

const SUMMARY: &str = "You are continuing a trajectory after a context compaction";
const SHELL_COMMAND: &str = "Manual `!` command result from the user";

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    message_id: Lenient<Str<'a>>,
    content: Prose<'a>,
    reasoning_content: Lenient<Str<'a>>,
    tool_calls: Lenient<Vec<Lenient<FunctionCall>>>,
    tool_call_id: Lenient<Str<'a>>,
    name: Lenient<Str<'a>>,
    injected: Lenient<bool>,
}

/// The session that this one continues after a compaction or a rewind.
#[derive(Deserialize)]
struct Predecessor {
    folder: String,
    /// Its totals, from which this session's go on.
    stats: Lenient<Stats>,
    /// The ids of its messages that this session repeats.
    copied: HashSet<String>,
}

/// The [`Predecessor`] of the session in `folder`, if it has one and that is still on disk.
pub(super) fn context_of(folder: &Path) -> Option<Json> {
    let read =
        |folder: &Path, name| fs::read_to_string(folder.join(name)).map(|text| text.replace('\u{feff}', "")).ok();
    let ids = |folder: &Path| -> Vec<String> {
        let text = read(folder, MESSAGES).unwrap_or_default();
        text.lines().filter_map(|line| Some(embedded::<Json>(line)?.get("message_id").as_str()?.into_owned())).collect()
    };
    let parent = embedded::<Meta>(&read(folder, META)?)?.parent_session_id.owned()?;
    let ending = format!("_{}", parent.get(..8)?);
    let names = fs::read_dir(folder.parent()?).ok()?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    let name = names.filter(|name| name.ends_with(&ending) && !folder.ends_with(name)).max()?;
    let earlier = folder.with_file_name(&name);
    let stats = read(&earlier, META).and_then(|meta| Some(Json::from(embedded::<Json>(&meta)?.get("stats"))));
    let earlier_ids: HashSet<_> = ids(&earlier).into_iter().collect();
    let copied = ids(folder).into_iter().filter(|id| earlier_ids.contains(id)).map(|id| Json::string(&id));
    Some(Json::object([
        ("folder", Json::string(&name)),
        ("stats", stats.unwrap_or_default()),
        ("copied", Json::array(copied)),
    ]))
}

/// The time in a folder's name, which is `<prefix>_<date>_<time>_<start of the id>`.
pub(super) fn start_in(folder: &str) -> Option<Timestamp> {
    let (rest, _) = folder.rsplit_once('_').filter(|(_, id)| !id.contains('.'))?;
    let time = DateTime::strptime("%Y%m%d_%H%M%S", rest.get(rest.len().checked_sub(15)?..)?).ok()?;
    TimeZone::UTC.to_timestamp(time).ok()
}

/// The id comes from the folder's name, since `meta.json` may be missing. Vibe resumes by its last part.
fn session_in(folder: &str) -> SessionRef {
    let (start, id) = folder.rsplit_once('_').unwrap_or(("", folder));
    SessionRef::within(id, start.trim_start_matches("session_"))
}

#[derive(Serialize, Deserialize)]
pub(super) struct LogReader {
    folder: String,
    parent: Option<SessionRef>,
}

impl LogReader {
    pub fn new(folder: &str, parent: Option<&str>) -> Self {
        Self { folder: folder.to_owned(), parent: parent.map(session_in) }
    }
}

impl Reader for LogReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let bundle: Bundle<Predecessor> = serde_json::from_str(text)?;
        let meta = bundle.file(META).map(|file| file.values::<Meta>(out)).transpose()?.and_then(|mut it| it.pop());
        let lines = bundle.file(MESSAGES).map(|file| file.values::<Line>(out)).transpose()?.unwrap_or_default();
        let (meta, earlier, at) = (meta.unwrap_or_default(), bundle.context.as_ref(), start_in(&self.folder));
        out.enter(&session_in(&self.folder));
        meta.describe(out);
        out.facts([
            self.parent.clone().map(Fact::Parent),
            self.parent.clone().map(Fact::CwdOf),
            earlier.map(|earlier| Fact::Forked { from: Some(session_in(&earlier.folder)), at }),
        ]);
        let (mut keys, mut calls) = (Occurrences::default(), OpenCalls::default());
        for line in lines {
            let id = line.message_id.text();
            let item = Item::new(keys.key(Digest::of(id.unwrap_or(line.role.or_empty()))), at);
            let is_copy = id.zip(earlier).is_some_and(|(id, earlier)| earlier.copied.contains(id));
            self.read_line(&item.inherited_if(is_copy), line, &mut calls, out);
        }
        let tokens =
            since(earlier.and_then(|earlier| *earlier.stats).unwrap_or_default(), meta.stats.unwrap_or_default());
        if !tokens.is_empty() {
            out.usage(Usage::sum(Key::local(&["total"]), at, meta.model(), tokens));
        }
        Ok(())
    }
}

impl LogReader {
    fn read_line(&self, item: &Item, line: Line, calls: &mut OpenCalls, out: &mut Output) {
        let text = line.content.into_text();
        match line.role.or_empty() {
            "user" if line.injected.is_true() => injected(item, text, out),
            "user" => item.emit_message(if self.parent.is_some() { Role::Task } else { Role::User }, text, out),
            "assistant" => {
                item.emit_message(Role::Thinking, line.reasoning_content.or_empty(), out);
                item.emit_message(Role::Assistant, text, out);
                for call in line.tool_calls.items().map(|call| call.to_call(item, kind)) {
                    calls.open(&call);
                    out.call(call);
                }
                if line.tool_calls.items().next().is_none() {
                    out.end_turn(Ending::Completed);
                }
            }
            "tool" => {
                let (status, exit_code) = outcome(&text);
                let exit_code = exit_code.filter(|_| line.name.text() == Some("bash"));
                out.result(CallResult::new(
                    calls.close(line.tool_call_id.or_empty()),
                    item.at,
                    status,
                    exit_code,
                    Some(text),
                ));
            }
            "system" => {}
            other => out.skip(Unreadable::Unknown(other.to_owned())),
        }
    }
}

fn injected(item: &Item, text: String, out: &mut Output) {
    if text.starts_with(SUMMARY) {
        return item.emit_compaction(&text, out);
    }
    let command = text.strip_prefix(SHELL_COMMAND).and_then(|rest| rest.split_once("Command: `")?.1.split_once("`\n"));
    if let Some((command, _)) = command {
        item.part("command").emit_message(Role::Command, format!("!{command}"), out);
    }
    item.emit_message(Role::System, text, out);
}

fn outcome(text: &str) -> (CallStatus, Option<i64>) {
    if text.starts_with("<tool_error>") {
        // The code comes before what the command printed.
        (CallStatus::Error, text.lines().find_map(|line| exit_code_on_line(line, "Return code:")))
    } else if text.starts_with("<user_cancellation>") {
        (CallStatus::Cancelled, None)
    } else {
        (CallStatus::Ok, exit_code_on_line(text, "returncode:"))
    }
}

/// The tokens between two totals. If they have not all grown, the later ones began at zero.
fn since(earlier: Stats, now: Stats) -> Tokens {
    let counts = |it: Stats| [*it.session_prompt_tokens, *it.session_completion_tokens, *it.session_cached_tokens];
    let (earlier, now) = (counts(earlier), counts(now));
    let has_grown = earlier.iter().zip(&now).all(|(earlier, now)| earlier <= now);
    let [input, output, cache_read] =
        std::array::from_fn(|kind| now[kind].map(|now| now - earlier[kind].filter(|_| has_grown).unwrap_or(0)));
    Tokens { input, output, cache_read, ..Tokens::default() }.less_cached_input()
}
