//! Proxies give every response one id, and local models call every tool call `call_0`.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Home, Views, append, write};

/// A transcript whose lines each get the next second as their time.
struct Log {
    path: &'static str,
    second: u32,
    lines: Vec<String>,
}

impl Log {
    fn new(path: &'static str, second: u32) -> Self {
        Self { path, second, lines: Vec::new() }
    }

    fn add(&mut self, mut line: Value) -> &mut Self {
        self.second += 1;
        line["timestamp"] = format!("2026-03-02T09:{:02}:{:02}.000Z", self.second / 60, self.second % 60).into();
        line["uuid"] = format!("line-{}", self.second).into();
        self.lines.push(format!("{line}\n"));
        self
    }

    fn user(&mut self, content: Value) -> &mut Self {
        self.add(json!({"type": "user", "message": {"content": content}}))
    }

    /// A response of two lines, the first with a provisional count.
    fn response(&mut self, block: Value, input: u32, output: u32) -> &mut Self {
        let thinking = json!({"type": "thinking", "thinking": "Hm."});
        for (block, output, stop) in [(thinking, 1, None), (block, output, Some("end_turn"))] {
            let usage = json!({"input_tokens": input, "output_tokens": output});
            let message =
                json!({"id": "msg_proxy", "model": "m", "content": [block], "stop_reason": stop, "usage": usage});
            self.add(json!({"type": "assistant", "message": message}));
        }
        self
    }

    /// A prompt, three calls with one id, and a reply. Its output is 100 tokens.
    fn claude_turn(&mut self, input: impl Fn(u32) -> u32) -> &mut Self {
        self.user("go".into());
        for n in 1..4 {
            let call = json!({"type": "tool_use", "id": "call_0", "name": "Bash", "input": {"command": "make"}});
            self.response(call, input(n), 10 * n);
            self.user(json!([{"type": "tool_result", "tool_use_id": "call_0", "content": format!("run {n}")}]));
        }
        self.response(json!({"type": "text", "text": "done"}), input(4), 40)
    }

    fn write(&self, home: &Home) {
        append(&home.join(self.path), self.lines.concat());
    }
}

const FIRST: &str = ".claude/projects/p/a.jsonl";
const SECOND: &str = ".claude/projects/p/b.jsonl";
const RESULTS: &str = "SELECT result FROM tool_calls ORDER BY session_id, position";
const TOKENS: &str = "SELECT count(*), sum(output_tokens) FROM usage";

#[test]
fn each_call_and_response_counts_once_however_the_lines_arrive() {
    // Some proxies report no input tokens.
    for (step, by_line) in [(100, false), (100, true), (0, false), (0, true)] {
        let home = Home::new();
        for (path, start) in [(FIRST, 0), (SECOND, 100)] {
            let mut log = Log::new(path, start);
            log.claude_turn(|n| step * (n + start));
            for lines in log.lines.chunks(if by_line { 1 } else { usize::MAX }) {
                append(&home.join(path), lines.concat());
                home.sync();
            }
        }
        assert_eq!(home.rows(RESULTS), ["run 1", "run 2", "run 3"].repeat(2), "{step} {by_line}");
        assert_eq!(home.value(TOKENS), "8|200", "{step} {by_line}");
        let events = home.json_lines(&["feed", "--kind", "tool_call,usage"]);
        assert_eq!(events.iter().map(|event| event["id"].to_string()).collect::<HashSet<_>>().len(), 14);

        let journal = home.journal_length();
        home.output(&["sync", "--full"]);
        assert_eq!(home.journal_length(), journal);
    }
}

#[test]
fn a_forks_copies_still_count_once() {
    let (home, mut log) = (Home::new(), Log::new(FIRST, 0));
    log.claude_turn(|n| 100 * n).write(&home);
    log.path = SECOND;
    log.claude_turn(|n| 1000 * n).write(&home);
    home.sync();
    assert_eq!(home.rows(RESULTS).len(), 6);
    assert_eq!(home.value(TOKENS), "8|200");
}

