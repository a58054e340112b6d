//! Reads the log of a session or a subagent.

use serde::{Deserialize, Serialize};

use super::applied::ToolUseResult;
use super::line::{Body, Counts, Line};
use super::response::{CurrentResponse, Since};
use super::{prompt, tools};
use crate::agents::attention::is_limit;
use crate::agents::common::{AnthropicBlock, Content, Media, join};
use crate::agents::{Output, Reader, Unreadable};
use crate::model::{Ending, Fact, Key, Message, Role, SessionRef, TitleRank, Usage, WaitReason};

/// The model name on text that Claude Code generated itself, such as an API error.
const SYNTHETIC: &str = "<synthetic>";

const MAX_SUMMARIES: usize = 32;

/// Line types that are ignored on purpose. `progress` embeds copies of a subagent's messages, and
/// `cost-state` repeats the usage.
const IGNORED_TYPES: &[&str] = &[
    "progress",
    "file-history-snapshot",
    "last-prompt",
    "permission-mode",
    "mode",
    "queue-operation",
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "bridge-session",
    "call-started",
    "content-replacement",
    "continued-in",
    "cost-state",
    "file-history-delta",
    "fork-context-ref",
    "pr-link",
    "relocated",
    "tag",
    "tools-used",
    "worktree-state",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    /// The id of this session, or of the parent if this is a subagent.
    main: Option<String>,
    subagent: Option<String>,
    #[serde(rename = "introduced")]
    has_session: bool,
    #[serde(rename = "has_spoken")]
    has_message: bool,
    has_cwd: bool,
    has_branch: bool,
    /// The turn was interrupted or failed, so the `turn_duration` line that follows must not complete it.
    cut_short: bool,
    /// The latest summaries, each with the uuid of the line that it describes. That line may come later.
    summaries: Vec<(String, String)>,
    response: CurrentResponse,
}

impl Reader for Transcript {
    fn session(&self) -> Option<SessionRef> {
        let main = self.main.as_ref()?;
        Some(match &self.subagent {
            Some(subagent) => SessionRef::within(subagent, main),
            None => SessionRef::new(main),
        })
    }

    fn read(&mut self, text: &str, out: &mut Output) -> Result<(), Unreadable> {
        self.read_line(text, serde_json::from_str(text)?, out)
    }
}

impl Transcript {
    pub fn read_line(&mut self, text: &str, mut line: Line, out: &mut Output) -> Result<(), Unreadable> {
        self.describe_session(&line, out);
        let kind = line.kind.0.take().ok_or(Unreadable::Damaged("no record type"))?;
        match &*kind {
            "user" | "assistant" => {
                let body = line.message.0.take().ok_or(Unreadable::Damaged("no message"))?;
                if !std::mem::replace(&mut self.has_message, true) {
                    out.fact(Fact::Exists);
                }
                if &*kind == "user" {
                    self.user(&line, body.content, out);
                } else {
                    self.assistant(text, &line, body, out);
                }
                if !self.has_session {
                    return Err(Unreadable::Damaged("no session id"));
                }
            }
            // A prompt typed while the agent is busy is written nowhere else.
            "attachment" => {
                if let Some(attachment) = line.attachment.0.take()
                    && attachment.kind.text() == Some("queued_command")
                    && attachment.command_mode.text() == Some("prompt")
                {
                    self.user(&line, attachment.prompt, out);
                }
            }
            "system" => match line.subtype.or_empty() {
                "turn_duration" if !self.cut_short => self.end_turn(&line, Ending::Completed, out),
                // A microcompaction clears old tool results. No summary follows it.
                "microcompact_boundary" => {
                    out.message(Message::compaction(message_key(&line, 0, ""), line.timestamp.0, ""));
                }
                _ => {}
            },
            "custom-title" | "ai-title" | "summary" => {
                out.facts([title(&line)]);
                self.summaries.extend(line.leaf_uuid.owned().zip(line.summary.owned()));
                self.summaries.drain(..self.summaries.len().saturating_sub(MAX_SUMMARIES));
            }
            known if IGNORED_TYPES.contains(&known) => {}
            _ => return Err(Unreadable::Unknown(kind.into())),
        }
        Ok(())
    }

