//! What OpenCode's database yields, both when idle and while OpenCode writes to it.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::fixtures;
use crate::support::{Claude, Home, Views};

const FOLDER: &str = ".local/share/opencode";

/// A connection like OpenCode's own. While it is open, what it writes reaches only the `-wal`.
fn open(home: &Home) -> Connection {
    let database = Connection::open(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0").unwrap();
    database
}

/// Changes a row in place, and leaves its session's row alone.
fn finish_fetch(database: &Connection) {
    let sql = "UPDATE part SET time_updated = time_updated + 1,
               data = json_set(data, '$.state.status', 'completed', '$.state.output', 'In stock')
               WHERE data ->> 'tool' = 'webfetch'";
    assert_eq!(database.execute(sql, []).unwrap(), 1);
}

const FETCH: &str = "SELECT status, result FROM tool_calls WHERE name = 'webfetch'";

fn upgrade(database: &Connection, messages: &[(&str, &str, Value)]) {
    database
        .execute_batch(
            "CREATE TABLE session_v2 AS SELECT *, NULL AS fork_session_id FROM session WHERE id = 'ses_oven';
             CREATE TABLE session_message (id, session_id, type, seq, time_created, time_updated, data)",
        )
        .unwrap();
    for (seq, (id, kind, data)) in (0..).zip(messages) {
        let sql = "INSERT INTO session_message VALUES (?, 'ses_oven', ?, ?, 1772438500000, 0, ?)";
        database.execute(sql, (id, kind, seq, data.to_string())).unwrap();
    }
}

#[test]
fn sessions_and_messages_come_from_rows() {
    let home = fixtures::synced("opencode");
    assert_eq!(
        home.rows("SELECT id, parent_id, cwd, title FROM sessions ORDER BY 1"),
        ["ses_oven|NULL|/srv/bakery|Flat loaves", "ses_scale|ses_oven|/srv/bakery|Check the scale"]
    );
    assert_eq!(
        home.rows("SELECT role, model, text FROM messages ORDER BY session_id, position"),
        [
            "user|NULL|Why is the brioche flat? Très plat 🍞",
            "system|NULL|Called the read tool.",
            "thinking|big-pickle|Old yeast, perhaps.",
            "assistant|big-pickle|The yeast is dead.",
            "system|big-pickle|So far: dead yeast.",
            "user|NULL|Order more",
            "task|NULL|Check the scale",
            "assistant|big-pickle|It is true.",
        ]
    );
    assert_eq!(fixtures::endings(&home, "ses_oven"), ["completed", "NULL"]);
}

#[test]
fn a_completed_call_may_have_failed() {
    assert_eq!(
        fixtures::synced("opencode")
            .rows("SELECT call_id, kind, target, status, exit_code FROM tool_calls ORDER BY position"),
        [
            "c1|shell|proof --dough|error|1",
            "c2|read|recipe.md|ok|NULL",
            "c3|edit|recipe.md|denied|NULL",
            "c4|other|NULL|error|NULL",
            "c5|web|https://example.com/yeast|pending|NULL",
        ]
    );
}

#[test]
fn reasoning_is_added_to_output_only_if_counted_separately() {
    assert_eq!(
        fixtures::synced("opencode")
            .rows("SELECT input_tokens, output_tokens, cache_read_tokens FROM usage ORDER BY session_id, at"),
        ["100|25|300", "40|30|400", "9|10|0", "7|6|0"]
    );
}

#[test]
fn deleted_rows_stay_and_a_recorded_undo_withdraws_them() {
    let home = fixtures::synced("opencode");
    let database = open(&home);
    let prompts = || home.rows("SELECT withdrawn FROM all_messages WHERE role = 'user' ORDER BY position");
    let change = |sql: &str| {
        database.execute_batch(&format!("{sql}; UPDATE session SET time_updated = time_updated + 1")).unwrap();
        home.sync();
    };
    let undo = r#"UPDATE session SET revert = '{"messageID":"msg_6"}' WHERE id = 'ses_oven'"#;
    change(&format!("ALTER TABLE session ADD revert text; {undo}"));
    assert_eq!(prompts(), ["0", "1"]);
    change("UPDATE session SET revert = NULL");
    assert_eq!(prompts(), ["0", "0"], "after a redo");
    change(undo);
    change("DELETE FROM message WHERE id IN ('msg_1', 'msg_6', 'msg_7'); UPDATE session SET revert = NULL");
    assert_eq!(prompts(), ["0", "1"]);
}

#[test]
fn a_forks_copies_are_inherited() {
    let home = fixtures::installed("opencode");
    open(&home)
        .execute_batch(
            "INSERT INTO session VALUES ('ses_fork', NULL, '/srv/bakery', 'Flat loaves (fork #1)', '1.4.0', 1772439000000, 1772439000000);
             INSERT INTO message SELECT id || 'f', 'ses_fork', time_created, time_updated, data FROM message WHERE id < 'msg_4';
             INSERT INTO part SELECT id || 'f', message_id || 'f', 'ses_fork', time_created, time_updated, data FROM part WHERE message_id < 'msg_4'",
        )
        .unwrap();
    home.sync();
    assert_eq!(home.rows("SELECT inherited FROM all_messages WHERE session_id = 'ses_fork'"), ["1"; 4]);
    assert_eq!(home.rows("SELECT count(*) FROM usage WHERE session_id = 'ses_fork'"), ["0"]);
}

#[test]
fn an_upgrade_to_2_x_duplicates_nothing() {
    let home = fixtures::synced("opencode");
    let shell = |status, state: Value| {
        let mut tool = json!({"type": "tool", "id": status, "name": "shell", "state": state});
        tool["state"]["status"] = json!(status);
        tool
    };
    let content = [
        json!({"type": "text", "text": "Weighing."}),
        shell(
            "completed",
            json!({"input": {"command": "weigh"}, "content": [{"type": "text", "text": "2 kg"}], "metadata": {"exit": 0}}),
        ),
        shell("error", json!({"input": {"command": "bake"}, "error": {"type": "unknown", "message": "No oven"}})),
        shell("streaming", json!({"input": "{\"comm"})),
    ];
    upgrade(
        &open(&home),
        &[
            ("msg_6", "user", json!({"text": "Order more"})),
            ("msg_a", "model-switched", json!({})),
            ("msg_b", "user", json!({"text": "Weigh the flour"})),
            (
                "msg_c",
                "assistant",
                json!({"model": {"id": "two"}, "content": content, "tokens": {"input": 3, "output": 2, "reasoning": 1}}),
            ),
        ],
    );
    home.sync();
    assert_eq!(
        home.rows("SELECT text FROM messages WHERE role IN ('user', 'task') ORDER BY session_id, position")[1..],
        ["Order more", "Weigh the flour", "Check the scale"]
    );
    assert_eq!(
        home.rows("SELECT target, status, result FROM tool_calls WHERE name = 'shell' ORDER BY position"),
        ["weigh|ok|2 kg", "bake|error|No oven", "{\"comm|pending|NULL"]
    );
    assert_eq!(home.rows("SELECT input_tokens, output_tokens FROM usage WHERE model = 'two'"), ["3|3"]);
}

#[test]
fn a_compaction_in_2_x_is_a_system_message_and_an_unknown_type_is_counted() {
    let home = fixtures::installed("opencode");
    let rows = [("msg_a", "compaction"), ("msg_b", "idle"), ("msg_c", "agent-switched"), ("msg_d", "brand-new")];
    upgrade(&open(&home), &rows.map(|(id, kind)| (id, kind, json!({}))));
    home.sync();
    assert_eq!(
        home.rows("SELECT role, text FROM messages WHERE session_id = 'ses_oven'"),
        ["system|[context compacted]"]
    );
    assert_eq!(home.json(&["status"])["unknown_lines"], 1);
}

#[test]
fn a_damaged_row_does_not_affect_other_rows() {
    let home = fixtures::installed("opencode");
    let sql = r#"UPDATE part SET data = '{"type":"te' WHERE id = 'prt_01'; UPDATE message SET data = x'ff00' WHERE id = 'msg_3'"#;
    open(&home).execute_batch(sql).unwrap();
    assert_eq!(home.sync()["damaged_lines"], 2);
    assert_eq!(home.rows("SELECT count(*) FROM messages"), ["6"]);
}

#[test]
fn old_sessions_of_a_large_database_are_watched_too() {
    let home = fixtures::installed("opencode");
    let database = open(&home);
    database
        .execute_batch(
            "INSERT INTO session VALUES ('ses_long', NULL, '/srv', 'Long', '1.4.0', 1772440000000, 1772440000000);
             WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 5001)
             INSERT INTO message SELECT 'long' || i, 'ses_long', 0, 0, '{}' FROM n;
             INSERT INTO event_sequence VALUES ('ses_scale', 1)",
        )
        .unwrap();
    home.sync();
    finish_fetch(&database);
    database
        .execute_batch(
            "UPDATE part SET data = replace(data, 'Check the', 'Clean the') WHERE message_id = 'msg_8';
             UPDATE event_sequence SET seq = 2",
        )
        .unwrap();
    home.sync();
    assert_eq!(home.rows(FETCH), ["ok|In stock"]);
    assert_eq!(home.rows("SELECT text FROM messages WHERE role = 'task'"), ["Clean the scale"]);
}

