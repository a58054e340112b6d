//! What VS Code's chats yield.

use serde_json::{Value, json};

use crate::fixtures::{self, endings, lines, synced_by_line};
use crate::support::{Home, Views, append, write};
use crate::views::{calls, described, messages, results, usage, withdrawn};

const WORKSPACES: &str = ".config/Code/User/workspaceStorage";

fn request(id: &str, second: u64, text: &str) -> Value {
    json!({"requestId": id, "timestamp": 1_772_438_400 + second, "message": {"text": text}, "completionTokens": 5})
}

fn snapshot(requests: &[Value]) -> String {
    lines(&[json!({"kind": 0, "v": {"requests": requests}})])
}

fn save(home: &Home, name: &str, text: impl AsRef<[u8]>) {
    write(&home.join(WORKSPACES).join("a1/chatSessions").join(name), text);
    home.sync();
}

#[test]
fn a_log_is_replayed_into_prompts_replies_and_calls() {
    let home = fixtures::synced("vscode");
    assert_eq!(described(&home, "mill-1"), "NULL|wind mill|/srv/wind mill|NULL|Stalled sails");
    assert_eq!(
        messages(&home, "mill-1")[1..],
        ["thinking|Bearings, perhaps.", "assistant|Looking at sails.md.\n\nGreased.", "user|Paint it"]
    );
    assert_eq!(
        calls(&home, "mill-1"),
        [
            "run_in_terminal|shell|spin|error|2",
            "replace_string_in_file|edit|/srv/wind mill/sails.md|ok|NULL",
            "create_file|edit|/etc/mill|denied|NULL"
        ]
    );
    assert_eq!(results(&home, "mill-1"), ["stuck", "Edited\nsails.md", "NULL"]);
    assert_eq!(home.rows("SELECT path, added, removed FROM edits"), ["/srv/wind mill/sails.md|1|1"]);
    assert_eq!(endings(&home, "mill-1"), ["completed", "completed", "interrupted"]);
}

#[test]
fn a_request_that_was_cut_off_is_withdrawn_once_and_its_tokens_stay() {
    let home = fixtures::synced("vscode");
    assert_eq!(withdrawn(&home, "mill-1"), ["Burn it down", "No."]);
    assert_eq!(
        usage(&home, "mill-1"),
        ["m-small|900|40|NULL|NULL", "m-large|NULL|2|NULL|NULL", "m-large|400|7|600|NULL"]
    );
    let events = home.journal_length();
    let typing = lines(&[json!({"kind": 1, "k": ["inputState", "inputText"], "v": "And"})]);
    append(&home.join(WORKSPACES).join("a1/chatSessions/mill-1.jsonl"), typing);
    home.sync();
    assert_eq!(home.journal_length(), events);
}

#[test]
fn an_exported_document_pairs_calls_in_order_or_takes_them_from_its_parts() {
    let home = fixtures::synced("vscode");
    assert_eq!(
        calls(&home, "flour-2"),
        ["fetch_webpage|web|https://example.com/flour|error|NULL", "run_in_terminal|shell|weigh|ok|NULL"]
    );
    assert_eq!(messages(&home, "flour-2")[2..], ["system|Try Again", "system|The request failed."]);
    assert_eq!(described(&home, "flour-2"), "NULL|flour|c:/flour|NULL|Price of flour?");
    assert_eq!(usage(&home, "flour-2"), [""; 0]);
}

#[test]
fn a_sync_after_each_operation_gives_the_same_rows() {
    let log = fixtures::files("vscode").into_iter().find(|file| file.has_extension("jsonl")).unwrap();
    let operations: Vec<Value> = log.text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    synced_by_line(log.path.to_str().unwrap(), &operations);
}

#[test]
fn a_request_that_a_later_version_lacks_is_withdrawn_in_any_archive() {
    let (home, [one, two, three]) =
        (Home::new(), [request("1", 1, "One"), request("2", 2, "Two"), request("3", 3, "Three")]);
    save(&home, "c1.json", json!({"requests": [one, two]}).to_string());
    save(&home, "c1.jsonl", snapshot(&[one.clone(), three]));
    assert_eq!(home.prompts(), ["One", "Three"]);
    save(&home, "c1.jsonl", snapshot(&[one, request("4", 4, "Four")]));
    home.output(&["sync", "--full"]);

    let other = Home::new();
    other.output(&["import", home.database().to_str().unwrap()]);
    for home in [home, other] {
        assert_eq!(home.prompts(), ["One", "Four"]);
        assert_eq!(withdrawn(&home, "c1"), ["Two", "Three"]);
    }
}

#[test]
fn a_fork_counts_once_and_a_chat_without_requests_is_no_session() {
    let home = Home::new();
    save(&home, "c1.jsonl", snapshot(&[request("1", 1, "One")]));
    save(&home, "c2.jsonl", snapshot(&[request("copy", 1, "One"), request("2", 2, "Two")]));
    save(&home, "c3.jsonl", snapshot(&[]));
    assert_eq!(home.prompts(), ["One", "Two"]);
    assert_eq!(home.value("SELECT (SELECT count(*) FROM sessions), sum(output_tokens) FROM usage"), "2|10");
}

#[test]
fn a_bad_operation_is_counted_and_the_others_are_applied() {
    let home = Home::new();
    let rest = [
        json!({"kind": 1, "k": ["requests", 1_000_000_000, "result"], "v": {}}),
        json!({"kind": 1, "k": vec!["deep"; 100_000], "v": 1}),
        json!({"kind": 2, "k": ["requests"], "v": [request("2", 2, "Two")]}),
    ];
    save(&home, "c1.jsonl", snapshot(&[request("1", 1, "One")]) + "{torn\n" + &lines(&rest) + r#"{"kind":2,"k":["#);
    assert_eq!(home.prompts(), ["One", "Two"]);
    assert_eq!(home.value("SELECT sum(damaged) FROM originals"), "3");
}

#[test]
fn the_calls_of_a_subagent_are_a_session_of_their_own() {
    let part = |id, tool, parent: Option<&str>| {
        let data = json!({"commandLine": {"original": "weigh"}});
        json!({"kind": "toolInvocationSerialized", "toolCallId": id, "toolId": tool, "subAgentInvocationId": parent, "toolSpecificData": data})
    };
    let (home, mut asked) = (Home::new(), request("1", 1, "One"));
    asked["response"] = json!([part("start", "runSubagent", None), part("own", "run_in_terminal", Some("start"))]);
    let call = json!({"id": "start__vscode-1", "name": "runSubagent", "arguments": r#"{"prompt":"Weigh the flour"}"#});
    let results = json!({"start__vscode-1": {"content": [{"value": "Two sacks."}]}});
    asked["result"] = json!({"metadata": {"toolCallRounds": [{"toolCalls": [call]}], "toolCallResults": results}});
    save(&home, "c1.jsonl", snapshot(&[asked.clone()]));
    assert_eq!(calls(&home, "c1"), ["runSubagent|agent|NULL|ok|NULL"]);
    assert_eq!(described(&home, "start@c1"), "c1|NULL|NULL|NULL|Weigh the flour");
    assert_eq!(messages(&home, "start@c1"), ["task|Weigh the flour", "assistant|Two sacks."]);
    assert_eq!(calls(&home, "start@c1"), ["run_in_terminal|shell|weigh|ok|NULL"]);

    save(&home, "c1.jsonl", snapshot(&[asked]) + &lines(&[json!({"kind": 2, "k": ["requests"], "i": 0})]));
    assert_eq!(home.value("SELECT count(*) FROM tool_calls"), "0");
}
