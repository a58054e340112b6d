//! What Codex's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, lines, synced_by_line};
use crate::support::{Home, Views, write};

const MAIN: &str = "019cad8f-ac00-7000-8000-000000000001";
const SUBAGENT: &str = "019cad97-4d20-7000-8000-000000000002";
const LEGACY: &str = "ba4e0000-0000-4000-8000-000000000003";

fn line(second: u32, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("2026-03-02T08:00:{second:02}.000Z"), "type": kind, "payload": payload})
}

fn header() -> Value {
    line(0, "session_meta", json!({"id": MAIN}))
}

fn message(second: u32, role: &str, text: &str) -> Value {
    line(second, "response_item", json!({"type": "message", "role": role, "content": [{"text": text}]}))
}

fn counts(input: u32) -> Value {
    json!({"input_tokens": input, "cached_input_tokens": 0, "output_tokens": input / 10})
}

fn token_count(second: u32, total: u32, last: u32) -> Value {
    let info = json!({"total_token_usage": counts(total), "last_token_usage": counts(last)});
    line(second, "event_msg", json!({"type": "token_count", "info": info}))
}

fn rollout(suffix: &str) -> String {
    format!(".codex/sessions/2026/03/02/rollout-2026-03-02T09-00-00-{MAIN}{suffix}")
}

fn synced_lines(log: &[Value]) -> Home {
    let home = Home::new();
    write(&home.join(rollout(".jsonl")), lines(log));
    home.sync();
    home
}

#[test]
fn sessions_have_their_parent_directory_and_title() {
    assert_eq!(
        fixtures::synced("codex").rows("SELECT id, parent_id, cwd, git_branch, title FROM sessions ORDER BY 1"),
        [
            format!("{MAIN}|NULL|/srv/loom|weft|Weft snag"),
            format!("{SUBAGENT}|{MAIN}|/srv/loom|NULL|Measure the reed"),
            format!("{LEGACY}|NULL|/srv/spindle|main|again"),
        ]
    );
}

#[test]
fn messages_come_from_response_items_and_an_undo_withdraws_them() {
    let home = fixtures::synced("codex");
    assert_eq!(
        home.rows(&format!(
            "SELECT role, model, withdrawn, text FROM all_messages WHERE session_id = '{MAIN}' ORDER BY position"
        )),
        [
            "system|NULL|0|Sandbox: workspace.",
            "system|NULL|0|<environment_context><cwd>/srv/loom</cwd></environment_context>",
            "user|NULL|0|Why does the weft snag? Ça coince 🧵",
            "thinking|gpt-5.4|0|Tension, perhaps.",
            "assistant|gpt-5.4|0|The tension is too high.",
            "command|NULL|0|!ls\nExit code: 0",
            "user|NULL|1|Cut the warp",
            "assistant|gpt-5.5|1|Cutting.",
            "system|NULL|0|[context compacted]",
            "user|NULL|0|[image/png, 12 bytes, a010f519]\nLoosen it",
        ]
    );
    assert_eq!(fixtures::endings(&home, MAIN), ["completed", "next_prompt", "interrupted", "failed"]);
}

#[test]
fn call_status_comes_from_the_output_header() {
    assert_eq!(
        fixtures::synced("codex")
            .rows("SELECT name, kind, target, status, exit_code FROM tool_calls ORDER BY session_id, position"),
        [
            "exec_command|shell|just weave|error|3",
            "exec_command|shell|cat log|ok|0",
            "web_search|web|weft tension|ok|NULL",
            "apply_patch|edit|loom.toml|error|NULL",
            "mcp__yarn__stock|other|NULL|pending|NULL",
            "shell|shell|make yarn|error|2",
        ]
    );
}

#[test]
fn without_an_exit_code_the_status_comes_from_the_first_line() {
    let cases = [
        (json!("Exit code: 1\nWall time: 0 seconds\nOutput:\n"), "error"),
        (json!("Process running with session ID 4\nOutput:\nerror: slow"), "ok"),
        (json!([{"text": "Script failed\nOutput:\n"}, {"text": "thrown"}]), "error"),
        (json!([{"text": "Script completed\nOutput:\n"}, {"text": "Exit code: 1"}]), "ok"),
        (json!("write_stdin failed: closed"), "error"),
        (json!("collab spawn failed: too many"), "error"),
        (json!("failed to parse arguments"), "error"),
        (json!("Wall time: 2.0 seconds\naborted by user"), "cancelled"),
        (json!("patch rejected by user"), "denied"),
        (json!("Two tests failed last week"), "ok"),
    ];
    let mut log = vec![header()];
    for (id, (output, _)) in cases.iter().enumerate() {
        let id = id.to_string();
        log.push(line(1, "response_item", json!({"type": "function_call", "name": "x", "call_id": id})));
        log.push(line(1, "response_item", json!({"type": "function_call_output", "call_id": id, "output": output})));
    }
    let statuses = synced_lines(&log).rows("SELECT status FROM tool_calls ORDER BY position");
    assert_eq!(statuses, cases.map(|(_, status)| status));
}

