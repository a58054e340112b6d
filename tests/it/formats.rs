//! This version opens an archive of each released format without losing anything.
//!
//! `tests/formats/N.db` was written by the first release with format N, and `N.txt` lists its rows. Neither may
//! be changed.

use std::fs;
use std::path::Path;

use crate::support::{Home, Views};

/// Only the columns that every format has had, so that adding one changes nothing here.
const QUERIES: [&str; 4] = [
    "SELECT id, native_id, agent, parent_id, project, cwd, git_branch, title, started_at, updated_at, path FROM sessions ORDER BY id",
    "SELECT session_id, position, turn, role, at, model, text, inherited, withdrawn FROM all_messages ORDER BY 1, 2",
    "SELECT session_id, position, turn, at, call_id, name, kind, input, status, result, result_bytes, inherited FROM all_tool_calls ORDER BY 1, 2",
    "SELECT session_id, at, model, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens FROM usage ORDER BY 1, 2",
];

#[test]
fn the_first_format_keeps_its_rows_index_originals_cursor_and_tombstone() {
    let (home, formats) = (Home::with_format(1), Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats"));
    let rows = || QUERIES.iter().flat_map(|sql| home.rows(sql)).map(|row| row + "\n").collect::<String>();
    let expected = fs::read_to_string(formats.join("1.txt")).unwrap();

    home.output(&["verify"]);
    assert_eq!(rows(), expected);
    assert_eq!(home.json_lines(&["search", "rounding"])[0]["session_id"], "parent");
    assert!(home.run(&["show", "gone"]).fails(1).contains("forgotten"));
    assert_eq!(home.json(&["restore", "parent", "--to", "out"])["files"].as_array().unwrap().len(), 2);

    home.output(&["sync", "--full"]);
    assert_eq!(rows(), expected);
    assert_eq!(home.output(&["feed", "--kind", "turn", "--consumer", "memos"]), "", "it had seen every turn");
    assert_eq!(home.json_lines(&["feed", "--kind", "turn"]).len(), 3);
}

#[test]
fn a_question_about_edits_is_not_answered_from_the_first_format() {
    let home = Home::with_format(1);
    for args in [
        &["blame", "a.py"][..],
        &["sessions", "--file", "."],
        &["sessions", "--commit", "HEAD"],
        &["show", "parent", "--diff"],
    ] {
        assert!(home.run(&[args, &["--no-sync"]].concat()).fails(1).contains("`wakelog sync` upgrades it"), "{args:?}");
    }
    home.output(&["show", "parent", "--diff"]);
}
