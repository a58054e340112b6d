//! What Kiro's three formats yield.

use std::fs;

use serde_json::json;

use crate::fixtures::{self, lines};
use crate::support::{Views, write};
use crate::views::{calls, described, messages, results};

const CLI: &str = ".kiro/sessions/cli";

fn prompt(text: &str) -> String {
    lines(&[json!({"kind": "Prompt", "data": {"message_id": text, "content": [{"kind": "text", "data": text}]}})])
}

#[test]
fn the_log_of_the_cli_joins_a_split_reply_and_finds_a_failed_command() {
    let home = fixtures::synced("kiro");
    assert_eq!(described(&home, "clock"), "NULL|clock|/srv/clock|NULL|Winding");
    assert_eq!(
        messages(&home, "clock")[1..],
        ["assistant|Winding.\nSlowly.", "assistant|It ticks.", "system|It was wound.", "command|/clear"]
    );
    assert_eq!(
        calls(&home, "clock"),
        ["shell|shell|wind|error|2", "write|edit|log.txt|ok|NULL", "read|read|key.txt|error|NULL"]
    );
    assert_eq!(
        home.value("SELECT DISTINCT model FROM messages WHERE session_id = 'clock' AND role = 'assistant'"),
        "m-small"
    );
    assert_eq!(results(&home, "clock"), ["too tight", "Written", "No such file"]);
    assert_eq!(home.value("SELECT count(*) FROM usage"), "0");
}

#[test]
fn a_rewinds_copy_counts_once_and_is_no_subagent() {
    let home = fixtures::installed("kiro");
    let source = fs::read_to_string(home.join(CLI).join("clock.jsonl")).unwrap();
    let kept: String = source.split_inclusive('\n').take(5).collect();
    write(&home.join(CLI).join("again.jsonl"), kept + &prompt("Now the chime"));
    let description = json!({"session_created_reason": "rewind", "parent_session_id": "clock"});
    write(&home.join(CLI).join("again.json"), description.to_string());
    home.sync();
    assert_eq!(messages(&home, "again"), ["user|Now the chime"]);
    assert_eq!(calls(&home, "again"), [""; 0]);
}

#[test]
fn the_log_of_the_ide_has_failures_and_refusals() {
    let home = fixtures::synced("kiro");
    assert_eq!(described(&home, "sess_bell"), "NULL|tower|/srv/tower|NULL|Bell");
    assert_eq!(messages(&home, "sess_bell"), ["user|Ring the bell", "thinking|Which rope?", "assistant|It is silent."]);
    assert_eq!(calls(&home, "sess_bell"), ["execute_bash|shell|pull|error|1", "fs_write|edit|rope|denied|NULL"]);
    assert!(home.output(&["resume", "sess_bell", "--print"]).contains("kiro-cli chat --resume-id sess_bell --v3"));
}

#[test]
fn both_tables_of_the_database_are_read_and_joined_with_a_log() {
    let home = fixtures::synced("kiro");
    assert_eq!(
        messages(&home, "dial"),
        ["user|Clean the dial", "assistant|Wiping.", "user|Gently", "assistant|Clean."]
    );
    assert_eq!(calls(&home, "dial"), ["execute_bash|shell|wipe|error|1", "execute_bash|shell|scrub|cancelled|NULL"]);
    assert_eq!(described(&home, "hands"), "NULL|hands|/srv/hands|NULL|Set the hands");
    write(&home.join(CLI).join("dial.jsonl"), prompt("Clean the dial") + &prompt("Gently"));
    home.sync();
    assert_eq!(
        messages(&home, "dial"),
        ["user|Clean the dial", "assistant|Wiping.", "user|Gently", "assistant|Clean."]
    );
    assert_eq!(calls(&home, "dial").len(), 2);
}
