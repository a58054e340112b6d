//! What Cline's session store and task folders yield.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{self, endings};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, results, usage};

const MAIN: &str = "1772460000000_abcde";
const FORK: &str = "1772460060000_fghij";
const TASK: &str = "1772460100000";
const TASKS: &str = ".config/Code/User/globalStorage/saoudrizwan.claude-dev/tasks";

fn say(ts: u64, kind: &str, text: &str) -> Value {
    json!({"ts": ts, "type": "say", "say": kind, "text": text})
}

fn rewrite(home: &Home, entries: &[Value]) {
    write(&home.join(format!("{TASKS}/1/ui_messages.json")), Value::from(entries).to_string());
    home.sync();
}

#[test]
fn tool_results_are_not_prompts_and_input_excludes_cached_tokens() {
    let home = fixtures::synced("cline");
    assert_eq!(described(&home, MAIN), "NULL|organ|/home/dev/organ|NULL|Flat organ");
    assert_eq!(
        messages(&home, MAIN),
        ["user|Tune the organ", "thinking|Listen first.", "assistant|Listening.", "assistant|It is flat."]
    );
    assert_eq!(usage(&home, MAIN), ["claude-opus-4-5|300|70|600|100"]);
    assert_eq!(endings(&home, MAIN), ["completed"]);
}

#[test]
fn a_call_fails_if_any_of_its_operations_does() {
    let home = fixtures::synced("cline");
    assert_eq!(
        calls(&home, MAIN),
        [
            "run_commands|shell|./listen\n./tune|error|7",
            "read_files|read|pipes.csv|ok|NULL",
            "editor|edit|stops.toml|error|NULL",
            "spawn_agent|agent|Check the bellows|error|NULL",
        ]
    );
    assert_eq!(results(&home, MAIN), ["flat\nCommand exited with code 7", "C4", "No match", "Timed out"]);
}

#[test]
fn a_subagent_has_the_directory_of_its_parent() {
    let (home, subagent) = (fixtures::synced("cline"), format!("bellows@{MAIN}"));
    assert_eq!(described(&home, &subagent), format!("{MAIN}|organ|/home/dev/organ|NULL|Check the bellows"));
    assert_eq!(messages(&home, &subagent), ["task|Check the bellows", "assistant|They leak."]);
}

#[test]
fn a_fork_owns_its_copies_until_its_parent_arrives() {
    let home = fixtures::installed("cline");
    fs::remove_dir_all(home.join(format!(".cline/data/sessions/{MAIN}"))).unwrap();
    home.sync();
    assert_eq!((messages(&home, FORK).len(), calls(&home, FORK).len(), usage(&home, FORK).len()), (6, 4, 2));
    fixtures::files("cline").iter().for_each(|file| file.install(&home));
    home.sync();
    assert_eq!(messages(&home, FORK), ["user|Tune it sharp", "assistant|Done."]);
    assert_eq!(usage(&home, FORK), ["claude-opus-4-5|50|4|0|0"]);
}

#[test]
fn a_task_has_one_reply_and_one_count_per_request() {
    let home = fixtures::synced("cline");
    assert_eq!(described(&home, TASK), "NULL|clock|/home/dev/clock|NULL|Wind the clock");
    assert_eq!(
        messages(&home, TASK),
        [
            "user|Wind the clock",
            "thinking|Find the key.",
            "assistant|Winding.\nGently.",
            "answer|Use the spare",
            "assistant|It ticks."
        ]
    );
    assert_eq!(usage(&home, TASK)[0], "claude-sonnet-4-5|12|40|300|20");
    assert_eq!(usage(&home, TASK)[1..], ["NULL|5|6|0|0"; 4]);
    assert_eq!(endings(&home, TASK), ["completed"]);
    assert_eq!(home.rows("SELECT count(*) FROM sessions"), ["4"], "the history alone makes no session");
}

#[test]
fn a_call_in_a_task_gets_its_status_from_the_following_entries() {
    let home = fixtures::synced("cline");
    assert_eq!(
        calls(&home, TASK),
        [
            "command|shell|./wind --full|error|2",
            "searchFiles|search|spring|ok|NULL",
            "editedExistingFile|edit|case.txt|error|NULL",
            "newFileCreated|edit|order.txt|denied|NULL",
            "find_part|other|NULL|ok|NULL",
        ]
    );
    assert_eq!(results(&home, TASK), ["click\nsnap", "case.txt: spring", "case.txt", "NULL", "drawer two"]);
}

#[test]
fn entries_that_change_as_they_stream_stay_one_record_each() {
    let (home, task) = (Home::new(), say(1, "task", "Oil it"));
    let streaming = |mut entry: Value| {
        entry["partial"] = true.into();
        entry
    };
    let (asked, counted) =
        (say(2, "api_req_started", "{}"), say(2, "api_req_started", r#"{"tokensIn":9,"tokensOut":3}"#));
    rewrite(&home, &[task.clone(), asked.clone(), streaming(say(3, "text", "Oi"))]);
    rewrite(&home, &[task.clone(), asked, say(3, "text", "Oiling."), streaming(say(4, "command", "./o"))]);
    rewrite(&home, &[task, counted, say(3, "text", "Oiling."), say(5, "command", "./oil")]);
    assert_eq!(messages(&home, "1"), ["user|Oil it", "assistant|Oiling."]);
    assert_eq!(calls(&home, "1"), ["command|shell|./oil|pending|NULL"]);
    assert_eq!(usage(&home, "1"), ["NULL|9|3|NULL|NULL"]);
}

#[test]
fn entries_that_a_checkpoint_restore_removes_are_kept() {
    let home = Home::new();
    rewrite(&home, &[say(1, "task", "one"), say(2, "user_feedback", "two"), say(2, "user_feedback", "too")]);
    rewrite(&home, &[say(1, "task", "one"), say(3, "user_feedback", "three")]);
    assert_eq!(messages(&home, "1"), ["user|one", "user|two", "user|too", "user|three"]);
}

#[test]
fn restore_writes_the_files_needed_to_resume_a_task() {
    let home = fixtures::synced("cline");
    let history = home.join(format!("{TASKS}/{TASK}/api_conversation_history.json"));
    let before = fs::read(&history).unwrap();
    fs::remove_dir_all(home.join(TASKS)).unwrap();
    home.output(&["restore", TASK]);
    assert_eq!(fs::read(&history).unwrap(), before);
}
