//! The subagents of a request. Their calls are parts of its response, and name the call that started them.

use std::collections::{BTreeMap, HashMap};

use super::request::{Part, Request};
use super::tools::id_in_parts;
use crate::agents::Output;
use crate::agents::common::Item;
use crate::model::{Call, CallKind, Ending, Fact, Role, SessionRef};

pub(super) struct Subagent<'a> {
    /// That of the call that started it.
    id: &'a str,
    task: String,
    parts: Vec<&'a Part>,
    answer: String,
    ending: Option<Ending>,
}

impl<'a> Subagent<'a> {
    /// `calls` are the request's own. Like those, its subagents are read once it has ended.
    pub fn all_in(request: &'a Request, calls: &[Call]) -> Vec<Self> {
        let mut parts_by_id = BTreeMap::<_, Vec<_>>::new();
        for part in request.invocations().filter(|_| request.ending().is_some()) {
            if let Some(id) = part.sub_agent_invocation_id.text() {
                parts_by_id.entry(id).or_default().push(part);
            }
        }
        let starts = calls.iter().filter(|call| call.kind == CallKind::Agent);
        let starts: HashMap<_, _> =
            starts.filter_map(|call| Some((id_in_parts(call.call_id.as_deref()?), call))).collect();
        let subagent = |(id, parts)| {
            let start = starts.get(id_in_parts(id));
            let task = start.and_then(|call| call.input.get("prompt").as_str()).unwrap_or_default().into_owned();
            let answer = start.and_then(|call| call.result.as_ref()?.text.clone()).unwrap_or_default();
            let ending = if answer.is_empty() { request.ending() } else { Some(Ending::Completed) };
            Self { id, task, parts, answer, ending }
        };
        parts_by_id.into_iter().map(subagent).collect()
    }

    pub fn enter(&self, parent: &SessionRef, out: &mut Output) {
        out.enter(&SessionRef::within(self.id, &parent.id));
        out.fact(Fact::Parent(parent.clone()));
        out.fact(Fact::CwdOf(parent.clone()));
    }

    pub fn read(&self, prompt: &Item, out: &mut Output) {
        let task = prompt.part("subagent").part(self.id);
        task.emit_message(Role::Task, &self.task, out);
        let reply = task.part("reply");
        self.parts.iter().for_each(|part| out.call(part.call(&reply)));
        reply.emit_message(Role::Assistant, &self.answer, out);
        self.ending.into_iter().for_each(|ending| out.end_turn(ending));
    }
}
