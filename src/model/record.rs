//! The records read from a transcript. They are the same for every agent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{Applied, Edit, Json, Key, PlanLimit, Wait};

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
    /// The store joins a result to the call with the same key. They may arrive in either order.
    Result(CallResult),
    Usage(Usage),
    /// The agent's marker for the end of the current turn.
    TurnEnd(Ending),
    /// An undo recorded in the transcript.
    Undo(Undo),
    Wait(Wait),
    /// The person answered the permission prompt for this call, or for all calls.
    PromptAnswered(Option<Key>),
    Limit(PlanLimit),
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

    /// A hidden placeholder for a folder of sessions, which take their directory from it.
    pub fn of_folder(folder: &str) -> Self {
        Self::new(format!("folder/{folder}"))
    }

    /// For an id that is unique only within `scope`, such as the parent session.
    ///
    /// The scope comes last, so that a prefix of the parent's id matches only the parent.
    pub fn within(native_id: &str, scope: &str) -> Self {
        Self { id: format!("{native_id}@{scope}"), native_id: native_id.to_owned() }
    }
}

/// A fact about the whole session. Repeating a fact is harmless.
#[derive(Debug, PartialEq)]
pub(crate) enum Fact {
    /// The directory in which the session began, which also gives its project. The first value wins.
    Cwd(String),
    /// The folder that the person chose, which replaces the `Cwd` of an agent that runs in a sandbox.
    ChosenCwd(String),
    /// Like `ChosenCwd`, for a session that has no folder of the person's.
    ChosenProject(String),
    /// A guess at the working directory, which a `Cwd` replaces.
    LikelyCwd(String),
    /// The session shares another session's directory, unless it has its own `Cwd`. The other session
    /// may be read later, or may be a hidden placeholder for a folder of sessions.
    CwdOf(SessionRef),
    /// The project's name, used when no directory is known.
    Project(String),
    /// The git repository of the `Cwd` that is reported with it: its checkout's top folder, and its remote's URL or name.
    Repository { root: Option<String>, remote: Option<String> },
    /// The model of the replies and responses that name none, for an agent that keeps it in another file.
    Model(String),
    /// The git branch. The first value wins.
    Branch(String),
    /// Makes this session a subagent of another, which need not be in the archive.
    Parent(SessionRef),
    /// The parent's sums of tokens include this session's, which therefore do not count.
    UsageInParent,
    /// The session began as a copy of another, which takes precedence as the owner of their shared records.
    Forked { from: Option<SessionRef>, at: Option<Timestamp> },
    /// A title. The highest rank wins, and within a rank the last value wins.
    Title(TitleRank, String),
    /// A `Summary` title that counts only if the session holds the record with this key.
    TitleIfHeld(Key, String),
    /// The session was active at this time. The timestamps of records already count as activity.
    ActiveAt(Timestamp),
    /// The session exists even if it has no message, call or usage.
    Exists,
}

/// Sources of a title, weakest first. With none, the store uses the first prompt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::FromRepr)]
#[repr(u8)]
pub(crate) enum TitleRank {
    Summary = 1,
    Generated = 2,
    /// Set by a person, or kept in the agent's own index of titles.
    Chosen = 3,
}

/// The author or origin of a message.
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
    /// Text that the agent injected.
    System,
    /// What a person typed in reply to a tool: an answer to its question, or a reason for refusing it.
    Answer,
}

/// A text message. The store drops one whose text is empty.
#[derive(Debug, PartialEq)]
pub(crate) struct Message {
    pub key: Key,
    pub role: Role,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub text: String,
    /// Whether this file marks the message as a copy of a parent's. Copies that keep their
    /// `Key::Global` need no flag: the store finds them.
    pub inherited: bool,
    /// The model lost its earlier context here.
    pub is_compaction: bool,
}

impl Message {
    pub fn new(key: Key, role: Role, at: Option<Timestamp>, text: impl Into<String>) -> Self {
        Self { key, role, at, model: None, text: text.into(), inherited: false, is_compaction: false }
    }

