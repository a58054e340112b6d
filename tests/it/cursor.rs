//! What Cursor's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, results};

const MAIN: &str = "cc000001-0000-4000-8000-000000000000";
const SUBAGENT: &str = "cc000002-0000-4000-8000-000000000000";
const FLAT: &str = ".cursor/projects/1772460000000/agent-transcripts/s";
const TEXT: &str = "\
user:
<user_query>
Label the jars
</user_query>

assistant:
<think>Find the list.</think>
Reading the list.
[Tool call] read_file
  target_file: jars.csv
  limit: 20

[Tool result] read_file
  clover
  heather

[Tool call] run_terminal_cmd
  command: lp labels.pdf
  && echo sent

Both are labelled.
";

fn message(role: &str, text: &str) -> Value {
    json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}})
}

#[test]
fn the_prompt_is_the_user_query_and_replies_take_its_time() {
    let home = fixtures::synced("cursor");
    assert_eq!(
        home.rows(&format!("SELECT at, role, model, text FROM messages WHERE session_id = '{MAIN}' ORDER BY position")),
        [
            "2026-03-02T14:05:00.000Z|user|NULL|Count the frames",
            "2026-03-02T14:05:00.000Z|system|NULL|<image_files>comb.png</image_files>",
            "2026-03-02T14:05:00.000Z|assistant|NULL|Looking.",
            "2026-03-03T08:10:00.000Z|user|NULL|Count the frames",
            "2026-03-03T08:10:00.000Z|assistant|NULL|Ten.",
        ]
    );
    assert_eq!(endings(&home, MAIN), ["next_prompt", "completed"]);
}

#[test]
fn identical_calls_are_all_stored_without_status_or_tokens() {
    let home = fixtures::synced("cursor");
    assert_eq!(
        calls(&home, MAIN),
        [
            "Read|read|/home/dev/bee.hive/src/frames.rs|unknown|NULL",
            "ApplyPatch|edit|count.rs|unknown|NULL",
            "Task|agent|explore|unknown|NULL",
            "Shell|shell|cargo test|unknown|NULL",
            "Shell|shell|cargo test|unknown|NULL",
        ]
    );
    assert_eq!(home.rows("SELECT count(*) FROM usage WHERE session_id GLOB 'cc*'"), ["0"]);
}

#[test]
fn a_path_in_a_call_turns_the_slug_into_a_directory() {
    let home = fixtures::synced("cursor");
    assert_eq!(described(&home, MAIN), "NULL|bee.hive|/home/dev/bee.hive|NULL|Count the frames");
    assert_eq!(described(&home, SUBAGENT), format!("{MAIN}|bee.hive|/home/dev/bee.hive|NULL|Find the queen"));
    assert_eq!(messages(&home, SUBAGENT), ["task|Find the queen", "assistant|Frame four."]);
}

#[test]
fn a_prompt_may_overwrite_the_end_of_the_last_turn() {
    let (home, end) = (Home::new(), json!({"type": "turn_ended", "status": "error"}));
    let mut log = Vec::new();
    for _ in 0..3 {
        log.extend([message("user", "<user_query>Again</user_query>"), message("assistant", "No.")]);
        write(&home.join(format!("{FLAT}.jsonl")), format!("{}{end}", lines(&log)));
        home.sync();
    }
    assert_eq!(messages(&home, "s"), ["user|Again", "assistant|No."].repeat(3));
    assert_eq!(endings(&home, "s"), ["failed"; 3]);
}

#[test]
fn the_old_text_form_is_read_however_it_was_saved() {
    for text in [TEXT, TEXT.trim_end(), &format!("\u{feff}\r\n{}", TEXT.replace('\n', "\r\n"))] {
        let home = Home::new();
        write(&home.join(format!("{FLAT}.txt")), text);
        home.sync();
        assert_eq!(described(&home, "s"), "NULL|1772460000000|NULL|NULL|Label the jars");
        assert_eq!(
            messages(&home, "s"),
            [
                "user|Label the jars",
                "thinking|Find the list.",
                "assistant|Reading the list.",
                "assistant|Both are labelled."
            ]
        );
        assert_eq!(
            calls(&home, "s"),
            ["read_file|read|jars.csv|unknown|NULL", "run_terminal_cmd|shell|lp labels.pdf\n&& echo sent|unknown|NULL"]
        );
        assert_eq!(results(&home, "s"), ["clover\nheather", "NULL"]);
    }
}

#[test]
fn a_log_that_comes_after_the_text_form_adds_only_what_is_new() {
    let home = Home::new();
    let read = json!({"type": "tool_use", "name": "read_file", "input": {"limit": 20, "target_file": "jars.csv"}});
    let log = [
        message("user", "<user_query>Label the jars</user_query>"),
        json!({"role": "assistant", "message": {"content": [read]}}),
    ];
    write(&home.join(format!("{FLAT}.txt")), TEXT);
    home.sync();
    write(&home.join(format!("{FLAT}/s.jsonl")), lines(&log));
    home.sync();
    assert_eq!((messages(&home, "s").len(), calls(&home, "s").len()), (4, 2));
    assert!(home.rows("SELECT path FROM sessions").concat().ends_with("/s/s.jsonl"));
}

#[test]
fn project_exclusion_matches_the_directory_and_not_the_slug() {
    let home = fixtures::installed("cursor");
    home.settings(r#"exclude_projects = ["bee.hive"]"#);
    home.sync();
    assert_eq!(home.rows(&format!("SELECT id FROM sessions WHERE id = '{MAIN}'")), [""; 0]);
}

#[test]
fn the_text_form_is_skipped_if_the_chat_has_a_log() {
    for log in [format!("{FLAT}.jsonl"), format!("{FLAT}/s.jsonl")] {
        let home = Home::new();
        write(&home.join(format!("{FLAT}.txt")), TEXT);
        write(&home.join(log), lines(&[message("user", "From the log")]));
        home.sync();
        assert_eq!(messages(&home, "s"), ["user|From the log"]);
        assert_eq!(calls(&home, "s"), [""; 0]);
        home.output(&["verify"]);
    }
}
