//! What happens to stored rows when the parser changes. The tests stand in for other parsers with SQL.

use std::fs;
use std::time::Duration;

use crate::support::{Claude, Home, Views, age, append, write};

/// Adds a prompt at the end of the session and a response, as an older parser might have misread them.
const MISREAD: &str = "
    INSERT INTO steps (session, key, position, turn, role, at, digest, original, start, text)
    SELECT session, 1, max(position) + 1, max(turn) + 1, 'user', max(at), 1, original, max(start), 'bogus' FROM steps;
    INSERT INTO words (rowid, text) VALUES (last_insert_rowid(), 'bogus');
    INSERT INTO turns (id, session, number) SELECT id, session, turn FROM steps WHERE key = 1;
    UPDATE session_rows SET last_position = last_position + 1;
    INSERT INTO responses (session, key, output, partial, digest, revision, original, start)
    SELECT session, 1, 5000, 0, 1, 1, original, 0 FROM responses LIMIT 1;
    UPDATE originals SET parser = parser - 1";

#[test]
fn rows_that_a_better_parser_no_longer_yields_are_withdrawn() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one");
    home.sync();
    let tokens = home.value("SELECT sum(output_tokens) FROM usage");
    home.tamper(MISREAD);
    assert_eq!(home.prompts(), ["one", "bogus"]);

    home.sync();
    assert_eq!(home.prompts(), ["one"]);
    assert_eq!(home.value("SELECT withdrawn FROM all_messages WHERE text = 'bogus'"), "1");
    assert_eq!(home.value("SELECT sum(output_tokens) FROM usage"), tokens);
    let journal = home.journal_length();
    home.output(&["sync", "--full"]);
    assert_eq!(home.journal_length(), journal, "a row is withdrawn once");

    append(&path, claude.turn("two"));
    home.sync();
    assert_eq!(home.rows("SELECT turn, text FROM messages WHERE role = 'user'"), ["1|one", "2|two"]);
    home.output(&["verify"]);
}

#[test]
fn a_withdrawn_row_returns_when_a_parser_yields_it_again() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    home.sync();
    let contents = home.contents();
    home.tamper(
        "UPDATE steps SET withdrawn = 2, turn = NULL; DELETE FROM turns;
         UPDATE responses SET withdrawn = 1, inherited = 1, event = NULL; UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!(home.contents(), contents);
}

#[test]
fn a_record_that_only_another_file_still_yields_is_kept() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (one, two) = (claude.turn("one"), claude.turn("two"));
    write(&claude.path(&home), one + &two);
    home.sync();
    write(&claude.path(&home), &two);
    home.sync();
    // An older parser found the first turn in the newer version too.
    home.tamper(
        "UPDATE steps SET original = (SELECT max(id) FROM originals); UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn an_older_parser_leaves_alone_what_a_newer_one_read() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&home, "one");
    home.sync();
    home.tamper(
        "UPDATE originals SET parser = parser + 1, newest_parser = parser + 1;
         UPDATE steps SET text = 'better', digest = 0 WHERE role = 'user'; UPDATE file_states SET stamp = 1",
    );
    for command in [&["sync"][..], &["sync", "--full"]] {
        assert_eq!(home.json(command)["failed_files"], 0);
        assert_eq!(home.prompts(), ["better"]);
    }
    append(&path, claude.turn("two"));
    assert_eq!(home.sync()["failed_files"], 1);
    assert_eq!(home.prompts(), ["better"]);
    assert!(home.output(&["status"]).contains("upgrade wakelog"));
}

#[test]
fn between_files_of_equal_rank_the_newer_wins_whichever_is_read_first() {
    let chat = |text| {
        format!(r#"{{"sessionId":"s","summary":"{text}","messages":[{{"id":"m","type":"user","content":"{text}"}}]}}"#)
    };
    for order in [["old", "new"], ["new", "old"]] {
        let home = Home::new();
        for name in order {
            let path = home.join(format!(".gemini/tmp/p/chats/session-{name}.json"));
            write(&path, chat(name));
            age(&path, Duration::from_secs(if name == "old" { 7200 } else { 3600 }));
            home.sync();
            fs::remove_file(path).unwrap();
        }
        assert_eq!(home.rows("SELECT title, text FROM sessions, messages"), ["new|new"], "{order:?}");
    }
}

#[test]
fn a_result_that_a_better_parser_does_not_yield_is_dropped() {
    let home = Home::new();
    let call = r#"{"type":"assistant","message":{"content":[{"type":"tool_use","id":"t","name":"Bash"}]}}"#;
    write(&home.join(".claude/projects/p/s.jsonl"), format!("{call}\n"));
    home.sync();
    home.tamper(
        "UPDATE steps SET result_original = original, result_start = 0, status = 'ok', result_digest = 1, result = 'of another';
         UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!(home.value("SELECT status, result FROM tool_calls"), "pending|NULL");
}
