//! A long session in an agent's database, of which a sync reads only the end if it can.

use std::fs;

use fastrand::Rng;
use nix::sys::signal::Signal;
use rusqlite::{Connection, params};
use serde_json::{Value, json};
use wakelog::{Archive, Roots};

use crate::random_faults::seeds;
use crate::support::{Home, Run, Views};

const MESSAGES: i64 = 120;
const MESSAGE_BYTES: usize = 2400;

/// An OpenCode session. Message numbers are ids and times, and multiples of 10 unless added in the middle.
struct Session {
    database: Connection,
    last: i64,
}

impl Session {
    fn new(home: &Home) -> Self {
        fs::create_dir_all(home.join(".local/share/opencode")).unwrap();
        let database = Connection::open(home.join(".local/share/opencode/opencode.db")).unwrap();
        let schema = "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
            CREATE TABLE session (id PRIMARY KEY, directory, title, revert, time_created, time_updated);
            CREATE TABLE message (id PRIMARY KEY, session_id, time_created, time_updated, data);
            CREATE TABLE part (id PRIMARY KEY, message_id, session_id, time_updated, data);
            CREATE INDEX parts_by_message ON part (message_id);
            INSERT INTO session VALUES ('s', '/srv/shop', 'Long', NULL, 1772000000000, 0)";
        database.execute_batch(schema).unwrap();
        let mut session = Self { database, last: 0 };
        (0..MESSAGES).for_each(|number| session.append(number % 4 == 0, &"word ".repeat(MESSAGE_BYTES / 5)));
        session
    }

    fn append(&mut self, is_prompt: bool, text: &str) {
        self.last += 10;
        self.insert(self.last, is_prompt, text);
    }

    fn insert(&self, number: i64, is_prompt: bool, text: &str) {
        let data = json!({"role": if is_prompt { "user" } else { "assistant" }}).to_string();
        let sql = "INSERT OR IGNORE INTO message VALUES ('m' || ?1, 's', 1772000000000 + ?1, 0, ?2)";
        self.change(sql, params![number, data]);
        self.set_part(number, "a", &json!({"type": "text", "text": text}));
    }

    fn set_part(&self, message: i64, part: &str, data: &Value) {
        let sql = "INSERT OR REPLACE INTO part VALUES (?1 || ?2, 'm' || ?1, 's', 0, ?3)";
        self.change(sql, params![message, part, data.to_string()]);
    }

    fn change(&self, sql: &str, params: impl rusqlite::Params) {
        let transaction = self.database.unchecked_transaction().unwrap();
        transaction.execute(sql, params).unwrap();
        transaction.execute("UPDATE session SET time_updated = time_updated + 1", []).unwrap();
        transaction.commit().unwrap();
    }

    /// Adds or revises something, mostly near the end.
    fn change_at_random(&mut self, random: &mut Rng) {
        let text = format!("text {}", random.u32(..));
        let back = if random.u8(..6) == 0 { random.i64(0..MESSAGES) } else { random.i64(0..2) };
        let message = self.last - 10 * back;
        let call = |state| json!({"type": "tool", "tool": "bash", "callID": format!("c{message}"), "state": state});
        match random.u8(..10) {
            0..4 => self.append(random.bool(), &text),
            4 => self.insert(message - 5, random.bool(), &text),
            5 => self.set_part(message, "a", &json!({"type": "text", "text": text})),
            6 => self.set_part(message, "b", &call(json!({"status": "completed", "output": text}))),
            7 => self.change("UPDATE session SET title = ?", [text]),
            _ => {
                let finished = json!({"finish": "stop", "tokens": {"input": 5, "output": random.u8(1..)}});
                let sql = "UPDATE message SET data = json_patch(data, ?) WHERE id = 'm' || ?";
                self.change(sql, params![finished.to_string(), message]);
            }
        }
    }
}

/// The rows, how each turn ended, and the bytes of the newest version.
fn contents(home: &Home) -> (Vec<String>, Vec<u8>) {
    let restored = home.json(&["restore", "s", "--to", "out", "--no-sync"]);
    let turns = home.rows("SELECT number, coalesce(ending, 'idle') FROM turns ORDER BY number");
    ([home.contents(), turns].concat(), fs::read(restored["files"][0]["path"].as_str().unwrap()).unwrap())
}

#[track_caller]
fn assert_equals_a_fresh_import(home: &Home, case: &str) {
    let fresh = Home::new();
    Archive::open(fresh.database()).unwrap().sync(&Roots::in_home(home.path())).unwrap();
    let (ours, fresh) = (contents(home), contents(&fresh));
    assert_eq!(ours.0.iter().zip(&fresh.0).find(|(ours, fresh)| ours != fresh), None, "{case}");
    assert!(ours == fresh, "{case}");
}

