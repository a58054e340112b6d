//! Feed events: their fields, their filters, and when a turn raises one.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, Views, age, append, split_last_line, wait_until, write};

pub fn events(home: &Home, args: &[&str]) -> Vec<Value> {
    home.json_lines(&[&["feed"], args].concat())
}

pub fn texts(objects: &[Value], field: &str) -> Vec<String> {
    objects.iter().map(|it| it[field].as_str().unwrap_or("NULL").to_owned()).collect()
}

/// The turn events that the test consumer has not yet received, as "prompt revision".
fn new_turns(home: &Home) -> Vec<String> {
    let turns = events(home, &["--kind", "turn", "--consumer", "test"]);
    turns.iter().map(|it| format!("{} {}", it["prompt"].as_str().unwrap(), it["revision"])).collect()
}

const NONE: [&str; 0] = [];
const AN_HOUR: Duration = Duration::from_secs(3600);

#[test]
fn every_event_has_the_envelope_and_its_content() {
    let home = Home::new();
    Claude::new("one").say(&home, "Build it");
    let all = events(&home, &[]);
    assert_eq!(texts(&all, "kind"), ["session", "message", "tool_call", "usage", "message", "usage", "turn"]);
    let archive = home.value("SELECT id FROM archive");
    for event in &all {
        let envelope = ["archive", "revision", "session_id", "agent"].map(|it| event[it].clone());
        assert_eq!(envelope, [json!(archive), json!(1), json!("one"), json!("claude")]);
    }
    assert!(all.is_sorted_by(|one, next| one["seq"].as_i64() < next["seq"].as_i64()));
    assert_eq!(std::collections::HashSet::<String>::from_iter(texts(&all, "id")).len(), 7);
    assert_eq!((&all[0]["title"], &all[1]["text"]), (&json!("Build it"), &json!("Build it")));
    assert_eq!((&all[2]["input"]["command"], &all[2]["result"]), (&json!("make"), &json!("built")));
    assert_eq!(all[3]["output_tokens"], 5);
    let turn = ["prompt", "reply", "ending", "at", "tool_calls"].map(|it| all[6][it].clone());
    assert_eq!(json!(turn), json!(["Build it", "Done.", "completed", "2026-03-02T09:00:04.000Z", 1]));
}

#[test]
fn ids_are_the_same_in_every_archive_and_every_version() {
    let home = Home::new();
    Claude::new("one").say(&home, "Build it");
    assert_eq!(
        texts(&events(&home, &["--kind", "session,tool_call,turn"]), "id"),
        ["e3350f79e057669b", "94a9097162a3d629", "072302dc7082224e"]
    );
}

#[test]
fn filters_narrow_the_feed() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let mut claude = Claude::new("one");
    claude.say(&home, "early");
    claude.now = "2026-04-01T00:00:00Z".parse().unwrap();
    claude.say(&home, "late");
    home.sync();
    append(&codex.path(&home), codex.header() + &codex.turn("other"));
    let prompts = |args: &[&str]| texts(&events(&home, &[&["--kind=turn"], args].concat()), "prompt");
    assert_eq!(prompts(&["--agent", "codex"]), ["other"]);
    assert_eq!(prompts(&["--project", "shop"]), ["early", "late"]);
    assert_eq!(prompts(&["--since", "2026-03-20"]), ["late"]);
    assert_eq!(prompts(&["--until", "2026-03-20", "--limit", "1"]), ["early"]);
    assert_eq!(prompts(&["--after", "now"]), NONE);
    let first = events(&home, &["--kind", "turn"])[0]["seq"].to_string();
    assert_eq!(prompts(&["--after", &first]), ["late", "other"]);
    assert!(home.run(&["feed", "--after", "999"]).fails(1).contains("beyond the head"));
    assert!(home.run(&["feed", "--kind", "turns"]).fails(2).contains("tool_call"));
}

#[test]
fn follow_works_as_a_first_command_and_stops_on_a_signal() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    session.say(&home, "first");
    let feed = home.spawn(&["feed", "--kind", "turn", "--follow"]);
    feed.wait_for_stdout("first");
    session.say(&home, "second");
    feed.wait_for_stdout("second");
    assert_eq!(feed.stop().ok().lines().count(), 2);
}

#[test]
fn a_call_is_an_event_once_it_has_its_result() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let (prompt, lines) = (session.prompt("Build it"), session.shell("make", "built", true));
    let (call, result) = split_last_line(&lines);
    append(&session.path(&home), prompt + call);
    assert_eq!(texts(&events(&home, &["--kind", "tool_call"]), "status"), NONE);
    append(&session.path(&home), result);
    assert_eq!(texts(&events(&home, &["--kind", "tool_call"]), "status"), ["ok"]);
}

#[test]
fn a_finished_turn_that_grows_is_sent_again_when_it_finishes() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let path = session.say(&home, "Build it");
    let [before] = events(&home, &["--kind", "turn"]).try_into().unwrap();
    append(&path, session.remark("One more thing."));
    assert_eq!(new_turns(&home), NONE);
    append(&path, session.reply("Now it is done."));
    assert_eq!(new_turns(&home), ["Build it 2"]);
    let [after] = events(&home, &["--kind", "turn"]).try_into().unwrap();
    assert_eq!((&after["id"], &after["reply"]), (&before["id"], &json!("Now it is done.")));
}

