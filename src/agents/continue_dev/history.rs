//! Reads a session's document.
//!
//! Its entries have no ids, and a fork does not name its source. A key is therefore made from an entry's text and all
//! the prompts up to it, and sessions are copies of each other if they also share a reply's token counts.

use serde::{Deserialize, Serialize};

use super::tools::{self, State, ToolCall};
use crate::agents::common::{Content, Item, Lenient, Media, Occurrences, Str, join, path_in_uri};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Digest, Ending, Fact, Key, Role, SessionRef, TitleRank, Tokens, Usage};

const PLACEHOLDER_TITLES: [&str; 2] = ["Untitled Session", "New Session"];

#[derive(Serialize, Deserialize)]
pub(super) struct HistoryReader(pub SessionRef);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document<'a> {
    #[serde(borrow)]
    history: Vec<Lenient<Entry<'a>>>,
    title: Lenient<String>,
    workspace_directory: Lenient<String>,
    usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(borrow)]
    message: Lenient<Message<'a>>,
    tool_call_states: Lenient<Vec<Lenient<State>>>,
    tool_call_state: Lenient<State>,
    conversation_summary: Lenient<String>,
    prompt_logs: Lenient<Vec<Lenient<PromptLog>>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Message<'a> {
    #[serde(borrow)]
    role: Lenient<Str<'a>>,
    content: Content<'a, Part<'a>>,
    tool_calls: Lenient<Vec<Lenient<ToolCall>>>,
    tool_call_id: Lenient<String>,
    usage: Lenient<Counts>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(borrow)]
    text: Lenient<Str<'a>>,
    image_url: Lenient<Media<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PromptLog {
    model_title: Lenient<String>,
}

/// A reply's counts are in snake case, and the session's in camel case.
#[derive(Deserialize)]
struct Counts {
    prompt_tokens: Lenient<u32>,
    #[serde(rename = "promptTokens")]
    prompt_total: Lenient<u32>,
    completion_tokens: Lenient<u32>,
    #[serde(rename = "completionTokens")]
    completion_total: Lenient<u32>,
    prompt_tokens_details: Lenient<Cache>,
    #[serde(rename = "promptTokensDetails")]
    details_total: Lenient<Cache>,
    model: Lenient<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
struct Cache {
    #[serde(alias = "cachedTokens")]
    cached_tokens: Lenient<u32>,
    #[serde(alias = "cacheWriteTokens")]
    cache_write_tokens: Lenient<u32>,
}

impl Counts {
    fn tokens(&self) -> Option<Tokens> {
        let cache = self.prompt_tokens_details.or(*self.details_total).unwrap_or_default();
        let tokens = Tokens {
            input: self.prompt_tokens.or(*self.prompt_total),
            output: self.completion_tokens.or(*self.completion_total),
            cache_read: *cache.cached_tokens,
            cache_write: *cache.cache_write_tokens,
            cache_write_1h: None,
        };
        // Anthropic's input leaves the cache out, which shows only when it is the smaller.
        let includes_cache = tokens.context() <= 2 * u64::from(tokens.input.unwrap_or(0));
        let tokens = if includes_cache { tokens.less_cached_input() } else { tokens };
        (!tokens.is_empty()).then_some(tokens)
    }
}

impl Message<'_> {
    fn text(&self) -> String {
        match &self.content {
            Content::Text(text) => text.to_string(),
            Content::Blocks(parts) => join(
                parts.iter().filter_map(|part| part.text.owned().or_else(|| part.image_url.as_ref()?.placeholder())),
            ),
        }
    }
}

