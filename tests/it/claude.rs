//! What Claude Code's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, lines};
use crate::support::{Home, Views, write};
use crate::views::messages;

const MAIN: &str = "c1a0de00-0000-4000-8000-00000000000a";
const FORK: &str = "c1a0de00-0000-4000-8000-00000000000b";
const OLD: &str = "c1a0de00-0000-4000-8000-00000000000d";
const PROJECT: &str = ".claude/projects/-srv-kiln";

fn user(uuid: &str, content: impl Into<Value>) -> Value {
    json!({"type": "user", "uuid": uuid, "message": {"content": content.into()}})
}

fn synced_lines(log: &[Value]) -> Home {
    let home = Home::new();
    write(&home.join(format!("{PROJECT}/s.jsonl")), lines(log));
    home.sync();
    home
}

#[test]
fn sessions_have_their_parent_directory_and_title() {
    let home = fixtures::synced("claude");
    assert_eq!(
        home.rows("SELECT replace(id, 'c1a0de00-0000-4000-8000-00000000000', ''), substr(parent_id, 36), cwd, git_branch, title FROM sessions ORDER BY 1"),
        [
            "a|NULL|/srv/kiln|glaze|Kiln overshoot",
            "b|NULL|/srv/kiln|glaze|Slow ramp",
            "b7e1@a|a|/srv/kiln|glaze|Inspect the probe",
            "b7e1@c|c|/srv/kiln|glaze|Warmup",
            "d|NULL|/srv/kiln|glaze|Shelf count",
        ]
    );
    assert_eq!(
        home.rows(&format!("SELECT started_at, updated_at FROM sessions WHERE id = '{MAIN}'")),
        ["2026-03-02T08:00:01.000Z|2026-03-02T08:00:27.000Z"]
    );
}

#[test]
fn messages_have_the_role_of_their_author() {
    let home = fixtures::synced("claude");
    let messages = |id: &str| {
        home.rows(&format!("SELECT turn, role, model, text FROM messages WHERE session_id = '{id}' ORDER BY position"))
    };
    assert_eq!(
        messages(MAIN),
        [
            "1|user|NULL|Why does the kiln overshoot 1200 °C? 🔥",
            "1|thinking|claude-opus-4-5|The ramp may be too steep.",
            "1|assistant|claude-opus-4-5|Checking the controller.",
            "2|user|NULL|Check the thermocouple too",
            "2|assistant|claude-opus-4-5|The ramp ignores the soak time.",
            "3|command|NULL|/compact keep the ramp",
            "3|system|NULL|So far: the ramp is at fault.",
            "4|command|NULL|!git status",
            "4|system|NULL|<bash-stdout>clean</bash-stdout>",
            "5|user|NULL|Fix it like this\n[image/png, 12 bytes, a010f519]",
            "5|system|NULL|[Request interrupted by user for tool use]",
            "6|user|NULL|Try again",
            "6|assistant|NULL|API Error: 529 Overloaded",
        ]
    );
    assert_eq!(messages(&format!("b7e1@{MAIN}"))[0], "1|task|NULL|Read probe.rs");
    assert_eq!(messages(OLD)[1], "1|task|NULL|List shelves/");
}

#[test]
fn calls_pair_with_results_in_either_order() {
    assert_eq!(
        fixtures::synced("claude")
            .rows("SELECT name, kind, target, status, exit_code, result FROM tool_calls ORDER BY position"),
        [
            "Read|read|/srv/kiln/cone.rs|ok|NULL|fn ramp() {}\n[image/png, 12 bytes, a010f519]",
            "Bash|shell|cargo test ramp|error|101|Exit code 101\nramp failed",
            "Agent|agent|Inspect the probe|ok|NULL|The probe is fine.",
            "Edit|edit|/srv/kiln/cone.rs|denied|NULL|The user doesn't want to proceed with this tool use.",
            "Grep|search|soak|pending|NULL|NULL",
        ]
    );
}

#[test]
fn a_response_counts_once_with_its_final_output() {
    assert_eq!(
        fixtures::synced("claude").rows(&format!(
            "SELECT model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cache_write_1h_tokens, partial
             FROM usage WHERE session_id = '{MAIN}' ORDER BY at, model"
        )),
        [
            "claude-opus-4-5|5|83|1100|70|40|0",
            "claude-opus-4-5|5|21|1100|70|NULL|0",
            "claude-opus-4-5|5|30|1100|70|NULL|0",
            "claude-advisor|600|9|NULL|NULL|NULL|0",
            "claude-opus-4-5|5|2|1100|70|NULL|1",
        ]
    );
}

