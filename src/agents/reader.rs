//! The interface of a format's parser: text in, records out.

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::calls::{PendingCall, PendingCalls};
use super::{answer, attention, edits};
use crate::model::{
    Call, CallResult, Digest, Ending, Fact, Key, Message, PlanLimit, Record, RecordAt, Role, SessionRef, TitleRank,
    Undo, Usage, Wait, WaitReason,
};

/// Turns one file into records. Its fields are saved as JSON with the offset at every commit. They
/// must not grow with the file, and their serialized names can change only with the parser version.
pub(crate) trait Reader: SaveState + Send {
    /// The session of the next line, once it is known. `Output` starts in that session. A reader
    /// returns `None` if each line or document names its own session.
    fn session(&self) -> Option<SessionRef> {
        None
    }

    /// Reads one JSON object of a log, or a whole document. The caller has already handled byte-order
    /// marks, line ends, NUL padding, invalid UTF-8 and lone surrogates.
    ///
    /// Parse the text before changing any state. If it exceeds serde_json's limits, the caller repairs
    /// it and calls this again.
    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable>;
}

pub(crate) trait SaveState {
    fn save(&self) -> serde_json::Result<String>;
}

impl<T: Serialize> SaveState for T {
    fn save(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }
}

/// Deserializes the reader from `saved`, or returns `fresh` if there is no saved state.
pub(crate) fn resume<R>(saved: Option<&str>, fresh: R) -> serde_json::Result<Box<dyn Reader>>
where
    R: Reader + Serialize + DeserializeOwned + 'static,
{
    Ok(Box::new(saved.map_or(Ok(WithCalls { reader: fresh, calls: PendingCalls::default() }), serde_json::from_str)?))
}

/// Saves a reader's pending calls with its state, and lends them to the `Output` for each line.
#[derive(Serialize, Deserialize)]
struct WithCalls<R> {
    reader: R,
    calls: PendingCalls,
}

impl<R: Reader + Serialize> Reader for WithCalls<R> {
    fn session(&self) -> Option<SessionRef> {
        self.reader.session()
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        out.calls = std::mem::take(&mut self.calls);
        let outcome = self.reader.read(text, out);
        out.calls.end_response();
        self.calls = std::mem::take(&mut out.calls);
        outcome
    }
}

/// Why a line or document could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error("{0}")]
    Damaged(&'static str),
    /// A record type that the reader does not know. Types that it ignores on purpose are not errors.
    #[error("record type {0:?}")]
    Unknown(String),
}

/// A run of records that belong to one session.
#[derive(Debug, PartialEq)]
pub(crate) struct Section {
    pub session: SessionRef,
    pub entries: Vec<RecordAt>,
}

/// Collects what a reader yields. Records that come before any session is named are dropped.
#[derive(Default)]
pub(crate) struct Output {
    calls: PendingCalls,
    sections: Vec<Section>,
    current: usize,
    offset: u64,
    active: Option<(Timestamp, Timestamp)>,
    skipped: Vec<Unreadable>,
}

impl Output {
    pub fn new(session: Option<SessionRef>) -> Self {
        let sections = session.map(|session| Section { session, entries: Vec::new() });
        Self { sections: sections.into_iter().collect(), ..Self::default() }
    }

    /// Makes `session` the owner of the following records. The first session that a file names is the
    /// file's own.
    pub fn enter(&mut self, session: &SessionRef) {
        if self.sections.get(self.current).is_some_and(|section| section.session == *session) {
            return;
        }
        self.flush_activity();
        // Only recent sections are searched. Subagents alternate with their parent, but an index names
        // many sessions once or twice each.
        let recent = self.sections.len().saturating_sub(64);
        match self.sections[recent..].iter().position(|section| section.session == *session) {
            Some(index) => self.current = recent + index,
            None => {
                self.current = self.sections.len();
                self.sections.push(Section { session: session.clone(), entries: Vec::new() });
            }
        }
    }

