//! Reads a thread.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agents::common::{
    AnthropicBlock, Content, Item, Lenient, Occurrences, OpenCalls, Str, Time, join, number_in, path_in_uri,
    status_of_exit,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{
    CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, TitleRank, Tokens, Usage,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    created: Time,
    title: Lenient<Str<'a>>,
    env: Option<Json>,
    messages: Lenient<Vec<Lenient<Entry<'a>>>>,
    usage_ledger: Lenient<Ledger>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    message_id: Lenient<i64>,
    content: Content<'a, AnthropicBlock<'a>>,
    meta: Lenient<Meta>,
    state: Lenient<State<'a>>,
    usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Meta {
    sent_at: Time,
}

#[derive(Deserialize)]
struct State<'a> {
    #[serde(borrow, rename = "type")]
    kind: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Counts {
    model: Lenient<String>,
    timestamp: Time,
    input_tokens: Lenient<u32>,
    output_tokens: Lenient<u32>,
    cache_read_input_tokens: Lenient<u32>,
    cache_creation_input_tokens: Lenient<u32>,
}

/// Repeats the replies' usage without the cache, and has the model and time that older replies lack.
#[derive(Deserialize)]
struct Ledger {
    events: Lenient<Vec<Lenient<Charge>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Charge {
    timestamp: Time,
    model: Lenient<String>,
    tokens: Lenient<Charged>,
    to_message_id: Lenient<i64>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Charged {
    input: Lenient<u32>,
    output: Lenient<u32>,
}

impl Charge {
    fn tokens(&self) -> Tokens {
        let Charged { input, output } = self.tokens.unwrap_or_default();
        Tokens { input: *input, output: *output, ..Tokens::default() }
    }
}

/// It has the session that the file's name gives, for a thread without an id.
#[derive(Serialize, Deserialize)]
pub(super) struct ThreadReader(pub SessionRef);

impl Reader for ThreadReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let thread: Thread = serde_json::from_str(text)?;
        out.enter(&thread.id.text().map_or_else(|| self.0.clone(), SessionRef::new));
        describe(&thread, out);
        let charges = thread.usage_ledger.iter().flat_map(|ledger| ledger.events.items());
        let mut charges = Charges::of(charges);
        let (mut at, mut calls, mut unnumbered) = (thread.created.0, OpenCalls::default(), Occurrences::default());
        for entry in thread.messages.items() {
            let text = join(entry.content.texts());
            let key = match *entry.message_id {
                Some(number) => Key::local(&["message", &number.to_string()]),
                None => unnumbered.key(Digest::of(entry.role.or_empty())),
            };
            match entry.role.or_empty() {
                "user" => {
                    at = entry.meta.as_ref().and_then(|meta| meta.sent_at.0).or(at);
                    for block in entry.content.of_kind("tool_result") {
                        let key = calls.close(block.tool_use_id.or_empty());
                        block
                            .run
                            .as_ref()
                            .and_then(|run| result(key, at, run))
                            .into_iter()
                            .for_each(|it| out.result(it));
                    }
                    Item::new(key, at).emit_message(Role::User, text, out);
                }
                "assistant" => {
                    let (counts, charge) = (entry.usage.as_ref(), charges.take(entry));
                    at = counts.and_then(|it| it.timestamp.0).or(charge.and_then(|it| it.timestamp.0)).or(at);
                    let model = counts.and_then(|it| it.model.owned()).or_else(|| charge?.model.owned());
                    reply(&Item::new(key, at).with_model(model), entry, text, charge, &mut calls, out);
                }
                _ => {}
            }
        }
        for charge in charges.rest() {
            let key = unnumbered.key(Digest::of("charge").and(charge.timestamp.key_part()));
            out.usage(Usage::new(key, charge.timestamp.0, charge.model.owned(), charge.tokens()));
        }
        Ok(())
    }
}

/// The ledger's events that no reply has claimed.
struct Charges<'a> {
    all: Vec<Option<&'a Charge>>,
    by_message: HashMap<i64, usize>,
    /// For those that name no message, by their input and output.
    by_counts: HashMap<(Option<u32>, Option<u32>), Vec<usize>>,
}

