//! The daemon's push, and how `status` reports it.

use std::net::TcpListener;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::home_with;
use super::server::server;
use crate::support::{Home, Process, Views, wait_until};

fn watch(home: &Home, url: &str) -> Process {
    Process::spawn(home.command(&["watch", "--no-daemon"]).env("WAKELOG_PG_URL", url))
}

fn status(home: &Home) -> Value {
    home.json(&["status"])["push"].clone()
}

#[test]
fn the_daemon_pushes_each_commit_and_survives_a_server_restart() {
    let (mut server, (home, mut session)) = (server!(), home_with("a", "one"));
    assert_eq!(status(&home), Value::Null);
    let daemon = watch(&home, &server.url());
    server.wait_for_prompts(&["one"]);

    server.crash();
    session.say(&home, "two");
    home.wait_for_prompts(&["one", "two"]);
    wait_until("status has the error", || status(&home)["error"].is_string());
    assert!(status(&home)["changes_behind"].as_u64() > Some(0));
    let text = home.output(&["status"]);
    assert!(text.contains("changes behind") && text.contains("cannot push: "), "{text}");

    server.start();
    server.wait_for_prompts(&["one", "two"]);
    wait_until("status is up to date", || status(&home)["changes_behind"] == 0);
    assert_eq!(status(&home)["error"], Value::Null);
    server.assert_mirrors(&home);

    home.output(&["forget", "a", "--yes"]);
    server.wait_for_prompts(&[]);
    daemon.stop().ok();
}

#[test]
fn a_schema_dropped_while_the_daemon_runs_is_filled_again() {
    let (server, (home, mut session)) = (server!(), home_with("a", "one"));
    let _daemon = watch(&home, &server.url());
    server.wait_for_prompts(&["one"]);
    server.run("DROP SCHEMA wakelog CASCADE");
    session.say(&home, "two");
    server.wait_for_prompts(&["one", "two"]);
}

#[test]
fn a_server_that_never_answers_does_not_delay_syncing() {
    let (home, mut session) = home_with("a", "one");
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://ann:hunter2@{}/logs", silent.local_addr().unwrap());
    let daemon = watch(&home, &format!("{url}?connect_timeout=1000"));
    let _connection = silent.accept().unwrap();

    session.say(&home, "two");
    home.wait_for_prompts(&["one", "two"]);
    let waiting = status(&home);
    assert_eq!([&waiting["changes_behind"], &waiting["error"]], [&json!(null); 2]);
    assert!(waiting["target"].as_str().unwrap().starts_with("ann@127.0.0.1:"));
    let stopped = daemon.stop();
    assert!(stopped.code == 0 && !stopped.stderr.contains("hunter2"), "{stopped:?}");

    let error = home.run(&["push", &format!("{url}?connect_timeout=1")]).fails(1);
    assert!(error.contains("did not answer"), "{error}");
}

#[test]
fn a_target_that_fails_after_it_was_replaced_stays_out_of_status() {
    let (server, (home, _)) = (server!(), home_with("a", "one"));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let old = format!("postgres://{}/logs?connect_timeout=1000", silent.local_addr().unwrap());
    home.settings(&format!("[push]\nurl = '{old}'"));
    let daemon = home.watch(&[]);
    let connection = silent.accept().unwrap();

    home.settings(&format!("[push]\nurl = '{}'", server.url()));
    daemon.signal(Signal::SIGHUP);
    server.wait_for_prompts(&["one"]);
    wait_until("status is up to date", || status(&home)["changes_behind"] == 0);
    drop(connection);
    // Stopping waits for the old push to end.
    daemon.stop().ok();
    assert_eq!(status(&home)["changes_behind"], 0);
}
