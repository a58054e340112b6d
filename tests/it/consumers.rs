//! Named consumers, and the hooks that the daemon runs.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::feed::{events, texts};
use crate::support::{Claude, Home, Views, age, append, wait_until, write};

const MEMOS: [&str; 6] = ["feed", "--kind", "turn", "--consumer", "memos", "--"];
const RECORD: &str = r#"cat >> "$HOME/runs""#;
const NONE: [&str; 0] = [];

/// The prompt of each run of `RECORD` so far.
fn runs(home: &Home) -> Vec<String> {
    let runs = fs::read_to_string(home.join("runs")).unwrap_or_default();
    let runs: Vec<Value> = runs.lines().filter_map(|it| serde_json::from_str(it).ok()).collect();
    texts(&runs, "prompt")
}

/// Runs the consumer once, and returns the prompts that its command was given.
fn run_consumer(home: &Home) -> Vec<String> {
    write(&home.join("runs"), "");
    home.output(&[&MEMOS[..], &["sh", "-c", RECORD]].concat());
    runs(home)
}

fn follow_args<'a>(flags: &[&'a str], script: &'a str) -> Vec<&'a str> {
    [&MEMOS[..5], &["--follow"], flags, &["--", "sh", "-c", script]].concat()
}

fn import(home: &Home, cursor: &str) -> Value {
    write(&home.join("seen.json"), cursor);
    home.json(&["consumers", "import", "memos", "seen.json"])
}

#[test]
fn a_session_that_grows_yields_only_its_new_turn() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    session.say(&home, "old");
    assert_eq!(run_consumer(&home), ["old"]);
    append(&session.path(&home), session.prompt("new") + &session.reply("Done."));
    assert_eq!(run_consumer(&home), ["new"]);
}

#[test]
fn a_session_that_is_touched_moved_or_read_again_causes_no_run() {
    let home = Home::new();
    let path = Claude::new("one").say(&home, "old");
    assert_eq!(run_consumer(&home), ["old"]);
    let head = events(&home, &[]).last().unwrap()["seq"].to_string();
    age(&path, Duration::ZERO);
    assert_eq!(run_consumer(&home), NONE);
    fs::rename(path.parent().unwrap(), home.join(".claude/projects/-work-shop-worktree")).unwrap();
    assert_eq!(run_consumer(&home), NONE);
    home.output(&["sync", "--full"]);
    assert_eq!(run_consumer(&home), NONE);
    assert_eq!(texts(&events(&home, &["--after", &head]), "kind"), NONE);
}

#[test]
fn one_old_and_one_new_turn_cause_exactly_one_run() {
    let home = Home::new();
    Claude::new("one").say(&home, "old");
    run_consumer(&home);
    Claude::new("two").say(&home, "new");
    assert_eq!(run_consumer(&home), ["new"]);
}

#[test]
fn an_imported_list_marks_its_sessions_as_seen_including_an_open_turn() {
    let (home, mut listed) = (Home::new(), Claude::new("listed"));
    let path = listed.say(&home, "seen");
    append(&path, listed.prompt("seen, but open") + &listed.remark("Here it is."));
    Claude::new("other").say(&home, "unseen");
    let imported = import(&home, "\u{feff}[\r\n \"listed\",\r\n \"absent\"\r\n]\r\n");
    assert_eq!((&imported["sessions"], &imported["unknown_session_ids"]), (&json!(1), &json!(["absent"])));
    listed.say(&home, "later");
    let mut delivered = run_consumer(&home);
    delivered.sort();
    assert_eq!(delivered, ["later", "unseen"]);
}

#[test]
fn imported_times_mark_sessions_up_to_then_even_if_they_arrive_later() {
    let home = Home::new();
    let mut sessions = ["whole", "fraction", "text", "late"].map(Claude::new);
    let first_ends = "2026-03-02T09:00:04Z".parse::<Timestamp>().unwrap().as_second();
    let say_twice = |session: &mut Claude| {
        session.now += Duration::from_millis(250);
        session.say(&home, "seen");
        session.say(&home, &session.id.clone());
    };
    sessions[..3].iter_mut().for_each(say_twice);
    let cursor = json!({
        "whole": first_ends,
        "fraction": first_ends as f64 + 0.3,
        "text": "2026-03-02T10:00:04.250+01:00",
        "late": first_ends,
    });
    import(&home, &cursor.to_string());
    say_twice(&mut sessions[3]);
    let mut delivered = run_consumer(&home);
    delivered.sort();
    assert_eq!(delivered, ["fraction", "late", "text", "whole"]);
}

