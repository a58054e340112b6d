//! What Qwen Code's files yield.

use serde_json::json;

use crate::fixtures::{self, endings, lines};
use crate::support::{Views, write};
use crate::views::{calls, described, messages, results, usage, withdrawn};

const MAIN: &str = "9ae00001-0000-4000-8000-000000000000";
const BRANCH: &str = "9ae00002-0000-4000-8000-000000000000";

#[test]
fn only_what_was_typed_is_a_prompt_and_a_rewind_withdraws() {
    let home = fixtures::synced("qwen");
    assert_eq!(
        messages(&home, MAIN),
        [
            "user|Why does the weft skip?",
            "thinking|Weave a sample.",
            "assistant|Shaft three sticks.",
            "system|A job has finished",
            "user|Oil it instead",
            "command|/compress",
            "system|Shaft three needs oil.",
        ]
    );
    assert_eq!(withdrawn(&home, MAIN), ["Remove it", "Removed."]);
    assert_eq!(endings(&home, MAIN)[0], "completed");
    assert_eq!(described(&home, MAIN), "NULL|loom|/home/dev/loom|twill|Skipping weft");
}

#[test]
fn calls_that_share_an_id_each_get_their_result() {
    let home = fixtures::synced("qwen");
    assert_eq!(
        calls(&home, MAIN),
        [
            "run_shell_command|shell|./weave|error|5",
            "edit|edit|draft.wif|error|NULL",
            "agent|agent|Inspect shafts|ok|NULL"
        ]
    );
    assert_eq!(results(&home, MAIN)[1..], ["Nothing to replace", "Shaft three sticks"]);
}

#[test]
fn output_is_the_total_minus_the_prompt_and_telemetry_is_ignored() {
    assert_eq!(
        usage(&fixtures::synced("qwen"), MAIN),
        ["qwen3-coder|300|60|500|NULL", "qwen3-coder|900|25|0|NULL", "qwen3-coder|950|4|0|NULL"]
    );
}

#[test]
fn a_branch_does_not_count_the_records_that_it_copied() {
    let home = fixtures::synced("qwen");
    assert_eq!(messages(&home, BRANCH), ["user|Try a plain weave", "assistant|Trying."]);
    assert_eq!(calls(&home, BRANCH), [""; 0]);
    assert_eq!(usage(&home, BRANCH), ["qwen3-coder|40|2|0|NULL"]);
}

#[test]
fn a_subagent_is_a_session_of_its_own() {
    let (home, subagent) = (fixtures::synced("qwen"), format!("scout@{MAIN}"));
    assert_eq!(described(&home, &subagent), format!("{MAIN}|loom|/home/dev/loom|twill|Inspect shafts"));
    assert_eq!(messages(&home, &subagent), ["task|Look at each shaft", "assistant|Shaft three sticks"]);
    assert_eq!(usage(&home, &subagent), ["qwen3-coder|70|6|0|NULL"]);
}

#[test]
fn two_records_on_one_line_are_both_read() {
    let home = fixtures::installed("qwen");
    for file in fixtures::files("qwen").iter().filter(|file| file.has_extension("jsonl")) {
        write(&home.join(&file.path), file.text.replacen("}\n", "}", 1));
    }
    home.sync();
    let everything = "SELECT * FROM all_messages ORDER BY session_id, position";
    assert_eq!(home.rows(everything), fixtures::synced("qwen").rows(everything));
}

#[test]
fn requests_that_only_telemetry_records_count_once_even_with_a_fork() {
    let telemetry = |input: u32, prompt: &str, subagent: Option<&str>| {
        let event = json!({"event.name": "qwen-code.api_response", "model": "m", "prompt_id": prompt, "subagent_name": subagent,
            "response_id": "same", "input_token_count": input, "output_token_count": 1});
        json!({"type": "system", "subtype": "ui_telemetry", "uuid": format!("t{input}"), "systemPayload": {"uiEvent": event}})
    };
    let reply = |input: u32| {
        let counts = json!({"promptTokenCount": input, "candidatesTokenCount": 1});
        json!({"type": "assistant", "uuid": format!("r{input}"), "message": {"parts": [{"text": "Woven."}]}, "usageMetadata": counts})
    };
    let log = [
        // An automatic compression has the id of the prompt that caused it.
        telemetry(1, "s########0", None),
        telemetry(2, "s########0", None),
        reply(2),
        telemetry(3, "s#managed-auto-memory-extractor-1f#0", Some("managed-auto-memory-extractor")),
        telemetry(4, "compress-1772438400000", None),
        // The subagent's own log has this one.
        telemetry(99, "s#general-purpose-c#0", Some("general-purpose")),
        reply(5),
        telemetry(5, "s########1", None),
        reply(6),
    ];
    let home = fixtures::synced_by_line(".qwen/projects/p/chats/s.jsonl", &log);
    write(&home.join(".qwen/projects/p/chats/fork.jsonl"), lines(&log));
    home.sync();
    assert_eq!(home.rows("SELECT input_tokens FROM usage ORDER BY 1"), ["1", "2", "3", "4", "5", "6"]);
}
