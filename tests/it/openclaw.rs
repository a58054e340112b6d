//! What OpenClaw's database and old logs yield.

use serde_json::json;

use crate::fixtures;
use crate::support::{Views, write};
use crate::views::{calls, described, messages, usage};

#[test]
fn a_log_and_its_imported_rows_are_one_session_without_mirrors() {
    let home = fixtures::synced("openclaw");
    assert_eq!(
        messages(&home, "hive"),
        [
            "user|Open the hive",
            "assistant|It is open.",
            "system|A helper is done",
            "system|[context reset]",
            "system|[cron:feed] Feed them",
        ]
    );
    assert_eq!(calls(&home, "hive"), ["exec|shell|./smoke|error|2", "web_search|web|calm bees|ok|NULL"]);
    assert_eq!(usage(&home, "hive"), ["gpt-5|300|50|600|0"]);
    assert_eq!(described(&home, "hive"), "NULL|hive|/srv/hive|NULL|Angry bees");
    assert_eq!(described(&home, "scout"), "hive|hive|/srv/hive|NULL|Find the queen");
}

#[test]
fn the_index_describes_old_logs_and_traces_and_checkpoints_are_not_read() {
    let home = fixtures::installed("openclaw");
    let folder = home.join(".openclaw/agents/main/sessions");
    let index =
        json!({"main": {"sessionId": "hive"}, "sub": {"sessionId": "wax", "label": "Candles", "spawnedBy": "main"}});
    write(&folder.join("sessions.json"), index.to_string());
    for name in ["a.trajectory.jsonl", "a.checkpoint.1.jsonl"] {
        write(&folder.join(name), r#"{"type":"message","message":{"role":"user","content":"A copy"}}"#);
    }
    home.sync();
    assert_eq!(described(&home, "wax"), "hive|hive|/srv/hive|NULL|Candles");
    assert_eq!(home.prompts(), ["Open the hive"]);
}
