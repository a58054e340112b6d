//! What the two stores of Vibe yield.

use std::fs;

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines};
use crate::support::{Views, write};
use crate::views::{calls, described, messages, results, usage, withdrawn};

const FIRST: &str = "aaaa0001@20260302_090000";
const REWOUND: &str = "bbbb0002@20260302_091000";

#[test]
fn a_log_has_the_time_of_its_folder_and_its_subagents() {
    let home = fixtures::synced("vibe");
    assert_eq!(messages(&home, FIRST), ["user|Bake a loaf", "thinking|Heat first.", "assistant|The oven is cold."]);
    assert_eq!(calls(&home, FIRST), ["bash|shell|./oven|error|2"]);
    let times = format!("SELECT DISTINCT at FROM messages WHERE session_id = '{FIRST}'");
    assert_eq!(home.rows(&times), ["2026-03-02T09:00:00.000Z"]);
    assert_eq!(
        described(&home, "cccc0003@explore_20260302_090005"),
        format!("{FIRST}|oven|/srv/oven|NULL|Find the flour")
    );
}

#[test]
fn a_session_after_a_rewind_owns_only_its_new_messages_and_tokens() {
    let home = fixtures::installed("vibe");
    let [old, new] =
        ["090000_aaaa0001", "091000_bbbb0002"].map(|it| home.join(format!(".vibe/logs/session/session_20260302_{it}")));
    let added = lines(&[
        json!({"role": "user", "injected": true, "content": "Manual `!` command result from the user.\n\nCommand: `ls`\n\nflour"}),
        json!({"role": "user", "content": "Try buns", "message_id": "m5"}),
    ]);
    write(&new.join("messages.jsonl"), fs::read_to_string(old.join("messages.jsonl")).unwrap() + &added);
    let stats = json!({"session_prompt_tokens": 1000, "session_completion_tokens": 45});
    write(&new.join("meta.json"), json!({"parent_session_id": "aaaa0001-0000", "stats": stats}).to_string());
    home.sync();
    assert_eq!(home.prompts()[..2], ["Bake a loaf", "Try buns"]);
    assert_eq!(messages(&home, REWOUND)[0], "command|!ls");
    assert_eq!(usage(&home, FIRST), ["devstral-2512|900|40|NULL|NULL"]);
    assert_eq!(usage(&home, REWOUND), ["NULL|100|5|NULL|NULL"]);
}

#[test]
fn settings_with_pythons_infinity_lose_only_their_keys_and_a_damaged_file_is_not_taken_for_them() {
    let home = fixtures::installed("vibe");
    let meta = home.join(".vibe/logs/session/session_20260302_090000_aaaa0001/meta.json");
    write(&meta, r#"{"config": {"max_price": Infinity, "api_key": "planted"}, "title": "NaN loaves"}"#);
    home.sync();
    assert!(described(&home, FIRST).ends_with("|NaN loaves"), "{}", described(&home, FIRST));

    write(&meta, "garbage");
    assert!(home.run(&["restore", FIRST, "--no-sync"]).fails(1).contains("a different file is there"));
    fs::remove_file(&meta).unwrap();
    home.output(&["restore", FIRST, "--no-sync"]);
    let restored: Value = serde_json::from_slice(&fs::read(&meta).unwrap()).unwrap();
    assert_eq!((&restored["title"], &restored["config"]["api_key"]), (&json!("NaN loaves"), &Value::Null));
}

#[test]
fn the_journal_is_replayed_over_the_snapshot() {
    let home = fixtures::synced("vibe");
    assert_eq!(messages(&home, "rye"), ["user|Knead the rye", "assistant|It is sticky."]);
    assert_eq!(calls(&home, "rye"), ["file_system.bash|shell|./knead|error|2"]);
    assert_eq!(results(&home, "rye"), ["sticky"]);
    assert_eq!(usage(&home, "rye"), ["devstral-2512|300|40|600|NULL"]);
    assert_eq!(endings(&home, "rye"), ["completed"]);
}

/// Vibe checks the hashes of its files.
#[test]
fn restore_writes_every_file_of_a_folder_byte_for_byte() {
    let (home, mut files) = (fixtures::installed("vibe"), fixtures::files("vibe"));
    let journal = files.iter_mut().find(|file| file.path.ends_with("03.jsonl")).unwrap();
    journal.text = format!("\u{feff} {}\r\n{{\"torn\": [\n\"text\"\n{{\"last", journal.text);
    journal.install(&home);
    home.sync();
    fs::remove_dir_all(home.join(".vibe")).unwrap();
    home.sync();
    for id in home.rows("SELECT id FROM sessions") {
        home.output(&["restore", &id]);
    }
    for file in files {
        assert_eq!(fs::read_to_string(home.join(&file.path)).unwrap(), file.text, "{}", file.path.display());
    }
}

#[test]
fn a_subagent_has_the_directory_and_model_of_its_parent() {
    let home = fixtures::installed("vibe");
    let session =
        json!({"id": "child", "rootSessionId": "rye", "parentSessionId": "rye", "tokenUsage": {"inputTokens": 7}});
    let input = json!({"file_path": "crust.txt", "content": [{"old_str": "pale", "new_str": "dark"}]});
    let detail = json!({"toolName": "file_system.search_replace", "input": input});
    let entries = json!([{"type": "effect", "id": "e1", "detail": detail, "state": {"status": "completed"}}]);
    for (name, content) in [
        ("CURRENT", json!({"generation": "01"})),
        ("generations/01/manifest.json", json!({})),
        (
            "generations/01/projection-state.json",
            json!({"snapshot": {"session": session, "history": {"entries": entries}}}),
        ),
    ] {
        write(&home.join(".vibe/logs/session/unified/child").join(name), content.to_string());
    }
    home.sync();
    assert_eq!(described(&home, "child"), "rye|oven|/srv/oven|NULL|NULL");
    assert_eq!(usage(&home, "child"), ["devstral-2512|7|NULL|NULL|NULL"]);
    assert_eq!(home.rows("SELECT path, added, removed FROM edits"), ["/srv/oven/crust.txt|1|1"]);
}

#[test]
fn an_entry_that_is_removed_is_withdrawn_and_one_whose_file_is_missing_is_not() {
    let home = fixtures::installed("vibe");
    let save = |name: &str, content: Value| {
        write(&home.join(".vibe/logs/session/unified/bun").join(name), format!("{content}\n"))
    };
    let prompt = |text| json!({"type": "message", "id": text, "role": "user", "content": text});
    let generation = |chunks: &[&str]| {
        let journal = json!({"path": "journal/1.jsonl"});
        save(
            "generations/1/manifest.json",
            json!({"projection_state": {"chunks": chunks}, "recovery_journal_segment": journal}),
        );
        home.sync();
    };
    save("CURRENT", json!({"generation": "1"}));
    save("generations/1/projection-state.json", json!({}));
    save("journal/1.jsonl", json!({}));
    save("chunks/a.json", json!([prompt("One")]));
    save("chunks/b.json", json!([prompt("Two")]));
    generation(&["a", "b"]);
    generation(&["a", "unwritten"]);
    assert_eq!(messages(&home, "bun"), ["user|One", "user|Two"]);
    save("journal/1.jsonl", json!({"payload": {"delta": [{"op": "remove_entry", "id": "Two"}]}}));
    generation(&["a", "b"]);
    assert_eq!(withdrawn(&home, "bun"), ["Two"]);
}
