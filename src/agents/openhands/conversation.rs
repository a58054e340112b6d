//! Reads the export of a conversation. All branches are kept.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::STATE;
use crate::agents::common::{
    Bundle, Item, Lenient, Occurrences, OpenCalls, Prose, Str, Time, from_local_time, is_view, json_or_text,
};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{
    Call, CallKind, CallResult, CallStatus, Digest, Ending, Fact, Json, Key, Role, SessionRef, Tokens, Usage,
};

/// Events that are ignored on purpose.
const IGNORED: &[&str] = &[
    "ACPToolCallEvent",
    "CondensationRequest",
    "CondensationSummaryEvent",
    "ConversationStateUpdateEvent",
    "HookExecutionEvent",
    "LLMCompletionLogEvent",
    "StreamingDeltaEvent",
    "SystemPromptEvent",
    "TokenEvent",
];

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    id: Lenient<Str<'a>>,
    kind: Lenient<Str<'a>>,
    source: Lenient<Str<'a>>,
    timestamp: Lenient<Str<'a>>,
    llm_message: Lenient<Body<'a>>,
    extended_content: Prose<'a>,
    llm_response_id: Lenient<Str<'a>>,
    thought: Prose<'a>,
    reasoning_content: Lenient<Str<'a>>,
    tool_name: Lenient<Str<'a>>,
    tool_call_id: Lenient<Str<'a>>,
    /// It is missing if the arguments were invalid.
    action: Option<Json>,
    tool_call: Lenient<Request<'a>>,
    observation: Lenient<Observation<'a>>,
    error: Lenient<Str<'a>>,
    rejection_reason: Lenient<Str<'a>>,
    summary: Lenient<Str<'a>>,
    /// The text of an error that ended the conversation.
    detail: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Body<'a> {
    #[serde(borrow)]
    content: Prose<'a>,
    reasoning_content: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    arguments: Lenient<Str<'a>>,
}

#[derive(Deserialize)]
struct Observation<'a> {
    #[serde(borrow)]
    content: Prose<'a>,
    is_error: Lenient<bool>,
    exit_code: Lenient<i64>,
    metadata: Lenient<Workspace>,
}

#[derive(Deserialize)]
struct Workspace {
    working_dir: Lenient<String>,
}

#[derive(Deserialize)]
struct State {
    workspace: Lenient<Workspace>,
    stats: Lenient<Stats>,
}

#[derive(Deserialize)]
struct Stats {
    usage_to_metrics: Lenient<BTreeMap<String, Lenient<Metrics>>>,
}

#[derive(Deserialize)]
struct Metrics {
    token_usages: Lenient<Vec<Lenient<Counts>>>,
    costs: Lenient<Vec<Lenient<Cost>>>,
}

#[derive(Deserialize)]
struct Cost {
    cost: Lenient<f64>,
    timestamp: Time,
}

#[derive(Deserialize)]
struct Counts {
    model: Lenient<String>,
    response_id: Lenient<String>,
    prompt_tokens: Lenient<u32>,
    completion_tokens: Lenient<u32>,
    cache_read_tokens: Lenient<u32>,
    cache_write_tokens: Lenient<u32>,
}

impl Counts {
    fn tokens(&self) -> Tokens {
        let (input, output) = (*self.prompt_tokens, *self.completion_tokens);
        let tokens = Tokens { input, output, cache_read: *self.cache_read_tokens, ..Tokens::default() };
        // The input of an agent that OpenHands drives has no cache in it.
        let tokens = if input < tokens.cache_read { tokens } else { tokens.less_cached_input() };
        Tokens { cache_write: *self.cache_write_tokens, ..tokens }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ConversationReader(pub SessionRef);

impl Reader for ConversationReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        let bundle: Bundle<IgnoredAny> = serde_json::from_str(text)?;
        let state = bundle.file(STATE).map(|file| file.values::<State>(out)).transpose()?.and_then(|mut it| it.pop());
        let mut events = Vec::new();
        for file in bundle.files.iter().filter(|file| file.path != STATE) {
            events.extend(file.values::<Event>(out)?);
        }
        out.enter(&self.0);
        out.facts([state.as_ref().and_then(|state| state.workspace.as_ref()?.working_dir.owned()).map(Fact::Cwd)]);
        let uses = state.iter().filter_map(|state| state.stats.as_ref()?.usage_to_metrics.as_ref()).flatten();
        let uses: Vec<&Metrics> = uses.filter_map(|(_, metrics)| metrics.as_ref()).collect();
        let requests = uses.iter().flat_map(|metrics| metrics.token_usages.items());
        let models = requests.filter_map(|counts| counts.response_id.text().zip(counts.model.text())).collect();
        let mut conversation = Conversation { models, ..Conversation::default() };
        events.into_iter().for_each(|event| conversation.read(event, out));
        conversation.report_usage(&uses, out);
        Ok(())
    }
}

#[derive(Default)]
struct Conversation<'a> {
    /// By the id of the response.
    models: HashMap<&'a str, &'a str>,
    times: HashMap<String, Option<Timestamp>>,
    calls: OpenCalls,
}