    /// The byte offset of the line being read.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn set_offset(&mut self, offset: u64) {
        self.offset = offset;
    }

    /// Records the time of a line, whether or not it yields a record. It is cheap enough to call for
    /// every line.
    pub fn active_at(&mut self, at: Option<Timestamp>) {
        if let Some(at) = at {
            self.active = Some(self.active.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
        }
    }

    pub fn fact(&mut self, fact: Fact) {
        self.push(Record::Fact(fact));
    }

    /// Adds each fact that is `Some`.
    pub fn facts(&mut self, facts: impl IntoIterator<Item = Option<Fact>>) {
        facts.into_iter().flatten().for_each(|fact| self.fact(fact));
    }

    pub fn title(&mut self, rank: TitleRank, title: Option<String>) {
        self.facts([title.map(|title| Fact::Title(rank, title))]);
    }

    pub fn message(&mut self, message: Message) {
        if !message.text.trim().is_empty() {
            self.push(Record::Message(message));
        }
    }

    /// Adds to the last record if that is the message with this key, and returns whether it was.
    pub fn extend_message(&mut self, key: Key, text: &str) -> bool {
        match self.sections.get_mut(self.current).and_then(|section| section.entries.last_mut()) {
            Some(RecordAt { record: Record::Message(message), .. }) if message.key == key => {
                message.text.push_str(text);
                true
            }
            _ => false,
        }
    }

    pub fn call(&mut self, call: Call) {
        self.call_in("", call);
    }

    /// For an agent whose shell keeps its directory from one call to the next.
    pub fn call_in(&mut self, folder: &str, mut call: Call) {
        let edits = edits::in_call(call.kind, &call.name, call.target.as_deref(), &call.input);
        // A path that stays relative is later joined to the session's directory.
        let folder = if crate::model::is_absolute(folder) { folder } else { "" };
        call.edits = edits.into_iter().map(|edit| edit.within(folder)).collect();
        call.result.iter_mut().for_each(edits::note_wording);
        let pending = self.calls.add(self.session_digest(), &mut call);
        let answer = call.result.as_ref().and_then(|result| answer_in(result, call.key, Some(pending)));
        let awaited = attention::awaited_by(&call.name).filter(|_| call.result.is_none());
        let (key, at) = (call.key, call.at);
        self.push(Record::Call(call));
        awaited.into_iter().for_each(|reason| self.wait(Some(key), reason, at));
        answer.into_iter().for_each(|answer| self.message(answer));
    }

    pub fn result(&mut self, mut result: CallResult) {
        let call = self.calls.finish(self.session_digest(), result.key);
        result.key = call.map_or(result.key, |call| call.key);
        edits::note_wording(&mut result);
        let answer = answer_in(&result, result.key, call);
        self.push(Record::Result(result));
        answer.into_iter().for_each(|answer| self.message(answer));
    }

    /// A message after which the agent waits for its person.
    pub fn waiting_message(&mut self, message: Message, reason: Option<WaitReason>) {
        let (key, at) = (message.key, message.at);
        self.message(message);
        reason.into_iter().for_each(|reason| self.wait(Some(key), reason, at));
    }

    /// The agent waits for its person at a step that has been yielded. [`Wait`] explains `step`.
    pub fn wait(&mut self, step: Option<Key>, reason: WaitReason, at: Option<Timestamp>) {
        self.push(Record::Wait(Wait { step, reason, at }));
    }

    pub fn prompt_answered(&mut self, call: Option<Key>) {
        self.push(Record::PromptAnswered(call));
    }

    pub fn limit(&mut self, limit: PlanLimit) {
        self.push(Record::Limit(limit));
    }

    pub fn usage(&mut self, usage: Usage) {
        self.push(Record::Usage(usage));
    }

    pub fn end_turn(&mut self, ending: Ending) {
        self.push(Record::TurnEnd(ending));
    }

    pub fn undo(&mut self, undo: Undo) {
        self.push(Record::Undo(undo));
    }

    /// If `is_undone`, withdraws the messages and calls that `read` yields, which must all be in the current session.
    pub fn undone_if(&mut self, is_undone: bool, read: impl FnOnce(&mut Self)) {
        if !is_undone {
            return read(self);
        }
        let start = self.sections.get(self.current).map_or(0, |section| section.entries.len());
        read(self);
        let entries = self.sections.get(self.current).into_iter().flat_map(|section| &section.entries[start..]);
        let keys = entries.filter_map(|entry| match entry.record {
            Record::Message(Message { key, .. }) | Record::Call(Call { key, .. }) => Some(key),
            _ => None,
        });
        keys.collect::<Vec<_>>().into_iter().for_each(|key| self.undo(Undo::Only(key)));
    }

    /// Reports that part of a line or document was unreadable. The records of the other parts are kept.
    pub fn skip(&mut self, reason: Unreadable) {
        self.skipped.push(reason);
    }

    pub fn has_skipped(&self) -> bool {
        !self.skipped.is_empty()
    }

    pub fn take_skipped(&mut self) -> Vec<Unreadable> {
        std::mem::take(&mut self.skipped)
    }

    pub fn finish(mut self) -> Vec<Section> {
        self.flush_activity();
        self.sections
    }

    fn flush_activity(&mut self) {
        if let Some((first, last)) = self.active.take() {
            self.fact(Fact::ActiveAt(first));
            self.fact(Fact::ActiveAt(last));
        }
    }

    fn session_digest(&self) -> Digest {
        self.sections.get(self.current).map(|section| Digest::of(&section.session.id)).unwrap_or_default()
    }

    fn push(&mut self, record: Record) {
        if !matches!(record, Record::Call(_) | Record::Wait(_) | Record::Fact(_)) {
            self.calls.end_response();
        }
        if let Some(section) = self.sections.get_mut(self.current) {
            section.entries.push(RecordAt { offset: self.offset, record });
        }
    }
}

/// The message for what a person typed inside the result of the call with this key.
fn answer_in(result: &CallResult, key: Key, call: Option<PendingCall>) -> Option<Message> {
    let text = answer::typed_in(result, call.is_some_and(|call| call.is_question))?;
    let message =
        Message::new(key.plain().part("answer").part(&text).reusable(result.at), Role::Answer, result.at, text);
    Some(Message { inherited: call.is_some_and(|call| call.inherited), ..message })
}
