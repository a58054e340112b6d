//! Reads a chat. Each request gives a prompt, its calls, one reply and its tokens.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::replay::{Replayed, replay};
use super::request::Request;
use super::subagent::Subagent;
use super::tools;
use crate::agents::common::{Item, Lenient, Time, embedded, path_in_uri};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Call, Fact, Key, Role, SessionRef, TitleRank, Undo, Usage};

#[derive(Serialize, Deserialize)]
pub(super) struct ChatReader {
    pub file_stem: String,
    pub workspace: Option<SessionRef>,
    pub is_log: bool,
}

/// What "Export Chat" writes has only the requests.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chat {
    session_id: Lenient<String>,
    creation_date: Time,
    custom_title: Lenient<String>,
    requests: Vec<Lenient<Request>>,
}

impl Reader for ChatReader {
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        if !self.is_log {
            self.chat(serde_json::from_str(text)?, Vec::new(), out);
            out.undo(Undo::Absent);
            return Ok(());
        }
        let Replayed { document, undone, is_whole } = replay(text, out)?;
        let Some(chat) = embedded(&document) else {
            out.skip(Unreadable::Damaged("a chat without a list of requests"));
            return Ok(());
        };
        let undone = undone.into_iter().filter_map(|(index, request)| Some((index, embedded(&request)?)));
        self.chat(chat, undone.collect(), out);
        if is_whole {
            out.undo(Undo::Absent);
        }
        Ok(())
    }
}

impl ChatReader {
    fn chat(&self, chat: Chat, undone: Vec<(usize, Request)>, out: &mut Output) {
        let session = SessionRef::new(chat.session_id.text().unwrap_or(&self.file_stem));
        out.enter(&session);
        out.active_at(chat.creation_date.0);
        out.title(TitleRank::Chosen, chat.custom_title.owned());
        let kept = chat.requests.iter().enumerate().filter_map(|(index, request)| Some((index, request.as_ref()?)));
        let base = kept.clone().find_map(|(_, request)| request.base_folder());
        let base = base.map(|folder| Fact::LikelyCwd(path_in_uri(folder.trim_end_matches('/'))));
        out.facts([base, self.workspace.clone().map(Fact::CwdOf)]);

        // The editor also cuts requests off to write them again, and then only the last copy counts.
        let undone = undone.iter().map(|(index, request)| (*index, request, true));
        let all: Vec<_> = undone.chain(kept.map(|(index, request)| (index, request, false))).collect();
        let mut seen = HashSet::new();
        let is_last_copy = |(_, request, _): &(usize, &Request, bool)| {
            request.request_id.text().is_none_or(|id| seen.insert(id.to_owned()))
        };
        let mut all: Vec<_> = all.into_iter().rev().filter(is_last_copy).collect();
        all.reverse();
        all.sort_by_key(|(index, ..)| *index);

        let mut keys = HashSet::new();
        for (_, request, is_undone) in all {
            let key = Some(key_of(request)).filter(|key| keys.insert(*key));
            let key = key.unwrap_or_else(|| key_of(request).part(request.request_id.or_empty()));
            let prompt = Item::new(key, request.timestamp.0);
            let reply = prompt.part("reply").with_model(request.model());
            let calls = tools::calls(&reply, request);
            let subagents = Subagent::all_in(request, &calls);
            out.undone_if(is_undone, |out| read_request(request, (&prompt, &reply), calls, out));
            for subagent in subagents {
                subagent.enter(&session, out);
                out.undone_if(is_undone, |out| subagent.read(&prompt, out));
                out.enter(&session);
            }
        }
    }
}

/// A fork copies a request with its time and under a new id.
fn key_of(request: &Request) -> Key {
    match request.timestamp.0 {
        Some(_) => Key::global(&["request", &request.timestamp.key_part(), request.prompt()]),
        None => Key::local(&["request", request.request_id.text().unwrap_or(request.prompt())]),
    }
}

fn read_request(request: &Request, (prompt, reply): (&Item, &Item), calls: Vec<Call>, out: &mut Output) {
    prompt.emit_message(if request.is_typed() { Role::User } else { Role::System }, request.prompt(), out);
    reply.emit_message(Role::Thinking, request.thinking(), out);
    calls.into_iter().for_each(|call| out.call(call));
    Item { at: request.completed_at().or(reply.at), ..reply.clone() }.emit_message(
        Role::Assistant,
        request.reply(),
        out,
    );
    for (index, (model, tokens, partial)) in request.tokens().into_iter().enumerate() {
        let usage = reply.usage(tokens);
        let key = if index == 0 { usage.key } else { usage.key.part(model.as_deref().unwrap_or_default()) };
        out.usage(Usage { key, model: model.or(usage.model), partial, is_sum: true, ..usage });
    }
    if let Some(error) = request.error() {
        prompt.part("error").emit_error(error, out);
    }
    out.active_at(request.completed_at());
    request.ending().into_iter().for_each(|ending| out.end_turn(ending));
}
