//! Turns records into what the writer inserts. It needs no database, so it runs on the parsing threads.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::columns::millis;
use super::versions::Missing;
use super::words;
use super::write::{AppliedRow, EditRow};
use crate::model::{
    Call, CallKind, CallResult, CallStatus, Digest, Ending, Fact, Key, Message, PlanLimit, Record, RecordAt, Repeats,
    Role, SessionRef, Undo, Usage, Wait, json_without_base64, without_base64,
};

/// Bytes kept from each end of a result. Failures keep more, because users and the waste rules read those.
const RESULT_END_BYTES: usize = 160;
const FAILED_RESULT_END_BYTES: usize = 1024;

/// The rows that one part of a file yields for one session.
pub(crate) struct Rows {
    pub(super) session: SessionRef,
    pub(super) facts: Vec<(u64, Fact)>,
    /// Each directory in `facts` that was looked up on disk, with its repository.
    pub(super) lookups: Vec<(String, Option<String>)>,
    pub(super) items: Vec<Item>,
    /// The last report of each limit.
    pub(super) limits: BTreeMap<(Option<String>, u32), PlanLimit>,
    pub(super) first_at: Option<Timestamp>,
    pub(super) last_at: Option<Timestamp>,
}

#[expect(clippy::large_enum_variant, reason = "most items are steps")]
pub(super) enum Item {
    Step(StepRow),
    Result(Key, ResultRow),
    Usage(UsageRow),
    TurnEnd(Ending),
    Undo(Undo, u64),
    Wait(Wait),
    PromptAnswered(Option<Key>),
    /// Rows that an earlier parser yielded and this one does not.
    Retract(Missing),
}

pub(super) struct StepRow {
    pub key: Key,
    pub start: u64,
    pub revised_start: Option<u64>,
    pub at: Option<Timestamp>,
    pub inherited: bool,
    /// An [`Undo::Only`] follows, so repeating the step does not restore it.
    pub is_undone: bool,
    pub digest: Digest,
    pub role: Option<Role>,
    /// It is left out of the digest, so that an upgrade does not send old compactions to the feed again.
    pub is_compaction: bool,
    pub model: Option<String>,
    pub call: Option<CallRow>,
    pub result: Option<ResultRow>,
    pub text: String,
    pub words: Words,
}

pub(super) enum Words {
    None,
    /// The step's text as it is.
    Text,
    Other(String),
}

pub(super) struct CallRow {
    pub kind: CallKind,
    pub call_id: Option<String>,
    pub name: String,
    pub target: Option<String>,
    pub edits: Vec<EditRow>,
    pub response: Option<Key>,
}

pub(super) struct ResultRow {
    pub start: u64,
    pub at: Option<Timestamp>,
    pub status: CallStatus,
    pub exit_code: Option<i64>,
    pub bytes: Option<u64>,
    pub digest: Digest,
    pub ends: Option<String>,
    pub applied: Option<AppliedRow>,
}

pub(super) struct UsageRow {
    pub start: u64,
    pub usage: Usage,
}

impl Rows {
    /// Merges records that have the same key, so that the writer touches each row once.
    pub fn new(session: SessionRef, entries: Vec<RecordAt>, repeats: Repeats) -> Self {
        let mut rows = Self {
            session,
            facts: Vec::new(),
            lookups: Vec::new(),
            items: Vec::with_capacity(entries.len()),
            limits: BTreeMap::new(),
            first_at: None,
            last_at: None,
        };
        let (mut steps, mut responses) = (HashMap::new(), HashMap::new());
        for RecordAt { offset, record } in entries {
            match record {
                Record::Fact(Fact::ActiveAt(at)) => rows.active_at(Some(at)),
                Record::Fact(fact) => rows.facts.push((offset, fact)),
                Record::Message(message) => rows.add_step(StepRow::message(message, offset), &mut steps, repeats),
                Record::Call(call) => rows.add_step(StepRow::call(call, offset), &mut steps, repeats),
                Record::Result(result) => rows.add_result(result.key, ResultRow::new(result, offset), &steps, repeats),
                Record::Usage(usage) => rows.add_usage(UsageRow { start: offset, usage }, &mut responses),
                Record::TurnEnd(ending) => rows.items.push(Item::TurnEnd(ending)),
                Record::Wait(wait) => rows.items.push(Item::Wait(wait)),
                Record::PromptAnswered(call) => rows.items.push(Item::PromptAnswered(call)),
                Record::Limit(limit) => drop(rows.limits.insert((limit.name.clone(), limit.window_minutes), limit)),
                Record::Undo(undo) => {
                    if let Undo::Only(key) = undo
                        && let Some(Item::Step(step)) = rows.earlier(key, &steps)
                    {
                        step.is_undone = true;
                    }
                    rows.items.push(Item::Undo(undo, offset));
                }
            }
        }
        rows
    }

    pub fn has_records(&self) -> bool {
        self.items.iter().any(|item| matches!(item, Item::Step(_) | Item::Usage(_)))
    }

    pub fn look_up_repositories(&mut self, find: impl Fn(&str) -> Option<String>) {
        for (_, fact) in &self.facts {
            if let Fact::Cwd(cwd) | Fact::LikelyCwd(cwd) | Fact::ChosenCwd(cwd) = fact
                && self.lookups.last().is_none_or(|(last, _)| last != cwd)
            {
                self.lookups.push((cwd.clone(), find(cwd)));
            }
        }
    }

