//! What Crush's databases yield, and how they are found.

use std::fs;

use rusqlite::Connection;
use serde_json::json;

use crate::fixtures;
use crate::support::{Views, write};
use crate::views::{calls, messages};

#[test]
fn a_session_has_its_project_and_a_cost_but_no_tokens() {
    let home = fixtures::synced("crush");
    assert_eq!(
        home.rows("SELECT id, parent_id, project, title FROM sessions ORDER BY id"),
        ["anvil|NULL|forge|Cold forge", "m2$$c3|anvil|forge|Find the tongs"]
    );
    assert_eq!(
        messages(&home, "anvil"),
        [
            "user|Light the forge",
            "thinking|Blow first.",
            "assistant|It burns.",
            "command|!ls",
            "system|coal.txt",
            "system|The forge was lit.",
        ]
    );
    assert_eq!(calls(&home, "anvil"), ["bash|shell|./bellows|error|2", "write|edit|coal.txt|ok|NULL"]);
    assert_eq!(home.rows("SELECT input_tokens, output_tokens FROM usage"), ["NULL|NULL"]);
    assert!(home.output(&["usage"]).contains("$0.25"));
}

#[test]
fn a_project_that_joins_the_list_is_followed_as_its_reply_grows() {
    let home = fixtures::installed("crush");
    let (list, data) = (home.join(".local/share/crush/projects.json"), home.join("elsewhere"));
    home.settings("");
    fs::rename(home.join("code/forge/.crush"), &data).unwrap();
    write(&list, "{}");
    let _daemon = home.watch(&[]);

    write(&list, json!({"projects": [{"path": "/srv/forge", "data_dir": data}]}).to_string());
    home.wait_for_rows("SELECT cwd FROM sessions WHERE id = 'anvil'", &["/srv/forge"]);
    let grow = "UPDATE messages SET parts = replace(parts, 'It burns.', 'It burns. Stand back.')";
    Connection::open(data.join("crush.db")).unwrap().execute_batch(grow).unwrap();
    home.wait_for_rows("SELECT text FROM messages WHERE role = 'assistant'", &["It burns. Stand back."]);
}
