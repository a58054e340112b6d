//! Generates Claude Code and Codex transcripts in roughly realistic proportions, and counts the totals that a
//! correct parser must find.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::text::{CODE, PROSE, log_normal};

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub bytes: u64,
    pub sessions: u64,
    pub prompts: u64,
    pub tool_calls: u64,
    pub output_tokens: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Agent {
    Claude,
    Codex,
}

/// One session. Its methods return the lines that the agent would append.
pub struct Session {
    pub id: String,
    pub path: PathBuf,
    agent: Agent,
    cwd: String,
    random: Rng,
    pub now: Timestamp,
    last_line: Option<String>,
    /// Codex reports running totals: input, cached and output.
    tokens: [u64; 3],
    totals: Totals,
}

pub fn generate(home: &Path, bytes: u64) -> io::Result<Totals> {
    let (mut random, mut all) = (Rng::with_seed(1), Totals::default());
    while all.bytes < bytes {
        let agent = if random.u8(..4) == 0 { Agent::Codex } else { Agent::Claude };
        let mut session = Session::new(home, agent, all.sessions, &format!("project-{}", random.u8(..40)));
        session.write((150_000.0 * log_normal(&mut random, 1.6)).min((bytes - all.bytes) as f64) as usize)?;
        let Totals { bytes, sessions, prompts, tool_calls, output_tokens } = session.totals;
        all.bytes += bytes;
        all.sessions += sessions;
        all.prompts += prompts;
        all.tool_calls += tool_calls;
        all.output_tokens += output_tokens;
    }
    Ok(all)
}

pub fn generate_small_files(home: &Path, files: u64, folders: u64) -> io::Result<()> {
    (0..files).try_for_each(|number| {
        let mut session = Session::new(home, Agent::Claude, number, &format!("project-{}", number % folders));
        let text = session.prompt("A short question") + &session.reply();
        session.save(&text)
    })
}

