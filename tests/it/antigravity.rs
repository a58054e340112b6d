//! What Antigravity's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, lines};
use crate::support::{Home, Views, write};

const MAIN: &str = "a9000000-0000-4000-8000-00000000000a";
const CHILD: &str = "a9000000-0000-4000-8000-00000000000b";
const ROOT: &str = ".gemini/antigravity-cli";

fn log(id: &str, name: &str) -> String {
    format!("{ROOT}/brain/{id}/.system_generated/logs/{name}.jsonl")
}

fn step(index: u32, source: &str, kind: &str, content: &str) -> Value {
    let at = format!("2026-03-02T08:00:{index:02}Z");
    json!({"step_index": index, "source": source, "type": kind, "status": "DONE", "created_at": at, "content": content})
}

fn prompt(index: u32, text: &str) -> Value {
    step(index, "USER_EXPLICIT", "USER_INPUT", &format!("<USER_REQUEST>{text}</USER_REQUEST>"))
}

fn reply(index: u32, text: &str) -> Value {
    step(index, "MODEL", "PLANNER_RESPONSE", text)
}

fn with(mut step: Value, field: &str, value: impl Into<Value>) -> Value {
    step[field] = value.into();
    step
}

#[test]
fn session_metadata_comes_from_several_files() {
    assert_eq!(
        fixtures::synced("antigravity").rows("SELECT id, parent_id, cwd, title FROM sessions ORDER BY 1"),
        [format!("{MAIN}|NULL|/srv/harbour|Tide Table Offset"), format!("{CHILD}|{MAIN}|/srv/tide gauge|Gauge check")]
    );
}

#[test]
fn the_two_logs_are_one_conversation_and_an_undo_withdraws_steps() {
    let home = fixtures::synced("antigravity");
    assert_eq!(
        home.rows("SELECT role, model, withdrawn, text FROM all_messages ORDER BY session_id, position"),
        [
            "user|NULL|0|Why is the tide table off? Marée 🌊",
            "thinking|Gemini 3.5 Flash (High)|0|Perhaps the datum.",
            "assistant|Gemini 3.5 Flash (High)|0|The datum is from 1983, and the gauge has sunk since.",
            "user|NULL|1|Delete the table",
            "user|NULL|0|Have the gauge checked",
            "assistant|Gemini 3.5 Flash (High)|0|It is being checked.",
            "task|NULL|0|Check the gauge",
            "assistant|gemini-3.5-flash|0|It has sunk 4 cm.",
        ]
    );
    assert_eq!(fixtures::endings(&home, MAIN), ["completed", "next_prompt", "completed"]);
}

