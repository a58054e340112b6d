//! The costs that a report saves beside the archive.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{NOON, SONNET, response};
use crate::support::{Claude, Home, append, write};

/// Appends responses of 1,000 input tokens, a minute apart.
fn respond(home: &Home, session: &mut Claude, minutes: std::ops::Range<i64>) {
    let at = |minute| (NOON.parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minute)).to_string();
    let lines = minutes.map(|minute| response(session, &at(minute), SONNET, json!({"input_tokens": 1000})));
    let lines: String = lines.collect();
    append(&session.path(home), lines);
}

/// Two sessions of 600 responses each, and the file that their first report has saved.
fn reported_home() -> (Home, [Claude; 2], PathBuf) {
    let (home, mut sessions) = (Home::new(), ["s1", "s2"].map(Claude::new));
    sessions.iter_mut().for_each(|session| respond(&home, session, 0..600));
    assert_eq!(total(&home, &[])["responses"], 1200);
    let file = home.database().with_extension("db.costs");
    assert!(file.exists());
    (home, sessions, file)
}

fn total(home: &Home, flags: &[&str]) -> Value {
    home.json(&[&["usage"], flags].concat())["total"].take()
}

#[test]
fn saved_costs_give_the_same_reports_as_the_responses() {
    let (home, _, file) = reported_home();
    let (database, inode) = (home.database(), file.metadata().unwrap().ino());
    let requests: [&[&str]; 4] = [
        &["--by", "hour,session", "--timezone", "Asia/Kathmandu"],
        &["--by", "block"],
        &["--since", "2026-03-02T12:07:00Z", "--until", "2026-03-02T12:20:30Z"],
        &["--by", "turn"],
    ];
    let saved = requests.map(|flags| home.json(&[&["usage"], flags].concat()));
    assert_eq!(saved[2]["total"]["responses"], 28, "a bound within a quarter of an hour divides it");
    assert_eq!(file.metadata().unwrap().ino(), inode, "nothing had to be priced");

    fs::remove_file(&file).unwrap();
    let priced = requests.map(|flags| home.json(&[&["usage", "--db", database.to_str().unwrap()], flags].concat()));
    assert_eq!(saved, priced);
    assert!(!file.exists(), "nothing is left beside a named archive");
}

#[test]
fn saved_costs_are_used_until_the_session_the_prices_or_the_file_changes() {
    let (home, [mut first, _], file) = reported_home();
    // No journal entry tells of this change, so it shows which sessions are priced again.
    home.tamper("UPDATE responses SET input = 2000");
    assert_eq!(total(&home, &[])["input_tokens"], 1_200_000);
    respond(&home, &mut first, 600..601);
    assert_eq!(total(&home, &[])["input_tokens"], 1_801_000);

    let mut damaged = fs::read(&file).unwrap();
    *damaged.last_mut().unwrap() ^= 1;
    write(&file, damaged);
    assert_eq!(total(&home, &[])["input_tokens"], 2_401_000);

    home.settings(&format!("[usage.prices.\"{SONNET}\"]\ninput = 1\noutput = 1\n"));
    assert_eq!(total(&home, &[])["cost_usd"], 2.401);
    home.output(&["forget", "s1", "--yes"]);
    assert!(!file.exists());
}

#[test]
fn saved_costs_do_not_outlive_the_history_of_an_archive_that_a_backup_replaced() {
    let (home, [mut first, mut second], file) = reported_home();
    let (backup, earlier) = (fs::read(home.database()).unwrap(), fs::read(first.path(&home)).unwrap());
    respond(&home, &mut first, 600..610);
    fs::remove_file(&file).unwrap();
    assert_eq!(total(&home, &[])["responses"], 1210);

    write(&home.database(), backup);
    write(&first.path(&home), earlier);
    respond(&home, &mut second, 600..630);
    assert_eq!(total(&home, &[])["responses"], 1230);
}
