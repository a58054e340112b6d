//! `wakelog verify`, and archives that are damaged, foreign or of another format.

use std::fs;
use std::os::unix::fs::FileExt;

use rusqlite::Connection;

use crate::support::{Claude, Home, Views, write};

#[test]
fn an_edit_that_sync_misses_is_found_and_repaired() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let (path, text) =
        (claude.path(&home), (0..40).map(|turn| claude.turn(&format!("prompt {turn}"))).collect::<String>());
    write(&path, &text);
    home.sync();
    assert!(home.output(&["verify"]).contains("all is well"));

    write(&path, text.replace("prompt 20", "edited 20") + &claude.turn("more"));
    home.sync();
    let run = home.run(&["verify"]);
    assert!(run.code == 1 && run.stdout.contains("s1.jsonl") && run.stdout.contains("sync --full"), "{run:?}");

    home.output(&["sync", "--full"]);
    home.output(&["verify"]);
    assert_eq!(home.prompts()[19..22], ["prompt 19", "edited 20", "prompt 21"]);
}

#[test]
fn a_damaged_original_is_found_never_restored_and_repaired_from_its_file() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    for prompt in ["one", "two"] {
        claude.say(&home, prompt);
        home.sync();
    }
    let wrong = zstd::encode_all(&b"other bytes"[..], 1).unwrap();
    Connection::open(home.database()).unwrap().execute("UPDATE chunks SET data = ? WHERE id = 2", [wrong]).unwrap();
    assert_eq!(home.run(&["verify"]).code, 1);
    assert!(home.run(&["restore", "s1", "--to", "out"]).fails(1).contains("damaged"));

    home.output(&["sync", "--full"]);
    home.output(&["verify"]);
    assert_eq!(home.prompts(), ["one", "two"]);
}

#[test]
fn a_damaged_page_is_found() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    let page: u64 = home.value("SELECT rootpage FROM sqlite_schema WHERE name = 'steps_in_order'").parse().unwrap();
    fs::OpenOptions::new()
        .write(true)
        .open(home.database())
        .unwrap()
        .write_all_at(&[0xff; 512], (page - 1) * 4096)
        .unwrap();
    let run = home.run(&["verify"]);
    assert!(run.code == 1 && run.stdout.contains("backup"), "{run:?}");
}

#[test]
fn a_newer_or_foreign_database_is_refused_untouched() {
    let home = Home::new();
    Claude::new("s1").say(&home, "one");
    home.sync();
    home.tamper("PRAGMA user_version = 999");
    Connection::open(home.join("other.db")).unwrap().execute_batch("CREATE TABLE mine (x)").unwrap();
    write(&home.join("notes.txt"), "these are not the bytes of a database, and there are enough of them");

    for (file, message) in [
        (home.database(), "upgrade wakelog"),
        (home.join("other.db"), "not a wakelog archive"),
        (home.join("notes.txt"), "not a database"),
    ] {
        let before = fs::read(&file).unwrap();
        for command in [&["sync"][..], &["sessions"], &["watch", "--no-daemon"]] {
            let error = home.run(&[command, &["--db", file.to_str().unwrap()]].concat()).fails(1);
            assert!(error.contains(message) && error.contains(file.to_str().unwrap()), "{error}");
        }
        assert!(fs::read(&file).unwrap() == before);
    }
}

#[test]
fn a_running_daemon_stops_when_a_newer_wakelog_has_migrated_its_archive() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "one");
    let daemon = home.watch(&[]);
    home.wait_for_prompts(&["one"]);
    home.tamper("PRAGMA user_version = 999");
    claude.say(&home, "two");
    assert!(daemon.finish().fails(1).contains("upgrade wakelog"));
    assert_eq!(home.prompts(), ["one"]);
}

#[test]
fn missing_rows_are_found_and_rebuilt_from_the_original() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    home.sync();
    fs::remove_file(path).unwrap();
    let contents = home.contents();
    home.tamper("DELETE FROM steps WHERE name = 'Bash'");
    assert!(home.run(&["verify"]).stdout.contains("rows of session s1 are missing"));
    home.output(&["sync", "--full"]);
    home.output(&["verify"]);
    assert_eq!(home.contents(), contents);
}

#[test]
fn a_damaged_original_without_a_file_is_not_retried_by_every_command() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    home.sync();
    fs::remove_file(path).unwrap();
    home.tamper("UPDATE chunks SET data = x'00'");
    assert_eq!(home.json(&["sync", "--full"])["failed_files"], 1);
    assert_eq!(home.sync()["failed_files"], 0);
    assert_eq!(home.prompts(), ["one"]);
}
