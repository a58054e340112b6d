//! What Cursor's databases yield, and how they are joined with its transcripts.

use std::fs;

use rusqlite::Connection;
use serde_json::{Value, json};

use crate::fixtures::{self, lines};
use crate::support::{Home, Views, append, wait_until, write};
use crate::views::{calls, described, messages, results, usage, withdrawn};

const DATABASE: &str = ".config/Cursor/User/globalStorage/state.vscdb";

struct Editor(Connection);

impl Editor {
    fn of(home: &Home) -> Self {
        let database = Connection::open(home.join(DATABASE)).unwrap();
        database.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF").unwrap();
        Self(database)
    }

    fn put(&self, key: &str, value: &Value) {
        self.0.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", [key, &value.to_string()]).unwrap();
    }

    /// Writes a chat of prompts, of which those before `first_new` are there already.
    fn chat(&self, id: &str, prompts: &[&str], first_new: usize) {
        let transaction = self.0.unchecked_transaction().unwrap();
        for prompt in &prompts[first_new..] {
            self.put(&format!("bubbleId:{id}:{prompt}"), &json!({"type": 1, "text": prompt, "bulk": "x".repeat(4000)}));
        }
        let headers: Vec<_> = prompts.iter().map(|prompt| json!({"bubbleId": prompt})).collect();
        self.put(&format!("composerData:{id}"), &json!({"fullConversationHeadersOnly": headers}));
        transaction.commit().unwrap();
    }
}

#[test]
fn a_chat_of_the_editor_has_its_listed_bubbles_in_order() {
    let home = fixtures::synced("cursor");
    assert_eq!(described(&home, "pear"), "NULL|orchard|/srv/orchard|NULL|Pruning");
    assert_eq!(
        messages(&home, "pear"),
        ["user|Prune the pear tree 🍐", "thinking|Winter is best.", "assistant|Pruned."]
    );
    assert_eq!(
        calls(&home, "pear"),
        [
            "run_terminal_command_v2|shell|saw|error|1",
            "read_file_v2|read|/srv/orchard/pear.md|ok|NULL",
            "search_replace|edit|/srv/orchard/pear.md|denied|NULL",
            "grep|search|bud|pending|NULL",
        ]
    );
    assert_eq!(results(&home, "pear")[..2], ["blunt", "old"]);
    assert_eq!(usage(&home, "pear"), ["m-large|900|40|NULL|NULL"]);
    assert_eq!(messages(&home, "graft"), ["task|Find a graft", "assistant|Quince."]);
    assert_eq!(described(&home, "graft"), "pear|orchard|/srv/orchard|NULL|Find a graft");
}

#[test]
fn a_chat_of_the_cli_has_outcomes_and_can_be_resumed() {
    let home = fixtures::synced("cursor");
    assert_eq!(described(&home, "cider"), "NULL|cider|/srv/cider|NULL|Pressing");
    let turn = ["user|Press the apples", "assistant|It jammed."];
    assert_eq!(messages(&home, "cider")[1..], [turn[0], "thinking|Wash first.", turn[1], turn[0], turn[1]]);
    assert_eq!(calls(&home, "cider"), ["Shell|shell|press|error|4"]);
    assert!(home.output(&["resume", "cider", "--print"]).contains("cursor-agent --resume cider"));
}

