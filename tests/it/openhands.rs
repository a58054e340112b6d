//! What OpenHands's conversations yield.

use std::fs;

use serde_json::json;

use crate::fixtures::{self, endings};
use crate::support::{Run, Views, write};
use crate::views::{calls, messages, usage};

const ID: &str = "0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a";

#[test]
fn the_final_answer_may_be_a_call() {
    let home = fixtures::synced("openhands");
    assert_eq!(
        messages(&home, ID),
        [
            "user|Wind the clock",
            "system|A skill",
            "thinking|Find the key.",
            "assistant|Winding.",
            "system|The clock is stuck.",
            "assistant|It will not wind.",
        ]
    );
    assert_eq!(
        calls(&home, ID),
        ["terminal|shell|./wind|error|2", "file_editor|edit|/srv/clock/key|denied|NULL", "finish|other|NULL|ok|NULL"]
    );
    assert_eq!(endings(&home, ID), ["completed"]);
    assert_eq!(usage(&home, ID), ["gpt-5|300|40|600|0", "gpt-5|50|40|600|0"]);
}

#[test]
fn times_are_in_the_local_zone() {
    let home = fixtures::installed("openhands");
    Run::of(home.command(&["sync"]).env("TZ", "EAST-2"), "").ok();
    assert_eq!(home.value("SELECT started_at FROM sessions"), "2026-03-02T07:00:00.000Z");
}

#[test]
fn new_events_arrive_live_in_the_order_of_their_numbers() {
    let home = fixtures::installed("openhands");
    let _daemon = home.watch(&[]);
    home.wait_for_prompts(&["Wind the clock"]);
    for number in ["100000", "99999"] {
        let event = json!({"kind": "MessageEvent", "id": number, "source": "user", "llm_message": {"content": number}});
        write(&home.join(format!(".openhands/conversations/{ID}/events/event-{number}-e9.json")), event.to_string());
    }
    home.wait_for_prompts(&["Wind the clock", "99999", "100000"]);
    fs::remove_dir_all(home.join(".openhands/conversations").join(ID)).unwrap();
    home.wait_for_rows("SELECT on_disk FROM sessions", &["0"]);
}