#[test]
fn a_turn_written_after_the_import_is_delivered_whatever_its_timestamp() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let modified = session.say(&home, "seen").metadata().unwrap().modified().unwrap();
    import(&home, &json!({"one": Timestamp::try_from(modified).unwrap().as_second()}).to_string());
    session.say(&home, "later");
    assert_eq!(run_consumer(&home), ["later"]);
}

#[test]
fn a_cursor_that_cannot_be_read_imports_nothing() {
    let home = Home::new();
    for (cursor, cause) in [
        ("[1]", "array of session ids"),
        (r#"{"one": 1, "two": "soon"}"#, "two: \"soon\" is neither"),
        (r#"{"one": 1772442004000}"#, "epoch seconds"),
        ("", "EOF"),
    ] {
        write(&home.join("seen.json"), cursor);
        let stderr = home.run(&["consumers", "import", "memos", "seen.json"]).fails(1);
        assert!(stderr.contains("seen.json") && stderr.contains(cause), "{stderr}");
    }
    assert_eq!(home.output(&["consumers", "--json"]), "");
}

#[test]
fn a_transcript_that_vanishes_unread_is_delivered_when_it_reappears_elsewhere() {
    let home = Home::new();
    Claude::new("stays").say(&home, "stays");
    let path = Claude::new("goes").say(&home, "goes");
    // A dangling link is listed in the folder, but fails when it is read.
    fs::rename(&path, home.join("aside")).unwrap();
    std::os::unix::fs::symlink(home.join("nowhere"), &path).unwrap();
    assert_eq!(run_consumer(&home), ["stays"]);
    write(&home.join(".claude/projects/-elsewhere/goes.jsonl"), fs::read(home.join("aside")).unwrap());
    assert_eq!(run_consumer(&home), ["goes"]);
}

#[test]
fn a_failure_stops_the_run_with_the_cursor_before_that_event() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    for prompt in ["first", "poison", "third"] {
        session.say(&home, prompt);
    }
    let stderr = home.run(&[&MEMOS[..], &["grep", "-qv", "poison"]].concat()).fails(1);
    assert!(stderr.contains("grep exited with 1 on event"), "{stderr}");
    let consumer = home.json(&["consumers"]);
    assert_eq!((&consumer["waiting"], &consumer["delivered"]), (&json!(2), &json!(1)));
    assert!(home.output(&["status"]).contains("memos: 2 waiting; failed: grep exited with 1"));
    assert!(home.run(&[&MEMOS[..], &["cat | wc"]].concat()).fails(1).contains("no shell"));
    assert_eq!(run_consumer(&home), ["poison", "third"]);
    assert_eq!(home.json(&["consumers"])["error"], Value::Null);
}

#[test]
fn follow_retries_after_a_failure_and_after_a_timeout() {
    let home = Home::new();
    Claude::new("one").say(&home, "first");
    let script = format!("mkdir failed && exit 9; mkdir hung && sleep 9999; {RECORD}");
    let feed = home.spawn(&follow_args(&["--timeout", "2"], &script));
    wait_until("it is delivered", || !runs(&home).is_empty());
    feed.wait_for_log("did not finish within 2 s");
    feed.wait_for_log("trying again in 2 s");
    feed.stop().ok();
}

#[test]
fn a_running_command_holds_the_lock_but_no_transaction_and_is_repeated_if_killed() {
    let home = Home::new();
    Claude::new("one").say(&home, "first");
    let feed = home.spawn(&follow_args(&["--no-sync"], "echo begun; sleep 9999"));
    home.sync();
    feed.wait_for_stdout("begun");
    assert!(home.run(&MEMOS[..5]).fails(3).contains(&feed.pid().to_string()));
    home.run(&["consumers", "remove", "memos"]).fails(3);
    assert!(!home.is_log_pinned());
    feed.stop().ok();
    assert_eq!(run_consumer(&home), ["first"]);
}

#[test]
fn the_after_flag_applies_only_to_a_new_consumer_and_reset_moves_any_cursor() {
    let (home, mut session) = (Home::new(), Claude::new("one"));
    let from_now = || texts(&events(&home, &[&MEMOS[1..5], &["--after=now"]].concat()), "prompt");
    session.say(&home, "old");
    assert_eq!(from_now(), NONE);
    session.say(&home, "new");
    assert_eq!(from_now(), ["new"]);
    import(&home, r#"["one"]"#);
    home.output(&["consumers", "reset", "memos"]);
    assert_eq!(run_consumer(&home), ["old", "new"]);
    session.say(&home, "skipped");
    home.output(&["consumers", "reset", "memos", "--after", "now"]);
    assert_eq!(run_consumer(&home), NONE);

    home.tamper("UPDATE consumers SET cursor = 999");
    assert!(home.run(&MEMOS[..5]).fails(1).contains("beyond the head"));
    home.output(&["consumers", "remove", "memos"]);
    assert!(home.run(&["consumers", "reset", "memos"]).fails(1).contains("no consumer"));
}

fn hook(name: &str, script: &str) -> String {
    format!("[hooks.{name}]\nkinds = ['turn']\ncommand = ['sh', '-c', {}]\n", json!(script))
}

#[test]
fn a_hook_skips_history_and_other_projects_and_catches_up_after_a_restart() {
    let home = Home::new();
    Claude::live("stored").say(&home, "stored before");
    home.sync();
    Claude::new("old").say(&home, "imported afterwards");
    home.settings(&(hook("record", RECORD) + "project = 'shop'\nagents = 'claude'"));
    let daemon = home.watch(&[]);
    let (mut ours, mut other) = (Claude::live("ours"), Claude::live("other"));
    other.cwd = "/work/api".to_owned();
    other.say(&home, "another project");
    home.wait_for_rows("SELECT count(*) FROM sessions", &["3"]);
    ours.say(&home, "first");
    home.wait_for_rows("SELECT delivered FROM consumers", &["1"]);
    daemon.stop().ok();

    ours.say(&home, "while it was down");
    let _daemon = home.watch(&[]);
    home.wait_for_rows("SELECT delivered FROM consumers", &["2"]);
    assert_eq!(runs(&home), ["first", "while it was down"]);
}

#[test]
fn a_hook_distinguishes_a_slow_clock_from_copied_history() {
    let home = Home::new();
    let behind = |id, hours: u64| {
        let mut session = Claude::live(id);
        session.now -= Duration::from_secs(hours * 3600);
        session
    };
    let mut known = behind("known", 24);
    age(&known.say(&home, "before the hook"), Duration::from_secs(1));
    home.settings(&hook("record", RECORD));
    // Stopping the daemon saves the cursor, which shows that the hook has skipped the history.
    let head = "SELECT cursor > 0 AND cursor = (SELECT max(seq) FROM journal) FROM consumers";
    wait_until("the history is passed over", || {
        let daemon = home.watch(&[]);
        home.wait_for_prompts(&["before the hook"]);
        daemon.stop().ok();
        home.value(head) == "1"
    });
    let _daemon = home.watch(&[]);
    behind("copied", 24 * 30).say(&home, "copied in");
    home.wait_for_rows("SELECT count(*) FROM turns", &["2"]);
    known.say(&home, "appended");
    wait_until("the hook has run", || !runs(&home).is_empty());
    behind("new", 24).say(&home, "new");
    wait_until("the hook has run again", || runs(&home).len() > 1);
    assert_eq!(runs(&home), ["appended", "new"]);
}

#[test]
fn a_hook_runs_for_appends_to_old_sessions_whatever_their_timestamps() {
    let home = Home::new();
    let [mut stored, mut found, mut copied, mut slow] = ["stored", "found", "copied", "slow"].map(Claude::new);
    age(&stored.say(&home, "history"), Duration::from_secs(1));
    home.sync();
    age(&found.say(&home, "history"), Duration::from_secs(1));
    home.settings(&hook("record", RECORD));
    let daemon = home.watch(&[]);
    copied.say(&home, "history");
    let lines = slow.turn("history") + &slow.turn("history");
    let (first, rest) = lines.split_at(lines.len() - 9);
    append(&slow.path(&home), first);
    home.wait_for_prompts(&["history"; 5]);
    append(&slow.path(&home), rest);
    home.wait_for_rows("SELECT count(*) FROM marks", &["4"]);

    for (count, session) in (1..).zip([&mut stored, &mut found, &mut copied]) {
        session.say(&home, &session.id.clone());
        home.wait_for_rows("SELECT delivered FROM consumers", &[&count.to_string()]);
    }
    assert_eq!(runs(&home), ["stored", "found", "copied"]);
    daemon.stop().ok();

    slow.say(&home, "while it was down");
    let _daemon = home.watch(&[]);
    home.wait_for_rows("SELECT delivered FROM consumers", &["4"]);
    assert_eq!(runs(&home)[3..], ["while it was down"]);
}

#[test]
fn sighup_starts_a_new_hook_and_deletes_the_cursor_of_a_removed_one() {
    let (home, mut session) = (Home::new(), Claude::live("one"));
    let daemon = home.watch(&[]);
    session.say(&home, "before");
    home.wait_for_prompts(&["before"]);
    // The hook is still running when it is removed, so it tries to save its cursor as it stops.
    home.settings(&hook("record", &format!("{RECORD}; sleep 9999")));
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_log("reloaded the settings");
    session.now = Timestamp::now();
    session.say(&home, "after");
    wait_until("the hook has run", || !runs(&home).is_empty());
    assert_eq!(runs(&home), ["after"]);

    home.settings("");
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_log("its cursor is dropped");
    daemon.stop().ok();
    assert_eq!(home.output(&["consumers", "--json"]), "");
}

#[test]
fn a_hook_sees_committed_data_and_is_not_delayed_by_slow_or_broken_hooks() {
    let home = Home::new();
    let query =
        format!("{} sql \"SELECT text FROM messages\" | grep -q first && {RECORD}", env!("CARGO_BIN_EXE_wakelog"));
    let broken = hook("broken", "echo no key >&2; exit 4") + "[hooks.absent]\ncommand = './absent'\n";
    home.settings(&(hook("slow", "sleep 9999") + &broken + &hook("works", &query)));
    let daemon = home.watch(&[]);
    let mut session = Claude::live("one");
    session.say(&home, "first");
    wait_until("the hook has run", || runs(&home) == ["first"]);
    session.say(&home, "second");
    wait_until("the hook has run again", || runs(&home) == ["first", "second"]);
    daemon.wait_for_log("absent: cannot run");
    daemon.wait_for_log("broken: sh exited with 4");
    assert!(home.output(&["status"]).contains(": no key"));
    assert!(!daemon.stop().stderr.contains("works:"));
}

#[test]
fn an_idle_hook_commits_nothing_and_is_removed_with_its_setting() {
    let home = Home::new();
    home.settings("[hooks.quiet]\nkinds = 'forgotten'\ncommand = 'true'");
    let daemon = home.watch(&[]);
    let mut session = Claude::live("one");
    for count in 1..=3 {
        session.say(&home, "more");
        home.wait_for_rows("SELECT count(*) FROM turns", &[&count.to_string()]);
    }
    assert_eq!(home.value("SELECT cursor FROM consumers"), "0");
    daemon.stop().ok();
    home.settings("");
    home.watch(&[]).stop().ok();
    assert_eq!(home.output(&["consumers", "--json"]), "");
}

#[test]
fn an_invalid_hook_is_rejected_with_its_line_number() {
    let home = Home::new();
    for (setting, cause) in
        [("command = []", "empty"), ("command = 'cat | wc'", "no shell"), ("kinds = ['turns']", "tool_call")]
    {
        home.settings(&format!("[hooks.wrong]\n{setting}"));
        let stderr = home.run(&["status"]).fails(2);
        assert!(stderr.contains("line 2") && stderr.contains(cause), "{stderr}");
    }
}
