//! `wakelog statusline`, and the limits that it and `usage --limits` show.

use std::process::Stdio;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::attention::{api_error, question};
use crate::support::{Claude, Codex, Home, Run, Views, append, write};
use crate::usage::response;

fn line(home: &Home, input: impl ToString) -> String {
    let run = Run::of(&mut home.command(&["statusline"]), &input.to_string());
    assert_eq!(run.stderr, "");
    run.ok().trim_end().to_owned()
}

fn in_hours(hours: i64) -> i64 {
    Timestamp::now().as_second() + hours * 3600
}

fn limits(home: &Home) -> Vec<String> {
    let limit =
        |it: &Value| format!("{} {} {}", it["agent"].as_str().unwrap(), it["window_minutes"], it["used_percent"]);
    home.json_lines(&["usage", "--limits"]).iter().map(limit).collect()
}

fn report(codex: &mut Codex, limits: Value) -> String {
    codex.line("event_msg", json!({"type": "token_count", "info": null, "rate_limits": limits}))
}

#[test]
fn it_shows_cost_context_limits_and_other_sessions_that_wait() {
    let (home, mut own, mut codex) = (Home::new(), Claude::live("own"), Codex::new(1));
    let spend = |claude: &mut Claude, at: Timestamp| {
        response(claude, &at.to_string(), "claude-opus-4-5", json!({"input_tokens": 100_000}))
    };
    let history =
        spend(&mut own, Timestamp::now() - SignedDuration::from_hours(48)) + &spend(&mut own, Timestamp::now());
    write(&own.path(&home), history + &own.prompt("Ask") + &question(&mut own, "Mine?").0);
    let mut other = Claude { cwd: "/work/#[x]$(y)%`z`".to_owned(), ..Claude::live("other") };
    write(&other.path(&home), other.prompt("Ask") + &question(&mut other, "Theirs?").0);
    let weekly = json!({"primary": {"used_percent": 91, "window_minutes": 10080, "resets_at": in_hours(50)}});
    write(&codex.path(&home), codex.header() + &report(&mut codex, weekly));
    home.sync();
    let _daemon = home.watch(&[]);

    let input = json!({"session_id": "own", "model": {"display_name": "Opus 4.5"}, "cost": {"total_cost_usd": 0.5},
        "context_window": {"used_percentage": 42}, "rate_limits": {"five_hour": {"used_percentage": 12.5, "resets_at": in_hours(1)}}});
    let limits = "claude 5h 13% · codex 7d 91% (resets in 2d 1h)";
    assert_eq!(
        line(&home, input),
        format!(
            "● claude in x(y)z waiting: question · Opus 4.5 · $1.00 session · $0.50 today · context 42% · {limits}"
        )
    );
    assert!(line(&home, "").ends_with(&format!("waiting: question +1 · $0.50 today · {limits}")));
}

