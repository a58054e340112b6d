//! `monitor`, `timeline` and the daemon's alerts, through the binary. The rules that depend on time have unit
//! tests with a simulated clock.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::support::{Claude, Home, Views, age, append, wait_until};

const ALERTS: &str =
    "SELECT s.public_id FROM journal j JOIN session_rows s ON s.id = j.session WHERE j.kind = 'alert' ORDER BY seq";

/// A live session with twenty steps and no waste.
fn live_session(home: &Home, id: &str) -> Claude {
    add_clean_steps(home, Claude::live(id))
}

fn add_clean_steps(home: &Home, mut agent: Claude) -> Claude {
    let mut lines = agent.prompt("Ship it");
    lines.extend((0..20).map(|step| agent.shell(&format!("./task {step}"), "done", true)));
    append(&agent.path(home), lines);
    agent
}

fn add_blind_retries(home: &Home, agent: &mut Claude) {
    let lines: String = (0..8).map(|_| agent.shell("./deploy", "error: no key", false)).collect();
    append(&agent.path(home), lines);
}

fn kinds(entries: &[Value]) -> Vec<&str> {
    entries.iter().map(|entry| entry["kind"].as_str().unwrap()).collect()
}

#[test]
fn a_monitor_alerts_on_new_steps_and_keeps_a_timeline() {
    let home = Home::new();
    let mut agent = live_session(&home, "s1");
    let monitor = home.spawn(&["monitor", "s1"]);
    home.wait_for_rows("SELECT count(*) FROM timeline", &["1"]);
    assert_eq!(monitor.stdout(), "", "a healthy session prints nothing");
    append(&agent.path(&home), agent.prompt("Now deploy"));
    add_blind_retries(&home, &mut agent);
    monitor.wait_for_stdout("Tell the agent");

    let refusal = home.run(&["monitor", "last"]).fails(3);
    assert!(refusal.contains(&format!("s1 is already running, as process {}", monitor.pid())), "{refusal}");
    let printed = monitor.stop().ok();
    assert_eq!(
        printed.matches("Stopped monitoring session s1, since a signal came: 3 entries in").count(),
        1,
        "{printed}"
    );

    let entries = home.json_lines(&["timeline", "s1"]);
    assert_eq!(kinds(&entries), ["check", "prompt", "alert"]);
    assert!(entries.is_sorted_by_key(|entry| entry["at_ms"].as_u64().unwrap()));
    assert_eq!(
        (&entries[1]["text"], &entries[2]["patterns"][0]["name"]),
        (&json!("Now deploy"), &json!("BLIND_RETRY"))
    );
    let trajectory: Value = serde_json::from_str(&home.output(&["timeline", "s1", "--trajectory"])).unwrap();
    assert_eq!(
        trajectory,
        json!([{"timestamp": entries[0]["timestamp"], "step_count": 20, "waste_rate": 0.0, "top_pattern": null}])
    );
    assert_eq!(home.rows(ALERTS), ["s1"]);
}

#[test]
fn a_monitor_ends_by_itself_and_each_run_has_its_own_timeline() {
    let home = Home::new();
    let mut agent = live_session(&home, "s1");
    append(&agent.path(&home), agent.reply("Done."));
    let printed = home.json_lines(&["monitor", "s1", "--interval", "0.01"]);
    assert_eq!(kinds(&printed), ["check", "check", "check", "summary"]);
    assert_eq!((&printed[3]["reason"], &printed[3]["entries"]), (&json!("clean"), &json!(3)));

    age(&agent.path(&home), Duration::from_hours(1));
    assert!(home.output(&["monitor", "s1"]).contains("it has closed: 1 entry"));
    assert_eq!(home.json_lines(&["timeline", "s1"]).len(), 1);
    assert_eq!(home.json_lines(&["timeline", "s1", "--all"]).len(), 4);
}

#[test]
fn a_monitor_that_cannot_start_says_why() {
    let home = Home::new();
    live_session(&home, "s1");
    assert!(home.run(&["monitor", "s2"]).fails(1).contains("no session"));
    assert!(home.run(&["monitor", "s1", "--probe", " "]).fails(2).contains("needs a command"));
    assert!(home.run(&["monitor", "s1", "--interval", "0"]).fails(2).contains("seconds"));
    assert_eq!(home.output(&["timeline", "s1", "--trajectory"]), "[]\n");
}

#[test]
fn a_failed_probe_records_nothing_and_the_next_prompt_runs_it_again() {
    let home = Home::new();
    let mut agent = live_session(&home, "s1");
    let monitor = home.spawn(&["monitor", "s1", "--probe", "cat state | grep changed"]);
    monitor.wait_for_log("the probe exited with 1");
    append(&home.join("state"), "2 files changed\n");
    append(&agent.path(&home), agent.prompt("$(touch injected)"));
    monitor.wait_for_stdout("observed");
    let entries = home.json_lines(&["timeline", "s1"]);
    monitor.stop().ok();
    let probe = entries.iter().find(|entry| entry["kind"] == "probe").unwrap();
    assert_eq!(probe["output"], "2 files changed\n");
    assert!(probe["at_ms"].as_u64() >= Some(5000) && !home.join("injected").exists());
}

