//! What Hermes's database and old files yield.

use rusqlite::Connection;

use crate::fixtures;
use crate::support::{Home, Views};
use crate::views::{calls, described, messages, usage, withdrawn};

const MAIN: &str = "20260302_090000_a1";

fn execute(home: &Home, sql: &str) {
    Connection::open(home.join(".hermes/state.db")).unwrap().execute_batch(sql).unwrap();
    home.sync();
}

#[test]
fn a_compactions_copies_yield_nothing_but_a_repeated_prompt_does() {
    let home = fixtures::synced("hermes");
    assert_eq!(
        messages(&home, MAIN),
        [
            "user|Set the sails",
            "thinking|Check the wind.",
            "assistant|They are set.",
            "user|Go on",
            "assistant|Going.",
            "system|[CONTEXT SUMMARY]: The sails were set.",
            "user|Go on",
            "user|Read this chart\n[image/png, 3 bytes, ab12e0c6]",
            "system|[ASYNC DELEGATION done]",
        ]
    );
    assert_eq!(calls(&home, MAIN), ["terminal|shell|./hoist|error|2", "patch|edit|sail.txt|ok|NULL"]);
}

#[test]
fn an_undo_stays_quiet_while_the_session_goes_on_and_can_be_reversed() {
    let home = fixtures::synced("hermes");
    assert_eq!(withdrawn(&home, MAIN), ["Scuttle her"]);
    let events = || home.value("SELECT group_concat(event) FROM steps WHERE withdrawn");
    let before = events();
    execute(
        &home,
        &format!("INSERT INTO messages VALUES (NULL, '{MAIN}', 'user', 'Ahoy', NULL, NULL, 1772443000, NULL, 1, 0)"),
    );
    assert_eq!(events(), before);
    execute(&home, "UPDATE messages SET active = 1 WHERE NOT compacted");
    assert_eq!(home.value("SELECT count(*) FROM steps WHERE withdrawn"), "0");
}

#[test]
fn rows_that_are_written_again_are_the_same_records() {
    let home = fixtures::synced("hermes");
    let before = home.contents();
    execute(&home, "UPDATE messages SET id = id + 1000");
    assert_eq!(home.contents(), before);
}

#[test]
fn a_fork_owns_only_what_is_new_and_a_subagent_has_its_own_total() {
    let home = fixtures::synced("hermes");
    assert_eq!(messages(&home, "branch"), ["user|Now the anchor"]);
    assert_eq!(calls(&home, "branch"), [""; 0]);
    assert_eq!(described(&home, "lookout"), format!("{MAIN}|ship|/srv/ship|NULL|Watch for land"));
    assert_eq!(usage(&home, MAIN), ["gpt-5|300|50|600|0", "gpt-5-mini|90|9|0|0"]);
    execute(&home, "INSERT INTO session_model_usage VALUES ('lookout', 'gpt-5', '', '', 60, 6, 0, 0, 1772442003)");
    assert_eq!(usage(&home, "lookout"), ["gpt-5|60|6|0|0"]);
}

#[test]
fn the_two_old_files_of_a_session_are_merged() {
    let (home, old) = (fixtures::synced("hermes"), "20260301_080000_b2");
    assert_eq!(messages(&home, old), ["user|Swab the deck", "assistant|There is no mop."]);
    assert_eq!(calls(&home, old), ["read_file|read|mop.txt|error|NULL"]);
}