#[test]
fn it_prints_what_it_can_and_never_syncs() {
    let home = Home::new();
    Claude::live("s1").say(&home, "hello");
    for input in
        ["", "nonsense", "[1]", r#"{"cost":"#, &"[".repeat(2_000_000), r#"{"cost":{"total_cost_usd":-1},"model":7}"#]
    {
        assert_eq!(line(&home, input), "not watching");
    }
    assert!(!home.database().exists());

    let input = json!({"session_id": 7, "cost": {"total_cost_usd": 1.5}, "rate_limits": {"five_hour": {"used_percentage": "x"}}});
    write(&home.database(), "not an archive");
    home.settings("nonsense");
    assert_eq!(line(&home, input), "$1.50 session · not watching · bad settings");

    let mut child = home.command(&["statusline"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let _never_closed = child.stdin.take();
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_writer_does_not_hold_it_up_and_an_exclusive_lock_only_shortens_it() {
    let (home, input) = (Home::new(), json!({"cost": {"total_cost_usd": 2}}));
    home.sync();
    let db = rusqlite::Connection::open(home.database()).unwrap();
    db.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(line(&home, &input), "$2.00 session · $0.00 today · not watching");
    db.execute_batch("COMMIT; PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; DELETE FROM marks").unwrap();
    assert_eq!(line(&home, &input), "$2.00 session · not watching");
}

#[test]
fn claudes_limits_are_kept_and_an_idle_session_does_not_set_them_back() {
    let (home, soon) = (Home::new(), in_hours(1));
    let after = |session: &str, used: u8, resets_at: i64| {
        line(
            &home,
            json!({"session_id": session, "rate_limits": {"five_hour": {"used_percentage": used, "resets_at": resets_at}}}),
        );
        limits(&home)
    };
    assert_eq!(after("busy", 40, soon), ["claude 300 40.0"]);
    assert_eq!(after("idle", 10, soon), ["claude 300 40.0"]);
    assert_eq!(after("idle", 99, in_hours(-4)), ["claude 300 40.0"]);
    assert_eq!(after("idle", 2, in_hours(6)), ["claude 300 2.0"]);
    assert_eq!(home.output(&["usage", "--limits", "--agent", "codex"]), "");
}

#[test]
fn only_a_new_response_renews_claudes_limits_and_forget_removes_them() {
    let (home, soon) = (Home::new(), in_hours(1));
    let after = |session: &str, cost: u8, used: u8, resets_at: i64| {
        let window = json!({"five_hour": {"used_percentage": used, "resets_at": resets_at}});
        line(&home, json!({"session_id": session, "cost": {"total_cost_usd": cost}, "rate_limits": window}));
        home.json(&["usage", "--limits"])
    };
    let first = after("busy", 1, 40, soon);
    assert_eq!(after("busy", 1, 40, soon), first, "a repeat keeps its age");
    assert_eq!(after("idle", 1, 30, soon + 1), first);
    assert_eq!(after("other", 1, 90, soon - 1800), first);
    assert_ne!(after("busy", 2, 40, soon)["at"], first["at"]);
    let raised = after("busy", 3, 8, soon);
    assert_eq!(raised["used_percent"], 8.0, "a larger plan lowers the share");
    assert_eq!(after("idle", 1, 30, soon + 1), raised);

    Claude::new("busy").say(&home, "hello");
    home.output(&["forget", "busy", "--yes"]);
    assert!(!home.database().with_extension("db.limits.json").exists());
}

#[test]
fn a_question_comes_before_an_older_limit() {
    let (home, mut limited, mut asking) = (Home::new(), Claude::live("a"), Claude::live("b"));
    limited.now -= SignedDuration::from_mins(1);
    write(&limited.path(&home), limited.prompt("Go") + &api_error(&mut limited, "rate_limit", "Back at 3pm"));
    write(&asking.path(&home), asking.prompt("Ask") + &question(&mut asking, "Which?").0);
    home.sync();
    assert!(line(&home, "").contains("waiting: question +1"));
}

#[test]
fn codexs_limits_are_its_latest_report_whatever_order_files_are_read_in() {
    let (home, mut early, mut late) = (Home::new(), Codex::new(1), Codex::new(2));
    assert!(home.run(&["usage", "--limits"]).stderr.contains("No such limit has been reported"));
    let window =
        |used: u8, minutes: u32| json!({"used_percent": used, "window_minutes": minutes, "resets_in_seconds": 60});
    late.now += SignedDuration::from_hours(1);
    append(
        &late.path(&home),
        late.header() + &report(&mut late, json!({"limit_id": "codex", "primary": window(7, 10080)})),
    );
    append(&late.path(&home), report(&mut late, json!({"primary": null, "secondary": null})));
    home.sync();
    write(
        &early.path(&home),
        early.header() + &report(&mut early, json!({"primary": window(50, 300), "secondary": window(5, 10080)})),
    );
    let expected = json!({"agent": "codex", "name": null, "window_minutes": 10080, "used_percent": 7.0,
        "resets_at": "2026-03-02T10:01:03.000Z", "at": "2026-03-02T10:00:03.000Z"});
    assert_eq!(home.json(&["usage", "--limits"]), expected);
    assert!(home.output(&["usage", "--limits"]).contains("was 7%"));
    assert!(!line(&home, "").contains("codex"), "a window that has ended is left out");

    home.output(&["forget", &late.id, "--yes"]);
    assert_eq!(limits(&home), ["codex 300 50.0", "codex 10080 5.0"]);
    assert_eq!(home.value("SELECT count(*) FROM plan_limits"), "2");
}
