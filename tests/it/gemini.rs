//! What Gemini CLI's files yield.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, results, usage, withdrawn};

const MAIN: &str = "9e000001-0000-4000-8000-000000000000";
const SUBAGENT: &str = "9e000002-0000-4000-8000-000000000000";
const RESUMED: &str = "9e000003-0000-4000-8000-000000000000";
const GROVE_HASH: &str = "73b0077b1f725c55c44fc7458d669768b17aa35554e7ccda0b0ec5e065d9d86d";

#[test]
fn only_what_was_typed_is_a_prompt() {
    let home = fixtures::synced("gemini");
    assert_eq!(
        messages(&home, MAIN)[1..],
        [
            "user|Why does the pruning job stall?",
            "thinking|Reproducing\nRun it first.",
            "system|System: Please continue.",
            "assistant|Cron holds the lock.",
            "system|<state_snapshot>cron has the lock</state_snapshot>",
            "system|Noted.",
            "user|Read @cron.tab",
            "system|Request cancelled.",
        ]
    );
    assert!(messages(&home, MAIN)[0].starts_with("system|<session_context>"));
    assert_eq!(endings(&home, MAIN).last().unwrap(), "interrupted");
}

#[test]
fn a_call_has_its_own_result_and_status() {
    let home = fixtures::synced("gemini");
    assert_eq!(
        calls(&home, MAIN),
        [
            "run_shell_command|shell|./prune|error|3",
            "run_shell_command|shell|cat prune.log|ok|NULL",
            "replace|edit|prune.py|error|NULL",
            "write_file|edit|lock.py|denied|NULL",
            "grep_search|search|flock|cancelled|NULL",
            "invoke_agent|agent|Trace the lock|ok|NULL",
        ]
    );
    assert_eq!(results(&home, MAIN)[2], "No match for old_string");
}

#[test]
fn tokens_count_once_and_are_kept_after_a_rewind() {
    let home = fixtures::synced("gemini");
    assert_eq!(withdrawn(&home, MAIN), ["Delete the lock", "Deleted."]);
    assert_eq!(
        usage(&home, MAIN),
        ["gemini-3-flash|305|65|700|NULL", "gemini-3-flash|1200|10|0|NULL", "gemini-3-flash|1300|5|0|NULL"]
    );
}

#[test]
fn a_late_summary_sets_the_title_and_not_the_update_time() {
    let home = fixtures::synced("gemini");
    assert_eq!(described(&home, MAIN), "NULL|orchard|/home/dev/orchard|NULL|Stalled pruning job");
    assert_eq!(
        home.rows(&format!("SELECT started_at, updated_at FROM sessions WHERE id = '{MAIN}'")),
        ["2026-03-02T14:00:00.000Z|2026-03-02T14:00:22.000Z"]
    );
}

#[test]
fn a_subagent_has_its_parent_and_a_task() {
    let home = fixtures::synced("gemini");
    assert!(described(&home, SUBAGENT).starts_with(&format!("{MAIN}|orchard|")));
    assert_eq!(messages(&home, SUBAGENT), ["task|Trace the lock", "assistant|Held by cron"]);
}

#[test]
fn a_resumed_document_and_its_log_are_one_session_in_which_the_log_wins() {
    let home = fixtures::synced("gemini");
    assert_eq!(
        messages(&home, RESUMED),
        ["user|Tidy @notes.md", "assistant|Reading the notes.", "user|Sort them", "system|Quota used up"]
    );
    assert_eq!(calls(&home, RESUMED), ["read_file|read|/home/dev/pantry/docs/notes.md|ok|NULL"]);
    assert_eq!(usage(&home, RESUMED), ["gemini-2.5-pro|500|8|0|NULL"]);
    assert_eq!(described(&home, RESUMED), "NULL|pantry|/home/dev/pantry|NULL|Tidy @notes.md");
}

#[test]
fn the_chats_of_the_agent_server_are_separate_sessions() {
    let home = fixtures::synced("gemini");
    assert_eq!(
        home.rows("SELECT id, substr(title, 1, 16) FROM sessions WHERE native_id = 'a2a-server' ORDER BY id"),
        ["a2a-server@2026-03-02T14:05:00Z|Name this colour", "a2a-server@2026-03-02T14:06:00Z|Name this shape"]
    );
}