#[test]
fn a_session_stored_with_merged_records_is_repaired_and_keeps_its_keys() {
    let home = Home::new();
    Log::new(FIRST, 0).claude_turn(|n| 100 * n).write(&home);
    home.sync();
    let first_keys =
        "SELECT (SELECT key FROM responses ORDER BY at), (SELECT key FROM steps WHERE kind NOT NULL ORDER BY at)";
    let (contents, keys) = (home.contents(), home.value(first_keys));
    // An earlier parser kept the first call, and gave the first response the counts of the largest.
    home.tamper(
        "UPDATE responses SET (input, output, digest, start) = (SELECT input, output, digest, start FROM responses ORDER BY at DESC);
         DELETE FROM responses WHERE at > (SELECT min(at) FROM responses);
         UPDATE steps SET key = id, withdrawn = 2 WHERE result IN ('run 2', 'run 3');
         UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!(home.rows(RESULTS), ["run 1", "run 2", "run 3"]);
    assert_eq!(home.rows("SELECT * FROM usage ORDER BY at"), contents[contents.len() - 4..]);
    assert_eq!(home.value(first_keys), keys);
}

#[test]
fn every_agent_keeps_calls_that_share_an_id_in_turn_or_at_once() {
    type Lines = fn(&[u32]) -> Vec<Value>;
    fn input(n: u32) -> Value {
        json!({"command": format!("echo {n}")})
    }
    let codex: Lines = |batch| {
        let item = |payload| json!({"type": "response_item", "payload": payload});
        let call = |&n| {
            item(
                json!({"type": "function_call", "call_id": "call_0", "name": "shell", "arguments": input(n).to_string()}),
            )
        };
        let result =
            |n: &u32| item(json!({"type": "function_call_output", "call_id": "call_0", "output": n.to_string()}));
        batch.iter().map(call).chain(batch.iter().map(result)).collect()
    };
    let copilot: Lines = |batch| {
        let requests: Vec<_> =
            batch.iter().map(|&n| json!({"toolCallId": "call_0", "name": "bash", "arguments": input(n)})).collect();
        let run = |&n: &u32| {
            [
                json!({"type": "tool.execution_start", "data": {"toolCallId": "call_0", "toolName": "bash", "arguments": input(n)}}),
                json!({"type": "tool.execution_complete", "data": {"toolCallId": "call_0", "success": true, "result": {"content": n.to_string()}}}),
            ]
        };
        [json!({"type": "assistant.message", "data": {"toolRequests": requests}})]
            .into_iter()
            .chain(batch.iter().flat_map(run))
            .collect()
    };
    let qwen: Lines = |batch| {
        let calls: Vec<_> = batch
            .iter()
            .map(|&n| json!({"functionCall": {"id": "call_0", "name": "run_shell_command", "args": input(n)}}))
            .collect();
        let results: Vec<_> = batch
            .iter()
            .map(|n| json!({"functionResponse": {"id": "call_0", "response": {"output": n.to_string()}}}))
            .collect();
        vec![
            json!({"type": "assistant", "message": {"parts": calls}}),
            json!({"type": "tool_result", "message": {"parts": results}}),
        ]
    };
    let gemini: Lines = |batch| {
        let call = |&n: &u32| {
            let result = json!([{"functionResponse": {"id": "call_0", "response": {"output": n.to_string()}}}]);
            json!({"id": "call_0", "name": "run_shell_command", "args": input(n), "status": "success", "result": result})
        };
        vec![
            json!({"id": format!("m{}", batch[0]), "type": "gemini", "toolCalls": Vec::from_iter(batch.iter().map(call))}),
        ]
    };
    for (path, lines) in [
        (".codex/sessions/2026/03/02/rollout-2026-03-02T09-00-00-019cadc0-0000-7000-8000-000000000001.jsonl", codex),
        (".copilot/session-state/s/events.jsonl", copilot),
        (".qwen/projects/p/chats/019cadc0-0000-7000-8000-000000000001.jsonl", qwen),
        (".gemini/tmp/p/chats/session-s.jsonl", gemini),
    ] {
        let (home, mut log) = (Home::new(), Log::new(path, 0));
        for line in [&[1][..], &[2], &[3, 4]].into_iter().flat_map(lines) {
            log.add(line);
        }
        log.write(&home);
        home.sync();
        let pairs = home.rows("SELECT target, result FROM tool_calls ORDER BY position");
        assert_eq!(pairs, ["echo 1|1", "echo 2|2", "echo 3|3", "echo 4|4"], "{path}");
    }
}

#[test]
fn a_running_total_that_codex_repeats_late_counts_once() {
    let home = Home::new();
    let mut log = Log::new(
        ".codex/sessions/2026/03/02/rollout-2026-03-02T09-00-00-019cadc0-0000-7000-8000-000000000001.jsonl",
        0,
    );
    for n in [1, 2, 1, 2, 4, 3, 1, 4] {
        let counts = |n: u32| json!({"input_tokens": 100 * n, "output_tokens": 10 * n});
        let info = json!({"total_token_usage": counts(n), "last_token_usage": counts(1)});
        log.add(json!({"type": "event_msg", "payload": {"type": "token_count", "info": info}}));
    }
    log.write(&home);
    home.sync();
    assert_eq!(home.value(TOKENS), "4|40");
}

fn call(id: &str, command: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}})
}

