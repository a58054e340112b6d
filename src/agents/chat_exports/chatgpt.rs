//! Reads a chat of ChatGPT, which is a tree of messages. Every branch is kept, and the visible one comes last.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::Deserialize;

use super::message_key;
use crate::agents::common::{Item, Lenient, Time, join, json_or_text};
use crate::agents::{Output, Unreadable};
use crate::model::{Call, CallKind, CallResult, CallStatus, Ending, Json, Role, SessionRef, TitleRank};

#[derive(Deserialize)]
struct Chat {
    conversation_id: Lenient<String>,
    id: Lenient<String>,
    title: Lenient<String>,
    create_time: Time,
    current_node: Lenient<String>,
    mapping: BTreeMap<String, Lenient<Node>>,
}

#[derive(Deserialize)]
struct Node {
    parent: Lenient<String>,
    message: Lenient<Message>,
}

#[derive(Deserialize)]
struct Message {
    author: Lenient<Author>,
    create_time: Time,
    recipient: Lenient<String>,
    content: Lenient<Content>,
    metadata: Lenient<Metadata>,
}

#[derive(Deserialize)]
struct Author {
    role: Lenient<String>,
}

#[derive(Deserialize)]
struct Metadata {
    model_slug: Lenient<String>,
    is_visually_hidden_from_conversation: Lenient<bool>,
}

#[derive(Deserialize)]
struct Content {
    content_type: Lenient<String>,
    parts: Lenient<Vec<Json>>,
    text: Lenient<String>,
    result: Lenient<String>,
    content: Lenient<String>,
    thoughts: Lenient<Vec<Lenient<Content>>>,
    user_profile: Lenient<String>,
    user_instructions: Lenient<String>,
    model_set_context: Lenient<String>,
}

impl Content {
    fn text(&self) -> String {
        let part = |part: &Json| {
            let text = part.as_str().or_else(|| part.get("text").as_str()).map(String::from);
            text.or_else(|| (part.get("content_type").as_str()? == "image_asset_pointer").then(|| "[image]".to_owned()))
        };
        let fields = [
            &self.text,
            &self.result,
            &self.content,
            &self.user_profile,
            &self.user_instructions,
            &self.model_set_context,
        ];
        let pieces = self.parts.iter().flatten().filter_map(part).chain(fields.into_iter().filter_map(Lenient::owned));
        join(pieces.chain(self.thoughts.items().map(Self::text)))
    }
}

impl Message {
    fn role(&self) -> &str {
        self.author.as_ref().map_or("", |author| author.role.or_empty())
    }

    fn kind(&self) -> &str {
        self.content.as_ref().map_or("", |content| content.content_type.or_empty())
    }

    /// The text without its citation marks, which lie between two private-use characters.
    fn text(&self) -> String {
        let text = self.content.as_ref().map(Content::text).unwrap_or_default();
        text.split('\u{e200}').map(|piece| piece.split_once('\u{e201}').map_or(piece, |(_, rest)| rest)).collect()
    }

    fn tool(&self) -> Option<&str> {
        self.recipient.text().filter(|recipient| self.role() == "assistant" && *recipient != "all")
    }

    fn shown_role(&self) -> Result<Role, Unreadable> {
        let is_hidden = self.metadata.as_ref().is_some_and(|it| it.is_visually_hidden_from_conversation.is_true());
        Ok(match (self.role(), self.kind()) {
            (_, "thoughts" | "reasoning_recap") => Role::Thinking,
            (_, "user_editable_context" | "model_editable_context") | ("system" | "tool", _) => Role::System,
            _ if is_hidden => Role::System,
            ("user", _) => Role::User,
            ("assistant", _) => Role::Assistant,
            (unknown, _) => return Err(Unreadable::Unknown(unknown.to_owned())),
        })
    }
}

impl Chat {
    fn node(&self, id: &str) -> Option<&Node> {
        self.mapping.get(id)?.as_ref()
    }

