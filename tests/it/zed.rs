//! What Zed's threads yield.

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::fixtures;
use crate::support::{Home, Views};
use crate::views::{calls, described, messages, usage, withdrawn};

/// Replaces a thread's document and keeps its time, as restoring a checkpoint does.
fn save(home: &Home, id: &str, thread: &Value) {
    let data = zstd::encode_all(thread.to_string().as_bytes(), 3).unwrap();
    let database = Connection::open(home.join(".local/share/zed/threads/threads.db")).unwrap();
    database.execute("UPDATE threads SET data_type = 'zstd', data = ? WHERE id = ?", (data, id)).unwrap();
    home.sync();
}

fn prompt(text: &str) -> Value {
    json!({"User": {"id": "new", "content": [{"Text": text}]}})
}

#[test]
fn a_thread_has_its_calls_and_the_larger_of_its_token_counts() {
    let home = fixtures::synced("zed");
    assert_eq!(described(&home, "loom"), "NULL|loom|/srv/loom|NULL|Slack warp");
    assert_eq!(
        messages(&home, "loom"),
        ["user|Fix @/srv/loom/warp.rs 🧵", "thinking|Tension.", "assistant|Testing.", "assistant|Fixed."]
    );
    assert_eq!(
        calls(&home, "loom"),
        ["terminal|shell|weave|error|3", "edit_file|edit|/srv/loom/warp.rs|ok|NULL", "grep|search|knot|pending|NULL"]
    );
    assert_eq!(home.rows("SELECT path FROM edits"), ["/srv/loom/warp.rs"]);
    assert_eq!(usage(&home, "loom"), ["m-large|700|90|600|0"]);
    assert_eq!(home.rows("SELECT session_id, input_tokens FROM usage WHERE partial"), ["dye|30"]);
}

#[test]
fn an_old_thread_is_not_stored_again_when_zed_upgrades_it() {
    let home = fixtures::synced("zed");
    assert_eq!(calls(&home, "dye"), ["read_file|read|list|error|NULL"]);
    let call = json!({"ToolUse": {"id": "t1", "name": "read_file", "input": {"path": "list"}}});
    let reply = json!({"Agent": {"content": [{"Text": "Reading."}, call]}});
    save(&home, "dye", &json!({"messages": [prompt("Count the threads"), reply, prompt("More")]}));
    assert_eq!(messages(&home, "dye"), ["task|Count the threads", "assistant|Reading.", "user|More"]);
    assert_eq!(home.value("SELECT count(*) FROM all_tool_calls WHERE session_id = 'dye'"), "1");
}

#[test]
fn an_edited_prompt_withdraws_what_followed_and_its_tokens_count_once() {
    let home = fixtures::synced("zed");
    let total = json!({"input_tokens": 800, "output_tokens": 95});
    save(&home, "loom", &json!({"messages": [prompt("Start again")], "cumulative_token_usage": total}));
    assert_eq!(messages(&home, "loom"), ["user|Start again"]);
    assert_eq!(withdrawn(&home, "loom").len(), 4);
    assert_eq!(usage(&home, "loom"), ["NULL|800|95|0|0"]);
}