#[test]
fn after_changes_anywhere_the_archive_equals_one_fresh_import() {
    for seed in seeds().take(seeds().count() / 2) {
        let (home, mut random) = (Home::new(), Rng::with_seed(seed));
        let (mut session, mut short_reads) = (Session::new(&home), 0);
        for _ in 0..16 {
            (0..random.u8(1..3)).for_each(|_| session.change_at_random(&mut random));
            let read = home.sync()["bytes_read"].as_u64().unwrap();
            short_reads += u32::from((1..MESSAGES as u64 * MESSAGE_BYTES as u64 / 2).contains(&read));
        }
        assert!(short_reads > 0, "seed {seed}");
        assert_equals_a_fresh_import(&home, &format!("seed {seed}"));
    }
}

#[test]
fn a_change_before_the_end_is_found_after_a_pause_at_shutdown_or_by_the_next_sync() {
    for signal in [None, Some(Signal::SIGTERM), Some(Signal::SIGKILL)] {
        let home = Home::new();
        let mut session = Session::new(&home);
        home.sync();
        let daemon = home.watch(&[]);
        session.append(true, "Go on");
        home.wait_for_rows("SELECT count(*) FROM messages WHERE text = 'Go on'", &["1"]);
        let both = "UPDATE part SET data = replace(replace(data, 'Go on', 'Go on now'), 'word', 'verb')
                    WHERE message_id IN ('m10', 'm' || ?)";
        session.change(both, [session.last]);
        home.wait_for_rows("SELECT count(*) FROM messages WHERE text = 'Go on now'", &["1"]);
        if let Some(signal) = signal {
            daemon.signal(signal);
            daemon.finish();
        }
        if signal == Some(Signal::SIGKILL) {
            home.sync();
        }
        home.wait_for_rows("SELECT count(*) FROM messages WHERE text GLOB 'verb*'", &["1"]);
        assert_equals_a_fresh_import(&home, &format!("{signal:?}"));
    }
}

#[test]
fn what_the_end_loses_is_kept() {
    let home = Home::new();
    let mut session = Session::new(&home);
    let changes = [
        "DELETE FROM message WHERE id = 'm' || ?",
        "UPDATE part SET data = replace(data, 'only', 'also') WHERE message_id = 'm' || ?",
        "UPDATE part SET data = json_set(data, '$.text', '') WHERE message_id = 'm' || ?",
    ];
    for (number, change) in changes.iter().enumerate() {
        session.append(true, &format!("only here {number}"));
        home.sync();
        session.change(change, [session.last]);
        session.append(false, &"more ".repeat(100));
        home.sync();
    }
    let restored = home.json(&["restore", "s", "--to", "out", "--all-versions"]);
    let read = |file: &Value| fs::read_to_string(file["path"].as_str().unwrap()).unwrap();
    let versions: String = restored["files"].as_array().unwrap().iter().map(read).collect();
    assert!((0..3).all(|number| versions.contains(&format!("only here {number}"))));
    let journal = home.journal_length();
    home.output(&["sync", "--full"]);
    assert_eq!(home.journal_length(), journal);
    home.output(&["verify"]);
}

#[test]
fn content_that_yields_no_row_is_kept_when_it_goes_as_a_turn_comes() {
    let home = Home::new();
    let mut session = Session::new(&home);
    let changes = [
        "DELETE FROM part WHERE id = ? || 'z'",
        "UPDATE part SET data = json_set(data, '$.snapshot', '') WHERE id = ? || 'z'",
    ];
    let cases =
        Vec::from_iter([10, session.last].into_iter().flat_map(|message| changes.map(|change| (message, change))));
    for (number, (message, change)) in cases.iter().enumerate() {
        session.set_part(*message, "z", &json!({"type": "snapshot", "snapshot": format!("only here {number}")}));
        home.sync();
        session.change(change, [message]);
        session.append(false, &"more ".repeat(100));
        home.sync();
    }
    session.append(true, "Growth alone keeps no version");
    home.sync();
    let versions = crate::versions::restored_versions(&home, "s");
    assert_eq!(home.value("SELECT count(*) FROM originals"), (cases.len() + 1).to_string());

    assert!((0..cases.len()).all(|number| versions.concat().contains(&format!("only here {number}"))));
}

#[test]
fn an_undo_reaches_past_the_end_and_so_does_its_redo() {
    let home = Home::new();
    let session = Session::new(&home);
    home.sync();
    for (revert, left) in [(Some(r#"{"messageID":"m50"}"#), 4), (None, MESSAGES)] {
        session.change("UPDATE session SET revert = ?", [revert]);
        home.sync();
        assert_eq!(home.value("SELECT count(*) FROM messages"), left.to_string());
    }
}

#[test]
fn a_scrubbed_secret_does_not_come_back_with_the_end() {
    let home = Home::new();
    let (mut session, secret) = (Session::new(&home), "correct-horse-battery");
    session.append(true, secret);
    home.sync();
    Run::of(&mut home.command(&["scrub", "--yes"]), secret).ok();
    session.append(true, &format!("again {secret}"));
    assert!(home.sync()["bytes_read"].as_u64().unwrap() < MESSAGES as u64 * MESSAGE_BYTES as u64 / 2);
    let (rows, bytes) = contents(&home);
    let stored = rows.concat() + str::from_utf8(&bytes).unwrap();
    assert!(stored.contains("again ") && !stored.contains(secret));
}
