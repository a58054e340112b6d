//! Which machine a session and its paths belong to.

use std::fs;

use crate::support::{Claude, Home, Run, Views, can_unshare, write};

fn sync_as(home: &Home, host: &str) -> serde_json::Value {
    let wrapper = ["unshare", "-Uru", "sh", "-c", r#"hostname "$0" && exec "$@""#, host];
    serde_json::from_str(&Run::of(&mut home.command_under(&wrapper, &["sync", "--json"]), "").ok()).unwrap()
}

fn hosts(home: &Home) -> Vec<String> {
    home.rows("SELECT id, host, on_disk FROM sessions WHERE id LIKE 's_' ORDER BY id")
}

#[test]
fn an_archive_goes_on_after_its_machine_is_renamed_or_replaced() {
    if !can_unshare() {
        return;
    }
    let (old, mut claude) = (Home::new(), Claude::new("s1"));
    let path = claude.say(&old, "one");
    sync_as(&old, "desk");
    assert_eq!(sync_as(&old, "renamed")["bytes_read"], 0);

    let (new, journal) = (Home::new(), old.journal_length());
    write(&new.database(), fs::read(old.database()).unwrap());
    write(&claude.path(&new), fs::read(path).unwrap());
    drop(old);
    sync_as(&new, "laptop");
    assert_eq!(new.rows(&format!("SELECT DISTINCT kind FROM journal WHERE seq > {journal}")), ["session"]);

    claude.say(&new, "two");
    Claude::new("s2").say(&new, "three");
    sync_as(&new, "laptop");
    assert_eq!(new.prompts(), ["one", "two", "three"]);
    assert_eq!(new.value("SELECT count(*) FROM originals"), "2");
    assert_eq!(hosts(&new), ["s1|desk|1", "s2|laptop|1"]);
}

#[test]
fn an_upgrade_names_the_machine_of_the_sessions_that_it_finds() {
    if !can_unshare() {
        return;
    }
    let home = Home::with_format(1);
    assert!(home.json(&["sql", "SELECT DISTINCT host FROM sessions", "--no-sync"])["host"].is_null());
    sync_as(&home, "desk");
    assert_eq!(home.rows("SELECT DISTINCT host FROM sessions"), ["desk"]);
}

#[test]
fn a_path_of_another_machine_is_not_checked_and_is_restored_into_this_home() {
    let home = Home::new();
    let path = Claude::new("s1").say(&home, "one");
    home.sync();
    let transcript = fs::read(&path).unwrap();
    home.tamper(
        "INSERT INTO machines VALUES (2, 'another archive', 'desk');
         UPDATE file_states SET machine = 2, on_disk = 0, inode = NULL, stamp = NULL,
             path = CAST('/Users/kim/.claude/projects/-work-shop/s1.jsonl' AS BLOB)",
    );
    let theirs = || home.rows("SELECT * FROM file_states WHERE machine = 2");
    let before = theirs();

    write(&path, "this machine has other bytes there");
    assert_eq!(home.json(&["verify"])["files_compared"], 0);
    fs::remove_file(&path).unwrap();
    home.output(&["restore", "s1"]);
    assert_eq!(fs::read(&path).unwrap(), transcript);

    // The same file on this machine is one more path of the same original.
    home.sync();
    assert_eq!(home.rows("SELECT count(*), count(DISTINCT original) FROM file_states"), ["2|1"]);
    fs::remove_file(&path).unwrap();
    home.output(&["restore", "s1"]);
    assert_eq!((fs::read(&path).unwrap(), theirs()), (transcript, before));
}