fn result(id: &str, text: &str) -> Value {
    json!([{"type": "tool_result", "tool_use_id": id, "content": text}])
}

#[test]
fn a_call_without_a_result_does_not_take_the_next_ones() {
    let (home, mut log) = (Home::new(), Log::new(FIRST, 0));
    log.user("go".into()).response(call("call_0", "one"), 100, 1).user("again".into());
    log.response(call("call_0", "two"), 200, 1).user("queued".into()).user(result("call_0", "2")).write(&home);
    home.sync();
    assert_eq!(home.rows("SELECT target, result FROM tool_calls ORDER BY position"), ["one|NULL", "two|2"]);
}

#[test]
fn a_unique_id_is_one_record_whatever_its_times_and_provisional_counts() {
    const ID: &str = "toolu_0123456789abcdefgh";
    let (home, mut log) = (Home::new(), Log::new(FIRST, 0));
    for (input, stop) in [(90, None), (100, Some("tool_use"))] {
        let usage = json!({"input_tokens": input, "output_tokens": input});
        let message = json!({"id": "msg_1", "content": [call(ID, "make")], "stop_reason": stop, "usage": usage});
        log.add(json!({"type": "assistant", "requestId": "req_1", "message": message})).user(result(ID, "ok"));
    }
    log.write(&home);
    home.sync();
    assert_eq!((home.rows(RESULTS), home.value(TOKENS)), (vec!["ok".to_owned()], "1|100".to_owned()));
}

/// `tests/formats/1-repeated-ids.db` is what the first release made of these files. It merged their records.
#[test]
fn an_archive_of_the_first_release_is_repaired_to_equal_a_fresh_import() {
    let (upgraded, fresh) = (Home::new(), Home::new());
    write(&upgraded.database(), include_bytes!("../formats/1-repeated-ids.db"));
    upgraded.sync();
    for id in upgraded.rows("SELECT id FROM sessions") {
        for file in upgraded.json(&["restore", &id, "--to", "out"])["files"].as_array().unwrap() {
            let path = file["path"].as_str().unwrap();
            write(&fresh.join(&path[path.rfind("/.c").unwrap() + 1..]), std::fs::read(path).unwrap());
        }
    }
    fresh.sync();
    let calls = "SELECT session_id, turn, target, result FROM tool_calls ORDER BY session_id, position";
    assert_eq!(fresh.rows(calls).len(), 7);
    for sql in [calls, "SELECT * FROM usage ORDER BY at"] {
        assert_eq!(upgraded.rows(sql), fresh.rows(sql));
    }
}