impl Reader for HistoryReader {
    fn session(&self) -> Option<SessionRef> {
        Some(self.0.clone())
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let Document { history, title, workspace_directory, usage } = serde_json::from_str(text)?;
        out.facts([workspace_directory.text().map(path_in_uri).map(Fact::Cwd)]);
        out.title(TitleRank::Generated, title.owned().filter(|title| !PLACEHOLDER_TITLES.contains(&&**title)));
        let mut reading = History::default();
        history.into_iter().filter_map(|entry| entry.0).for_each(|entry| reading.entry(entry, out));
        // The total's cached tokens are wrong in the versions whose replies have their own counts.
        if let Some(tokens) = usage.as_ref().and_then(Counts::tokens).filter(|_| reading.is_counted == Some(false)) {
            out.usage(Usage::sum(Key::local(&["total"]), None, reading.model, tokens));
        }
        Ok(())
    }
}

#[derive(Default)]
struct History {
    /// A hash of the prompts so far.
    prompts: Digest,
    occurrences: Occurrences,
    model: Option<String>,
    /// The calls of the last reply that have no state, and so wait for a `tool` message.
    stateless_calls: Vec<(String, Key)>,
    /// Whether any reply has token counts. `None` before the first reply.
    is_counted: Option<bool>,
}

impl History {
    fn item(&mut self, side: &str, text: &str) -> Item {
        Item::new(Key::Global(self.occurrences.digest(self.prompts.and(side).and(text))), None)
    }

    fn entry(&mut self, mut entry: Entry, out: &mut Output) {
        let message = entry.message.0.take().unwrap_or_default();
        let (text, summary) = (message.text(), entry.conversation_summary.owned());
        match message.role.or_empty() {
            // The CLI replaces the history with its summary. The editor adds it to a reply.
            _ if summary.as_ref() == Some(&text) => self.prompts = self.prompts.and(&text),
            "user" => {
                self.prompts = self.prompts.and(&text);
                self.item("prompt", "").emit_message(Role::User, text, out);
            }
            "assistant" => self.reply(entry, &message, text, out),
            "thinking" => self.item("thinking", &text).emit_message(Role::Thinking, text, out),
            "system" => self.item("system", &text).emit_message(Role::System, text, out),
            "tool" => {
                let call = self.stateless_calls.iter().find(|(id, _)| message.tool_call_id.as_ref() == Some(id));
                call.into_iter().for_each(|&(_, key)| out.result(tools::stateless_result(key, text.clone())));
            }
            unknown => out.skip(Unreadable::Unknown(unknown.to_owned())),
        }
        if let Some(summary) = summary {
            self.item("summary", &summary).emit_compaction(&summary, out);
        }
    }

    fn reply(&mut self, entry: Entry, message: &Message, text: String, out: &mut Output) {
        let model = message.usage.as_ref().and_then(|usage| usage.model.owned());
        let model = model.or_else(|| entry.prompt_logs.items().find_map(|log| log.model_title.owned()));
        self.model = model.or(self.model.take());
        let item = self.item("reply", &text).with_model(self.model.clone());
        let states: Vec<State> = entry.tool_call_states.into_items().chain(entry.tool_call_state.0).collect();
        let calls = tools::calls(&item, message.tool_calls.items(), &states);
        let tokens = message.usage.as_ref().and_then(Counts::tokens);
        let counts = tokens.map(|tokens| format!("{} {}", tokens.context(), tokens.output.unwrap_or(0)));
        let ids = join(calls.iter().filter_map(|call| call.call_id.as_deref()));
        let response = item.key.part("usage").part(&counts.unwrap_or_default()).part(&ids);
        let is_last = calls.is_empty() && !text.is_empty();

        item.emit_message(Role::Assistant, text, out);
        let open = calls.iter().filter(|call| call.result.is_none());
        self.stateless_calls = open.filter_map(|call| Some((call.call_id.clone()?, call.key))).collect();
        calls.into_iter().for_each(|call| out.call(Call { response: Some(response), ..call }));
        tokens.into_iter().for_each(|tokens| out.usage(Usage { key: response, ..item.usage(tokens) }));
        self.is_counted = self.is_counted.max(Some(tokens.is_some()));
        if is_last {
            out.end_turn(Ending::Completed);
        }
    }
}