impl Session {
    pub fn new(home: &Path, agent: Agent, seed: u64, project: &str) -> Self {
        let mut random = Rng::with_seed(seed);
        let (id, cwd) = (uuid(&mut random), format!("/home/dev/code/{project}"));
        let now = Timestamp::UNIX_EPOCH + SignedDuration::from_hours(24 * 20_500 + random.i64(0..24 * 180));
        let path = home.join(match agent {
            Agent::Claude => format!(".claude/projects/{}/{id}.jsonl", cwd.replace('/', "-")),
            Agent::Codex => {
                format!(".codex/sessions/{}-{id}.jsonl", now.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S"))
            }
        });
        let totals = Totals { sessions: 1, ..Totals::default() };
        Self { id, path, agent, cwd, random, now, last_line: None, tokens: [0; 3], totals }
    }

    /// Writes whole turns until the file has at least `size` bytes.
    pub fn write(&mut self, size: usize) -> io::Result<()> {
        let mut text = String::new();
        if self.agent == Agent::Codex {
            let header = json!({"id": self.id, "cwd": self.cwd, "source": "cli", "base_instructions": {"text": self.prose(12_000.0)}});
            text = self.codex("session_meta", header);
        }
        while self.totals.prompts == 0 || text.len() < size {
            let prompt = self.prose(160.0);
            text += &self.prompt(&prompt);
            (0..self.random.u8(..18)).for_each(|_| text += &self.call());
            text += &self.reply();
        }
        self.save(&text)
    }

    pub fn save(&mut self, text: &str) -> io::Result<()> {
        self.totals.bytes = text.len() as u64;
        self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(&self.path, text)?;
        fs::File::open(&self.path)?.set_modified(self.now.try_into().map_err(io::Error::other)?)
    }

    pub fn prompt(&mut self, text: &str) -> String {
        self.totals.prompts += 1;
        match self.agent {
            Agent::Claude => self.claude("user", json!({"role": "user", "content": text}), Value::Null),
            Agent::Codex => {
                self.codex("turn_context", json!({"cwd": self.cwd, "model": "gpt-5-codex"}))
                    + &self.codex(
                        "response_item",
                        json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}),
                    )
                    + &self.codex("event_msg", json!({"type": "user_message", "message": text}))
            }
        }
    }

    pub fn reply(&mut self) -> String {
        let text = self.prose(500.0);
        match self.agent {
            Agent::Claude => self.claude_response(vec![json!({"type": "text", "text": text})], "end_turn"),
            Agent::Codex => {
                self.codex(
                    "response_item",
                    json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}),
                ) + &self.codex_token_count()
                    + &self.codex("event_msg", json!({"type": "task_complete", "last_agent_message": text}))
            }
        }
    }

    /// A tool call and its result.
    pub fn call(&mut self) -> String {
        self.totals.tool_calls += 1;
        let (id, file) = (uuid(&mut self.random), format!("{}/src/part{}.rs", self.cwd, self.random.u8(..80)));
        let (failed, command) = (self.random.u8(..14) == 0, format!("cargo test {file}"));
        if self.agent == Agent::Codex {
            let output = format!("Process exited with code {}\nOutput:\n{}", u8::from(failed), self.code(1500.0));
            let (reasoning, arguments) = (self.noise(1400), json!({"cmd": command}).to_string());
            return self
                .codex("response_item", json!({"type": "reasoning", "summary": [], "encrypted_content": reasoning}))
                + &self.codex(
                    "response_item",
                    json!({"type": "function_call", "name": "exec_command", "arguments": arguments, "call_id": id}),
                )
                + &self
                    .codex("response_item", json!({"type": "function_call_output", "call_id": id, "output": output}))
                + &self.codex_token_count();
        }
        // Claude Code keeps a second copy of each result, and the whole file that an edit changed.
        let (name, input, result, copy) = match self.random.u8(..100) {
            0..27 => {
                let text = self.code(2400.0);
                ("Read", json!({"file_path": file}), text.clone(), json!({"file": {"content": text}}))
            }
            27..49 => {
                let input = json!({"file_path": file, "old_string": self.code(200.0), "new_string": self.code(500.0)});
                (
                    "Edit",
                    input.clone(),
                    format!("Updated {file}"),
                    json!({"edit": input, "originalFile": self.code(4000.0)}),
                )
            }
            _ => {
                let text = self.code(500.0);
                (
                    "Bash",
                    json!({"command": command, "description": self.prose(30.0)}),
                    text.clone(),
                    json!({"stdout": text}),
                )
            }
        };
        let thinking = (self.random.u8(..3) == 0)
            .then(|| json!({"type": "thinking", "thinking": self.prose(300.0), "signature": self.noise(1200)}));
        let remark = self.random.bool().then(|| json!({"type": "text", "text": self.prose(110.0)}));
        let blocks = [thinking, remark, Some(json!({"type": "tool_use", "id": id, "name": name, "input": input}))];
        let result =
            json!({"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed && name == "Bash"});
        self.claude_response(blocks.into_iter().flatten().collect(), "tool_use")
            + &self.claude("user", json!({"role": "user", "content": [result]}), copy)
    }

    /// Claude Code's replacement of text in a file that held `before`.
    pub fn edit(&mut self, file: &str, old: &str, new: &str, before: &str) -> String {
        let input = json!({"file_path": format!("{}/{file}", self.cwd), "old_string": old, "new_string": new});
        let id = uuid(&mut self.random);
        let result =
            json!({"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": "Updated"}]});
        self.claude_response(vec![json!({"type": "tool_use", "id": id, "name": "Edit", "input": input})], "tool_use")
            + &self.claude("user", result, json!({"originalFile": before}))
    }

    /// A line for each block, each with the whole response's usage.
    fn claude_response(&mut self, blocks: Vec<Value>, stop: &str) -> String {
        let ([input, cached, output], id) = (self.add_tokens(), uuid(&mut self.random));
        let usage = json!({"input_tokens": input, "cache_read_input_tokens": cached, "cache_creation_input_tokens": input * 4, "output_tokens": output});
        let message = |block| json!({"id": id, "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [block], "stop_reason": stop, "usage": usage});
        blocks.into_iter().map(|block| self.claude("assistant", message(block), Value::Null)).collect()
    }

    fn claude(&mut self, kind: &str, message: Value, copy: Value) -> String {
        let (id, at) = (uuid(&mut self.random), self.tick());
        let parent = self.last_line.replace(id.clone());
        let line = json!({
            "type": kind, "uuid": id, "parentUuid": parent, "sessionId": self.id, "timestamp": at, "cwd": self.cwd, "gitBranch": "main",
            "isSidechain": false, "userType": "external", "version": "2.1.0", "message": message, "toolUseResult": copy,
        });
        format!("{line}\n")
    }

    fn codex_token_count(&mut self) -> String {
        let counts = |[input, cached, output]: [u64; 3]| json!({"input_tokens": input + cached, "cached_input_tokens": cached, "output_tokens": output});
        let info = json!({"last_token_usage": counts(self.add_tokens()), "total_token_usage": counts(self.tokens)});
        self.codex("event_msg", json!({"type": "token_count", "info": info}))
    }

    fn codex(&mut self, kind: &str, payload: Value) -> String {
        format!("{}\n", json!({"timestamp": self.tick(), "type": kind, "payload": payload}))
    }

    fn add_tokens(&mut self) -> [u64; 3] {
        let tokens = [1..900, 9_000..150_000, 20..1500].map(|range| self.random.u64(range));
        self.tokens.iter_mut().zip(tokens).for_each(|(total, more)| *total += more);
        self.totals.output_tokens += tokens[2];
        tokens
    }

    fn tick(&mut self) -> String {
        self.now += SignedDuration::from_millis(self.random.i64(20..4000));
        format!("{:.3}", self.now)
    }

    fn prose(&mut self, median: f64) -> String {
        format!("So {}", PROSE.sample(&mut self.random, median))
    }

    fn code(&mut self, median: f64) -> String {
        CODE.sample(&mut self.random, median)
    }

    fn noise(&mut self, length: usize) -> String {
        (0..length).map(|_| self.random.alphanumeric()).collect()
    }
}

fn uuid(random: &mut Rng) -> String {
    let hex = format!("{:032x}", random.u128(..));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
