//! Kills, dropped connections and backups, on either side.

use std::fs;

use super::server::{Server, server};
use super::{counts, home_with};
use crate::support::{Claude, Home, Views, age, append, split_last_line, write};

const WAITING: &str = "SELECT count(*) FROM pg_locks WHERE NOT granted";

/// Writes enough rows for several transactions. The server blocks on the last session's rows until the returned
/// connection is dropped.
fn long_push(server: &Server) -> (Home, postgres::Client) {
    let home = Home::new();
    server.push(&Home::new());
    for id in ["a", "b", "c"] {
        let mut session = Claude::new(id);
        let turns: String = (0..1100).map(|turn| session.turn(&format!("{id} {turn}"))).collect();
        write(&session.path(&home), turns);
    }
    server.run(
        "CREATE FUNCTION stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NEW; END';
         CREATE TRIGGER stall BEFORE INSERT ON step_rows FOR EACH ROW WHEN (NEW.text = 'c 1000') EXECUTE FUNCTION stall()",
    );
    let mut blocker = server.connect();
    blocker.batch_execute("SELECT pg_advisory_lock(1)").unwrap();
    (home, blocker)
}

#[test]
fn an_interrupted_push_resumes_after_its_last_commit() {
    let mut server = server!();
    let (home, blocker) = long_push(&server);
    let push = home.spawn(&["push", &server.url()]);
    server.wait_for_rows(WAITING, &["1"]);
    // No read transaction is open while the push waits for the server.
    home.tamper("UPDATE archive SET excluded_projects = 'x'");
    assert!(!home.is_log_pinned());
    drop(push);
    server.crash();
    drop(blocker);
    server.start();
    assert_eq!(server.rows("SELECT id FROM sessions ORDER BY 1"), ["a", "b"]);

    assert_eq!(counts(&server.push(&home)), [1, 2200, 1100, 2200]);
    server.assert_mirrors(&home);
}

#[test]
fn a_dropped_connection_and_a_second_push_duplicate_no_rows() {
    let server = server!();
    let (home, blocker) = long_push(&server);
    let first = home.spawn(&["push", &server.url()]);
    server.wait_for_rows(WAITING, &["1"]);
    let second = home.spawn(&["push", &server.url()]);
    server.wait_for_rows(WAITING, &["2"]);
    server.run("SELECT pg_terminate_backend(pid) FROM pg_locks WHERE NOT granted AND locktype = 'advisory'");
    drop(blocker);

    first.finish().ok();
    second.finish().ok();
    server.assert_mirrors(&home);
}

#[test]
fn each_target_has_its_own_cursor_and_may_be_restored() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    server.run("CREATE DATABASE live");
    let push = |database| counts(&home.json(&["push", &server.url_of("owner", database)]));
    push("live");
    server.wait_for_rows("SELECT count(*) FROM pg_stat_activity WHERE datname = 'live'", &["0"]);
    server.run("CREATE DATABASE backup TEMPLATE live");

    session.say(&home, "two");
    assert_eq!(push("postgres"), [1, 4, 2, 4]);
    assert_eq!(push("live"), [1, 2, 1, 2]);
    session.say(&home, "three");
    assert_eq!(push("postgres"), [1, 2, 1, 2]);

    server.run("DROP DATABASE live WITH (FORCE)");
    server.run("ALTER DATABASE backup RENAME TO live");
    assert_eq!(push("live"), [1, 4, 2, 4]);
    server.assert_mirrors(&home);
}

#[test]
fn a_restored_archive_is_detected_and_the_server_keeps_its_rows() {
    let (server, (home, _)) = (server!(), home_with("a", "one"));
    home.sync();
    let backup = fs::read(home.database()).unwrap();
    let lost = Claude::new("b").say(&home, "only in the server");
    server.push(&home);
    let pushed = home.journal_length();

    fs::remove_file(lost).unwrap();
    write(&home.database(), backup);
    Claude::new("c").say(&home, "under the same seqs");
    Claude::new("d").say(&home, "and beyond");
    let run = home.run(&["push", &server.url()]);
    assert!(home.journal_length() > pushed);
    assert!(run.stderr.contains("restored"), "{run:?}");
    assert_eq!(server.prompts(), ["one", "only in the server", "under the same seqs", "and beyond"]);
    assert_eq!(counts(&server.push(&home)), [0; 4]);
}

#[test]
fn a_restored_archive_with_other_content_at_the_same_seqs_is_detected() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    home.sync();
    let backup = fs::read(home.database()).unwrap();
    let lines = session.shell("ls", "src", true);
    let (call, result) = split_last_line(&lines);
    append(&session.path(&home), call);
    server.push(&home);
    let pushed = home.journal_length();

    write(&home.database(), backup);
    append(&session.path(&home), result);
    server.push(&home);
    assert_eq!(home.journal_length(), pushed);
    server.assert_mirrors(&home);
}

#[test]
fn clock_skew_does_not_affect_what_is_sent() {
    let (server, (home, mut session)) = (server!(), home_with("a", "today"));
    server.push(&home);
    session.now -= jiff::SignedDuration::from_hours(48);
    age(&session.say(&home, "skewed"), std::time::Duration::from_secs(86_400));
    server.run("UPDATE archives SET pushed_at = now() + interval '1 year'");
    server.push(&home);
    server.assert_mirrors(&home);
    assert_eq!(server.prompts().len(), 2);
}