    /// A compaction without a summary still gets a row, to show where the model lost its earlier context.
    pub fn compaction(key: Key, at: Option<Timestamp>, summary: &str) -> Self {
        let text = if summary.trim().is_empty() { "[context compacted]" } else { summary };
        Self { is_compaction: true, ..Self::new(key, Role::System, at, text) }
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
    /// The tool's arguments. Free text becomes a JSON string.
    pub input: Json,
    /// The command, path, query or address that the call is about.
    pub target: Option<String>,
    /// The files that it asks to change. `Output` fills them in from the input.
    pub edits: Vec<Edit>,
    /// The model response that made the call, which parallel calls share.
    pub response: Option<Key>,
    /// The result, in formats that keep it with the call. The result's key is ignored.
    pub result: Option<CallResult>,
    /// As for [`Message::inherited`].
    pub inherited: bool,
}

/// The result of a tool call.
///
/// A reader must yield a result even if its call is unknown, using any key that no call has.
/// A result's full text is recovered later by giving only its line to a new reader.
#[derive(Debug, PartialEq)]
pub(crate) struct CallResult {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub status: CallStatus,
    pub exit_code: Option<i64>,
    /// The full output, or `None` if the agent keeps none.
    pub text: Option<String>,
    pub applied: Option<Box<Applied>>,
}

impl CallResult {
    pub fn new(
        key: Key,
        at: Option<Timestamp>,
        status: CallStatus,
        exit_code: Option<i64>,
        text: Option<String>,
    ) -> Self {
        Self { key, at, status, exit_code, text, applied: None }
    }

    pub fn with_applied(self, applied: Option<Applied>) -> Self {
        Self { applied: applied.map(Box::new), ..self }
    }
}

/// No response costs this much. The limit keeps a damaged figure from making every sum infinite.
const MAX_COST_USD: f64 = 1e6;

/// The tokens that one model response used. Among records with one key, the one with the most output wins.
#[derive(Debug, PartialEq)]
pub(crate) struct Usage {
    pub key: Key,
    pub at: Option<Timestamp>,
    pub model: Option<String>,
    pub tokens: Tokens,
    /// The agent never wrote the final count, so the output is a lower bound.
    pub partial: bool,
    /// The counts are of several responses, so they say nothing of the size of a context.
    pub is_sum: bool,
    /// A service tier or speed other than the standard one.
    pub tier: Option<String>,
    /// The cost in US dollars that the agent recorded.
    pub cost_usd: Option<f64>,
}

impl Usage {
    pub fn new(key: Key, at: Option<Timestamp>, model: Option<String>, tokens: Tokens) -> Self {
        Self { key, at, model, tokens, partial: false, is_sum: false, tier: None, cost_usd: None }
    }

    /// For an agent that records only the total of a turn or a session.
    pub fn sum(key: Key, at: Option<Timestamp>, model: Option<String>, tokens: Tokens) -> Self {
        Self { is_sum: true, ..Self::new(key, at, model, tokens) }
    }

    /// Ignores a cost of zero, which agents also record for a model whose price they do not know.
    pub fn with_cost(self, dollars: Option<f64>) -> Self {
        Self { cost_usd: dollars.filter(|dollars| *dollars > 0.0 && *dollars < MAX_COST_USD), ..self }
    }
}

/// Token counts. An unknown count is `None`, never zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tokens {
    /// Input tokens, excluding cached ones.
    pub input: Option<u32>,
    /// Output tokens, including reasoning.
    pub output: Option<u32>,
    pub cache_read: Option<u32>,
    pub cache_write: Option<u32>,
    /// The part of `cache_write` that is kept for an hour, at a higher price.
    pub cache_write_1h: Option<u32>,
}

impl Tokens {
    /// Whether no count is above zero, as before a session's first response.
    pub fn is_empty(self) -> bool {
        !self.has_input() && self.output.unwrap_or(0) == 0
    }

    /// Whether any input was counted. Some proxies always report none.
    pub fn has_input(self) -> bool {
        [self.input, self.cache_read, self.cache_write].iter().any(|count| count.is_some_and(|count| count > 0))
    }

    /// All the input of a request, cached or not.
    pub fn context(self) -> u64 {
        [self.input, self.cache_read, self.cache_write].into_iter().flatten().map(u64::from).sum()
    }

    pub fn has_same_input(self, other: Self) -> bool {
        (self.input, self.cache_read, self.cache_write) == (other.input, other.cache_read, other.cache_write)
    }

    /// Subtracts cached tokens from the input, for agents whose input count includes them.
    pub fn less_cached_input(self) -> Self {
        let cached = self.cache_read.unwrap_or(0).saturating_add(self.cache_write.unwrap_or(0));
        Self { input: self.input.map(|input| input.saturating_sub(cached)), ..self }
    }
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, IntoStaticStr, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Ending {
    Completed,
    Interrupted,
    Failed,
    /// Set by the store when another prompt arrives before an end marker.
    NextPrompt,
    /// Set by the store when nothing was written for ten minutes.
    Idle,
}

/// Withdraws the messages and calls from a point in this file up to the current line.
/// A withdrawn record is restored if a later line, or a later version of a document, repeats it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Undo {
    /// Whatever an earlier version of the document has and this one lacks. It must come last.
    Absent,
    /// Like `Absent`, but what is older than this version's first record stays: clearing a context undoes nothing.
    AbsentAfterStart,
    FromRecord(Key),
    FromOffset(u64),
    /// Withdraws one record, which a document still holds and has just yielded.
    Only(Key),
}
