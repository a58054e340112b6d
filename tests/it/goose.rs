//! What Goose's database and old files yield.

use rusqlite::Connection;

use crate::fixtures;
use crate::support::{Home, Views};
use crate::views::{calls, described, messages, usage, withdrawn};

const MAIN: &str = "20260302_1@090000";

fn execute(home: &Home, sql: &str) {
    Connection::open(home.join(".local/share/goose/sessions/sessions.db")).unwrap().execute_batch(sql).unwrap();
    home.sync();
}

#[test]
fn a_reply_in_several_rows_has_its_reasoning_once() {
    let home = fixtures::synced("goose");
    assert_eq!(
        messages(&home, MAIN),
        ["user|Prune the vine", "thinking|Look first.", "assistant|Pruned.", "system|Carry on"]
    );
    assert_eq!(calls(&home, MAIN), ["shell|shell|./snip|error|2", "edit|edit|vine.txt|ok|NULL"]);
    assert_eq!(home.rows("SELECT path, added, removed FROM edits"), ["/srv/vine/vine.txt|1|1"]);
    assert_eq!(usage(&home, MAIN), ["gpt-5|300|40|600|NULL", "gpt-5|1000|5|NULL|NULL"]);
}

#[test]
fn forks_subagents_and_imported_files_count_once() {
    let home = fixtures::synced("goose");
    assert_eq!(home.prompts(), ["Prune the vine", "Now the hedge", "Water the fig"]);
    assert_eq!(described(&home, "20260302_3@090003"), format!("{MAIN}|vine|/srv/vine|NULL|Fetch the ladder"));
    assert_eq!(calls(&home, "fig"), ["developer__text_editor|read|fig.txt|error|NULL"]);
}

#[test]
fn a_ledger_that_carries_the_total_forward_replaces_it() {
    let home = fixtures::synced("goose");
    execute(
        &home,
        "INSERT INTO usage_ledger VALUES (3, 'fig', 1772443000, NULL, 70, 7, NULL, NULL, 'carried_forward'),
                                         (4, 'fig', 1772443001, 'gpt-5', 90, 9, NULL, NULL, NULL);
         UPDATE sessions SET accumulated_input_tokens = 160, accumulated_output_tokens = 16 WHERE id = 'fig'",
    );
    assert_eq!(usage(&home, "fig"), ["gpt-5|70|7|NULL|NULL", "gpt-5|90|9|NULL|NULL"]);
}

#[test]
fn an_id_that_is_used_again_is_another_session() {
    let home = fixtures::synced("goose");
    execute(
        &home,
        r#"UPDATE sessions SET created_at = '2026-03-02 11:00:00', parent_session_id = NULL WHERE id = '20260302_3';
           UPDATE messages SET message_id = 'new', created_timestamp = 1772449200,
               content_json = '[{"type":"text","text":"Rake"}]' WHERE session_id = '20260302_3'"#,
    );
    assert_eq!(messages(&home, "20260302_3@090003"), ["task|Fetch the ladder"]);
    assert_eq!(messages(&home, "20260302_3@110000"), ["user|Rake"]);
}

#[test]
fn a_session_is_resumed_only_while_the_database_has_it() {
    let home = fixtures::synced("goose");
    assert!(home.output(&["resume", MAIN, "--print"]).contains("goose session --resume --session-id 20260302_1\n"));
    execute(&home, "DELETE FROM sessions WHERE id = '20260302_1'");
    assert!(home.run(&["resume", MAIN, "--print"]).stderr.contains("needs its own database"));
}

fn say(id: u32, text: &str) -> String {
    format!(
        r#"INSERT INTO messages (id, message_id, session_id, role, content_json, created_timestamp)
           VALUES ({id}, 'm{id}', '20260302_1', 'user', '[{{"type":"text","text":"{text}"}}]', 1772450000 + {id});"#
    )
}

#[test]
fn an_edited_prompt_is_withdrawn_and_a_cleared_context_is_not() {
    let home = fixtures::synced("goose");
    execute(&home, &say(100, "Burn it"));
    execute(&home, &format!("DELETE FROM messages WHERE id = 100; {}", say(101, "Water it")));
    assert_eq!(withdrawn(&home, MAIN), ["Burn it"]);
    execute(&home, &format!("DELETE FROM messages WHERE session_id = '20260302_1'; {}", say(102, "Anew")));
    home.output(&["sync", "--full"]);
    assert_eq!(withdrawn(&home, MAIN), ["Burn it"]);
}

#[test]
fn the_end_of_a_long_session_withdraws_nothing_before_it() {
    let home = fixtures::synced("goose");
    let long = "word ".repeat(2000);
    execute(&home, &String::from_iter((100..160).map(|id| say(id, &long).replace("'user'", "'assistant'"))));
    execute(&home, &say(160, "More"));
    assert_eq!(messages(&home, MAIN).last().unwrap(), "user|More");
    assert_eq!(withdrawn(&home, MAIN), [""; 0]);
}
