//! The calls that Codex's `exec` scripts yield.

use serde_json::{Value, json};

use crate::fixtures::synced_by_line;
use crate::support::{Home, Views};
use crate::views::{calls, results};

const COMPLETED: &str = "Script completed\nOutput:\n";

fn line(second: u32, kind: &str, payload: Value) -> Value {
    json!({"timestamp": format!("2026-03-02T08:00:{second:02}.000Z"), "type": kind, "payload": payload})
}

fn script(second: u32, id: &str, source: &str) -> Value {
    line(second, "response_item", json!({"type": "custom_tool_call", "name": "exec", "call_id": id, "input": source}))
}

fn output(second: u32, id: &str, text: &str) -> Value {
    line(second, "response_item", json!({"type": "custom_tool_call_output", "call_id": id, "output": text}))
}

/// The item of a tool that ran from the first second to the second.
fn item([start, end]: [u32; 2], mut item: Value) -> Value {
    item["id"] = format!("exec-{start}-{end}").into();
    let started = 1_772_438_400_000 + 1000 * u64::from(start);
    line(end, "event_msg", json!({"type": "item_completed", "item": item, "started_at_ms": started}))
}

fn command(seconds: [u32; 2], command: &str, code: i32, printed: &str) -> Value {
    let status = if code == 0 { "completed" } else { "failed" };
    let words = ["/bin/sh", "-lc", command];
    item(
        seconds,
        json!({"type": "CommandExecution", "command": words, "status": status, "exit_code": code, "aggregated_output": printed}),
    )
}

fn change(seconds: [u32; 2], status: &str) -> Value {
    item(
        seconds,
        json!({"type": "FileChange", "changes": {"/srv/loom/tools.rs": {"type": "update"}}, "status": status}),
    )
}

fn synced(log: &[Value]) -> Home {
    synced_by_line(".codex/sessions/rollout-t.jsonl", &[&[line(0, "session_meta", json!({"id": "t"}))], log].concat())
}

#[test]
fn a_script_with_one_tool_is_that_tools_call() {
    let patch = r#"await tools.apply_patch("*** Begin Patch\n*** Update File: tools.rs\n*** End Patch")"#;
    let mcp = json!({"type": "McpToolCall", "server": "yarn-shop", "tool": "stock", "status": "completed", "result": {"isError": true}});
    let home = synced(&[
        script(1, "a", "text(await tools.exec_command({cmd: `just ${recipe}`}))"),
        command([1, 2], "just weave", 3, "snag"),
        output(2, "a", COMPLETED),
        script(3, "b", patch),
        change([3, 4], "completed"),
        output(4, "b", COMPLETED),
        script(5, "c", patch),
        output(5, "c", "Script failed\nOutput:\n"),
        script(6, "d", patch),
        change([6, 7], "declined"),
        output(7, "d", "Script failed\nOutput:\n"),
        script(8, "e", "await tools.mcp__yarn_shop__stock({})"),
        item([8, 9], mcp),
        output(9, "e", COMPLETED),
        script(10, "f", "text(6 * 7)"),
        output(10, "f", COMPLETED),
    ]);
    assert_eq!(
        calls(&home, "t"),
        [
            "exec|shell|just weave|error|3",
            "exec|edit|/srv/loom/tools.rs|ok|NULL",
            "exec|edit|tools.rs|error|NULL",
            "exec|edit|/srv/loom/tools.rs|denied|NULL",
            "exec|other|mcp__yarn-shop__stock|error|NULL",
            "exec|other|NULL|ok|NULL",
        ]
    );
}

#[test]
fn each_tool_of_a_script_with_several_is_a_call_with_its_whole_result() {
    let long = "thread ".repeat(1000);
    let home = synced(&[
        script(1, "a", r#"await tools.apply_patch(patch); await tools.exec_command({cmd: "make"})"#),
        change([1, 2], "completed"),
        command([2, 3], "make", 2, &(long.clone() + "knot" + &long)),
        output(3, "a", COMPLETED),
        script(4, "b", r#"for (const n of [1, 2]) await tools.exec_command({cmd: "dye " + n})"#),
        command([4, 5], "dye 1", 0, ""),
        command([5, 6], "dye 2", 1, ""),
        output(6, "b", COMPLETED),
    ]);
    assert_eq!(
        calls(&home, "t"),
        [
            "exec|other|NULL|ok|NULL",
            "apply_patch|edit|/srv/loom/tools.rs|ok|NULL",
            "exec_command|shell|make|error|2",
            "exec|shell|dye 1|ok|0",
            "exec_command|shell|dye 2|error|1",
        ]
    );
    assert!(home.output(&["show", "t", "--full"]).contains("knot"));
}

#[test]
fn a_command_that_outlasts_its_script_gives_its_result_to_that_script() {
    let home = synced(&[
        script(1, "a", r#"await tools.exec_command({cmd: "soak"})"#),
        output(2, "a", COMPLETED),
        script(3, "b", "await tools.exec_command({cmd: next})"),
        command([1, 4], "soak", 4, "too long"),
        output(5, "b", "Script running with cell ID 2\nOutput:\n"),
        command([3, 6], "rinse", 0, "clean"),
    ]);
    assert_eq!(calls(&home, "t"), ["exec|shell|soak|error|4", "exec|shell|rinse|ok|0"]);
    assert_eq!(results(&home, "t"), ["too long", "clean"]);
}

#[test]
fn scripts_that_share_an_id_keep_their_own_outcomes() {
    let run = |second, code| {
        let source = "await tools.exec_command({cmd: next})";
        let text = format!("exit {code}");
        [
            script(second, "call_0", source),
            command([second, second], &text, code, ""),
            output(second, "call_0", COMPLETED),
        ]
    };
    let home = synced(&[run(1, 1), run(2, 0), run(3, 2)].concat());
    assert_eq!(calls(&home, "t"), ["exec|shell|exit 1|error|1", "exec|shell|exit 0|ok|0", "exec|shell|exit 2|error|2"]);
}

#[test]
fn the_item_of_a_direct_call_adds_no_call() {
    let call = json!({"type": "function_call", "name": "exec_command", "call_id": "a", "arguments": {"cmd": "ls"}});
    let mut done = command([1, 2], "ls", 0, "");
    done["payload"]["item"]["id"] = "a".into();
    assert_eq!(synced(&[line(1, "response_item", call), done]).value("SELECT count(*) FROM tool_calls"), "1");
}
