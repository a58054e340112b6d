//! What Kilo's database and old tasks yield, beyond what they share with OpenCode's and Roo Code's.

use crate::fixtures;
use crate::support::Views;
use crate::views::{described, usage};

const TASK: &str = "ab000001-0000-4000-8000-000000000000";

#[test]
fn a_forks_copy_of_a_subagent_counts_once() {
    let home = fixtures::synced("kilo");
    assert_eq!(
        home.rows("SELECT session_id, input_tokens, output_tokens FROM usage WHERE session_id GLOB 'ses_*' ORDER BY 1"),
        ["ses_kiln|300|50", "ses_probe|100|50"]
    );
    assert_eq!(home.rows("SELECT session_id FROM messages WHERE role = 'task'"), ["ses_probe"]);
}

#[test]
fn a_task_that_was_imported_into_the_database_counts_once() {
    assert_eq!(fixtures::synced("kilo").prompts(), ["Mix a glaze", "Fire the kiln", "Now in blue"]);
}

#[test]
fn an_old_task_has_its_directory_its_model_and_only_the_tokens_that_were_counted() {
    let home = fixtures::synced("kilo");
    assert_eq!(described(&home, TASK), "NULL|glaze|/srv/glaze|NULL|Mix a glaze");
    assert_eq!(usage(&home, TASK), ["m-small|200|30|700|0"]);
}

#[test]
fn a_part_that_only_shows_progress_gives_no_row() {
    let home = fixtures::installed("kilo");
    let spinner =
        r#"{"type":"text","text":"Initializing","synthetic":true,"metadata":{"kilocode.lifecycle":"transient"}}"#;
    let sql =
        "INSERT INTO part (id, message_id, session_id, data) SELECT 'spinner' || id, id, session_id, ? FROM message";
    rusqlite::Connection::open(home.join(".local/share/kilo/kilo.db")).unwrap().execute(sql, [spinner]).unwrap();
    home.sync();
    assert_eq!(home.contents(), fixtures::synced("kilo").contents());
}
