//! Builds transcripts line by line. Each method returns what the agent would append.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{Home, append};

const START: &str = "2026-03-02T09:00:00Z";

/// Splits off the last line, for example to separate a call from its result.
pub fn split_last_line(lines: &str) -> (&str, &str) {
    lines.split_at(lines.trim_end().rfind('\n').unwrap() + 1)
}

/// A Claude Code session. Its lines are a second apart, and each response costs 10 tokens in and 5 out.
#[derive(Clone)]
pub struct Claude {
    pub id: String,
    pub cwd: String,
    pub now: Timestamp,
    pub count: u32,
}

impl Claude {
    pub fn new(id: &str) -> Self {
        Self { id: id.to_owned(), cwd: "/work/shop".to_owned(), now: START.parse().unwrap(), count: 0 }
    }

    /// A session whose timestamps start at the current time.
    pub fn live(id: &str) -> Self {
        Self { now: Timestamp::now(), ..Self::new(id) }
    }

    /// A session that continues this one under another id.
    pub fn fork(&self, id: &str) -> Self {
        Self { id: id.to_owned(), ..self.clone() }
    }

    /// Rewrites a parent's lines as they appear in this fork's file.
    pub fn replay(&self, parent: &Self, lines: &str) -> String {
        let [theirs, ours] = [parent, self].map(|session| format!(r#""sessionId":"{}""#, session.id));
        lines.replace(&theirs, &ours)
    }

    pub fn path(&self, home: &Home) -> PathBuf {
        home.join(format!(".claude/projects/{}/{}.jsonl", self.cwd.replace('/', "-"), self.id))
    }

    /// Appends a whole turn to the session's file, and returns the file's path.
    pub fn say(&mut self, home: &Home, prompt: &str) -> PathBuf {
        append(&self.path(home), self.turn(prompt));
        self.path(home)
    }

    /// Gives the session a subagent, which works `hours` later.
    pub fn delegate(&self, home: &Home, task: &str, hours: i64) {
        let mut subagent = Self { now: self.now + SignedDuration::from_hours(hours), ..self.fork("sub") };
        append(&self.path(home).with_extension("").join("subagents/agent-a1.jsonl"), subagent.turn(task));
    }

    /// A prompt, a call and a closing reply.
    pub fn turn(&mut self, prompt: &str) -> String {
        self.prompt(prompt) + &self.shell("make", "built", true) + &self.reply("Done.")
    }

    pub fn prompt(&mut self, text: &str) -> String {
        self.line("user", json!({"role": "user", "content": text}))
    }

    pub fn reply(&mut self, text: &str) -> String {
        self.response(json!({"type": "text", "text": text}), "end_turn")
    }

    /// An assistant message that does not end the turn.
    pub fn remark(&mut self, text: &str) -> String {
        self.line("assistant", json!({"role": "assistant", "content": [{"type": "text", "text": text}]}))
    }

    pub fn shell(&mut self, command: &str, output: &str, succeeds: bool) -> String {
        self.call("Bash", json!({"command": command}), output, succeeds)
    }

    /// Two lines: the call, and its result.
    pub fn call(&mut self, tool: &str, input: Value, output: &str, succeeds: bool) -> String {
        let id = format!("toolu_{}_{}", self.id, self.count);
        let call = self.response(json!({"type": "tool_use", "id": id, "name": tool, "input": input}), "tool_use");
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": output, "is_error": !succeeds});
        call + &self.line("user", json!({"role": "user", "content": [result]}))
    }

    /// A successful edit, with what Claude Code records beside its result.
    pub fn edit(&mut self, tool: &str, input: Value, recorded: Value) -> String {
        let lines = self.call(tool, input, "done", true);
        let (call, result) = split_last_line(&lines);
        let mut result: Value = serde_json::from_str(result).unwrap();
        result["toolUseResult"] = recorded;
        format!("{call}{result}\n")
    }

    pub fn line(&mut self, kind: &str, message: Value) -> String {
        self.count += 1;
        self.now += SignedDuration::from_secs(1);
        let (uuid, at) = (format!("{}-{}", self.id, self.count), format!("{:.3}", self.now));
        let line = json!({"type": kind, "uuid": uuid, "sessionId": self.id, "timestamp": at, "cwd": self.cwd, "gitBranch": "main", "message": message});
        format!("{line}\n")
    }

    fn response(&mut self, block: Value, stop: &str) -> String {
        let (id, usage) = (format!("msg_{}_{}", self.id, self.count), json!({"input_tokens": 10, "output_tokens": 5}));
        self.line("assistant", json!({"id": id, "role": "assistant", "model": "claude-sonnet-4-5", "content": [block], "stop_reason": stop, "usage": usage}))
    }
}

/// A Codex thread, whose records have no ids of their own.
#[derive(Clone)]
pub struct Codex {
    pub id: String,
    pub now: Timestamp,
    responses: u32,
}

impl Codex {
    pub fn new(number: u32) -> Self {
        Self { id: format!("0199aaaa-0000-4000-8000-{number:012}"), now: START.parse().unwrap(), responses: 0 }
    }

    pub fn path(&self, home: &Home) -> PathBuf {
        home.join(format!(".codex/sessions/2026/03/02/rollout-2026-03-02T09-00-00-{}.jsonl", self.id))
    }

    pub fn header(&mut self) -> String {
        self.line("session_meta", json!({"id": self.id, "cwd": "/work/api", "source": "cli"}))
            + &self.line("turn_context", json!({"model": "gpt-5", "cwd": "/work/api"}))
    }

    /// A prompt and a closing reply, which costs 10 tokens in and 5 out.
    pub fn turn(&mut self, prompt: &str) -> String {
        self.responses += 1;
        let tokens =
            |times: u32| json!({"input_tokens": 10 * times, "cached_input_tokens": 0, "output_tokens": 5 * times});
        let info = json!({"total_token_usage": tokens(self.responses), "last_token_usage": tokens(1)});
        self.line(
            "response_item",
            json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": prompt}]}),
        ) + &self.line("event_msg", json!({"type": "user_message", "message": prompt}))
            + &self.line(
                "response_item",
                json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}),
            )
            + &self.line("event_msg", json!({"type": "token_count", "info": info}))
            + &self.line("event_msg", json!({"type": "task_complete"}))
    }

    pub fn line(&mut self, kind: &str, payload: Value) -> String {
        self.now += SignedDuration::from_secs(1);
        format!("{}\n", json!({"timestamp": format!("{:.3}", self.now), "type": kind, "payload": payload}))
    }
}