    pub fn main(session: &str) -> Self {
        Self { main: Some(session.to_owned()), ..Self::default() }
    }

    pub fn subagent(agent: &str, parent: Option<&str>) -> Self {
        Self { main: parent.map(str::to_owned), subagent: Some(agent.to_owned()), ..Self::default() }
    }

    fn describe_session(&mut self, line: &Line, out: &mut Output) {
        if !self.has_session {
            self.main = self.main.take().or_else(|| line.session_id.owned());
            let (Some(main), Some(session)) = (&self.main, self.session()) else { return };
            out.enter(&session);
            if self.subagent.is_some() {
                out.fact(Fact::Parent(SessionRef::new(main)));
            }
            self.has_session = true;
        }
        out.active_at(line.timestamp.0);
        for (_, summary) in self.summaries.extract_if(.., |(leaf, _)| leaf == line.uuid.or_empty()) {
            out.fact(Fact::Title(TitleRank::Summary, summary));
        }
        if !self.has_cwd
            && let Some(cwd) = line.cwd.owned()
        {
            out.fact(Fact::Cwd(cwd));
            self.has_cwd = true;
        }
        if !self.has_branch
            && let Some(branch) = line.git_branch.owned()
        {
            out.fact(Fact::Branch(branch));
            self.has_branch = true;
        }
    }

