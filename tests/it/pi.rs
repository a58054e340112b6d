//! What Pi's files yield.

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines};
use crate::support::{Home, write};
use crate::views::{calls, described, messages, results, usage};

const MAIN: &str = "b1000001-0000-4000-8000-000000000000";
const FORK: &str = "b1000002-0000-4000-8000-000000000000";
const OLD: &str = "b1000003-0000-4000-8000-000000000000";

fn file_of(session: &str) -> fixtures::File {
    let mut files = fixtures::files("pi").into_iter();
    files.find(|file| file.path.to_str().unwrap().contains(session)).unwrap()
}

#[test]
fn every_branch_is_kept() {
    let home = fixtures::synced("pi");
    assert_eq!(
        messages(&home, MAIN),
        [
            "user|Why did the glaze crack?\n[image/jpeg, 6 bytes, 24fd18b0]",
            "thinking|Check the curve.",
            "assistant|Plotting.",
            "assistant|It cooled too fast.",
            "user|Refire it",
            "system|Request was aborted",
            "user|Mix a new glaze",
            "assistant|Mixed.",
            "command|!ls shelves",
            "system|top",
            "system|The glaze cooled too fast.",
        ]
    );
    assert_eq!(endings(&home, MAIN)[..3], ["completed", "interrupted", "completed"]);
    assert_eq!(described(&home, MAIN), "NULL|kiln|/home/dev/kiln|NULL|Cracked glaze");
}

#[test]
fn calls_that_share_an_id_each_get_their_result() {
    let home = fixtures::synced("pi");
    assert_eq!(
        calls(&home, MAIN),
        ["bash|shell|./curve|error|6", "read|read|firing.log|ok|NULL", "bash|shell|./curve --slow|cancelled|NULL"]
    );
    assert_eq!(results(&home, MAIN)[2], "Command aborted");
}

#[test]
fn a_compaction_has_usage_and_an_empty_aborted_reply_has_none() {
    let expected = ["20|30|400|50", "10|8|0|0", "5|12|450|0", "7|3|0|0", "100|20|0|0"];
    assert_eq!(usage(&fixtures::synced("pi"), MAIN), expected.map(|row| format!("claude-sonnet-4-5|{row}")));
}

#[test]
fn a_fork_owns_its_copies_until_its_parent_arrives() {
    let home = Home::new();
    file_of(FORK).install(&home);
    home.sync();
    assert_eq!((messages(&home, FORK).len(), calls(&home, FORK).len(), usage(&home, FORK).len()), (6, 3, 4));
    file_of(MAIN).install(&home);
    home.sync();
    assert_eq!(messages(&home, FORK), ["user|Try porcelain", "assistant|Trying."]);
    assert_eq!((calls(&home, FORK).len(), usage(&home, FORK).len()), (0, 1));
    assert!(described(&home, FORK).starts_with("NULL|"), "a fork has no parent");
}

#[test]
fn adding_ids_to_an_old_file_changes_nothing() {
    let (home, old) = (Home::new(), file_of(OLD));
    old.install(&home);
    home.sync();
    let feed = home.journal_length();
    let mut entries: Vec<Value> = old.text.lines().map(|line| line.parse().unwrap()).collect();
    entries[0]["version"] = 3.into();
    for (index, entry) in entries.iter_mut().enumerate().skip(1) {
        entry["id"] = format!("{index:08x}").into();
    }
    write(&home.join(&old.path), lines(&entries));
    home.sync();
    assert_eq!(messages(&home, OLD), ["user|Go on", "user|Go on", "assistant|Going."]);
    assert_eq!(home.journal_length(), feed);
}

#[test]
fn the_system_prompt_yields_no_message_and_is_not_reported_as_unknown() {
    let message = |id: &str, body| json!({"type": "message", "id": id, "message": body});
    let log = [
        json!({"type": "session", "id": "s"}),
        message("a", json!({"role": "system", "content": "", "sections": {"rules": "Be brief."}, "toolsAdded": []})),
        message("b", json!({"role": "user", "content": "Glaze it"})),
    ];
    assert_eq!(messages(&fixtures::synced_by_line(".pi/agent/sessions/p/s.jsonl", &log), "s"), ["user|Glaze it"]);
}