#[test]
fn the_project_root_file_gives_the_directory_in_either_order() {
    let marker = ".gemini/tmp/studio/.project_root";
    let directories = "SELECT DISTINCT project, cwd FROM sessions WHERE native_id = 'a2a-server'";
    let late = fixtures::synced("gemini");
    assert_eq!(late.rows(directories), ["studio|NULL"]);
    write(&late.join(marker), "/home/dev/art/The Studio\n");
    late.sync();
    assert_eq!(late.rows(directories), ["The Studio|/home/dev/art/The Studio"]);

    let early = Home::new();
    write(&early.join(marker), "/home/dev/art/The Studio");
    early.sync();
    assert_eq!(early.rows("SELECT count(*) FROM sessions"), ["0"]);
    fixtures::files("gemini").iter().for_each(|file| file.install(&early));
    early.sync();
    assert_eq!(early.rows(directories), late.rows(directories));
}

#[test]
fn the_project_root_file_also_applies_to_the_folder_named_by_its_hash() {
    let home = Home::new();
    let hash = "fd3fb1127fdc2470fe7c13a6b88998bae771f15b4da530a33404888cc3df6a8d";
    let chat = json!({"sessionId": "old", "messages": [{"id": "u", "type": "user", "content": "Hi"}]});
    write(&home.join(format!(".gemini/tmp/{hash}/chats/session-old.json")), chat.to_string());
    write(&home.join(".gemini/tmp/pantry/.project_root"), "/home/dev/pantry");
    home.sync();
    assert_eq!(described(&home, "old"), "NULL|pantry|/home/dev/pantry|NULL|Hi");
}

#[test]
fn a_log_whose_header_is_damaged_keeps_its_messages() {
    let home = Home::new();
    let log = ".gemini/tmp/p/chats/session-x.jsonl";
    let prompt = lines(&[json!({"id": "u", "type": "user", "content": "Still here"})]);
    write(&home.join(log), format!("{{\"sessionId\":\"ab\n{prompt}"));
    home.sync();
    fs::remove_file(home.join(log)).unwrap();
    home.sync();
    assert_eq!(messages(&home, "session-x"), ["user|Still here"]);
}

