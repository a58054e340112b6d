//! What a transcript says, in the same terms for every agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::Key;

/// A record, and the byte offset of the line that it came from.
#[derive(Debug, PartialEq)]
pub(crate) struct RecordAt {
    pub offset: u64,
    pub record: Record,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Record {
    Fact(Fact),
    Message(Message),
    Call(Call),
    /// Joined to the call with the same key, whichever comes first.
    Result(CallResult),
    Usage(Usage),
    /// The agent's own mark that the current turn is over.
    TurnEnd(Ending),
    /// An undo that the format itself records.
    Undo(Undo),
}

/// A session, as its agent names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct SessionRef {
    /// Unique among the agent's sessions.
    pub id: String,
    pub native_id: String,
}

impl SessionRef {
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        Self { native_id: id.clone(), id }
    }

    /// For an id that is unique only within `scope`, such as the parent session.
    ///
    /// The scope comes last, so that a prefix of the parent's id names the parent alone.
    pub fn within(native_id: &str, scope: &str) -> Self {
        Self { id: format!("{native_id}@{scope}"), native_id: native_id.to_owned() }
    }
}

/// Something about the session as a whole. Saying it twice is harmless.
#[derive(Debug, PartialEq)]
pub(crate) enum Fact {
    /// Where the session began, which also gives its project. The first one said stays.
    Cwd(String),
    /// A guess at the working directory, which a `Cwd` replaces.
    LikelyCwd(String),
    /// Works where another does, unless it says a `Cwd` itself. The other may come later, and may
    /// stand for a mere folder of sessions, which never shows.
    CwdOf(SessionRef),
    /// The project's name, for want of any directory.
    Project(String),
    /// The first one said stays.
    Branch(String),
    /// Makes this session a subagent of another, which need not be in the archive.
    Parent(SessionRef),
    /// The session began as a copy of another, which is therefore first to own what they share.
    Forked { from: Option<SessionRef>, at: Option<Timestamp> },
    /// The highest rank wins, and within a rank the last one said.
    Title(TitleRank, String),
    /// A `Summary` title that counts only if the session holds the record with this key.
    TitleIfHeld(Key, String),
    /// The session was active at this time. The times of records count without this.
    ActiveAt(Timestamp),
    /// The session exists even if it has no message, call or usage.
    Exists,
}

/// Sources of a title, weakest first. With none, the store uses the first prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TitleRank {
    Summary = 1,
    Generated = 2,
    /// Set by a person, or kept in the agent's own index of titles.
    Chosen = 3,
}

/// Whose words a message holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Role {
    /// A person typed it.
    User,
    /// A person's slash command or shell command.
    Command,
    /// What a subagent was asked.
    Task,
    /// The model's reply.
    Assistant,
    /// The model's reasoning.
    Thinking,
    /// Anything injected.
    System,
}

/// One piece of prose. One without text is dropped.
#[derive(Debug, PartialEq)]
pub(crate) struct Message {
    pub key: Key,
    pub role: Role,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub text: String,
    /// Known from this file alone to be a copy of a parent's record. Copies that keep their
    /// `Key::Global` need no flag: the store finds them.
    pub inherited: bool,
}

impl Message {
    pub fn new(key: Key, role: Role, at: Option<Timestamp>, text: impl Into<String>) -> Self {
        Self { key, role, at, model: None, text: text.into(), inherited: false }
    }
}

/// What a tool does, whatever its agent calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum CallKind {
    /// Runs a command.
    Shell,
    /// Reads a file.
    Read,
    /// Creates, changes or deletes a file.
    Edit,
    /// Searches or lists files.
    Search,
    /// Searches or fetches from the web.
    Web,
    /// Starts or steers a subagent.
    Agent,
    /// Anything else.
    Other,
}

/// How a tool call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum CallStatus {
    /// It has no result yet.
    Pending,
    /// It succeeded.
    Ok,
    /// It failed, which includes a command's non-zero exit.
    Error,
    /// A person or a policy refused it.
    Denied,
    /// It was interrupted.
    Cancelled,
    /// The agent does not record the outcome.
    Unknown,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Call {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub call_id: Option<String>,
    pub name: String,
    pub kind: CallKind,
    /// Free text is a JSON string.
    pub input: serde_json::Value,
    /// The command, path, query or address that the call is about.
    pub target: Option<String>,
    /// The model response that made the call, which parallel calls share.
    pub response: Option<Key>,
    /// For formats that keep a call and its result together. Its own key is not looked at.
    pub result: Option<CallResult>,
    /// As for [`Message::inherited`].
    pub inherited: bool,
}

/// A reader yields this even when it cannot tell which call it answers, under any key that no call
/// has: the full text of a result is found again by giving its line alone to a fresh reader.
#[derive(Debug, PartialEq)]
pub(crate) struct CallResult {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub status: CallStatus,
    pub exit_code: Option<i64>,
    /// In full. `None` where the agent keeps no output.
    pub text: Option<String>,
}

/// What one model response cost. Of several with one key, the one with the most output stays.
#[derive(Debug, PartialEq)]
pub(crate) struct Usage {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// The agent never wrote the final count, so the output is a lower bound.
    pub partial: bool,
    /// A service tier or speed other than the standard one.
    pub tier: Option<String>,
}

impl Usage {
    pub fn new(key: Key, at: Option<Timestamp>, model: Option<String>, tokens: Tokens) -> Self {
        Self { key, at, model, tokens, partial: false, tier: None }
    }
}

/// What is unknown is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    /// Without cached tokens.
    pub input: Option<u32>,
    /// With reasoning.
    pub output: Option<u32>,
    pub cache_read: Option<u32>,
    pub cache_write: Option<u32>,
    /// The part of `cache_write` that is kept for an hour, at a higher price.
    pub cache_write_1h: Option<u32>,
}

impl Tokens {
    /// For counts whose input includes the cached tokens.
    pub fn less_cached_input(self) -> Self {
        let cached = self.cache_read.unwrap_or(0).saturating_add(self.cache_write.unwrap_or(0));
        Self { input: self.input.map(|input| input.saturating_sub(cached)), ..self }
    }
}

/// How a turn came to be finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ending {
    Completed,
    Interrupted,
    Failed,
    /// The store's own: another prompt came, with no end marker before it.
    NextPrompt,
    /// The store's own: nothing was written for ten minutes.
    Idle,
}

/// Withdraws the messages and calls from a point of this file up to the present line.
/// One that a later line or a later version of a document says again stands again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Undo {
    FromRecord(Key),
    FromOffset(u64),
}
