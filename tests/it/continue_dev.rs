//! What Continue's sessions yield.

use serde_json::{Value, json};

use crate::fixtures::{self, endings};
use crate::support::{Home, Views, write};
use crate::views::{calls, described, messages, usage};

fn save(home: &Home, id: &str, document: Value) {
    write(&home.join(format!(".continue/sessions/{id}.json")), document.to_string());
    home.sync();
}

fn entry(role: &str, text: &str) -> Value {
    json!({"message": {"role": role, "content": text}})
}

#[test]
fn a_session_of_the_cli_has_outcomes_edits_and_tokens() {
    let home = fixtures::synced("continue");
    assert_eq!(calls(&home, "harp"), ["Bash|shell|tune --all|error|2", "Write|edit|/srv/harp/order.txt|ok|NULL"]);
    assert_eq!(usage(&home, "harp"), ["m-large|300|40|600|NULL", "m-large|100|8|900|NULL"]);
    assert_eq!(home.rows("SELECT path, added FROM edits"), ["/srv/harp/order.txt|1"]);
    assert_eq!(home.value("SELECT started_at FROM sessions WHERE id = 'harp'"), "2026-03-02T08:00:00.000Z");
    assert_eq!(home.value("SELECT DISTINCT at FROM usage WHERE session_id = 'harp'"), "2026-03-02T08:00:00.000Z");
    assert_eq!(endings(&home, "harp"), ["completed"]);
}

#[test]
fn a_forks_copy_counts_once_and_an_equal_prompt_elsewhere_is_no_copy() {
    let home = fixtures::synced("continue");
    assert_eq!(home.prompts(), ["Tune the harp 🎵", "Tune the harp 🎵", "Order two"]);
    assert_eq!(usage(&home, "harp-fork"), ["m-large|100|3|1000|NULL"]);
}

#[test]
fn the_editors_repeats_of_a_call_count_once() {
    let home = fixtures::synced("continue");
    assert_eq!(calls(&home, "editor"), ["builtin_read_file|read|notes.md|ok|NULL"]);
    assert_eq!(
        messages(&home, "editor")[1..],
        ["thinking|Notes first.", "assistant|Tune to 440.", "system|We chose a pitch."]
    );
    assert_eq!(described(&home, "editor"), "NULL|old harp|/srv/old harp|NULL|Pitch");
}

#[test]
fn a_compaction_keeps_the_history_that_it_replaces() {
    let home = Home::new();
    save(&home, "s", json!({"history": [entry("user", "yes"), entry("assistant", "Done.")]}));
    let summary = json!({"message": {"role": "assistant", "content": "So far."}, "conversationSummary": "So far."});
    save(&home, "s", json!({"history": [summary, entry("user", "yes"), entry("assistant", "Done.")]}));
    assert_eq!(messages(&home, "s"), ["user|yes", "assistant|Done.", "system|So far.", "user|yes", "assistant|Done."]);
}

#[test]
fn the_total_counts_if_no_reply_has_tokens() {
    let home = Home::new();
    let total = json!({"promptTokens": 50, "completionTokens": 7, "promptTokensDetails": {"cachedTokens": 400}});
    save(&home, "s", json!({"history": [entry("user", "Hi"), entry("assistant", "Hello.")], "usage": total}));
    assert_eq!(usage(&home, "s"), ["NULL|50|7|400|NULL"]);
}