#[test]
fn a_script_that_runs_one_command_has_it_as_its_target() {
    let script = |id: &str, input: &str| {
        line(1, "response_item", json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": input}))
    };
    let one = r#"text(await tools.exec_command({cmd: "echo \"hi\""}));"#;
    let home = synced_lines(&[header(), script("a", one), script("b", &one.repeat(2))]);
    assert_eq!(home.rows("SELECT target FROM tool_calls ORDER BY position"), [r#"echo "hi""#, &one.repeat(2)]);
}

#[test]
fn input_excludes_cached_tokens_repeated_reports_and_copied_history() {
    assert_eq!(
        fixtures::synced("codex").rows("SELECT substr(session_id, 36), model, input_tokens, cache_read_tokens, output_tokens FROM usage ORDER BY at"),
        ["1|gpt-5.4|600|400|50", "1|gpt-5.4|200|1000|20", "1|gpt-5.5|300|0|7", "2|gpt-5.4-mini|300|1200|4"]
    );
}

#[test]
fn a_subagents_copy_of_its_parent_is_inherited() {
    let home = fixtures::synced("codex");
    let of = |view, what| home.rows(&format!("SELECT {what} FROM {view} WHERE session_id = '{SUBAGENT}'"));
    assert_eq!(of("messages", "role, text"), ["task|Measure the reed", "assistant|Twelve dents."]);
    assert_eq!(of("all_tool_calls", "inherited"), ["1"; 2]);
}

#[test]
fn a_pause_ends_a_forks_copy() {
    let home = synced_lines(&[
        line(0, "session_meta", json!({"id": MAIN, "forked_from_id": LEGACY, "source": "cli"})),
        message(0, "user", "copied"),
        token_count(1, 100, 100),
        message(3, "user", "own"),
        token_count(3, 150, 50),
    ]);
    assert_eq!(home.rows("SELECT text, inherited FROM all_messages ORDER BY position"), ["copied|1", "own|0"]);
    assert_eq!(home.rows("SELECT parent_id, input_tokens FROM sessions, usage"), ["NULL|50"]);
}

#[test]
fn a_continuation_file_joins_its_thread_without_its_repeated_token_count() {
    let home = Home::new();
    write(&home.join(rollout(".jsonl")), lines(&[header(), message(1, "user", "more"), token_count(2, 100, 100)]));
    write(
        &home.join(rollout(&format!("_{SUBAGENT}.jsonl"))),
        lines(&[
            line(10, "session_meta", json!({"id": MAIN, "forked_from_id": LEGACY, "history_base": {}})),
            token_count(10, 300, 200),
            message(10, "user", "more"),
            token_count(11, 340, 40),
        ]),
    );
    home.sync();
    assert_eq!(home.rows("SELECT session_id, count(*) FROM messages GROUP BY 1"), [format!("{MAIN}|2")]);
    assert_eq!(home.rows("SELECT input_tokens FROM usage ORDER BY at"), ["100", "40"]);
}

#[test]
fn usage_records_replace_token_events() {
    let record =
        |second, id: &str, usage| line(second, "token_usage_record", json!({"response_id": id, "usage": usage}));
    let written =
        json!({"input_tokens": 90, "cached_input_tokens": 20, "cache_write_input_tokens": 30, "output_tokens": 1});
    let home = synced_lines(&[
        header(),
        token_count(1, 100, 100),
        record(1, "same as the event", counts(100)),
        record(2, "b", counts(200)),
        token_count(2, 300, 200),
        record(2, "b", counts(200)),
        record(3, "compaction", written),
    ]);
    assert_eq!(
        home.rows("SELECT input_tokens, cache_write_tokens FROM usage ORDER BY at"),
        ["100|NULL", "200|NULL", "40|30"]
    );
}

#[test]
fn markup_is_a_prompt_only_if_it_was_shown_as_one() {
    let home = synced_lines(&[
        header(),
        message(1, "user", "<weather_context>rain</weather_context>"),
        message(1, "user", "<task>Dye the wool</task>"),
        line(1, "event_msg", json!({"type": "item_completed", "item": {"type": "UserMessage"}})),
        message(2, "user", "# Files mentioned by the user:\n\n## a.txt\n\n## My request for Codex:\nRead it"),
    ]);
    assert_eq!(
        home.rows("SELECT role, text FROM messages ORDER BY position"),
        ["system|<weather_context>rain</weather_context>", "user|<task>Dye the wool</task>", "user|Read it"]
    );
}

#[test]
fn the_oldest_files_have_repeated_prompts_and_no_usage() {
    let home = fixtures::synced("codex");
    let of = |rest| home.rows(&format!("SELECT {rest} session_id = '{LEGACY}'"));
    assert_eq!(of("at, text FROM messages WHERE role = 'user' AND"), ["2025-08-01T08:00:00.000Z|again"; 2]);
    assert_eq!(of("result FROM tool_calls WHERE"), ["no fleece"]);
    assert_eq!(of("count(*) FROM usage WHERE"), ["0"]);
}

#[test]
fn archived_and_compressed_copies_are_one_file() {
    let home = Home::new();
    let log = lines(&[header(), message(1, "user", "once"), token_count(2, 100, 100)]);
    write(&home.join(rollout(".jsonl.zst")), zstd::encode_all(log.as_bytes(), 1).unwrap());
    write(&home.join(rollout(".jsonl.tmp")), lines(&[header(), message(5, "user", "half written")]));
    home.sync();
    assert_eq!(home.rows("SELECT text FROM messages"), ["once"]);

    write(&home.join(rollout(".jsonl").replace("sessions/2026/03/02", "archived_sessions")), &log);
    write(&home.join(rollout(".jsonl")), &log);
    home.sync();
    assert_eq!(home.rows("SELECT text, input_tokens FROM messages, usage"), ["once|100"]);
    assert!(home.rows("SELECT path FROM sessions")[0].ends_with(&rollout(".jsonl")));
}

#[test]
fn forgetting_a_thread_names_the_fork_that_copied_it() {
    let home = synced_lines(&[header(), message(1, "user", "Mix the slip")]);
    let copy =
        [line(9, "session_meta", json!({"id": SUBAGENT, "forked_from_id": MAIN})), message(9, "user", "Mix the slip")];
    write(&home.join(format!(".codex/sessions/rollout-{SUBAGENT}.jsonl")), lines(&copy));
    home.sync();
    assert!(home.output(&["forget", MAIN, "--yes", "--json"]).contains(SUBAGENT));
    assert_eq!(home.rows("SELECT id FROM sessions"), [SUBAGENT]);
}

#[test]
fn a_header_makes_a_session_and_a_turn_context_gives_its_directory() {
    let home = synced_lines(&[header(), line(1, "turn_context", json!({"cwd": "/srv/kiln"}))]);
    assert_eq!(home.rows("SELECT id, cwd FROM sessions"), [format!("{MAIN}|/srv/kiln")]);
}

#[test]
fn editor_context_is_removed_from_the_prompt() {
    let text = "# Context from my IDE setup:\n\n## Open tabs:\n- a\n\n## My request for Codex:\nFire it\n";
    assert_eq!(synced_lines(&[header(), message(1, "user", text)]).prompts(), ["Fire it"]);
}

#[test]
fn only_the_header_of_the_first_block_gives_the_status() {
    let item = |payload| line(1, "response_item", payload);
    let outputs = [
        json!([{"text": "Script completed"}, {"text": "Exit code: 3\nOutput:\nprinted"}]),
        json!("Chunk ID: 7\nWall time: 0 seconds\nProcess exited with code 5"),
        json!("Output:\nExit code: 3\nOutput:\nprinted"),
    ];
    let mut log = vec![header()];
    for (id, output) in ["a", "b", "c"].into_iter().zip(outputs) {
        log.push(item(json!({"type": "function_call", "name": "exec", "call_id": id})));
        log.push(item(json!({"type": "function_call_output", "call_id": id, "output": output})));
    }
    log.push(item(json!({"type": "image_generation_call", "call_id": "d"})));
    assert_eq!(
        synced_lines(&log).rows("SELECT status, exit_code FROM tool_calls ORDER BY position"),
        ["ok|NULL", "error|5", "ok|NULL", "ok|NULL"]
    );
}

#[test]
fn a_record_of_a_new_response_counts_though_it_equals_the_last_event() {
    let home = synced_lines(&[
        header(),
        message(1, "assistant", "One"),
        token_count(2, 100, 100),
        message(3, "assistant", "Two"),
        line(4, "token_usage_record", json!({"response_id": "r", "usage": counts(100)})),
        token_count(5, 200, 100),
    ]);
    assert_eq!(home.value("SELECT sum(input_tokens) FROM usage"), "200");
}

#[test]
fn a_forks_repeated_token_count_is_ignored_after_copied_replies() {
    let home = synced_lines(&[
        line(0, "session_meta", json!({"id": MAIN, "forked_from_id": LEGACY})),
        message(0, "assistant", "Copied"),
        token_count(5, 900, 100),
        message(6, "assistant", "Own"),
        token_count(7, 950, 50),
    ]);
    assert_eq!(home.rows("SELECT input_tokens FROM usage"), ["50"]);
}

#[test]
fn reading_a_file_again_after_a_compaction_is_not_waste() {
    let read = |id: &str| {
        let call = json!({"type": "function_call", "name": "shell", "call_id": id, "arguments": {"cmd": "cat notes"}});
        let output = json!({"type": "function_call_output", "call_id": id, "output": "warp"});
        vec![line(2, "response_item", call), line(2, "response_item", output)]
    };
    let compacted = |summary: &str| vec![line(2, "compacted", json!({"message": summary}))];
    let log = [vec![header()], read("a"), compacted(""), read("b"), compacted("So far: warp."), read("c"), read("d")];
    let home = synced_lines(&log.concat());
    assert_eq!(
        home.rows("SELECT role, text FROM messages ORDER BY position"),
        ["system|[context compacted]", "system|So far: warp."]
    );
    assert_eq!(home.json(&["waste", MAIN])["patterns"][0]["steps"], json!([6]));
}

#[test]
fn a_subagents_task_opens_a_turn_and_gives_its_title() {
    let header_text = "Message Type: NEW_TASK\nTask name: /root/reed\nSender: /root\nPayload:\n";
    for (payload, expected) in [
        ("Measure the reed", "Measure the reed|task|1|Measure the reed".to_owned()),
        ("gAAAAABo9xQ-k3", format!("reed|task|1|{header_text}")),
    ] {
        let content = json!([{"text": header_text}, {"type": "encrypted_content", "encrypted_content": payload}]);
        let log = [
            line(0, "session_meta", json!({"id": MAIN, "parent_thread_id": LEGACY})),
            line(0, "response_item", json!({"type": "additional_tools", "tools": [{"name": "exec"}]})),
            line(1, "response_item", json!({"type": "agent_message", "content": content})),
        ];
        let home = synced_by_line(&rollout(".jsonl"), &log);
        assert_eq!(home.value("SELECT title, role, turn, text FROM sessions, messages"), expected);
    }
}

#[test]
fn restoring_a_fork_restores_the_threads_that_hold_its_history() {
    let home = Home::new();
    let path = |id: &str| home.join(format!(".codex/sessions/rollout-{id}.jsonl"));
    let fork = |id, source| json!({"id": id, "forked_from_id": source, "history_base": {"thread_id": source}});
    let copy = json!({"id": "copy", "forked_from_id": "first"});
    for header in [json!({"id": "first"}), fork("second", "first"), fork("third", "second"), copy] {
        let path = path(header["id"].as_str().unwrap());
        write(&path, lines(&[line(0, "session_meta", header), message(5, "user", "Warp it")]));
    }
    assert!(home.output(&["show", "third"]).contains("A fork of second"));
    std::fs::remove_dir_all(home.join(".codex")).unwrap();

    assert_eq!(home.json(&["restore", "copy"])["files"].as_array().unwrap().len(), 1);
    assert_eq!(home.json(&["restore", "third"])["resume"], "codex resume third");
    assert!(["first", "second", "third"].iter().all(|id| path(id).is_file()));

    home.output(&["forget", "first", "--yes"]);
    let report = home.output(&["restore", "third"]);
    assert!(report.contains("begins in session first") && !report.contains("codex resume"), "{report}");
}

#[test]
fn an_archived_thread_is_unarchived_before_it_is_resumed() {
    let home = Home::new();
    write(
        &home.join(".codex/archived_sessions/rollout-t.jsonl"),
        lines(&[line(0, "session_meta", json!({"id": "t"}))]),
    );
    assert_eq!(home.json(&["restore", "t"])["resume"], "codex unarchive t && codex resume t");
}
