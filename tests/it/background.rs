//! The daemon in the background: starting, stopping, reloading, its log and its status.

use std::fs::read_to_string;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};

use crate::support::{Claude, Home, Process, Run, Views, append, wait_until, write};

const LOG: &str = ".local/share/wakelog/sessions.db.log";

/// Stops the daemon when the test ends, however it ends.
struct Background<'a>(&'a Home, Pid);

impl<'a> Background<'a> {
    fn start(home: &'a Home, flags: &[&str]) -> Self {
        let pid = home.json(&[&["watch"], flags].concat())["pid"].as_i64().unwrap();
        Self(home, Pid::from_raw(pid as i32))
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        self.0.run(&["stop"]);
    }
}

#[test]
fn watch_returns_once_watching_and_stop_reports_what_was_stored() {
    let (home, mut session) = (Home::new(), Claude::new("s"));
    session.say(&home, "one");
    let daemon = Background::start(&home, &["-v", "--max-watches", "1", "--interval", "0.05"]);
    assert_eq!(getsid(Some(daemon.1)), Ok(daemon.1));
    let status = home.output(&["status"]);
    for expected in ["running, pid", "1 of 1", "raise --max-watches", "~/.claude/projects, 1 file"] {
        assert!(status.contains(expected), "{status}");
    }
    let transcript = session.say(&home, "two");
    home.wait_for_prompts(&["one", "two"]);

    let stopped = home.output(&["stop"]);
    assert!(stopped.contains("stored 1 new session, 4 messages, 2 tool calls"), "{stopped}");
    assert!(home.output(&["status"]).contains("the last one stopped"));
    assert_eq!(home.output(&["stop"]), "The daemon is not running.\n");
    let log = read_to_string(home.join(LOG)).unwrap();
    for expected in ["Watched", "BudgetSpent", &format!("{}: read", transcript.display())] {
        assert!(log.contains(expected), "{log}");
    }
    assert_eq!(home.join(LOG).metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_startup_error_is_printed_with_its_exit_code() {
    let home = Home::new();
    write(&home.join("file"), "");
    assert!(home.run(&["watch", "--db", "file/db"]).fails(1).contains("file/db"));
    assert!(home.run(&["watch", "--log", "file/log"]).fails(1).contains("cannot open the log"));
    let daemon = Background::start(&home, &[]);
    assert!(home.run(&["watch"]).fails(3).contains(&format!("as process {}", daemon.1)));
}

#[test]
fn the_daemon_starts_straight_after_a_kill_and_stops_while_suspended() {
    let home = Home::new();
    let first = Background::start(&home, &[]);
    kill(first.1, Signal::SIGKILL).unwrap();
    let second = Background::start(&home, &[]);
    kill(second.1, Signal::SIGKILL).unwrap();
    wait_until("the daemon has exited", || home.output(&["status"]).contains("was killed"));
    let third = Background::start(&home, &[]);
    kill(third.1, Signal::SIGSTOP).unwrap();
    assert_eq!(home.json(&["stop"])["pid"], third.1.as_raw());
}

#[test]
fn the_daemon_resolves_relative_paths_and_closes_inherited_descriptors() {
    let home = Home::new();
    append(&home.join("copy/projects/p/s.jsonl"), Claude::new("s").turn("one"));
    let _daemon = Background(&home, Pid::this());
    // Descriptor 3 is a copy of the output pipe, so this returns only after the daemon has closed it.
    let shell = ["sh", "-c", "\"$@\" 3>&1", "sh"];
    Run::of(&mut home.command_under(&shell, &["watch", "--root", "claude=copy"]), "").ok();
    home.wait_for_prompts(&["one"]);
}

#[test]
fn a_full_log_is_rotated() {
    let home = Home::new();
    write(&home.join(LOG), "x".repeat(1 << 20));
    let _daemon = Background::start(&home, &[]);
    let log = read_to_string(home.join(LOG)).unwrap();
    assert!(log.contains("watching") && log.len() < 4096);
    assert_eq!(home.join(format!("{LOG}.1")).metadata().unwrap().len(), 1 << 20);
}

#[test]
fn a_reload_takes_good_settings_and_refuses_bad_ones() {
    let (home, status) = (Home::new(), |home: &Home| home.json(&["status"]));
    let daemon = home.watch(&[]);
    append(&home.join("other/kept/a.jsonl"), Claude::new("a").turn("one"));
    append(&home.join("other/left/b.jsonl"), Claude::new("b").turn("excluded"));
    home.settings("roots.claude = '~/other'\n[watch]\nexclude = 'left'\nmax_watches = 77");
    daemon.signal(Signal::SIGHUP);
    home.wait_for_prompts(&["one"]);
    assert_eq!(status(&home)["daemon"]["max_watches"], 77);

    home.settings("\n[watch]\ndebounce = 'soon'");
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_log("the old settings stay in force");
    append(&home.join("other/kept/c.jsonl"), Claude::new("c").turn("two"));
    home.wait_for_prompts(&["one", "two"]);
    assert!(home.output(&["status"]).contains("config.toml: line 3"));

    home.settings("");
    assert!(status(&home)["settings_error"].is_string(), "it has not reloaded yet");
    daemon.signal(Signal::SIGHUP);
    wait_until("the error is gone", || status(&home)["settings_error"].is_null());

    home.settings("not toml");
    assert_eq!(home.json(&["stop"])["stopped"], true);
    assert_eq!(daemon.finish().code, 0);
}

#[test]
fn the_daemon_is_ready_before_it_imports_and_pings_the_watchdog_when_idle() {
    let home = Home::new();
    home.sync();
    Claude::new("s").say(&home, "one");
    let writer = rusqlite::Connection::open(home.database()).unwrap();
    writer.execute_batch("BEGIN IMMEDIATE").unwrap();
    let socket = UnixDatagram::bind(home.join("notify")).unwrap();
    socket.set_read_timeout(Some(std::time::Duration::from_secs(90))).unwrap();
    let wait_for_message = |what: &str| {
        let mut message = [0; 256];
        while socket.recv(&mut message).map(|_| !message.starts_with(what.as_bytes())).unwrap() {}
    };
    let mut command = home.command(&["watch", "--no-daemon"]);
    command.env("NOTIFY_SOCKET", home.join("notify")).env("WATCHDOG_USEC", "900000");
    let daemon = Process::spawn(&mut command);

    wait_for_message("READY=1");
    assert_eq!(home.json(&["status"])["files_behind"], 1);
    drop(writer);
    (0..5).for_each(|_| wait_for_message("WATCHDOG=1"));
    daemon.signal(Signal::SIGTERM);
    wait_for_message("STOPPING=1");
    assert_eq!(daemon.finish().code, 0);
}
