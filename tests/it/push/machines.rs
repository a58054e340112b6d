//! Several machines and one server.

use std::fs;

use super::server::server;
use super::{counts, home_with};
use crate::support::{Claude, Home, Views, append, split_last_line, write};

const TOTALS: &str = "SELECT count(*), sum(output_tokens) FROM usage JOIN sessions ON id = session_id";

fn archive_id(home: &Home) -> String {
    home.value("SELECT id FROM archive")
}

#[test]
fn machines_that_start_at_once_make_the_schema_once() {
    let server = server!();
    let homes: Vec<_> = (0..4).map(|n| home_with(&format!("s{n}"), "hello").0).collect();
    // Blocks the first push in the middle of its migration until all have started.
    let mut blocker = server.connect();
    blocker.batch_execute("BEGIN; CREATE SCHEMA wakelog").unwrap();
    let pushes: Vec<_> = homes.iter().map(|home| home.spawn(&["push", &server.url()])).collect();
    server.wait_for_rows("SELECT count(*) FROM pg_locks WHERE NOT granted", &["4"]);
    blocker.batch_execute("ROLLBACK").unwrap();

    pushes.into_iter().for_each(|push| drop(push.finish().ok()));
    assert_eq!(server.value("SELECT count(DISTINCT id), count(DISTINCT host) FROM machines"), "4|1");
    assert_eq!(server.value(TOTALS), "8|40");
}

#[test]
fn a_session_on_two_machines_counts_once_and_keeps_its_origin() {
    let (server, (desk, _)) = (server!(), home_with("other", "elsewhere"));
    server.push(&desk);
    let (laptop, mut session) = home_with("shared", "one");
    server.push(&laptop);
    write(&session.path(&desk), fs::read(session.path(&laptop)).unwrap());
    session.say(&desk, "two");
    server.push(&desk);

    assert_eq!(server.prompts(), ["elsewhere", "one", "two"]);
    assert_eq!(server.value(TOTALS), "6|30");
    assert_eq!(
        server.value("SELECT machine, extract(second FROM updated_at)::int FROM sessions WHERE id = 'shared'"),
        format!("{}|8", archive_id(&laptop))
    );
    assert_eq!(server.value("SELECT count(*) FROM session_copies WHERE id = 'shared'"), "2");
    assert_eq!([counts(&server.push(&laptop)), counts(&server.push(&desk))], [[0; 4]; 2]);

    laptop.output(&["forget", "shared", "--yes"]);
    server.push(&laptop);
    server.assert_mirrors(&desk);
}

#[test]
fn the_most_complete_copy_of_a_record_is_the_one_shown() {
    let (server, early, late, mut session) = (server!(), Home::new(), Home::new(), Claude::new("a"));
    let lines = session.shell("make", "built", true);
    let (call, _) = split_last_line(&lines);
    write(&session.path(&early), call.replace(r#""output_tokens":5"#, r#""output_tokens":1"#));
    write(&session.path(&late), &lines);
    server.push(&early);
    server.push(&late);
    assert_eq!(server.value(TOTALS), "1|5");
    assert_eq!(server.value("SELECT status FROM tool_calls"), "ok");
}

#[test]
fn a_fork_on_another_machine_does_not_count_its_parent_again() {
    let (server, (laptop, parent), desk) = (server!(), home_with("parent", "shared"), Home::new());
    let mut fork = parent.fork("fork");
    let copied = fs::read_to_string(parent.path(&laptop)).unwrap();
    append(&fork.path(&desk), fork.replay(&parent, &copied));
    fork.say(&desk, "own");
    server.push(&laptop);
    server.push(&desk);
    assert_eq!(server.prompts(), ["own", "shared"]);
    assert_eq!(server.value(TOTALS), "4|20");
}

#[test]
fn two_live_copies_of_one_archive_do_not_resend_each_others_rows() {
    let (server, (old, mut first), new) = (server!(), home_with("a", "one"), Home::new());
    server.push(&old);
    write(&new.database(), fs::read(old.database()).unwrap());
    let mut second = Claude::new("b");
    for _ in 0..2 {
        first.say(&old, "old");
        second.say(&new, "new");
        server.push(&old);
        server.push(&new);
    }
    first.say(&old, "old");
    second.say(&new, "new");
    assert_eq!([counts(&server.push(&old)), counts(&server.push(&new))], [[1, 2, 1, 2]; 2]);
    assert_eq!(server.prompts(), ["one", "old", "old", "old", "new", "new", "new"]);
}

#[test]
fn a_repaired_archive_is_the_same_machine_and_its_rows_replace_the_servers() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    Claude::new("forgotten").say(&home, "private");
    server.push(&home);
    home.output(&["forget", "forgotten", "--yes"]);
    home.output(&["repair"]);
    session.say(&home, "two");
    server.push(&home);
    server.assert_mirrors(&home);
    assert_eq!(server.prompts(), ["one", "two"]);
    assert_eq!(server.rows("SELECT id FROM machines"), [archive_id(&home)]);
    assert_eq!(counts(&server.push(&home)), [0; 4]);
}

#[test]
fn a_newer_schema_is_refused_and_unchanged() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    home.settings(&format!("[push]\nurl = '{}'", server.url()));
    let daemon = home.watch(&[]);
    server.wait_for_prompts(&["one"]);
    server.run("UPDATE wakelog_format SET format = format + 1");
    session.say(&home, "two");

    daemon.wait_for_log("upgrade wakelog");
    assert!(home.run(&["push"]).fails(1).contains("upgrade wakelog"));
    assert_eq!(server.prompts(), ["one"]);
}