#[test]
fn a_fork_inherits_what_it_copied() {
    let home = fixtures::synced("claude");
    let own = |view, what| home.rows(&format!("SELECT {what} FROM {view} WHERE session_id = '{FORK}'"));
    assert_eq!(own("messages", "text"), ["Now try a slower ramp", "Slower it is."]);
    assert_eq!(own("usage", "output_tokens"), ["11"]);
    assert_eq!(own("all_tool_calls", "inherited"), ["1"; 3]);
}

#[test]
fn turn_endings_come_from_the_log() {
    let home = fixtures::synced("claude");
    assert_eq!(
        fixtures::endings(&home, MAIN),
        ["next_prompt", "completed", "next_prompt", "next_prompt", "interrupted", "failed"]
    );
}

#[test]
fn injected_lines_are_not_prompts() {
    let openings = [
        "<local-command-stdout>",
        "<bash-stderr>",
        "<task-notification>",
        "<teammate-message id=1>",
        "Stop hook feedback:",
        "<system-reminder>a</system-reminder> <ide_selection>b</ide_selection>",
    ];
    let mut log: Vec<Value> = openings.iter().map(|text| user(text, *text)).collect();
    for (field, value) in
        [("isMeta", json!(true)), ("origin", json!({"kind": "peer"})), ("promptSource", json!("system"))]
    {
        let mut line = user(field, "looks typed");
        line[field] = value;
        log.push(line);
    }
    log.push(user("typed", "What does <task-notification> mean?"));
    let roles = synced_lines(&log).rows("SELECT role, count(*) FROM messages GROUP BY 1");
    assert_eq!(roles, ["system|9", "user|1"]);
}

#[test]
fn a_field_of_an_unexpected_type_does_not_affect_the_others() {
    let home = synced_lines(&[json!({
        "type": "assistant", "uuid": "a", "timestamp": "today", "cwd": {"path": "/"}, "isMeta": [],
        "message": {"id": "m", "model": 5, "content": [3, {"type": "text", "text": "Still here"}],
                    "usage": {"input_tokens": "many", "output_tokens": 8, "iterations": {}}},
    })]);
    assert_eq!(home.rows("SELECT at, model, text FROM messages"), ["NULL|NULL|Still here"]);
    assert_eq!(home.rows("SELECT input_tokens, output_tokens FROM usage"), ["NULL|8"]);
}

#[test]
fn tools_that_the_api_ran_have_results() {
    let search = |id: &str, content: Value| {
        json!({"type": "assistant", "uuid": id, "message": {"content": [
            {"type": "server_tool_use", "id": id, "name": "web_search", "input": {"query": "cone 6"}},
            {"type": "web_search_tool_result", "tool_use_id": id, "content": content},
        ]}})
    };
    let home = synced_lines(&[
        search("a", json!([{"title": "Cones", "url": "https://example.com", "encrypted_content": "eHl6"}])),
        search("b", json!({"error_code": "max_uses_exceeded"})),
    ]);
    assert_eq!(
        home.rows("SELECT kind, target, status, result FROM tool_calls ORDER BY position"),
        ["web|cone 6|ok|Cones\nhttps://example.com", "web|cone 6|error|max_uses_exceeded"]
    );
}

#[test]
fn only_transcripts_are_read() {
    let home = Home::new();
    let task = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".config" }.to_owned()
        + "/Claude/local-agent-mode-sessions/account/team/local_1";
    for (index, path) in [
        format!("{PROJECT}/s/subagents/workflows/run/agent-flow.jsonl"),
        format!("{task}/.claude/projects/-work/desktop.jsonl"),
        format!("{task}/outputs/data.jsonl"),
        format!("{task}/audit.jsonl"),
        format!("{PROJECT}/s/subagents/workflows/run/journal.jsonl"),
        format!("{PROJECT}/s/workflows/steps.jsonl"),
        format!("{PROJECT}/memory/notes.jsonl"),
        format!("{PROJECT}/s.orphaned-1.jsonl"),
        format!("{PROJECT}/s.jsonl.superseded-1"),
        ".claude/history.jsonl".to_owned(),
    ]
    .iter()
    .enumerate()
    {
        write(&home.join(path), lines(&[user(&index.to_string(), "hello")]));
    }
    write(
        &home.join(format!("{PROJECT}/titles.jsonl")),
        lines(&[json!({"type": "ai-title", "aiTitle": "No session"})]),
    );
    home.sync();
    assert_eq!(home.rows("SELECT id FROM sessions ORDER BY 1"), ["desktop", "flow@s"]);
    assert_eq!(home.rows("SELECT count(*) FROM messages"), ["2"]);
}