#[test]
fn a_restored_session_has_its_rows_and_no_credentials() {
    let home = fixtures::synced("opencode");
    fs::remove_file(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    home.output(&["restore", "ses_oven"]);
    let text = fs::read_to_string(home.join(format!("{FOLDER}/ses_oven.opencode.json"))).unwrap();
    assert!(!text.contains("hunter2"));
    let export: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(export["session"]["version"], "1.4.0");
    assert_eq!(export["messages"][1]["parts"][5]["data"]["type"], "step-finish");
}

#[test]
fn the_daemon_follows_the_write_ahead_log() {
    let home = fixtures::installed("opencode");
    let database = open(&home);
    database.execute("UPDATE credential SET value = 'rotated'", []).unwrap();
    let main_file = || fs::read(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    let before = main_file();
    let daemon = home.watch(&["--verbose"]);
    home.wait_for_rows(FETCH, &["pending|NULL"]);
    home.wait_for_rows("SELECT count(*) FROM sessions", &["2"]);

    finish_fetch(&database);
    home.wait_for_rows(FETCH, &["ok|In stock"]);
    assert!(main_file() == before, "the change should be in the -wal alone");
    assert_eq!(daemon.log().matches("opencode.db: read ").count(), 3, "two sessions, then one");

    // Each turn takes one debounce window. If wakelog's own reads woke the daemon, it would check the
    // database again in each.
    let checks = || daemon.log().matches("opening ").count();
    let (checks_before, mut other) = (checks(), Claude::new("other"));
    for turns in 1..=8 {
        other.say(&home, "Go on");
        home.wait_for_rows("SELECT max(turn) FROM messages WHERE session_id = 'other'", &[&turns.to_string()]);
    }
    // The write is looked at again after 1, 8 and 64 seconds.
    assert!(checks() <= checks_before + 3);
}

#[test]
fn a_session_that_left_the_database_is_imported_before_it_is_resumed() {
    let home = fixtures::synced("opencode");
    let resume = || home.json(&["restore", "ses_oven"])["resume"].as_str().unwrap().to_owned();
    assert!(resume().ends_with("cd /srv/bakery && opencode --session ses_oven"));

    fs::remove_file(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    let file = home.join(format!("{FOLDER}/ses_oven.opencode-import"));
    for _ in 0..2 {
        assert!(resume().ends_with(&format!(" && opencode import {} && opencode --session ses_oven", file.display())));
    }
    let import: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let (info, prompt) = (&import["info"], &import["messages"][0]);
    assert_eq!([&info["id"], &info["slug"], &info["directory"]], ["ses_oven", "ses_oven", "/srv/bakery"]);
    assert_eq!(info["time"]["updated"], 1_772_438_430_000_u64);
    assert_eq!(
        [&prompt["info"]["id"], &prompt["info"]["sessionID"], &prompt["info"]["role"]],
        ["msg_1", "ses_oven", "user"]
    );
    let part = &prompt["parts"][1];
    assert_eq!([&part["id"], &part["messageID"], &part["text"]], ["prt_02", "msg_1", "Called the read tool."]);
}

#[test]
fn a_session_that_went_on_after_a_restore_can_be_restored_again() {
    let home = fixtures::synced("opencode");
    let export = home.join(format!("{FOLDER}/ses_oven.opencode.json"));
    home.output(&["restore", "ses_oven"]);
    home.sync();
    finish_fetch(&open(&home));
    home.sync();
    fs::remove_dir_all(home.join(FOLDER)).unwrap();
    home.output(&["restore", "ses_oven"]);
    for file in [export.with_extension("").with_extension("opencode-import"), export] {
        assert!(fs::read_to_string(file).unwrap().contains("In stock"));
    }
}

#[test]
fn the_files_of_an_earlier_restore_do_not_block_a_later_one() {
    let home = fixtures::synced("opencode");
    let [export, import] = ["opencode.json", "opencode-import"].map(|it| home.join(format!("{FOLDER}/ses_oven.{it}")));
    home.output(&["restore", "ses_oven"]);
    fs::write(&import, "outdated").unwrap();
    home.sync();
    finish_fetch(&open(&home));
    home.sync();
    fs::remove_file(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    let restored = home.json(&["restore", "ses_oven"]);
    let mut words = restored["resume"].as_str().unwrap().split(' ');
    let imported = words.find(|word| word.contains("opencode-import")).unwrap();
    for file in [imported.into(), export.clone()] {
        assert!(fs::read_to_string::<std::path::PathBuf>(file).unwrap().contains("In stock"));
    }

    fs::write(&export, "someone's own file").unwrap();
    assert_eq!(home.run(&["restore", "ses_oven", "--no-sync"]).code, 1);
    assert_eq!([export, import].map(|file| fs::read_to_string(file).unwrap()), ["someone's own file", "outdated"]);
}

#[test]
fn a_session_with_a_damaged_row_gets_no_resume_command() {
    let home = fixtures::installed("opencode");
    open(&home).execute("UPDATE part SET data = 'crumbs' WHERE id = 'prt_02'", []).unwrap();
    home.sync();
    fs::remove_file(home.join(format!("{FOLDER}/opencode.db"))).unwrap();
    assert!(home.output(&["restore", "ses_oven"]).ends_with("its agent cannot import these rows.\n"));
}

#[test]
fn changed_tables_are_a_named_problem_and_no_session_counts_as_deleted() {
    let home = fixtures::synced("opencode");
    let rename =
        |from: &str, to: &str| open(&home).execute_batch(&format!("ALTER TABLE {from} RENAME TO {to}")).unwrap();
    rename("session", "conversation");
    assert_eq!(home.sync()["failed_files"], 1);
    assert!(home.output(&["status"]).contains("opencode.db: its tables have changed"));
    assert_eq!(home.value("SELECT count(*), sum(on_disk) FROM sessions"), "2|2");

    rename("conversation", "session");
    home.sync();
    assert_eq!(home.json(&["status"])["failed_files"], 0);
}