    fn user<'a>(&mut self, line: &Line, content: Content<'a, AnthropicBlock<'a>>, out: &mut Output) {
        self.response.note(Since::Result);
        let (mut texts, mut media) = (Vec::new(), Vec::new());
        let blocks = content.into_blocks();
        // A line has one `toolUseResult`, and does not say which of several results it belongs to.
        let is_alone = blocks.iter().filter(|block| block.tool_use_id.is_some()).count() == 1;
        let mut applied = line.tool_use_result.as_ref().filter(|_| is_alone).and_then(ToolUseResult::applied);
        for block in blocks {
            match block.kind.or_empty() {
                "tool_result" => out.result(tools::result(block, line.timestamp.0).with_applied(applied.take())),
                kind @ ("image" | "document") => {
                    let placeholder = block.source.as_ref().and_then(Media::placeholder);
                    media.push(placeholder.unwrap_or_else(|| format!("[{kind}]")));
                }
                _ => texts.extend(block.text.0.map(|text| text.0)),
            }
        }
        if !texts.is_empty() || !media.is_empty() {
            self.prompt(line, join(texts), join(media), out);
        }
    }

    fn prompt(&mut self, line: &Line, text: String, media: String, out: &mut Output) {
        let interrupted = text.starts_with(prompt::INTERRUPTED);
        let key = message_key(line, 0, &text);
        let (mut role, text) =
            if line.is_marked_injected() { (Role::System, text) } else { prompt::classify(text, !media.is_empty()) };
        if role != Role::System {
            self.cut_short = false;
            self.response.note(Since::Prompt);
            if self.subagent.is_some() || line.is_sidechain.is_true() {
                role = Role::Task;
            }
        }
        let message = Message::new(key, role, line.timestamp.0, join([text, media]));
        out.message(Message { is_compaction: line.is_compact_summary.is_true(), ..message });
        if interrupted {
            self.end_turn(line, Ending::Interrupted, out);
        }
    }

    fn assistant(&mut self, raw: &str, line: &Line, body: Body, out: &mut Output) {
        let at = line.timestamp.0;
        let synthetic = body.model.text() == Some(SYNTHETIC);
        let model = body.model.text().filter(|_| !synthetic);
        let response = body.id.text().or(line.uuid.text());
        let tokens = body.usage.as_ref().map(Counts::tokens).unwrap_or_default();
        let began_at = self.response.add(response.unwrap_or_default(), line, tokens, body.stop_reason.is_some());
        let response_key = |id| Key::global(&["usage", id]).reusable(began_at);
        let (mut position, mut has_reply_text, mut has_results) = (0, false, false);
        for block in body.content.into_blocks() {
            let kind = block.kind.or_empty();
            if kind.ends_with("tool_use") {
                out.call_in(line.cwd.or_empty(), tools::call(block, at, response.map(response_key)));
            } else if block.tool_use_id.text().is_some() {
                has_results = true;
            } else {
                let role = if kind == "thinking" { Role::Thinking } else { Role::Assistant };
                let text = block.thinking.0.or(block.text.0).unwrap_or_default();
                if !text.trim().is_empty() {
                    let hit_limit = line.is_api_error_message.is_true()
                        && (line.error.text() == Some("rate_limit") || is_limit(&text));
                    let message = Message::new(message_key(line, position, &text), role, at, text);
                    let message = Message { model: model.map(str::to_owned), ..message };
                    out.waiting_message(message, hit_limit.then_some(WaitReason::Limit));
                    position += 1;
                    has_reply_text |= role == Role::Assistant;
                }
            }
        }
        if has_results {
            tools::server_results(raw, at).into_iter().for_each(|result| out.result(result));
        }
        if !synthetic && let (Some(response), Some(counts)) = (response, &*body.usage) {
            let usage = |key, model: Option<&str>, counts: &Counts| Usage {
                tier: counts.tier(),
                ..Usage::new(key, at, model.map(str::to_owned), counts.tokens())
            };
            out.usage(Usage {
                at: began_at,
                partial: body.stop_reason.is_none(),
                ..usage(response_key(response), model, counts)
            });
            // Only advisor iterations add tokens. The others are a breakdown of the counts above.
            let advice = counts.iterations.items().filter(|it| it.kind.or_empty() == "advisor_message");
            for (position, counts) in advice.enumerate() {
                out.usage(usage(
                    Key::global(&["advice", response, &position.to_string()]).reusable(began_at),
                    counts.model.text(),
                    counts,
                ));
            }
        }
        match body.stop_reason.or_empty() {
            _ if line.is_api_error_message.is_true() => self.end_turn(line, Ending::Failed, out),
            _ if synthetic => {}
            "refusal" => self.end_turn(line, Ending::Failed, out),
            // Only a line with text ends the turn. The response's thinking is on an earlier line with
            // the same stop reason.
            "end_turn" | "stop_sequence" if has_reply_text => self.end_turn(line, Ending::Completed, out),
            _ => self.cut_short = false,
        }
    }

    fn end_turn(&mut self, line: &Line, ending: Ending, out: &mut Output) {
        // Version 1.0 wrote subagents into the main file. Their last message does not end the
        // session's turn.
        if self.subagent.is_some() || !line.is_sidechain.is_true() {
            self.cut_short = ending != Ending::Completed;
            out.end_turn(ending);
        }
    }
}

fn title(line: &Line) -> Option<Fact> {
    if let Some(title) = line.custom_title.owned() {
        Some(Fact::Title(TitleRank::Chosen, title))
    } else if let Some(title) = line.ai_title.owned() {
        Some(Fact::Title(TitleRank::Generated, title))
    } else {
        // A summary often describes another session, so it applies only if this one has the line that
        // it names.
        Some(Fact::TitleIfHeld(prose_key(line.leaf_uuid.text()?, 0), line.summary.owned()?))
    }
}

/// `position` is the index of the text among those of the line.
fn prose_key(uuid: &str, position: usize) -> Key {
    Key::global(&["message", uuid, &position.to_string()])
}

fn message_key(line: &Line, position: usize, text: &str) -> Key {
    match line.uuid.text() {
        Some(uuid) => prose_key(uuid, position),
        None => Key::content(&["message", &line.timestamp.key_part(), text]),
    }
}