#[test]
fn a_directory_is_excluded_even_if_its_chat_folder_has_another_name() {
    let home = Home::new();
    home.settings(r#"exclude_projects = ["/home/dev/private"]"#);
    write(&home.join(".gemini/tmp/studio/.project_root"), "/home/dev/private");
    home.sync();
    fixtures::files("gemini").iter().for_each(|file| file.install(&home));
    home.sync();
    assert_eq!(home.rows("SELECT DISTINCT project FROM sessions ORDER BY 1"), ["orchard", "pantry"]);
}

fn synced_log(operations: &[Value]) -> Home {
    let home = Home::new();
    let log = lines(&[json!({"sessionId": "s", "projectHash": "0"})]) + &lines(operations);
    write(&home.join(".gemini/tmp/grove/chats/session-s.jsonl"), log);
    home.sync();
    home
}

fn typed(id: &str) -> Value {
    json!({"id": id, "type": "user", "content": id})
}

#[test]
fn a_rewind_to_an_unknown_id_withdraws_everything() {
    let home = synced_log(&[typed("a"), typed("b"), json!({"$rewindTo": "x"}), typed("c")]);
    assert_eq!(withdrawn(&home, "s"), ["a", "b"]);
    assert_eq!(home.prompts(), ["c"]);
}

#[test]
fn a_rewind_far_back_in_a_long_chat_keeps_what_came_before() {
    let mut log: Vec<_> = (0..300).map(|number| typed(&number.to_string())).collect();
    log.push(json!({"$rewindTo": "1"}));
    assert_eq!(synced_log(&log).prompts(), ["0"]);
}

#[test]
fn a_rewind_may_name_a_reply_without_text() {
    let reply = json!({"id": "g", "type": "gemini", "toolCalls": [{"id": "c", "name": "glob"}]});
    let home = synced_log(&[typed("a"), reply, typed("b"), json!({"$rewindTo": "g"})]);
    assert_eq!(home.prompts(), ["a"]);
    assert_eq!(home.rows("SELECT withdrawn FROM all_tool_calls"), ["1"]);
}

#[test]
fn a_message_first_seen_in_a_replaced_history_is_system_text() {
    let history = json!({"$set": {"messages": [typed("a"), typed("summary")]}});
    let home = synced_log(&[typed("a"), history, typed("summary")]);
    assert_eq!(messages(&home, "s"), ["user|a", "system|summary"]);
}

#[test]
fn the_project_list_gives_directories_by_slug_and_by_hash() {
    let home = synced_log(&[typed("a")]);
    let by_hash = format!(".gemini/tmp/{GROVE_HASH}/chats/session-t.jsonl");
    write(&home.join(by_hash), lines(&[json!({"sessionId": "t"}), typed("b")]));
    let projects = json!({"projects": {"/srv/grove": "grove"}});
    write(&home.join(".gemini/projects.json"), projects.to_string());
    home.sync();
    assert_eq!(home.rows("SELECT cwd FROM sessions"), ["/srv/grove"; 2]);
}

#[test]
fn a_message_of_an_unknown_type_is_counted_and_skipped() {
    for extension in ["json", "jsonl"] {
        let home = Home::new();
        let chat = json!({"sessionId": "s", "messages": [{"id": "n", "type": "brand-new"}, typed("a")]});
        write(&home.join(format!(".gemini/tmp/grove/chats/session-s.{extension}")), lines(&[chat]));
        home.sync();
        assert_eq!(home.prompts(), ["a"]);
        assert_eq!(home.json(&["status"])["unknown_lines"], 1);
    }
}

const LOG: &str = ".gemini/tmp/grove/chats/session-s.jsonl";

fn generated(id: &str) -> Value {
    json!({"id": id, "type": "gemini", "content": id, "model": "m"})
}

#[test]
fn a_compression_adds_no_prompt_and_no_reply() {
    let copied = |id: &str, author: &str, text: &str| json!({"id": id, "type": author, "content": [{"text": text}]});
    let log = [
        json!({"sessionId": "s"}),
        typed("Prune"),
        generated("Pruned"),
        copied("1", "user", "We pruned."),
        copied("2", "gemini", "Got it. Thanks for the additional context!"),
        copied("3", "user", "Prune"),
        copied("4", "gemini", "Pruned"),
        json!({"$patch": {"removeIds": ["Prune", "Pruned"]}}),
        typed("Graft"),
        typed("<state_snapshot>grafted</state_snapshot>"),
    ];
    let home = fixtures::synced_by_line(LOG, &log);
    assert_eq!(
        home.rows("SELECT turn, role, text FROM messages WHERE role <> 'system' ORDER BY position"),
        ["1|user|Prune", "1|assistant|Pruned", "2|user|Graft"]
    );
    assert_eq!(messages(&home, "s")[2], "system|We pruned.");
}

#[test]
fn a_reply_ends_the_turn_only_in_versions_that_log_calls_at_once() {
    let context = typed("<session_context></session_context>");
    let mut with_call = generated("Looking");
    with_call["toolCalls"] = json!([{"id": "c", "name": "glob", "status": "scheduled"}]);
    for (log, ending) in [
        (vec![context.clone(), typed("a"), generated("Done")], "completed"),
        (vec![context, typed("a"), generated("Looking"), with_call], "NULL"),
        (vec![typed("a"), generated("Looking")], "NULL"),
    ] {
        assert_eq!(endings(&synced_log(&log), "s"), [ending]);
    }
}

#[test]
fn a_subagents_title_is_its_task_and_its_result_ends_its_turn() {
    let result = json!({"$set": {"summary": "{\"response\": \"Nine\"}"}});
    let log = [json!({"sessionId": "k", "kind": "subagent"}), typed("Count the pears"), generated("Nine"), result];
    let home = fixtures::synced_by_line(".gemini/tmp/grove/chats/s/k.jsonl", &log);
    assert_eq!(home.value("SELECT title FROM sessions"), "Count the pears");
    assert_eq!(endings(&home, "k"), ["completed"]);
}