#[test]
fn a_transcript_adds_nothing_to_a_chat_in_a_database_whichever_comes_first() {
    let message = |role, text| json!({"role": role, "message": {"content": [{"type": "text", "text": text}]}});
    let call =
        json!({"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {}}]}});
    let rows = |home: &Home, id| {
        let own = format!("SELECT count(*) FROM all_messages WHERE session_id = '{id}' AND NOT inherited");
        (messages(home, id), calls(home, id), home.value(&own))
    };
    let alone = fixtures::synced("cursor");
    for is_transcript_first in [true, false] {
        let home = if is_transcript_first { Home::new() } else { fixtures::synced("cursor") };
        let path = |id| home.join(format!(".cursor/projects/srv/agent-transcripts/{id}/{id}.jsonl"));
        write(&path("pear"), lines(&[message("user", "Prune the pear tree 🍐"), call.clone()]));
        write(&path("cider"), lines(&[message("user", "Press the apples"), call.clone()]));
        home.sync();
        if is_transcript_first {
            fixtures::files("cursor").iter().for_each(|file| file.install(&home));
            home.sync();
        }
        append(&path("pear"), lines(&[message("assistant", "Pruned.")]));
        for flags in [&["sync"][..], &["sync", "--full"]] {
            home.output(flags);
            assert_eq!(["pear", "cider"].map(|id| rows(&home, id)), ["pear", "cider"].map(|id| rows(&alone, id)));
        }
        let transcript = fs::read(path("pear")).unwrap();
        fs::remove_file(path("pear")).unwrap();
        home.output(&["restore", "pear"]);
        assert_eq!(fs::read(path("pear")).unwrap(), transcript);
    }
}

fn transcript(home: &Home, id: &str, steps: &[(&str, &str)]) {
    let line = |&(role, text): &(&str, &str)| match role {
        "call" => {
            json!({"role": "assistant", "message": {"content": [{"type": "tool_use", "name": "Shell", "input": {"command": text}}]}})
        }
        _ => json!({"role": role, "message": {"content": text}}),
    };
    append(
        &home.join(format!(".cursor/projects/srv/agent-transcripts/{id}/{id}.jsonl")),
        lines(&Vec::from_iter(steps.iter().map(line))),
    );
    home.sync();
}

fn record_events(home: &Home) -> Vec<Value> {
    let events = home.json_lines(&["feed", "--kind", "message", "--kind", "tool_call"]);
    events.iter().map(|event| event["seq"].clone()).collect()
}

#[test]
fn what_a_database_lacks_comes_from_the_transcript_until_it_has_it() {
    let steps = [
        ("user", "One"),
        ("assistant", "First"),
        ("user", "Two"),
        ("call", "ls"),
        ("assistant", "Second"),
        ("user", "One"),
    ];
    let expected = ["user|One", "assistant|First", "user|Two", "assistant|Second", "user|One"];
    let bubbles = [
        json!({"type": 1, "text": "One"}),
        json!({"type": 2, "text": "First"}),
        json!({"type": 1, "text": "Two"}),
        json!({"type": 2, "toolFormerData": {"name": "run_terminal_command_v2", "params": r#"{"command":"ls"}"#, "status": "completed"}}),
        json!({"type": 2, "text": "Second"}),
        json!({"type": 1, "text": "One"}),
    ];
    for is_transcript_first in [true, false] {
        let home = fixtures::installed("cursor");
        let editor = Editor::of(&home);
        let store = |present: &[usize]| {
            for &index in present {
                let mut bubble = bubbles[index].clone();
                bubble["createdAt"] = json!(1_772_438_400 + index);
                editor.put(&format!("bubbleId:gap:{index}"), &bubble);
            }
            let headers = Vec::from_iter((0..bubbles.len()).map(|index| json!({"bubbleId": index.to_string()})));
            editor.put("composerData:gap", &json!({"fullConversationHeadersOnly": headers}));
            home.sync();
        };
        if is_transcript_first {
            transcript(&home, "gap", &steps[..4]);
        }
        store(&[0, 2]);
        transcript(&home, "gap", &steps[if is_transcript_first { 4 } else { 0 }..]);
        assert_eq!(messages(&home, "gap"), expected, "{is_transcript_first}");
        assert_eq!(calls(&home, "gap"), ["Shell|shell|ls|unknown|NULL"]);
        let (rows, events) = (home.contents(), record_events(&home));
        home.output(&["sync", "--full"]);
        assert_eq!((home.contents(), record_events(&home)), (rows, events));

        store(&[1, 3, 4]);
        assert_eq!(messages(&home, "gap"), expected, "{is_transcript_first}");
        assert_eq!(calls(&home, "gap"), ["run_terminal_command_v2|shell|ls|ok|NULL"]);
        // A database that lists no missing bubble undoes nothing that only the transcript has.
        store(&[5]);
        transcript(&home, "gap", &[("assistant", "Third")]);
        editor.put("bubbleId:gap:5", &json!({"type": 1, "text": "One", "createdAt": 1_772_438_405, "more": 1}));
        home.sync();
        assert_eq!(messages(&home, "gap"), [&expected[..], &["assistant|Third"]].concat());
        assert_eq!(home.value("SELECT max(turn) FROM messages WHERE session_id = 'gap'"), "3");
    }
}

#[test]
fn a_twin_is_in_the_same_turn_and_a_turn_that_only_the_transcript_has_ends() {
    let steps = [
        ("user", "Go"),
        ("call", "rm -rf build"),
        ("assistant", "Done.\nRemoved it."),
        ("user", "Next"),
        ("user", "Go"),
        ("assistant", "Done.\nRead it."),
        ("user", "Last"),
        ("assistant", "Bye"),
    ];
    let bubbles = [
        json!({"type": 1, "text": "Next"}),
        json!({"type": 1, "text": "Go"}),
        json!({"type": 2, "toolFormerData": {"name": "read_file_v2", "params": r#"{"path":"a"}"#, "status": "completed"}}),
        json!({"type": 2, "text": "Done.\nRead it."}),
    ];
    let expected =
        Vec::from_iter(steps.iter().filter(|it| it.0 != "call").map(|(role, text)| format!("{role}|{text}")));
    for is_transcript_first in [true, false] {
        let home = fixtures::installed("cursor");
        let write_transcript = || {
            transcript(&home, "gap", &steps);
            let path = home.join(".cursor/projects/srv/agent-transcripts/gap/gap.jsonl");
            append(&path, lines(&[json!({"type": "turn_ended", "status": "success"})]));
        };
        is_transcript_first.then(write_transcript);
        home.sync();
        let editor = Editor::of(&home);
        bubbles.iter().enumerate().for_each(|(index, bubble)| editor.put(&format!("bubbleId:gap:{index}"), bubble));
        let headers = Vec::from_iter((0..bubbles.len()).map(|index| json!({"bubbleId": index.to_string()})));
        editor.put("composerData:gap", &json!({"fullConversationHeadersOnly": headers}));
        home.sync();
        (!is_transcript_first).then(write_transcript);
        home.sync();
        assert_eq!(messages(&home, "gap"), expected, "{is_transcript_first}");
        assert_eq!(calls(&home, "gap").len(), 2, "{is_transcript_first}");
        assert_eq!(fixtures::endings(&home, "gap").last().unwrap(), "completed", "{is_transcript_first}");
        for flags in [&["show", "gap"][..], &["show", "gap", "--outline"]] {
            assert!(!home.output(flags).contains("copied from"), "{}", home.output(flags));
        }
    }
}

#[test]
fn a_transcript_that_repeats_the_database_raises_no_event_and_what_follows_it_is_stored() {
    let home = fixtures::synced("cursor");
    let (before, events) = (messages(&home, "cider"), record_events(&home));
    let turn = [
        ("user", "Press the apples"),
        ("call", "press"),
        ("assistant", "Wash first.\n\nIt jammed."),
        ("user", "Press the apples"),
        ("assistant", "It jammed."),
    ];
    transcript(&home, "cider", &turn);
    assert_eq!(messages(&home, "cider"), before);
    assert_eq!(record_events(&home), events);
    transcript(&home, "cider", &turn[..2]);
    assert_eq!(messages(&home, "cider")[before.len()..], ["user|Press the apples"]);
    assert_eq!(calls(&home, "cider"), ["Shell|shell|press|error|4", "Shell|shell|press|unknown|NULL"]);
}

#[test]
fn a_bubble_that_leaves_the_list_is_withdrawn_and_one_whose_row_is_gone_is_not() {
    let home = fixtures::installed("cursor");
    let editor = Editor::of(&home);
    editor.chat("undo", &["One", "Two"], 0);
    editor.chat("loss", &["One", "Two"], 0);
    home.sync();
    editor.chat("undo", &["One", "Three"], 1);
    editor.0.execute("DELETE FROM cursorDiskKV WHERE key = 'bubbleId:loss:Two'", []).unwrap();
    home.sync();
    assert_eq!(messages(&home, "undo"), ["user|One", "user|Three"]);
    assert_eq!(withdrawn(&home, "undo"), ["Two"]);
    assert_eq!(messages(&home, "loss"), ["user|One", "user|Two"]);
}

#[test]
fn the_daemon_follows_old_chats_long_chats_and_changes_in_place() {
    let home = fixtures::installed("cursor");
    let (editor, numbers) = (Editor::of(&home), Vec::from_iter((0..100).map(|number| format!("Q{number}"))));
    let numbers: Vec<&str> = numbers.iter().map(String::as_str).collect();
    editor.chat("old", &["One"], 0);
    (0..1100).for_each(|number| editor.put(&format!("agentKv:blob:{number}"), &json!(0)));
    editor.chat("long", &numbers[..99], 0);
    home.sync();
    let daemon = home.watch(&[]);
    let wait_for_last = |id: &str, text: &str| {
        wait_until(text, || messages(&home, id).last() == Some(&format!("user|{text}")));
    };
    editor.chat("long", &numbers, 99);
    wait_for_last("long", "Q99");
    editor.chat("old", &["One", "Two"], 1);
    wait_for_last("old", "Two");
    editor
        .0
        .execute("UPDATE cursorDiskKV SET value = replace(value, 'Two', 'Six') WHERE key = 'bubbleId:old:Two'", [])
        .unwrap();
    wait_for_last("old", "Six");
    daemon.stop();
    assert_eq!(messages(&home, "long").len(), 100);
    assert_eq!(home.value("SELECT count(*) FROM sessions WHERE NOT on_disk"), "0");
    home.output(&["verify"]);
}
