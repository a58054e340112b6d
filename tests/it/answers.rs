//! What a person types into a tool's prompt is a message of the role `answer`.

use serde_json::{Value, json};

use crate::support::{Home, Views, write};

const REFUSAL: &str =
    "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nkeep the quince";
const ANSWERED: &str = r#"User has answered your questions: "Which jar?"="the medlar one". You can now continue."#;

/// One turn with these calls, each a tool, its result and whether it failed.
fn session_with(calls: &[(&str, &str, bool)]) -> Home {
    let mut messages: Vec<(&str, Value)> = vec![("user", "make jam".into())];
    for (id, (tool, result, failed)) in calls.iter().enumerate() {
        let id = id.to_string();
        messages.push(("assistant", json!([{"type": "tool_use", "id": id, "name": tool, "input": {}}])));
        messages
            .push(("user", json!([{"type": "tool_result", "tool_use_id": id, "content": result, "is_error": failed}])));
    }
    messages.push(("assistant", "done".into()));
    let line = |(n, (kind, content)): (usize, (&str, Value))| {
        let message = json!({"content": content, "stop_reason": "end_turn"});
        format!(
            "{}\n",
            json!({"type": kind, "uuid": n.to_string(), "timestamp": format!("2026-03-02T09:00:{n:02}Z"), "message": message})
        )
    };
    let home = Home::new();
    write(&home.join(".claude/projects/p/s.jsonl"), messages.into_iter().enumerate().map(line).collect::<String>());
    home.sync();
    home
}

#[test]
fn an_answer_follows_its_call_opens_no_turn_and_is_found_as_a_prompt() {
    let home = session_with(&[("Edit", REFUSAL, true), ("AskUserQuestion", ANSWERED, false)]);
    assert_eq!(
        home.rows("SELECT position, turn, role, text FROM messages ORDER BY position"),
        ["1|1|user|make jam", "3|1|answer|keep the quince", "5|1|answer|the medlar one", "6|1|assistant|done"]
    );
    assert_eq!(home.json(&["search", "quince", "--in", "prompt"])["role"], "answer");
    assert!(home.output(&["show", "s"]).contains("↳ the medlar one"));
    assert!(home.output(&["export", "s", "--brief"]).contains("> keep the quince"));
}

#[test]
fn a_command_cannot_speak_for_the_person() {
    let printed = format!("Exit code 1\n{REFUSAL}");
    let home = session_with(&[("Bash", REFUSAL, false), ("Bash", ANSWERED, false), ("Bash", &printed, true)]);
    assert_eq!(home.value("SELECT count(*) FROM messages WHERE role = 'answer'"), "0");
}

#[test]
fn a_stored_session_gains_its_answers_and_its_turn_is_not_sent_again() {
    let home = session_with(&[("Edit", REFUSAL, true)]);
    let (contents, turn) = (home.contents(), home.json(&["feed", "--kind", "turn"]));
    home.tamper(
        "DELETE FROM steps WHERE role = 'answer'; UPDATE steps SET position = 3 WHERE position = 4;
         DELETE FROM words WHERE rowid = 3;
         UPDATE session_rows SET last_position = 3; UPDATE originals SET parser = parser - 1",
    );
    home.sync();
    assert_eq!((home.contents(), home.json(&["feed", "--kind", "turn"])), (contents, turn));
}

#[test]
fn feedback_in_an_editor_is_an_answer_only_after_a_question_or_a_call() {
    let entries = [
        ("say", "text", "make jam"),
        ("ask", "followup", "Which fruit?"),
        ("say", "user_feedback", "quince"),
        ("ask", "command", "rm jar"),
        ("say", "user_feedback", "not that jar"),
        ("say", "completion_result", "done"),
        ("say", "user_feedback", "now label it"),
    ];
    let entry =
        |(ts, (side, kind, text)): (i64, (&str, &str, &str))| json!({"ts": ts, "type": side, side: kind, "text": text});
    let (home, document) = (Home::new(), Value::from_iter((1_772_000_000_000..).zip(entries).map(entry)));
    let tasks = home.join(".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks");
    write(&tasks.join("t/ui_messages.json"), document.to_string());
    home.sync();
    assert_eq!(
        home.rows("SELECT turn, role, text FROM messages WHERE role <> 'assistant' ORDER BY position"),
        ["1|user|make jam", "1|answer|quince", "1|answer|not that jar", "2|user|now label it"]
    );
}