    fn message(&self, id: &str) -> Option<&Message> {
        self.node(id)?.message.as_ref()
    }

    fn parent(&self, id: &str) -> Option<&str> {
        self.node(id)?.parent.text().filter(|parent| self.mapping.contains_key(*parent))
    }

    /// The ids of the nodes, depth first. Nodes in a loop come last.
    fn in_order(&self) -> Vec<&str> {
        let mut visible = HashSet::new();
        let path = std::iter::successors(self.current_node.text(), |id| self.parent(id));
        path.take_while(|id| visible.insert(*id)).for_each(drop);

        let mut ids: Vec<&str> = self.mapping.keys().map(String::as_str).collect();
        ids.sort_by_cached_key(|id| (visible.contains(id), self.message(id).and_then(|message| message.create_time.0)));
        let mut children = HashMap::<_, Vec<_>>::new();
        ids.iter().for_each(|&id| children.entry(self.parent(id)).or_default().push(id));

        let roots = children.remove(&None).unwrap_or_default();
        let mut stack: Vec<&str> = roots.into_iter().chain(ids).rev().collect();
        let (mut order, mut seen) = (Vec::new(), HashSet::new());
        while let Some(id) = stack.pop() {
            order.extend(seen.insert(id).then_some(id));
            stack.extend(children.remove(&Some(id)).into_iter().flatten().rev());
        }
        order
    }
}

pub(super) fn read(text: &str, fallback_id: &str, out: &mut Output) -> Result<(), Unreadable> {
    let chat: Chat = serde_json::from_str(text)?;
    out.enter(&SessionRef::new(chat.conversation_id.text().or(chat.id.text()).unwrap_or(fallback_id)));
    out.title(TitleRank::Chosen, chat.title.owned().filter(|title| title != "New chat"));
    out.active_at(chat.create_time.0);
    let order = chat.in_order();
    let messages = || order.iter().filter_map(|&id| Some((id, chat.message(id)?)));

    // A call's result is the run of tool messages below it.
    let (mut call_of, mut results) = (HashMap::new(), HashMap::<_, Vec<_>>::new());
    for (id, message) in messages() {
        if message.tool().is_some() {
            call_of.insert(id, id);
        } else if let Some(&call) = chat.parent(id).and_then(|id| call_of.get(id)).filter(|_| message.role() == "tool")
        {
            call_of.insert(id, call);
            results.entry(call).or_default().push(message);
        }
    }
    for (id, message) in messages() {
        let model = message.metadata.as_ref().and_then(|metadata| metadata.model_slug.owned());
        let item = Item::new(message_key(id, message.create_time.0), message.create_time.0).with_model(model);
        match (message.tool(), message.shown_role()) {
            (Some(tool), _) => out.call(call(&item, tool, &message.text(), results.get(id).map_or(&[], Vec::as_slice))),
            _ if call_of.contains_key(id) => {}
            (None, Ok(role)) => {
                item.emit_message(role, message.text(), out);
                if role == Role::Assistant {
                    out.end_turn(Ending::Completed);
                }
            }
            (None, Err(reason)) => out.skip(reason),
        }
    }
    Ok(())
}

fn call(item: &Item, tool: &str, input: &str, results: &[&Message]) -> Call {
    let kind = if matches!(tool.split('.').next(), Some("browser" | "web")) { CallKind::Web } else { CallKind::Other };
    let call = item.call(None, tool, kind, Some(json_or_text(input)));
    let status = match results {
        [] => CallStatus::Unknown,
        _ if results.iter().any(|result| result.kind() == "system_error") => CallStatus::Error,
        _ => CallStatus::Ok,
    };
    let text = results.last().map(|_| join(results.iter().map(|result| result.text())));
    let result = CallResult::new(call.key, results.last().and_then(|last| last.create_time.0), status, None, text);
    let target = call.target.or_else(|| input.lines().next().filter(|_| kind == CallKind::Web).map(str::to_owned));
    Call { target, result: Some(result), ..call }
}