impl Conversation<'_> {
    fn read(&mut self, event: Event, out: &mut Output) {
        let at = event.timestamp.text().and_then(from_local_time);
        out.active_at(at);
        let response = event.llm_response_id.text();
        response.into_iter().for_each(|response| _ = self.times.entry(response.to_owned()).or_insert(at));
        let model = response.and_then(|response| self.models.get(response)).map(|&model| model.to_owned());
        let item = Item::new(Key::global(&["event", event.id.or_empty()]), at).with_model(model);
        let mut result = |status, exit_code, text: String| {
            let key = self.calls.close(event.tool_call_id.or_empty());
            out.result(CallResult::new(key, at, status, exit_code, Some(text)));
        };
        match event.kind.or_empty() {
            "MessageEvent" => message(&item, event, out),
            "ActionEvent" => self.action(&item, event, out),
            "ObservationEvent" => {
                let Some(Observation { content, is_error, exit_code, metadata }) = event.observation.0 else { return };
                // The code -1 is that of a command that is still running.
                let exit_code = exit_code.filter(|code| *code >= 0);
                let has_failed = is_error.is_true() || exit_code > Some(0);
                result(if has_failed { CallStatus::Error } else { CallStatus::Ok }, exit_code, content.into_text());
                out.facts([metadata.0.and_then(|it| it.working_dir.owned()).map(Fact::LikelyCwd)]);
                if event.tool_name.text() == Some("finish") {
                    out.end_turn(Ending::Completed);
                }
            }
            "AgentErrorEvent" => result(CallStatus::Error, None, event.error.or_empty().into()),
            "UserRejectObservation" => result(CallStatus::Denied, None, event.rejection_reason.or_empty().into()),
            "Condensation" => item.emit_compaction(event.summary.or_empty(), out),
            "ConversationErrorEvent" => {
                item.emit_error(event.detail.or_empty(), out);
                out.end_turn(Ending::Failed);
            }
            "PauseEvent" | "InterruptEvent" => out.end_turn(Ending::Interrupted),
            known if IGNORED.contains(&known) => {}
            other => out.skip(Unreadable::Unknown(other.to_owned())),
        }
    }

    fn action(&mut self, item: &Item, event: Event, out: &mut Output) {
        let name = event.tool_name.or_empty();
        let input = event.action.or_else(|| event.tool_call.as_ref()?.arguments.text().map(json_or_text));
        let answer = input.as_ref().filter(|_| name == "finish").and_then(|input| input.get("message").as_str());
        let answer = answer.unwrap_or_default().into_owned();
        item.emit_message(Role::Thinking, event.reasoning_content.or_empty(), out);
        item.emit_message(Role::Assistant, event.thought.into_text(), out);
        let call = item.call(event.tool_call_id.text(), name, kind(name, input.as_ref()), input);
        let response = event.llm_response_id.text().map(|id| Key::Local(response_digest(id).and_number(1)));
        self.calls.open(&call);
        out.call(Call { response: response.or(call.response), ..call });
        item.part("answer").with_model(item.model.clone()).emit_message(Role::Assistant, answer, out);
    }

    fn report_usage(&self, uses: &[&Metrics], out: &mut Output) {
        let (mut keys, mut seen) = (Occurrences::default(), HashMap::new());
        for metrics in uses {
            // Only requests with a known price have a cost.
            let costs: Vec<_> = metrics.costs.items().collect();
            let has_costs = costs.len() == metrics.token_usages.items().count();
            for (index, counts) in metrics.token_usages.items().enumerate() {
                let (id, tokens) = (counts.response_id.or_empty(), counts.tokens());
                // Two uses can list one response. A proxy that repeats its ids gives other counts.
                if !id.is_empty() && seen.insert(id, tokens) == Some(tokens) {
                    continue;
                }
                let cost = costs.get(index).filter(|_| has_costs);
                let at = cost.and_then(|cost| cost.timestamp.0).or_else(|| *self.times.get(id)?);
                let usage = Usage::new(keys.key(response_digest(id)), at, counts.model.owned(), tokens);
                out.usage(usage.with_cost(cost.and_then(|cost| *cost.cost)));
            }
        }
    }
}

fn response_digest(id: &str) -> Digest {
    Digest::of("response").and(id)
}

fn message(item: &Item, event: Event, out: &mut Output) {
    let Some(body) = event.llm_message.0 else { return };
    let role = match event.source.or_empty() {
        "user" => Role::User,
        "agent" => Role::Assistant,
        _ => Role::System,
    };
    item.emit_message(Role::Thinking, body.reasoning_content.or_empty(), out);
    item.emit_message(role, body.content.into_text(), out);
    item.part("injected").emit_message(Role::System, event.extended_content.into_text(), out);
    if role == Role::Assistant {
        out.end_turn(Ending::Completed);
    }
}

fn kind(tool: &str, input: Option<&Json>) -> CallKind {
    match tool {
        "terminal" | "execute_bash" | "bash" => CallKind::Shell,
        "file_editor" | "str_replace_editor" if is_view(input) => CallKind::Read,
        "file_editor" | "str_replace_editor" | "apply_patch" => CallKind::Edit,
        "glob" | "grep" => CallKind::Search,
        "browser_navigate" => CallKind::Web,
        "task" | "delegate" => CallKind::Agent,
        _ => CallKind::Other,
    }
}