    pub(super) fn declares_session(&self) -> bool {
        self.facts.iter().any(|(_, fact)| *fact == Fact::Exists)
    }

    fn active_at(&mut self, at: Option<Timestamp>) {
        self.first_at = self.first_at.into_iter().chain(at).min();
        self.last_at = self.last_at.max(at);
    }

    fn earlier(&mut self, key: Key, index_by_key: &HashMap<Key, usize>) -> Option<&mut Item> {
        index_by_key.get(&key).and_then(|&index| self.items.get_mut(index))
    }

    fn add(&mut self, key: Key, item: Item, index_by_key: &mut HashMap<Key, usize>) {
        if !matches!(key, Key::Content(_)) {
            index_by_key.insert(key, self.items.len());
        }
        self.items.push(item);
    }

    fn add_step(&mut self, step: StepRow, steps: &mut HashMap<Key, usize>, repeats: Repeats) {
        self.active_at(step.at);
        match self.earlier(step.key, steps) {
            Some(Item::Step(earlier)) if repeats == Repeats::Replace => {
                let result = step.result.or(earlier.result.take());
                *earlier = StepRow { start: earlier.start, revised_start: Some(step.start), result, ..step };
            }
            Some(_) => {}
            None => self.add(step.key, Item::Step(step), steps),
        }
    }

    fn add_result(&mut self, key: Key, result: ResultRow, steps: &HashMap<Key, usize>, repeats: Repeats) {
        self.active_at(result.at);
        match self.earlier(key, steps) {
            Some(Item::Step(call)) if call.result.is_none() || repeats == Repeats::Replace => {
                call.result = Some(result)
            }
            Some(_) => {}
            None => self.items.push(Item::Result(key, result)),
        }
    }

    fn add_usage(&mut self, mut row: UsageRow, responses: &mut HashMap<Key, usize>) {
        self.active_at(row.usage.at);
        match self.earlier(row.usage.key, responses) {
            Some(Item::Usage(earlier)) => {
                // A response has the time of its first line, and is final once any line says so.
                row.usage.at = earlier.usage.at.or(row.usage.at);
                earlier.usage.partial &= row.usage.partial;
                row.usage.partial = earlier.usage.partial;
                if row.usage.tokens.output >= earlier.usage.tokens.output {
                    *earlier = row;
                }
            }
            _ => self.add(row.usage.key, Item::Usage(row), responses),
        }
    }
}

impl StepRow {
    fn message(Message { key, role, at, model, text, inherited, is_compaction }: Message, start: u64) -> Self {
        let text = without_base64(text);
        let digest =
            Digest::of(<&str>::from(role)).and_number(millis(at)).and(model.as_deref().unwrap_or_default()).and(&text);
        let words = match words::of_step(Some(role), &text) {
            None => Words::None,
            Some(Cow::Borrowed(_)) => Words::Text,
            Some(Cow::Owned(words)) => Words::Other(words),
        };
        Self { role: Some(role), is_compaction, model, words, ..Self::bare(key, start, at, inherited, digest, text) }
    }

    fn call(
        Call { key, at, call_id, name, kind, input, target, edits, response, result, inherited }: Call,
        start: u64,
    ) -> Self {
        let target = target.map(without_base64);
        let text = json_without_base64(input).into_text();
        let parts = [
            &name,
            <&str>::from(kind),
            call_id.as_deref().unwrap_or_default(),
            target.as_deref().unwrap_or_default(),
            &text,
        ];
        let digest = parts.iter().fold(Digest::default().and_number(millis(at)), Digest::and);
        let words = Words::Other(words::of_input(&text));
        let edits = edits.into_iter().map(EditRow::from).collect();
        let call = Some(CallRow { kind, call_id, name, target, edits, response });
        let result = result.map(|result| ResultRow::new(result, start));
        Self { call, result, words, ..Self::bare(key, start, at, inherited, digest, text) }
    }

    fn bare(key: Key, start: u64, at: Option<Timestamp>, inherited: bool, digest: Digest, text: String) -> Self {
        let (role, model, call, result, words) = (None, None, None, None, Words::None);
        Self {
            key,
            start,
            revised_start: None,
            at,
            inherited,
            is_undone: false,
            digest,
            role,
            is_compaction: false,
            model,
            call,
            result,
            text,
            words,
        }
    }
}

impl ResultRow {
    fn new(result: CallResult, start: u64) -> Self {
        let digest = result_digest(&result);
        let CallResult { at, status, exit_code, text, applied, .. } = result;
        let bytes = text.as_ref().map(|text| text.len() as u64);
        let end = if status == CallStatus::Ok { RESULT_END_BYTES } else { FAILED_RESULT_END_BYTES };
        Self {
            start,
            at,
            status,
            exit_code,
            bytes,
            digest,
            ends: text.map(|text| truncate_middle(without_base64(text), end)),
            applied: applied.map(|applied| AppliedRow::from(*applied)),
        }
    }
}

/// Hashes a result's text, to compare results and to find one again in its reparsed line.
pub(crate) fn result_digest(result: &CallResult) -> Digest {
    Digest::of(result.text.as_deref().unwrap_or_default())
}

fn truncate_middle(text: String, end: usize) -> String {
    // The extra 40 bytes are about the length of the marker, so that truncating always shortens the text.
    if text.len() <= 2 * end + 40 {
        return text;
    }
    let (head, tail) = (text.floor_char_boundary(end), text.ceil_char_boundary(text.len() - end));
    format!("{}\n[… {} bytes …]\n{}", &text[..head], tail - head, &text[tail..])
}
