//! What Roo Code's task folders yield, beyond what they share with Cline's.

use std::fs;

use serde_json::json;

use crate::fixtures::{self, endings};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, usage};

const MAIN: &str = "f0000001-0000-4000-8000-000000000000";
const SUBTASK: &str = "f0000002-0000-4000-8000-000000000000";

#[test]
fn a_question_is_a_reply_and_the_users_feedback_is_its_answer() {
    let home = fixtures::synced("roo");
    assert_eq!(
        messages(&home, MAIN),
        ["user|Patch the canoe\n[image/png, 6 bytes, 24fd18b0]", "assistant|Which colour?", "answer|Green"]
    );
    assert_eq!(endings(&home, MAIN), ["interrupted"]);
}

#[test]
fn calls_have_their_kind_and_status() {
    assert_eq!(
        calls(&fixtures::synced("roo"), MAIN),
        [
            "appliedDiff|edit|hull.md|ok|NULL",
            "readFile|read|.env|denied|NULL",
            "newTask|agent|NULL|ok|NULL",
            "command|shell|./paint|cancelled|NULL",
        ]
    );
}

#[test]
fn cached_tokens_are_subtracted_unless_they_exceed_the_input() {
    assert_eq!(
        usage(&fixtures::synced("roo"), MAIN),
        ["NULL|200|30|700|100", "NULL|20|9|700|0", "NULL|900|9|0|0", "NULL|950|5|0|0", "NULL|960|7|0|0"]
    );
}

#[test]
fn a_subtask_has_its_parent_and_its_prompt_has_the_task_role() {
    let home = fixtures::synced("roo");
    assert_eq!(messages(&home, SUBTASK)[0], "task|Buy resin");
    assert_eq!(described(&home, SUBTASK), format!("{MAIN}|canoe|/home/dev/canoe|NULL|Buy resin"));
}

#[test]
fn a_file_that_is_moved_away_while_it_is_saved_loses_nothing() {
    let home = fixtures::synced("roo");
    let before = messages(&home, MAIN);
    let file = home.rows(&format!("SELECT path FROM sessions WHERE id = '{MAIN}'")).concat();
    let aside = file.replace("ui_messages.json", ".ui_messages.json.bak_1.tmp");
    for (from, to) in [(&file, &aside), (&aside, &file)] {
        fs::rename(from, to).unwrap();
        home.sync();
        assert_eq!(messages(&home, MAIN), before);
    }
    assert_eq!(home.rows("SELECT min(on_disk) FROM sessions"), ["1"]);
}

#[test]
fn a_finished_compaction_is_a_system_message() {
    let home = Home::new();
    let entries = json!([
        {"ts": 1, "say": "text", "text": "Sand the hull"},
        {"ts": 2, "say": "condense_context", "contextCondense": {"summary": "So far: the bow."}},
        {"ts": 3, "say": "sliding_window_truncation"},
        {"ts": 4, "say": "condense_context", "partial": true},
    ]);
    let file = ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks/t/ui_messages.json";
    write(&home.join(file), entries.to_string());
    home.sync();
    assert_eq!(messages(&home, "t"), ["user|Sand the hull", "system|So far: the bow.", "system|[context compacted]"]);
}
