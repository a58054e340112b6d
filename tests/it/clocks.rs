//! Which session is the latest, when clocks are wrong or missing.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde_json::json;

use crate::support::{Claude, Home, age, append, write};

const HOUR: Duration = Duration::from_secs(3600);

/// A session whose clock shows `now`, in a file written `ago`.
pub fn dated(home: &Home, id: &str, now: Timestamp, ago: Duration) -> PathBuf {
    let path = Claude { now, ..Claude::new(id) }.say(home, id);
    age(&path, ago);
    path
}

/// Appends to a Cursor chat, which records no times.
pub fn undated(home: &Home, id: &str, prompt: &str) -> PathBuf {
    let path = home.join(format!(".cursor/projects/shop/agent-transcripts/{id}/{id}.jsonl"));
    let content = json!([{"type": "text", "text": format!("<user_query>\n{prompt}\n</user_query>")}]);
    append(&path, format!("{}\n", json!({"role": "user", "message": {"content": content}})));
    path
}

fn set_time(path: &Path, time: SystemTime) {
    File::open(path).unwrap().set_modified(time).unwrap();
}

/// The ids that `sessions` lists, after checking that `last` is the first.
#[track_caller]
fn order(home: &Home) -> Vec<String> {
    let ids: Vec<_> = home.json_lines(&["sessions"]).iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect();
    assert_eq!(home.json_lines(&["show", "last"])[0]["session_id"], ids[0]);
    ids
}

#[test]
fn a_transcript_that_is_ahead_of_its_file_is_placed_by_the_file() {
    let (home, now) = (Home::new(), Timestamp::now());
    dated(&home, "right", now - HOUR, HOUR / 2);
    dated(&home, "zone", now - HOUR / 4, 2 * HOUR);
    dated(&home, "years", "2099-01-01T00:00:00Z".parse().unwrap(), 3 * HOUR);
    assert_eq!(order(&home), ["right", "zone", "years"]);
    assert_eq!(home.output(&["sessions", "--active", "--json"]), "");
    assert_eq!(home.json_lines(&["sessions", "--since", "90m"]).len(), 1);
    home.output(&["sync", "--full"]);
    assert_eq!(order(&home), ["right", "zone", "years"]);
}

#[test]
fn files_from_the_future_come_last_until_they_grow() {
    let (home, future) = (Home::new(), "2099-01-01T00:00:00Z".parse::<Timestamp>().unwrap());
    dated(&home, "right", Timestamp::now() - HOUR, HOUR / 2);
    let mut ahead = Claude { now: future, ..Claude::new("ahead") };
    set_time(&ahead.say(&home, "one"), (future + HOUR).try_into().unwrap());
    set_time(&undated(&home, "chat", "one"), future.try_into().unwrap());
    assert_eq!(order(&home), ["right", "ahead", "chat"]);
    assert_eq!(home.output(&["sessions", "--active", "--json"]), "");

    ahead.say(&home, "two");
    assert_eq!(order(&home), ["ahead", "right", "chat"]);
}

#[test]
fn a_chat_without_times_is_the_latest_if_it_was_written_and_not_if_it_was_copied() {
    let (home, last_week) = (Home::new(), Timestamp::now() - 7 * 24 * HOUR);
    dated(&home, "old", last_week, 7 * 23 * HOUR);
    undated(&home, "chat", "one");
    assert_eq!(order(&home), ["chat", "old"]);

    let copy = Home::new();
    dated(&copy, "old", last_week, Duration::ZERO);
    undated(&copy, "chat", "one");
    assert_eq!(order(&copy), ["old", "chat"]);
    undated(&copy, "chat", "two");
    assert_eq!(order(&copy), ["chat", "old"]);
}

#[test]
fn a_file_that_lost_its_time_is_placed_by_its_transcript() {
    let (home, now) = (Home::new(), Timestamp::now());
    dated(&home, "earlier", now - 2 * HOUR, HOUR);
    set_time(&dated(&home, "later", now - HOUR, HOUR), SystemTime::UNIX_EPOCH);
    assert_eq!(order(&home), ["later", "earlier"]);
}

#[test]
fn a_wrong_clock_in_an_archive_of_format_1_is_distrusted_before_and_after_the_upgrade() {
    let home = Home::new();
    write(&home.database(), std::fs::read(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1.db")).unwrap());
    home.tamper(
        "UPDATE threads SET updated_at = updated_at + 86400000, written_at = 1700000000000 WHERE name = 'parent';
         UPDATE originals SET written_at = 1700000000000 WHERE session = (SELECT id FROM threads WHERE name = 'parent')",
    );
    let oldest = || home.json_lines(&["sessions", "--no-sync"]).pop().unwrap()["id"].clone();
    assert_eq!(oldest(), "parent");
    home.sync();
    assert_eq!(oldest(), "parent");
}

#[test]
fn a_chat_without_times_is_listed_with_the_time_of_its_file() {
    let home = Home::new();
    set_time(&undated(&home, "chat", "one"), "2026-03-15T12:00:00Z".parse::<Timestamp>().unwrap().try_into().unwrap());
    assert!(home.output(&["sessions"]).contains(" 2026-03-1"));
    assert!(home.json(&["sessions"])["updated_at"].is_null());
}