#[test]
fn calls_pair_with_results_by_index_in_either_log() {
    for unread in ["transcript", "transcript_full"] {
        let home = fixtures::installed("antigravity");
        write(&home.join(log(MAIN, unread)), "");
        home.sync();
        assert_eq!(
            home.rows("SELECT kind, target, status, exit_code, withdrawn, substr(result, 1, 18) FROM all_tool_calls ORDER BY position"),
            [
                "shell|tides --check|error|4|0|The command failed",
                "read|/srv/harbour/notes|ok|NULL|0|The daemon exited ",
                "search|/root|error|NULL|0|That folder is off",
                "shell|rm table|ok|0|1|The command comple",
                "agent|Surveyor|ok|NULL|0|Created the follow",
            ]
        );
        assert_eq!(
            home.rows("SELECT input FROM tool_calls WHERE kind = 'shell'"),
            [r#"{"CommandLine":"tides --check","Cwd":"/srv/harbour","WaitMsBeforeAsync":500}"#]
        );
    }
}

#[test]
fn tokens_come_from_the_log_or_the_database_but_never_both() {
    assert_eq!(
        fixtures::synced("antigravity").rows("SELECT substr(session_id, 36), model, input_tokens, output_tokens, cache_read_tokens FROM usage ORDER BY at"),
        ["a|gemini-3.5-flash|800|60|0", "a|gemini-3.5-flash|150|25|700", "b|gemini-3.5-flash|210|12|90"]
    );
}

#[test]
fn the_full_log_wins_when_it_comes_later() {
    let home = Home::new();
    write(&home.join(log(MAIN, "transcript")), lines(&[prompt(0, "Go"), reply(1, "Long<truncated 7 bytes>")]));
    home.sync();
    write(&home.join(log(MAIN, "transcript_full")), lines(&[prompt(0, "Go"), reply(1, "Long answer")]));
    home.sync();
    assert_eq!(home.rows("SELECT text FROM messages ORDER BY position"), ["Go", "Long answer"]);
    assert_eq!(home.rows("SELECT count(*) FROM usage"), ["0"]);
}

#[test]
fn logs_that_were_emptied_at_different_times_are_merged() {
    let steps = [prompt(0, "a"), reply(1, "b"), prompt(2, "c"), reply(3, "d"), prompt(4, "e")];
    let home = Home::new();
    write(&home.join(log(MAIN, "transcript_full")), lines(&steps[..2]));
    home.sync();
    write(&home.join(log(MAIN, "transcript_full")), lines(&steps[3..]));
    write(&home.join(log(MAIN, "transcript")), lines(&steps[1..]));
    home.sync();
    assert_eq!(home.rows("SELECT text FROM messages ORDER BY position"), ["a", "b", "c", "d", "e"]);
}

#[test]
fn repeated_steps_are_stored_once() {
    let with_tokens = |index, text| with(reply(index, text), "output_tokens", 5);
    let steps = [prompt(0, "a"), with_tokens(1, "b"), prompt(2, "c"), with_tokens(3, "d")];
    let log_lines =
        [lines(&steps), lines(&steps[..2]), lines(&[with(prompt(2, "e"), "created_at", "2026-03-02T09:00:00Z")])];
    for at_once in [true, false] {
        let home = Home::new();
        for end in if at_once { 3..=3 } else { 1..=3 } {
            write(&home.join(log(MAIN, "transcript")), log_lines[..end].concat());
            home.sync();
        }
        assert_eq!(home.rows("SELECT text FROM messages ORDER BY position"), ["a", "b", "e"]);
        assert_eq!(home.rows("SELECT sum(output_tokens) FROM usage"), ["10"]);
    }
}

#[test]
fn a_background_command_gets_its_outcome_later() {
    let home = Home::new();
    let mut steps = vec![
        with(reply(1, ""), "tool_calls", json!([{"name": "run_command", "args": {"CommandLine": "survey"}}])),
        with(step(2, "MODEL", "GENERIC", "Running in the background."), "status", "RUNNING"),
    ];
    write(&home.join(log(MAIN, "transcript_full")), lines(&steps));
    home.sync();
    assert_eq!(home.rows("SELECT status FROM tool_calls"), ["unknown"]);

    steps.push(step(
        5,
        "SYSTEM",
        "SYSTEM_MESSAGE",
        &format!("Task {MAIN}/task-2 finished:\nThe command exited with code 6"),
    ));
    write(&home.join(log(MAIN, "transcript_full")), lines(&steps));
    home.sync();
    assert_eq!(home.rows("SELECT status, exit_code FROM tool_calls"), ["error|6"]);
}

#[test]
fn companion_files_give_titles_directories_and_parents() {
    let home = Home::new();
    for id in [MAIN, CHILD] {
        write(&home.join(log(id, "transcript")), lines(&[prompt(0, "Go")]));
    }
    write(
        &home.join(format!("{ROOT}/history.jsonl")),
        lines(&[json!({"conversationId": MAIN, "workspace": "/srv/a"})]),
    );
    write(&home.join(format!("{ROOT}/cache/last_conversations.json")), json!({"/srv/b": CHILD}).to_string());
    write(&home.join(format!("{ROOT}/annotations/{MAIN}.pbtxt")), r#"title: "The \"big\" one" seen: true"#);
    write(&home.join(format!("{ROOT}/brain/{MAIN}/.system_generated/subagents/{CHILD}.json")), "{}");
    for slices in ["logs/chunks", "worktrees/copy"] {
        write(&home.join(log(MAIN, "transcript").replace("logs", slices)), lines(&[prompt(7, "Not read")]));
    }
    home.sync();
    assert_eq!(
        home.rows("SELECT substr(parent_id, 36), cwd, title FROM sessions ORDER BY id"),
        ["NULL|/srv/a|The \"big\" one", "a|/srv/b|Go"]
    );
    assert_eq!(home.rows("SELECT text FROM messages"), ["Go"; 2]);
}

#[test]
fn any_checkpoint_but_the_first_is_a_compaction() {
    let home = Home::new();
    let checkpoint = |index, text| step(index, "SYSTEM", "CHECKPOINT", text);
    let steps = [prompt(0, "Go"), checkpoint(1, "{{ CHECKPOINT 0 }}"), checkpoint(2, "So far: tides.")];
    write(&home.join(log(MAIN, "transcript")), lines(&steps));
    home.sync();
    assert_eq!(home.rows("SELECT role, text FROM messages ORDER BY position"), ["user|Go", "system|So far: tides."]);
}
