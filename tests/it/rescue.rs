//! A daemon whose archive is deleted.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{Claude, Home, Process, Run, Views};

/// Starts a daemon whose WAL has the only copy of a session, and checks what it saves once `delete` has ended it.
fn assert_rescued(delete: impl FnOnce(&Home, Process) -> Run) {
    let home = Home::new();
    let daemon = home.watch(&[]);
    let path = Claude::new("s1").say(&home, "one");
    home.wait_for_prompts(&["one"]);
    let transcript = fs::read(&path).unwrap();

    let log = delete(&home, daemon).fails(1);
    let (_, copy) = log.split_once("is saved as ").unwrap();
    let (copy, _) = copy.split_once(", ").unwrap();
    assert_eq!(fs::metadata(copy).unwrap().permissions().mode() & 0o777, 0o600);
    fs::remove_file(&path).unwrap();
    home.output(&["restore", "s1", "--db", copy]);
    assert_eq!(fs::read(path).unwrap(), transcript);
    home.output(&["sync", "--db", copy]);
    home.output(&["verify", "--db", copy]);

    home.sync();
    assert!(home.output(&["status"]).contains(copy));
}

#[test]
fn a_write_saves_the_open_copy() {
    assert_rescued(|home, daemon| {
        fs::remove_file(home.database()).unwrap();
        Claude::new("s2").say(home, "two");
        daemon.finish()
    });
}

#[test]
fn an_idle_daemon_saves_the_open_copy_even_without_its_folder() {
    assert_rescued(|home, daemon| {
        fs::remove_dir_all(home.database().parent().unwrap()).unwrap();
        daemon.finish()
    });
}

#[test]
fn stopping_saves_the_open_copy() {
    assert_rescued(|home, daemon| {
        fs::remove_file(home.database()).unwrap();
        daemon.stop()
    });
}
