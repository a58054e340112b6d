//! Converts an exchange to a chat with tool calls, in OpenAI's or TRL's format.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::exchange::WorkItem;
use super::format::Example;
use crate::model::secrets::Secrets;
use crate::store::ToolCall;

/// OpenAI's limit on the name of a function.
const MAX_NAME_LENGTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    /// Arguments are a string of JSON, and a result names its call's id.
    OpenAi,
    /// Arguments are an object, and a result names its tool.
    Trl,
}

#[derive(Serialize)]
pub(super) struct Trajectory {
    messages: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<Value>>,
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum Message {
    User {
        content: String,
    },
    Assistant {
        #[serde(skip_serializing_if = "Option::is_none")]
        content: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call>,
        /// 0 tells OpenAI not to train on the message.
        #[serde(skip_serializing_if = "Option::is_none")]
        weight: Option<u8>,
    },
    Tool {
        #[serde(skip_serializing_if = "Option::is_none")]
        tool_call_id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        name: Option<String>,
        content: String,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call {
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    function: Function,
}

#[derive(Serialize)]
struct Function {
    name: String,
    arguments: Value,
}

/// The JSON types seen for each parameter of each tool. Transcripts hold no tool definitions, so these are
/// inferred from the calls.
#[derive(Default)]
struct Tools(BTreeMap<String, BTreeMap<String, BTreeSet<&'static str>>>);

impl Trajectory {
    pub fn of(Example { exchange, context, later, secrets }: Example, dialect: Dialect) -> Self {
        let untrained = (dialect == Dialect::OpenAi).then_some(0);
        let user = |text| Message::User { content: secrets.text(text).into_owned() };
        let mut messages = Vec::new();
        for (prompt, answer) in &context.earlier {
            let content = Some(secrets.text(answer).into_owned());
            messages.extend([user(prompt), Message::Assistant { content, tool_calls: vec![], weight: untrained }]);
        }
        messages.push(user(&exchange.prompt));
        let (mut tools, mut texts, mut count) = (Tools::default(), Vec::new(), 0);
        let same_response = |one: &WorkItem, next: &WorkItem| matches!((one, next), (WorkItem::Call(one), WorkItem::Call(next)) if one.response.is_some() && one.response == next.response);
        for items in exchange.work.chunk_by(same_response) {
            let (mut tool_calls, mut results, mut is_wasted) = (Vec::new(), Vec::new(), true);
            for next in items {
                match next {
                    WorkItem::Text(text) => texts.push(secrets.text(text)),
                    WorkItem::Call(it) => {
                        is_wasted &= later.wasted.contains(&it.position);
                        count += 1;
                        let (call, result) = translate(&it.call, count, dialect, secrets, &mut tools);
                        tool_calls.push(call);
                        results.push(result);
                    }
                }
            }
            if !tool_calls.is_empty() {
                // Chat templates expect a string, even an empty one.
                let content = Some(std::mem::take(&mut texts).join("\n\n"))
                    .filter(|text| !text.is_empty() || dialect == Dialect::Trl);
                messages.push(Message::Assistant { content, tool_calls, weight: untrained.filter(|_| is_wasted) });
                messages.append(&mut results);
            }
        }
        texts.push(secrets.text(&exchange.answer));
        messages.push(Message::Assistant { content: Some(texts.join("\n\n")), tool_calls: vec![], weight: None });
        let tools = Some(tools.definitions()).filter(|it| !it.is_empty() || dialect == Dialect::Trl);
        Self { messages, tools }
    }
}

/// Calls are renumbered, so that identical work gives identical lines.
fn translate(call: &ToolCall, number: usize, dialect: Dialect, secrets: Secrets, tools: &mut Tools) -> (Call, Message) {
    let allowed = |it: char| if it.is_ascii_alphanumeric() || it == '-' { it } else { '_' };
    let mut name: String = call.name.chars().take(MAX_NAME_LENGTH).map(allowed).collect();
    if name.is_empty() {
        name.push_str("tool");
    }
    let input = secrets.json(call.input());
    let arguments = match serde_json::from_str(&input).unwrap_or_else(|_| input.into()) {
        Value::Object(fields) => fields,
        Value::Null => Map::new(),
        free_text => Map::from_iter([("input".to_owned(), free_text)]),
    };
    tools.record(&name, &arguments);
    let content = secrets.text(call.result.as_deref().unwrap_or_default()).into_owned();
    let (id, tool, arguments) = match (dialect, Value::Object(arguments)) {
        (Dialect::OpenAi, it) => (Some(format!("call_{number}")), None, it.to_string().into()),
        (Dialect::Trl, it) => (None, Some(name.clone()), it),
    };
    let result = Message::Tool { tool_call_id: id.clone(), name: tool, content };
    (Call { id, function: Function { name, arguments } }, result)
}

impl Tools {
    fn record(&mut self, tool: &str, arguments: &Map<String, Value>) {
        let parameters = self.0.entry(tool.to_owned()).or_default();
        for (name, value) in arguments {
            parameters.entry(name.clone()).or_default().insert(match value {
                Value::Null => "null",
                Value::Bool(_) => "boolean",
                Value::Number(_) => "number",
                Value::String(_) => "string",
                Value::Array(_) => "array",
                Value::Object(_) => "object",
            });
        }
    }

    fn definitions(self) -> Vec<Value> {
        let schema = |types: BTreeSet<&str>| match Vec::from_iter(types)[..] {
            // OpenAI refuses an array without `items`.
            ["array"] => json!({"type": "array", "items": {}}),
            [only] => json!({"type": only}),
            _ => json!({}),
        };
        let definition = |(name, parameters): (String, BTreeMap<String, _>)| {
            let properties: Map<_, _> = parameters.into_iter().map(|(name, types)| (name, schema(types))).collect();
            let parameters = json!({"type": "object", "properties": properties});
            json!({"type": "function", "function": {"name": name, "parameters": parameters}})
        };
        self.0.into_iter().map(definition).collect()
    }
}
