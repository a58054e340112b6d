//! What the files of OpenCode's versions before 1.2 yield.

use std::fs;
use std::time::Duration;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::support::{Claude, Home, Views, age, append, write};
use crate::views::{calls, described, messages, usage};

const FOLDER: &str = ".local/share/opencode";

fn save(home: &Home, file: &str, value: &Value) {
    write(&home.join(format!("{FOLDER}/storage/{file}.json")), format!("{value:#}"));
}

fn command(state: &Value) -> Value {
    json!({"type": "tool", "tool": "bash", "callID": "c", "state": state})
}

fn stored() -> Home {
    let home = Home::new();
    let time = json!({"created": 1_760_000_000_000_i64});
    let tokens = json!({"input": 8, "output": 5, "reasoning": 2, "cache": {"read": 3, "write": 0}});
    for (file, value) in [
        ("session/p/ses_1", json!({"directory": "/srv/mill", "title": "Old", "version": "1.0.9", "time": time})),
        ("session/p/ses_2", json!({"parentID": "ses_1"})),
        ("message/ses_1/msg_1", json!({"role": "user", "time": time})),
        ("message/ses_1/msg_2", json!({"role": "assistant", "modelID": "m", "tokens": tokens})),
        ("part/msg_1/prt_1", json!({"type": "text", "text": "Grind it"})),
        ("part/msg_2/prt_2", json!({"type": "text", "text": "Grinding."})),
        ("part/msg_2/prt_3", command(&json!({"status": "running", "input": {"command": "mill"}}))),
    ] {
        save(&home, file, &value);
    }
    home.sync();
    home
}

#[test]
fn the_daemon_finds_a_late_message_of_a_recent_session_at_any_idle_timeout() {
    let home = stored();
    let ended = json!({"role": "assistant", "finish": "stop", "time": {"completed": 1_760_000_009_000_i64}});
    save(&home, "message/ses_1/msg_3", &ended);
    home.sync();
    assert_eq!(home.value("SELECT count(*) FROM turns WHERE ending IS NULL"), "0");
    Claude::new("first").say(&home, "Start");
    let _daemon = home.watch(&[]);
    home.wait_for_prompts(&["Start", "Grind it"]);

    save(&home, "part/msg_4/prt_4", &json!({"type": "text", "text": "Ground."}));
    save(&home, "message/ses_1/msg_4", &ended);
    let mut quiet = Claude::new("quiet");
    append(&quiet.path(&home), quiet.prompt("Build it"));
    age(&quiet.path(&home), Duration::from_secs(3600));
    home.wait_for_rows("SELECT count(*) FROM messages WHERE text = 'Ground.'", &["1"]);
}

#[test]
fn a_session_is_gathered_from_its_files() {
    let home = stored();
    assert_eq!(described(&home, "ses_1"), "NULL|mill|/srv/mill|NULL|Old");
    assert_eq!(described(&home, "ses_2"), "ses_1|mill|NULL|NULL|NULL");
    assert_eq!(messages(&home, "ses_1"), ["user|Grind it", "assistant|Grinding."]);
    assert_eq!(calls(&home, "ses_1"), ["bash|shell|mill|pending|NULL"]);
    assert_eq!(usage(&home, "ses_1"), ["m|8|5|3|0"]);
    let journal = home.journal_length();
    home.output(&["sync", "--full"]);
    assert_eq!(home.journal_length(), journal);
    home.output(&["verify"]);
}

#[test]
fn a_changed_part_is_read_and_a_half_written_one_loses_nothing() {
    let home = stored();
    write(&home.join(format!("{FOLDER}/storage/part/msg_2/prt_3.json")), "{\"type\":");
    assert_eq!(home.sync()["damaged_lines"], 1);
    assert_eq!(calls(&home, "ses_1"), ["bash|shell|mill|pending|NULL"]);
    let state = json!({"status": "completed", "input": {"command": "mill"}, "metadata": {"exit": 2}});
    save(&home, "part/msg_2/prt_3", &command(&state));
    home.sync();
    assert_eq!(calls(&home, "ses_1"), ["bash|shell|mill|error|2"]);
}

#[test]
fn what_is_restored_gives_the_same_rows() {
    let home = stored();
    fs::remove_dir_all(home.join(FOLDER)).unwrap();
    home.output(&["restore", "ses_1"]);
    fs::remove_dir_all(home.database().parent().unwrap()).unwrap();
    home.sync();
    assert_eq!(home.contents(), stored().contents());
}

#[test]
fn the_database_outranks_the_files_that_it_replaced() {
    let home = stored();
    let script = r#"
        CREATE TABLE session (id, title, time_updated);
        CREATE TABLE message (id, session_id, time_created, time_updated, data);
        CREATE TABLE part (id, message_id, session_id, time_updated, data);
        INSERT INTO session VALUES ('ses_1', 'New', 1);
        INSERT INTO message VALUES ('msg_1', 'ses_1', 1, 1, '{"role":"user"}');
        INSERT INTO part VALUES ('prt_1', 'msg_1', 'ses_1', 1, '{"type":"text","text":"Grind it fine"}');"#;
    let database = Connection::open(home.join(FOLDER).join("opencode.db")).unwrap();
    database.execute_batch(script).unwrap();
    home.sync();
    save(&home, "session/p/ses_1", &json!({"title": "Stale"}));
    home.sync();
    assert_eq!(home.prompts(), ["Grind it fine"]);
    assert_eq!(home.rows("SELECT title, path LIKE '%.db' FROM sessions WHERE id = 'ses_1'"), ["New|1"]);
}