#[test]
fn the_idle_timeout_finishes_a_turn_and_a_late_marker_only_updates_its_ending() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let path = session.path(&home);
    append(&path, session.prompt("Build it") + &session.remark("May I?"));
    assert_eq!(new_turns(&home), NONE);
    age(&path, AN_HOUR);
    assert_eq!(new_turns(&home), ["Build it 1"]);
    assert_eq!(texts(&events(&home, &["--kind", "turn"]), "ending"), ["idle"]);
    append(&path, session.prompt("[Request interrupted by user]"));
    assert_eq!(new_turns(&home), NONE);
    assert_eq!(texts(&events(&home, &["--kind", "turn"]), "ending"), ["interrupted"]);
}

#[test]
fn the_daemon_finishes_an_idle_turn_without_a_new_write() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    append(&session.path(&home), session.prompt("Build it") + &session.remark("Built."));
    age(&session.path(&home), Duration::from_secs(597));
    let _daemon = home.watch(&[]);
    wait_until("the turn is finished", || new_turns(&home) == ["Build it 1"]);
}

#[test]
fn finishing_an_idle_turn_does_not_read_an_excluded_file() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let path = session.path(&home);
    append(&path, session.prompt("Build it") + &session.remark("Built."));
    age(&path, Duration::from_secs(597));
    home.output(&["sync"]);
    append(&path, session.prompt("Private"));
    let _daemon = home.watch(&["--exclude", "one.jsonl"]);
    wait_until("the turn is finished", || new_turns(&home) == ["Build it 1"]);
    assert_eq!(home.prompts(), ["Build it"]);
}

/// The shared turn is delivered once, whichever session arrives first and whichever is forgotten.
fn check_fork(forks_mid_turn: bool, fork_continues_first: bool) {
    for (fork_arrives_first, forgotten) in [(false, "parent"), (true, "parent"), (false, "fork")] {
        let (home, mut parent) = (Home::new(), Claude::new("parent"));
        let start = parent.prompt("shared") + &parent.shell("make", "built", true);
        let mut fork = parent.fork("fork");
        let later = if fork_continues_first { &mut parent.now } else { &mut fork.now };
        *later += AN_HOUR;
        let whole = start.clone() + &parent.reply("Done.");
        let copied = fork.replay(&parent, if forks_mid_turn { &start } else { &whole });
        let mut files =
            [(parent.path(&home), whole + &parent.turn("parent's")), (fork.path(&home), copied + &fork.turn("fork's"))];
        if fork_arrives_first {
            files.reverse();
        }
        let mut delivered = Vec::new();
        for (path, lines) in files {
            write(&path, lines);
            delivered.extend(new_turns(&home));
        }
        delivered.sort();
        let mut expected = vec!["fork's 1", "parent's 1", "shared 1"];
        // The parent's copy is longer than the one that was delivered.
        expected.extend((forks_mid_turn && fork_arrives_first).then_some("shared 2"));
        assert_eq!(delivered, expected, "fork first: {fork_arrives_first}");

        events(&home, &["--consumer", "all"]);
        home.output(&["forget", forgotten, "--yes"]);
        assert_eq!(texts(&events(&home, &["--consumer", "all"]), "kind"), ["forgotten"]);
        let left = texts(&events(&home, &["--kind", "turn"]), "prompt");
        assert_eq!(left.iter().filter(|it| *it == "shared").count(), 1, "{forgotten}: {left:?}");
    }
}

#[test]
fn a_fork_repeats_no_turn() {
    check_fork(false, false);
    check_fork(false, true);
}

#[test]
fn a_fork_made_within_a_turn_does_not_resend_a_shorter_turn() {
    check_fork(true, false);
    check_fork(true, true);
}

#[test]
fn a_turn_that_was_undone_is_not_delivered() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    append(&codex.path(&home), codex.header() + &codex.turn("kept") + &codex.turn("undone"));
    home.sync();
    let undo = json!({"type": "event_msg", "payload": {"type": "thread_rolled_back", "num_turns": 1}});
    append(&codex.path(&home), format!("{undo}\n"));
    assert_eq!(new_turns(&home), ["kept 1"]);
    assert_eq!(texts(&home.json_lines(&["pairs"]), "instruction"), ["kept"]);
}

#[test]
fn a_forgotten_session_leaves_one_event_and_keeps_its_ids_if_imported_again() {
    let home = Home::new();
    Claude::new("one").say(&home, "private");
    let before = events(&home, &["--kind", "turn"]);
    home.output(&["forget", "one", "--yes"]);
    let [forgotten] = events(&home, &["--project", "shop"]).try_into().unwrap();
    assert_eq!((&forgotten["kind"], &forgotten["session_id"]), (&json!("forgotten"), &json!("one")));
    assert!(forgotten["at"].as_str().unwrap().parse::<jiff::Timestamp>().is_ok());
    assert_eq!(texts(&events(&home, &["--agent", "codex"]), "kind"), NONE);
    home.output(&["forget", "one", "--undo"]);
    assert_eq!(new_turns(&home), ["private 1"]);
    assert_eq!(texts(&events(&home, &["--kind", "turn"]), "id"), texts(&before, "id"));
}