#[test]
fn an_image_does_not_change_the_role_of_the_text() {
    let text = |text: &str| json!({"type": "text", "text": text});
    let picture = json!({"type": "image", "source": {"type": "file", "file_id": "f1"}});
    let context = text("<ide_opened_file>kiln.rs</ide_opened_file>");
    let home = synced_lines(&[
        user("1", json!([picture, text("<command-name>/glaze</command-name>")])),
        user("2", json!([picture, context, text("Why the crack?")])),
        user("3", json!([context, picture])),
        user("4", json!([picture, text("<task-notification>done</task-notification>")])),
    ]);
    assert_eq!(
        home.rows("SELECT role, text FROM messages ORDER BY position"),
        [
            "command|/glaze\n[image]",
            "user|Why the crack?\n[image]",
            "user|[image]",
            "system|<task-notification>done</task-notification>\n[image]",
        ]
    );
}

#[test]
fn a_file_with_only_a_tool_result_makes_a_session() {
    let result = json!([{"type": "tool_result", "tool_use_id": "t", "content": "late"}]);
    assert_eq!(synced_lines(&[user("1", result)]).rows("SELECT id FROM sessions"), ["s"]);
}

#[test]
fn a_microcompaction_is_a_system_message() {
    let compaction = json!({"type": "system", "subtype": "microcompact_boundary", "uuid": "2"});
    let home = synced_lines(&[user("1", "Fire it"), compaction]);
    assert_eq!(messages(&home, "s"), ["user|Fire it", "system|[context compacted]"]);
}

#[test]
fn a_line_without_a_session_id_counts_as_damaged() {
    let home = Home::new();
    write(&home.join(format!("{PROJECT}/agent-a1.jsonl")), lines(&[user("1", "Whose?")]));
    assert_eq!(home.sync()["damaged_lines"], 1);
}

#[test]
fn a_compactions_requests_count_for_their_session_and_their_file_is_restored() {
    let link = |uuid: &str, parent: Option<&str>, attachment: Value| json!({"type": "attachment", "uuid": uuid, "parentUuid": parent, "attachment": attachment});
    let sent = |uuid, model: &str| link(uuid, None, json!({"type": "model_call", "sent": {"model": model}}));
    let came = |uuid, parent, input: u32| {
        let usage = json!({"input_tokens": input, "output_tokens": 9});
        link(uuid, Some(parent), json!({"type": "model_call", "came": {"requestId": "same", "usage": usage}}))
    };
    let mut prompt = user("b", "Summarise the chat");
    prompt["parentUuid"] = "a".into();
    let path = format!("{PROJECT}/s/subagents/model-calls/calls.jsonl.record");
    let log = [sent("a", "opus"), prompt, sent("c", "haiku"), came("d", "c", 20), came("e", "b", 300)];
    let home = fixtures::synced_by_line(&path, &log);
    write(&home.join(format!("{PROJECT}/s.jsonl")), lines(&[user("u", "Fire it")]));
    home.sync();
    assert_eq!(home.rows("SELECT session_id, model, input_tokens FROM usage ORDER BY 3"), ["s|haiku|20", "s|opus|300"]);
    assert_eq!(home.rows("SELECT text FROM messages"), ["Fire it"]);
    assert!(home.value("SELECT path FROM sessions").ends_with("/s.jsonl"));

    std::fs::remove_dir_all(home.join(PROJECT)).unwrap();
    home.output(&["restore", "s"]);
    assert_eq!(std::fs::read_to_string(home.join(path)).unwrap(), lines(&log));
}

#[test]
fn bookkeeping_lines_are_not_reported_as_unknown() {
    let log = ["api-request-route", "call-started", "tools-used"].map(|kind| json!({"type": kind}));
    assert_eq!(synced_lines(&log).json(&["status"])["unknown_lines"], 0);
}
