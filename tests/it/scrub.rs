//! `wakelog scrub` removes one secret, keeps its sessions whole, and keeps it out.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Claude, Codex, Home, Run, Views, append, write};
use crate::versions::restored_versions;

const SECRET: &str = "zq9Xv7Lm2Rt4Kc1Nw5";
const STARS: &str = "******************";

fn scrub(home: &Home, typed: &str, flags: &[&str]) -> Run {
    Run::of(&mut home.command(&[&["scrub"], flags].concat()), typed)
}

/// Searches every byte beside the archive, in the lower case of the index too, and the stored originals.
#[track_caller]
fn assert_gone(home: &Home, text: &str) {
    for file in fs::read_dir(home.database().parent().unwrap()).unwrap().map(|entry| entry.unwrap().path()) {
        let bytes = fs::read(&file).unwrap().to_ascii_lowercase();
        assert!(memchr::memmem::find(&bytes, text.to_lowercase().as_bytes()).is_none(), "{} has it", file.display());
    }
    for id in home.rows("SELECT id FROM sessions") {
        assert!(!restored_versions(home, &id).concat().contains(text), "{id} has it");
    }
}

fn result_line(text: &str) -> String {
    let call = json!({"type": "assistant", "uuid": "c", "message": {"content": [{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": format!("login {SECRET}")}}]}});
    let result = json!({"type": "user", "uuid": "r", "message": {"content": [{"type": "tool_result", "tool_use_id": "t", "content": text}]}});
    format!("{call}\n{result}\n")
}

#[test]
fn a_secret_leaves_rows_originals_and_index_and_stays_out() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    // The title and the two ends that a row keeps of a result are cut inside the secret.
    let path = claude.say(&home, &format!("{} {SECRET} please", "word ".repeat(17)));
    append(&path, result_line(&format!("{}{SECRET}{}{SECRET}{}", ". ".repeat(74), "\n".repeat(900), ". ".repeat(400))));
    home.sync();
    let source = fs::read_to_string(&path).unwrap();

    let report: Value =
        serde_json::from_str(&scrub(&home, &format!("\u{feff}{SECRET}\r\n"), &["--yes", "--json"]).ok()).unwrap();
    assert_eq!((&report["session_ids"], &report["files"]), (&json!(["s1"]), &json!([path])));
    assert_eq!(report["occurrences"], source.matches(SECRET).count());
    assert_gone(&home, &SECRET[..10]);
    assert_eq!(restored_versions(&home, "s1"), [source.replace(SECRET, STARS)]);
    assert_eq!(fs::read_to_string(&path).unwrap(), source, "the agent's file is not touched");
    assert_eq!(home.json(&["search", "please"])["session_id"], "s1");

    // The secret comes again, split between two syncs.
    let turn = claude.turn(&format!("again {SECRET}"));
    let (first, second) = turn.split_at(turn.find(SECRET).unwrap() + 4);
    for part in [first, second] {
        append(&path, part);
        home.sync();
    }
    let journal = home.journal_length();
    home.output(&["sync", "--full"]);
    assert_eq!(home.journal_length(), journal);
    assert_eq!(home.prompts()[1], format!("again {STARS}"));
    assert_gone(&home, &SECRET[..10]);
    home.output(&["verify"]);
}

#[test]
fn a_record_keyed_by_its_text_keeps_its_row_and_event() {
    let (home, mut codex) = (Home::new(), Codex::new(1));
    let prompt = format!("use {SECRET}");
    write(&codex.path(&home), codex.clone().header() + &codex.turn(&prompt) + &codex.turn(&prompt));
    let ids = || Vec::from_iter(home.json_lines(&["feed"]).iter().map(|event| event["id"].to_string()));
    let (mut before, rows) = (ids(), home.value("SELECT count(*) FROM all_messages"));
    scrub(&home, SECRET, &["--yes"]).ok();
    home.output(&["sync", "--full"]);
    assert_eq!(home.prompts(), vec![format!("use {STARS}"); 2]);
    assert_eq!(home.value("SELECT count(*) FROM all_messages"), rows);
    let mut after = ids();
    before.sort();
    after.sort();
    assert_eq!(after, before);
}

#[test]
fn every_version_and_spelling_is_scrubbed_and_json_stays_valid() {
    let (home, secret) = (Home::new(), "pä\"ss/<w0rd>kumquat");
    let path = home.join(".gemini/tmp/p/chats/session-s.json");
    let message = |id: &str, text: String| json!({"id": id, "type": "user", "content": text});
    let nested = json!({"password": secret}).to_string();
    let documents = [vec![message("1", secret.to_owned())], vec![message("2", nested)]];
    for (messages, spelling) in documents.into_iter().zip(["\\u00e4", "ä"]) {
        write(&path, json!({"sessionId": "s", "messages": messages}).to_string().replace('ä', spelling));
        home.sync();
    }
    scrub(&home, secret, &["--yes"]).ok();
    assert_gone(&home, "kumquat");
    let versions = restored_versions(&home, "s");
    assert_eq!(versions.iter().filter(|version| serde_json::from_str::<Value>(version).is_ok()).count(), 2);
    assert_eq!(home.prompts().len(), 2);
}

#[test]
fn each_line_of_a_key_is_found_alone() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    claude.say(&home, "1→-----BEGIN KEY-----\n2→MIIEvQIBADANBgkq\n3→hkiG9w0BAQEFAASC\n4→-----END KEY-----");
    scrub(&home, "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n-----END KEY-----\n", &["--yes"]).ok();
    assert_eq!(home.prompts(), ["1→-----BEGIN KEY-----\n2→****************\n3→****************\n4→-----END KEY-----"]);
}

#[test]
fn a_running_daemon_obeys_the_scrub() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let _daemon = home.watch(&[]);
    claude.say(&home, SECRET);
    home.wait_for_prompts(&[SECRET]);
    scrub(&home, SECRET, &["--yes"]).ok();
    claude.say(&home, SECRET);
    home.wait_for_prompts(&[STARS, STARS]);
    assert_gone(&home, SECRET);
}

#[test]
fn an_interrupted_scrub_is_finished_by_the_next_sync() {
    let (other, home) = (Home::new(), Home::new());
    scrub(&other, SECRET, &["--yes"]).ok();
    let path = Claude::new("s1").say(&home, SECRET);
    home.sync();
    fs::remove_file(path).unwrap();
    // A kill just after the rules were saved leaves this.
    home.tamper(&format!(
        "ATTACH '{}' AS other; INSERT INTO scrub_rules SELECT id, salt, length, filter, hash, 1 FROM other.scrub_rules",
        other.database().display()
    ));
    home.sync();
    assert_eq!(home.prompts(), [STARS]);
    assert_gone(&home, SECRET);
}

#[test]
fn what_would_do_harm_or_was_not_confirmed_changes_nothing() {
    let (home, mut claude) = (Home::new(), Claude::new("session-one"));
    claude.say(&home, SECRET);
    home.sync();
    let contents = home.contents();
    assert!(scrub(&home, SECRET, &[]).fails(1).contains("in 1 session."));
    assert!(!scrub(&home, "", &[SECRET]).fails(2).contains(SECRET));
    for (typed, code, why) in [
        ("", 2, "at least 6"),
        ("abc\n", 2, "at least 6"),
        (r#"{"key": "value"}"#, 2, "looks like JSON"),
        (&"x".repeat(20_000), 2, "16 KiB"),
        ("assistant", 1, "own format"),
        ("session-one", 1, "id or folder"),
    ] {
        assert!(scrub(&home, typed, &["--yes"]).fails(code).contains(why), "{why}");
    }
    assert_eq!((home.contents(), home.value("SELECT count(*) FROM scrub_rules")), (contents, "0".to_owned()));
}

#[test]
fn the_list_says_where_each_secret_is_without_showing_it() {
    let (home, mut claude) = (Home::new(), Claude::new("s1"));
    let token = ["ghp", "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"].join("_");
    let path = claude.say(&home, "look");
    append(&path, result_line(&format!("{}\nGH={token}\n{}", ". ".repeat(400), ". ".repeat(400))));
    let found = home.json_lines(&["scrub", "--list"]).into_iter().find(|found| found["start"] == "ghp_").unwrap();
    assert_eq!((&found["session_id"], &found["in"], &found["length"]), (&json!("s1"), &json!("result"), &json!(40)));
    assert!(!home.output(&["scrub", "--list"]).contains(&token[..8]));
    scrub(&home, &token, &["--yes"]).ok();
    assert!(!home.output(&["scrub", "--list"]).contains("ghp_"));
}

#[test]
fn index_files_are_named_and_so_is_every_file_at_a_second_run() {
    let (home, codex) = (Home::new(), Codex::new(1));
    let (index, transcript) = (home.join(".codex/session_index.jsonl"), Claude::new("s1").say(&home, SECRET));
    write(&codex.path(&home), codex.clone().header());
    write(&index, format!("{}\n", json!({"id": codex.id, "thread_name": SECRET})));
    for _ in 0..2 {
        let report: Value = serde_json::from_str(&scrub(&home, SECRET, &["--yes", "--json"]).ok()).unwrap();
        assert_eq!(report["files"], json!([transcript, index]));
    }
    assert_gone(&home, SECRET);
}