#[test]
fn probe_output_after_the_monitor_stops_is_dropped() {
    let home = Home::new();
    live_session(&home, "s1");
    let probe = "trap 'echo late; exit 0' TERM; echo early; touch began; sleep 999 & wait";
    let monitor = home.spawn(&["monitor", "s1", "--probe", probe]);
    wait_until("the probe runs", || home.join("began").exists());
    assert!(!monitor.stop().ok().contains("observed"));
    assert_eq!(kinds(&home.json_lines(&["timeline", "s1"])), ["check"]);
}

#[test]
fn forgetting_a_session_ends_its_monitor_and_removes_its_timeline() {
    let home = Home::new();
    add_blind_retries(&home, &mut live_session(&home, "s1"));
    let monitor = home.spawn(&["monitor", "s1"]);
    monitor.wait_for_stdout("alert");
    home.output(&["forget", "s1", "--yes"]);
    assert!(monitor.finish().ok().contains("it was forgotten"));
    assert_eq!(home.value("SELECT (SELECT count(*) FROM timeline) + (SELECT count(*) FROM alerted)"), "0");
}

#[test]
fn the_daemon_alerts_once_for_live_waste_and_never_for_history() {
    let home = Home::new();
    add_blind_retries(&home, &mut live_session(&home, "found-at-start"));
    let mut agent = live_session(&home, "looping");
    let daemon = home.watch(&[]);
    add_blind_retries(&home, &mut add_clean_steps(&home, Claude::new("copied-in")));
    let mut resumed = add_clean_steps(&home, Claude::new("resumed"));
    add_blind_retries(&home, &mut resumed);
    resumed.now = Timestamp::now();
    resumed.say(&home, "Go on");
    home.wait_for_rows("SELECT count(*) FROM tool_calls", &["105"]);
    add_blind_retries(&home, &mut agent);
    home.wait_for_rows(ALERTS, &["looping"]);
    daemon.stop().ok();

    // The second session's alert shows that the first one's new steps have been evaluated.
    let _daemon = home.watch(&[]);
    add_blind_retries(&home, &mut agent);
    home.wait_for_rows("SELECT count(*) FROM tool_calls", &["121"]);
    add_blind_retries(&home, &mut live_session(&home, "second"));
    home.wait_for_rows(ALERTS, &["looping", "second"]);

    let monitor = home.spawn(&["monitor", "looping"]);
    monitor.wait_for_stdout("alert");
    assert_eq!(home.rows(ALERTS), ["looping", "second"], "the alert is already in the feed");
}

#[test]
fn the_daemon_alerts_for_a_short_session_that_is_stuck() {
    let (home, mut agent) = (Home::new(), Claude::live("short"));
    append(&agent.path(&home), agent.prompt("Build it"));
    let _daemon = home.watch(&[]);
    let lines: String =
        (0..12).map(|_| agent.shell("go build ./... | tail", "a.go:3:1: undefined: cart", true)).collect();
    append(&agent.path(&home), lines);
    home.wait_for_rows("SELECT body ->> 'reason' FROM journal WHERE kind = 'alert'", &["stuck"]);
}

#[test]
fn the_daemon_reads_only_the_end_of_a_long_session() {
    let home = Home::new();
    let mut agent = live_session(&home, "long");
    let lines: String = (0..3000).map(|step| agent.shell(&format!("./more {step}"), "done", true)).collect();
    append(&agent.path(&home), lines);
    home.sync();
    let _daemon = home.watch(&[]);
    let lines: String = (0..20).map(|_| agent.shell("./deploy", "error: no key", false)).collect();
    append(&agent.path(&home), lines);
    home.wait_for_rows("SELECT body ->> 'step_count' FROM journal WHERE kind = 'alert'", &["2000"]);
}

#[test]
fn an_import_sets_off_no_alert_however_recent_its_waste() {
    let (desk, laptop) = (Home::new(), Home::new());
    let _daemon = desk.watch(&[]);
    add_blind_retries(&laptop, &mut live_session(&laptop, "in-archive"));
    laptop.sync();
    add_blind_retries(&laptop, &mut live_session(&laptop, "in-folder"));
    desk.output(&["import", laptop.path().to_str().unwrap()]);
    assert_eq!(desk.value("SELECT count(*) FROM sessions"), "2");
    add_blind_retries(&desk, &mut live_session(&desk, "local"));
    desk.wait_for_rows(ALERTS, &["local"]);
}

#[test]
fn an_alert_runs_a_hook() {
    let home = Home::new();
    home.settings("[hooks.waste]\nkinds = ['alert']\ncommand = ['sh', '-c', 'cat > ~/part && mv ~/part ~/heard']");
    let _daemon = home.watch(&[]);
    add_blind_retries(&home, &mut live_session(&home, "s1"));
    wait_until("the hook has run", || home.join("heard").exists());
    let alert: Value = serde_json::from_slice(&std::fs::read(home.join("heard")).unwrap()).unwrap();
    for (field, expected) in [
        ("kind", "alert"),
        ("session_id", "s1"),
        ("agent", "claude"),
        ("reason", "high_rate"),
        ("top_pattern", "BLIND_RETRY"),
    ] {
        assert_eq!(alert[field], expected);
    }
    assert_eq!(home.json(&["feed", "--kind", "alert"]), alert);
}