impl<'a> Charges<'a> {
    fn of(charges: impl Iterator<Item = &'a Charge>) -> Self {
        let all: Vec<_> = charges.collect();
        let (mut by_message, mut by_counts) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
        for (index, charge) in all.iter().enumerate().rev() {
            by_message.extend(charge.to_message_id.map(|message| (message, index)));
            by_counts.entry((charge.tokens().input, charge.tokens().output)).or_default().push(index);
        }
        Self { all: all.into_iter().map(Some).collect(), by_message, by_counts }
    }

    fn take(&mut self, reply: &Entry) -> Option<&'a Charge> {
        if let Some(index) = reply.message_id.and_then(|message| self.by_message.remove(&message)) {
            return self.all[index].take();
        }
        let counts = reply.usage.as_ref()?;
        let equal = self.by_counts.get_mut(&(*counts.input_tokens, *counts.output_tokens))?;
        std::iter::from_fn(|| equal.pop()).find_map(|index| self.all[index].take())
    }

    fn rest(self) -> impl Iterator<Item = &'a Charge> {
        self.all.into_iter().flatten()
    }
}

fn describe(thread: &Thread, out: &mut Output) {
    out.active_at(thread.created.0);
    out.title(TitleRank::Generated, thread.title.owned());
    let Some(tree) = thread.env.as_ref().and_then(|env| env.get("initial").get("trees").items()?.next()) else {
        return;
    };
    let branch = tree.get("repository").get("ref").as_str();
    out.facts([
        tree.get("uri").as_str().map(|uri| Fact::Cwd(path_in_uri(&uri))),
        branch.and_then(|name| Some(Fact::Branch(name.strip_prefix("refs/heads/")?.to_owned()))),
    ]);
}

fn reply(item: &Item, entry: &Entry, text: String, charge: Option<&Charge>, calls: &mut OpenCalls, out: &mut Output) {
    item.emit_message(Role::Thinking, entry.content.thinking(), out);
    item.emit_message(Role::Assistant, text, out);
    for block in entry.content.of_kind("tool_use") {
        let name = block.name.or_empty();
        let call = item.call(block.id.text(), name, kind(name), block.input.clone());
        calls.open(&call);
        out.call(call);
    }
    let state = entry.state.as_ref().map_or("", |state| state.kind.or_empty());
    let tokens = entry.usage.as_ref().map(|counts| Tokens {
        input: *counts.input_tokens,
        output: *counts.output_tokens,
        cache_read: *counts.cache_read_input_tokens,
        cache_write: *counts.cache_creation_input_tokens,
        cache_write_1h: None,
    });
    if let Some(tokens) = tokens.or(charge.map(Charge::tokens)) {
        out.usage(Usage { partial: matches!(state, "streaming" | "cancelled"), ..item.usage(tokens) });
    }
    match state {
        "cancelled" => out.end_turn(Ending::Interrupted),
        "error" => out.end_turn(Ending::Failed),
        "complete" if entry.content.of_kind("tool_use").next().is_none() => out.end_turn(Ending::Completed),
        _ => {}
    }
}

/// `None` while the call is running.
fn result(key: Key, at: Option<Timestamp>, run: &Json) -> Option<CallResult> {
    let value = run.get("result");
    let exit_code = number_in(value.get("exitCode"));
    let status = match &*run.get("status").as_str()? {
        "done" => status_of_exit(exit_code),
        "error" => CallStatus::Error,
        "cancelled" => CallStatus::Cancelled,
        "rejected-by-user" => CallStatus::Denied,
        _ => return None,
    };
    let texts = [value, value.get("output"), value.get("content"), value.get("diff"), run.get("error").get("message")];
    let text = texts.into_iter().chain([run.get("reason")]).find_map(|text| text.as_str()).map(String::from);
    let text = text.or_else(|| (!value.is_null()).then(|| Json::from(value).into_text()));
    Some(CallResult::new(key, at, status, exit_code, text))
}

fn kind(tool: &str) -> CallKind {
    match tool {
        "Bash" | "shell_command" => CallKind::Shell,
        "Read" | "read_file" => CallKind::Read,
        "edit_file" | "create_file" | "delete_file" | "apply_patch" => CallKind::Edit,
        "Grep" | "glob" | "finder" | "list_directory" => CallKind::Search,
        "web_search" | "read_web_page" => CallKind::Web,
        "Task" | "oracle" | "librarian" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
